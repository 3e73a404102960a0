"""The report on a short-term model."""

from collections import Counter

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.dynamics.results import Outcome
from gridward.errors import some_of
from gridward.estimates import Estimate
from gridward.reports.page import BLUE, GREY, RED, as_image, new_axes, render
from gridward.shortterm import channels, summaries
from gridward.shortterm.config import FRAME_RATE_HZ
from gridward.shortterm.dataset import FaultDataset
from gridward.shortterm.decision import decide
from gridward.shortterm.model import RecoveryModel
from gridward.shortterm.splits import Split

_ROWS = 8
_CURVES = 150
_PROBABILITY = "Probability of instability"
_RELIABILITY_EDGES = (0.02, 0.1, 0.3, 0.7, 0.9, 0.98)


def shortterm_report(name: str, model: RecoveryModel, dataset: FaultDataset) -> str:
    """HTML on a model and the dataset that trained it."""
    test, last = Split.of(dataset, model.config, model.channels).test, model.checkpoints[-1]
    probability = decide(model, test.values, len(model.checkpoints) - 1).probability
    answered = ~np.isnan(probability)
    probability, unstable = probability[answered], test.unstable[answered]
    figures = {
        "The share of faults that are unstable, at each load level.": _by_load(dataset),
        "The lowest voltage after clearing: the two classes overlap.": _overlap(dataset),
        "The model's probabilities for the test events.": _histogram(model, probability, unstable),
        "How often such probabilities came true, with 95% intervals.": _reliability(
            probability, unstable
        ),
    }
    names = summaries.NAMES if last.summariser else model.channels
    lows = Counter(
        it.recovery.worst_bus for it in dataset.scenarios if it.recovery.outcome is Outcome.UNSTABLE
    )
    return render(
        "shortterm.html",
        name=name,
        model=model,
        dataset=dataset,
        figures=figures.items(),
        features=[names[it] for it in last.columns[:_ROWS]],
        worst_buses=lows.most_common(_ROWS),
        pmu_buses=some_of(model.config.pmu_buses or dataset.spec.pmu_buses),
    )


def _by_load(dataset: FaultDataset) -> str:
    axes = new_axes("Load (% of the base case)", "Unstable faults (%)")
    scale = np.array([it.load_scale for it in dataset.scenarios])
    duration_s = np.array([it.recovery.fault.duration_s for it in dataset.scenarios])
    for seconds, colour in zip(
        sorted({duration_s.max(), duration_s.min()}), (BLUE, RED), strict=False
    ):
        levels, level = np.unique(scale[duration_s == seconds], return_inverse=True)
        shares = np.bincount(level, dataset.events.unstable[duration_s == seconds]) / np.bincount(
            level
        )
        axes.plot(100 * levels, 100 * shares, "o-", color=colour, label=f"Cleared in {seconds:g} s")
    return as_image(axes)


def _overlap(dataset: FaultDataset) -> str:
    events, axes = dataset.events, new_axes("Time after clearing (s)", "Lowest voltage (pu)")
    is_voltage = [channels.is_voltage(it) for it in events.channels]
    time_s = np.arange(1, events.values.shape[1]) / FRAME_RATE_HZ
    for members, colour, label in (
        (~events.unstable, BLUE, "Stable"),
        (events.unstable, RED, "Unstable"),
    ):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(members))[:_CURVES]
        lowest_pu = events.values[rows, 1:][..., is_voltage].min(axis=2)
        axes.plot(time_s, lowest_pu.T, color=colour, lw=0.5, alpha=0.4)
        axes.plot([], [], color=colour, label=label)
    return as_image(axes)


def _histogram(model: RecoveryModel, probability: Floats, unstable: Bools) -> str:
    axes, bins = new_axes(_PROBABILITY, "Events"), np.linspace(0, 1, 41).tolist()
    axes.hist(probability[~unstable], bins, color=BLUE, alpha=0.7, label="Stable", log=True)
    axes.hist(probability[unstable], bins, color=RED, alpha=0.7, label="Unstable", log=True)
    axes.axvline(model.thresholds[-1].unstable_from, color=GREY, ls="--", label="Threshold")
    return as_image(axes)


def _reliability(probability: Floats, unstable: Bools) -> str:
    axes, band = (
        new_axes(_PROBABILITY, "Share that was unstable"),
        np.digitize(probability, _RELIABILITY_EDGES),
    )
    axes.plot([0, 1], [0, 1], color=GREY, ls=":", lw=1)
    for members in (band == it for it in np.unique(band)):
        seen, said = (
            Estimate.of_share(int(unstable[members].sum()), int(members.sum())),
            probability[members].mean(),
        )
        axes.plot([said, said], [seen.low, seen.high], color=BLUE, lw=1)
        axes.plot(said, seen.value, "o", color=BLUE)
    return as_image(axes)
