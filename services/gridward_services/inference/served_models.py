"""The models that this process answers with, kept in step with the registry."""

import functools
import logging
import threading
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from gridward.client.training import TrainingClient
from gridward.errors import GridwardError, InvalidInputError
from gridward.longterm.model import Model
from gridward.shortterm.model import RecoveryModel
from gridward.v1 import training_pb2
from gridward_services.runtime.artifacts import Artifacts

_log = logging.getLogger(__name__)
_VERSIONS_KEPT_LOADED = 16
_RETRY_INTERVAL_S = 0.5


Loaded = TypeVar("Loaded")


class Served(NamedTuple, Generic[Loaded]):
    """A loaded model version."""

    name: str
    version: int
    model: Loaded
    grid: str


class ServedModels:
    """A promoted version is loaded before it replaces the last, so that no request waits for it."""

    def __init__(self, training: TrainingClient, artifacts: Artifacts) -> None:
        self._training, self._artifacts = training, artifacts
        self._promoted: dict[str, Served[Any]] = {}
        self._cached = functools.lru_cache(_VERSIONS_KEPT_LOADED)(self._fetch)
        self._loading = [threading.Lock() for _ in range(_VERSIONS_KEPT_LOADED)]
        self._stopped = threading.Event()

    def get(self, name: str, version: int, kind: type[Loaded]) -> Served[Loaded]:
        """A version, or the promoted one for 0."""
        served = None if version else self._promoted.get(name)
        served = served or self._pinned(name, version or self._training.get_version(name).version)
        if not isinstance(served.model, kind):
            raise InvalidInputError(
                f"'{name}' is a {served.model.FORMAT}, which this method cannot use", "model"
            )
        return served

    def is_ready(self, name: str, version: int) -> bool:
        """Whether `get` is sure to return at once."""
        return not version and name in self._promoted

    def follow_promotions(self) -> None:
        """Watch the registry until `stop`. While it is out of reach, the loaded versions answer."""
        last_complaint = ""
        while not self._stopped.wait(_RETRY_INTERVAL_S):
            try:
                for promoted in self._training.watch_promotions():
                    self._adopt(promoted)
                    last_complaint = ""
            except (GridwardError, ValueError) as error:  # ValueError: the channel was closed
                if str(error) != last_complaint and not self._stopped.is_set():
                    _log.warning("cannot follow promotions: %s", error)
                last_complaint = str(error)

    def stop(self) -> None:
        """End `follow_promotions` once its stream closes."""
        self._stopped.set()

    def _adopt(self, promoted: Sequence[training_pb2.ModelVersion]) -> None:
        """One version that will not load does not hold up the others, and is tried again."""
        failure = None
        for described in promoted:
            present = self._promoted.get(described.model)
            if not present or present.version != described.version:
                try:
                    self._promoted[described.model] = self._pinned(
                        described.model, described.version
                    )
                except GridwardError as error:
                    failure = error
        if failure:
            raise failure

    def _pinned(self, name: str, version: int) -> Served[Any]:
        """Callers that come together wait for one load, and share its model."""
        with self._loading[hash((name, version)) % len(self._loading)]:
            return self._cached(name, version)

    def _fetch(self, name: str, version: int) -> Served[Any]:
        described = self._training.get_version(name, version)
        if not described.HasField("recovery"):
            return Served(
                name, version, self._artifacts.load(Model, described.artifact_id), described.grid
            )
        model = self._artifacts.load(RecoveryModel, described.artifact_id)
        model.warm_up()
        return Served(name, version, model, described.grid)
