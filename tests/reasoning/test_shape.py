"""Shape may choose the best DAG, but proves no direction. Each output is held against brute force."""

import json
import math
import pickle
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from random_scores import RandomScore, all_dags, by_cost, random_formula
from scipy.special import softmax

import satcausal as sc
from satcausal.engines.table import engine_for
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.formats.tables.loading import load_table
from satcausal.reasoning import rivals
from satcausal.reasoning.reasoner import Reasoner
from satcausal.report.verdicts import describe_ancestors

NAMES = ("v0", "v1", "v2", "v3")


def with_shape(source):
    source.score_equivalent = source.breaks_ties = source.uses_shape = True
    return source


def curve_score(table):
    """BIC of a regression on each parent and its square."""

    @cache
    def score(child, parents):
        terms = [np.ones(len(table)), *(table[name] ** power for name in parents for power in (1, 2))]
        squares = np.linalg.lstsq(np.array(terms).T, table[child])[1][0]
        return -len(table) / 2 * math.log(squares) - len(parents) * math.log(len(table))

    return with_shape(table_scores(load_table(table), score))


def listed_score(names, gains, otherwise=-300.0):
    """`gains` holds the scores of some families with parents."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, len(names))), columns=list(names))

    def score(child, parents):
        return gains.get((child, "".join(parents)), otherwise) if parents else 0.0

    return with_shape(table_scores(load_table(table), score, max_parents=2))


@pytest.fixture(scope="module")
def trough():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    return pd.DataFrame({"x": x, "y": x**2 + noise})


def random_result(seed):
    """Some seeds have experiments, an edge prior, or whole scores so that classes tie."""
    random, source = np.random.default_rng(seed), with_shape(RandomScore(4, seed))
    if seed % 5 == 1:
        source.targets = (frozenset(), frozenset([int(random.integers(4))]))
    log_odds = random.normal(0, 2, (4, 4)) * (seed % 5 == 2)
    source.edge_log_odds = log_odds if log_odds.any() else None
    for child, scores in enumerate(source.scores):
        for parents, score in scores.items():
            own = round(score / 4) if seed % 5 == 3 else score
            scores[parents] = own + log_odds[list(parents), child].sum()
    formulas = [random_formula(random, NAMES, random.integers(2)) for _ in range(random.integers(3))]
    knowledge = [each if random.random() < 0.5 else (each, random.choice([1.0, 3.0])) for each in formulas]
    return sc.learn(source, knowledge=knowledge, time_limit=None)


def by_class(problem):
    """Per class, its allowed DAGs, best first, each with its cost and the part of that which is no data."""
    evidence, classes = problem.evidence, defaultdict(list)
    log_odds = 0 if evidence.edge_log_odds is None else evidence.edge_log_odds
    for cost, graph in by_cost(problem):
        penalty = sum(rule.weight for rule in problem.knowledge.broken(graph))
        pattern = sc.cpdag(graph, evidence.equivalence("dag").targets)
        classes[pattern].append((graph, cost, penalty - (log_odds * graph.directed).sum()))
    return list(classes.values())


def near_dags(classes, within):
    """Those within reach of the optimum, if each fitted as well as the best of its class."""
    limit = classes[0][0][1] + within + 1e-6
    near = (own for own in classes if own[0][1] <= limit)
    return [graph for own in near for graph, _, penalty in own if own[0][1] - own[0][2] + penalty <= limit]


def spread_posterior(classes):
    graphs, weights = [], []
    for own in classes:
        costs, penalties = np.array([each[1:] for each in own]).T
        graphs += [each[0] for each in own]
        weights += list(np.exp(classes[0][0][1] - costs).sum() * softmax(-penalties))
    return graphs, np.array(weights) / sum(weights)


@pytest.mark.parametrize("by_default", [True, False])
def test_a_trough_gives_neither_direction(trough, by_default):
    result = sc.learn(trough if by_default else curve_score(trough))
    assert str(result.graph) == "x --> y" and str(result.summary) == "x --- y" and result.summary.complete
    for answer in result.queries(["edge(x, y)", "ancestor(y, x)"]):
        assert answer.verdict == "undetermined" and answer.exact and abs(answer.margin) > 100
        assert answer.probability == pytest.approx(0.5)
        assert answer.rests_on_shape and "rests on shape alone" in str(answer)
    linked = result.query("adjacent(x, y)")
    assert linked.verdict == "supported" and not linked.rests_on_shape
    assert result.posterior().edge.tolist() == pytest.approx([0.5, 0.5])
    assert result.ancestors().probability.tolist() == pytest.approx([0.5, 0.5])
    assert [weight for _, weight in result.probable_graphs()] == pytest.approx([0.5, 0.5])
    assert result.in_best_graphs(["edge(x, y)", "adjacent(x, y)"]) == ["some", "all"]
    listing = describe_ancestors(result.queries(["ancestor(x, y)"]), everything=True)
    assert "x may cause y" in listing and "by shape alone" in listing
    assert not sc.effect(trough, "x", "y", graph=result).identified
    assert len(sc.ida(trough, "x", "y", graph=result).possible) == 2


@pytest.mark.parametrize(
    ("knowledge", "probability", "verdict", "shown"),
    [
        ("root(x)", 1.0, "supported", "x --> y"),
        (("edge(x, y)", 1.0), 1 / (1 + math.exp(-1)), "undetermined", "x --> y"),
        (("root(x)", 4.0), 1 / (1 + math.exp(-4)), "supported", "x --> y"),
        (("edge(y, x)", 4.0), 1 / (1 + math.exp(4)), "undetermined", "x --- y"),
    ],
)
def test_knowledge_gives_the_direction_that_shape_does_not(trough, knowledge, probability, verdict, shown):
    result = sc.learn(curve_score(trough), knowledge=[knowledge])
    answer = result.query("edge(x, y)")
    assert (answer.verdict, str(result.summary)) == (verdict, shown)
    assert answer.probability == pytest.approx(probability)
    assert str(result.reasoner.classes.of(result.graph)) in (shown, "x --- y")


@pytest.mark.parametrize(("behind", "verdict"), [(1.0, "undetermined"), (3.0, "supported")])
def test_a_collider_needs_a_lead_over_the_triangle(behind, verdict):
    result = sc.learn(listed_score("abc", {("c", "ab"): 500.0, ("b", "a"): -behind}))
    answer = result.query("edge(a, c)")
    assert str(result.summary) == "a --> c\nb --> c" and answer.margin > 100
    assert (answer.verdict, answer.rests_on_shape) == (verdict, verdict == "undetermined")
    # Half of the triangle's DAGs have the edge.
    assert answer.probability == pytest.approx(1 - 0.5 / (1 + math.exp(behind)), abs=0.03)


def test_with_too_many_near_classes_the_probability_decides(monkeypatch):
    monkeypatch.setattr(rivals, "MOST_RANKED", 1)
    gains = {("c", "ab"): 500.0, ("e", "d"): -1.0}
    result = sc.learn(listed_score("abcde", gains))
    answer = result.query("ancestor(a, c)")
    assert answer.verdict == "supported" and "rests on its probability" in str(answer)
    assert result.query("ancestor(a, c)", threshold=2).verdict == "undetermined"
    table = result.ancestors().query("verdict == 'supported'")
    assert table[["source", "target"]].to_numpy().tolist() == [["a", "c"], ["b", "c"]]


@pytest.mark.parametrize("seed", range(40))
def test_summaries_and_verdicts_are_those_of_brute_force(seed, monkeypatch):
    result, random = random_result(seed), np.random.default_rng(seed)
    if not (classes := by_class(result.problem)):
        assert result.status == "infeasible"
        return
    monkeypatch.setattr(rivals, "MOST_ONE_BY_ONE", len(classes))
    best, near, summary = near_dags(classes, 0), near_dags(classes, math.log(10)), result.summary
    assert summary.complete
    assert (summary.adjacency == np.all([graph.adjacency for graph in best], axis=0)).all()
    assert (summary.directed == np.all([graph.directed for graph in best], axis=0)).all()
    formulas = [kind(*pair) for pair in permutations(NAMES, 2) for kind in (sc.edge, sc.ancestor)]
    formulas += [random_formula(random, NAMES, depth) for depth in (0, 0, 1, 2) * 3]
    for answer, word in zip(result.queries(formulas), result.in_best_graphs(formulas), strict=True):
        values = [frozenset(map(answer.statement.holds, graphs)) for graphs in (near, best)]
        meanings = {frozenset([True]): ("supported", "all"), frozenset([False]): ("refuted", "none")}
        assert answer.verdict == meanings.get(values[0], ["undetermined"])[0]
        assert word == meanings.get(values[1], ["some"])[-1]
    listed = list(result.alternatives(4, classes=True))
    assert [-each.objective for each in listed] == pytest.approx([own[0][1] for own in classes[:4]])
    assert len({each.equivalence_class for each in listed}) == len(listed)


@pytest.mark.parametrize("seed", range(3, 100, 5))
def test_a_summary_that_cannot_list_the_tied_classes_shows_no_false_arrow(seed, monkeypatch):
    monkeypatch.setattr(rivals, "MOST_RANKED", 0)
    monkeypatch.setattr(rivals, "MOST_ONE_BY_ONE", 0)
    result = random_result(seed)
    best = near_dags(classes, 0) if (classes := by_class(result.problem)) else [sc.Graph(NAMES)]
    shared = np.all([graph.directed for graph in best], axis=0)
    assert not (result.summary.directed & ~shared).any()
    assert not result.summary.complete or (result.summary.directed == shared).all()


@pytest.mark.parametrize("seed", [0, 1, 2, 3, *range(5, 15)])  # the knowledge of seed 4 contradicts itself
def test_probabilities_are_those_of_brute_force_within_their_errors(seed):
    result, random = random_result(seed), np.random.default_rng(seed)
    graphs, weights = spread_posterior(by_class(result.problem))
    table, pairs = result.posterior(), ~np.eye(4, dtype=bool)
    for column, relation in (("edge", "directed"), ("ancestor", "ancestry")):
        expected = np.tensordot(weights, [getattr(graph, relation) for graph in graphs], 1)[pairs]
        assert (np.abs(table[column] - expected) <= 4 * table.error + 0.003).all()
    for answer in result.queries([random_formula(random, NAMES, 1) for _ in range(5)]):
        expected = weights @ [answer.statement.holds(graph) for graph in graphs]
        assert answer.probability == pytest.approx(expected, abs=0.04)
    assert all(result.problem.knowledge.hard.holds(graph) for graph, _ in result.probable_graphs())


@pytest.mark.parametrize("seed", range(3))
def test_the_chains_find_families_whose_parents_matter_only_together(seed):
    """Equivalent DAGs have the same links, so the exact sum over DAGs gives their probabilities."""
    plain, shaped = (sc.learn(source) for source in (RandomScore(6, seed), with_shape(RandomScore(6, seed))))
    exact, sampled = (
        each.posterior().pivot(index="source", columns="target").edge for each in (plain, shaped)
    )
    assert np.nanmax(np.abs(exact + exact.T - sampled - sampled.T)) < 0.05


@pytest.mark.parametrize(
    "knowledge",
    [
        [],
        ["not ancestor(v0, v3)", ("ancestor(v1, v0) or edge(v2, v3)", 2.0), ("edge(v2, v1)", 1.0)],
        ["separated(v0, v1, given=[v2, v3], intervened=[v1])", ("not adjacent(v0, v1)", 50.0)],
    ],
)
def test_a_large_class_is_drawn_by_the_weight_of_the_knowledge(knowledge):
    source = with_shape(RandomScore(4, 0))
    for child, scores in enumerate(source.scores):
        scores[tuple(range(child + 1, 4))] += 200
    result = sc.learn(source, knowledge=knowledge)
    graphs, weights = spread_posterior(by_class(result.problem))
    sampled = dict(result.probable_graphs())
    assert len(sampled) > 3
    assert [sampled.get(graph, 0) for graph in graphs] == pytest.approx(weights, abs=0.025)
    assert set(sampled) <= set(all_dags(NAMES))


@pytest.mark.parametrize("proven", [True, False])
def test_a_long_curved_chain_is_open_even_when_saved_in_part(tmp_path, proven):
    names = "abcdefghijklmn"
    first = sc.learn(listed_score(names, {(b, a): 200.0 for a, b in pairwise(names)}))
    first = first if proven else replace(first, status=sc.Status.FEASIBLE)
    first.save(tmp_path / "result.json")
    for result in (first, sc.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(first))):
        assert result.problem.evidence.uses_shape
        assert [edge.kind for edge in result.summarise().edges] == ["---"] * 13
        table = result.ancestors().set_index(["source", "target"])
        assert set(table.verdict) == {"undetermined"}
        assert table.probability["a", "b"] == pytest.approx(1 / 14, abs=0.03)


def test_a_saved_result_keeps_its_edge_prior(tmp_path):
    first, path = random_result(2), tmp_path / "result.json"
    first.save(path)
    assert np.array_equal(sc.load(path).problem.evidence.edge_log_odds, first.problem.evidence.edge_log_odds)
    content = json.loads(path.read_text())
    content["problem"]["edge_log_odds"] = [[0.0]]
    path.write_text(json.dumps(content))
    with pytest.raises(sc.InputError, match="damaged"):
        sc.load(path)


def test_a_decoded_solution_shows_no_direction(trough, tmp_path):
    sc.export(curve_score(trough), tmp_path / "scores.jkl")
    (tmp_path / "solution.txt").write_text("x<- 0.0\ny<-x, 0.0\n")
    result = sc.decode(tmp_path / "scores.jkl", tmp_path / "solution.txt")
    assert (result.status, str(result.summary)) == ("optimal", "x --- y")


def test_a_class_scores_as_its_best_dag():
    for seed in range(10):
        source = with_shape(RandomScore(4, seed))
        for each in sc.learn(source).alternatives(5, classes=True):
            assert sc.score(source, each.equivalence_class) == pytest.approx(each.objective)


def test_among_hidden_confounders_what_a_class_leaves_open_counts_half():
    x, y, noise, more = np.random.default_rng(0).normal(size=(4, 2000))
    table = pd.DataFrame({"x": x, "y": y, "z": x + y + noise, "w": x + y + noise + more})
    plain = sc.discover(table, evidence="likelihood", knowledge=["not confounded(x, z)"])
    problem = replace(plain.problem, evidence=replace(plain.problem.evidence))
    vars(problem.evidence)["uses_shape"] = True
    result = replace(plain, reasoner=Reasoner(engine_for(problem)))
    table = result.posterior().set_index(["source", "target"])
    assert table.ancestor["y", "z"] == pytest.approx(0.5, abs=0.05) and table.confounded["x", "z"] == 0
    assert table.ancestor["z", "w"] > 0.9 > 0.1 > table.ancestor["w", "z"]
    holds, fails = result.queries(["ancestor(y, z) or edge(w, x)", "not (ancestor(y, z) or edge(w, x))"])
    assert holds.verdict == "undetermined" and holds.probability + fails.probability == pytest.approx(1)
