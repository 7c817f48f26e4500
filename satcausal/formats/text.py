"""Reads users' text files, checks output paths, and writes files atomically.

All readers and writers use it.
"""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

from satcausal.errors import InputError
from satcausal.memory import is_out_of_memory, within_memory

PathLike = str | os.PathLike[str]
ENCODING = "utf-8-sig"  # UTF-8, with or without a byte-order mark
PICTURES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")
SPREADSHEET_FORMULA = r"'*[-=+@]"  # a spreadsheet would run such a cell, unless an apostrophe comes first
ENCODING_REMEDY = "For a table, you may name its own, as in encoding='cp1252' (--encoding cp1252)."
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")  # not found in text; UTF-16 does have zeros
SNIFFED_BYTES = 1024  # a binary format shows a control byte in its header


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Give `path` to the block, and turn the block's failure to open or decode it into an InputError."""
    name = os.fspath(path)
    try:
        with within_memory(repr(name)):
            yield Path(name).expanduser()
    except FileNotFoundError:
        raise InputError(f"The file {name!r} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name!r} is a folder. Give the path of a file.") from None
    except UnicodeError:
        raise not_text(path) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {name!r}: {getattr(error, 'strerror', None) or error}.") from None


def _opener(file: Path) -> Any:
    return gzip.open if file.suffix.lower() == ".gz" else open


def has_suffix(source: object, suffix: str) -> bool:
    """Whether this is a path with that suffix, optionally followed by `.gz`."""
    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).name.lower().removesuffix(".gz").endswith(suffix)


def is_inline(source: object) -> bool:
    """Whether a string is a file's content and not its path: it has several lines, or ends in a bracket."""
    if not isinstance(source, str) or os.path.exists(source):
        return False
    return "\n" in source.strip() or source.rstrip().endswith(("}", "]", ">"))


def not_text(path: PathLike) -> InputError:
    """The error for a file that could not be decoded. Its advice differs for binary files and for text."""
    name, file, start = os.fspath(path), Path(path).expanduser(), b""
    with suppress(OSError, EOFError, zlib.error):
        if file.is_file():  # a pipe cannot be read again
            with _opener(file)(file, "rb") as stream:
                start = stream.read(SNIFFED_BYTES)
    if _CONTROL_BYTE.search(start) and not start.startswith(_UTF_16_MARKS):
        return InputError(
            f"{name!r} is in an unknown binary format. Export it as text, such as CSV. A table from Excel, "
            "Parquet, Stata, SPSS or SAS is read if it has its usual suffix."
        )
    return InputError(f"{name!r} is not UTF-8 text. Save it again with the UTF-8 encoding. {ENCODING_REMEDY}")


@contextmanager
def decoding(path: PathLike, what: str) -> Iterator[Any]:
    """Open a binary file for a library to read in the block. `what` names the format in any error."""
    with reading(path) as file, file.open("rb") as stream:
        try:
            yield stream
        except InputError:
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            if is_out_of_memory(error):
                raise
            raise InputError(
                f"Cannot read {os.fspath(path)!r} as {what}: {error}. Save it again, or export it as CSV."
            ) from None


@contextmanager
def open_text(path: PathLike, encoding: str | None = None) -> Iterator[IO[str]]:
    """Open a text file, by default as UTF-8, with universal newlines. A `.gz` file is decompressed."""
    encoding = ENCODING if codecs.lookup(encoding or "utf-8").name == "utf-8" else encoding
    with reading(path) as file, _opener(file)(file, "rt", encoding=encoding) as stream:
        yield stream


def read_text(path: PathLike) -> str:
    """The whole of `open_text(path)`."""
    with open_text(path) as stream:
        return stream.read()


@contextmanager
def atomic_writer(path: PathLike, *, binary: bool = False) -> Iterator[IO[Any]]:
    """A stream whose content replaces `path` when the block ends. After an error, the old file is kept."""
    target = Path(path).expanduser()
    options: dict[str, Any] = {"mode": "wb"} if binary else {"mode": "w", "encoding": "utf-8", "newline": ""}
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with open(target, **options) as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".{uuid4().hex}.part")
        try:
            with open(draft, **options) as stream:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield stream
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except FileNotFoundError:
        raise InputError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.") from None
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)!r}: {error.strerror or error}.") from None


def require_folder(path: PathLike) -> None:
    """Refuse a path at which no file can be written."""
    target = Path(path).expanduser()
    if os.path.isdir(target):
        raise InputError(f"{os.fspath(path)!r} is a folder. Give the path of a file.")
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    if not os.access(target if os.path.exists(target) else target.parent, os.W_OK):
        raise InputError(f"Cannot write {os.fspath(path)!r}: permission denied.")


def output_suffix(path: PathLike, allowed: Collection[str]) -> str:
    """Check that the path is writable and has an allowed suffix. Return that suffix in lower case."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise InputError(f"The suffix of {os.fspath(path)!r} must be one of {', '.join(allowed)}.")
    require_folder(path)
    return suffix


def picture_format(path: PathLike) -> str:
    return output_suffix(path, PICTURES)[1:]
