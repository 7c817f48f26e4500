"""Find where a table departs from straight lines, by score tests on what all other columns leave of each.

The statistics are scaled by their own spread, so rare values and unequal variances do not mislead them. A
discrete column's mean is first allowed any rising link, which its bounds alone would call for.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from satcausal.arrays import Floats
from satcausal.evidence.reading.columns import Features, precision_of
from satcausal.evidence.reading.gaps import with_expected_values
from satcausal.evidence.terms.noise import TAIL_FREEDOM, Singles
from satcausal.regression.scaling import standardised

CURVE_DEGREES, SPREAD_DEGREES = 3, 2  # polynomials beyond the line, and in all
FARTHEST = 3.0  # standard deviations; a value beyond counts as this
LINK_BINS = 32  # of a discrete column's prediction
# A longer table is thinned until its rows times its features squared is this, but keeps the fewest rows.
MOST_CELLS, FEWEST_ROWS = 4e6, 4000
MOST_PRODUCT_WORK = 1e10  # rows times features cubed
MOST_MULTIPLIED = 200  # features; among more, no product is tried


class Departures(NamedTuple):
    """Squared z statistics by feature, each for the rows that it was screened on. The child comes first."""

    lines: Floats  # [child, parent]: the larger of their correlation and their partial correlation
    curves: Floats  # [child, parent], on `CURVE_DEGREES` degrees of freedom
    spreads: Floats  # [child, parent], on `SPREAD_DEGREES`
    products: Floats  # [child, parent, parent], or empty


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
        power *= np.where(variance > 1e-4, 1 / np.sqrt(variance + 1e-30), 0)[:, None]
    return powers


def _beyond_a_link(column: Singles, residuals: Singles) -> Singles:
    """The residuals of a line, less what a rising function of its prediction explains."""
    predicted = column - residuals
    bins = ((predicted - predicted.min()) * ((LINK_BINS - 1) / (np.ptp(predicted) + 1e-30))).astype(np.intp)
    sizes = np.bincount(bins)
    used, shifts = sizes > 0, np.zeros(len(sizes), np.float32)
    means, fits = (np.bincount(bins, each)[used] / sizes[used] for each in (column, predicted))
    shifts[used] = isotonic_regression(means, weights=sizes[used]).x - fits
    return residuals - shifts[bins]


def _score_sums(residuals: Singles, squares: Singles, features: Singles) -> Singles:
    """`[:, child, feature]`: the score, and the larger of its usual and its sandwich variance."""
    feature_squares = features * features
    usual = np.outer(squares.mean(axis=1), feature_squares.sum(axis=1))
    return np.array([residuals @ features.T, np.maximum(usual, squares @ feature_squares.T)])


def _by_feature(points: Floats) -> Singles:
    return np.ascontiguousarray(points.T, np.float32)


def _sums(values: Floats, within: Floats | None, owner: NDArray, is_discrete: NDArray) -> list[NDArray]:
    """The parts of `Departures` that add up over samples."""
    filled, correlations = with_expected_values(values if within is None else within)
    lines, (rows, size) = _by_feature(filled), values.shape
    points = lines if within is None else _by_feature(standardised(values))
    precision = precision_of(correlations, rows)
    partial = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    linear = rows * np.maximum(correlations**2, partial)
    # What all other variables leave of each feature. A category's indicators must not predict each other.
    residuals = np.linalg.solve(precision * (owner[:, None] == owner), precision).astype(np.float32) @ lines
    for at in np.flatnonzero(is_discrete[owner]):
        residuals[at] = _beyond_a_link(lines[at], residuals[at])
    recorded = ~np.isnan(values.T)
    residuals *= recorded
    squares, powers = residuals * residuals, _polynomials(points) * recorded
    sizes = squares / (squares + TAIL_FREEDOM * squares.mean(axis=1, keepdims=True) + 1e-30)
    sizes = (
        sizes - sizes.sum(axis=1, keepdims=True) / recorded.sum(axis=1, keepdims=True).clip(1)
    ) * recorded
    sizes = sizes.astype(np.float32)
    curves = _score_sums(residuals, squares, powers[1:].reshape(-1, rows))
    spreads = _score_sums(sizes, sizes * sizes, powers[:SPREAD_DEGREES].reshape(-1, rows))
    products = np.zeros((2, *[size * (size <= MOST_MULTIPLIED)] * 3), np.float32)
    kept = slice(None, None, math.ceil(rows * size**3 / MOST_PRODUCT_WORK))
    factors, residuals, squares = (
        np.ascontiguousarray(each[:, kept]) for each in (powers[0], residuals, squares)
    )
    for a in range(products.shape[1] - 1):
        product = factors[a + 1 :] * factors[a]
        product -= product.mean(axis=1, keepdims=True)
        products[:, :, a, a + 1 :] = products[:, :, a + 1 :, a] = _score_sums(residuals, squares, product)
    return [linear, curves.reshape(2, size, -1, size), spreads.reshape(2, size, -1, size), products]


def departures(
    features: Features, within: Floats | None, is_discrete: NDArray[np.bool_], samples: Sequence[NDArray]
) -> Departures:
    """Each of the `samples` of rows has lines of its own. `within` lacks the subjects' own levels."""
    step = math.ceil(len(features.values) / max(MOST_CELLS / features.first[-1] ** 2, FEWEST_ROWS))
    parts = [
        _sums(features.values[kept], None if within is None else within[kept], features.owner, is_discrete)
        for kept in (rows[::step] for rows in samples)
    ]
    lines, *scores = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
    curves, spreads, products = (score**2 / np.maximum(variance, 1e-20) for score, variance in scores)
    return Departures(lines, curves.sum(axis=1), spreads.sum(axis=1), products)
