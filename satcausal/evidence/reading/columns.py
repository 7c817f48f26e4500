"""Columns as numbers to correlate: normal scores for ranks and grades, and indicators for categories."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from satcausal.arrays import Floats
from satcausal.compiled import jit
from satcausal.data.table import Table
from satcausal.data.trends import without_time

FEWEST_IN_CATEGORY = 3  # rarer categories are counted with the commonest
MOST_INDICATORS = 100  # a column; so are the categories beyond these


class Shapes(NamedTuple):
    """Per column, leaving out gaps."""

    rows: Floats
    skewness: Floats
    kurtosis: Floats  # the excess over a normal distribution's

    @property
    def departure(self) -> Floats:
        """From a normal distribution: Jarque and Bera's statistic."""
        return self.rows * (self.skewness**2 / 6 + self.kurtosis**2 / 24)


@partial(jit, fastmath={"reassoc"})  # lets the sums use vector instructions
def _shapes(columns: Floats) -> Floats:
    found = np.zeros((3, len(columns)))
    for at in range(len(columns)):
        column = columns[at]
        count = total = size = 0.0
        for row in range(len(column)):
            count += not math.isnan(column[row])
            total += 0.0 if math.isnan(column[row]) else column[row]
            size += 0.0 if math.isnan(column[row]) else abs(column[row])
        mean = total / max(count, 1.0)
        unit = count / size if size > 0 else 1.0  # in the column's own units, a fourth power may overflow
        second = third = fourth = 0.0
        for row in range(len(column)):
            deviation = 0.0 if math.isnan(column[row]) else (column[row] - mean) * unit
            square = deviation * deviation
            second, third, fourth = second + square, third + square * deviation, fourth + square * square
        found[0, at] = count
        if second > 0:
            found[1, at] = third / second * math.sqrt(count / second)
            found[2, at] = fourth / second * count / second - 3
    return found


def shapes(values: Floats) -> Shapes:
    return Shapes(*_shapes(np.require(values.T, np.float64, ["C", "W"])))


def normal_density(points: Floats) -> Floats:
    return np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)


def cut_points(counts: NDArray) -> Floats:
    """Where a standard normal variable is cut to give ordered groups of these sizes."""
    return ndtri(counts.cumsum()[:-1] / counts.sum())


def group_scores(counts: NDArray) -> Floats:
    """The mean of that variable in each group."""
    density = np.concatenate([[0.0], normal_density(cut_points(counts)), [0.0]])
    return -np.diff(density) * counts.sum() / counts


def normal_scores(column: Floats) -> Floats:
    """The column as it would be if it were normal with the same ranks. Ties share a score, and gaps stay."""
    scores, seen = column.copy(), ~np.isnan(column)
    _, group, counts = np.unique(column[seen], return_inverse=True, return_counts=True)
    if len(counts):
        scores[seen] = group_scores(counts)[group]
    return scores


def _grade_scores(codes: Floats) -> Floats:
    """`normal_scores` of the codes 0, 1, 2, ..., which need no sorting."""
    slots = np.fmax(codes + 1, 0).astype(np.intp)  # the first is for gaps
    counts = np.bincount(slots)
    scores, used = np.full(len(counts), np.nan), 1 + np.flatnonzero(counts[1:])
    if len(used):
        scores[used] = group_scores(counts[used])
    return scores[slots]


def _indicators(codes: Floats) -> Floats:
    """One row for each category but the commonest, and at least one."""
    gaps = np.isnan(codes)
    counts = np.bincount(codes[~gaps].astype(np.intp), minlength=2)
    others = np.argsort(-counts, kind="stable")[1 : MOST_INDICATORS + 1]
    others = others[: max(1, np.count_nonzero(counts[others] >= FEWEST_IN_CATEGORY))]
    indicators = (codes == others[:, None]).astype(np.float64)
    indicators[:, gaps] = np.nan
    return indicators


class Features(NamedTuple):
    """A table as numbers. Variable v has the features from `first[v]` to `first[v + 1]`."""

    values: Floats  # [row, feature]; NaN is a gap
    first: NDArray[np.int64]

    @classmethod
    def of(cls, table: Table) -> "Features":
        assert table.values is not None
        if not any(table.levels):
            return cls(without_time(table, table.values), np.arange(len(table.names) + 1))
        blocks = []
        for at, levels in enumerate(table.levels):
            column = table.values[:, at]
            if at in table.ordinal:
                blocks.append(_grade_scores(column)[None])
            else:
                blocks.append(column[None] if levels is None else _indicators(column))
        return cls(without_time(table, np.vstack(blocks).T), np.cumsum([0, *map(len, blocks)]))

    @property
    def owner(self) -> NDArray[np.intp]:
        """Each feature's variable."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def largest(self, of_features: Floats) -> Floats:
        """Per variable, or pair or triple of variables, the largest entry among their features."""
        for axis in range(of_features.ndim):
            of_features = np.maximum.reduceat(of_features, self.first[:-1], axis=axis)
        return of_features


def precision_of(correlations: Floats, rows: float) -> Floats:
    """The inverse, shrunk towards the identity as the columns near the rows in number."""
    shrinkage = max((len(correlations) / rows) ** 2, 1e-9)
    matrix = correlations / (1 + shrinkage)
    np.fill_diagonal(matrix, 1.0)
    return np.asarray(np.linalg.inv(matrix), dtype=np.float64)
