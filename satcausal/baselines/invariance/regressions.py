"""The invariance test of Peters, Bühlmann and Meinshausen (2016, method II), for many sets at once.

Residuals are linear in the columns, so each environment's means and scatter matrix settle the test of means.
The paper's F test of variances holds its level only for Gaussian noise; Levene's (1960) takes its place.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from satcausal.arrays import Floats
from satcausal.evidence.gaussian import SINGULAR
from satcausal.regression.scaling import standardised

Sets = NDArray[np.bool_]  # [set, predictor]
CLEAR_REJECTION = (
    1e-12  # a set with a smaller p-value for its means is rejected without the slower test of spread
)
RESIDUALS_AT_ONCE = 1 << 16  # half a megabyte, which stays in the processor's cache
SCORE_WIDTH = 2.0  # c in `_spread_tails`: more gives more power for Gaussian noise, and weight to outliers


class PooledRegressions:
    """Regressions of the last column on sets of the others, fitted to all environments together."""

    def __init__(self, groups: Sequence[Floats]) -> None:
        pooled = np.vstack(groups)
        self.rows, self.sizes = len(pooled), np.array([len(group) for group in groups])
        points, scales = standardised(pooled), pooled.std(axis=0)
        self.units = scales[-1] / np.where(scales[:-1] > 0, scales[:-1], 1)
        parts = np.split(points, np.cumsum(self.sizes)[:-1])
        self.means = np.array([part.mean(axis=0) for part in parts])
        centred = [part - mean for part, mean in zip(parts, self.means, strict=True)]
        self.scatters = np.array([part.T @ part for part in centred])
        self.correlations = points.T @ points / self.rows
        self._columns = np.ascontiguousarray(points.T)

    def _among(self, sets: Sets) -> Floats:
        """Per set, its correlation matrix inside an identity matrix, so that all sizes share one batch."""
        matrices = self.correlations[:-1, :-1] * (sets[:, :, None] & sets[:, None])
        diagonal = np.arange(sets.shape[1])
        matrices[:, diagonal, diagonal] = 1 + SINGULAR
        return matrices

    def _slopes(self, sets: Sets) -> Floats:
        links = (self.correlations[-1, :-1] * sets)[..., None]
        return np.asarray(np.linalg.solve(self._among(sets), links)[..., 0], np.float64)

    def pvalues(self, sets: Sets) -> Floats:
        """Per set, the p-value that each environment's residuals have the mean and spread of all the rest.

        Means are compared by Welch's t test, and spreads by Levene's test.
        """
        weights = np.hstack([-self._slopes(sets), np.ones((len(sets), 1))])
        inside, outside = self.sizes, self.rows - self.sizes
        mean = weights @ self.means.T
        squares = np.maximum(np.vecdot(weights @ self.scatters, weights).T, SINGULAR)
        other_mean = -mean * inside / outside  # the pooled residuals sum to zero
        raw = squares + inside * mean**2
        other_squares = raw.sum(axis=1, keepdims=True) - raw - outside * other_mean**2
        variance, other_variance = squares / (inside - 1), np.maximum(other_squares, SINGULAR) / (outside - 1)
        error, other_error = variance / inside, other_variance / outside
        freedom = (error + other_error) ** 2 / (error**2 / (inside - 1) + other_error**2 / (outside - 1))
        of_means = stdtr(freedom, -np.abs(mean - other_mean) / np.sqrt(error + other_error))
        comparisons = len(inside) if len(inside) > 2 else 1  # with two environments, both tests are the same
        tails = of_means.min(axis=1)
        unsettled = np.flatnonzero(tails > CLEAR_REJECTION)
        weights /= np.sqrt(raw.sum(axis=1, keepdims=True) / self.rows)
        step = 1 + RESIDUALS_AT_ONCE // self.rows
        for start in range(0, len(unsettled), step):
            block = unsettled[start : start + step]
            tails[block] = np.minimum(tails[block], self._spread_tails(weights[block] @ self._columns))
        # Bonferroni: two tests, each two-sided, for every environment.
        return np.minimum(1, 4 * comparisons * tails)

    def _spread_tails(self, residuals: Floats) -> Floats:
        """Per row of standardised residuals, the smallest tail of Levene's t for any environment.

        Its scores 1 / (r² + c) are bounded, so that neither skew nor heavy tails upset the level.
        """
        scores = np.square(residuals, out=residuals)
        scores += SCORE_WIDTH
        np.reciprocal(scores, out=scores)
        scores -= scores.mean(axis=1, keepdims=True)
        sums = np.add.reduceat(scores, np.cumsum(self.sizes) - self.sizes, axis=1)
        between = (sums**2 * (self.rows / self.sizes / (self.rows - self.sizes))).max(axis=1)
        within = np.maximum(np.vecdot(scores, scores) - between, SINGULAR)
        return np.asarray(stdtr(self.rows - 2, -np.sqrt(between / within * (self.rows - 2))), np.float64)

    def intervals(self, sets: Sets, alpha: float) -> tuple[Floats, Floats]:
        """`[set, predictor]`: the ends of each coefficient's 1 - α/2 interval; zero outside the set."""
        slopes, freedom = self._slopes(sets), self.rows - sets.sum(axis=1, keepdims=True) - 1
        unexplained = np.maximum(1 - slopes @ self.correlations[:-1, -1:], 0)
        inflation = np.linalg.inv(self._among(sets)).diagonal(axis1=1, axis2=2)
        reach = sets * stdtrit(freedom, 1 - alpha / 4) * np.sqrt(unexplained / freedom * inflation)
        return (slopes - reach) * self.units, (slopes + reach) * self.units
