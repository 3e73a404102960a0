import re
from dataclasses import replace

import pytest

from gridward.cascade.spec import ChainRules, StudySpec
from gridward.cascade.study import run_study
from gridward.grid import load_case
from gridward.reports.cascade import cascade_report


def test_the_report_is_one_offline_file_in_which_names_stay_text():
    hostile = "</title><script>alert(1)</script>"
    grid = replace(load_case("case39"), name=hostile, notes=(hostile,))
    study = run_study(grid, StudySpec(500, suggestions=1))
    html = cascade_report(study)
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 3
    assert re.findall(r'(?:src|href)="(.{18})', html) == ["data:image/svg+xml"] * 4
    assert f"{study.summary.risk.loss_mw:,.1f} MW" in html
    assert "<strong>rate branch 3 at 750 MVA</strong>" in html


@pytest.mark.filterwarnings("error")
def test_a_study_without_losses_has_a_report():
    study = run_study(load_case("case30"), StudySpec(3, rules=ChainRules(max_layers=1)))
    html = cascade_report(study)
    assert "100.0% lose no" in html
    assert "Clusters" not in html
