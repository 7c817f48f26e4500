"""Correlations from all the rows of a table with gaps, by expectation-maximisation (Dempster et al. 1977).

They are sound where the chance of a gap depends only on what was recorded in its row.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.reading.columns import precision_of
from satcausal.regression.scaling import centred, standardised

SETTLED = 0.003  # of a standard error: the change in one round at which the rounds end
MOST_ROUNDS = 200
MOST_WORK = 2e10  # multiplications, over all rounds
BLOCK_ENTRIES = 1 << 21


def _by_count(gaps: NDArray[np.bool_]) -> Iterator[tuple[NDArray, NDArray]]:
    """Batches of rows with equally many gaps, and the columns of those gaps."""
    counts = gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        rows = np.flatnonzero(counts == count)
        for part in np.array_split(rows, min(len(rows), 1 + len(rows) * count**2 // BLOCK_ENTRIES)):
            yield part, np.nonzero(gaps[part])[1].reshape(len(part), count)


def with_gaps(values: Floats) -> tuple[Correlations, Floats]:
    """The moments, and for each pair of columns the share of the rows' information that the gaps leave."""
    gaps, filled = np.isnan(values), centred(values)
    rows, size = values.shape
    seen = (~gaps).astype(np.float32)
    together = (seen.T @ seen).astype(np.float64) / rows
    own = np.maximum(together.diagonal(), 1 / rows)
    scale = np.sqrt(np.einsum("rc,rc->c", filled, filled) / rows / own)
    filled /= np.where(scale > 0, scale, 1)
    covariance = filled.T @ filled / rows
    if 2 * size > rows:  # too few rows to predict a gap from: the mean is the best guess
        return Correlations(covariance * scale * scale[:, None], rows), np.where(together > 0, 1.0, 0.0)
    np.fill_diagonal(covariance, 1.0)
    batches = list(_by_count(gaps))
    work = rows * size**2 + sum(len(part) * missing.shape[1] ** 3 for part, missing in batches)
    for _ in range(int(np.clip(MOST_WORK / work, 3, MOST_ROUNDS))):
        spread = np.sqrt(covariance.diagonal())
        precision = precision_of(covariance / spread / spread[:, None], rows) / spread / spread[:, None]
        doubt = _fill(filled, batches, precision)
        filled -= filled.mean(axis=0)
        before, covariance = covariance, filled.T @ filled / rows + doubt
        covariance[scale == 0, scale == 0] = 1.0
        if np.abs(covariance - before).max() < SETTLED / math.sqrt(rows):
            break
    # A column's gaps also blur what its neighbours add to it.
    known = 1 - np.einsum("ab,ab->a", precision @ doubt, precision) / precision.diagonal()
    left = np.clip(known / own, 0, 1)
    return Correlations(covariance * scale * scale[:, None], rows), together * left * left[:, None]


def with_expected_values(values: Floats) -> tuple[Floats, Floats]:
    """The columns standardised, with what its row predicts for each missing value; and their correlations."""
    gaps = np.isnan(values)
    if not gaps.any():
        points = standardised(values)
        return points, points.T @ points / len(points)
    moments = with_gaps(values)[0]
    points = centred(values) / np.sqrt(np.where(moments.variances > 0, moments.variances, 1))
    _fill(points, list(_by_count(gaps)), precision_of(moments.matrix, len(points)))
    return points, moments.matrix


def _fill(filled: Floats, batches: list[tuple[NDArray, NDArray]], precision: Floats) -> Floats:
    """Put its expected value in each gap. Return the mean covariance of the gaps about those values."""
    size, pulls = len(precision), filled @ precision
    doubt = np.zeros(size * size)
    for rows, missing in batches:
        cells = missing[:, :, None] * size + missing[:, None, :]
        covariances = np.linalg.inv(precision.take(cells))
        filled[rows[:, None], missing] -= np.einsum("rab,rb->ra", covariances, pulls[rows[:, None], missing])
        doubt += np.bincount(cells.ravel(), covariances.ravel(), size * size)
    return doubt.reshape(size, size) / len(filled)
