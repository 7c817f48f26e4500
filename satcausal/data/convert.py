"""For methods that need one type of column, or complete or independent rows: convert soundly, or refuse."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from satcausal.data.collinearity import refuse_collinear
from satcausal.data.columns import MAX_LEVELS, Column, as_numbers, categorical, few_values, is_constant
from satcausal.data.missing import MAX_SHARE_DROPPED, describe_missing_values
from satcausal.data.options import listed
from satcausal.data.subjects import differ_beyond_the_past, within_contrasts
from satcausal.data.table import Table, constant_note
from satcausal.data.time_terms import TimeTerms
from satcausal.data.trends import detrended
from satcausal.errors import InputError
from satcausal.regression.scaling import centred, group_means

MAX_CODES = MAX_LEVELS // 10  # a column with more distinct whole numbers is a count or continuous
SUBJECTS_DIFFER = 0.01  # the level at which a test finds that the subjects differ in their means
NO_VARIATION = 1e-9  # of a column's standard deviation; smaller differences are rounding error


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
    """The table with numeric categories as their numbers, and ordered or two-valued text as 0, 1, ..."""
    changed = {}
    for at, levels in enumerate(table.levels):
        if levels is not None:
            numbers = as_numbers(levels)
            reordered = at in table.ordinal and len(set(np.sign(np.diff(numbers)))) > 1
            if reordered or not np.isfinite(numbers).all():
                if len(levels) > 2 and at not in table.ordinal:
                    raise InputError(
                        f"{method} needs numbers, and column {table.names[at]!r} holds the categories "
                        f"{listed(levels, 4)}. Exclude it, or choose a method for categorical or mixed data."
                    )
                numbers = np.arange(len(levels), dtype=np.float64)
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
        values[:, at], levels[at] = column.values, column.levels
    names = [table.names[at] for at in changed if at not in table.constant]
    notes = (*table.notes, f"{note}: {listed(names)}.") if names else table.notes
    ordinal = frozenset(at for at in table.ordinal if levels[at] is not None)
    return replace(table, values=values, levels=tuple(levels), ordinal=ordinal, notes=notes)


def complete_rows(table: Table, method: str) -> Table:
    """The table less its incomplete rows. Losing over a tenth of them is for the user to choose."""
    if table.values is None or not np.isnan(table.values.min()):
        return table
    if unmeasured := sorted({at for each in table.environments for at in each.unmeasured}):
        lacking = listed(table.names[at] for at in unmeasured)
        raise InputError(
            f"{method} needs complete rows, and some tables lack {lacking}. "
            "Leave those columns out, or use discover."
        )
    absent = np.isnan(table.values)
    rows = np.flatnonzero(~absent.any(axis=1))
    counts = dict(zip(table.names, absent.sum(axis=0).tolist(), strict=True))
    missing = describe_missing_values(counts, table.rows - len(rows), table.rows)
    found = f"{method} needs complete rows, and {missing}"
    if table.rows - len(rows) > MAX_SHARE_DROPPED * table.rows:
        raise InputError(
            f"{found} Choose missing='complete' to drop those rows, exclude those columns, or use learn or "
            "discover with the default score or test, which keep every row."
        )
    return _refreshed(
        _with_every_environment(table, rows, found), f"{method} used the {len(rows):,} complete rows."
    )


def independent_rows(table: Table, method: str, *, linear: bool = True) -> Table:
    """The table with its repeated measures made into uncorrelated rows, which only a `linear` method can use.

    With lags, a row's own past stands for what it shares with its neighbours, unless the subjects differ.
    """
    if table.time_terms:
        table = _without_time(table, method)
    if table.subjects is None or (table.past and _subjects_are_alike(table)):
        return table
    remedy = "Use learn or discover with the default score or test, which allow for subject."
    if not linear:
        raise InputError(f"{method} needs independent rows, and subject says that they are not. {remedy}")
    varying = [at for at in range(len(table.names)) if at not in table.constant]
    if categories := [table.names[at] for at in varying if table.levels[at] is not None]:
        raise InputError(
            f"{method} can allow for subject only among continuous columns, unlike {listed(categories)}. "
            f"{remedy}"
        )
    table = complete_rows(table, method)
    assert table.values is not None and table.subjects is not None
    # Comparing within a series of T rows biases its memory by about 1 / T. That must stay within the noise.
    if table.past and table.rows / (table.subjects.max() + 1) < np.sqrt(table.rows) / 2:
        raise InputError(f"{method} cannot tell the levels of such short series from their memory. {remedy}")
    contrasts, rows = within_contrasts(table.values, table.series)
    compared = _with_every_environment(table, rows, f"{method} compares rows of one subject and environment.")
    flat = np.abs(contrasts).max(axis=0) <= NO_VARIATION * table.values.std(axis=0)
    if fixed := [table.names[at] for at in np.flatnonzero(flat) if at not in table.constant]:
        raise InputError(
            f"{method} compares the rows of each subject, which never differ in {listed(fixed)}. {remedy}"
        )
    values = np.asfortranarray(centred(contrasts) + table.values.mean(axis=0))  # for intercepts
    values[:, list(table.constant)] = table.values[0, list(table.constant)]
    note = (
        f"{method} used the {len(rows):,} contrasts within subjects, free of whatever a subject's rows share."
    )
    compared = replace(compared, values=values, subjects=None, serial=False, notes=(*table.notes, note))
    refuse_collinear(compared)
    return compared


def _without_time(table: Table, method: str) -> Table:
    """Detrend the continuous columns. One categorical column may keep its trend: a false link takes two."""
    categories = [table.names[at] for at in table.lags_of if table.levels[at]]
    if len(categories) > 1:
        raise InputError(
            f"{method} can allow for {table.time_terms} only among continuous columns, unlike "
            f"{listed(categories)}. Use the default score or test, or give trends='keep'."
        )
    return replace(table, values=detrended(table), time_terms=TimeTerms())


def _subjects_are_alike(table: Table) -> bool:
    assert table.values is not None and table.subjects is not None
    points = centred(table.values)
    within = points - group_means(points, table.subjects)
    varying = np.abs(within).max(axis=0) > NO_VARIATION * points.std(axis=0)
    past = np.isin(np.arange(len(table.names)), list(table.past))
    if not (varying & ~past).any():
        return True
    given = past | ~varying  # such as sex, which may explain how the subjects differ
    return not differ_beyond_the_past(points, given, table.subjects, SUBJECTS_DIFFER)


def _with_every_environment(table: Table, rows: NDArray[np.intp], reason: str) -> Table:
    """Keep these rows, or refuse with the `reason` if that would empty an environment."""
    kept = table.with_rows(rows)
    left = {each.name for each in kept.environments}
    if len(rows) < 2 or len(left) < len(table.environments):
        emptied = listed(each.name for each in table.environments if each.name not in left) or "the table"
        raise InputError(
            f"{reason} That leaves too little of {emptied}. "
            "Use learn or discover with the default score or test."
        )
    return kept


def _refreshed(table: Table, note: str) -> Table:
    """Update the levels and the constant columns of a new table that has lost rows."""
    assert table.values is not None
    levels = list(table.levels)
    for at, column in enumerate(table.values.T):
        if levels[at] is not None:
            column[:], levels[at], _ = categorical(Column(column, levels[at]))
    constant = frozenset(at for at, column in enumerate(table.values.T) if is_constant(column))
    notes = (
        *table.notes,
        note,
        *constant_note([table.names[at] for at in sorted(constant - table.constant)]),
    )
    return replace(table, levels=tuple(levels), constant=constant, notes=notes)
