"""Turn columns into features to correlate: normal scores if ordinal, and indicators if nominal."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from satcausal.arrays import Floats
from satcausal.compiled import lean
from satcausal.data.columns import level_slots
from satcausal.data.ranks import by_rank
from satcausal.data.table import Table
from satcausal.data.trends import without_time
from satcausal.regression.pieces import Pieces, Rows

# A category with fewer rows, or beyond so many in its column, is merged with the commonest. The first would
# give no stable correlation, and the second bounds the size of the matrix.
FEWEST_IN_CATEGORY, MOST_INDICATORS = 3, 100
LEAST_SHRINKAGE = 1e-9  # keeps a singular matrix invertible


class Shapes(NamedTuple):
    """Each field has an entry for every column. Missing values are left out."""

    rows: Floats
    skewness: Floats
    kurtosis: Floats  # the excess over a normal distribution's

    @property
    def departure(self) -> Floats:
        """Jarque and Bera's statistic for the departure from a normal distribution."""
        return self.rows * (self.skewness**2 / 6 + self.kurtosis**2 / 24)


@partial(lean, fastmath={"reassoc"})  # lets the sums use vector instructions
def _add_powers(columns: Floats, centres: Floats, units: Floats, sums: Floats) -> None:
    """Add up, per column: the recorded values, their absolute deviations, and four powers of those."""
    for at in range(len(columns)):
        count = size = first = second = third = fourth = 0.0
        centre, unit = centres[at], units[at]
        for row in range(columns.shape[1]):
            value = columns[at, row]
            count += not math.isnan(value)
            deviation = 0.0 if math.isnan(value) else (value - centre) * unit
            square = deviation * deviation
            size, first = size + abs(deviation), first + deviation
            second, third, fourth = second + square, third + square * deviation, fourth + square * square
        sums[0, at] += count
        sums[1, at] += size
        sums[2, at] += first
        sums[3, at] += second
        sums[4, at] += third
        sums[5, at] += fourth


def shapes(values: Floats | Pieces) -> Shapes:
    pieces, width = (values, values.columns) if isinstance(values, Pieces) else ([values], values.shape[1])

    def powers(centres: Floats, units: Floats) -> Floats:
        sums = np.zeros((6, width))
        for piece in pieces:
            _add_powers(np.require(piece.T, np.float64, ["C", "W"]), centres, units, sums)
        return sums

    count, size, total = powers(np.zeros(width), np.ones(width))[:3]
    rows = count.clip(min=1)
    # In the column's own units, a fourth power may overflow.
    second, third, fourth = powers(total / rows, rows / np.where(size > 0, size, 1))[3:] / rows
    variance = np.where(second > 0, second, np.inf)
    return Shapes(count, third / variance**1.5, np.where(second > 0, fourth / variance**2 - 3, 0))


def normal_density(points: Floats) -> Floats:
    return np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)


def cut_points(counts: NDArray) -> Floats:
    """Where a standard normal variable is cut to give ordered groups of these sizes."""
    return ndtri(counts.cumsum()[:-1] / counts.sum())


def group_scores(counts: NDArray) -> Floats:
    """The mean of a standard normal variable in each of the ordered groups of these sizes."""
    density = np.concatenate([[0.0], normal_density(cut_points(counts)), [0.0]])
    return -np.diff(density) * counts.sum() / counts


def mean_normal_scores(column: Floats) -> Floats:
    """Replace each value by the mean of a normal variable over the range of its rank, or of its ties.

    Unlike `regression.scaling.normal_scores`, this suits heavily tied columns, and keeps missing values.
    """
    return by_rank(column, group_scores, np.nan) if len(column) else column


def _level_features(codes: Floats, is_ordinal: bool) -> Floats:
    """`[feature, slot]`: the features of each level, by its `level_slots`.

    An ordinal column has its normal scores. A nominal one has an indicator for each level but the commonest.
    """
    counts = np.bincount(level_slots(codes), minlength=3)[1:]
    if is_ordinal:
        features, used = np.full((1, len(counts)), np.nan), counts > 0
        features[0, used] = group_scores(counts[used]) if used.any() else []
    else:
        others = np.argsort(-counts, kind="stable")[1 : MOST_INDICATORS + 1]
        others = others[: max(1, np.count_nonzero(counts[others] >= FEWEST_IN_CATEGORY))]
        features = (np.arange(len(counts)) == others[:, None]).astype(np.float64)
    return np.hstack([np.full((len(features), 1), np.nan), features])


class Features(NamedTuple):
    """A table as numbers. Variable v has the features from `first[v]` to `first[v + 1]`."""

    pieces: Pieces  # [row, feature]; NaN is a missing value
    first: NDArray[np.int64]

    @classmethod
    def of(cls, table: Table) -> "Features":
        values = table.values
        assert values is not None
        if not any(table.levels):
            return cls(Pieces.of(without_time(table, values)), np.arange(len(table.names) + 1))
        by_level = [
            None if levels is None else _level_features(values[:, at], at in table.ordinal)
            for at, levels in enumerate(table.levels)
        ]
        first = np.cumsum([0, *(1 if each is None else len(each) for each in by_level)])

        def compute(rows: Rows) -> Floats:
            blocks = [
                column[None] if each is None else each.take(level_slots(column), axis=1)
                for column, each in zip(values[rows].T, by_level, strict=True)
            ]
            return np.vstack(blocks).T

        features = cls(Pieces(table.rows, int(first[-1]), compute), first)
        return features.with_values(without_time(table, features.values)) if table.time_terms else features

    @property
    def values(self) -> Floats:
        """All the rows at once. For a tall table that is a large copy, which `pieces` avoids."""
        return self.pieces.whole

    def with_values(self, values: Floats) -> "Features":
        return Features(Pieces.of(values), self.first)

    def with_rows(self, rows: Rows) -> "Features":
        return self.with_values(self.pieces[rows])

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
    """Invert the correlations, shrunk towards the identity as the columns near the rows in number."""
    shrinkage = max((len(correlations) / rows) ** 2, LEAST_SHRINKAGE)
    matrix = correlations / (1 + shrinkage)
    np.fill_diagonal(matrix, 1.0)
    return np.asarray(np.linalg.inv(matrix), dtype=np.float64)
