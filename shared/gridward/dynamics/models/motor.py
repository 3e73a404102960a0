"""MOTOR: a three-phase induction motor with one cage. It can stall, and never trips."""

import math

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import clip, reciprocal
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    Load,
    parameter,
    state,
    value,
)
from gridward.powerflow.kernels.block_lu import scaled
from gridward.powerflow.kernels.equations import squared

_BISECTIONS = 60


@kernel
def _rotor_impedance(motor: "Motor", slip: float) -> complex:
    """E' / I in the steady state: j (x0 - x') / (1 + j w s T0)."""
    turning = complex(1.0, motor.nominal_speed * slip * motor.open_circuit_s)
    return complex(0.0, motor.rotor_reactance) * reciprocal(turning)


@kernel
def _running_slip(motor: "Motor", stator: complex, conductance: float) -> float:
    """Where the motor has that conductance, short of pull-out. NaN if it never does."""
    pull_out = (1 + motor.rotor_reactance / stator.imag) / motor.open_circuit_s
    low, high = 0.0, pull_out / motor.nominal_speed
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if reciprocal(stator + _rotor_impedance(motor, middle)).real < conductance:
            low = middle
        else:
            high = middle
    error = reciprocal(stator + _rotor_impedance(motor, low)).real - conductance
    return low if abs(error) < 1e-9 else math.nan


@kernel
def _load_shape(motor: "Motor") -> float:
    speed = 1 - motor.slip
    return motor.constant_torque + speed * (motor.linear_torque + speed * motor.square_torque)


class Motor(Load):
    """dE'/dt = -j w s E' - (E' - j (x0 - x') I) / T0, and 2H ds/dt = T_load - Re(E' I*)."""

    NAME = "MOTOR"
    share: float = parameter(SHARE)
    """Of what is left of the load's active power."""
    loading: float = parameter(POSITIVE)
    """That power over the motor's rating."""
    rs_pu: float = parameter(NOT_NEGATIVE)
    xs_pu: float = parameter(POSITIVE)
    rr_pu: float = parameter(POSITIVE)
    xr_pu: float = parameter(POSITIVE)
    xm_pu: float = parameter(POSITIVE)
    h_s: float = parameter(POSITIVE)
    constant_torque: float = parameter(NOT_NEGATIVE)
    """The load's torque is in proportion to constant + linear w + square w^2."""
    linear_torque: float = parameter()
    square_torque: float = parameter()
    flux_real: float = state()
    flux_imag: float = state()
    slip: float = state()
    rotor_reactance: float = value()
    open_circuit_s: float = value()
    load_torque: float = value()
    stator_conductance: float = value()
    stator_susceptance: float = value()
    step_s: float = value()
    tripped_share: float = value()

    def start(self) -> None:
        rotor = self.xr_pu + self.xm_pu
        self.rotor_reactance = self.xm_pu**2 / rotor
        self.open_circuit_s = rotor / (self.nominal_speed * self.rr_pu)
        stator = complex(self.rs_pu, self.xs_pu + self.xm_pu - self.rotor_reactance)
        self.size, admittance = self.share * self.start_p / self.loading, reciprocal(stator)
        self.stator_conductance, self.stator_susceptance = admittance.real, admittance.imag
        self.conductance, self.susceptance = (
            self.size * admittance.real,
            self.size * admittance.imag,
        )

        voltage = complex(self.v_real, self.v_imag)
        self.slip = _running_slip(self, stator, self.loading / squared(voltage))
        current = voltage * reciprocal(stator + _rotor_impedance(self, self.slip))
        flux = voltage - stator * current
        self.flux_real, self.flux_imag = flux.real, flux.imag
        self.load_torque = (flux * current.conjugate()).real / _load_shape(self)

    def inject(self) -> None:
        source = complex(self.flux_real, self.flux_imag) * complex(
            self.conductance, self.susceptance
        )
        self.source_real, self.source_imag = source.real, source.imag

    def respond(self) -> None:
        self.slip = clip(self.slip, -1.0, 1.0)  # its load stops it, and cannot turn it backwards
        flux = complex(self.flux_real, self.flux_imag)
        admittance = complex(self.stator_conductance, self.stator_susceptance)
        current = (complex(self.v_real, self.v_imag) - flux) * admittance
        change = scaled(
            complex(0.0, self.rotor_reactance) * current - flux, 1 / self.open_circuit_s
        )
        change -= complex(0.0, self.nominal_speed * self.slip) * flux
        self.rate.flux_real, self.rate.flux_imag = change.real, change.imag
        torque = (flux * current.conjugate()).real
        self.rate.slip = (self.load_torque * _load_shape(self) - torque) / (2 * self.h_s)

    def relax(self) -> None:
        """A stalled rotor's flux turns at the grid's frequency, which no explicit step follows."""
        implicit = complex(1.0, self.step_s / 2 * self.nominal_speed * self.slip)
        change = complex(self.rate.flux_real, self.rate.flux_imag) * reciprocal(implicit)
        self.rate.flux_real, self.rate.flux_imag = change.real, change.imag
