"""From either engine's waveforms to a result."""

import numpy as np

from gridward.arrays import Floats
from gridward.dynamics.case import Case, Site
from gridward.dynamics.results import Outcome, Recovery, Traces
from gridward.dynamics.spec import FAULT_AT_S, Criteria, Fault
from gridward.dynamics.waveforms import Timeline, Waveforms

STALLED_ABOVE_SLIP = 0.3
OUT_OF_STEP_DEG = 180.0
_ROUNDING_S = 1e-9


def judge(
    case: Case, fault: Fault, site: Site, timeline: Timeline, waves: Waveforms, criteria: Criteria
) -> Recovery:
    """Only the buses that stay energised are judged, and no star point."""
    time_s, ids = timeline.time_s[timeline.cleared :], case.network.bus_ids
    vm_pu = abs(waves.voltage_pu[timeline.cleared :])
    vm_pu[:, ~site.energized | case.is_star] = np.inf
    lowest_pu = vm_pu.min(axis=1)
    last_second_pu = vm_pu[time_s >= criteria.end_s - 1 - _ROUNDING_S].min(axis=0)
    low = np.flatnonzero(lowest_pu < criteria.level_pu)
    recovered = low[-1] + 1 if low.size else 0

    swing_deg = _angle_swing_deg(case, site, waves)
    missed = _missed_floor(time_s, lowest_pu, criteria)
    if criteria.require_synchronism and swing_deg > OUT_OF_STEP_DEG:
        missed = missed or "a machine lost synchronism"
    stalled = (waves.motor_slip[-1] > STALLED_ABOVE_SLIP) & site.energized[case.motor_positions]
    load_mw = case.grid.sum_by_bus(case.grid.loads, case.grid.loads.p_mw)[case.network.bus_rows]
    motor_pu = np.concatenate([np.empty(0), *(bank["start_p"] for bank in case.motors)])
    tripped_pu = motor_pu * waves.motor_tripped_share[-1] * site.energized[case.motor_positions]
    return Recovery(
        fault=fault,
        outcome=Outcome.UNSTABLE if missed else Outcome.STABLE,
        detail=missed,
        min_vm_last_second_pu=float(last_second_pu.min()),
        worst_bus=int(ids[last_second_pu.argmin()]),
        recovery_s=float(time_s[recovered] - time_s[0]) if recovered < len(time_s) else None,
        stalled_motor_buses=tuple(sorted(ids[case.motor_positions[stalled]].tolist())),
        angle_swing_deg=swing_deg,
        lost_synchronism=swing_deg > OUT_OF_STEP_DEG,
        tripped_motor_mw=float(tripped_pu.sum() * case.grid.base_mva),
        lost_load_mw=float(load_mw[~site.energized].sum()),
    )


def _missed_floor(time_s: Floats, lowest_pu: Floats, criteria: Criteria) -> str:
    """`time_s` starts at clearing."""
    floors = [(FAULT_AT_S + criteria.deadline_s, criteria.level_pu)]
    floors += [(time_s[0] + it.after_s, it.level_pu) for it in criteria.envelope]
    for from_s, level_pu in floors:
        under = (time_s >= from_s - _ROUNDING_S) & (lowest_pu < level_pu)
        if under.any():
            after_s = time_s[under.argmax()] - time_s[0]
            return f"a voltage is under {level_pu:g} pu {after_s:.2f} s after clearing"
    return ""


def _angle_swing_deg(case: Case, site: Site, waves: Waveforms) -> float:
    moved, island = (
        waves.rotor_angle_rad - waves.rotor_angle_rad[0],
        site.island[case.machine_positions],
    )
    spreads = (np.ptp(moved[:, island == label], axis=1).max() for label in set(island.tolist()))
    return float(np.degrees(max(spreads)))


def traces_of(case: Case, site: Site, timeline: Timeline, waves: Waveforms, most: int) -> Traces:
    """The lowest voltages after clearing, the widest swings, and the slowest motors."""
    ids, vm_pu = case.network.bus_ids, abs(waves.voltage_pu)
    sag_pu = vm_pu[timeline.cleared :].mean(axis=0) + vm_pu[timeline.cleared] + vm_pu[-1]
    buses = np.lexsort((ids, sag_pu, ~site.energized | case.is_star))[:most]
    moved_deg = np.degrees(waves.rotor_angle_rad - waves.rotor_angle_rad[0])
    moved_deg -= np.median(moved_deg, axis=1, keepdims=True)
    machines = np.argsort(-abs(moved_deg).max(axis=0), kind="stable")[:most]
    motors = np.argsort(-waves.motor_slip.mean(axis=0), kind="stable")[:most]
    frames = np.r_[0, : len(vm_pu)]  # the first again, for the flat start at 0 s
    return Traces(
        time_s=np.r_[0.0, timeline.time_s],
        bus_ids=ids[buses],
        vm_pu=vm_pu[:, buses][frames].astype(np.float32),
        machine_buses=ids[case.machine_positions[machines]],
        rotor_swing_deg=moved_deg[:, machines][frames],
        motor_buses=ids[case.motor_positions[motors]],
        motor_slip=waves.motor_slip[:, motors][frames],
    )
