"""RAW files of growing size, from the path to tables in Python, against powerio."""

import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import duration, one_core, peak_memory, print_table, seconds_each
from tests.support.raw import lattice

BUSES = [1_000, 10_000, 100_000]
HEADER = ["Buses", "File", "Gridward", "A bus", "powerio", "Ratio", "Its parse alone"]
HEADER += ["Our memory", "Its memory"]


def ours(path):
    from gridward.grid import load_grid

    return lambda: len(load_grid(path).branches)


def peer_parse(path):
    import powerio

    return lambda: powerio.parse(path).value


def peer(path):
    parse = peer_parse(path)

    def tables():
        network = parse()
        return len((network.buses, network.loads, network.generators, network.branches)[-1])

    return tables


def row(folder, buses):
    path = Path(folder, f"lattice{buses}.raw")
    size_bytes = path.write_bytes(lattice(buses))
    assert ours(path)() == peer(path)()
    our_s, peer_s, parse_s = seconds_each(ours(path), peer(path), peer_parse(path), rounds=3)
    return [
        f"{buses:,}",
        f"{size_bytes / 2**20:.1f} MiB",
        *map(duration, (our_s, our_s / buses, peer_s)),
        f"{peer_s / our_s:.1f}x",
        duration(parse_s),
        *(peak_memory(partial(contestant, path)) for contestant in (ours, peer)),
    ]


def main():
    with one_core(), tempfile.TemporaryDirectory() as folder:
        print_table("Reading a RAW file", HEADER, (row(folder, buses) for buses in BUSES))
