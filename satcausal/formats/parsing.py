"""Tools for parsers: numbered lines, tokens, and errors that name the file and the line."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from satcausal.errors import EXCERPT_LENGTH, InputError
from satcausal.formats.text import PathLike

COMMENTS = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"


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


class Token(NamedTuple):
    kind: str  # "word", "quoted", "sign", or "end" after the last one
    text: str
    line: int


class Tokens:
    """A stream of tokens that knows its line, for the formats with braces: BIF, DOT and dagitty."""

    def __init__(self, text: str, *, skip: str, quoted: str, word: str, sign: str) -> None:
        """Each option is a regular expression; `quoted` matches what lies between double quotes."""
        pattern = rf'\s+|{skip}|"(?P<quoted>{quoted})"|(?P<sign>{sign})|(?P<word>{word})|(?P<stray>.)'
        self._tokens, line = [], 1
        for found in re.finditer(pattern, text):
            if found.lastgroup == "stray":
                raise InputError(f"line {line}: Unexpected {found[0]!r}. Put odd names in double quotes.")
            if found.lastgroup:
                self._tokens.append(Token(found.lastgroup, found[found.lastgroup], line))
            line += found[0].count("\n")
        self._tokens.append(Token("end", "", text.rstrip().count("\n") + 1))
        self._tokens.reverse()

    @property
    def next(self) -> Token:
        return self._tokens[-1]

    def at(self, *texts: str) -> bool:
        """Whether one of these signs or keywords comes next."""
        return self.next.kind != "quoted" and self.next.text.lower() in texts

    def accept(self, *texts: str) -> str | None:
        """Consume and return the next token if it is one of these, and otherwise return None."""
        return self._tokens.pop().text.lower() if self.at(*texts) else None

    def expect(self, *texts: str) -> str:
        """Consume and return the next token, which must be one of these."""
        if not (found := self.accept(*texts)):
            raise self.unexpected(" or ".join(map(repr, texts)))
        return found

    def name(self, what: str = "a name") -> str:
        if self.next.kind not in ("word", "quoted"):
            raise self.unexpected(what)
        return self._tokens.pop().text

    def expect_end(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("the end of the file")

    def unexpected(self, wanted: str) -> InputError:
        found = "the end of the file" if self.next.kind == "end" else repr(self.next.text[:EXCERPT_LENGTH])
        return InputError(f"line {self.next.line}: Expected {wanted}, but found {found}.")
