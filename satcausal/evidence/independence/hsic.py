"""Kernel tests of unconditional independence, in time and memory linear in the rows.

HSIC is from Gretton and others (2008), and dHSIC from Pfister, Bühlmann, Schölkopf and Peters (2018).
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.arrays import Floats
from satcausal.errors import InputError
from satcausal.evidence.independence.features import TIE_DECIMALS, kernel_features, median_distance
from satcausal.evidence.independence.tails import log_chi2_tail
from satcausal.regression.scaling import standardised

MAX_RANK = 100  # kernel features of a variable. A test's cost grows with its square; one column needs fewer.
FREQUENCIES = 256  # random Fourier features in dHSIC. More approximate the kernel better, at quadratic cost.
BLOCK_ROWS = 2048  # dHSIC takes this many rows at a time, which limits each array to 8 MB
ORDERING_ROWS = 8  # enough rows to tell the columns apart
NO_VARIANCE = 1e-20  # a smaller sum of eigenvalues is rounding error


class Dependence(NamedTuple):
    """The result of a kernel test of independence."""

    statistic: float  # the number of rows times the squared distance from independence
    log_p: float  # NaN if there is nothing to test, as with a constant column

    @property
    def pvalue(self) -> float:
        return math.exp(self.log_p)


def power_sums(covariance: Floats) -> Floats:
    """The sums of the eigenvalues, of their squares and of their cubes."""
    return np.array([covariance.trace(), (covariance**2).sum(), (covariance @ covariance * covariance).sum()])


def chi2_mixture_test(statistic: float, sums: Floats) -> Dependence:
    """The p-value of a statistic that follows Σ λ χ²₁, given the `power_sums` of the λ.

    It uses the χ² distribution with the same three moments (Buckley and Eagleson 1988).
    """
    first, second, third = sums
    if first < NO_VARIANCE:
        return Dependence(math.nan, math.nan)
    df = second**3 / third**2
    return Dependence(
        float(statistic), float(log_chi2_tail((statistic - first) * second / third + df, df)[0])
    )


class Embedding:
    """A variable's centred kernel features, and the `power_sums` that it adds to the null distribution."""

    def __init__(self, features: Floats) -> None:
        self.features = features
        self.sums = power_sums(features.T @ features / max(len(features) - 1, 1))


def embed(values: ArrayLike) -> Embedding:
    """One column, or several as one variable, ready for any number of HSIC tests."""
    points = standardised(_finite(values))
    return Embedding(kernel_features(points, median_distance(points), MAX_RANK))


def hsic(a: ArrayLike | Embedding, b: ArrayLike | Embedding) -> Dependence:
    """Test whether a and b are independent, by the Hilbert-Schmidt independence criterion (HSIC).

    Each has a row per sample, and one column or several. The test can detect dependence of any form.

    Parameters
    ----------
    a, b
        Numbers, with the same count of rows.

    Returns
    -------
    Dependence
        The `statistic`, its `pvalue`, and that value's logarithm `log_p`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example(300)
    >>> sc.hsic(data["Inflammation"], data["Cough"]).pvalue < 0.01
    True
    """
    first, second = (each if isinstance(each, Embedding) else embed(each) for each in (a, b))
    rows = len(first.features)
    if rows != len(second.features):
        raise InputError(
            f"HSIC needs the same samples on both sides, not {rows} and {len(second.features)} rows."
        )
    return chi2_mixture_test(
        ((first.features.T @ second.features) ** 2).sum() / max(rows - 1, 1), first.sums * second.sums
    )


def dhsic(values: ArrayLike) -> Dependence:
    """Test whether the columns of a matrix are jointly independent.

    The product kernel has no small exact factor, so this compares the joint characteristic function with
    the product of the marginal ones at a fixed draw of the kernel's frequencies.

    Parameters
    ----------
    values
        A row for each sample and a column for each variable.

    Returns
    -------
    Dependence
        The `statistic`, its `pvalue`, and that value's logarithm `log_p`.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.dhsic(sc.example(300)).pvalue < 0.01
    True
    """
    points = standardised(_finite(values))
    points = points[:, points.any(axis=0)]
    rows, count = points.shape
    if count < 2:
        return Dependence(math.nan, math.nan)
    if count == 2:
        return hsic(points[:, 0], points[:, 1])
    # Sort the columns by their values, so that their given order cannot change the result.
    points = points[:, np.lexsort(points[:ORDERING_ROWS].round(TIE_DECIMALS))]
    # Wider kernels for more columns keep their product from vanishing.
    widths = np.array([median_distance(column[:, None]) for column in points.T]) * math.sqrt(count / 2)
    frequencies = np.random.default_rng(0).standard_normal((count, FREQUENCIES)) / widths[:, None]
    blocks = np.array_split(points, math.ceil(rows / BLOCK_ROWS))
    marginals = (
        sum(
            np.array([_waves(block[:, [at]], frequencies[[at]]).sum(axis=0) for at in range(count)])
            for block in blocks
        )
        / rows
    )
    others = np.array([np.delete(marginals, at, axis=0).prod(axis=0) for at in range(count)])
    total, scatter = np.zeros(2 * FREQUENCIES), np.zeros((2 * FREQUENCIES,) * 2)
    for block in blocks:  # each row's influence on the difference, whose mean is that difference
        influence = _waves(block, frequencies) + (count - 1) * marginals.prod(axis=0)
        for at in range(count):
            influence -= _waves(block[:, [at]], frequencies[[at]]) * others[at]
        parts = influence.view(np.float64)
        total += parts.sum(axis=0)
        scatter += parts.T @ parts
    covariance = (scatter - np.outer(total, total) / rows) / (rows - 1)
    return chi2_mixture_test(total @ total / rows / FREQUENCIES, power_sums(covariance / FREQUENCIES))


def _waves(points: Floats, frequencies: Floats) -> NDArray[np.complex128]:
    """`[row, frequency]`: exp(i ω·x), whose mean over the rows is the empirical characteristic function."""
    phases = (points @ frequencies).astype(np.float32)  # single precision is ample, and several times faster
    waves = np.empty(phases.shape, dtype=np.complex128)
    waves.real, waves.imag = np.cos(phases), np.sin(phases)
    return waves


def _finite(values: ArrayLike) -> Floats:
    with suppress(TypeError, ValueError):
        matrix = np.asarray(values, dtype=np.float64)
        if matrix.size and matrix.ndim in (1, 2) and np.isfinite(matrix).all():
            return matrix
    raise InputError("A kernel test needs a column or matrix of numbers, none missing or infinite.")
