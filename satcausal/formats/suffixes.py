"""What an output file's name says, checked before any work is done."""

import os
from collections.abc import Collection
from pathlib import Path

from satcausal.errors import InputError
from satcausal.formats.text import PathLike

PICTURES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")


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
    """The suffix, in lower case, of a file that can be written."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise InputError(f"The suffix of {os.fspath(path)!r} must be one of {', '.join(allowed)}.")
    require_folder(path)
    return suffix


def picture_format(path: PathLike) -> str:
    return output_suffix(path, PICTURES)[1:]
