"""An order of the columns, the categories and the rows that follows from the values alone.

Whatever breaks a tie, draws at random or thins a long table works in this order. So names, labels, units and
the arrangement of the file cannot change an answer.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.data.columns import level_slots
from satcausal.data.table import Table
from satcausal.regression.least_squares import as_correlations
from satcausal.regression.pieces import Pieces, Rows

AnyTable = TypeVar("AnyTable", bound=Table)
DECIMALS = 9  # keys that agree so far differ only by the order of a sum
CLEAR_CORRELATION = 5.0  # in standard errors; a column of pure noise does not reach it
_GRID = 1e5 * np.pi  # steps in a column's range; irrational, so that no decimal lies on an edge


def column_order(table: Table) -> list[int]:
    """Sort the columns from the most correlated to the least, so that a column of noise comes last."""
    if table.values is None:
        assert table.covariance is not None
        return _by_strength(table, table.covariance, np.zeros(len(table.names)))
    products = _shares_of_range(table, level_orders(table)).centred().products()
    return _by_strength(table, products, products.diagonal() / table.rows)


def row_keys(table: Table) -> NDArray[np.uint64]:
    """Give each row a pseudo-random key, which depends on neither other rows nor columns of noise.

    The key is a hash of the correlated columns. Rows that agree in those are numbered by the other columns.
    """
    points = _shares_of_range(table, level_orders(table))
    products = points.centred().products()
    squares = as_correlations(products) ** 2
    np.fill_diagonal(squares, 0)
    is_correlated = squares.max(axis=0) * table.rows > CLEAR_CORRELATION**2
    ranks = np.argsort(np.argsort([each.name for each in table.environments] or [""]))
    coarse = pd.util.hash_array(ranks[table.environment_of_row])
    fine = np.zeros(table.rows, np.uint64)
    order = _by_strength(table, products, products.diagonal() / table.rows)
    factors = np.random.default_rng(0).integers(2**64, size=len(order), dtype=np.uint64) | np.uint64(1)
    for part, piece in zip(points.slices, points, strict=True):
        for at, factor in zip(order, factors, strict=True):
            if at not in table.constant:
                cells = np.fmax(piece[:, at] * _GRID + 1.5, 0).astype(np.uint64)  # 0 for a missing value
                (coarse if is_correlated[at] else fine)[part] += cells * factor  # the sums wrap around
    fine = pd.util.hash_array(fine)
    rows = np.lexsort([fine, coarse])
    earlier = np.empty(table.rows, np.uint64)
    earlier[rows] = np.arange(table.rows) - np.searchsorted(coarse[rows], coarse[rows])
    return np.asarray(pd.util.hash_array(coarse + earlier), np.uint64)


def row_order(table: Table) -> Indices:
    """Sort the rows by their keys. The rows of a series keep their own order."""
    return np.arange(table.rows) if table.serial else np.argsort(row_keys(table))


def with_rows_in_order(table: AnyTable) -> AnyTable:
    return table if table.values is None or table.serial else table.with_rows(row_order(table))


def random_order(table: Table) -> Indices:
    """Shuffle the rows of a table that is already `with_rows_in_order`, which only a series needs.

    Any first part of the result is a random sample that a small change to the table hardly alters.
    """
    return np.random.default_rng(0).permutation(table.rows) if table.serial else np.arange(table.rows)


def _shares_of_range(table: Table, orders: Mapping[int, Indices]) -> Pieces:
    """Scale each column to run from 0 to 1, after putting the levels of some in these `orders`."""
    values = table.values
    assert values is not None
    lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
    for at, order in orders.items():
        lows[at], highs[at] = 0, np.fmax.reduce(_recoded(values[:, at], order))
    spans = np.where(highs > lows, highs - lows, 1)

    def shares(rows: Rows) -> Floats:
        points = values[rows] - lows
        for at, order in orders.items():
            points[:, at] = _recoded(points[:, at], order)
        points /= spans
        return points

    return Pieces(len(values), len(lows), shares)


def _by_strength(table: Table, covariance: Floats, spreads: Floats) -> list[int]:
    """Names decide only between columns that the values cannot tell apart."""
    strengths = (as_correlations(covariance) ** 2).sum(axis=0)
    keys = zip((-strengths).round(DECIMALS), spreads.round(DECIMALS), table.names, strict=True)
    return sorted(range(len(table.names)), key=list(keys).__getitem__)


def level_orders(table: Table) -> dict[int, Indices]:
    """Order each nominal column's levels by frequency, and break ties by their rows' other values."""
    values = table.values
    nominal = [at for at, levels in enumerate(table.levels) if levels and at not in table.ordinal]
    if not nominal or values is None:
        return {}
    others = np.delete(np.arange(len(table.names)), nominal)
    row_summary = np.concatenate(
        [np.nansum(piece[:, others], axis=1) for piece in _shares_of_range(table, {})]
    )
    sizes, orders = {}, {}
    for at in nominal:
        slots = level_slots(values[:, at])
        sizes[at] = np.bincount(slots, minlength=len(table.levels[at] or ()) + 1)
        row_summary += (1 / np.sqrt(sizes[at].clip(min=1)))[slots]
    row_summary **= 2
    for at, counts in sizes.items():
        means = np.bincount(level_slots(values[:, at]), row_summary, len(counts)) / counts.clip(min=1)
        orders[at] = np.lexsort([means[1:].round(DECIMALS), -counts[1:]])
    return orders


def _recoded(codes: Floats, order: Indices) -> Floats:
    return np.append(np.nan, np.argsort(order))[level_slots(codes)]


def reorder_levels(table: AnyTable, orders: Mapping[int, Indices]) -> AnyTable:
    """Put the levels in these orders. The values change in place, so the table must be the caller's copy."""
    assert table.values is not None
    levels = list(table.levels)
    for at, order in orders.items():
        table.values[:, at] = _recoded(table.values[:, at], order)
        levels[at] = tuple(map((levels[at] or ()).__getitem__, order.tolist()))
    return replace(table, levels=tuple(levels))
