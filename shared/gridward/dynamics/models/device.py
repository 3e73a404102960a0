"""How a device model is declared.

A model is a class that is never instantiated. Its attributes are the fields of one device, and its
methods are compiled and run on every device in turn:

- `start` finds the states and references that hold the power flow.
- `inject` gives a plant's Norton current, before the network is solved.
- `measure` gives what a plant's controllers read, after that.
- `respond` fills in `rate`. It may also move a state: into its limits, or onto its input.
- `relax` may scale the changes in `rate` by 1 / (1 - h/2 df/dx), to keep a fast state stable.
- `switch` runs a plant's timers and relays, once after each step.

Per-unit values are on the device's own rating, unless a field says otherwise.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

from gridward.arrays import Bools, Floats

MODELS: dict[str, type["Device"]] = {}


class Role(StrEnum):
    """A generator has at most one device in each role. A load may have several."""

    MACHINE = "machine"
    GOVERNOR = "governor"
    STABILISER = "stabiliser"
    COMPENSATOR = "compensator"
    EXCITER = "exciter"
    LOAD = "load"


class Kind(Enum):
    """What a field is for."""

    STATE = auto()
    SIGNAL = auto()
    PARAMETER = auto()
    VALUE = auto()


class Bound(StrEnum):
    """What a parameter must be."""

    FINITE = "a finite number"
    NOT_NEGATIVE = "0 or more"
    POSITIVE = "above 0"
    SHARE = "between 0 and 1"


FINITE, NOT_NEGATIVE, POSITIVE, SHARE = Bound


@dataclass(frozen=True)
class Field:
    """A row of a block of devices."""

    kind: Kind
    bound: Bound = FINITE
    default: float | None = None


def parameter(bound: Bound = FINITE, default: float | None = None) -> Any:
    """Given by the user."""
    return Field(Kind.PARAMETER, bound, default)


def state() -> Any:
    """Integrated from its namesake in `rate`."""
    return Field(Kind.STATE)


def signal() -> Any:
    """A controller's copy of its machine's field of the same name."""
    return Field(Kind.SIGNAL)


def value() -> Any:
    """Set by a method. It starts at 0."""
    return Field(Kind.VALUE)


class Fields(Protocol):
    """Devices of one model."""

    def __getitem__(self, name: str, /) -> Floats:
        """One field of each."""


class Limit(NamedTuple):
    """Two parameters, and what must lie between them at the start. Either name may be empty."""

    low: str
    high: str
    needed: str | Callable[[Fields], Floats]


Limits: TypeAlias = tuple[Limit, ...]


class Device:
    """A subclass with a `NAME` is a model."""

    NAME: ClassVar[str]
    ROLE: ClassVar[Role]
    ORDER: ClassVar[int]
    DYR: ClassVar[str] = ""
    """The values of its DYR record, in order. Those that are not parameters go to `variant`."""
    LIMITS: ClassVar[Limits] = ()
    rate: Self

    def __init_subclass__(cls) -> None:
        if "NAME" in vars(cls):
            MODELS[cls.NAME] = cls

    @classmethod
    def fields(cls, kind: Kind) -> dict[str, Field]:
        """Those of one kind, with the inherited ones first."""
        every = {name: it for base in reversed(cls.__mro__) for name, it in vars(base).items()}
        return {name: it for name, it in every.items() if isinstance(it, Field) and it.kind is kind}

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        """What the parameters must meet together: in words, and whether each device does."""
        return {}

    @staticmethod
    def variant(record: Mapping[str, float], bus: int) -> str:
        """What a DYR record asks for that the model lacks, such as "a remote input"; or nothing."""
        return ""


class Plant(Device):
    """Connected to a bus, as a current source beside an admittance. Both are on the grid's base."""

    DEPENDS_ON_VOLTAGE: ClassVar[bool] = False
    """Whether `inject` reads the terminal voltage, so that the network must be iterated."""

    # The stepping kernel relies on the order of these four.
    v_real: float = value()
    v_imag: float = value()
    source_real: float = value()
    source_imag: float = value()
    conductance: float = value()
    susceptance: float = value()
    start_p: float = value()
    """On the grid's base: what a machine generates, or what is left of a load."""
    start_q: float = value()
    base_mva: float = value()
    size: float = value()
    """Its rating over the grid's base."""
    nominal_speed: float = value()
    """In rad/s."""


class Load(Plant):
    """Takes part of a load. What no device takes is a constant impedance."""

    ROLE, ORDER = Role.LOAD, 4
    RECORD: ClassVar[str] = ""
    """Its name in a DYR file, with braces for the kind of subsystem."""


class Controller(Device):
    """Reads signals of a machine, and sets one of its fields."""

    DRIVES: ClassVar[str]
    """The field's name, here and on the machine. `start` finds the machine's value in it."""


class Governor(Controller):
    """Sets the mechanical power."""

    ROLE, ORDER, DRIVES = Role.GOVERNOR, 1, "mechanical_power"
    speed_error: float = signal()
    mechanical_power: float = value()
    reference: float = value()


class Stabiliser(Controller):
    """Adds to the exciter's voltage error."""

    ROLE, ORDER, DRIVES = Role.STABILISER, 2, "stabilising"
    stabilising: float = value()


class Compensator(Controller):
    """Adds to the voltage that the exciter senses. Its `start` sets its output."""

    ROLE, ORDER, DRIVES = Role.COMPENSATOR, 2, "compensation"
    compensation: float = value()


class Exciter(Controller):
    """Sets the field voltage."""

    ROLE, ORDER, DRIVES = Role.EXCITER, 3, "field_voltage"
    terminal_voltage: float = signal()
    compensation: float = signal()
    stabilising: float = signal()
    field_voltage: float = value()
    reference: float = value()
