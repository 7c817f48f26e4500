"""A checked cohort: which events occurred in which samples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.columns import names_the_rows
from satcausal.data.options import as_names, label, listed
from satcausal.errors import InputError, require_count, require_known, require_share

_TRUTH = {"1": 1, "1.0": 1, "true": 1, "yes": 1, "0": 0, "0.0": 0, "false": 0, "no": 0}
MOST_INCOMPLETE = 0.1  # to drop a larger share of the samples could bias the frequencies


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Binary events by sample.

    They are sorted by frequency and then by co-occurrence, so that no answer depends on names or positions.
    """

    names: tuple[str, ...]
    samples: tuple[str, ...]
    values: NDArray[np.bool_]  # samples by events
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # the source's other events, which knowledge may still name
    burden: NDArray[np.int64] | None = None  # per sample, all its alterations in the source
    covariates: pd.DataFrame | None = None  # a row for each sample, and a column of labels for each
    fractions: pd.Series | None = None  # by sample and event: the allele or cell fraction

    @classmethod
    def of(
        cls, names: Iterable[str], samples: Iterable[str], values: NDArray, notes: Iterable[str] = ()
    ) -> "Events":
        names, counts = list(names), values.sum(axis=0)
        # A sample weighs as much as its events, and an event as its samples. Whole numbers keep ties exact.
        weights = np.einsum("se,e->s", values.astype(bool, copy=False), counts.astype(np.int64) + 1)
        co_occurrence = np.einsum("se,s->e", values.astype(bool, copy=False), weights)
        order = sorted(range(len(names)), key=lambda at: (-counts[at], -co_occurrence[at], names[at]))
        ordered = np.ascontiguousarray(values[:, order], dtype=bool)
        return cls(tuple(names[at] for at in order), tuple(samples), ordered, tuple(notes))

    @cached_property
    def frequencies(self) -> dict[str, float]:
        return dict(zip(self.names, self.values.mean(axis=0).tolist(), strict=True))

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values.astype(int), pd.Index(self.samples, name="sample"), list(self.names))

    def noted(self, *notes: str) -> "Events":
        return replace(self, notes=self.notes + notes)

    def named(self, wanted: Any, *, skip_left_out: bool = False) -> list[str]:
        """The events with these names. A gene's name stands for all its events, as in "TET2:Missense"."""
        found = []
        for name in as_names(wanted):
            own = [name] if name in self.frequencies else [n for n in self.names if gene_of(n) == name]
            if not own and not any(name in (event, gene_of(event)) for event in self.left_out):
                require_known("event", name, (*self.names, *self.left_out))
            if not own and not skip_left_out:
                raise InputError(
                    " ".join([f"{name!r} is not among the events that count. Leave it out.", *self.notes])
                )
            found += own
        return list(dict.fromkeys(found))

    def select(
        self,
        columns: Any = None,
        exclude: Any = None,
        min_frequency: float | None = None,
        top: int | None = None,
    ) -> "Events":
        """The events that pass every filter. `top` also keeps those tied with the last."""
        counts = self.values.sum(axis=0)
        excluded = as_names(exclude)
        wanted = [name for name in as_names(columns) if not {name, gene_of(name)} & set(excluded)]
        kept = np.isin(self.names, self.names if columns is None else self.named(wanted))
        kept &= ~np.isin(self.names, self.named(excluded, skip_left_out=True))
        if min_frequency is not None:
            require_share("min_frequency", min_frequency)
            kept &= counts / len(self.samples) >= min_frequency
        if top is not None:
            require_count("top", top, 1)
            kept &= counts >= counts[kept][:top].min(initial=len(self.samples))
        if not self.names:
            raise InputError("No event is left. Name more columns, or exclude fewer.")
        if kept.all():
            return self
        if not kept.any():
            raise InputError(
                f"No event is left after selecting. The commonest, {self.names[0]!r}, occurs in "
                f"{self.frequencies[self.names[0]]:.1%} of the samples."
            )
        names = [name for name, keep in zip(self.names, kept, strict=True) if keep]
        note = f"Selected {len(names):,} of {len(kept):,} events."
        left_out = (*self.left_out, *compress(self.names, ~kept))
        return replace(
            self,
            names=tuple(names),
            values=self.values.compress(kept, axis=1),
            notes=(*self.notes, note),
            left_out=left_out,
            burden=self.values.sum(axis=1) if self.burden is None else self.burden,
        )

    def __repr__(self) -> str:
        return f"Events({len(self.samples):,} samples; {listed(self.names)})"


def gene_of(event: str) -> str:
    return event.partition(":")[0]


def as_truth(column: pd.Series) -> NDArray[np.float64]:
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        numbers = column.astype(str).str.strip().str.lower().map(_TRUTH).to_numpy(dtype=float)
    wrong = np.flatnonzero((numbers != 0) & (numbers != 1) & column.notna().to_numpy())
    if len(wrong):
        raise InputError(
            f"Column {column.name!r} holds {label(column.iloc[wrong[0]])!r} in row {wrong[0] + 1}, but an "
            "event is 0 or 1. Recode the column, or leave it out with exclude."
        )
    return numbers


def events_from_frame(frame: pd.DataFrame, columns: Any = None, exclude: Any = None) -> Events:
    """A table of 0 and 1, with a row for each sample. Only the wanted columns need be events."""
    notes = list(frame.attrs.get("notes", ()))
    frame = frame.set_axis([label(name) for name in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are named {twice!r}. Rename one.")
    for at, name in enumerate(frame.columns if frame.shape[1] > 1 else ()):
        if _names_samples(frame[name], first=at == 0):
            frame = frame.set_index(name)
            break
    if len(frame) < 2 or not frame.shape[1]:
        raise InputError("A cohort needs at least two samples (rows) and one event (column).")
    everything = Events.of(frame.columns, (), np.zeros((1, frame.shape[1])))
    dropped = set(everything.named(exclude))
    names = [n for n in (frame.columns if columns is None else everything.named(columns)) if n not in dropped]
    values = np.array([as_truth(frame[name]) for name in names]).reshape(len(names), len(frame)).T
    complete = ~np.isnan(values).any(axis=1)
    if not complete.all():
        incomplete = listed(names[at] for at in np.flatnonzero(np.isnan(values).any(axis=0)).tolist())
        if (~complete).mean() > MOST_INCOMPLETE:
            raise InputError(
                f"{(~complete).sum()} of {len(frame)} samples have empty cells, in {incomplete}. "
                "Write 0 where an event is absent, or remove those samples or columns."
            )
        notes.append(f"Left out {(~complete).sum()} of {len(frame)} samples for empty cells in {incomplete}.")
    events = Events.of(
        names, (label(name).strip() for name in frame.index[complete]), values[complete], notes
    )
    return replace(events, left_out=tuple(frame.columns.difference(names)))


def _names_samples(column: pd.Series, first: bool) -> bool:
    """A column of numbers needs a title such as "sample", wherever it stands."""
    numeric = pd.api.types.is_numeric_dtype(column)
    return names_the_rows(column, first or numeric)
