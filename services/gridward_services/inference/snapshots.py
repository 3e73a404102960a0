"""The snapshots of the grids that this process answers for, kept in step with their service."""

import logging
import threading
from typing import NamedTuple

from gridward.client.simulation import SimulationClient
from gridward.errors import GridwardError
from gridward.grid.model import Grid
from gridward_services.runtime.artifacts import Artifacts

_log = logging.getLogger(__name__)
_POLL_INTERVAL_S = 0.2


class Present(NamedTuple):
    """A grid's latest snapshot. Revision 0 has none."""

    revision: int = 0
    grid: Grid | None = None


class Snapshots:
    """A grid's first use waits for its snapshot, so that no answer is on an old topology."""

    def __init__(self, simulation: SimulationClient, artifacts: Artifacts) -> None:
        self._simulation, self._artifacts = simulation, artifacts
        self._known: dict[str, Present] = {}
        self._stopped = threading.Event()

    def get(self, grid: str) -> Present:
        """A model from recordings names no grid."""
        if grid and grid not in self._known:
            self._known.setdefault(grid, self._fetch(grid, Present()))
        return self._known.get(grid, Present())

    def follow(self) -> None:
        """Poll until `stop`. While the service is out of reach, the last snapshots stand."""
        last_complaint = ""
        while not self._stopped.wait(_POLL_INTERVAL_S):
            complaint = ""
            for grid, present in list(self._known.items()):
                try:
                    self._known[grid] = self._fetch(grid, present)
                except (GridwardError, ValueError) as error:  # ValueError: the channel was closed
                    complaint = str(error)
            if complaint not in ("", last_complaint) and not self._stopped.is_set():
                _log.warning("cannot follow snapshots: %s", complaint)
            last_complaint = complaint

    def stop(self) -> None:
        """End `follow`."""
        self._stopped.set()

    def _fetch(self, grid: str, present: Present) -> Present:
        latest = self._simulation.get_snapshot(grid)
        if latest.revision == present.revision:
            return present
        return Present(latest.revision, self._artifacts.load(Grid, latest.artifact_id))
