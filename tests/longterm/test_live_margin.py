from dataclasses import replace

import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.grid import load_case
from gridward.grid.snapshots import Equipment, Switching, switched
from gridward.longterm.assessment import Assessor, assess, assess_batch
from gridward.longterm.building import train_model
from gridward.longterm.criteria import MarginCriteria
from gridward.longterm.dataset import Split
from gridward.longterm.live_margin import Base, MarginMeter
from gridward.longterm.recordings import Recordings
from gridward.longterm.stream import Feed, Frame
from gridward.longterm.verdicts import DetectorKind, Verdict
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.phasors import Phasors
from gridward.pmu.placement import place_pmus
from gridward.powerflow import Growth, margin
from tests.support.grids import edited
from tests.support.pmus import scaled, window_of
from tests.support.small import SMALL_CONFIG

CASE57 = load_case("case57")
WHOLE = margin(CASE57)


def measured(grid, meter=None, **noise):
    meter = meter or meter_for(CASE57)
    window = window_of(grid, place_pmus(grid), **noise)
    return meter.measure(window, np.ones(len(window.bus_ids), bool))


def meter_for(base, **criteria):
    return MarginMeter(Base(base, MarginCriteria(**criteria), 0.07, q_limits=True))


def with_left(share):
    return scaled(CASE57, 1 + (1 - share) * WHOLE.lambda_max)


@pytest.mark.parametrize("share", [1.3, 1, 0.5, 0.08, 0.06, 0.01])
def test_the_margin_is_what_is_left_of_the_base_cases(share):
    found = measured(with_left(share))
    assert found.margin.margin_mw == pytest.approx(share * WHOLE.margin_mw, rel=0.01)
    assert found.margin.percent == pytest.approx(100 * share, rel=0.01)
    assert found.margin.weak_buses[0] == WHOLE.weak_buses[0]
    assert found.is_secure == (share > 0.07)


@pytest.mark.parametrize("case", ["case14", "case39", "case118", "case_ACTIVSg200"])
def test_uniform_growth_is_followed_on_any_grid(case):
    grid = load_case(case)
    whole = margin(grid)
    found = measured(scaled(grid, 1 + 0.9 * whole.lambda_max), meter_for(grid))
    assert found.margin.margin_mw == pytest.approx(0.1 * whole.margin_mw, rel=0.01)


def test_generators_at_their_limits_are_named():
    assert measured(CASE57).margin.buses_at_q_max == ()
    assert {9, 12} <= set(measured(with_left(0.05)).margin.buses_at_q_max)


def test_the_floor_holds_whatever_the_share():
    floors = (0.49 * WHOLE.margin_mw, 0.51 * WHOLE.margin_mw)
    found = [measured(with_left(0.5), meter_for(CASE57, floor_mw=it)) for it in floors]
    assert [it.is_secure for it in found] == [True, False]


def test_the_least_margin_of_the_configured_directions_governs():
    weak = Growth({31: 1.0})
    found = measured(CASE57, meter_for(CASE57, directions=(Growth(), weak), floor_mw=100))
    assert not found.is_secure
    assert found.margin.margin_mw == pytest.approx(margin(CASE57, weak).margin_mw, rel=0.01)


def test_the_uncertainty_is_the_scatter_that_noise_causes():
    meter, grid = meter_for(CASE57), with_left(0.3)
    found = [measured(grid, meter, noise_percent=1, seed=seed).margin for seed in range(30)]
    errors_mw = np.array([it.margin_mw for it in found]) - 0.3 * WHOLE.margin_mw
    stated_mw = np.mean([it.uncertainty_mw for it in found])
    assert 0.5 < stated_mw / np.sqrt(np.mean(errors_mw**2)) < 2


def test_margins_along_unseen_directions_match_their_labels(model, dataset):
    test = dataset.split(Split.TEST)
    found = assess_batch(model, test.windows)
    assert {it.detector for it in found} == {DetectorKind.CONTINUATION}
    errors = np.array([it.margin.percent for it in found]) - 100 * test.margin_ratio
    assert abs(errors[test.margin_ratio < 0.3]).max() < 1
    assert [it.verdict is Verdict.INSECURE for it in found] == test.insecure.tolist()


def test_time_to_collapse_follows_the_ramp_and_is_absent_when_load_falls(model):
    grid, buses, assessor = model.base.grid, model.detector.pmu_buses, Assessor(model)
    limit = margin(grid).lambda_max
    windows = [window_of(scaled(grid, 1 + limit * it / 100), buses, 1) for it in range(1, 51)]

    def last_answer(ordered):
        feed = Feed(buses, windows[0].terminals)
        for second, it in enumerate(ordered):
            values = it.vm_pu, it.va_deg, it.currents.im_pu, it.currents.ia_deg
            answer = feed.push(assessor, Frame(second, *(each[0] for each in values)))
        return answer.margin.time_to_collapse_s

    assert last_answer(windows) == pytest.approx(50, abs=3.5), (
        "smoothing lags by up to half a window"
    )
    assert last_answer(windows[::-1]) is None


@pytest.mark.parametrize("branch", [3, 7, 10])
def test_an_outage_is_never_secure_until_it_is_reported(model, branch):
    after = switched(model.base.grid, [Switching(Equipment.BRANCH, branch, False)])
    window = window_of(after, model.detector.pmu_buses)
    assert assess(model, window).verdict is not Verdict.SECURE
    informed = Assessor(model, after)
    found = informed.assess(window_of(after, after.buses.id))
    assert found.margin.margin_mw == pytest.approx(margin(after).margin_mw, rel=0.01)


@pytest.mark.parametrize("detector", [DetectorKind.REGRESSOR, DetectorKind.AUTOENCODER])
def test_a_learnt_detector_does_not_vouch_for_a_topology_it_has_not_seen(model, dataset, detector):
    window = dataset.trajectory.frames[:8]
    after = switched(model.base.grid, [Switching(Equipment.BRANCH, 7, False)])
    assert Assessor(model, model.base.grid).assess(window, detector).verdict is Verdict.SECURE
    found = Assessor(model, after).assess(window, detector)
    assert (found.verdict, found.obstacle) == (Verdict.CANNOT_ASSESS, Obstacle.UNSEEN_TOPOLOGY)
    assert "branches 7" in found.detail


def test_the_regressor_answers_when_the_grid_is_not_observed(model, dataset):
    window = dataset.trajectory.frames[np.arange(8)]
    window.vm_pu[:, 0] = 0
    found = assess(model, window)
    assert (found.verdict, found.detector) == (Verdict.SECURE, DetectorKind.REGRESSOR)
    assert assess(model, window, DetectorKind.CONTINUATION).obstacle is Obstacle.UNOBSERVABLE


def test_recordings_alone_train_a_detector(dataset):
    secure = dataset.split(Split.TRAINING, secure_only=True).windows
    recordings = [secure[index] for index in range(len(secure))]
    recordings.append(replace(recordings[0], vm_pu=recordings[0].vm_pu * np.nan))
    model = train_model(Recordings(tuple(recordings), window_frames=8, rate_hz=50), SMALL_CONFIG)
    assert model.rate_hz == 50
    frames = dataset.trajectory.frames
    first, last = assess(model, frames[:8]), assess(model, frames[-8:])
    assert (first.verdict, last.verdict) == (Verdict.SECURE, Verdict.INSECURE)
    assert first.detector is DetectorKind.AUTOENCODER
    with pytest.raises(InvalidInputError, match="has only its autoencoder"):
        assess(model, frames[:8], DetectorKind.CONTINUATION)


def test_recordings_in_kilovolts_are_refused():
    kilovolts = Phasors([1, 2], np.full((5000, 2), 132.0), np.zeros((5000, 2)))
    with pytest.raises(InvalidInputError, match=r"0 of 200 windows .* in per unit"):
        train_model(Recordings((kilovolts,)))


@pytest.mark.parametrize("case", ["case39", "case57", "case118"])
def test_a_setpoint_a_little_under_the_base_cases_is_no_collapse(case):
    grid = load_case(case)
    meter, units = meter_for(grid), grid.generators
    for row in range(0, len(units), max(len(units) // 10, 1)):
        setpoints_pu = units.setpoint_pu - 0.005 * (np.arange(len(units)) == row)
        found = measured(edited(scaled(grid, 1.01), "generators", setpoint_pu=setpoints_pu), meter)
        assert found.margin.percent > 30, f"at bus {units.bus[row]}"
