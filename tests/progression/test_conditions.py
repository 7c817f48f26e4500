from itertools import combinations, permutations

import numpy as np
import pytest
from scipy import stats

import satcausal as sc
from satcausal.progression.model.conditions import _p_greater
from satcausal.progression.model.pairs import Pairs, holm
from satcausal.progression.search.parents import best_parents
from satcausal.progression.search.sources import counted_scores
from satcausal.progression.simulation import TOPOLOGIES, random_progression


def test_p_values_match_scipy():
    values = random_progression("and_multi", 6).sample(60, 0.2)
    pairs = Pairs(values)
    for a, b in permutations(range(6), 2):
        table = stats.contingency.crosstab(values[:, a], values[:, b]).count
        assert pairs.p_raising[a, b] == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
        assert pairs.p_priority[a, b] == pytest.approx(
            stats.binomtest(table[0, 1], table[0, 1] + table[1, 0]).pvalue
        )
    first, second = np.random.default_rng(0).integers(6, size=(2, 60)).astype(float)
    gaps = np.full(5, np.nan)
    assert _p_greater(np.r_[first, gaps], np.r_[second, gaps]) == pytest.approx(
        stats.mannwhitneyu(first, second, alternative="greater").pvalue
    )


def test_holm():
    p = np.array([[1, 0.01, 0.04], [0.01, 1, 0.03], [0.04, 0.03, 1]])
    assert holm(p)[np.triu_indices(3, 1)] == pytest.approx([0.03, 0.06, 0.06])


def test_adjusted_p_values_hold_their_level_over_all_pairs():
    cohorts = [Pairs(values) for values in np.random.default_rng(0).random((400, 100, 15)) < 0.3]
    assert np.mean([pairs.adjusted_raising.min() <= 0.05 for pairs in cohorts]) <= 0.05
    assert np.mean([pairs.adjusted_priority.min() <= 0.05 for pairs in cohorts]) <= 0.05


@pytest.mark.parametrize("score", ["bic", "aic", "loglik", "bdeu"])
@pytest.mark.parametrize("limit", [None, 2])
def test_search_matches_brute_force(score, limit):
    for seed, topology in enumerate(TOPOLOGIES):
        values = random_progression(topology, 6, seed=seed).sample(20 + 30 * seed, 0.1, seed)
        values = np.column_stack([values, values[:, values.sum(axis=0).argmax()]])  # ties
        allowed = Pairs(values).priority & Pairs(values).raising
        source = counted_scores("abcdefg", values, score, limit, None)
        choice, total = best_parents(values, allowed, score, max_parents=limit), 0
        summed = best_parents(values, allowed, score, max_parents=limit, posterior=True).posterior
        for child in range(7):
            candidates = np.flatnonzero(allowed[:, child]).tolist()
            sets = [chosen for size in range(7) for chosen in combinations(candidates, size)]
            scores = np.array([source.score(child, chosen) for chosen in sets])
            members = np.array([np.isin(range(7), chosen) for chosen in sets])
            best, weights = members[scores > scores.max() - 1e-7], np.exp(scores - scores.max())
            assert (best == choice.arcs[:, child]).all(axis=1).any()
            assert (choice.always[:, child] == best.all(axis=0)).all()
            assert (choice.ever[:, child] == best.any(axis=0)).all()
            assert summed[:, child] == pytest.approx(weights @ members / weights.sum(), abs=1e-9)
            total += scores.max()
        assert choice.score == choice.bound == pytest.approx(total)


@pytest.mark.parametrize("seed", range(3))
def test_the_clause_route_equals_the_direct_route(seed):
    data = sc.simulate_progression(TOPOLOGIES[2 * seed], 6, 120, noise=0.1, seed=seed).data
    direct = sc.sbcn(data, score="bic")
    assert direct.engine == "nodewise"
    for engine in ("dp", "scip", "cbc"):
        assert sc.sbcn(data, score="bic", engine=engine).objective == pytest.approx(direct.objective)
    assert sc.learn(
        data, knowledge=sc.suppes(data), score="bic", types="categorical"
    ).objective == pytest.approx(direct.objective)
    soft = sc.sbcn(data, score="bic", weighted=True).objective
    assert (
        direct.objective - 1e-6 <= soft <= sc.learn(data, score="bic", types="categorical").objective + 1e-6
    )
    assert sc.learn(
        data, knowledge=sc.suppes(data, weighted=True), score="bic", types="categorical"
    ).objective == pytest.approx(soft)
