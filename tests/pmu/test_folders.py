import numpy as np
import pytest

from gridward.errors import InvalidInputError
from gridward.pmu.files import read_recording


def export(path, volts, frames, rate_hz=30, digits=6):
    rows = (f"{1.8e9 + it / rate_hz:.{digits}f},{volts + it},{it}" for it in frames)
    path.write_text("\n".join(["Time,V Mag (V),V Ang (deg)", *rows]))


def test_a_file_for_each_pmu_gives_one_recording(tmp_path):
    export(tmp_path / "oak.csv", 1000, range(20))
    export(tmp_path / "elm.CSV", 2000, range(5, 25), digits=3)
    (tmp_path / "map.toml").write_text("not a recording")
    found = read_recording(tmp_path)
    assert [(it.name, it.station) for it in found.channels] == [("elm/V", "elm"), ("oak/V", "oak")]
    assert len(found) == 25
    np.testing.assert_allclose(
        abs(found.phasors[[4, 5, 20]]), [[np.nan, 1004], [2005, 1005], [2020, np.nan]], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"frames": range(40, 60)}, "elm.csv starts after oak.csv has ended"),
        ({"frames": range(40), "rate_hz": 60}, "differ: elm.csv has 60"),
    ],
)
def test_files_that_do_not_share_their_times_are_refused(tmp_path, other, message):
    export(tmp_path / "oak.csv", 1000, range(20))
    export(tmp_path / "elm.csv", 2000, **other)
    with pytest.raises(InvalidInputError, match=message):
        read_recording(tmp_path)
