"""Numbered lines, with refusals that say which file and line they concern."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from satcausal.errors import InputError
from satcausal.formats.text import PathLike


def numbered_lines(text: str, comments: tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
    """The stripped lines that are neither blank nor comments."""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith(comments):
            yield number, line


@contextmanager
def _prefixed(prefix: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def at_line(number: int) -> AbstractContextManager[None]:
    return _prefixed(f"line {number}: ")


def in_file(path: PathLike) -> AbstractContextManager[None]:
    return _prefixed(f"In {os.fspath(path)!r}, ")
