"""How jobs divide a Ray cluster, and what a worker or a node refuses before it touches one."""

import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward.errors import InvalidInputError
from gridward_services.runtime.executor import fair_share
from gridward_services.runtime.local_ray import joined_ray, prepare_node
from gridward_services.runtime.settings import Settings


@pytest.mark.parametrize(
    ("cpus", "asked", "shares"),
    [
        (8, [100], [8]),
        (8, [100, 100], [4, 4]),
        (8, [100, 1], [7, 1]),
        (4, [9, 9, 9], [2, 1, 1]),
        (0, [5], [1]),
    ],
)
def test_cpus_are_shared_evenly_among_the_jobs_that_can_use_them(cpus, asked, shares):
    jobs = dict(zip("abc", asked, strict=False))
    assert [fair_share(cpus, jobs, it) for it in jobs] == shares


@given(st.integers(5, 40), st.lists(st.integers(1, 50), min_size=1, max_size=5))
def test_jobs_that_see_only_each_others_actors_settle_on_the_even_shares(cpus, wants):
    wanted, actors = dict(zip("abcde", wants, strict=False)), {}
    for job in itertools.islice(itertools.cycle(wanted), 20 * len(wanted)):
        actors[job] = fair_share(cpus, actors | {job: wanted[job]}, job)
    assert actors == {it: fair_share(cpus, wanted, it) for it in wanted}
    assert sum(actors.values()) == min(cpus, sum(wants))


@pytest.mark.parametrize("address", ["auto", "local", "ray://head:10001", "head"])
def test_an_address_is_a_host_and_port(address, monkeypatch):
    monkeypatch.setenv("GRIDWARD_RAY_ADDRESS", address)
    with pytest.raises(InvalidInputError, match="GRIDWARD_RAY_ADDRESS"):
        Settings.from_environment()


@pytest.fixture
def no_token(monkeypatch):
    for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "RAY_AUTH_MODE"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("no_token")
def test_a_worker_joins_no_cluster_without_a_token():
    with pytest.raises(InvalidInputError, match="RAY_AUTH_TOKEN"), joined_ray("127.0.0.1:1", print):
        pass


@pytest.mark.usefixtures("no_token")
@pytest.mark.parametrize(
    ("variables", "missing"),
    [
        ({"RAY_AUTH_MODE": "token"}, "RAY_AUTH_TOKEN"),
        ({"RAY_AUTH_TOKEN": "made-up", "RAY_AUTH_MODE": "disabled"}, "RAY_AUTH_MODE=token"),
        ({"RAY_AUTH_TOKEN": "made-up", "RAY_AUTH_MODE": "token"}, "--node-ip-address"),
    ],
)
def test_a_node_needs_authentication_and_its_own_address(variables, missing, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInputError, match=missing):
        prepare_node(SimpleNamespace(node_ip_address=None), is_head=True)
