"""Columns by their ranks, for checks of a table that no skew or outlier may sway."""

import numpy as np

from satcausal.arrays import Floats


def standard_rank(column: Floats) -> Floats:
    """Mid-ranks with mean 0 and variance 1, and 0 for a missing value."""
    ranks, seen = np.zeros(len(column)), ~np.isnan(column)
    _, group, sizes = np.unique(column[seen], return_inverse=True, return_counts=True)
    middles = sizes.cumsum() - sizes / 2 - len(group) / 2
    if spread := np.sqrt(middles**2 @ sizes / max(len(group), 1)):
        ranks[seen] = (middles / spread)[group]
    return ranks
