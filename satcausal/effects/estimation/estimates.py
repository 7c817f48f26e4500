"""An estimate with its sampling error, and the ways to combine several."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.95  # of every confidence interval
Interval = tuple[float, float]


class Estimate(NamedTuple):
    value: float
    error: float = 0.0  # the standard error
    freedom: float = math.inf  # the degrees of freedom of its t distribution

    @property
    def critical(self) -> float:
        """The critical value of t: the interval's half-width in standard errors."""
        return float(stdtrit(self.freedom, (1 + LEVEL) / 2))

    @property
    def interval(self) -> Interval:
        half_width = self.critical * self.error
        return self.value - half_width, self.value + half_width

    def coverage(self, bias: float) -> float:
        """How often the interval would hold the truth if the estimate had this bias."""
        if not self.error:
            return float(not bias)
        shift = bias / self.error
        return float(stdtr(self.freedom, self.critical - shift) - stdtr(self.freedom, -self.critical - shift))


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """Pool the estimates from imputed copies of one table, by Rubin's rules."""
    if len(estimates) == 1:
        return estimates[0]
    values, errors, freedoms = np.array(estimates).T
    between = (1 + 1 / len(values)) * values.var(ddof=1)
    total = np.mean(errors**2) + between
    freedom = (len(values) - 1) * (total / between) ** 2 if between else math.inf
    return Estimate(float(values.mean()), math.sqrt(total), float(min(freedom, freedoms.mean())))


def ratio_interval(top: Estimate, bottom: Estimate, total: Estimate) -> Interval | None:
    """Fieller's interval for top / bottom, or None if it is unbounded.

    `total` estimates their sum, whose standard error gives their covariance. For an instrument this is the
    Anderson-Rubin interval, which is valid however weak the instrument is.
    """
    squared = max(top.critical, bottom.critical) ** 2
    covariance = (total.error**2 - top.error**2 - bottom.error**2) / 2
    curvature = bottom.value**2 - squared * bottom.error**2
    if curvature <= 0:
        return None
    middle = top.value * bottom.value - squared * covariance
    reach = math.sqrt(max(middle**2 - curvature * (top.value**2 - squared * top.error**2), 0))
    return (middle - reach) / curvature, (middle + reach) / curvature
