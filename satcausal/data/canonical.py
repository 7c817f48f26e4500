"""An order of the columns, the categories and the rows that follows from the values alone.

Whatever breaks a tie, draws at random or thins a long table works in this order. So names, labels, units and
the arrangement of the file cannot change an answer.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.data.table import Table
from satcausal.regression.least_squares import as_correlations
from satcausal.regression.scaling import centred

AnyTable = TypeVar("AnyTable", bound=Table)
DECIMALS = 9  # keys that agree so far differ only by the order of a sum
PLAINLY = 5.0  # standard errors, which no correlation of a column of noise reaches
_GRID = 1e5 * np.pi  # steps in a column's range; irrational, so that no decimal lies on an edge


def column_order(table: Table) -> list[int]:
    """The most correlated column first, so that a column of noise comes last."""
    if table.values is None:
        assert table.covariance is not None
        return _by_strength(table, table.covariance, np.zeros(len(table.names)))
    products = _products(_shares_of_range(with_levels_in_order(table)))
    return _by_strength(table, products, products.diagonal() / table.rows)


def row_keys(table: Table) -> NDArray[np.uint64]:
    """A pseudo-random number for each row, which a change in another row or a column of noise leaves alone.

    It comes from the correlated columns. Rows that agree in those are numbered by the other columns.
    """
    points = _shares_of_range(with_levels_in_order(table))
    products = _products(points)
    squares = as_correlations(products) ** 2
    np.fill_diagonal(squares, 0)
    is_correlated = squares.max(axis=0) * table.rows > PLAINLY**2
    ranks = np.argsort(np.argsort([each.name for each in table.environments] or [""]))
    coarse = pd.util.hash_array(ranks[table.environment_of_row])
    fine = np.zeros(table.rows, np.uint64)
    order = _by_strength(table, products, products.diagonal() / table.rows)
    factors = np.random.default_rng(0).integers(2**64, size=len(order), dtype=np.uint64) | np.uint64(1)
    for at, factor in zip(order, factors, strict=True):  # the sums wrap around
        cells = np.fmax(points[:, at] * _GRID + 1.5, 0).astype(np.uint64)  # 0 for a missing value
        if at not in table.constant:
            np.add(own := coarse if is_correlated[at] else fine, cells * factor, out=own)
    fine = pd.util.hash_array(fine)
    rows = np.lexsort([fine, coarse])
    earlier = np.empty(table.rows, np.uint64)
    earlier[rows] = np.arange(table.rows) - np.searchsorted(coarse[rows], coarse[rows])
    return np.asarray(pd.util.hash_array(coarse + earlier), np.uint64)


def with_rows_in_order(table: AnyTable) -> AnyTable:
    """Only serial rows keep their own order."""
    return table if table.values is None or table.serial else table.with_rows(np.argsort(row_keys(table)))


def random_order(table: Table) -> Indices:
    """Of a table `with_rows_in_order`. The first so many are a sample that a small change hardly alters."""
    return np.random.default_rng(0).permutation(table.rows) if table.serial else np.arange(table.rows)


def _shares_of_range(table: Table) -> Floats:
    assert table.values is not None
    points = table.values - np.fmin.reduce(table.values)
    spans = np.fmax.reduce(points)
    points /= np.where(spans > 0, spans, 1)
    return points


def _products(points: Floats) -> Floats:
    deviations = centred(points)
    return deviations.T @ deviations


def _by_strength(table: Table, covariance: Floats, spreads: Floats) -> list[int]:
    """Names decide only between columns that the values cannot tell apart."""
    strengths = (as_correlations(covariance) ** 2).sum(axis=0)
    keys = zip((-strengths).round(DECIMALS), spreads.round(DECIMALS), table.names, strict=True)
    return sorted(range(len(table.names)), key=list(keys).__getitem__)


def with_levels_in_order(table: AnyTable) -> AnyTable:
    """Nominal levels stand commonest first, and then by how unusual their rows are in the other columns."""
    nominal = [at for at, levels in enumerate(table.levels) if levels and at not in table.ordinal]
    if not nominal or table.values is None:
        return table
    values, levels = table.values.copy(order="F"), list(table.levels)
    codes = {at: np.fmax(values[:, at] + 1, 0).astype(np.intp) for at in nominal}  # 0 for a missing value
    sizes = {at: np.bincount(codes[at], minlength=len(levels[at] or ()) + 1) for at in nominal}
    oddity = np.nansum(np.delete(_shares_of_range(table), nominal, axis=1), axis=1)
    for at in nominal:
        oddity += 1 / np.sqrt(sizes[at][codes[at]])
    for at in nominal:
        means = np.bincount(codes[at], oddity**2, len(sizes[at])) / sizes[at].clip(min=1)
        order = np.lexsort([means[1:].round(DECIMALS), -sizes[at][1:]])
        values[:, at] = np.append(np.nan, np.argsort(order))[codes[at]]
        levels[at] = tuple(map((levels[at] or ()).__getitem__, order.tolist()))
    return replace(table, values=values, levels=tuple(levels))
