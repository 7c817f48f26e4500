"""Contingency tables of many variable sets at once. Only observed cells are ever stored.

A batch of sets is an integer matrix with one set a row, padded on the right with -1. Consecutive sets share
the work on their common prefix, so batches in lexicographic order are fastest.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.data.table import Table
from satcausal.evidence.kernels.rows import Sets as Sets
from satcausal.evidence.kernels.rows import refine, set_sums, workspace
from satcausal.evidence.kernels.terms import n_log_n_terms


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
    """The indices that sort the rows of `keys` lexicographically."""
    return np.lexsort(keys.T[::-1]) if keys.shape[1] else np.arange(len(keys))


class Counts:
    """Categorical columns, ready to count. `codes[column, row]` runs from 0 to `levels[column] - 1`."""

    def __init__(self, codes: ArrayLike, levels: ArrayLike) -> None:
        self.codes = np.require(codes, np.int32, ["C", "W"])
        self.levels = np.array(levels, dtype=np.int64)
        self.rows = self.codes.shape[1]

    @classmethod
    def of(cls, table: Table, rows: NDArray | None = None) -> Self:
        """The table's columns under their own indices; a continuous one has a single level.

        A missing value is coded as the first level, so choose `rows` that are complete in the columns used.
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
        return set_sums(self.codes, self.levels, batch, tables, np.zeros(len(batch)))[:-1]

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
        priors = np.full(len(batch), prior, float)
        return set_sums(self.codes, self.levels, batch, np.empty((0, 0)), priors)[0]
