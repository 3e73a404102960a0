"""What can be checked of the image without building it."""

import os
import shutil
import subprocess
import sys

from tests.support.manifests import INFRA, image_environment, with_venv
from tests.support.servers import tool

KERNELS = """
import numba
double = numba.njit(cache=True)(lambda x: 2 * x)
triple = numba.njit(cache=True)(lambda x: 3 * x)
"""


def test_the_dockerfile_passes_hadolint(monkeypatch):
    monkeypatch.setenv("PATH", with_venv()["PATH"])
    subprocess.run(
        [tool("hadolint"), "--failure-threshold=style", INFRA / "Dockerfile"], check=True
    )


def test_kernels_built_into_a_read_only_installation_stay_warm(tmp_path):
    installed = tmp_path / "installed"
    installed.mkdir()
    (installed / "kernels.py").write_text(KERNELS)
    built_with = {"NUMBA_CPU_NAME": "generic", "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def compiled(names, *before, **variables):
        """Those that were not found in the cache."""
        code = f"import kernels\nfor name in {names}:\n it = vars(kernels)[name]; it(1)\n"
        code += " if it.stats.cache_misses: print(name)"
        command, environment = [*before, sys.executable, "-c", code], built_with | variables
        output = subprocess.check_output(command, cwd=installed, env=os.environ | environment)
        return output.decode().split()

    assert compiled(["double"]) == ["double"]
    for path in installed.rglob("*"):
        os.utime(path, (0, 0))  # as some builders leave them
    read_only = [tool("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    read_only += ['mount --bind -o ro "$PWD" "$PWD" && cd "$PWD" && exec "$@"', "sh"]
    assert compiled(["double"], *read_only) == ["double"], "numba alone no longer needs our help"
    shutil.rmtree(tmp_path / "cache")
    seeded = {
        "NUMBA_CACHE_LOCATOR_CLASSES": image_environment()["NUMBA_CACHE_LOCATOR_CLASSES"],
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    assert compiled(["double", "triple"], *read_only, **seeded) == ["triple"]
    assert compiled(["double", "triple"], *read_only, **seeded) == []
