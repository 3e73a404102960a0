"""The front of the IEEE exciters: a transducer, rate feedback, a lead-lag and an amplifier."""

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import lag, lead_lag, washout
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    Exciter,
    parameter,
    state,
    value,
)


class Regulator(Exciter):
    """A model with a lead-lag declares `tc_s` and `tb_s` as parameters."""

    tr_s: float = parameter(NOT_NEGATIVE, 0.0)
    ka: float = parameter(POSITIVE)
    ta_s: float = parameter(NOT_NEGATIVE)
    vrmax_pu: float = parameter()
    vrmin_pu: float = parameter()
    kf: float = parameter(NOT_NEGATIVE, 0.0)
    tf_s: float = parameter(NOT_NEGATIVE, 1.0)
    tc_s: float = value()
    tb_s: float = value()
    sensed: float = state()
    lagged_error: float = state()
    amplified: float = state()
    lagged_output: float = state()


@kernel
def regulated(exciter: Exciter) -> float:
    """The voltage that any exciter holds."""
    return exciter.terminal_voltage + exciter.compensation


@kernel
def start_regulator(exciter: Regulator, amplified: float) -> None:
    """Hold the amplifier at that output."""
    exciter.sensed, exciter.lagged_output = regulated(exciter), exciter.field_voltage
    exciter.amplified, exciter.lagged_error = amplified, amplified / exciter.ka
    exciter.reference = exciter.sensed + exciter.lagged_error


@kernel
def voltage_error(exciter: Regulator, fed_back: float) -> float:
    """V_ref - V / (1 + sTR) + V_s - fed_back sKF / (1 + sTF)."""
    exciter.sensed, exciter.rate.sensed = lag(exciter.sensed, regulated(exciter), exciter.tr_s)
    feedback, exciter.rate.lagged_output = washout(
        exciter.lagged_output, fed_back, exciter.kf, exciter.tf_s
    )
    return exciter.reference - exciter.sensed + exciter.stabilising - feedback


@kernel
def amplifier_input(exciter: Regulator, error: float) -> float:
    """error KA (1 + sTC) / (1 + sTB)."""
    error, exciter.rate.lagged_error = lead_lag(
        exciter.lagged_error, error, exciter.tc_s, exciter.tb_s
    )
    return exciter.ka * error
