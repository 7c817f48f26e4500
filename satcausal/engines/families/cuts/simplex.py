"""A dual simplex for the program's relaxation: one convexity row per variable, and a few rows `a @ x >= b`.

The basis inverse is dense, which suits a few hundred rows and makes adding or dropping a row cheap. Bounds
never rest on its accuracy: they are Lagrangian values, recomputed from the rows and non-negative multipliers.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.compiled import jit, lean

vectorised = partial(lean, fastmath={"reassoc", "contract", "nsz"})

NOISE = 1e-11  # a smaller entry or multiplier is rounding error, and is set to zero to keep things sparse
# The tolerated infeasibility of a value and of a reduced cost, and the smallest stable pivot. The dual one is
# tighter than usual, because scores that differ very little must be told apart.
PRIMAL_TOLERANCE, DUAL_TOLERANCE, PIVOT_TOLERANCE = 1e-7, 1e-10, 1e-7
REFINEMENTS, REFINED = 3, 1e-9  # iterative refinement takes at most this many steps, or stops at this error
LOST_ACCURACY = 1e-5  # with a larger error after refinement, the inverse is rebuilt from the first basis
# Pivoting goes this far past the cutoff, in absolute and relative terms, so that the recomputed bound still
# reaches it.
OVERSHOOT, RELATIVE_OVERSHOOT = 1e-6, 1e-12
NO_LIMIT = 1e200  # a finite stand-in for infinity, whose product with zero is not NaN
BLOCK = 32  # columns that are skipped together if all are zero: one 256-bit vector of a row's bytes


class Lp(NamedTuple):
    """Minimise `cost @ x` over x >= 0, where each variable's columns add up to 1 and the `rows` hold."""

    first: Indices  # each variable's first column, and one past the end
    cost: Floats
    alive: NDArray[np.bool_]  # the other columns are fixed at zero
    rows: NDArray[np.int8]
    sides: Floats  # right-hand sides: the convexity rows, then `rows`
    basis: Indices  # a column, or the number of columns plus a row for its surplus
    inverse: Floats


class Solution(NamedTuple):
    bound: float
    finished: bool  # whether the optimum was reached
    pivots: int
    values: Floats  # columns, then surpluses
    reduced: Floats  # a choice costs at least `bound` plus the sum of these; the rows' multipliers follow


@jit
def nonzero_ranges(rows: NDArray[np.int8]) -> Indices:
    """Per row, the start and end of each run of blocks that are not all zero. Entry 0 counts those ends."""
    count = rows.shape[1]
    ends = np.empty((len(rows), count // BLOCK + 4), np.int64)
    for row in range(len(rows)):
        used = 0
        for start in range(0, count, BLOCK):
            seen = np.int8(0)
            for column in range(np.uint64(start), np.uint64(min(start + BLOCK, count))):
                seen = np.int8(seen | rows[row, column])
            if (seen != 0) != (used & 1):
                used += 1
                ends[row, used] = start
        ends[row, used + 1], ends[row, 0] = count, used + (used & 1)
    return ends


@vectorised
def combine(lp: Lp, ends: Indices, weights: Floats, total: Floats) -> None:
    """Fill `total` with the weighted sum of all rows, over columns and surpluses."""
    size, count, rows = len(lp.first) - 1, len(lp.cost), lp.rows
    for variable in range(size):
        weight = weights[variable]
        for column in range(np.uint64(lp.first[variable]), np.uint64(lp.first[variable + 1])):
            total[column] = weight
    for row in range(len(rows)):
        weight = weights[size + row]
        total[count + row] = -weight
        for at in range(1, ends[row, 0] if weight != 0 else 0, 2):
            for column in range(np.uint64(ends[row, at]), np.uint64(ends[row, at + 1])):
                total[column] += weight * rows[row, column]


@vectorised
def _add_row(target: Floats, weight: float, matrix: Floats, row: int) -> None:
    for at in range(len(target)):
        target[at] += weight * matrix[row, at]


@lean
def _price(lp: Lp, ends: Indices, duals: Floats, reduced: Floats) -> None:
    """Clip the rows' multipliers at zero, and compute the reduced costs from them."""
    for row in range(len(lp.first) - 1, len(duals)):
        duals[row] = duals[row] if duals[row] > NOISE else 0.0
    combine(lp, ends, duals, reduced)
    for column in range(len(reduced)):
        reduced[column] = -reduced[column]
    for column in range(len(lp.cost)):
        reduced[column] += lp.cost[column]


@lean
def _refresh(lp: Lp, ends: Indices, duals: Floats, reduced: Floats) -> float:
    """Compute the basis's duals and reduced costs by iterative refinement. Return the remaining error."""
    for at in range(len(duals)):
        duals[at] = 0.0
        reduced[lp.basis[at]] = lp.cost[lp.basis[at]] if lp.basis[at] < len(lp.cost) else 0.0
    error = 0.0
    for _ in range(REFINEMENTS):
        for at in range(len(duals)):
            if reduced[lp.basis[at]] != 0:
                _add_row(duals, reduced[lp.basis[at]], lp.inverse, at)
        _price(lp, ends, duals, reduced)
        error = 0.0
        for column in lp.basis:
            error = max(error, abs(reduced[column]))
        if error < REFINED:
            break
    return error


@lean
def restart(lp: Lp) -> None:
    """Go back to the basis of each variable's first column and every surplus."""
    size = len(lp.first) - 1
    for at in range(len(lp.basis)):
        lp.basis[at] = lp.first[at] if at < size else len(lp.cost) + at - size
        for other in range(len(lp.basis)):
            lp.inverse[at, other] = lp.rows[at - size, lp.first[other]] if other < size <= at else 0.0
        lp.inverse[at, at] = 1.0 if at < size else -1.0


@lean
def _lagrangian_bound(lp: Lp, duals: Floats, reduced: Floats) -> float:
    """A lower bound that holds for any multipliers. It shifts each variable's least reduced cost to 0."""
    bound = 0.0
    for row in range(len(duals)):
        bound += duals[row] * lp.sides[row]
    for variable in range(len(lp.first) - 1):
        least = np.inf
        for column in range(lp.first[variable], lp.first[variable + 1]):
            if lp.alive[column]:
                least = min(least, reduced[column])
        for column in range(lp.first[variable], lp.first[variable + 1]):
            reduced[column] -= least
        bound += least
    return bound


@lean
def _leaving(lp: Lp, basic: Floats, norms: Floats) -> int:
    """The row to leave the basis, or -1 at the optimum: dual steepest edge (Forrest and Goldfarb 1992)."""
    best, steepest = -1, 0.0
    for at in range(len(basic)):
        fixed = lp.basis[at] < len(lp.cost) and not lp.alive[lp.basis[at]]
        excess = abs(basic[at]) if fixed else -basic[at]
        if excess > PRIMAL_TOLERANCE and excess * excess > steepest * norms[at]:
            best, steepest = at, excess * excess / norms[at]
    return best


@lean
def _entering(slopes: Floats, reduced: Floats, barred: Floats, shortlist: Indices) -> int:
    """The column to enter the basis, or -1 if none can. `barred` is infinite for those that may not.

    This is Harris's ratio test, which takes the largest pivot among those that nearly tie.
    """
    step, count = NO_LIMIT, 0
    for column in range(len(slopes)):
        room = max(reduced[column], 0.0) + barred[column]
        if room < step * slopes[column] and slopes[column] > PIVOT_TOLERANCE:
            step = min(step, (room + DUAL_TOLERANCE) / slopes[column])
            shortlist[count], count = column, count + 1
    best, largest = -1, 0.0
    for at in range(count):
        column = shortlist[at]
        if reduced[column] / slopes[column] <= step and slopes[column] > largest:
            best, largest = column, slopes[column]
    return best


@vectorised
def _pivot(
    lp: Lp, leaving: int, entering: int, basic: Floats, norms: Floats, scratch: Floats, nonzero: Indices
) -> None:
    """Exchange the two in the basis, and update the inverse, the basic values and the rows' norms."""
    size, count, inverse = len(lp.first) - 1, len(lp.cost), lp.inverse
    height, used, pivot = len(basic), 0, 0.0
    for at in range(height):  # the entering column is sparse
        if entering >= count:
            entry = -1 if at - size == entering - count else 0
        else:
            entry = (
                int(lp.first[at] <= entering < lp.first[at + 1])
                if at < size
                else lp.rows[at - size, entering]
            )
        if entry:
            nonzero[used], scratch[0, used], used = at, entry, used + 1
            pivot += inverse[leaving, at] * entry
    for at in range(height):
        scratch[1, at] = inverse[leaving, at] / pivot if abs(inverse[leaving, at]) > NOISE else 0.0
    step = basic[leaving] / pivot
    for row in range(height):
        factor = 0.0
        for at in range(used):
            factor += inverse[row, np.uint64(nonzero[at])] * scratch[0, at]
        factor -= row == leaving
        if abs(factor) > NOISE:
            norm = 0.0
            for at in range(height):
                entry = inverse[row, at] - factor * scratch[1, at]
                inverse[row, at], norm = entry, norm + entry * entry
            basic[row], norms[row] = basic[row] - factor * step, norm
    lp.basis[leaving] = entering


@vectorised
def _primal(lp: Lp, basic: Floats, norms: Floats) -> None:
    """Compute the basic values, and the squared norm of each row of the inverse."""
    for row in range(len(basic)):
        value, norm = 0.0, 0.0
        for at in range(len(basic)):
            value, norm = value + lp.inverse[row, at] * lp.sides[at], norm + lp.inverse[row, at] ** 2
        basic[row], norms[row] = value, norm


@jit
def solve(lp: Lp, cutoff: float, limit: int) -> Solution:
    """Pivot until the optimum, a bound of `cutoff` (which must be finite), or `limit` pivots."""
    height, width, ends = len(lp.basis), len(lp.cost) + len(lp.rows), nonzero_ranges(lp.rows)
    duals, basic, norms, ray = np.zeros(height), np.zeros(height), np.zeros(height), np.zeros(height)
    reduced, slopes, barred, values = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    shortlist, scratch = np.empty(width, np.int64), np.zeros((2, height))
    # 1. Recompute the duals and the basic values, since rows and columns may have changed.
    if not _refresh(lp, ends, duals, reduced) < LOST_ACCURACY:
        restart(lp)
        _refresh(lp, ends, duals, reduced)
    _primal(lp, basic, norms)
    for column in range(len(lp.cost)):
        barred[column] = 0.0 if lp.alive[column] else np.inf
    objective, pivots, ray_step = 0.0, 0, 0.0
    for at in range(height):
        barred[lp.basis[at]], objective = np.inf, objective + duals[at] * lp.sides[at]
    # 2. Pivot.
    leaving, enough = _leaving(lp, basic, norms), cutoff + OVERSHOOT + RELATIVE_OVERSHOOT * abs(cutoff)
    while leaving >= 0 and pivots < limit and (objective < enough or not pivots):
        for at in range(height):
            entry = lp.inverse[leaving, at]
            ray[at] = 0.0 if abs(entry) < NOISE else entry if basic[leaving] > 0 else -entry
        combine(lp, ends, ray, slopes)
        entering = _entering(slopes, reduced, barred, shortlist)
        if (
            entering < 0
        ):  # infeasible: the bound rises without end along this ray, so step well past the cutoff
            ray_step = 2 * (abs(cutoff - objective) + 1) / abs(basic[leaving])
            break
        step = max(reduced[entering], 0.0) / slopes[entering]
        for column in range(width):
            reduced[column] -= step * slopes[column]
        left = lp.basis[leaving]
        barred[left], barred[entering] = 0.0 if left >= len(lp.cost) or lp.alive[left] else np.inf, np.inf
        objective, pivots = objective + step * abs(basic[leaving]), pivots + 1
        _pivot(lp, leaving, entering, basic, norms, scratch, shortlist)
        leaving = _leaving(lp, basic, norms)
    # 3. Derive the bound afresh from the multipliers.
    if pivots:
        _refresh(lp, ends, duals, reduced)
    if ray_step:
        for at in range(height):
            duals[at] += ray_step * ray[at]
        _price(lp, ends, duals, reduced)
    for at in range(height):
        values[lp.basis[at]] = basic[at]
    return Solution(_lagrangian_bound(lp, duals, reduced), leaving < 0, pivots, values, reduced)


@jit
def reshaped(lp: Lp, columns: Indices, kept: Indices, added: NDArray[np.int8], sides: Floats) -> Lp:
    """A copy with these columns, the `kept` rows and the `added` ones.

    Every basic column must stay, and only rows with a basic surplus may go.
    """
    size, count, old_count = len(lp.first) - 1, len(columns), len(lp.cost)
    old_height, height = size + len(kept), size + len(kept) + len(added)
    rows, inverse = np.empty((height - size, count), np.int8), np.zeros((height, height))
    first, basis = np.zeros(size + 1, np.int64), np.zeros(height, np.int64)
    new = Lp(first, np.zeros(count), np.zeros(count, np.bool_), rows, np.zeros(height), basis, inverse)
    renamed, variable = np.zeros(old_count + len(lp.rows), np.int64), 0  # one more than the new index
    # 1. Copy the columns, and then the rows.
    for at in range(count):
        new.cost[at], new.alive[at], renamed[columns[at]] = (
            lp.cost[columns[at]],
            lp.alive[columns[at]],
            at + 1,
        )
        while columns[at] >= lp.first[variable + 1]:
            variable += 1
        first[variable + 1] = at + 1
    for row in range(len(rows)):
        source = lp.rows[kept[row]] if row < len(kept) else added[row - len(kept)]
        if count == old_count:
            for at in range(count):
                rows[row, at] = source[at]
        else:
            for at in range(count):
                rows[row, at] = source[np.uint64(columns[at])]
    # 2. Copy the inverse, without the dropped rows and their surpluses.
    origin = np.zeros(old_height, np.int64)
    for at in range(old_height):
        origin[at] = at if at < size else size + kept[at - size]
        new.sides[at] = lp.sides[origin[at]]
    for row in range(len(kept)):
        renamed[old_count + kept[row]] = count + row + 1
    filled = 0
    for row in range(len(lp.basis)):
        if renamed[lp.basis[row]]:
            for at in range(old_height):
                inverse[filled, at] = lp.inverse[row, np.uint64(origin[at])]
            basis[filled], filled = renamed[lp.basis[row]] - 1, filled + 1
    # 3. Each added row enters the basis with its surplus.
    for row in range(old_height, height):
        for at in range(old_height):
            if basis[at] < count and rows[row - size, basis[at]]:
                _add_row(inverse[row], np.float64(rows[row - size, basis[at]]), inverse, at)
        new.sides[row], basis[row], inverse[row, row] = sides[row - old_height], count + row - size, -1.0
    return new
