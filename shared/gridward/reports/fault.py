"""The report on one fault."""

from matplotlib.axes import Axes

from gridward.arrays import Floats, Ints, Singles
from gridward.dynamics.results import FaultResult, Traces
from gridward.dynamics.spec import FAULT_AT_S, Criteria
from gridward.reports.page import BLUE, GREY, RED, as_image, new_axes, render

_NAMED_COLOURS = (RED, BLUE)
_TIME = "Time (s)"


def fault_report(name: str, result: FaultResult, criteria: Criteria) -> str:
    """HTML with the outcome, and the curves of what fared worst."""
    traces, figures = result.traces, {}
    if traces:
        cleared_s = FAULT_AT_S + result.recovery.fault.duration_s
        figures["The lowest voltages."] = voltage_plot(traces, criteria, cleared_s)
        for caption, label, buses, curves in (
            (
                "The widest rotor swings.",
                "Swing (degrees)",
                traces.machine_buses,
                traces.rotor_swing_deg,
            ),
            ("The slowest motors. 1 is standstill.", "Slip", traces.motor_buses, traces.motor_slip),
        ):
            if buses.size:
                figures[caption] = as_image(_curves(label, traces.time_s, buses, curves))
    return render("fault.html", name=name, result=result, figures=figures.items())


def voltage_plot(traces: Traces, criteria: Criteria, cleared_s: float) -> str:
    """With the levels that the voltages must hold."""
    axes = _curves("Voltage (pu)", traces.time_s, traces.bus_ids, traces.vm_pu)
    levels_pu = [criteria.level_pu, *(it.level_pu for it in criteria.envelope)]
    from_s = [
        FAULT_AT_S + criteria.deadline_s,
        *(cleared_s + it.after_s for it in criteria.envelope),
    ]
    axes.axhline(criteria.level_pu, color=GREY, ls=":", lw=1)
    axes.hlines(levels_pu, from_s, criteria.end_s, color="black", lw=2, label="Must be held")
    return as_image(axes)


def _curves(label: str, time_s: Floats, buses: Ints, curves: Singles) -> Axes:
    axes, named = new_axes(_TIME, label), len(_NAMED_COLOURS)
    if len(buses) > named:
        axes.plot(time_s, curves[:, named:], color="#bbbbbb", lw=0.8)
    for bus, curve, colour in zip(buses, curves.T, _NAMED_COLOURS, strict=False):
        axes.plot(time_s, curve, color=colour, lw=1.3, label=f"Bus {bus}")
    return axes
