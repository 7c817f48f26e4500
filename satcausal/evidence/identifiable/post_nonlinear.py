"""Post-nonlinear models (Zhang and Hyvärinen 2009): a rising curve of the child is a sum of curves and noise.

The columns are normal scores, so that the scale on which each was measured cannot matter.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from satcausal.data.table import Table
from satcausal.evidence.counting import Sets
from satcausal.evidence.gaussian import SINGULAR
from satcausal.evidence.identifiable.additive import BLOCK_CELLS, RIDGE, WIDTHS, Additive, Basis
from satcausal.evidence.identifiable.mechanisms import Rows, single
from satcausal.evidence.independence.features import Floats
from satcausal.evidence.scores.local import Batch, Scores
from satcausal.regression.scaling import normal_scores

MOST_TIED = 0.05  # of the rows; where more share a value, a curve would gain just by being steep there
MOST_STEPS = 60
SETTLED = 1e-10  # nats
TO_THE_EDGE = 0.7  # of the step at which the curve would stop rising


def as_normal_scores(table: Table) -> Table:
    assert table.values is not None
    return replace(table, values=np.asfortranarray(normal_scores(table.values)))


def _best_curves(left: Floats, slopes: Floats, start: Floats) -> Floats:
    """Per family, the weights w that maximise Σ log(slopes @ w) - rows · wᵀ left w / 2, by Newton's method.

    That is the Gaussian likelihood with the curve's Jacobian. It is concave, and keeps the curve rising.
    """
    rows, moving = len(slopes), np.arange(len(left))
    weights = start / np.sqrt(start @ left @ start)[:, None]
    for _ in range(MOST_STEPS):
        relative = slopes / (weights[moving] @ slopes.T)[..., None]
        gradient = relative.sum(axis=1) - rows * (left[moving] @ weights[moving, :, None])[..., 0]
        step = np.linalg.solve(relative.mT @ relative + rows * left[moving], gradient[..., None])
        steepest_fall = (-relative @ step).max(axis=1)
        weights[moving] += step[..., 0] * TO_THE_EDGE / np.maximum(steepest_fall, TO_THE_EDGE)
        moving = moving[np.vecdot(gradient, step[..., 0]) > SETTLED]
        if not len(moving):
            break
    return weights


class PostNonlinear(Additive):
    """The better of `Additive` and the same with a rising spline of the child."""

    def __init__(self, table: Table, rows: Rows) -> None:
        super().__init__(table, rows)
        self._bendable = self.commonest <= MOST_TIED

    def _bent(self, basis: Basis, sets: Sets, child: int) -> tuple[Scores, Floats]:
        """Per set, the gain under Gaussian noise, and the weights of the parents' terms and the child's."""
        matrix, own, given = basis.moments.matrix, basis.terms(np.array([[child]]))[0], basis.terms(sets)
        among = matrix[given[:, :, None], given[:, None]] + RIDGE * np.eye(given.shape[1])
        across = matrix[given[:, :, None], own]
        fitted = np.linalg.solve(among, across)
        left, slopes = (1 + SINGULAR) * np.eye(basis.width) - across.mT @ fitted, basis.slopes(child)
        weights = _best_curves(left, slopes, start=matrix[own, child])
        unexplained = np.vecdot(weights, (left @ weights[..., None])[..., 0])
        ratio = self.log_likelihood_ratio(unexplained, self.moments.unexplained(sets)[:, child])
        extra = (basis.ranks[sets] - 1).clip(min=0).sum(axis=1) + basis.width - 1
        gains = ratio + np.log(weights @ slopes.T).sum(axis=1) - self.penalty * extra
        return gains, np.hstack([(fitted @ weights[..., None])[..., 0], -weights])

    def _best_bent(self, sets: Sets, child: int) -> tuple[Scores, Floats]:
        """Per set, the gain and the residuals of the best width; minus infinity if none pays for itself."""
        best, noise = np.zeros(len(sets)), np.zeros((len(sets), self.rows))
        for basis in self.bases:
            if self.affords(basis, sets.shape[1] + 1) and basis.ranks[child] == basis.width:
                gains, weights = self._bent(basis, sets, child)
                if (better := gains > best).any():
                    members = np.column_stack([sets, np.full(len(sets), child)])[better]
                    best[better] = gains[better]
                    noise[better] = basis.less_curves(np.zeros_like(noise[better]), members, weights[better])
        pays, gains = best > 0, np.full(len(sets), -np.inf)
        gains[pays] = best[pays] + self.shapes_of(noise[pays], np.full(np.count_nonzero(pays), child))
        return gains, noise

    def gains(self, batch: Batch) -> Scores:
        gains, step = super().gains(batch), 1 + BLOCK_CELLS // (self.rows * WIDTHS[-1])
        for column in np.flatnonzero(self._bendable[batch.children]) if batch.sets.shape[1] else ():
            wanted: NDArray[np.intp] = np.flatnonzero(batch.wanted[:, column])
            for start in range(0, len(wanted), step):
                if batch.stop[0]:
                    return gains
                block = wanted[start : start + step]
                bent = self._best_bent(batch.sets[block], int(batch.children[column]))[0]
                gains[block, column] = np.maximum(gains[block, column], bent)
        return gains

    def work(self, parents: int) -> float:
        """About eight steps for each width."""
        return super().work(parents) + 8 * self.rows * sum(basis.width * 6 for basis in self.bases)

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        if parents and self._bendable[child]:
            family = single(child, parents)
            gain, noise = self._best_bent(family.sets, child)
            if gain[0] > super().gains(family)[0, 0]:
                return noise[0]
        return super().residuals(child, parents)
