"""Conditional independence tests that assume no linearity."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets, groups
from satcausal.evidence.independence.base import Columns, IndependenceTest, Outcomes
from satcausal.evidence.independence.features import kernel_features
from satcausal.evidence.independence.hsic import (
    MAX_RANK,
    Dependence,
    Embedding,
    chi2_mixture_test,
    embed,
    hsic,
    power_sums,
)
from satcausal.evidence.independence.regression import Smoother, residuals
from satcausal.evidence.independence.tails import log_bayes_from_p
from satcausal.regression.scaling import normal_scores

ROWS_PER_COLUMN = 10  # a test needs this many rows for each column that it involves: the usual rule of thumb
# A tested column is reduced to the leading principal components of a kernel of this rank. RCoT also uses only
# a few features, since the null distribution takes all their pairwise products.
FEATURES, KERNEL_RANK = 6, 40
CATEGORIES = 32  # the commonest categories of a column are kept, and the rest merged, to limit the dimension
CACHED_NUMBERS = 40_000_000  # limits each cache to 320 MB
MIN_RESIDUAL_SHARE = 0.01  # of 1 - leverage, so that no row's residual is inflated more than tenfold

T = TypeVar("T")
PairTest = Callable[[int, int], Dependence]


def _cached(of_column: Callable[[int], T], rows: int, width: int) -> Callable[[int], T]:
    """A cache of bounded size, for results of up to `width` numbers a row."""
    return lru_cache(max(CACHED_NUMBERS // (rows * width), 2))(of_column)


class NonlinearTest(IndependenceTest):
    """Tests that share a conditioning set share its regressions, even across batches."""

    affordable = 2000  # each test makes passes over the rows, so far fewer are run by default

    def __init__(self, table: Table) -> None:
        assert table.values is not None
        self.names, self._rows, self._values = table.names, table.rows, table.values
        self._latest: dict[tuple[int, ...], PairTest] = {}

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        outcomes = Outcomes.empty(len(x))
        for padded, tests in groups(given):
            columns = tuple(sorted(padded[padded >= 0].tolist(), key=self.names.__getitem__))
            if self._rows < ROWS_PER_COLUMN * (len(columns) + 2):
                continue
            if columns not in self._latest:
                self._latest.clear()  # frees the last set's features before the next are made
                self._latest[columns] = self._given(columns)
            for at in tests:
                outcomes.statistic[at], outcomes.log_p[at] = self._latest[columns](int(x[at]), int(y[at]))
        return outcomes._replace(log_bayes=log_bayes_from_p(outcomes.log_p, self._rows))

    @abstractmethod
    def _given(self, columns: tuple[int, ...]) -> PairTest:
        """The test of any pair, given these columns."""


class KernelTest(NonlinearTest):
    """Tests whether features of x and y stay correlated after kernel regression on the conditioning set.

    This is Zhang, Peters, Janzing and Schölkopf's KCI (2011) in the low-rank form of Strobl, Zhang and
    Visweswaran's RCoT (2019), with Nyström features of normal scores in place of random Fourier features.
    """

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._points = points = _cached(partial(_coordinates, table), table.rows, CATEGORIES)
        self._features = _cached(lambda column: _leading_features(points(column)), table.rows, FEATURES)

    def _given(self, columns: tuple[int, ...]) -> PairTest:
        features, rows = self._features, self._rows
        if not columns:
            return lambda x, y: hsic(Embedding(features(x)), Embedding(features(y)))
        points = np.hstack([self._points(column) for column in columns])
        smoother = Smoother(points, points)
        left = _cached(lambda column: smoother.residuals(features(column)), rows, FEATURES)
        # Residuals understate the errors, most of all in the rows that the fit follows closely.
        correction = 1 / np.sqrt(np.maximum(1 - smoother.leverage, MIN_RESIDUAL_SHARE))[:, None]

        def test(x: int, y: int) -> Dependence:
            a, b = left(x), left(y)
            products = ((a * correction)[:, :, None] * b[:, None]).reshape(rows, -1)
            products -= products.mean(axis=0)
            return chi2_mixture_test(((a.T @ b) ** 2).sum() / rows, power_sums(products.T @ products / rows))

        return test


def _coordinates(table: Table, column: int) -> Floats:
    """A continuous column's normal scores, or points equally far apart for categories."""
    assert table.values is not None
    values = table.values[:, [column]]
    if table.levels[column] is None:
        return normal_scores(values)
    levels, counts = np.unique(values, return_counts=True)
    return (values == levels[np.argsort(-counts, kind="stable")[:CATEGORIES]]) * np.sqrt(2)


def _leading_features(points: Floats) -> Floats:
    """The kernel's leading principal components."""
    features = kernel_features(points, bandwidth=1.0, rank=KERNEL_RANK)  # the points have unit scale
    return features @ np.linalg.eigh(features.T @ features)[1][:, -FEATURES:]


class RegressionTest(NonlinearTest):
    """Independent if x's residual is independent of y, or y's of x (Peters, Janzing and Schölkopf 2017)."""

    def __init__(self, table: Table, regressor: Any = None) -> None:
        super().__init__(table)
        self._regressor, values = regressor, self._values
        self._embedded = _cached(lambda column: embed(values[:, column]), table.rows, MAX_RANK)

    def _given(self, columns: tuple[int, ...]) -> PairTest:
        embedded, values = self._embedded, self._values
        if not columns:
            return lambda x, y: hsic(embedded(x), embedded(y))
        regress: Callable[[Floats], Floats]
        if self._regressor is None:
            regress = Smoother(values[:, columns]).residuals
        else:
            regress = partial(residuals, predictors=values[:, columns], regressor=self._regressor)
        left = _cached(lambda column: embed(regress(values[:, column])), self._rows, MAX_RANK)

        def test(x: int, y: int) -> Dependence:
            both = hsic(left(x), embedded(y)), hsic(left(y), embedded(x))
            return both[np.argmax([each.log_p for each in both])]

        return test
