"""What a CGMES winding's tap changers do at their present steps."""

from typing import NamedTuple

import numpy as np

from gridward.errors import InvalidInputError
from gridward.grid.cgmes.objects import Item, Model
from gridward.grid.draft import Draft

_PHASE_KINDS = ("Linear", "Symmetrical", "Asymmetrical", "Tabular")
_KINDS = ("RatioTapChanger", *(f"PhaseTapChanger{kind}" for kind in _PHASE_KINDS))


class Tap(NamedTuple):
    """The factor on the winding's voltage, and the changes to the transformer's parameters."""

    factor: complex = 1
    r_scale: float = 1.0
    x_scale: float = 1.0
    g_scale: float = 1.0
    b_scale: float = 1.0
    x_range_pu: tuple[float, float] = (0.0, 0.0)
    """A phase shifter's reactance at no shift and at the most; 0 where not given."""
    x_position: float = 0.0

    def corrected(self, series_pu: complex) -> complex:
        """An impedance at this tap."""
        least, most = self.x_range_pu[0] or series_pu.imag, self.x_range_pu[1]
        x_pu = least + (most - least) * self.x_position if 0 < least <= most else series_pu.imag
        return complex(series_pu.real * self.r_scale, x_pu * self.x_scale)


def tap_of(draft: Draft, model: Model, end: Item, base_ohm: float) -> Tap:
    """A solved step takes the place of the scheduled one, which is only where control starts."""
    tap = Tap()
    for changer in (it for kind in _KINDS for it in model.referring(kind, "TransformerEnd", end)):
        scheduled = changer.number("step", changer.number("normalStep", np.nan))
        step = model.first_referring("SvTapStep", "TapChanger", changer).number(
            "position", scheduled
        )
        if np.isnan(step):
            raise InvalidInputError(f"{changer} has no step")
        draft.freeze("transformer taps", np.array(changer.flag("controlEnabled")))
        if row := _table_row(model, changer, step):
            angle = np.radians(row["angle"])
            scales = (old * (1 + row[it] / 100) for old, it in zip(tap[1:5], "rxgb", strict=True))
            r, x, g, b = scales
            factor = tap.factor * (row["ratio"] or 1) * np.exp(1j * angle)
            tap = tap._replace(factor=factor, r_scale=r, x_scale=x, g_scale=g, b_scale=b)
            continue
        factor = _factor(changer, step)
        tap = tap._replace(factor=tap.factor * factor)
        if most_ohm := changer.number("xMax", 0):
            extremes = (
                _factor(changer, changer.number(it, step)) for it in ("lowStep", "highStep")
            )
            # The reactance grows with the square of the voltage that is added in series.
            reach = max(abs(it - 1) for it in extremes)
            tap = tap._replace(
                x_range_pu=(changer.number("xMin", 0) / base_ohm, most_ohm / base_ohm),
                x_position=(abs(factor - 1) / reach) ** 2 if reach else 0.0,
            )
    return tap


def _table_row(model: Model, changer: Item, step: float) -> dict[str, float]:
    name = "RatioTapChangerTable" if changer.kind == "RatioTapChanger" else "PhaseTapChangerTable"
    points = model.referring(f"{name}Point", name, model.follow(changer, name))
    points = sorted(points, key=lambda it: it.number("step"))
    steps = [it.number("step") for it in points]
    if not (steps and steps[0] <= step <= steps[-1]):
        return {}
    return {
        column: float(np.interp(step, steps, [it.number(column, 0) for it in points]))
        for column in ("ratio", "angle", *"rxgb")
    }


def _factor(changer: Item, step: float) -> complex:
    steps = step - changer.number("neutralStep", 0)
    match changer.kind.removeprefix("PhaseTapChanger"):
        case "RatioTapChanger":
            return 1 + steps * changer.number("stepVoltageIncrement") / 100
        case "Linear":
            angle = np.radians(steps * changer.number("stepPhaseShiftIncrement"))
        case "Symmetrical":
            angle = 2 * np.arctan(steps * changer.number("voltageStepIncrement") / 200)
        case "Asymmetrical":
            direction = np.exp(1j * np.radians(changer.number("windingConnectionAngle")))
            return complex(1 + steps * changer.number("voltageStepIncrement") / 100 * direction)
        case _:
            raise InvalidInputError(f"{changer} has no table row for step {step:g}")
    return complex(np.exp(1j * angle))
