"""A CGMES model as a grid, checked against the solution in its SV profile."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np

from gridward.errors import InvalidInputError, some_of
from gridward.grid import archive
from gridward.grid.cgmes import injections
from gridward.grid.cgmes.branches import LINES, add_branches
from gridward.grid.cgmes.nodes import SWITCHES, Nodes, missing_references
from gridward.grid.cgmes.objects import NOTHING, Item, Model
from gridward.grid.draft import Draft
from gridward.grid.model import Branches, Grid

_BASE_MVA = 100.0
_READ = (*LINES, *SWITCHES, "PowerTransformer", *injections.KINDS)
_OF_A_BOUNDARY = ("BaseVoltage", "TopologicalNode", "ConnectivityNode", "VoltageLevel", "Junction")
_WITHOUT_EFFECT = {"BusbarSection", "Junction", "Ground", "GroundingImpedance", "PetersenCoil"}
_WITHOUT_EFFECT |= {"SurgeArrester", "WaveTrap", "CurrentTransformer", "PotentialTransformer"}


def read_cgmes(data: bytes, name: str = "") -> Grid:
    """Read a zip of a model's profiles and its boundary set, which may be zips themselves."""
    model = _model(archive.members(data, ".xml"))
    nodes = Nodes(model)
    grid = _convert(model, nodes, name, split=True)
    if not grid.unrepresented:
        return grid
    # Programs differ on where the magnetising admittance lies. The stored solution tells.
    other = _convert(model, nodes, name, split=False)
    return grid if other.unrepresented else other


def _convert(model: Model, nodes: Nodes, name: str, *, split: bool) -> Grid:
    buses, reference = nodes.buses(), _reference(model, nodes)
    slack_ids = [port.bus for port in nodes.ports(reference)[:1]]
    draft = Draft(name, _BASE_MVA, replace(buses, is_slack=np.isin(buses.id, slack_ids)))
    add_branches(draft, model, nodes, split=split)
    reader = injections.InjectionReader(draft, model, nodes)
    departures = reader.add_all(reference)
    _report_the_rest(draft, model, nodes)
    is_solved = len(np.unique(buses.va_deg[buses.vm_pu > 0])) > 1
    if is_solved:
        lines, unsolved = draft.joined(Branches), buses.id[buses.vm_pu <= 0]
        ends = np.array([lines.from_bus, lines.to_bus])[:, lines.in_service]
        unknown = [
            *reader.unknown_at,
            *unsolved,
            *ends[:, np.isin(ends, unsolved).any(axis=0)].flat,
        ]
        for bus in np.setdiff1d(buses.id, unknown):
            draft.verify_at(np.array([bus]), nodes.items[bus - 1].name)
    return draft.finish(departures if is_solved else None)


def _model(files: list[archive.Member]) -> Model:
    """A boundary set that was only found nearby gives missing nodes, but never equipment."""
    model = Model()
    nearby = [it for it in files if it[0].startswith(archive.NEARBY)]
    for path, chunks in files:
        if not path.startswith(archive.NEARBY):
            model.read(path, chunks)
    if not model.of_kind(*_READ) or not any(
        "ConductingEquipment" in it.values for it in model.of_kind("Terminal")
    ):
        raise InvalidInputError(
            "there is no CGMES equipment (EQ) profile; give all of a model's files, in a zip or "
            "a folder"
        )
    missing = missing_references(model)
    for _, group in itertools.groupby(nearby, lambda it: it[0].partition(".zip/")[0]):
        candidate = Model()
        for path, chunks in group if missing else ():
            candidate.read(path, chunks)
        if missing & candidate.items.keys():
            model.complete_from(candidate, *_OF_A_BOUNDARY)
            missing = missing_references(model)
    if missing:
        raise InvalidInputError(
            f"the boundary set is missing: {len(missing):,} nodes and base voltages are used but "
            f"not defined, such as {min(missing)}. Put its zip beside the model, with BD or "
            "boundary in its name, or give it to `gridward grids import` with --boundary"
        )
    return model


def _reference(model: Model, nodes: Nodes) -> Item:
    """The slack: the machine of first priority, or the one at the solution's angle reference."""
    islands = model.of_kind("TopologicalIsland")
    angle_nodes = {it.values.get("AngleRefTopologicalNode") for it in islands}
    ranked = [
        (item.number("referencePriority", 0) or np.inf, not at_angle_node, not is_grid, item.id)
        for item in model.of_kind("SynchronousMachine", "ExternalNetworkInjection")
        for port in nodes.ports(item)[:1]
        for at_angle_node in [nodes.items[port.bus - 1].id in angle_nodes]
        for is_grid in [item.kind == "ExternalNetworkInjection"]
        if port.connected and nodes.in_service(item)
        if item.number("referencePriority", 0) > 0 or at_angle_node or is_grid
    ]
    return model.items[min(ranked)[-1]] if ranked else NOTHING


def _report_the_rest(draft: Draft, model: Model, nodes: Nodes) -> None:
    left_out: dict[str, str] = {}
    for terminal in model.of_kind("Terminal"):
        item, port = model.follow(terminal, "ConductingEquipment"), nodes.port(terminal)
        is_live = terminal.flag("connected", True) and nodes.in_service(item)
        if is_live and item.kind not in (*_WITHOUT_EFFECT, *(_READ if port else SWITCHES)):
            left_out[item.id or terminal.id] = item.kind or "undefined equipment"
    if left_out:
        counts = (f"{count} {kind}" for kind, count in Counter(left_out.values()).items())
        draft.cannot_represent(f"equipment of an unknown kind, or at no node: {some_of(counts)}")
