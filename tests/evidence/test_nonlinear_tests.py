import math
import tracemalloc

import numpy as np
import pytest

from satcausal.errors import InputError
from satcausal.evidence.independence.catalogue import make_test, regression_test
from satcausal.evidence.independence.features import median_distance
from satcausal.evidence.independence.hsic import dhsic, hsic
from satcausal.evidence.independence.regression import residuals
from satcausal.formats.tables.loading import load_table
from satcausal.regression.scaling import standardised


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def p_value(columns, test):
    bound = make_test(load_table(np.column_stack(columns)), test)
    return math.exp(bound([0], [1], [range(2, len(columns))]).log_p[0])


def squares(rng, rows=500):
    """Example 7.9(i) of Peters, Janzing and Schölkopf (2017): independent given z, yet correlated."""
    z, *noise = rng.normal(size=(3, rows))
    return z**2 + noise[0], z**2 + noise[1], z


def shared_size(rng, rows=500):
    """Example 7.9(ii): the noises are uncorrelated but dependent."""
    z, noise = rng.normal(size=(2, rows))
    return z + noise, z + noise * rng.choice([-1, 1], rows), z


@pytest.mark.parametrize("test", ["kernel", "hsic"])
def test_the_examples_that_fool_partial_correlation(rng, test):
    def typical(example, name):
        return np.median([p_value(example(rng), name) for _ in range(9)])

    assert typical(squares, "fisher-z") < 1e-6 < 0.05 < typical(squares, test)
    assert typical(shared_size, test) < 1e-3
    correlation = make_test(load_table(np.column_stack(shared_size(rng, 50_000))), "t")([0], [1], [[2]])
    assert abs(correlation.statistic[0]) < 0.025


@pytest.mark.parametrize("test", ["kernel", "hsic"])
def test_the_level_under_the_null(rng, test):
    def null():
        z, noise = rng.normal(size=(2, 2, 300))
        return np.tanh(z[0] + z[1]) + noise[0], z[0] * z[1] + noise[1], *z

    found = np.array([p_value(null(), test) for _ in range(150)])
    assert np.mean(found < 0.05) < 0.1
    assert np.mean(found < 0.5) > 0.15


def test_hsic_equals_the_statistic_of_full_kernel_matrices(rng):
    a = rng.normal(size=150)
    b = np.sin(a) + rng.normal(size=150)

    def centred_kernel(values):
        points, centre = standardised(values), np.eye(150) - 1 / 150
        return centre @ np.exp(-(((points - points.T) / median_distance(points)) ** 2) / 2) @ centre

    assert hsic(a, b).statistic == pytest.approx(
        (centred_kernel(a) * centred_kernel(b)).sum() / 149, rel=1e-4
    )


def test_hsic_and_dhsic_hold_their_level(rng):
    pairs = np.array([hsic(*rng.exponential(size=(2, 100))).pvalue for _ in range(300)])
    joint = np.array([dhsic(rng.exponential(size=(200, 4))).pvalue for _ in range(60)])
    assert 0.02 < np.mean(pairs < 0.05) < 0.09
    assert np.mean(joint < 0.05) < 0.12 < 0.3 < np.mean(joint < 0.5)


def test_dhsic_sees_dependence_that_no_pair_shows(rng):
    signs = rng.choice([-1, 1], (300, 2))
    values = np.column_stack([signs, signs.prod(axis=1)]) + 0.3 * rng.normal(size=(300, 3))
    assert dhsic(values).pvalue < 1e-6 < 0.01 < hsic(values[:, 0], values[:, 2]).pvalue
    assert dhsic(values[:, ::-1] * [1, 50, 2]).log_p == pytest.approx(dhsic(values).log_p, rel=1e-4)


def test_a_constant_is_no_evidence(rng):
    assert math.isnan(hsic(np.ones(50), rng.normal(size=50)).log_p)


def test_residuals_show_the_causal_direction(rng):
    x = rng.uniform(-2, 2, 500)
    y = x**3 + rng.uniform(-1, 1, 500)
    assert hsic(residuals(x, y), y).pvalue < 1e-4 < 0.05 < hsic(residuals(y, x), x).pvalue


class Polynomial:
    def __init__(self, degree):
        self.degree = degree

    def fit(self, predictors, target):
        self.coefficients = np.polyfit(predictors[:, 0], target, self.degree)

    def predict(self, predictors):
        return np.polyval(self.coefficients, predictors[:, 0])


def test_a_users_regressor_is_used_and_left_unfitted(rng):
    columns, regressor = squares(rng), Polynomial(2)
    assert p_value(columns, regression_test(Polynomial(1))) < 1e-6
    assert p_value(columns, regression_test(regressor)) > 0.05
    assert not hasattr(regressor, "coefficients")
    with pytest.raises(InputError, match="fit and predict"):
        p_value(columns, regression_test(Polynomial))


def test_hsic_refuses_text():
    with pytest.raises(InputError, match="numbers"):
        hsic(["a", "b"], [1, 2])


@pytest.mark.parametrize("test", ["kernel", "hsic"])
def test_memory_at_100_000_rows(rng, test):
    columns = [*squares(rng, 100_000), *rng.normal(size=(3, 100_000))]
    tracemalloc.start()
    try:
        found, peak = p_value(columns, test), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found > 0.001
    assert peak < 1.2e9
