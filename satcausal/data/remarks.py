"""Refuse rows that are not samples: survey questions below the names, a footnote, or a row of totals."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from satcausal.data.columns import FEW_VALUES, Column
from satcausal.data.options import listed
from satcausal.data.remedies import Problem

ROWS_PER_LEVEL = 10  # with fewer, a category of one row is nothing unusual
ROUNDED = 1e-3  # the error of a total that is shown to four digits


def refuse_remarks(columns: Mapping[str, Column]) -> None:
    rows = len(next(iter(columns.values())).values) if len(columns) > 1 else 0
    for row, fewest in ((0, 2), (rows - 1, 1)) if rows else ():
        filled = {name: column for name, column in columns.items() if not np.isnan(column.values[row])}
        # A footnote fills one cell. Questions fill them all, but free text and names prove nothing.
        judged = {name: column for name, column in filled.items() if not _is_free_text(column)}
        if len(judged) >= fewest and all(_stands_alone(column, row) for column in judged.values()):
            name, (values, levels, _) = next(iter(judged.items()))
            assert levels is not None
            raise Problem(
                f"Row {row + 1:,} looks like a remark, not a sample: it holds {levels[int(values[row])]!r} "
                f"in column {name!r}, and shares no value with another row. Remove it. If it is a sample, "
                "declare that column in types.",
                rows=[row],
            )


def refuse_totals_row(columns: Mapping[str, Column]) -> None:
    """Refuse a row that is the sum of the others in two columns. In one column that may be chance."""
    totals = defaultdict(list)
    for name, (values, levels, _) in columns.items():
        if levels is None and (total := np.nansum(values)):
            row = int(np.nanargmax(values) if total > 0 else np.nanargmin(values))
            # The sum may have been taken before the cells were rounded.
            if (
                abs(2 * values[row] / total - 1) < ROUNDED
                and np.count_nonzero(np.abs(values) > 0) > FEW_VALUES
            ):
                totals[row].append(name)
    for row, names in totals.items():
        if len(names) > 1:
            raise Problem(
                f"Row {row + 1:,} is the total of the other rows in {listed(names)}, so it is not a sample. "
                "Remove it.",
                rows=[row],
            )


def _is_free_text(column: Column) -> bool:
    return len(column.levels or ()) > max(FEW_VALUES, len(column.values) / ROWS_PER_LEVEL)


def _stands_alone(column: Column, row: int) -> bool:
    """Whether the row holds the only instance of a word, in a column of a few common categories."""
    values, levels, _ = column
    if levels is None or len(levels) * ROWS_PER_LEVEL > len(values):
        return False
    return any(map(str.isalpha, levels[int(values[row])])) and np.count_nonzero(values == values[row]) == 1
