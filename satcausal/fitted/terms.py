"""The terms of the default model as functions, which can be evaluated at new values.

The score computes a term's features only for the table's rows. Here they are stored at a few hundred of a
variable's values, and interpolated between those.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import ndtr

from satcausal.arrays import Floats

# By variable: a number as recorded, or a category's position among its levels. The arrays broadcast together.
Values = Mapping[int, Floats]
MOST_KNOTS = 500  # With so many, the error of interpolation is far below that of any fit.
KNOT_SCORES = np.linspace(-5, 5, MOST_KNOTS)  # even in normal scores, so that each value in a tail is a knot


@dataclass(frozen=True, eq=False)
class Basis:
    """Features of one variable. Beyond the knots they keep their last value, unless they are straight."""

    variable: int
    knots: Floats
    features: Floats  # [knot, feature]
    logged: bool = False  # the knots are logarithms
    straight: bool = False
    limits: tuple[float, float] = (-math.inf, math.inf)  # of the recorded values, if narrower than the knots

    @classmethod
    def of(cls, variable: int, recorded: Floats, features: Floats, logged: bool = False) -> Self:
        """`features[feature, row]` belong to the `recorded` values. They are centred and scaled here."""
        seen = ~np.isnan(recorded)
        places, features = np.log(recorded[seen]) if logged else recorded[seen], features[:, seen]
        knots, rows, counts = np.unique(places, return_index=True, return_counts=True)
        if len(knots) > 2 * MOST_KNOTS:
            kept = np.unique(np.searchsorted(counts.cumsum(), ndtr(KNOT_SCORES) * len(places)))
            knots, rows = knots[kept], rows[kept]
        spread = features.std(axis=1)
        table = (features.T[rows] - features.mean(axis=1)) / np.where(spread > 0, spread, 1)
        if len(knots) > 1 and len(features) == 1:
            line = np.interp(knots, knots[[0, -1]], table[[0, -1], 0])
            if np.allclose(line, table[:, 0], rtol=0, atol=1e-7):
                return cls(variable, knots[[0, -1]], table[[0, -1]], logged, straight=True)
        return cls(variable, knots, table, logged)

    def smoothest(self, count: int) -> Self:
        """Only the first `count` features, which are the smoothest."""
        return replace(self, features=self.features[:, :count], straight=False)

    @property
    def is_linear(self) -> bool:
        return self.straight and not self.logged

    @property
    def slope(self) -> float:
        """The slope of a straight feature."""
        return float(np.diff(self.features[:, 0])[0] / np.diff(self.knots)[0])

    def at(self, values: Floats, weights: Floats | None = None, held: bool = False) -> Floats:
        """The features as `[..., feature]`, or their product with `weights[feature, output]`.

        With `held`, even a straight feature stays constant beyond the knots.
        """
        table = self.features if weights is None else self.features @ weights
        values = values if self.straight else values.clip(*self.limits)
        if self.logged:  # a draw of a positive variable may come out at 0 or below
            values = np.log(np.where(values > 0, values, np.exp(self.knots[0])))
        if self.straight and not held:
            return table[0] + (values[..., None] - self.knots[0]) * (table[1] - table[0]) / np.ptp(self.knots)
        return np.stack([np.interp(values, self.knots, column) for column in table.T], axis=-1)

    def inverse(self, feature: Floats) -> Floats:
        """The recorded value at which the feature has this value. There must be one increasing feature."""
        if self.straight:
            places = self.knots[0] + (feature - self.features[0, 0]) / self.slope
        else:
            places = np.interp(feature, self.features[:, 0], self.knots)
        return np.exp(places) if self.logged else places


@dataclass(frozen=True, eq=False)
class Design:
    """A sum of terms. Each is the features of one variable, or their products with another's."""

    terms: Sequence[tuple[Basis, ...]]

    def within(self, values: Values) -> Self:
        """Hold curves constant beyond these values. A resample may lack a tail, where splines diverge."""

        def limited(basis: Basis) -> Basis:
            return replace(basis, limits=(values[basis.variable].min(), values[basis.variable].max()))

        return replace(self, terms=[tuple(map(limited, term)) for term in self.terms])

    def matrix(self, values: Values, rows: int) -> Floats:
        """`[row, feature]`, after a column of ones."""
        return np.hstack([np.ones((rows, 1)), *(_features(term, values) for term in self.terms)])

    def times(self, weights: Floats, values: Values) -> Floats:
        """`[..., output]`: the matrix times `weights[feature, output]`."""
        total = weights[0]
        for term, own in zip(self.terms, self._split(weights), strict=True):
            first = term[0]
            total = total + (
                first.at(values[first.variable], own) if len(term) == 1 else _features(term, values) @ own
            )
        return np.asarray(total)

    def slopes(self, weights: Floats, variables: Sequence[int]) -> dict[int, float] | None:
        """The slopes of the first output in these variables. None if any of them enters nonlinearly."""
        slopes = {}
        for term, own in zip(self.terms, self._split(weights), strict=True):
            if any(basis.variable in variables for basis in term):
                if len(term) > 1 or not term[0].is_linear:
                    return None
                slopes[term[0].variable] = term[0].slope * own[0, 0]
        return slopes

    def _split(self, weights: Floats) -> list[Floats]:
        ends = [1]
        for term in self.terms:
            ends.append(ends[-1] + math.prod(basis.features.shape[1] for basis in term))
        return [weights[start:end] for start, end in pairwise(ends)]


def _features(term: tuple[Basis, ...], values: Values) -> Floats:
    if len(term) == 1:
        return term[0].at(values[term[0].variable])
    # A product that went on growing would give each generation of draws heavier tails than the last.
    left, right = (basis.at(values[basis.variable], held=True) for basis in term)
    products = left[..., :, None] * right[..., None, :]
    return products.reshape(*products.shape[:-2], -1)
