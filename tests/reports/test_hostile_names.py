"""Names from a user's file stay text in every report and export, and on the terminal."""

import csv
import io
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from matplotlib.text import Text

from gridward import reports, stored
from gridward.cascade.export import export
from gridward.cascade.findings import FileFormat, Table
from gridward.cascade.spec import StudySpec
from gridward.cascade.study import run_study
from gridward.dynamics.simulator import simulate_fault
from gridward.dynamics.spec import Criteria, Fault
from gridward.grid import load_case
from gridward.longterm.verdicts import Assessment
from gridward.planning.review import review
from gridward.pmu.obstacles import Obstacle
from gridward.reports.cascade import cascade_report
from gridward.reports.fault import fault_report
from gridward.reports.longterm import longterm_report
from gridward.reports.planning import curves_report, planning_report
from gridward.reports.shortterm import shortterm_report
from tests.support.commands import run
from tests.support.grids import edited

# Markup, an attribute's end, a formula, a template, rich's and matplotlib's markup, and controls.
HOSTILE = "=1+1\"'></title><evil evil=1>{{7*7}}[/bold]$\\evil$\x1b]0;evil\x07\x9b\u202e\r\nFORGED"


def hostile(grid):
    for table in ("buses", "branches"):
        grid = edited(grid, table, name=[HOSTILE] * len(getattr(grid, table)))
    return replace(grid, name=HOSTILE, notes=(HOSTILE,))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.markup, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.markup |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def study():
    return run_study(hostile(load_case("case39")), StudySpec(trials=200, suggestions=0))


def test_every_report(study, model, dataset, recovery_model, fault_dataset, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", _drawn_text)
    grid = hostile(dataset.grid)
    reviewed, named = review(grid), replace(model, base=replace(model.base, grid=grid))
    unassessed = [Assessment.prevented(Obstacle.STALE, HOSTILE)] * len(dataset.trajectory.frames)
    pages = {
        "cascade": cascade_report(study),
        "planning": planning_report(HOSTILE, reviewed),
        "curves": curves_report(HOSTILE, reviewed.curves[0]),
        "fault": fault_report(HOSTILE, simulate_fault(grid, Fault(bus=4)), Criteria()),
        "longterm": longterm_report(HOSTILE, named, replace(dataset, grid=grid), unassessed),
        "shortterm": shortterm_report(
            HOSTILE, replace(recovery_model, grid=grid), replace(fault_dataset, grid=grid)
        ),
    }
    templates = Path(reports.__file__).with_name("templates").iterdir()
    assert set(pages) == {it.stem for it in templates if "extends" in it.read_text()}
    for name, html in pages.items():
        page = Page(html)
        assert page.markup.isdisjoint({"evil", "script"}), name
        assert HOSTILE in page.text, name
        assert "default-src 'none'" in html


def _drawn_text(figure, *_, **__):
    """In place of drawing, which is slow. A name in a figure would be read as mathematics."""
    assert not any("evil" in it.get_text() for it in figure.findobj(Text))


@pytest.mark.parametrize("table", Table)
def test_no_cell_of_an_export_is_a_formula(study, table):
    text = b"".join(export(study, table, FileFormat.CSV)).decode()
    cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
    assert len(cells) > 100
    for cell in cells:
        assert cell.isidentifier() or float(cell) is not None


@pytest.mark.parametrize("form", [(), ("--json",)])
@pytest.mark.parametrize(
    "command",
    [
        "grids inspect {} --tables",
        "grids import {}",
        "powerflow {}",
        "margin {}",
        "contingencies {}",
        "fault {} --bus 4",
        "models show {name}",
    ],
)
def test_no_control_code_reaches_the_terminal(tmp_path, monkeypatch, command, form):
    monkeypatch.setenv("GRIDWARD_HOME", str(tmp_path))
    path = tmp_path / "grid.safetensors"
    path.write_bytes(stored.to_bytes(hostile(load_case("case9"))))
    result = run(*(it.format(path, name=HOSTILE) for it in command.split()), *form)
    assert result.exit_code == ("name" in command), result.stderr
    lines = (result.stdout + result.stderr).split("\n")
    assert all(it.isprintable() and not it.startswith("FORGED") for it in lines)
    assert "name" in command or "[/bold]" in result.stdout
