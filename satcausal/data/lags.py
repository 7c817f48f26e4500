"""Add the earlier values of each column of a time series as further columns."""

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Flags
from satcausal.data.columns import Column
from satcausal.data.environments import Design
from satcausal.data.limits import MAX_COLUMNS
from satcausal.data.options import listed
from satcausal.errors import InputError
from satcausal.graphs.series import lagged_name

MAX_LAGGED_CELLS = 100_000_000  # the table with its lags then takes 800 MB


def with_lags(
    columns: dict[str, Column], design: Design, skips: Flags, lags: int, notes: list[str]
) -> tuple[dict[str, Column], Design, dict[str, str]]:
    """Append the lags, and keep the rows that have them all. Also map each lag to the column it repeats.

    No lag reaches back past a row that `skips` a time.
    """
    rows = len(design.of_row)
    width = len(columns) * (lags + 1)
    if width > MAX_COLUMNS or width * rows > MAX_LAGGED_CELLS:
        raise InputError(
            f"lags={lags:,} would make {width:,} columns of {rows:,} rows. The limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_LAGGED_CELLS:,} cells. Use fewer lags or columns."
        )
    subjects = np.zeros(rows, np.intp) if design.subjects is None else design.subjects
    in_time = np.argsort(subjects, kind="stable")
    starts = np.append(True, (np.diff(subjects[in_time]) != 0) | (np.diff(design.of_row[in_time]) != 0))
    age, run = (
        np.arange(rows) - np.maximum.accumulate(np.where(each, np.arange(rows), 0))
        for each in (starts, starts | skips[in_time])
    )
    assert design.ticks is not None
    if np.isnan(design.ticks).any():  # with no clock, the series are taken to start together
        design = design._replace(ticks=age[np.argsort(in_time)].astype(np.float64))
    places = np.flatnonzero(run >= lags)
    places = places[np.argsort(in_time[places])]  # back in the order of the table
    if len(places) < 2:
        raise InputError(
            f"lags={lags} leaves {len(places)} of {rows:,} rows, since no lag crosses a subject, an "
            "environment or a skipped time. Use fewer lags; if environments take turns in the rows, name "
            "their column as subject too."
        )
    now, before = in_time[places], [in_time[places - lag] for lag in range(1, lags + 1)]
    lagged = {name: column._replace(values=column.values[now]) for name, column in columns.items()}
    # A column such as a patient's sex gets no lags, since they would be copies.
    fixed = [name for name, column in columns.items() if _never_changes(column.values[in_time], starts)]
    origin = {}
    for lag, then in enumerate(before, 1):
        for name in (name for name in columns if name not in fixed):
            if (title := lagged_name(name, lag)) in columns:
                raise InputError(
                    f"lags would add a column {title!r}, and the table has one. Rename or exclude it."
                )
            lagged[title], origin[title] = columns[name]._replace(values=columns[name].values[then]), name
    conditions = [
        each._replace(unmeasured=each.unmeasured | {lag for lag in origin if origin[lag] in each.unmeasured})
        for each in design.conditions
    ]
    notes.append(
        f"Added each column's last {'value' if lags == 1 else f'{lags} values'} as causes of the present. "
        f"Rows too early in their series to have them: {(age < lags).sum():,}."
    )
    if skipped := int((skips[in_time] & ~starts).sum()):
        lost = rows - len(now) - (age < lags).sum()
        notes.append(f"The times skip in {skipped:,} places, so {lost:,} more rows serve only as the past.")
    if fixed:
        notes.append(f"No lags for what never changes within a series: {listed(fixed)}.")
    return lagged, design.with_rows(now)._replace(conditions=conditions), origin


def _never_changes(values: NDArray[np.float64], starts: NDArray[np.bool_]) -> bool:
    first = np.flatnonzero(starts)
    return not (np.fmax.reduceat(values, first) > np.fmin.reduceat(values, first)).any()
