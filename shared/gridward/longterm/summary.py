"""What a run of verdicts along a dataset's trajectory amounts to."""

from collections.abc import Sequence

import numpy as np

from gridward.longterm.dataset import Dataset
from gridward.longterm.verdicts import Assessment, Verdict


def describe_warning(dataset: Dataset, assessments: Sequence[Assessment]) -> str:
    """When the alarm came, against when it should have."""
    ratio, boundary = dataset.trajectory.margin_ratio, dataset.spec.insecure_below
    verdicts = np.array([each.verdict.value for each in assessments])
    insecure, called_secure = ratio < boundary, verdicts == Verdict.SECURE.value
    misses = (insecure & called_secure).sum()
    missed = f"{misses} of its {insecure.sum()} insecure frames were called secure"
    alarms = np.flatnonzero(verdicts == Verdict.INSECURE.value)
    if not alarms.size:
        return f"The unseen trajectory collapsed with no alarm: {missed}."
    return (
        f"On the unseen trajectory, the first alarm came with {ratio[alarms[0]]:.1%} of the margin "
        f"left, where under {boundary:.1%} is insecure; {missed}."
    )
