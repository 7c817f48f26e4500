"""The report: one HTML page that loads nothing else and runs no script."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2

from satcausal.report.picture import Picture

MOST_ROWS = 300  # of a listing, so that the page stays small
FOLDED_FROM = 16  # rows. A longer listing starts collapsed, so that it does not bury the next section.


class Listing(NamedTuple):
    title: str
    columns: Sequence[str]  # none for a plain list
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # the columns to align right
    folded: bool = False


def listing(
    title: str, columns: list[str], rows: list, numeric: Sequence[int] = (), fold: bool = False
) -> Listing:
    """A `Listing` whose title counts its rows, cut short and collapsed if it is long."""
    count = f"{len(rows):,}" if len(rows) <= MOST_ROWS else f"the first {MOST_ROWS} of {len(rows):,}"
    return Listing(f"{title} ({count})", columns, rows[:MOST_ROWS], numeric, fold or len(rows) >= FOLDED_FROM)


@dataclass(frozen=True)
class Section:
    """A section of the page. Every string is plain text, which the template escapes."""

    title: str
    paragraphs: Sequence[str] = ()
    points: Sequence[str] = ()
    pictures: Sequence[tuple[str, Picture]] = ()  # each with its description
    listings: Sequence[Listing] = ()
    code: str = ""
    folded_pictures: Sequence[tuple[str, Picture]] = ()


def _address(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(picture.encoded("svg")).decode()


def _rendered(template: str, **values: Any) -> str:
    loader, strict = jinja2.PackageLoader("satcausal", "report"), jinja2.StrictUndefined
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=strict, trim_blocks=True)
    templates.filters["address"] = _address
    return templates.get_template(template).render(**values)


def page(
    status: str, headline: Sequence[str], sections: Sequence[Section], title: str = "Causal discovery report"
) -> str:
    return _rendered(
        "page.html",
        title=title,
        status=status,
        headline=headline,
        sections=sections,
        version=version("satcausal"),
    )


def card(headline: Sequence[str], picture: Picture | None, notes: Sequence[str]) -> str:
    """A result in a notebook."""
    return _rendered("card.html", headline=headline, picture=picture, notes=notes)
