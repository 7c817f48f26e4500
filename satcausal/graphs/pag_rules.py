"""The complete orientation rules of FCI without selection bias: R0-R4 and R8-R10 of Zhang (2008).

The rules change only circles, and put a tail only opposite an arrowhead. So even separating sets that
contradict each other give edges of the known kinds, though perhaps not the PAG of any graph.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from satcausal.graphs.bitsets import bits_of, is_clique, matrix_of, members, rows_of, uncovered_reach
from satcausal.graphs.equivalence import Marks
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL

# (middle, a, b): whether `middle` is in the set that separates the non-adjacent nodes a and b.
Separates = Callable[[int, int, int], bool]


def orient_pag(marks: Marks, separates: Separates) -> Marks:
    """A copy of a `Graph.marks` matrix, usually a skeleton of circles, closed under all the rules."""
    graph = _PartialGraph(marks, separates)
    graph.orient_colliders()
    while graph.apply_arrowhead_rules() or graph.apply_tail_rules():
        pass
    return graph.marks


class _PartialGraph:
    """For a node v, `into[v]` holds each w with w *-> v, `out[v]` with v *-> w, `circles[v]` with v o-* w."""

    def __init__(self, marks: Marks, separates: Separates) -> None:
        self.separates = separates
        heads = marks == ARROW
        directed = heads & (marks.T == TAIL)
        self.adjacent, self.circles = rows_of(marks != 0), rows_of(marks.T == CIRCLE)
        self.out, self.into = rows_of(heads), rows_of(heads.T)
        self.children, self.parents = rows_of(directed), rows_of(directed.T)

    @property
    def marks(self) -> Marks:
        marks = matrix_of(self.adjacent) * np.int8(TAIL)
        marks[matrix_of(self.out)] = ARROW
        marks[matrix_of(self.circles).T] = CIRCLE
        return marks

    def apart(self, node: int) -> int:
        """The nodes that are not adjacent to this one."""
        return ~(self.adjacent[node] | 1 << node)

    def put_arrowhead(self, other: int, at: int) -> None:
        if self.circles[at] >> other & 1:
            self.circles[at] ^= 1 << other
            self.into[at] |= 1 << other
            self.out[other] |= 1 << at

    def direct(self, source: int, target: int) -> None:
        """Turn source o-* target into source --> target."""
        self.put_arrowhead(source, target)
        self.circles[source] &= ~(1 << target)
        self.children[source] |= 1 << target
        self.parents[target] |= 1 << source

    def orient_colliders(self) -> None:
        for middle, around in enumerate(self.adjacent):
            for a in members(around):
                for b in members(around & self.apart(a) & (1 << a) - 1):
                    if not self.separates(middle, b, a):
                        self.put_arrowhead(a, middle)
                        self.put_arrowhead(b, middle)

    def apply_arrowhead_rules(self) -> bool:
        """One pass of R1-R4 over every circle. Returns whether a mark changed."""
        before = self.circles.copy()
        for node in range(len(before)):
            for other in members(self.circles[node]):
                if self.circles[node] >> other & 1:
                    self.settle(node, other)
        return self.circles != before

    def settle(self, node: int, other: int) -> None:
        """Try R1-R4 on the circle at `node` of its edge with `other`."""
        if self.into[node] & self.apart(other):  # R1
            self.direct(node, other)
        elif (
            self.children[other] & self.into[node]  # R2
            or self.out[other] & self.parents[node]
            or not is_clique(self.adjacent, self.into[node] & self.circles[other])  # R3
        ):
            self.put_arrowhead(other, node)
        elif path := self.discriminating_path(node, other):  # R4
            start, last_collider = path
            if self.separates(node, start, other):
                self.direct(node, other)
            else:
                self.put_arrowhead(last_collider, node)
                self.put_arrowhead(other, node)
                self.put_arrowhead(node, other)

    def discriminating_path(self, node: int, end: int) -> tuple[int, int] | None:
        """The start and the last collider of a path start *-> ... <-> collider <-* node, end."""
        seen = self.out[node] & self.parents[end]
        pending = [(collider, collider) for collider in members(seen)]
        seen |= 1 << node
        for collider, last in pending:
            if starts := self.into[collider] & self.apart(end):
                return next(members(starts)), last
            earlier = self.into[collider] & self.out[collider] & self.parents[end] & ~seen
            seen |= earlier
            pending += [(each, last) for each in members(earlier)]
        return None

    def apply_tail_rules(self) -> bool:
        """One pass of R8-R10 over every o-> edge. Returns whether a mark changed."""
        before = self.circles.copy()
        for node in range(len(before)):
            if targets := self.circles[node] & self.out[node]:
                reach = {first: self.uncovered_reach(node, first) for first in members(self.onward(node))}
                for target in members(targets):
                    if self.is_ancestor(node, target, reach):
                        self.direct(node, target)
        return self.circles != before

    def is_ancestor(self, node: int, target: int, reach: dict[int, int]) -> bool:
        """Whether R8, R9 or R10 turns node o-> target into node --> target."""
        parents = self.parents[target]
        if self.children[node] & parents:  # R8
            return True
        if any(reach[first] >> target & 1 for first in members(bits_of(reach) & self.apart(target))):  # R9
            return True
        return any(  # R10
            self.apart(a) >> b & 1 and ((reach[a] | reach[b]) & parents).bit_count() > 1
            for a, b in combinations([first for first in reach if reach[first] & parents], 2)
        )

    def onward(self, node: int) -> int:
        return self.adjacent[node] & ~self.into[node]

    def uncovered_reach(self, start: int, first: int) -> int:
        """The nodes on uncovered, potentially directed walks that begin start, first.

        Walks serve as well as paths: if start --> first, R1 directs every later edge of such a walk.
        """
        return uncovered_reach(self.onward, self.adjacent, first, ~self.apart(start))
