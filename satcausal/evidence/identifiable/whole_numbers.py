"""Additive noise among whole numbers (Peters, Janzing and Schölkopf 2011).

Each joint value of the parents shifts one noise distribution, along the integers or around a cycle. That must
beat two rivals that favour no direction: a free table, and a trend between the grades.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, xlogy

from satcausal.arrays import Floats
from satcausal.data.columns import FEW_VALUES, few_values
from satcausal.data.table import Table
from satcausal.evidence.identifiable.mechanisms import Rows, single
from satcausal.evidence.identifiable.nonlinear import Smooth
from satcausal.evidence.scores.local import Batch, Scores

MOST_VALUES = 64  # with more, smooth curves fit as well and cost far less
WIDEST = 1024  # steps from a column's lowest value to its highest
MOST_ROUNDS = 30
UNSEEN = 0.1  # the count granted to each noise value while shifts are chosen
SETTLED = 1e-10  # nats
Integers = NDArray[np.int64]


class _Column(NamedTuple):
    levels: Integers  # per row, the position of its value in `steps`
    steps: Integers  # the values that occur, counted from the lowest in their greatest common step

    @classmethod
    def of(cls, values: Floats) -> "_Column | None":
        distinct = few_values(values, MOST_VALUES)
        if distinct is None or (distinct % 1).any() or np.ptp(distinct) > 2**53:
            return None
        steps = (distinct - distinct[0]).astype(np.int64)
        steps //= max(np.gcd.reduce(steps), 1)
        return cls(distinct.searchsorted(values), steps) if steps[-1] < WIDEST else None


def _log_likelihood(counts: NDArray) -> float:
    """Of a distribution for each row of counts."""
    return float(xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)).sum())


def _aligned(counts: Integers, steps: Integers, cycle: int, shifts: Integers) -> tuple[Integers, Integers]:
    """From a first guess, the shift of each row of `counts`, and the counts of the noise that is left."""
    less_each_shift = (steps[:, None] - np.arange(cycle)) % cycle
    noise = np.bincount(less_each_shift.T[shifts].ravel(), counts.ravel(), cycle)
    for _ in range(MOST_ROUNDS):
        before, shifts = shifts, (counts @ np.log(noise + UNSEEN)[less_each_shift]).round(9).argmax(axis=1)
        if (shifts == before).all():
            break
        noise = np.bincount(less_each_shift.T[shifts].ravel(), counts.ravel(), cycle)
    return shifts, noise.astype(np.int64)


def _trend(counts: Integers, given: Floats, grades: Floats) -> float:
    """The log-likelihood when each level's log odds rise with its grade times a sum of the `given` grades."""
    sizes, levels = counts.sum(axis=1), len(grades)
    intercepts = np.broadcast_to(np.eye(levels)[:, 1:], (len(counts), levels, levels - 1))
    terms = np.concatenate([intercepts, grades[:, None] * given[:, None]], axis=2)  # [cell, level, weight]
    totals = counts.sum(axis=0)
    weights = np.append(np.log(totals[1:] / totals[0]), np.zeros(given.shape[1]))
    best, step = -math.inf, np.zeros_like(weights)
    for _ in range(2 * MOST_ROUNDS):
        log_chances = log_softmax(terms @ (weights + step), axis=1)
        if (value := float((counts * log_chances).sum())) < best:
            step /= 2
            continue
        best, weights, chances = value, weights + step, np.exp(log_chances)
        centred = (terms - chances[:, None] @ terms).reshape(counts.size, -1)
        gradient = counts.ravel() @ centred
        information = centred.T * (sizes[:, None] * chances).ravel() @ centred
        step = np.linalg.solve(information + 1e-9 * np.eye(len(step)), gradient)
        if gradient @ step < SETTLED:
            break
    return best


class _Family:
    """A child's counts for each joint value of its parents. Scores are log-likelihoods less penalties."""

    def __init__(self, child: _Column, parents: Sequence[_Column], penalty: float) -> None:
        self.child, self.parents, self.penalty = child, parents, penalty
        self.cell = np.zeros(len(child.levels), np.int64)
        for parent in parents:
            joint = self.cell * len(parent.steps) + parent.levels
            _, self.first_rows, self.cell = np.unique(joint, return_index=True, return_inverse=True)
        levels = len(child.steps)
        cells = np.bincount(self.cell * levels + child.levels, minlength=len(self.first_rows) * levels)
        self.counts = cells.reshape(-1, levels)
        self.free = penalty * (levels - 1)  # the price of one distribution of the child
        self.alone = _log_likelihood(self.counts.sum(axis=0)) - self.free

    def rival(self, grades: Floats, given: Floats) -> float:
        """`grades` and `given` are the normal scores of the child and the parents, by row."""
        table = _log_likelihood(self.counts) - self.free * math.prod(len(each.steps) for each in self.parents)
        by_level = np.bincount(self.child.levels, grades) / self.counts.sum(axis=0)
        trend = _trend(self.counts, given[self.first_rows], by_level)
        return max(table, trend - self.free - self.penalty * len(self.parents))

    def additive(self) -> tuple[float, Integers]:
        """The score and each row's noise. A shift costs the logarithm of the number that it could be."""
        steps, counts = self.child.steps, self.counts
        span, best = int(steps[-1]) + 1, (-math.inf, self.cell)
        means = np.rint(counts @ steps / counts.sum(axis=1)).astype(np.int64)
        for cycle in (2 * span, span):  # the longer cycle is never closed, so it stands for the integers
            for start in (means, steps[counts.argmax(axis=1)]):
                shifts, noise = _aligned(counts, steps, cycle, start)
                price = self.penalty * (np.count_nonzero(noise) - 1) + (len(counts) - 1) * math.log(span)
                if (score := _log_likelihood(noise) - price) > best[0] + SETTLED:
                    best = score, (steps[self.child.levels] - shifts[self.cell] + cycle // 2) % cycle
        # Shifts are so cheap that chance would often pay for them, so each parent must also earn a link.
        earned = best[0] > self.alone + self.penalty * (len(self.parents) + 1)
        return best if earned else (-math.inf, best[1])


class WholeOrSmooth(Smooth):
    """`Smooth`, and for a family of whole numbers what its counts gain over the child's own."""

    def __init__(self, table: Table, rows: Rows) -> None:
        super().__init__(table, rows)
        assert table.values is not None
        values = table.values if rows is None else table.values[rows]
        self._columns = {at: column for at, own in enumerate(values.T) if (column := _Column.of(own))}
        self._whole = np.isin(np.arange(len(table.names)), list(self._columns))
        # A density overstates what a close fit says of a few values, so it is used only where it is needed.
        self._counted_only = np.zeros_like(self._whole)
        if self._whole.all():
            self._counted_only[:] = [2 < len(each.steps) <= FEW_VALUES for each in self._columns.values()]

    def _family(self, child: int, parents: Sequence[int]) -> _Family:
        return _Family(self._columns[child], [self._columns[at] for at in parents], self.penalty)

    def _counted(self, child: int, parents: Sequence[int]) -> float:
        family = self._family(child, parents)
        best = max(family.additive()[0], family.rival(self.ranked[:, child], self.ranked[:, parents]))
        return best - family.alone + float(self.linear.alone[child] + self.shapes_alone[child])

    def scores(self, batch: Batch) -> Scores:
        if not 0 < batch.sets.shape[1] <= self.linear.most_parents:
            return super().scores(batch)
        smooth = batch.wanted & ~self._counted_only[batch.children]
        scores = np.where(smooth, super().scores(batch._replace(wanted=smooth)), -np.inf)
        whole = batch.wanted & self._whole[batch.children]
        whole &= self._whole[batch.sets].all(axis=1, keepdims=True)
        for index, column in np.argwhere(whole):
            if batch.stop[0]:
                break
            counted = self._counted(int(batch.children[column]), sorted(batch.sets[index].tolist()))
            scores[index, column] = max(scores[index, column], counted)
        return scores

    def work(self, parents: int) -> float:
        counted = self._whole.mean() ** (parents + 1) * (1e6 + 1e3 * parents * self.rows)
        return super().work(parents) + float(counted)

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        if parents and self._whole[[child, *parents]].all():
            family = self._family(child, sorted(parents))
            score, noise = family.additive()
            gain = self.scores(single(child, parents))[0, 0] - self.scores(single(child, []))[0, 0]
            if score - family.alone > gain - 1e-6:
                return (noise - noise.mean()) / family.child.steps[family.child.levels].std()
        return super().residuals(child, parents)
