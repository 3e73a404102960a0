import pytest

from gridward.grid import load_case
from gridward.longterm.comparison import DetectorComparisonSpec, DetectorMethod, DetectorPart
from gridward.longterm.evaluation import compare_detectors


@pytest.fixture(scope="module")
def table():
    parts = DetectorPart.METHODS, DetectorPart.ROBUSTNESS, DetectorPart.SUPERVISED
    return compare_detectors([load_case("case14")], DetectorComparisonSpec(parts, windows=600))


@pytest.mark.parametrize("method", DetectorMethod)
def test_every_method_beats_a_constant_answer(table, method):
    """Always saying "secure" has a weighted F1 of 0.62."""
    assert max(it.scores.best_threshold_f1 for it in table.rows if it.method is method) > 0.7


def test_the_assessor_beats_the_baseline_at_every_noise_level(table):
    rows = [it for it in table.rows if it.condition.part is DetectorPart.ROBUSTNESS]
    f1 = {
        (it.method, it.condition.noise_percent): it.scores.f1
        for it in rows
        if not it.condition.hardship
    }
    for noise_percent in (0, 1, 5):
        assert f1["assessor", noise_percent] > max(0.95, f1["lowest_voltage", noise_percent])
