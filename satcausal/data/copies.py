"""Find a variable that is given twice: rounded, in other units, on another scale or under other labels."""

import hashlib
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.collinearity import FEWEST_CASES, TOLERANCE, copies_error, pairs_where
from satcausal.data.columns import as_numbers
from satcausal.data.remedies import Problem
from satcausal.data.table import Table
from satcausal.regression.least_squares import residuals
from satcausal.regression.scaling import unit_columns

NEAR = 1e-3  # the share of unexplained variance after rounding to a tenth of a standard deviation
TOLD_APART = 10  # once the rows times that share exceed this, a likelihood can tell the two columns apart
UNEXPLAINED = 0.02  # if other columns leave a smaller share unexplained, the table is nearly deterministic
FEWEST_ROWS, ENOUGH_ROWS = 20, 2000  # fewer rows may agree in order by chance, and more only take longer
COMPARISONS = 96  # pairs of rows in the screen; near copies order about one of them differently
MOST_DISCORDANT = 0.06  # this share of them allows for rounding; unrelated columns differ in half
MOST_SUSPECTS, MOST_REGRESSORS = 40, 50  # these bound the work on a table of strong correlations


def refuse_near_copies(table: Table, declared: Collection[str]) -> None:
    """Refuse two columns that are nearly copies, since a neighbour would be linked to either at random."""
    assert table.values is not None
    skipped = table.constant | table.past
    continuous = [at for at, levels in enumerate(table.levels) if levels is None and at not in skipped]
    if len(continuous) < 2 or table.rows < FEWEST_ROWS:
        return
    # An intervention can move a cause and its effect so far that, pooled, they look alike.
    rows = max((each.rows for each in table.environments), key=len, default=slice(None))
    values = table.values[rows]
    for a, b in islice(_ordered_alike(values, continuous), MOST_SUSPECTS):
        both = ~np.isnan(values[:, a] + values[:, b])
        first, second = values[both, a], values[both, b]
        if both.sum() < FEWEST_ROWS or not (np.ptp(first) and np.ptp(second)):
            continue
        left = 1 - np.corrcoef(pd.Series(first).rank(), pd.Series(second).rank())[0, 1] ** 2
        if left > min(NEAR, TOLD_APART / table.rows):
            continue
        if not table.environments and 1 - np.corrcoef(first, second)[0, 1] ** 2 < TOLERANCE:
            raise copies_error(table.names[a], table.names[b])
        named = table.names[a] in declared and table.names[b] in declared
        spread_out = np.flatnonzero(both)[:: len(first) // ENOUGH_ROWS + 1]
        if not named and len(table.names) > 2 and _stands_out(values[spread_out], a):
            raise Problem(
                f"Columns {table.names[a]!r} and {table.names[b]!r} are near copies: they put the rows in "
                "almost the same order, so their links cannot be told apart. Exclude one of them. If they "
                "are different quantities, name both in types.",
                exclude=[table.names[b]],
            )


def relabelled_copies(table: Table) -> dict[str, str]:
    """Map each categorical column that repeats an earlier one, under any labels, to that one's name."""
    assert table.values is not None
    first: dict[bytes, str] = {}
    found = {}
    for at, name in enumerate(table.names):
        if table.levels[at] is None or at in table.constant or at in table.past:
            continue
        if (as_numbers(table.levels[at] or ()) % 1 > 0).any():  # a measurement of each group, such as a rate
            continue
        codes = pd.factorize(table.values[:, at])[0]  # numbered as they come, whatever their labels
        sizes = np.bincount(codes[codes >= 0])
        if sizes.sum() - sizes.max() >= FEWEST_CASES:
            found[name] = first.setdefault(hashlib.sha256(codes).digest(), name)
    return {name: original for name, original in found.items() if name != original}


def _ordered_alike(values: Floats, columns: list[int]) -> Iterator[tuple[int, int]]:
    """Screen for the pairs of columns that nearly always agree on which of two rows is larger."""
    steps = np.arange(COMPARISONS)
    # The offsets vary, so that a periodic column is not always compared at the same phase.
    one = steps * len(values) // COMPARISONS
    other = (one + len(values) // 3 + steps % 7) % len(values)
    change = (values[one] - values[other]).T[columns]
    signs = (change > 0).astype(np.float32) - (change < 0)
    compared = np.abs(signs)

    def agree(block: slice, later: slice) -> NDArray[np.bool_]:
        both = compared[block] @ compared[later].T  # ties and missing values may leave few comparisons
        discordant = (both - np.abs(signs[block] @ signs[later].T)) / 2
        return np.asarray(discordant < MOST_DISCORDANT * (both - FEWEST_CASES))

    return ((columns[a], columns[b]) for a, b in pairs_where(agree, len(columns)))


def _stands_out(values: Floats, at: int) -> bool:
    """Whether the column and its copies are much closer to each other than the rest explain any of them."""
    filled = unit_columns(values)
    ranks = unit_columns(pd.DataFrame(filled).rank().to_numpy())
    closeness = np.abs(ranks[:, at] @ ranks)
    alike = closeness**2 > 1 - 3 * NEAR
    alike[at] = True
    by_closeness = np.argsort(-closeness)
    others = by_closeness[~alike[by_closeness]][: min(MOST_REGRESSORS, len(values) // 4)]
    for points in ranks, filled:
        if (residuals(points[:, alike], points[:, others]) ** 2).sum(axis=0).min() < UNEXPLAINED:
            return False
    return True
