"""The full record of one chain, in the user's ids and units."""

from dataclasses import dataclass

from gridward.arrays import Floats, Ints
from gridward.cascade.codes import Cause, Element, Ending


@dataclass(frozen=True)
class Loss:
    """A branch that opened, or load or generation lost at a bus."""

    element: Element
    id: int
    """Of the branch or the bus."""
    cause: Cause
    power_mw: float


@dataclass(frozen=True, eq=False, kw_only=True)
class LayerRecord:
    """What a layer lost, and the state that it left. Arrays follow the grid's own order."""

    losses: tuple[Loss, ...] = ()
    load_loss_mw: float
    voltage_offset_pu: float
    flow_shift: float
    slack_buses: tuple[int, ...] = ()
    """One for each island that is still energised."""
    vm_pu: Floats
    """NaN at a bus that is not energised."""
    va_deg: Floats
    served_share: Floats
    """Of each bus's load."""
    generation_mw: Floats
    """NaN at a bus with no generator online."""
    flow_mw: Floats
    """From the from bus to the to bus; NaN in a branch that is open."""
    load_ratio: Floats
    """MVA over the rating; 0 for a branch that has none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainRecord:
    """One chain, layer by layer."""

    loss_mw: float
    ending: Ending
    bus_ids: Ints
    branch_ids: Ints
    layers: tuple[LayerRecord, ...]
