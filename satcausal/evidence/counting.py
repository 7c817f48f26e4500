"""Contingency tables of many variable sets at once. Only observed cells are ever stored.

A batch of sets is an integer matrix with one set a row, padded on the right with -1. Consecutive sets share
the work on their common prefix, so batches in lexicographic order are fastest.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.compiled import jit
from satcausal.data.table import Table

Sets = NDArray[np.int32]


def as_sets(sets: ArrayLike) -> Sets:
    """A batch in the one layout that the kernels are compiled for."""
    return np.require(sets, np.int32, ["C", "W"])


def groups(keys: NDArray) -> Iterator[tuple[NDArray, NDArray[np.intp]]]:
    """Each distinct row of `keys`, with the positions where it occurs."""
    order = lexical_order(keys)
    ranked = keys[order]
    for positions in np.split(order, np.flatnonzero((ranked[1:] != ranked[:-1]).any(axis=1)) + 1):
        if len(positions):
            yield keys[positions[0]], positions


def lexical_order(keys: NDArray) -> NDArray[np.intp]:
    return np.lexsort(keys.T[::-1]) if keys.shape[1] else np.arange(len(keys))


@jit
def workspace(rows: int) -> NDArray[np.int64]:
    """The hash table that `refine` needs for this many rows."""
    size = 1024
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
            slot = (key * 0x2545F4914F6CDD1D >> 24) & (len(number) - 1)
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
    """List the rows and their cells in `grouped`, each cell from its `starts`. Return the largest size."""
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

    As many cells go at once as fit the small table `counts`, so nothing is hashed.
    """
    cells, window = len(starts) - 1, len(counts) // levels
    for first in range(0, cells, window):
        last = min(first + window, cells)
        start, end = np.uint64(starts[first]), np.uint64(starts[last])
        for at in range(start, end):
            key = (grouped[1, at] - first) * levels + codes[np.uint64(grouped[0, at])]
            grouped[2, at] = key
            counts[np.uint64(key)] += 1
        dense = (last - first) * levels < starts[last] - starts[first]
        for at in range(
            np.uint64(0) if dense else start, np.uint64((last - first) * levels) if dense else end
        ):
            slot = at if dense else np.uint64(grouped[2, at])
            tally[np.uint64(counts[slot])] += 1
            counts[slot] = 0


@jit
def _set_sums(codes: NDArray, levels: NDArray, sets: Sets, terms: NDArray, priors: NDArray) -> NDArray:
    """Per set, each row of `terms` summed over the cell counts, and last the Dirichlet sum."""
    rows, width, window = codes.shape[1], sets.shape[1], 4096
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
        if width and sets[index, stem] >= 0:
            column = sets[index, stem]
            _tally(grouped, starts[: cells[stem] + 1], codes[column], levels[column], counts, tally)
        else:
            tally[rows] += 1
        prior = priors[index]
        empty = math.lgamma(prior) if prior > 0 else 0.0
        for size in range(1, largest + 1):
            if tally[size]:
                for term in range(len(terms)):
                    sums[term, index] += tally[size] * terms[term, size]
                if prior > 0:
                    sums[-1, index] += tally[size] * (math.lgamma(size + prior) - empty)
                tally[size] = 0
    return sums


class Counts:
    """Categorical columns, ready to count. `codes[column, row]` runs from 0 to `levels[column] - 1`."""

    def __init__(self, codes: ArrayLike, levels: ArrayLike) -> None:
        self.codes = np.require(codes, np.int32, ["C", "W"])
        self.levels = np.array(levels, dtype=np.int64)
        self.rows = self.codes.shape[1]

    @classmethod
    def of(cls, table: Table, rows: NDArray | None = None) -> Self:
        """The table's columns under their own indices; a continuous one has a single level.

        A missing value reads as the first level, so choose `rows` that are complete in the columns counted.
        """
        assert table.values is not None
        chosen = slice(None) if rows is None else rows
        codes = np.zeros((len(table.names), len(table.values[chosen, 0])), np.int32)
        for column, levels in enumerate(table.levels):
            if levels is not None:
                codes[column] = np.fmax(table.values[chosen, column], 0)
        return cls(codes, [len(levels) if levels else 1 for levels in table.levels])

    def cells(self, columns: Sequence[int] | NDArray) -> tuple[NDArray[np.int32], int]:
        """Each row's cell in the table of these columns, and the number of observed cells."""
        cell, cells, space = np.zeros(self.rows, np.int32), 1, workspace(self.rows)
        for column in columns:
            if column >= 0:
                cells = refine(cell, cells, self.codes[column], int(self.levels[column]), cell, space)
        return cell, cells

    def table_sizes(self, sets: ArrayLike) -> NDArray[np.float64]:
        """Per set, the number of cells, observed or not."""
        return np.append(self.levels, 1.0)[as_sets(sets)].prod(axis=1)

    def sums(self, sets: ArrayLike, terms: ArrayLike) -> NDArray[np.float64]:
        """`[t, s]`: the sum of `terms[t, n]` over the counts n of set s's observed cells; n <= `rows`."""
        batch, tables = as_sets(sets), np.require(np.atleast_2d(terms), np.float64, ["C", "W"])
        return _set_sums(self.codes, self.levels, batch, tables, np.zeros(len(batch)))[:-1]

    @cached_property
    def _n_log_n_terms(self) -> NDArray[np.float64]:
        return n_log_n_terms(self.rows)

    def n_log_n(self, sets: ArrayLike) -> NDArray[np.float64]:
        """Per set, Σ n ln n over its cells."""
        return self.sums(sets, self._n_log_n_terms)[0]

    def observed(self, sets: ArrayLike) -> NDArray[np.int64]:
        """Per set, the number of cells that hold a row."""
        return self.sums(sets, np.arange(self.rows + 1) > 0)[0].astype(np.int64)

    def dirichlet(self, sets: ArrayLike, prior: ArrayLike) -> NDArray[np.float64]:
        """Per set, Σ ln Γ(n + a) - ln Γ(a) over its cells. The `prior` a is one number, or one a set."""
        batch = as_sets(sets)
        return _set_sums(self.codes, self.levels, batch, np.empty((0, 0)), np.full(len(batch), prior, float))[
            0
        ]


def n_log_n_terms(rows: int) -> NDArray[np.float64]:
    """n ln n for every count from 0 to `rows`."""
    counts = np.arange(rows + 1.0)
    return counts * np.log(np.maximum(counts, 1))
