"""The batch interface that every independence test has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets, as_sets, groups
from satcausal.evidence.independence.tails import fisher_combination
from satcausal.evidence.terms.gains import TermGains

Columns = NDArray[np.int32]
MIN_ROWS = 5  # a test with fewer rows gives no evidence: Fisher's z has only n - 3 degrees of freedom


class Outcomes(NamedTuple):
    """One entry per test. A test with no evidence has `log_p` NaN and `log_bayes` 0."""

    statistic: Floats
    df: Floats
    log_p: Floats
    log_bayes: Floats  # in nats; positive for dependence

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.full(count, np.nan), np.zeros(count), np.full(count, np.nan), np.zeros(count))

    def put(self, positions: NDArray | slice | int, outcomes: tuple) -> None:
        """Write a value, or an array of values, of each field at these positions."""
        for mine, theirs in zip(self, outcomes, strict=True):
            mine[positions] = theirs

    def only(self, informative: NDArray[np.bool_]) -> Self:
        """Mark the tests that are not `informative` as giving no evidence, in place."""
        if not informative.all():
            self.put(~informative, (np.nan, 0.0, np.nan, 0.0))
        return self


class IndependenceTest(ABC):
    """A test bound to its data. Call it on a batch; the larger the batch, the more work is shared."""

    affordable = 70_000  # the most tests of one sample that are run by default: all 67,584 on 12 variables
    cheap = False  # whether a test needs no pass over the rows
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()
    bayes = True  # if False, a test may save time by leaving `log_bayes` at 0
    gains: TermGains | None = None  # the test's nonlinear terms, if it has any
    unused_rows = 0  # left out because the terms of all the rows would not fit in memory

    def __call__(self, x: ArrayLike, y: ArrayLike, given: ArrayLike) -> Outcomes:
        """Test `x[i]` against `y[i]` given the row `given[i]`, which is padded on the right with -1.

        All are positions in `names`. They are trusted: in range, and distinct within a test.
        """
        first = as_sets(x)
        if not len(first):
            return Outcomes.empty(0)
        return self.run(first, as_sets(y), as_sets(given).reshape(len(first), -1))

    @abstractmethod
    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        """The work of `__call__`, on a batch that is not empty and has the kernels' layout."""

    @property
    def detectable(self) -> Floats | None:
        """Per pair, or for all: the smallest partial correlation that the test has power to detect."""
        return None

    def joined(self, tests: Sequence["IndependenceTest"], outcomes: Sequence[Outcomes]) -> Outcomes:
        """Combine tests of independent samples: Bayes factors multiply, and p-values use Fisher's method."""
        log_p = fisher_combination(np.array([each.log_p for each in outcomes]))
        log_bayes = np.sum([each.log_bayes for each in outcomes], axis=0)
        return Outcomes.empty(len(log_p))._replace(log_p=log_p, log_bayes=log_bayes)


class WithinEnvironments(IndependenceTest):
    """Tests that an independence holds within each of several samples."""

    def __init__(self, parts: Sequence[IndependenceTest]) -> None:
        self.names, self._parts = parts[0].names, parts

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        return self._parts[0].joined(self._parts, [part.run(x, y, given) for part in self._parts])


class GivenThePast(IndependenceTest):
    """Every test also conditions on the other lagged columns, whose links with each other are not modelled.

    Callers may know only some `columns` of the inner test, and count positions among those.
    """

    def __init__(self, inner: IndependenceTest, past: frozenset[int], columns: Sequence[int]) -> None:
        self.names, self._inner = tuple(inner.names[at] for at in columns), inner
        self._past, self._columns = np.array(sorted(past)), np.array([*columns, -1])

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        x, y, given = self._columns[x], self._columns[y], self._columns[given]
        past = np.where((self._past == x[:, None]) | (self._past == y[:, None]), -1, self._past)
        both = np.hstack([past, np.where(np.isin(given, self._past), -1, given)])
        outcomes = self._inner(x, y, -np.sort(-both, axis=1))
        outcomes.put(np.isin(x, self._past) & np.isin(y, self._past), (0.0, 0.0, 0.0, 0.0))
        return outcomes


class Recipe(NamedTuple):
    """How to make an independence test from a table."""

    title: str
    build: Callable[[Table], IndependenceTest]
    prepare: Callable[[Table, str], Table] = lambda table, _method: table  # converts or refuses columns
    takes_missing_values: bool = False  # `build` itself makes use of rows with missing values


def chosen_members(sets: NDArray, chosen: NDArray[np.bool_]) -> Sets:
    """Each set's `chosen` columns, in descending order so that the padding comes last."""
    return as_sets(-np.sort(np.where(np.append(chosen, False)[sets], -sets, 1), axis=1))


def renumber(used: NDArray, *batches: NDArray) -> list[NDArray[np.int32]]:
    """Columns as their positions in the sorted array `used`."""
    return [as_sets(np.where(batch < 0, -1, np.searchsorted(used, batch))) for batch in batches]


def sub_table(table: Table, rows: NDArray[np.intp], columns: NDArray) -> Table:
    """These rows and columns, as one sample."""
    sample = replace(table, constant=frozenset(), environments=())
    if not np.array_equal(columns, np.arange(len(table.names))):
        sample = sample.with_columns(columns.tolist())
    return sample if np.array_equal(rows, np.arange(table.rows)) else sample.with_rows(rows)


class TestwiseDeletion(IndependenceTest):
    """Runs each test on the rows that are complete for it. Tests that lose the same rows run together."""

    __test__ = False  # not for pytest to collect

    def __init__(self, table: Table, build: Callable[[Table], IndependenceTest]) -> None:
        assert table.values is not None
        self.names, self._table, self._build = table.names, table, build
        self._missing = np.isnan(table.values.T)
        self._is_incomplete = np.asarray(self._missing.any(axis=1))

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        outcomes, involved = Outcomes.empty(len(x)), np.column_stack([x, y, given])
        for incomplete, at in groups(chosen_members(involved, self._is_incomplete)):
            rows = np.flatnonzero(~self._missing[incomplete[incomplete >= 0]].any(axis=0))
            if len(rows) >= MIN_ROWS:
                used = np.setdiff1d(involved[at], [-1])
                test = self._build(sub_table(self._table, rows, used))
                test.bayes = self.bayes
                outcomes.put(at, test.run(*renumber(used, x[at], y[at], given[at])))
        return outcomes
