import re
from dataclasses import replace

from gridward.dynamics.simulator import simulate_fault
from gridward.dynamics.spec import Criteria, Fault
from gridward.reports.fault import fault_report
from gridward.reports.shortterm import shortterm_report

HOSTILE = "<script>alert(1)</script>"


def assert_offline_and_escaped(html, figures):
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert re.findall(r'(?:src|href)="(.{18})', html) == ["data:image/svg+xml"] * figures


def test_the_models_report(recovery_model, fault_dataset):
    model = replace(recovery_model, grid=replace(recovery_model.grid, name=HOSTILE))
    html = shortterm_report(HOSTILE, model, replace(fault_dataset, notes=(HOSTILE,)))
    assert_offline_and_escaped(html, 4)
    assert f"{model.evaluation.deadlines[-1].lowest_voltage.g_mean:.3f}" in html


def test_a_faults_report(fault_dataset):
    result = simulate_fault(
        replace(fault_dataset.grid, notes=(HOSTILE,)), Fault(bus=4, duration_s=0.2)
    )
    html = fault_report(HOSTILE, result, Criteria())
    assert_offline_and_escaped(html, 3)
    assert "<strong>unstable</strong>" in html
    assert "assumed" in html
