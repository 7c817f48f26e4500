"""Multinomial logistic regression: the score of a categorical child in mixed data."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import jit, stopped
from satcausal.evidence.counting import Counts, Sets, as_sets
from satcausal.evidence.kernels.cholesky import eliminate
from satcausal.evidence.scores.discrete import Likelihood, configurations
from satcausal.evidence.scores.local import Batch, LocalScore, Scores
from satcausal.evidence.scores.mixed import by_stratification
from satcausal.threads import on_all_cores, spans

CONVERGED = 1e-6  # Newton's method stops once a step would add less than this to the log-likelihood
COLLINEAR = 1e-12  # a smaller share of a weight's information, given the earlier weights, is rounding error
MAX_TRIALS = 300  # steps and halvings; ordinary fits take about `TYPICAL_STEPS`, and separated data far more
LEAST_LOG_ODDS = -200.0  # keeps probabilities and their products clear of slow subnormal numbers
LARGEST_PRODUCT = 1e200  # a running product moves into the sum of logs here, well before it overflows
SETS_PER_TASK = 8  # the fewest regressions that repay handing to a thread
# Rough effort in nanoseconds (see `LocalScore.work`): of setting up a fit, and of a step's terms in one row.
WORK_PER_FIT, WORK_PER_EXPONENTIAL, WORK_PER_PRODUCT = 20_000, 12, 0.25
TYPICAL_STEPS = 5
vectorised = partial(jit, fastmath={"reassoc", "contract"})


@jit
def _design(values: NDArray, columns: NDArray, start: int, end: int) -> NDArray:
    """`[term, row]`: ones, then these columns standardised on these rows. A constant one is zero."""
    rows = end - start
    design = np.ones((len(columns) + 1, rows))
    for at in range(len(columns)):
        given, term, mean, squares = values[columns[at]][start:end], design[at + 1], 0.0, 0.0
        for row in range(rows):
            term[row] = given[row] - given[0]
            mean += term[row]
        mean /= rows
        for row in range(rows):
            squares += (term[row] - mean) ** 2
        scale = math.sqrt(rows / squares) if squares > 0 else 0.0
        for row in range(rows):
            term[row] = (term[row] - mean) * scale
    return design


@vectorised
def _predict(design: NDArray, state: NDArray, weights: NDArray, probabilities: NDArray) -> float:
    """Fill `chances[state, row]` by softmax and return the log-likelihood. State 0 is the reference."""
    terms, rows = design.shape
    for level in range(len(probabilities)):
        for row in range(rows):
            probabilities[level, row] = 0.0
        for term in range(terms if level else 0):
            weight = weights[(level - 1) * terms + term]
            for row in range(rows):
                probabilities[level, row] += weight * design[term, row]
    total, product = 0.0, 1.0
    for row in range(rows):
        top, mass = 0.0, 0.0
        for level in range(len(probabilities)):
            top = max(top, probabilities[level, row])
        total += probabilities[state[row], row] - top
        for level in range(len(probabilities)):
            log_odds = probabilities[level, row] - top
            probabilities[level, row] = math.exp(max(log_odds, LEAST_LOG_ODDS)) if log_odds < 0 else 1.0
            mass += probabilities[level, row]
        share = 1 / mass
        for level in range(len(probabilities)):
            probabilities[level, row] *= share
        product *= mass
        if product > LARGEST_PRODUCT:  # one logarithm serves many rows
            total, product = total - math.log(product), 1.0
    return total - math.log(product)


@vectorised
def _derivatives(design: NDArray, state: NDArray, probabilities: NDArray, stop: StopFlag) -> NDArray:
    """The lower triangle of the information matrix, and the gradient as one more row."""
    terms, rows = design.shape
    size = (len(probabilities) - 1) * terms
    system, weighted = np.zeros((size + 1, size + 1)), np.zeros(rows)
    for a in range(size):
        if stopped(stop):
            break
        level, term, total = a // terms + 1, a % terms, 0.0
        for row in range(rows):
            total += ((state[row] == level) - probabilities[level, row]) * design[term, row]
        system[size, a] = total
        for other in range(1, level + 1):
            same = 1.0 if other == level else 0.0
            for row in range(rows):
                weighted[row] = (
                    probabilities[level, row] * (same - probabilities[other, row]) * design[term, row]
                )
            for second in range(term + 1 if other == level else terms):
                total = 0.0
                for row in range(rows):
                    total += weighted[row] * design[second, row]
                system[a, (other - 1) * terms + second] = total
    return system


@jit
def _solve(system: NDArray, step: NDArray, stop: StopFlag) -> float:
    """Fill in Newton's step by Cholesky, skipping redundant weights. Return its predicted gain."""
    size, gain = len(step), 0.0
    for a in range(size):
        step[a] = COLLINEAR * system[a, a]  # the least variance that is not rounding error
    for a in range(size):
        if stopped(stop):
            return 0.0
        if not eliminate(system, a, size + 1, step[a]):
            system[a, a] = math.inf
    for a in range(size - 1, -1, -1):
        left = system[size, a]
        gain += left * left / system[a, a] / 2
        for later in range(a + 1, size):
            left -= system[later, a] * step[later]
        step[a] = left / system[a, a]
    return gain


@jit
def _maximise(design: NDArray, state: NDArray, sizes: NDArray, converged: float, stop: StopFlag) -> float:
    """The log-likelihood's supremum, by Newton's method. `sizes` counts each state's rows.

    A step that lowers the likelihood is halved, so even under complete separation it approaches its limit.
    """
    terms, size = len(design), (len(sizes) - 1) * len(design)
    weights, step, probabilities = np.zeros(size), np.zeros(size), np.zeros((len(sizes), len(state)))
    for level in range(1, len(sizes)):
        weights[(level - 1) * terms] = math.log(sizes[level] / sizes[0])
    best, gain = -np.inf, np.inf
    for _ in range(MAX_TRIALS):
        value, forward = _predict(design, state, weights, probabilities), 1.0
        if value >= best:
            best, gain = value, _solve(_derivatives(design, state, probabilities, stop), step, stop)
        else:
            forward = -1.0
            for at in range(size):
                step[at] /= 2
        for at in range(size):
            weights[at] += forward * step[at]
        if gain < converged:
            return min(best + gain, 0.0)
    return best


@jit
def _log_likelihoods(
    values: NDArray, codes: NDArray, levels: int, ends: NDArray, sets: Sets, stop: StopFlag
) -> NDArray:
    """Per set of regressors, the sum over the strata, whose rows are adjacent and stop at `ends`."""
    totals, start = np.zeros(len(sets)), 0
    for end in ends:
        renamed, sizes = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
        state, seen = np.zeros(end - start, np.int64), 0
        for row in range(end - start):  # a state that the stratum lacks has probability zero there
            if not renamed[codes[start + row]]:
                seen += 1
                renamed[codes[start + row]] = seen
            state[row] = renamed[codes[start + row]] - 1
            sizes[state[row]] += 1
        for index in range(len(sets) if seen > 1 else 0):
            if stopped(stop):
                return totals
            design = _design(values, sets[index], start, end)
            totals[index] += _maximise(design, state, sizes[:seen], CONVERGED, stop)
        start = end
    return totals


def logistic_gain(column: NDArray, high: NDArray[np.bool_], converged: float) -> float:
    """The log-likelihood ratio of a regression of two states on one column."""
    design, state = _design(column[None], as_sets([[0]])[0], 0, len(high)), high.astype(np.int64)
    sizes = np.bincount(state)
    fitted = _maximise(design, state, sizes, converged, np.zeros(1, np.uint8))
    return float(fitted - sizes @ np.log(sizes / len(high)))


class Logistic(LocalScore):
    """One regression on the continuous parents for each joint value of the categorical ones.

    Every stratum pays for all its parameters, however few its rows. The log-likelihood is at most zero, so
    the penalty alone gives the upper bound.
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
        self.values = np.ascontiguousarray(values[:, continuous].T)
        self.place = np.cumsum(continuous) - 1  # of a continuous column in `values`
        self.multinomial = Likelihood(counts, exclusive, penalty)

    def scores(self, batch: Batch) -> Scores:
        regressed = self.continuous[batch.sets].any(axis=1, keepdims=True)
        scores = self.multinomial.scores(batch._replace(wanted=batch.wanted & ~regressed))
        wanted = batch.wanted & regressed

        def fill(alike: NDArray[np.intp]) -> None:
            if not batch.stop[0]:
                scores[alike] = self._with_one_stratification(batch, batch.sets[alike], wanted[alike])

        groups = by_stratification(batch.sets, wanted, self.continuous)
        on_all_cores(fill, [alike[span] for alike in groups for span in spans(len(alike), SETS_PER_TASK)])
        return scores

    def _with_one_stratification(self, batch: Batch, sets: Sets, wanted: NDArray[np.bool_]) -> Scores:
        """The scores of parent sets that all have the same categorical members."""
        cell, _ = self.counts.cells(sets[0][~self.continuous[sets[0]]])
        order, ends = np.argsort(cell, kind="stable"), np.bincount(cell).cumsum()
        columns = np.sort(self.place[sets[self.continuous[sets]]].reshape(len(sets), -1), axis=1)
        used = np.unique(columns)
        values, regressors = self.values[used].take(order, axis=1), as_sets(used.searchsorted(columns))
        scores = -np.outer(self.load(sets), self.ceiling(batch.children, 0)[1])
        for at in np.flatnonzero(wanted.any(axis=0)):
            child, own = batch.children[at], wanted[:, at]
            codes, levels = self.counts.codes[child][order], self.counts.levels[child]
            scores[own, at] += _log_likelihoods(values, codes, levels, ends, regressors[own], batch.stop)
        return scores

    def load(self, sets: Sets) -> Scores:
        strata = configurations(self.counts.levels, self.exclusive, sets)
        return strata * (1 + self.continuous[sets].sum(axis=1))

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        return np.zeros(len(children)), self.penalty * (self.counts.levels[children] - 1.0)

    def work(self, parents: int) -> float:
        """In every row, a step takes an exponential for each state and a product for each pair of weights."""
        share, free = self.continuous.mean(), np.maximum(self.counts.levels[~self.continuous] - 1.0, 1)
        weights = free * (1 + share * parents)
        per_row = TYPICAL_STEPS * np.mean(WORK_PER_EXPONENTIAL * free + WORK_PER_PRODUCT * weights**2)
        regressed = 1 - (1 - share) ** parents  # the share of the sets that have a continuous member
        return float(self.multinomial.work(parents) + regressed * (WORK_PER_FIT + self.counts.rows * per_row))
