"""The shared steps of a regression, against pandas and direct least squares."""

import numpy as np
import pandas as pd
import pytest

from satcausal.regression.least_squares import (
    correlations_of,
    determined_columns,
    independent_columns,
    keep_their_variance,
    residuals,
)
from satcausal.regression.scaling import centred, group_means, standardised


@pytest.fixture
def values():
    return np.random.default_rng(0).normal(size=(60, 5))


def test_missing_values_and_constants_become_exactly_zero(values):
    values[:, 0], values[::7, 1] = 0.1, np.nan
    expected = (pd.DataFrame(values) - pd.DataFrame(values).mean()).fillna(0)
    assert centred(values) == pytest.approx(expected.to_numpy())
    assert not centred(values)[:, 0].any() and not centred(values)[::7, 1].any()
    assert (standardised(values) ** 2).mean(axis=0) == pytest.approx([0, 1, 1, 1, 1])


def test_group_means_leave_out_missing_values(values):
    values[::7, 1], groups = np.nan, np.arange(60) % 4 * 2
    expected = pd.DataFrame(values).groupby(groups).transform("mean")
    assert group_means(values, groups) == pytest.approx(expected.to_numpy())


def test_a_determined_column_comes_with_its_regression(values):
    assert keep_their_variance(correlations_of(values), 0.5)
    values[:, 3] = values[:, 0] - 2 * values[:, 2] + values[:, 3] / 100
    assert not keep_their_variance(correlations_of(values), 0.01)
    (found,) = determined_columns(correlations_of(values), 0.01)
    points = standardised(values)

    def unexplained(predictors):
        return residuals(points[:, 3], points[:, predictors]).var()

    assert (found.column, found.predictors) == (3, [0, 1, 2])
    assert found.slopes == pytest.approx(np.linalg.lstsq(points[:, :3], points[:, 3])[0])
    assert found.unexplained == pytest.approx(unexplained([0, 1, 2]))
    without = [unexplained(rest) - found.unexplained for rest in ([1, 2], [0, 2], [0, 1])]
    assert found.lost_without == pytest.approx(without)


def test_a_sum_of_earlier_columns_is_not_independent(values):
    values[:, 4] = values[:, 0] + values[:, 1]
    assert independent_columns(values).tolist() == [True, True, True, True, False]
