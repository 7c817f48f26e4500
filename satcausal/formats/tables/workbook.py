"""Spreadsheets. Titles and names are found as in delimited text, but each cell keeps its own type."""

import os
from typing import IO, Any
from zipfile import ZipFile, is_zipfile

import pandas as pd

from satcausal.data.columns import as_numbers
from satcausal.data.missing import MISSING_MARKS
from satcausal.data.options import label
from satcausal.formats.tables.delimited import COMMENT, SAMPLE_LINES, Row, find_header, named_frame
from satcausal.formats.text import PathLike, decoding
from satcausal.memory import require_memory

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MEMORY_PER_BYTE = 4  # reading takes this multiple of the unpacked file's size, and calamine aborts without it


def read_workbook(path: PathLike, header: bool | None, text: bool) -> pd.DataFrame:
    """Read the sheet with the most cells."""
    with decoding(path, "a workbook") as stream:
        require_memory(MEMORY_PER_BYTE * _unpacked_size(stream), repr(os.fspath(path)))
        sheets = pd.read_excel(
            stream, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    filled = sorted((name for name in sheets if sheets[name].size), key=lambda name: -sheets[name].size)
    cells, file = sheets[filled[0]] if filled else pd.DataFrame(), os.fspath(path)
    found = find_header(_first_rows(cells), cells.shape[1], file, header)
    body = cells.iloc[found.skipped :]
    body = body[~_without_data(body)].reset_index(drop=True)
    frame = pd.DataFrame({at: _typed(column, text) for at, column in body.items()})
    frame = named_frame(frame, found.names, found.titles, file)
    if len(filled) > 1:
        frame.attrs["notes"].append(f"Read the sheet {filled[0]!r}, the largest of {len(filled)}.")
    return frame


def _unpacked_size(stream: IO[bytes]) -> int:
    size = stream.seek(0, os.SEEK_END)
    if is_zipfile(stream):
        with ZipFile(stream) as archive:
            size = sum(part.file_size for part in archive.infolist())
    stream.seek(0)
    return size


def _written(cell: Any) -> str:
    return "" if pd.isna(cell) else label(cell).strip()


def _first_rows(cells: pd.DataFrame) -> list[Row]:
    rows = []
    for at, row in enumerate(cells.to_numpy()):
        if any(texts := list(map(_written, row))):
            rows.append(Row(at, at + 1, texts))
            if len(rows) == SAMPLE_LINES:
                break
    return rows


def _without_data(body: pd.DataFrame) -> pd.Series:
    """The rows that are empty, or hold nothing but a remark that starts with #."""
    is_remark = body.iloc[:, 0].map(lambda cell: bool(COMMENT.match(str(cell)))).astype(bool)
    return (body.iloc[:, 1:] == "").all(axis=1) & (
        (body.iloc[:, 0] == "") | (is_remark & (body.shape[1] > 1))
    )


def _typed(column: pd.Series, text: bool) -> pd.Series:
    cells = [_written(cell) if text or isinstance(cell, str) else cell for cell in column]
    column = pd.Series([None if cell in MISSING_MARKS else cell for cell in cells])
    if column.isna().all():
        return column.astype(float)
    if not text and pd.api.types.infer_dtype(column) == "string":
        numbers = pd.Series(as_numbers(column.dropna().unique()))
        # Codes such as 250.1 and 250.10 differ only as text.
        if not numbers.hasnans and numbers.duplicated().any():
            return column.astype("category")
    return column
