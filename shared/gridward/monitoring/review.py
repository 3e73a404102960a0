"""A whole recording, as a monitor would have seen it."""

from dataclasses import dataclass

from gridward.longterm.assessment import Assessor
from gridward.longterm.model import Model
from gridward.monitoring.alarms import Alarm, AlarmRules
from gridward.monitoring.board import Board
from gridward.monitoring.monitor import Monitor
from gridward.monitoring.status import GridView
from gridward.pmu.inspection import timing
from gridward.pmu.readings import Readings
from gridward.shortterm.model import RecoveryModel

_LOST_AFTER_FRAMES = 3.5


@dataclass(frozen=True)
class Review:
    """Both are in order of time."""

    views: tuple[GridView, ...]
    alarms: tuple[Alarm, ...]
    """Each as it stood at the end. Those of faults carry the short-term verdicts."""


def assess_recording(
    readings: Readings,
    long_term: Model | None = None,
    short_term: RecoveryModel | None = None,
    rules: AlarmRules | None = None,
) -> Review:
    """On the model's own base case, with no snapshot."""
    rules = rules or _usual_rules(readings)
    board = Board("recording", rules.clear_after_s)
    monitor = Monitor(readings.points, board, rules)
    monitor.use(Assessor(long_term) if long_term else None, short_term)
    views = [*monitor.push(readings), *monitor.finish()]
    return Review(tuple(views), tuple({it.name: it for it in board.take_changes()}.values()))


def _usual_rules(readings: Readings) -> AlarmRules:
    """The seconds or minutes between a historian's frames are no loss of data."""
    rate_hz, usual_s = timing(readings.time_s).rate_hz, AlarmRules.data_lost_after_s
    lost_after_s = max(usual_s, _LOST_AFTER_FRAMES / rate_hz) if rate_hz else usual_s
    return AlarmRules(data_lost_after_s=min(lost_after_s, 86_400))
