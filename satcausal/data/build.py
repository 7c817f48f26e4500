"""Turn DataFrames of rows into a checked `Table`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from satcausal.arrays import Floats
from satcausal.data import columns as typed
from satcausal.data.clocks import Clock, holds_dates, read_clock
from satcausal.data.collinearity import refuse_collinear
from satcausal.data.columns import Column, Declared
from satcausal.data.copies import refuse_near_copies, relabelled_copies
from satcausal.data.derived import refuse_derived
from satcausal.data.environments import Design, environments, read_design
from satcausal.data.frequencies import repeated_rows
from satcausal.data.identifiers import identifiers, row_numbers
from satcausal.data.lags import with_lags
from satcausal.data.missing import MAX_SHARE_DROPPED, usable_rows
from satcausal.data.names import (
    chosen_columns,
    declared_types,
    missing_codes,
    require_names,
    typed_by_name,
    wanted_columns,
    with_text_names,
)
from satcausal.data.options import MOST_NAMED, TableOptions, as_list, as_names, label, listed
from satcausal.data.order import SERIAL_NOTE, is_serial
from satcausal.data.ordinal import FEWEST_ORDINAL_LEVELS, contradicted
from satcausal.data.remarks import refuse_remarks, refuse_totals_row
from satcausal.data.remedies import STRAY_ROWS, Problem, refusing_once
from satcausal.data.repeats import refuse_copied_rows, refuse_counted_rows
from satcausal.data.sentinels import refuse_sentinels
from satcausal.data.subjects import read_subjects, repeated_measures
from satcausal.data.table import Table, constant_note
from satcausal.data.trends import with_time_terms
from satcausal.errors import InputError, require_known

# Each problem costs one more pass over the table, so a refusal stops after this many cells in all.
CELLS_PER_REFUSAL = 100_000_000
FEWEST_PROBLEMS, MOST_PROBLEMS = 10, 200  # a refusal may list so many, however large or small the table


def table_from_frames(parts: Mapping[str, pd.DataFrame], options: TableOptions) -> Table:
    """Check and type the rows of one frame, or of several that are each an environment."""
    parts = {name: with_text_names(part) for name, part in parts.items()}
    cells = sum(part.size for part in parts.values())

    def load(tried: Any) -> Table:
        return _checked_table(_without_rows(parts, tried.get(STRAY_ROWS, ())), tried)

    most = int(np.clip(CELLS_PER_REFUSAL // cells, FEWEST_PROBLEMS, MOST_PROBLEMS))
    return refusing_once(load, options, most)


def _without_rows(parts: Mapping[str, pd.DataFrame], stray: Sequence[int]) -> Mapping[str, pd.DataFrame]:
    """Remove these rows, one after another, so that each position counts only the rows still left."""
    if not stray:
        return parts
    ends = np.cumsum([len(part) for part in parts.values()])
    rows = np.arange(ends[-1])
    for position in stray:
        rows = np.delete(rows, position)
    kept = np.split(np.isin(np.arange(ends[-1]), rows), ends[:-1])
    return {name: part[own] for (name, part), own in zip(parts.items(), kept, strict=True)}


def _checked_table(parts: Mapping[str, pd.DataFrame], options: TableOptions) -> Table:
    notes = [note for part in parts.values() for note in part.attrs.get("notes", ())]
    source = pd.concat(parts.values(), ignore_index=True) if len(parts) > 1 else next(iter(parts.values()))
    dated, clock = _dates(parts, options, notes)
    design = read_design(source, parts, options)._replace(ticks=clock and clock.ticks)
    declared = declared_types(as_list(source.columns), options)
    columns, design = _samples(source, dated, design, declared, options, notes)
    origin: dict[str, str] = {}  # of each lag, the column that it repeats
    lags = options.get("lags")
    if lags and clock:
        columns, design, origin = with_lags(columns, design, clock.skips, int(lags), notes)
    columns, design = _without_unusable_rows(columns, design, origin, options.get("missing"), notes)
    subjects = design.subjects
    if subjects is not None:
        subjects = repeated_measures(subjects, label(options.get("subject")), notes)
    names, conditions = list(columns), list[str]()
    coded = _settle_types(columns, declared, origin)  # the numbers that were taken for categories
    constant = [name for name, column in columns.items() if typed.is_constant(column.values)]
    if options.get("transform"):
        _take_logarithms(columns, constant, notes)
    levels = tuple(column.levels for column in columns.values())
    ordinal = frozenset(at for at, column in enumerate(columns.values()) if column.ordinal)
    values = np.empty((len(design.of_row), len(names)), order="F")
    for at, name in enumerate(names):
        values[:, at] = columns.pop(name).values  # each column is freed once it has been copied
    table = Table(
        names=tuple(names),
        levels=levels,
        rows=len(values),
        values=values,
        constant=frozenset(map(names.index, constant)),
        left_out=tuple(sorted(set(as_list(source.columns)) - set(names))),
        environments=environments(design, names, options.get("intervention") == "soft", conditions),
        ordinal=ordinal,
        past=frozenset(range(len(names) - len(origin), len(names))),
        subjects=subjects,
        source_rows=design.source_rows,
        ticks=design.ticks,
        testwise=options.get("missing") == "testwise",
    )
    table = _without_copies(table, wanted_columns(options), notes)
    if lags and not options.get("trends"):
        table = with_time_terms(table, int(lags), notes)
    try:
        _refuse_misleading(table, options)
    except Problem as problem:
        if blamed := problem.remedy.get("exclude"):
            problem.remedy["exclude"] = [origin.get(name, name) for name in blamed]
        raise
    table = _with_orders(table, coded, declared, origin)
    # With `frequency`, equal rows are neighbours; as with `lags`, their order says nothing more.
    if lags is None and not options.get("frequency"):
        table = replace(table, serial=is_serial(table, _other_columns(source, table, dated)))
        notes += [SERIAL_NOTE] * table.serial
    notes += [_describe_types(table, bool(coded)), *conditions, *constant_note(constant)]
    return replace(table, notes=tuple(dict.fromkeys([*notes, *table.notes])))


def _refuse_misleading(table: Table, options: TableOptions) -> None:
    """Refuse columns that others determine, and rows that are not one sample each."""
    declared_by_name = typed_by_name(options)
    if all(options.get(key) is None for key in ("frequency", "subject")) and not options.get("lags"):
        refuse_counted_rows(table, declared_by_name)
        refuse_copied_rows(table)
    refuse_collinear(table)
    refuse_near_copies(table, declared_by_name)
    refuse_derived(table)


def _without_copies(table: Table, wanted: Collection[str], notes: list[str]) -> Table:
    """Drop copied columns, unless both are `wanted`. Among categories alone, a copy may be an effect."""
    dropped = []
    for copy, original in relabelled_copies(table).items():
        notes.append(f"Columns {original!r} and {copy!r} are copies, up to their labels.")
        if not table.is_categorical and not (copy in wanted and original in wanted):
            dropped.append(original if copy in wanted else copy)
            notes[-1] += f" Left out {dropped[-1]!r}; to leave out the other, exclude it."
    return table.without(dropped)


def _with_orders(
    table: Table, coded: Collection[str], declared: Collection[str], origin: Mapping[str, str]
) -> Table:
    """Make numeric codes ordinal, unless their order is contradicted. A lag takes its column's type."""
    assert table.values is not None
    doubted = [
        at
        for at, (name, levels) in enumerate(zip(table.names, table.levels, strict=True))
        if name not in origin and name not in declared
        if (
            name in coded and len(levels) >= FEWEST_ORDINAL_LEVELS
            if levels
            else typed.may_be_codes(table.values[:, at])
        )
    ]
    is_nominal = dict(zip((table.names[at] for at in doubted), contradicted(table, doubted), strict=True))
    levels, ordinal = list(table.levels), set(table.ordinal)
    for at, name in enumerate(table.names):
        nominal = is_nominal.get(origin.get(name, name))
        if nominal is False and levels[at]:
            ordinal.add(at)
        elif nominal and not levels[at]:
            table.values[:, at], levels[at], _ = typed.categorical(Column(table.values[:, at], None))
    return replace(table, levels=tuple(levels), ordinal=frozenset(ordinal))


def _other_columns(source: pd.DataFrame, table: Table, dated: Collection[str]) -> Iterator[Floats]:
    """Yield the left-out columns that the rows may be sorted by, other than dates and row numbers."""
    for name in table.left_out if len(source) == table.rows else ():
        if name in dated or source[name].dtype.kind not in "iufbO":
            continue
        if source[name].dtype.kind == "O":
            codes = pd.factorize(source[name].astype(str))[0].astype(np.float64)
            if 2 * codes.max() < len(codes):
                yield codes
        elif np.ptp(np.diff(numbers := source[name].to_numpy(np.float64, na_value=np.nan))) != 0:
            yield numbers


def _dates(
    parts: Mapping[str, pd.DataFrame], options: TableOptions, notes: list[str]
) -> tuple[list[str], Clock | None]:
    """Find the columns of dates or times and, with lags, each row's time."""
    design = [name for key in ("subject", "environment", "frequency") for name in as_names(options.get(key))]
    if isinstance(targets := options.get("targets"), str):
        design.append(targets)
    spared = {*design, *wanted_columns(options), *as_names(options.get("exclude"))}
    for name in as_names(options.get("subject")):
        require_known("subject column", name, [title for frame in parts.values() for title in frame.columns])
    dated, clocks = [], []
    for frame in parts.values():
        _refuse_matrix(frame)
        if options.get("lags"):
            clock, names = read_clock(frame, [name for name in design if name in frame], spared)
            clocks.append(clock)
        else:
            others = [name for name, kind in frame.dtypes.items() if kind.kind not in "iufb"]
            names = [name for name in map(str, others) if name not in spared and holds_dates(frame[name])]
        dated += names
    if dated := list(dict.fromkeys(dated)):
        notes.append(f"Left out as a date or time: {listed(dated)}.")
    return dated, Clock(*map(np.concatenate, zip(*clocks, strict=True))) if clocks else None


def _samples(
    frame: pd.DataFrame,
    dated: Collection[str],
    design: Design,
    declared: Mapping[str, Declared],
    options: TableOptions,
    notes: list[str],
) -> tuple[dict[str, Column], Design]:
    """Convert the variables to numbers, with one row for each sample."""
    every = as_list(frame.columns)
    frequency, subject = as_names(options.get("frequency")), as_names(options.get("subject"))
    if frequency and frequency == subject:
        raise InputError(f"frequency and subject both name {subject[0]!r}. Give each its own column.")
    taken = {*design.columns, *frequency, *subject, *dated}
    names = [name for name in chosen_columns(every, options) if name not in taken]
    require_names(names)
    cells = dict(zip(every, (column for _, column in frame.items()), strict=True))
    _refuse_repeated_header([cells[name] for name in names])
    codes = missing_codes(every, options)
    columns = {name: typed.encode(cells[name], declared.get(name), codes.get(name, ())) for name in names}
    declared_by_name = typed_by_name(options)
    refuse_totals_row(columns)
    if not frequency and not declared:
        refuse_remarks(columns)
    if subject:
        design = design._replace(subjects=read_subjects(frame, *subject))
    columns = _variables(columns, design, wanted_columns(options), bool(frequency), notes)
    if frequency:
        columns, design = _with_rows(columns, design, repeated_rows(frame, frequency[0], len(columns), notes))
    refuse_sentinels({name: column for name, column in columns.items() if name not in declared_by_name})
    return columns, design


def _variables(
    columns: dict[str, Column],
    design: Design,
    wanted: Collection[str],
    is_counted: bool,
    notes: list[str],
) -> dict[str, Column]:
    """Drop empty columns, identifiers and row numbers, unless the user `wanted` them."""
    empty = [name for name, column in columns.items() if np.isnan(np.fmin.reduce(column.values))]
    doubted = {name: column for name, column in columns.items() if name not in wanted and name not in empty}
    numbering = [] if is_counted else row_numbers(doubted, design.of_row)
    named = identifiers(doubted, design.subjects is not None, notes)
    if refused := [name for name in empty if name in wanted]:
        raise Problem(
            f"There are no values in {listed(refused, MOST_NAMED)}. Exclude such columns.", exclude=refused
        )
    reasons = {
        "empty": empty,
        "names or identifiers": named,
        "row numbers": sorted(set(numbering) - set(named)),
    }
    for reason, names in reasons.items():
        if names:
            keep = " Name a column in types to keep it." * (reason != "empty")
            notes.append(f"Left out as {reason}: {listed(names, MOST_NAMED)}.{keep}")
    kept = {name: column for name, column in columns.items() if name not in {*empty, *named, *numbering}}
    require_names(list(kept))
    if "" in kept:
        raise InputError(f"Column {list(columns).index('') + 1} has no name. Name it or remove it.")
    return kept


def _with_rows(
    columns: dict[str, Column], design: Design, rows: np.ndarray
) -> tuple[dict[str, Column], Design]:
    for name, column in columns.items():  # in place, so that each column is freed once it has been copied
        columns[name] = column._replace(values=column.values[rows])
    return columns, design.with_rows(rows)


def _refuse_matrix(frame: pd.DataFrame) -> None:
    if len(frame) == frame.shape[1] > 1 and all(dtype.kind in "iuf" for dtype in frame.dtypes):
        matrix = frame.to_numpy(dtype=np.float64, na_value=np.nan)
        missing = np.isnan(matrix)
        is_triangle = len(matrix) > 2 and (missing ^ missing.T).sum() == matrix.size - len(matrix)
        if (is_triangle or np.allclose(matrix, matrix.T, atol=0)) and (matrix.diagonal() > 0).all():
            raise InputError("This looks like a covariance matrix. Give its number of rows as sample_size.")


def _refuse_repeated_header(columns: Sequence[pd.Series]) -> None:
    """Refuse a row of the column names, unless most columns hold their name in other rows too."""
    if len(columns) < 2 or not all(column.dtype.kind == "O" for column in columns):
        return
    if all(typed.holds_its_name(column).any() for column in columns):
        named = np.array([typed.holds_its_name(column) for column in columns])
        repeats = named.all(axis=0)
        if repeats.any() and named[:, ~repeats].any(axis=1).mean() <= 0.5:
            raise InputError(f"Row {repeats.argmax() + 1} repeats the column names. Remove it.")


def _without_unusable_rows(
    columns: dict[str, Column], design: Design, past: Collection[str], policy: str | None, notes: list[str]
) -> tuple[dict[str, Column], Design]:
    if len(design.of_row) > 1 and not any(
        typed.has_missing_values(column.values) for column in columns.values()
    ):
        return columns, design
    absent = np.array([np.isnan(column.values) for column in columns.values()])
    for (name, column), empty in zip(columns.items(), absent, strict=True):
        names_columns = column.levels and columns.keys() >= set(column.levels)
        if names_columns and not policy and empty.mean() > MAX_SHARE_DROPPED:
            raise Problem(
                f"Column {name!r} holds only empty cells and the names of columns. If it names each row's "
                f"intervention target, say so with targets={name!r}. Otherwise exclude it or choose missing.",
                targets=name,
            )
    blank = np.logical_and.reduce(absent[: len(columns) - len(past)])
    kept = usable_rows(list(columns), absent, blank, design, policy, notes)
    return (columns, design) if kept.all() else _with_rows(columns, design, np.flatnonzero(kept))


def _settle_types(
    columns: dict[str, Column], declared: Collection[str], origin: Mapping[str, str]
) -> list[str]:
    """Give each categorical column the levels that occur. Returns the numeric columns that became so."""
    numeric = [name for name, column in columns.items() if column.levels is None and name not in origin]
    coded = [name for name in numeric if name not in declared and typed.is_coded(columns[name].values)]
    coded += [lag for lag, name in origin.items() if name in coded]
    for name, column in columns.items():
        if name in coded or column.levels is not None:
            columns[name] = typed.categorical(column)
            if name not in origin and typed.hardly_repeats(columns[name]):
                raise Problem(
                    f"Column {name!r} has {len(columns[name].levels or ()):,} different values, too many for "
                    "categories in so few rows. Exclude it, or group its values.",
                    exclude=[name],
                )
    return coded


def _describe_types(table: Table, any_coded: bool) -> str:
    by_type: dict[str, list[str]] = {"categorical": [], "ordinal": [], "continuous": []}
    for at, (name, kind) in enumerate(table.types.items()):
        if at not in table.constant and at not in table.past:
            by_type[kind].append(name)
    found = [kind for kind, names in by_type.items() if names] or ["continuous"]
    if len(found) > 1:
        note = " ".join(f"{kind.capitalize()}: {listed(by_type[kind], MOST_NAMED)}." for kind in found)
    else:
        note = f"All columns are {found[0]}."
    if any_coded:
        note += " Numbers with few distinct values count as categories; the types option overrides this."
    return f"{table.rows:,} rows. {note}"


def _take_logarithms(columns: dict[str, Column], constant: Sequence[str], notes: list[str]) -> None:
    continuous = [name for name, column in columns.items() if column.levels is None and name not in constant]
    if not continuous:
        raise InputError(
            "transform='log' needs a continuous column. Leave it out, or set types='continuous'."
        )
    for name in continuous:
        values = columns[name].values
        if np.nanmin(values) <= 0:
            raise InputError(
                f"Column {name!r} holds {np.nanmin(values):g}, which has no logarithm. "
                "Shift or exclude the column, or leave out the transform."
            )
        columns[name] = Column(np.log(values), None)
    notes.append("Took the logarithm of each continuous column.")
