"""ESDC1A: the 1992 IEEE type DC1A system."""

from gridward.dynamics.models.device import SHARE, parameter
from gridward.dynamics.models.ieeex1 import Ieeex1


class Esdc1a(Ieeex1):
    """IEEEX1 with a field voltage that cannot reverse."""

    NAME = "ESDC1A"
    one_way: float = parameter(SHARE, 1.0)
