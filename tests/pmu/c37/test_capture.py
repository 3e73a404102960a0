import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward.errors import GridwardError, InvalidInputError, NotFoundError, TooLargeError
from gridward.pmu.c37 import capture
from gridward.pmu.c37.capture import decode_capture, read_capture
from gridward.pmu.c37.frames import Kind, pack
from tests.support.c37 import (
    EPOCH_S,
    configuration_bytes,
    damaged,
    data_frame,
    data_frames,
    names_of,
    one_pmu,
)

START = configuration_bytes(one_pmu())
NAN = complex(np.nan, np.nan)


def test_frames_are_put_in_order_once_each_and_zero_stays_zero(tmp_path):
    others = pack(Kind.HEADER, 1, b"hello") + pack(Kind.COMMAND, 1, b"\0\2")
    before = data_frame(-1)
    path = tmp_path / "a.c37"
    path.write_bytes(before + START + data_frames([0, 2, 1]) + others + START + data_frame(2, 9))
    recording = read_capture(path)
    assert recording.time_s - EPOCH_S == pytest.approx([0, 0.02, 0.04], abs=1e-6)
    assert recording.phasors[:, 0].tolist() == [0, 1, 2]


def test_channels_keep_their_names_through_a_change_of_configuration():
    changed = configuration_bytes(one_pmu(names="WV"))
    recording = decode_capture(START + data_frame(0, 1) + changed + data_frame(1, 2, 3))
    assert names_of(recording) == ["A:V", "A:W"]
    np.testing.assert_equal(recording.phasors, [[1, NAN], [3, 2]])


def test_a_second_configuration_does_not_undo_the_third():
    third = configuration_bytes(one_pmu(names=["a name too long for CFG-2"]), Kind.CONFIG_3)
    recording = decode_capture(third + data_frame(0) + START + data_frame(1))
    assert names_of(recording) == ["A:a name too long for CFG-2"]


def test_streams_in_one_capture_share_their_instants():
    other = configuration_bytes(one_pmu(), id_code=2) + data_frame(1, 5, id_code=2)
    recording = decode_capture(START + data_frame(0) + other + data_frame(1))
    assert names_of(recording) == ["1/A:V", "2/A:V"]
    np.testing.assert_equal(recording.phasors, [[0, NAN], [1, 5]])


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (data_frame(1)[:-3], "cut short"),
        (data_frame(1)[:1], "cut short"),
        (damaged(data_frame(1)), "checksum"),
        (b"time,volts\n", "no C37.118 frame"),
        (data_frame(1, 2, 3), "does not fit"),
        (pack(Kind.CONFIG_2, 1, b"\0\0\0\1\0\1"), "shorter"),
    ],
)
def test_damage_is_refused_with_its_offset(tmp_path, tail, cause):
    sound = START + data_frame(0)
    (tmp_path / "a.c37").write_bytes(sound + tail)
    with pytest.raises(InvalidInputError, match=f"a.c37: at byte {len(sound)}, .*{cause}"):
        read_capture(tmp_path / "a.c37")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "no data"), (START, "no data"), (data_frame(0), "no data"), (b"\n\r\r\n", "packet")],
)
def test_what_holds_no_stream_is_refused(data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        decode_capture(data)


def test_limits_and_a_missing_file(tmp_path, monkeypatch):
    path = tmp_path / "a.c37"
    with pytest.raises(NotFoundError):
        read_capture(path)
    with path.open("wb") as file:
        file.truncate(capture.MOST_CAPTURE_BYTES + 1)
    with pytest.raises(TooLargeError):
        read_capture(path)
    monkeypatch.setattr(capture, "MOST_PHASORS", 2)
    with pytest.raises(TooLargeError):
        decode_capture(START + data_frames(range(3)))


STAMPS = st.integers(0, 2**32 - 1)
PIECES = st.one_of(
    st.sampled_from([START, configuration_bytes(one_pmu(rate=-7), Kind.CONFIG_3)]),
    st.builds(pack, st.just(Kind.DATA), st.just(1), st.binary(min_size=14, max_size=14), STAMPS),
    st.builds(pack, st.sampled_from(Kind), st.integers(1, 2), st.binary(), STAMPS, STAMPS),
    st.binary(max_size=5),
)


@given(st.lists(PIECES, max_size=5))
def test_any_bytes_give_a_recording_or_our_own_error(pieces):
    try:
        recording = decode_capture(START + data_frame(0) + b"".join(pieces))
    except GridwardError:
        return
    assert (np.diff(recording.time_s) > 0).all()
