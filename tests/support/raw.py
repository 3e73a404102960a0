"""RAW files of our own making, in any version."""

import numpy as np

_OLD = "bus load generator branch transformer area dc vsc switched correction multi section zone"
_NEW = (
    "bus load shunt generator branch switch transformer area dc vsc correction multi section zone"
)

TRIANGLE = {
    "bus": ["1,'NORTH',230,3", "2,'SOUTH',230,2", "3,'TOWN',230,1", "4,'MILL',115,1"],
    "load": ["3,'1',1,1,1,120,40", "4,'a ',1,1,1,50,10"],
    "generator": ["1,'1',0,0,9999,-9999,1.02", "2,'g1',80,0,60,-60,1.01"],
    "branch": ["1,2,'1',0.01,0.1,0.02", "1,3,'1',0.01,0.08,0.02", "2,-3,'b',0.01,0.12,0.02"],
    "transformer": ["3,4,0,'1'\n0.002,0.1\n1.0\n1.0"],
}
LOW_STAR = "3,4,2,'T'\n0,0.1,100,0,0.1,100,0,0.1,100\n1.2\n1.2\n1.2"
"""Three windings whose star is at 0.8 pu."""


def raw_file(version=33, base=TRIANGLE, **more):
    """`more` adds records to the sections of `base`."""
    order = f"{_OLD if version <= 30 else _NEW} transfer owner facts".split()
    order += ["switched", "gne", "motor", "substation"] * (version > 30)
    lines = [f"0, 100, {version}, 0, 0, 50", "title", ""] + ["0"] * (version >= 34)
    for section in order:
        if section != "switch" or version >= 34:
            lines += [*base.get(section, []), *more.pop(section, []), f"0 / end of {section}"]
    assert not more
    return "\n".join([*lines, "Q", ""]).encode()


def with_voltages(sections, flow):
    """The sections, with a power flow's voltages stored in their buses."""
    voltages = zip(sections["bus"], flow.vm_pu, flow.va_deg, strict=False)
    return sections | {"bus": [f"{bus},1,1,1,{vm:.5f},{va:.4f}" for bus, vm, va in voltages]}


def lattice(buses):
    """A square mesh with a machine behind a transformer at every tenth bus, in full records."""
    rng, mesh = np.random.default_rng(0), buses * 10 // 11
    side, owners = round(mesh**0.5), "1,1.0000,   0,1.0000,   0,1.0000,   0,1.0000"
    plants = list(enumerate(range(1, mesh + 1, 10), mesh + 1))[: buses - mesh]
    links = [
        (at, at + step) for at in range(1, mesh + 1) for step in (1, side) if at + step <= mesh
    ]
    sections = {
        "bus": [
            f"{at:6},'BUS {at:<8}', {230 if at <= mesh else 20:8.4f},"
            f"{1 if at <= mesh else 3 if at == mesh + 1 else 2},   1,   1,   1,1.00000,   0.0000,"
            "1.10000,0.90000,1.10000,0.90000"
            for at in range(1, mesh + len(plants) + 1)
        ],
        "load": [
            f"{at:6},'1 ',1,   1,   1,{p_mw:10.3f},{p_mw / 4:10.3f}{',     0.000' * 4},   1,1,0"
            for at, p_mw in enumerate(rng.uniform(9, 11, mesh), 1)
        ],
        "generator": [
            f"{at:6},'1 ',   100.000,     0.000,   200.000,  -200.000,1.02000,     0,   200.000,"
            f" 0.00000E+0, 2.50000E-1, 0.00000E+0, 0.00000E+0,1.00000,1,  100.0,   200.000,"
            f"     0.000,{owners},0, 1.0000"
            for at, _ in plants
        ],
        "branch": [
            f"{start:6},{end:6},'1 ',{x_pu / 10:12.5E},{x_pu:12.5E},   0.01000,  400.00,  440.00,"
            f"  480.00{',  0.00000' * 4},1,1,  10.00,{owners}"
            for (start, end), x_pu in zip(links, rng.uniform(0.01, 0.02, len(links)), strict=True)
        ],
        "transformer": [
            f"{high:6},{at:6},     0,'1 ',1,2,1, 0.00000E+0, 0.00000E+0,2,'STEP-UP',1,{owners},"
            "'YNd1'\n 2.00000E-3, 1.20000E-1,   200.00\n1.00000,   0.000,   0.000,   200.00,"
            "   200.00,   200.00, 0,      0, 1.10000, 0.90000, 1.10000, 0.90000,  33, 0, 0.00000,"
            " 0.00000,  0.000\n1.00000,   0.000"
            for at, high in plants
        ],
    }
    return raw_file(33, sections).replace(b"0 / end of substation\n", b"")
