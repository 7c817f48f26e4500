"""The default score of a table of categories."""

import math
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaln, xlogy

import satcausal as sc
from satcausal.evidence.counting import Counts, as_sets
from satcausal.evidence.kernels.scorer import family_score
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.evidence.scores.discrete import QuotientDirichlet
from satcausal.evidence.scores.local import Batch


def labelled(columns):
    return pd.DataFrame({name: [f"s{int(code)}" for code in codes] for name, codes in columns.items()})


def links(result):
    return {frozenset(edge[:2]) for edge in result.graph.edges}


def awkward_counts(seed):
    """Five columns, among them skewed ones, exactly balanced ones and functions of others."""
    rng = np.random.default_rng(seed)
    rows, levels = rng.choice([4, 12, 60, 600]), rng.integers(2, 6, 5)
    codes = np.array([rng.choice(count, rows, p=rng.dirichlet([0.5] * count)) for count in levels])
    codes[0] = np.arange(rows) % levels[0]
    codes[1] = np.arange(rows) // levels[0] % levels[1]
    codes[2] = (codes[0] + codes[3]) % levels[2]
    return Counts(codes, levels)


def scored(local, child, parents):
    """The family's score, and the upper bound that it sets for every superset of the parents."""
    sets, children = as_sets(np.array([parents])), np.array([child])
    batch = Batch(sets, children, np.ones((1, 1), bool), local.load(sets), np.zeros(1, np.uint8))
    score, (top, weight) = local.scores(batch)[0, 0], local.ceiling(children, len(parents))
    return score, top[0] - batch.load[0] * weight[0]


def families(size):
    for child in range(size):
        others = [at for at in range(size) if at != child]
        yield from ((child, parents) for count in range(size) for parents in combinations(others, count))


@pytest.mark.parametrize("seed", range(4))
def test_a_family_scores_the_quotient_of_two_marginal_likelihoods(seed):
    counts = awkward_counts(seed)
    local = QuotientDirichlet(counts, np.zeros(5, bool), 4.0, 1 / 3, 1e-3)

    def table_score(columns):
        cells = np.unique(counts.codes[columns], axis=1, return_counts=True)[1] if columns else counts.rows
        size = counts.levels[columns].prod()
        ess = 4 * size ** (1 / 3)
        fit = np.sum(gammaln(cells + ess / size) - gammaln(ess / size))
        return fit + gammaln(ess) - gammaln(ess + counts.rows) - 1e-3 * size**2

    for child, parents in families(5):
        expected = table_score([*parents, child]) - table_score([*parents])
        assert scored(local, child, parents)[0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("size_penalty", [0.0, 1e-3])
def test_no_family_or_dag_beats_its_upper_bound(seed, size_penalty):
    local = QuotientDirichlet(awkward_counts(seed), np.zeros(5, bool), 4.0, 1 / 3, size_penalty)
    found = {family: scored(local, *family) for family in families(5)}
    best_within = {}
    for (child, parents), (score, _) in found.items():
        subsets = [found[child, each] for size in range(5) for each in combinations(parents, size)]
        assert score <= min(bound for _, bound in subsets) + 1e-9
        best_within[child, parents] = max(own for own, _ in subsets)
    best = max(
        sum(best_within[child, tuple(sorted(order[:at]))] for at, child in enumerate(order))
        for order in permutations(range(5))
    )
    assert best <= local.total_ceiling(np.arange(5)) + 1e-9


@pytest.mark.parametrize("missing", [0.0, 0.1])
@pytest.mark.parametrize("penalty", [0.5, 1, 3])
def test_reversing_a_covered_edge_keeps_the_score(missing, penalty):
    counts, rng = awkward_counts(3), np.random.default_rng(0)
    data = labelled(dict(zip("abcde", counts.codes, strict=True)))
    source = table_scores(sc.load_table(data.mask(rng.random(data.shape) < missing)), penalty=penalty)
    backing = source.scorer()
    assert source.score_equivalent and backing.is_compiled
    scorer = backing.compiled()
    for score in (source.score, lambda child, given: family_score(scorer, child, np.array(given, np.int32))):
        for order in permutations(range(5), 4):
            for size in range(3):
                a, b, *shared = order[: 2 + size]
                forward = score(a, shared) + score(b, [*shared, a])
                assert forward == pytest.approx(score(b, shared) + score(a, [*shared, b]), abs=1e-9)


@pytest.mark.parametrize("rows", [100, 2000])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.97, 0.03], [1 / 3] * 3, [0.4, 0.3, 0.15, 0.1, 0.05]])
def test_a_lone_link_among_noise_has_passed_the_g_test(rows, shares):
    rng, size = np.random.default_rng(rows), 6
    for _ in range(15):
        codes = rng.choice(len(shares), (size, rows), p=shares)
        source = table_scores(sc.load_table(labelled(dict(zip("abcdef", codes, strict=True)))))
        for a, b in combinations(range(size), 2):
            cells = stats.contingency.crosstab(codes[a], codes[b]).count
            ratio = xlogy(cells, cells / stats.contingency.expected_freq(cells)).sum()
            least = stats.chi2.isf(0.5 / math.comb(size, 2), 1) / 2
            assert source.score(b, [a]) - source.score(b, []) <= ratio - least + 1e-9


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("risk", [0.05, 0.5])
def test_a_trial_with_a_clear_effect_is_linked(rows, risk):
    rng, treated = np.random.default_rng(0), np.arange(rows) % 2
    rank = np.arange(rows) // 2 / (rows // 2)
    for effect in np.arange(0.005, 0.5, 0.005):  # the least that gives p < 1e-4
        outcome = rank < risk + effect * treated
        if stats.chi2_contingency(stats.contingency.crosstab(treated, outcome).count).pvalue < 1e-4:
            break
    noise = {f"n{at}": rng.integers(3, size=rows) for at in range(8)}
    data = labelled({"treated": treated, "outcome": outcome, **noise}).sample(frac=1, random_state=0)
    assert frozenset(["treated", "outcome"]) in links(sc.learn(data))


@pytest.mark.parametrize("rows", [300, 5000])
def test_a_deterministic_child_gets_no_rare_event_as_a_parent(rows):
    rng = np.random.default_rng(rows)
    a, b = rng.integers(4, size=(2, rows))
    rare = {f"rare{at}": rng.random(rows) < share for at, share in enumerate([0.01, 0.03, 0.1])}
    data = labelled({"a": a, "b": b, "total": (a + b) // 2, **rare})
    assert links(sc.learn(data)) == set(map(frozenset, [("a", "total"), ("b", "total")]))


def test_a_weak_but_certain_interaction_is_found():
    rng, rows = np.random.default_rng(0), 30_000
    first, second = rng.integers(2, size=(2, rows))
    third = rng.random(rows) < 0.35 + 0.06 * (first == second)
    result = sc.learn(
        labelled({"first": first, "second": second, "third": third, "other": rng.random(rows) < 0.1})
    )
    assert len(links(result)) == 2 and frozenset().union(*links(result)) == {"first", "second", "third"}


def test_a_higher_penalty_draws_fewer_links():
    data = sc.simulate("discrete", variables=8, rows=200, seed=1).data
    few, usual, many = (len(sc.learn(data, penalty=penalty).graph.edges) for penalty in (20, 1, 0.05))
    assert few < usual <= many
