"""Tests of a child against every other variable, given its parents. They show how well a graph fits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from satcausal.arrays import Flags, Floats
from satcausal.data.table import Table
from satcausal.evidence.base import LinkStatistics
from satcausal.evidence.reading.sample import Sample
from satcausal.evidence.scores.experiments import regimes, rows_of
from satcausal.evidence.scores.local import Batch, LocalScore


class LikelihoodRatios:
    """Likelihood-ratio tests: twice what a link adds to a regression's score before the link's cost."""

    def __init__(self, by_child: Mapping[int, tuple[LocalScore, Sample]], penalty: float) -> None:
        self._by_child, self._penalty = by_child, penalty

    def __call__(self, child: int, parents: Sequence[int], others: Sequence[int]) -> LinkStatistics | None:
        if child not in self._by_child:
            return None
        local, sample = self._by_child[child]

        def scores(sets: list[list[int]]) -> Floats:
            return local.scores(Batch.of(np.sort(sets), [child]))[:, 0]

        own, gains = scores([list(parents)]), [np.empty(0)]
        if parents:
            gains.append(own - scores([[each for each in parents if each != left] for left in parents]))
        if others:
            gains.append(scores([[*parents, added] for added in others]) - own)
        tested, shape = [*parents, *others], (len(sample.sizes),) * 2
        critical, rows = (np.broadcast_to(each, shape)[tested, child] for each in sample.bar)
        statistic = 2 * np.concatenate(gains) * rows / sample.typical_rows + self._penalty * critical
        return LinkStatistics(statistic, sample.sizes[tested] * sample.sizes[child], rows)


class StratifiedTests:
    """The Cochran-Mantel-Haenszel test of each column's commonest category against the rest.

    Unlike a likelihood ratio, it keeps its level however few rows each configuration of the parents has.
    """

    def __init__(self, table: Table) -> None:
        self._table = table

    def __call__(self, child: int, parents: Sequence[int], others: Sequence[int]) -> LinkStatistics | None:
        table = self._table
        if not (found := regimes(table, child)) or child in table.past or table.values is None:
            return None
        rows = rows_of(table, found[0])
        values = table.values if rows is None else table.values[rows]
        tests = [
            _stratified(values, child, [each for each in parents if each != left], [left]) for left in parents
        ]
        statistic, count = (
            np.array([*chain(*tests), *_stratified(values, child, parents, others)]).reshape(-1, 2).T
        )
        return LinkStatistics(statistic, np.ones(len(statistic)), count)


def _in_commonest(codes: Floats) -> Flags:
    return np.asarray(codes == np.bincount(codes.astype(int), minlength=1).argmax())


def _stratified(
    values: Floats, child: int, given: Sequence[int], others: Sequence[int]
) -> Iterator[tuple[float, int]]:
    """Per other variable, the statistic and its number of complete rows. It is NaN if no stratum varies."""
    complete = np.flatnonzero(~np.isnan(values[:, [child, *given]]).any(axis=1))
    strata = np.unique(values[complete][:, list(given)], axis=0, return_inverse=True)[1]
    outcomes = _in_commonest(values[complete, child])
    for other in others:
        is_recorded = ~np.isnan(column := values[complete, other])
        stratum, outcome, exposed = (
            strata[is_recorded],
            outcomes[is_recorded],
            _in_commonest(column[is_recorded]),
        )
        sizes, cases, counts = (np.bincount(stratum, each) for each in (None, outcome, exposed))
        rates = cases / np.maximum(sizes, 1)
        variance = (rates * (1 - rates)) @ (counts * (sizes - counts) / np.maximum(sizes - 1, 1))
        excess = np.count_nonzero(outcome & exposed) - rates @ counts
        yield float(excess**2 / variance) if variance else math.nan, len(stratum)
