"""IEEEX1: the 1979 IEEE type 1 system, later called DC1."""

from gridward.dynamics.models.device import NOT_NEGATIVE, parameter
from gridward.dynamics.models.ieeet1 import Ieeet1


class Ieeex1(Ieeet1):
    """IEEET1 with a lead-lag before its amplifier."""

    NAME = "IEEEX1"
    DYR = "tr_s ka ta_s tb_s tc_s vrmax_pu vrmin_pu ke te_s kf tf_s switch e1_pu se1 e2_pu se2"
    tc_s: float = parameter(NOT_NEGATIVE, 0.0)
    tb_s: float = parameter(NOT_NEGATIVE, 0.0)
