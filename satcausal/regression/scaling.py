"""Columns put on a common scale: centred, standardised, as normal scores, or as their groups' means."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from satcausal.arrays import Floats


def centred(values: Floats) -> Floats:
    """A copy whose columns have mean zero. Missing values and constant columns become exactly zero."""
    missing = np.isnan(values)
    if not missing.any():
        shifted = values - values[:1]  # a constant's mean can differ from it by a rounding error
        shifted -= shifted.sum(axis=0) / max(len(values), 1)
        return shifted
    shifted = values - np.fmax.reduce(values)
    shifted[missing] = 0
    shifted -= shifted.sum(axis=0) / np.maximum(len(values) - missing.sum(axis=0), 1)
    shifted[missing] = 0
    return shifted


def _with_squared_length(values: Floats, total: float) -> Floats:
    points = centred(values)
    spread = np.sqrt(np.einsum("rc,rc->c", points, points) / total)
    points /= np.where(spread > 0, spread, 1)
    return points


def standardised(values: ArrayLike) -> Floats:
    """`centred`, with a mean square of one. A vector becomes a matrix of one column."""
    matrix = np.asarray(values, dtype=np.float64)
    return _with_squared_length(matrix[:, None] if matrix.ndim == 1 else matrix, max(len(matrix), 1))


def unit_columns(values: Floats) -> Floats:
    """`centred`, with a length of one, so that the product of two columns is their correlation."""
    return _with_squared_length(values, 1)


def normal_scores(values: Floats) -> Floats:
    """Replace each column's ranks by normal quantiles (van der Waerden's scores), and standardise them.

    The scores have the same conditional independences as the columns, and no outliers.
    """
    from scipy.special import ndtri  # slow to import, and loading a table does not need it

    return standardised(ndtri(pd.DataFrame(values).rank().to_numpy() / (len(values) + 1)))


def group_means(values: Floats, groups: NDArray[np.intp]) -> Floats:
    """Each row replaced by the means of its group, which leave out missing values."""
    means = np.empty(values.shape)
    for at, column in enumerate(values.T):
        seen = ~np.isnan(column)
        totals = np.bincount(groups, np.where(seen, column, 0))
        means[:, at] = (totals / np.maximum(np.bincount(groups, seen), 1))[groups]
    return means
