"""Polychoric correlations, which treat ordinal columns as latent normal variables cut at thresholds.

Cutting weakens a correlation by a power series in it (Mehler's formula), which is inverted pair by pair.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.evidence.reading.columns import cut_points, group_scores, normal_density, precision_of
from satcausal.evidence.reading.costs import chance_correlation
from satcausal.regression.pieces import Pieces, Rows

TERMS, NEWTON_STEPS = 12, 4  # of the series and of its inversion; more change only the strongest correlations
STRONGEST = 0.98  # nearer to 1 the series hardly converges
LEAST_EIGENVALUE = 0.02  # pairs are corrected one by one, so together they may fit no distribution
EXPECTED_IN_CELL = 20  # rows; a cell that would hold so many under independence is not empty by chance
CLEAR_LINK = 4.0  # nats; a partial correlation counts no more than this against a reading


def _series(counts: NDArray) -> Floats:
    """The Hermite coefficients of an ordinal column's standardised normal score, in its latent variable."""
    scores, cuts = group_scores(counts), cut_points(counts)
    norms = np.sqrt([math.factorial(order) for order in range(1, TERMS + 1)])
    coefficients = (np.diff(scores) * normal_density(cuts)) @ hermevander(cuts, TERMS - 1) / norms
    return coefficients / math.sqrt(counts @ scores**2 / counts.sum())


def polychoric_correlations(
    correlations: Floats, counts: dict[int, NDArray], rows: float
) -> tuple[Floats, Floats]:
    """Return the latent correlations, and each pair's effective share of the rows.

    `counts` has the sizes of the levels of each ordinal column.
    """
    series = np.zeros((TERMS, len(correlations)))
    series[0] = 1
    for at, sizes in counts.items():
        series[:, at] = _series(sizes)
    terms = series[:, :, None] * series[:, None, :]
    slopes = terms * np.arange(1, TERMS + 1)[:, None, None]
    latent = np.clip(correlations / terms[0], -STRONGEST, STRONGEST)
    for _ in range(NEWTON_STEPS):
        excess = latent * polyval(latent, terms, tensor=False) - correlations
        slope = np.maximum(polyval(latent, slopes, tensor=False), terms[0] / 4)
        latent = np.clip(latent - excess / slope, -STRONGEST, STRONGEST)
    latent = np.where(terms[0] == 1, correlations, latent)
    np.fill_diagonal(latent, 1.0)
    spreads, axes = np.linalg.eigh(latent)
    least = min(LEAST_EIGENVALUE, max(np.linalg.eigvalsh(correlations)[0], 0))
    if spreads[0] < least:
        latent = axes * np.maximum(spreads, least) @ axes.T
        latent /= np.sqrt(np.outer(latent.diagonal(), latent.diagonal()))
    precision, noise = precision_of(latent, rows), 1 / series[0] ** 2 - 1
    # Cutting loses least information given no other column, and most given all. Tests lie in between.
    # Only a plainly linked column adds its noise: chance alone inflates the correlations of rare events.
    linked = np.abs(correlations) > chance_correlation(rows, len(correlations))
    left = 1 / np.sqrt((1 + noise) * (1 + (precision * linked) ** 2 @ noise / precision.diagonal()))
    return latent, left * left[:, None]


def rule_each_other_out(values: Floats, two_valued: list[int]) -> bool:
    """Whether a value of one column excludes a value of another, as being male excludes being pregnant.

    Their latent variables would be copies, and would leave no information in any column linked to them.
    """

    def marks(rows: Rows) -> Floats:
        codes = values[rows][:, two_valued]
        return np.hstack([codes == 0, codes == 1]).astype(np.float64)

    count = len(two_valued)
    cells = Pieces(len(values), 2 * count, marks).products().reshape(2, count, 2, count)
    one, other = cells.sum(axis=2, keepdims=True), cells.sum(axis=0, keepdims=True)
    expected = one * other / np.maximum(one.sum(axis=0), 1)
    return bool(((cells == 0) & (expected >= EXPECTED_IN_CELL) & ~np.eye(count, dtype=bool)[:, None]).any())


def soft_link_count(correlations: Floats, rows: Floats | float) -> float:
    """A soft count of the partial correlations that are not zero. The wrong reading has more of them."""
    precision = np.linalg.pinv(correlations, hermitian=True)
    partial = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    return float(np.triu(-np.logaddexp(-rows * partial / 2, -CLEAR_LINK), 1).sum())
