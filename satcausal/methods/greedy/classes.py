"""Greedy search over equivalence classes (Chickering 2002; Hauser and Bühlmann 2012).

Every move picks a DAG of the class in which a node y has its parents and a clique of its neighbours as
parents, changes one edge at y, and takes the class of the new DAG.
"""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from satcausal.graphs.bitsets import ancestor_sets, members, reachable, rows_of
from satcausal.methods.greedy.climbing import Rules
from satcausal.methods.greedy.gains import GAIN, Gains
from satcausal.methods.heuristic import known_class

INSERT, DELETE, TURN = range(3)


class Move(NamedTuple):
    """Insert x --> y, delete it, or turn y --> x into it. `parents` are y's beforehand."""

    gain: float
    kind: int
    x: int
    y: int
    parents: int
    parents_of_x: int = 0  # for a turn


class ClassSearch:
    def __init__(self, gains: Gains, rules: Rules, start: list[int], targets: Collection[int]) -> None:
        self.gains, self.targets = gains, targets
        self._required, self._joined = rows_of(rules.required), rows_of(rules.joined)
        self._fixed = rows_of(rules.required | ~gains.allowed.T)
        self._adopt(start)

    def _adopt(self, dag: list[int]) -> None:
        self.dag, self.pattern = dag, known_class(dag, self.targets, self._fixed)
        self._onward = [a | b for a, b in zip(self.pattern.children, self.pattern.undirected, strict=True)]

    def phase(self, kind: int) -> bool:
        """Make the best move of one kind for as long as that raises the score. Returns whether any did."""
        listing: Callable[[int], Iterator[Move]] = (self._inserts, self._deletes, self._turns)[kind]
        listed: dict[tuple[int, ...], list[Move]] = {}
        failed: set[Move] = set()
        met = {self._identity()}  # a score that equivalent DAGs do not share could lead round in a circle
        while True:
            best = None
            for y, (parents, around) in enumerate(
                zip(self.pattern.parents, self.pattern.undirected, strict=True)
            ):
                key = y, parents, around, *(self.pattern.adjacent[v] & around for v in members(around))
                if kind == TURN or key not in listed:
                    listed[key] = sorted((m for m in listing(y) if m.gain > GAIN), key=lambda m: -m.gain)
                for move in listed[key]:
                    if best and move.gain <= best.gain + GAIN:
                        break
                    if self._is_valid(move) and move not in failed:
                        best = move
            if best is None:
                return len(met) > 1
            if (dag := self._moved(best)) is None:
                failed.add(best)
                continue
            self._adopt(dag)
            if self._identity() in met:
                return False
            met.add(self._identity())
            failed.clear()

    def _identity(self) -> int:
        return hash((*self.pattern.parents, *self.pattern.undirected))

    def _inserts(self, y: int) -> Iterator[Move]:
        for parents in self.pattern.parent_sets(y):
            gains = self.gains.additions(y, parents)
            hopeful = np.flatnonzero(gains > GAIN)
            for x, gain in zip(hopeful.tolist(), gains[hopeful].tolist(), strict=True):
                yield Move(gain, INSERT, x, y, parents)

    def _deletes(self, y: int) -> Iterator[Move]:
        for parents in self.pattern.parent_sets(y):
            for x in members(parents & ~self._joined[y]):
                yield Move(self.gains.removal(y, parents, x), DELETE, x, y, parents)

    def _turns(self, y: int) -> Iterator[Move]:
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
        """For an insertion: x is not adjacent to y, and y's parents block every semi-directed path to x."""
        if move.kind != INSERT:
            return True
        if self.pattern.adjacent[move.y] >> move.x & 1:
            return False
        return not reachable(self._onward, 1 << move.y, ~move.parents) >> move.x & 1

    def _moved(self, move: Move) -> list[int] | None:
        """The DAG after the move; None if the class has no DAG on which it can be made."""
        _, kind, x, y, parents, parents_of_x = move
        pattern = self.pattern.with_parents({y: parents, x: parents_of_x} if kind == TURN else {y: parents})
        if pattern is None or (member := pattern.extension()) is None:
            return None
        dag = member.parents
        dag[y] ^= 1 << x
        dag[x] &= ~(1 << y)
        return dag if kind == DELETE or ancestor_sets(dag) is not None else None
