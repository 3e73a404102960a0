"""The `gridward` command, in this process or in its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from typer.testing import CliRunner

from gridward_services.cli.main import app

GRIDWARD = str(Path(sys.executable).with_name("gridward"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_json(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def environment(settings):
    """For a process that should use these settings."""
    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    return os.environ | {
        f"GRIDWARD_{name.upper()}": str(getattr(value, "get_secret_value", lambda v=value: v)())
        for name, value in values.items()
    }


@contextmanager
def running(settings, *arguments):
    """A command that must still be running at the end, and then stop cleanly."""
    command = [GRIDWARD, *map(str, arguments)]
    with subprocess.Popen(command, env=environment(settings), stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()
        assert process.wait(60) == 0


@contextmanager
def serving(settings, *services):
    """`gridward serve` on free ports. Gives its addresses."""
    with running(settings, "serve", *services, "--port", 0, "--json") as process:
        yield json.loads(process.stdout.readline())
