"""ESDC2A: the 1992 IEEE type DC2A system."""

from gridward.dynamics.models.device import SHARE, parameter
from gridward.dynamics.models.exdc2 import Exdc2


class Esdc2a(Exdc2):
    """EXDC2 with a field voltage that cannot reverse."""

    NAME = "ESDC2A"
    one_way: float = parameter(SHARE, 1.0)
