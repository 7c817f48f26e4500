"""For methods that model one type of column: convert the others where that is sound, or refuse."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from satcausal.data.collinearity import refuse_collinear
from satcausal.data.columns import MAX_LEVELS, Column, as_numbers, categorical, few_values
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.errors import InputError

MAX_CODES = MAX_LEVELS // 10  # more whole numbers than this are counts or measurements


def require_rows(table: Table, method: str) -> NDArray[np.float64]:
    """The table's values. `method` starts the refusal's sentence, as in "The g2 test"."""
    if table.values is None:
        raise InputError(f"{method} needs the rows of the data, and a covariance matrix has none.")
    return table.values


def as_categorical(table: Table, method: str) -> Table:
    """The table with whole-numbered columns of few values as categories. Real values are refused."""
    values, changed = require_rows(table, method), {}
    for at, name in enumerate(table.names):
        if table.levels[at] is None:
            distinct = few_values(values[:, at], MAX_CODES)
            if at not in table.constant and (distinct is None or (distinct % 1).any()):
                raise InputError(
                    f"{method} needs categories, and column {name!r} is continuous or an identifier. "
                    "Exclude it, group its values, or choose a method for continuous or mixed data."
                )
            changed[at] = categorical(Column(values[:, at], None))
    return _with_columns(table, changed, f"{method} treats these columns as categorical")


def as_continuous(table: Table, method: str) -> Table:
    """The table with numeric categories as their numbers, and two-valued ones as 0 and 1."""
    changed = {}
    for at, levels in enumerate(table.levels):
        if levels is not None:
            numbers = as_numbers(levels)
            if not np.isfinite(numbers).all():
                if len(levels) > 2:
                    raise InputError(
                        f"{method} needs numbers, and column {table.names[at]!r} holds the categories "
                        f"{listed(levels, 4)}. Exclude it, or choose a method for categorical or mixed data."
                    )
                numbers = np.arange(2.0)
            codes = np.nan_to_num(require_rows(table, method)[:, at], nan=-1).astype(np.intp)
            changed[at] = Column(np.append(numbers, np.nan)[codes], None)
    converted = _with_columns(table, changed, f"{method} treats these columns as continuous")
    if changed:
        refuse_collinear(converted)
    return converted


def _with_columns(table: Table, changed: dict[int, Column], note: str) -> Table:
    if not changed or table.values is None:
        return table
    values, levels = table.values.copy(order="F"), list(table.levels)
    for at, column in changed.items():
        values[:, at], levels[at] = column
    names = [table.names[at] for at in changed if at not in table.constant]
    notes = (*table.notes, f"{note}: {listed(names)}.") if names else table.notes
    return replace(table, values=values, levels=tuple(levels), notes=notes)
