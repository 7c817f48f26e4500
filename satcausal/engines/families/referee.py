"""Any formula as lazy rows: when a DAG breaks one, some edge among those to blame must change."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices
from satcausal.encodings.clusters import links
from satcausal.encodings.integer_program import FamilyProgram, packed
from satcausal.engines.families.relaxation import Cuts
from satcausal.engines.families.rules import Demand
from satcausal.graphs.graph import Graph, Matrix
from satcausal.graphs.separation import connected
from satcausal.knowledge.statements import (
    Adjacent,
    Ancestor,
    AtMost,
    Atom,
    Compound,
    Formula,
    HasEdge,
    Inseparable,
    Not,
    Separated,
)

MAX_FIRST_ROWS = 200  # the other rules get their rows when a graph breaks them


class Blame:
    """Features of a DAG such that every DAG with all of them gives the formula the same value."""

    def __init__(self, formula: Formula, graph: Graph) -> None:
        self.graph = graph
        self.present, self.absent, self.joined = np.zeros((3, *graph.directed.shape), dtype=bool)
        self._explain(formula, formula.holds(graph))

    def _explain(self, formula: Formula, value: bool) -> None:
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
        directed, path = self.graph.directed, [a]
        while not directed[path[-1], b]:
            path.append(int((directed[path[-1]] & self.graph.ancestry[:, b]).argmax()))
        for edge in pairwise([*path, b]):
            self.present[edge] = True

    def _explain_no_path(self, a: int, b: int) -> None:
        below, above = self.graph.ancestry[a].copy(), self.graph.ancestry[:, b].copy()
        below[a] = above[b] = True
        side = below if below.sum() < above.sum() else ~above
        self.absent |= np.outer(side, ~side)

    def _explain_separation(self, atom: Separated, a: int, b: int, value: bool) -> None:
        """Only parents of the named variables' ancestors matter. Then free each edge that can be freed."""
        named, given, cut = (
            np.isin(self.graph.nodes, names) for names in (atom.names, atom.given, atom.intervened)
        )
        edges, none = self.graph.directed & ~cut, np.zeros_like(self.graph.directed)
        matters = (named | self.graph.ancestry[:, named].any(axis=1)) & ~cut
        blamed = (edges != value) & matters
        np.fill_diagonal(blamed, False)
        edges = edges & matters
        for source, target in np.argwhere(blamed).tolist():
            if value and not matters[source]:
                continue
            edges[source, target] = value
            if connected(edges, none, a, given)[b] == value:
                edges[source, target] = not value
            else:
                blamed[source, target] = False
        (self.absent if value else self.present)[blamed] = True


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
    """None unless every part is about one pair's edge."""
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


def _stacked(rows: Sequence[tuple[NDArray, float]], width: int) -> Cuts:
    matrix = np.array([row for row, _ in rows], dtype=np.int8).reshape(len(rows), width)
    return matrix, np.array([side for _, side in rows], dtype=float)


class FormulaReferee:
    def __init__(self, demands: Sequence[Demand], program: FamilyProgram, variables: tuple[str, ...]) -> None:
        self.demands, self.program, self.variables = demands, program, variables
        self.weights = [demand.weight for demand in demands]
        index = {name: position for position, name in enumerate(variables)}
        self._counts = [edge_count(demand.formula, index) for demand in demands]

    def _graph(self, choice: Indices) -> Graph:
        return Graph.from_matrices(self.variables, self.program.directed(choice))

    def broken(self, choice: Indices) -> list[int]:
        graph = self._graph(choice)
        return [
            rule
            for rule, (demand, count) in enumerate(zip(self.demands, self._counts, strict=True))
            if not (count.holds(graph.directed) if count else demand.formula.holds(graph))
        ]

    def _count_rows(self, rule: int, columns: Indices) -> list[tuple[NDArray, float]]:
        """Rows that say exactly what a count of edges says; none for other formulas."""
        count, size = self._counts[rule], self.program.size
        if count is None:
            return []
        weights = np.bincount(count.sources * size + count.targets, count.signs, size * size)
        owner, edge = self._edges
        row = np.bincount(owner, weights[edge], len(self.program.cost))[columns]
        rows = [(row, count.least), (-row, -count.most)] if np.abs(row).max() <= np.iinfo(np.int8).max else []
        return [(row, side) for row, side in rows if side > -math.inf]

    @cached_property
    def _edges(self) -> tuple[Indices, Indices]:
        """Every edge of every column: the column, and the edge's place in a flattened matrix."""
        program = self.program
        lists = links(program.parents, program.size)
        owner = np.repeat(np.arange(len(program.cost)), np.diff(lists.first_parent))
        return owner, lists.parents * program.size + program.child[owner]

    def first_rows(self) -> Cuts:
        columns = np.arange(len(self.program.cost))
        hard = [rule for rule, weight in enumerate(self.weights) if weight == math.inf][:MAX_FIRST_ROWS]
        return _stacked([row for rule in hard for row in self._count_rows(rule, columns)], len(columns))

    def _change_row(self, blame: Blame, columns: Indices) -> tuple[NDArray, float]:
        parents, child = self.program.parents[:, columns], self.program.child[columns]

        def spread(matrix: Matrix) -> NDArray[np.int64]:
            return packed(matrix)[:, child]

        changed = ((spread(blame.present) & ~parents) | (spread(blame.absent) & parents)).any(axis=0)
        joins = np.bitwise_count((spread(blame.joined | blame.joined.T) & parents).view(np.uint64))
        return changed - joins.sum(axis=0, dtype=np.int64), 1.0 - blame.joined.sum()

    def cuts(self, rules: list[int], choice: Indices, columns: Indices) -> Cuts:
        graph, rows = self._graph(choice), []
        for rule in rules[: self.program.size]:
            formula = self.demands[rule].formula
            exact = self._count_rows(rule, columns) if isinstance(formula, AtMost) else []
            rows += exact or [self._change_row(Blame(formula, graph), columns)]
        return _stacked(rows, len(columns))
