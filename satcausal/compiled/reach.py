"""Find the nodes that directed paths reach, in a Boolean matrix or in a bit set for each node."""

import numpy as np

from satcausal.arrays import Flags, Indices, Words
from satcausal.compiled import jit, lean_inline_helper, lowest_bit


@jit
def transitive_closure(directed: Flags) -> Flags:
    """Warshall's algorithm, on rows of bits, so that thousands of variables take a fraction of a second."""
    size = len(directed)
    rows = np.zeros((size, size // 64 + 1), np.int64)
    for source in range(size):
        for target in range(size):
            rows[source, target >> 6] |= np.int64(directed[source, target]) << (target & 63)
    for middle in range(size):
        for source in range(size):
            if rows[source, middle >> 6] >> (middle & 63) & 1:
                for word in range(rows.shape[1]):
                    rows[source, word] |= rows[middle, word]
    reach = directed.copy()
    for source in range(size):
        for target in range(size):
            reach[source, target] = rows[source, target >> 6] >> (target & 63) & 1
    return reach


@lean_inline_helper
def reach_from(edges: Words, more_edges: Words, start: int, seen: Words, reached: Indices) -> int:
    """Add to `seen` the new nodes that paths from `start` reach.

    List `start` and then those nodes in `reached`, and return the length of that list.
    """
    reached[0], count, done = start, 1, 0
    while done < count:
        variable, done = reached[done], done + 1
        for word in range(len(seen)):
            bits = (edges[variable, word] | more_edges[variable, word]) & ~seen[word]
            seen[word] |= bits
            while bits:
                reached[count] = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                count += 1
    return count
