"""A strengthened program with its formulas, in the form that any outside solver takes."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.encodings.imsets import Imsets
from satcausal.encodings.integer_program import FamilyProgram, Row
from satcausal.engines.families.outside.formula_rows import FormulaRows
from satcausal.engines.families.outside.strengthening import Strengthened
from satcausal.engines.families.rules.sorting import Demand
from satcausal.graphs.graph import Graph
from satcausal.problem import just_below

Values = Floats  # [column]
CONTINUOUS, BINARY, FIRST_BRANCHED = 0, 1, 2  # the kinds of columns, which are also branching priorities
PRESENT = 1e-4  # a smaller value is a solver's rounding of zero


class Incumbent(Protocol):
    """Keeps the best choice so far. Its indices are those of the program before it was strengthened."""

    @property
    def cutoff(self) -> float: ...

    def offer(self, choice: Indices) -> None:
        """Consider a DAG, which may violate the formulas."""

    def suggest(self, columns: Indices, values: Values) -> None:
        """Take a hint from a solution that is fractional or has a cycle."""


class OutsideModel:
    """Minimise `cost @ x`, which is a choice's cost less `offset`, with each column between 0 and 1.

    The families come first. They are continuous, since integral edges make them integral, so the solver
    branches on adjacencies and edges. Only solutions below `room` are wanted. `rows` is incomplete: a solver
    adds `missing_rows` until a solution has none.
    """

    def __init__(
        self,
        whole: FamilyProgram,
        strong: Strengthened,
        incumbent: Incumbent,
        demands: Sequence[Demand] = (),
        variables: Sequence[str] = (),
    ) -> None:
        self._columns, self._incumbent = strong.columns, incumbent
        self._program = program = whole.restricted(strong.columns)
        self._variables = variables or [str(at) for at in range(whole.size)]
        self.offset, self.bound = whole.least_cost, -math.inf  # the solver's own bound, as a choice's cost
        self.cost: list[float] = whole.regret[strong.columns].tolist()
        self.kinds = [CONTINUOUS] * len(self.cost)
        self.rows = [*program.convexity_rows(), *map(self._sparse_row, *strong.cuts)]
        self._formulas = FormulaRows(demands, self._variables, self._add_edges(), self._add_column)
        self.rows += self._formulas.rows

    @property
    def room(self) -> float:
        return just_below(self._incumbent.cutoff) - self.offset

    def _add_column(self, cost: float, kind: int = BINARY) -> int:
        self.cost.append(cost)
        self.kinds.append(kind)
        return len(self.cost) - 1

    def _add_sum(self, columns: list[int], kind: int, cost: float = 0.0) -> int:
        total = self._add_column(cost, kind)
        self.rows.append(Row.sum_of(columns, total))
        return total

    def _add_edges(self) -> NDArray[np.int64]:
        """Add columns for edges and adjacencies. Branching on the latter keeps equivalent DAGs together."""
        program, edges = self._program, np.full((self._program.size,) * 2, -1)
        possible = program.possible(program.parents)
        for a, b in np.argwhere(possible).tolist():
            edges[a, b] = self._add_sum(program.with_edge(a, b).tolist(), BINARY)
        for a, b in np.argwhere(np.triu(possible & possible.T)).tolist():
            self._add_sum([int(edges[a, b]), int(edges[b, a])], FIRST_BRANCHED)
        return edges

    def price_by(self, imsets: Imsets) -> None:
        """Move the objective from the families to a column for each entry of the characteristic imset."""
        self.offset += imsets.offset
        self.cost[: len(self._columns)] = imsets.remainder[self._columns].tolist()
        for cost, holders in zip(imsets.cost.tolist(), imsets.holders(self._columns), strict=True):
            if holders:
                self._add_sum(holders, FIRST_BRANCHED, cost)

    def _sparse_row(self, coefficients: NDArray, side: float) -> Row:
        """The row `coefficients @ x >= side`, made sparse by subtracting multiples of the convexity rows."""
        child, lowest = self._program.child, int(coefficients.min())
        counts = np.zeros((self._program.size, int(coefficients.max()) - lowest + 1), dtype=np.int64)
        np.add.at(counts, (child, coefficients.astype(np.int64) - lowest), 1)
        commonest = counts.argmax(axis=1) + lowest
        reduced = coefficients - commonest[child]
        columns = np.flatnonzero(reduced)
        return Row(columns.tolist(), reduced[columns].tolist(), round(side) - int(commonest.sum()), None)

    def _cluster_rows(self, families: Values) -> Iterator[Row]:
        for row in self._program.cluster_rows(families):
            assert row.lower is not None
            yield self._sparse_row(np.bincount(row.columns, minlength=len(families)), row.lower)

    def cuts(self, values: Values) -> list[Row]:
        """Rows that a fractional solution violates."""
        families = values[: len(self._columns)]
        self._incumbent.suggest(self._columns, families)
        return list(self._cluster_rows(families))

    def missing_rows(self, values: Values) -> list[Row]:
        """Rows that a solution with integral edges violates. A DAG is also offered to the incumbent."""
        program, present = self._program, np.flatnonzero(values[: len(self._columns)] > PRESENT)
        # Families that differ only in parents outside the program may share the weight. Take the cheapest.
        choice = present[np.unique(program.child[present], return_index=True)[1]]
        if len(choice) < program.size:
            return list(program.convexity_rows())
        if cycles := self.cuts(np.bincount(choice, minlength=len(self._columns)).astype(float)):
            return cycles
        self._incumbent.offer(self._columns[choice])
        return list(
            self._formulas.violated(Graph.from_matrices(self._variables, program.directed(choice)), values)
        )
