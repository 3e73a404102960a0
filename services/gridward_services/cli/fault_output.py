"""One fault, and a screening, as their commands print them."""

from collections import Counter

from gridward.dynamics.results import FaultResult, Outcome, Recovery, Screening
from gridward_services.cli.output import Output, plain


def show_fault(output: Output, result: FaultResult) -> None:
    """The outcome, and what led to it."""
    recovery = result.recovery
    output.fields |= plain(recovery) | {
        "dynamics_assumed": result.dynamics_assumed,
        "notes": result.notes,
    }
    output.line(f"Fault at {recovery.fault.name}: {recovery.outcome}")
    for line in (*recovery.sentences(), *(f"Note: {note}" for note in result.notes)):
        output.line(line)


def show_screening(output: Output, screening: Screening, top: int) -> None:
    """The counts, and the worst faults."""
    counts = Counter(it.outcome for it in screening.recoveries)
    output.fields |= {"faults_by_outcome": {it.value: counts[it] for it in Outcome}} | plain(
        screening
    )
    output.line(
        f"{counts.total():,} faults: " + ", ".join(f"{counts[it]:,} {it}" for it in Outcome)
    )
    output.table(
        [
            "fault",
            "outcome",
            "last V (pu)",
            "at bus",
            "recovery (s)",
            "stalled",
            "swing (deg)",
            "cut off (MW)",
        ],
        map(_row, screening.recoveries[:top]),
    )
    if out_of_step := sum(it.lost_synchronism for it in screening.recoveries):
        output.line(f"In {out_of_step:,} of them a machine loses synchronism.")
    for note in screening.notes:
        output.line(f"Note: {note}")


def _row(it: Recovery) -> list[object]:
    if it.outcome is Outcome.FAILED:
        return [it.fault.name, it.outcome, *"------"]
    return [
        it.fault.name,
        it.outcome,
        f"{it.min_vm_last_second_pu:.3f}",
        it.worst_bus,
        "never" if it.recovery_s is None else f"{it.recovery_s:.2f}",
        len(it.stalled_motor_buses),
        f"{it.angle_swing_deg:,.0f}",
        f"{it.lost_load_mw:,.1f}",
    ]
