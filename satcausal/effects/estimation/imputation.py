"""Multiple imputation, by Gibbs sampling under a joint normal model.

It assumes that values are missing at random.
"""

import numpy as np
from scipy.stats import wishart

from satcausal.arrays import Floats

# In Gibbs sweeps. With half of the information missing, the autocorrelation after five sweeps is 3%.
WARM_UP, BETWEEN_COPIES = 20, 5


def filled_copies(values: Floats, copies: int, rng: np.random.Generator) -> list[Floats]:
    """Copies of `values[row, column]` in which each NaN is drawn given the rest of its row."""
    absent, centre, spread = np.isnan(values), np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    spread[spread == 0] = 1.0
    state = np.where(absent, 0.0, (values - centre) / spread)
    rows, size = state.shape
    incomplete = {column: np.flatnonzero(absent[:, column]) for column in np.flatnonzero(absent.any(axis=0))}
    drawn = []
    for sweep in range(1, WARM_UP + copies * BETWEEN_COPIES + 1):
        mean = state.mean(axis=0)
        scatter = state.T @ state - rows * np.outer(mean, mean) + np.eye(size)  # the prior is worth one row
        precision = wishart.rvs(rows + size, np.linalg.inv(scatter), random_state=rng)
        mean += np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=size)) / np.sqrt(rows)
        for column, at in incomplete.items():
            own = precision[column, column]
            surprise = (state[at] - mean) @ precision[column] / own
            state[at, column] += rng.normal(size=len(at)) / np.sqrt(own) - surprise
        if sweep > WARM_UP and (sweep - WARM_UP) % BETWEEN_COPIES == 0:
            drawn.append(np.where(absent, state * spread + centre, values))
    return drawn
