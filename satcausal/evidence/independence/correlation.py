"""Partial correlation, with Fisher's z or Student's t."""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import jit
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.independence.base import MIN_ROWS, Columns, IndependenceTest, Outcomes
from satcausal.evidence.independence.tails import log_correlation_tails, log_normal_tails
from satcausal.evidence.kernels.cholesky import SINGULAR, eliminate, gather

# A column with a smaller share of residual variance is determined by the conditioning set, and cannot be
# tested. The factor keeps this clear of `SINGULAR`, at which the regression itself breaks down.
DETERMINED = 10 * SINGULAR


@jit
def residual_moments(matrices: NDArray, x: Columns, y: Columns, given: Sets) -> NDArray:
    """`[:, t, m]`: xx, xy and yy in matrix m, after regressing on test t's set; 0 for a determined column.

    Only the test's own rows and columns are touched, so the cost does not grow with the table's width.
    """
    moments = np.empty((3, len(x), len(matrices)))
    width = given.shape[1]
    columns, work = np.empty(width + 2, np.int64), np.empty((width + 2, width + 2))
    for test in range(len(x)):
        size = 0
        while size < width and given[test, size] >= 0:
            columns[size] = given[test, size]
            size += 1
        columns[size], columns[size + 1] = x[test], y[test]
        for at in range(len(matrices)):
            gather(matrices[at], columns, size + 2, work)
            for pivot in range(size):
                eliminate(work, pivot, size + 2, DETERMINED * matrices[at, columns[pivot], columns[pivot]])
            moments[1, test, at] = work[size + 1, size]
            for end in range(2):
                left, column = work[size + end, size + end], columns[size + end]
                moments[2 * end, test, at] = left if left > DETERMINED * matrices[at, column, column] else 0.0
    return moments


def partial_correlations(matrices: NDArray, x: Columns, y: Columns, given: Sets) -> Floats:
    """`[t, m]`: test t's partial correlation in matrix m; NaN if its set determines x or y."""
    xx, xy, yy = residual_moments(matrices, x, y, given)
    scale = np.sqrt(xx * yy)
    return np.minimum(np.maximum(xy / np.where(scale > 0, scale, np.nan), SINGULAR - 1), 1 - SINGULAR)


class CorrelationTest(IndependenceTest):
    """The statistic is Fisher's z, or with `student` the partial correlation itself."""

    cheap = True

    def __init__(self, table: Table, student: bool = False) -> None:
        correlations = Correlations.of(table)
        self.names, self._rows, self._student = table.names, table.rows, student
        self._matrices = correlations.matrix[None].copy()
        np.fill_diagonal(self._matrices[0], correlations.variances > 0)

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        r = partial_correlations(self._matrices, x, y, given)[:, 0]
        spare = np.maximum(float(self._rows) - (given >= 0).sum(axis=1), MIN_ROWS - 1)
        log_bayes = -self._rows / 2 * np.log1p(-r * r) - math.log(self._rows) / 2  # BIC's approximation
        if self._student:
            outcomes = Outcomes(r, spare - 2, log_correlation_tails(r, spare - 2), log_bayes)
        else:
            z = np.arctanh(r) * np.sqrt(spare - 3)
            outcomes = Outcomes(z, spare - 3, log_normal_tails(z), log_bayes)
        return outcomes.only((spare >= MIN_ROWS) & ~np.isnan(r))
