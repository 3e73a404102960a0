"""The models that only ANDES runs: WECC's generic inverter plants."""

from typing import NamedTuple

import numpy as np

from gridward.arrays import Floats
from gridward.dynamics.models.device import Fields, Limit, Limits, Role


class Borrowed(NamedTuple):
    """A model that only ANDES runs."""

    role: str
    layout: str
    """Of its DYR record, in PSS/E's order."""
    limits: Limits = ()
    """They can read the plant's `p`, `q` and `voltage` at the start, on its own base."""


CONVERTER, CURRENT_CONTROL, PLANT_CONTROL = "converter", "current control", "plant control"
PARENTS: dict[str, tuple[str, str]] = {
    Role.GOVERNOR: (Role.MACHINE, "syn"),
    Role.EXCITER: (Role.MACHINE, "syn"),
    Role.STABILISER: (Role.EXCITER, "avr"),
    Role.COMPENSATOR: (Role.EXCITER, "avr"),
    CURRENT_CONTROL: (CONVERTER, "reg"),
    PLANT_CONTROL: (CURRENT_CONTROL, "ree"),
    "drive train": (CURRENT_CONTROL, "ree"),
    "blades": ("drive train", "rego"),
}
"""For each role, the one that it acts through, and ANDES's name for that link."""


def _current(it: Fields) -> Floats:
    return np.asarray(np.hypot(it["p"], it["q"]) / it["voltage"] * _HEADROOM)


def _on_curve(axis: str, point: str) -> Limit:
    """A point that is 0 is unused, or is a cut-out at a voltage that the start is not at."""
    name = f"i{axis}{point}"
    return Limit("", name, lambda it: abs(it[axis]) / it["voltage"] * _HEADROOM * (it[name] > 0))


_HEADROOM = 1.001  # ANDES does not start on a current limit itself
_POWER_LIMITS = (Limit("pmin", "pmax", "p"), Limit("qmin", "qmax", "q"))
_CURRENT_LIMITS = (*_POWER_LIMITS, Limit("vmin", "vmax", "voltage"), Limit("", "imax", _current))
_CURVES = " ".join(f"v{axis}{point} i{axis}{point}" for axis in "qp" for point in "1234")
BORROWED = {
    "REGCA1": Borrowed(
        CONVERTER,
        """lvplsw tg rrpwr brkpt zerox lvpl1 volim lvpnt1 lvpnt0 iolim tfltr khv iqrmax iqrmin
        accel""",
    ),
    "REECA1": Borrowed(
        CURRENT_CONTROL,
        f"""remote_bus pfflag vflag qflag pflag pqflag vdip vup trv dbd1 dbd2 kqv iqh1 iql1 vref0
        iqfrz thld thld2 tp qmax qmin vmax vmin kqp kqi kvp kvi vref1 tiq dpmax dpmin pmax pmin
        imax tpord {_CURVES}""",
        (*_CURRENT_LIMITS, *(_on_curve(axis, point) for axis in "qp" for point in "1234")),
    ),
    "REECB1": Borrowed(
        CURRENT_CONTROL,
        """remote_bus pfflag vflag qflag pqflag vdip vup trv dbd1 dbd2 kqv iqh1 iql1 vref0 tp qmax
        qmin vmax vmin kqp kqi kvp kvi tiq dpmax dpmin pmax pmin imax tpord""",
        _CURRENT_LIMITS,
    ),
    "REPCA1": Borrowed(
        PLANT_CONTROL,
        """remote_bus from_bus to_bus circuit_unit vcflag refflag fflag tfltr kp ki tft tfv vfrz
        rc xc kc emax emin dbd1 dbd2 qmax qmin kpg kig tp fdbd1 fdbd2 femax femin pmax pmin tg
        ddn dup""",
        _POWER_LIMITS,
    ),
    "WTDTA1": Borrowed("drive train", "h damp htfrac freq1 dshaft"),
    "WTARA1": Borrowed("blades", "ka theta0"),
}
