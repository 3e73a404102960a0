"""Typical dynamics, for a grid that has none of its own. They describe no real plant."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from gridward.arrays import Complexes
from gridward.dynamics.data import Devices, Dynamics
from gridward.dynamics.schedule import Schedule
from gridward.errors import UnsolvableError
from gridward.grid.model import Grid

_SIZING_SCALES = (0.75, 1.0, 1.25)
_LEAST_RATING_MVA, _RATING_STEP_MVA = 50.0, 5.0
APPARENT_MARGIN, _ABSORBING_MARGIN, _BEYOND_MARGIN = 1.15, 4.0, 1.02
GENERATOR_H_S, _CONDENSER_H_S = 5.0, 3.0
_NEGLIGIBLE_MW = 1e-3
MACHINE: dict[str, float] = {"ra_pu": 0.003, "xl_pu": 0.15, "xd_pu": 1.8, "xq_pu": 1.7, "d_pu": 2.0}
MACHINE |= {"xd1_pu": 0.3, "xq1_pu": 0.55, "xd2_pu": 0.22}
MACHINE |= {"td10_s": 6.5, "td20_s": 0.04, "tq10_s": 0.8, "tq20_s": 0.06}
EXCITER: dict[str, float] = {
    "k": 100,
    "ta_over_tb": 0.2,
    "tb_s": 10,
    "te_s": 0.05,
    "emin_pu": -3,
    "emax_pu": 4,
}
GOVERNOR: dict[str, float] = {
    "r_pu": 0.05,
    "t1_s": 0.5,
    "t2_s": 2.1,
    "t3_s": 7,
    "vmin_pu": 0,
    "vmax_pu": 1,
}
MOTOR: dict[str, float] = {"share": 0.7, "loading": 0.8, "h_s": 0.5}
MOTOR |= {"rs_pu": 0.03, "xs_pu": 0.13, "rr_pu": 0.012, "xr_pu": 0.12, "xm_pu": 3.2}
MOTOR |= {"constant_torque": 0.2, "linear_torque": 0.4, "square_torque": 0.4}
_NOTE = "the dynamics are assumed: typical machines and controls, and 70% of each load as a motor"


def typical_dynamics(
    grid: Grid, load_scales: Iterable[float] = (1.0,), *, q_limits: bool = True
) -> Dynamics:
    """Machines are sized for 75% to 125% load, and grow only if a studied level overloads them."""
    usual_mva, beyond_mva = _outputs_mva(grid, set(load_scales), q_limits)
    needed_mva = np.vstack(
        [
            APPARENT_MARGIN * abs(usual_mva),
            -_ABSORBING_MARGIN * usual_mva.imag,
            _BEYOND_MARGIN * abs(beyond_mva),
        ]
    ).max(axis=0, initial=_LEAST_RATING_MVA)
    generates = np.vstack([usual_mva, beyond_mva]).real.min(axis=0) > _NEGLIGIBLE_MW
    every = np.arange(len(grid.generators))
    machines = Devices.of(
        "GENROU",
        every,
        rating_mva=np.ceil(needed_mva / _RATING_STEP_MVA) * _RATING_STEP_MVA,
        h_s=np.where(generates, GENERATOR_H_S, _CONDENSER_H_S),
        **MACHINE,
    )
    devices = (
        machines,
        Devices.of("SEXS", every, **EXCITER),
        Devices.of("TGOV1", every[generates], **GOVERNOR),
        Devices.of("MOTOR", np.flatnonzero(grid.loads.p_mw > 0), **MOTOR),
    )
    return Dynamics(devices, assumed=True, notes=(_NOTE,))


def _outputs_mva(grid: Grid, studied: set[float], q_limits: bool) -> tuple[Complexes, Complexes]:
    """Levels by generators: the usual levels that solve, and the studied ones beyond those."""
    usual = {}
    for scale in _SIZING_SCALES:
        with suppress(UnsolvableError):
            usual[scale] = Schedule.solve(grid, scale, q_limits=q_limits).generator_pu
    low, high = min(usual, default=np.inf), max(usual, default=-np.inf)
    outside = [scale for scale in studied if not low <= scale <= high]
    beyond = [Schedule.solve(grid, scale, q_limits=q_limits).generator_pu for scale in outside]
    every_mva = np.array([*usual.values(), *beyond], complex) * grid.base_mva
    return every_mva[: len(usual)], every_mva[len(usual) :]
