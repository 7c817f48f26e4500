"""What a user of a fitted model meets: values, refusals, plots and commands."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main

GRAPH = [("smoker", "stage"), ("smoker", "size"), ("age", "size")]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    smoker, age = random.random(600) < 0.4, random.normal(60, 8, 600)
    stage = random.integers(1, 3, 600) + smoker  # only a smoker reaches 3
    size = 2 * smoker + age / 10 + random.normal(size=600)
    return pd.DataFrame({"smoker": smoker, "age": age, "stage": stage, "size": size})


@pytest.fixture(scope="module")
def model(data):
    return sc.fit(data, GRAPH)


def test_values_come_back_as_the_table_held_them(data, model):
    assert model.sample(5).dtypes.equals(data.dtypes)
    assert model.predict({"stage": [1, 3]}, "smoker").tolist() == [False, True]
    for smoker in True, 1, "true":
        answer = model.query("stage", given={"smoker": smoker, "age": None})
        assert list(answer.probabilities.index) == [1, 2, 3]
        assert answer.mean == pytest.approx(data.stage[data.smoker].mean(), abs=1e-3)


def test_a_seed_fixes_the_draws(model):
    assert model.sample(9, seed=1).equals(pickle.loads(pickle.dumps(model)).sample(9, seed=1))
    assert not model.sample(9, seed=1).equals(model.sample(9, seed=2))


def test_an_array_is_predicted_as_it_was_fitted():
    values = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=1)
    predicted = sc.fit(values, [("X0", "X1")]).predict(values, "X1")
    assert predicted.to_numpy() == pytest.approx(np.polyval(np.polyfit(*values.T, 1), values[:, 0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.query("sise"), "Did you mean 'size'"),
        (lambda model: model.query("size", given={"stage": 4}), "'stage' has no level '4'.*'1', '2' and '3'"),
        (lambda model: model.predict({"stage": [1, 4]}, "size"), "'stage' has no level '4'"),
        (lambda model: model.query("size", given={"age": "old"}), "'age' takes a finite number"),
        (lambda model: model.query("size", given={"age": [50, 60]}), "takes one value"),
        (lambda model: model.query("size", given="age"), "must be a dict"),
        (lambda model: model.query("size", given={"size": 1}), "only one of"),
        (lambda model: model.query("size", given={"age": 50}, do={"age": 50}), "only one of"),
        (lambda model: model.sample(5, do={"age": None}), "needs a value"),
        (lambda model: model.sample(10**10), "Lower rows"),
        (lambda model: model.predict({"height": [1]}, "size"), "none of the model's"),
        (lambda model: model.predict({"Age": [50], "stage": [1]}, "size"), "which the model calls 'age'"),
        (lambda model: model.plot(variable="age"), "nothing to plot"),
    ],
)
def test_refusals(model, call, message):
    with pytest.raises(sc.InputError, match=message):
        call(model)


def test_impossible_evidence(data):
    table = data[["smoker", "stage"]].assign(late=data.stage == 3, coin=data.age > 60)
    graph, given = [("smoker", "stage"), ("stage", "late")], {"smoker": False, "late": True}
    model = sc.fit(table, graph)
    for target in "stage", "coin":  # whether or not the target depends on it
        with pytest.raises(sc.InputError, match=r"impossible.*'late'.*ess=1"):
            model.query(target, given=given)
    with pytest.warns(UserWarning, match=r"1 of the rows \(the first is 1\) are impossible"):
        assert model.predict({"smoker": [True, False], "late": [True, True]}, "stage")[0] == 3
    assert sc.fit(table, graph, ess=1).query("stage", given=given).probabilities.sum() == pytest.approx(1)


def test_values_far_outside_the_data(model):
    with pytest.warns(UserWarning, match="'age' is 600, far outside the data"):
        assert "far outside" in model.query("size", do={"age": 600}).notes[0]
    with pytest.warns(UserWarning, match="and in 1 more"):
        model.predict({"age": [60, 600, -60]}, "size")


def test_evidence_that_no_draw_comes_near_is_refused():
    random = np.random.default_rng(0)
    x, y, z = random.normal(size=(3, 500))
    data = {"x": x, "y": x + y / 10, "z": x + z / 10, "high": x + random.logistic(size=500) > 0}
    model = sc.fit(data, [("x", name) for name in ("y", "z", "high")])
    with pytest.warns(UserWarning, match="far outside"), pytest.raises(sc.InputError, match="too improbable"):
        model.query("high", given={"y": 10, "z": 10})


def test_a_direction_that_the_result_leaves_open_gives_no_number(data):
    pair = data[["age", "size"]]
    model = sc.fit(pair, sc.learn(pair))
    for call in (lambda: model.query("size", do={"age": 70}), lambda: model.sample(5, do={"age": 70})):
        with pytest.raises(sc.InputError, match="between 'age' and 'size', which the graph leaves open"):
            call()
    informed = sc.fit(pair, sc.learn(pair, knowledge="root(age)"))
    seen = model.query("size", given={"age": 70})
    assert informed.query("size", do={"age": 70}).mean == pytest.approx(seen.mean, abs=0.02)
    assert "direction open" in model.plot().axes[0].get_title()


def test_the_plot_follows_a_curve(tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 1000)
    data = pd.DataFrame({"x": x, "$y$": x**2 + 0.3 * random.normal(size=1000)})
    (axes,) = sc.fit(data, [("x", "$y$")]).plot(tmp_path / "curve.svg").axes
    grid, curve = axes.lines[0].get_data()
    assert curve == pytest.approx(grid**2, abs=0.15)
    assert "mean of $y$" in (tmp_path / "curve.svg").read_text("utf-8")


def test_the_report_shows_what_each_parent_does(data, tmp_path):
    sc.learn(data).report(tmp_path / "report.html")
    assert "What each parent does" in (tmp_path / "report.html").read_text("utf-8")


def test_commands(data, model, tmp_path, monkeypatch):
    def run(command, *flags):
        return CliRunner().invoke(main, [command, "data.csv", "graph.json", *flags], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    data.to_csv("data.csv", index=False)
    sc.write_graph(model.graph, "graph.json")
    question = "--target", "size", "--given", "stage=2", "--do", "age=70"
    expected = model.query("size", given={"stage": 2}, do={"age": 70})
    assert json.loads(run("query-model", *question, "--json").stdout)["mean"] == pytest.approx(expected.mean)
    assert "size, after setting age = 70, given stage = 2\nMean: " in run("query-model", *question).stdout
    assert "NAME=VALUE" in run("query-model", "--target", "size", "--given", "age").output

    run("predict", "--target", "size", "--rows", "data.csv", "-o", "predicted.csv")
    assert pd.read_csv("predicted.csv")["size"].to_numpy() == pytest.approx(model.predict(data, "size"))
    run("sample", "--rows", "7", "--do", "age=70", "-o", "drawn.csv")
    assert pd.read_csv("drawn.csv").age.tolist() == [70] * 7
    assert "would be overwritten" in run("sample", "-o", "data.csv").output
    run("fit", "--plot", "size.png", "--variable", "size")
    assert (tmp_path / "size.png").read_bytes().startswith(b"\x89PNG")
