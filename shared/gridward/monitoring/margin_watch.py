"""The long-term study on a stream, and its alarms."""

import numpy as np

from gridward.errors import InvalidInputError, some_of
from gridward.longterm.assessment import Assessor
from gridward.longterm.health import Health
from gridward.longterm.stream import window_obstacle
from gridward.longterm.trend import Trend
from gridward.longterm.verdicts import Assessment, DetectorKind, Verdict
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board, Trouble
from gridward.monitoring.history import LEAST_KEEP_S, History
from gridward.pmu.meters import branch_rows
from gridward.pmu.obstacles import Obstacle
from gridward.pmu.readings import Readings

KINDS = AlarmKind.LOW_MARGIN, AlarmKind.INSECURE
_RATE_TOLERANCE = 0.25
_LONGEST_SWING_S = 2.0


class MarginWatch:
    """With a PMU lost, a regressor may raise an alarm, but it never says "secure"."""

    def __init__(self, history: History, board: Board, rules: AlarmRules) -> None:
        self._history, self._board, self._rules = history, board, rules
        self._trend = Trend()
        self.assessor: Assessor | None = None
        self.is_urgent = False
        """Whether the last margin was low."""

    def use(self, assessor: Assessor | None) -> None:
        """Refuses a model that can never answer from this stream."""
        if assessor and assessor is not self.assessor:
            model, given = assessor.model, self._history.latest(0).phasors()
            if model.base:
                model.base.grid.bus_rows(given.bus_ids, "channel_map")
            if model.base and given.terminals:
                branch_rows(model.base.grid, given.terminals)
            elif (absent := np.setdiff1d(model.detector.pmu_buses, given.bus_ids)).size:
                raise InvalidInputError(
                    f"the channel map gives no voltage for bus {some_of(absent)}, which the "
                    "long-term model reads. Map those, or simulate with --pmu-bus for each PMU",
                    "channel_map",
                )
            if model.rate_hz:
                window_s = (model.detector.window_frames + 2) / model.rate_hz
                self._history.keep_s = max(LEAST_KEEP_S, 2 * window_s)
        self.assessor = assessor

    def assess(self) -> tuple[Assessment, Assessment | None]:
        """The newest frames, at the model's own rate; and any reason to doubt a "secure"."""
        assert self.assessor
        model, time_s = self.assessor.model, self._history.time_s
        speed = 1.0  # of the stream's frames, over those that the model learnt from
        if model.rate_hz and len(time_s) > 1:
            speed = 1 / np.median(np.diff(time_s[-10:])) / model.rate_hz
        stride = max(round(speed), 1)
        window = self._history.latest(model.detector.window_frames, stride)
        if prevented := window_obstacle(window.time_s, model.detector.window_frames):
            return prevented, None
        if abs(speed / stride - 1) > _RATE_TOLERANCE:
            detail = (
                f"the model learnt from {model.rate_hz:.3g} frames a second, and needs a multiple"
            )
            return Assessment.prevented(Obstacle.OUT_OF_RANGE, detail), None
        found = self.assessor.assess(window.phasors())
        doubt = self._incomplete(window) if found.detector is DetectorKind.REGRESSOR else None
        return self._trend.added_to(found, float(time_s[-1]), self.assessor), doubt

    def _incomplete(self, window: Readings) -> Assessment | None:
        assert self.assessor
        phasors, read = window.phasors(), self.assessor.model.detector.pmu_buses
        health = Health.of(phasors[None], self.assessor.may_stand_still)
        if complaint := health.complaint(0, np.union1d(read, phasors.bus_ids)):
            return complaint
        if (absent := np.flatnonzero(~np.isfinite(window.values_pu).all(axis=0))).size:
            detail = f"{window.points[absent[0]]} is missing"
            return Assessment.prevented(Obstacle.MISSING_VALUE, detail)
        return None

    def judge_verdict(self, time_s: float, found: Assessment) -> None:
        """Raise or clear the alarm that there is none."""
        board, rules = self._board, self._rules
        if found.verdict is not Verdict.CANNOT_ASSESS:
            return board.right(AlarmKind.CANNOT_ASSESS, time_s)
        message = f"the margin is unknown: {found.detail}"
        settling_s = rules.settle_s if found.obstacle is Obstacle.WAITING else 0.0
        trouble = Trouble(Severity.WARNING, message, rules.cannot_assess_after_s + settling_s)
        return board.wrong(AlarmKind.CANNOT_ASSESS, time_s, trouble)

    def judge_margin(
        self, time_s: float, found: Assessment, *, is_doubted: bool, may_swing: bool
    ) -> None:
        """Raise and clear the alarms that rest on a verdict."""
        board, rules = self._board, self._rules
        if found.verdict is Verdict.CANNOT_ASSESS:
            return board.unknown(*KINDS)
        assert self.assessor
        base, is_insecure = self.assessor.model.base, found.verdict is Verdict.INSECURE
        percent = found.margin.percent if found.margin else np.inf
        is_low = bool(found.margin) and (is_insecure or percent < rules.low_margin_percent)
        self.is_urgent = is_low or is_insecure
        is_exact = found.detector is DetectorKind.CONTINUATION
        delay_s = rules.raise_after_s if is_exact else rules.learnt_raise_after_s
        # In the trough of a swing, a generator's voltage sags as if it were at its limit.
        delay_s = max(delay_s, _LONGEST_SWING_S * may_swing)
        for kind, severity, holds, level_percent in (
            (AlarmKind.LOW_MARGIN, Severity.WARNING, is_low, rules.low_margin_percent),
            (
                AlarmKind.INSECURE,
                Severity.CRITICAL,
                is_insecure,
                100 * base.insecure_below if base else 0,
            ),
        ):
            if holds:
                board.wrong(kind, time_s, Trouble(severity, _in_words(found), delay_s))
            elif board.standing(kind) and (
                is_doubted or percent < level_percent + rules.hysteresis_percent
            ):
                board.unknown(kind)
            else:
                board.right(kind, time_s)
        return None


def _in_words(found: Assessment) -> str:
    if not (margin := found.margin):
        return "the voltages are unlike those of secure operation"
    size = "" if margin.margin_mw is None else f"{margin.margin_mw:,.0f} MW, "
    words = [f"the margin is {size}{margin.percent:.1f}% of the base case's, by {found.detector}"]
    if margin.weak_buses:
        words.append(f"weakest at bus {some_of(margin.weak_buses[:3])}")
    if margin.time_to_collapse_s is not None:
        words.append(f"collapse in {margin.time_to_collapse_s:.0f} s at this rate")
    return "; ".join(words)
