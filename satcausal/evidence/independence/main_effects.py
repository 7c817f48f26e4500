"""The default test: partial correlation on the default model's scales, plus the gain of its nonlinear terms.

Whatever the column types, the statistic is converted to that of one coefficient with the same p-value. So
false links are equally rare for all pairs, and no independence weighs more than that of two normal columns.
"""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import jit
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets, as_sets
from satcausal.evidence.gaussian import features_of
from satcausal.evidence.independence.base import MIN_ROWS, Columns, IndependenceTest, Outcomes
from satcausal.evidence.independence.correlation import DETERMINED, partial_correlations
from satcausal.evidence.independence.tails import log_chi2_tail, log_normal_tails, normal_quantile
from satcausal.evidence.kernels.cholesky import SINGULAR, eliminate
from satcausal.evidence.reading import costs
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.terms.design import affordable_part, term_model
from satcausal.evidence.terms.gains import TermGains
from satcausal.evidence.terms.offer import offered_terms

# The most tests that are run by default with nonlinear terms. Each then takes two fits, which is some hundred
# times the work of a correlation.
AFFORDABLE_WITH_TERMS = 5000


@jit
def _block_fits(matrix: NDArray, given: Sets, x: Sets, y: Sets) -> NDArray:
    """Per test, -ln of Wilks's Λ between two blocks of features given a third, and its degrees of freedom."""
    found = np.zeros((2, len(x)))
    widest = given.shape[1] + x.shape[1] + y.shape[1]
    columns, ends = np.empty(widest, np.int64), np.empty(3, np.int64)
    work, without_x = np.empty((widest, widest)), np.empty((widest, widest))
    for test in range(len(x)):
        size = 0
        for part, block in enumerate((given, x, y)):
            for column in block[test]:
                if column >= 0:
                    columns[size], size = column, size + 1
            ends[part] = size
        for a in range(size):
            for b in range(a + 1):
                work[a, b] = matrix[columns[a], columns[b]]
        # Regress on the conditioning set, keep a copy of y's residuals, and then regress on x too.
        for pivot in range(ends[0]):
            eliminate(work, pivot, size, DETERMINED)
        for a in range(ends[1], size):
            for b in range(ends[1], a + 1):
                without_x[a, b] = work[a, b]
        free_in_x = 0
        for pivot in range(ends[0], ends[1]):
            free_in_x += eliminate(work, pivot, size, DETERMINED)
        for pivot in range(ends[1], size):
            if eliminate(without_x, pivot, size, DETERMINED):
                eliminate(work, pivot, size, DETERMINED)
                found[0, test] -= math.log(max(work[pivot, pivot] / without_x[pivot, pivot], SINGULAR))
                found[1, test] += free_in_x
    return found


class MainEffectsTest(IndependenceTest):
    """The statistic is a normal deviate. It has the sign of the partial correlation, where there is one."""

    cheap = True

    def __init__(self, table: Table, straight: bool = False) -> None:
        read = cast(ReadTable, table)
        self.names, self.sample = table.names, Sample.of(read)
        self._known_gains: dict[bytes, float] = {}  # by child and parents; a family serves many tests
        if not straight and (offer := offered_terms(read, None, self.sample, len(table.names))):
            read, _, self.sample = affordable_part(read, None, self.sample, offer)
            self.gains = TermGains(term_model(read, None, self.sample, offer, 1.0))
            self.unused_rows = table.rows - read.rows
            self.cheap, self.affordable = False, AFFORDABLE_WITH_TERMS
        self._matrices = self.sample.moments.matrix[None].copy()
        np.fill_diagonal(self._matrices[0], self.sample.moments.variances > 0)

    @property
    def detectable(self) -> Floats:
        return self.sample.detectable

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        sample, features = self.sample, features_of(given, self.sample.first)
        ends = x, y
        if not sample.is_plain:
            ends = sample.first[x].astype(np.int32), sample.first[y].astype(np.int32)
        r = partial_correlations(self._matrices, *ends, features)[:, 0]
        rows = sample.pair_rows(x, y)
        # The effective sample size, less the conditioning features in proportion.
        left = rows - (features >= 0).sum(axis=1) * (rows / sample.moments.rows)
        fit, df = -np.log1p(-r * r), np.ones(len(x))
        if sample.is_plain:
            z = np.sqrt(fit * costs.spare_rows(left, 2))
        else:
            sizes = sample.sizes[x] + sample.sizes[y]
            if (blocks := sizes > 2).any():
                own = (features_of(end[blocks, None], sample.first) for end in (x, y))
                fit[blocks], df[blocks] = _block_fits(self._matrices[0], features[blocks], *own)
            statistic = np.maximum(fit, 0) * costs.spare_rows(left, sizes)
            if sample.tails is not None:
                statistic = costs.tamed(statistic, df, sample.skew(x, y))
            z, several = np.sqrt(np.maximum(statistic, 0)), df > 1
            z[several] = normal_quantile(log_chi2_tail(statistic[several], df[several]))
        if self.gains:
            z = np.sqrt(np.maximum(z * z + 2 * self._nonlinear_gain(self.gains, x, y, given), 0))
        log_bayes = z * z / 2 - costs.link_cost(rows, level=sample.level)
        log_p = log_normal_tails(z)
        outcomes = Outcomes(np.copysign(z, np.where(df > 1, 1, r)), df, log_p, log_bayes)
        return outcomes.only((left >= MIN_ROWS) & (df > 0) & ~np.isnan(z))

    def _family_gains(self, gains: TermGains, children: Columns, sets: Sets) -> Floats:
        """The gain of the nonlinear terms for each child with its set as parents, through a cache."""
        sets = -np.sort(-sets, axis=1)  # the padding of -1 comes last, and is stripped from the keys
        keys = [row.tobytes().rstrip(b"\xff") for row in as_sets(np.column_stack([children, sets]))]
        new = np.array(
            list({key: at for at, key in enumerate(keys) if key not in self._known_gains}.values()), int
        )
        for child in np.unique(children[new]):
            own = new[children[new] == child]
            found = gains(sets[own], child[None], np.ones((len(own), 1), bool), np.zeros(1, np.uint8))
            self._known_gains.update(zip([keys[at] for at in own], found[:, 0].tolist(), strict=True))
        return np.array([self._known_gains[key] for key in keys])

    def _nonlinear_gain(self, gains: TermGains, x: Columns, y: Columns, given: Sets) -> Floats:
        """The nonlinear terms' part of the log-likelihood ratio, averaged over the directions with any."""
        added = np.array(
            [
                self._family_gains(gains, child, np.column_stack([other, given]))
                - self._family_gains(gains, child, given)
                for child, other in ((x, y), (y, x))
            ]
        )
        has_term = gains.model.has_term[np.array([x, y]), np.array([y, x])]
        return np.average(added, axis=0, weights=has_term | ~has_term.any(axis=0))

    def joined(self, tests: Sequence[IndependenceTest], outcomes: Sequence[Outcomes]) -> Outcomes:
        """Test for a common effect (Stouffer's method) and for separate ones, with Bonferroni's factor."""
        rows = np.array([cast(MainEffectsTest, test).sample.typical_rows for test in tests])[:, None]
        single = np.array([each.df == 1 for each in outcomes])
        signed = np.where(single, [each.statistic for each in outcomes], 0)
        common = (np.sqrt(rows) * signed).sum(axis=0) / np.sqrt(np.maximum((rows * single).sum(axis=0), 1))
        apart = super().joined(tests, outcomes)
        log_p = np.minimum(np.minimum(log_normal_tails(common), apart.log_p) + math.log(2), 0)
        informing = (rows * ~np.isnan([each.log_p for each in outcomes])).sum(axis=0)
        log_bayes = normal_quantile(log_p) ** 2 / 2 - costs.link_cost(informing, level=self.sample.level)
        return apart._replace(log_p=log_p, log_bayes=np.nan_to_num(log_bayes))
