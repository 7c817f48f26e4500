"""Linear mechanisms with noise of any density, scored by the entropy of the residuals.

The entropy is that of a binned kernel density estimate (Pham 2004).
"""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.evidence.gaussian import SINGULAR
from satcausal.evidence.identifiable.mechanisms import Mechanisms
from satcausal.evidence.independence.features import Floats
from satcausal.evidence.scores.local import Batch, Scores

BINS_PER_BANDWIDTH = 3
TAPS = np.exp(-((np.arange(-12, 13) / BINS_PER_BANDWIDTH) ** 2) / 2)
TAPS /= TAPS.sum()
REACH = 16.0  # standard deviations; a residual beyond counts as this
SHAPE_PARAMETERS = 2
BLOCK_CELLS = 1 << 18


@jit
def _entropies(residuals: Floats, bin_width: float, taps: Floats) -> NDArray:
    """Per row of standardised values, the entropy of its smoothed histogram."""
    middle, rows = int(REACH / bin_width) + 2, residuals.shape[1]
    entropies = np.empty(len(residuals))
    counts, density = np.empty(2 * middle + 1), np.empty(2 * middle + 1 + len(taps))
    per_bin = 1 / bin_width
    for index in range(len(residuals)):
        counts.fill(0.0)
        density.fill(0.0)
        for row in range(rows):
            place = min(max(residuals[index, row], -REACH), REACH) * per_bin + middle
            below = np.uint32(place)
            counts[below] += 1 - (place - below)
            counts[below + np.uint32(1)] += place - below
        for at in range(len(counts)):
            if counts[at] > 0:
                share = counts[at] / rows
                for tap in range(len(taps)):
                    density[at + tap] += share * taps[tap]
        total = math.log(bin_width)
        for share in density:
            if share > 0:
                total -= share * math.log(share)
        entropies[index] = total
    return entropies


def shape_gains(residuals: Floats, penalty: float) -> Scores:
    """Per row of standardised values, how much better its own density scores than the Gaussian one."""
    rows = residuals.shape[1]
    bandwidth = 1.06 * rows**-0.2  # Silverman's rule
    bin_width = bandwidth / BINS_PER_BANDWIDTH
    gaussian = math.log(2 * math.pi * math.e * (1 + bandwidth**2 + bin_width**2 / 6)) / 2
    by_chance = 1 / (2 * bandwidth**2)  # about what Gaussian noise gains
    negentropy = gaussian - _entropies(np.ascontiguousarray(residuals), bin_width, TAPS)
    return rows * negentropy - by_chance - SHAPE_PARAMETERS * penalty


class NonGaussian(Mechanisms):
    """The BIC of a linear fit, with the Gaussian's entropy replaced by the residuals' own."""

    def gains(self, batch: Batch) -> Scores:
        gains, matrix = np.zeros(batch.wanted.shape), self.moments.matrix
        indices, columns = np.nonzero(batch.wanted)
        step, ridge = 1 + BLOCK_CELLS // self.rows, SINGULAR * np.eye(batch.sets.shape[1])
        for start in range(0, len(indices), step):
            if batch.stop[0]:
                break
            index, column = indices[start : start + step], columns[start : start + step]
            sets, children = batch.sets[index], batch.children[column, None]
            links = matrix[sets, children]
            slopes = np.linalg.solve(matrix[sets[:, :, None], sets[:, None]] + ridge, links[..., None])[
                ..., 0
            ]
            weights = np.zeros((len(sets), len(matrix)))
            np.put_along_axis(weights, sets, -slopes, axis=1)
            np.put_along_axis(weights, children, 1.0, axis=1)
            weights /= np.sqrt(np.maximum(1 - (slopes * links).sum(axis=1, keepdims=True), SINGULAR))
            gains[index, column] = shape_gains(weights @ self.points.T, self.penalty)
        return gains

    def work(self, parents: int) -> float:
        return 4000 + self.rows * (4 + self.points.shape[1] / 10)
