"""Nonlinear regression whose residuals are fit for an independence test."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from satcausal.arrays import Floats
from satcausal.errors import InputError
from satcausal.evidence.independence.features import kernel_features, median_distance
from satcausal.regression.scaling import normal_scores, standardised

MAX_RANK = 250
SINGLE_RANK = 12
RIDGE = 1e-3
FOLDS = 5


class Smoother:
    """Kernel ridge regression on fixed predictors, for any number of responses.

    The kernel is a sum: a linear one, a Gaussian one on each predictor, and a Gaussian one on all together.
    """

    def __init__(self, predictors: Floats, coordinates: Floats | None = None) -> None:
        """`coordinates` are the predictors' normal scores, if the caller has them."""
        rows = len(predictors)
        points = normal_scores(predictors) if coordinates is None else coordinates
        rank = min(MAX_RANK, max(rows // 5, 1), 20 + int(4 * math.sqrt(rows)))
        parts = [standardised(predictors) * 1e3]  # scaled so that the ridge leaves linear terms alone
        parts.append(
            kernel_features(points, median_distance(points) * (1 if points.shape[1] > 1 else 0.6), rank)
        )
        if 1 < points.shape[1] <= rank // 4:
            each = min(SINGLE_RANK, rank // points.shape[1])
            parts += [kernel_features(column[:, None], 1.0, each) for column in points.T]
        features = np.hstack(parts)
        del parts
        spreads, axes = np.linalg.eigh(features.T @ features)
        kept = spreads > RIDGE / 100
        self._basis = features @ (axes[:, kept] / np.sqrt(spreads[kept] + RIDGE))
        self.leverage = np.einsum("ij,ij->i", self._basis, self._basis) + 1 / rows

    def residuals(self, responses: Floats) -> Floats:
        centred = responses - responses.mean(axis=0)
        return centred - self._basis @ (self._basis.T @ centred)


def residuals(response: ArrayLike, predictors: ArrayLike, regressor: Any = None) -> Floats:
    """What is left of `response` after regression on the columns of `predictors`.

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
