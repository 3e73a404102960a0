"""A RAW file's node-breaker data. It is only checked against the buses, which are what we read."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csgraph

from gridward.errors import some_of
from gridward.grid.draft import Draft
from gridward.grid.model import Branches, Generators, Loads, Shunts
from gridward.grid.psse.sections import RawFile, is_end_of_section
from gridward.grid.topology import adjacency


def check_substations(draft: Draft, raw: RawFile) -> None:
    """Find buses whose open switches cut off more terminals than the bus has out of service."""
    if not raw.groups["substation"]:
        return
    cut_off: Counter[int] = Counter()
    for group in raw.groups["substation"]:
        cut_off.update(_terminals_cut_off(raw, group[1:]))
    branches = draft.joined(Branches)
    cut_off.subtract(
        [*branches.from_bus[~branches.in_service], *branches.to_bus[~branches.in_service]]
    )
    for table in (draft.joined(Generators), draft.joined(Loads), draft.joined(Shunts)):
        cut_off.subtract(table.bus[~table.in_service])
    split = set(+cut_off).difference(draft.buses.id[~draft.buses.in_service])
    draft.note("substations' nodes and switches are left out: each bus is one node")
    if split:
        draft.cannot_represent(f"open substation switches split bus {some_of(sorted(split))}")


def _terminals_cut_off(raw: RawFile, rows: Sequence[int]) -> Counter[int]:
    """For each bus of a substation: its terminals outside its largest connected part."""
    first, second, _ = (at for at, row in enumerate(rows) if is_end_of_section(raw.lines[row]))
    switches = raw.records("node switch", rows[first + 1 : second])
    terminals = raw.records("terminal", rows[second + 1 : -1])
    closed = switches["STAT"] > 0
    named = [switches.whole("NI")[closed], switches.whole("NJ")[closed], terminals.whole("NI")]
    nodes = np.unique(np.concatenate([[0], *named]))
    start, end, used = (np.searchsorted(nodes, it) for it in named)
    part = csgraph.connected_components(adjacency(len(nodes), start, end), directed=False)[1]
    buses = terminals.whole("I").tolist()
    sizes = Counter(zip(buses, part[used].tolist(), strict=True))
    largest = {bus: size for (bus, _), size in reversed(sizes.most_common())}
    return Counter(buses) - Counter(largest)
