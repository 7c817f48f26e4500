import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main
from satcausal.evidence.independence import facts
from satcausal.formats.tables import loading as tables


def query(*words):
    return CliRunner().invoke(main, ["query", *map(str, words)])


@pytest.mark.parametrize("method", ["discover", "learn"])
def test_the_table_is_read_once_and_names_are_checked_before_solving(method, tmp_path, monkeypatch):
    path, sources, load = tmp_path / "t.csv", [], tables.load_table
    sc.example(100).to_csv(path, index=False)
    monkeypatch.setattr(tables, "load_table", lambda data, **more: sources.append(data) or load(data, **more))
    done = query(path, "ancestor(Smoking, Cough)", "--method", method, "--exclude", "Overwork")
    assert done.exit_code == 0 and "5 variables" in done.stdout
    assert sum(isinstance(each, str) for each in sources) == 1
    monkeypatch.setattr(sc, method, None)
    monkeypatch.setattr(facts, "compute_facts", None)
    assert "Did you mean 'Cough'" in query(path, "ancestor(Smoking, Cogh)", "--method", method).stderr


def test_an_environments_node_can_be_asked_about(tmp_path):
    data = sc.example(200).iloc[:, :3].assign(site=["a", "b"] * 100)
    data.to_csv(tmp_path / "t.csv", index=False)
    assert query(tmp_path / "t.csv", "edge(I_b, Smoking)", "--environment", "site").exit_code == 0


@pytest.mark.parametrize(
    ("evidence", "words"), [("tests", "One best graph"), ("likelihood", "best graph found")]
)
def test_a_graph_is_called_best_only_with_a_proof(evidence, words, tmp_path):
    sc.discover(sc.example(), evidence=evidence).save(path := tmp_path / "result.json")
    assert f"{words} with it" in query(path, "adjacent(Inflammation, Cough)").stdout
