"""From DataFrames to a checked `Table`. Every method's input passes through here."""

from collections import Counter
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
from satcausal.data.options import TableOptions, as_list, as_names, label, listed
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

MAX_COLUMNS = 20_000  # their correlations alone take 3 GB
# Each problem costs one more pass over the table, so a refusal stops after this many cells in all.
CELLS_PER_REFUSAL = 100_000_000
_ABOUT_ROWS = (
    *("missing", "missing_values", "transform", "frequency", "subject", "lags"),
    *("environment", "targets", "intervention"),
)


def table_from_frames(parts: Mapping[str, pd.DataFrame], options: TableOptions) -> Table:
    """Check and type the rows of one frame, or of several that are each an environment."""
    parts = {name: _with_text_names(part) for name, part in parts.items()}
    cells = sum(part.size for part in parts.values())

    def load(tried: Any) -> Table:
        return _checked_table(_without_rows(parts, tried.get(STRAY_ROWS, ())), tried)

    return refusing_once(load, options, most=int(np.clip(CELLS_PER_REFUSAL // cells, 10, 200)))


def _without_rows(parts: Mapping[str, pd.DataFrame], stray: Sequence[int]) -> Mapping[str, pd.DataFrame]:
    """The parts less these rows. Each position counts the rows that those before it left."""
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
    declared = _declared_types(as_list(source.columns), options)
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
    table = _without_copies(table, _wanted(options), notes)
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
    vouched = _typed_by_name(options)
    if all(options.get(key) is None for key in ("frequency", "subject")) and not options.get("lags"):
        refuse_counted_rows(table, vouched)
        refuse_copied_rows(table)
    refuse_collinear(table)
    refuse_near_copies(table, vouched)
    refuse_derived(table)


def _typed_by_name(options: TableOptions) -> set[str]:
    """The columns that the user vouches for. One type for all columns says nothing of any."""
    types = options.get("types")
    return set(as_names(types)) if isinstance(types, Mapping) else set()


def _wanted(options: TableOptions) -> set[str]:
    """The columns that stay variables, whatever they look like."""
    return _typed_by_name(options) | set(as_names(options.get("columns")))


def _without_copies(table: Table, wanted: Collection[str], notes: list[str]) -> Table:
    """In a network of categories alone, a copy may be a mechanism. It stays, as do `wanted` ones."""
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
    """Numbers keep their order unless it is contradicted. A lag is what the column that it repeats is."""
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
    """The left-out columns that the rows may be sorted by. No date or row number excuses a series."""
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
    """The columns that date the rows and, with lags, what they tell."""
    design = [name for key in ("subject", "environment", "frequency") for name in as_names(options.get(key))]
    if isinstance(targets := options.get("targets"), str):
        design.append(targets)
    spared = {*design, *_wanted(options), *as_names(options.get("exclude"))}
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
    """The variables as numbers, with one row for each sample."""
    every = as_list(frame.columns)
    frequency, subject = as_names(options.get("frequency")), as_names(options.get("subject"))
    if frequency and frequency == subject:
        raise InputError(f"frequency and subject both name {subject[0]!r}. Give each its own column.")
    taken = {*design.columns, *frequency, *subject, *dated}
    names = [name for name in _chosen(every, options) if name not in taken]
    _require_names(names)
    cells = dict(zip(every, (column for _, column in frame.items()), strict=True))
    _refuse_repeated_header([cells[name] for name in names])
    codes = _missing_values(every, options)
    columns = {name: typed.encode(cells[name], declared.get(name), codes.get(name, ())) for name in names}
    vouched = _typed_by_name(options)
    refuse_totals_row(columns)
    if not frequency and not declared:
        refuse_remarks(columns)
    if subject:
        design = design._replace(subjects=read_subjects(frame, *subject))
    columns = _variables(columns, design, _wanted(options), bool(frequency), notes)
    if frequency:
        columns, design = _with_rows(columns, design, repeated_rows(frame, frequency[0], len(columns), notes))
    refuse_sentinels({name: column for name, column in columns.items() if name not in vouched})
    return columns, design


def _variables(
    columns: dict[str, Column],
    design: Design,
    wanted: Collection[str],
    is_counted: bool,
    notes: list[str],
) -> dict[str, Column]:
    """The columns less those that cannot be variables, unless the user `wanted` them."""
    empty = [name for name, column in columns.items() if np.isnan(np.fmin.reduce(column.values))]
    doubted = {name: column for name, column in columns.items() if name not in wanted and name not in empty}
    numbering = [] if is_counted else row_numbers(doubted, design.of_row)
    named = identifiers(doubted, design.subjects is not None, notes)
    if refused := [name for name in empty if name in wanted]:
        raise Problem(f"There are no values in {listed(refused, 20)}. Exclude such columns.", exclude=refused)
    reasons = {
        "empty": empty,
        "names or identifiers": named,
        "row numbers": sorted(set(numbering) - set(named)),
    }
    for reason, names in reasons.items():
        if names:
            keep = " Name a column in types to keep it." * (reason != "empty")
            notes.append(f"Left out as {reason}: {listed(names, 20)}.{keep}")
    kept = {name: column for name, column in columns.items() if name not in {*empty, *named, *numbering}}
    _require_names(list(kept))
    if "" in kept:
        raise InputError(f"Column {list(columns).index('') + 1} has no name. Name it or remove it.")
    return kept


def _with_rows(
    columns: dict[str, Column], design: Design, rows: np.ndarray
) -> tuple[dict[str, Column], Design]:
    for name, column in columns.items():  # in place, so that each column is freed once it has been copied
        columns[name] = column._replace(values=column.values[rows])
    return columns, design.with_rows(rows)


def table_from_covariance(frame: pd.DataFrame, sample_size: int, options: TableOptions) -> Table:
    """Check a covariance or correlation matrix, whole or as its lower triangle."""
    for option in _ABOUT_ROWS:
        if options.get(option) is not None:
            raise InputError(f"{option} needs the rows of the data, and a covariance matrix has none.")
    frame = _with_text_names(frame)
    if frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    every = list(frame.columns)
    if len(frame) != len(every):
        raise InputError(
            f"sample_size is for a square covariance matrix, and this table has {len(frame):,} rows and "
            f"{len(every):,} columns. Leave it out for rows of data."
        )
    if set(_declared_types(every, options).values()) - {"continuous"}:
        raise InputError("A covariance matrix describes continuous columns only. Leave out types.")
    if sorted(map(label, frame.index)) == sorted(every):
        frame = frame.set_axis(list(map(label, frame.index))).loc[every]
    matrix = np.column_stack([typed.encode(frame[name], "continuous").values for name in every])
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    scale = np.sqrt(np.abs(matrix.diagonal()))
    wrong = ~(np.abs(matrix - matrix.T) <= 1e-6 * np.outer(scale, scale)) | np.diag(matrix.diagonal() < 0)
    for a, b in np.argwhere(wrong)[:1]:
        raise InputError(
            f"The covariance of {every[a]!r} and {every[b]!r} is {matrix[a, b]:g}. The matrix must be "
            "complete and symmetric, with no negative variance."
        )
    names = _chosen(every, options)
    _require_names(names)
    chosen = [every.index(name) for name in names]
    constant = [name for name, at in zip(names, chosen, strict=True) if not scale[at]]
    table = Table(
        names=tuple(names),
        levels=(None,) * len(names),
        rows=int(sample_size),
        values=None,
        covariance=((matrix + matrix.T) / 2)[np.ix_(chosen, chosen)],
        constant=frozenset(map(names.index, constant)),
        left_out=tuple(sorted(set(every) - set(names))),
        notes=(f"Read as the covariance matrix of {sample_size:,} rows.", *constant_note(constant)),
    )
    refuse_collinear(table)
    return table


def _with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        raise InputError("The table has no rows of data. Give one row for each sample.")
    if frame.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The table has {frame.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give one column for each variable and one row for each sample."
        )
    given = as_list(frame.columns)
    names = [label(name) for name in given]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named {name!r}. Give each its own name.")
    return frame if set(map(type, given)) == {str} else frame.set_axis(names, axis=1)


def _refuse_matrix(frame: pd.DataFrame) -> None:
    if len(frame) == frame.shape[1] > 1 and all(dtype.kind in "iuf" for dtype in frame.dtypes):
        matrix = frame.to_numpy(dtype=np.float64, na_value=np.nan)
        gaps = np.isnan(matrix)
        is_triangle = len(matrix) > 2 and (gaps ^ gaps.T).sum() == matrix.size - len(matrix)
        if (is_triangle or np.allclose(matrix, matrix.T, atol=0)) and (matrix.diagonal() > 0).all():
            raise InputError("This looks like a covariance matrix. Give its number of rows as sample_size.")


def _chosen(names: list[str], options: TableOptions) -> list[str]:
    wanted, excluded = as_names(options.get("columns")), as_names(options.get("exclude"))
    for name in wanted + excluded:
        require_known("column", name, names)
    return [name for name in dict.fromkeys(wanted or names) if name not in excluded]


def _require_names(names: Sequence[str]) -> None:
    if not names:
        raise InputError(
            "No column is left to analyse. Check the table, and the columns and exclude options."
        )


def _refuse_repeated_header(columns: Sequence[pd.Series]) -> None:
    """A row of the column names is a sample only if most columns hold their name in other rows too."""
    if len(columns) < 2 or not all(column.dtype.kind == "O" for column in columns):
        return
    if all(typed.holds_its_name(column).any() for column in columns):
        named = np.array([typed.holds_its_name(column) for column in columns])
        repeats = named.all(axis=0)
        if repeats.any() and named[:, ~repeats].any(axis=1).mean() <= 0.5:
            raise InputError(f"Row {repeats.argmax() + 1} repeats the column names. Remove it.")


def _declared_types(names: list[str], options: TableOptions) -> dict[str, Declared]:
    types = options.get("types") or {}
    if isinstance(types, str):
        return dict.fromkeys(names, types)
    for name in as_names(types):
        require_known("column", name, names)
    return {
        label(name): kind if isinstance(kind, str) else tuple(as_names(kind)) for name, kind in types.items()
    }


def _missing_values(names: list[str], options: TableOptions) -> dict[str, list[str]]:
    codes = options.get("missing_values")
    if not isinstance(codes, Mapping):
        return {} if codes is None else dict.fromkeys(names, as_names(codes))
    for name in as_names(codes):
        require_known("column", name, names)
    return {label(name): as_names(own) for name, own in codes.items()}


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
        note = " ".join(f"{kind.capitalize()}: {listed(by_type[kind], 20)}." for kind in found)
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
