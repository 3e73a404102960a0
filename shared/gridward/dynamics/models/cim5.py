"""CIM5: an induction motor whose load's torque is a power of its speed."""

from gridward.dynamics.models.cim6 import Cim6
from gridward.dynamics.models.device import parameter


class Cim5(Cim6):
    """CIM6 with only the term w^E. Its record calls that exponent D."""

    NAME, RECORD = "CIM5", "CIM5{}"
    DYR = """circuit ra_pu xa_pu xm_pu r1_pu x1_pu r2_pu x2_pu e1_pu se1 e2_pu se2 mbase_mva pmult
        h_s vi_pu ti_cycles tb_cycles e starting_torque"""
    d: float = parameter(default=1.0)
