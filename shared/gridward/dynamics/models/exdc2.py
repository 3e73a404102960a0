"""EXDC2: the 1981 IEEE type DC2 system."""

from gridward.dynamics.models.device import SHARE, parameter
from gridward.dynamics.models.ieeex1 import Ieeex1


class Exdc2(Ieeex1):
    """IEEEX1 with an amplifier that is fed from the machine's terminals."""

    NAME = "EXDC2"
    bus_fed: float = parameter(SHARE, 1.0)
