"""Probabilities of any statement, and the verdicts, summaries and files that rest on them."""

import json
import math
import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from fact_problems import all_graphs, random_formula
from small_graphs import all_dags

import satcausal as sc
from satcausal.budget import Budget
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.reasoning.sampled import SampledClasses

NAMES = ("v0", "v1", "v2", "v3")


def small(**options):
    return sc.learn(sc.simulate(variables=4, rows=80, seed=2).data.set_axis(NAMES, axis=1), **options)


def reloaded(result, folder):
    result.save(folder / "result.json")
    return sc.load(folder / "result.json")


def test_any_statement_has_the_probability_that_brute_force_gives():
    result, graphs, rng = small(), all_graphs(4, "dag"), np.random.default_rng(0)
    weights = np.exp([-result.problem.cost(graph) - result.objective for graph in graphs])
    for answer in result.queries([random_formula(rng, NAMES) for _ in range(25)]):
        expected = np.average([answer.statement.holds(graph) for graph in graphs], weights=weights)
        assert answer.probability == pytest.approx(expected, abs=0.04)
    assert result.ancestors().probability.tolist() == pytest.approx(result.posterior().ancestor.tolist())


def test_a_class_never_agrees_on_what_one_of_its_graphs_denies():
    classes, rng, dags = small().reasoner.classes, np.random.default_rng(1), list(all_dags(NAMES))
    agreed = 0
    for at in rng.choice(len(dags), 40):
        one = WeightedGraphs.from_matrices(NAMES, dags[at].directed[None], dags[at].bidirected[None])
        sampled, members = SampledClasses(one, classes, Budget()), list(sc.dags(sc.cpdag(dags[at])))
        for formula in [random_formula(rng, NAMES, depth) for depth in (0, 0, 1, 2) * 3]:
            holds, fails = sampled.agreement(formula)
            values = {formula.holds(member) for member in members}
            assert (not holds or values == {True}) and (not fails or values == {False})
            agreed += holds + fails
    assert agreed > 300


@pytest.fixture(scope="module")
def wide():
    data, truth = sc.simulate(variables=60, degree=4, rows=1000, seed=11)
    result = sc.learn(data, time_limit=20)
    assert result.status == "feasible"
    return result, truth.reordered(result.variables)


def test_sixty_variables_get_true_verdicts_without_a_proof(wide):
    result, truth = wide
    table, pairs = result.ancestors(), ~np.eye(60, dtype=bool)
    supported, refuted = ((table.verdict == verdict).to_numpy() for verdict in ("supported", "refuted"))
    assert truth.ancestry[pairs][supported].mean() >= 0.95 > 0.05 >= truth.ancestry[pairs][refuted].mean()
    assert supported[sc.cpdag(truth).ancestry[pairs]].mean() >= 0.75
    assert not table.exact.any() and (table.probability[supported] >= 0.95).all()
    first = table[supported].iloc[0]
    answer = result.query(sc.ancestor(first.source, first.target), time_limit=3)
    assert (answer.verdict, answer.probability) == ("supported", first.probability)
    assert "rests on its probability" in str(answer)
    assert result.query(answer.statement, threshold=1e6, time_limit=0.1).verdict == "undetermined"


def test_an_unproved_result_shows_probable_marks_and_says_so(wide, tmp_path):
    result, truth = wide
    assert not result.summary.proven and sc.distance(sc.cpdag(truth), result.summary).shd <= 15
    assert all(result.summary.probabilities[frozenset(edge[:2])] >= 0.5 for edge in result.summary.edges)
    assert "not proven; a better graph may exist" in str(result)
    graphs = result.probable_graphs(50)
    assert 1 < len(graphs) <= 50 and sum(weight for _, weight in graphs) == pytest.approx(1)
    second = reloaded(result, tmp_path)
    assert second.to_dict() == result.to_dict() and (tmp_path / "result.json").stat().st_size < 150_000
    assert np.abs(second.posterior().ancestor - result.posterior().ancestor).max() < 0.15


@pytest.mark.parametrize("knowledge", [[], ["edge(x0, x1)"]])
def test_what_equivalent_graphs_dispute_is_undetermined_however_probable(knowledge):
    """Of the 40 DAGs of a chain's class, 39 have its end caused by the neighbour."""
    names = [f"x{at}" for at in range(40)]
    values = np.random.default_rng(0).normal(size=(3000, 40))
    for before, after in pairwise(range(40)):
        values[:, after] += 0.7 * values[:, before]
    data = sc.simulate(variables=40, rows=3000).data.set_axis(names, axis=1)
    data[:] = values
    result = sc.learn(data, penalty=3, knowledge=knowledge, time_limit=10)
    result = replace(result, status=sc.Status.FEASIBLE)
    table = result.ancestors().set_index(["source", "target"])
    assert table.probability["x38", "x39"] > 0.93
    assert (table.verdict == "supported").sum() == (math.comb(40, 2) if knowledge else 0)
    assert (table.verdict["x39", "x38"] == "refuted") == bool(knowledge)


@pytest.mark.parametrize("proven", [True, False])
def test_a_score_that_is_no_matrix_is_saved_with_its_sample(tmp_path, proven):
    first = sc.learn(sc.simulate("discrete", variables=15, rows=800, seed=1).data, score="bdeu")
    first = first if proven else replace(first, status=sc.Status.FEASIBLE)
    second = reloaded(first, tmp_path)
    assert second.problem.evidence.margin == (5 if proven else 0)
    for copy in (second, pickle.loads(pickle.dumps(second)), reloaded(second, tmp_path)):
        table = copy.ancestors()
        assert np.abs(table.probability - first.posterior().ancestor).max() < 0.05
        assert (table.verdict == "refuted").any() and len(copy.probable_graphs(10)) > 1
    content = json.loads((tmp_path / "result.json").read_text())
    content["sample"]["chains"][0]["changes"][0] = [10**9]
    (tmp_path / "result.json").write_text(json.dumps(content))
    with pytest.raises(sc.InputError, match="damaged"):
        sc.load(tmp_path / "result.json")


@pytest.mark.parametrize(
    ("model", "simulated", "options"),
    [
        ("linear", {}, {"score": "bge", "edge_prior": 0.2, "max_parents": 2}),
        ("linear", {"interventions": 2}, {"targets": "targets"}),
        ("cohort", {"gaps": 0.05}, {}),
    ],
)
def test_a_matrix_is_saved_in_place_of_families(tmp_path, model, simulated, options):
    first = sc.learn(sc.simulate(model, variables=15, rows=400, **simulated).data.assign(flat=1.0), **options)
    second = reloaded(first, tmp_path)
    assert "families" not in json.loads((tmp_path / "result.json").read_text())["problem"]
    a, b, _ = first.graph.edges[0]
    for statement in (sc.adjacent(a, b), sc.ancestor(b, a)):
        answer = second.query(statement)
        assert answer.exact and answer.margin == pytest.approx(first.query(statement).margin, abs=1e-6)


def test_a_heuristic_offers_its_summary_as_the_probable_graph():
    result = sc.pc(sc.example())
    assert result.probable_graphs() == [(result.summary, 1.0)]
