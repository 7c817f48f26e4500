"""Find where a table departs from straight lines, by score tests on each column's residuals given the rest.

The statistics are scaled by their own spread, so rare values and unequal variances do not mislead them. A
discrete column's mean is first allowed any rising link, which its bounds alone would call for.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from satcausal.arrays import Flags, Floats, Indices
from satcausal.evidence.reading.columns import Features, precision_of
from satcausal.evidence.reading.missing import with_expected_values
from satcausal.evidence.terms.noise import TAIL_FREEDOM, Singles
from satcausal.regression.scaling import standardised

CURVE_DEGREES, SPREAD_DEGREES = 3, 2  # polynomials beyond the line, and in all
FARTHEST = 3.0  # standard deviations; a value beyond counts as this
TINY = 1e-20  # keeps a constant feature from dividing by zero
LINK_BINS = 32  # a discrete column's link function is fitted on so many bins, which is quicker than on rows
FLAT = 1e-4  # a power with less variance repeats the lower ones, within single precision
# A longer table is thinned until its rows times the work on each is this, but keeps the fewest rows.
MOST_WORK, FEWEST_ROWS = 5e6, 4000
WORK_PER_FEATURE = 30  # one feature's own work equals that of so many pairs
MOST_PRODUCT_WORK = 1e10  # the products are screened on fewer rows once rows times features cubed exceed this
MOST_MULTIPLIED = 200  # among more features, even few rows would take too long, so no product is tried


class Screen:
    """Its statistics are squared z scores by feature, `[child, parent]`, on the rows that were screened."""

    def __init__(
        self, features: Features, within: Floats | None, is_discrete: Flags, samples: Sequence[Indices]
    ) -> None:
        """Fit each of the shuffled `samples` of rows by itself. `within` is centred within subjects."""
        self._owner, size = features.owner, features.first[-1]
        # The number moves in steps, so that one more column seldom changes which rows are screened.
        doublings = round(math.log2(MOST_WORK / size / (size + WORK_PER_FEATURE) / FEWEST_ROWS))
        share = FEWEST_ROWS * 2 ** max(doublings, 0) / features.pieces.rows
        parts = [
            _unexplained(
                features.pieces[kept], None if within is None else within[kept], self._owner, is_discrete
            )
            for kept in (rows[: math.ceil(share * len(rows))] for rows in samples)
        ]
        lines, *by_row = zip(*parts, strict=True)
        self.lines = np.sum(lines, axis=0)  # the larger of a pair's correlation and partial correlation
        self._residuals, sizes, self._powers = (np.concatenate(each, axis=-1) for each in by_row)
        self.curves = _statistics(self._residuals, self._powers[1:])  # on `CURVE_DEGREES` degrees of freedom
        self.spreads = _statistics(sizes, self._powers[:SPREAD_DEGREES])

    def products(self, allowed: Flags, count: int) -> tuple[Indices, Floats]:
        """Each feature's `count` strongest products of `allowed` pairs, as (child, a, b), with statistics.

        These use the usual variance, so they are at least those of `confirmed`.
        """
        size, rows = self._residuals.shape
        a, b = np.nonzero(np.triu(allowed, 1) & (size <= MOST_MULTIPLIED))
        step = math.ceil(rows * size**3 / MOST_PRODUCT_WORK)
        factors, residuals = (
            np.ascontiguousarray(each[:, ::step]) for each in (self._powers[0], self._residuals)
        )
        strengths = np.empty((size, len(a)), np.float32)
        for start in range(0, len(a), size):
            block = slice(start, start + size)
            strengths[:, block] = residuals @ (factors[a[block]] * factors[b[block]]).T
        squares = factors * factors
        variances = squares @ squares.T - (factors @ factors.T) ** 2 / factors.shape[1]
        strengths *= strengths / (variances[a, b] + TINY)
        strengths /= (residuals * residuals).mean(axis=1, keepdims=True) + TINY
        strengths *= (self._owner[:, None] != self._owner[a]) & (self._owner[:, None] != self._owner[b])
        count = min(count, len(a))
        pairs = np.argpartition(-strengths, count - 1, axis=1)[:, :count].ravel()
        children = np.arange(size).repeat(count)
        return np.column_stack([children, a[pairs], b[pairs]]), strengths[children, pairs].astype(np.float64)

    def confirmed(self, child: int, a: int, b: int) -> float:
        """Test one product again, with the sandwich variance."""
        product = self._powers[0, a] * self._powers[0, b]
        return float(_statistics(self._residuals[child, None], (product - product.mean())[None, None])[0, 0])


def _polynomials(points: Singles) -> Singles:
    """`[degree - 1, feature, row]`: orthonormal powers of each feature; 0 where it has too few values."""
    clipped = points.clip(-FARTHEST, FARTHEST)
    powers = np.empty((1 + CURVE_DEGREES, *points.shape), np.float32)
    for degree, power in enumerate(powers):
        np.multiply(clipped, powers[degree - 1] if degree else 1, out=power)
        power -= power.mean(axis=1, keepdims=True)
        for earlier in powers[:degree]:
            power -= earlier * (np.vecdot(power, earlier) / power.shape[1])[:, None]
        variance = np.vecdot(power, power) / power.shape[1]
        power *= np.where(variance > FLAT, 1 / np.sqrt(variance + TINY), 0)[:, None]
    return powers


def _beyond_a_link(column: Singles, residuals: Singles) -> Singles:
    """The residuals of a line, less what a rising function of its prediction explains."""
    predicted = column - residuals
    bins = ((predicted - predicted.min()) * ((LINK_BINS - 1) / (np.ptp(predicted) + TINY))).astype(np.intp)
    sizes = np.bincount(bins)
    used, shifts = sizes > 0, np.zeros(len(sizes), np.float32)
    means, fits = (np.bincount(bins, each)[used] / sizes[used] for each in (column, predicted))
    shifts[used] = isotonic_regression(means, weights=sizes[used]).x - fits
    return residuals - shifts[bins]


def _statistics(residuals: Singles, features: Singles) -> Floats:
    """`[child, parent]`, summed over the first axis of the features.

    Each score is scaled by the larger of its usual and its sandwich variance.
    """
    squares, feature_squares = residuals * residuals, features * features
    usual = feature_squares.sum(axis=2, keepdims=True) * squares.mean(axis=1)
    variances = np.maximum(usual, feature_squares @ squares.T) + TINY
    return np.asarray(((features @ residuals.T) ** 2 / variances).sum(axis=0).T, np.float64)


def _by_feature(points: Floats) -> Singles:
    return np.ascontiguousarray(points.T, np.float32)


def _unexplained(values: Floats, within: Floats | None, owner: NDArray, is_discrete: Flags) -> list[NDArray]:
    """Return one sample's `Screen.lines`, residuals, their sizes, and `_polynomials`."""
    filled, correlations = with_expected_values(values if within is None else within)
    lines, rows = _by_feature(filled), len(values)
    points = lines if within is None else _by_feature(standardised(values))
    precision = precision_of(correlations, rows)
    partial = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    linear = rows * np.maximum(correlations**2, partial)
    # Regress each feature on all other variables. A category's indicators must not predict each other.
    residuals = np.linalg.solve(precision * (owner[:, None] == owner), precision).astype(np.float32) @ lines
    for at in np.flatnonzero(is_discrete[owner]):
        residuals[at] = _beyond_a_link(lines[at], residuals[at])
    recorded = ~np.isnan(values.T)
    counts = recorded.sum(axis=1, keepdims=True, dtype=np.float32).clip(1)

    def centred(series: Singles) -> Singles:
        series *= recorded
        return (series - series.sum(axis=1, keepdims=True) / counts) * recorded

    residuals = centred(residuals)
    squares = residuals * residuals
    sizes = centred(squares / (squares + TAIL_FREEDOM * squares.mean(axis=1, keepdims=True) + TINY))
    return [linear, residuals, sizes, _polynomials(points) * recorded]
