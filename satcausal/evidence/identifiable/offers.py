"""Linear non-Gaussian and additive models, fitted by offering terms to the default score's machinery.

Both let the noise have any density. With Gaussian noise assumed, a linear effect with other noise would score
best in the wrong direction, where it looks curved. Neither lets the variance change, since the noise must be
independent of the parents.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.identifiable.mechanisms import Mechanisms, Rows, single
from satcausal.evidence.identifiable.two_valued import two_valued_gain
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.scores.local import Batch, Scores
from satcausal.evidence.terms.design import term_model
from satcausal.evidence.terms.gains import TermGains
from satcausal.evidence.terms.offer import Offer
from satcausal.regression.scaling import normal_scores

TIE_DIGITS = 6  # gains that agree to this many decimals come from the same fit
LOGISTIC_WORK, LOGISTIC_WORK_PER_ROW = 2e5, 100  # rough nanoseconds for the fit of a binary child


class NonGaussian(Mechanisms):
    """Linear mechanisms with noise of any density, as in LiNGAM.

    A family may instead take the score of a Gaussian copula: a linear Gaussian system seen through monotone
    transformations. That favours no direction, and without it such columns would get arrows at random.
    """

    def __init__(self, table: Table, rows: Rows) -> None:
        super().__init__(table, rows)
        size = len(table.names)
        self.two_valued = np.array([len(np.unique(column)) == 2 for column in self.points.T])
        # The density's bins are not symmetric. So each column is flipped to a sign that depends on the data
        # alone, and negating a column cannot change its score.
        self.signs = np.where(np.vecdot(self.points, self.points) @ self.points < 0, -1, 1)
        flipped = ReadTable(table.names, (None,) * size, self.rows, self.points * self.signs)
        sample = Sample(self.moments, np.arange(size + 1), size, level=math.nan)
        self.fits = [TermGains(term_model(flipped, None, sample, offer, 1.0)) for offer in self.offers()]

    def offers(self) -> list[Offer]:
        """The sets of terms to fit, simplest first. A family takes the best fit.

        A fit chooses its terms before its noise density. A curve that follows outliers has smaller residuals,
        yet the line may have the better density, so the linear model is always fitted by itself too.
        """
        return [Offer.none(len(self.two_valued))._replace(shaped=~self.two_valued, in_full=True)]

    def noise_gain(self, child: int, residuals: Floats) -> float:
        """The gain of a kernel density over a normal one on the residuals. Only a binary child can lose."""
        if self.two_valued[child]:
            return two_valued_gain(self.points[:, child], residuals, self.penalty)
        return self.fits[0].density_gain(child, residuals * self.signs[child])

    def _residuals_of(self, fit: TermGains, child: int, parents: Sequence[int]) -> Floats:
        return fit.residuals(child, parents) * self.signs[child]

    def _gains_of(self, fit: TermGains, batch: Batch) -> Scores:
        gains = fit(batch.sets, batch.children, batch.wanted, batch.stop)
        for index, column in np.argwhere(batch.wanted & self.two_valued[batch.children]):
            if batch.stop[0]:
                break
            child, parents = int(batch.children[column]), batch.sets[index].tolist()
            noise = (
                self._residuals_of(fit, child, parents)
                if gains[index, column]
                else self._linear_residuals(child, parents)
            )
            gains[index, column] += self.noise_gain(child, noise)
        return gains

    def _linear_residuals(self, child: int, parents: Sequence[int]) -> Floats:
        """The least-squares residuals, in double precision so that equivalent DAGs still tie."""
        return Mechanisms.residuals(self, child, parents)

    def gains(self, batch: Batch) -> Scores:
        return np.max([self._gains_of(fit, batch) for fit in self.fits], axis=0)

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        family = single(child, parents)
        gains = [self._gains_of(fit, family).item() for fit in self.fits]
        best = int(np.argmax(np.round(gains, TIE_DIGITS)))
        return (
            self._residuals_of(self.fits[best], child, parents)
            if best
            else self._linear_residuals(child, parents)
        )

    @cached_property
    def shapes_alone(self) -> Scores:
        """Each column's gain in score from non-normal noise when it has no parents."""
        size = len(self.two_valued)
        everyone = Batch.of([[]], np.arange(size))
        return NonGaussian.gains(self, everyone)[0]

    @cached_property
    def ranked(self) -> Floats:
        return normal_scores(self.points)

    @cached_property
    def ranked_moments(self) -> Correlations:
        return Correlations.of_values(self.ranked)

    def scores(self, batch: Batch) -> Scores:
        scores, children = super().scores(batch), batch.children
        if not 0 < batch.sets.shape[1] <= self.linear.most_parents:
            return scores
        copula = -self.rows / 2 * np.log(self.ranked_moments.unexplained(batch.sets)[:, children])
        copula += (self.linear.alone + self.shapes_alone)[children] - self.penalty * batch.sets.shape[1]
        non_gaussian = self.shapes_alone > 0
        applies = (
            non_gaussian[batch.sets].any(axis=1, keepdims=True) | non_gaussian[children]
        ) & ~self.two_valued[children]
        return np.where(applies, np.maximum(scores, copula), scores)

    def work(self, parents: int) -> float:
        logistic = (LOGISTIC_WORK + LOGISTIC_WORK_PER_ROW * self.rows) * float(self.two_valued.mean())
        return sum(fit.work(parents) + logistic for fit in self.fits)


class Additive(NonGaussian):
    """Causal additive models (Bühlmann, Peters and Ernest 2014): each parent may have a curve."""

    def offers(self) -> list[Offer]:
        (lines,) = super().offers()
        # Curves are tried in order of correlation, so that the order of the columns cannot matter.
        strengths = 1 + np.abs(self.ranked_moments.matrix)
        np.fill_diagonal(strengths, 0)
        return [lines, lines._replace(curves=strengths)]
