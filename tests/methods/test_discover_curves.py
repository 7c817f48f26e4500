"""The likelihood on tables with curves, products and changing variances."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import satcausal as sc
from satcausal.engines.likelihood.pilot import likelihood_of
from satcausal.engines.orders import search as order_search
from satcausal.graphs.graph import Graph

FORK = {"z --> x", "z --> y"}


def fork(rows=800, seed=0, confounding=0.0, set_x=False):
    """Two effects of the square of one cause, which no straight line links to it."""
    z, hidden, *noise = np.random.default_rng(seed).normal(size=(4, rows))
    x, y = (z**2 + confounding * hidden + each for each in noise)
    return pd.DataFrame({"z": z, "x": 1 + noise[0] if set_x else x, "y": y})


def by_likelihood(data, **options):
    return sc.discover(data, evidence="likelihood", **options)


def edges(result):
    return set(map(str, result.graph.edges))


@pytest.fixture(scope="module")
def confounded():
    return by_likelihood(fork(confounding=1), knowledge=["not edge(x, y)", "not edge(y, x)"])


def test_a_curved_common_cause_is_not_taken_for_a_hidden_one():
    result, straight = by_likelihood(fork()), by_likelihood(fork(), straight=True)
    assert edges(result) == FORK
    assert result.problem.evidence.uses_shape and not straight.problem.evidence.uses_shape
    assert result.query("ancestor(z, x)").verdict == "undetermined"  # only shape tells the direction
    assert straight.graph.adjacency[1, 2]


def test_a_hidden_cause_is_found_beside_curves(confounded):
    assert edges(confounded) == FORK | {"x <-> y"}


def test_the_fit_is_that_of_a_general_optimiser(confounded):
    evidence = confounded.problem.evidence
    covariance, equations = evidence.moments.covariance[0], evidence.moments.equations
    regressors = np.zeros((2, len(covariance)), bool)
    for row, child in zip(regressors, (1, 2), strict=True):
        row[equations.lines[child, 0]] = True
        for start, end in equations.spans[(equations.children == child) & ~equations.factors.any(axis=1)]:
            row[start:end] = True

    def misfit(slopes):
        errors = np.eye(len(covariance))[equations.lines.diagonal()[1:]]
        errors[regressors] -= slopes
        return np.linalg.slogdet(errors @ covariance @ errors.T)[1]

    assert regressors.sum(axis=1).min() > 1
    expected = -evidence.moments.rows[0] / 2 * minimize(misfit, np.zeros(regressors.sum()), tol=1e-9).fun
    assert evidence.log_likelihood(confounded.graph) == pytest.approx(expected, abs=1e-3)


def test_a_product_of_two_categories_links_both():
    a, b, chance = np.random.default_rng(0).random((3, 1500))
    data = pd.DataFrame({"a": a < 0.5, "b": b < 0.5, "c": (a < 0.5) ^ (b < 0.5) ^ (chance < 0.2)})
    graph = by_likelihood(data).graph
    assert sorted(graph.directed.sum(axis=0)) == [0, 0, 2] and not graph.bidirected.any()


def test_a_cause_of_the_variance_alone_is_linked():
    x, noise, other = np.random.default_rng(0).normal(size=(3, 1000))
    result = by_likelihood(pd.DataFrame({"x": x, "y": np.exp(x / 2) * noise, "other": other}))
    assert edges(result) == {"x --> y"}


def test_straight_lines_keep_their_evidence():
    data = sc.simulate(variables=6, confounding=1, rows=500, seed=0).data
    usual, straight = (likelihood_of(sc.load_table(data, straight=each)) for each in (False, True))
    assert usual.stored() == straight.stored() and not usual.uses_shape


def test_the_evidence_does_not_depend_on_the_cores(monkeypatch):
    table, stored = sc.load_table(sc.simulate("peaked", variables=8, confounding=1, rows=300).data), []
    for count in (1, 8):
        monkeypatch.setattr(order_search, "cores", lambda count=count: count)
        stored.append(likelihood_of(table).stored())
    assert stored[0] == stored[1] and "equations" in stored[0]


def test_knowledge_may_reverse_the_pilot():
    result = by_likelihood(fork(), knowledge=["tiers([x], [z])", "edge(x, y)"])
    assert result.graph.parents("z") and not result.broken_knowledge()


def test_missing_values():
    data = fork(1500)
    assert edges(by_likelihood(data.mask(np.random.default_rng(1).random(data.shape) < 0.1))) == FORK


def test_an_experiment_with_a_known_target():
    tables = {"usual": fork(), "trial": fork(seed=1, set_x=True)}
    assert edges(by_likelihood(tables, targets={"trial": ["x"]})) == FORK


def test_an_unknown_target_whose_variance_alone_changes():
    drug = fork(seed=1)
    drug["y"] += 2 * np.random.default_rng(2).normal(size=len(drug))
    assert edges(by_likelihood({"usual": fork(), "drug": drug}, targets="unknown")) == FORK | {"I_drug --> y"}


def test_subjects_keep_their_own_levels():
    data, subject = fork(), np.arange(800) // 10
    data[["x", "y"]] += np.random.default_rng(1).normal(size=(80, 1))[subject]
    assert edges(by_likelihood(data.assign(id=subject), subject="id")) == FORK


def test_a_curved_lag():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    result = by_likelihood(pd.DataFrame({"x": x, "y": np.roll(x, 1) ** 2 + noise}), lags=1)
    assert edges(result) == {"x_lag1 --> y"}


def test_a_saved_result_answers_alike(confounded, tmp_path):
    confounded.save(path := tmp_path / "result.json")
    loaded = sc.load(path)
    assert loaded.problem.evidence.uses_shape
    for a, b, c in permutations("xyz"):
        graph = Graph(confounded.variables, [(a, b), (a, c), (b, c, "<->")])
        assert loaded.problem.cost(graph) == confounded.problem.cost(graph)
    first, second = (each.query("confounded(x, y)") for each in (loaded, confounded))
    assert (first.verdict, first.probability) == (second.verdict, second.probability)


@pytest.mark.parametrize(
    ("key", "value"), [("lines", 0), ("lines", 999), ("first_term", 1), ("factors", 3), ("spans", 999)]
)
def test_damaged_terms_are_refused(confounded, tmp_path, key, value):
    confounded.save(path := tmp_path / "result.json")
    content = json.loads(path.read_text())
    equations = content["problem"]["equations"]
    equations[key] = np.full_like(equations[key], value).tolist()
    path.write_text(json.dumps(content))
    with pytest.raises(sc.InputError):
        sc.load(path)
