"""Build the basis functions for a parent's effect on a mean or a spread, smoothest first."""

import math

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import eigh
from scipy.special import digamma, ndtr

from satcausal.arrays import Floats
from satcausal.regression.scaling import standardised

DEGREE = 3  # cubic splines are the lowest with a continuous curvature
KNOT_ROWS = 5000  # evenly spaced ranks, which are enough to place the knots and order the features
FLAT = 1e-6  # a feature with a smaller relative size is constant on these values, up to rounding


def orthonormal(features: Floats) -> Floats:
    """`[feature, row]`: each made centred, uncorrelated with those before it, and of variance 1.

    One that adds nothing is dropped.
    """
    basis, triangle = np.linalg.qr(np.vstack([np.ones(features.shape[1]), features]).T)
    sizes = np.sqrt(np.einsum("fr,fr->f", features, features))[: len(triangle) - 1]
    adds = np.abs(triangle.diagonal()[1:]) > FLAT * sizes
    return np.asarray(basis.T[1:][adds] * math.sqrt(features.shape[1]))


def _with_short_tails(column: Floats) -> Floats:
    """A smooth scale on which the bulk is as recorded, and far-out values count as their logarithms."""
    low, middle, high = np.quantile(column, [0.1, 0.5, 0.9])
    return np.asarray(np.arcsinh((column - middle) / ((high - low) / 2 or column.std())))


def curve_features(count: int, line: Floats, *versions: Floats) -> Floats:
    """`[feature, row]`: up to `count` cubic splines, uncorrelated with the line and with each other.

    They are the basis of Demmler and Reinsch (1975), so the first few are the smoothest curves, in each of
    the column's `versions`. Knots lie halfway between even spacing and quantiles: the first follows the
    tails, the second the bulk. No value may be missing.
    """
    line = standardised(line)[:, 0]
    places = np.sum([_with_short_tails(each) for each in versions], axis=0)
    order = np.argsort(places)
    order = order[np.linspace(0, len(order) - 1, min(len(order), KNOT_ROWS)).round().astype(np.intp)]
    sorted_places, shares = places[order], np.linspace(0, 1, count)
    breaks = (np.quantile(sorted_places, shares) + sorted_places[0] + shares * np.ptp(sorted_places)) / 2
    breaks[[0, -1]] = sorted_places[[0, -1]]
    knots = np.pad(breaks, DEGREE, mode="edge")
    splines = BSpline.design_matrix(sorted_places, knots, DEGREE).toarray()
    straight = np.column_stack([np.ones(len(order)), line[order]])
    fitted = np.linalg.lstsq(straight, splines)[0]
    bends = splines - straight @ fitted
    variance, size = bends.T @ bends / len(order), splines.shape[1]
    differences = np.diff(np.eye(size), 2, axis=0)
    smoothness, weights = eigh(variance, variance + differences.T @ differences + FLAT * np.eye(size))
    kept = np.flatnonzero(smoothness > FLAT)[::-1][:count]
    weights = weights[:, kept] / np.sqrt(smoothness[kept])
    intercepts, slopes = fitted @ weights
    return np.asarray((BSpline(knots, weights, DEGREE)(places) - intercepts - line[:, None] * slopes).T)


def spread_features(scores: Floats, count: int) -> Floats:
    """`[feature, row]` from normal scores: those, their square, and waves in the ranks."""
    waves = np.cos(np.pi * np.arange(1, count - 1)[:, None] * ndtr(scores))
    return orthonormal(np.vstack([scores, scores**2, waves]))


def log_jacobian(recorded: Floats, scores: Floats, most_tied: int) -> float:
    """The mean log slope of a column's normal scores against its standardised values.

    Slopes are taken across the m values on either side, as in Vasicek's (1976) estimate of entropy. Random
    spacings look shorter on a log scale than they are, by a known amount.
    """
    rows = len(recorded)
    reach = max(round(math.sqrt(rows) / 2), most_tied)
    above, below = np.minimum(np.arange(rows) + reach, rows - 1), np.maximum(np.arange(rows) - reach, 0)
    recorded, scores = np.sort(recorded) / recorded.std(), np.sort(scores) / scores.std()
    slopes = (scores[above] - scores[below]) / (recorded[above] - recorded[below])
    return float(np.mean(np.log(slopes) + digamma(above - below) - np.log(above - below)))
