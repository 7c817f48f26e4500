"""Reversible proposals. Each returns its Hastings ratio: the probability of the reverse move over its own.

The moves on a path of two edges reach in one step what single edges could reach only through a far worse
graph. Changing the type of an edge also moves among the graphs of one equivalence class.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, plain
from satcausal.compiled.random import RandomState, below, uniform
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD, STATES, Linked, mirrored, set_pair

# The states drawn for a linked pair, each about as often as it occurs.
KINDS = np.array(
    7 * [FORWARD, BACKWARD] + 6 * [CONFOUNDED] + [FORWARD | CONFOUNDED, BACKWARD | CONFOUNDED], np.int64
)
CHANCE = np.bincount(KINDS, minlength=STATES) / len(KINDS)
ADD, REMOVE, RETYPE, SWAP, SHORTCUT, SHORTCUT_AND_RETYPE, SLIDE, SLIDE_AND_RETYPE, RETYPE_TWO = range(9)
# `ADD` and `REMOVE` undo each other, and so must be drawn equally often. Each other move undoes itself.
MOVES = np.array([*range(9), RETYPE, SHORTCUT, SHORTCUT_AND_RETYPE])


class Changes(NamedTuple):
    """The pairs changed since the last decision. None is listed twice."""

    pairs: NDArray[np.int64]  # rows of a, b and the earlier state
    used: NDArray[np.int64]  # one entry: how many rows


@lean
def change(graph: Linked, changes: Changes, a: int, b: int, state: int) -> None:
    if graph.state[a, b] != state:
        entry = changes.pairs[changes.used[0]]
        entry[0], entry[1], entry[2] = a, b, graph.state[a, b]
        changes.used[0] += 1
        set_pair(graph, a, b, state)


@lean
def _redraw(graph: Linked, changes: Changes, random: RandomState, a: int, b: int) -> float:
    """Link the pair in another way."""
    old = new = plain(graph.state[a, b])
    while new == old:
        new = KINDS[below(random, len(KINDS))]
    change(graph, changes, a, b, new)
    chance = CHANCE[new] / (1 - CHANCE[old])
    return (CHANCE[old] / (1 - CHANCE[new]) if old else 1.0) / chance


@lean
def _unlink(graph: Linked, changes: Changes, a: int, b: int) -> float:
    chance = CHANCE[graph.state[a, b]]
    change(graph, changes, a, b, plain(0))
    return chance


@lean_inline
def _chance_of_edge(graph: Linked, a: int, b: int) -> float:
    """The probability that a random node and a random neighbour of it are this pair."""
    return (1 / graph.degree[a] + 1 / graph.degree[b]) / len(graph.degree)


@lean_inline
def _chance_of_pair(proposal: NDArray, size: int, a: int, b: int) -> float:
    """The probability that `ADD` draws this pair, in either order."""
    return 2 * (proposal[a * size + b + 1] - proposal[a * size + b])


@lean
def _swap(graph: Linked, changes: Changes, a: int, b: int) -> float:
    """Swap two linked nodes, except in their edges to children that only one of them has."""
    before = _chance_of_edge(graph, a, b)
    for other in range(len(graph.state)):
        of_a, of_b = plain(graph.state[a, other]), plain(graph.state[b, other])
        if other != a and other != b and (of_a | of_b) & (BACKWARD | CONFOUNDED):
            change(graph, changes, a, other, of_b)
            change(graph, changes, b, other, of_a)
    change(graph, changes, a, b, mirrored(plain(graph.state[a, b])))
    return _chance_of_edge(graph, a, b) / before


@lean
def _on_path(
    graph: Linked, changes: Changes, random: RandomState, move: int, a: int, middle: int, b: int
) -> float:
    """A move on the path from a through the middle to b."""
    if move == RETYPE_TWO:
        return _redraw(graph, changes, random, a, middle) * _redraw(graph, changes, random, middle, b)
    if move in (SHORTCUT, SHORTCUT_AND_RETYPE):  # link or unlink the ends
        odds = _unlink(graph, changes, a, b) if graph.state[a, b] else _redraw(graph, changes, random, a, b)
    elif graph.state[a, b]:
        return 0.0
    else:  # a's edge slides from the middle to b
        paths_before = graph.degree[middle] * (graph.degree[middle] - 1)
        odds = _unlink(graph, changes, a, middle) * _redraw(graph, changes, random, a, b)
        odds *= paths_before / (graph.degree[b] * (graph.degree[b] - 1))
    if move in (SHORTCUT_AND_RETYPE, SLIDE_AND_RETYPE):
        odds *= _redraw(graph, changes, random, middle, b)
    return odds


@lean
def propose(graph: Linked, changes: Changes, random: RandomState, proposal: NDArray) -> float:
    """Make one move, and return its Hastings ratio; zero if it does not apply.

    `proposal` holds the cumulative probabilities, from 0 to 1, of drawing each ordered pair for a new edge.
    """
    size, move = len(graph.state), MOVES[below(random, len(MOVES))]
    if move == ADD:
        a, b = divmod(plain(np.searchsorted(proposal, uniform(random), side="right")) - 1, size)
        if graph.state[a, b]:
            return 0.0
        odds = _redraw(graph, changes, random, a, b)
        return odds * _chance_of_edge(graph, a, b) / _chance_of_pair(proposal, size, a, b)
    node = below(random, size)
    degree = graph.degree[node]
    if degree < (1 if move <= SWAP else 2):
        return 0.0
    at = below(random, degree)
    other = plain(graph.neighbours[node, at])
    if move == REMOVE:
        odds = _chance_of_pair(proposal, size, node, other) / _chance_of_edge(graph, node, other)
        return odds * _unlink(graph, changes, node, other)
    if move == RETYPE:
        return _redraw(graph, changes, random, node, other)
    if move == SWAP:
        return _swap(graph, changes, node, other)
    third = plain(graph.neighbours[node, (at + 1 + below(random, degree - 1)) % degree])
    return _on_path(graph, changes, random, move, other, node, third)
