"""The one door for cohorts: 0/1 tables, MAF and GISTIC, alone or together."""

import os
import re
from collections import Counter
from typing import Any, TypedDict, Unpack

import pandas as pd

from satcausal.data.events import Events, events_from_frame, gene_of
from satcausal.data.options import as_names, label, listed
from satcausal.errors import InputError, require_known
from satcausal.formats.gistic import gistic_events, is_gistic
from satcausal.formats.maf import SAMPLE, column_named, is_maf, maf_events
from satcausal.formats.tables import frame_from_object, read_frame
from satcausal.formats.tables_delimited import default_names

_TCGA_PATIENT = re.compile(r"TCGA-\w\w-\w{4}(?=-)")
_SAMPLE_TITLES = (SAMPLE, "sample", "samples", "sample_id", "barcode", "patient", "patient_id", "id")


class EventOptions(TypedDict, total=False):
    columns: Any  # only these events or genes
    exclude: Any
    min_frequency: float | None
    top: int | None  # only the commonest
    samples: Any  # the whole cohort, as names or a file
    silent: bool  # MAF: count silent mutations too
    by_type: bool  # MAF: an event for each gene and class of mutation
    low_level: bool  # GISTIC: count calls of ±1 too


def load_events(source: Any, **options: Unpack[EventOptions]) -> Events:
    """Read a 0/1 table, MAF or GISTIC table, as a path, DataFrame or array; or join a list of them."""
    for name in options:
        require_known("option", name, EventOptions.__annotations__)
    several = isinstance(source, list | tuple) and source and all(map(_is_cohort, source))
    sources = list(source) if several else [source]
    parts = [_read(part, options, alone=len(sources) == 1) for part in sources]
    cohort = None if options.get("samples") is None else _sample_names(options["samples"])
    if len(parts) == 1 and cohort is None:
        events, mutated_only = parts[0]
        if mutated_only:
            events = events.noted(
                "A MAF omits samples with no mutation. List the cohort in samples to count them."
            )
    else:
        events = _joined(parts, cohort)
    present = {*events.names, *map(gene_of, events.names)}
    unread = len(parts) == 1 and parts[0][1] is None  # a table's excluded columns are already gone
    exclude = [name for name in as_names(options.get("exclude")) if name in present or not unread]
    return events.select(
        None if unread else options.get("columns"), exclude, options.get("min_frequency"), options.get("top")
    )


def _is_cohort(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | pd.DataFrame | Events)


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, str | os.PathLike):
        frame = read_frame(source)
        samples = column_named(frame, SAMPLE) if is_maf(frame) else None
        if samples is not None and pd.api.types.is_numeric_dtype(samples):
            written = read_frame(source, text=True)
            names = column_named(written, SAMPLE)
            if names is not None and names.nunique() > samples.nunique():  # such as 01 and 001
                return written
        return frame
    frame = source if isinstance(source, pd.DataFrame) else frame_from_object(source)
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    return frame.set_axis(default_names(frame.shape[1]), axis=1) if unnamed else frame


def _read(source: Any, options: EventOptions, alone: bool) -> tuple[Events, bool | None]:
    """The events, and whether only mutated samples are listed; None for a table that is already selected."""
    if isinstance(source, Events):
        return source, False
    frame = _as_frame(source)
    if is_maf(frame):
        return maf_events(
            frame, silent=bool(options.get("silent")), by_type=bool(options.get("by_type"))
        ), True
    if is_gistic(frame):
        return gistic_events(frame, low_level=bool(options.get("low_level"))), False
    if alone:
        return events_from_frame(frame, options.get("columns"), options.get("exclude")), None
    return events_from_frame(frame), False


def _sample_names(samples: Any) -> list[str]:
    if isinstance(samples, str | os.PathLike):
        titled = read_frame(samples, header=True)
        found = [column for title in _SAMPLE_TITLES if (column := column_named(titled, title)) is not None]
        if not found and titled.shape[1] > 1:
            raise InputError(
                f"{os.fspath(samples)!r} needs one column of names, or a column titled 'sample'."
            )
        samples = (found[0] if found else read_frame(samples, header=False).iloc[:, 0]).dropna().tolist()
        numbered = [any(map(str.isdigit, label(name))) for name in samples]
        if not found and len(samples) > 1 and not numbered[0] and all(numbered[1:]):
            samples = samples[1:]  # a title of the user's own
    return list(dict.fromkeys(name.strip() for name in as_names(samples)))


def _patient(sample: str) -> str:
    match = _TCGA_PATIENT.match(sample)
    return match[0] if match else sample


def _joined(parts: list[tuple[Events, bool | None]], cohort: list[str] | None) -> Events:
    """The samples of the list, or those of the full tables. A sample that a MAF omits has no mutation."""
    lists = [part.samples for part, _ in parts] + ([tuple(cohort)] if cohort is not None else [])
    notes = [note for part, _ in parts for note in part.notes]
    if not set(lists[0]).intersection(*lists):  # TCGA's barcodes differ from one assay to the next
        lists = [tuple(map(_patient, names)) for names in lists]
        notes.append("TCGA barcodes are matched by patient.")
    for names in lists:
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise InputError(f"The sample or patient {name!r} is listed twice. Keep one sample of each.")
    if not set(lists[0]).intersection(*lists):
        examples = " and ".join(repr(names[0]) for names in lists if names)
        raise InputError(f"The inputs and the sample list share no sample. They have names like {examples}.")
    full = [
        set(names)
        for names, sparse in zip(lists, [*(s for _, s in parts), False], strict=False)
        if not sparse
    ]
    everyone = set().union(*lists)
    kept = sorted(everyone.intersection(*full))
    if len(kept) < len(everyone):
        notes.append(
            f"Samples left out for being absent from a table or the list: {len(everyone) - len(kept):,}."
        )
    frames = [
        pd.DataFrame(part.values, list(names), list(part.names)).reindex(kept, fill_value=False)
        for (part, _), names in zip(parts, lists, strict=False)
    ]
    joined = pd.concat(frames, axis=1)
    if joined.columns.has_duplicates:
        twice = listed(map(label, joined.columns[joined.columns.duplicated()]))
        raise InputError(f"Several inputs have the events {twice}. Rename them, or merge those inputs first.")
    return Events.of(joined.columns, kept, joined.to_numpy(), notes)
