"""A matrix that is computed a few rows at a time, so that a tall table needs no whole copy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from satcausal.arrays import Floats, Indices
from satcausal.regression.scaling import centred

Rows = slice | Indices
PIECE_CELLS = 1 << 21  # 16 MB, so that the few temporary copies of a piece are small beside a tall table
ROWS_PER_COLUMN = 10  # a shorter piece would save little beside the matrices over a wide table's columns


def row_slices(rows: int, columns: int) -> list[slice]:
    step = max(PIECE_CELLS // max(columns, 1), ROWS_PER_COLUMN * columns)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


@dataclass(frozen=True, eq=False)
class Pieces:
    """A matrix of this shape, whose rows `compute` gives. Iterating yields its pieces in order.

    Pieces may be views of a table, so callers must not change them. A single piece is computed once and kept.
    """

    rows: int
    columns: int
    compute: Callable[[Rows], Floats]

    @classmethod
    def of(cls, values: Floats) -> "Pieces":
        return cls(len(values), values.shape[1], values.__getitem__)

    @cached_property
    def slices(self) -> list[slice]:
        return row_slices(self.rows, self.columns)

    @cached_property
    def whole(self) -> Floats:
        return self.compute(slice(None))

    def __getitem__(self, rows: Rows) -> Floats:
        return self.whole[rows] if len(self.slices) == 1 else self.compute(rows)

    def __iter__(self) -> Iterator[Floats]:
        return map(self.__getitem__, self.slices)

    def mapped(self, change: Callable[[Floats], Floats]) -> "Pieces":
        """Apply `change` to every piece. It must treat each row by itself, and keep the number of columns."""
        return Pieces(self.rows, self.columns, lambda rows: change(self[rows]))

    def centred(self, *, keep_missing: bool = False) -> "Pieces":
        """Subtract the columns' means. Constant columns become exactly zero, and by default so does NaN."""
        if len(self.slices) == 1 and not keep_missing:
            return Pieces.of(centred(self.whole))
        origin, totals, counts = np.full(self.columns, np.nan), np.zeros(self.columns), np.zeros(self.columns)
        for piece in self:
            if np.isnan(origin).any():  # a recorded value, since a constant's mean can differ from it
                origin = np.where(np.isnan(origin), np.fmax.reduce(piece), origin)
            shifted = piece - origin
            missing = np.isnan(shifted)
            shifted[missing] = 0
            totals += shifted.sum(axis=0)
            counts += len(piece) - np.count_nonzero(missing, axis=0)
        means, needs_zeros = totals / counts.clip(min=1), not keep_missing and (counts < self.rows).any()

        def change(piece: Floats) -> Floats:
            shifted = piece - origin
            shifted -= means
            if needs_zeros:
                shifted[np.isnan(shifted)] = 0
            return shifted

        return self.mapped(change)

    def products(self) -> Floats:
        """The sum over the rows of the product of each pair of columns."""
        first, *later = self.slices
        total = (piece := self[first]).T @ piece
        for piece in map(self.__getitem__, later):
            total += piece.T @ piece
        return total
