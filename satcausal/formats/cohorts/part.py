"""What every reader of a cohort's files returns, and how it finds its columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from satcausal.data.columns import as_numbers
from satcausal.data.events import Events
from satcausal.data.missing import is_mark_among_numbers
from satcausal.data.options import label, listed


@dataclass(frozen=True, eq=False)
class Part:
    """The events of one input."""

    calls: pd.DataFrame  # samples by events, true or false
    assay: Hashable  # what was looked for; batches of samples with the same assay are stacked
    altered_only: bool = False  # it omits the samples in which nothing was found
    notes: Sequence[str] = ()
    left_out: Sequence[str] = ()  # events that it names but does not count
    missing: pd.DataFrame = field(
        default_factory=pd.DataFrame
    )  # true where a sample has no call for an event
    mutations: pd.DataFrame | None = None  # a MAF's accepted calls, by sample: event and fraction

    @classmethod
    def of(cls, events: Events) -> "Part":
        calls = pd.DataFrame(events.values, list(events.samples), list(events.names))
        return cls(calls, frozenset(events.names), notes=events.notes, left_out=events.left_out)


def plain(text: object) -> str:
    """In lower case, with underscores for spaces, dots and hyphens."""
    return label(text).strip().casefold().replace(" ", "_").replace(".", "_").replace("-", "_")


def plain_titles(frame: pd.DataFrame) -> list[str]:
    return [plain(name).lstrip("#_") for name in frame.columns]


def column_named(frame: pd.DataFrame, *titles: str) -> pd.Series | None:
    """The column with the first of these titles that the frame has, however it is spelled."""
    present = plain_titles(frame)
    return next((frame.iloc[:, present.index(each)] for each in map(plain, titles) if each in present), None)


def as_texts(column: pd.Series) -> pd.Series:
    """A column as stripped text, which is empty for a missing value."""
    codes, values = pd.factorize(column)
    return pd.Series(pd.Index([*(label(value).strip() for value in values), ""], dtype=object)[codes])


def without_remarks(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop columns of text, such as remarks, from among the samples' numeric columns. Add a note on them."""

    def is_remark(column: pd.Series) -> bool:
        if column.dtype.kind != "O":
            return False
        texts = [text for text in as_texts(column).unique() if not is_mark_among_numbers(text)]
        return bool(texts) and bool(pd.isna(as_numbers(texts)).all())

    remarks = pd.Index([is_remark(column) for _, column in cells.items()], dtype=bool)
    if remarks.all() or not remarks.any():
        return cells, []
    note = f"Columns of text are not samples: {listed(map(label, cells.columns[remarks]))}."
    return cells.loc[:, ~remarks], [note]
