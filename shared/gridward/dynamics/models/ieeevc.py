"""IEEEVC: the IEEE load compensator, which moves the point whose voltage the exciter holds."""

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import magnitude
from gridward.dynamics.models.device import Compensator, parameter, signal


@kernel
def _compensate(unit: "Ieeevc") -> None:
    voltage = complex(unit.voltage_d, unit.voltage_q)
    drop = complex(unit.rc_pu, unit.xc_pu) * complex(unit.current_d, unit.current_q)
    unit.compensation = magnitude(voltage + drop) - magnitude(voltage)


class Ieeevc(Compensator):
    """The exciter senses |V + (RC + j XC) I|."""

    NAME, DYR = "IEEEVC", "rc_pu xc_pu"
    rc_pu: float = parameter(default=0.0)
    xc_pu: float = parameter()
    voltage_d: float = signal()
    voltage_q: float = signal()
    current_d: float = signal()
    current_q: float = signal()

    def start(self) -> None:
        _compensate(self)

    def respond(self) -> None:
        _compensate(self)
