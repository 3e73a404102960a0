"""CIM6: a three-phase induction motor with one or two cages, and an undervoltage relay.

The rotor's circuit is exact. Its two natural modes each give a voltage E, and the stator sees
their sum: dE/dt = -j w s E - (E - j X I) / T, with the mode's own reactance X and time constant T.
Saturation adds S(|E|) E to what the slow mode must sustain.
"""

import math
from collections.abc import Mapping

import numpy as np

from gridward.arrays import Bools, Floats
from gridward.compiled import kernel, routine
from gridward.dynamics.models.blocks import (
    clip,
    magnitude,
    reciprocal,
    saturation,
    saturation_curve,
    timer,
)
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, Load, parameter, state, value
from gridward.powerflow.kernels.block_lu import scaled
from gridward.powerflow.kernels.equations import squared

_PARALLEL, _LADDER = 1, 2
_FIRST_SLIP, _LAST_SLIP, _SLIP_GROWTH = 1e-4, 0.3, 1.05
_BISECTIONS = 60


@kernel
def _find_modes(motor: "Cim6") -> None:
    """From the eigenvectors of the cages' reactances over their resistances."""
    xm, r1, r2 = motor.xm_pu, motor.r1_pu, motor.r2_pu
    first, turned, slow, fast = (xm + motor.x1_pu) / r1, 0.0, 0.0, 0.0
    through_first, through_second = xm / math.sqrt(r1), 0.0
    if r2 > 0:
        shared = xm + (motor.x1_pu if motor.circuit == _LADDER else 0.0)
        second, mutual = (shared + motor.x2_pu) / r2, shared / math.sqrt(r1 * r2)
        turned, through_second = math.atan2(2 * mutual, first - second) / 2, xm / math.sqrt(r2)
        slow = (first + second) / 2 + math.hypot((first - second) / 2, mutual)
        fast = (first * second - mutual * mutual) / slow
    else:
        slow = fast = first
    cosine, sine = math.cos(turned), math.sin(turned)
    motor.slow_reactance = (cosine * through_first + sine * through_second) ** 2 / slow
    motor.fast_reactance = (cosine * through_second - sine * through_first) ** 2 / fast
    motor.slow_s, motor.fast_s = slow / motor.nominal_speed, fast / motor.nominal_speed


@routine
def _settle(motor: "Cim6", slip: float) -> complex:
    """Put the fluxes in their steady state at a slip. Returns the current."""
    voltage = complex(motor.v_real, motor.v_imag)
    stator = complex(motor.stator_conductance, motor.stator_susceptance)
    slow = reciprocal(complex(1.0, motor.nominal_speed * slip * motor.slow_s))
    fast = reciprocal(complex(1.0, motor.nominal_speed * slip * motor.fast_s))
    rotor = 1j * (motor.slow_reactance * slow + motor.fast_reactance * fast) * stator
    flux, low, high = 0j, 0.0, 10.0
    for _ in range(_BISECTIONS):
        saturated = (low + high) / 2
        flux = voltage * rotor * reciprocal(1 + rotor + saturated * slow)
        if saturation(magnitude(flux), motor.knee, motor.steepness) > saturated:
            low = saturated
        else:
            high = saturated
    current = (voltage - flux) * stator
    fast *= 1j * motor.fast_reactance * current
    motor.slow_real, motor.slow_imag = (flux - fast).real, (flux - fast).imag
    motor.fast_real, motor.fast_imag, motor.slip = fast.real, fast.imag, slip
    return current


@kernel
def _power_at(motor: "Cim6", slip: float) -> float:
    return (complex(motor.v_real, motor.v_imag) * _settle(motor, slip).conjugate()).real


@kernel
def _running_slip(motor: "Cim6", power: float) -> float:
    """The least at which it draws that power. NaN if it pulls out first."""
    low, high = -_FIRST_SLIP, _FIRST_SLIP
    while high < _LAST_SLIP and _power_at(motor, high) < power:
        low, high = high, high * _SLIP_GROWTH
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if _power_at(motor, middle) < power else (low, middle)
    return low if abs(_power_at(motor, low) - power) < 1e-9 else math.nan


@kernel
def _load_shape(motor: "Cim6") -> float:
    speed = 1 - motor.slip
    return motor.c0 + speed * (motor.b + speed * motor.a) + motor.d * math.pow(speed, motor.e)


@kernel
def _flux(motor: "Cim6") -> complex:
    return complex(motor.slow_real + motor.fast_real, motor.slow_imag + motor.fast_imag)


class Cim6(Load):
    """It takes all of its load's active power. The torque is as A w^2 + B w + C0 + D w^E."""

    NAME, RECORD, DEPENDS_ON_VOLTAGE = "CIM6", "CIM6{}", True
    DYR = """circuit ra_pu xa_pu xm_pu r1_pu x1_pu r2_pu x2_pu e1_pu se1 e2_pu se2 mbase_mva pmult
        h_s vi_pu ti_cycles tb_cycles a b d e c0 starting_torque"""
    circuit: float = parameter()
    """1: the cages are in parallel. 2: x1_pu is in series with both."""
    ra_pu: float = parameter(NOT_NEGATIVE)
    xa_pu: float = parameter(NOT_NEGATIVE)
    xm_pu: float = parameter(POSITIVE)
    r1_pu: float = parameter(POSITIVE)
    x1_pu: float = parameter(POSITIVE)
    r2_pu: float = parameter(NOT_NEGATIVE, 0.0)
    """0 for a single cage."""
    x2_pu: float = parameter(NOT_NEGATIVE, 0.0)
    e1_pu: float = parameter(NOT_NEGATIVE, 0.0)
    se1: float = parameter(NOT_NEGATIVE, 0.0)
    e2_pu: float = parameter(NOT_NEGATIVE, 0.0)
    se2: float = parameter(NOT_NEGATIVE, 0.0)
    mbase_mva: float = parameter(NOT_NEGATIVE, 0.0)
    """Its rating at 100% load. If that is 0, its rating is `pmult` times its power."""
    pmult: float = parameter(NOT_NEGATIVE, 0.0)
    h_s: float = parameter(POSITIVE)
    vi_pu: float = parameter(NOT_NEGATIVE, 0.0)
    """After `ti_cycles` under this voltage, a breaker takes `tb_cycles` to open for good."""
    ti_cycles: float = parameter(NOT_NEGATIVE, 0.0)
    tb_cycles: float = parameter(NOT_NEGATIVE, 0.0)
    a: float = parameter(default=0.0)
    b: float = parameter(default=0.0)
    c0: float = parameter(default=0.0)
    d: float = parameter(default=0.0)
    e: float = parameter(NOT_NEGATIVE, 0.0)
    slow_real: float = state()
    slow_imag: float = state()
    fast_real: float = state()
    fast_imag: float = state()
    slip: float = state()
    slow_reactance: float = value()
    fast_reactance: float = value()
    slow_s: float = value()
    fast_s: float = value()
    stator_conductance: float = value()
    stator_susceptance: float = value()
    knee: float = value()
    steepness: float = value()
    load_torque: float = value()
    low_s: float = value()
    opening_s: float = value()
    tripped_share: float = value()
    load_scale: float = value()
    step_s: float = value()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        circuit, one_cage = given["circuit"], given["r2_pu"] == 0
        return {
            "circuit must be 1 or 2": np.isin(circuit, (_PARALLEL, _LADDER)),
            "mbase_mva or pmult must give its rating": given["mbase_mva"] + given["pmult"] > 0,
            "a second cage needs x2_pu": one_cage | (given["x2_pu"] > 0) | (circuit == _PARALLEL),
        }

    def start(self) -> None:
        rated = self.mbase_mva * self.load_scale / self.base_mva
        self.size = rated if rated > 0 else self.pmult * self.start_p
        self.knee, self.steepness = saturation_curve(self.e1_pu, self.se1, self.e2_pu, self.se2)
        _find_modes(self)
        reactance = self.xa_pu + self.xm_pu - self.slow_reactance - self.fast_reactance
        stator = reciprocal(complex(self.ra_pu, reactance))
        self.stator_conductance, self.stator_susceptance = stator.real, stator.imag
        self.conductance, self.susceptance = self.size * stator.real, self.size * stator.imag
        current = _settle(self, _running_slip(self, self.start_p / self.size))
        self.load_torque = (_flux(self) * current.conjugate()).real / _load_shape(self)

    def inject(self) -> None:
        behind = complex(self.v_real, self.v_imag) if self.tripped_share else _flux(self)
        source = behind * complex(self.conductance, self.susceptance)
        self.source_real, self.source_imag = source.real, source.imag

    def respond(self) -> None:
        """Once it has tripped, its slip stays as it was, to show whether it had stalled."""
        self.slip, flux = clip(self.slip, -1.0, 1.0), _flux(self)
        stator = complex(self.stator_conductance, self.stator_susceptance)
        current = scaled(
            (complex(self.v_real, self.v_imag) - flux) * stator, 1 - self.tripped_share
        )
        slow, fast = (
            complex(self.slow_real, self.slow_imag),
            complex(self.fast_real, self.fast_imag),
        )
        turning = complex(0.0, self.nominal_speed * self.slip)
        lost = slow + scaled(flux, saturation(magnitude(flux), self.knee, self.steepness))
        change = scaled(1j * self.slow_reactance * current - lost, 1 / self.slow_s) - turning * slow
        self.rate.slow_real, self.rate.slow_imag = change.real, change.imag
        change = scaled(1j * self.fast_reactance * current - fast, 1 / self.fast_s) - turning * fast
        self.rate.fast_real, self.rate.fast_imag = change.real, change.imag
        surplus = self.load_torque * _load_shape(self) - (flux * current.conjugate()).real
        self.rate.slip = (1 - self.tripped_share) * surplus / (2 * self.h_s)

    def relax(self) -> None:
        """A stalled rotor's fluxes turn at the grid's frequency, which no explicit step follows."""
        implicit = reciprocal(complex(1.0, self.step_s / 2 * self.nominal_speed * self.slip))
        slow = complex(self.rate.slow_real, self.rate.slow_imag) * implicit
        fast = complex(self.rate.fast_real, self.rate.fast_imag) * implicit
        self.rate.slow_real, self.rate.slow_imag = slow.real, slow.imag
        self.rate.fast_real, self.rate.fast_imag = fast.real, fast.imag

    def switch(self) -> None:
        cycle_s = math.tau / self.nominal_speed
        is_low = squared(complex(self.v_real, self.v_imag)) < self.vi_pu**2
        self.low_s = timer(self.low_s, is_low, self.step_s)
        called = (self.low_s > self.ti_cycles * cycle_s) | (self.opening_s > 0)
        self.opening_s = timer(self.opening_s, called, self.step_s)
        self.tripped_share = 1.0 if self.opening_s > self.tb_cycles * cycle_s else 0.0
