"""Regress columns on one another by Cholesky elimination, in its two forms.

`regress_all` regresses all p columns on k of them, in k² p / 2 vectorised steps. `eliminate` works on one
small matrix, in k³ / 6 steps, and so suits a single family or test of a wide table.
"""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit, lean, lean_inline, plain

SINGULAR = 1e-13  # a smaller share of unexplained variance is rounding error
BOUND_ROUNDING = 1e-6  # upper bounds allow for this much rounding error in a log residual variance


@lean
def regress_all(matrix: NDArray, column: int, depth: int, factor: NDArray, left: NDArray) -> None:
    """Add `column` to the first `depth` regressors, unless it is collinear with them.

    `factor[d]` is the Cholesky row of regressor d. `left[d]` holds every column's residual variance given
    the first d regressors.
    """
    pivot, row, size = left[depth, column], factor[depth], len(matrix)
    scale = 1 / math.sqrt(pivot) if pivot > SINGULAR else 0.0
    for other in range(size):
        row[other] = matrix[column, other] * scale
    for earlier in range(depth):
        weight = factor[earlier, column] * scale
        for other in range(size):
            row[other] -= weight * factor[earlier, other]
    for other in range(size):
        left[depth + 1, other] = left[depth, other] - row[other] * row[other]


@jit
def factorise(matrix: NDArray, sets: NDArray, determinants: NDArray, residuals: NDArray) -> None:
    """Per set, fill in its log-determinant and, if `residuals` has rows, each column's residual variance.

    The work on a prefix is kept while the following sets share it.
    """
    size, width = len(matrix), sets.shape[1]
    factor, left, logs = np.zeros((width, size)), np.ones((width + 1, size)), np.zeros(width + 1)
    for index in range(len(sets)):
        depth, shared = 0, index > 0
        while depth < width and sets[index, depth] >= 0:
            column = plain(sets[index, depth])
            shared = shared and column == sets[index - 1, depth]
            if not shared:
                pivot = left[depth, column]
                logs[depth + 1] = logs[depth] + (math.log(pivot) if pivot > SINGULAR else -math.inf)
                if depth + 1 < width or len(residuals):
                    regress_all(matrix, column, depth, factor, left)
            depth += 1
        determinants[index] = logs[depth]
        if len(residuals):
            for other in range(size):
                residuals[index, other] = left[depth, other]


@lean_inline
def gather(matrix: NDArray, columns: NDArray, size: int, work: NDArray) -> None:
    """Copy the lower triangle of the first `size` of these columns to `work`."""
    for a in range(size):
        row = matrix[np.uint64(columns[a])]
        for b in range(a + 1):
            work[a, b] = row[np.uint64(columns[b])]


@lean_inline
def copy_triangle(source: NDArray, target: NDArray, start: int) -> None:
    """Copy a lower triangle from row and column `start` on."""
    for a in range(np.uint64(start), np.uint64(len(source))):
        for b in range(np.uint64(start), a + np.uint64(1)):
            target[a, b] = source[a, b]


@lean_inline
def eliminate(work: NDArray, pivot: int, size: int, least: float) -> bool:
    """Regress the later rows of a lower triangle on this one, unless its variance is at most `least`."""
    if not work[pivot, pivot] > least:
        return False
    at, later, inverse = np.uint64(pivot), np.uint64(pivot + 1), 1 / work[pivot, pivot]
    for a in range(later, np.uint64(size)):
        slope = work[a, at] * inverse
        for b in range(later, a + np.uint64(1)):
            work[a, b] -= slope * work[b, at]
    return True
