"""Bounds on the edges of the underlying graphs of a partly decided MAG: the graphs that have it as their MAG.

Facts, ancestors and separations depend on the MAG alone, and there are far fewer MAGs than graphs. So the
search ranges over MAGs even where formulas speak of edges, and evaluates those by these bounds.
A partly decided graph is an array of bit sets, indexed by `[CERTAIN or POSSIBLE, relation, node]`.
"""

from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, lowest_bit
from satcausal.engines.circuit import (
    CERTAIN,
    CHILDREN,
    DESCENDANTS,
    NEIGHBOURS,
    POSSIBLE,
    SPOUSES,
    has_inducing_path,
)


@lean_inline
def _may_hide_confounder(mag: NDArray, cause: int) -> int:
    """The children with which `cause` may also share a hidden cause.

    That needs an invisible edge: whatever has an arrowhead at the cause is adjacent to the child as well, or
    an inducing path would make it so.
    """
    children = mag[POSSIBLE, CHILDREN, cause]
    arrowheads = mag[CERTAIN, NEIGHBOURS, cause] & ~children
    while arrowheads:
        children &= mag[POSSIBLE, NEIGHBOURS, lowest_bit(arrowheads)]
        arrowheads &= arrowheads - 1
    return children


@lean_inline
def _bound_from_above(mag: NDArray, allowed: NDArray, graph: NDArray) -> None:
    """Fill in the edges that an underlying graph may have, and its descendants."""
    size = mag.shape[2]
    for node in range(size):
        graph[POSSIBLE, CHILDREN, node] = mag[POSSIBLE, CHILDREN, node] & allowed[CHILDREN, node]
        graph[POSSIBLE, SPOUSES, node] = mag[POSSIBLE, SPOUSES, node] & allowed[SPOUSES, node]
        graph[POSSIBLE, NEIGHBOURS, node] = mag[POSSIBLE, NEIGHBOURS, node] & allowed[NEIGHBOURS, node]
        for side in range(2):
            graph[side, DESCENDANTS, node] = mag[side, DESCENDANTS, node]
    for node in range(size):
        spouses = _may_hide_confounder(mag, node) & allowed[SPOUSES, node]
        graph[POSSIBLE, SPOUSES, node] |= spouses
        while spouses:
            graph[POSSIBLE, SPOUSES, lowest_bit(spouses)] |= 1 << node
            spouses &= spouses - 1


@lean_inline
def _may_reach_indirectly(graph: NDArray, cause: int) -> int:
    """The nodes that `cause` may reach by a directed path of two edges or more."""
    reached, children = 0, graph[POSSIBLE, CHILDREN, cause]
    while children:
        child = lowest_bit(children)
        reached |= graph[POSSIBLE, DESCENDANTS, child] & ~(1 << child)
        children &= children - 1
    return reached


@lean_inline
def _require_link(graph: NDArray, a: int, b: int) -> bool:
    """Make a and b adjacent, and fix the edge if only one kind is possible. Return False if none is."""
    forward, backward = graph[POSSIBLE, CHILDREN, a] >> b & 1, graph[POSSIBLE, CHILDREN, b] >> a & 1
    confounded = graph[POSSIBLE, SPOUSES, a] >> b & 1
    graph[CERTAIN, NEIGHBOURS, a] |= 1 << b
    graph[CERTAIN, NEIGHBOURS, b] |= 1 << a
    if forward + backward + confounded == 1:
        graph[CERTAIN, CHILDREN, a] |= forward << b
        graph[CERTAIN, CHILDREN, b] |= backward << a
        graph[CERTAIN, SPOUSES, a] |= confounded << b
        graph[CERTAIN, SPOUSES, b] |= confounded << a
    return forward + backward + confounded > 0


@lean
def bound_underlying(mag: NDArray, allowed: NDArray, graph: NDArray) -> bool:
    """Fill `graph` for the graphs with this MAG and only `allowed` edges. Return False if there is none."""
    size = mag.shape[2]
    _bound_from_above(mag, allowed, graph)
    for a in range(size):
        # Without another directed path, only the edge itself can make its source an ancestor.
        direct = mag[CERTAIN, CHILDREN, a] & ~_may_reach_indirectly(graph, a)
        if direct & ~graph[POSSIBLE, CHILDREN, a]:
            return False
        graph[CERTAIN, CHILDREN, a] = direct
        graph[CERTAIN, SPOUSES, a] = graph[CERTAIN, NEIGHBOURS, a] = 0
    for a in range(size):
        earlier = mag[CERTAIN, NEIGHBOURS, a] & (1 << a) - 1
        while earlier:
            b = lowest_bit(earlier)
            is_direct = (graph[CERTAIN, CHILDREN, a] >> b | graph[CERTAIN, CHILDREN, b] >> a) & 1
            if (is_direct or not has_inducing_path(graph, POSSIBLE, a, b)) and not _require_link(graph, a, b):
                return False
            earlier &= earlier - 1
    return True
