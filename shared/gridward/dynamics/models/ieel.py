"""IEEL: the IEEE static load, with three powers of the voltage and a frequency factor."""

import math
from collections.abc import Mapping

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.compiled import kernel
from gridward.dynamics.models.blocks import magnitude
from gridward.dynamics.models.device import POSITIVE, parameter, value
from gridward.dynamics.models.metered import Metered, draw, meter_frequency


@kernel
def _shape(load: "Ieel") -> complex:
    """The two polynomials over V^2."""
    level = max(magnitude(complex(load.v_real, load.v_imag)), load.impedance_below_pu)
    p = load.a1 * math.pow(level, load.n1) + load.a2 * math.pow(level, load.n2)
    q = load.a4 * math.pow(level, load.n4) + load.a5 * math.pow(level, load.n5)
    p, q = p + load.a3 * math.pow(level, load.n3), q + load.a6 * math.pow(level, load.n6)
    return complex(p / level**2, q / level**2)


class Ieel(Metered):
    """P is as (a1 V^n1 + a2 V^n2 + a3 V^n3)(1 + a7 df), and Q likewise with a4 to a6, and a8."""

    NAME, RECORD, ORDER = "IEEL", "IEEL{}", Metered.ORDER + 1
    DYR = "a1 a2 a3 a4 a5 a6 a7 a8 n1 n2 n3 n4 n5 n6"
    a1: float = parameter()
    a2: float = parameter(default=0.0)
    a3: float = parameter(default=0.0)
    a4: float = parameter()
    a5: float = parameter(default=0.0)
    a6: float = parameter(default=0.0)
    a7: float = parameter(default=0.0)
    a8: float = parameter(default=0.0)
    n1: float = parameter()
    n2: float = parameter(default=0.0)
    n3: float = parameter(default=0.0)
    n4: float = parameter()
    n5: float = parameter(default=0.0)
    n6: float = parameter(default=0.0)
    impedance_below_pu: float = parameter(POSITIVE, 0.7)
    p_scale: float = value()
    q_scale: float = value()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        return {
            f"{', '.join(names)} must not add up to 0": np.sum([given[it] for it in names], 0) != 0
            for names in (("a1", "a2", "a3"), ("a4", "a5", "a6"))
        }

    def start(self) -> None:
        self.lagged_real, self.lagged_imag = self.v_real, self.v_imag
        square, shape = self.v_real**2 + self.v_imag**2, _shape(self)
        self.conductance, self.susceptance = self.start_p / square, -self.start_q / square
        self.p_scale, self.q_scale = self.conductance / shape.real, self.susceptance / shape.imag

    def inject(self) -> None:
        shape = _shape(self)
        conductance = self.p_scale * shape.real * (1 + self.a7 * self.frequency_error)
        susceptance = self.q_scale * shape.imag * (1 + self.a8 * self.frequency_error)
        draw(self, complex(conductance, susceptance))

    def respond(self) -> None:
        meter_frequency(self)
