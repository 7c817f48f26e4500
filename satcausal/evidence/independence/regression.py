"""Nonlinear regression whose residuals are suitable for an independence test."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from satcausal.arrays import Floats
from satcausal.errors import InputError
from satcausal.evidence.independence.features import kernel_features, median_distance
from satcausal.regression.scaling import normal_scores, standardised

# The number of kernel features trades bias against cost and overfitting. It grows with the root of the rows,
# from a base, up to a maximum and while each feature has enough rows.
BASE_RANK, RANK_PER_ROOT_ROW, MAX_RANK, ROWS_PER_FEATURE = 20, 4, 250, 5
# Each predictor also gets a kernel of its own, for additive effects, if the rank allows it the minimum.
MIN_SINGLE_RANK, SINGLE_RANK = 4, 12
LONE_BANDWIDTH = 0.6  # times the median distance: the rows of a single predictor can support more detail
RIDGE = 1e-3  # small, since underfitting leaves dependence in the residuals, which inflates a test's level
NEGLIGIBLE = RIDGE / 100  # the ridge shrinks a direction with a smaller eigenvalue by 99%, so it is dropped
LINEAR_SCALE = 1e3  # makes the linear terms so large that the ridge does not shrink them
FOLDS = 5  # of cross-fitting a user's regressor: the customary number


class Smoother:
    """Kernel ridge regression on fixed predictors, for any number of responses.

    The kernel is a sum: a linear one, a Gaussian one on each predictor, and a Gaussian one on all together.
    """

    def __init__(self, predictors: Floats, coordinates: Floats | None = None) -> None:
        """`coordinates` are the predictors' normal scores, if the caller has them."""
        rows = len(predictors)
        points = normal_scores(predictors) if coordinates is None else coordinates
        rank = min(
            MAX_RANK, max(rows // ROWS_PER_FEATURE, 1), BASE_RANK + int(RANK_PER_ROOT_ROW * math.sqrt(rows))
        )
        bandwidth = median_distance(points) * (1 if points.shape[1] > 1 else LONE_BANDWIDTH)
        parts = [standardised(predictors) * LINEAR_SCALE, kernel_features(points, bandwidth, rank)]
        if 1 < points.shape[1] <= rank // MIN_SINGLE_RANK:
            each = min(SINGLE_RANK, rank // points.shape[1])
            parts += [kernel_features(column[:, None], 1.0, each) for column in points.T]
        features = np.hstack(parts)
        del parts
        eigenvalues, axes = np.linalg.eigh(features.T @ features)
        kept = eigenvalues > NEGLIGIBLE
        self._basis = features @ (axes[:, kept] / np.sqrt(eigenvalues[kept] + RIDGE))
        self.leverage = np.einsum("ij,ij->i", self._basis, self._basis) + 1 / rows

    def residuals(self, responses: Floats) -> Floats:
        centred = responses - responses.mean(axis=0)
        return centred - self._basis @ (self._basis.T @ centred)


def residuals(response: ArrayLike, predictors: ArrayLike, regressor: Any = None) -> Floats:
    """The residuals of `response` after regression on the columns of `predictors`.

    A `regressor` with scikit-learn's `fit` and `predict` is copied, and predicts only rows that it has not
    seen: a forest's residuals on its own training rows are near zero.
    """
    target = np.asarray(response, dtype=np.float64)
    matrix = np.asarray(predictors, dtype=np.float64).reshape(len(target), -1)
    if not matrix.shape[1]:
        return target - target.mean()
    if regressor is None:
        return Smoother(matrix).residuals(target)
    if isinstance(regressor, type) or not (hasattr(regressor, "fit") and hasattr(regressor, "predict")):
        raise InputError(f"The regressor must be an object with fit and predict methods, not {regressor!r}.")
    left, fold = target.copy(), np.arange(len(target)) % FOLDS
    for held_out in (fold == each for each in range(min(FOLDS, len(target)))):
        model = copy.deepcopy(regressor)
        model.fit(matrix[~held_out], target[~held_out])
        left[held_out] -= np.ravel(model.predict(matrix[held_out]))
    return left
