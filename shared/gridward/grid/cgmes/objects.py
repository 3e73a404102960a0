"""The objects in CIM XML files. Each profile adds its attributes to the same objects."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable
from xml.parsers import expat

from gridward.errors import InvalidInputError

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns# "
_ID, _ABOUT, _RESOURCE = (_RDF + name for name in ("ID", "about", "resource"))
_DRAWINGS = ("Diagram", "TextDiagram", "PositionPoint", "Location")
_OF_ONE_SCENARIO = {"p", "q", "open", "connected", "step", "sections", "r", "x"}
_MAX_DEPTH = 16
_LARGEST = 1e30


class Item:
    """One object. Attributes go by their names after the dot, and refer to others by id."""

    __slots__ = ("id", "kind", "values")

    def __init__(self, identifier: str = "", kind: str = "") -> None:
        self.id, self.kind = identifier, kind
        self.values: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self.kind)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def name(self) -> str:
        """Its name, or else its id."""
        return self.values.get("name") or self.id

    def number(self, name: str, default: float | None = None) -> float:
        """An attribute that must be there, unless it has a default."""
        text = self.values.get(name, "")
        if not text and default is not None:
            return default
        try:
            value = float(text)
        except ValueError:
            raise InvalidInputError(f"{self} has no number for {name}") from None
        if math.isnan(value):
            return Item(self.name, self.kind).number(name, default)
        return max(-_LARGEST, min(value, _LARGEST))

    def pair(self, real: str, imaginary: str) -> complex:
        """Two attributes, each 0 if missing."""
        return complex(self.number(real, 0), self.number(imaginary, 0))

    def flag(self, name: str, default: bool = False) -> bool:
        """A truth value."""
        text = self.values.get(name)
        return text.lower() in ("true", "1") if text else default


NOTHING = Item()


class Model:
    """Every object read so far."""

    def __init__(self) -> None:
        self.items: dict[str, Item] = {}
        self._by_reference: dict[tuple[str, str], dict[str, list[Item]]] = {}

    def of_kind(self, *kinds: str) -> list[Item]:
        """In the files' order."""
        return [item for item in self.items.values() if item.kind in kinds]

    def follow(self, item: Item, *references: str) -> Item:
        """The object at the end of a chain of references, or NOTHING."""
        for reference in references:
            item = self.items.get(item.values.get(reference, ""), NOTHING)
        return item

    def referring(self, kind: str, reference: str, target: Item) -> list[Item]:
        """The objects of a kind that refer to one."""
        if (kind, reference) not in self._by_reference:
            index = self._by_reference[kind, reference] = defaultdict(list)
            for item in self.of_kind(kind):
                index[item.values.get(reference, "none")].append(item)
        return self._by_reference[kind, reference].get(target.id, [])

    def first_referring(self, kind: str, reference: str, target: Item) -> Item:
        """Or NOTHING."""
        return next(iter(self.referring(kind, reference, target)), NOTHING)

    def complete_from(self, other: "Model", *kinds: str) -> None:
        """Add another model's objects of some kinds, and what it knows of this one's terminals."""
        self._by_reference.clear()
        shared = (it for it in other.of_kind("Terminal") if it.id in self.items)
        for item in (*other.of_kind(*kinds), *shared):
            own = self.items.setdefault(item.id, item)
            own.values = item.values | own.values

    def read(self, path: str, chunks: Iterable[bytes]) -> None:
        """Add one file."""
        self._by_reference.clear()
        parser = expat.ParserCreate(namespace_separator=" ")
        handlers = _Handlers(self.items)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = handlers.start, handlers.end
        parser.CharacterDataHandler = handlers.text.append
        parser.StartDoctypeDeclHandler = _refuse_doctype
        try:
            for chunk in chunks:
                parser.Parse(chunk, False)
            parser.Parse(b"", True)
        except (expat.ExpatError, InvalidInputError, LookupError, ValueError) as error:
            cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
            raise InvalidInputError(f"{path}, line {parser.CurrentLineNumber}: {cause}") from None


def _refuse_doctype(*declaration: object) -> None:
    raise InvalidInputError("a DOCTYPE is refused: it could declare entities, and CGMES has none")


class _Handlers:
    """Depth 2 is an object, and depth 3 one of its attributes."""

    def __init__(self, items: dict[str, Item]) -> None:
        self.text: list[str] = []
        self._items, self._item = items, NOTHING
        self._depth, self._resource = 0, ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self.text.clear()
        if self._depth == 3:
            self._resource = attributes.get(_RESOURCE, "")
        elif self._depth == 2:
            self._start_item(tag.rpartition(" ")[2], attributes)
        elif self._depth > _MAX_DEPTH:
            raise InvalidInputError(f"elements are nested more than {_MAX_DEPTH} deep")

    def end(self, tag: str) -> None:
        self._depth -= 1
        if self._depth == 2 and self._item is not NOTHING:
            name = sys.intern(tag.rpartition(".")[2])
            value = _bare(self._resource) if self._resource else "".join(self.text).strip()
            if name in _OF_ONE_SCENARIO and self._item.values.get(name, value) != value:
                raise InvalidInputError(
                    f"{self._item} already has another {name}; give the files of one scenario"
                )
            self._item.values[name] = value

    def _start_item(self, kind: str, attributes: dict[str, str]) -> None:
        if kind == "DifferenceModel":
            raise InvalidInputError("this is a difference model; export the full model")
        identifier = _bare(attributes.get(_ID) or attributes.get(_ABOUT, ""))
        if not identifier or kind.startswith(_DRAWINGS):
            self._item = NOTHING
            return
        self._item = self._items.setdefault(identifier, Item(identifier, sys.intern(kind)))
        # Other profiles may call an object by its base class.
        if _ID in attributes or self._item.kind == "Equipment":
            self._item.kind = sys.intern(kind)


def _bare(reference: str) -> str:
    """An id without its prefixes, or an enumeration's member as `Kind.member`."""
    return reference.rpartition("#")[2].removeprefix("urn:uuid:").lstrip("_")
