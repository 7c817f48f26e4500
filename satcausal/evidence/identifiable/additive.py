"""Causal additive models (Bühlmann, Peters and Ernest 2014): a cubic spline for each parent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BSpline

from satcausal.data.table import Table
from satcausal.evidence.counting import Sets, as_sets
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.identifiable.mechanisms import Mechanisms, Rows
from satcausal.evidence.independence.features import Floats
from satcausal.evidence.scores.local import Batch, Scores

DEGREE = 3
WIDTHS = (3, 6, 10, 16)  # coefficients for each parent; a family takes the width that scores best
ROWS_PER_COEFFICIENT = 5
BLOCK_CELLS = 1 << 20


def _knots(column: Floats, width: int) -> Floats:
    """Halfway between even spacing and quantiles: the first follows the tails, the second the bulk."""
    low, high = column.min(), max(column.max(), column.min() + 1)
    shares = np.linspace(0, 1, width - DEGREE + 2)[1:-1]
    inner = (np.quantile(column, shares) + low + shares * (high - low)) / 2
    return np.concatenate([[low] * (DEGREE + 1), inner, [high] * (DEGREE + 1)])


def _splines(column: Floats, knots: Floats) -> Floats:
    return BSpline.design_matrix(column, knots, DEGREE).toarray()


class _Basis:
    """The correlations among the variables and `width` orthonormal spline terms of each."""

    def __init__(self, points: Floats, width: int) -> None:
        self.points, self.width = points, width
        rows, size = points.shape
        self.knots = [_knots(column, width) for column in points.T]
        total, scatter = np.zeros(size * (width + 2)), np.zeros((size * (width + 2),) * 2)
        for block in np.array_split(points, 1 + rows * len(total) // (8 * BLOCK_CELLS)):
            terms = np.hstack([block, *map(_splines, block.T, self.knots)])
            total += terms.sum(axis=0)
            scatter += terms.T @ terms
        covariance = scatter / rows - np.outer(total, total) / rows**2
        whitening = np.zeros((len(total), size * (width + 1)))
        whitening[:size, :size] = np.eye(size)
        self.ranks = np.zeros(size, np.int64)  # below `width` for a column with few values
        for at in range(size):
            own = slice(size + at * (width + 1), size + (at + 1) * (width + 1))
            spreads, axes = np.linalg.eigh(covariance[own, own])
            kept = np.flatnonzero(spreads[1:] > 1e-8) + 1  # the terms sum to one, so the first axis is flat
            whitening[own, size + at * width + np.arange(len(kept))] = axes[:, kept] / np.sqrt(spreads[kept])
            self.ranks[at] = len(kept)
        self.moments = Correlations(whitening.T @ covariance @ whitening, rows)

    def unexplained(self, sets: Sets, children: NDArray[np.int64]) -> Floats:
        terms = self.points.shape[1] + sets[:, :, None] * self.width + np.arange(self.width)
        return self.moments.unexplained(terms.reshape(len(sets), -1))[:, children]

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        terms = np.hstack([_splines(self.points[:, at], self.knots[at]) for at in parents])
        return self.points[:, child] - terms @ np.linalg.lstsq(terms, self.points[:, child], rcond=1e-8)[0]


class Additive(Mechanisms):
    """The BIC of a sum of splines with Gaussian noise. Its penalty is what prunes the parents."""

    def __init__(self, table: Table, rows: Rows) -> None:
        super().__init__(table, rows)
        widths = [width for width in WIDTHS if width**2 <= self.rows]
        self._bases = [_Basis(self.points, width) for width in widths]

    def _gains_by_basis(self, sets: Sets, children: NDArray[np.int64]) -> Scores:
        """`[basis, set, child]`, after a first layer of zeros for the linear fit."""
        gains = np.zeros((1 + len(self._bases), len(sets), len(children)))
        by_line = self.moments.unexplained(sets)[:, children]
        for layer, basis in zip(gains[1:], self._bases, strict=True):
            if 0 < sets.shape[1] * basis.width * ROWS_PER_COEFFICIENT <= self.rows:
                extra = (basis.ranks[sets] - 1).clip(min=0).sum(axis=1, keepdims=True)
                ratio = self.log_likelihood_ratio(basis.unexplained(sets, children), by_line)
                layer[:] = np.where(extra > 0, ratio - self.penalty * extra, 0)
        return gains

    def gains(self, batch: Batch) -> Scores:
        gains = np.zeros(batch.wanted.shape)
        step = 1 + BLOCK_CELLS // (self.points.shape[1] * WIDTHS[-1] * 8)
        for start in range(0, len(gains), step):
            if batch.stop[0]:
                break
            block = slice(start, start + step)
            gains[block] = self._gains_by_basis(batch.sets[block], batch.children).max(axis=0)
        return gains

    def work(self, parents: int) -> float:
        return 100 + parents * sum(basis.width**3 for basis in self._bases) / 4

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        best = self._gains_by_basis(as_sets([list(parents)]), np.array([child])).argmax()
        return self._bases[best - 1].residuals(child, parents) if best else super().residuals(child, parents)
