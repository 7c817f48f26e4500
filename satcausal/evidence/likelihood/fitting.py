"""The Gaussian maximum likelihood of one district of an ancestral graph, given its parents.

This is residual iterative conditional fitting (Drton, Eichler and Richardson 2009). A member's siblings are
the members that it is confounded with. Each member in turn is regressed on its parents and on one
pseudo-variable for each sibling, which is a weighted sum of the other members' errors. No step lowers the
likelihood. Only the covariance matrix is needed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit, lean
from satcausal.evidence.kernels.cholesky import SINGULAR, eliminate

MOST_SWEEPS = 5000  # sparse districts need about five, but nearly collinear ones converge very slowly
# A pseudo-variable with a smaller share of residual variance is collinear with the other regressors. That is
# common where a parent is also a sibling, and a slope fitted to rounding error would ruin all later steps.
COLLINEAR = 1e-7
MOST_CANCELLED = 1e10  # cancellation among terms this large leaves fewer than six correct decimals


@lean
def _regress(work: NDArray, causes: int, count: int, slopes: NDArray) -> float:
    """Regress row `count` of a lower triangle on the earlier rows, and return the residual variance.

    The first `causes` rows are parents, and the rest pseudo-variables.
    """
    least = slopes  # each entry is read before its slope replaces it
    for pivot in range(count):
        least[pivot] = SINGULAR if pivot < causes else COLLINEAR * abs(work[pivot, pivot])
    for pivot in range(count):
        eliminate(work, pivot, count + 1, least[pivot])
    for pivot in range(count - 1, -1, -1):
        rest = work[count, pivot]
        for later in range(pivot + 1, count):
            rest -= work[later, pivot] * slopes[later]
        slopes[pivot] = rest / work[pivot, pivot] if work[pivot, pivot] > least[pivot] else 0.0
    return max(work[count, count], SINGULAR)


@lean
def _listed(flags: NDArray, row: int, chosen: NDArray) -> int:
    """Write the columns that are true in this row of `flags` to `chosen`, and return their number."""
    count = 0
    for column in range(flags.shape[1]):
        if flags[row, column]:
            chosen[count] = column
            count += 1
    return count


@lean
def _update_error(
    covariance: NDArray, member: int, causes: NDArray, slopes: NDArray, with_columns: NDArray
) -> None:
    """Set the covariances of a member's error with every column, for these slopes on its causes."""
    for column in range(len(covariance)):
        with_columns[member, column] = covariance[member, column]
    for at in range(len(causes)):
        for column in range(len(covariance)):
            with_columns[member, column] -= slopes[at] * covariance[causes[at], column]


@lean
def _add_outer(precision: NDArray, vector: NDArray, factor: float) -> None:
    for a in range(len(precision)):
        scaled = factor * vector[a]
        for b in range(len(precision)):
            precision[a, b] += scaled * vector[b]


@lean
def _add_pseudo_variables(
    work: NDArray, causes: NDArray, partners: NDArray, precision: NDArray, moments: tuple[NDArray, NDArray]
) -> None:
    """Fill the pseudo-variables' rows of `work`. A sibling's row of `precision` weighs the errors."""
    with_columns, among_errors = moments
    for at in range(len(partners)):
        row = len(causes) + at
        work[row, : row + 1] = 0.0
        for error in range(len(precision)):
            weight, product = precision[partners[at], error], 0.0
            for cause in range(len(causes)):
                work[row, cause] += weight * with_columns[error, causes[cause]]
            for other in range(len(precision)):
                product += precision[partners[at], other] * among_errors[error, other]
            for earlier in range(at + 1):
                work[row, len(causes) + earlier] += product * precision[partners[earlier], error]


def _misfit(covariance: NDArray, parents: NDArray, siblings: NDArray, tolerance: float) -> float:
    """Minus twice the log-likelihood of one row, less that of as many independent columns of variance 1.

    The district's members are the first columns of `covariance`. `parents[member, column]` and
    `siblings[member, member]` are its edges. It stops once a sweep gains less than `tolerance`.
    The result is finite, and never worse than that of least squares.
    """
    size, width = parents.shape
    # The covariances of each member's error with every column, and with the other errors.
    with_columns, among_errors = np.zeros((size, width)), np.zeros((size, size))
    precision = np.zeros((size, size))  # of the errors, as the model has it
    work, slopes, vector = np.empty((width + size, width + size)), np.empty(width + size), np.empty(size)
    causes, partners = np.empty(width, np.int64), np.empty(size, np.int64)
    # The largest terms so far in each error's variance and precision, which measure the rounding error.
    scales, peaks = np.zeros(size), np.zeros(size)
    log_determinant, misfit = 0.0, math.inf
    for sweep in range(MOST_SWEEPS):
        for member in range(size):
            # The first sweep is least squares, which is consistent in an ancestral graph.
            count, linked = (
                _listed(parents, member, causes),
                _listed(siblings, member, partners) * (sweep > 0),
            )
            if sweep:  # 1. Take the member out of the precision matrix.
                log_determinant += math.log(precision[member, member])
                for other in range(size):
                    vector[other] = precision[member, other]
                _add_outer(precision, vector, -1 / vector[member])
            # 2. Regress it on its parents and pseudo-variables.
            last = count + linked
            for at in range(count):
                work[last, at] = covariance[member, causes[at]]
                for earlier in range(at + 1):
                    work[at, earlier] = covariance[causes[at], causes[earlier]]
            _add_pseudo_variables(
                work, causes[:count], partners[:linked], precision, (with_columns, among_errors)
            )
            work[last, count:last], work[last, last] = 0.0, covariance[member, member]
            for at in range(linked):
                for error in range(size):
                    work[last, count + at] += precision[partners[at], error] * with_columns[error, member]
            variance = _regress(work, count, last, slopes)
            log_determinant += math.log(variance)

            # 3. Update its error, and put it back into the precision matrix.
            scales[member] = max(scales[member], covariance[member, member])
            for at in range(count):
                scales[member] = max(scales[member], slopes[at] ** 2 * covariance[causes[at], causes[at]])
            _update_error(covariance, member, causes[:count], slopes, with_columns)
            for other in range(size):
                product, vector[other] = with_columns[other, member], 0.0
                for at in range(count):
                    product -= slopes[at] * with_columns[other, causes[at]]
                among_errors[member, other] = among_errors[other, member] = product
                for at in range(linked):
                    vector[other] -= slopes[count + at] * precision[partners[at], other]
            vector[member] = 1.0
            _add_outer(precision, vector, 1 / variance)
            for other in range(size):
                peaks[other] = max(peaks[other], precision[other, other])
        if sweep == 0:
            misfit = log_determinant
            if not siblings.any():
                break
            continue
        # 4. Evaluate the likelihood after the sweep.
        trace, cancelled = 0.0, 0.0
        for a in range(size):
            for b in range(size):
                trace += precision[a, b] * among_errors[a, b]
            cancelled += peaks[a] * scales[a]
        gain = misfit - (log_determinant + trace - size)
        if not (gain > 0 and cancelled < MOST_CANCELLED):  # rounding has taken over, so keep the last fit
            break
        misfit -= gain
        if gain <= tolerance:
            break
    return misfit


district_misfit = jit(_misfit, _nrt=True)  # it allocates, even when a lean kernel calls it
