import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

import satcausal as sc
from satcausal.studies import intervals
from satcausal.studies.cases import Case
from satcausal.studies.estimates import Estimate, as_estimate
from satcausal.studies.metrics import METRICS, average_precision, edge_errors, measure
from satcausal.studies.peers import PEERS

CHAIN = sc.Graph("abc", [("a", "b"), ("b", "c")])


@pytest.mark.parametrize("seed", range(10))
def test_average_precision_with_ties_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    relevant, scores = rng.random(30) < 0.4, rng.integers(-2, 3, 30).astype(float)
    assert average_precision(relevant, scores) == pytest.approx(average_precision_score(relevant, scores))


def test_a_reversed_chain_is_in_the_right_class():
    case = Case(sc.simulate(graph=CHAIN).data, CHAIN.nodes, CHAIN, {})
    found = measure(METRICS, case, as_estimate(CHAIN.directed.T, CHAIN.nodes))
    assert [found[name] for name in ("shd", "class_shd", "sid", "arc_errors")] == [2, 0, 6, 4]
    assert (found["sensitivity"], found["specificity"], found["ap_causes"]) == (0, 0.5, 0.5)
    assert found["score"] == pytest.approx(sc.score(case.data, CHAIN, score="bic"))


@pytest.mark.parametrize(
    ("edges", "errors"),
    [
        ([("a", "b")], 0),
        ([("a", "b", "o->")], 0),
        ([("a", "b", "---")], 0.5),
        ([("a", "b", "o-o")], 0.5),
        ([("b", "a")], 1),
        ([("a", "b", "<->")], 1),
        ([("a", "b"), ("a", "b", "<->")], 1),
        ([], 1),
        ([("a", "b"), ("c", "a", "---")], 1),
        ([("b", "c"), ("c", "a")], 3),
    ],
)
@pytest.mark.parametrize("nodes", ["abc", "cba"])
def test_errors_against_one_true_edge(nodes, edges, errors):
    assert edge_errors(sc.Graph(nodes, [("a", "b")]), sc.Graph(nodes, edges)) == errors


def test_a_false_link_is_one_that_the_truth_has_in_neither_direction():
    found = as_estimate(sc.Graph("abc", [("b", "a"), ("c", "a")]), CHAIN.nodes)
    case = Case(pd.DataFrame(), CHAIN.nodes, CHAIN, {})
    metrics = {name: METRICS[name] for name in ("false_links", "edge_errors")}
    assert measure(metrics, case, found) == {"false_links": 1, "edge_errors": 3}


def test_a_pag_says_yes_no_or_nothing_about_ancestry():
    pag = sc.Graph("abcd", [("a", "c", "o->"), ("b", "c", "o->"), ("c", "d")])
    expected = [[-1, -1, 0, 0], [-1, -1, 0, 0], [-1, -1, -1, 1], [-1, -1, -1, -1]]
    assert Estimate(pag).ancestry_scores().tolist() == expected


def test_paired_intervals_count_seeds_and_skip_failed_runs():
    values = np.random.default_rng(0).integers(9, size=(8, 3, 2)).astype(float)
    values[0, 0, 1] = np.nan
    table = pd.MultiIndex.from_product(
        [range(8), range(3), ["A", "B"]], names=["seed", "repeat", "method"]
    ).to_frame(False)
    table = table.assign(shd=values.ravel(), method=table.method.astype("category"))
    (found,) = intervals.paired(table, "shd", "A", [], METRICS["shd"]).itertuples()
    differences = values[..., 0] - values[..., 1]
    expected = stats.ttest_1samp(np.nanmean(differences, axis=1), 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected)
    assert (found.runs, found.wins, found.losses) == (23, (differences < 0).sum(), (differences > 0).sum())
    assert found.fewer_errors == pytest.approx(-np.nansum(differences) / np.nansum(values[..., 1]))


@pytest.mark.parametrize("name", PEERS)
def test_peers_find_a_collider(name):
    pytest.importorskip(name.partition(".")[0].replace("-", ""))
    truth = sc.Graph("dcba", [("a", "c"), ("b", "c"), ("c", "d")])
    case = Case(sc.simulate(graph=truth, rows=3000, seed=1).data, truth.nodes, truth, {})
    found = as_estimate(PEERS[name](case.data), truth.nodes)
    if name.endswith("hill_climbing"):  # it may stop at a local optimum
        assert (found.graph.adjacency >= truth.adjacency).all()
    else:
        assert found.graph == (sc.pag(truth) if name.endswith("fci") else truth)
