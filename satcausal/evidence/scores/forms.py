"""How a local score describes itself to compiled code."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.kernels.count_fits import CellTerms
from satcausal.evidence.kernels.sparse_bits import Bits
from satcausal.evidence.terms.gains import TermGains


class RegressionFit(NamedTuple):
    """One part of `kernels.regression_fits.RegressionParts`, which explains the fields."""

    moments: Correlations
    first_feature: NDArray[np.int64]
    weights: Floats  # per child
    by_size: Floats  # per number of features in the family
    growth: float = 0.0
    squares: bool = False

    @classmethod
    def likelihood(cls, moments: Correlations, first_feature: NDArray[np.int64], rows: float) -> Self:
        """The Gaussian log-likelihood. As many features as `rows` would fit any data, and are ruled out."""
        by_size = np.where(np.arange(first_feature[-1] + 1) < max(rows, 2), 0.0, -np.inf)
        return cls(moments, first_feature, np.full(len(first_feature) - 1, moments.rows / 2), by_size)


class CountFit(NamedTuple):
    """One part of `kernels.count_fits.CountParts`, which explains the fields."""

    bits: Bits
    rows: int
    exclusive: NDArray[np.bool_]
    terms: CellTerms
    regrets: Floats | None  # [distinct arity, n]


class Form(NamedTuple):
    """A family scores `alone`, plus the `fits` and the gains of its `term_models`, less its links' costs."""

    fits: tuple[RegressionFit | CountFit, ...]
    alone: Floats = np.zeros(1)  # per child, or one for all
    link_costs: Floats = np.zeros((1, 1))  # [parent, child], or one for all
    term_models: tuple[TermGains, ...] = ()  # each adds the gain of nonlinear terms to the linear fit

    def plus(self, other: "Form") -> "Form":
        return Form(
            self.fits + other.fits,
            self.alone + other.alone,
            self.link_costs + other.link_costs,
            self.term_models + other.term_models,
        )
