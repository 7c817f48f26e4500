"""Count each table once: exchanging the child with the last parent gives the same joint table.

The table of a set with a child after its last member is stored. A later set, the sibling that ends in that
child, then reuses it.
"""

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices
from satcausal.compiled import jit
from satcausal.evidence.counting import Sets
from satcausal.evidence.scores.local import Batch, Place, Scores

MOST_KEPT = 1 << 27  # tables, which limits memory to 1 GB of sums
TO_COUNT, NOT_NEEDED = -1, -2  # sources of a table, other than a position among the stored sums


@jit
def _claim(
    sets: Sets, children: Indices, wanted: NDArray, position: tuple, ends: Indices, sums: Scores
) -> NDArray:
    """Per family, the source of its table: a position in `sums`, `TO_COUNT` or `NOT_NEEDED`."""
    first, stems, siblings, column = position
    source, width = np.empty(wanted.shape, np.int32), len(children)
    for index in range(len(sets)):
        last, end = column[sets[index, -1]], ends[first + index + 1]
        later, demand = end - ends[first + index], 0
        for at in range(width):
            demand += wanted[index, at]
        for at in range(width - later):
            source[index, at] = TO_COUNT if wanted[index, at] else NOT_NEEDED
            sibling = siblings[stems[index], children[at]]
            if wanted[index, at] and 0 <= sibling < first + index and last >= 0:
                spot = ends[sibling + 1] - width + last
                if spot >= ends[sibling] and not np.isnan(sums[spot]):
                    source[index, at] = spot
        for at in range(width - later, width):
            # If many children want this set, its later siblings will probably want these tables.
            counted = wanted[index, at] or demand >= later
            source[index, at] = TO_COUNT if counted else NOT_NEEDED
            sums[end - width + at] = 0.0 if counted else np.nan
    return source


@jit
def _exchange(source: NDArray, joint: Scores, ends: Indices, sums: Scores) -> None:
    width = joint.shape[1]
    for index in range(len(joint)):
        later = ends[index + 1] - ends[index]
        for at in range(width - later):
            if source[index, at] >= 0:
                joint[index, at] = sums[source[index, at]]
        for at in range(width - later, width):
            if source[index, at] == TO_COUNT:
                sums[ends[index + 1] - width + at] = joint[index, at]


class SharedTables:
    """For each set of one size so far, the sums over its tables with the children after its last member."""

    def __init__(self) -> None:
        self._ends = np.zeros(1, np.int64)  # of each set's stretch in `_sums`, after a leading 0
        self._sums = np.empty(0)  # NaN where the table was not counted
        self._source = np.empty((0, 0), np.int32)

    def claim(self, batch: Batch, place: Place) -> NDArray[np.bool_]:
        """The tables of this batch that must be counted."""
        known, used = len(self._ends), int(self._ends[-1])
        later = len(batch.children) - np.searchsorted(batch.children, batch.sets[:, -1], side="right")
        self._ends.resize(place.first + len(later) + 1, refcheck=False)  # in place, so with no second copy
        self._ends[known : place.first + 1] = used  # batches that were skipped
        self._ends[place.first + 1 :] = used + np.cumsum(later * (used < MOST_KEPT))
        self._sums.resize(int(self._ends[-1]), refcheck=False)
        column = np.full(place.siblings.shape[1], -1)
        column[batch.children] = np.arange(len(batch.children))
        position = place.first, place.stems, place.siblings, column
        self._source = _claim(batch.sets, batch.children, batch.wanted, position, self._ends, self._sums)
        return self._source == TO_COUNT

    def exchange(self, place: Place, joint: Scores) -> None:
        """Keep the sums just counted, and fill in the others."""
        _exchange(self._source, joint, self._ends[place.first :], self._sums)
