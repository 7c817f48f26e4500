"""The per-sample arrays that a fit uses, held together so that they are resampled together."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.events import Events
from satcausal.graphs.graph import Matrix


class Rows(NamedTuple):
    values: Matrix  # samples by events
    background: NDArray[np.int64]  # each sample's number of alterations other than those events
    covariates: NDArray[np.int64]  # samples by covariates, as level codes
    fractions: NDArray[np.float64] | None = None  # like `values`: allele or cell fractions, or NaN

    @classmethod
    def plain(cls, values: Matrix) -> "Rows":
        return cls(values, np.zeros(len(values), np.int64), np.zeros((len(values), 0), np.int64))

    @classmethod
    def of(cls, events: Events) -> "Rows":
        rows = cls.plain(events.values)
        if events.burden is not None:
            rows = rows._replace(background=np.maximum(events.burden - events.values.sum(axis=1), 0))
        if events.covariates is not None:
            levels = [pd.factorize(column, sort=True)[0] for _, column in events.covariates.items()]
            rows = rows._replace(covariates=np.column_stack(levels).astype(np.int64))
        if events.fractions is not None:
            own = events.fractions[events.fractions.index.isin(events.names, level="event")].unstack()
            table = own.reindex(index=list(events.samples), columns=list(events.names))
            rows = rows._replace(fractions=table.to_numpy(dtype=float))
        return rows

    def take(self, chosen: Any) -> "Rows":
        return Rows(*(None if part is None else part[chosen] for part in self))  # type: ignore[arg-type]

    @property
    def order(self) -> NDArray[np.int64]:
        """A canonical order of the samples, covariates first, so that their input order cannot matter."""
        fractions = () if self.fractions is None else self.fractions.T
        return np.lexsort([*fractions, self.background, *self.values.T, *self.covariates.T[::-1]])

    @property
    def cells(self) -> NDArray[np.int64]:
        """Each sample's stratum: samples that agree in all covariates share one. Strata follow `order`."""
        cells = np.zeros(len(self.values), np.int64)
        for levels in self.covariates.T:
            cells = np.unique(cells * (levels.max() + 1) + levels, return_inverse=True)[1]
        return cells
