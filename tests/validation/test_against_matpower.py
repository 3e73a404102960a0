"""Stored answers from MATPOWER; matpower/README.md says how they were made."""

import json
from pathlib import Path

import numpy as np
import pytest

from gridward.grid import load_case
from gridward.powerflow import Growth, StopReason, margin, power_flow

ANSWERS = Path(__file__).with_name("matpower")
MARGINS = json.loads((ANSWERS / "margins.json").read_text())


def cases(suffix):
    return sorted(path.name.removesuffix(suffix) for path in ANSWERS.glob(f"*{suffix}"))


def table(name):
    return np.genfromtxt(ANSWERS / name, delimiter=",", names=True)


@pytest.mark.parametrize("q_limits", [False, True])
@pytest.mark.parametrize("case", cases("_buses.csv"))
def test_voltages(case, q_limits):
    flow, expected = power_flow(load_case(case), q_limits=q_limits), table(f"{case}_buses.csv")
    prefix = "limited_" if q_limits else ""
    assert flow.bus_ids.tolist() == expected["bus"].tolist()
    np.testing.assert_allclose(flow.vm_pu, expected[f"{prefix}vm_pu"], atol=1e-7, rtol=0)
    np.testing.assert_allclose(flow.va_deg, expected[f"{prefix}va_deg"], atol=1e-5, rtol=0)


@pytest.mark.parametrize("case", cases("_branches.csv"))
def test_branch_flows(case):
    flow, expected = power_flow(load_case(case), q_limits=False), table(f"{case}_branches.csv")
    for column in expected.dtype.names[1:]:
        np.testing.assert_allclose(getattr(flow, column), expected[column], atol=1e-4, rtol=0)


@pytest.mark.parametrize("q_limits", [False, True])
@pytest.mark.parametrize("row", MARGINS, ids=lambda row: f"{row['case']}-{row['name']}")
def test_margins(row, q_limits):
    factors = {int(bus): factor for bus, factor in row["load_factors"].items()}
    growth = Growth(factors, other_generators=row["generator_factor"])
    found = margin(load_case(row["case"]), growth, q_limits=q_limits)
    expected = row["lambda_limited" if q_limits else "lambda_unlimited"]
    assert found.lambda_max == pytest.approx(expected, abs=1e-5)


def test_case9_ends_where_bus_2_reaches_its_limit():
    found = margin(load_case("case9"))
    assert found.stop_reason is StopReason.LIMIT_INDUCED
    assert (found.events[-1].bus, found.events[-1].state) == (2, "at_q_max")


@pytest.mark.parametrize(("case", "bus"), [("case9", 9), ("case30", 8), ("case57", 31)])
def test_the_weakest_bus_is_the_lowest_at_matpowers_nose(case, bus):
    found = margin(load_case(case), q_limits=False)
    assert (found.stop_reason, found.weak_buses[0]) == (StopReason.NOSE, bus)
