"""The default test where categories may interact: a test within strata, backed by one of main effects."""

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
    """Tests within each stratum of the conditioning set, and also by main effects where that is valid.

    Each conditioning column splits the rows further, so a stratified test soon loses power. A test of main
    effects does not. It is valid if x or y depends on at most one column of the set, since then no
    interaction among them can be missed.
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
    def _associated(self) -> NDArray[np.bool_]:
        """`[a, b]`: whether the two are marginally dependent. A last, false column serves the padding."""
        size = len(self.names)
        x, y = np.triu_indices(size, 1)
        associated = np.zeros((size, size + 1), dtype=bool)
        associated[x, y] = associated[y, x] = self._main_effects(x, y, np.empty((len(x), 0))).log_bayes > 0
        return associated

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        for test in self._full:
            test.bayes = self.bayes
        # 1. Average the stratified test over the imputations, and discount it by the share that is recorded.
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
            # With rare categories, the Bayes factor gives too many false links, so the G² statistic caps it.
            np.fmin(log_bayes, statistic / 2 - cost, out=log_bayes, where=log_bayes > 0)
        # 2. Unless the dependence is already clear, also try main effects where they are valid.
        associates = np.minimum(*(self._associated[end[:, None], given].sum(axis=1) for end in (x, y)))
        is_clear = log_bayes >= cost if self.bayes else log_p <= -2 * cost
        at = np.flatnonzero((associates <= 1) & ~is_clear)
        if len(at):
            simple = self._main_effects.run(x[at], y[at], as_sets(given[at]))
            # A Bonferroni correction for the two tests.
            log_p[at] = np.minimum(np.fmin(log_p[at], simple.log_p) + np.log(2), 0)
            log_bayes[at] = np.maximum(np.where(informative[at], log_bayes[at], -np.inf), simple.log_bayes)
        return outcomes
