"""From DataFrames to a checked `Table`. Every method's input passes through here."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from satcausal.data import columns as typed
from satcausal.data.collinearity import refuse_collinear
from satcausal.data.columns import Column, Declared
from satcausal.data.copies import refuse_near_copies
from satcausal.data.derived import refuse_derived
from satcausal.data.environments import Design, environments, read_design
from satcausal.data.frequencies import repeated_rows
from satcausal.data.grades import plain_grades
from satcausal.data.identifiers import refuse_subject_names, row_numbers
from satcausal.data.lags import with_lags, without_clocks
from satcausal.data.missing import MAX_SHARE_DROPPED, usable_rows
from satcausal.data.options import TableOptions, as_list, as_names, label, listed
from satcausal.data.order import SERIAL_NOTE, is_serial
from satcausal.data.remarks import refuse_remarks
from satcausal.data.repeats import refuse_copied_rows, refuse_counted_rows
from satcausal.data.sentinels import refuse_sentinels
from satcausal.data.subjects import read_subjects, repeated_measures
from satcausal.data.table import Table, constant_note
from satcausal.errors import InputError, require_known

MAX_COLUMNS = 20_000
_ABOUT_ROWS = (
    *("missing", "missing_values", "transform", "frequency", "subject", "lags"),
    *("environment", "targets", "intervention"),
)


def table_from_frames(parts: Mapping[str, pd.DataFrame], options: TableOptions) -> Table:
    """Check and type the rows of one frame, or of several that are each an environment."""
    notes = [note for part in parts.values() for note in part.attrs.get("notes", ())]
    parts = {name: _variables_and_design(part, options, notes) for name, part in parts.items()}
    frame = pd.concat(parts.values(), ignore_index=True) if len(parts) > 1 else next(iter(parts.values()))
    design = read_design(frame, parts, options)
    declared = _declared_types(as_list(frame.columns), options)
    columns, design = _samples(frame, design, declared, options, notes)
    origin: dict[str, str] = {}  # of each lag, the column that it repeats
    if lags := options.get("lags"):
        columns, design, origin = with_lags(columns, design, int(lags), notes)
    columns, design = _without_unusable_rows(columns, design, origin, options.get("missing"), notes)
    constant = [name for name, column in columns.items() if typed.is_constant(column.values)]
    coded = _settle_types(columns, declared, origin)  # the numbers that were taken for categories
    if options.get("transform"):
        _take_logarithms(columns, constant, notes)
    names, subjects = list(columns), design.subjects
    if subjects is not None:
        subjects = repeated_measures(subjects, label(options.get("subject")), notes)
    conditions: list[str] = []
    table = Table(
        names=tuple(names),
        levels=tuple(column.levels for column in columns.values()),
        rows=len(design.of_row),
        values=np.array([column.values for column in columns.values()]).T,
        constant=frozenset(map(names.index, constant)),
        left_out=tuple(sorted(set(as_list(frame.columns)) - set(names))),
        environments=environments(design, names, options.get("intervention") == "soft", conditions),
        ordinal=frozenset(at for at, column in enumerate(columns.values()) if column.ordinal),
        past=frozenset(range(len(names) - len(origin), len(names))),
        subjects=subjects,
        source_rows=design.source_rows,
        testwise=options.get("missing") == "testwise",
    )
    _refuse_misleading(table, options)
    table = _with_grades(table, coded, origin)
    # With `frequency`, equal rows are neighbours; as with `lags`, their order says nothing more.
    if lags is None and not options.get("frequency"):
        table = replace(table, serial=is_serial(table, lambda: _sort_keys(frame, table)))
        notes += [SERIAL_NOTE] * table.serial
    notes += [_describe_types(table, bool(set(coded) - set(constant))), *conditions, *constant_note(constant)]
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


def _with_grades(table: Table, coded: Collection[str], origin: Mapping[str, str]) -> Table:
    """Numeric codes are ordinal where that is plain. A lag is what the column that it repeats is."""
    present = [at for at, name in enumerate(table.names) if name in coded and name not in origin]
    grades = {table.names[at] for at in plain_grades(table, present)}
    found = {at for at, name in enumerate(table.names) if origin.get(name, name) in grades}
    return replace(table, ordinal=table.ordinal | found) if found else table


def _sort_keys(frame: pd.DataFrame, table: Table) -> list[np.ndarray]:
    """The left-out columns that the rows may be sorted by. A date does not excuse a series."""
    if len(frame) != table.rows:
        return []
    columns = [frame[name] for name in table.left_out]
    return [column.to_numpy(np.float64, na_value=np.nan) for column in columns if column.dtype.kind in "iufb"]


def _variables_and_design(frame: pd.DataFrame, options: TableOptions, notes: list[str]) -> pd.DataFrame:
    """The frame less the columns that only name or date its rows."""
    frame = _with_text_names(frame)
    _refuse_matrix(frame)
    design = [name for key in ("subject", "environment", "frequency") for name in as_names(options.get(key))]
    if isinstance(targets := options.get("targets"), str):
        design.append(targets)
    chosen = [name for key in ("columns", "exclude", "types") for name in as_names(options.get(key))]
    mentioned = {*design, *chosen}
    if (lags := options.get("lags")) is not None:
        frame = without_clocks(frame, lags, [name for name in design if name in frame], mentioned, notes)
    return _without_row_names(frame, mentioned, notes)


def _samples(
    frame: pd.DataFrame,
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
    names = [name for name in _chosen(every, options) if name not in (*design.columns, *frequency, *subject)]
    _require_names(names)
    if subject:
        design = design._replace(subjects=read_subjects(frame, *subject))
    repeated = repeated_rows(frame, frequency[0], len(names), notes) if frequency else None
    cells = dict(zip(every, (column for _, column in frame.items()), strict=True))
    _refuse_repeated_header([cells[name] for name in names])
    codes = _missing_values(every, options)
    columns = {name: typed.encode(cells[name], declared.get(name), codes.get(name, ())) for name in names}
    if not frequency and not declared:
        refuse_remarks(columns)
    vouched = _typed_by_name(options)
    doubted = {name: column for name, column in columns.items() if name not in vouched}
    wanted = as_names(options.get("columns"))
    if numbering := [name for name in row_numbers(doubted, design.of_row) if name not in wanted]:
        notes.append(f"Left out as row numbers: {listed(numbering)}. Name a column in types to keep it.")
        for name in numbering:
            del columns[name], doubted[name]
        _require_names(list(columns))
    if not subject:
        refuse_subject_names(doubted)
    refuse_sentinels(doubted)
    return (columns, design) if repeated is None else _with_rows(columns, design, repeated)


def _with_rows(
    columns: dict[str, Column], design: Design, rows: np.ndarray
) -> tuple[dict[str, Column], Design]:
    kept = {name: column._replace(values=column.values[rows]) for name, column in columns.items()}
    return kept, design.with_rows(rows)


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


def _without_row_names(frame: pd.DataFrame, mentioned: Collection[str], notes: list[str]) -> pd.DataFrame:
    for at, name in enumerate(as_list(frame.columns)):
        suspect = name not in mentioned and (at == 0 or typed.is_sample_title(name))
        if suspect and typed.names_the_rows(frame[name], first=at == 0):
            notes.append(f"Column {name!r} names the rows, so it is not a variable.")
            return frame.drop(columns=name)
    return frame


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
    if "" in names:
        raise InputError(f"Column {names.index('') + 1} has no name. Name it or remove it.")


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
    if len(design.of_row) > 1 and not any(typed.has_gaps(column.values) for column in columns.values()):
        return columns, design
    absent = np.array([np.isnan(column.values) for column in columns.values()])
    for (name, column), empty in zip(columns.items(), absent, strict=True):
        names_columns = column.levels and columns.keys() >= set(column.levels)
        if names_columns and not policy and empty.mean() > MAX_SHARE_DROPPED:
            raise InputError(
                f"Column {name!r} holds only gaps and the names of columns. If it names each row's "
                f"intervention target, say so with targets={name!r}. Otherwise exclude it or choose missing."
            )
    blank = np.logical_and.reduce(absent[: len(columns) - len(past)])
    kept = usable_rows(list(columns), absent, blank, design, policy, notes)
    return (columns, design) if kept.all() else _with_rows(columns, design, np.flatnonzero(kept))


def _settle_types(
    columns: dict[str, Column], declared: Collection[str], origin: Mapping[str, str]
) -> list[str]:
    """Give each categorical column the levels that occur. Returns the numeric columns that became so."""
    present = {name: column for name, column in columns.items() if name not in origin}
    numeric = [name for name, column in present.items() if column.levels is None and name not in declared]
    coded = typed.infer_categories(present, numeric)
    coded += [lag for lag, name in origin.items() if name in coded]
    for name, column in columns.items():
        if name in coded or column.levels is not None:
            columns[name] = typed.categorical(column)
            typed.refuse_identifier(name, columns[name])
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
