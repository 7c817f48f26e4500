"""Formulas as lazy constraints: when a DAG violates one, add a no-good row that forces an edge to change."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices
from satcausal.encodings.clusters import links
from satcausal.encodings.integer_program import FamilyProgram, packed
from satcausal.engines.families.cuts.relaxation import Cuts
from satcausal.engines.families.rules.no_goods import NoGoods, edge_count
from satcausal.engines.families.rules.sorting import Demand
from satcausal.graphs.graph import Graph, Matrix
from satcausal.knowledge.statements import AtMost

MAX_FIRST_ROWS = 200  # keeps the simplex small; the other rules get their rows when a graph violates them


def _stacked(rows: Sequence[tuple[NDArray, float]], width: int) -> Cuts:
    matrix = np.array([row for row, _ in rows], dtype=np.int8).reshape(len(rows), width)
    return matrix, np.array([side for _, side in rows], dtype=float)


class FormulaHandler:
    """The `tree.LazyConstraints` for a list of formulas."""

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
        """Rows that express a count of edges exactly; none for other formulas."""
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

    def _change_row(self, rule: int, no_good: NoGoods, columns: Indices) -> tuple[NDArray, float]:
        """The no-good row: an edge must be added or removed, or an adjacency lost."""
        parents, child = self.program.parents[:, columns], self.program.child[columns]

        def by_column(matrix: Matrix) -> NDArray[np.int64]:
            return packed(matrix)[:, child]

        changed = ((by_column(no_good.present) & ~parents) | (by_column(no_good.absent) & parents)).any(
            axis=0
        )
        joins = np.bitwise_count((by_column(no_good.joined | no_good.joined.T) & parents).view(np.uint64))
        return changed - joins.sum(axis=0, dtype=np.int64), 1.0 - no_good.joined.sum()

    def cuts(self, rules: list[int], choice: Indices, columns: Indices) -> Cuts:
        graph, rows = self._graph(choice), []
        for rule in rules[: self.program.size]:
            formula = self.demands[rule].formula
            exact = self._count_rows(rule, columns) if isinstance(formula, AtMost) else []
            rows += exact or [self._change_row(rule, NoGoods(formula, graph), columns)]
        return _stacked(rows, len(columns))
