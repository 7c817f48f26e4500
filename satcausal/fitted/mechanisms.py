"""The distribution of one variable given its parents. Each constructor fits one to complete rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, logit

from satcausal.arrays import Floats, Indices
from satcausal.evidence.terms.noise import MOST_STEPS, TAIL_FREEDOM, WIDEST_LOG_SCALE
from satcausal.fitted.noise import SLICE_SHARES, KernelNoise, NormalNoise
from satcausal.fitted.terms import Basis, Design, Values
from satcausal.regression.least_squares import independent_columns
from satcausal.regression.scaling import group_means

# The precision of a normal prior on the log odds of each standardised feature. It matters only where the
# parents separate the states, and the likelihood alone would make the slopes infinite.
RIDGE = 0.01
MOST_CLASSES = 64  # Each class needs a threshold, so a number with more values has neighbouring ones merged.
NEWTON_STEPS, TOLERANCE = 100, 1e-7  # the most steps, and the Newton decrement at which they stop
LEAST_DEVIATION = 1e-9  # of the noise on a standardised scale, so that an exact fit does not divide by zero


class Family(NamedTuple):
    child: int
    parents: tuple[int, ...]
    states: int  # of the child; 0 for a number

    @property
    def members(self) -> tuple[int, ...]:
        return *self.parents, self.child


class Rows(NamedTuple):
    """The data that a mechanism is fitted to."""

    values: Values
    size: int
    groups: Indices | None = None  # subjects or batches, which are compared only within themselves
    copies: int = 1  # how many imputed copies of each row are included


class Mechanism(ABC):
    family: Family
    mean: Design  # the terms of its mean or log odds; `Frequencies` has none

    @abstractmethod
    def log_density(self, values: Values) -> Floats:
        """The log density of the child's value, up to a term that does not depend on the parents."""

    def probabilities(self, values: Values) -> Floats:
        """`[..., state]`, for a categorical child."""
        raise NotImplementedError

    def moments(self, values: Values) -> tuple[Floats, Floats]:
        """The mean and variance of a numeric child."""
        raise NotImplementedError

    def quantile(self, values: Values, shares: Floats) -> Floats:
        """The child's quantiles at `shares`. Uniform shares give random draws."""
        below = self.probabilities(values).cumsum(axis=-1)
        return np.sum(shares[..., None] * below[..., -1:] >= below[..., :-1], axis=-1, dtype=np.float64)


class Frequencies(Mechanism):
    """A conditional probability table: an axis for each parent, then the child. `ess` is as in BDeu."""

    def __init__(self, family: Family, shape: Sequence[int], ess: float, rows: Rows) -> None:
        self.family, cells = family, int(np.prod(shape))
        places = np.ravel_multi_index(_codes(rows.values, family.members), shape)
        counts = np.bincount(places, minlength=cells).reshape(shape) / rows.copies + ess / cells
        totals = counts.sum(axis=-1, keepdims=True)
        self.is_sparse = not totals.all()
        self.table = np.divide(counts, totals, out=np.full(shape, 1 / family.states), where=totals > 0)
        self.has_zeros = not self.table.all()
        with np.errstate(divide="ignore"):
            self.logs = np.log(self.table)

    def probabilities(self, values: Values) -> Floats:
        return np.asarray(self.table[_codes(values, self.family.parents)])

    def log_density(self, values: Values) -> Floats:
        return np.asarray(self.logs[_codes(values, self.family.members)])


def _codes(values: Values, variables: Sequence[int]) -> tuple[Indices, ...]:
    return tuple(values[at].astype(np.int64) for at in variables)


class _Regressors:
    """The linearly independent columns of a design.

    With groups, the columns' means in each group are regressors too, so that slopes are within-group slopes
    (Mundlak 1978). Predictions leave those means out, and count a group's own level as noise.
    """

    def __init__(self, design: Design, rows: Rows) -> None:
        matrix = design.matrix(rows.values, rows.size)
        self.width = matrix.shape[1]
        if rows.groups is not None:
            means = group_means(matrix[:, 1:], rows.groups) - matrix[:, 1:].mean(axis=0)
            matrix = np.hstack([matrix, means.round(12)])
        self.kept = independent_columns(matrix)
        self.matrix = matrix[:, self.kept]

    def weights(self, fitted: NDArray) -> Floats:
        """`[feature, output]` for the design, from those of the kept columns."""
        weights = np.zeros((len(self.kept), fitted.shape[1]))
        weights[self.kept] = fitted
        return weights[: self.width]


class Regression(Mechanism):
    """A location-scale model. On `scale`, the mean and the log standard deviation are sums of terms."""

    def __init__(
        self, family: Family, scale: Basis, spread: Design, is_normal: bool, rows: Rows, mean: Design
    ) -> None:
        mean, spread = mean.within(rows.values), spread.within(rows.values)
        self.family, self.scale, self.mean, self.spread = family, scale, mean, spread
        regressors, response = _Regressors(mean, rows), scale.at(rows.values[family.child])
        self.weights = regressors.weights(np.linalg.lstsq(regressors.matrix, response)[0])
        residuals = (response - mean.times(self.weights, rows.values))[:, 0]
        self.deviation = max(float(residuals.std()), LEAST_DEVIATION)
        residuals, self.spread_weights = _fit_spread(residuals / self.deviation, spread, rows)
        self.deviation *= (size := float(np.sqrt(np.mean(residuals**2))) or 1.0)
        self.residuals = residuals / size
        self.noise = NormalNoise() if is_normal else KernelNoise(self.residuals)

    def _location_and_size(self, values: Values) -> tuple[Floats, Floats]:
        log_size = self.spread.times(self.spread_weights, values)[..., 0]
        size = self.deviation * np.exp(log_size.clip(-WIDEST_LOG_SCALE, WIDEST_LOG_SCALE))
        return self.mean.times(self.weights, values)[..., 0], size

    def standardised(self, values: Values) -> tuple[Floats, Floats]:
        """The standardised residuals, and the standard deviation that they were divided by."""
        location, size = self._location_and_size(values)
        return (self.scale.at(values[self.family.child])[..., 0] - location) / size, size

    def log_density(self, values: Values) -> Floats:
        residuals, size = self.standardised(values)
        return self.noise.log_density(residuals) - np.log(size)

    def quantile(self, values: Values, shares: Floats) -> Floats:
        location, size = self._location_and_size(values)
        return self.scale.inverse(location + size * self.noise.quantile(shares))

    def moments(self, values: Values) -> tuple[Floats, Floats]:
        location, size = self._location_and_size(values)
        if self.scale.is_linear:
            return self.scale.inverse(location), (size / self.scale.slope) ** 2
        slices = self.scale.inverse(location[..., None] + size[..., None] * self.noise.slice_means)
        mean = slices @ SLICE_SHARES
        return mean, (slices - mean[..., None]) ** 2 @ SLICE_SHARES

    def residual_slopes(self, variables: Sequence[int]) -> dict[int, float] | None:
        """The standardised residual's slope in each variable. None unless it is normal and linear."""
        slopes = self.mean.slopes(self.weights, variables)
        if slopes is None or self.spread.terms or isinstance(self.noise, KernelNoise):
            return None
        if self.family.child in variables:
            if not self.scale.is_linear:
                return None
            slopes[self.family.child] = -self.scale.slope
        return {at: -slope / self.deviation for at, slope in slopes.items()}


def _fit_spread(residuals: Floats, spread: Design, rows: Rows) -> tuple[Floats, Floats]:
    """Fit the log standard deviation, as `evidence.terms.noise.fit_scale` does for the score.

    Returns the rescaled residuals and the coefficients.
    """
    matrix = spread.matrix(rows.values, rows.size)
    weights, scaled = np.zeros((matrix.shape[1], 1)), residuals
    for _ in range(MOST_STEPS if spread.terms and residuals.any() else 0):
        squares = scaled**2 / np.mean(scaled**2)
        damping = 1 / (1 + squares / TAIL_FREEDOM)
        sizes = squares * damping
        weights[:, 0] += np.linalg.lstsq(matrix, sizes - sizes.mean())[0] / (2 * np.mean(sizes * damping))
        scaled = residuals * np.exp(-(matrix @ weights[:, 0]).clip(-WIDEST_LOG_SCALE, WIDEST_LOG_SCALE))
    return scaled, weights


class ProportionalOdds(Mechanism):
    """For a binary or ordinal child, or a number with many ties (McCullagh 1980).

    The model predicts a class. Within a class that merges several numbers, they follow their observed shares.
    """

    def __init__(self, family: Family, rows: Rows, mean: Design) -> None:
        self.family, self.mean = family, mean
        self.sorted = np.sort(recorded := rows.values[family.child])
        self.lowest = np.unique(self.sorted)  # of each class
        if not family.states and len(self.lowest) > MOST_CLASSES:
            self.lowest = np.unique(self.sorted[np.arange(MOST_CLASSES) * rows.size // MOST_CLASSES])
            self.lowest = np.union1d(self.lowest, self.sorted[self.sorted > self.sorted[0]][:1])
        self.starts = np.append(np.searchsorted(self.sorted, self.lowest), rows.size)
        regressors = _Regressors(mean, rows)
        cuts, slopes = _fit_odds(regressors.matrix[:, 1:], self._classes(recorded), RIDGE * rows.copies)
        self.cuts = np.concatenate([[-np.inf], cuts, [np.inf]])
        self.weights = regressors.weights(np.append(0, slopes)[:, None])

    def _classes(self, values: Floats) -> Indices:
        return np.searchsorted(self.lowest[1:], values, side="right")

    def _of_classes(self, values: Values) -> Floats:
        index = self.mean.times(self.weights, values)
        return _between(self.cuts[:-1] - index, self.cuts[1:] - index)

    def probabilities(self, values: Values) -> Floats:
        return self._of_classes(values) @ (self.lowest[:, None] == np.arange(self.family.states))

    def log_density(self, values: Values) -> Floats:
        index, own = self.mean.times(self.weights, values)[..., 0], values[self.family.child]
        classes = self._classes(own)
        logs = np.log(_between(self.cuts[classes] - index, self.cuts[classes + 1] - index))
        return np.where(self.lowest[classes] == own, logs, -np.inf) if self.family.states else logs

    def quantile(self, values: Values, shares: Floats) -> Floats:
        index = self.mean.times(self.weights, values)[..., 0]
        classes = np.searchsorted(self.cuts[1:-1], index + logit(shares))
        low, high = self.cuts[classes] - index, self.cuts[classes + 1] - index
        within = ((shares - expit(low)) / _between(low, high)).clip(0, 1 - 1e-9)
        return self.sorted[self.starts[classes] + (within * np.diff(self.starts)[classes]).astype(np.int64)]

    def moments(self, values: Values) -> tuple[Floats, Floats]:
        powers = (self.sorted - self.sorted[0])[:, None] ** [1, 2]
        by_class = np.add.reduceat(powers, self.starts[:-1]) / np.diff(self.starts)[:, None]
        first, second = np.moveaxis(self._of_classes(values) @ by_class, -1, 0)
        return self.sorted[0] + first, np.maximum(second - first**2, 0)


def _between(low: Floats, high: Floats) -> Floats:
    """The logistic probability of an interval, in a form that stays accurate in both tails."""
    return np.maximum(expit(high) * expit(-low) * -np.expm1(low - high), 1e-300)


def _fit_odds(matrix: Floats, classes: Indices, ridge: float) -> tuple[Floats, Floats]:
    """The thresholds and slopes, by Newton's method on a concave likelihood (Pratt 1981).

    Every class must occur.
    """
    count, width = classes.max(), matrix.shape[1]

    def at(estimate: Floats) -> tuple[float, Floats, Floats]:
        """The penalised log-likelihood, and each row's two thresholds minus its linear predictor."""
        cuts, slopes = np.concatenate([[-np.inf], estimate[:count], [np.inf]]), estimate[count:]
        low, high = cuts[classes] - matrix @ slopes, cuts[classes + 1] - matrix @ slopes
        if (np.diff(cuts) <= 0).any():
            return -np.inf, low, high
        return np.log(_between(low, high)).sum() - ridge * slopes @ slopes / 2, low, high

    def by_cut(of_low: Floats, of_high: Floats) -> NDArray:
        return np.bincount(classes, of_low)[1:] + np.bincount(classes, of_high)[:-1]

    estimate = np.append(logit(np.bincount(classes).cumsum()[:-1] / len(classes)), np.zeros(width))
    fit, low, high = at(estimate)
    for _ in range(NEWTON_STEPS if count and width else 0):
        # A row's log-likelihood is log σ(high) + log σ(-low) + log(1 - exp(low - high)).
        pull = 1 / np.expm1((high - low).clip(max=700))
        coupling, lower, upper = pull * (1 + pull), expit(low), expit(-high)
        curvature_low, curvature_high = lower * (1 - lower), upper * (1 - upper)
        gradient = np.append(
            by_cut(-lower - pull, upper + pull), (lower - upper) @ matrix - ridge * estimate[count:]
        )
        neighbours = np.diag(np.bincount(classes, coupling)[1:-1], 1)
        diagonal = by_cut(curvature_low + coupling, curvature_high + coupling) + 1e-9
        of_cuts = np.diag(diagonal) - neighbours - neighbours.T
        mixed = -np.array([by_cut(curvature_low * column, curvature_high * column) for column in matrix.T])
        of_slopes = matrix.T * (curvature_low + curvature_high) @ matrix + ridge * np.eye(width)
        step = np.linalg.solve(np.block([[of_cuts, mixed.T], [mixed, of_slopes]]), gradient)
        if gradient @ step < TOLERANCE:
            break
        while (tried := at(estimate + step))[0] < fit:
            step /= 2
        estimate, (fit, low, high) = estimate + step, tried
    return estimate[:count], estimate[count:]


class MultinomialLogit(Mechanism):
    """For a child whose categories have no order."""

    def __init__(self, family: Family, rows: Rows, mean: Design) -> None:
        from sklearn.linear_model import LogisticRegression  # slow to import

        self.family, self.mean = family, mean
        regressors, states = _Regressors(mean, rows), rows.values[family.child].astype(np.int64)
        seen, fitted = np.unique(states), np.zeros((regressors.matrix.shape[1], family.states))
        if len(seen) > 1:
            logits = LogisticRegression(
                C=1 / RIDGE / rows.copies, fit_intercept=False, max_iter=5000, tol=1e-6
            )
            slopes = logits.fit(regressors.matrix, states).coef_.T
            fitted[:, seen[-slopes.shape[1] :]] = slopes  # with two states, only the second has slopes
        self.weights, self.is_seen = regressors.weights(fitted), np.isin(np.arange(family.states), seen)

    def _logs(self, values: Values) -> Floats:
        return log_softmax(np.where(self.is_seen, self.mean.times(self.weights, values), -np.inf), axis=-1)

    def probabilities(self, values: Values) -> Floats:
        return np.exp(self._logs(values))

    def log_density(self, values: Values) -> Floats:
        is_own = values[self.family.child][..., None] == np.arange(self.family.states)
        return np.where(is_own, self._logs(values), 0).sum(axis=-1)
