"""Least squares, and the columns that others determine."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Flags, Floats
from satcausal.regression.scaling import unit_columns

DEPENDENT = 1e-7  # a column whose residual is a smaller share of its length is a sum of the earlier ones


def fitted(targets: Floats, predictors: Floats) -> Floats:
    """The least-squares fit of each target, with no intercept."""
    return predictors @ np.linalg.lstsq(predictors, targets)[0]


def residuals(targets: Floats, predictors: Floats) -> Floats:
    return targets - fitted(targets, predictors)


def correlations_of(values: Floats) -> Floats:
    """The columns' correlation matrix. A constant column is uncorrelated with every other."""
    units = unit_columns(values)
    correlations = units.T @ units
    np.fill_diagonal(correlations, 1)
    return correlations


def as_correlations(covariance: Floats) -> Floats:
    """The matrix scaled to ones on its diagonal. A column with no variance keeps its zeros."""
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    return covariance / np.outer(scale, scale)


def independent_columns(design: Floats) -> Flags:
    """Which columns of a design are no weighted sum of those before them."""
    own = np.zeros(design.shape[1])
    own[: len(design)] = np.abs(np.diagonal(np.linalg.qr(design, mode="r")))
    return own > DEPENDENT * np.linalg.norm(design, axis=0)


def keep_their_variance(covariance: Floats, share: float) -> bool:
    """Whether the earlier columns leave more than this share of each column's variance unexplained."""
    try:
        unexplained = np.linalg.cholesky(covariance).diagonal() ** 2
    except np.linalg.LinAlgError:
        return False
    return bool((unexplained > share * covariance.diagonal()).all())


class Determined(NamedTuple):
    """A column, and its regression on the earlier columns that are not determined themselves."""

    column: int
    unexplained: float  # as a share of its variance; negative if no data have these correlations
    predictors: list[int]
    slopes: Floats
    lost_without: Floats  # per predictor, the further share that would be unexplained without it


def determined_columns(correlations: Floats, share: float) -> Iterator[Determined]:
    """Each column of which the earlier ones leave at most this share of the variance unexplained."""
    kept: list[int] = []
    whitening = np.zeros_like(correlations)  # the inverse of the kept columns' Cholesky factor
    for at in range(len(correlations)):
        known = whitening[: len(kept), : len(kept)]
        projection = known @ correlations[kept, at]
        slopes, unexplained = projection @ known, 1 - float(projection @ projection)
        if unexplained > share:
            whitening[len(kept), : len(kept) + 1] = np.append(-slopes, 1) / np.sqrt(unexplained)
            kept.append(at)
        else:
            lost_without = slopes**2 / np.einsum("ij,ij->j", known, known)
            yield Determined(at, unexplained, list(kept), slopes, lost_without)
