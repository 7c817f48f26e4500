"""Any formula as lazy rows: when a DAG breaks one, some edge among those to blame must change."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from satcausal.encodings.clusters import links
from satcausal.encodings.integer_program import FamilyProgram, Indices, packed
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
        (least, most), count = formula.bounds, len(formula.parts)
        values = [part.holds(self.graph) for part in formula.parts]
        if value:
            wanted = {True: least, False: count - most}
        else:
            wanted = {True: most + 1} if sum(values) > most else {False: count - least + 1}
        for part, own in zip(formula.parts, values, strict=True):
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


def _edge_weights(formula: Formula, index: dict[str, int]) -> tuple[NDArray[np.int64], int] | None:
    """The number of true parts as weights on edges and a constant, if every part is about one pair's edge."""
    weights, constant = np.zeros((len(index), len(index)), dtype=np.int64), 0
    for part in formula.parts if isinstance(formula, Compound) else [formula]:
        atom, sign = (part.parts[0], -1) if isinstance(part, Not) else (part, 1)
        if not isinstance(atom, HasEdge | Adjacent | Inseparable):
            return None
        weights[index[atom.a], index[atom.b]] += sign
        if not isinstance(atom, HasEdge):
            weights[index[atom.b], index[atom.a]] += sign
        constant += sign < 0
    return weights, constant


def _stacked(rows: Sequence[tuple[NDArray, float]], width: int) -> Cuts:
    matrix = np.array([row for row, _ in rows], dtype=np.int8).reshape(len(rows), width)
    return matrix, np.array([side for _, side in rows], dtype=float)


class FormulaReferee:
    def __init__(self, demands: Sequence[Demand], program: FamilyProgram, variables: tuple[str, ...]) -> None:
        self.demands, self.program, self.variables = demands, program, variables
        self.weights = [demand.weight for demand in demands]
        self._index = {name: position for position, name in enumerate(variables)}

    def _graph(self, choice: Indices) -> Graph:
        return Graph.from_matrices(self.variables, self.program.directed(choice))

    def broken(self, choice: Indices) -> list[int]:
        graph = self._graph(choice)
        return [rule for rule, demand in enumerate(self.demands) if not demand.formula.holds(graph)]

    def _linear_rows(self, formula: Formula, columns: Indices) -> list[tuple[NDArray, float]]:
        """Rows that say exactly what a count of edges and adjacencies says; none for other formulas."""
        linear = _edge_weights(formula, self._index)
        if linear is None:
            return []
        weights, constant = linear
        lists = links(self.program.parents.take(columns, axis=1), self.program.size)
        owner = np.repeat(np.arange(len(columns)), np.diff(lists.first_parent))
        row = np.bincount(owner, weights[lists.parents, self.program.child[columns][owner]], len(columns))
        (least, most), count = (
            (formula.bounds, len(formula.parts)) if isinstance(formula, Compound) else ((1, 1), 1)
        )
        rows = [(row, float(least - constant))] * (least > 0) + [(-row, float(constant - most))] * (
            most < count
        )
        return rows if np.abs(row).max() <= np.iinfo(np.int8).max else []

    def first_rows(self) -> Cuts:
        columns = np.arange(len(self.program.cost))
        hard = [demand.formula for demand in self.demands if demand.weight == math.inf]
        return _stacked(
            [row for formula in hard for row in self._linear_rows(formula, columns)], len(columns)
        )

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
            exact = self._linear_rows(formula, columns) if isinstance(formula, AtMost) else []
            rows += exact or [self._change_row(Blame(formula, graph), columns)]
        return _stacked(rows, len(columns))
