"""Conditional independence tests that assume no linearity."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from satcausal.data.table import Table
from satcausal.evidence.counting import Sets
from satcausal.evidence.independence.base import Columns, Floats, IndependenceTest, Outcomes, groups
from satcausal.evidence.independence.features import kernel_features, normal_scores
from satcausal.evidence.independence.hsic import Dependence, Embedding, hsic, judge, power_sums
from satcausal.evidence.independence.regression import Smoother, residuals
from satcausal.evidence.independence.tails import log_bayes_from_p

ROWS_PER_COLUMN = 10  # a test needs this many rows for each column that it involves
FEATURES = 6  # of each tested column
CACHED_ROWS = 1_200_000  # a cache holds the features of this many rows in all, or of four columns

PairTest = Callable[[int, int], Dependence]


class NonlinearTest(IndependenceTest):
    """Tests that share a conditioning set share its regressions."""

    affordable = 2000

    def __init__(self, table: Table) -> None:
        assert table.values is not None
        self.names, self._table, self._values = table.names, table, table.values
        self._cached = lru_cache(max(CACHED_ROWS // table.rows, 4))

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        outcomes = Outcomes.empty(len(x))
        for padded, tests in groups(given):
            columns = sorted(padded[padded >= 0].tolist(), key=self.names.__getitem__)
            if self._table.rows >= ROWS_PER_COLUMN * (len(columns) + 2):
                test = self._given(columns)
                for at in tests:
                    outcomes.statistic[at], outcomes.log_p[at] = test(int(x[at]), int(y[at]))
                del test  # frees this set's features before the next set's are made
        return outcomes._replace(log_bayes=log_bayes_from_p(outcomes.log_p, self._table.rows))

    @abstractmethod
    def _given(self, columns: list[int]) -> PairTest:
        """The test of any pair, given these columns."""


class KernelTest(NonlinearTest):
    """Whether features of x and of y stay correlated after kernel regression on the set.

    This is Zhang, Peters, Janzing and Schölkopf's KCI (2011) in the low-rank form of Strobl, Zhang and
    Visweswaran's RCoT (2019), with Nyström features of normal scores in place of random Fourier features.
    """

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._coordinates = self._cached(self._place)
        self._features = self._cached(lambda column: _leading_features(self._coordinates(column)))

    def _place(self, column: int) -> Floats:
        """A continuous column's normal scores, or points equally far apart for categories."""
        values = self._values[:, [column]]
        if self._table.levels[column] is None:
            return normal_scores(values)
        levels, counts = np.unique(values, return_counts=True)
        commonest = levels[np.argsort(-counts, kind="stable")[:32]]  # the rest share the origin
        return (values == commonest) * np.sqrt(2)

    def _given(self, columns: list[int]) -> PairTest:
        left, correction = self._features, np.ones(self._table.rows)
        if columns:
            points = np.hstack([self._coordinates(column) for column in columns])
            smoother = Smoother(points, points)
            left = self._cached(lambda column: smoother.residuals(self._features(column)))
            correction = 1 / np.sqrt(np.maximum(1 - smoother.leverage, 0.01))  # residuals understate errors

        def test(x: int, y: int) -> Dependence:
            a, b = left(x), left(y)
            if not columns:
                return judge(
                    ((a.T @ b) ** 2).sum() / len(a),
                    power_sums(a.T @ a / len(a)) * power_sums(b.T @ b / len(a)),
                )
            products = ((a * correction[:, None])[:, :, None] * b[:, None]).reshape(len(a), -1)
            products -= products.mean(axis=0)
            return judge(((a.T @ b) ** 2).sum() / len(a), power_sums(products.T @ products / len(a)))

        return test


def _leading_features(points: Floats) -> Floats:
    """The kernel's leading principal components."""
    features = kernel_features(points, 1.0, 40)
    return features @ np.linalg.eigh(features.T @ features)[1][:, -FEATURES:]


class RegressionTest(NonlinearTest):
    """Independent if x's residual is independent of y, or y's of x (Peters, Janzing and Schölkopf 2017, §7.2.1)."""

    def __init__(self, table: Table, regressor: Any = None) -> None:
        super().__init__(table)
        self._regressor = regressor
        self._embedded = self._cached(lambda column: Embedding(self._values[:, column]))

    def _given(self, columns: list[int]) -> PairTest:
        if not columns:
            return lambda x, y: hsic(self._embedded(x), self._embedded(y))
        predictors = self._values[:, columns]
        smoother = Smoother(predictors) if self._regressor is None else None

        @self._cached
        def left(column: int) -> Embedding:
            response = self._values[:, column]
            return Embedding(
                smoother.residuals(response) if smoother else residuals(response, predictors, self._regressor)
            )

        def test(x: int, y: int) -> Dependence:
            both = hsic(left(x), self._embedded(y)), hsic(left(y), self._embedded(x))
            return both[np.argmax([each.log_p for each in both])]

        return test
