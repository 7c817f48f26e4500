"""The conditional-Gaussian score of Lauritzen and Wermuth (1989), for a continuous child in mixed data."""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import jit, stopped
from satcausal.evidence.counting import Counts, Sets, as_sets, groups
from satcausal.evidence.kernels.cholesky import SINGULAR, factorise
from satcausal.evidence.scores.continuous import LOG_2_PI_E
from satcausal.evidence.scores.discrete import LARGEST_POWER, configurations
from satcausal.evidence.scores.local import Batch, LocalScore, Scores
from satcausal.threads import on_all_cores

OTHER_PARAMETERS = 2  # of a regression, besides its slopes: the intercept and the variance
# Rough effort in nanoseconds; see `LocalScore.work`.
WORK_PER_FAMILY, WORK_PER_STRATUM = 40, 15
WORK_PER_PASS, WORK_PER_ROW_AND_PARENT = 100_000, 5  # of one pass over the rows
ROWS_PER_STRATUM = 3  # the effort assumes at least this many, since smaller strata are skipped
PASSES_PER_CATEGORICAL_SET = 3  # allows for the mixed sets, which also need passes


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
def _log_variances(
    values: NDArray, cell: NDArray, sizes: NDArray, sets: Sets, floors: NDArray, stop: StopFlag
) -> NDArray:
    """`[set, column]`: the log of the residual variance in each row's stratum, summed over the rows.

    Strata with fewer rows than parameters are skipped.
    """
    matrices, variances = _correlations(values, cell, sizes)
    shape = len(sets), values.shape[1]
    total, left, determinants = np.zeros(shape), np.zeros(shape), np.zeros(len(sets))
    for stratum in range(len(sizes)):
        if stopped(stop) or sizes[stratum] < sets.shape[1] + OTHER_PARAMETERS:
            continue
        factorise(matrices[stratum], sets, determinants, left)
        for index in range(len(sets)):
            for column in range(values.shape[1]):
                variance = variances[stratum, column] * left[index, column]
                exact_fit = left[index, column] <= SINGULAR or variance <= 0
                total[index, column] += sizes[stratum] * math.log(floors[column] if exact_fit else variance)
    return total


def by_stratification(sets: Sets, wanted: NDArray[np.bool_], continuous: NDArray[np.bool_]) -> list[NDArray]:
    """The positions of the wanted sets, in groups that share their categorical members."""
    chosen = np.flatnonzero(wanted.any(axis=1))
    strata = np.sort(np.where(continuous[sets[chosen]], -1, sets[chosen]), axis=1)
    return [chosen[positions] for _, positions in groups(strata)]


class ConditionalGaussian(LocalScore):
    """One regression on the continuous parents for each joint value of the categorical ones.

    The likelihood is kept finite in two ways. Rows of a stratum with fewer rows than parameters take the
    residual variance of the pooled regression. A stratum that is fitted exactly takes the variance of
    rounding to the column's finest step h, which is h² / 12.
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
        self.values = np.ascontiguousarray(values[:, continuous])
        steps = np.diff(np.sort(self.values, axis=0), axis=0)
        finest = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
        self.floors = np.where(
            finest < np.inf, np.maximum(finest**2 / 12, SINGULAR * self.values.var(axis=0)), 1.0
        )

    def scores(self, batch: Batch) -> Scores:
        scores = np.zeros(batch.wanted.shape)

        def fill(alike: NDArray[np.intp]) -> None:
            if not batch.stop[0]:
                scores[alike] = self._with_one_stratification(batch.sets[alike], batch.children, batch.stop)

        on_all_cores(fill, by_stratification(batch.sets, batch.wanted, self.continuous))
        return scores

    def _with_one_stratification(self, sets: Sets, children: NDArray[np.int64], stop: StopFlag) -> Scores:
        """The scores of parent sets that all have the same categorical members."""
        categories = as_sets(sets[0][~self.continuous[sets[0]]])
        regressors = sets[self.continuous[sets]].reshape(len(sets), -1)
        cell, _ = self.counts.cells(categories)
        sizes, per_stratum = np.bincount(cell), regressors.shape[1] + OTHER_PARAMETERS
        if sets.size and len(cell) < per_stratum:
            return np.full((len(sets), len(children)), -np.inf)
        used, place = np.unique(np.append(children, regressors).astype(np.intp), return_inverse=True)
        columns = np.cumsum(self.continuous)[used] - 1
        values = self.values if len(used) == len(self.floors) else self.values.take(columns, axis=1)
        renamed = as_sets(place[len(children) :].reshape(regressors.shape))
        logs = _log_variances(values, cell, sizes, renamed, self.floors[columns], stop)
        if sparse_rows := sizes[sizes < per_stratum].sum():
            pooled = _log_variances(
                values, 0 * cell, sizes.sum(keepdims=True), renamed, self.floors[columns], stop
            )
            logs += pooled * (sparse_rows / len(cell))
        logs = logs[:, place[: len(children)]]
        parameters = configurations(self.counts.levels, self.exclusive, categories[None]) * per_stratum
        return -(logs + self.counts.rows * LOG_2_PI_E) / 2 - self.penalty * parameters

    def work(self, parents: int) -> float:
        """A pass over the rows for each all-categorical set, and a logarithm per stratum for each family."""
        share, width, rows = 1 - self.continuous.mean(), len(self.floors), self.counts.rows
        strata = min(float(self.counts.levels.mean()) ** min(parents, LARGEST_POWER), rows / ROWS_PER_STRATUM)
        per_pass = WORK_PER_PASS + rows * (WORK_PER_ROW_AND_PARENT * parents + width**2 / 2)
        passes = min(1, PASSES_PER_CATEGORICAL_SET * share**parents)
        return float(WORK_PER_FAMILY + WORK_PER_STRATUM * strata + passes * per_pass / width)
