"""Sets of nodes as Python integers, in which bit i is set when node i belongs. They need no compiler."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def bits_of(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in set(nodes))


def rows_of(matrix: NDArray[np.bool_]) -> list[int]:
    """Each row of a Boolean matrix as a bit set."""
    packed = np.packbits(matrix, axis=1, bitorder="little")
    if packed.shape[1] == 1:
        return list(packed.tobytes())
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def matrix_of(rows: Sequence[int]) -> NDArray[np.bool_]:
    """The inverse of `rows_of`, for a square matrix."""
    size, width = len(rows), (len(rows) + 7) // 8
    packed = np.frombuffer(b"".join(row.to_bytes(width, "little") for row in rows), dtype=np.uint8)
    return np.unpackbits(packed.reshape(size, width), axis=1, count=size, bitorder="little").astype(bool)


def union(sets: Sequence[int], chosen: int) -> int:
    """The union of `sets[node]` over the nodes in `chosen`."""
    joined = 0
    for node in members(chosen):
        joined |= sets[node]
    return joined


def reachable(successors: Sequence[int], start: int, through: int = -1) -> int:
    """The set `start` and all that it leads to, on paths that continue only from nodes in `through`."""
    seen = frontier = start
    while frontier:
        frontier = union(successors, frontier & through) & ~seen
        seen |= frontier
    return seen


def uncovered_reach(
    onward: Callable[[int], int], adjacent: Sequence[int], first: int, barred: int = 0
) -> int:
    """The nodes on uncovered (unshielded) walks from `first`: no node is adjacent to the one two steps on.

    The first step may not go to a node in `barred`.
    """
    taken = {first: 0}
    pending = [(barred, first)]
    for near, node in pending:
        steps = onward(node) & ~near & ~taken.setdefault(node, 0)
        taken[node] |= steps
        pending += [(adjacent[node] | 1 << node, step) for step in members(steps)]
    return bits_of(taken)


def shortest_path(successors: Sequence[int], start: int, end: int, through: int = -1) -> list[int]:
    """The nodes of a path from `start` to `end` that stays within `through`; none if there is no path."""
    layers, seen = [1 << start], 1 << start
    while not seen >> end & 1:
        layers.append(union(successors, layers[-1]) & through & ~seen)
        if not layers[-1]:
            return []
        seen |= layers[-1]
    path = [end]
    for layer in reversed(layers[:-1]):
        path.append(next(node for node in members(layer) if successors[node] >> path[-1] & 1))
    return path[::-1]


def is_clique(adjacent: Sequence[int], nodes: int) -> bool:
    return all(nodes & ~adjacent[node] == 1 << node for node in members(nodes))


def ancestor_sets(parents: Sequence[int]) -> list[int] | None:
    """Each node with its ancestors, or None if there is a directed cycle."""
    ancestors = [0] * len(parents)
    done = started = 0
    pending = list(range(len(parents)))
    while pending:
        node = pending[-1]
        started |= 1 << node
        waiting = parents[node] & ~done
        if waiting & started:
            return None
        if waiting:
            pending.append(waiting.bit_length() - 1)
        else:
            ancestors[node] = union(ancestors, parents[node]) | 1 << node
            done |= 1 << pending.pop()
    return ancestors


def causal_order(dag: NDArray[np.bool_]) -> list[int]:
    """The nodes by their number of ancestors, so that causes come first."""
    ancestors = ancestor_sets(rows_of(dag.T))
    assert ancestors is not None
    return sorted(range(len(dag)), key=lambda node: ancestors[node].bit_count())
