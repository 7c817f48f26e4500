"""Replace values by functions of their ranks, which no skew or outlier can sway."""

from collections.abc import Callable

import numpy as np

from satcausal.arrays import Floats, Indices

FEW_GROUPS = 256  # among so few distinct values, a binary search is quicker than sorting the rows


def by_rank(column: Floats, scores_of: Callable[[Indices], Floats], missing: float) -> Floats:
    """Give each value a score. `scores_of` computes them from the sizes of the groups of ties, in order."""
    recorded = ~np.isnan(column)
    if not recorded.all():
        scores = np.full(len(column), missing)
        scores[recorded] = by_rank(column[recorded], scores_of, missing) if recorded.any() else []
        return scores
    ranked = np.sort(column)
    starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
    sizes = np.diff(starts, append=len(column))
    if len(starts) <= FEW_GROUPS:
        return scores_of(sizes)[np.searchsorted(ranked[starts], column)]
    del starts  # of a tall table, each such array is large
    ranked[np.argsort(column)] = scores_of(sizes).repeat(sizes)
    return ranked


def _standard_mid_ranks(sizes: Indices) -> Floats:
    middles = sizes.cumsum() - sizes / 2 - sizes.sum() / 2
    return middles / (np.sqrt(middles**2 @ sizes / sizes.sum()) or 1)


def standard_rank(column: Floats) -> Floats:
    """Mid-ranks with mean 0 and variance 1, and 0 for a missing value."""
    return by_rank(column, _standard_mid_ranks, 0.0)
