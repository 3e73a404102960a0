"""ZIP: a load whose power is a polynomial in its voltage."""

from gridward.dynamics.models.blocks import clip, magnitude
from gridward.dynamics.models.device import POSITIVE, Load, parameter, value


class Zip(Load):
    """Takes all that motors leave. The shares that are not power or current are impedance."""

    NAME, ORDER, DEPENDS_ON_VOLTAGE = "ZIP", Load.ORDER + 1, True
    p_power_share: float = parameter(default=0.0)
    p_current_share: float = parameter(default=0.0)
    q_power_share: float = parameter(default=0.0)
    q_current_share: float = parameter(default=0.0)
    impedance_below_pu: float = parameter(POSITIVE, 0.7)
    """Under this voltage it is an impedance, because nothing can draw full power from a fault."""
    start_voltage: float = value()

    def start(self) -> None:
        self.start_voltage = magnitude(complex(self.v_real, self.v_imag))
        self.impedance_below_pu = min(self.impedance_below_pu, self.start_voltage)
        self.conductance = self.start_p / self.start_voltage**2
        self.susceptance = -self.start_q / self.start_voltage**2

    def inject(self) -> None:
        """What the starting admittance would draw, less what the load does."""
        voltage = complex(self.v_real, self.v_imag)
        ratio = self.start_voltage / clip(magnitude(voltage), self.impedance_below_pu, 1e9)
        by_power, by_current = 1 - ratio * ratio, 1 - ratio
        excess = complex(
            self.conductance * (self.p_power_share * by_power + self.p_current_share * by_current),
            self.susceptance * (self.q_power_share * by_power + self.q_current_share * by_current),
        )
        source = excess * voltage
        self.source_real, self.source_imag = source.real, source.imag
