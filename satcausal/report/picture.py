"""A matplotlib figure that needs no backend, and in which users' names stay plain text."""

import io
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path

from satcausal.formats.text import PathLike, atomic_writer, picture_format

INK, MUTED, BLUE, RED = "#1f2933", "#616e7c", "#2166ac", "#b2182b"
POINTS = 72  # in an inch
FONT = "DejaVu Sans"  # ships with matplotlib
DPI = 160
MOST_PIXELS = 40e6  # A larger picture gets a lower resolution, which bounds its memory.
_MISSING_GLYPH = "Glyph .* missing"
# Text stays editable text, and SVG ids are the same on every run.
_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "satcausal", "pdf.fonttype": 42}
_NO_DATE: dict[str, Any] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


@cache
def _font_for(character: str) -> str:
    """An installed font that has the character, if any does."""
    fonts = font_manager.fontManager.ttflist
    for font in sorted(fonts, key=lambda font: (font.name != FONT, "Sans" not in font.name, font.name)):
        usable = font.style == "normal" and "Last Resort" not in font.name and Path(font.fname).is_file()
        if usable and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return FONT


def printable(text: str) -> str:
    """Escape control characters, which no font draws and XML forbids."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def plain(texts: Iterable[str]) -> dict[str, Any]:
    """Keywords for matplotlib text: no mathematics, and fonts that hold every character of `texts`."""
    needed = sorted({_font_for(c) for text in texts for c in text if not c.isascii()} - {FONT})
    return {"family": [FONT, *needed, "sans-serif"], "parse_math": False, "usetex": False}


def text_width(text: str, size: float) -> float:
    """The width of the longest line, in points."""
    font = font_manager.FontProperties(family=plain([text])["family"], size=size)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        return max(
            text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")
        )


class Picture(Figure):
    """A `Figure` that pyplot does not know of. It shows itself in a notebook."""

    def encoded(self, format: str) -> bytes:
        """The content of a PNG, SVG or PDF file. The same picture gives the same bytes."""
        dpi = min(DPI, (MOST_PIXELS / self.get_size_inches().prod()) ** 0.5)
        stream = io.BytesIO()
        with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
            if format == "svg":  # the viewer's fonts draw the text
                warnings.filterwarnings("ignore", _MISSING_GLYPH)
            self.savefig(stream, format=format, dpi=dpi, facecolor="white", metadata=_NO_DATE.get(format))
        return stream.getvalue()

    def save(self, path: PathLike) -> None:
        """Write PNG, SVG or PDF, as the suffix says."""
        content = self.encoded(picture_format(path))
        with atomic_writer(path, binary=True) as stream:
            stream.write(content)

    def _repr_svg_(self) -> str:
        return self.encoded("svg").decode()
