"""No-goods: the edges of which one must change before a DAG can satisfy a formula that it violates."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Indices
from satcausal.graphs.graph import Graph, Matrix
from satcausal.graphs.separation import connected
from satcausal.knowledge.statements import (
    Adjacent,
    Ancestor,
    Atom,
    Compound,
    Formula,
    HasEdge,
    Inseparable,
    Not,
    Separated,
)


class NoGoods:
    """Features of a DAG such that every DAG with all of them gives the formula the same value.

    They are three matrices: edges that are `present`, edges that are `absent`, and pairs that are `joined` in
    either direction.
    """

    def __init__(self, formula: Formula, graph: Graph) -> None:
        self.graph = graph
        self.present, self.absent, self.joined = np.zeros((3, *graph.directed.shape), dtype=bool)
        self._explain(formula, formula.holds(graph))

    def _explain(self, formula: Formula, value: bool) -> None:
        """Mark features of the graph that suffice to give the formula this value."""
        if isinstance(formula, Compound):
            self._explain_count(formula, value)
            return
        assert isinstance(formula, Atom)
        a, b = self.graph.index(formula.a), self.graph.index(formula.b)
        if isinstance(formula, HasEdge):
            (self.present if value else self.absent)[a, b] = True
        elif isinstance(formula, Adjacent | Inseparable) and value:
            self.joined[min(a, b), max(a, b)] = True
        elif isinstance(formula, Adjacent | Inseparable):
            self.absent[a, b] = self.absent[b, a] = True
        elif isinstance(formula, Ancestor):
            (self._explain_path if value else self._explain_no_path)(a, b)
        elif isinstance(formula, Separated):
            self._explain_separation(formula, a, b, value)

    def _explain_count(self, formula: Compound, value: bool) -> None:
        """Explain just enough of the parts to fix the compound's value."""
        wanted, count = formula.needs(value), len(formula.parts)
        unanimous = next((own for own, needed in wanted.items() if needed == count), None)
        for part in formula.parts:
            if max(wanted.values()) <= 0:
                return
            own = part.holds(self.graph) if unanimous is None else unanimous
            if wanted.get(own, 0) > 0:
                wanted[own] -= 1
                self._explain(part, own)

    def _explain_path(self, a: int, b: int) -> None:
        """Mark the edges of one directed path from a to b as present."""
        directed, path = self.graph.directed, [a]
        while not directed[path[-1], b]:
            path.append(int((directed[path[-1]] & self.graph.ancestry[:, b]).argmax()))
        for edge in pairwise([*path, b]):
            self.present[edge] = True

    def _explain_no_path(self, a: int, b: int) -> None:
        """Mark as absent every edge across a cut between a and b. Of two such cuts, take the smaller side."""
        below, above = self.graph.ancestry[a].copy(), self.graph.ancestry[:, b].copy()
        below[a] = above[b] = True
        side = below if below.sum() < above.sum() else ~above
        self.absent |= np.outer(side, ~side)

    def _explain_separation(self, atom: Separated, a: int, b: int, value: bool) -> None:
        """Start from all edges into the named variables' ancestors, and drop each that does not matter."""
        named, given, cut = (
            np.isin(self.graph.nodes, names) for names in (atom.names, atom.given, atom.intervened)
        )
        edges, none = self.graph.directed & ~cut, np.zeros_like(self.graph.directed)
        matters = (named | self.graph.ancestry[:, named].any(axis=1)) & ~cut
        needed = (edges != value) & matters
        np.fill_diagonal(needed, False)
        edges = edges & matters
        for source, target in np.argwhere(needed).tolist():
            if value and not matters[source]:
                continue
            edges[source, target] = value
            if connected(edges, none, a, given)[b] == value:
                edges[source, target] = not value
            else:
                needed[source, target] = False
        (self.absent if value else self.present)[needed] = True


class EdgeCount(NamedTuple):
    """A formula that holds when a signed count of edges is within limits."""

    sources: Indices
    targets: Indices
    signs: Indices
    least: float
    most: float

    def holds(self, directed: Matrix) -> bool:
        return bool(self.least <= directed[self.sources, self.targets] @ self.signs <= self.most)


def edge_count(formula: Formula, index: dict[str, int]) -> EdgeCount | None:
    """The formula as a count of edges, or None unless every part is about a single edge or adjacency."""
    parts, (least, most) = (
        (formula.parts, formula.bounds) if isinstance(formula, Compound) else ([formula], (1, 1))
    )
    terms, negated = [], 0
    for part in parts:
        atom, sign = (part.parts[0], -1) if type(part) is Not else (part, 1)
        if type(atom) is not HasEdge and type(atom) is not Adjacent and type(atom) is not Inseparable:
            return None
        a, b = index[atom.a], index[atom.b]
        terms += [(a, b, sign)] if type(atom) is HasEdge else [(a, b, sign), (b, a, sign)]
        negated += sign < 0
    sources, targets, signs = np.array(terms, dtype=np.int64).reshape(-1, 3).T
    limits = least - negated if least else -math.inf, most - negated if most < len(parts) else math.inf
    return EdgeCount(sources, targets, signs, *limits)
