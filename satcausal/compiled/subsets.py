"""Subset-minimum and superset-minimum transforms, in place. A set's bits are its index in the table."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import lean, plain

# For kernels that meet infinities but no NaN. A minimum is then one instruction.
without_nans = partial(lean, fastmath={"nnan", "nsz"})
CACHED_ENTRIES = 1 << 14  # a block of so many stays in the processor's cache
UNROLLED = 16  # entries, whose four bits are too close together for a vectorised loop


@lean
def least_of_subsets(table: NDArray, width: int) -> None:
    """Give each set the least entry of its subsets. Each set has `width` separate, adjacent entries."""
    while width < len(table):
        for start in range(np.uint64(0), np.uint64(len(table)), np.uint64(2 * width)):
            for smaller in range(start, start + np.uint64(width)):
                larger = smaller + np.uint64(width)
                table[larger] = min(table[larger], table[smaller])
        width *= 2


@without_nans
def _from_supersets(table: Floats, width: int) -> None:
    """The steps of `least_of_supersets` for the bits of this value and above."""
    while width < len(table):
        for start in range(0, len(table), 2 * width):
            lower, upper = table[start : start + width], table[start + width : start + 2 * width]
            for at in range(width):
                lower[at] = min(lower[at], upper[at])
        width *= 2


@without_nans
def least_of_supersets(table: Floats) -> None:
    """Give each set the least entry of its supersets."""
    if len(table) < UNROLLED:
        _from_supersets(table, plain(1))
        return
    size = min(len(table), CACHED_ENTRIES)
    for first in range(0, len(table), size):
        block = table[first : first + size]
        for start in range(np.uint64(0), np.uint64(size), np.uint64(UNROLLED)):
            for bit in (1, 2, 4, 8):
                for at in range(UNROLLED):
                    if not at & bit:
                        here = start + np.uint64(at)
                        block[here] = min(block[here], block[here + np.uint64(bit)])
        _from_supersets(block, plain(UNROLLED))
    _from_supersets(table, size)
