"""Sets of small whole numbers as arrays of 64-bit words. `graphs.bitsets` has them as Python integers."""

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Flags, Words
from satcausal.compiled import lean_inline_helper, lowest_bit


def words_for(size: int) -> int:
    return (size + 63) // 64


def words_of(matrix: Flags, words: int | None = None) -> Words:
    """Each row of a Boolean matrix as a set: of this many words, or of as few as hold it."""
    padded = np.zeros((len(matrix), 64 * (words_for(matrix.shape[1]) if words is None else words)), bool)
    padded[:, : matrix.shape[1]] = matrix
    return np.packbits(padded, axis=1, bitorder="little").view("<i8")


def flags_of(sets: Words, size: int) -> Flags:
    """The inverse of `words_of`."""
    octets = np.ascontiguousarray(sets).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=size, bitorder="little").view(bool)


@lean_inline_helper
def has(words: Words, member: int) -> bool:
    """Whether the set has this member. From Python, it tests many sets at once if they are columns."""
    return words[member >> 6] >> (member & 63) & 1 != 0


@lean_inline_helper
def include(words: Words, member: int) -> None:
    words[member >> 6] |= 1 << (member & 63)


@lean_inline_helper
def flip(words: Words, member: int) -> None:
    words[member >> 6] ^= 1 << (member & 63)


@lean_inline_helper
def list_members(words: Words, members: NDArray) -> int:
    """Write the members to `members` in ascending order, and return their number."""
    count = 0
    for word in range(len(words)):
        bits = words[word]
        while bits:
            members[count] = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            count += 1
    return count
