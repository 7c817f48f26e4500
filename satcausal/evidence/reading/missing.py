"""Estimate correlations despite missing values, by expectation-maximisation (Dempster et al. 1977).

They are sound if values are missing at random: the chance depends only on what was recorded in the row.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.reading.columns import precision_of
from satcausal.regression.pieces import Pieces
from satcausal.regression.scaling import centred, standardised

SETTLED = 0.003  # the rounds end when no correlation changes by this share of its standard error
FEWEST_ROUNDS = 3  # even if they exceed `MOST_WORK`, as the first starts from imputed means
MOST_ROUNDS = 200  # bounds the time where most values are missing, and convergence is slow
MOST_WORK = 2e10  # multiplications in all rounds, which bounds the time on a large table
BLOCK_ENTRIES = 1 << 21  # bounds the memory of one step


class _Batch(NamedTuple):
    """Rows with equally many missing values."""

    rows: Indices
    patterns: Indices  # each distinct set of missing columns
    pattern_of: Indices  # per row


def _by_count(absent: NDArray[np.bool_]) -> Iterator[_Batch]:
    packed = np.ascontiguousarray(np.packbits(absent, axis=1))
    keys = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
    counts = absent.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        rows = np.flatnonzero(counts == count)
        rows = rows[np.argsort(keys[rows], kind="stable")]
        for part in np.array_split(rows, min(len(rows), 1 + len(rows) * count**2 // BLOCK_ENTRIES)):
            _, first, pattern_of = np.unique(keys[part], return_index=True, return_inverse=True)
            yield _Batch(part, np.nonzero(absent[part[first]])[1].reshape(len(first), count), pattern_of)


def estimated_moments(values: Floats | Pieces) -> tuple[Correlations, Floats]:
    """Return the moments, and each pair's effective sample size as a share of the rows."""
    deviations = (values if isinstance(values, Pieces) else Pieces.of(values)).centred(keep_missing=True)
    rows, size = deviations.rows, deviations.columns
    together, covariance, batches = np.zeros((size, size)), np.zeros((size, size)), []
    for piece in deviations:
        absent = np.isnan(piece)
        seen, filled = (~absent).astype(np.float32), np.where(absent, 0, piece)
        together += (seen.T @ seen).astype(np.float64)
        covariance += filled.T @ filled / rows
        batches.append([] if 2 * size > rows else list(_by_count(absent)))
    together /= rows
    own = np.maximum(together.diagonal(), 1 / rows)
    scale = np.sqrt(covariance.diagonal() / own)
    units = np.where(scale > 0, scale, 1)
    covariance /= units * units[:, None]
    if 2 * size > rows:  # too few rows to predict a missing value from: the mean is the best guess
        return Correlations(covariance * scale * scale[:, None], rows), np.where(together > 0, 1.0, 0.0)
    np.fill_diagonal(covariance, 1.0)
    points = deviations.mapped(lambda piece: np.where(np.isnan(piece), 0, piece / units))
    inversions = sum(len(each.patterns) * each.patterns.shape[1] ** 3 for each in chain(*batches))
    work, mean = rows * size**2 + inversions, np.zeros(size)
    for _ in range(int(np.clip(MOST_WORK / work, FEWEST_ROUNDS, MOST_ROUNDS))):
        spread = np.sqrt(covariance.diagonal())
        precision = precision_of(covariance / spread / spread[:, None], rows) / spread / spread[:, None]
        uncertainty, products, shift = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size)
        for piece, own_batches in zip(points, batches, strict=True):
            filled = piece - mean
            uncertainty += _fill(filled, own_batches, precision) / rows
            products += filled.T @ filled / rows
            shift += filled.sum(axis=0) / rows
        mean += shift
        before, covariance = covariance, products - np.outer(shift, shift) + uncertainty
        covariance[scale == 0, scale == 0] = 1.0
        if np.abs(covariance - before).max() < SETTLED / math.sqrt(rows):
            break
    # A column's missing values also lower the information about its neighbours' partial correlations.
    known = 1 - np.einsum("ab,ab->a", precision @ uncertainty, precision) / precision.diagonal()
    left = np.clip(known / own, 0, 1)
    return Correlations(covariance * scale * scale[:, None], rows), together * left * left[:, None]


def with_expected_values(values: Floats) -> tuple[Floats, Floats]:
    """Standardise the columns and impute conditional means. Also return the correlations."""
    absent = np.isnan(values)
    if not absent.any():
        points = standardised(values)
        return points, points.T @ points / len(points)
    moments = estimated_moments(values)[0]
    points = centred(values) / np.sqrt(np.where(moments.variances > 0, moments.variances, 1))
    _fill(points, list(_by_count(absent)), precision_of(moments.matrix, len(points)))
    return points, moments.matrix


def _fill(filled: Floats, batches: list[_Batch], precision: Floats) -> Floats:
    """Impute each missing value by its conditional mean. Return the sum of the conditional covariances."""
    size, pulls = len(precision), filled @ precision
    uncertainty = np.zeros(size * size)
    for rows, patterns, pattern_of in batches:
        cells, missing = (
            patterns[:, :, None] * size + patterns[:, None, :],
            (rows[:, None], patterns[pattern_of]),
        )
        covariances = np.linalg.inv(precision.take(cells))
        filled[missing] -= np.einsum("rab,rb->ra", covariances[pattern_of], pulls[missing])
        np.add.at(uncertainty, cells.ravel(), (covariances * np.bincount(pattern_of)[:, None, None]).ravel())
    return uncertainty.reshape(size, size)
