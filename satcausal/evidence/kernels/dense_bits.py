"""Count one small table by AND and popcount, 64 rows to a word. Large ones are cheaper row by row.

This form serves independence tests, which each need one table. For those it is faster than `sparse_bits` and
much faster than `rows`.
"""

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Words
from satcausal.compiled import jit, popcount


@jit
def _pack(codes: NDArray, first_level: NDArray, bits: Words) -> None:
    """Set a bit in `bits[level]` for each row that has the level."""
    rows = codes.shape[1]
    for column in range(len(codes)):
        for level in range(first_level[column + 1] - first_level[column]):
            for word in range(bits.shape[1]):
                chunk, packed = codes[column, 64 * word : min(64 * word + 64, rows)], np.int64(0)
                for at in range(len(chunk)):
                    packed |= np.int64(chunk[at] == level) << at
                bits[first_level[column] + level, word] = packed


def level_bits(codes: NDArray, levels: NDArray, most_levels: int) -> tuple[Words, NDArray[np.int64]]:
    """`[level, word]`: the rows that have each level; and each column's first level, and one past the end.

    Columns with more than `most_levels` get none.
    """
    first_level = np.append(0, np.cumsum(np.where(levels > most_levels, 0, levels)))
    bits = np.empty((first_level[-1], -(-codes.shape[1] // 64)), np.int64)
    _pack(codes, first_level, bits)
    return bits, first_level


@jit
def split(bits: Words, low: int, high: int, cells: Words, count: int, finer: Words) -> int:
    """Split the first `count` cells by the levels `low:high` into `finer`. Returns how many hold a row."""
    found = 0
    for cell in range(count):
        for level in range(low, high):
            seen = 0
            for word in range(bits.shape[1]):
                finer[found, word] = cells[cell, word] & bits[level, word]
                seen |= finer[found, word]
            found += seen != 0
    return found


@jit
def strata(bits: Words, first_level: NDArray, columns: NDArray, space: Words) -> tuple[Words, int]:
    """The rows of each observed joint value of `columns`, and their number. `space` is [2, cell, word]."""
    for word in range(bits.shape[1]):
        space[0, 0, word] = -1
    count, side = 1, 0
    for column in columns:
        if column >= 0:
            count = split(
                bits, first_level[column], first_level[column + 1], space[side], count, space[1 - side]
            )
            side = 1 - side
    return space[side], count


@jit
def cross(bits: Words, cell: Words, down: tuple, across: tuple, table: NDArray) -> None:
    """`table[i, j]`: the cell's rows with the i-th level in the range `down` and the j-th in `across`."""
    for i in range(down[1] - down[0]):
        first = bits[down[0] + i]
        for j in range(across[1] - across[0]):
            second, count = bits[across[0] + j], 0
            for word in range(len(cell)):
                count += popcount(cell[word] & first[word] & second[word])
            table[i, j] = count
