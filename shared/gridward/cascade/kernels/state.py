"""The arrays that a chain works on. The generators at a bus act as one plant."""

from typing import Any, NamedTuple

from gridward.arrays import Bools, Complexes, Floats, Indices, Ints, Signs
from gridward.cascade.codes import Cause, Control
from gridward.compiled import kernel
from gridward.powerflow.kernels.switching import Island, Wiring
from gridward.powerflow.kernels.system import Demand, Regulators, System

INITIAL, OVERLOAD, HIDDEN, ISLANDED, IMBALANCE, DFI, UNDERVOLTAGE, UNIFORM, COLLAPSE = range(
    len(Cause)
)
CONTROL_BY_DFI, CONTROL_UNIFORMLY = Control.DFI.code, Control.UNIFORM.code
NO_BUS = -1
NEGLIGIBLE = 1e-7


class Buses(NamedTuple):
    """What never changes at each bus."""

    load: Demand
    """That can be shed."""
    load_p: Floats
    """Its scheduled active power."""
    fixed: Demand
    """Injections, and loads that draw no active power."""
    plant_q: Floats
    """From generators that do not regulate."""
    p_min: Floats
    slack_rank: Ints
    """The highest online one balances its island; 0 cannot."""
    is_star: Bools
    """A transformer's star point, whose voltage means nothing."""


class Protection(NamedTuple):
    """For each branch."""

    id: Ints
    rating: Floats
    """Infinite where there is none."""
    relay_repaired: Bools


class Rules(NamedTuple):
    """The `ChainRules` of the same names."""

    overload_from: float
    severe_overload_from: float
    overload_step: float
    severe_overload_step: float
    hidden_cap: float
    least_flow: float
    overloads_per_layer: int
    hidden_per_layer: int
    control: int
    round_shares: Floats
    least_step: float
    dfi_threshold: float
    dfi_interval: float
    undervoltage_pu: float
    lowest_voltage_pu: float
    blackout_share: float


class Condition(NamedTuple):
    """What a chain changes."""

    energized: Bools
    is_slack: Bools
    served: Floats
    """The share of each bus's load."""
    online: Bools
    output: Floats
    p_max: Floats
    voltage: Complexes
    limit: Signs
    closed: Bools
    flow: Floats
    """Active power from start to end: the mean of the two ends."""
    apparent: Floats
    """The greater of the two ends."""
    overload_chance: Floats


class Ledger(NamedTuple):
    """The present layer: how things stood before it, and its losses by cause and bus."""

    flow_before: Floats
    load_before: Floats
    output_before: Floats
    lost_load: Floats
    lost_generation: Floats
    branch_cause: Signs
    """For each branch that is open."""


class Scratch(NamedTuple):
    """Working space."""

    island: Island
    handled: Bools
    served_at_start: Floats
    pending: Floats
    influence: Floats
    group: Ints
    failures: Indices
    hops: Signs
    nearness: Floats
    priority: Floats


class Work(NamedTuple):
    """Everything."""

    wiring: Wiring
    buses: Buses
    regulators: Regulators
    protection: Protection
    rules: Rules
    base: Condition
    now: Condition
    ledger: Ledger
    scratch: Scratch
    system: System


@kernel
def copy_into(destination: Any, source: Any) -> None:
    """destination[:] = source, which would allocate."""
    for index in range(len(source)):
        destination[index] = source[index]


@kernel
def restore(now: Condition, base: Condition) -> None:
    """Undo a chain."""
    copy_into(now.energized, base.energized)
    copy_into(now.is_slack, base.is_slack)
    copy_into(now.served, base.served)
    copy_into(now.online, base.online)
    copy_into(now.output, base.output)
    copy_into(now.p_max, base.p_max)
    copy_into(now.voltage, base.voltage)
    copy_into(now.limit, base.limit)
    copy_into(now.closed, base.closed)
    copy_into(now.flow, base.flow)
    copy_into(now.apparent, base.apparent)
    copy_into(now.overload_chance, base.overload_chance)
