"""The conditional Gaussian test: continuous columns are jointly normal within each cell of the categories.

After Andrews, Ramsey and Cooper (2018), with two changes that keep the level. Likelihood ratios are scaled
to their exact means under independence, so small cells do no harm. Two categorical columns given continuous
ones get a score test, because the four Gaussian fits of their likelihood ratio are not nested.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, softmax

from satcausal.arrays import Floats
from satcausal.compiled import jit
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets, as_sets, groups
from satcausal.evidence.independence.base import (
    Columns,
    IndependenceTest,
    Outcomes,
    chosen_members,
    renumber,
)
from satcausal.evidence.independence.contingency import ContingencyTest
from satcausal.evidence.independence.correlation import (
    CorrelationTest,
    partial_correlations,
    residual_moments,
)
from satcausal.evidence.independence.tails import log_chi2_tail
from satcausal.regression.scaling import standardised

SPARE_ROWS = 5  # a cell is used if it has this many more rows than regressors, enough to estimate a variance
MIN_STRATUM = 10  # the score test skips strata with fewer rows, whose fitted probabilities are unreliable
MIN_VARIANCE_RATIO = 1e-3  # keeps a cell of tied values from giving infinite evidence
MAX_ENTRIES = 1 << 22  # limits a scratch array to 32 MB
# A batch takes the moments of all its columns in one pass. The cost is quadratic in their number, so the
# tests of a wider table are split into batches with about this many columns.
BATCH_COLUMNS = 32
RIDGE = 1e-9  # keeps the covariance of collinear regressors invertible
NO_VARIANCE = 1e-8  # a direction of the score with less variance is rounding error


@jit
def _cell_moments(columns: NDArray, used: NDArray, cell: NDArray, cells: int) -> NDArray:
    """Per cell, the sums of products of the `used` columns. Rows in cell -1 are left out."""
    moments, values = np.zeros((cells, len(used), len(used))), np.empty(len(used))
    for row in range(len(cell)):
        if cell[row] >= 0:
            for a in range(len(used)):
                values[a] = columns[used[a], row]
            for a in range(len(used)):
                for b in range(len(used)):
                    moments[cell[row], a, b] += values[a] * values[b]
    return moments


def _outcomes(statistic: Floats, df: Floats, penalty: Floats) -> Outcomes:
    """The outcomes of χ² statistics, with BIC's approximation of the log Bayes factor."""
    return Outcomes(statistic, df, log_chi2_tail(statistic, df), (statistic - penalty) / 2).only(df > 0)


def _mean_log_variance(rows: NDArray, regressors: int) -> Floats:
    """The mean of n ln(RSS / n) for errors of variance 1."""
    return rows * (digamma((rows - regressors) / 2) - np.log(rows / 2))


class ConditionalGaussianTest(IndependenceTest):
    """Chooses among four tests by the types of x, y and the conditioning set; see `run`."""

    def __init__(self, table: Table) -> None:
        assert table.values is not None
        self.names, self._discrete = table.names, ContingencyTest(table)
        self._counts, self._linear = self._discrete.counts, CorrelationTest(table)
        self._categorical = np.array([levels is not None for levels in table.levels])
        # One more column, of ones, serves as every regression's intercept.
        self._columns = np.ascontiguousarray(np.vstack([standardised(table.values).T, np.ones(table.rows)]))

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        x, y = np.where(self._categorical[y], [y, x], [x, y])  # a lone categorical column is x
        factors, slopes = chosen_members(given, self._categorical), chosen_members(given, ~self._categorical)
        sizes, outcomes = (slopes >= 0).sum(axis=1), Outcomes.empty(len(x))
        # 1. All categorical: G².
        counted = self._categorical[y] & (sizes == 0)
        outcomes.put(counted, self._discrete(x[counted], y[counted], given[counted]))
        # 2. Two categorical columns, given some continuous ones: a score test.
        scored = np.flatnonzero(self._categorical[y] & (sizes > 0))
        for _, among in groups(np.column_stack([factors, slopes])[scored]):
            at = scored[among]
            outcomes.put(at, self._score_tests(x[at], y[at], factors[at[0]], slopes[at[0], : sizes[at[0]]]))
        # 3. All continuous: partial correlation.
        linear = ~self._categorical[x] & (factors < 0).all(axis=1)
        z, _, log_p, log_bayes = self._linear(x[linear], y[linear], given[linear])
        outcomes.put(linear, (z * z, ~np.isnan(z), log_p, log_bayes))
        # 4. Otherwise: a likelihood ratio of regressions within cells.
        fitted = np.flatnonzero(~self._categorical[y] & ~linear)
        for key, among in groups(
            np.column_stack([np.where(self._categorical[x], x, -1), sizes, factors])[fitted]
        ):
            for at in self._batches(fitted[among], key[2:], key[0], key[1]):
                outcomes.put(at, self._ratio_tests(key[0], x[at], y[at], key[2:], slopes[at, : key[1]]))
        return outcomes

    def _batches(self, tests: NDArray, factors: NDArray, factor: int, size: int) -> list[NDArray]:
        """Split the tests into batches that are small enough for the cells' moments to fit `MAX_ENTRIES`."""
        cells = min(self._counts.table_sizes([[factor, *factors]])[0], self._counts.rows / SPARE_ROWS) + 1
        step = MAX_ENTRIES / cells
        if len(self._columns) ** 2 > step or len(self._columns) >= BATCH_COLUMNS:
            step = min(math.sqrt(step), BATCH_COLUMNS) / (size + 2)
        return np.array_split(tests, math.ceil(len(tests) / max(int(step), 1)))

    def _ratio_tests(self, factor: int, x: Columns, y: Columns, factors: NDArray, slopes: Sets) -> Outcomes:
        """Tests of a continuous y against `factor`, or against the continuous x if that is -1."""
        regressors = as_sets(np.column_stack([np.full(len(x), len(self.names)), slopes]))
        x = y if factor >= 0 else x
        used = np.unique(np.column_stack([x, y, regressors])).astype(np.int64)
        cell, cells = self._counts.cells([*factors, factor])
        rows = np.bincount(cell, minlength=cells)
        large = rows >= slopes.shape[1] + SPARE_ROWS
        cell = as_sets(np.where(large, np.cumsum(large) - 1, -1)[cell])
        moments = _cell_moments(self._columns, used, cell, int(large.sum()))
        batch = renumber(used, x, y, regressors)
        if factor < 0:
            return _correlation_tests(moments, rows[large], *batch)
        stratum = np.zeros(len(moments), dtype=np.int64)
        stratum[cell[cell >= 0]] = self._counts.cells(factors)[0][cell >= 0]
        return _homogeneity_tests(
            moments, rows[large], np.unique(stratum, return_inverse=True)[1], *batch[1:]
        )

    def _score_tests(self, x: Columns, y: Columns, factors: NDArray, slopes: NDArray) -> Outcomes:
        """Whether the errors in predicting two categorical columns from one set are correlated."""
        stratum: NDArray = self._counts.cells(factors)[0]
        rows = np.flatnonzero(np.bincount(stratum)[stratum] >= MIN_STRATUM)
        if not len(rows):
            return Outcomes.empty(len(x))
        stratum, values = (
            np.unique(stratum[rows], return_inverse=True)[1],
            self._columns[np.ix_(slopes, rows)],
        )

        @cache
        def errors(column: int) -> tuple[Floats, Floats]:
            return _prediction_errors(self._counts.codes[column, rows], stratum, values)

        statistic, df = np.array(
            [_score_statistic(*errors(a), *errors(b)) for a, b in zip(x, y, strict=True)]
        ).T
        return _outcomes(statistic, df, df * math.log(len(rows)))


def _correlation_tests(moments: NDArray, rows: NDArray, x: Columns, y: Columns, regressors: Sets) -> Outcomes:
    """Test for a partial correlation in any cell, by the sum of the cells' scaled likelihood ratios."""
    r, size = partial_correlations(moments, x, y, regressors), regressors.shape[1]
    scale = rows / (_mean_log_variance(rows, size) - _mean_log_variance(rows, size + 1))
    usable = ~np.isnan(r)
    return _outcomes(
        np.nan_to_num(-np.log1p(-r * r)) @ scale, usable.sum(axis=1) * 1.0, usable @ np.log(rows)
    )


def _homogeneity_tests(
    moments: NDArray, rows: NDArray, stratum: NDArray, y: Columns, regressors: Sets
) -> Outcomes:
    """Test whether the cells of each stratum share one regression and variance."""
    size, cells = regressors.shape[1], np.bincount(stratum)
    pooled, pooled_rows = np.zeros((len(cells), *moments.shape[1:])), np.bincount(stratum, rows)
    np.add.at(pooled, stratum, moments)
    common = residual_moments(pooled, y, y, regressors)[0] / pooled_rows
    own = residual_moments(moments, y, y, regressors)[0] / rows
    usable, df = (common > 0) & (cells > 1), (cells - 1) * (size + 1.0)
    ratios = np.maximum(own / np.where(usable, common, 1)[:, stratum], MIN_VARIANCE_RATIO)
    expected = _mean_log_variance(pooled_rows, size) - np.bincount(stratum, _mean_log_variance(rows, size))
    scale = df / np.where(cells > 1, expected, 1)
    statistic = (-np.log(ratios) * usable[:, stratum]) @ (rows * scale[stratum])
    return _outcomes(np.maximum(statistic, 0), usable @ df, usable @ (df * np.log(pooled_rows)))


def _prediction_errors(codes: NDArray, stratum: NDArray, values: Floats) -> tuple[Floats, Floats]:
    """`[level, row]`: the errors and the probabilities of a prediction by linear discriminant analysis."""
    levels, strata = int(codes.max()) + 1, int(stratum.max()) + 1
    cell = codes * strata + stratum
    counts = np.bincount(cell, minlength=levels * strata)
    means = np.array([np.bincount(cell, column, levels * strata) for column in values]) / np.maximum(
        counts, 1
    )
    within = values - means[:, cell]
    slopes = np.linalg.solve(within @ within.T / len(cell) + RIDGE * np.eye(len(values)), means)
    offsets = np.where(counts, np.log(np.maximum(counts, 1)) - (slopes * means).sum(axis=0) / 2, -np.inf)
    scores = offsets.reshape(levels, strata).take(stratum, axis=1)
    for slope, column in zip(slopes, values, strict=True):
        scores += slope.reshape(levels, strata).take(stratum, axis=1) * column
    probabilities = softmax(scores, axis=0)
    return ((codes == np.arange(levels)[:, None]) - probabilities)[1:], probabilities[
        1:
    ]  # the first level is implied


def _score_statistic(
    x_errors: Floats, x_probabilities: Floats, y_errors: Floats, y_probabilities: Floats
) -> tuple[float, float]:
    """The score statistic and its degrees of freedom. Both are 0 if there are too few rows for them."""
    height, width, rows = len(x_errors), len(y_errors), x_errors.shape[1]
    if not 0 < height * width <= min(rows / SPARE_ROWS, math.sqrt(MAX_ENTRIES)):
        return 0.0, 0.0
    # The mean of the model's covariance and the observed one: rare categories can shrink either, not both.
    covariance = np.zeros((height * height, width * width))
    step = MAX_ENTRIES // max(height, width) ** 2 + 1
    for at in (slice(start, start + step) for start in range(0, rows, step)):
        covariance += _variances(x_probabilities[:, at]) @ _variances(y_probabilities[:, at]).T / 2
        covariance += _products(x_errors[:, at]) @ _products(y_errors[:, at]).T / 2
    square = (
        covariance.reshape(height, height, width, width).transpose(0, 2, 1, 3).reshape(height * width, -1)
    )
    eigenvalues, axes = np.linalg.eigh(square)
    kept = eigenvalues > NO_VARIANCE
    return float(
        (((x_errors @ y_errors.T).ravel() @ axes[:, kept]) ** 2 / eigenvalues[kept]).sum()
    ), kept.sum()


def _products(vectors: Floats) -> Floats:
    """Per row of the data, the outer product of its vector with itself, flattened."""
    return (vectors[:, None] * vectors).reshape(-1, vectors.shape[1])


def _variances(probabilities: Floats) -> Floats:
    """Per row, the covariance matrix of a multinomial draw, flattened."""
    matrices = -_products(probabilities)
    matrices[:: len(probabilities) + 1] += probabilities
    return matrices
