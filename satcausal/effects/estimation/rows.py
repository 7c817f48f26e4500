"""The rows that an effect is estimated from, as numbers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Flags, Floats
from satcausal.data.columns import as_numbers
from satcausal.data.table import Table
from satcausal.regression.scaling import standardised

FEWEST_IN_GROUP = 3  # a variance needs two rows besides the one that fixes the mean


class Rows(NamedTuple):
    """The first index of every field is the row."""

    outcome: Floats
    cause: Floats  # a number, or the position of a level
    covariates: Floats  # [row, feature]
    weights: Floats
    source: NDArray[np.intp]  # the position in the table
    clusters: NDArray[np.intp] | None = None  # 0, 1, ...: rows of one cluster may resemble each other
    time: Floats | None = None  # until the event or the end of follow-up
    uptake: Floats | None = None  # the real cause, when the field `cause` holds an instrument

    def take(self, chosen: Flags | NDArray[np.intp]) -> "Rows":
        fields: list[Any] = [None if each is None else each[chosen] for each in self]
        rows = Rows(*fields)
        if rows.clusters is None:
            return rows
        _, first, clusters = np.unique(rows.clusters, return_index=True, return_inverse=True)
        return rows._replace(clusters=np.argsort(np.argsort(first))[clusters])  # by first appearance

    @property
    def essentials(self) -> dict[str, Floats]:
        """The fields that are never imputed."""
        names = "cause", "uptake", "outcome", "time"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def in_standard_order(self) -> "Rows":
        """Sorted by their values, so that the order of the table changes no fold and no imputation."""
        keys = [self.weights, np.nansum(self.covariates, axis=1).round(9), *self.essentials.values()]
        return self.take(np.lexsort(keys))

    def units(self, chosen: Flags) -> int:
        """The number of independent units, rows or clusters, among the chosen rows."""
        return int(chosen.sum()) if self.clusters is None else len(np.unique(self.clusters[chosen]))


def usable_rows(table: Table, cause: int, *, experimental: bool = False) -> Flags:
    """The rows with no intervention on another variable. With `experimental`, the cause must also be set."""
    usable = np.full(table.rows, not experimental)
    for each in table.environments:
        alone = each.targets_known and not (each.intervened | each.changed) - {cause}
        usable[each.rows] = alone and (cause in each.intervened or not experimental)
    return usable


def level_numbers(table: Table, column: int) -> Floats | None:
    """A column's levels as numbers. None if they are text, or are not in increasing order."""
    numbers = as_numbers(table.levels[column] or ())
    return numbers if np.isfinite(numbers).all() and (np.diff(numbers) > 0).all() else None


def numbers_of(table: Table, column: int) -> Floats:
    """A column as numbers. Numeric levels give their values, and other levels give their positions."""
    assert table.values is not None
    values = table.values[:, column]
    numbers = level_numbers(table, column) if table.levels[column] else None
    if numbers is None:
        return values
    return np.append(numbers, np.nan)[np.nan_to_num(values, nan=-1).astype(np.intp)]


def indicators(codes: Floats, levels: Iterable[float]) -> Floats:
    return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == np.array(list(levels)))


def as_features(values: Floats, *, categorical: bool = False) -> Floats:
    """A standardised number, or an indicator for each category except the commonest and the very rare."""
    if not categorical:
        return np.where(np.isnan(values), np.nan, standardised(values)[:, 0])[:, None]
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=1)
    counts[counts.argmax()] = 0
    return indicators(values, np.flatnonzero(counts >= FEWEST_IN_GROUP))


def features_of(table: Table, column: int, rows: NDArray[np.intp]) -> Floats:
    assert table.values is not None
    return as_features(table.values[rows, column], categorical=table.levels[column] is not None)
