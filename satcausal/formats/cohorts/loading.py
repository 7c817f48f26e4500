"""The entry point for reading cohorts: 0/1 tables, MAF and GISTIC, alone or together."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pandas as pd

from satcausal.data.events import Events, events_from_frame, gene_of
from satcausal.data.options import as_names, check_options, label
from satcausal.errors import InputError
from satcausal.formats.cohorts.covariates import covariate_table, with_covariates, without
from satcausal.formats.cohorts.gene_rows import by_gene
from satcausal.formats.cohorts.gistic import gistic_part, is_gistic
from satcausal.formats.cohorts.joining import cohort_of
from satcausal.formats.cohorts.maf import is_maf, maf_part
from satcausal.formats.cohorts.panels import Panels
from satcausal.formats.cohorts.part import Part, column_named, without_remarks
from satcausal.formats.cohorts.samples import SAMPLE_TITLES, sample_names, sequenced_samples
from satcausal.formats.tables.delimited import default_names
from satcausal.formats.tables.labelled import LABELLED, read_labelled
from satcausal.formats.tables.loading import frame_from_object, read_frame
from satcausal.options import known_options


class EventOptions(TypedDict, total=False):
    columns: Any  # only these events or genes
    exclude: Any
    header: bool | None  # whether a file's first row names the columns
    encoding: str | None  # of files that are not in UTF-8
    min_frequency: float | None
    top: int | None  # only the commonest
    samples: Any  # the whole cohort, as names or a file
    silent: bool  # MAF: count every class of mutation
    by_type: bool  # MAF: an event for each gene and class of mutation
    low_level: bool | None  # GISTIC: count calls of ±1 too; by default only for peaks
    covariates: Any  # a table or file of them, or names of columns in the input or in `samples`
    clonality: bool | str  # MAF: read allele or cell fractions, from the column of this name if one is given


@known_options
def load_events(source: Any, **options: Unpack[EventOptions]) -> Events:
    """Read a 0/1 table, MAF or GISTIC table, as a path, DataFrame or array; or join a list of them.

    Parameters
    ----------
    source
        One input, or a list of those of one cohort. cBioPortal's gene panels and their matrix may be among
        them, and are otherwise looked for beside a MAF or copy numbers.
    **options
        - `columns`, `exclude`: the events or genes to keep, and those to leave out.
        - `min_frequency`: keep only the events that occur in at least this share of the samples.
        - `top`: keep only this many of the commonest events, and any that tie with the last.
        - `samples`: the whole cohort, as names, a table or a file. A MAF omits samples with no mutation, so
          list the cohort here to count them.
        - `silent`: for a MAF, count silent and non-coding mutations too.
        - `by_type`: for a MAF, make an event of each gene and class of mutation, and not of each gene.
        - `low_level`: count copy-number calls of ±1 as well as ±2. The default does so only for peaks.
        - `covariates`: properties of the samples for `sbcn` to adjust for, such as subtype. Give a table, a
          file, or the names of columns in the input or in `samples`.
        - `clonality`: for a MAF, read the allele or cancer cell fractions by which `sbcn` orders events.
          Give True to find their column, or give its name.
        - `header`: whether a file's first row names the columns. By default this is detected.
        - `encoding`: the text encoding of a file that is not in UTF-8.

    Returns
    -------
    Events
        Its `names`, `samples` and `values`, with `notes` on what was left out.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.load_events({"APC": [1, 1, 1, 0], "KRAS": [1, 0, 0, 0]}).names
    ('APC', 'KRAS')
    """
    several = isinstance(source, list | tuple) and source and all(map(_is_cohort, source))
    sources = list(source) if several else [source]
    samples, covariates, columns = (options.get(name) for name in ("samples", "covariates", "columns"))
    sources, sequenced, panels = _opened(sources, options)
    if covariates is None and (len(sources) > 1 or samples is not None):  # joining must not lose them
        covariates = next((each.covariates for each in sources if isinstance(each, Events)), None)
    table = None if covariates is None else covariate_table(covariates, sources, samples)
    if table is not None:  # a column that is a covariate is not also an event
        sources = [each if isinstance(each, Events) else without(each, table) for each in sources]
    parts = [_read(*each, options, alone=len(sources) == 1) for each in zip(sources, sequenced, strict=True)]
    as_listed = len(parts) == 1 and samples is None and isinstance(parts[0], Events)
    if as_listed and isinstance(parts[0], Events):
        events = parts[0]
    else:
        cohort = None if samples is None else sample_names(samples)
        events = cohort_of([Part.of(part) if isinstance(part, Events) else part for part in parts], cohort)
    if panels.matrices:
        events = panels.sequenced(events, None if columns is None else events.named(columns))
        as_listed = False
    if options.get("clonality") and events.fractions is None:
        raise InputError("clonality needs a MAF with allele or cell fractions. Give one, or leave it out.")
    if table is not None:
        events = with_covariates(events, table, as_listed)
    return events.select(columns, options.get("exclude"), options.get("min_frequency"), options.get("top"))


def _is_cohort(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | pd.DataFrame | Events)


def _opened(sources: list[Any], options: EventOptions) -> tuple[list[Any], list[list[str]], Panels]:
    """The tables of events, the samples that each lists as sequenced, and the gene panels."""
    panels, tables, sequenced, studies = Panels(), [], [], []
    for source in sources:
        if len(sources) > 1 and panels.take_panel(source):
            continue
        table = source if isinstance(source, Events) else _as_frame(source, options)
        if len(sources) > 1 and panels.take_matrix(table):
            continue
        is_study = isinstance(source, str | os.PathLike) and (is_maf(table) or is_gistic(table))
        studies += [source] * is_study
        tables.append(table)
        sequenced.append(
            sequenced_samples(source, options.get("encoding")) if is_study and is_maf(table) else []
        )
    if not tables:
        raise InputError("These are gene panels. Give the mutations or copy numbers with them.")
    panels.look_beside(studies)
    return tables, sequenced, panels


def _as_frame(source: Any, options: EventOptions) -> pd.DataFrame:
    header, encoding = options.get("header"), options.get("encoding")
    if isinstance(source, str | os.PathLike):
        if Path(source).suffix.lower() in LABELLED:  # read the codes 0 and 1, and not their value labels
            check_options({"encoding": encoding})
            return read_labelled(source, {"types": "continuous", "encoding": encoding})
        return _with_written_samples(partial(read_frame, source, header=header, encoding=encoding))
    frame = source if isinstance(source, pd.DataFrame) else frame_from_object(source)
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    return frame.set_axis(default_names(frame.shape[1]), axis=1) if unnamed else frame


def _with_written_samples(read: Callable[..., pd.DataFrame]) -> pd.DataFrame:
    """Read a table, keeping sample names such as 01 and 001 as text although they look like numbers."""
    frame = read()
    samples = column_named(frame, *SAMPLE_TITLES)
    if samples is not None and samples.dtype.kind in "iuf" and frame.columns.is_unique:
        written = read(text=True)
        if written.shape == frame.shape and (is_maf(frame) or is_gistic(frame) or len(frame) > 2):
            frame[samples.name] = written[samples.name].to_numpy()
    return frame


def _read(
    frame: pd.DataFrame | Events, sequenced: list[str], options: EventOptions, alone: bool
) -> Part | Events:
    """Recognise a table as a MAF, copy numbers, genes in rows or samples in rows, and read its events."""
    if isinstance(frame, Events):
        return frame
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    flat = frame.reset_index(drop=not named)
    if is_maf(flat):
        silent, by_type = bool(options.get("silent")), bool(options.get("by_type"))
        return maf_part(
            flat, sequenced, silent=silent, by_type=by_type, clonality=options.get("clonality", False)
        )
    if is_gistic(flat):
        return gistic_part(flat, options.get("low_level"))
    if (genes := by_gene(frame)) is not None:
        if (genes.select_dtypes("number") < 0).any(axis=None):  # only copy numbers have losses
            return gistic_part(genes.rename_axis("Hugo_Symbol").reset_index(), options.get("low_level"))
        genes, remarks = without_remarks(genes)
        frame = genes.T.infer_objects()
        frame.attrs["notes"] = ["The table has genes in rows, so its columns are the samples.", *remarks]
    columns, exclude = options.get("columns"), options.get("exclude")
    if not alone:  # the other names may be those of another input
        own = {name for column in map(label, frame.columns) for name in (column, gene_of(column))}
        columns = None if columns is None else [name for name in as_names(columns) if name in own]
        exclude = [name for name in as_names(exclude) if name in own]
    return events_from_frame(frame, columns, exclude)
