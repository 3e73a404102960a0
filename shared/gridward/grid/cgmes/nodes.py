"""A CGMES model's buses, and which of them each piece of equipment is connected to."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from gridward.errors import InvalidInputError
from gridward.grid.cgmes.objects import NOTHING, Item, Model
from gridward.grid.model import Buses
from gridward.grid.topology import adjacency

SWITCHES: tuple[str, ...] = ("Switch", "Breaker", "Disconnector", "LoadBreakSwitch", "Fuse", "Cut")
SWITCHES += (
    "Jumper",
    "Recloser",
    "GroundDisconnector",
    "DisconnectingCircuitBreaker",
    "Sectionaliser",
)


class Port(NamedTuple):
    """A terminal, at a bus."""

    terminal: Item
    bus: int
    base_kv: float
    connected: bool


class Nodes:
    """Buses are the topological nodes or, without them, what closed switches join."""

    def __init__(self, model: Model) -> None:
        self._model = model
        terminals = [it for it in model.of_kind("Terminal") if _node_id(model, it)]
        node_of = {it.id: model.items[_node_id(model, it)] for it in terminals}
        node_of = self._joined_by_switches(node_of)
        base_kv: dict[str, float] = {}
        for terminal in terminals:
            node = node_of[terminal.id]
            base_kv[node.id] = base_kv.get(node.id) or self._base_kv(node, terminal)
        self.items = sorted({it.id: it for it in node_of.values()}.values(), key=_by_name)
        for node in self.items:
            if not base_kv[node.id] > 0:
                raise InvalidInputError(f"{node} has no base voltage")
        bus_of = {node.id: bus for bus, node in enumerate(self.items, 1)}
        self._ports = {
            it.id: Port(it, bus_of[node.id], base_kv[node.id], it.flag("connected", True))
            for it in terminals
            for node in [node_of[it.id]]
        }
        self._base_kv_by_row = np.array([base_kv[node.id] for node in self.items])

    def buses(self) -> Buses:
        """Numbered from 1 in the order of their names. A voltage that is not stored is 0."""
        stored = [
            self._model.first_referring("SvVoltage", "TopologicalNode", n) for n in self.items
        ]
        vm_pu = np.array([it.number("v", 0) for it in stored]) / self._base_kv_by_row
        return Buses.from_columns(
            id=np.arange(1, len(self.items) + 1),
            name=[node.name for node in self.items],
            base_kv=self._base_kv_by_row,
            vm_pu=vm_pu,
            va_deg=[it.number("angle", 0) for it in stored],
        )

    def port(self, terminal: Item) -> Port | None:
        """None for a terminal that is at no node."""
        return self._ports.get(terminal.id)

    def ports(self, equipment: Item) -> list[Port]:
        """In their order."""
        terminals = self._model.referring("Terminal", "ConductingEquipment", equipment)
        ordered = sorted(terminals, key=lambda it: it.number("sequenceNumber", 0))
        return [port for it in ordered if (port := self.port(it))]

    def in_service(self, equipment: Item) -> bool:
        """By the schedule or, where that does not say, the solution."""
        solved = self._model.first_referring("SvStatus", "ConductingEquipment", equipment)
        usual = equipment.flag("normallyInService", True)
        return equipment.flag("inService", solved.flag("inService", usual))

    def is_closed(self, switch: Item) -> bool:
        """Whether a switch conducts."""
        terminals = self._model.referring("Terminal", "ConductingEquipment", switch)
        is_open = switch.flag("open", switch.flag("normalOpen")) or not self.in_service(switch)
        return not is_open and all(it.flag("connected", True) for it in terminals)

    def _joined_by_switches(self, node_of: dict[str, Item]) -> dict[str, Item]:
        nodes = sorted({it.id: it for it in node_of.values()}.values(), key=_by_name)
        row_of, pairs = {node.id: row for row, node in enumerate(nodes)}, []
        for switch in filter(self.is_closed, self._model.of_kind(*SWITCHES)):
            terminals = self._model.referring("Terminal", "ConductingEquipment", switch)
            ends = [node_of.get(it.id, NOTHING) for it in terminals]
            if [it.kind for it in ends] == ["ConnectivityNode"] * 2:
                pairs.append([row_of[it.id] for it in ends])
        if not pairs:
            return node_of
        label = csgraph.connected_components(adjacency(len(nodes), *np.array(pairs).T))[1]
        first = np.unique(label, return_index=True)[1][label]
        return {terminal: nodes[first[row_of[node.id]]] for terminal, node in node_of.items()}

    def _base_kv(self, node: Item, terminal: Item) -> float:
        model = self._model
        container = model.follow(node, "ConnectivityNodeContainer")
        end = model.first_referring("PowerTransformerEnd", "Terminal", terminal)
        equipment = model.follow(terminal, "ConductingEquipment")
        holders = (node, container, model.follow(container, "VoltageLevel"), equipment, end)
        bases = (model.follow(it, "BaseVoltage").number("nominalVoltage", 0) for it in holders)
        return next(filter(None, bases), 0.0)


def missing_references(model: Model) -> set[str]:
    """The nodes and base voltages that the model uses but does not define."""
    used = {_node_id(model, it) for it in model.of_kind("Terminal")}
    nodes = [model.items.get(it, NOTHING) for it in used]
    containers = [model.follow(it, "ConnectivityNodeContainer") for it in nodes]
    used |= {it.values.get("BaseVoltage", "") for it in (*nodes, *containers)}
    return used - model.items.keys() - {""}


def _node_id(model: Model, terminal: Item) -> str:
    own, inner = terminal.values, model.follow(terminal, "ConnectivityNode").values
    return (
        own.get("TopologicalNode")
        or inner.get("TopologicalNode")
        or own.get("ConnectivityNode", "")
    )


def _by_name(node: Item) -> tuple[str, str]:
    return node.name, node.id
