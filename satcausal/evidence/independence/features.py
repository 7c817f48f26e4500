"""Low-rank features that approximate a Gaussian kernel matrix, so that memory is linear in the rows."""

import numpy as np

from satcausal.arrays import Floats

LANDMARK_ROWS = 1000  # landmarks are chosen among this many rows, so that the choice has a fixed cost
BANDWIDTH_ROWS = 200  # their 19,900 distances are ample for a median
TOLERANCE = 1e-6  # landmarks are added until the kernel's error on those rows is below this, or up to a rank
SAME_POINT = 1e-10  # a smaller squared distance is rounding error
TIE_DECIMALS = 9  # values that agree to this many decimals are tied, so that rounding error decides nothing


def _spaced(points: Floats, count: int) -> Floats:
    """At most `count` evenly spaced rows."""
    return points[np.linspace(0, len(points) - 1, min(count, len(points))).astype(np.intp)]


def _squared_distances(a: Floats, b: Floats) -> Floats:
    distances = a @ (-2 * b.T)
    distances += (a * a).sum(axis=1)[:, None]
    distances += (b * b).sum(axis=1)
    return distances


def median_distance(points: Floats) -> float:
    """The usual bandwidth: the median distance between rows that differ."""
    sample = _spaced(points, BANDWIDTH_ROWS)
    distances = _squared_distances(sample, sample)
    distances = distances[distances > SAME_POINT]
    return float(np.sqrt(np.median(distances))) if len(distances) else 1.0


def kernel_features(points: Floats, bandwidth: float, rank: int) -> Floats:
    """Features F such that F Fᵀ approximates the centred kernel matrix.

    This is Nyström's method, with the pivots of an incomplete Cholesky factorisation as landmarks.
    """
    points = points / (bandwidth * np.sqrt(2))
    sample = _spaced(points, LANDMARK_ROWS)
    factor, unexplained = np.zeros((rank, len(sample))), np.ones(len(sample))
    pivots: list[int] = []
    while len(pivots) < rank and unexplained.max() > TOLERANCE:
        done, pivot = len(pivots), int(unexplained.round(TIE_DECIMALS).argmax())
        column = np.exp(-((sample - sample[pivot]) ** 2).sum(axis=1)) - factor[:done, pivot] @ factor[:done]
        factor[done] = column / np.sqrt(unexplained[pivot])
        unexplained -= factor[done] ** 2
        pivots.append(pivot)
    similarities = _squared_distances(points, sample[pivots])
    np.exp(np.negative(similarities, out=similarities), out=similarities)
    features = similarities @ np.linalg.inv(np.triu(factor[: len(pivots), pivots]))
    features -= features.mean(axis=0)
    return features
