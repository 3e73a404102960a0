"""ESAC1A: the 1992 IEEE type AC1A system."""

from gridward.dynamics.models.blocks import clip
from gridward.dynamics.models.device import Limit, parameter
from gridward.dynamics.models.exac1 import Exac1, amplify, excite


class Esac1a(Exac1):
    """EXAC1 with one pair of limits in its amplifier, and another after it."""

    NAME = "ESAC1A"
    DYR = """tr_s tb_s tc_s ka ta_s vamax_pu vamin_pu te_s kf tf_s kc kd ke e1_pu se1 e2_pu se2
        vrmax_pu vrmin_pu"""
    LIMITS = (*Exac1.LIMITS, Limit("vamin_pu", "vamax_pu", "amplified"))
    vamax_pu: float = parameter()
    vamin_pu: float = parameter()

    def respond(self) -> None:
        amplified = amplify(self, self.vamin_pu, self.vamax_pu)
        excite(self, clip(amplified, self.vrmin_pu, self.vrmax_pu))
