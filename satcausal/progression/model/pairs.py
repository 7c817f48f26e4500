"""Pairwise tests of which event is earlier and whether two events co-occur. Rows are causes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import bdtr, gammaln, ndtr, xlogy

from satcausal.arrays import Floats
from satcausal.graphs.graph import Matrix

LEVEL = 0.05  # the conventional significance level, for clonal order, directions and mutual exclusivity
CLONAL_GAP = 0.05  # fractions that are closer than this are within sequencing noise
FEWEST_SIGNS = 6  # with fewer, no sign test reaches LEVEL
ROUNDING = 1e-6  # smaller counts and variances are floating-point error


@dataclass(frozen=True, eq=False)
class Pairs:
    """The two-by-two table of every pair.

    `times` are NaN for events that are ordered by frequency. `strata` has one row of labels for each
    stratification of the samples; the tests compare within strata and average over the rows. `fractions` are
    variant allele fractions or cancer cell fractions.
    """

    values: Matrix
    times: Floats | None = None
    strata: NDArray[np.int64] | None = None
    fractions: Floats | None = None

    @cached_property
    def both(self) -> Floats:
        """The number of samples that have both events."""
        numbers = self.values.astype(float)
        return numbers.T @ numbers

    @property
    def ones(self) -> Floats:
        """The number of samples that have each event."""
        return self.both.diagonal()

    @property
    def constant(self) -> Matrix:
        """Per event, whether it occurs in every sample or in none."""
        return np.isin(self.ones, (0, len(self.values)))

    @cached_property
    def discordant(self) -> Floats:
        """The number of samples that have exactly one of the two events."""
        return self.ones[:, None] + self.ones - 2 * self.both

    @cached_property
    def timed(self) -> Matrix:
        """The pairs for which the user gave both times."""
        known = np.zeros(len(self.ones), dtype=bool) if self.times is None else ~np.isnan(self.times)
        return np.outer(known, known)

    @cached_property
    def _ahead(self) -> Floats:
        """The number of samples in which the cause has the clearly higher fraction."""
        if self.fractions is None:
            return np.zeros_like(self.both)
        gaps = (own[:, None] - self.fractions for own in self.fractions.T)
        return np.array([(gap > CLONAL_GAP).sum(axis=0) for gap in gaps], dtype=float)

    @cached_property
    def clonal(self) -> Matrix:
        """The pairs that a sign test on their fractions puts in order."""
        if self.fractions is None:
            return np.zeros_like(self.timed)
        return (_sign_test(self._ahead) <= LEVEL) & ~self.timed

    @property
    def ordered(self) -> Matrix:
        """The pairs whose order does not rest on frequency."""
        return self.timed | self.clonal

    @cached_property
    def leads(self) -> Floats:
        """The number of samples that suggest that the cause is earlier.

        For a clonal pair, the cause has the higher fraction in them. Otherwise it occurs without the effect.
        """
        return np.where(self.clonal, self._ahead, self.ones[:, None] - self.both)

    @cached_property
    def priority(self) -> Matrix:
        earlier = self.leads > self.leads.T
        if self.times is None:
            return earlier
        return np.where(self.timed, self.times[:, None] < self.times, earlier)

    @cached_property
    def p_priority(self) -> Floats:
        """The two-sided sign test of `leads`, which for frequencies is McNemar's. NaN for a known order."""
        return np.where(self.timed, np.nan, _sign_test(self.leads))

    @cached_property
    def adjusted_priority(self) -> Floats:
        """`p_priority` after Holm's adjustment, made separately for frequencies and for fractions."""
        by_frequency = holm(np.where(self.timed, np.nan, _sign_test(self.ones[:, None] - self.both)))
        if not self.clonal.any():
            return by_frequency
        tested = self._ahead + self._ahead.T >= FEWEST_SIGNS
        return np.where(self.clonal, holm(np.where(tested, _sign_test(self._ahead), np.nan)), by_frequency)

    @cached_property
    def _overlap(self) -> tuple[Floats, Floats]:
        """The mean and variance of `both`, if events are independent within strata (Mantel and Haenszel)."""
        assert self.strata is not None
        divisions, rows = self.strata.shape
        stratum = (self.strata + (self.strata.max() + 1) * np.arange(divisions)[:, None]).ravel()
        members = csr_array((np.ones(len(stratum)), (stratum, np.tile(np.arange(rows), divisions))))
        ones, sizes = members @ self.values.astype(float), np.maximum(np.bincount(stratum), 1)[:, None]
        spread = ones * (sizes - ones) / sizes
        return ones.T @ (ones / sizes) / divisions, spread.T @ (spread / np.maximum(sizes - 1, 1)) / divisions

    @cached_property
    def excess(self) -> Floats:
        """How many more samples have both events than chance would give, times the number of samples."""
        rows = len(self.values)
        by_chance = np.outer(self.ones, self.ones) if self.strata is None else self._overlap[0] * rows
        excess = self.both * rows - by_chance
        np.fill_diagonal(excess, 0)
        return excess

    @property
    def raising(self) -> Matrix:
        return self.excess > ROUNDING

    @cached_property
    def _tails(self) -> Floats:
        """The one-sided p-values for co-occurrence and for mutual exclusivity."""
        tails = _fisher(self) if self.strata is None else _stratified(self, *self._overlap)
        for tail in tails:
            np.fill_diagonal(tail, 1)
        return np.minimum(tails, tails.transpose(0, 2, 1))

    @property
    def p_raising(self) -> Floats:
        return self._tails[0]

    @property
    def p_lowering(self) -> Floats:
        return self._tails[1]

    @cached_property
    def adjusted_raising(self) -> Floats:
        return holm(self.p_raising)


def _sign_test(leads: Floats) -> Floats:
    """The two-sided p-value of the sign test of `leads[a, b]` against `leads[b, a]`."""
    return np.minimum(1, 2 * bdtr(np.minimum(leads, leads.T), (leads + leads.T).astype(int), 0.5))


def _fisher(pairs: Pairs) -> Floats:
    """The upper and lower tails of Fisher's exact test. Pairs with the same table share one sum."""
    rows = len(pairs.values)
    log_factorial = gammaln(np.arange(rows + 1) + 1.0)
    counts, level = np.unique(pairs.ones.astype(np.int64), return_inverse=True)
    tails = np.ones((2, *pairs.both.shape))
    for at, count in enumerate(counts.tolist()):
        both = np.arange(count + 1)
        cells = [both, count - both, counts[:, None] - both, rows - count - counts[:, None] + both]
        log_ways = -sum(np.where(cell < 0, np.inf, log_factorial[np.maximum(cell, 0)]) for cell in cells)
        ways = np.exp(log_ways - np.max(log_ways, axis=1, keepdims=True))
        upper, lower = np.cumsum(ways[:, ::-1], axis=1)[:, ::-1], np.cumsum(ways, axis=1)
        seen = pairs.both[level == at].astype(np.int64)
        tails[0, level == at] = upper[level, seen] / upper[level, 0]
        tails[1, level == at] = lower[level, seen] / lower[level, -1]
    return tails


def _stratified(pairs: Pairs, mean: Floats, variance: Floats) -> Floats:
    """The two tails within strata, by the signed root of the summed table's deviance.

    The deviance is scaled to the variance within strata. It follows the skew of small counts, which makes
    the usual normal approximation reject too often for rare events.
    """

    def table(both: Floats) -> Floats:
        first, second = pairs.ones[:, None] - both, pairs.ones - both
        return np.maximum([both, first, second, len(pairs.values) - both - first - second], 0)

    expected = np.maximum(table(mean), ROUNDING)
    scale = 1 / (1 / expected).sum(axis=0) / np.maximum(variance, ROUNDING)
    tails = []
    for sign in (1, -1):
        both = pairs.both - sign / 2  # the correction for continuity
        seen = table(both)
        deviance = 2 * (xlogy(seen, seen / expected) - seen + expected).sum(axis=0)
        root = np.sign(both - mean) * np.sqrt(np.maximum(deviance * scale, 0))
        tails.append(np.where(variance > ROUNDING, ndtr(-sign * root), 1.0))
    return np.array(tails)


def holm(p: Floats) -> Floats:
    """Adjust a symmetric matrix of p-values by Holm's method, which is valid under any dependence."""
    first, second = np.nonzero(np.triu(~np.isnan(p), 1))
    order = np.argsort(p[first, second])
    first, second = first[order], second[order]
    adjusted = p.copy()
    stepped = np.maximum.accumulate(p[first, second] * np.arange(len(order), 0, -1))
    adjusted[first, second] = adjusted[second, first] = np.minimum(1, stepped)
    return adjusted
