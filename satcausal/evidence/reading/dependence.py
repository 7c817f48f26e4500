"""Find the effective sample size of each pair of columns, where the rows are not independent."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from satcausal.arrays import Floats
from satcausal.data.subjects import differ_beyond_the_past
from satcausal.data.table import Table
from satcausal.evidence.reading.columns import Features, precision_of
from satcausal.evidence.reading.costs import BY_CHANCE, chance_correlation
from satcausal.evidence.reading.panels import without_panel_bias
from satcausal.regression.least_squares import fitted
from satcausal.regression.scaling import centred, group_means, standardised

MOSTLY_SINGLE = 2 / 3  # with more subjects a row, comparing within subjects would waste most rows
HARDLY_SERIAL = (
    0.6  # with this effective share of the rows, thinning would cost more power than it saves errors
)
WORST_PAIRS = 0.1  # the quantile that sets the thinning: low, but safe from one odd pair
FEWEST_THINNED = 20  # thinning keeps so many rows, as no model can be fitted to fewer
ROWS_PER_KEY = 10  # a fit on the sorted columns needs so many effective rows for each coefficient
CYCLE_TROUGH = 0.3  # a series with no cycle seldom has an autocorrelation so far below zero
FAINT_MEMORY = 0.02  # sums of autocorrelations stop at this value, beyond which they add only noise


def _autocorrelations(values: Floats) -> Floats:
    """`[lag - 1, column]`, up to a third of the rows."""
    rows = len(values)
    size = fft.next_fast_len(rows + rows // 3, real=True)
    products = fft.irfft(np.abs(fft.rfft(values, size, axis=0)) ** 2, size, axis=0)[: rows // 3 + 1]
    return products[1:] / np.where(products[0] > 0, products[0], 1)


def _until_faded(memory: Floats) -> Floats:
    # An alternating series keeps its memory in the even lags.
    lasting = np.maximum(memory, np.roll(memory, -1, axis=0)) > FAINT_MEMORY
    return memory * np.logical_and.accumulate(lasting, axis=0)


def share_of_a_mean(values: Floats) -> Floats:
    """Return the effective sample size of each column's mean, as a share of the rows."""
    return 1 / np.maximum(1 + 2 * _until_faded(_autocorrelations(centred(values))).sum(axis=0), 1)


def _is_sorted(column: Floats) -> bool:
    """Whether it only rises or only falls, or marks one category whose rows stand together."""
    steps = np.diff(column[~np.isnan(column)])
    steps = steps[steps != 0]
    return len(steps) > 0 and (len(steps) == 2 or bool((steps > 0).all() or (steps < 0).all()))


def _given_the_sort(values: Floats, points: Floats) -> Floats:
    """Regress out the columns that the rows are sorted by, whose effect is not autocorrelation.

    A column whose residuals are still autocorrelated is left as it is, since it may be a real series.
    """
    keys = np.array([_is_sorted(column) for column in values.T])
    if not keys.any():
        return points
    left = np.where(np.isnan(values), 0, points - fitted(points, points[:, keys]))
    settled = share_of_a_mean(left) * len(left) >= ROWS_PER_KEY * (keys.sum() + 1)
    return np.where(settled & ~keys, left, points)


def serial_share(values: Floats) -> Floats:
    """Return each pair's effective sample size as a share of the rows, by Bartlett's (1935) formula.

    A pair that is plainly linked is judged on its residuals given the other columns, as its link will be.
    """
    points = standardised(values)
    rows, size = points.shape
    correlations = points.T @ points / rows

    def share(series: Floats) -> Floats:
        every = _autocorrelations(series)
        memory = _until_faded(every)
        # The memory of a cycle passes through zero and comes back.
        cycles = every * (every.min(axis=0, initial=0) < -max(CYCLE_TROUGH, 4 / np.sqrt(rows)))
        return 1 / (1 + 2 * np.maximum(memory.T @ memory, cycles.T @ cycles).clip(min=0))

    alone = share(_given_the_sort(values, points))
    linked = np.arctanh(np.minimum(np.abs(correlations), 1 - 1e-9)) * np.sqrt(np.maximum(alone * rows - 3, 0))
    plain = linked > np.arctanh(chance_correlation(rows, size**2)) * np.sqrt(rows)
    return np.where(plain, np.maximum(alone, share(points @ precision_of(correlations, rows))), alone)


def independent_step(table: Table) -> int:
    """How far apart rows must lie to be about independent; 1 if neighbours are."""
    if not table.serial or table.values is None or len(table.names) < 2:
        return 1
    batch_centred = table.values - group_means(table.values, table.environment_of_row)
    share = float(np.quantile(serial_share(batch_centred)[np.triu_indices(len(table.names), 1)], WORST_PAIRS))
    return 1 if share > HARDLY_SERIAL else max(min(round(2 / share) - 1, table.rows // FEWEST_THINNED), 1)


def thinned(table: Table, method: str) -> Table:
    """Keep rows of a series that lie far apart, for a model that cannot lower its effective sample size."""
    if (step := independent_step(table)) == 1:
        return table
    kept = table.with_rows(np.arange(0, table.rows, step))
    note = f"{method} needs independent rows, and so used one row in {step}."
    return replace(kept, serial=False, notes=(*table.notes, note))


def within_subjects(table: Table, features: Features) -> tuple[Floats, Floats | float]:
    """Centre the features within subjects. Also return each pair's effective share of the rows.

    The part of a subject's mean that fixed columns such as sex or arm explain is kept. It is scaled to be as
    precise as the differences within subjects.
    """
    subjects = table.subjects
    assert subjects is not None
    sizes, rows = np.bincount(subjects), table.rows
    typical = float(sizes @ sizes) / rows  # the size of a row's subject, on average
    points, missing = standardised(features.values), np.isnan(features.values)
    past = np.isin(features.owner, list(table.past))
    if past.any() and not differ_beyond_the_past(points, past, subjects, BY_CHANCE):
        share = np.ones((len(past),) * 2)
        fixed = _is_fixed(points, missing, subjects)
        share[np.ix_(fixed, fixed)] = 1 / typical
        return features.values, share
    if len(sizes) > MOSTLY_SINGLE * rows:
        return features.values, 1 / typical
    fixed = _is_fixed(points, missing, subjects)
    means = group_means(np.where(missing, np.nan, points), subjects)
    values = np.where(missing, 0, points - means)
    share = np.full((len(fixed),) * 2, 1 - len(sizes) / rows)
    if past.any() and table.ticks is not None:
        values[:, ~fixed], left = without_panel_bias(
            values[:, ~fixed], points[:, ~fixed], past[~fixed], table
        )
        share *= left
    if fixed.any():
        traits = centred(means[:, fixed])
        explained = fitted(means[:, ~fixed], traits)
        spare = max(1 - (np.linalg.matrix_rank(traits) + 3) * typical / rows, 1 / rows)
        noise = typical * ((means[:, ~fixed] - explained) ** 2).mean(axis=0) / spare
        precision = values[:, ~fixed].var(axis=0) / np.maximum(noise, 1e-12)
        weight = min(float(np.median(precision)), 1.0) if len(precision) else 1.0
        values[:, ~fixed] += np.sqrt(weight) * explained
        values[:, fixed] = means[:, fixed]
        share[np.ix_(fixed, ~fixed)] = np.minimum(precision / weight, 1)
        share[np.ix_(~fixed, fixed)] = share[np.ix_(fixed, ~fixed)].T
        share[np.ix_(fixed, fixed)] = 1 / typical
    values[missing] = np.nan
    return values, share


def _is_fixed(points: Floats, missing: NDArray[np.bool_], subjects: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Per feature, whether it never varies within a subject."""
    values = np.where(missing, np.nan, points)
    return np.nan_to_num(np.fmax.reduce(np.abs(values - group_means(values, subjects)))) < 1e-9
