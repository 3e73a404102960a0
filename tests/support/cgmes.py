"""A CGMES model of our own making, with a border node that its boundary set defines."""

import copy

from gridward.grid.archive import bundle

_NAMESPACES = (
    'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
    'xmlns:cim="http://iec.ch/TC57/2013/CIM-schema-cim16#"'
)

BOUNDARY = {
    "kv400": ("BaseVoltage", {"nominalVoltage": 400}),
    "border": ("TopologicalNode", {"BaseVoltage": "#kv400"}),
}


def equipment(kind, name, *nodes, **values):
    """An object with a terminal at each node."""
    terminals = {
        f"{name}{number}": (
            "Terminal",
            {
                "ConductingEquipment": f"#{name}",
                "TopologicalNode": f"#{at}",
                "sequenceNumber": number,
            },
        )
        for number, at in enumerate(nodes, 1)
    }
    return {name: (kind, values)} | terminals


def winding(unit, number, **values):
    own = {"PowerTransformer": f"#{unit}", "Terminal": f"#{unit}{number}", "endNumber": number}
    return {f"{unit}_end{number}": ("PowerTransformerEnd", own | values)}


def model():
    """Its buses are border 1, north 2, south 3 and town 4."""
    control = {
        "mode": "#Kind.voltage",
        "targetValue": 408,
        "enabled": "true",
        "Terminal": "#plant1",
    }
    return copy.deepcopy(
        {"kv110": ("BaseVoltage", {"nominalVoltage": 110})}
        | {it: ("TopologicalNode", {"BaseVoltage": "#kv400"}) for it in ("north", "south")}
        | {"town": ("TopologicalNode", {"BaseVoltage": "#kv110"})}
        | {"control": ("RegulatingControl", control)}
        | equipment(
            "SynchronousMachine", "plant", "north", p=-200, q=0, referencePriority=1,
            RegulatingControl="#control",
        )
        | equipment("ACLineSegment", "main", "north", "south", r=8, x=80, bch=1e-4)
        | equipment("ACLineSegment", "tie", "south", "border", r=1.6, x=16, bch=0)
        | equipment("EquivalentInjection", "export", "border", p=50, q=5)
        | equipment("PowerTransformer", "unit", "south", "town")
        | winding("unit", 1, ratedU=400, r=1.6, x=96)
        | winding("unit", 2, ratedU=115.5, r=0, x=0)
        | equipment("ConformLoad", "city", "town", p=150, q=40)
    )  # fmt: skip


def with_solution(objects, flow):
    """With an SV profile."""
    voltages = zip(flow.bus_names, flow.vm_pu, flow.va_deg, strict=True)
    return objects | {
        f"sv_{at}": (
            "SvVoltage",
            {"TopologicalNode": f"#{at}", "v": vm * (110 if at == "town" else 400), "angle": va},
        )
        for at, vm, va in voltages
    }


def xml(objects):
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', f"<rdf:RDF {_NAMESPACES}>"]
    for name, (kind, values) in objects.items():
        lines.append(f'<cim:{kind} rdf:ID="_{name}">')
        for key, value in values.items():
            tag = f"cim:{kind}.{key}"
            is_reference = str(value).startswith("#")
            body = f' rdf:resource="#_{value[1:]}"/>' if is_reference else f">{value}</{tag}>"
            lines.append(f"<{tag}{body}")
        lines.append(f"</cim:{kind}>")
    return "\n".join([*lines, "</rdf:RDF>"]).encode()


def zipped(objects):
    return bundle([("model.xml", xml(objects)), ("boundary.xml", xml(BOUNDARY))])
