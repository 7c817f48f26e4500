"""Small pieces of wording that printed output and pages share."""

import sys
from collections.abc import Sequence

NAMES_IN_PROSE = 8  # A sentence lists this many names, and counts the rest.


def section(title: str, lines: Sequence[str]) -> list[str]:
    """A titled, indented list; nothing if it is empty."""
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def for_output(text: str) -> str:
    """Escape the characters that standard output cannot encode, as Python's own prompt does."""
    if getattr(sys.stdout, "errors", None) not in ("strict", "surrogateescape"):
        return text
    return text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def joined(items: Sequence[str], most: int | None = None) -> str:
    """Join items as in prose: a, b and c. Items beyond `most` are only counted."""
    if most is not None and len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"
