import pytest

from gridward.errors import InvalidInputError
from gridward.monitoring.alarms import AlarmKind, AlarmRules, Severity
from gridward.monitoring.board import Board, Trouble

KIND, TROUBLE = AlarmKind.INSECURE, Trouble(Severity.CRITICAL, "too low", delay_s=2)


def changes(story, board=None, start_s=0):
    """One letter a second: wrong, right or unknown."""
    board = board or Board("north", clear_after_s=3)
    for time_s, letter in enumerate(story, start_s):
        if letter == "w":
            board.wrong(KIND, time_s, TROUBLE)
        elif letter == "r":
            board.right(KIND, time_s)
        else:
            board.unknown(KIND)
    return board.take_changes()


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("wwrwwrww", []),
        ("rwww", [(1, 3, None)]),
        ("w?w", [(0, 2, None)]),
        ("wwwrrrwrrr", [(0, 2, None)]),
        ("wwwrrr?rrr????", [(0, 2, None)]),
        ("wwwrrrrwww", [(0, 2, None), (0, 2, 6), (7, 9, None)]),
    ],
)
def test_alarms_wait_out_their_delays_and_only_good_news_clears_them(story, expected):
    assert [
        (it.onset_time_s, it.raise_time_s, it.clear_time_s) for it in changes(story)
    ] == expected


def test_a_name_depends_on_the_monitor_and_the_onset_alone():
    raised, cleared, again = changes("wwwrrrrwww")
    assert raised.name == cleared.name == changes("w???w")[0].name != again.name
    assert changes("www", Board("south", 3))[0].name != raised.name


def test_an_alarm_of_an_earlier_run_is_cleared_and_not_raised_again():
    [earlier], [foreign] = changes("www"), changes("www", Board("south", 3))
    board = Board("north", 3)
    board.adopt([foreign, earlier])
    [cleared] = changes("wwwwrrrr", board, start_s=100)
    assert (cleared.name, cleared.clear_time_s) == (earlier.name, 107)


def test_a_clock_that_is_set_back_does_not_put_off_an_alarm():
    board = Board("north", 3)
    changes("w", board, start_s=1000)
    assert [it.raise_time_s for it in changes("www", board)] == [2]


@pytest.mark.parametrize(
    "rule", [{"raise_after_s": -1}, {"low_voltage_pu": 80}, {"assess_every_s": float("nan")}]
)
def test_a_rule_out_of_range_is_named(rule):
    with pytest.raises(InvalidInputError, match=next(iter(rule))):
        AlarmRules(**rule)
