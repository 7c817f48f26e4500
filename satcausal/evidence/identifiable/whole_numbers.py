"""Additive noise models for integer columns (Peters, Janzing and Schölkopf 2011).

Each joint value of the parents shifts one noise distribution, along the integers or around a cycle. That must
beat two models that favour no direction: an unrestricted table, and an ordinal trend.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, xlogy

from satcausal.arrays import Floats, Integers
from satcausal.data.columns import FEW_VALUES, few_values
from satcausal.data.table import Table
from satcausal.evidence.identifiable.mechanisms import Rows, single
from satcausal.evidence.identifiable.nonlinear import Smooth
from satcausal.evidence.independence.features import TIE_DECIMALS
from satcausal.evidence.scores.local import Batch, Scores

MOST_VALUES = 64  # with more, smooth curves fit as well and cost far less
WIDEST = 1024  # steps from a column's lowest value to its highest; every shift among them is tried
LARGEST_EXACT = 2**53  # floats hold every integer up to here
MOST_ROUNDS, MOST_STEPS = 30, 60  # guards against endless alignment of shifts, and endless Newton steps
UNSEEN = 0.1  # a pseudo-count for each noise value, so that an unseen value rules out no shift
SETTLED = 1e-10  # nats; a smaller gain is rounding error
SAME_GAIN = 1e-6  # nats; two gains that differ by less come from the same fit
RIDGE = 1e-9  # keeps the information matrix invertible
WORK_PER_FAMILY, WORK_PER_VALUE = 1e6, 1e3  # rough nanoseconds: fixed, and for each parent in each row


class _Column(NamedTuple):
    levels: Integers  # per row, the position of its value in `steps`
    steps: Integers  # the distinct values, less the lowest, divided by their greatest common divisor

    @classmethod
    def of(cls, values: Floats) -> "_Column | None":
        """None unless the values are few integers in a narrow range."""
        distinct = few_values(values, MOST_VALUES)
        if distinct is None or (distinct % 1).any() or np.ptp(distinct) > LARGEST_EXACT:
            return None
        steps = (distinct - distinct[0]).astype(np.int64)
        steps //= max(np.gcd.reduce(steps), 1)
        return cls(distinct.searchsorted(values), steps) if steps[-1] < WIDEST else None


def _log_likelihood(counts: NDArray) -> float:
    """The maximised multinomial log-likelihood, with a distribution for each row of counts."""
    return float(xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)).sum())


def _aligned(counts: Integers, steps: Integers, cycle: int, shifts: Integers) -> tuple[Integers, Integers]:
    """The shift of each row of `counts`, and the counts of the noise. It refits each in turn from a guess."""
    less_each_shift = (steps[:, None] - np.arange(cycle)) % cycle
    noise = np.bincount(less_each_shift.T[shifts].ravel(), counts.ravel(), cycle)
    for _ in range(MOST_ROUNDS):
        fits = counts @ np.log(noise + UNSEEN)[less_each_shift]
        before, shifts = shifts, fits.round(TIE_DECIMALS).argmax(axis=1)
        if (shifts == before).all():
            break
        noise = np.bincount(less_each_shift.T[shifts].ravel(), counts.ravel(), cycle)
    return shifts, noise.astype(np.int64)


def _trend(counts: Integers, given: Floats, normal_scores: Floats) -> float:
    """The maximised log-likelihood of linear-by-linear association, by Newton's method with step halving.

    A level's log odds are its intercept, plus its normal score times a weighted sum of the `given` scores.
    """
    sizes, levels = counts.sum(axis=1), len(normal_scores)
    intercepts = np.broadcast_to(np.eye(levels)[:, 1:], (len(counts), levels, levels - 1))
    terms = np.concatenate(
        [intercepts, normal_scores[:, None] * given[:, None]], axis=2
    )  # [cell, level, weight]
    totals = counts.sum(axis=0)
    weights = np.append(np.log(totals[1:] / totals[0]), np.zeros(given.shape[1]))
    best, step = -math.inf, np.zeros_like(weights)
    for _ in range(MOST_STEPS):
        log_probabilities = log_softmax(terms @ (weights + step), axis=1)
        if (value := float((counts * log_probabilities).sum())) < best:
            step /= 2
            continue
        best, weights, probabilities = value, weights + step, np.exp(log_probabilities)
        centred = (terms - probabilities[:, None] @ terms).reshape(counts.size, -1)
        gradient = counts.ravel() @ centred
        information = centred.T * (sizes[:, None] * probabilities).ravel() @ centred
        step = np.linalg.solve(information + RIDGE * np.eye(len(step)), gradient)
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
        self.free = penalty * (levels - 1)  # the penalty for one distribution of the child
        self.alone = _log_likelihood(self.counts.sum(axis=0)) - self.free

    def undirected(self, normal_scores: Floats, given: Floats) -> float:
        """The score of the better model that favours no direction.

        `normal_scores` and `given` hold the normal scores of the child and the parents, by row.
        """
        table = _log_likelihood(self.counts) - self.free * math.prod(len(each.steps) for each in self.parents)
        by_level = np.bincount(self.child.levels, normal_scores) / self.counts.sum(axis=0)
        trend = _trend(self.counts, given[self.first_rows], by_level)
        return max(table, trend - self.free - self.penalty * len(self.parents))

    def additive(self) -> tuple[float, Integers]:
        """The additive model's score and each row's noise. A shift costs the log of its number of choices."""
        steps, counts = self.child.steps, self.counts
        span, best = int(steps[-1]) + 1, (-math.inf, self.cell)
        means = np.rint(counts @ steps / counts.sum(axis=1)).astype(np.int64)
        for cycle in (2 * span, span):  # the longer cycle never wraps around, so it stands for the integers
            for start in (means, steps[counts.argmax(axis=1)]):
                shifts, noise = _aligned(counts, steps, cycle, start)
                penalty = self.penalty * (np.count_nonzero(noise) - 1) + (len(counts) - 1) * math.log(span)
                if (score := _log_likelihood(noise) - penalty) > best[0] + SETTLED:
                    best = score, (steps[self.child.levels] - shifts[self.cell] + cycle // 2) % cycle
        # Shifts are so cheap that chance would often pay for them, so each parent must also gain a penalty.
        is_significant = best[0] > self.alone + self.penalty * (len(self.parents) + 1)
        return best if is_significant else (-math.inf, best[1])


class WholeOrSmooth(Smooth):
    """`Smooth`, plus the discrete models for families whose columns are all integers."""

    def __init__(self, table: Table, rows: Rows) -> None:
        super().__init__(table, rows)
        assert table.values is not None
        values = table.values if rows is None else table.values[rows]
        self._columns = {at: column for at, own in enumerate(values.T) if (column := _Column.of(own))}
        self._whole = np.isin(np.arange(len(table.names)), list(self._columns))
        # A density overstates the fit to a column with few values. If all columns are integers, such a child
        # gets the discrete models alone.
        self._counted_only = np.zeros_like(self._whole)
        if self._whole.all():
            self._counted_only[:] = [2 < len(each.steps) <= FEW_VALUES for each in self._columns.values()]

    def _family(self, child: int, parents: Sequence[int]) -> _Family:
        return _Family(self._columns[child], [self._columns[at] for at in parents], self.penalty)

    def _counted(self, child: int, parents: Sequence[int]) -> float:
        """The best discrete model's gain over no parents, added to the child's continuous score with none."""
        family = self._family(child, parents)
        best = max(family.additive()[0], family.undirected(self.ranked[:, child], self.ranked[:, parents]))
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
        counted = self._whole.mean() ** (parents + 1) * (
            WORK_PER_FAMILY + WORK_PER_VALUE * parents * self.rows
        )
        return super().work(parents) + float(counted)

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        if parents and self._whole[[child, *parents]].all():
            family = self._family(child, sorted(parents))
            score, noise = family.additive()
            gain = self.scores(single(child, parents))[0, 0] - self.scores(single(child, []))[0, 0]
            if score - family.alone > gain - SAME_GAIN:
                return (noise - noise.mean()) / family.child.steps[family.child.levels].std()
        return super().residuals(child, parents)
