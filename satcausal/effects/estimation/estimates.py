"""An estimate with its sampling error, and the ways to combine several."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.95
Interval = tuple[float, float]


class Estimate(NamedTuple):
    value: float
    error: float = 0.0  # the standard error
    freedom: float = math.inf  # the degrees of freedom of its t distribution

    @property
    def critical(self) -> float:
        """The standard errors that its interval reaches to each side."""
        return float(stdtrit(self.freedom, (1 + LEVEL) / 2))

    @property
    def interval(self) -> Interval:
        reach = self.critical * self.error
        return self.value - reach, self.value + reach

    def coverage(self, bias: float) -> float:
        """How often the interval would hold the truth if the estimate had this bias."""
        if not self.error:
            return float(not bias)
        shift = bias / self.error
        return float(stdtr(self.freedom, self.critical - shift) - stdtr(self.freedom, -self.critical - shift))


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """Over imputed copies of one table, by Rubin's rules."""
    if len(estimates) == 1:
        return estimates[0]
    values, errors, freedoms = np.array(estimates).T
    between = (1 + 1 / len(values)) * values.var(ddof=1)
    total = np.mean(errors**2) + between
    freedom = (len(values) - 1) * (total / between) ** 2 if between else math.inf
    return Estimate(float(values.mean()), math.sqrt(total), float(min(freedom, freedoms.mean())))


def ratio_interval(top: Estimate, bottom: Estimate, total: Estimate) -> Interval | None:
    """Fieller's interval for top / bottom; None if it has no ends. The error of their `total` links the two.

    For an instrument it is Anderson and Rubin's interval, which holds however weak the instrument is.
    """
    squared = max(top.critical, bottom.critical) ** 2
    covariance = (total.error**2 - top.error**2 - bottom.error**2) / 2
    curvature = bottom.value**2 - squared * bottom.error**2
    if curvature <= 0:
        return None
    middle = top.value * bottom.value - squared * covariance
    reach = math.sqrt(max(middle**2 - curvature * (top.value**2 - squared * top.error**2), 0))
    return (middle - reach) / curvature, (middle + reach) / curvature
