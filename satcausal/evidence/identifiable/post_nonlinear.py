"""Post-nonlinear models (Zhang and Hyvärinen 2009): g(child) is additive in the parents, plus noise.

The transformation g is increasing.
The columns must be normal scores, so that the scale on which each was measured cannot matter.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets
from satcausal.evidence.identifiable.mechanisms import Rows, single
from satcausal.evidence.identifiable.offers import Additive
from satcausal.evidence.scores.local import Batch, Scores
from satcausal.evidence.terms.fit import ROWS_PER_FEATURE
from satcausal.evidence.terms.offer import MOST_TIED, commonest_count

# The numbers of features for each variable, counting its linear one. They run from a simple curve to a
# detailed one, and a family takes the width that scores best.
WIDTHS = (3, 6, 11, 17)
PIECES = 200  # of the child's range, each so short that g has one slope on it
RIDGE = 1e-8  # keeps the regression solvable where one parent's features repeat another's, or are absent
MOST_STEPS = 60  # of Newton's method; a fit usually takes about eight
SETTLED = 1e-10  # a step that gains less ends the fit; it is far below a tie between graphs
FRACTION_TO_BOUNDARY = 0.7  # a step goes at most this share of the way to where g would stop increasing
NEWTON_WORK = 4e5  # nanoseconds per family, for about eight steps at each width
BLOCK = 128  # families fitted together: enough to share NumPy's overhead, and few enough to notice a stop


class _Pieces(NamedTuple):
    """Short intervals of one column's range, with each feature's slope and the number of rows in each."""

    slopes: Floats  # [piece, feature]
    rows: Floats  # per piece

    @classmethod
    def of(cls, features: Floats) -> "_Pieces":
        """`features` is `[feature, row]`, and its first feature is the column itself."""
        order = np.argsort(features[0])
        column = features[0, order]
        ends = np.unique(column.searchsorted(np.linspace(column[0], column[-1], PIECES + 1)))
        rises = np.diff(features[:, order[ends]])
        return cls((rises / rises[0]).T, np.diff(ends) * len(column) / ends[-1])


def _best_curves(left: Floats, slopes: Floats, rows: Floats) -> Floats:
    """Per family, the weights w that maximise rows · (log(slopes @ w) - wᵀ left w / 2), by Newton's method.

    That is the Gaussian likelihood with the Jacobian of g. It is concave, and keeps g increasing.
    `left` is the covariance of the child's features that the parents leave unexplained.
    """
    weights, moving = np.zeros(left.shape[:2]), np.arange(len(left))
    weights[:, 0] = left[:, 0, 0] ** -0.5  # the line
    for _ in range(MOST_STEPS):
        relative, quadratic = slopes / (weights[moving] @ slopes.T)[..., None], rows.sum() * left[moving]
        gradient = rows @ relative - (quadratic @ weights[moving, :, None])[..., 0]
        step = np.linalg.solve(relative.mT * rows @ relative + quadratic, gradient[..., None])
        steepest_fall = (-relative @ step).max(axis=1)
        weights[moving] += (
            step[..., 0] * FRACTION_TO_BOUNDARY / np.maximum(steepest_fall, FRACTION_TO_BOUNDARY)
        )
        moving = moving[np.vecdot(gradient, step[..., 0]) > SETTLED]
        if not len(moving):
            break
    return weights


class PostNonlinear(Additive):
    """Takes the better of `Additive` and the same fit to an increasing transformation of the child."""

    def __init__(self, table: Table, rows: Rows) -> None:
        super().__init__(table, rows)
        model = self.fits[-1].model
        self._features = model.features
        # `_own` lists each variable's linear feature and then its splines. -1 pads it, and indexes zeros.
        self._correlations = np.pad(model.correlations, (0, 1))
        self._own = np.full((len(table.names), WIDTHS[-1]), -1)
        self._own[:, 0] = model.lines[0, :, 0]
        for at, first, end in np.unique(model.terms[["a", "first", "end"]]).tolist():
            curve = np.arange(first, end)[: WIDTHS[-1] - 1]
            self._own[at, 1 : 1 + len(curve)] = curve
        # Only a column with few ties is transformed, since the Jacobian assumes a density.
        self._pieces = {
            at: _Pieces.of(self._features[own[own >= 0]].astype(np.float64))
            for at, own in enumerate(self._own)
            if commonest_count(self.points[:, at]) <= MOST_TIED * self.rows
        }

    def _transformed_fit(self, sets: Sets, child: int, width: int) -> tuple[Scores, NDArray[np.intp], Floats]:
        """Per set: the gain under Gaussian noise, and the features and weights that sum to the residuals."""
        matrix, (slopes, rows) = self._correlations, self._pieces[child]
        own, given = self._own[child, :width], self._own[sets, :width].reshape(len(sets), -1)
        among = matrix[given[:, :, None], given[:, None]] + RIDGE * np.eye(given.shape[1])
        across, whole = matrix[given[:, :, None], own], matrix[own[:, None], own]
        fitted = np.linalg.solve(among, across)
        left = whole + RIDGE * np.eye(width) - across.mT @ fitted
        weights = _best_curves(left, slopes[:, :width], rows)
        weights /= np.sqrt(np.vecdot(weights, weights @ whole))[:, None]
        unexplained = np.vecdot(weights, (left @ weights[..., None])[..., 0])
        ratio = self.log_likelihood_ratio(unexplained, self.moments.unexplained(sets)[:, child])
        extra = (given >= 0).sum(axis=1) - sets.shape[1] + width - 1
        gains = ratio + np.log(weights @ slopes[:, :width].T) @ rows - self.penalty * extra
        features = np.hstack([given, np.tile(own, (len(sets), 1))])
        return gains, features, np.hstack([-(fitted @ weights[..., None])[..., 0], weights])

    def _best_transformed(self, sets: Sets, child: int) -> Iterator[tuple[int, float, Floats]]:
        """For each set whose best width has a positive gain: its position, its gain and its residuals."""
        most, members = self._pieces[child].slopes.shape[1], sets.shape[1] + 1
        widths = sorted({min(width, most) for width in WIDTHS} - {1})
        fits = [
            self._transformed_fit(sets, child, each)
            for each in widths
            if members * each * ROWS_PER_FEATURE <= self.rows
        ]
        for at in range(len(sets) if fits else 0):
            gain, features, weights = max(((g[at], f[at], w[at]) for g, f, w in fits), key=itemgetter(0))
            if gain > 0:
                noise = weights @ self._features[features] * self.signs[child]
                yield at, gain + self.noise_gain(child, noise), noise

    def gains(self, batch: Batch) -> Scores:
        gains = super().gains(batch)
        for column, child in enumerate(batch.children.tolist()):
            wanted = np.flatnonzero(batch.wanted[:, column])
            for start in range(0, len(wanted), BLOCK) if batch.sets.size and child in self._pieces else ():
                if batch.stop[0]:
                    return gains
                block = wanted[start : start + BLOCK]
                for at, gain, _ in self._best_transformed(batch.sets[block], child):
                    gains[block[at], column] = max(gains[block[at], column], gain)
        return gains

    def work(self, parents: int) -> float:
        return super().work(parents) + NEWTON_WORK + self.rows * parents * WIDTHS[-1]

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        if parents and child in self._pieces:
            family = single(child, parents)
            for _, gain, noise in self._best_transformed(family.sets, child):
                if gain > super().gains(family)[0, 0]:
                    return noise
        return super().residuals(child, parents)
