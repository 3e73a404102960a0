"""What every synchronous machine has: a voltage behind the stator's impedance, and a rotor.

Phasors in the rotor's frame are d + jq. Speed is left out of the stator's equations, so that torque
and power are alike.
"""

import math

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import magnitude, reciprocal, turn
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    Plant,
    Role,
    parameter,
    state,
    value,
)
from gridward.powerflow.kernels.block_lu import scaled


class Machine(Plant):
    """With no exciter or governor, the field voltage or the mechanical power stays as it starts."""

    ROLE, ORDER = Role.MACHINE, 0
    rating_mva: float = parameter(POSITIVE)
    h_s: float = parameter(NOT_NEGATIVE)
    """Inertia. 0 is an infinite bus."""
    d_pu: float = parameter(default=0.0)
    """Damping."""
    ra_pu: float = parameter(NOT_NEGATIVE, 0.0)
    step_up_r_pu: float = parameter(default=0.0)
    step_up_x_pu: float = parameter(NOT_NEGATIVE, 0.0)
    """A transformer between its terminals and its bus."""
    angle: float = state()
    """Of the q axis, in radians."""
    speed_error: float = state()
    mechanical_power: float = value()
    d_axis_real: float = value()
    d_axis_imag: float = value()
    current_d: float = value()
    current_q: float = value()
    voltage_d: float = value()
    voltage_q: float = value()
    torque: float = value()
    terminal_voltage: float = value()
    terminal_p: float = value()
    terminal_q: float = value()
    """These two are what reaches the bus."""

    def measure(self) -> None:
        measure_stator(self)


@kernel
def start_stator(machine: Machine, reactance: float) -> tuple[complex, complex]:
    """Returns the internal voltage and the current, in the network's frame."""
    machine.size = machine.rating_mva / machine.base_mva
    voltage = complex(machine.v_real, machine.v_imag)
    impedance = complex(machine.ra_pu + machine.step_up_r_pu, reactance + machine.step_up_x_pu)
    admittance = scaled(reciprocal(impedance), machine.size)
    machine.conductance, machine.susceptance = admittance.real, admittance.imag
    power = complex(machine.start_p, machine.start_q)
    current = scaled(power * reciprocal(voltage), 1 / machine.size).conjugate()
    internal = voltage + impedance * current
    machine.mechanical_power = (internal * current.conjugate()).real
    return internal, current


@kernel
def start_rotor(machine: Machine, q_axis: complex) -> complex:
    """Point the q axis along a phasor. Returns the factor into the rotor's frame."""
    machine.angle = math.atan2(q_axis.imag, q_axis.real)
    return 1j * turn(-machine.angle)


@kernel
def inject_behind_stator(machine: Machine, internal: complex) -> None:
    """From the internal voltage in the rotor's frame."""
    d_axis = turn(machine.angle - math.pi / 2)
    source = internal * d_axis * complex(machine.conductance, machine.susceptance)
    machine.d_axis_real, machine.d_axis_imag = d_axis.real, d_axis.imag
    machine.source_real, machine.source_imag = source.real, source.imag


@kernel
def measure_stator(machine: Machine) -> None:
    """I = I_source - Y V, and T = P + ra |I|^2."""
    voltage = complex(machine.v_real, machine.v_imag)
    drawn = complex(machine.conductance, machine.susceptance) * voltage
    current = scaled(complex(machine.source_real, machine.source_imag) - drawn, 1 / machine.size)
    power = voltage * current.conjugate()
    to_rotor = complex(machine.d_axis_real, -machine.d_axis_imag)
    current *= to_rotor
    voltage = voltage * to_rotor + complex(machine.step_up_r_pu, machine.step_up_x_pu) * current
    machine.voltage_d, machine.voltage_q = voltage.real, voltage.imag
    machine.current_d, machine.current_q = current.real, current.imag
    machine.terminal_p, machine.terminal_q = power.real, power.imag
    machine.terminal_voltage = magnitude(voltage)
    resistance = machine.ra_pu + machine.step_up_r_pu
    machine.torque = power.real + resistance * (current.real**2 + current.imag**2)


@kernel
def swing(machine: Machine) -> None:
    """2H dw/dt = Pm - T - D (w - 1)."""
    surplus = machine.mechanical_power - machine.torque - machine.d_pu * machine.speed_error
    machine.rate.speed_error = surplus / (2 * machine.h_s) if machine.h_s > 0 else 0.0
    machine.rate.angle = machine.nominal_speed * machine.speed_error
