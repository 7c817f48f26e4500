"""Hill climbing over DAGs by adding, deleting and reversing one edge, with a tabu list (Glover 1989)."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.baselines.greedy.gains import LEAST_GAIN, Gains
from satcausal.compiled import jit
from satcausal.compiled.reach import transitive_closure
from satcausal.graphs.bitsets import matrix_of, members
from satcausal.graphs.graph import Matrix

ADD_EDGE, DELETE_EDGE, REVERSE_EDGE = range(3)
NO_MOVE = -1
TABU = 10  # bnlearn's default, so that results compare


class EdgeRules(NamedTuple):
    """The knowledge, as matrices `[source, target]`. Forbidden edges are left out of `Gains.allowed`."""

    required: Matrix
    joined: Matrix  # required adjacencies
    no_paths: NDArray[np.int64]  # a list of pairs


@jit
def _breaks_path(reach: Matrix, no_paths: NDArray, a: int, b: int) -> bool:
    """Whether a --> b would open a forbidden path. `reach` is the DAG's ancestry."""
    for at in range(len(no_paths)):
        start, end = no_paths[at, 0], no_paths[at, 1]
        if (start == a or reach[start, a]) and (end == b or reach[b, end]):
            return True
    return False


@jit
def _is_legal(edges: Matrix, reach: Matrix, rules: EdgeRules, move: int, a: int, b: int) -> bool:
    """Whether the move keeps the graph acyclic and obeys the knowledge."""
    if move == ADD_EDGE:
        return not reach[b, a] and not _breaks_path(reach, rules.no_paths, a, b)
    if move == DELETE_EDGE:
        return not rules.joined[a, b]
    for other in range(len(edges)):  # a second path from a to b would close a cycle
        if edges[a, other] and reach[other, b]:
            return False
    return not rules.required[a, b] and not _breaks_path(reach, rules.no_paths, b, a)


@jit
def _is_tabu(banned: NDArray, move: int, a: int, b: int) -> bool:
    found = False
    for at in range(len(banned)):
        found |= banned[at, 0] == move and banned[at, 1] == a and banned[at, 2] == b
    return found


@jit
def _best_move(
    change: NDArray, edges: Matrix, reach: Matrix, rules: EdgeRules, banned: NDArray, floor: float
) -> tuple[float, int, int, int]:
    """The gain, kind and ends of the best legal move that gains over `floor`; the kind may be `NO_MOVE`.

    `change[b, a]` is the gain from toggling a --> b, and each row of `banned` a kind and two ends.
    """
    best, best_move, source, target = floor, NO_MOVE, 0, 0
    for b in range(len(edges) - 1, -1, -1):  # a tie goes to the arrow from the earlier name
        for a in range(len(edges)):
            if edges[a, b]:
                first_move, last_move = DELETE_EDGE, REVERSE_EDGE
            elif change[b, a] > best + LEAST_GAIN:
                first_move, last_move = ADD_EDGE, ADD_EDGE
            else:
                continue
            for move in range(first_move, last_move + 1):
                gain = change[b, a] + (change[a, b] if move == REVERSE_EDGE else 0.0)
                better = gain > best + LEAST_GAIN
                if better and _is_legal(edges, reach, rules, move, a, b) and not _is_tabu(banned, move, a, b):
                    best, best_move, source, target = gain, move, a, b
    return best, best_move, source, target


@jit
def _add_paths(reach: Matrix, a: int, b: int) -> None:
    """Update the ancestry for a new edge a --> b."""
    for start in range(len(reach)):
        if (start == a or reach[start, a]) and not reach[start, b]:
            for end in range(len(reach)):
                reach[start, end] |= reach[b, end]
            reach[start, b] = True


class _Climb:
    """The current DAG, with its ancestry and the change in score from adding or deleting each edge."""

    def __init__(self, gains: Gains, rules: EdgeRules, start: list[int]) -> None:
        self.gains, self.rules, self.dag = gains, rules, list(start)
        self.edges = np.asfortranarray(matrix_of(start).T)  # the moves are scanned child by child
        self.reach = transitive_closure(np.ascontiguousarray(self.edges))
        self.change = np.empty(self.edges.shape)
        for child in range(len(start)):
            self._rescore(child)

    def _rescore(self, child: int) -> None:
        parents = self.dag[child]
        self.change[child] = self.gains.additions(child, parents)
        for parent in members(parents):
            self.change[child, parent] = self.gains.removal(child, parents, parent)

    def best_move(self, banned: list[tuple[int, int, int]], floor: float) -> tuple[float, int, int, int]:
        moves = np.array(banned, dtype=np.int64).reshape(-1, 3)
        return _best_move(self.change, self.edges, self.reach, self.rules, moves, floor)

    def apply(self, move: int, a: int, b: int) -> set[tuple[int, int]]:
        """Make a move, and return the edges that it toggled."""
        toggled = {(a, b), (b, a)} if move == REVERSE_EDGE else {(a, b)}
        for source, target in toggled:
            self.dag[target] ^= 1 << source
            self.edges[source, target] ^= True
            self._rescore(target)
        if move == ADD_EDGE:
            _add_paths(self.reach, a, b)
        else:
            self.reach = transitive_closure(np.ascontiguousarray(self.edges))
        return toggled

    def way_back(self, difference: set[tuple[int, int]]) -> list[tuple[int, int, int]]:
        """The move, if there is one, that returns to a graph that differs in just these edges."""
        if len(difference) == 1:
            return [(DELETE_EDGE if self.edges[a, b] else ADD_EDGE, a, b) for a, b in difference]
        if len(difference) == 2:
            return [(REVERSE_EDGE, a, b) for a, b in difference if self.edges[a, b] and (b, a) in difference]
        return []


def climb(gains: Gains, rules: EdgeRules, start: list[int], tabu: int) -> list[int]:
    """Climb from `start`, and return each node's parents in the best DAG found.

    At a local optimum, the search takes up to `tabu` more steps, none back to one of the last `tabu` graphs.
    """
    state, best = _Climb(gains, rules, start), list(start)
    below_best, idle = 0.0, 0  # the score lost, and the steps taken, since the best DAG
    differences: deque[set[tuple[int, int]]] = deque(maxlen=int(tabu))  # from each recent graph
    while True:
        banned = [move for each in differences for move in state.way_back(each)]
        gain, move, a, b = state.best_move(banned, -np.inf if idle < tabu else below_best)
        if move == NO_MOVE or gains.budget.expired:
            return best
        toggled = state.apply(move, a, b)
        differences.append(set())
        for each in differences:
            each ^= toggled
        below_best, idle = below_best - gain, idle + 1
        if below_best < -LEAST_GAIN:
            best, below_best, idle = list(state.dag), 0.0, 0
