"""Chvátal-Gomory cuts: add up rows with weights in [0, 1), and round up. Any weights give a valid row."""

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.compiled import jit, lean, lowest_bit, popcount
from satcausal.compiled.bits import has
from satcausal.engines.families.cuts.simplex import Lp, combine, nonzero_ranges, vectorised

MAX_SIDE = 100  # no coefficient exceeds the right-hand side, so all then fit the rows' 8 bits
VIOLATION = 0.05  # a cut that is violated by less would hardly raise the bound
# Rounding error must not push a number up to the next integer. The side gets more allowance than the
# coefficients, since rounding it too low only weakens the cut.
SIDE_ROUNDING, COEFFICIENT_ROUNDING = 1e-5, 1e-9
WHOLE_WEIGHT = 1e-7  # an entry of the inverse this near an integer counts as one
ABOVE_ANY = 1 << 20  # larger than any coefficient


@vectorised
def _round_up(
    lp: Lp, total: Floats, side: float, values: Floats, row: NDArray[np.int8]
) -> tuple[float, float]:
    """Round the sum of rows `total` up into `row`. Return its side, and its distance from `values`.

    Each variable's least coefficient moves to the side, since the variable's columns add up to 1.
    """
    side, norm, activity = np.ceil(side - SIDE_ROUNDING), 1.0, 0.0
    for variable in range(len(lp.first) - 1):
        start, end, least = np.uint64(lp.first[variable]), np.uint64(lp.first[variable + 1]), ABOVE_ANY
        for column in range(start, end):
            total[column] = np.ceil(total[column] - COEFFICIENT_ROUNDING)
            least = min(least, int(total[column]) if lp.alive[column] else ABOVE_ANY)
        for column in range(start, end):
            total[column] = (total[column] - least) * lp.alive[column]
        side -= least
    if not 0 < side <= MAX_SIDE:
        return side, 0.0
    for at in range(len(row)):
        coefficient = total[at] if total[at] < side else side
        row[at], activity, norm = coefficient, activity + coefficient * values[at], norm + coefficient**2
    return side, (side - activity) / np.sqrt(norm) if side - activity > VIOLATION else 0.0


@jit
def rounded_sums(lp: Lp, values: Floats, weights: Floats) -> tuple[NDArray[np.int8], Floats, Floats]:
    """For each row of weights: the cut, its side and its depth, which is 0 if it is of no use."""
    ends, total = nonzero_ranges(lp.rows), np.zeros(len(lp.cost) + len(lp.rows))
    rows = np.zeros((len(weights), len(lp.cost)), np.int8)
    sides, depths = np.zeros(len(rows)), np.zeros(len(rows))
    for cut in range(len(rows)):
        side = 0.0
        for at in range(len(lp.sides)):
            side += weights[cut, at] * lp.sides[at]
        combine(lp, ends, weights[cut], total)
        sides[cut], depths[cut] = _round_up(lp, total, side, values, rows[cut])
    return rows, sides, depths


def gomory_weights(lp: Lp, count: int) -> Floats:
    """Weights for Gomory cuts: the fractional parts of rows of the inverse, with either sign.

    Of the rows whose basic value is fractional, it takes the `count` with the most integer entries.
    """
    inverse = lp.inverse[np.abs(lp.inverse @ lp.sides % 1 - 0.5) < 0.5 - VIOLATION]
    whole = np.abs(inverse - inverse.round()) < WHOLE_WEIGHT
    sparsest = np.argsort(-whole.sum(axis=1))[:count]
    inverse, whole = inverse[sparsest], whole[sparsest]
    return np.concatenate((inverse % 1 * ~whole, -inverse % 1 * ~whole))


@jit
def _parities(lp: Lp, columns: Indices) -> Indices:
    """Each row modulo 2, in bits: the rows that it sums, then these columns, then its side."""
    size, count, height = len(lp.first) - 1, len(lp.cost), len(lp.basis)
    words = height // 64 + 1
    bits = np.zeros((height, 2 * words + 1), np.int64)
    for row in range(height):
        bits[row, row >> 6], bits[row, -1] = 1 << (row & 63), int(lp.sides[row]) & 1
        for at, column in enumerate(columns):
            if column >= count:
                odd = int(column - count == row - size)
            elif row < size:
                odd = int(lp.first[row] <= column < lp.first[row + 1])
            else:
                odd = lp.rows[row - size, column] & 1
            bits[row, words + (at >> 6)] |= odd << (at & 63)
    return bits


@lean
def _is_violated(bits: Indices, row: int, values: Floats) -> bool:
    """Whether this sum gives a violated cut: its side is odd, and its odd columns' values total under 1."""
    words, odd = bits.shape[1] // 2, 0.0
    for word in range(words if bits[row, -1] else 0):
        pending = bits[row, words + word]
        while pending and odd < 1:
            odd, pending = odd + values[64 * word + lowest_bit(pending)], pending & pending - 1
    return bits[row, -1] != 0 and odd < 1 - 2 * VIOLATION


@jit
def zero_half_weights(lp: Lp, columns: Indices, values: Floats, count: int) -> Floats:
    """Weights for zero-half cuts: rows whose sum has an odd side and few odd columns (Koster et al. 2009).

    Gaussian elimination clears `columns`, which come in falling order of their `values`.
    """
    bits, height, found = _parities(lp, columns), len(lp.basis), 0
    words, weights, summed = bits.shape[1] // 2, np.zeros((count, height)), np.ones(height, np.int64)
    for at in range(len(columns)):
        word, bit, pivot = words + (at >> 6), 1 << (at & 63), -1
        for row in range(height):
            if bits[row, word] & bit and summed[row] and (pivot < 0 or summed[row] < summed[pivot]):
                pivot = row
        for row in range(height if pivot >= 0 else 0):
            if bits[row, word] & bit and summed[row] and row != pivot:
                for each in range(bits.shape[1]):
                    bits[row, each] ^= bits[pivot, each]
                summed[row] = 0
                for each in range(words):
                    summed[row] += popcount(bits[row, each])
                if _is_violated(bits, row, values):
                    for each in range(height):
                        weights[found, each] = 0.5 * has(bits[row], each)
                    found += 1
                    if found == count:
                        return weights
        if pivot >= 0:
            summed[pivot] = 0
    return weights[:found]
