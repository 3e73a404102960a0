import gzip
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward.errors import GridwardError, InvalidInputError, TooLargeError
from gridward.pmu.files import csv_table, read_recording
from gridward.pmu.recording import Quantity
from tests.support.exports import (
    ANGLES_DEG,
    ELAPSED_S,
    HALVES,
    ISO,
    NAMES,
    PHASORS,
    SIZES,
    STAMPS,
    TIME_S,
    assert_is_the_recording,
    read,
    spelt,
    table,
    wide,
)

CLEAN = wide()
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
COMMAS = re.sub(r"\.(?=\d)", ",", CLEAN.replace(",", ";"))
RADIANS = HALVES * [1, np.pi / 180, 1, np.pi / 180]
RECTANGULAR = PHASORS.view(float)
SOC = TIME_S.astype(int)
BY_PMU = [
    [time, pmu, *HALVES[row, 2 * at : 2 * at + 2]]
    for row, time in enumerate(ISO)
    for at, pmu in enumerate(["North", "South"])
]
TAGS = ["GPA_OAK-PM1:V", "GPA_OAK-PA1:VH", "GPA_OAK-PM2:I", "GPA_OAK-PA2:IH"]
BY_SIGNAL = [
    [tag, time, HALVES[row, at]] for at, tag in enumerate(TAGS) for row, time in enumerate(ISO)
]


@pytest.fixture(params=[2**20, 300], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(csv_table, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(csv_table, "_BLOCK_BYTES_A_COLUMN", 1)


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": COMMAS,
    "thousands": re.sub(r";132(\d{3})", r";132.\1", COMMAS),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.upper(),
    "titles": "PMU export\n\nFrom,2024-03-25 13:59:59,2024-03-25 14:00:01\nRate,30,,,\n" + CLEAN,
    "empty rows": HEADER + "\n" + "\n,,,,\n  \n".join(LINES) + "\nExported 45 rows\n",
    "units row": HEADER + "UTC,V,deg,A,deg\n" + BODY,
    "stations above": ",Oak,,Elm,\nTime,Mag,Ang,Mag,Ang\n" + BODY,
    "types and descriptions": HEADER + "T,VPM,VPA,IPM,IPA\ns,V,DEG,A,DEG\nTime,a,b,c,d\n" + BODY,
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "unsorted and repeated": HEADER + "".join(LINES[::-1] + LINES[3:9]),
    "joined files": HEADER + "".join(LINES[:20]) + HEADER + "".join(LINES[20:]),
    "latin-1": CLEAN.replace("Ang", "Ang [°]").encode("latin-1"),
    "comments": "# site: Oak, bay 2\n" * 500 + CLEAN,
    "row numbers": wide(id=range(45), Time=ISO),
    "notes": wide(Time=ISO, Comment=['"a, b\nc"'] * 45),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_however_it_was_saved_it_is_the_same_recording(tmp_path, blocks, content):
    assert_is_the_recording(read(tmp_path, content))


@pytest.mark.parametrize(
    "columns",
    [
        {"Time": spelt("%Y-%m-%dT%H:%M:%S.%fZ")},
        {"Time": spelt("%Y-%m-%dT%H:%M:%S.%f-05:00", -5)},
        {"Time": spelt("%Y-%m-%d %H:%M:%S.%f UTC+0530", 5.5)},
        {"Time": spelt("%d/%m/%Y %H:%M:%S.%f")},
        {"Time": spelt("%m/%d/%y %I:%M:%S.%f %p")},
        {"Time": spelt("%m/%d/%y\u00a0%I:%M:%S.%f\u202f%p")},
        {"Time": spelt("%d.%m.%Y %H:%M:%S.%f CET", 1)},
        {"Time": spelt("%Y/%m/%d %H:%M:%S:%f")},
        {"Time": spelt("%d-%b-%y %H:%M:%S.%f")},
        {"Time": spelt('"%B %d, %Y %H:%M:%S.%f"')},
        {"Time": spelt("%a %b %d %H:%M:%S.%f %Y")},
        {"Time": spelt("%Y%m%d%H%M%S.%f")},
        {"Date": spelt("%m/%d/%Y"), "Time": spelt("%H:%M:%S.%f")},
        {"Time": spelt("%Y-%m-%d %H:%M:%S"), "ms": np.round(ELAPSED_S % 1 * 1e3)},
        {"ts_local": spelt("%Y-%m-%d %H:%M:%S.%f", 2), "ts": ISO},
        {"Time": TIME_S},
        {"epoch": np.round(TIME_S * 1e3).astype(int)},
        {"t": np.round(TIME_S * 1e6).astype(int)},
        {"": np.round(TIME_S * 1e9).astype(int)},
        {"Ticks": np.round(TIME_S * 1e7).astype(int) + 621_355_968 * 10**9},
        {"Time": TIME_S / 86_400 + 25_569},
        {"SOC": SOC, "FRACSEC": np.round(ELAPSED_S % 1 * 1e6)},
        {"SOC": SOC, "FRACSEC": np.round(ELAPSED_S % 1 * 16_777_215) + 2**24},
        {
            name: spelt(code)
            for name, code in zip(
                ["Year", "Month", "Day", "Hour", "Minute", "Second"],
                ["%Y", "%m", "%d", "%H", "%M", "%S.%f"],
                strict=True,
            )
        },
    ],
    ids=lambda it: str([values[1] for values in it.values()]),
)
def test_each_spelling_of_time_gives_the_same_instants(tmp_path, columns):
    assert_is_the_recording(read(tmp_path, wide(**columns)))


@pytest.mark.parametrize(
    "columns", [{"t": ELAPSED_S}, {"": ELAPSED_S}, {"Time (ms)": ELAPSED_S * 1e3}]
)
def test_times_may_count_from_the_start(tmp_path, columns):
    assert_is_the_recording(read(tmp_path, wide(**columns)), ELAPSED_S)


def test_times_of_day_run_on_past_midnight(tmp_path, blocks):
    recording = read(tmp_path, wide(Time=spelt("%H:%M:%S.%f", 10)))
    assert_is_the_recording(recording, 86_399 + ELAPSED_S)


def test_a_file_may_start_with_missing_values(tmp_path):
    is_lost = np.arange(45)[:, None] < 30
    recording = read(tmp_path, wide(values=np.where(is_lost, np.nan, HALVES), t=ELAPSED_S))
    assert_is_the_recording(recording, ELAPSED_S, np.where(is_lost, np.nan, PHASORS))


def test_a_column_called_phase_may_name_the_phase(tmp_path):
    rows = [[time, {"North": "A", "South": "B"}[pmu], *rest] for time, pmu, *rest in BY_PMU]
    assert_is_the_recording(read(tmp_path, table(["time", "phase", "magnitude", "angle"], rows)))


def test_a_time_zone_moves_only_dates_that_name_none(tmp_path):
    local = wide(Time=spelt("%Y-%m-%d %H:%M:%S.%f", -5))
    for content in (local, wide(Time=TIME_S)):
        assert_is_the_recording(read(tmp_path, content, time_zone="America/Chicago"))
    with pytest.raises(InvalidInputError, match="ambiguous"):
        read(tmp_path, wide(Time=spelt("2024-11-03 01:%M:%S.%f")), time_zone="America/Chicago")


@pytest.mark.parametrize(("pattern", "day"), [("%d/%m", 5), ("%m/%d", 5), ("%m/%d", 12)])
def test_a_night_settles_the_order_of_day_and_month(tmp_path, blocks, pattern, day):
    hours = 24 * (day - 25) + 10
    recording = read(tmp_path, wide(Time=spelt(pattern + "/%Y %H:%M:%S.%f", hours)))
    assert_is_the_recording(recording, TIME_S + 3600 * hours)


@pytest.mark.parametrize(
    ("content", "message", "option", "time_s", "phasors"),
    [
        (
            wide(Time=spelt("%d/%m/%Y %H:%M:%S.%f", -480)),
            "05/03/2024 is ambiguous.*--date-order",
            {"date_order": "day-first"},
            TIME_S - 480 * 3600,
            PHASORS,
        ),
        (wide(t=ELAPSED_S * 1e3), "--time-unit", {"time_unit": "ms"}, ELAPSED_S, PHASORS),
        (
            wide(values=HALVES * [1, 0.01, 1, 0.01]),
            "unit of the angles is ambiguous.*`angle_unit`",
            {"angle_unit": "degrees"},
            TIME_S,
            SIZES * np.exp(0.01j * np.radians(ANGLES_DEG)),
        ),
        (
            wide(Time=spelt("%Y-%m-%d %H:%M:%S")),
            "too coarse.*--rate-hz",
            {"rate_hz": 30},
            TIME_S[0] + np.arange(45) / 30,
            PHASORS,
        ),
        (wide(Packet=range(45)), "--rate-hz", {"rate_hz": 50}, np.arange(45) / 50, PHASORS),
        (
            wide(Time=ISO, Quality=[3] * 45),
            "--good-quality",
            {"good_quality": "3"},
            TIME_S,
            PHASORS,
        ),
        (wide(Time=ISO, Status=["Gut"] * 45), "'gut'", {"good_quality": "Gut"}, TIME_S, PHASORS),
        (
            wide(SOC=SOC, FRACSEC=np.round(ELAPSED_S % 1 * 3000)),
            "--time-base",
            {"time_base": 3000},
            TIME_S,
            PHASORS,
        ),
    ],
    ids=lambda it: str(it) if isinstance(it, dict) else "",
)
def test_what_is_ambiguous_is_named_with_its_option(
    tmp_path, content, message, option, time_s, phasors
):
    with pytest.raises(InvalidInputError, match=message):
        read(tmp_path, content)
    assert_is_the_recording(read(tmp_path, content, **option), time_s, phasors)


@pytest.mark.parametrize(
    ("header", "values", "names"),
    [
        ("VoltageMag,VoltageAng,CurrentMag,CurrentAng", HALVES, "Voltage,Current"),
        ("VALPM:Magnitude,VALPM:Angle,IALPM:Magnitude,IALPM:Angle", HALVES, "VALPM,IALPM"),
        ("L1MAG,L1ANG,C1MAG,C1ANG", HALVES, "L1,C1"),
        ("Vmag,Vang,Imag,Iang", HALVES, "V,I"),
        ("Va_Mag,Va_Deg,Ia_Mag,Ia_Deg", HALVES, "Va,Ia"),
        ("va1_m,va1_a,ia1_m,ia1_a", RADIANS, "va1,ia1"),
        ("vm_pu_4,va_deg_4,im_pu_4,ia_deg_4", HALVES, "v_4,i_4"),
        ("vm_pu,va_degree,im_ka,ia_degree", HALVES, "v,i"),
        ("Orange.VPM,Orange.VPA,Orange.IPM,Orange.IPA", HALVES, "Orange.V,Orange.I"),
        ("R1-PM1:V,R1-PA1:VH,R1-PM4:I,R1-PA4:IH", HALVES, "R1-PM1:V,R1-PM4:I"),
        ("[1] K-PM1:V,[2] K-PA1:VH,[3] K-PM2:I,[4] K-PA2:IH", HALVES, "K-PM1:V,K-PM2:I"),
        ("K-B1:ABBV,K-B1:ABBVH,K-L2:ABBI,K-L2:ABBIH", HALVES, "K-B1:ABBV,K-L2:ABBI"),
        ("OAK.VPHM,OAK.VPHA,OAK.IPHM,OAK.IPHA", HALVES, "OAK.VPH,OAK.IPH"),
        ("V [kV],V [rad],I [A],I [rad]", RADIANS, "V,I"),
        ("VA,VA Angle,IA,IA Angle", HALVES, "VA,IA"),
        ("Voltage,Angle,Current,Angle", HALVES, "Voltage,Current"),
        ("V_bus1,Angle_bus1,I_1 rms,I_1 phase", HALVES, "V_bus1,I_1"),
        ("Vm (V L-N) 4,Va (deg) 4,Im [A rms] 4,Ia [-] 4", HALVES, "V 4,I 4"),
        ("V mag Oak 230 kV,V ang Oak 230 kV,I mag,I ang", HALVES, "V Oak 230 kV,I"),
        ("|V|,∠V,|I|,∠I", HALVES, "V,I"),
        ("Real Voltage,Imag. Voltage,Real Current,Imag. Current", RECTANGULAR, "Voltage,Current"),
        ("V_re,V_im,Ir,Ii", RECTANGULAR, "V,I"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_the_halves_of_phasors_are_paired_by_name(tmp_path, header, values, names):
    recording = read(tmp_path, wide(header.split(","), values))
    assert_is_the_recording(recording)
    assert [it.name for it in recording.channels] == names.split(",")
    assert [it.quantity for it in recording.channels] == [Quantity.VOLTAGE, Quantity.CURRENT]


@pytest.mark.parametrize("turn", [360, 2 * np.pi])
@pytest.mark.parametrize("turns_a_frame", [0, 1.5])
def test_three_phases_show_the_unit_of_angles_that_never_wrap(tmp_path, turn, turns_a_frame):
    turns = np.array([0.001, -1 / 3, 1 / 3]) + np.arange(45)[:, None] * turns_a_frame
    values = np.stack([np.ones((45, 3)), turns * turn], axis=-1).reshape(45, 6)
    names = [f"V{phase}_{half}" for phase in "ABC" for half in ("mag", "ang")]
    recording = read(tmp_path, wide(names, values))
    assert recording.phasors == pytest.approx(np.exp(2j * np.pi * turns), abs=1e-4)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_row_for_each_pmu(tmp_path, blocks, order):
    rows = [[it[0][:-2] + "33", *it[1:]] if it[1] == "South" else it for it in BY_PMU][order]
    recording = read(tmp_path, table(["time", "PMU name", "V mag (kV)", "V ang"], rows))
    assert_is_the_recording(recording, phasors=PHASORS[:, order])
    assert [(it.name, it.station, it.unit) for it in recording.channels[order]] == [
        ("North:V", "North", "kV"),
        ("South:V", "South", "kV"),
    ]


def test_a_pmu_typed_in_two_ways_is_one(tmp_path):
    content = table(["time", "pmu", "vm", "va"], BY_PMU).replace("North", "Oak Hill")
    assert_is_the_recording(read(tmp_path, content.replace("Oak Hill", "OAK\u00a0HILL", 3)))


@pytest.mark.parametrize(
    "header", ["_time,_value,_field,_measurement", "timestamp,data,measurand,component"]
)
def test_a_signal_may_be_named_by_several_columns(tmp_path, header):
    rows = [
        [time, HALVES[row, 2 * at + half], field, pmu]
        for at, pmu in enumerate(["North", "South"])
        for half, field in enumerate(["v_mag", "v_ang"])
        for row, time in enumerate(ISO)
    ]
    assert_is_the_recording(read(tmp_path, table(header.split(","), rows)))


def test_a_row_for_each_signal(tmp_path, blocks):
    rows = [[*it, "Good"] for it in BY_SIGNAL] + [["GPA_OAK-FQ", it, 60, "Good"] for it in ISO]
    rows += [["GPA_OAK-SF", it, 0x8000 * (at == 9), "Good"] for at, it in enumerate(ISO)]
    rows[3][3], rows[45 + 5][2] = "Questionable", "I/O Timeout"
    del rows[90 + 7]
    recording = read(tmp_path, table(["Tag", "Timestamp", "Value", "Status"], rows))
    expected = PHASORS.copy()
    expected[[3, 5, 7, 9, 9], [0, 0, 1, 0, 1]] = np.nan
    assert_is_the_recording(recording, phasors=expected)
    assert recording.other_channels == ("GPA_OAK-FQ",)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("STAT", 2048, 32768),
        ("Status", "0x0800", "0x2000"),
        ("Status", "0000", "8000"),
        ("Status word", "00 00", "C0 00"),
        ("Quality", 192, 0),
        ("Data quality", 0, 1),
        ("quality", "Good", "Bad"),
        ("DATA_PRESENT", 1, 0),
        ("is_valid", True, False),
    ],
)
def test_a_bad_status_leaves_its_frame_out(tmp_path, name, good, bad):
    flags = [bad if it == 4 else good for it in range(45)]
    expected = np.where(np.arange(45)[:, None] == 4, np.nan, PHASORS)
    assert_is_the_recording(read(tmp_path, wide(Time=ISO, **{name: flags})), phasors=expected)


def test_a_status_is_only_about_its_own_pmu(tmp_path):
    names = [f"{pmu}_V_{half}" for pmu in ("PMU1", "PMU10") for half in ("mag", "ang")]
    content = wide(names, Time=ISO, PMU1_STAT=[0x8000] * 45, Breaker_status=["open"] * 45)
    assert_is_the_recording(read(tmp_path, content), phasors=PHASORS * [np.nan, 1])


def test_rows_that_disagree_give_no_value(tmp_path, blocks):
    recording = read(tmp_path, CLEAN + LINES[0].replace("132790", "66000"))
    assert np.isnan(recording.phasors).all(axis=1).tolist() == [True] + [False] * 44
    assert "disagree" in recording.notes[0]


def test_compressed_text(tmp_path):
    packed = gzip.compress(CLEAN.encode())
    assert_is_the_recording(read(tmp_path, packed, "a.csv.gz"))
    with pytest.raises(InvalidInputError, match="runcated"):
        read(tmp_path, packed[:-30], "a.csv.gz")


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("times", [STAMPS, ISO, TIME_S, np.round(TIME_S * 1e9).astype(int)])
def test_wide_parquet(tmp_path, times):
    content = parquet(**dict(zip(NAMES, HALVES.T, strict=True)), __index_level_0__=times)
    assert_is_the_recording(read(tmp_path, content, "a.parquet"))


def test_long_parquet(tmp_path):
    tags, times, values = zip(*BY_SIGNAL, strict=True)
    content = parquet(ts=times, signal=pa.array(tags).dictionary_encode(), value=values)
    assert_is_the_recording(read(tmp_path, content, "a.pq"))
    with pytest.raises(InvalidInputError, match=r"a\.parquet"):
        read(tmp_path, content[:-9], "a.parquet")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN[:-20], "line 46 has 3 cells"),
        (CLEAN.replace("\n", "\r\n\r\n")[:-24], "line 91 has 2 cells"),
        (CLEAN.replace(LINES[30], LINES[30][:-1]), "line 32 has 9 cells"),
        (CLEAN.replace("132835.5", "13x835.5"), "line 32, column 2: '13x835.5' is not a number"),
        (CLEAN.replace(ISO[30], "2024-13-45 14:00:00.0"), "line 32, column 1.*not a time"),
        (CLEAN.replace(ISO[30], ""), "line 32, column 1.*not a time"),
        (CLEAN[:1000] + "\0" * 99, "byte 1,000"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ('t,vm,va\n0,"1,234",20\n1,"999",20\n', "comma in 1,234 is ambiguous"),
        (HEADER, "no rows"),
        (BODY, "no header"),
        ("", "no rows"),
    ],
    ids=lambda it: it[-20:],
)
def test_damage_is_refused_with_its_place(tmp_path, blocks, content, message):
    with pytest.raises(InvalidInputError, match=f"export.csv: .*{message}"):
        read(tmp_path, content)


def test_oversized_files_are_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(9 * 2**30)
    with pytest.raises(TooLargeError, match="limit"):
        read_recording(tmp_path / "huge.csv")
    with pytest.raises(TooLargeError, match="line at byte"):
        read(tmp_path, CLEAN + "9" * 10**7)
    with pytest.raises(InvalidInputError, match="do not share their times"):
        read(tmp_path, table(["t", "pmu", "vm", "va"], [[it, it // 2, 1, 9] for it in range(9000)]))


SEEDS = [
    CLEAN[:600].encode(),
    COMMAS[:600].encode(),
    wide(Date=spelt("%m/%d/%y"), Time=spelt("%I:%M:%S.%f %p"), STAT=["0x0"] * 45)[:600].encode(),
    wide(SOC=SOC, FRACSEC=np.round(ELAPSED_S % 1 * 1e6))[:600].encode(),
    table(["time", "pmu", "vm", "va"], BY_PMU[:9]).encode(),
    table(["tag", "time", "value"], BY_SIGNAL[::15]).encode(),
    parquet(ts=STAMPS[:3], pmu=["a"] * 3, vm=[1.0] * 3, va=[9.0] * 3),
]
_TYPED = st.text(',;"\n\r .:-/+09eTZ#', max_size=4).map(str.encode) | st.binary(max_size=4)


@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.integers(0, 1300), st.integers(0, 30), _TYPED), max_size=4),
)
def test_any_bytes_give_a_recording_or_a_message(tmp_path_factory, content, edits):
    content = bytearray(content[: content.rfind(b"\n") + 1] if content[:4] != b"PAR1" else content)
    for at, length, typed in edits:
        content[at % len(content) : at % len(content) + length] = typed
    with suppress(GridwardError):
        recording = read(tmp_path_factory.getbasetemp(), bytes(content))
        assert recording.phasors.shape == (len(recording), len(recording.channels))
        assert (np.diff(recording.time_s) > 0).all()
