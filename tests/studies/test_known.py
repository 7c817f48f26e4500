import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main
from satcausal.studies.design import load_study

CHAIN = sc.Graph("abcd", [("a", "b"), ("b", "c")])  # d has no edge, so truth.csv does not name it
RIGHT = [["a", "b", "-->"], ["b", "c", "-->"]]
ROUGH = [["a", "b", "---"], ["c", "b", "-->"], ["a", "d", "-->"]]


def write_table(folder, peers=None):
    folder.mkdir(parents=True)
    sc.simulate(graph=CHAIN, rows=2000).data.to_csv(folder / "data.csv.gz", index=False)
    (folder / "truth.csv").write_text("source,target\na,b\nb,c\n")
    if peers:
        (folder / "peers.json").write_text(json.dumps(peers))


@pytest.fixture
def known(tmp_path):
    write_table(tmp_path / "known/first/one", {"right": RIGHT, "rough": ROUGH})
    write_table(tmp_path / "known/first/two", {"rough": ROUGH})
    write_table(tmp_path / "known/second/one")
    return tmp_path / "known"


def no_edges(data):
    return np.zeros((4, 4))


def test_peers_are_summed_beside_the_methods_where_a_group_has_them_throughout(known):
    result = sc.compare({"seeds": 3, "metrics": "edge_errors", "methods": no_edges}, folder=known, workers=1)
    expected = pd.DataFrame({"first": [4, np.nan, 5], "second": [2, np.nan, np.nan]})
    totals = result.totals("edge_errors")
    assert totals.index.tolist() == ["no_edges", "right", "rough"]
    assert totals.reset_index(drop=True).equals(expected)
    right = result.table.query("method == 'right' and seed == 0")
    assert right.status.tolist() == ["recorded", "absent", "absent"]
    assert right.seconds.isna().all()
    assert result.failures.empty


def test_the_command_judges_the_graph_and_the_summary(known, tmp_path):
    flags = ["--folder", str(known), "-o", str(tmp_path / "out"), "--workers", "1"]
    outcome = CliRunner().invoke(main, ["compare", "known", *flags])
    assert "Edge errors, summed over each group's tables" in outcome.stdout
    errors = pd.read_csv(tmp_path / "out/results.csv").groupby("method").edge_errors.agg(list)
    assert errors["learn"] == [1, 1, 1]  # a chain's class has no arrow
    shown = load_study("known", known).work.sources[0].case(0, 0).shown(0, 0, False)
    found = {(shown.names[a], shown.names[b]) for a, b, _ in sc.learn(shown.data).graph.edges}
    assert errors["learn, best DAG"] == [sc.shd(CHAIN, sc.Graph("abcd", found))] * 3
    assert "rough" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_recorded_peers_do_not_hide_that_every_run_failed(known):
    assert sc.compare({"seeds": 1, "methods": lambda data: 1 / 0}, folder=known, workers=1).every_run_failed


@pytest.mark.parametrize(
    ("part", "tables"),
    [
        ("", ["first/one", "first/two", "second/one"]),
        ("first", ["first/one", "first/two"]),
        ("first/two", ["first/two"]),
    ],
)
def test_a_folder_holds_groups_or_tables_or_is_a_table(known, part, tables):
    write_table(known / "beside_the_groups")
    settings = load_study("known", known / part).settings
    assert (settings["data"] + "/" + settings["table"]).unique().tolist() == tables
    assert settings.key.is_unique


def test_a_study_file_names_its_folder_from_its_own_place(known):
    (path := known / "study.toml").write_text('methods = "pc"\ndata = { folder = "second", name = "mine" }')
    assert load_study(path).settings[["data", "table"]].to_numpy().tolist() == [["mine", "one"]]


def test_a_changed_peer_is_judged_anew(known):
    before = set(load_study("known", known / "first/two").settings.key)
    (known / "first/two/peers.json").write_text(json.dumps({"rough": RIGHT}))
    assert before.isdisjoint(load_study("known", known / "first/two").settings.key)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("truth.csv", "source,target\na,z\n", "two.*Unknown variable 'z'"),
        ("peers.json", "{", "two.*peers.json must list"),
        ("peers.json", "[]", "peers.json must list"),
        ("peers.json", '{"CAM": [["a"]]}', "peers.json must list"),
        ("peers.json", '{"CAM": [["a", "z"]]}', "Unknown variable 'z'"),
        ("peers.json", '{"learn": []}', "both learn"),
    ],
)
def test_a_bad_file_is_refused_before_any_run(known, file, text, message):
    (known / "first/two" / file).write_text(text)
    with pytest.raises(sc.InputError, match=message):
        load_study("known", known)


def test_a_bad_folder_is_refused(tmp_path):
    for folder, message in (
        (None, "--folder"),
        (tmp_path, "no table"),
        (tmp_path / "x", "not a folder"),
        (3, "path"),
    ):
        with pytest.raises(sc.InputError, match=message):
            load_study("known", folder)
    with pytest.raises(sc.InputError, match="option of a folder"):
        load_study({"data": {"folder": tmp_path, "rows": 10}, "methods": "pc"})


def test_cam_s_recorded_errors_on_the_public_tables(shared):
    study = {"seeds": 1, "metrics": "edge_errors", "methods": lambda data: np.zeros((10, 10))}
    result = sc.compare(study, folder=shared / "data/known/curved", workers=1)
    assert result.totals("edge_errors").loc["CAM", "curved"] == 58
