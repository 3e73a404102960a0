from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward.errors import GridwardError, InvalidInputError, NotFoundError
from gridward.pmu.channel_map import ChannelMap
from gridward.pmu.readings import Role
from gridward.pmu.ties import Tie
from tests.support.exports import ELAPSED_S, HALVES, PHASORS, TIME_S, assert_is_the_recording, read

# In secondary volts and radians, five hours behind UTC.
CFG = """Estação,PDC,2013
5,4A,1D
1,Ré:V1,+m,,V,0.001,0,0,-1e9,1e9,2000,1,S
2,Ré:V1,+a,,rad,0.000001,0,0,-1e9,1e9,2000,1,S
3,Ré:I1 Mag,,,A,0.001,0,0,-1e9,1e9,1,1,P
4,Ré:I1 Ang,,,deg,0.001,0,0,-1e9,1e9,1,1,P
1,Ré:DTVLD,SF,,0
60
1
30,45
25/03/2024,08:59:59.000000
25/03/2024,08:59:59.000000
ASCII
1
-5,-5
0,0
""".replace("\n", "\r\n")
STORED = HALVES * [1e3 / 2000, 1e6 * np.pi / 180, 1e3, 1e3]


def data(kind, elapsed_s=ELAPSED_S, invalid=()):
    stamps, flags = np.round(elapsed_s * 1e6).astype(int), np.isin(range(45), invalid).astype(int)
    rows = list(zip(range(1, 46), stamps, STORED, flags, strict=True))
    if kind == "ASCII":
        lines = [f"{n},{at},{','.join(map(str, it))},{flag}\r\n" for n, at, it, flag in rows]
        return "".join(lines).encode()
    return np.array(rows, "<u4,<u4,(4,)<f4,<u2").tobytes()


def as_pair(folder, content, cfg=CFG):
    (folder / "a.DAT").write_bytes(content)
    return read(folder, cfg.encode("latin-1"), "a.CFG")


def combined(kind):
    cfg = CFG.replace("ASCII", kind)
    text = f"--- file type: CFG ---\r\n{cfg}--- file type: DAT {kind} ---\r\n"
    return text.encode("latin-1") + data(kind).removesuffix(b"\r\n")


@pytest.mark.parametrize("kind", ["ASCII", "FLOAT32"])
def test_magnitudes_and_angles_become_primary_phasors(tmp_path, kind):
    recording = as_pair(tmp_path, data(kind), CFG.replace("ASCII", kind))
    assert_is_the_recording(recording)
    assert [(it.name, it.unit) for it in recording.channels] == [("Ré:V1", "V"), ("Ré:I1", "A")]
    assert_is_the_recording(read(tmp_path, combined(kind), "a.cff"))


def test_gaps_and_invalid_data_are_kept_as_such(tmp_path):
    lost_s = 2.0 * (np.arange(45) >= 20)
    expected = np.where(np.arange(45)[:, None] == 3, np.nan, PHASORS)
    recording = as_pair(tmp_path, data("ASCII", ELAPSED_S + lost_s, invalid=[3]))
    assert_is_the_recording(recording, TIME_S + lost_s, expected)


def test_oscillography_is_named_and_cannot_be_assessed(tmp_path):
    cfg = CFG.replace("V1,+m", "VA,A").replace("V1,+a,,rad", "VB,B,,V")
    cfg = cfg.replace("I1 Mag", "IA").replace("I1 Ang,,,deg", "IB,,,A")
    recording = as_pair(tmp_path, data("ASCII"), cfg)
    assert (len(recording), recording.channels) == (45, ())
    assert recording.other_channels == ("Ré:VA", "Ré:VB", "Ré:IA", "Ré:IB")
    with pytest.raises(InvalidInputError, match="oscillography cannot be assessed"):
        ChannelMap((Tie(Role.VOLTAGE, 1, channel="Ré:VA"),)).apply(recording)


@pytest.mark.parametrize(
    ("cfg", "content", "message"),
    [
        (CFG.replace("ASCII", "FLOAT32"), data("FLOAT32")[:-9], "byte 1,161, after 44 of 45"),
        (CFG, data("ASCII")[:-20], "line 45 of its data"),
        (CFG.replace("30,45", "30,9999999999"), data("ASCII"), "45 of 9,999,999,999"),
        (CFG.replace("4A", "4000000000A"), data("ASCII"), "limit"),
        (CFG.replace("0.000001", "x"), data("ASCII"), "line 4 of its configuration"),
    ],
    ids=range(5),
)
def test_damage_is_refused_with_its_place(tmp_path, cfg, content, message):
    with pytest.raises(GridwardError, match=message):
        as_pair(tmp_path, content, cfg)


def test_a_missing_data_file_is_named(tmp_path):
    with pytest.raises(NotFoundError, match=r"a\.dat"):
        read(tmp_path, CFG, "a.cfg")


@given(
    st.sampled_from([combined("ASCII"), combined("FLOAT32")]),
    st.lists(
        st.tuples(st.integers(0, 500), st.integers(0, 6), st.text(",\n-.09eAD\xff", max_size=4)),
        max_size=3,
    ),
)
def test_any_bytes_give_a_recording_or_a_message(tmp_path_factory, content, edits):
    for at, length, typed in edits:
        content = content[:at] + typed.encode("latin-1") + content[at + length :]
    with suppress(GridwardError):
        recording = read(tmp_path_factory.getbasetemp(), content, "a.cff")
        assert recording.phasors.shape == (len(recording), len(recording.channels))
        assert (np.diff(recording.time_s) > 0).all()
