"""Whether neighbouring rows resemble each other, beyond what sorting the table explains."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.ranks import standard_rank, standard_ranks
from satcausal.data.table import Table
from satcausal.regression.scaling import group_means

SERIAL_NOTE = (
    "Neighbouring rows resemble each other. Give lags if they are in time order, subject if they come in "
    "groups, or lags=0 if the order means nothing."
)
WEAKEST = 0.1  # two columns with a lesser autocorrelation lose under 2% of their rows' worth
WEAKEST_CYCLE = 0.3  # in a cycle of four rows, neighbours are unrelated, but rows two apart are opposed
FEWEST_ROWS = 20
SCREENED_ROWS = 4000  # enough to see the weakest autocorrelation that matters
FEWEST_STEPS = 8  # so many steps in one direction, and none back, are no chance
MOST_GROUPS = 32  # a sort column with more values is taken as a measurement, or a date
ROWS_PER_KNOT, MOST_KNOTS = 40, 12  # stiff enough that a curve in the date cannot follow a real series


def is_serial(table: Table, left_out: Callable[[], Sequence[Floats]]) -> bool:
    """`left_out` gives the source's other columns, as the table may have been sorted by one of them.

    False links need two sources of resemblance. So one is allowed for: the columns that the rows are sorted
    by or, with none, the column that changes most slowly. Environments are such a source themselves.
    """
    if table.values is None or table.rows < FEWEST_ROWS:
        return False
    in_blocks = len(table.environments) > 1
    if table.subjects is None and _slow_columns(table.values) + in_blocks < 2:
        return False
    groups = table.environment_of_row
    if table.subjects is not None:
        groups = groups * table.rows + table.subjects
    order = np.argsort(groups, kind="stable")
    points = standard_ranks(table, range(len(table.names)))[order].astype(np.float64)
    others = [standard_rank(column)[order] for column in left_out() if not _counts_the_rows(column)]
    starts = np.append(True, np.diff(groups[order]) != 0)  # where a run of rows that belong together begins
    key, has_sort = None, False
    for column in _sort_columns([*points.T, *others], starts):
        has_sort = True
        if len(np.unique(column)) > MOST_GROUPS:
            key = column
            break
        starts[1:] |= np.diff(column) != 0
    run = starts.cumsum() - 1
    points = _less_run_means(points, run)
    if not has_sort and not in_blocks:
        key = points[:, np.abs(_autocorrelations(points, starts)).argmax()].copy()
    left = points if key is None else _less_curve(points, key, run)
    informative = (left**2).mean(axis=0) > 1e-3
    memory = _autocorrelations(left[:, informative], starts)
    # Removing the means of short runs makes neighbours differ, so that is no sign of a series there.
    has_long_runs = starts.sum() * ROWS_PER_KNOT <= table.rows
    memory = np.abs(memory) if has_long_runs else memory
    chance = _beyond_chance(int((~starts).sum()), len(memory), 3.5)
    if (memory > chance).any():
        return True
    opposed = -_autocorrelations(points, starts, 2) > max(chance, WEAKEST_CYCLE)
    return bool(has_long_runs and opposed.sum() + in_blocks > 1)


def _beyond_chance(rows: int, columns: int, errors: float) -> float:
    return max(WEAKEST, np.sqrt((errors**2 + 2 * np.log(max(columns, 1))) / max(rows, 1)))


def _slow_columns(values: Floats) -> int:
    """A quick screen, that clean tables fail: the columns that cross their mean unusually seldom or often."""
    start = max(len(values) - SCREENED_ROWS, 0) // 2
    window = values[start : start + SCREENED_ROWS]
    means = window.mean(axis=0)
    if np.isnan(means).any():
        means = np.nansum(window, axis=0) / np.maximum((~np.isnan(window)).sum(axis=0), 1)
    above = (window > means).T
    share = np.count_nonzero(above, axis=1) / len(window)
    crossings = np.count_nonzero(above[:, 1:] != above[:, :-1], axis=1) / (len(window) - 1)
    expected = 2 * share * (1 - share)
    memory = np.abs(crossings - expected) / np.maximum(expected, 1e-9)
    slow = memory > _beyond_chance(len(window), len(memory), 1.5) / 1.5
    two_apart = np.count_nonzero(above[:, 2:] != above[:, :-2], axis=1) / (len(window) - 2)
    slow |= two_apart > expected * (1 + WEAKEST_CYCLE / 1.5)
    # A column that stands still in the window may be the slowest of all, or have one wild value.
    return int((slow | (np.minimum(share, 1 - share) * len(window) < 3)).sum())


def _counts_the_rows(column: Floats) -> bool:
    steps = np.diff(column)
    return bool((steps == steps[0]).all())


def _sort_columns(columns: list[Floats], starts: NDArray[np.bool_]) -> Iterator[Floats]:
    """The columns that only rise, or only fall, within each run. The caller splits the runs as it goes."""
    remaining = dict(enumerate(columns))
    while True:
        steps = {at: np.diff(column)[~starts[1:]] for at, column in remaining.items()}
        counts = {at: np.count_nonzero(own) for at, own in steps.items()}
        one_way = [at for at, own in steps.items() if counts[at] and ((own >= 0).all() or (own <= 0).all())]
        # A single step is chance only where the column holds few of its rarer value.
        plain = [at for at in one_way if _rarer_count(remaining[at]) >= FEWEST_STEPS]
        if not plain:
            return
        yield remaining.pop(min(plain, key=counts.__getitem__))


def _rarer_count(column: Floats) -> int:
    return int(np.count_nonzero(column != np.median(column)))


def _less_run_means(points: Floats, run: NDArray[np.intp]) -> Floats:
    return points - group_means(points, run)


def _less_curve(points: Floats, key: Floats, run: NDArray[np.intp]) -> Floats:
    """What a piecewise linear curve in the key leaves. Each of a few long runs has its own curve."""
    apart = (run[-1] + 1) <= min(MOST_GROUPS, len(run) / ROWS_PER_KNOT / 2)
    left = points.copy()
    for rows in np.split(np.arange(len(run)), np.flatnonzero(np.diff(run)) + 1) if apart else [slice(None)]:
        own = key[rows]
        knots = np.unique(
            np.quantile(own, np.linspace(0, 1, np.clip(len(own) // ROWS_PER_KNOT, 2, MOST_KNOTS)))
        )
        hats = np.array([np.interp(own, knots, unit) for unit in np.eye(len(knots))]).T
        hats = hats if apart else _less_run_means(hats, run)
        left[rows] -= hats @ np.linalg.lstsq(hats.T @ hats, hats.T @ points[rows])[0]
    return left


def _autocorrelations(points: Floats, starts: NDArray[np.bool_], lag: int = 1) -> Floats:
    """Per column, between neighbours in one run. Scaled so that rare values cannot inflate it by chance."""
    run = starts.cumsum()
    products = (points[lag:] * points[:-lag])[run[lag:] == run[:-lag]]
    spread = np.maximum(
        (points**2).mean(axis=0) * len(products), np.sqrt((products**2).sum(axis=0) * len(products))
    )
    return products.sum(axis=0) / np.maximum(spread, 1e-12)
