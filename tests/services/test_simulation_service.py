import hashlib
from dataclasses import replace

import numpy as np
import pytest

from gridward import stored
from gridward.errors import InvalidInputError, NotFoundError, UnsolvableError
from gridward.grid import Grid, load_case
from gridward.powerflow import Growth, margin, power_flow
from gridward.v1 import simulation_pb2
from tests.grid.test_matpower import CASE
from tests.support.grids import with_load_scaled
from tests.support.small import SMALL_SPEC


def test_analyses_equal_the_librarys(client):
    grid, name = load_case("case57"), client.simulation.import_grid("case57").name
    growth = Growth({31: 1.0, 12: 0.5}, load_q={31: 2.0}, other_generators=0)
    np.testing.assert_equal(vars(client.simulation.power_flow(name)), vars(power_flow(grid)))
    np.testing.assert_equal(
        vars(client.simulation.margin(name, growth, q_limits=False)),
        vars(margin(grid, growth, q_limits=False)),
    )


def test_a_grid_of_several_chunks_goes_up_and_comes_down(client):
    grid = load_case("case9241pegase")
    uploaded = client.simulation.import_grid(grid)
    data = client.simulation.download(uploaded.artifact_id)
    assert len(data) > 2**20
    assert data == stored.to_bytes(grid)
    assert len(stored.from_bytes(Grid, data).buses) == uploaded.bus_count == 9241
    assert client.simulation.import_grid(grid) == uploaded


def test_a_bad_grid_is_refused_and_nothing_is_stored(client, tmp_path):
    before = list(client.simulation.list_grids())
    (tmp_path / "cut.m").write_text(CASE[:300])
    with pytest.raises(InvalidInputError, match=r"cut\.m: line 10"):
        client.simulation.import_grid(tmp_path / "cut.m")
    overloaded = with_load_scaled(load_case("case9"), 10)
    with pytest.raises(UnsolvableError):
        client.simulation.import_grid(overloaded)
    assert list(client.simulation.list_grids()) == before
    with pytest.raises(NotFoundError):
        client.simulation.download(hashlib.sha256(stored.to_bytes(overloaded)).hexdigest())


def test_a_case_name_is_never_read_as_a_path(client, tmp_path):
    (tmp_path / "own.m").write_text(CASE)
    request = simulation_pb2.ImportCaseRequest(case_name=str(tmp_path / "own.m"))
    with pytest.raises(NotFoundError):
        client.simulation._call(client.simulation._stub.ImportCase, request)


def test_bad_requests_name_their_field_and_queue_nothing(client):
    name, jobs = client.simulation.import_grid("case14").name, len(list(client.jobs.list()))
    with pytest.raises(InvalidInputError, match="stresses nothing") as caught:
        client.simulation.margin(name, Growth({2: 0.0}))
    assert caught.value.field == "growth"
    with pytest.raises(InvalidInputError, match="no bus 99"):
        client.simulation.create_dataset(name, replace(SMALL_SPEC, pmu_buses=(99,)))
    with pytest.raises(NotFoundError, match="grids/none"):
        client.simulation.create_dataset("grids/none")
    assert len(list(client.jobs.list())) == jobs


def test_a_dataset_from_the_queue_equals_the_librarys(client, dataset_name, dataset):
    described = client.simulation.get_dataset(dataset_name)
    assert client.simulation.download(described.artifact_id) == stored.to_bytes(dataset)
    assert described.window_count == 360
    job = client.jobs.get(dataset_name.replace("datasets", "operations"))
    assert (job.state, job.metadata.finished_shards) == ("succeeded", job.metadata.total_shards)


def test_pages_cover_a_list_once(client):
    names = {client.simulation.import_grid(case).name for case in ("case5", "case9", "case30")}
    request = simulation_pb2.ListGridsRequest(page_size=2)
    pages = list(client.simulation._connection.pages(client.simulation._stub.ListGrids, request))
    listed = [grid.name for page in pages for grid in page.grids]
    assert len(pages) > 1
    assert len(listed) == len(set(listed))
    assert names <= set(listed)
