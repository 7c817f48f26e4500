"""The conditional-Gaussian score of mixed data: Andrews, Ramsey and Cooper (2018).

A set of columns has a joint score: a multinomial over its categorical members, and in each of their strata a
Gaussian over its continuous ones. A family scores as the set of child and parents less the set of parents.
Every special case below is a rule about a set, never about a child, so equivalent DAGs tie.
"""

import math
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import jit, stopped
from satcausal.evidence.counting import Counts, Sets, as_sets
from satcausal.evidence.gaussian import SINGULAR, factorise
from satcausal.evidence.scores.continuous import LOG_2_PI_E
from satcausal.evidence.scores.discrete import Likelihood, configurations
from satcausal.evidence.scores.local import Batch, LocalScore, Scores
from satcausal.evidence.scores.threads import on_all_cores

# Below this log-determinant of the correlations, the order of elimination could show in the result.
NEARLY_SINGULAR = math.log(1e-6)
Categories = tuple[int, ...]


class Strata(NamedTuple):
    """The moments of some continuous columns within each joint value of some categorical ones."""

    correlations: NDArray[np.float64]
    variances: NDArray[np.float64]
    floors: NDArray[np.float64]  # per column: its variance where it is fitted exactly


@jit
def _correlations(values: NDArray, cell: NDArray, sizes: NDArray) -> tuple[NDArray, NDArray]:
    """Per stratum, the correlation matrix and the variances."""
    width = values.shape[1]
    means, products = np.zeros((len(sizes), width)), np.zeros((len(sizes), width, width))
    seen, step = np.zeros(len(sizes)), np.zeros(width)
    for row in range(len(values)):  # Welford's update leaves a constant column exactly zero
        stratum = cell[row]
        seen[stratum] += 1
        share = 1 / seen[stratum]
        for a in range(width):
            step[a] = values[row, a] - means[stratum, a]
            means[stratum, a] += step[a] * share
            for b in range(a + 1):
                products[stratum, a, b] += step[a] * step[b] * (1 - share)
    variances = np.zeros((len(sizes), width))
    for stratum in range(len(sizes)):
        for a in range(width):
            variances[stratum, a] = products[stratum, a, a] / sizes[stratum]
            step[a] = 1 / math.sqrt(products[stratum, a, a]) if products[stratum, a, a] > 0 else 0.0
            products[stratum, a, a] = 1.0
            for b in range(a):
                products[stratum, a, b] *= step[a] * step[b]
                products[stratum, b, a] = products[stratum, a, b]
    return products, variances


@jit
def _in_column_order(strata: Strata, stratum: int, members: NDArray, added: int) -> float:
    """The log-determinant of a set's covariance, with the floor for a column that earlier ones determine."""
    columns, size = np.zeros(len(members) + 1, np.int64), 0
    for column in range(len(strata.floors)):
        chosen = column == added
        for member in members:
            chosen |= column == member
        if chosen:
            columns[size] = column
            size += 1
    factor, total = np.zeros((size, size)), 0.0
    for a in range(size):
        for b in range(a + 1):
            left = strata.correlations[stratum, columns[a], columns[b]]
            for earlier in range(b):
                left -= factor[a, earlier] * factor[b, earlier]
            if b < a:
                factor[a, b] = left / factor[b, b] if factor[b, b] else 0.0
            elif left > SINGULAR:
                factor[a, a] = math.sqrt(left)
        variance = strata.variances[stratum, columns[a]] * factor[a, a] ** 2
        total += math.log(variance if variance > 0 else strata.floors[columns[a]])
    return total


@jit
def _log_determinants(
    strata: Strata, weights: NDArray, sets: Sets, added: NDArray, wanted: NDArray, stop: StopFlag
) -> NDArray:
    """`[s, a]`: the strata's weighted log-determinants of set s with column `added[a]`, or alone for -1."""
    width = len(strata.floors)
    total, determinants, logs = np.zeros(wanted.shape), np.zeros(len(sets)), np.zeros(width)
    left = np.zeros((len(sets) if added[0] >= 0 else 0, width))
    for stratum in range(len(weights)):
        if stopped(stop) or not weights[stratum]:
            continue
        factorise(strata.correlations[stratum], sets, determinants, left)
        for column in range(width):
            variance = strata.variances[stratum, column]
            logs[column] = math.log(variance if variance > 0 else strata.floors[column])
        for index in range(len(sets)):
            scale = 0.0
            for j in range(sets.shape[1]):
                scale += logs[sets[index, j]]
            for at in range(len(added)):
                if not wanted[index, at]:
                    continue
                column, value = added[at], determinants[index]
                if column >= 0:
                    value += math.log(max(left[index, column], SINGULAR))
                if value < NEARLY_SINGULAR:
                    value = _in_column_order(strata, stratum, sets[index], column)
                else:
                    value += scale + (logs[column] if column >= 0 else 0.0)
                total[index, at] += weights[stratum] * value
    return total


class _Gaussians(NamedTuple):
    """One stratification of the rows, ready to score sets of the continuous columns `used`."""

    strata: Strata
    sizes: NDArray[np.int64]
    used: NDArray[np.intp]
    cost: float  # of one parameter in every stratum


class _Mixed(LocalScore):
    """The Gaussian part of a set's score, which is kept finite in two ways.

    Rows of a stratum with no more rows than the set has continuous columns count as they do in one Gaussian
    on all rows. A column fitted exactly in a stratum gets the variance of rounding to its finest step; of
    columns that determine each other, that is the coarsest.

    There is no ceiling: a narrow stratum can repay any penalty, whatever the type of the child.
    """

    def __init__(
        self,
        values: NDArray,
        counts: Counts,
        continuous: NDArray[np.bool_],
        exclusive: NDArray[np.bool_],
        penalty: float,
    ) -> None:
        self.counts, self.continuous, self.exclusive, self.penalty = counts, continuous, exclusive, penalty
        values = values[:, continuous]
        steps, variances = np.diff(np.sort(values, axis=0), axis=0), values.var(axis=0)
        finest = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
        floors = np.where(finest < np.inf, np.maximum(finest**2 / 12, SINGULAR * variances), 1.0)
        order = np.argsort(-variances / floors, kind="stable")
        self.values, self.floors = np.ascontiguousarray(values[:, order]), floors[order]
        self.place = np.full(len(continuous), -1)  # of each column in `values`
        self.place[continuous] = np.argsort(order)

    def _groups(self, batch: Batch) -> list[tuple[Categories, NDArray[np.intp], NDArray]]:
        """The wanted sets by their categorical members: those, the sets' positions, and the other members."""
        chosen = np.flatnonzero(batch.wanted.any(axis=1))
        keys = np.sort(np.where(self.continuous[batch.sets[chosen]], -1, batch.sets[chosen]), axis=1)
        order = np.lexsort([chosen, *keys.T])
        cuts, groups = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1, []
        for alike in np.split(order, cuts) if len(order) else []:
            key, places = keys[alike[0]], self.place[batch.sets[chosen[alike]]]
            others = places[places >= 0].reshape(len(alike), -1)
            groups.append((tuple(key[key >= 0].tolist()), chosen[alike], others))
        return groups

    def _stratified(self, categories: Categories, columns: NDArray) -> _Gaussians:
        cell, _ = self.counts.cells(categories)
        sizes, used = np.bincount(cell), np.unique(columns)
        values = self.values if len(used) == len(self.floors) else self.values.take(used, axis=1)
        cells = configurations(self.counts.levels, self.exclusive, as_sets([categories]))[0]
        strata = Strata(*_correlations(values, cell, sizes), self.floors[used])
        return _Gaussians(strata, sizes, used, self.penalty * cells)

    @cached_property
    def _pooled(self) -> Strata:
        return self._stratified((), np.arange(len(self.floors))).strata

    def _joint(
        self, within: _Gaussians, sets: NDArray, added: NDArray, wanted: NDArray[np.bool_], stop: StopFlag
    ) -> Scores:
        """`[s, a]`: the penalised log-likelihood of set s with column `added[a]`, or alone for -1."""
        size = sets.shape[1] + int(added[0] >= 0)
        weights = np.where(within.sizes > size, within.sizes, 0)
        renamed = np.searchsorted(within.used, sets), np.where(added < 0, -1, within.used.searchsorted(added))
        logs = _log_determinants(within.strata, weights, as_sets(renamed[0]), renamed[1], wanted, stop)
        if sparse_rows := self.counts.rows - weights.sum():
            logs += _log_determinants(
                self._pooled, np.array([sparse_rows]), as_sets(sets), added, wanted, stop
            )
        return -(logs + size * self.counts.rows * LOG_2_PI_E) / 2 - within.cost * size * (size + 3) / 2

    def _alone(self, within: _Gaussians, sets: NDArray, stop: StopFlag) -> Scores:
        return self._joint(within, sets, np.array([-1]), np.ones((len(sets), 1), bool), stop)

    def work(self, parents: int) -> float:
        """A pass over the rows for each all-categorical set, and a logarithm per stratum for each family."""
        share, width = 1 - self.continuous.mean(), len(self.floors)
        strata = min(float(self.counts.levels.mean()) ** min(parents, 40), self.counts.rows / 3)
        per_pass = 100_000 + self.counts.rows * (5 * parents + width**2 / 2)
        return float(40 + 15 * strata + min(1, 3 * share**parents) * per_pass / width)


class ConditionalGaussian(_Mixed):
    """A continuous child: one regression on the continuous parents in each stratum of the others."""

    def scores(self, batch: Batch) -> Scores:
        scores, children = np.full(batch.wanted.shape, -np.inf), self.place[batch.children]

        def fill(group: tuple[Categories, NDArray[np.intp], NDArray]) -> None:
            categories, rows, sets = group
            if batch.stop[0] or (batch.sets.size and self.counts.rows < sets.shape[1] + 2):
                return
            within = self._stratified(categories, np.append(children, sets))
            scores[rows] = self._joint(within, sets, children, batch.wanted[rows], batch.stop)
            if sets.size:
                scores[rows] -= self._alone(within, sets, batch.stop)

        on_all_cores(fill, self._groups(batch))
        return scores


class Discriminant(_Mixed):
    """A categorical child: its multinomial score, plus what splitting by it gains its continuous parents."""

    @cached_property
    def _multinomial(self) -> Likelihood:
        return Likelihood(self.counts, self.exclusive, self.penalty)

    def scores(self, batch: Batch) -> Scores:
        scores = self._multinomial.scores(batch)  # a continuous parent has one level there
        # Per stratification: the rows and columns of `scores`, the continuous sets, and the sign of the term.
        terms: dict[Categories, list[tuple[NDArray[np.intp], slice, NDArray, int]]] = defaultdict(list)
        for categories, rows, sets in self._groups(batch):
            if sets.shape[1] >= self.counts.rows:
                scores[rows] = -np.inf
            elif sets.size and not batch.stop[0]:
                terms[categories].append((rows, slice(None), sets, -1))
                for at in np.flatnonzero(batch.wanted[rows].any(axis=0)).tolist():
                    split = tuple(sorted([*categories, int(batch.children[at])]))
                    terms[split].append((rows, slice(at, at + 1), sets, 1))

        def values(categories: Categories) -> list[Scores]:
            if batch.stop[0]:
                return []
            parts = [sets for _, _, sets, _ in terms[categories]]
            within = self._stratified(categories, np.concatenate(parts, axis=None))
            return [self._alone(within, sets, batch.stop) for sets in parts]

        for parts, found in zip(terms.values(), on_all_cores(values, list(terms)), strict=True):
            for (rows, columns, _, sign), value in zip(parts, found, strict=not batch.stop[0]):
                scores[rows, columns] += sign * value
        return scores

    def work(self, parents: int) -> float:
        return super().work(parents) + self._multinomial.work(parents)
