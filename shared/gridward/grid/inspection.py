"""What an import has to report."""

from dataclasses import dataclass

from gridward.grid.model import Grid
from gridward.grid.stored_state import StoredState


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """A grid's size, what its reader converted or lost, and how well its stored voltages fit."""

    title: str
    bus_count: int
    branch_count: int
    generator_count: int
    load_mw: float
    """Scheduled, and in service."""
    mismatch_mva: float
    """The largest at the stored voltages, less what slacks and regulating generators take up."""
    mismatch_bus: int
    stores_solution: bool
    """Whether every mismatch is as small as rounding leaves it."""
    notes: tuple[str, ...] = ()
    unrepresented: tuple[str, ...] = ()


def inspect_grid(grid: Grid) -> Inspection:
    """Describe a grid without solving it."""
    state = StoredState.of(grid)
    return Inspection(
        title=grid.name,
        bus_count=len(grid.buses),
        branch_count=len(grid.branches),
        generator_count=len(grid.generators),
        load_mw=float(grid.sum_by_bus(grid.loads, grid.loads.p_mw)[grid.buses.in_service].sum()),
        mismatch_mva=float(state.mismatch_mva.max()),
        mismatch_bus=int(grid.buses.id[state.mismatch_mva.argmax()]),
        stores_solution=bool(state.is_checked.any() and not state.is_off.any()),
        notes=grid.notes,
        unrepresented=grid.unrepresented,
    )
