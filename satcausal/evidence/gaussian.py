"""Log-determinants and residual variances of many variable sets at once, on the correlation scale.

Batches of sets are laid out as in `counting`.
"""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.compiled import jit
from satcausal.data.table import Table
from satcausal.evidence.counting import Sets, as_sets
from satcausal.evidence.kernels.cholesky import BOUND_ROUNDING as BOUND_ROUNDING
from satcausal.evidence.kernels.cholesky import SINGULAR as SINGULAR
from satcausal.evidence.kernels.cholesky import factorise
from satcausal.regression.pieces import Pieces

# A correlation matrix with a larger least eigenvalue has an inverse that is accurate enough for bounds.
MIN_EIGENVALUE = 1e-7


def features_of(sets: NDArray, first: NDArray[np.int64]) -> Sets:
    """The sets with each variable v replaced by the columns from `first[v]` to `first[v + 1]`."""
    return as_sets(sets) if first[-1] == len(first) - 1 else _expanded(as_sets(sets), first)


@jit
def _expanded(sets: Sets, first: NDArray) -> Sets:
    """`features_of` where some variable has several features."""
    width = 0
    for members in sets:
        count = 0
        for member in members:
            count += first[member + 1] - first[member] if member >= 0 else 0
        width = max(width, count)
    expanded = np.full((len(sets), width), -1, np.int32)
    for index in range(len(sets)):
        count = 0
        for member in sets[index]:
            for column in range(first[member], first[member + 1] if member >= 0 else 0):
                expanded[index, count] = column
                count += 1
    return expanded


class Correlations:
    """A covariance matrix split into `variances` and a correlation `matrix`, so that scale cannot matter.

    A column with no variance is uncorrelated with every other.
    """

    def __init__(self, covariance: ArrayLike, rows: float) -> None:
        covariance = np.nan_to_num(np.array(covariance, dtype=float))
        self.rows = rows
        self.variances = covariance.diagonal().copy()
        scales = np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        self.matrix = np.ascontiguousarray(covariance / scales / scales[:, None])
        np.fill_diagonal(self.matrix, 1.0)

    @classmethod
    def of(cls, table: Table, rows: NDArray | None = None) -> Self:
        """Maximum-likelihood moments of these rows. A column with a missing value there has no variance."""
        if table.values is None:
            assert table.covariance is not None
            return cls(table.covariance * (1 - 1 / table.rows), table.rows)
        return cls.of_values(table.values if rows is None else table.values[rows])

    @classmethod
    def of_values(cls, values: NDArray[np.float64]) -> Self:
        covariance = Pieces.of(values).centred().products() / max(len(values), 1)
        complete = ~np.isnan(values.min(axis=0, initial=0))
        return cls(covariance if complete.all() else covariance * complete * complete[:, None], len(values))

    @cached_property
    def is_well_conditioned(self) -> bool:
        """Whether the inverse is accurate enough to take bounds from."""
        return self.rows > len(self.matrix) + 1 and bool(np.linalg.eigvalsh(self.matrix)[0] > MIN_EIGENVALUE)

    @cached_property
    def precision(self) -> NDArray[np.float64]:
        return np.linalg.inv(self.matrix)

    def log_determinants(self, sets: ArrayLike) -> NDArray[np.float64]:
        """Per set, the log-determinant of its correlation matrix; minus infinity if that is singular."""
        batch = as_sets(sets)
        determinants = np.empty(len(batch))
        factorise(self.matrix, batch, determinants, np.empty((0, 0)))
        return determinants

    def unexplained(self, sets: ArrayLike) -> NDArray[np.float64]:
        """`[s, v]`: 1 - R² of column v regressed on set s, and at least `SINGULAR`."""
        batch = as_sets(sets)
        residuals = np.empty((len(batch), len(self.matrix)))
        factorise(self.matrix, batch, np.empty(len(batch)), residuals)
        return np.maximum(residuals, SINGULAR, out=residuals)
