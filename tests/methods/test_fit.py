import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from statsmodels.api import Logit

import satcausal as sc
from satcausal.cli.main import main

GRAPH = sc.Graph("abxy", [("a", "b"), ("a", "y"), ("x", "y")])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    a, x = rng.choice(["no", "yes"], 400), rng.normal(size=400)
    b = np.where(rng.random(400) < np.where(a == "yes", 0.8, 0.3), "hi", "lo")
    return pd.DataFrame(
        {"a": a, "b": b, "x": x, "y": 3 + np.where(a == "yes", 2, -1) * x + rng.normal(size=400)}
    )


def test_fit_equals_frequencies_and_least_squares(data):
    model = sc.fit(data, GRAPH)
    assert model["b"].to_numpy() == pytest.approx(pd.crosstab(data.a, data.b, normalize="index").to_numpy())
    squares = 0.0
    for (_, rows), fitted in zip(data.groupby("a"), model["y"].to_numpy(), strict=True):
        slope, intercept = np.polyfit(rows.x, rows.y, 1)
        assert fitted[:2] == pytest.approx([intercept, slope])
        squares += np.sum((rows.y - intercept - slope * rows.x) ** 2)
    assert model["y"]["(variance)"].tolist() == pytest.approx([squares / len(data)] * 2)


def test_a_category_with_continuous_parents_gets_its_log_odds(data):
    table = sc.fit(data, sc.Graph("abxy", ["ab", "xb", "yb"]))["b"]
    design = np.column_stack([np.ones(len(data)), data.x, data.y, data.a == "yes"])
    *line, shift = Logit(data.b == "lo", design).fit(disp=False).params
    assert list(table) == ["(intercept)", "x", "y"]
    assert table.loc["no", "hi"].tolist() == [0, 0, 0]
    assert table.loc["no", "lo"].tolist() == pytest.approx(line, abs=1e-3)
    assert table.loc["yes", "lo"].tolist() == pytest.approx(np.add(line, [shift, 0, 0]), abs=1e-3)


def test_states_that_a_parent_separates_get_the_boundary(data):
    model = sc.fit(data.assign(b=data.x > 1), sc.Graph("bx", ["xb"]))
    assert model.predict({"x": [-3, 0, 0.9, 1.1, 3]}, "b").tolist() == [False, False, False, True, True]


def test_experiments_are_fitted_on_their_own_rows(data):
    options = {"exclude": ["b"], "environment": "a", "targets": {"yes": "y"}}
    graph = sc.Graph("xy", [("x", "y")])
    slopes = sc.fit(data, GRAPH)["y"]["x"].tolist()
    assert sc.fit(data, graph, **options)["y"]["x"].tolist() == pytest.approx(slopes[:1])
    soft = sc.fit(data, graph, intervention="soft", **options)
    assert soft["y"]["x"].tolist() == pytest.approx(slopes)
    assert soft.to_dict()["tables"]["y"]["rows"] == [["no"], ["yes"]]


def test_unseen_parent_values_are_uniform_and_noted(data):
    copied = data[["a", "b"]].assign(c=data.a)
    model = sc.fit(copied, sc.Graph("abc", [("a", "b"), ("c", "b")]))
    assert model.network.tables["b"][0, 1].tolist() == [0.5, 0.5]
    assert "'b' have too few rows" in model.notes[-1]


def test_a_class_is_scored_only_if_its_dags_tie(data):
    pair, undirected = data[["a", "b"]], sc.Graph("ab", [("a", "b", "---")])
    assert sc.score(pair, undirected) == pytest.approx(sc.score(pair, sc.Graph("ab", ["ba"])))
    with pytest.raises(sc.InputError, match="one DAG"):
        sc.score(pair, undirected, score="k2")
    with pytest.raises(sc.InputError, match="one DAG"):
        sc.score(data, undirected, score="bic")


@pytest.mark.parametrize("method", ["score", "fit"])
@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (sc.Graph("xy", ["xy", "yx"]), "DAG"),
        (sc.Graph("q"), "'q'"),
        (3, "Graph"),
    ],
)
def test_refusals(data, method, graph, message):
    with pytest.raises(sc.InputError, match=message):
        getattr(sc, method)(data, graph)


def test_commands(data, tmp_path):
    paths = [str(tmp_path / name) for name in ("data.csv", "graph.txt")]
    data.to_csv(paths[0], index=False)
    (tmp_path / "graph.txt").write_text("[a][x][b|a][y|a:x]")
    run = CliRunner().invoke
    assert json.loads(run(main, ["score", *paths, "--json"]).stdout)["score"] == pytest.approx(
        sc.score(data, GRAPH)
    )
    assert json.loads(run(main, ["fit", *paths, "--json"]).stdout)["tables"]["b"]["rows"] == [["no"], ["yes"]]
    assert "y given a, x" in run(main, ["fit", *paths]).stdout
