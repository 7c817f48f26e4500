"""A fitted model as the source of simulated data."""

import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main


@pytest.fixture(scope="module")
def own():
    data, truth = sc.simulate("cohort", variables=5, rows=1500, seed=2)
    return data, truth, sc.fit(data, truth)


def test_simulated_data_are_like_the_table(own):
    data, truth, model = own
    drawn, graph = sc.simulate(model, rows=5000)
    assert graph == truth
    numbers = data.select_dtypes("number")
    assert (abs(drawn[list(numbers)].mean() - numbers.mean()) < 0.1 * numbers.std()).all()
    assert drawn[list(numbers)].corr("spearman").to_numpy() == pytest.approx(
        numbers.corr("spearman"), abs=0.1
    )
    assert not drawn.equals(sc.simulate(model, rows=5000, repeat=1)[0])


def test_variables_can_be_hidden_and_set():
    data, fork = sc.simulate(graph=sc.Graph("abc", ["ab", "ac"]))
    model = sc.fit(data, fork)
    assert str(sc.simulate(model, hidden=["a"])[1]) == "b <-> c"
    drawn, _ = sc.simulate(model, interventions=[["b"]], rows=4000)
    assert abs(drawn.a.corr(drawn.b)) < 0.05 < abs(drawn.a.corr(drawn.c))


def test_a_study_takes_a_model_or_a_table_with_its_graph(own, tmp_path):
    data, truth, model = own
    data.to_csv(table := str(tmp_path / "own.csv"), index=False)
    sc.write_graph(truth, graph := str(tmp_path / "own.json"))
    sources = [{"name": "fitted", "model": model}, {"name": "file", "model": table, "graph": graph}]
    rows = sc.compare(
        {"data": sources, "methods": ["pc"], "metrics": ["class_shd"], "seeds": 1}, workers=1
    ).table
    assert len(rows) == 2 and (rows.class_shd < len(truth.edges)).all()

    output = str(tmp_path / "like.csv")
    assert CliRunner().invoke(main, ["simulate", table, "--graph", graph, "-o", output]).exit_code == 0
    assert list(pd.read_csv(output)) == list(data)
    with pytest.raises(sc.InputError, match="give graph too"):
        sc.simulate(table)
