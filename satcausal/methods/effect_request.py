"""The options of `effect` that name columns or pick rows, checked and lined up with the table."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from satcausal.data.columns import categorical, encode
from satcausal.data.options import TableOptions, as_names, label
from satcausal.data.table import Table
from satcausal.effects.estimation.comparison import GROUPS, Extra, Request, default_levels
from satcausal.effects.estimation.rows import numbers_of
from satcausal.errors import InputError, require_amount, require_known
from satcausal.formats.tables.loading import source_frame


def request_for(
    data: Any,
    table: Table,
    cause: str,
    outcome: str,
    *,
    contrast: Any,
    event: Any,
    population: Any,
    weights: Any,
    time: Any,
    horizon: Any,
    seed: int,
) -> Request:
    if (time is None) != (horizon is None):
        raise InputError(
            "time and horizon go together: the column of times, and the time by which to compare risks."
        )
    for option, value in {"population": population, "weights": weights, "time": time}.items():
        if value is not None and table.values is None:
            raise InputError(f"{option} needs the rows of the data, and a covariance matrix has none.")
        if np.isscalar(value) and label(value) in (cause, outcome) and value not in GROUPS:
            advice = ' For the effect on the treated, give population="treated".' * (option == "population")
            raise InputError(
                f"{option} names {label(value)!r}, which is the cause or the outcome. Name another "
                f"column.{advice}"
            )
    if horizon is not None:
        require_amount("horizon", horizon)
    columns = _Columns(data, table)
    group = population if isinstance(population, str) and population in GROUPS else None
    return Request(
        contrast,
        event,
        group,
        None if group or population is None else columns.subgroup(population),
        None if weights is None else columns.amounts("weights", weights, may_be_missing=False),
        None if time is None else columns.amounts("time", time, may_be_missing=True),
        None if horizon is None else float(horizon),
        seed,
    )


class _Columns:
    """Reads further columns from the source, since the table holds only the graph's."""

    def __init__(self, data: Any, table: Table) -> None:
        self._data, self._table = data, table

    @cached_property
    def _frame(self) -> pd.DataFrame:
        table = self._table
        if not isinstance(self._data, Table):
            return source_frame(self._data, cast(TableOptions, table.options)).rename(columns=label)
        return pd.DataFrame({name: numbers_of(table, at) for at, name in enumerate(table.names)})

    def _cells(self, option: str, given: Any) -> pd.Series:
        """A column by its name, or values for the source's rows. A Series is matched by its index."""
        frame = self._frame
        if np.isscalar(given):
            require_known(
                f"column for {option}", label(given), [*frame.columns, *GROUPS * (option == "population")]
            )
            return frame[label(given)]
        if np.ndim(given) != 1 or len(given) != len(frame):
            raise InputError(
                f"{option} must name a column, or have one value for each of the {len(frame):,} rows."
            )
        if not isinstance(given, pd.Series):
            return pd.Series(given)
        if not isinstance(self._data, pd.DataFrame) or given.index.equals(frame.index):
            return given
        if not (given.index.is_unique and frame.index.isin(given.index).all()):
            raise InputError(
                f"The index of {option} is not that of the data. Give it the same, or give its values alone."
            )
        return given.reindex(frame.index)

    def _codes(self, name: Any) -> list[str]:
        codes = self._table.options.get("missing_values")
        return as_names(codes.get(label(name)) if isinstance(codes, Mapping) else codes)

    def _lined_up(self, values: np.ndarray) -> np.ndarray:
        rows = self._table.source_rows
        return values if rows is None or isinstance(self._data, Table) else values[rows]

    def amounts(self, option: str, given: Any, *, may_be_missing: bool) -> Extra:
        cells = self._cells(option, given)
        name = option if cells.name is None else label(cells.name)
        values = encode(cells.rename(name), "continuous", self._codes(name)).values
        wrong = values < 0 if may_be_missing else ~(values >= 0)
        rows = self._lined_up(np.arange(len(values)))
        for row in rows[wrong[rows]][:1]:
            found = "is empty" if np.isnan(values[row]) else f"holds {values[row]:g}"
            raise InputError(
                f"{name!r} {found} in row {row + 1}, and {option} must be at least 0. Correct it, or "
                "remove the row."
            )
        return Extra(name, self._lined_up(values))

    def subgroup(self, given: Any) -> Extra:
        cells = self._cells("population", given)
        if cells.dtype.kind == "b":
            chosen, level = cells.to_numpy(np.float64, na_value=0.0), "True"
        else:
            column = categorical(encode(cells, None, self._codes(cells.name)))
            if column.levels is None or len(column.levels) != 2:
                raise InputError(
                    'population must be "treated", "untreated", a Boolean Series or the name of a '
                    "yes/no column."
                )
            at = default_levels(column.levels)[0]
            chosen, level = (column.values == at) * 1.0, column.levels[at]
        if not chosen.any():
            raise InputError("population picks no row. Check its condition.")
        by = "" if cells.name is None else f" chosen by {label(cells.name)}"
        return Extra(
            f"the subgroup {label(given)} = {level}" if np.isscalar(given) else f"the subgroup{by}",
            self._lined_up(chosen),
        )
