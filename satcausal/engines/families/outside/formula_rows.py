"""Any formula as linear rows over the edges, for an outside solver. See encodings/family-ilp.md."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.encodings.integer_program import Row
from satcausal.engines.families.rules.no_goods import NoGoods
from satcausal.engines.families.rules.sorting import Demand
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import (
    Adjacent,
    Atom,
    Compound,
    Confounded,
    Formula,
    HasEdge,
    Inseparable,
    Not,
)

Terms = list[tuple[int, int]]  # a sum of columns, each with its coefficient
ONE = -1  # in place of a column: the constant term


def _times(factor: int, terms: Terms) -> Terms:
    return [(column, factor * coefficient) for column, coefficient in terms]


def _negated(terms: Terms) -> Terms:
    return [(ONE, 1), *_times(-1, terms)]


def _at_least(left: Terms, right: Terms) -> Row:
    """The row `left >= right`."""
    total: Counter[int] = Counter()
    for column, coefficient in left + _times(-1, right):
        total[column] += coefficient
    constant = total.pop(ONE, 0)
    columns = [column for column, coefficient in total.items() if coefficient]
    return Row(columns, [total[column] for column in columns], -constant, None)


class FormulaRows:
    """Rows for formulas. `edges[a, b]` is that edge's column, or -1. `new_column(cost)` adds a binary column.

    Connectives and edges get all their rows at once. A path or a separation gets a column that claims it,
    and a row whenever a graph contradicts the claim, since rows for all paths would be too many.
    """

    def __init__(
        self,
        demands: Sequence[Demand],
        variables: Sequence[str],
        edges: NDArray[np.int64],
        new_column: Callable[[float], int],
    ) -> None:
        self._index = {name: position for position, name in enumerate(variables)}
        self._edges, self._new_column = edges, new_column
        self._claims: dict[tuple[Formula, bool], int] = {}
        self.rows: list[Row] = []
        for formula, weight in demands:
            waived = [] if weight == math.inf else [(new_column(weight), 1)]
            self._require(formula, True, _negated(waived))

    def _edge(self, source: int, target: int) -> Terms:
        column = int(self._edges[source, target])
        return [(column, 1)] if column >= 0 else []

    def _claim(self, formula: Formula, value: bool) -> Terms:
        """A sum that is 0 or 1, and 1 only if the formula has this value."""
        if isinstance(formula, Not):
            return self._claim(formula.parts[0], not value)
        if isinstance(formula, HasEdge | Adjacent | Inseparable | Confounded):
            a, b = self._index[formula.a], self._index[formula.b]
            holds = [] if isinstance(formula, Confounded) else self._edge(a, b)
            holds += self._edge(b, a) if isinstance(formula, Adjacent | Inseparable) else []
            return holds if value else _negated(holds)
        if (formula, value) not in self._claims:
            column = self._claims[formula, value] = self._new_column(0.0)
            if isinstance(formula, Compound):
                self._require(formula, value, [(column, 1)])
        return [(self._claims[formula, value], 1)]

    def _require(self, formula: Formula, value: bool, condition: Terms) -> None:
        """Add rows that give the formula this value wherever the condition is 1."""
        if not isinstance(formula, Compound):
            self.rows.append(_at_least(self._claim(formula, value), condition))
            return
        for part_value, needed in formula.needs(value).items():
            if needed == len(formula.parts):
                for part in formula.parts:
                    self._require(part, part_value, condition)
            elif needed > 0:
                claims = [term for part in formula.parts for term in self._claim(part, part_value)]
                self.rows.append(_at_least(claims, _times(needed, condition)))

    def violated(self, graph: Graph, values: Floats) -> Iterator[Row]:
        """A no-good row for each claim in `values` that the graph contradicts."""
        for (formula, value), column in self._claims.items():
            if isinstance(formula, Atom) and values[column] > 0.5 and formula.holds(graph) != value:
                no_good, changes = NoGoods(formula, graph), Terms()
                for edge in np.argwhere(no_good.absent).tolist():
                    changes += self._edge(*edge)
                for edge in np.argwhere(no_good.present).tolist():
                    changes += _negated(self._edge(*edge))
                yield _at_least(changes, [(column, 1)])
