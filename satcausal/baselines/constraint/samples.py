"""Runs a constraint-based method's test on its data, and reads directions from experiments.

Environments are never pooled: a mixture of them shows dependences that none of them has.
"""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.baselines.constraint.separators import Separators
from satcausal.budget import Budget
from satcausal.data.table import Environment, Table
from satcausal.errors import InputError
from satcausal.evidence.basis import Basis
from satcausal.evidence.independence.base import (
    MIN_ROWS,
    GivenThePast,
    IndependenceTest,
    Recipe,
    WithinEnvironments,
    sub_table,
)
from satcausal.evidence.independence.catalogue import TestOption, basis_of, bind, choose_test, make_test
from satcausal.evidence.independence.plan import two_sample_recipe, with_indicator
from satcausal.evidence.reading.sample import ReadTable
from satcausal.graphs.graph import Graph, Matrix

USUAL_ALPHA = 0.05  # the conventional level; a table's reading may set a lower one


class Samples:
    """A table, or a graph as oracle, together with its independence test."""

    def __init__(self, source: Table | Graph, test: TestOption, hidden: Collection[str] = ()) -> None:
        self.environments: list[Environment] = []
        self.basis: Basis | None = None
        self._alpha, self._past = USUAL_ALPHA, source.past if isinstance(source, Table) else frozenset()
        if isinstance(source, Graph) or hidden:
            self._parts, self.title, self.notes = [make_test(source, test, hidden=hidden)], "oracle", []
            return
        self._table, self._recipe = choose_test(source, test)
        self.title, self.notes = self._recipe.title, list(self._table.notes)
        self.environments = [each for each in self._table.environments if len(each.rows) >= MIN_ROWS]
        if isinstance(self._table, ReadTable):
            self._alpha = min(USUAL_ALPHA, self._table.level)
        if source.environments and not self.environments:
            raise InputError(
                f"No environment has the {MIN_ROWS} rows that a test needs. Merge some, or use gies."
            )
        self._parts = [_bound(self._rows(each.rows), self._recipe) for each in self.environments]
        self._parts = self._parts or [_bound(self._table, self._recipe)]
        self.basis = basis_of(source, self._table, self._parts)
        if len(self._parts) > 1:
            self.notes.append("The tests were run within each environment and then combined.")

    def _rows(self, rows: NDArray[np.intp]) -> Table:
        return sub_table(self._table, rows, np.arange(len(self._table.names)))

    def separators(
        self, alpha: float | None, max_conditioning: int | str | None, budget: Budget
    ) -> Separators:
        first = self._parts[0]
        test = first if len(self._parts) == 1 else WithinEnvironments(self._parts)
        if self._past:
            test = GivenThePast(test, self._past, range(len(test.names)))
        return Separators(test, self._alpha if alpha is None else alpha, max_conditioning, first, budget)

    def report(self, separators: Separators) -> list[str]:
        ran = f"Ran {separators.tests:,} {self.title} tests at level {math.exp(separators.level):.2g}."
        return [*self.notes, ran, *separators.notes]

    def experiments(self, linked: Matrix, level: float) -> tuple[Matrix, Matrix]:
        """Two matrices over linked pairs: intervening on a changes b, and it leaves b unchanged.

        Pairs on which the experiments disagree are in neither. `level` is the log of the significance level.
        """
        causes, no_effect = np.zeros((2, *linked.shape), dtype=bool)
        plain = [e for e in self.environments if e.targets_known and not e.intervened and not e.changed]
        baseline = max(plain, key=lambda each: len(each.rows)).rows if plain else None
        for environment, test in zip(self.environments, self._parts, strict=False):
            acted_on = sorted(environment.intervened | environment.changed)
            for target in acted_on if environment.targets_known else ():
                others = np.setdiff1d(np.flatnonzero(linked[target]), acted_on)
                log_p = np.full(len(others), np.nan)
                if target in environment.intervened:
                    log_p = _marginals(test, target, others)
                causes[target, others] |= log_p <= level
                if baseline is None or (log_p <= level).all():
                    continue
                # Indirect evidence must be clear: p at most the square of the level.
                visible = self._at_equal_power(baseline, environment.rows, target, others) <= 2 * level
                no_effect[target, others] |= (log_p > level) & visible
                if len(acted_on) == 1:
                    causes[target, others] |= self._shifts(baseline, environment.rows, others) <= 2 * level
        return causes & ~no_effect & ~causes.T, no_effect & ~causes

    def _at_equal_power(self, baseline: NDArray, rows: NDArray, target: int, others: NDArray) -> Floats:
        """The log p-values of dependence on the target in the baseline, at the experiment's power.

        The baseline is cut to the number of rows that carries as much of the target's variance.
        """
        assert self._table.values is not None
        acted, plain = (np.ma.masked_invalid(self._table.values[at, target]).var() for at in (rows, baseline))
        count = int(len(rows) * min(acted / plain, 1)) if acted and plain else 0
        if count < MIN_ROWS:
            return np.full(len(others), np.nan)
        return _marginals(_bound(self._rows(baseline[:count]), self._recipe), target, others)

    def _shifts(self, baseline: NDArray[np.intp], rows: NDArray[np.intp], columns: NDArray) -> Floats:
        """The log p-value of a two-sample test of each column, between the baseline and these rows."""
        both = with_indicator(self._rows(np.concatenate([baseline, rows])), "", len(baseline))
        return _marginals(_bound(both, two_sample_recipe(self._recipe, both)), len(both.names) - 1, columns)


def _bound(table: Table, recipe: Recipe) -> IndependenceTest:
    """Set up the test on a table, to give p-values rather than Bayes factors."""
    test = bind(table, recipe)
    test.bayes = False
    return test


def _marginals(test: IndependenceTest, column: int, others: NDArray) -> Floats:
    """The log p-value of the marginal independence of `column` and each of the others."""
    return test(np.full(len(others), column), others, np.empty((len(others), 0))).log_p
