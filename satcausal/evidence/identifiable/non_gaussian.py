"""Linear mechanisms with noise of any density, scored by a kernel density of the residuals.

The density is binned (Pham 2004). Its likelihood is lowered by what each point adds to its own density.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets
from satcausal.evidence.gaussian import SINGULAR, Correlations
from satcausal.evidence.identifiable.mechanisms import Mechanisms, Rows
from satcausal.evidence.identifiable.two_valued import two_valued_gain
from satcausal.evidence.independence.features import Floats
from satcausal.evidence.scores.local import Batch, Scores
from satcausal.regression.scaling import normal_scores

BINS_PER_BANDWIDTH = 3
TAPS = np.exp(-((np.arange(-12, 13) / BINS_PER_BANDWIDTH) ** 2) / 2)
TAPS /= TAPS.sum()
REACH = 16.0  # standard deviations; a residual beyond counts as this
SHAPE_PARAMETERS = 2
NARROWING = 3  # Silverman's bandwidth blurs the sharp end of skewed noise, so a narrower one is tried too
BANDWIDTH_PER_TIE = 2.0  # times the share of the commonest value: wide enough to hide rounding
BLOCK_CELLS = 1 << 18
MOST_IN_BLOCK = 256
# From parent sets and a child for each: a row of residuals for each.
Residuals = Callable[[Sets, NDArray[np.int64]], Floats]


@jit
def _entropies(residuals: Floats, bin_widths: Floats, taps: Floats) -> NDArray:
    """Per row of standardised values, minus their mean log density under their own smoothed histogram."""
    rows, half, entropies = residuals.shape[1], len(taps) // 2, np.empty(len(residuals))
    for index in range(len(residuals)):
        per_bin = 1 / bin_widths[index]
        middle = int(REACH * per_bin) + 2 + half
        counts = np.zeros(2 * middle + 1)
        for row in range(rows):
            place = min(max(residuals[index, row], -REACH), REACH) * per_bin + middle
            below = np.uint32(place)
            counts[below] += 1 - (place - below)
            counts[below + np.uint32(1)] += place - below
        total = 0.0
        for at in range(len(counts)):
            if counts[at] > 0:
                smoothed = 0.0
                for tap in range(len(taps)):
                    smoothed += counts[at - half + tap] * taps[tap]
                total += counts[at] * (taps[half] / smoothed - math.log(smoothed * per_bin / rows))
        entropies[index] = total / rows
    return entropies


def _gains_at(bandwidths: Floats, residuals: Floats) -> Scores:
    bin_widths = bandwidths / BINS_PER_BANDWIDTH
    blurred = 1 + bandwidths**2 + bin_widths**2 / 6
    gaussian = (np.log(2 * math.pi * blurred) + 1 / blurred) / 2
    return residuals.shape[1] * (gaussian - _entropies(np.ascontiguousarray(residuals), bin_widths, TAPS))


def shape_gains(residuals: Floats, penalty: float, finest: Floats | float = 0.0) -> Scores:
    """Per row of standardised values, how much better its own density scores than the Gaussian one.

    No bandwidth is below `finest`.
    """
    usual = np.full(len(residuals), 1.06 * residuals.shape[1] ** -0.2)  # Silverman's rule
    gains = _gains_at(np.maximum(usual, finest), residuals)
    shaped, narrow = gains > 0, np.maximum(usual / NARROWING, finest)
    gains[shaped] = np.maximum(gains[shaped], _gains_at(narrow[shaped], residuals[shaped]) - penalty)
    return gains - SHAPE_PARAMETERS * penalty


def regressions(matrix: Floats, sets: Sets, children: NDArray[np.int64], ridge: float) -> Floats:
    """From correlations, each child's slopes on its own set."""
    among = matrix[sets[:, :, None], sets[:, None]] + ridge * np.eye(sets.shape[1])
    return np.asarray(np.linalg.solve(among, matrix[sets, children[:, None], None])[..., 0], np.float64)


class NonGaussian(Mechanisms):
    """The BIC of a linear fit, with the Gaussian's entropy replaced by the residuals' own.

    Its rival is a linear Gaussian system whose columns were measured on bent scales. That favours no
    direction, and without it such columns would get arrows at random.
    """

    def __init__(self, table: Table, rows: Rows) -> None:
        super().__init__(table, rows)
        counts = [np.unique_counts(column).counts for column in self.points.T]
        self.commonest = np.array([each.max() for each in counts]) / self.rows  # the share of one value
        self.two_valued = np.array([len(each) == 2 for each in counts])

    def shapes_of(self, residuals: Floats, children: NDArray[np.int64]) -> Scores:
        """What the density of each row of residuals gains. Only a column with two values can lose."""
        centred = residuals - residuals.mean(axis=1, keepdims=True)
        spreads = np.sqrt(np.maximum(np.vecdot(centred, centred) / self.rows, SINGULAR))
        centred /= spreads[:, None]
        finest = BANDWIDTH_PER_TIE * self.commonest[children] / spreads
        gains = np.fmax(shape_gains(centred, self.penalty, finest), 0)
        for at in np.flatnonzero(self.two_valued[children]):
            gains[at] = two_valued_gain(self.points[:, children[at]], residuals[at], self.penalty)
        return gains

    def shapes(self, batch: Batch, residuals_of: Residuals) -> Scores:
        """`shapes_of` each wanted family."""
        gains, step = np.zeros(batch.wanted.shape), min(1 + BLOCK_CELLS // self.rows, MOST_IN_BLOCK)
        indices, columns = np.nonzero(batch.wanted)
        for start in range(0, len(indices), step):
            if batch.stop[0]:
                break
            index, column = indices[start : start + step], columns[start : start + step]
            children = batch.children[column]
            gains[index, column] = self.shapes_of(residuals_of(batch.sets[index], children), children)
        return gains

    def _off_line(self, sets: Sets, children: NDArray[np.int64]) -> Floats:
        weights = np.zeros((len(sets), self.points.shape[1]))
        np.put_along_axis(weights, sets, -regressions(self.moments.matrix, sets, children, SINGULAR), axis=1)
        np.put_along_axis(weights, children[:, None], 1.0, axis=1)
        return weights @ self.points.T

    def gains(self, batch: Batch) -> Scores:
        return self.shapes(batch, self._off_line)

    @cached_property
    def shapes_alone(self) -> Scores:
        """What each column gains with no parents."""
        return self.shapes_of(self.points.T, np.arange(self.points.shape[1]))

    @cached_property
    def ranked(self) -> Floats:
        return normal_scores(self.points)

    @cached_property
    def _ranked_moments(self) -> Correlations:
        return Correlations.of_values(self.ranked)

    def scores(self, batch: Batch) -> Scores:
        scores, children = super().scores(batch), batch.children
        if not 0 < batch.sets.shape[1] <= self.linear.most_parents:
            return scores
        rival = -self.rows / 2 * np.log(self._ranked_moments.unexplained(batch.sets)[:, children])
        rival += (self.linear.alone + self.shapes_alone)[children] - self.penalty * batch.sets.shape[1]
        bent = self.shapes_alone > 0
        applies = (bent[batch.sets].any(axis=1, keepdims=True) | bent[children]) & ~self.two_valued[children]
        return np.where(applies, np.maximum(scores, rival), scores)

    def work(self, parents: int) -> float:
        return 4000 + self.rows * (6 + self.points.shape[1] / 10 + 100 * self.two_valued.mean())
