"""`assess` on a file: a model of either study, run here over the recording."""

from collections import Counter
from pathlib import Path

import torch

from gridward import stored
from gridward.errors import InvalidInputError
from gridward.longterm.model import Model
from gridward.monitoring.alarms import AlarmKind
from gridward.monitoring.review import assess_recording
from gridward.pmu.channel_map import read_channel_map
from gridward.pmu.files import read_recording
from gridward.shortterm.model import RecoveryModel
from gridward_services.cli.alarm_output import clock, show_alarms
from gridward_services.cli.longterm_output import finding
from gridward_services.cli.output import Output, plain, progress
from gridward_services.cli.session import Session

_MOST_ROWS = 20


def assess_file(
    session: Session, output: Output, name: str, version: int, path: Path, map_path: Path | None
) -> None:
    """Show its verdicts, and the alarms that a monitor would have raised."""
    if not map_path:
        raise InvalidInputError(f"give the channel map of {path.name} with --map")
    channel_map = read_channel_map(map_path)
    described = session.client.training.get_version(name, version)
    content, long_term, short_term = (
        session.client.simulation.download(described.artifact_id),
        None,
        None,
    )
    if described.HasField("recovery"):
        short_term = stored.from_bytes(RecoveryModel, content)
    else:
        long_term = stored.from_bytes(Model, content)
    known = short_term or (long_term and long_term.base)
    torch.set_num_threads(1)
    with progress("Assessing"):
        recording = read_recording(path, channel_map.file)
        readings = channel_map.apply(recording, known.grid if known else None)
        review = assess_recording(readings, long_term, short_term)
    answers = [(it.time_s, it.long_term) for it in review.views if it.long_term]
    faults = [(it.onset_time_s, it.recovery) for it in review.alarms if it.recovery]
    if long_term:
        changes = [
            it
            for at, it in enumerate(answers)
            if not at or it[1].verdict is not answers[at - 1][1].verdict
        ]
        output.table(
            ["time", "verdict", "assessed", "detector"],
            (
                [clock(time_s), it.verdict, finding(it), it.detector or ""]
                for time_s, it in dict(changes[:_MOST_ROWS] + answers[-1:]).items()
            ),
        )
    elif not any(it.kind is AlarmKind.FAULT for it in review.alarms):
        output.line("No fault was found.")
    show_alarms(output, review.alarms)
    counts = Counter(it.verdict for _, it in (answers if long_term else faults))
    output.line(
        f"Verdicts: {', '.join(f'{n:,} {verdict}' for verdict, n in counts.items()) or 'none'}"
    )
    output.fields |= {
        "verdict_counts": counts,
        "frames": [{"time_s": time_s, **plain(it)} for time_s, it in answers],
        "alarms": plain(review.alarms),
    }
