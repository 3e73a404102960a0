import io

import numpy as np
import pytest
from pyarrow import csv, parquet

from gridward.cascade import export as export_module
from gridward.cascade.export import export
from gridward.cascade.findings import FileFormat, Table
from tests.support.cascades import failures_of, small_study


@pytest.fixture(params=FileFormat)
def read_back(request, monkeypatch):
    """Through several blocks."""
    monkeypatch.setattr(export_module, "_BUS_TRIALS_PER_BLOCK", 13_000)

    def read(table):
        blocks = list(export(small_study(), table, request.param))
        assert sum(map(bool, blocks)) >= 3
        reader = parquet.read_table if request.param is FileFormat.PARQUET else csv.read_csv
        return reader(io.BytesIO(b"".join(blocks))).to_pydict()

    return read


def assert_sums_to_each_chains_loss(trials, power_mw):
    loss_mw = small_study().chains.outcomes.loss_mw
    np.testing.assert_allclose(np.bincount(trials, power_mw, len(loss_mw)), loss_mw, rtol=1e-6)


def test_chains(read_back):
    rows, study = read_back(Table.CHAINS), small_study()
    assert rows["trial"] == list(range(3000))
    assert rows["loss_mw"] == study.chains.outcomes.loss_mw.tolist()
    risk = study.summary.risk
    assert {name: rows["class"].count(name) for name in "ABC"} == risk.chains_by_class
    assert rows["ending"].count("layer_limit") == risk.chains_by_ending["layer_limit"]
    assert np.mean(rows["dfi_loss_mw"]) == pytest.approx(risk.loss_by_cause_mw["dfi"])


def test_layers(read_back):
    rows, counts = read_back(Table.LAYERS), small_study().chains.outcomes.layer_count.tolist()
    assert rows["layer"] == [layer + 1 for count in counts for layer in range(count)]
    assert_sums_to_each_chains_loss(rows["trial"], rows["load_loss_mw"])


def test_failures(read_back):
    rows, chains = read_back(Table.FAILURES), failures_of(small_study())
    found = zip(*(rows[name] for name in ("trial", "layer", "id", "cause")), strict=True)
    assert list(found) == [(trial, *it) for trial, chain in enumerate(chains) for it in chain]


def test_losses(read_back):
    rows, grid = read_back(Table.LOSSES), small_study().grid
    element, ids = np.array(rows["element"]), np.array(rows["id"])
    assert_sums_to_each_chains_loss(rows["trial"], rows["power_mw"] * (element == "load"))
    assert set(ids[element == "load"]) == set(grid.loads.bus)
    assert set(ids[element == "generation"]) == set(grid.generators.bus)
