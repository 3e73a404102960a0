"""A load that is an admittance which depends on its voltage and on its bus's frequency."""

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import turning_rate
from gridward.dynamics.models.device import POSITIVE, Load, parameter, state, value


class Metered(Load):
    """Its source makes up the difference from the admittance that the network holds for it."""

    DEPENDS_ON_VOLTAGE = True
    tf_s: float = parameter(POSITIVE, 0.04)
    """Of the frequency's filter."""
    lagged_real: float = state()
    lagged_imag: float = state()
    frequency_error: float = value()


@kernel
def meter_frequency(load: Metered) -> None:
    """`start` sets the lagged voltage to the present one."""
    lagged, voltage = complex(load.lagged_real, load.lagged_imag), complex(load.v_real, load.v_imag)
    speed, change = turning_rate(lagged, voltage, load.tf_s)
    load.frequency_error = speed / load.nominal_speed
    load.rate.lagged_real, load.rate.lagged_imag = change.real, change.imag


@kernel
def draw(load: Metered, admittance: complex) -> None:
    """On the grid's base."""
    excess = complex(load.conductance, load.susceptance) - admittance
    source = excess * complex(load.v_real, load.v_imag)
    load.source_real, load.source_imag = source.real, source.imag
