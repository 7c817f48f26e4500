"""Whether Markov chains have mixed: split R-hat and the effective sample size (Gelman et al. 2013, 11.4).

Every quantity is whether a graph has some edge or path, so its share in a half of a chain gives its variance
there too. The variances are summed over the quantities, as among thousands some always stray by chance.
"""

from typing import Any, NamedTuple

import numpy as np

from satcausal.arrays import Flags, Floats

LARGEST_R_HAT = 1.1
LEAST_EFFECTIVE_DRAWS = 100
# Variances that sum to less are those of one rare edge. The chains then agree on all that matters.
NEGLIGIBLE_VARIANCE = 0.01


class Mixing(NamedTuple):
    r_hat: float
    effective_draws: float

    @classmethod
    def of(cls, halves: Floats) -> "Mixing":
        """From `[half of a chain, ...]`: each quantity's share in each."""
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
    """Within the halves, and between them."""
    return (halves * (1 - halves)).mean(axis=0), np.var(halves, axis=0, ddof=1)


def _diagnostics(within: Any, between: Any, halves: int) -> tuple[Any, Any]:
    within = within + NEGLIGIBLE_VARIANCE
    with np.errstate(divide="ignore"):
        return np.sqrt(1 + between / within), halves * (within + between) / between


def _pass(r_hat: Any, effective_draws: Any) -> Any:
    return (r_hat <= LARGEST_R_HAT) & (effective_draws >= LEAST_EFFECTIVE_DRAWS)
