import pytest

from tests.support.commands import run, run_json


def test_fault_gives_its_keys_and_its_plot(tmp_path):
    plot = tmp_path / "fault.html"
    found = run_json(
        "fault",
        "case118",
        "--branch",
        62,
        "--position",
        0.5,
        "--duration",
        0.2,
        "--load-scale",
        1.15,
        "--no-q-limits",
        "--plot",
        plot,
    )
    assert (found["outcome"], found["dynamics_assumed"]) == ("unstable", True)
    assert found["min_vm_last_second_pu"] == pytest.approx(0.7597, abs=2e-4)  # ANDES 2.0.0
    assert plot.read_text().count("<figure>") == 3


def test_both_engines_agree_on_a_bus_fault():
    arguments = ("fault", "case14", "--bus", 12, "--duration", 0.05, "--deadline", 1.5)
    ours, theirs = run_json(*arguments), run_json(*arguments, "--engine", "ANDES")
    assert ours["outcome"] == theirs["outcome"] == "stable"
    assert 0 < abs(ours["min_vm_last_second_pu"] - theirs["min_vm_last_second_pu"]) < 1e-3
    assert "under 0.99 pu" in run(*arguments, "--floor", "0=0.99").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--branch", 99], "no branch 99"),
        (["--bus", 1, "--engine", "psse"], "compiled, andes"),
        (["--bus", 1, "--floor", "x"], "S=PU"),
    ],
)
def test_a_bad_fault_names_its_cause(arguments, message):
    result = run("fault", "case14", *arguments)
    assert (result.exit_code, message in result.stderr) == (1, True)


def test_screen_shows_the_worst_and_its_json_has_all():
    found = run_json("screen", "case14", "--position", 0.5, "--duration", 0.1)
    assert len(found["recoveries"]) == sum(found["faults_by_outcome"].values()) == 34
    assert len(run("screen", "case14", "--top", 2).stdout.splitlines()) in (5, 6)


def test_the_study_from_dataset_to_report(tmp_path):
    simulate = ("short-term", "simulate", "case14", "--duration", 0.06, "--duration", 0.12)
    dataset = run_json(*simulate, "--faults", 400)["name"]
    quick = [
        it
        for setting in ("trees=15", "folds=2", "gammas=2", "feature_counts=20")
        for it in ("--setting", setting)
    ]
    trained = run_json("short-term", "train", "cli-recovery", dataset, "--promote", *quick)
    assert trained["recovery"]["config"]["trees"] == 15
    verdict = run_json(
        "short-term", "assess", "cli-recovery", "--bus", 4, "--duration", 0.12, "--load-scale", 1.2
    )
    assert verdict["verdict"] == verdict["simulated"]["outcome"] == "unstable"
    assert verdict["drivers"]
    more = run_json(*simulate, "--faults", 40, "--seed", 5)["name"]
    assert "40 events fed back" in run("short-term", "update", "cli-recovery", more).stdout
    assert "G-mean" in run("models", "list", "cli-recovery").stdout
    assert "deadline (s)" in run("models", "show", "cli-recovery").stdout
    assert dataset in run("datasets", "list").stdout
    assert run_json("download", dataset, "--output", tmp_path / "d.safetensors")["size_bytes"] > 1e5
    run_json("report", "cli-recovery", "--output", tmp_path / "report.html")
    assert "Short-term" in (tmp_path / "report.html").read_text()
    rows = run_json(
        "evaluate", "short-term", dataset, "--part", "noise", "--method", "lowest-voltage"
    )["rows"]
    assert [it["condition"]["snr_db"] for it in rows] == [50, 40, 30, 20]
