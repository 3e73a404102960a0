import json

import pytest
from pyarrow import csv, parquet

from gridward import stored
from gridward.cascade.results import Study
from gridward.cascade.spec import Start, StudySpec, Upgrade, preset
from gridward_services import suite
from tests.support.cascades import script
from tests.support.commands import run, run_json


@pytest.fixture(scope="module", params=["in process", "on a server"])
def study(request, tmp_path_factory):
    """The JSON of one study, with the environment set to reach it."""
    arguments = ("cascade", "case39", "--trials", 400, "--seed", 1, "--suggestions", 1)
    settings = suite.Settings(home=tmp_path_factory.mktemp("cascade"))
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "in process":
            patch.setenv("GRIDWARD_HOME", str(settings.home))
            yield run_json(*arguments)
            return
        with (
            suite.run_services(settings, suite.SERVICES, "127.0.0.1:0") as at,
            suite.worker_thread(settings),
        ):
            patch.setenv("GRIDWARD_SERVER", at.address)
            yield run_json(*arguments)


def shown(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_cascade_says_what_to_reinforce(study):
    assert study["trials"] == sum(study["chains_by_class"].values()) == 400
    assert study["expected_load_loss_mw"] == study["loss_mw"]["value"] > 0
    assert study["what_ifs"][0]["upgrade"]["ratings_mva"] == {"3": 750}
    assert (study["base_overloads"], study["unrated_branches"]) == ([], [])
    assert run_json("studies", "show", study["name"]) == study
    assert "rate branch 3 at 750 MVA" in shown("studies", "show", study["name"])
    assert study["name"] in shown("studies", "list")


def test_every_option_reaches_the_study(study, tmp_path):
    options = "--trials 9 --seed 3 --initial 3 --initial 1+7 --preset s2 --control uniform"
    options += " --rule hidden_cap=0.3 --rule round_shares=0.6,0.4 --no-q-limits --derive-ratings"
    options += " --precision 0.001 --upgrade 2=900 --repair 4 --suggestions 0"
    text = shown("cascade", "case14", *options.split())
    for part in ("relay of branch 4 (yours)", "before the precision was reached", "by assumption"):
        assert part in text
    run_json("download", text.split(":")[0], "--output", tmp_path / "study")
    rules = preset("S2", control="uniform", hidden_cap=0.3, round_shares=(0.6, 0.4), q_limits=False)
    upgrades, outages = (Upgrade({2: 900}, (4,)),), tuple(script(3, (1, 7)))
    expected = StudySpec(9, 3, Start.LISTED, outages, rules, True, 0.001, upgrades, 0)
    assert stored.from_bytes(Study, (tmp_path / "study").read_bytes()).spec == expected


def test_mine_and_clusters(study):
    name, lossy = study["name"], 400 - study["chains_by_class"]["A"]
    found = run_json("studies", "mine", name, "--max-length", 2, "--limit", 3)
    assert found["chains_searched"] == lossy
    assert [len(it["failures"]) for it in found["patterns"]] == [2, 2, 2]
    options = "--by-type --given 3:overload --outcome up-to-30 --min-support 0.2"
    assert "3(O) > up_to_30" in shown("studies", "mine", name, *options.split())
    assert "400 chains" in shown("studies", "mine", name, "--include-harmless")
    assert sum(it["chains"] for it in run_json("studies", "clusters", name)["clusters"]) == lossy
    assert len(shown("studies", "clusters", name, "--count", 4).splitlines()) == 1 + 4 + 1


def test_export_replay_and_report(study, tmp_path):
    name = study["name"]
    run_json("studies", "export", name, "--output", tmp_path / "chains.parquet")
    loss_mw = parquet.read_table(tmp_path / "chains.parquet")["loss_mw"].to_numpy()
    assert loss_mw.mean() == pytest.approx(study["expected_load_loss_mw"])
    run_json("studies", "export", name, "--table", "losses", "--output", tmp_path / "losses.csv")
    assert "generation" in csv.read_csv(tmp_path / "losses.csv")["element"].to_pylist()
    assert run_json("studies", "replay", name, loss_mw.argmax())["loss_mw"] == loss_mw.max()
    assert f"Load lost: {loss_mw.max():,.1f} MW" in shown(
        "studies", "replay", name, loss_mw.argmax()
    )
    run_json("studies", "report", name, "--output", tmp_path / "study.html")
    assert (tmp_path / "study.html").read_text().count("<figure>") == 4


def test_chain(study):
    record = run_json("chain", "case39", 35, "8+9+6")
    assert record["loss_mw"] == pytest.approx(500)
    assert record["layers"][1]["vm_pu"][3] is None
    text = shown("chain", study["grid"], 35, "8+9+6")
    assert "islanded: 500.0 MW of load at bus 4" in text
    assert "over rating: branch" in text
    assert "nothing is energised" in shown("chain", "case9", "1+4+7")


def test_predict(study):
    fresh = run_json("predict", "case39", 35, "--trials", 100, "--seed", 1)
    assert run_json("predict", study["name"], 35, "--trials", 100) == fresh
    assert fresh["next_failures"][0]["next_probability"]["value"] > 0.2
    assert "From 1,000 fresh chains" in shown("predict", study["grid"], "35+1", "--preset", "S2")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cascade case118", "--derive-ratings"),
        ("cascade case39 --initial 99", "no branch 99"),
        (f"cascade case39 --initial {10**20}", "out of range"),
        ("cascade case39 --initial 1 --start all_double", "only if, start is listed"),
        ("cascade case39 --trials 0", "trials must be between 1 and"),
        ("cascade case39 --rule hidden_cap=2", "hidden_cap must be between 0 and 1"),
        ("cascade case39 --rule phm=0.2", "no setting is called 'phm'"),
        ("cascade case39 --control none", "'dfi', 'undervoltage' or 'uniform'"),
        ("cascade case39 --preset S3", "no preset is called 'S3'"),
        ("cascade case39 --upgrade 3", "not of the form BRANCH=MVA"),
        ("chain case39 1-2", "joined as 9+13"),
        ("chain case39 1+1", "each once"),
        ("predict case39 47", "no branch 47"),
        ("predict STUDY 1 --seed 5", "its own rules, seed and ratings"),
        ("studies show studies/none", "there is no 'studies/none'"),
        ("studies mine STUDY --given 3:lightning", "try initial, overload, hidden\n"),
        ("studies mine STUDY --min-support 0", "min_support must be between"),
        ("studies replay STUDY 400", "between 0 and 399"),
        ("studies export STUDY --output chains.xlsx", "try parquet, csv"),
    ],
)
def test_bad_input_exits_with_its_cause(study, arguments, cause):
    result = run(*arguments.replace("STUDY", study["name"]).split(), "--json")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert json.loads(result.stdout)["error"]["message"] in result.stderr
