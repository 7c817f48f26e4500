"""Refuse columns that were computed from others of any type: totals of items, and one-hot sets.

Both make independent columns look linked. Deterministic mechanisms, such as an OR of two causes, pass.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.collinearity import FEWEST_CASES, TOLERANCE
from satcausal.data.columns import as_numbers
from satcausal.data.options import MOST_NAMED, listed
from satcausal.data.remedies import Problem
from satcausal.data.table import Table
from satcausal.regression.least_squares import correlations_of, determined_columns, keep_their_variance

SUSPECT = 0.01  # a column with a smaller share of its variance unexplained may be a rounded total
WIDEST, NARROWEST = 256, 6  # neighbouring columns that are searched together; more take more time and rows
SCREENED_ROWS = 100  # a quick first check takes so many rows, and two more for each column
MOST_DECIMALS = 8  # a column with more was never rounded
ROWS_PER_COLUMN = 1.5  # with fewer, chance alone leaves some column nearly determined
_FLAGS = (("0", "1"), ("False", "True"), ("FALSE", "TRUE"))
_PREFIX = re.compile(r".*?[^\W_][_.=:\[]")  # region_ of region_north


def refuse_derived(table: Table) -> None:
    assert table.values is not None
    present = [at for at in range(len(table.names)) if at not in table.constant and at not in table.past]
    flags = [at for at in present if table.levels[at] in _FLAGS]
    _refuse_named_sets(table, flags)
    scales = {at: _scale(table.levels[at], at in table.ordinal) for at in present}
    usable = [at for at in present if table.levels[at] is None or scales[at] is not None]
    could_total = (levels is None or len(levels) > 2 for levels in (table.levels[at] for at in usable))
    if len(flags) < 2 and not any(could_total):
        return
    for columns, rows in _windows(table.values, usable):
        screened = rows[:: max(len(rows) // (2 * len(columns) + SCREENED_ROWS), 1)]
        if keep_their_variance(correlations_of(_numbers(table.values, scales, columns, screened)), SUSPECT):
            continue
        for members in _dependent_sets(correlations_of(_numbers(table.values, scales, columns, rows))):
            related = [columns[at] for at in members]
            complete = np.flatnonzero(~np.isnan(table.values[:, related]).any(axis=1))
            numbers = _numbers(table.values, scales, related, complete)
            names = [table.names[at] for at in related]
            if set(related) <= set(flags):
                if _may_be_one_variable(table, related, flags):
                    _refuse_one_hot(names, numbers, whole=True)
            elif len(related) > 2:
                _refuse_total(names, numbers)


@lru_cache(maxsize=256)  # the columns of a table often share their categories
def _scale(levels: tuple[str, ...] | None, ordinal: bool) -> Floats | None:
    """Return the number that each level adds to a total, and then NaN. None means that it has none."""
    if levels is None:
        return None
    numbers = as_numbers(levels)
    if np.isfinite(numbers).all():
        return np.append(numbers, np.nan)
    return np.append(np.arange(len(levels)), np.nan) if ordinal or len(levels) == 2 else None


def _numbers(values: Floats, scales: dict[int, Floats | None], columns: list[int], rows: NDArray) -> Floats:
    """These complete rows, with categories as their numbers."""
    numbers = values.T[np.ix_(np.array(columns), rows)]
    for column, at in zip(numbers, columns, strict=True):
        if (scale := scales[at]) is not None and len(scale) > 3:  # two levels are 0 and 1, up to scale
            column[:] = scale[column.astype(np.intp)]
    return numbers.T


def _windows(values: Floats, columns: list[int]) -> Iterator[tuple[list[int], NDArray[np.intp]]]:
    """Yield the columns and their complete rows. If those are too few, yield overlapping runs of columns."""
    absent = np.isnan(values.T)
    width = min(len(columns), WIDEST)
    while width > 1:
        short_of_rows = False
        for start in range(0, max(len(columns) - width // 2, 1), max(width // 2, 1)):
            window = columns[start : start + width]
            rows = np.flatnonzero(~absent[window].any(axis=0))
            if len(rows) >= ROWS_PER_COLUMN * len(window) + FEWEST_CASES:
                yield window, rows
            else:
                short_of_rows = True
            if start + width >= len(columns):
                break
        if not short_of_rows or width <= NARROWEST:
            return
        width = max(width * 2 // 3, NARROWEST)


def _dependent_sets(correlations: Floats) -> Iterator[list[int]]:
    """Yield each column that earlier ones nearly determine, after the earlier ones that it depends on."""
    for found in determined_columns(correlations, SUSPECT):
        needed = found.lost_without > max(found.unexplained, TOLERANCE)
        yield [*compress(found.predictors, needed), found.column]


def _refuse_total(names: list[str], numbers: Floats) -> None:
    """Refuse the column with the most values if it is a weighted sum of the rest, or their rounded sum."""
    centred = numbers - numbers.mean(axis=0)
    tallies = [np.unique(column, return_counts=True)[1] for column in numbers.T]
    sizes = np.array([len(tally) for tally in tallies])
    total = int(np.lexsort([centred.std(axis=0), sizes])[-1])
    parts = np.delete(np.arange(len(names)), total)
    if sizes[total] < 3 or len(numbers) - tallies[total].max() < FEWEST_CASES:
        return
    weights = np.linalg.lstsq(centred[:, parts], centred[:, total])[0]
    exact = np.var(centred[:, total] - centred[:, parts] @ weights) < TOLERANCE * centred[:, total].var()
    if not (exact and sizes[total] > sizes[parts].max()):
        rounded = _rounded_total(numbers, np.insert(-weights, total, 1))
        if rounded is None:
            return
        total = rounded
    raise Problem(
        f"Column {names[total]!r} is a total or other linear function of "
        f"{listed(names[:total] + names[total + 1 :], MOST_NAMED)}. Exclude it, or exclude those parts.",
        exclude=[names[total]],
    )


def _rounded_total(numbers: Floats, weights: Floats) -> int | None:
    """Find the column that is the sum or mean of the others, up to the rounding of each."""
    sizes, parts = np.abs(weights), len(weights) - 1
    plain = np.sign(weights) * np.round(sizes / sizes.min())
    if sorted(np.abs(plain))[:-1] != [1] * parts or np.abs(plain).max() not in (1, parts):
        return None
    steps = np.array([_last_decimal(column) for column in numbers.T])
    if not steps.any() or np.ptp(numbers @ plain) > 1.001 * np.abs(plain) @ steps:
        return None
    return int((np.abs(plain) * numbers.std(axis=0)).argmax())


def _last_decimal(column: Floats) -> float:
    """Return 0.01 for a column with two decimals, and 0 for whole or unrounded numbers."""
    for decimals in range(MOST_DECIMALS + 1):
        if np.abs(column - column.round(decimals)).max() < 1e-3 * 10.0**-MOST_DECIMALS:
            return 10.0**-decimals if decimals else 0.0
    return 0.0


def _refuse_named_sets(table: Table, flags: list[int]) -> None:
    """Refuse flags that share a prefix and exclude each other, even if one level has no flag."""
    assert table.values is not None
    by_prefix = defaultdict(list)
    for at in flags:
        if prefix := _PREFIX.match(table.names[at]):
            by_prefix[table.names[at].rpartition("_")[0] or prefix[0]].append(at)
    for group in by_prefix.values():
        if len(group) > 1 and not (table.values[:SCREENED_ROWS, group].sum(axis=1) > 1).any():
            marks = table.values[:, group]
            _refuse_one_hot(
                [table.names[at] for at in group], marks[~np.isnan(marks).any(axis=1)], whole=False
            )


def _may_be_one_variable(table: Table, related: list[int], flags: list[int]) -> bool:
    """Whether the flags stand together. Scattered ones are more likely separate treatments."""
    together = max(related) - min(related) < len(related) or len(related) == len(flags)
    # Among categories alone, one flag may be the negation of another by a mechanism.
    return together and (len(related) > 2 or None in table.levels)


def _refuse_one_hot(names: list[str], marks: Floats, whole: bool) -> None:
    """Refuse flags of which no row has two. Of a `whole` set, each row has one."""
    in_row, counts = marks.sum(axis=1), marks.sum(axis=0)
    if not len(marks) or in_row.max() > 1 or (whole and in_row.min() < 1):
        return
    pairs_by_chance = (counts.sum() ** 2 - counts @ counts) / 2 / len(marks)
    if pairs_by_chance >= FEWEST_CASES:
        raise Problem(
            f"Columns {listed(names, MOST_NAMED)} are a one-hot set: no row has two of them. "
            "Exclude all but one, "
            "or better, replace them by one column of categories, as pandas.from_dummies does.",
            exclude=[name for at, name in enumerate(names) if at != counts.argmax()],
        )
