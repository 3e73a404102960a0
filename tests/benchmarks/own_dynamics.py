"""From a RAW and DYR pair to a ten-second fault, against ANDES; and the reading of large files."""

from functools import partial

import numpy as np

from tests.benchmarks.harness import duration, one_core, peak_memory, print_table, seconds_each
from tests.support.andes_peer import CASES, andes_run

PAIRS = {"npcc": 20, "wecc": 30}
UNITS = (5_000, 50_000)


def files_and_fault(name):
    from gridward.dynamics.spec import Fault

    fault = Fault(bus=PAIRS[name], duration_s=0.08, reactance_pu=0.01)
    return f"{name}/{name}.raw", f"{name}/{name}_full.dyr", fault


def ours(name):
    from gridward.dynamics.dyr import DyrFile, read_dyr
    from gridward.dynamics.simulator import simulate_fault
    from gridward.grid import load_grid

    raw, dyr, fault = files_and_fault(name)

    def work():
        grid = load_grid(CASES / raw)
        return simulate_fault(grid, fault, dynamics=read_dyr(DyrFile.load(CASES / dyr), grid))

    return work


def theirs(name):
    return partial(andes_run, *files_and_fault(name), 10)


def pair_row(name):
    our_s, peer_s = seconds_each(ours(name), theirs(name), rounds=1)
    memory = [peak_memory(partial(it, name)) for it in (ours, theirs)]
    return [name, duration(our_s), duration(peer_s), f"{peer_s / our_s:,.0f}x", *memory]


def reading(units):
    from gridward.dynamics.dyr import DyrFile, read_dyr
    from gridward.grid import Branches, Buses, Generators, Grid
    from tests.support.dyr import PLANTS

    ids = np.arange(1, units + 1)
    grid = Grid(
        Buses(ids, is_slack=ids == 1),
        Branches(ids[1:], ids[:-1], ids[1:], x_pu=0.01),
        Generators(ids, base_mva=100),
    )
    plant = "".join(line for line in PLANTS.splitlines(True) if line.startswith("10 "))
    text = "".join(plant.replace("10 '", f"{bus} '") for bus in ids)
    return partial(read_dyr, DyrFile(text.encode()), grid)


def reading_row(units):
    [seconds] = seconds_each(reading(units), rounds=1)
    return [f"{3 * units:,}", duration(seconds), peak_memory(partial(reading, units))]


def main():
    header = ["Files to one fault", "Gridward", "ANDES", "Ratio", "Our memory", "Its memory"]
    with one_core():
        print_table("A RAW and DYR pair", header, map(pair_row, PAIRS))
        print_table("Reading a DYR file", ["Records", "Time", "Memory"], map(reading_row, UNITS))
