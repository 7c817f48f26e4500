import math
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from satcausal.errors import InputError
from satcausal.evidence.independence.catalogue import make_test
from satcausal.evidence.independence.tails import log_chi2_tail, log_correlation_tails
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.graph import Graph


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def first_pair(columns, test="auto", **options):
    """The outcome for the first two columns, given all the others."""
    table = load_table(np.column_stack(columns) * 1.0, **options)
    outcomes = make_test(table, test)([0], [1], [range(2, len(columns))])
    return outcomes._make(field[0] for field in outcomes)


def all_queries(count, largest):
    queries = [
        (x, y, [*given, *[-1] * (largest - size)])
        for size in range(largest + 1)
        for x, y in combinations(range(count), 2)
        for given in combinations(sorted(set(range(count)) - {x, y}), size)
    ]
    return [np.array(part) for part in zip(*queries, strict=True)]


def test_statistics_equal_bnlearn(shared):
    expected = pd.read_csv(shared / "reference/bnlearn_ci_tests.tsv", sep="\t", keep_default_na=False)
    tables = {name: load_table(shared / f"data/bnlearn/{name}.csv") for name in set(expected.table)}
    for row in expected.itertuples():
        at = tables[row.table].names.index
        found = make_test(tables[row.table], row.test)(
            [at(row.x)], [at(row.y)], [[*map(at, row.given.split())]]
        )
        found = [found.statistic[0], found.df[0], math.exp(found.log_p[0])]
        np.testing.assert_allclose(found, [row.statistic, row.df, row.p], rtol=1e-8)


def test_partial_correlation_equals_that_of_residuals(rng):
    values = rng.normal(size=(200, 5)).cumsum(axis=1)
    queries = all_queries(5, 3)
    found = make_test(load_table(values), "t")(*queries)
    for at, (x, y, given) in enumerate(zip(*queries, strict=True)):
        design = np.column_stack([np.ones(200), values[:, given[given >= 0]]])
        r = np.corrcoef((values[:, [x, y]] - design @ np.linalg.lstsq(design, values[:, [x, y]])[0]).T)[0, 1]
        assert found.statistic[at] == pytest.approx(r)
        assert found.log_bayes[at] == pytest.approx(-100 * math.log(1 - r * r) - math.log(200) / 2)


@pytest.mark.parametrize(("test", "power"), [("g2-adf", 0), ("chi2-adf", 1)])
def test_contingency_statistics_equal_scipy_on_dense_and_sparse_tables(rng, test, power):
    frame = pd.DataFrame(rng.integers(0, [2, 3, 5, 4], (80, 4)))
    queries = all_queries(4, 2)
    found = make_test(load_table(frame), test, bayes=False)(*queries)
    for at, (x, y, given) in enumerate(zip(*queries, strict=True)):
        strata = frame.groupby([np.zeros(80), *(frame[each] for each in given if each >= 0)])
        tables = [stats.contingency.crosstab(part[x], part[y]).count for _, part in strata]
        results = [stats.chi2_contingency(table, correction=False, lambda_=power) for table in tables]
        assert found.statistic[at] == pytest.approx(sum(each.statistic for each in results))
        assert found.df[at] == sum(each.dof for each in results)


@pytest.mark.parametrize(
    "table", [[[7, 2], [1, 5]], [[4, 1, 0], [1, 3, 2]], [[3, 0, 1], [1, 4, 0], [0, 2, 3]]]
)
def test_the_discrete_bayes_factor_matches_enumeration(table):
    table = np.array(table)
    down, across = table.sum(axis=1), table.sum(axis=0)
    rows = [[row for row in product(range(n + 1), repeat=len(across)) if sum(row) == n] for n in down[:-1]]
    count = sum((np.sum(choice, axis=0) <= across).all() for choice in product(*rows))
    exact = -stats.random_table(down, across).logpmf(table) - math.log(count)
    columns = np.repeat(np.indices(table.shape).reshape(2, -1), table.ravel(), axis=1)
    assert first_pair(list(columns), "g2").log_bayes == pytest.approx(
        exact, abs=1e-9 if table.size == 4 else 0.05
    )


@pytest.mark.parametrize("given", [2, 3, 7])
def test_sparse_tables_give_little_evidence(rng, given):
    outcome = first_pair(list(rng.integers(0, 20, (given + 2, 1000))), "g2")
    assert abs(outcome.log_bayes) < 4
    assert math.isnan(outcome.log_p)


def test_log_p_does_not_underflow():
    points = np.array([10.0, 1300, 1400, 1e6])
    np.testing.assert_allclose(log_chi2_tail(points, 1), math.log(2) + special.log_ndtr(-(points**0.5)))
    terms = np.arange(500)  # with even degrees of freedom the tail is a Poisson sum
    assert log_chi2_tail(6000.0, 1000)[0] == pytest.approx(
        special.logsumexp(stats.poisson.logpmf(terms, 3000))
    )
    r = np.array([0.365, 0.9])  # their tails are near 1e-305 and far below it
    found = log_correlation_tails(r, np.full(2, 9800.0))
    assert found[0] == pytest.approx(math.log(special.betainc(4900, 0.5, 1 - r[0] ** 2)))
    assert -8200 < found[1] < -8100


@pytest.mark.parametrize("test", ["fisher-z", "g2", "cg"])
def test_testwise_deletion_equals_dropping_rows_for_each_test(rng, test):
    values = rng.normal(size=(300, 4)).cumsum(axis=1)
    discrete = {"fisher-z": 0, "cg": 2, "g2": 4}[test]
    values[:, :discrete] = values[:, :discrete] > 0
    values[rng.random(values.shape) < [0.2, 0, 0.2, 0.1]] = np.nan
    queries = all_queries(4, 2)
    found = make_test(load_table(values, missing="testwise"), test)(*queries)
    for at, (x, y, given) in enumerate(zip(*queries, strict=True)):
        alone = first_pair(list(values.T[[x, y, *given[given >= 0]]]), test, missing="complete")
        np.testing.assert_allclose([field[at] for field in found], alone)


@pytest.mark.parametrize("test", ["fisher-z", "t", "cg", "kernel", "hsic"])
def test_three_shared_rows_are_no_evidence(rng, test):
    x, y = rng.normal(size=(2, 100)).cumsum(axis=0)
    x[:50], y[53:] = np.nan, np.nan
    outcome = first_pair([x, y], test, missing="testwise")
    assert outcome.log_bayes == 0
    assert math.isnan(outcome.log_p)


def mixed_case(rng, kinds, effect):
    group, slope, x, y = rng.integers(0, 4, 400), *rng.normal(size=(3, 400))
    x = x + slope + group / 2
    x = x > 1 if kinds[0] == "d" else x
    y = y + slope * (1 if kinds[1] == "d" else group) + effect * x
    return [x, y > 0 if kinds[1] == "d" else y, group, slope]


@pytest.mark.parametrize("kinds", ["cc", "dc", "dd"])
def test_the_conditional_gaussian_test_has_level_and_power(rng, kinds):
    null = np.array([first_pair(mixed_case(rng, kinds, 0)).log_p for _ in range(150)])
    assert np.mean(null < math.log(0.05)) < 0.1
    assert 0.35 < np.mean(null < math.log(0.5)) < 0.65
    assert first_pair(mixed_case(rng, kinds, 2)).log_bayes > 5


@pytest.mark.parametrize("test", ["cg", "kernel"])
def test_a_batch_equals_its_tests_one_by_one_either_way_round(rng, test):
    bound = make_test(load_table(np.column_stack(mixed_case(rng, "dc", 1))), test)
    x, y, given = all_queries(4, 2)
    alone = [bound(y[[at]], x[[at]], given[[at]]).log_p[0] for at in range(len(x))]
    np.testing.assert_allclose(bound(x, y, given).log_p, alone, rtol=1e-6)


def test_sets_reach_past_64_columns(rng):
    values = rng.normal(size=(500, 200))
    values[:, [70, 199]] += 2 * values[:, [130]]
    found = make_test(load_table(values))([70, 70], [199, 199], [[-1, -1], [130, 64]])
    assert found.log_bayes[0] > 100 > 0 > found.log_bayes[1]


def test_a_users_function(rng):
    x, y = rng.normal(size=(2, 100))
    outcome = first_pair([x, y], lambda a, b, given: stats.spearmanr(a, b))
    assert math.exp(outcome.log_p) == pytest.approx(stats.spearmanr(x, y).pvalue)
    assert 0 < first_pair([x, y], lambda *_: 0.0).log_bayes < math.inf
    with pytest.raises(InputError, match="p-value from 0 to 1"):
        first_pair([x, y], lambda *_: True)


def test_the_oracle_equals_separation():
    graph = Graph("habcd", ["ha", "hb", "cb", "bd", ("c", "d", "<->")])
    oracle, queries = make_test(graph, hidden=["h"]), all_queries(4, 2)
    name = oracle.names.__getitem__
    expected = [
        graph.separated(name(x), name(y), map(name, z[z >= 0])) for x, y, z in zip(*queries, strict=True)
    ]
    assert (oracle(*queries).log_p == 0).tolist() == expected


def test_refusals(rng):
    table = load_table(rng.normal(size=(50, 2)))
    with pytest.raises(InputError, match="Did you mean 'fisher-z'"):
        make_test(table, "fisher_z")
    with pytest.raises(InputError, match="G² test needs categories, and column 'X0'"):
        make_test(table, "g2")
    with pytest.raises(InputError, match="needs the rows"):
        make_test(load_table(np.eye(2), sample_size=50), "kernel")
    with pytest.raises(InputError, match="class of graphs"):
        make_test(Graph("ab", [("a", "b", "---")]))
