"""Sampled DAGs follow the posterior, under any score and knowledge."""

from itertools import combinations

import numpy as np
import pytest
from fact_problems import all_graphs, random_formula
from random_scores import RandomScore

import satcausal as sc
from satcausal.budget import Budget
from satcausal.engines.dags.sampler import dag_sampler
from satcausal.engines.families.posterior import posterior
from satcausal.engines.sampling import sample
from satcausal.evidence.listed import ListedFamilies
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.graphs.weighted import EDGE, PATH, WeightedGraphs
from satcausal.methods.learn import families_problem
from satcausal.problem import Problem

NAMES = ("v0", "v1", "v2", "v3")


def sampled(problem, start):
    return WeightedGraphs.joined(sample(dag_sampler(problem, start, 0, Budget()), Budget()).chains)


def assert_equals_brute_force(problem):
    graphs = all_graphs(4, "dag")
    costs = np.array([problem.cost(graph) for graph in graphs])
    if costs.min() == np.inf:
        return
    features = [(graph.directed, graph.ancestry) for graph in graphs]
    expected = np.average(features, axis=0, weights=np.exp(costs.min() - costs))
    found = sampled(problem, graphs[costs.argmin()])
    assert found.shares()[[EDGE, PATH]] == pytest.approx(expected, abs=0.05)
    assert all(problem.cost(graph) < np.inf for graph, _ in found.distinct())


def table(rows, seed):
    return sc.simulate(variables=4, rows=rows, seed=seed).data.set_axis(NAMES, axis=1)


@pytest.mark.parametrize("seed", range(12))
def test_any_formula_hard_or_weighted(seed):
    rng = np.random.default_rng(seed)
    knowledge = [random_formula(rng, NAMES), sc.weighted(random_formula(rng, NAMES), rng.uniform(0, 15))]
    assert_equals_brute_force(families_problem(table([50, 2000][seed % 2], seed), knowledge=knowledge)[0])


@pytest.mark.parametrize(
    "knowledge",
    [
        ["tiers([v2], [v0, v3])"],
        ["max_parents(1)", "edge(v3, v0)"],
        ["max_edges(2)", "weighted(edge(v0, v1), 3)", "weighted(not adjacent(v1, v2), 2)"],
        ["ancestor(v3, v0)", "adjacent(v1, v2)"],
        ["separated(v0, v3)"],
        ["(edge(v0, v1) and edge(v1, v2)) or (edge(v2, v1) and edge(v1, v0))"],
    ],
)
def test_knowledge_that_the_data_oppose(knowledge):
    assert_equals_brute_force(families_problem(table(1000, 3), knowledge=knowledge)[0])


@pytest.mark.parametrize("seed", range(3))
def test_a_score_in_python_and_a_list_that_lacks_subsets(seed):
    source = RandomScore(4, seed)
    assert_equals_brute_force(Problem(source))
    listed = ListedFamilies(NAMES, source.families(Budget(), slack=1.0))
    assert_equals_brute_force(Problem(listed, knowledge=load_knowledge(["not edge(v0, v1)"], NAMES)))


@pytest.mark.parametrize("model", ["linear", "cohort", "discrete"])
def test_twelve_variables_match_the_exact_sum_even_from_an_empty_start(model):
    problem = families_problem(sc.simulate(model, variables=12, degree=3, rows=500, seed=1).data)[0]
    found = sampled(problem, sc.Graph(problem.variables)).shares()[[EDGE, PATH]]
    assert found == pytest.approx(np.array(posterior(problem.evidence, Budget())), abs=0.05)


def test_variables_beyond_one_word_and_rules_about_them():
    """Independent groups of columns have independent posteriors, once no edge may join them."""
    data = sc.simulate(variables=70, degree=0, rows=300).data
    data.iloc[:, -4:] = table(300, 1).to_numpy()
    others, last = list(data.columns[:-4]), list(data.columns[-4:])
    rules = [sc.ancestor(last[3], last[0]), sc.separated(last[0], last[1], given=[last[2]])]
    alone = sc.learn(data[last], score="bic", knowledge=rules)
    apart = [~sc.adjacent(a, b) for a in others for b in last]
    apart += [~sc.adjacent(a, b) for a, b in combinations(others, 2)]
    problem = families_problem(data, score="bic", knowledge=rules + apart)[0]
    found = sampled(problem, alone.graph).shares()[PATH, -4:, -4:]
    assert found[~np.eye(4, dtype=bool)] == pytest.approx(alone.posterior().ancestor.to_numpy(), abs=0.08)


def test_an_error_in_a_users_score_is_raised():
    problem = families_problem(table(50, 0), score=lambda child, parents: "x" if len(parents) > 1 else 0.0)[0]
    with pytest.raises(sc.InputError, match="returned 'x'"):
        sampled(problem, sc.Graph(NAMES))
