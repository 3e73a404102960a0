"""From entries to tables of devices, with what the grid knows of its machines."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cached_property

import numpy as np

from gridward.arrays import Complexes
from gridward.dynamics import typical
from gridward.dynamics.borrowed import BORROWED, CONVERTER, PARENTS
from gridward.dynamics.data import Devices
from gridward.dynamics.dyr.addresses import Directory
from gridward.dynamics.dyr.entries import Entries, Entry
from gridward.dynamics.models import known_models
from gridward.dynamics.models.device import Bound, Kind, Role
from gridward.dynamics.schedule import Schedule
from gridward.errors import UnsolvableError
from gridward.grid.model import Grid

SHORTEST_LAG_S = 0.004
TYPICAL_REACTANCE_PU = typical.MACHINE["xd1_pu"]
_STAND_INS: dict[str, Entry] = {
    Role.MACHINE: Entry("", "GENROU", typical.MACHINE | {"h_s": typical.GENERATOR_H_S}),
    Role.EXCITER: Entry("", "SEXS", typical.EXCITER),
    Role.GOVERNOR: Entry("", "TGOV1", typical.GOVERNOR),
    Role.LOAD: Entry("", "MOTOR", typical.MOTOR),
}
_UNKNOWN = Entry("", "", {})
_MOTORS = {name for name, it in known_models().items() if hasattr(it, "slip")}


class Assembly:
    """Rows are those of the grid's generators and loads."""

    def __init__(self, grid: Grid, directory: Directory, entries: Entries, *, stand_in: bool):
        self._grid, self._found = grid, entries.found
        self._stand_ins = _STAND_INS if stand_in else {}
        self._placed: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
        self.unrecorded: list[int] = []
        """Generators with no record of a machine or a converter."""
        self.bare_generators: list[int] = []
        self.bare_loads: list[int] = []
        """These two are left as impedances."""
        self.without_base: list[int] = []
        self.without_reactance: list[int] = []
        self.orphans, self.zero_lags = Counter[str](), Counter[str]()
        for row, address in directory.generators.items():
            roles = (Role.MACHINE, CONVERTER, *PARENTS)
            found = {it: self._found[it, address] for it in roles if (it, address) in self._found}
            self._place_generator(row, found)
        for row, covering in directory.loads.items():
            keys = [(Role.LOAD, it) for it in covering]
            self._place_load(row, [self._found[it] for it in keys if it in self._found])

    def devices(self, *, borrowed: bool) -> tuple[Devices, ...]:
        """Those of our models, or those that only ANDES runs."""
        return tuple(
            self._table(model, placed)
            for model, placed in self._placed.items()
            if (model in BORROWED) == borrowed
        )

    @cached_property
    def output_mva(self) -> Complexes:
        """Of each generator. It is solved for, because a swing unit's stored one can be 0."""
        grid, units = self._grid, self._grid.generators
        for q_limits in (True, False):
            with suppress(UnsolvableError):
                return Schedule.solve(grid, 1.0, q_limits=q_limits).generator_pu * grid.base_mva
        return np.asarray((units.p_mw + 1j * units.q_mvar) * units.in_service)

    def _place_generator(self, row: int, found: dict[str, Entry]) -> None:
        if Role.MACHINE not in found and CONVERTER not in found:
            self.unrecorded.append(row)
        if not any(found[it].model for it in (Role.MACHINE, CONVERTER) if it in found):
            whole = {} if Role.MACHINE in found else dict.fromkeys(self._stand_ins, _UNKNOWN)
            found = whole | found | {Role.MACHINE: _UNKNOWN}
        kept: dict[str, Entry] = {}
        own: dict[str, float] = {}
        for role in (Role.MACHINE, CONVERTER, *PARENTS):
            entry = found.get(role)
            if entry and not entry.model:
                entry = self._stand_ins.get(role)
            if entry and _is_connected(role, kept):
                kept[role] = entry
                own = own or self._of_machine(row, entry)
                self._placed[entry.model][row] = own | entry.values
            elif entry and entry.name:
                self.orphans[entry.name] += 1
        if not kept:
            self.bare_generators.append(row)

    def _of_machine(self, row: int, entry: Entry) -> dict[str, float]:
        grid, units = self._grid, self._grid.generators
        rating_mva, reactance_pu = units.base_mva[row], units.source_x_pu[row]
        if not rating_mva > 0:
            self.without_base += [row] if entry.name else []
            rating_mva = grid.base_mva
        if not entry.name:
            rating_mva = max(rating_mva, typical.APPARENT_MARGIN * abs(self.output_mva[row]))
        own = {"rating_mva": rating_mva, "ra_pu": np.nan_to_num(units.source_r_pu[row])}
        own |= {"step_up_r_pu": units.step_up_r_pu[row], "step_up_x_pu": units.step_up_x_pu[row]}
        if entry.model == "GENCLS" and "xd1_pu" not in entry.values:
            if math.isnan(reactance_pu):
                self.without_reactance.append(row)
                reactance_pu = TYPICAL_REACTANCE_PU
            own["xd1_pu"] = reactance_pu or 1e-6
        return own

    def _place_load(self, row: int, covering: list[Entry]) -> None:
        """A motor cannot stand for a load that generates."""
        usable = (it if it.model else self._stand_ins.get(Role.LOAD) for it in covering)
        draws = self._grid.loads.p_mw[row] > 0
        if entry := next((it for it in usable if it and (draws or it.model not in _MOTORS)), None):
            self._placed[entry.model][row] = entry.values
        else:
            self.bare_loads.append(row)

    def _table(self, model: str, placed: dict[int, dict[str, float]]) -> Devices:
        if model in BORROWED:
            names = [*BORROWED[model].layout.split(), "rating_mva"]
            columns = {it: [one.get(it, 0.0) for one in placed.values()] for it in names}
            return Devices.of(model, list(placed), **columns)
        arrays = {}
        for name, field in known_models()[model].fields(Kind.PARAMETER).items():
            arrays[name] = np.array(
                [one.get(name, field.default) for one in placed.values()], float
            )
            is_lag = name.startswith("t") and name.endswith("_s") and field.bound is Bound.POSITIVE
            if is_lag and (zero := arrays[name] == 0).any():
                self.zero_lags[f"{model} {name}"] += int(zero.sum())
                arrays[name][zero] = SHORTEST_LAG_S
        return Devices.of(model, list(placed), **arrays)


def _is_connected(role: str, kept: dict[str, Entry]) -> bool:
    """Whether it has something to act through. A generator is a machine or a converter."""
    if role not in PARENTS:
        return not kept
    if PARENTS[role][0] not in kept:
        return False
    if role != Role.EXCITER:
        return True
    return hasattr(known_models()[kept[Role.MACHINE].model], "field_voltage")
