"""A power flow and a trace to the nose against lightsim2grid. Neither has reactive limits."""

from functools import partial

import numpy as np

from tests.benchmarks import lightsim
from tests.benchmarks.harness import duration, one_core, peak_memory, print_table, seconds_each

CASES = ["case39", "case118", "case1354pegase", "case9241pegase"]
HEADER = ["Case", "Gridward", "lightsim2grid", "Ratio", "Our memory", "Its memory"]
PEER_STEPS = [{}, {"step": 0.2, "step_max": 1.0}, {"step": 0.5, "step_max": 5.0}]


def flat_solver(case):
    from gridward.grid import load_case
    from gridward.powerflow import Solver

    solver = Solver(load_case(case))
    return solver, solver.start_at(np.ones(len(solver.network.grid.buses)))


def flat_start_flow(case):
    solver, flat = flat_solver(case)
    return lambda: solver.solve(flat, q_limits=False)


def trace(case):
    from gridward.powerflow import Growth
    from gridward.powerflow.stress import Stress
    from gridward.powerflow.tracer import Tracer

    solver, flat = flat_solver(case)
    tracer, growth = Tracer(solver), Stress.of(Growth(), solver.network, q_limits=False).demand
    return lambda: tracer.trace(growth, flat, q_limits=False).loadings[-1]


def row(case, ours, peers):
    """Against the fastest of the peer's settings."""
    our_s, *peer_s = seconds_each(ours(), *(peer() for peer in peers))
    best = int(np.argmin(peer_s))
    times = [duration(our_s), duration(peer_s[best]), f"{peer_s[best] / our_s:.1f}x"]
    return [case, *times, peak_memory(ours), peak_memory(peers[best])]


def flow_row(case):
    ours, peer = partial(flat_start_flow, case), partial(lightsim.flat_start_flow, case)
    np.testing.assert_allclose(np.sort(abs(ours()().voltage_pu)), np.sort(abs(peer()())), atol=1e-6)
    return row(case, ours, [peer])


def trace_row(case):
    ours = partial(trace, case)
    peers = [partial(lightsim.trace, case, **steps) for steps in PEER_STEPS]
    return row(case, ours, [peer for peer in peers if abs(peer()() - ours()()) < 1e-4])


def main():
    with one_core():
        print_table("One power flow from a flat start", HEADER, map(flow_row, CASES))
        print_table("A trace to the nose", HEADER, map(trace_row, CASES))
