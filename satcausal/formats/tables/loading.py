"""Turn any tabular input into a checked `Table`. Every method loads its data through here."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from satcausal.budget import RUNNING
from satcausal.data.build import table_from_frames
from satcausal.data.covariance import table_from_covariance
from satcausal.data.limits import require_room_to_load, require_room_to_search
from satcausal.data.options import UNKNOWN, TableOptions, as_names, check_options, label, plain_options
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.formats.tables.covariance import read_covariance
from satcausal.formats.tables.delimited import default_names, read_delimited
from satcausal.formats.tables.labelled import LABELLED, read_labelled
from satcausal.formats.tables.workbook import WORKBOOKS, read_workbook
from satcausal.formats.text import PathLike, decoding, open_text
from satcausal.memory import within_memory

__all__ = ["TableOptions", "frame_from_object", "load_table", "read_frame", "read_table"]

_PARQUET = (".parquet", ".pq")
BINARY_SUFFIXES = (*_PARQUET, *WORKBOOKS, *LABELLED)


def load_table(source: Any, **options: Unpack[TableOptions]) -> Table:
    """Check and type a DataFrame, array, file or covariance matrix, or a list or dict of tables.

    Every method that takes a table accepts these options too. The source is never changed.

    Parameters
    ----------
    source
        The data. Each of several tables is an environment.
    **options
        Those listed under Other Parameters. `None` is the same as leaving one out.

    Other Parameters
    ----------------
    types
        "continuous", "categorical" or "ordinal", for all columns or in a dict by name. In the dict, a list
        gives an ordinal column's levels from lowest to highest.
    columns, exclude
        Use only these columns, or all but these. `columns` also names those of a table that has no names.
    header, encoding
        For a file, as in `read_table`.
    missing
        "complete" drops the rows with a missing value. "testwise" gives each test its own complete rows.
    missing_values
        Codes that mean "no value", such as -999: a list for all columns, or a dict by name.
    frequency
        The column that says how many samples each row stands for.
    subject
        The column whose equal values mark repeated measures of one unit.
    lags
        The rows are in time order, and this many earlier ones matter. 0 says that the order means nothing.
    trends
        With `lags`, "keep" leaves in the trends, seasons and shocks that subjects share.
    transform
        "log" takes the logarithm of every continuous column.
    sample_size
        The table is the covariance or correlation matrix of this many rows.
    environment
        The column that names each row's experimental condition.
    targets
        What each condition intervened on: a column, a file, a dict or list by environment, or "unknown".
    intervention
        "hard" cuts a target off from its causes, and is the default. "soft" only changes its mechanism.
    straight
        True makes the default evidence fit only straight lines.
    scales
        "recorded", "log" or "ranks", for all continuous columns or in a dict by name. This and the options
        below override choices that the default score and test make from the data.
    outliers
        "keep" sets no row aside.
    ordinal
        "polychoric" treats ordinal and two-valued columns as cuts of latent normal variables. "recorded"
        takes their levels as they are.
    categories
        "counts" judges categorical columns by contingency tables, and "regression" by indicators.
    shifts
        "keep" leaves in the batch shifts between environments that no target explains.

    Returns
    -------
    Table
        Its `names`, `types` and `rows`, with `notes` on how it was understood.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.load_table(sc.example(), columns=["Smoking", "Cough"]).types
    {'Smoking': 'continuous', 'Cough': 'continuous'}
    """
    with within_memory("this table"):
        table = _as_table(source, options)
    if search := RUNNING.get():
        require_room_to_search(table, search.time_limit)
    return table


def _as_table(source: Any, options: TableOptions) -> Table:
    check_options(options)
    if isinstance(source, Table):
        for name, value in options.items():
            if value is not None:
                raise InputError(f"This table is already loaded. Give {name} when loading it.")
        return source
    parts = {name: _as_frame(part, options) for name, part in _parts(source).items()}
    first = next(iter(parts.values()))
    sample_size = options.get("sample_size") or max(
        part.attrs.get("sample_size", 0) for part in parts.values()
    )
    if not sample_size:
        width = len(as_names(options.get("columns"))) or first.shape[1]
        require_room_to_load(sum(map(len, parts.values())), width)
        table = table_from_frames(parts, _with_targets_file(options, first))
    elif len(parts) > 1:
        raise InputError("Several tables can be combined only as rows of data, not as covariance matrices.")
    else:
        table = table_from_covariance(first, sample_size, options)
    return replace(table, options=plain_options(options))


def read_frame(
    path: PathLike, *, header: bool | None = None, text: bool = False, encoding: str | None = None
) -> pd.DataFrame:
    """Read a text, spreadsheet, Parquet, Stata, SPSS or SAS file, without judging its values.

    Parameters
    ----------
    path
        The file. Its suffix shows a binary format, and its first lines the layout of text.
    header
        Whether the first row names the columns. It is needed only when that row looks like data.
    text
        Keep the cells of a delimited file or a spreadsheet as written, so that 001 does not become 1.
    encoding
        That of a text, Stata, SPSS or SAS file that is not in UTF-8, such as "cp1252".

    Returns
    -------
    DataFrame
        Its `attrs["notes"]` say what was skipped.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.example(5).to_csv("table.csv", sep=";", decimal=",", index=False)
    >>> sc.read_table("table.csv").shape
    (5, 6)
    """
    options = TableOptions(header=header, encoding=encoding)
    check_options(options)
    with within_memory(repr(os.fspath(path))):
        return _read_file(path, options, text)


read_table = read_frame  # its public name


def _read_file(path: PathLike, options: TableOptions, text: bool = False) -> pd.DataFrame:
    name, suffix, header = os.fspath(path), Path(path).suffix.lower(), options.get("header")
    if suffix in _PARQUET:
        return _read_parquet(path)
    if suffix in WORKBOOKS:
        return read_workbook(path, header, text)
    if suffix in LABELLED:
        return read_labelled(path, options)
    opener = partial(open_text, path, options.get("encoding"))
    covariance = read_covariance(opener, name)
    return read_delimited(opener, name, header, text) if covariance is None else covariance


def _read_parquet(path: PathLike) -> pd.DataFrame:
    from pyarrow import default_memory_pool, system_memory_pool
    from pyarrow.parquet import ParquetFile

    with decoding(path, "Parquet") as stream:
        file = ParquetFile(stream, pre_buffer=False)
        require_room_to_load(file.metadata.num_rows, file.metadata.num_columns)
        # Under a limit on memory, Arrow aborts the process if it cannot start a thread.
        content = file.read(use_threads=False, use_pandas_metadata=True)
        frame = pd.DataFrame(content.to_pandas(system_memory_pool(), use_threads=False))
        frame.attrs = json.loads((content.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    del content, file
    default_memory_pool().release_unused()  # unlike the system's pool, it keeps the memory that is freed
    return frame


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_table(source: Any) -> bool:
    return _is_path(source) or getattr(source, "ndim", 0) == 2 or hasattr(source, "columns")


def _parts(source: Any) -> dict[str, Any]:
    """The tables in `source` by name: a dict's keys, the files' stems or a list's positions."""
    if isinstance(source, Mapping) and source and all(map(_is_table, source.values())):
        return {label(name): part for name, part in source.items()}
    if isinstance(source, list | tuple) and source and all(map(_is_table, source)):
        stems = {Path(part).stem: part for part in source if _is_path(part)}
        return stems if len(stems) == len(source) else {str(at): part for at, part in enumerate(source)}
    return {"": source}


def source_frame(source: Any, options: TableOptions) -> pd.DataFrame:
    """The cells of whatever `load_table` takes, unchecked, with several tables one below the other."""
    parts = [_as_frame(part, options) for part in _parts(source).values()]
    return pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]


def _as_frame(source: Any, options: TableOptions) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if _is_path(source):
        frame = _read_file(source, options)
        if options.get("header") is not False:
            return frame
    else:
        frame = frame_from_object(source)
        if not isinstance(frame.columns, pd.RangeIndex):
            return frame
    names, given = default_names(frame.shape[1]), as_names(options.get("columns"))
    return frame.set_axis(given if len(given) == len(names) and set(given) != set(names) else names, axis=1)


def frame_from_object(source: Any) -> pd.DataFrame:
    try:
        if hasattr(source, "to_pandas"):  # Polars and Arrow
            return pd.DataFrame(source.to_pandas())
        if isinstance(source, np.ndarray | list | tuple | Mapping):
            return pd.DataFrame(source).infer_objects()
    except (ValueError, TypeError) as error:
        raise InputError(f"The data do not form a table of rows and columns: {error}") from None
    raise InputError(
        f"Cannot read a table from {type(source).__name__}. Give a DataFrame, array or path, or a list."
    )


def _with_targets_file(options: TableOptions, frame: pd.DataFrame) -> TableOptions:
    """Replace the path of a targets file by its targets, indexed by environment."""
    path: Any = options.get("targets")
    if not _is_path(path) or path == UNKNOWN or path in (names := set(map(label, frame.columns))):
        return options
    if isinstance(path, str) and not (Path(path).suffix or os.path.exists(path)):
        return options  # a misspelt column
    listing = read_frame(path, header=True)
    titles = [title.casefold() for title in listing.columns]
    at = next((at for at, title in enumerate(titles) if title in ("target", "targets")), None)
    if len(titles) < 2 or (at is None and len(titles) > 2):
        raise InputError(f"{os.fspath(path)!r} needs a column of environments and a column named 'target'.")
    at = 1 if at is None else at
    wanted = label(options.get("environment")).casefold()
    keys = listing.iloc[:, titles.index(wanted) if wanted in titles else int(at == 0)]
    targets: Any = listing.iloc[:, at].set_axis([label(key).strip() for key in keys.tolist()])
    implied = str(keys.name) if keys.name in names else None
    return {**options, "targets": targets, "environment": options.get("environment", implied) or implied}
