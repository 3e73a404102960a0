"""A DYR file, fitted to a grid. Whatever is not run as written is refused, or named in a note."""

from collections.abc import Iterator

from gridward.dynamics.andes_models import departures
from gridward.dynamics.data import Dynamics
from gridward.dynamics.dyr.addresses import Directory
from gridward.dynamics.dyr.assembly import SHORTEST_LAG_S, TYPICAL_REACTANCE_PU, Assembly
from gridward.dynamics.dyr.entries import Entries
from gridward.dynamics.dyr.file import DyrFile, UnknownModels
from gridward.dynamics.dyr.records import Record, records_in
from gridward.dynamics.spec import Engine
from gridward.dynamics.validation import counted
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Grid

_MOST_UNRECORDED_SHARE = 0.05  # planners net small units against the load
_WAYS_ON = "--unknown-models leave-out or typical goes on without them, and marks the results"


def read_dyr(file: DyrFile, grid: Grid, engine: Engine = Engine.COMPILED) -> Dynamics:
    """The engine decides which models count as unknown."""
    try:
        return _Reading(file, grid, engine).dynamics()
    except InvalidInputError as error:
        raise InvalidInputError(f"{file.filename or 'DYR'}: {error}", error.field) from None


class _Reading:
    def __init__(self, file: DyrFile, grid: Grid, engine: Engine) -> None:
        self._policy, self._grid, self._engine = file.unknown_models, grid, engine
        self._directory = Directory(grid)
        self._entries = Entries(self._directory, engine, file.replacements)
        for record in records_in(file.data.decode("utf-8-sig", errors="replace")):
            self._entries.add(record)
        stand_in = self._policy == UnknownModels.TYPICAL
        self._assembly = Assembly(grid, self._directory, self._entries, stand_in=stand_in)

    def dynamics(self) -> Dynamics:
        entries, assembly = self._entries, self._assembly
        if not (entries.found or entries.unknown):
            strays = f"; it has {_records([it for it, _ in entries.strays])}" * bool(entries.strays)
            raise InvalidInputError(
                f"no record is for a generator or load that the grid has in service{strays}",
                "dynamics",
            )
        if self._policy == UnknownModels.REFUSE:
            self._refuse_gaps()
        ours, borrowed = (assembly.devices(borrowed=it) for it in (False, True))
        assumptions = (*self._assumptions(), *departures(borrowed))
        return Dynamics(
            ours,
            self._grid.frequency_hz or Dynamics.frequency_hz,
            assumed=bool(assumptions),
            notes=(*assumptions, *self._remarks()),
            borrowed=borrowed,
            moves_limits=True,
        )

    def _refuse_gaps(self) -> None:
        entries, rows = self._entries, self._assembly.unrecorded
        if entries.unknown:
            problem = f"the {self._engine} engine has no model for {counted(entries.unknown)}"
            ways = [f"--engine {it} runs them all" for it in entries.suits]
            ways += ["--replace OLD=NEW runs one as a model with the same parameters"]
            problem = "; ".join([problem, *ways])
        elif rows and self._share_of_output(rows) > _MOST_UNRECORDED_SHARE:
            problem = f"there is no machine record for {self._generators(rows)}"
        elif missed := self._missed_loads():
            problem = f"the loads at the bus have other ids than that of {_records(missed)}"
        else:
            return
        raise InvalidInputError(f"{problem}; {_WAYS_ON}", "dynamics")

    def _share_of_output(self, rows: list[int]) -> float:
        output_mva = abs(self._assembly.output_mva)
        return float(output_mva[rows].sum() / max(output_mva.sum(), 1e-9))

    def _missed_loads(self) -> list[Record]:
        """Records for a load that is not there, at a bus whose loads have none."""
        loads, bare = self._directory.loads, set(self._assembly.bare_loads)
        buses = {loads[row][0].number for row in bare}
        buses -= {covering[0].number for row, covering in loads.items() if row not in bare}
        strays = self._entries.strays
        return [record for record, at in strays if at.subsystem == "BL" and at.number in buses]

    def _assumptions(self) -> Iterator[str]:
        """Where the dynamics are not the grid's own."""
        entries, assembly, load_mw = self._entries, self._assembly, self._grid.loads.p_mw
        typical = self._policy == UnknownModels.TYPICAL
        if entries.unknown:
            fate = "replaced by typical ones where there are any, or else " * typical + "left out"
            yield f"DYR models were {fate}: {counted(entries.unknown)}"
        if entries.replaced:
            yield f"DYR models were replaced: {counted(entries.replaced)}"
        if typical and assembly.unrecorded:
            yield f"typical models stand in for {self._generators(assembly.unrecorded)}"
        if rows := assembly.bare_generators:
            yield f"with no machine model, a constant impedance stands for {self._generators(rows)}"
        if rows := assembly.bare_loads:
            count = f"{len(rows):,} of {len(self._directory.loads):,}"
            yield (
                f"{count} loads ({load_mw[rows].sum():,.0f} MW) have no DYR model and are constant "
                "impedances, which recover more easily than motors"
            )
        if missed := self._missed_loads():
            yield f"the loads at the bus have other ids than that of {_records(missed)}"
        if rows := assembly.without_base:
            yield f"the grid's base is assumed as the machine base of {self._generators(rows)}"
        if rows := assembly.without_reactance:
            reactance = f"a source reactance of {TYPICAL_REACTANCE_PU:g} pu"
            yield f"{reactance} is assumed for {self._generators(rows)}"

    def _remarks(self) -> Iterator[str]:
        entries, assembly = self._entries, self._assembly
        if strays := [it for it, _ in entries.strays]:
            yield f"the grid has no generator or load for {_records(strays)}"
        for counts, remark in (
            (assembly.orphans, "these DYR records have nothing to act through"),
            (entries.repeated, "these DYR records take the place of earlier ones"),
            (entries.events, "the DYR file's own events are not run"),
            (assembly.zero_lags, f"a time constant of 0 is taken as {SHORTEST_LAG_S:g} s"),
        ):
            if counts:
                yield f"{remark}: {counted(counts)}"

    def _generators(self, rows: list[int]) -> str:
        addresses = (self._directory.generators[row] for row in rows)
        named = some_of(f"{it.unit!r} at bus {it.number}" for it in addresses)
        return f"generator {named} ({self._assembly.output_mva[rows].real.sum():,.0f} MW)"


def _records(records: list[Record]) -> str:
    return some_of(f"{it.model} {it.unit!r} at {it.place} (line {it.line})" for it in records)
