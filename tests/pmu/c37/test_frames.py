from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyc37.frame import CommandFrame

from gridward.pmu.c37 import frames
from gridward.pmu.c37.frames import Command, Kind, Splitter, pack
from tests.support.c37 import damaged, data_frame

FRAMES = [data_frame(tick) for tick in range(8)]


def split(data, cuts=()):
    splitter, found, bad = Splitter(), [], 0
    for start, stop in pairwise([0, *sorted(cuts), len(data)]):
        more, more_bad = splitter.feed(data[start:stop])
        found, bad = found + more, bad + more_bad
    return found, bad


def test_a_command_is_byte_for_byte_that_of_pyc37():
    theirs = CommandFrame(7734, "start", soc=1_149_591_600, frasec=770_000).convert2bytes()
    assert pack(Kind.COMMAND, 7734, Command.START.to_bytes(2), 1_149_591_600, 770_000) == theirs


@given(st.lists(st.binary(max_size=40), max_size=6), st.lists(st.integers(0, 300)))
def test_frames_come_back_however_the_reads_cut_them(bodies, cuts):
    sent = [pack(Kind.DATA, 1, body) for body in bodies]
    assert split(b"".join(sent), cuts) == (sent, 0)


@pytest.mark.parametrize("offset", range(len(FRAMES[0])))
@pytest.mark.parametrize("cuts", [(), range(300)], ids=["whole", "bytewise"])
def test_damage_to_any_byte_costs_that_frame_alone(offset, cuts):
    found, bad = split(b"".join([*FRAMES[:3], damaged(FRAMES[3], offset), *FRAMES[4:]]), cuts)
    assert found == FRAMES[:3] + FRAMES[4:]
    assert bad == 1 or (offset == 3 and bad == 2)


def test_each_of_several_bad_checksums_is_counted():
    assert split(b"".join([*map(damaged, FRAMES[:3]), FRAMES[3]])) == ([FRAMES[3]], 3)


NOISE = st.lists(st.sampled_from([b"\xaa", b"\xaa\x01", b"\xaa\x31\xff", b"\x00", b"\x20", b"x"]))


@given(NOISE, st.integers(0, 4), st.lists(st.integers(0, 300), max_size=4))
def test_the_stream_is_found_again_after_noise(noise, place, cuts):
    data = b"".join([*FRAMES[:place], *noise, *FRAMES[place:]])
    assert split(data, cuts)[0] == FRAMES


def test_a_flood_of_false_starts_costs_linear_work(monkeypatch):
    checked = []
    monkeypatch.setattr(frames, "is_intact", lambda frame: checked.append(len(frame)))
    flood = b"\xaa\x01\xff\xff" * 2**18
    split(flood, range(0, len(flood), 2**16))
    assert 0 < sum(checked) < 100 * len(flood)
