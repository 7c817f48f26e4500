"""Nonlinear terms that a regression may add, and the score tests that select them."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, chdtri

from satcausal.arrays import Floats
from satcausal.regression.least_squares import independent_columns

# The quantiles of a spline's knots, keyed by the fewest rows that support so many.
KNOTS = {
    0: (0.05, 0.5, 0.95),
    60: (0.02, 0.25, 0.5, 0.75, 0.98),
    200: (0.01, 0.08, 0.27, 0.5, 0.73, 0.92, 0.99),
    1000: (0.003, 0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97, 0.997),
}
MOST_CODES = 200  # A numeric column with up to so many distinct values may hold the codes of categories.
ROWS_PER_TERM = 10  # with fewer, further terms would fit the noise
# The score tests' level. It is not corrected for the number of columns, since under cross-fitting a needless
# term costs little.
SELECTION_LEVEL = 0.01
SPLINES, CODES, PRODUCTS = "splines", "numbers as categories", "products"


class Spline:
    """The nonlinear columns of a natural cubic spline's basis, with knots at quantiles of these values."""

    def __init__(self, values: Floats) -> None:
        shares = KNOTS[max(rows for rows in KNOTS if rows <= len(values))]
        self.knots = np.unique(np.quantile(values, shares, method="inverted_cdf"))

    def __call__(self, values: Floats) -> Floats:
        knots = self.knots
        if len(knots) < 3:
            return np.empty((len(values), 0))
        beyond = np.maximum(values[:, None] - knots, 0)
        cubes = beyond * beyond * beyond
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return slopes[:, :-1] - slopes[:, -1:]


class Term(NamedTuple):
    kind: str
    column: int
    other: int = 0  # the second factor of a product


class CandidateTerms:
    """The candidate terms for some standardised features. Binary features enter only in products."""

    def __init__(self, features: Floats) -> None:
        self._features, self._centre = features, features.mean(axis=0)
        self._codes: dict[int, NDArray[np.intp]] = {}
        self._numeric = []
        for column, values in enumerate(features.T):
            distinct = np.unique(values)
            self._numeric += [column] * (len(distinct) > 2)
            if 2 < len(distinct) <= min(MOST_CODES, len(values) / 4):
                self._codes[column] = np.searchsorted(distinct, values)

    @cached_property
    def _curves(self) -> dict[int, Floats]:
        """Each column's spline basis, orthogonalised so that the score statistics of its parts add up."""
        curves = {}
        for column in self._numeric:
            values = self._features[:, column]
            design = np.column_stack([np.ones(len(values)), values, Spline(values)(values)])
            basis = np.linalg.qr(design[:, independent_columns(design)])[0][:, 2:]
            if basis.size:
                curves[column] = (basis * len(values) ** 0.5).astype(np.float32)
        return curves

    def design(self, terms: Sequence[Term], rows: NDArray[np.intp], features: Floats) -> Floats:
        """The design matrix of some rows. Their binary `features` may have been set to other values."""
        centred = features - self._centre
        blocks = [centred]
        for kind, column, other in terms:
            if kind == SPLINES:
                blocks.append(self._curves[column][rows])
            elif kind == CODES:
                codes = self._codes[column]
                blocks.append(codes[rows, None] == np.arange(codes.max() + 1))
            else:
                blocks.append(centred[:, [column]] * centred[:, [other]])
        return np.hstack(blocks)

    def wanted(self, taken: Collection[Term], rows: NDArray[np.intp], scores: Floats) -> list[Term]:
        """The terms that score tests add, most significant first. `scores` are weighted residuals."""
        tests: dict[Term, tuple[float, int]] = {}  # a chi-squared statistic, and its degrees of freedom
        squares = scores**2
        for column, basis in self._curves.items():
            own = basis[rows]
            tests[Term(SPLINES, column)] = _statistics(scores @ own, squares @ own**2).sum(), own.shape[1]
        for column, codes in self._codes.items():
            parts = _statistics(np.bincount(codes[rows], scores), np.bincount(codes[rows], squares))
            tests[Term(CODES, column)] = parts.sum(), len(parts) - 1
        centred = self._features[rows] - self._centre
        pairs = np.triu(_statistics(centred.T * scores @ centred, centred.T**2 * squares @ centred**2), 1)
        bar = chdtri(1, SELECTION_LEVEL / max(len(pairs) / 2, 1) ** 2)  # stricter, as there are many products
        tests |= {Term(PRODUCTS, a, b): (pairs[a, b], 1) for a, b in np.argwhere(pairs > bar).tolist()}
        pvalues = {term: chdtrc(size, statistic) for term, (statistic, size) in tests.items()}
        room = len(rows) / ROWS_PER_TERM - sum(tests.get(term, (0, 1))[1] for term in taken)
        found: list[Term] = []
        for term in sorted(pvalues, key=pvalues.__getitem__):
            # Indicators for a column wait for the next round, since its spline costs less and may suffice.
            waits = term.kind == CODES and Term(SPLINES, term.column) in found
            if pvalues[term] < SELECTION_LEVEL and term not in taken and not waits and tests[term][1] <= room:
                found.append(term)
                room -= tests[term][1]
        return found


def _statistics(scores: NDArray[np.number], variances: NDArray[np.number]) -> Floats:
    return np.asarray(scores**2 / np.maximum(variances, np.finfo(float).tiny))
