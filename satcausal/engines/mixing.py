"""Whether Markov chains have mixed: split R-hat and the effective sample size (Gelman et al. 2013, 11.4).

Each quantity is the indicator of an edge or a path, so its mean in half a chain also gives its variance
there. The variances are summed over the quantities, because among thousands some always deviate by chance.
"""

from typing import Any, NamedTuple

import numpy as np

from satcausal.arrays import Flags, Floats

LARGEST_R_HAT = 1.1  # the usual limit
LEAST_EFFECTIVE_DRAWS = 100  # gives a probability a standard error of at most 0.05
# Added to the variance within chains, so that a disagreement on a single rare edge does not fail the check.
NEGLIGIBLE_VARIANCE = 0.01


class Mixing(NamedTuple):
    r_hat: float
    effective_draws: float

    @classmethod
    def of(cls, halves: Floats) -> "Mixing":
        """`halves[half of a chain, ...]` holds each quantity's mean in that half."""
        within, between = _variances(halves)
        return cls(*map(float, _diagnostics(within.sum(), between.sum(), len(halves))))

    @property
    def passes(self) -> bool:
        return bool(_pass(*self))

    def __str__(self) -> str:
        return f"split R-hat {self.r_hat:.2f}, effective sample size {min(self.effective_draws, 1e6):,.0f}"


def each_has_mixed(halves: Floats) -> Flags:
    """The same check for every quantity by itself."""
    return np.asarray(_pass(*_diagnostics(*_variances(halves), len(halves))))


def _variances(halves: Floats) -> tuple[Floats, Floats]:
    """The variances within the halves, and between them."""
    return (halves * (1 - halves)).mean(axis=0), np.var(halves, axis=0, ddof=1)


def _diagnostics(within: Any, between: Any, halves: int) -> tuple[Any, Any]:
    within = within + NEGLIGIBLE_VARIANCE
    with np.errstate(divide="ignore"):
        return np.sqrt(1 + between / within), halves * (within + between) / between


def _pass(r_hat: Any, effective_draws: Any) -> Any:
    return (r_hat <= LARGEST_R_HAT) & (effective_draws >= LEAST_EFFECTIVE_DRAWS)
