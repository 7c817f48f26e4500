"""Builds one maximal ancestral graph (MAG) from FCI's edge marks, even where the tests conflict."""

import numpy as np

from satcausal.baselines.constraint.patterns import ColliderCost, completed, direct_known
from satcausal.graphs.bitsets import ancestor_sets, matrix_of, members, reachable, rows_of
from satcausal.graphs.equivalence import Marks, Pattern
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Matrix
from satcausal.graphs.pag_rules import orient_pag


class Mag:
    """A skeleton whose edges are bidirected unless `children` directs them.

    It starts as the member of the equivalence class that Zhang (2008, Theorem 2) gives. If the marks describe
    no class, tails become arrowheads until it is a MAG. So a conflict withdraws causal claims and adds none.
    """

    def __init__(self, marks: Marks, required: Matrix, no_paths: Matrix, collider_cost: ColliderCost) -> None:
        heads, circles = marks == ARROW, marks == CIRCLE
        pattern = Pattern.from_skeleton(rows_of(marks != 0))
        for arrows in required, heads & (marks.T == TAIL), heads & circles.T:
            direct_known(pattern, arrows)
        pattern.undirected = rows_of(circles & circles.T)
        self.adjacent, self.children = pattern.adjacent, completed(pattern, collider_cost).children
        self._required, self._no_paths = rows_of(required), rows_of(no_paths)
        while self._repair():
            pass

    @property
    def directed(self) -> Matrix:
        return matrix_of(self.children)

    @property
    def bidirected(self) -> Matrix:
        directed = self.directed
        return matrix_of(self.adjacent) & ~directed & ~directed.T

    def descendants(self) -> list[int]:
        descendants = ancestor_sets(self.children)
        assert descendants is not None
        return descendants

    def _repair(self) -> bool:
        """Cut one directed path that knowledge, ancestrality or maximality rules out, if there is one."""
        below, spouses = self.descendants(), rows_of(self.bidirected)
        above = rows_of(matrix_of(below).T)
        for a, descendants in enumerate(below):
            for b in members(descendants & (spouses[a] | self._no_paths[a])):
                if not self._cut(a, above[b]):  # required edges lead from a to b
                    self.children[a] |= 1 << b
                return True
        # In an ancestral graph, an inducing path is bidirected, and its second node causes its last.
        for a, partners in enumerate(spouses):
            for second in members(partners):
                for b in members(below[second] & ~self.adjacent[a] & ~(1 << a)):
                    inner = above[a] | above[b]
                    if reachable(spouses, 1 << second, inner) >> b & 1 and self._cut(second, above[b]):
                        return True
        return False

    def _cut(self, source: int, ancestors: int) -> bool:
        """On each directed path from `source` to `ancestors`, make the first optional edge bidirected.

        Returns whether any edge changed.
        """
        before = self.children.copy()
        for node in members(reachable(self._required, 1 << source)):
            self.children[node] &= ~ancestors | self._required[node]
        return self.children != before

    @property
    def marks(self) -> Marks:
        return (matrix_of(self.adjacent) * np.where(self.directed.T, TAIL, ARROW)).astype(np.int8)

    def shared_marks(self, known: Marks) -> Marks:
        """The PAG of this graph, refined by the `known` marks that agree with it."""
        below = self.descendants()
        start = np.where(known == self.marks, known, CIRCLE).astype(np.int8) * matrix_of(self.adjacent)
        start[(start == TAIL).T] = ARROW
        return orient_pag(start, lambda middle, a, b: bool(below[middle] & (1 << a | 1 << b)))
