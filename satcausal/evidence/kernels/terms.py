"""The contribution of one cell of a contingency table to a score."""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit, lean


@lean
def cell_term(count: int, prior: float) -> float:
    """ln Γ(count + prior) - ln Γ(prior), as in BDeu and K2. A prior of 0 stands for count ln count."""
    if count == 0:
        return 0.0
    return math.lgamma(count + prior) - math.lgamma(prior) if prior else count * math.log(count)


@jit
def cell_terms(most: int, priors: NDArray[np.float64]) -> NDArray[np.float64]:
    """`[prior, count]`: `cell_term` for every count from 0 to `most`."""
    terms = np.empty((len(priors), most + 1))
    for at in range(len(priors)):
        for count in range(most + 1):
            terms[at, count] = cell_term(count, priors[at])
    return terms


@lean
def summed_terms(counts: NDArray[np.int64], priors: NDArray[np.float64]) -> float:
    """`cell_term` over cells that each have a prior of their own."""
    total = 0.0
    for cell in range(len(counts)):
        total += cell_term(counts[cell], priors[cell])
    return total


def n_log_n_terms(rows: int) -> NDArray[np.float64]:
    """n ln n for every count from 0 to `rows`."""
    return cell_terms(rows, np.zeros(1))[0]
