"""A graph that compiled loops change in place, with no limit on its size."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline
from satcausal.graphs.graph import Graph, Matrix

# The bits of `state[a, b]`. A pair may be both directed and confounded.
FORWARD, BACKWARD, CONFOUNDED = 1, 2, 4
DIRECTED = FORWARD | BACKWARD
STATES = 8


class Linked(NamedTuple):
    """A mixed graph held both as a matrix of pair states and as adjacency lists."""

    state: NDArray[np.uint8]
    neighbours: NDArray[np.int32]  # each row is filled up to the node's degree, in no order
    degree: NDArray[np.int64]
    reached: NDArray[np.int64]  # scratch: the nodes that the last `reach` found
    seen: NDArray[np.bool_]  # scratch: false between calls

    @classmethod
    def of(cls, state: NDArray[np.uint8]) -> Self:
        neighbours = np.argsort(state == 0, axis=1, kind="stable").astype(np.int32)
        scratch = np.zeros(len(state), np.int64), np.zeros(len(state), bool)
        return cls(state.copy(), neighbours, np.count_nonzero(state, axis=1).astype(np.int64), *scratch)


def states_from(directed: Matrix, confounded: Matrix) -> NDArray[np.uint8]:
    forward, backward, both = np.array([FORWARD, BACKWARD, CONFOUNDED], np.uint8)
    return np.ascontiguousarray(forward * directed + backward * directed.T + both * confounded, np.uint8)


def states_of(graph: Graph) -> NDArray[np.uint8]:
    return states_from(graph.directed, graph.bidirected)


def graph_of(nodes: tuple[str, ...], states: NDArray[np.uint8]) -> Graph:
    return Graph.from_matrices(nodes, states & FORWARD, np.triu(states & CONFOUNDED))


@lean_inline
def mirrored(state: int) -> int:
    """The same pair's state, seen from its other end."""
    return state & CONFOUNDED | (state & FORWARD) << 1 | (state & BACKWARD) >> 1


@lean
def set_pair(graph: Linked, a: int, b: int, state: int) -> None:
    """Set the edges between a and b, and update both adjacency lists."""
    if (graph.state[a, b] == 0) != (state == 0):
        for node, other in ((a, b), (b, a)):
            if state:
                graph.neighbours[node, graph.degree[node]] = other
                graph.degree[node] += 1
            else:
                at = 0
                while graph.neighbours[node, at] != other:
                    at += 1
                graph.degree[node] -= 1
                graph.neighbours[node, at] = graph.neighbours[node, graph.degree[node]]
    graph.state[a, b], graph.state[b, a] = state, mirrored(state)


@lean
def reach(graph: Linked, start: int, along: int) -> int:
    """List in `reached` the start and all that edges with this bit lead to. Returns how many.

    `BACKWARD` gives the ancestors, `FORWARD` the descendants and `CONFOUNDED` the district.
    """
    state, neighbours, degree, reached, seen = graph
    reached[0], seen[start] = start, True
    done, count = 0, 1
    while done < count:
        node = reached[done]
        done += 1
        for at in range(degree[node]):
            other = neighbours[node, at]
            if state[node, other] & along and not seen[other]:
                reached[count], seen[other] = other, True
                count += 1
    for at in range(count):
        seen[reached[at]] = False
    return count
