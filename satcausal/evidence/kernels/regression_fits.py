"""The fit of a child's regression on its parents, and the change from adding or removing one parent.

A variable is a block of features: one if it is continuous, several if it is categorical. A part is one sample
of rows, with its own correlation matrix.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import fetcher, lean, lean_helper, lean_inline_helper
from satcausal.evidence.kernels.cholesky import SINGULAR, eliminate, gather, regress_all
from satcausal.evidence.kernels.fits import FIT, REMOVALS, Parents, array_at, nothing

LOG_SINGULAR = math.log(SINGULAR)


class RegressionParts(NamedTuple):
    """The data of all parts, which `_fit` combines. Fields from `columns` on are a thread's scratch space."""

    matrices: Floats  # [part, feature, feature]
    first_feature: NDArray[np.int64]  # per variable, and one past the end
    weights: Floats  # [part, child]: half the sample size, for a likelihood
    by_size: Floats  # [part, features in the family]: a term that depends on the family's size alone
    growth: float  # how much the weight grows with each parent; only BGe has this
    squares: bool  # weigh the residual variance itself, not its log, as the equal-variance score does
    columns: NDArray[np.int64] = nothing(1, np.int64)  # the features of the family at hand, the child's last
    work: Floats = nothing(2)  # a lower triangle for `eliminate`
    factor: Floats = nothing(2)  # with `left`, the state of `regress_all`
    left: Floats = nothing(2)
    factored: NDArray[np.int64] = nothing(1, np.int64)  # a key for each valid row of `factor`, then -1


_fetch = fetcher(RegressionParts(nothing(3), nothing(1, np.int64), nothing(2), nothing(2), 0.0, False))


@lean_inline_helper
def _fit(
    fits: RegressionParts, part: int, child: int, size: int, log_left: float, log_parents: float
) -> float:
    """The fit of a family of `size` features, from two log-determinants.

    `log_left` is that of the child's residuals, and `log_parents` that of the parents' correlations.
    """
    weight = fits.weights[part, child]
    if fits.squares:
        return fits.by_size[part, size] - weight * math.exp(log_left)
    return fits.by_size[part, size] - weight * log_left - fits.growth * ((size - 1) * log_left + log_parents)


@lean_inline_helper
def _log(variance: float) -> float:
    return math.log(max(variance, SINGULAR))


@lean_inline_helper
def _list_features(fits: RegressionParts, child: int, parents: Parents) -> tuple[int, int]:
    """Fill `columns`. Return how many features the parents and the family have, or zeros if too many."""
    size = given = 0
    for at in range(len(parents) + 1):
        variable, given = parents[at] if at < len(parents) else child, size
        for feature in range(fits.first_feature[variable], fits.first_feature[variable + 1]):
            if size == len(fits.columns):
                return 0, 0
            fits.columns[size] = feature
            size += 1
    return given, size


@lean_inline_helper
def _eliminated(fits: RegressionParts, part: int, given: int, size: int) -> tuple[float, float]:
    """Eliminate `columns` in `work`. Returns the two log-determinants that `_fit` takes."""
    gather(fits.matrices[part], fits.columns, size, fits.work)
    log_left = log_parents = 0.0
    for pivot in range(size):
        eliminate(fits.work, pivot, size, SINGULAR)
        if pivot >= given:
            log_left += _log(fits.work[pivot, pivot])
        elif fits.growth:
            log_parents += _log(fits.work[pivot, pivot])
    return log_left, log_parents


@lean_helper
def _family_fit(fits: RegressionParts, part: int, child: int, parents: Parents) -> float:
    given, size = _list_features(fits, child, parents)
    if not size:
        return -math.inf
    log_left, log_parents = _eliminated(fits, part, given, size)
    return _fit(fits, part, child, size if given else 1, log_left, log_parents)


@lean_helper
def _add_removals(fits: RegressionParts, part: int, child: int, parents: Parents, gains: Floats) -> bool:
    """Add the change from removing each parent. Return False, and add nothing, if any member is a block."""
    given, size = _list_features(fits, child, parents)
    if size != len(parents) + 1:
        return False
    log_left, log_parents = _eliminated(fits, part, given, size)
    work, own = fits.work, _fit(fits, part, child, size, log_left, log_parents)
    for dropped in range(given):
        # Forward substitution gives this parent's slope, and its entry in the inverse of the parents' matrix.
        solved, value, inflation = work[len(work) - 1], 1.0, 0.0
        for row in range(dropped, given):
            solved[row] = value / work[row, row] if work[row, row] > SINGULAR else 0.0
            inflation += value * solved[row]
            value = 0.0
            for earlier in range(np.uint64(dropped), np.uint64(row + 1)):
                value -= work[row + 1, earlier] * solved[earlier]
        left = work[given, given] + (value * value / inflation if inflation > 0 else 0.0)
        log_others = log_parents + _log(inflation) if fits.growth else 0.0
        gains[dropped] += _fit(fits, part, child, given, _log(left), log_others) - own
    return True


@lean_inline_helper
def _factorise(fits: RegressionParts, part: int, size: int) -> None:
    """Regress every feature on `columns`, reusing the rows of the last family as far as they agree."""
    for depth in range(size):
        key = part * fits.matrices.shape[1] + fits.columns[depth]
        if fits.factored[depth] != key:
            regress_all(fits.matrices[part], fits.columns[depth], depth, fits.factor, fits.left)
            fits.factored[depth], fits.factored[depth + 1] = key, -1


@lean_helper
def _log_block(fits: RegressionParts, part: int, start: int, width: int, depth: int) -> float:
    """The log-determinant of a block of features, given the first `depth` of `columns`."""
    work, total = fits.work, 0.0
    for a in range(width):
        for b in range(a + 1):
            work[a, b] = fits.matrices[part, start + a, start + b]
            for row in range(depth):
                work[a, b] -= fits.factor[row, start + a] * fits.factor[row, start + b]
    for pivot in range(width):
        eliminate(work, pivot, width, SINGULAR)
        total += _log(work[pivot, pivot])
    return total


@lean_helper
def _add_additions(
    fits: RegressionParts, part: int, child: int, parents: Parents, floor: float, gains: Floats
) -> None:
    """Add the change from adding each candidate.

    Partial correlation is symmetric, so one regression of all candidates on the family gives every change.
    """
    given, size = _list_features(fits, child, parents)
    _factorise(fits, part, size)
    log_left = log_parents = 0.0
    for depth in range(size):
        if depth >= given:
            log_left += _log(fits.left[depth, fits.columns[depth]])
        elif fits.growth:
            log_parents += _log(fits.left[depth, fits.columns[depth]])
    own = _fit(fits, part, child, size if given else 1, log_left, log_parents)
    before, after, first, weight = (
        fits.left[given],
        fits.left[size],
        fits.first_feature,
        fits.weights[part, child],
    )
    if floor > -math.inf and len(before) == len(gains) and not fits.growth and not fits.squares:
        for v in range(len(gains)):  # ln x <= x - 1 spares most of the logarithms
            hopeless = weight * (before[v] - after[v]) <= (floor - gains[v]) * after[v]
            gains[v] = -math.inf if hopeless else gains[v]
    for v in range(len(gains)):
        if gains[v] == -math.inf:
            continue
        start, width = first[v], first[v + 1] - first[v]
        if not size or size + width > len(fits.columns):
            gains[v] = -math.inf
            continue
        if width == 1:
            log_own = _log(before[start]) if fits.growth else 0.0
            change = _log(after[start] / before[start]) if before[start] > SINGULAR else 0.0
        else:
            log_own = _log_block(fits, part, start, width, given)
            change = _log_block(fits, part, start, width, size) - log_own
        joined = max(log_left + change, LOG_SINGULAR * (size - given))
        gains[v] += _fit(fits, part, child, size + width, joined, log_parents + log_own) - own


@lean
def regression_fit(
    state: int, job: int, part: int, child: int, members: Any, count: int, floor: float, out: Any, size: int
) -> float:
    """The function that `kernels.fits` describes, for regressions."""
    fits, parents, gains = _fetch(state), array_at(members, count), array_at(out, size)
    if job == FIT:
        return _family_fit(fits, part, child, parents)
    if job == REMOVALS:
        return 1.0 if _add_removals(fits, part, child, parents, gains) else 0.0
    _add_additions(fits, part, child, parents, floor, gains)
    return 0.0
