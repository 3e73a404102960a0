"""Where ANDES's models and ours differ. This module does not load ANDES."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from gridward.dynamics.case import Case
from gridward.dynamics.models.device import Role
from gridward.dynamics.validation import counted
from gridward.errors import InvalidInputError


class Borrowed(NamedTuple):
    """A model that only ANDES runs."""

    role: str
    layout: str
    """Of its DYR record, in PSS/E's order."""


CONVERTER, CURRENT_CONTROL, PLANT_CONTROL = "converter", "current control", "plant control"
PARENTS: dict[str, tuple[str, str]] = {
    Role.GOVERNOR: (Role.MACHINE, "syn"),
    Role.EXCITER: (Role.MACHINE, "syn"),
    Role.STABILISER: (Role.EXCITER, "avr"),
    "compensator": (Role.EXCITER, "avr"),
    CURRENT_CONTROL: (CONVERTER, "reg"),
    PLANT_CONTROL: (CURRENT_CONTROL, "ree"),
    "drive train": (CURRENT_CONTROL, "ree"),
    "blades": ("drive train", "rego"),
}
"""For each role, the one that it acts through, and ANDES's name for that link."""

_CURVES = " ".join(f"v{axis}{point} i{axis}{point}" for axis in "qp" for point in "1234")
BORROWED = {
    "IEEEVC": Borrowed("compensator", "rc_pu xc_pu"),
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
    ),
    "REECB1": Borrowed(
        CURRENT_CONTROL,
        """remote_bus pfflag vflag qflag pqflag vdip vup trv dbd1 dbd2 kqv iqh1 iql1 vref0 tp qmax
        qmin vmax vmin kqp kqi kvp kvi tiq dpmax dpmin pmax pmin imax tpord""",
    ),
    "REPCA1": Borrowed(
        PLANT_CONTROL,
        """remote_bus from_bus to_bus circuit_unit vcflag refflag fflag tfltr kp ki tft tfv vfrz
        rc xc kc emax emin dbd1 dbd2 qmax qmin kpg kig tp fdbd1 fdbd2 femax femin pmax pmin tg
        ddn dup""",
    ),
    "WTDTA1": Borrowed("drive train", "h damp htfrac freq1 dshaft"),
    "WTARA1": Borrowed("blades", "ka theta0"),
}
# Its HYGOV has no rate limit, and its two integrators do not have the published gains.
_LACKING = {"ACMT", "CIM5", "CIM6", "HYGOV", "IEEL", "SCRX"}
_STABILISER_MODES = (0, 1, 3, 5)


def andes_lacks(model: str, given: Mapping[str, float]) -> bool:
    """Whether it has no such device, or would run another in its place."""
    if model in BORROWED:
        # With QFLAG = 1, its current control does not feed the voltage back as the diagram does.
        return bool(given.get("qflag") or given.get("from_bus"))
    return (
        model in _LACKING
        or (model == "GENSAL" and given["s10"] * given["s12"] != 0)
        or (model == "ESST1A" and given["vos"] == 2)
        or any(given.get(it, 0) not in _STABILISER_MODES for it in ("mode", "mode2"))
        or any(given.get(it, 0) for it in ("step_up_r_pu", "step_up_x_pu"))
    )


def check_andes_has(case: Case) -> None:
    """Refuse the devices that it cannot run as they are."""
    lacking = Counter[str]()
    for devices in (bank.devices for bank in case.banks):
        for values in zip(*devices.parameters.values(), strict=True):
            given = dict(zip(devices.parameters, values, strict=True))
            if andes_lacks(devices.model, given):
                lacking[devices.model] += 1
    if lacking:
        raise InvalidInputError(f"ANDES cannot run these as they are: {counted(lacking)}", "engine")
