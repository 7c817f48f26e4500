from decimal import Decimal, localcontext
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from satcausal import InputError
from satcausal.budget import Budget
from satcausal.compiled.reach import transitive_closure
from satcausal.engines.families.draws import exact_sampler
from satcausal.engines.families.posterior import posterior, summed_probabilities
from satcausal.engines.sampling import sample
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.weighted import EDGE, PATH, WeightedGraphs
from satcausal.problem import Problem


def source_of(seed, size, rows, **options):
    """A random linear model's covariance, sampled with the noise of this many rows."""
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.5), 1)
    noise = rng.normal(size=(size, size)) / np.sqrt(2 * rows)
    mixing = (np.eye(size) + noise) @ np.linalg.inv(np.eye(size) - weights)
    return table_scores(load_table(mixing.T @ mixing, sample_size=rows), **options)


@cache
def all_dags(size):
    graphs = []
    for states in product(range(3), repeat=size * (size - 1) // 2):
        directed = np.zeros((size, size), bool)
        directed[np.triu_indices(size, 1)], directed.T[np.triu_indices(size, 1)] = np.equal(
            states, [[1], [2]]
        )
        graphs.append((directed, transitive_closure(directed)))
    return [graph for graph in graphs if not graph[1].diagonal().any()]


@pytest.mark.parametrize("rows", [12, 300, 10**7])
@pytest.mark.parametrize("seed", range(4))
def test_equals_brute_force(rows, seed):
    source = source_of(seed, 4, rows, max_parents=2 if seed == 3 else None)
    required, forbidden = np.zeros((2, 4, 4), bool)
    required[3, 0], forbidden[1, 2] = seed == 1, seed > 0
    legal = np.array([g for g in all_dags(4) if (g[0] >= required).all() and not (g[0] & forbidden).any()])
    family = cache(source.score)
    scores = np.array(
        [sum(family(at, tuple(np.flatnonzero(g[:, at]))) for at in range(4)) for g in legal[:, 0]]
    )
    weights = np.exp(scores - scores.max())
    edges, paths = np.tensordot(weights / weights.sum(), legal, 1)
    found = posterior(source, Budget(), required, forbidden)
    assert found.edges == pytest.approx(edges, abs=1e-6) and found.ancestors == pytest.approx(paths, abs=1e-6)


def exact_total(families, size, without=None):
    """Robinson's recursion in 80 digits, leaving out the edge `without`."""
    weights = [[] for _ in range(size)]
    for child in range(size):
        for at in range(families.first_family[child], families.first_family[child + 1]):
            parents = frozenset(families.parents_of(at).tolist())
            if without is None or child != without[1] or without[0] not in parents:
                weights[child].append((parents, Decimal(families.score[at]).exp()))
    within = cache(lambda child, nodes: sum(weight for parents, weight in weights[child] if parents <= nodes))

    @cache
    def total(nodes):
        sink_sets = [sinks for count in range(len(nodes)) for sinks in combinations(nodes, count + 1)]
        rests = [nodes.difference(sinks) for sinks in sink_sets]
        terms = (-total(rest) * np.prod([-within(at, rest) for at in nodes - rest]) for rest in rests)
        return sum(terms) if nodes else Decimal(1)

    return total(frozenset(range(size)))


@pytest.mark.parametrize("rows", [100, 10**5, 10**7])
def test_peaked_scores_equal_exact_arithmetic(rows):
    source = source_of(7, 8, rows)
    families, edges = source.families(Budget(), slack=np.inf), posterior(source, Budget()).edges
    with localcontext(prec=80, Emin=-(10**15), Emax=10**15):
        total = exact_total(families, 8)
        for pair in np.dstack(np.unravel_index(np.argsort(abs(edges - 0.5), axis=None), (8, 8)))[0, :20:5]:
            assert edges[*pair] == pytest.approx(float(1 - exact_total(families, 8, pair) / total), abs=1e-8)


def test_the_most_cancelling_case_stays_exact():
    """Almost all weight is on the empty graph, whose every subset is a set of sinks."""
    source = table_scores(
        load_table(np.eye(14), sample_size=100), lambda _, parents: -15.0 * len(parents), max_parents=1
    )
    assert posterior(source, Budget()).edges[~np.eye(14, dtype=bool)] == pytest.approx(np.exp(-15), rel=1e-4)


def test_refusals():
    cycle = ~np.eye(2, dtype=bool)
    with pytest.raises(InputError, match="No DAG"):
        posterior(source_of(0, 2, 50), Budget(), cycle)
    with pytest.raises(TimeoutError, match="Time ran out"):
        posterior(source_of(0, 5, 50), Budget(1).part(0))
    with pytest.raises(InputError, match="at most 22"):
        posterior(table_scores(load_table(np.eye(23), sample_size=50)), Budget())


@pytest.mark.parametrize("size, rows", [(1, 12), (4, 12), (7, 30), (8, 300), (6, 10**7)])
def test_independent_draws_follow_the_exact_sum(size, rows):
    source = source_of(size, size, rows, max_parents=3)
    names = source.variables
    rules = [f"edge({names[3]}, {names[0]})", f"not edge({names[1]}, {names[2]})"] if size > 4 else []
    problem = Problem(source, "dag", load_knowledge(rules, names))
    drawn = sample(exact_sampler(problem, 0, Budget()), Budget())
    shares, exact = WeightedGraphs.joined(drawn.chains).shares(), summed_probabilities(problem, Budget())
    assert drawn.converged
    assert shares[EDGE] == pytest.approx(exact["edge"], abs=0.03)
    assert shares[PATH] == pytest.approx(exact["ancestor"], abs=0.03)


def test_independent_draws_leave_rules_about_paths_to_the_chains():
    source = source_of(0, 4, 50)
    knowledge = load_knowledge("ancestor({}, {})".format(*source.variables), source.variables)
    assert exact_sampler(Problem(source, "dag", knowledge), 0, Budget()) is None
