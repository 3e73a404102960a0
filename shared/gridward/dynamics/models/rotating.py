"""What the systems with a rotating exciter share: its field, and how that saturates."""

from collections.abc import Mapping

from gridward.arrays import Bools, Floats
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, parameter, value
from gridward.dynamics.models.regulator import Regulator


class Rotating(Regulator):
    """Its field needs (KE + S(E)) E, where S passes through (e1, se1) and (e2, se2)."""

    ke: float = parameter()
    te_s: float = parameter(POSITIVE)
    e1_pu: float = parameter(NOT_NEGATIVE, 0.0)
    se1: float = parameter(NOT_NEGATIVE, 0.0)
    e2_pu: float = parameter(NOT_NEGATIVE, 0.0)
    se2: float = parameter(NOT_NEGATIVE, 0.0)
    knee: float = value()
    steepness: float = value()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        e1, se1, e2, se2 = (given[name] for name in ("e1_pu", "se1", "e2_pu", "se2"))
        rises = (e2 - e1) * (e2 * se2 - e1 * se1) > 0
        return {"saturation must rise with the voltage": rises | (e1 * se1 * e2 * se2 == 0)}
