"""Refuse tables in which a row is not one sample: counted combinations, and rows that were copied."""

import math
import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.columns import FEW_CODES, as_numbers
from satcausal.data.remedies import Problem
from satcausal.data.table import Table
from satcausal.errors import InputError

_COUNT_TITLE = re.compile(
    r"(.*[\W_])?(count|freq|frequency)|counts|n|nobs|cnt|num|number|size|total|cases|f?weight|wt|(n|num)[\W_].*",
    re.IGNORECASE,
)
MANY_TIES = 12  # where independent rows would tie this often, a table with no tie is not a sample
UNEVEN = 5  # counts differ by this factor or more; the yields of a factorial experiment differ less
REPEATED_BY_BOOTSTRAP = 0.42  # of a resample's different rows, the share drawn twice or more
RARE_TIE = 0.01  # if a row has a smaller chance of equalling another, repeated rows are copies


def refuse_counted_rows(table: Table, declared: Collection[str]) -> None:
    """Refuse categories whose combinations each occur once, beside a column that could count them."""
    continuous = table.continuous
    if len(continuous) > 1 or len(table.names) < 3:
        return
    titled = [at for at, name in enumerate(table.names) if _COUNT_TITLE.fullmatch(name)]
    last = [len(table.names) - 1] if table.rows <= FEW_CODES else []  # so few counts may pass for categories
    for at in continuous or titled + last:
        if (name := table.names[at]) not in declared and _counts_combinations(table, at):
            raise Problem(
                f"Each combination of the other columns occurs once, so {name!r} seems to count them. Say so "
                f"with frequency={name!r}. If it is a measurement, name it in types.",
                frequency=name,
            )


def _counts_combinations(table: Table, at: int) -> bool:
    assert table.values is not None
    levels, counts = table.levels[at], table.values[:, at]
    counts = counts if levels is None else as_numbers(levels)
    if not ((counts >= 0) & (counts % 1 == 0)).all() or counts.max() < 2:
        return False
    others = [column for place, column in enumerate(table.values.T) if place != at]
    if len(np.unique(_row_keys(others, table))) < table.rows:
        return False
    chance = _chance_of_a_tie([*others, table.environment_of_row])
    ties = math.comb(table.rows, 2) * chance
    if _COUNT_TITLE.fullmatch(table.names[at]):
        return ties >= 1 and (ties >= MANY_TIES or table.rows * chance >= 0.5)
    whole_grid = table.rows >= 8 and math.isclose(table.rows * chance, 1)
    return bool((whole_grid or ties >= MANY_TIES) and counts.max() >= UNEVEN * max(counts.min(), 1))


def refuse_copied_rows(table: Table) -> None:
    """Refuse continuous data whose rows mostly occur again, as each copy would count as new evidence."""
    assert table.values is not None
    continuous = table.continuous
    # If most different rows occur again, under two thirds of the rows differ, in any column.
    distinct = (np.count_nonzero(np.diff(np.sort(table.values[:, at])) > 0) for at in continuous)
    if len(continuous) < 2 or any(count > table.rows / 1.5 for count in distinct):
        return
    _, first, copies = np.unique(_row_keys(table.values.T, table), return_index=True, return_counts=True)
    beyond_a_resample = REPEATED_BY_BOOTSTRAP + 2 / math.sqrt(len(first))  # four standard errors
    if (copies > 1).mean() <= max(0.5, beyond_a_resample):
        return
    if len(first) * _chance_of_a_tie(table.values[first, at] for at in continuous) < RARE_TIE:
        raise InputError(
            f"Most rows are repeated: only {len(first):,} of {table.rows:,} differ, and such measurements do "
            "not tie by chance. Remove the duplicate rows. If each is a sample of its own, give it once, "
            "with its count in a column named by frequency."
        )


def _row_keys(columns: Iterable[NDArray], table: Table) -> NDArray[np.uint64]:
    """A number for each row of these columns of the table, the same for equal rows of one environment."""
    frame = pd.DataFrame(dict(enumerate([*columns, table.environment_of_row])), copy=False)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _chance_of_a_tie(columns: Iterable[NDArray]) -> float:
    """Return the probability that two rows are equal, if the columns are independent."""
    shares = (np.unique(column, return_counts=True)[1] / len(column) for column in columns)
    return math.prod(float(share @ share) for share in shares)
