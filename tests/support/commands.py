"""The `gridward` command, in this process or in its own."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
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
def started(settings, *arguments):
    """`gridward serve` on free ports. Gives its process and its addresses."""
    with running(settings, "serve", *arguments, "--port", 0, "--json") as process:
        yield process, json.loads(process.stdout.readline())


@contextmanager
def serving(settings, *arguments):
    with started(settings, *arguments) as (_, addresses):
        yield addresses


def fetched(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


def scraped(addresses):
    """A server's samples, by name and labels."""
    families = text_string_to_metric_families(fetched(f"http://{addresses['metrics_address']}"))
    return {
        (it.name, tuple(sorted(it.labels.items()))): it.value
        for family in families
        for it in family.samples
    }
