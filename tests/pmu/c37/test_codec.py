import cmath
import math
import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridward.errors import GridwardError, InvalidInputError
from gridward.pmu.c37.configuration import Configuration, Format, Phasor, Pmu
from gridward.pmu.c37.configuration_frames import ConfigurationReader, pack_configuration
from gridward.pmu.c37.decoding import Decoder, absent_frame
from gridward.pmu.c37.frames import Kind, body_of, pack
from gridward.pmu.recording import Phase
from tests.support.c37 import EPOCH_S, configuration_bytes, data_frame, one_pmu

NAMES = st.text("aZ 9:é変", max_size=12).map(str.strip)
PHASORS = st.builds(
    Phasor,
    NAMES,
    st.booleans(),
    st.sampled_from(Phase),
    st.floats(0.125, 64, width=32),
    st.floats(-3, 3, width=32),
)
PMUS = st.builds(
    Pmu,
    NAMES,
    st.integers(0, 65_535),
    st.integers(0, 15).map(Format),
    st.lists(PHASORS, max_size=3).map(tuple),
    st.integers(0, 2),
    st.integers(0, 2),
    st.sampled_from([50, 60]),
    st.integers(0, 65_535),
)
CONFIGURATIONS = st.builds(
    Configuration,
    st.integers(1, 2**24 - 1),
    st.integers(-100, 240).filter(bool),
    st.lists(PMUS, min_size=1, max_size=3).map(tuple),
)


def read(frames):
    reader = ConfigurationReader()
    *unfinished, configuration = map(reader.read, frames)
    assert not any(unfinished)
    return configuration


def decode_one(form, phasor, numbers):
    configuration = Configuration(1, 1, (Pmu("A", 1, Format(form), (phasor,)),))
    return Decoder([configuration]).decode(pack(Kind.DATA, 1, bytes(2) + numbers + bytes(4)))[0, 0]


@settings(max_examples=60)
@given(CONFIGURATIONS, st.integers(30, 400))
def test_a_third_configuration_comes_back_from_its_fragments(configuration, most_bytes):
    frames = pack_configuration(configuration, Kind.CONFIG_3, 1, most_bytes=most_bytes)
    assert max(map(len, frames)) <= most_bytes
    assert read(frames) == configuration


@pytest.mark.parametrize("kind", [Kind.CONFIG_1, Kind.CONFIG_2])
def test_the_older_configurations_come_back(kind):
    pmu = Pmu("North", 4, Format.POLAR, (Phasor("V"), Phasor("I", True)), 2, 1, 50, 9)
    back = read(pack_configuration(Configuration(1000, -5, (pmu,)), kind, 1))
    assert [it.scale for it in back.pmus[0].phasors] == pytest.approx([1, 1])
    assert replace(back.pmus[0], phasors=pmu.phasors) == pmu
    assert [(it.name, it.unit) for it in back.channels] == [("North:V", "V"), ("North:I", "A")]
    assert back.period_s == 5


def test_a_missing_fragment_is_an_error():
    first, _, *rest = pack_configuration(one_pmu(), Kind.CONFIG_3, 1, most_bytes=40)
    with pytest.raises(InvalidInputError, match="fragment"):
        read([first, *rest])


def test_repeated_names_are_made_unique():
    channels = one_pmu(names=["V", "V", "V#2", "V"]).channels
    assert [it.name for it in channels] == ["A:V", "A:V#2", "A:V#2#2", "A:V#3"]


def block(pmu, rng):
    """Its bytes, and what they mean, a value at a time."""
    data, values = bytes(2), []
    is_polar = Format.POLAR in pmu.format
    for phasor in pmu.phasors:
        if Format.FLOAT_PHASORS in pmu.format:
            first, second = rng.uniform(0, 1e5), rng.uniform(-3, 3)
            data += struct.pack(">ff", first, second)
        else:
            first = rng.integers(0, 65_536) if is_polar else rng.integers(-32_767, 32_768)
            second = rng.integers(-31_416, 31_417)
            data += struct.pack(">Hh" if is_polar else ">hh", first, second)
            second /= 1e4 if is_polar else 1
        value = cmath.rect(first, second) if is_polar else complex(first, second)
        values.append(value * cmath.rect(phasor.scale, -phasor.angle_offset_rad))
    data += rng.bytes(8 if Format.FLOAT_FREQUENCY in pmu.format else 4)
    data += rng.bytes(pmu.analog_count * (4 if Format.FLOAT_ANALOGS in pmu.format else 2))
    return data + rng.bytes(2 * pmu.digital_words), values


@settings(max_examples=60)
@given(st.lists(CONFIGURATIONS, min_size=1, max_size=3))
def test_streams_of_any_formats_are_decoded_side_by_side(configurations):
    rng, rows, expected = np.random.default_rng(0), b"", []
    for configuration in configurations * 2:
        blocks = [block(pmu, rng) for pmu in configuration.pmus]
        rows += pack(Kind.DATA, 1, b"".join(data for data, _ in blocks))
        expected += [value for _, values in blocks for value in values]
    decoder = Decoder(configurations)
    assert decoder.decode(rows).ravel() == pytest.approx(expected, rel=1e-5)
    assert np.isnan(decoder.decode(b"".join(map(absent_frame, configurations)))).all()


@pytest.mark.parametrize(
    ("stat", "time_quality", "is_sound"),
    [
        pytest.param(0x4000, 0, False, id="device error"),
        pytest.param(0x8000, 0, False, id="test mode or absent"),
        pytest.param(0xC000, 0, False, id="do not use"),
        pytest.param(0x2000, 0, False, id="out of sync"),
        pytest.param(0x1000, 0, False, id="sorted by arrival"),
        pytest.param(0x0010, 0, False, id="unlocked for 10 s"),
        pytest.param(0x0020, 0, False, id="unlocked for 100 s"),
        pytest.param(4 << 6, 0, False, id="within 100 us"),
        pytest.param(7 << 6, 0, False, id="time error unknown"),
        pytest.param(0, 0x06, False, id="message within 100 us"),
        pytest.param(0, 0x0F, False, id="clock failure"),
        pytest.param(3 << 6, 0x05, True, id="within 10 us"),
        pytest.param(0x0807, 0, True, id="trigger"),
        pytest.param(0x0600, 0, True, id="change coming, and modified"),
        pytest.param(0, 0x70, True, id="leap second flags"),
    ],
)
def test_quality(stat, time_quality, is_sound):
    frame = data_frame(1, 5j, stat=stat, time_quality=time_quality)
    values = Decoder([one_pmu()]).decode(data_frame(0, 7) + frame)[:, 0]
    np.testing.assert_equal(values, np.array([7, 5j if is_sound else complex(np.nan, np.nan)]))
    assert one_pmu().time_s(frame) == pytest.approx(EPOCH_S + 0.02, abs=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("form", "numbers"),
    [
        (0, struct.pack(">hh", -32_768, -32_768)),
        (1, struct.pack(">Hh", 100, -32_768)),
        (2, struct.pack(">ff", 1, math.nan)),
        (2, struct.pack(">ff", math.inf, 1)),
        (3, struct.pack(">ff", 1, math.inf)),
        (3, struct.pack(">ff", math.nan, math.nan)),
    ],
)
def test_fill_values_are_missing(form, numbers):
    assert np.isnan(abs(decode_one(form, Phasor("V"), numbers)))


def test_a_polar_magnitude_that_looks_like_the_fill_value_is_a_value():
    assert decode_one(1, Phasor("V"), struct.pack(">Hh", 32_768, 0)) == 32_768


def test_a_scale_of_zero_never_gives_zero_volts():
    assert np.isnan(decode_one(0, Phasor("V", scale=0), struct.pack(">hh", 5, 5)))
    unset = Pmu("A", 1, Format.FLOAT_PHASORS, (Phasor("V", scale=0),))
    assert read(pack_configuration(Configuration(1_000_000, 50, (unset,)), Kind.CONFIG_3, 1)) == (
        one_pmu()
    )


@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from([Kind.CONFIG_2, Kind.CONFIG_3]),
    st.lists(st.tuples(st.integers(0, 110), st.binary(max_size=4), st.integers(0, 4)), max_size=3),
    st.binary(min_size=1, max_size=30),
)
def test_any_configuration_and_data_give_values_or_our_own_error(kind, edits, noise):
    body = bytearray(body_of(configuration_bytes(one_pmu(names="VW"), kind)))
    for place, new, old_bytes in edits:
        body[place : place + (len(new) if old_bytes % 2 else old_bytes)] = new
    try:
        configuration = ConfigurationReader().read(pack(kind, 1, bytes(body)))
    except GridwardError:
        return
    if configuration:
        row = (noise * configuration.frame_bytes)[: configuration.frame_bytes]
        values = Decoder([configuration]).decode(row)
        assert values.shape == (1, len(configuration.channels))
        assert not np.isinf(values).any()
