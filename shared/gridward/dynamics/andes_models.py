"""Where ANDES's models and ours differ. This module does not load ANDES."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from gridward.dynamics.borrowed import BORROWED
from gridward.dynamics.case import Case
from gridward.dynamics.data import Devices
from gridward.dynamics.validation import counted
from gridward.errors import InvalidInputError

# Its HYGOV has no rate limit, and its two integrators do not have the published gains. Its
# IEEEVC does not start at rest.
_LACKING = {"ACMT", "CIM5", "CIM6", "HYGOV", "IEEEVC", "IEEL", "SCRX"}
_STABILISER_MODES = (0, 1, 3, 5)


def andes_lacks(model: str, given: Mapping[str, float]) -> bool:
    """Whether it has no such device, or would run another in its place."""
    if model in BORROWED:
        holds_voltage = given.get("qflag") and not given["vflag"]
        return bool(holds_voltage or given.get("from_bus"))
    return (
        model in _LACKING
        or (model == "GENSAL" and given["s10"] * given["s12"] != 0)
        or (model == "ESST1A" and given["vos"] == 2)
        or any(given.get(it, 0) not in _STABILISER_MODES for it in ("mode", "mode2"))
        or any(given.get(it, 0) for it in ("step_up_r_pu", "step_up_x_pu"))
    )


def departures(borrowed: Iterable[Devices]) -> Iterator[str]:
    """Where ANDES runs one of its own models otherwise than the published diagram has it."""
    for devices in borrowed:
        if count := int(np.count_nonzero(devices.parameters.get("qflag", 0))):
            yield (
                f"ANDES runs {devices.model} with QFLAG = 1 ({count:,}) without the feedback of "
                "its inner voltage loop"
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
