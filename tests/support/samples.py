"""Other people's files, which the project does not hold."""

from pathlib import Path

import pytest

_FOLDER = Path(__file__).parents[3] / "shared" / "samples"


def sample(name):
    """The path of a sample. The test is skipped where there are none."""
    if not _FOLDER.is_dir():
        pytest.skip("there is no ../shared/samples")
    return _FOLDER / name
