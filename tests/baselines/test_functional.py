import json
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from functional_models import TRUTH, disguised, linear, nonlinear
from small_graphs import random_graph

import satcausal as sc
from satcausal.cli.main import main
from satcausal.formats.knowledge.loading import load_knowledge

METHODS = {"direct": sc.lingam, "ica": partial(sc.lingam, algorithm="ica"), "resit": sc.resit}
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


@pytest.mark.parametrize("algorithm", ["direct", "ica"])
@pytest.mark.parametrize("noise", ["uniform", "laplace", "exponential"])
def test_lingam_recovers_the_dag(algorithm, noise):
    result = sc.lingam(linear(0, 2000, noise), algorithm=algorithm)
    assert result.status == "heuristic" and result.summary.edges == TRUTH.edges
    assert result.model_check.pvalue > 0.01


@pytest.mark.parametrize("algorithm", ["direct", "ica"])
def test_lingam_orders_a_larger_graph(algorithm):
    truth = random_graph(1, 12, 0.25)
    order = sc.lingam(linear(1, 5000, "uniform", truth), algorithm=algorithm).details["order"]
    assert all(order.index(edge.source) < order.index(edge.target) for edge in truth.edges)


def test_lingam_reports_coefficients_in_the_columns_units():
    data = disguised(linear(0, noise="uniform"))
    result = sc.lingam(data)
    slope = next(each["value"] for each in result.details["coefficients"] if each["target"] == "b")
    assert slope == pytest.approx(np.polyfit(data["d"], data["b"], 1)[0])
    left = data["b"] - slope * data["d"]
    assert np.allclose(result.residuals["b"], left - left.mean())


@pytest.mark.parametrize("seed", range(3))
def test_resit_recovers_the_dag(seed):
    assert sc.resit(nonlinear(seed)).summary.edges == TRUTH.edges


def test_resit_takes_a_regressor():
    from sklearn.linear_model import LinearRegression

    assert sc.resit(linear(0, noise="uniform"), regressor=LinearRegression()).graph == TRUTH


@each_method
def test_gaussian_noise_leaves_the_direction_open(method):
    result = method(linear(0)[["b", "d"]])
    assert [edge.kind for edge in result.summary.edges] == ["---"] and "Gaussian" in str(result)
    larger = method(linear(0, 400, graph=random_graph(2, 6, 0.5)))
    assert {edge.kind for edge in larger.summary.edges} == {"---"}


@each_method
def test_units_and_order_do_not_matter(method):
    for seed in range(3):
        data = linear(seed, 150, graph=random_graph(seed, 5))
        assert method(data).graph == method(disguised(data)).graph


@each_method
@pytest.mark.parametrize(
    "knowledge",
    [
        ["edge(b, c)"],
        ["not ancestor(c, b)"],
        ["not ancestor(c, b)", "edge(d, b)", "edge(c, a)"],
        ["tiers([b], [a])"],
        ["order(b, d, a, c)"],
        ["adjacent(b, c)", "not adjacent(a, c)"],
    ],
)
def test_knowledge_is_obeyed(method, knowledge):
    result = method(linear(0, 300, "uniform"), knowledge=knowledge)
    assert result.graph.edges and not load_knowledge(knowledge, "abcd").broken(result.graph)


@each_method
@pytest.mark.parametrize("noise", ["gaussian", "uniform"])
@pytest.mark.parametrize("pairs", [["ad"], ["da"], ["ad", "da"], ["ac", "db"]], ids="+".join)
def test_forbidden_ancestry_steers_the_order_and_costs_no_edge(method, noise, pairs):
    chain, knowledge = sc.Graph("abcd", ["ab", "bc", "cd"]), [f"not ancestor({a}, {b})" for a, b in pairs]
    for seed in range(2):
        graph = method(linear(seed, 400, noise, chain), knowledge=knowledge).graph
        assert (graph.adjacency >= chain.adjacency).all()


def test_true_forbidden_ancestry_changes_nothing():
    for seed in range(5):
        truth = random_graph(seed, 7, 0.3)
        data, nodes = linear(seed, 2000, "uniform", truth), truth.nodes
        pairs = [(a, b) for a in nodes for b in nodes if a != b and a not in truth.ancestors(b)]
        knowledge = [f"not ancestor({a}, {b})" for a, b in pairs[seed % 2 :: 2]]
        assert set(sc.lingam(data, knowledge=knowledge).graph.edges) >= set(truth.edges)


def test_true_knowledge_does_not_mislead():
    knowledge = ["not edge(c, b)", "not ancestor(b, a)", "edge(a, d)"]
    assert sc.lingam(linear(0, 2000, "uniform"), knowledge=knowledge).graph == TRUTH


@each_method
def test_refusals_and_constants(method):
    data = linear(0, 200, "uniform")
    assert method(data.assign(k=1.5)).graph.edges == method(data).graph.edges
    assert not method(data[["a"]]).graph.edges
    for arguments, message in [
        ({"data": data, "knowledge": "ancestor(a, b)"}, "cannot honour"),
        ({"data": data[:4]}, "at least 6 rows"),
        ({"data": data.cov(), "sample_size": 200}, "needs the rows"),
        ({"data": [data, data], "targets": [[], ["a"]]}, "observational"),
        ({"data": data.assign(s=data["a"] + data["b"])}, "'s'"),
    ]:
        with pytest.raises(sc.InputError, match=message):
            method(**arguments)


@pytest.mark.parametrize(
    "command",
    [
        "equal-variance",
        "cam",
        "pnl",
        "anm --max-parents 1",
        "non-gaussian",
        "lingam --algorithm ica",
        "resit",
    ],
)
def test_each_is_a_command(command, tmp_path):
    nonlinear(0, 100).to_csv(tmp_path / "t.csv", index=False)
    arguments = [*command.split(), str(tmp_path / "t.csv"), "--knowledge", "edge(b, a)", "--json"]
    content = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert content["method"] == command.split()[0].replace("-", "_") and "model_check" in content
    assert {"source": "b", "target": "a", "kind": "-->"} in content["summary"]["edges"]
