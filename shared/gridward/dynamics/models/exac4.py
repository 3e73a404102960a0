"""EXAC4: the 1981 IEEE type AC4 system, a rectifier fed from an alternator."""

from gridward.dynamics.models.device import SHARE, parameter
from gridward.dynamics.models.exst1 import Exst1


class Exac4(Exst1):
    """EXST1 with limits that do not fall with the terminal voltage."""

    NAME, DYR = "EXAC4", "tr_s vimax_pu vimin_pu tc_s tb_s ka ta_s vrmax_pu vrmin_pu kc"
    solid_fed: float = parameter(SHARE, 1.0)
