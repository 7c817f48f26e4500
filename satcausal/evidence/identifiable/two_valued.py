"""A column with two values has no noise to add, so its fit is judged by the probabilities that it gives."""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.evidence.gaussian import SINGULAR
from satcausal.evidence.independence.features import Floats

MOST_STEPS = 60
SETTLED = 1e-10  # nats


@jit
def _logistic_gain(high: NDArray, fitted: Floats) -> float:
    """The log-likelihood ratio of a logistic regression on one column, by Newton's method."""
    share = high.sum() / len(high)
    intercept, slope, null, best = math.log(share / (1 - share)), 0.0, 0.0, -math.inf
    up = steeper = 0.0
    for step in range(MOST_STEPS):
        total = g0 = g1 = h00 = h01 = h11 = 0.0
        for row in range(len(high)):
            odds = intercept + up + (slope + steeper) * fitted[row]
            small = math.exp(-abs(odds))
            total += (odds if high[row] else 0.0) - max(odds, 0.0) - math.log1p(small)
            error, weight = high[row] - (1.0 if odds > 0 else small) / (1 + small), small / (1 + small) ** 2
            g0, g1 = g0 + error, g1 + error * fitted[row]
            h00, h01, h11 = h00 + weight, h01 + weight * fitted[row], h11 + weight * fitted[row] ** 2
        null = total if step == 0 else null
        if total < best:
            up, steeper = up / 2, steeper / 2
            continue
        intercept, slope, best, determinant = intercept + up, slope + steeper, total, h00 * h11 - h01**2
        up, steeper = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
        if not (determinant > 1e-20 and up * g0 + steeper * g1 > SETTLED):
            break
    return best - null


def two_valued_gain(column: Floats, residuals: Floats, penalty: float) -> float:
    """What a fit of a standardised column gains or loses when judged as a logistic model, not a Gaussian one.

    A small difference counts as none, so that equivalent DAGs still tie where the two models agree.
    """
    as_gaussian = -len(column) / 2 * math.log(max(float(np.mean(residuals**2)), SINGULAR))
    difference = _logistic_gain(column > 0, column - residuals) - as_gaussian
    return difference if difference < -penalty else max(difference - 2 * penalty, 0.0)
