"""The last step of every estimate: one weighted regression, and averages of its predictions."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import fdtrc

from satcausal.arrays import Floats
from satcausal.effects.estimation.estimates import Estimate
from satcausal.regression.least_squares import independent_columns

NO_SPARE = 1e-8  # If 1 - leverage is below this, the row or cluster is fitted exactly and has no residual.


@dataclass(frozen=True)
class Average:
    """An estimand linearised for the delta method. It can be added, subtracted and scaled."""

    value: float
    gradient: Floats  # with respect to the coefficients
    deviations: Floats  # each row's influence through being one of the rows averaged over
    extrapolated: float = 0.0  # the part of the value that rests only on the form of the outcome model

    def __add__(self, other: "Average") -> "Average":
        return Average(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __sub__(self, other: "Average") -> "Average":
        return self + other * -1

    def __mul__(self, factor: float) -> "Average":
        return Average(*(each * factor for each in vars(self).values()))

    def transformed(self, value: float, slope: float) -> "Average":
        """Apply a smooth function, given its value and slope at this estimand."""
        return replace(self * slope, value=value)


class Regression:
    """Weighted least squares of `outcome` on a constant, the `background` and the `terms` of the cause.

    Errors are HC3 for independent rows and CR2 for clusters, with the degrees of freedom of Bell and
    McCaffrey (2002). `within` adjusts for each cluster's means, which equals cluster fixed effects (Mundlak).
    """

    def __init__(
        self,
        outcome: Floats,
        background: Floats,
        terms: Floats,
        weights: Floats,
        clusters: NDArray[np.intp] | None,
        *,
        within: bool = False,
    ) -> None:
        count, self._clusters = len(outcome), clusters
        self._root = np.sqrt(weights / weights.mean())
        self._background = np.column_stack([np.ones(count), background])
        if within and clusters is not None:
            totals = np.bincount(clusters, weights)
            means = [
                (np.bincount(clusters, weights * each) / totals)[clusters]
                for each in (*background.T, *terms.T)
            ]
            self._background = np.column_stack([self._background, *means])
        design, self._width = np.hstack([self._background, terms]), self._background.shape[1]
        self._kept = independent_columns(design * self._root[:, None])
        self._basis, self._triangle = np.linalg.qr(design[:, self._kept] * self._root[:, None])
        self.coefficients, centre = np.zeros(design.shape[1]), outcome.mean()
        projection = self._basis.T @ ((outcome - centre) * self._root)
        self.coefficients[self._kept] = solve_triangular(self._triangle, projection)
        self.coefficients[0] += centre
        self.residuals = outcome - design @ self.coefficients
        self._background_fit = self._background @ self.coefficients[: self._width]
        self._leverage_free = self._without_leverage()

    @property
    def has_term(self) -> NDArray[np.bool_]:
        """For each term of the cause, False if it is collinear with the columns before it."""
        return self._kept[self._width :]

    def _without_leverage(self) -> Floats:
        """The orthonormal basis with the leverage correction: HC3 for rows, and CR2 for clusters."""
        basis = self._basis
        if self._clusters is None:
            spare = 1 - np.einsum("rc,rc->r", basis, basis)
            return basis * (np.where(spare > NO_SPARE, 1, 0) / np.maximum(spare, NO_SPARE))[:, None]
        enlarged, order = np.empty_like(basis), np.argsort(self._clusters, kind="stable")
        for rows in np.split(order, np.cumsum(np.bincount(self._clusters))[:-1]):
            left, sizes, right = np.linalg.svd(basis[rows], full_matrices=False)
            spare = 1 - sizes**2
            enlarged[rows] = (
                left * np.where(spare > NO_SPARE, sizes, 0) / np.sqrt(spare.clip(NO_SPARE)) @ right
            )
        return enlarged

    def average(self, terms: Floats, offset: Floats | float, shares: Floats) -> Average:
        """The mean prediction if the cause had these `terms`, over rows whose `shares` add up to 1."""
        terms = np.broadcast_to(terms, (len(shares), len(self.has_term)))
        predicted = self._background_fit + terms @ self.coefficients[self._width :] + offset
        value = float(shares @ predicted)
        return Average(
            value, np.append(shares @ self._background, shares @ terms), shares * (predicted - value)
        )

    def coefficient(self, term: int) -> Average:
        gradient = np.arange(len(self.coefficients)) == self._width + term
        return Average(float(self.coefficients @ gradient), gradient * 1.0, np.zeros(len(self._root)))

    def _direction(self, average: Average) -> Floats:
        """The estimand's gradient in the orthonormal basis."""
        return solve_triangular(self._triangle, average.gradient[self._kept], trans="T")

    def _by_cluster(self, of_rows: Floats) -> Floats:
        return of_rows if self._clusters is None else np.asarray(np.bincount(self._clusters, of_rows))

    def influence(self, average: Average) -> Floats:
        """The influence of each row, or each cluster. Its norm is the standard error."""
        pulls = self._leverage_free @ self._direction(average)
        return self._by_cluster(pulls * self._root * self.residuals + average.deviations)

    def estimate(self, average: Average) -> Estimate:
        """The estimate. Its interval is widened, since the extrapolated part may be wrong by its own size."""
        own = Estimate(
            float(average.value), float(np.linalg.norm(self.influence(average))), self._freedom(average)
        )
        return own._replace(error=math.hypot(own.error, average.extrapolated / own.critical))

    def _freedom(self, average: Average) -> float:
        """Satterthwaite's degrees of freedom, which are few if a few rows or clusters carry the estimate."""
        pulls = self._leverage_free @ self._direction(average)
        own, weighted = self._by_cluster(pulls**2), self._by_cluster((pulls * self._root) ** 2)
        shared = self._basis * pulls[:, None]
        if self._clusters is not None:
            shared = np.column_stack([self._by_cluster(each) for each in shared.T])
        lost = np.einsum("gc,gc->g", shared, shared)
        spread = own @ own - 2 * own @ lost + ((shared.T @ shared) ** 2).sum()
        if spread <= 0:
            return 1.0
        return max(
            1.0, float(min((own - lost).sum() ** 2 / spread, weighted.sum() ** 2 / (weighted @ weighted)))
        )

    def p_value(self, terms: range) -> float:
        """The p-value of Wald's test that these terms of the cause all have zero coefficients."""
        tested = [self.coefficient(term) for term in terms if self.has_term[term]]
        if not tested:
            return 1.0
        influences, values = (
            np.array([self.influence(each) for each in tested]),
            [each.value for each in tested],
        )
        statistic = values @ np.linalg.pinv(influences @ influences.T) @ values
        return float(fdtrc(len(tested), min(map(self._freedom, tested)), statistic / len(tested)))

    def bias_scale(self, average: Average, weights: Floats) -> float:
        """The most bias that a hidden confounder of unit strength gives (Chernozhukov et al. 2022)."""
        pulls, shares = self._basis @ self._direction(average) * self._root, weights / weights.sum()
        return math.sqrt((shares @ self.residuals**2) * (pulls**2 / shares).sum())
