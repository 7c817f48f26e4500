"""Fit a separate line and variance for each combination of a variable's categorical parents.

This is the conditional Gaussian model (Lauritzen and Wermuth 1989). It takes a pass over the rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import lean_helper
from satcausal.evidence.kernels.cholesky import eliminate
from satcausal.evidence.terms.noise import Singles
from satcausal.evidence.terms.selection import REPEATED, ROWS_PER_FEATURE

MOST_STRATA, MOST_SLOPES = 32, 6  # beyond these, a table seldom has the rows for each stratum


class Strata(NamedTuple):
    """Scratch space. The columns of a regression are the intercept, the slopes, and then the response."""

    of_row: NDArray[np.int32]  # negative where a category is missing
    columns: NDArray[np.int64]  # the features of the slopes and of the response
    values: Floats  # of one row
    products: Floats  # [stratum, column, column]: their sums

    @classmethod
    def empty(cls, rows: int) -> "Strata":
        width = MOST_SLOPES + 2
        products = np.empty((MOST_STRATA, width, width))
        return cls(np.empty(rows, np.int32), np.empty(width, np.int64), np.empty(width), products)


@lean_helper
def split_by(strata: Strata, codes: NDArray[np.int32], levels: int) -> None:
    """Divide the present strata by one more category."""
    for row in range(len(codes)):
        strata.of_row[row] = (
            -1 if min(codes[row], strata.of_row[row]) < 0 else strata.of_row[row] * levels + codes[row]
        )


@lean_helper
def _sum_products(strata: Strata, features: Singles, count: int, width: int) -> None:
    values = strata.values
    for stratum in range(count):
        for a in range(width):
            for b in range(a + 1):
                strata.products[stratum, a, b] = 0.0
    values[0] = 1.0
    for row in range(len(strata.of_row)):
        is_recorded = strata.of_row[row] >= 0
        for a in range(1, width):
            values[a] = features[strata.columns[a - 1], row]
            is_recorded &= not math.isnan(values[a])
        if is_recorded:
            products = strata.products[strata.of_row[row]]
            for a in range(width):
                for b in range(a + 1):
                    products[a, b] += values[a] * values[b]


@lean_helper
def mean_log_variance(strata: Strata, features: Singles, count: int, slopes: int, finest: float) -> float:
    """Average the log residual variance over the rows. It is infinite if a stratum has too few."""
    width, total, rows = slopes + 2, 0.0, 0.0
    _sum_products(strata, features, count, width)
    for stratum in range(count):
        products = strata.products[stratum]
        own = products[0, 0]
        if 0 < own < ROWS_PER_FEATURE * width:
            return math.inf
        if own:
            for pivot in range(width - 1):
                eliminate(products, pivot, width, REPEATED * own)
            total += own * math.log(max(products[width - 1, width - 1] / own, finest**2, REPEATED))
            rows += own
    return total / rows if rows else math.inf
