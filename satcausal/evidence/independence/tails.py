"""Logarithms of p-values that stay accurate where the p-values themselves underflow."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from satcausal.arrays import Floats

UNDERFLOW = 1e-290  # a smaller p-value is near the limit of floats, so its log is computed directly
FRACTION_TERMS, SERIES_TERMS = 12, 6  # so far out in the tail, both expansions converge within a few terms


def log_normal_tails(z: Floats) -> Floats:
    """The log of the two-sided p-value of a standard normal statistic."""
    return math.log(2) + special.log_ndtr(-np.abs(z))


def log_chi2_tail(statistic: ArrayLike, df: ArrayLike) -> Floats:
    """The log of the p-value of a χ² statistic."""
    shape, point = np.broadcast_arrays(np.atleast_1d(df) / 2, np.maximum(statistic, 0) / 2)
    tail = special.gammaincc(shape, point)
    log_tail, far = np.log(np.maximum(tail, UNDERFLOW)), (tail < UNDERFLOW) & (shape > 0)
    if far.any():  # Legendre's continued fraction
        a, x, rest = shape[far], point[far], 0.0
        for k in range(FRACTION_TERMS, 0, -1):
            rest = k * (k - a) / (x - a + 2 * k + 1 - rest)
        log_tail[far] = a * np.log(x) - x - special.gammaln(a) - np.log(x - a + 1 - rest)
    return log_tail


def log_correlation_tails(r: Floats, df: Floats) -> Floats:
    """The log of the two-sided p-value of Student's t test of a correlation."""
    tail = special.betaincc(0.5, df / 2, r * r)
    log_tail, far = np.log(np.maximum(tail, UNDERFLOW)), tail < UNDERFLOW
    if far.any():  # the incomplete beta function's hypergeometric series, after Pfaff's transformation
        a, square, series = df[far] / 2, r[far] ** 2, 1.0
        for k in range(SERIES_TERMS, 0, -1):
            series = 1 - series * (k - 0.5) / (a + k) * (1 - square) / square
        log_tail[far] = a * np.log1p(-square) + np.log(series / a / np.sqrt(square)) - special.betaln(a, 0.5)
    return log_tail


def fisher_combination(log_p: Floats) -> Floats:
    """Join the independent p-values in each column by Fisher's method, leaving out NaN."""
    usable = (~np.isnan(log_p)).sum(axis=0)
    return log_chi2_tail(-2 * np.nansum(log_p, axis=0), np.where(usable, 2 * usable, np.nan))


def normal_quantile(log_p: Floats) -> Floats:
    """The size of a standard normal statistic with this two-sided p-value."""
    return -special.ndtri_exp(log_p - math.log(2))


def log_bayes_from_p(log_p: Floats, rows: float) -> Floats:
    """BIC's log Bayes factor for the test of one parameter that has this p-value."""
    return np.nan_to_num(normal_quantile(log_p) ** 2 / 2 - math.log(rows) / 2)
