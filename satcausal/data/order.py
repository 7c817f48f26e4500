"""Test whether the rows are a time series, or independent rows that may have been sorted.

Sorting and blocks make near rows alike, but an adjacent row no more so than one a few places away. In a
series the adjacent row is the more alike. This difference is called memory here. It links independent columns
only if it has two separate sources.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from satcausal.arrays import Flags, Floats, Indices
from satcausal.data.clocks import is_time_title
from satcausal.data.ranks import standard_rank
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.regression.least_squares import correlations_of, residuals
from satcausal.regression.scaling import standardised

SERIAL_NOTE = (
    "Neighbouring rows resemble each other. Give lags if they are in time order, subject if they come in "
    "groups, or lags=0 if the order means nothing."
)
STANDARD_ERRORS = 2.5  # chance seldom passes so many
# Memory is on the scale of an autocorrelation. Two `STRONG` sources raise the variance of a correlation by
# a third; public surveys and registries, listed by household or site, stay just below that. `FAINT` memory
# matters only if every column has it.
STRONG, FAINT = 0.4, 0.15
FAR = 8  # rows so far apart are past most of a series' memory, and still within one block
SCREENED_ROWS = 4000  # enough to see the faintest memory that matters
MOST_COMPARED, ROWS_PER_SOURCE = 30, 10  # more columns would be slow, or find memory by chance
MOST_WAVES = 12  # as many as a monthly pattern has; more can imitate blocks
STEPS_TRIED = 20  # step sizes of a random walk; its likelihood hardly changes between so many
RIDGE = 1e-6  # a smaller share of a column's variance is rounding error


def is_serial(table: Table, left_out: Iterable[Floats]) -> bool:
    """Whether the rows are a series. They may be sorted by one of the source's `left_out` columns.

    Raises `InputError` if the rows may as well be a series as a sorted table.
    """
    assert table.values is not None
    groups = table.series
    rows = _without_repeats(table.values, groups)
    sources = 1 if len(table.environments) > 1 else 2  # the environments count as one source
    suspects = _autocorrelated_columns(table.values, rows)
    if len(suspects) < sources:
        return False
    columns = [*(table.values[rows, at] for at in suspects), *(column[rows] for column in left_out)]
    # Values that went missing after the sort lie scattered through the blocks of their column.
    filled = (pd.Series(each).ffill().to_numpy() for each in columns if np.isnan(each).any())
    columns += [each for each in filled if _changes(each).sum() ** 2 <= len(each)]
    starts = np.append(True, np.diff(groups[rows]) != 0)
    keys, blocks, is_sorted = _sort_keys(columns, starts)
    points = np.array([standard_rank(column) for column in columns]).T
    # A column that repeats exactly is a factor of a design, whose replicates the table does not number.
    keys += [
        at for at in range(min(len(suspects), MOST_COMPARED)) if at not in keys and _is_periodic(columns[at])
    ]
    free = [at for at in range(len(suspects)) if at not in keys]
    free = _distinct(points, free)[: min(MOST_COMPARED, max(len(rows) // ROWS_PER_SOURCE, 2))]
    if len(free) < sources:
        return False
    left = residuals(points[:, free], np.hstack([points[:, keys] ** power for power in range(4)]))
    left[np.isnan([columns[at] for at in free]).T] = np.nan
    memory = _memory(left, blocks, cycles=len(rows) == table.rows)  # to drop repeats makes rows alternate
    is_everywhere = len(suspects) == len(table.names) - len(table.constant) and not keys
    if is_sorted and not any(is_time_title(table.names[suspects[at]]) for at in keys if at < len(suspects)):
        # Sorting a file breaks its earlier blocks into short runs, which look like memory in a few columns.
        sources = max(sources, min(len(table.names) - len(keys), MOST_COMPARED) // 2)
    if np.count_nonzero(memory > STRONG) >= sources or (is_everywhere and memory[-1] > FAINT):
        return True
    is_continuous = [table.levels[suspects[at]] is None for at in free]
    if not is_sorted and not starts[1:].any() and _drift_together(left, is_continuous, len(table.names)):
        raise InputError(
            "Several columns drift or cycle together from row to row, and the rows cannot tell why. If they "
            "are in time order, give lags, such as lags=1 (--lags 1). If they are independent, and were only "
            "sorted by something outside the table, give lags=0 (--lags 0)."
        )
    return False


def _is_periodic(column: Floats) -> bool:
    """Whether one pattern repeats throughout, but for a few rows."""
    later = column[len(column) // 3 :]
    later = later[np.isnan(later).argmin() :]
    periods = 1 + np.flatnonzero((later[1:] == later[0]) & (later[:-1] != later[0]))
    periods = periods[periods <= len(column) / 3]
    slips = (np.sum(np.abs(column[step:] - column[:-step]) > 0) for step in periods[:FAR])
    changes = np.sum(np.abs(np.diff(column)) > 0)
    return any(count**2 < changes for count in slips)


def _distinct(points: Floats, columns: list[int]) -> list[int]:
    """Keep one of each set of columns whose ranks agree up to their direction, as they are one source."""
    return list({(points[:, at] ** 2).tobytes(): at for at in columns}.values())


def _without_repeats(values: Floats, groups: Indices) -> Indices:
    """The rows group by group, less those that repeat the row before, as in a table expanded from counts."""
    rows = np.argsort(groups, kind="stable")
    repeats = np.arange(1, len(rows))
    for column in values.T:
        now, before = column[rows[repeats]], column[rows[repeats - 1]]
        repeats = repeats[(now == before) | (np.isnan(now) & np.isnan(before))]
        if not len(repeats):
            break
    return np.delete(rows, repeats)


def _autocorrelated_columns(values: Floats, rows: Indices) -> list[int]:
    """List the columns whose sign about the median is autocorrelated, the strongest first."""
    if len(rows) < 2 * FAR:
        return []
    places = np.linspace(0, len(rows) - 3, min(len(rows) - 2, SCREENED_ROWS)).astype(np.intp)
    first = values[rows[places]]
    ranked = np.sort(first, axis=0)
    median = ranked[(~np.isnan(first)).sum(axis=0) // 2, np.arange(values.shape[1])]

    def sides(some: Floats) -> Floats:
        signs = (some > median).astype(np.float32) - (some < median)
        return signs - signs.mean(axis=0)

    own = sides(first)
    products = [np.einsum("rc,rc->c", own, sides(values[rows[places + lag]])) for lag in (1, 2)]
    memory = np.abs(products).max(axis=0) / np.maximum(np.einsum("rc,rc->c", own, own), 1)
    order = np.argsort(-memory)
    return list(order[memory[order] > max(STANDARD_ERRORS / np.sqrt(len(places)), FAINT / 2)].tolist())


def _sort_keys(columns: list[Floats], starts: Flags) -> tuple[list[int], Flags, bool]:
    """Find the columns that the rows are sorted by, each within the runs of those before it.

    Also return where each block starts, down to the last key that leaves blocks of a few rows, and whether
    any key is exact. One key may instead just change seldom, as in files that were sorted and then joined.
    """
    keys: list[int] = []
    blocks, is_sorted, may_be_loose = starts, False, True
    while True:
        splits = {at: starts | _changes(column) for at, column in enumerate(columns) if at not in keys}
        finer = sorted(
            (at for at in splits if splits[at].sum() > starts.sum()), key=lambda at: splits[at].sum()
        )
        key = next((at for at in finer if _is_arranged(columns[at], starts, splits[at])), None)
        is_sorted |= key is not None
        if key is None and may_be_loose and finer and splits[finer[0]].sum() ** 2 <= len(starts):
            key, may_be_loose = finer[0], False
        if key is None:
            return keys, blocks, is_sorted
        keys.append(key)
        starts = splits[key]
        blocks = starts if _has_blocks(starts) else blocks


def _changes(column: Floats) -> Flags:
    filled = np.nan_to_num(column, nan=np.inf)
    return np.append(True, filled[1:] != filled[:-1])


def _has_blocks(starts: Flags) -> bool:
    """Whether runs hold three rows on average, the fewest that have both near and far pairs."""
    return bool(3 * starts.sum() <= len(starts))


def _is_arranged(column: Floats, starts: Flags, splits: Flags) -> bool:
    """Whether within each run the column only rises, only falls, or keeps equal values together."""
    run, seen = starts.cumsum(), ~np.isnan(column)
    steps = np.diff(column[seen])[np.diff(run[seen]) == 0]
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    if not _has_blocks(splits):
        return False
    return len(np.unique(run[splits] + 1j * np.nan_to_num(column[splits], nan=1e300))) == int(splits.sum())


def _memory(points: Floats, starts: Flags, *, cycles: bool) -> Floats:
    """Return how much more or less alike adjacent rows are than far ones, by source, the strongest first.

    The sources are the maximum autocorrelation factors of Switzer and Green (1984), within blocks.
    """
    block = starts.cumsum()
    farthest = int(np.clip(len(block) // block[-1] // 2, 2, FAR))

    rows = np.flatnonzero(block[farthest:] == block[:-farthest])
    if not len(rows):
        return np.zeros(points.shape[1])

    def steps(lags: Iterable[int]) -> Floats:
        found = np.vstack([points[rows + lag] - points[rows] for lag in lags])
        return np.asarray(np.nan_to_num(found) / np.sqrt((~np.isnan(found)).mean(axis=0).clip(min=RIDGE)))

    near, far = steps([1]), steps(range(farthest // 2 + 1, farthest + 1))
    if not cycles:
        return -np.sort(-_contrast(near, far).clip(min=0))
    # In a cycle of four rows neighbours are unrelated, but rows two apart are opposed.
    contrasts = np.abs([_contrast(*pair) for pair in combinations([near, steps([2]), far], 2)])
    return np.asarray(-np.sort(-contrasts).min(axis=0))


def _contrast(near: Floats, far: Floats) -> Floats:
    """Compare the variances of near and far steps along each factor. A difference within chance gives 0."""
    ridge = RIDGE * np.eye(near.shape[1])  # for columns that the blocks determine
    whitening = np.linalg.inv(np.linalg.cholesky(far.T @ far / len(far) + ridge))
    ratios, factors = np.linalg.eigh(whitening @ (near.T @ near / len(near) + ridge) @ whitening.T)
    # A factor that moves in few rows, as rare values do, has a ratio that is far from sure.
    squares = (far @ whitening.T @ factors) ** 2
    variance = len(ratios) * ((squares**2).mean(axis=0) / 3).clip(min=1) * (1 / len(near) + 1 / len(far))
    is_clear = np.log(ratios.clip(min=RIDGE)) ** 2 > STANDARD_ERRORS**2 * variance
    return np.asarray((1 - ratios) * is_clear)


def _drift_together(points: Floats, is_continuous: list[bool], width: int) -> bool:
    """Whether two columns follow cycles, or are random walks correlated in levels but not in steps.

    A link between independent rows would show in the steps too. Only continuous columns can be random walks.
    """
    penalty = 2 * np.log(len(points) * width)  # for a term chosen among as many as the cells
    standard = standardised(points)
    alone = [_fits_of_blocks(column[:, None], penalty)[0] for column in standard.T]
    needed = np.maximum(alone, _fits_of_blocks(standard, penalty)).clip(min=max(penalty, FAINT * len(points)))
    by_waves, by_walk = needed < np.array([_fits_of_drift(column, penalty) for column in points.T]).T
    if by_waves.sum() > 1:
        return True
    points = points[:, by_walk & is_continuous]
    whole, steps = (np.abs(correlations_of(each)) for each in (points, np.diff(points, axis=0)))
    chance = STANDARD_ERRORS / np.sqrt(len(points))
    return bool(((whole - steps > max(chance, FAINT)) & (steps < chance)).any())


def _deviance(explained: Floats, rows: int) -> Floats:
    """How much a fit that explains this sum of squares lowers the deviance of a standardised column."""
    return np.asarray(-rows * np.log(np.maximum(1 - explained / rows, RIDGE)))


def _fits_of_drift(column: Floats, penalty: float) -> tuple[float, float]:
    """Return the gains in deviance of a few waves, less their penalty, and of a random walk.

    The cosine transform makes the likelihood of a random walk plus noise a sum over frequencies.
    """
    from scipy.fft import dct  # slow to import, and most tables never come here

    column = column[~np.isnan(column)]
    if (rows := len(column)) < 2 * FAR or column.var() < RIDGE:
        return 0.0, 0.0
    power = dct(column / column.std(), norm="ortho")[1:] ** 2
    waves = np.sort(power[power > penalty])[-MOST_WAVES:]
    wandering = 1 / (2 * np.sin(np.pi * np.arange(1, rows) / (2 * rows))) ** 2
    spectra = (1 + step * wandering for step in np.geomspace(1 / rows**2, 1, STEPS_TRIED))
    by_walk = max(-rows * np.log((power / each).sum() / rows) - np.log(each).sum() for each in spectra)
    return float(_deviance(waves.sum(), rows)) - penalty * len(waves), by_walk


def _fits_of_blocks(points: Floats, penalty: float) -> Floats:
    """Return each column's penalised gain in deviance from shared change points (binary segmentation)."""
    rows, columns = points.shape
    each = penalty / 2 * (1 + 1 / columns)  # half for the column's own mean, and half shared for the place
    explained, cuts, parts = np.zeros(columns), np.zeros(columns), [points]
    while parts:
        part = parts.pop()
        before = np.arange(1, len(part))[:, None]
        gains = (
            (part - part.mean(axis=0)).cumsum(axis=0)[:-1] ** 2 * len(part) / (before * (len(part) - before))
        )
        worth = (gains - penalty / 2).clip(min=0).sum(axis=1)
        if worth.max(initial=0) > penalty / 2:
            explained, cuts = explained + gains[worth.argmax()], cuts + 1
            parts += np.split(part, [worth.argmax() + 1])
    return np.asarray(_deviance(explained, rows) - each * cuts)
