"""What the IEEE stabilisers share: their choice of inputs, their washout and their limits."""

from collections.abc import Mapping

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.compiled import kernel
from gridward.dynamics.models.blocks import lag, turning_rate
from gridward.dynamics.models.device import Limit, Stabiliser, parameter, signal, state, value

_NONE, _SPEED, _FREQUENCY, _POWER, _ACCELERATING_POWER, _VOLTAGE, _VOLTAGE_SLOPE = range(7)
_OF_A_BUS = (_FREQUENCY, _VOLTAGE, _VOLTAGE_SLOPE)
_FILTER_S = 0.04  # of the two inputs that are derivatives


class Sensing(Stabiliser):
    """A mode is 1 speed, 2 bus frequency, 3 power, 4 accelerating power, 5 voltage, 6 its slope."""

    LIMITS = (Limit("lsmin_pu", "lsmax_pu", "stabilising"),)
    mode: float = parameter()
    lsmax_pu: float = parameter()
    lsmin_pu: float = parameter()
    vcu_pu: float = parameter(default=0.0)
    vcl_pu: float = parameter(default=0.0)
    """The output is cut off above and below these terminal voltages, unless they are 0."""
    speed_error: float = signal()
    terminal_p: float = signal()
    torque: float = signal()
    mechanical_power: float = signal()
    terminal_voltage: float = signal()
    v_real: float = signal()
    v_imag: float = signal()
    nominal_speed: float = signal()
    lagged_real: float = state()
    lagged_imag: float = state()
    lagged_voltage: float = state()
    washed: float = state()
    frequency_error: float = value()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        modes = [name for name in ("mode", "mode2") if name in given]
        return {
            f"{it} must be a whole number up to 6": np.isin(given[it], range(7)) for it in modes
        }

    @staticmethod
    def variant(record: Mapping[str, float], bus: int) -> str:
        remote = any(
            record.get(f"mode{it}") in _OF_A_BUS and record[f"remote_bus{it}"] not in (0, bus)
            for it in ("", "2")
        )
        return "a remote input" if remote else ""


@kernel
def start_sensing(unit: Sensing) -> None:
    """At rest, the derivatives are 0."""
    unit.lagged_real, unit.lagged_imag = unit.v_real, unit.v_imag
    unit.lagged_voltage = unit.terminal_voltage


@kernel
def sense(unit: Sensing) -> None:
    """Find the derivatives."""
    lagged, voltage = complex(unit.lagged_real, unit.lagged_imag), complex(unit.v_real, unit.v_imag)
    speed, change = turning_rate(lagged, voltage, _FILTER_S)
    unit.frequency_error = speed / unit.nominal_speed
    unit.rate.lagged_real, unit.rate.lagged_imag = change.real, change.imag
    unit.rate.lagged_voltage = (unit.terminal_voltage - unit.lagged_voltage) / _FILTER_S


@kernel
def chosen_input(unit: Sensing, mode: float) -> float:
    """0 for mode 0."""
    found = unit.speed_error if mode == _SPEED else 0.0
    found = unit.frequency_error if mode == _FREQUENCY else found
    found = unit.terminal_p if mode == _POWER else found
    found = unit.mechanical_power - unit.torque if mode == _ACCELERATING_POWER else found
    found = unit.terminal_voltage if mode == _VOLTAGE else found
    return unit.rate.lagged_voltage if mode == _VOLTAGE_SLOPE else found


@kernel
def washed_out(unit: Sensing, source: float, gain_s: float, time_s: float) -> float:
    """sK / (1 + sT). As in PSS/E, a K of 0 makes the numerator 1."""
    unit.washed, unit.rate.washed = lag(unit.washed, source, time_s)
    return gain_s * unit.rate.washed if gain_s else unit.washed


@kernel
def is_cut_off(unit: Sensing, level: float) -> bool:
    """Whether that measure of the voltage is outside the cut-offs."""
    too_high = (unit.vcu_pu != 0) & (level > unit.vcu_pu)
    return too_high | ((unit.vcl_pu != 0) & (level < unit.vcl_pu))
