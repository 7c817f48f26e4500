"""Multiple hot-deck imputation for a table of categories, so that its rows can be counted.

Each missing value takes that of a donor: a row that agrees with its own in the columns that best predict the
missing one. Over the imputations, a cell's draws are spread evenly among its donors.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy

from satcausal.arrays import Floats
from satcausal.data.canonical import AnyTable, column_order, row_keys
from satcausal.data.table import Table
from satcausal.evidence.reading.columns import Features
from satcausal.regression.scaling import standardised

Codes = NDArray[np.intp]
MOST_IMPUTATIONS = 5  # each costs as much time as the whole table, and further ones add little (Rubin 1987)
ROUNDS = 3  # predictors have missing values too, so their own fills must settle
CANDIDATES = 10  # the most correlated columns, among which predictors are chosen; more would only be slower
MOST_CELLS = 1 << 16  # bounds the memory of one table of donors


def imputations(table: AnyTable) -> list[AnyTable]:
    """Return completed copies of the table, or the table alone if it is complete.

    There is one copy for each percent of incomplete rows (White, Royston and Wood 2011), up to
    `MOST_IMPUTATIONS`.
    """
    assert table.values is not None
    if not np.isnan(table.values.min()):
        return [table]
    order, keys = column_order(table), row_keys(table)
    ordered = table.with_columns(order)
    assert ordered.values is not None
    missing, recorded = np.isnan(ordered.values.T), np.nan_to_num(ordered.values.T).astype(np.intp)
    count = min(math.ceil(100 * missing.any(axis=0).mean()), MOST_IMPUTATIONS)
    incomplete = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)).tolist()
    candidates, environment, completed = _most_correlated(ordered), table.environment_of_row, []
    for turn in range(count):
        codes = recorded.copy()
        for step, at in enumerate(incomplete * (ROUNDS + 1)):
            cells = np.zeros(table.rows, np.intp)
            if step >= len(incomplete):
                cells = _cells(codes[at], ~missing[at], [environment, *codes[candidates[at]]])
            # A row draws by its own key, so that a change in another row leaves its draws as they were.
            chances = pd.util.hash_array(keys[missing[at]] + np.uint64(step)) / 2**64
            _draw(codes[at], missing[at], cells, (chances + turn / count) % 1)
        completed.append(replace(table, values=codes[np.argsort(order)].T.astype(np.float64)))
    return completed


def recorded_shares(table: Table) -> Floats:
    """Per pair of columns, the share of the rows that record both, were they missing independently."""
    assert table.values is not None
    shares = np.maximum(1 - np.isnan(table.values).mean(axis=0), 1 / table.rows)
    return np.outer(shares, shares)


def recorded_share(table: Table) -> float:
    """The share of the rows that record both columns of an average pair."""
    return float(recorded_shares(table).mean())


def _most_correlated(table: Table) -> Codes:
    features = Features.of(table)
    points = standardised(features.values)
    strength = features.largest(np.abs(points.T @ points))
    np.fill_diagonal(strength, -1)
    return np.argsort(-strength, axis=1, kind="stable")[:, : min(CANDIDATES, len(strength) - 1)]


def _cells(column: Codes, seen: NDArray[np.bool_], predictors: list[Codes]) -> Codes:
    """Each row's combination of predictors. They are added while Akaike's criterion plainly rises."""
    levels, known = column.max() + 1, column[seen]

    def fit(cells: Codes) -> float:
        if cells.max() * levels > MOST_CELLS:
            return -math.inf
        counts = np.bincount(cells[seen] * levels + known, minlength=(cells.max() + 1) * levels)
        sizes = counts.reshape(-1, levels).sum(axis=1)
        parameters = np.count_nonzero(sizes) * (levels - 1)
        return float(xlogy(counts, counts).sum() - xlogy(sizes, sizes).sum() - parameters)

    cells = np.zeros(len(column), np.intp)
    while True:
        finer = max((cells * (each.max() + 1) + each for each in predictors), key=fit)
        if fit(finer) <= fit(cells) + math.log(len(predictors)) + 1:
            return cells
        cells = np.unique(finer, return_inverse=True)[1]


def _draw(column: Codes, missing: NDArray[np.bool_], cells: Codes, chances: Floats) -> None:
    """Impute each missing value from its cell's donors, by its uniform number in `chances`.

    With no donor in its cell, a value keeps its earlier imputation.
    """
    donors = column[~missing][np.lexsort([column[~missing], cells[~missing]])]
    sizes, own = np.bincount(cells[~missing], minlength=cells.max() + 1), cells[missing]
    places = (sizes.cumsum() - sizes)[own] + (chances * sizes[own]).astype(np.intp)
    column[missing] = np.where(sizes[own] > 0, donors[places.clip(max=len(donors) - 1)], column[missing])
