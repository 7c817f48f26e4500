"""The steps of a proof, and the conversion of the simplex's floating-point multipliers to exact integers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices
from satcausal.errors import SolverError

# Multipliers are scaled by the first of these that leaves the step true. Small ones keep the file short.
PRECISIONS = (1, 2**10, 2**20, 2**40)
INT64_ROOM = 2**60  # sums that may pass this are done with Python's integers
NONE = np.zeros(0, dtype=np.int64)


class Row(NamedTuple):
    """`coefficients @ x[columns]` is at least `side` if `sense` is 1, and at most `side` if it is -1."""

    columns: Indices
    coefficients: NDArray
    side: int
    sense: int = 1

    @classmethod
    def of(cls, columns: Indices, coefficients: NDArray, side: float) -> "Row":
        used = coefficients.nonzero()[0]
        return cls(columns[used], coefficients[used], int(side))

    @classmethod
    def none_of(cls, columns: Indices) -> "Row":
        return cls(columns, np.ones(len(columns), dtype=np.int8), 0, -1)

    def negated(self) -> "Row":
        return self._replace(side=self.side - self.sense, sense=-self.sense)


ABSURD = Row(NONE, NONE, 1)  # 0 >= 1, a contradiction


@dataclass(eq=False)
class Premise:
    """A row that every feasible DAG obeys. Its label tells the checker why. It is built only if used."""

    label: str
    build: Callable[[], Row]

    @cached_property
    def row(self) -> Row:
        return self.build()


@dataclass(eq=False)
class Assumption:
    row: Row


@dataclass(eq=False)
class Cases:
    """The row follows under an assumption and under its negation. Each pair is a step and what it assumes."""

    row: Row
    first: tuple["Step", Assumption]
    second: tuple["Step", Assumption]


@dataclass(eq=False)
class Sum:
    """The row follows from a weighted sum of rows, divided by `divisor` and rounded.

    Weights are not negative, and apply to each row turned to say "at least". The steps in `fixed` say that
    some columns are zero.
    """

    row: Row
    weights: Sequence[tuple["Step", float]]
    fixed: Sequence["Step"]
    divisor: float = 1.0


Step = Premise | Assumption | Cases | Sum


class Exact(NamedTuple):
    """Integer multipliers. They sum the rows to `divisor` times a step's left-hand side, and to `side`."""

    steps: dict[Step, int]
    choices: list[int]  # of each row that says "exactly one of these columns"
    bounds: NDArray  # of each row that says "this column is not negative"
    divisor: int
    side: int


def _at_precision(step: Sum, first: Indices, precision: int) -> Exact | None:
    """Round the weights at this precision, and make up the error with the "exactly one" and bound rows.

    Returns None if the rounded sum no longer implies the step's row.
    """
    target, divisor = step.row, max(round(step.divisor * precision), 1)
    weights: dict[Step, int] = {}
    for each, weight in step.weights:
        weights[each] = weights.get(each, 0) + round(weight * precision) * each.row.sense
    rows = [(target, divisor * target.sense), *((each.row, -weight) for each, weight in weights.items())]
    reach = sum(abs(weight) * int(np.abs(row.coefficients).max(initial=1)) for row, weight in rows)
    missing = np.zeros(first[-1], dtype=np.int64 if reach * len(first) < INT64_ROOM else object)
    for row, weight in rows:
        missing[row.columns] += weight * row.coefficients.astype(missing.dtype)
    alive = np.ones(len(missing), dtype=bool)
    for each in step.fixed:
        alive[each.row.columns] = False
    # Each variable's row takes as much as its free columns allow, as in the simplex's own bound.
    choices = np.minimum.reduceat(np.where(alive, missing, missing.max()), first[:-1]).tolist()
    side = sum(choices) + sum(weight * each.row.side for each, weight in weights.items())
    shortfall = divisor * (target.sense * target.side - 1) + 1 - side
    if shortfall > 0:
        has_column = np.logical_or.reduceat(alive, first[:-1])
        if has_column.all():
            return None
        choices[has_column.argmin()] += shortfall
        side += shortfall
    missing -= np.array(choices, dtype=missing.dtype).repeat(np.diff(first))
    for each in step.fixed:
        if (deficit := int(missing[each.row.columns].min(initial=0))) < 0:
            missing[each.row.columns] -= deficit
            weights[each] = weights.get(each, 0) + deficit
    return Exact(
        {each: weight for each, weight in weights.items() if weight}, choices, missing, divisor, side
    )


def exact(step: Sum, first: Indices) -> Exact:
    """Find exact multipliers for a step. `first` gives each variable's first column, and one past the end."""
    for precision in PRECISIONS:
        if found := _at_precision(step, first, precision):
            return found
    raise SolverError("A step of branch and cut does not hold in exact arithmetic, so there is no proof.")
