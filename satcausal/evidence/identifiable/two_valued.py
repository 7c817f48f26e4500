"""The fit of a binary child. It has no additive noise, so its fit is scored by logistic regression."""

import math

import numpy as np

from satcausal.arrays import Floats
from satcausal.evidence.gaussian import SINGULAR
from satcausal.evidence.scores.logistic import logistic_gain

SETTLED = 1e-10  # nats: far below a tie, since equivalent DAGs must still tie


def two_valued_gain(column: Floats, residuals: Floats, penalty: float) -> float:
    """The change in score when a standardised column's fit is judged as logistic rather than Gaussian.

    A loss of less than one `penalty` or a gain of less than two counts as none, so that equivalent DAGs
    still tie where the two models agree. A larger gain is reduced by those two penalties.
    """
    as_gaussian = -len(column) / 2 * math.log(max(float(np.mean(residuals**2)), SINGULAR))
    difference = logistic_gain(column - residuals, column > 0, SETTLED) - as_gaussian
    return difference if difference < -penalty else max(difference - 2 * penalty, 0.0)
