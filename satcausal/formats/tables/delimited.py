"""Delimited text as people save it. The first lines show the layout; pandas reads the rest.

`csv.Sniffer` finds no separator in a file with remarks above the names, or in one of a single column.
"""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice, pairwise, zip_longest
from typing import IO, NamedTuple

import pandas as pd

from satcausal.data.columns import names_the_rows
from satcausal.data.limits import require_room_to_load
from satcausal.data.missing import MISSING_MARKS
from satcausal.errors import InputError
from satcausal.formats.tables.arities import starts_with_arities, without_arities
from satcausal.formats.text import has_suffix, not_text
from satcausal.memory import is_out_of_memory

Opener = Callable[[], AbstractContextManager[IO[str]]]
SEPARATORS = "\t;,| "
SAMPLE_LINES = 200  # the layout is judged on so many, since splitting them in every way is slow
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
COMMENT = re.compile(r'[ "]*#(?!N/A|[A-Z/0]+[!?])')  # a spreadsheet's errors are cells
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


class Row(NamedTuple):
    start: int  # the number of lines before it
    end: int
    cells: list[str]


class Header(NamedTuple):
    names: list[str]
    skipped: int  # the lines above the data
    titles: int  # the rows with text among them, the names aside


class _Layout(NamedTuple):
    separator: str
    decimal: str | None  # None if the first lines leave it open
    names: list[str]
    skipped: int
    titles: int


def default_names(count: int) -> list[str]:
    return [f"X{position}" for position in range(count)]


def read_delimited(open_stream: Opener, file: str, header: bool | None, text: bool = False) -> pd.DataFrame:
    """Read the stream that `open_stream` gives. `attrs["notes"]` says what was skipped."""
    try:
        with _long_cells():
            with open_stream() as stream:
                lines, comments = _first_lines(stream)
            layout = _find_layout(lines, file, header)
            with open_stream() as stream:
                rows = sum(block.count("\n") for block in _blocks(stream)) - layout.skipped
            require_room_to_load(rows, len(layout.names))
            frame = _read_rows(_without_comments(open_stream, layout), layout, file, text)
    except csv.Error as error:
        raise InputError(f"{file!r} is not a table: {error}. Check its quotation marks.") from None
    for at, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and not text:
            frame[at] = _grouped_numbers(frame[at], layout.decimal)
    return named_frame(frame, layout.names, comments + layout.titles, file)


def _blocks(stream: IO[str]) -> Iterator[str]:
    return iter(lambda: stream.read(1 << 20), "")


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift `csv`'s limit on the length of a cell, since under a wrong separator a line is one cell."""
    former = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(former)


def named_frame(frame: pd.DataFrame, names: list[str], above: int, file: str) -> pd.DataFrame:
    """Name the numbered columns. Drop blank rows and columns, a row of arities, and a column of row names."""
    notes = [f"Skipped lines above the table: {above}."] if above else []
    if frame.iloc[:, 0].hasnans:
        frame = frame.dropna(how="all").reset_index(drop=True)
    used = [at for at, name in enumerate(names) if name or frame[at].notna().any()]
    frame = frame[used].set_axis([names[at] for at in used], axis=1)
    if len(frame) > 1 and used:
        if starts_with_arities(frame, expected=has_suffix(file, ".dat")):
            notes.append("The first row gives each column's number of categories, so it is not a sample.")
            frame = without_arities(frame)
        frame = _with_row_names(frame, file, notes)
    frame.attrs["notes"] = notes
    return frame


def _first_lines(stream: IO[str]) -> tuple[list[str], int]:
    """The lines that show the layout, and how many comments among them were blanked.

    The last of the opening comments stays, as it may hold the names.
    """
    lines, comments = [], []
    for line in stream:
        lines.append(line)
        if COMMENT.match(line):
            comments.append(len(lines) - 1)
        elif line.strip(SEPARATORS + "\n"):
            break
    else:
        return lines[:SAMPLE_LINES], 0  # every row starts with #
    for at in comments[:-1]:
        lines[at] = "\n"
    return [*lines, *islice(stream, SAMPLE_LINES)], len(comments[:-1])


def _without_comments(open_stream: Opener, layout: _Layout) -> Opener:
    """Blank the comments between rows, which joining files end to end leaves there."""
    width = len(layout.names)
    with open_stream() as stream:
        if width < 2 or not any(map(COMMENT.match, islice(stream, layout.skipped, None))):
            return open_stream
    with open_stream() as stream:
        lines = stream.readlines()
    body = lines[layout.skipped :]
    rows = list(_rows(body, layout.separator))
    marked = [row for row in rows if COMMENT.match(body[row.start])]
    if 2 * len(marked) > len(rows):  # samples named #1, #2 and so on
        return open_stream
    for row in marked:
        if row.end == row.start + 1 and (
            row.cells[0] == "#" or len(row.cells) < width or not any(row.cells[1:])
        ):
            lines[layout.skipped + row.start] = "\n"
    return lambda: nullcontext(io.StringIO("".join(lines)))


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that hold anything."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        if any(map(str.strip, cells)):
            yield Row(start, reader.line_num, list(map(str.strip, cells)))
        start = reader.line_num


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    counts = Counter(len(row.cells) for row in reversed(rows))
    width, count = counts.most_common(1)[0] if rows else (1, 0)
    return width, count / max(len(rows), 1)


def _find_layout(lines: list[str], file: str, header: bool | None) -> _Layout:
    if any("\0" in line for line in lines):
        raise not_text(file)
    sample = "".join(lines)
    absent = [each for each in SEPARATORS if each not in sample and each != " "]  # these all split alike
    splits = {each: list(_rows(lines, each)) for each in SEPARATORS if each not in absent[1:]}
    widths = {separator: _usual_width(rows) for separator, rows in splits.items()}
    # Spaces occur inside cells too, so they separate only when nothing else does.
    separator = max(splits, key=lambda each: (widths[each][0] > 1, each != " ", widths[each][1]))
    rows, width = splits[separator], widths[separator][0]
    found = find_header(rows if all(splits.values()) else [], width, file, header)
    body = [row for row in rows if row.start >= found.skipped] or rows[-1:]
    return _Layout(separator, _decimal_mark([cell for row in body for cell in row.cells], separator), *found)


def find_header(rows: list[Row], width: int, file: str, header: bool | None) -> Header:
    """Where the table starts among the first rows that hold anything."""
    if not rows:
        raise InputError(f"{file!r} is empty. It needs a row of names, then one row for each sample.")
    titles = _count_titles(rows, width, header)
    first, body = rows[titles], rows[titles + 1 :]
    _refuse_joined_cells(first, body, file)
    _refuse_moved_comments(rows[titles:], file)
    if header is False:
        return Header(default_names(width), first.start, titles)
    if header is None and _data_share(first.cells, body) > 0.5:
        raise InputError(
            f"{file!r}, line {first.end}: this row looks like data, not column names. "
            "If the file has no names, pass header=False (--no-header); "
            "if these are the names, header=True (--header)."
        )
    names = first.cells
    if len(names) == width - 1:  # R leaves out the title of its row names, or each row ends in a separator
        names = ["", *names] if any(row.cells[-1] for row in body) else [*names, ""]
    while len(names) > width and not names[-1]:
        names = names[:-1]
    return Header(names, first.end, titles)


def _refuse_joined_cells(names: Row, body: list[Row], file: str) -> None:
    """Refuse lines that are each one cell, as a spreadsheet saves them if it missed the separator."""
    if not body:
        return
    joined = [row.cells[0] for row in (names, *body)]
    is_alone = not any(cell for row in (names, *body) for cell in row.cells[1:])
    for separator in SEPARATORS:
        parts = [[part for part in cell.split(separator) if part] for cell in joined]
        # Spaces occur in ordinary cells, so there the first row must be several numbers.
        suspect = all(map(_NUMBER.fullmatch, parts[1])) if separator == " " else is_alone
        is_one_number = separator == "," and all(map(_NUMBER.fullmatch, joined[1:]))
        is_grouped = separator == " " and all(re.fullmatch(r"\d{3}([.,]\d+)?", each) for each in parts[1][1:])
        if (
            suspect
            and not is_one_number
            and not is_grouped
            and {len(parts[0])} == set(map(len, parts)) != {1}
        ):
            raise InputError(
                f"{file!r}, line {names.end}: {joined[0]!r} is one cell that holds several columns, as are "
                "those below it. Use one separator throughout, and put no quotes around whole lines."
            )


def _refuse_moved_comments(rows: list[Row], file: str) -> None:
    """Refuse comments whose # is in a later column, as happens when the first column was moved."""
    for at in range(1, len(rows[0].cells)):
        if COMMENT.match(rows[0].cells[at]):
            marked = [at < len(row.cells) and bool(COMMENT.match(row.cells[at])) for row in rows]
            if 1 < (count := sum(marked)) < len(rows) and all(marked[:count]):
                raise InputError(
                    f"{file!r}, lines {rows[0].end} to {rows[count - 1].end}: these look like comments, but "
                    f"their # is in column {at + 1}. Remove them, or make that column the first."
                )


def _count_titles(rows: list[Row], width: int, header: bool | None) -> int:
    """How many rows stand above the table: comments, and text much narrower than the table."""
    used = sum(map(any, zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)))
    for count, (row, below) in enumerate(pairwise(rows)):
        filled = [cell for cell in row.cells if cell]
        comment = bool(COMMENT.match(row.cells[0])) and (
            len(row.cells) != width or _is_wide_comment(row, below, rows[count + 2 :], header)
        )
        narrow = len(filled) < used - 1 or (len(filled) == 1 < used and row.cells[0] != "")
        above_names = len(filled) < used and not _data_share(below.cells, rows[count + 2 :])
        above_names = above_names or (header is not False and _is_set_apart(row, below, rows[count + 2 :]))
        padded_data = header is False and len(row.cells) == width and not (above_names or comment)
        if padded_data or _NUMBER.fullmatch(filled[0]) or not (comment or narrow or above_names):
            return count
    return len(rows) - 1


def _is_set_apart(row: Row, below: Row, body: list[Row]) -> bool:
    """Whether a blank line separates this row from the names and data, which marks it as a title."""
    if len(body) < 2 or below.start == row.end or body[0].start > below.end:
        return False
    return not _data_share(below.cells, body) and _data_share(body[0].cells, body[1:]) == 1


def _is_wide_comment(row: Row, below: Row, body: list[Row], header: bool | None) -> bool:
    """Whether a full row that starts with # is a comment. Above data, it holds the names, as in `#id,age`."""
    if COMMENT.match(below.cells[0]):  # more comments, unless the samples are named #1, #2 and so on
        return bool(body) and not COMMENT.match(body[-1].cells[0])
    if header is False:
        return not row.cells[0][1:].isdecimal()
    return not _data_share(below.cells, body)


def _data_share(cells: list[str], body: list[Row]) -> float:
    """The share of a row's cells that are numbers, or values that their column holds again."""
    filled = {at: cell for at, cell in enumerate(cells) if cell not in MISSING_MARKS}
    numbers = {at: cell for at, cell in filled.items() if _NUMBER.fullmatch(cell)}
    others = [row.cells for row in body if [row.cells[0].lstrip("\ufeff"), *row.cells[1:]] != cells]
    joined_files = len(cells) > 1 and 2 * len(others) >= len(body)  # each brings its copy of the names
    below = list(zip_longest(*(others if joined_files else (row.cells for row in body))))
    again = {at for at, cell in filled.items() if at < len(below) and cell in below[at]}
    offsets = {int(cell) - at if cell.isdecimal() and len(cell) < 9 else None for at, cell in numbers.items()}
    if len(numbers) > 1 and len(offsets) == 1 and None not in offsets and not again >= set(numbers):
        return 0.0  # columns that pandas or R numbered
    return len(again | set(numbers)) / max(len(filled), 1)


def _decimal_mark(cells: list[str], separator: str) -> str | None:
    """Find the decimal mark: the one that most numbers use in a way that no thousands separator could."""
    numbers = [
        cell.lstrip("+-") for cell in cells if ("." in cell or "," in cell) and _NUMBER.fullmatch(cell)
    ]
    votes = {}
    for mark, other in (".,", ",."):
        grouped = re.compile(rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d*)?")
        votes[mark] = sum(number.count(mark) == 1 and not grouped.fullmatch(number) for number in numbers)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return "," if separator == ";" and any("," in number for number in numbers) else None


def _read_rows(open_stream: Opener, layout: _Layout, file: str, text: bool) -> pd.DataFrame:
    with open_stream() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # mixed columns are judged at analysis
        warnings.simplefilter("error", pd.errors.ParserWarning)
        for _ in range(layout.skipped):
            stream.readline()
        try:
            frame = pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal or ".",
                names=range(len(layout.names)),
                index_col=False,
                dtype=str if text else None,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=MISSING_MARKS,
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            if is_out_of_memory(error):
                raise
            _refuse_ragged(open_stream, layout, file)
            raise InputError(f"{file!r} is damaged below line {layout.skipped}: {error}") from None
    if frame.iloc[:, -1].hasnans and not _separators_add_up(open_stream, layout, len(frame)):
        _refuse_ragged(open_stream, layout, file)  # pandas pads short rows in silence
    return frame


def _separators_add_up(open_stream: Opener, layout: _Layout, rows: int) -> bool:
    with open_stream() as stream:
        for _ in range(layout.skipped):
            stream.readline()
        count = sum(block.count(layout.separator) for block in _blocks(stream))
    return layout.separator != " " and count == rows * (len(layout.names) - 1)


def _refuse_ragged(open_stream: Opener, layout: _Layout, file: str) -> None:
    width = len(layout.names)
    with open_stream() as stream:
        for row in _rows(stream, layout.separator):
            if row.start >= layout.skipped and (
                any(row.cells[width:]) or any(layout.names[len(row.cells) :])
            ):
                raise InputError(
                    f"{file!r}, line {row.start + 1}: expected {width} cells, found {len(row.cells)}. "
                    "Correct or remove that line."
                )


def _grouped_numbers(column: pd.Series, decimal: str | None) -> pd.Series:
    """Convert to numbers a column that pandas left as text for its thousands separators or a dash."""
    if decimal is None or not any(_NUMBER.fullmatch(str(cell)) for cell in column.iloc[:SAMPLE_LINES]):
        return column
    thousands = "[.'’ \u00a0\u202f]" if decimal == "," else "[,'’ \u00a0\u202f]"
    whole = rf"[1-9]\d{{0,2}}({thousands}\d{{3}})+|\d*"
    number = re.compile(rf"[-+−]?({whole})([{decimal}]\d+)?([eE][-+]?\d+)?")
    texts = {cell: cell.strip() for cell in column.unique() if isinstance(cell, str)}
    if any(_NUMBER.fullmatch(text) and not number.fullmatch(text) for text in texts.values()):
        return column  # it follows another convention than the rest of the file
    plain = {
        cell: re.sub(thousands, "", text).replace(decimal, ".")
        for cell, text in texts.items()
        if number.fullmatch(text)
    }
    column = column.map(lambda cell: plain.get(cell, cell))
    try:
        return pd.to_numeric(column)
    except ValueError:
        return column


def _with_row_names(frame: pd.DataFrame, file: str, notes: list[str]) -> pd.DataFrame:
    first = frame.iloc[:, 0]
    if _SUMMARY.fullmatch(str(first.iloc[-1]).strip()) and (first == first.iloc[-1]).sum() == 1:
        raise InputError(f"{file!r} ends in a {first.iloc[-1]!r} row, which is not a sample. Remove it.")
    if frame.shape[1] > 1 and first.name == "" and names_the_rows(first, first=True):
        notes.append("The first column names the rows, so it is not a variable.")
        return frame.iloc[:, 1:].set_axis(pd.Index(first).rename(None))
    return frame
