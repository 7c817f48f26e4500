"""A partly decided graph: for each pair (a, b) with a < b, the values that it may still take.

A value is a sum of `FORWARD` (a --> b), `BACKWARD` (b --> a) and `CONFOUNDED` (a <-> b). A domain is a set of
values, with bit `value` set for each.
"""

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean_inline
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD

Domains = NDArray[np.int64]  # [pair]
VALUES = 8  # the subsets of those three edges


def values_with(edges: int) -> int:
    """The domain of the values that hold any of these edges."""
    return sum(1 << value for value in range(VALUES) if value & edges)


NO_EDGE, ANY_VALUE = 1 << 0, (1 << VALUES) - 1
ONE_EDGE_AT_MOST = NO_EDGE | 1 << FORWARD | 1 << BACKWARD | 1 << CONFOUNDED
WITH_FORWARD, WITH_BACKWARD, WITH_CONFOUNDED = map(values_with, (FORWARD, BACKWARD, CONFOUNDED))
WITH_EDGE = WITH_FORWARD | WITH_BACKWARD | WITH_CONFOUNDED


@lean_inline
def is_open(domain: int) -> bool:
    """Whether more than one value is left."""
    return domain & (domain - 1) != 0
