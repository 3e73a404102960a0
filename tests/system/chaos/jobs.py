"""The jobs that are disturbed: each small, in many shards, and different for every seed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tests.support.cascades import SMALL_STUDY
from tests.support.small import SMALL_CONFIG, SMALL_FAULT_SPEC, SMALL_SPEC

MODEL = "chaos"


class Inputs:
    """Submits jobs through one client, having stored what they start from."""

    def __init__(self, client):
        self.client = client
        self._case14, self._case39 = (
            client.simulation.import_grid(case).name for case in ("case14", "case39")
        )
        self._windows = client.simulation.create_dataset(self._case14, SMALL_SPEC).result().name

    def dataset(self, seed):
        return self.client.simulation.create_dataset(self._case14, replace(SMALL_SPEC, seed=seed))

    def training(self, seed):
        return self.client.training.train(MODEL, self._windows, replace(SMALL_CONFIG, seed=seed))

    def faults(self, seed):
        spec = replace(SMALL_FAULT_SPEC, seed=seed)
        return self.client.simulation.create_fault_dataset(self._case14, spec)

    def cascade(self, seed):
        spec = replace(SMALL_STUDY, trials=10_000, suggestions=0, seed=seed)
        return self.client.cascade.create_study(self._case39, spec)


class Kind(NamedTuple):
    """How a job is submitted, the service that takes it, and how its results are listed."""

    submit: Callable
    service: str
    results: Callable


KINDS = {
    "long-term dataset": Kind(
        Inputs.dataset, "simulation", lambda client: client.simulation.list_datasets()
    ),
    "training": Kind(
        Inputs.training, "training", lambda client: client.training.list_versions(MODEL)
    ),
    "fault dataset": Kind(
        Inputs.faults, "simulation", lambda client: client.simulation.list_fault_datasets()
    ),
    "cascade study": Kind(Inputs.cascade, "cascade", lambda client: client.cascade.list_studies()),
}
