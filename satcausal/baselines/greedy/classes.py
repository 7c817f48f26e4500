"""Greedy search over equivalence classes (Chickering 2002; Hauser and Bühlmann 2012).

Every move picks a DAG of the class in which a node y has its parents and a clique of its neighbours as
parents, changes one edge at y, and takes the class of the new DAG. Sets of nodes are bit sets.
"""

import heapq
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from satcausal.baselines.greedy.climbing import EdgeRules
from satcausal.baselines.greedy.gains import LEAST_GAIN, Gains
from satcausal.graphs.bitsets import ancestor_sets, members, rows_of, shortest_path
from satcausal.graphs.equivalence import known_class

INSERT, DELETE, TURN = range(3)


class Move(NamedTuple):
    """Insert x --> y, delete it, or reverse y --> x. `parents` are those of y before the move."""

    gain: float
    kind: int
    x: int
    y: int
    parents: int
    parents_of_x: int = 0  # for a turn


class ClassSearch:
    """The moves of GES and GIES. `pattern` is the current equivalence class, and `dag` one member of it."""

    def __init__(self, gains: Gains, rules: EdgeRules, start: list[int], targets: Collection[int]) -> None:
        self.gains, self.targets = gains, targets
        self._required, self._joined = rows_of(rules.required), rows_of(rules.joined)
        self._fixed = rows_of(rules.required | ~gains.allowed.T)
        self._open_paths: dict[Move, list[int]] = {}
        self._adopt(start)

    def _adopt(self, dag: list[int]) -> None:
        self.dag, self.pattern = dag, known_class(dag, self.targets, self._fixed)
        self._onward = [a | b for a, b in zip(self.pattern.children, self.pattern.undirected, strict=True)]

    def phase(self, kind: int) -> bool:
        """Make the best move of one kind for as long as that raises the score. Returns whether any did."""
        listed: dict[tuple[int, ...], list[Move]] = {}
        met = {self._identity()}  # the search could cycle under a score that equivalent DAGs do not share
        while True:
            lists = [self._moves(kind, y, listed) for y in range(len(self.dag))]
            moved = (
                self._moved(move)
                for move in heapq.merge(*filter(None, lists), reverse=True)
                if self._is_valid(move)
            )
            if self.gains.budget.expired or (dag := next(filter(None, moved), None)) is None:
                return len(met) > 1
            self._adopt(dag)
            if self._identity() in met:
                return False
            met.add(self._identity())

    def _moves(self, kind: int, y: int, listed: dict[tuple[int, ...], list[Move]]) -> list[Move]:
        """The improving moves at y, best first. `listed` caches them until the edges around y change."""
        adjacent, around = self.pattern.adjacent, self.pattern.undirected[y]
        key = y, self.pattern.parents[y], adjacent[y], around
        surroundings = (*key, *(adjacent[v] & around for v in members(around))) if around else key
        if kind == TURN or surroundings not in listed:
            moves = (self._inserts, self._deletes, self._turns)[kind](y)
            listed[surroundings] = sorted((move for move in moves if move.gain > LEAST_GAIN), reverse=True)
        return listed[surroundings]

    def _identity(self) -> int:
        return hash((*self.pattern.parents, *self.pattern.undirected))

    def _inserts(self, y: int) -> Iterator[Move]:
        for parents in self.pattern.parent_sets(y):
            gains = self.gains.additions(y, parents)
            hopeful = (gains > LEAST_GAIN).nonzero()[0]
            for x, gain in zip(hopeful.tolist(), gains[hopeful].tolist(), strict=True):
                if not self.pattern.adjacent[y] >> x & 1:
                    yield Move(gain, INSERT, x, y, parents)

    def _deletes(self, y: int) -> Iterator[Move]:
        for parents in self.pattern.parent_sets(y):
            for x in members(parents & ~self._joined[y]):
                yield Move(self.gains.removal(y, parents, x), DELETE, x, y, parents)

    def _turns(self, y: int) -> Iterator[Move]:
        """The reversals of an edge out of y that lead to another class (Hauser and Bühlmann 2012)."""
        pattern = self.pattern
        for parents in pattern.parent_sets(y):
            clique = parents & pattern.undirected[y]
            for x in members(self._onward[y] & ~parents & ~self._required[y]):
                theirs = pattern.parents[x] | 1 << y
                if pattern.undirected[y] >> x & 1:
                    if not clique & ~pattern.adjacent[x]:
                        continue  # this turn stays in the class
                    theirs |= clique & pattern.adjacent[x]
                gain = self.gains.additions(y, parents)[x] + self.gains.removal(x, theirs, y)
                yield Move(float(gain), TURN, x, y, parents, theirs)

    def _is_valid(self, move: Move) -> bool:
        """For an insertion: whether y's parents block every semi-directed path from y to x."""
        _, kind, x, y, parents, _ = move
        if kind != INSERT:
            return True
        # An invalid move comes up again at every step, usually with the same open path, so that is cached.
        path = self._open_paths.get(move)
        if not path or not all(self._onward[a] >> b & 1 for a, b in pairwise(path)):
            path = self._open_paths[move] = shortest_path(self._onward, y, x, ~parents)
        return not path

    def _moved(self, move: Move) -> list[int] | None:
        """The DAG after the move; None if the class has no DAG on which it can be made."""
        _, kind, x, y, parents, parents_of_x = move
        pattern = self.pattern.with_parents({y: parents, x: parents_of_x} if kind == TURN else {y: parents})
        if pattern is None or (member := pattern.extension()) is None:
            return None
        dag = member.parents
        dag[y] ^= 1 << x
        dag[x] &= ~(1 << y)
        return dag if kind != TURN or ancestor_sets(dag) is not None else None
