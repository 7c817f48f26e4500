"""Count tables row by row. Only observed cells are stored, so any number of levels will do.

This is slower than `dense_bits` and `sparse_bits`, and serves where there are too many levels for them.
"""

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.compiled.random import hash_with
from satcausal.evidence.kernels.terms import cell_term

Sets = NDArray[np.int32]  # one set of columns a row, padded on the right with -1
SMALL_TABLE = 4096  # cells counted at a time, which stay in the fastest cache
MIN_SLOTS = 1024  # even with few rows, a table of up to this many cells then needs no hashing


@jit
def workspace(rows: int) -> NDArray[np.int64]:
    """The hash table that `refine` needs for this many rows: a power of two, and at most half full."""
    size = MIN_SLOTS
    while size < 2 * rows:
        size *= 2
    return np.empty((2, size), np.int64)


@jit
def refine(cell: NDArray, cells: int, codes: NDArray, levels: int, finer: NDArray, space: NDArray) -> int:
    """Split the rows' cells by one more column into `finer`, numbered as they appear; return how many."""
    number, owner = space[0], space[1]
    hashed = cells * levels > len(number)
    for slot in range(min(cells * levels, len(number))):
        number[slot] = -1
    found = 0
    for row in range(len(cell)):
        slot = key = cell[row] * levels + codes[row]
        if hashed:
            slot = hash_with(0, key) & (len(number) - 1)
            while number[slot] >= 0 and owner[slot] != key:
                slot = (slot + 1) & (len(number) - 1)
            owner[slot] = key
        if number[slot] < 0:
            number[slot] = found
            found += 1
        finer[row] = number[slot]
    return found


@jit
def _group(cell: NDArray, cells: int, grouped: NDArray, starts: NDArray) -> int:
    """Counting sort of the rows by cell into `grouped`, with offsets in `starts`. Return the largest size."""
    largest = 0
    for each in range(cells + 2):
        starts[each] = 0
    for row in range(len(cell)):
        starts[cell[row] + 2] += 1
    for each in range(2, cells + 2):
        largest = max(largest, starts[each])
        starts[each] += starts[each - 1]
    for row in range(len(cell)):
        at = starts[cell[row] + 1]
        grouped[0, at], grouped[1, at], starts[cell[row] + 1] = row, cell[row], at + 1
    return largest


@jit
def _tally(
    grouped: NDArray, starts: NDArray, codes: NDArray, levels: int, counts: NDArray, tally: NDArray
) -> None:
    """Split the grouped cells by one more column, and raise `tally[n]` for each part of n rows.

    Cells are taken in groups that fit the small table `counts`, so nothing is hashed.
    """
    cells, window = len(starts) - 1, len(counts) // levels
    for first in range(0, cells, window):
        last = min(first + window, cells)
        start, end = np.uint64(starts[first]), np.uint64(starts[last])
        for at in range(start, end):
            key = (grouped[1, at] - first) * levels + codes[np.uint64(grouped[0, at])]
            grouped[2, at] = key
            counts[np.uint64(key)] += 1
        # Read and clear the counts by slot or by row, whichever are fewer.
        dense = (last - first) * levels < starts[last] - starts[first]
        for at in range(
            np.uint64(0) if dense else start, np.uint64((last - first) * levels) if dense else end
        ):
            slot = at if dense else np.uint64(grouped[2, at])
            tally[np.uint64(counts[slot])] += 1
            counts[slot] = 0


@jit
def set_sums(codes: NDArray, levels: NDArray, sets: Sets, terms: NDArray, priors: NDArray) -> NDArray:
    """Per set, each row of `terms` summed over the cell counts, and last the Dirichlet sum."""
    rows, width, window = codes.shape[1], sets.shape[1], SMALL_TABLE
    for column in range(len(levels)):
        window = max(window, levels[column])
    sums, counts, tally = (
        np.zeros((len(terms) + 1, len(sets))),
        np.zeros(window, np.int64),
        np.zeros(rows + 2, np.int64),
    )
    cell, cells, space = np.zeros((width + 1, rows), np.int32), np.zeros(width + 1, np.int64), workspace(rows)
    grouped, starts, path = (
        np.zeros((3, rows), np.int32),
        np.zeros(rows + 3, np.int64),
        np.zeros(width + 1, np.int64),
    )
    cells[0], known, grouped_at, largest = 1, 0, -1, 0  # `cell` is up to date along `path[:known]`
    for index in range(len(sets)):
        # 1. Partition the rows by the stem: all the set's columns but the last.
        stem = 0
        while stem + 1 < width and sets[index, stem + 1] >= 0:
            column = sets[index, stem]
            if stem >= known or path[stem] != column:
                cells[stem + 1] = refine(
                    cell[stem], cells[stem], codes[column], levels[column], cell[stem + 1], space
                )
                path[stem], known, grouped_at = column, stem + 1, -1
            stem += 1
        if grouped_at != stem:
            largest, grouped_at = _group(cell[stem], cells[stem], grouped, starts), stem
        # 2. Split by the last column, and tally how many cells have each size.
        if width and sets[index, stem] >= 0:
            column = sets[index, stem]
            _tally(grouped, starts[: cells[stem] + 1], codes[column], levels[column], counts, tally)
        else:
            tally[rows] += 1
        # 3. Sum the terms over the sizes.
        prior = priors[index]
        for size in range(1, largest + 1):
            if tally[size]:
                for term in range(len(terms)):
                    sums[term, index] += tally[size] * terms[term, size]
                if prior > 0:
                    sums[-1, index] += tally[size] * cell_term(size, prior)
                tally[size] = 0
    return sums
