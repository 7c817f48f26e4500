from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

import satcausal as sc
from satcausal.studies.curves import StandardisedModel
from satcausal.studies.simulation import EQUATIONS

KINDS = [name for name, model in EQUATIONS.items() if issubclass(model, StandardisedModel)]
CONTINUOUS = [name for name in KINDS if name != "mixed-curves"]
PAIR = sc.Graph("xy", [("x", "y")])
COLLIDER = sc.Graph("aby", [("a", "y"), ("b", "y")])
SEEDS = range(8)


def pair(model, seed, rows=5000):
    data = sc.simulate(model, graph=PAIR, rows=rows, seed=seed).data
    return data.x, data.y


def unexplained(y, *features):
    design = np.column_stack([np.ones(len(y)), *features])
    return y - design @ np.linalg.lstsq(design, y, rcond=None)[0]


def polynomial(x, degree=5):
    return [x**power for power in range(1, degree + 1)]


@pytest.mark.parametrize("model", CONTINUOUS)
def test_variables_stay_standardised_at_depth(model):
    names = [f"v{at}" for at in range(40)]
    ladder = sc.Graph(names, [*pairwise(names), *zip(names, names[2:], strict=False)])
    data = sc.simulate(model, graph=ladder, rows=20_000).data
    assert np.allclose(data.mean(), 0, atol=0.1)
    assert np.allclose(data.std(), 1, atol=0.1)
    assert data.abs().max(axis=None) < 20


@pytest.mark.parametrize("model", CONTINUOUS)
def test_a_target_is_standard_normal(model):
    data = sc.simulate(model, graph=PAIR, rows=5000, interventions=[["x", "y"]]).data
    assert min(stats.kstest(data[name], "norm").pvalue for name in "xy") > 0.001


@pytest.mark.parametrize("model", KINDS)
def test_each_effect_is_plain_in_500_rows(model):
    for seed in SEEDS:
        data = sc.simulate(model, graph=COLLIDER, rows=500, seed=seed).data
        y = stats.rankdata(data.y)
        a, b = (polynomial(stats.zscore(stats.rankdata(data[name]))) for name in "ab")
        both = unexplained(y, *a, *b).var()
        assert min(unexplained(y, *a).var(), unexplained(y, *b).var()) > 1.1 * both


@pytest.mark.parametrize("model", KINDS)
def test_a_hidden_cause_links_its_ends_and_nothing_else(model):
    graph = sc.Graph("habcde", [("h", "a"), ("h", "b"), ("c", "d", "<->")])
    data, truth = sc.simulate(model, graph=graph, hidden=["h"], rows=5000)
    assert truth == sc.Graph("abcde", [("a", "b", "<->"), ("c", "d", "<->")])
    bins = data.rank(pct=True).mul(4).round()

    def p_value(x, y):
        return stats.chi2_contingency(stats.contingency.crosstab(bins[x], bins[y]).count).pvalue

    assert max(p_value("a", "b"), p_value("c", "d")) < 1e-3 < min(p_value("a", "c"), p_value("d", "e"))


@pytest.mark.parametrize("seed", SEEDS)
def test_saturating_effects_are_monotone_and_peaked_ones_are_not(seed):
    def steps(model):
        x, y = pair(model, seed)
        return np.sign(np.diff(y.groupby(np.digitize(x, [-0.8, 0.8])).mean()))

    assert steps("saturating").prod() == 1
    assert steps("peaked").prod() == -1


@pytest.mark.parametrize(("model", "low", "high"), [("smooth", 0.2, 1), ("slight-curves", 0.02, 0.3)])
def test_the_share_of_a_line_s_residuals_that_a_curve_explains(model, low, high):
    pairs = [pair(model, seed) for seed in SEEDS]
    shares = [1 - unexplained(y, *polynomial(x)).var() / unexplained(y, x).var() for x, y in pairs]
    assert low < np.mean(shares) < high


def test_two_parents_interact():
    a, b, y = sc.simulate("interactions", graph=COLLIDER, rows=5000).data.to_numpy().T
    assert unexplained(y, a, b, a * b).var() < 0.4 * unexplained(y, *polynomial(a), *polynomial(b)).var()


def test_a_parent_sets_the_spread():
    x, y = pair("heteroscedastic", 0, rows=20_000)
    assert stats.linregress(x, np.log(np.abs(unexplained(y, x)))).slope == pytest.approx(0.5, abs=0.05)


def test_mixed_curves_have_every_type_of_column():
    data = sc.simulate("mixed-curves", variables=30).data
    assert set(data.nunique()) == {2, 5, 7, 1000}
    continuous = data.select_dtypes("float")
    assert set((continuous > 0).all()) == {True, False}


def test_cycles_are_refused():
    with pytest.raises(sc.InputError, match="cannot have cycles"):
        sc.simulate("smooth", graph=sc.Graph("xy", [("x", "y"), ("y", "x")]))
