import re
from dataclasses import replace

from gridward.reports.longterm import longterm_report


def test_the_report_is_one_offline_file_in_which_names_stay_text(model, dataset):
    hostile = "<script>alert(1)</script>"
    grid = replace(dataset.grid, name=hostile, notes=(hostile,))
    named = replace(model, base=replace(model.base, grid=grid))
    html = longterm_report(hostile, named, replace(dataset, grid=grid))
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 4
    assert re.findall(r'(?:src|href)="(.{18})', html) == ["data:image/svg+xml"] * 5
    assert f"{model.evaluation.lowest_voltage.f1:.3f}" in html
