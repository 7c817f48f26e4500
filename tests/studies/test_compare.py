import json
import os
import signal
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main
from satcausal.studies.comparison import Comparison
from satcausal.studies.contenders import Contender
from satcausal.studies.design import load_study, shipped_studies
from satcausal.studies.journal import Journal

RIVAL = """
import time
import numpy as np

def threshold(data, level=0.3, pause=0):
    time.sleep(pause)
    print("chatter")
    return np.triu(np.abs(np.corrcoef(data.T)) + np.random.normal(0, 0.05) > level, 1)
"""
STUDY = """
seeds = 10
repeats = 2
metrics = ["shd", "accuracy"]
[[data]]
model = "linear"
rows = [50, 500]
[[methods]]
name = "=<b>$x$"
method = "{module}:threshold"
level = [0.2, 0.4]
pause = {pause}
"""


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(Comparison, "save", lambda *_: None)


def write_study(folder, pause=0):
    (folder / f"{folder.name}.py").write_text(RIVAL)
    (folder / "study.toml").write_text(STUDY.format(module=folder.name, pause=pause))
    return folder / "study.toml"


def same_rows(first, second):
    pd.testing.assert_frame_equal(first.table.drop(columns="seconds"), second.table.drop(columns="seconds"))


def saved_rows(folder):
    path = folder / "runs.jsonl"
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_failures_are_rows_and_the_study_goes_on():
    def fickle(data, seed):
        if seed == 0:
            raise RuntimeError("no\nluck")
        if seed == 1:
            os._exit(3)
        hoard = np.ones(100_000_000 * (seed == 2))
        time.sleep(600 * (seed == 2))
        return hoard.sum() if seed == 3 else np.zeros((6, 6))

    study = {
        "seeds": 5,
        "memory_limit": 0.6,
        "data": {"model": "linear"},
        "methods": [fickle],
        "metrics": "shd",
    }
    table = sc.compare(study, workers=1).table
    assert table.status.tolist() == ["error", "crash", "memory", "error", "heuristic"]
    assert table.message[:2].tolist() == ["RuntimeError: no luck", "The process ended with exit status 3."]
    assert table.shd.isna().sum() == 4
    assert table.shd[4] == len(sc.simulate(seed=4).graph.edges)
    study |= {"seeds": 1, "time_limit": 0.3, "methods": [lambda data: time.sleep(600)]}
    assert sc.compare(study).table.status.tolist() == ["timeout"]


def test_a_killed_study_resumes_with_nothing_lost_or_repeated(tmp_path, no_report):
    study, folder = write_study(tmp_path, pause=0.02), tmp_path / "out"
    command = [sys.executable, "-m", "satcausal", "compare", study, "-o", folder, "--workers", "1"]
    with psutil.Popen(command) as process:
        wait_for(lambda: saved_rows(folder) > 5)
        (worker,) = process.children()
        process.kill()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    before = saved_rows(folder)
    with (folder / "runs.jsonl").open("a") as journal:
        journal.write('{"key":"cut sho')
    resumed = sc.compare(study, folder, workers=1)
    assert resumed.reused == before < 80 == saved_rows(folder) == len(resumed.table)
    same_rows(resumed, sc.compare(study, workers=2))


def test_only_unchanged_rows_are_reused(tmp_path, no_report):
    study, folder = write_study(tmp_path), tmp_path / "out"
    assert len(sc.compare(study, folder, sample=0.25, workers=1).table) == 20
    study.write_text(study.read_text().replace("0.4", "0.5"))
    changed = sc.compare(study, folder, workers=1)
    assert (changed.reused, len(changed.table)) == (10, 80)
    assert sc.compare(study, folder, sample=0.5).reused == 40
    keys = set(changed.study.settings.key)
    (tmp_path / f"{tmp_path.name}.py").write_text(RIVAL.replace("0.05", "0.001"))
    assert keys.isdisjoint(load_study(study).settings.key)


def test_each_study_runs_the_module_beside_it(tmp_path):
    for name in ("first", "second"):
        (folder := tmp_path / name).mkdir()
        (folder / "namesake.py").write_text(f"def method(data): return {name!r}")
        (folder / "study.toml").write_text('methods = "namesake:method"\ndata = { model = "linear" }')
        assert load_study(folder / "study.toml").work.contenders[0].method(None) == name


def test_slow_data_and_a_full_diagonal_do_not_count_against_a_method():
    def slow(seed):
        time.sleep(1.5)
        return sc.simulate(seed=seed)

    study = {"seeds": 1, "time_limit": 1, "metrics": "shd", "data": {"generator": slow}}
    table = sc.compare(study | {"methods": lambda data: np.eye(6)}).table
    assert table.shd.tolist() == [len(sc.simulate().graph.edges)]


def test_other_files_in_the_folder_are_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(sc.InputError, match="overwritten"):
        sc.compare({"data": {"model": "linear"}, "methods": "pc"}, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_command_fails_if_every_run_does_and_leaves_no_stale_figure(tmp_path):
    study, folder = write_study(tmp_path, pause=-1), tmp_path / "out"
    Journal(folder / "runs.jsonl")
    (folder / "figure-3.png").touch()
    outcome = CliRunner().invoke(main, ["compare", str(study), "-o", str(folder), "--workers", "1"])
    assert (outcome.exit_code, outcome.stderr) == (1, "Error: Every run failed.\n")
    assert not (folder / "figure-3.png").exists()


def test_keys_follow_what_a_function_refers_to():
    def key(level):
        def helper(data):
            return data.corr() > level

        return load_study({"data": {"model": "linear"}, "methods": lambda data: helper(data)}).settings.key[0]

    assert key(0.3) == key(0.3) != key(0.4)


def test_keys_follow_the_content_of_files_and_the_limits(tmp_path):
    def key(seed, **more):
        sc.simulate(seed=seed).data.to_csv(tmp_path / "data.csv", index=False)
        study = {"data": {"file": tmp_path / "data.csv"}, "methods": "pc", **more}
        return load_study(study).settings.key[0]

    assert key(0) == key(0, seeds=50) == key(0, metrics="sid")
    assert len({key(0), key(1), key(0, time_limit=5)}) == 3


def test_rows_match_direct_calls_on_every_kind_of_data():
    data, truth = sc.simulate(variables=4, seed=7)
    blocks = [
        {"model": "linear", "variables": 4, "rows": 300},
        {"file": data, "truth": truth},
        {"generator": lambda seed: sc.simulate(variables=4, rows=300, seed=seed)},
    ]
    methods = ["discover", {"method": "fci", "bootstrap": 3}]
    table = sc.compare(
        {"seeds": 2, "data": blocks, "methods": methods, "metrics": ["shd", "ap_not_causes"]}, workers=1
    ).table
    assert table.status.tolist() == ["optimal", "heuristic"] * 6
    assert table.objective[2] == pytest.approx(
        sc.discover(sc.simulate(variables=4, rows=300, seed=1).data).objective
    )
    assert table.shd[5] == sc.shd(truth, sc.fci(data).summary)
    assert table.ap_not_causes[:4].tolist() == table.ap_not_causes[8:].tolist()


def test_a_posterior_ranking_is_the_result_s_own():
    method = {"method": "learn", "ranking": "posterior"}
    work = load_study({"data": {"model": "linear", "variables": 3}, "methods": method}).work
    case = work.sources[0].case(0, 0)
    scores = work.contenders[0].run(case, case.shown(0, 0, False), 0, 60).ancestry
    assert scores[case.pairs] == pytest.approx(sc.learn(case.data).posterior().ancestor.to_numpy())


def test_outside_methods_see_the_table_with_its_options_applied():
    data = pd.DataFrame({"x": np.exp(np.arange(40.0)), "kind": ["u", "v"] * 20, "spare": np.arange(40.0) % 7})
    study = load_study({"data": {"file": data, "transform": "log", "exclude": "spare"}, "methods": "pc"})
    seen = []
    spy = Contender("spy", lambda data: seen.append(data) or np.zeros((2, 2)), {})
    case = study.work.sources[0].case(0, 0)
    spy.run(case, case.shown(0, 0, False), 0, 60)
    assert seen[0].to_dict("list") == {"x": pytest.approx(list(range(40))), "kind": ["u", "v"] * 20}


def test_the_command_writes_a_table_and_a_report_in_which_text_stays_text(tmp_path):
    folder = tmp_path / "out"
    arguments = ["compare", str(write_study(tmp_path)), "-o", str(folder), "--json", "--workers", "1"]
    content, table = (
        json.loads(CliRunner().invoke(main, arguments).stdout),
        pd.read_csv(folder / "results.csv"),
    )
    assert [each["mean"] for each in content["summary"]["shd"]] == pytest.approx(
        table.groupby("method").shd.mean().tolist()
    )
    assert table.method[0] == "'=<b>$x$ (level=0.2)"
    assert table.versions.str.startswith("satcausal ").all()
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert page.count("<img") == len(list(folder.glob("*.png"))) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 3}, "Did you mean 'seeds'"),
        ({"seeds": 10**12}, "Lower seeds"),
        ({"time_limit": 0}, "positive"),
        ({"metrics": ["SHD"]}, "Did you mean 'shd'"),
        ({"methods": []}, "at least one"),
        ({"methods": ["pc", "pc"]}, "own name"),
        ({"methods": ["lern"]}, "Did you mean 'learn'"),
        ({"methods": {"method": "pc", "alfa": 0.1}}, "Did you mean 'alpha'"),
        ({"methods": {"method": lambda data, level=0: 0, "levl": 1}}, "Did you mean 'level'"),
        ({"methods": {"method": "ges", "max_parnets": 2}}, "Did you mean 'max_parents'"),
        ({"methods": {"method": "cam", "max_parnets": 2}}, "Did you mean 'max_parents'"),
        ({"methods": {"method": "sbcn", "scren": "capri"}}, "Did you mean 'screen'"),
        ({"methods": "known_order"}, "needs order"),
        ({"methods": {"method": "pc", "seeds": 3}}, "above the first block"),
        ({"data": {"file": 3}}, "path of a file"),
        ({"data": {"generator": 3}}, "module:function"),
        ({"methods": ["os:system('true')"]}, "module:function"),
        ({"methods": ["no_such_module:f"]}, "Cannot load"),
        ({"data": {"rows": 5}}, "exactly one"),
        ({"data": {"model": "linear", "rows": [10, 0]}}, "rows"),
        ({"data": {"file": "absent.csv"}}, "does not exist"),
        ({"figures": {"metric": "sid"}}, "metric of this study"),
    ],
)
def test_bad_studies_are_refused_before_any_run(change, message):
    with pytest.raises(sc.InputError, match=message):
        load_study({"data": {"model": "linear"}, "methods": "pc"} | change)


def test_options_that_are_passed_on_are_known():
    methods = [
        {"method": "mmhc", "score": "aic", "alpha": 0.1, "bootstrap": 2},
        {"method": "anm", "time_limit": 5, "exclude": "X1"},
        {"method": "sbcn", "screen": "capri", "top": 3, "bootstrap": 2},
    ]
    assert len(load_study({"data": {"model": "linear"}, "methods": methods}).work.contenders) == 3


@pytest.mark.parametrize("method", ["causal-learn.pc", "causal-learn.ges"])
def test_a_peers_misspelt_option_is_refused(method):
    pytest.importorskip("causallearn")
    with pytest.raises(sc.InputError, match="Did you mean 'node_names'"):
        load_study({"data": {"model": "linear"}, "methods": {"method": method, "node_name": 1}})


def test_shipped_studies_load_by_name():
    studies = {name: load_study(name) for name in shipped_studies() if name != "known"}
    assert list(studies) == ["ancestors", "curves", "structure", "suppes", "tables"]
    paper = studies["suppes"]
    assert len(paper.work.sources) * len(paper.seeds) * paper.repeats == 432_000


def test_dask_gives_the_local_table_when_a_worker_is_killed(tmp_path, no_report, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from satcausal.parallel import parallel_map

    study, save = write_study(tmp_path, pause=0.02), Journal.add
    local = sc.compare(study, workers=2)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        address, victims = cluster.scheduler_address, [cluster.workers[0].pid]
        assert parallel_map(lambda x: x * x, range(50), scheduler=address) == [x * x for x in range(50)]

        def save_and_kill(journal, rows):
            save(journal, rows)
            if victims and saved_rows(tmp_path / "out") > 10:
                os.kill(victims.pop(), signal.SIGKILL)

        monkeypatch.setattr(Journal, "add", save_and_kill)
        same_rows(sc.compare(study, tmp_path / "out", scheduler=address), local)
    assert (victims, saved_rows(tmp_path / "out")) == ([], 80)


def test_intervals_stay_within_the_metrics_range():
    study = {"seeds": 2, "metrics": ["shd", "ap_causes"], "data": [{"model": "linear", "rows": 50}]}
    result = sc.compare(study | {"methods": ["pc", "ges"]}, workers=1)
    shares, counts = result.summary("ap_causes"), result.summary("shd")
    assert shares.low.min() == 0 == counts.low.min() and shares.high.max() == 1
    assert "pc minus each other" in str(result)
