"""The default test where strata matter: a model for each, with main effects as the simplest alternative."""

from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from satcausal.data.table import Table
from satcausal.evidence.counting import Sets, as_sets
from satcausal.evidence.independence.base import Columns, IndependenceTest, Outcomes
from satcausal.evidence.independence.contingency import ContingencyTest
from satcausal.evidence.independence.main_effects import MainEffectsTest
from satcausal.evidence.independence.mixed import ConditionalGaussianTest
from satcausal.evidence.independence.tails import log_chi2_tail
from satcausal.evidence.reading import costs
from satcausal.evidence.reading.hot_deck import imputations, recorded_shares
from satcausal.evidence.reading.sample import ReadTable


class FullTablesTest(IndependenceTest):
    """Every further conditioning column splits the rows, until no table can show an effect.

    Main effects lose no rows, and are a sound test where one of the pair is tied to at most one of the set.
    """

    def __init__(self, table: Table) -> None:
        self.names, self._table = table.names, cast(ReadTable, table)
        self._full: list[IndependenceTest] = (
            [ContingencyTest(each, adjusted=True) for each in imputations(table)]
            if table.is_categorical
            else [ConditionalGaussianTest(table)]
        )
        self._recorded = recorded_shares(table)

    @cached_property
    def _main_effects(self) -> MainEffectsTest:
        return MainEffectsTest(self._table, straight=True)

    @property
    def detectable(self) -> NDArray[np.float64]:
        return self._main_effects.detectable

    @cached_property
    def _tied(self) -> NDArray[np.bool_]:
        """`[a, b]`, with a last column for the padding: dependent, given nothing."""
        size = len(self.names)
        x, y = np.triu_indices(size, 1)
        tied = np.zeros((size, size + 1), dtype=bool)
        tied[x, y] = tied[y, x] = self._main_effects(x, y, np.empty((len(x), 0))).log_bayes > 0
        return tied

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        for test in self._full:
            test.bayes = self.bayes
        table, recorded = self._table, self._recorded[x, y]
        outcomes = Outcomes(*np.mean([test.run(x, y, given) for test in self._full], axis=0))
        statistic, df, log_p, log_bayes = outcomes
        cost, informative = float(costs.link_cost(table.rows, level=table.level)), log_bayes != 0
        if (tested := ~np.isnan(log_p) & (recorded < 1)).any():
            log_p[tested] = log_chi2_tail((df + (statistic - df) * recorded)[tested], df[tested])
        if self.bayes:
            log_bayes[informative] = np.maximum(
                (log_bayes * recorded)[informative] - (cost - np.log(table.rows) / 2), -cost
            )
            # Among rare categories, a Bayes factor passes chance more often than the likelihood ratio allows.
            np.fmin(log_bayes, statistic / 2 - cost, out=log_bayes, where=log_bayes > 0)
        ties = np.minimum(*(self._tied[end[:, None], given].sum(axis=1) for end in (x, y)))
        is_plain = log_bayes >= cost if self.bayes else log_p <= -2 * cost
        at = np.flatnonzero((ties <= 1) & ~is_plain)
        if len(at):
            simple = self._main_effects.run(x[at], y[at], as_sets(given[at]))
            # Two tries at one dependence share its level.
            log_p[at] = np.minimum(np.fmin(log_p[at], simple.log_p) + np.log(2), 0)
            log_bayes[at] = np.maximum(np.where(informative[at], log_bayes[at], -np.inf), simple.log_bayes)
        return outcomes
