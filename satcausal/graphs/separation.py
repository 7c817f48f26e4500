"""Separation on Boolean matrices: connecting walks and inducing paths.

Every function is monotone: more edges never remove a connection.
"""

import numpy as np

from satcausal.arrays import Flags
from satcausal.compiled import jit
from satcausal.compiled.reach import transitive_closure

SEPARATIONS = ("sigma", "d")


def is_acyclic(directed: Flags) -> bool:
    return not transitive_closure(directed).diagonal().any()


@jit
def manipulate(directed: Flags, bidirected: Flags, intervened: Flags, sigma: bool) -> tuple[Flags, Flags]:
    """The graph whose m-separations are those under a hard intervention.

    The intervention cuts every arrowhead at its targets. For σ-separation (Forré and Mooij 2017), the
    members of each remaining feedback loop are then confounded with each other.
    """
    size = len(directed)
    directed, bidirected = directed.copy(), bidirected.copy()
    for target in range(size):
        if intervened[target]:
            for other in range(size):
                directed[other, target] = bidirected[other, target] = bidirected[target, other] = False
    if sigma:
        reach = transitive_closure(directed)
        for a in range(size):
            for b in range(size):
                bidirected[a, b] |= a != b and reach[a, b] and reach[b, a]
    return directed, bidirected


@jit
def connected(directed: Flags, bidirected: Flags, source: int, given: Flags) -> Flags:
    """The nodes reached from `source` by a walk whose colliders, and no other nodes, are `given`."""
    size = len(directed)
    seen = np.zeros(2 * size, dtype=np.bool_)  # entry v: reached at a tail; entry size + v: at an arrowhead
    pending = np.empty(2 * size, dtype=np.int64)
    pending[0], seen[source], count = source, True, 1
    while count:
        count -= 1
        node, at_head = pending[count] % size, pending[count] >= size
        leave_by_tail, leave_by_head = not given[node], given[node] == at_head
        for other in range(size):
            to_tail = leave_by_head and directed[other, node]
            to_head = (leave_by_tail and directed[node, other]) or (leave_by_head and bidirected[node, other])
            for state, reached in ((other, to_tail), (size + other, to_head)):
                if reached and not seen[state]:
                    pending[count], seen[state] = state, True
                    count += 1
    for node in range(size):
        seen[node] |= seen[size + node]
    return seen[:size]


@jit
def inseparable(directed: Flags, bidirected: Flags, ancestry: Flags, a: int, b: int) -> bool:
    """Whether an inducing path joins a and b, so that no set separates them and their MAG has the edge."""
    if directed[a, b] or directed[b, a] or bidirected[a, b]:
        return True
    size = len(directed)
    seen = np.zeros(size, dtype=np.bool_)
    pending = np.empty(size, dtype=np.int64)
    pending[0], seen[a], count = a, True, 1
    while count:
        count -= 1
        node = pending[count]
        if bidirected[node, b] or directed[b, node]:
            return True
        for other in range(size):
            into_other = bidirected[node, other] or (node == a and directed[a, other])
            if into_other and not seen[other] and (ancestry[other, a] or ancestry[other, b]):
                pending[count], seen[other] = other, True
                count += 1
    return False
