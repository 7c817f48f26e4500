"""Fill the gaps in a table of categories, so that its rows can be counted.

Each gap takes the value of a random donor: a row that agrees with its own in the columns that best predict
the missing one. The draws are seeded, and the same in any order of rows and columns.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.evidence.reading.columns import Features
from satcausal.regression.scaling import standardised

Codes = NDArray[np.intp]
ROUNDS = 3  # predictors have gaps too, so their own fills must settle
CANDIDATES = 10  # the most correlated columns, among which predictors are chosen
MOST_CELLS = 1 << 16


def with_donors(table: Table) -> Floats:
    """The table's values with no gaps."""
    assert table.values is not None
    by_name = sorted(range(len(table.names)), key=table.names.__getitem__)
    order = np.lexsort(np.nan_to_num(table.values.T[by_name], nan=-1))
    table = table.with_columns(by_name).with_rows(order)
    assert table.values is not None
    gaps, codes = np.isnan(table.values.T), np.nan_to_num(table.values.T).astype(np.intp)
    random, candidates = np.random.default_rng(0), _most_correlated(table)
    gappy = np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)).tolist()
    for at in gappy:
        codes[at, gaps[at]] = random.choice(codes[at, ~gaps[at]], gaps[at].sum())
    for at in gappy * ROUNDS:
        predictors = [table.environment_of_row, *codes[candidates[at]]]
        _draw(codes[at], gaps[at], _cells(codes[at], ~gaps[at], predictors), random)
    values = np.empty(codes.shape)
    values[np.ix_(np.array(by_name), order)] = codes
    return values.T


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


def _draw(column: Codes, gaps: NDArray[np.bool_], cells: Codes, random: np.random.Generator) -> None:
    """A gap with no donor in its cell keeps its earlier fill."""
    donors = np.flatnonzero(~gaps)
    donors = donors[np.argsort(cells[donors], kind="stable")]
    sizes = np.bincount(cells[donors], minlength=cells.max() + 1)
    served = np.flatnonzero(gaps & (sizes[cells] > 0))
    own = cells[served]
    column[served] = column[donors[(sizes.cumsum() - sizes)[own] + random.integers(sizes[own])]]
