"""ACMT: many single-phase air conditioners, as WECC's performance model has them.

Running compressors follow a curve of power against voltage. Stalled ones are an impedance, until
a share of them restarts or their thermal relays trip them. The curve is read at the filtered
voltage and drawn as an admittance, so that the network has a solution where it bends back.
"""

import math

from gridward.compiled import kernel
from gridward.dynamics.models.blocks import clip, magnitude, ramp, reciprocal, timer
from gridward.dynamics.models.device import NOT_NEGATIVE, POSITIVE, SHARE, parameter, state, value
from gridward.dynamics.models.metered import Metered, draw, meter_frequency
from gridward.powerflow.kernels.block_lu import scaled
from gridward.powerflow.kernels.equations import squared


@kernel
def _stalled(unit: "Acmt") -> complex:
    """The admittance of a locked rotor."""
    return reciprocal(complex(unit.rstall_pu, unit.xstall_pu))


@kernel
def _curve(unit: "Acmt") -> complex:
    """What the running power adds to that at the breakdown voltage."""
    gap, above = abs(unit.sensed - unit.vbrk_pu), unit.sensed > unit.vbrk_pu
    p = (unit.kp1 if above else unit.kp2) * math.pow(gap, unit.np1 if above else unit.np2)
    q = (unit.kq1 if above else unit.kq2) * math.pow(gap, unit.nq1 if above else unit.nq2)
    return complex(p, q)


@kernel
def _running(unit: "Acmt") -> complex:
    """The admittance of a running compressor. It never takes more power than a locked one."""
    power, square = complex(unit.base_p, unit.base_q) + _curve(unit), unit.sensed**2 + 1e-12
    conductance = power.real * (1 + unit.cmpkpf * unit.frequency_error) / square
    susceptance = -power.imag * (1 + unit.cmpkqf * unit.frequency_error) / square
    locked = _stalled(unit)
    is_locked = (unit.sensed < unit.vbrk_pu) & (power.real > locked.real * square)
    return locked if is_locked else complex(conductance, susceptance)


@kernel
def _heating(unit: "Acmt", has_stalled: float) -> float:
    """I^2 R in one compressor, unless every contactor is open."""
    admittance = _stalled(unit) if has_stalled else complex(unit.running_g, unit.running_b)
    current = admittance * complex(unit.v_real, unit.v_imag)
    return squared(current) * unit.rstall_pu if unit.contactors_open < 1 else 0.0


@kernel
def _overheated(unit: "Acmt", before: float, heat: float) -> float:
    """The share that thermal relays have tripped, which stays off. There are none if Th2t is 0."""
    return max(before, ramp(heat, unit.th1t_pu, unit.th2t_pu)) if unit.th2t_pu > 0 else 0.0


class Acmt(Metered):
    """It takes all of its load's active power. Group A cannot restart, and group B can."""

    NAME, RECORD = "ACMT", "ACMT{}U1"
    DYR = """tstall_s trestart_s tv_s tf_s complf comppf vstall_pu rstall_pu xstall_pu lfadj
        kp1 np1 kq1 nq1 kp2 np2 kq2 nq2 vbrk_pu frst vrst_pu cmpkpf cmpkqf vc1off_pu vc2off_pu
        vc1on_pu vc2on_pu tth_s th1t_pu th2t_pu fuvr uvtr1_pu ttr1_s uvtr2_pu ttr2_s"""
    complf: float = parameter(NOT_NEGATIVE, 1.0)
    """Its power over its rating. 0 stands for 1."""
    comppf: float = parameter(SHARE)
    lfadj: float = parameter(default=0.0)
    """How much `complf` moves the stall and breakdown voltages."""
    tv_s: float = parameter(POSITIVE)
    vbrk_pu: float = parameter(NOT_NEGATIVE)
    """Above this voltage the curve has the terms marked 1, and below it those marked 2."""
    kp1: float = parameter()
    np1: float = parameter(NOT_NEGATIVE)
    kq1: float = parameter()
    nq1: float = parameter(NOT_NEGATIVE)
    kp2: float = parameter()
    np2: float = parameter(NOT_NEGATIVE)
    kq2: float = parameter()
    nq2: float = parameter(NOT_NEGATIVE)
    cmpkpf: float = parameter(default=0.0)
    cmpkqf: float = parameter(default=0.0)
    vstall_pu: float = parameter(NOT_NEGATIVE)
    tstall_s: float = parameter(NOT_NEGATIVE)
    rstall_pu: float = parameter(POSITIVE)
    xstall_pu: float = parameter(NOT_NEGATIVE)
    frst: float = parameter(SHARE)
    """The share that restarts after `trestart_s` above `vrst_pu`."""
    vrst_pu: float = parameter(NOT_NEGATIVE)
    trestart_s: float = parameter(NOT_NEGATIVE)
    vc1off_pu: float = parameter(NOT_NEGATIVE)
    vc2off_pu: float = parameter(NOT_NEGATIVE)
    vc1on_pu: float = parameter(NOT_NEGATIVE)
    vc2on_pu: float = parameter(NOT_NEGATIVE)
    """Contactors open between the first two voltages, and close between the last two."""
    tth_s: float = parameter(POSITIVE)
    th1t_pu: float = parameter(NOT_NEGATIVE)
    th2t_pu: float = parameter(NOT_NEGATIVE)
    fuvr: float = parameter(SHARE)
    """The share that trips for good after `ttr1_s` under `uvtr1_pu`, or the second such pair."""
    uvtr1_pu: float = parameter(NOT_NEGATIVE)
    ttr1_s: float = parameter(NOT_NEGATIVE)
    uvtr2_pu: float = parameter(NOT_NEGATIVE)
    ttr2_s: float = parameter(NOT_NEGATIVE)
    sensed: float = state()
    heat_a: float = state()
    heat_b: float = state()
    base_p: float = value()
    base_q: float = value()
    running_g: float = value()
    running_b: float = value()
    stalled_a: float = value()
    stalled_b: float = value()
    overheated_a: float = value()
    overheated_b: float = value()
    contactors_open: float = value()
    shed: float = value()
    stalling_s: float = value()
    restarting_s: float = value()
    first_low_s: float = value()
    second_low_s: float = value()
    locked_share: float = value()
    """Of all the compressors, those that are stalled and still connected."""
    tripped_share: float = value()
    slip: float = value()
    """For results: the share that has stalled and not restarted."""
    step_s: float = value()

    def start(self) -> None:
        loading = self.complf if self.complf > 0 else 1.0
        self.size = self.start_p / loading
        self.vstall_pu *= 1 + self.lfadj * (loading - 1)
        self.vbrk_pu *= 1 + self.lfadj * (loading - 1)
        self.lagged_real, self.lagged_imag = self.v_real, self.v_imag
        self.sensed = magnitude(complex(self.v_real, self.v_imag))
        base = loading * complex(1.0, math.sqrt(1 - self.comppf**2) / self.comppf) - _curve(self)
        self.base_p, self.base_q = base.real, base.imag
        self.running_g, self.running_b = _running(self).real, _running(self).imag
        self.heat_a = self.heat_b = _heating(self, 0.0)
        # Half-way between tripped and stalled, the network's iteration converges for both.
        held = scaled(_stalled(self), self.size / 2)
        self.conductance, self.susceptance = held.real, held.imag

    def inject(self) -> None:
        running, running_share = _running(self), 1 - self.tripped_share - self.locked_share
        self.running_g, self.running_b = running.real, running.imag
        mixed = scaled(running, running_share) + scaled(_stalled(self), self.locked_share)
        draw(self, scaled(mixed, self.size))

    def respond(self) -> None:
        meter_frequency(self)
        self.rate.sensed = (magnitude(complex(self.v_real, self.v_imag)) - self.sensed) / self.tv_s
        self.rate.heat_a = (_heating(self, self.stalled_a) - self.heat_a) / self.tth_s
        self.rate.heat_b = (_heating(self, self.stalled_b) - self.heat_b) / self.tth_s

    def switch(self) -> None:
        """The rotors feel the voltage itself, and the relays the filtered one."""
        level, sensed, step_s = (
            magnitude(complex(self.v_real, self.v_imag)),
            self.sensed,
            self.step_s,
        )
        self.stalling_s = timer(self.stalling_s, level < self.vstall_pu, step_s)
        self.restarting_s = timer(self.restarting_s, level > self.vrst_pu, step_s)
        if self.stalling_s > self.tstall_s:
            self.stalled_a = self.stalled_b = 1.0
        elif self.restarting_s > self.trestart_s:
            self.stalled_b = 0.0

        self.first_low_s = timer(self.first_low_s, sensed < self.uvtr1_pu, step_s)
        self.second_low_s = timer(self.second_low_s, sensed < self.uvtr2_pu, step_s)
        if (self.first_low_s > self.ttr1_s) | (self.second_low_s > self.ttr2_s):
            self.shed = self.fuvr
        dropped = 1 - ramp(sensed, self.vc1off_pu, self.vc2off_pu)
        not_picked_up = 1 - ramp(sensed, self.vc1on_pu, self.vc2on_pu)
        self.contactors_open = clip(min(self.contactors_open, not_picked_up), dropped, 1.0)
        self.overheated_a = _overheated(self, self.overheated_a, self.heat_a)
        self.overheated_b = _overheated(self, self.overheated_b, self.heat_b)

        supplied = (1 - self.shed) * (1 - self.contactors_open)
        group_a = supplied * (1 - self.frst) * (1 - self.overheated_a)
        group_b = supplied * self.frst * (1 - self.overheated_b)
        self.tripped_share = 1 - group_a - group_b
        self.locked_share = group_a * self.stalled_a + group_b * self.stalled_b
        self.slip = (1 - self.frst) * self.stalled_a + self.frst * self.stalled_b
