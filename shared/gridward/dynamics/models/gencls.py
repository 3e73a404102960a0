"""GENCLS: a constant voltage behind the transient reactance."""

from gridward.dynamics.models.blocks import magnitude
from gridward.dynamics.models.device import POSITIVE, parameter, value
from gridward.dynamics.models.machine import (
    Machine,
    inject_behind_stator,
    start_rotor,
    start_stator,
    swing,
)


class Gencls(Machine):
    """It takes no exciter."""

    NAME, DYR = "GENCLS", "h_s d_pu"
    xd1_pu: float = parameter(POSITIVE)
    internal_voltage: float = value()

    def start(self) -> None:
        internal, _ = start_stator(self, self.xd1_pu)
        start_rotor(self, internal)
        self.internal_voltage = magnitude(internal)

    def inject(self) -> None:
        inject_behind_stator(self, complex(0.0, self.internal_voltage))

    def respond(self) -> None:
        swing(self)
