"""From records to entries: devices at addresses, in models that an engine can run."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from gridward.dynamics.andes_models import andes_lacks
from gridward.dynamics.borrowed import BORROWED
from gridward.dynamics.dyr.addresses import Address, Directory
from gridward.dynamics.dyr.catalogue import Layout, layout_of, layouts
from gridward.dynamics.dyr.records import Record
from gridward.dynamics.models import known_models
from gridward.dynamics.models.device import Kind
from gridward.dynamics.spec import Engine
from gridward.errors import InvalidInputError, some_of

_EVENTS = ("TOGGLE", "FAULT")  # which ANDES's files hold
_SIGNED = ("thld", "theta0")


class Entry(NamedTuple):
    """One device, or one for each load that its address covers."""

    name: str
    """As the file has it."""
    model: str
    """Empty if it cannot be run."""
    values: dict[str, float]


class Entries:
    """Takes in a file's records, and counts what it could not use as written."""

    def __init__(self, directory: Directory, engine: Engine, replacements: Mapping[str, str]):
        self._directory, self._engine = directory, engine
        self._replacements = {old.upper(): new.upper() for old, new in replacements.items()}
        self.found: dict[tuple[str, Address], Entry] = {}
        """By role and address."""
        self.unknown, self.replaced = Counter[str](), Counter[str]()
        self.events, self.repeated = Counter[str](), Counter[str]()
        self.strays: list[tuple[Record, Address]] = []
        """Those whose generator or load the grid does not have."""
        self.suits: set[Engine] = set(Engine)
        """The engines that could run every record."""
        for new in self._replacements.values():
            if new not in layouts():
                raise InvalidInputError(f"no model is called {new!r}", "replacements")

    def add(self, record: Record) -> None:
        """A later record takes the place of an earlier one, as in PSS/E."""
        if record.model in _EVENTS:
            self.events[record.model] += 1
            return
        layout, values = self._read(record)
        if not layout.role:
            self._cannot_run(record.model, set())
            return
        address = Address.of(record, layout)
        if lacking := self._directory.lacks(address):
            self._cannot_run(f"{record.model}, as the grid has no {lacking}", set())
        elif address in self._directory.live:
            self._enter(record, layout, address, values)
        elif address not in self._directory.idle:
            self.strays.append((record, address))

    def _enter(
        self, record: Record, layout: Layout, address: Address, values: dict[str, float]
    ) -> None:
        ours = known_models().get(layout.model)
        if not ours:
            _check_borrowed(record, values)
        variant = ours.variant(values, address.number) if ours else ""
        engines = {Engine.COMPILED} if ours and not variant else set()
        if layout.model and not variant and not andes_lacks(layout.model, values):
            engines.add(Engine.ANDES)
        self.suits &= engines
        if self._engine not in engines:
            self._cannot_run(record.model + (f" with {variant}" if variant else ""), engines)
        elif record.model in self._replacements:
            self.replaced[f"{record.model} as {layout.model}"] += 1
        if (layout.role, address) in self.found:
            self.repeated[record.model] += 1
        model = layout.model if self._engine in engines else ""
        self.found[layout.role, address] = Entry(record.model, model, values)

    def _cannot_run(self, name: str, engines: set[Engine]) -> None:
        self.unknown[name] += 1
        self.suits &= engines

    def _read(self, record: Record) -> tuple[Layout, dict[str, float]]:
        """A replacement takes a known model's values by name, and an unknown one's in order."""
        written = layout_of(record.model)
        layout = layout_of(self._replacements.get(record.model, record.model))
        if layout is written:
            return layout, record.numbers(layout.names) if layout.model else {}
        refusal = f"cannot be run as {layout.model}"
        if written.role and (written.role, written.subsystem) != (layout.role, layout.subsystem):
            raise record.problem(f"{refusal}, which is another kind of model")
        if not written.model and len(record.values) != len(layout.names):
            counts = f"it has {len(record.values)} values, and that takes {len(layout.names)}"
            raise record.problem(f"{refusal}: {counts}")
        values = record.numbers(written.names or layout.names)
        defaults = _defaults(layout)
        if missing := [it for it in layout.names if it not in values and it not in defaults]:
            raise record.problem(f"{refusal}, which needs {some_of(missing)}")
        return layout, defaults | values


def _check_borrowed(record: Record, values: dict[str, float]) -> None:
    """Our own models check their values when a case is set up. ANDES would not say which it was."""
    for name, value in values.items():
        if name.endswith(("flag", "sw")) and value not in (0, 1):
            raise record.problem(f"has {value:g} for {name}, which must be 0 or 1")
        if name.startswith("t") and value < 0 and name not in _SIGNED:
            raise record.problem(f"has {value:g} for {name}, which must be 0 or more")


def _defaults(layout: Layout) -> dict[str, float]:
    """Those of the values in its record. One that is no parameter asks for nothing with 0."""
    if layout.model in BORROWED:
        return {}
    declared = known_models()[layout.model].fields(Kind.PARAMETER)
    defaults = {it: declared[it].default if it in declared else 0.0 for it in layout.names}
    return {name: it for name, it in defaults.items() if it is not None}
