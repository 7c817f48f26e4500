"""Reads the samples' covariates, such as subtype and stage, and matches them to a cohort."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from satcausal.data.columns import names_the_rows
from satcausal.data.events import Events
from satcausal.data.missing import is_mark
from satcausal.data.options import as_names, label, listed
from satcausal.errors import InputError, suggestion
from satcausal.formats.cohorts.part import as_texts, column_named, plain
from satcausal.formats.cohorts.samples import SAMPLE_TITLES, matching_length, shortened
from satcausal.formats.tables.loading import read_frame

UNKNOWN = "unknown"
MOST_NUMBERS = 6  # a numeric column with up to this many values, such as a stage, is taken as categorical
MOST_CELLS = 200  # combinations of the covariates' levels; the sampler's time grows with their number
LISTED_COVARIATES = 6  # keeps an error to a few lines
# Keys in a table's `attrs`. NUMBERED: its rows have only numbers. UNNAMED: it came with no index at all.
NUMBERED, UNNAMED = "numbered", "unnamed"


def covariate_table(given: Any, inputs: Sequence[Any], samples: Any) -> pd.DataFrame:
    """A column for each covariate, indexed by sample. `inputs` and `samples` are searched for names."""
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    if isinstance(given, os.PathLike) or (isinstance(given, str) and os.path.isfile(given)):
        table = _by_sample(read_frame(given, text=True))
    elif isinstance(given, str):
        table = _named([given], inputs, samples)
    elif isinstance(given, list | tuple) and _are_names(given):
        table = _named(given, inputs, samples)
    else:
        table = _by_sample(_as_table(given))
        table.attrs[UNNAMED] = not isinstance(given, pd.DataFrame | pd.Series)
    if table.columns.empty:
        raise InputError("covariates has no column besides the samples' names. Add one, or leave it out.")
    return table


def _are_names(given: Sequence[Any]) -> bool:
    """Whether a list holds column names. A list with repeats holds a value for each sample instead."""
    return all(isinstance(each, str) for each in given) and len(set(given)) == len(given)


def _as_table(given: Any) -> pd.DataFrame:
    if isinstance(given, Mapping) and all(map(np.isscalar, given.values())):
        given = pd.Series(given)
    try:
        table = pd.DataFrame(given)
    except (TypeError, ValueError):
        raise InputError("covariates must be a table, a file, or the names of columns.") from None
    if isinstance(table.columns, pd.RangeIndex):
        table.columns = pd.Index([f"covariate {at + 1}" for at in range(table.shape[1])])
    return table


def _sample_names(table: pd.DataFrame) -> pd.Series | None:
    titled = column_named(table, *SAMPLE_TITLES)
    if titled is None and table.shape[1] > 1 and names_the_rows(table.iloc[:, 0], True):
        return table.iloc[:, 0]
    return titled


def _by_sample(table: pd.DataFrame) -> pd.DataFrame:
    """The table indexed by sample, without its columns of sample names."""
    names = _sample_names(table)
    kept = [
        name for name in table if plain(name) not in SAMPLE_TITLES and (names is None or name != names.name)
    ]
    found = table[kept].set_axis(as_texts(table.index.to_series() if names is None else names), axis=0)
    found.attrs = {NUMBERED: names is None and table.index.equals(pd.RangeIndex(len(table)))}
    return found.rename(columns=label)


def _named(names: Sequence[str], inputs: Sequence[Any], samples: Any) -> pd.DataFrame:
    """The named columns, from the first input or table of samples that has them all."""
    if isinstance(samples, str | os.PathLike):
        samples = read_frame(samples, text=True)
    tables = [each.rename(columns=label) for each in (*inputs, samples) if isinstance(each, pd.DataFrame)]
    for table in tables:
        if set(names) <= set(table.columns):
            ids = _sample_names(table)
            return _by_sample(table[list(dict.fromkeys([*([] if ids is None else [ids.name]), *names]))])
    known = [name for table in reversed(tables) for name in table.columns]
    for name in as_names(names):
        if name not in known:
            lead = "is neither a file nor a column" if Path(name).suffix else "is not a column"
            hint = suggestion(name, known) if known else "Give a table of covariates."
            raise InputError(f"The covariate {name!r} {lead} of the input or of samples. {hint}")
    raise InputError(f"The covariates {listed(names)} are in different inputs. Put them in one table.")


def without(frame: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[:, [label(name) not in covariates.columns for name in frame.columns]]


def _matched(table: pd.DataFrame, samples: Sequence[str], as_listed: bool) -> pd.DataFrame:
    """The table's row for each sample, with missing values where it has none. Most samples must match."""
    if table.attrs[NUMBERED] and as_listed:
        by_index = not table.attrs.get(UNNAMED) and set(samples) <= set(table.index)
        if not by_index and len(table) == len(samples):
            return table
        if not by_index and not set(samples) < set(table.index):
            raise InputError(
                f"covariates has {len(table):,} rows with no names, for {len(samples):,} samples. "
                "Give a row for each, or name the samples in a column titled 'sample'."
            )
    length = matching_length([samples, table.index])
    keys = [shortened(name, length) for name in samples]
    rows = table.set_axis(table.index.map(lambda name: shortened(name, length)), axis=0)
    rows = rows[rows.index.isin(keys)]
    rows = rows[~rows.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    for name in rows.index[rows.index.duplicated()]:
        raise InputError(f"The sample {name!r} has two different rows of covariates. Keep one.")
    if 2 * np.isin(keys, rows.index).sum() <= len(keys):
        raise InputError(
            f"covariates has rows for only {len(rows):,} of the {len(keys):,} samples, whose names are like "
            f"{samples[0]!r}. Name them in a column titled 'sample', or list those to use in samples."
        )
    return rows.reindex(keys)


def _levels(column: pd.Series) -> tuple[pd.Series, str]:
    """A label for each sample, and a description. A continuous variable is cut into tertiles."""
    texts = as_texts(column)
    texts = texts.mask(texts.isin([text for text in texts.unique() if not text or is_mark(text)]))
    numbers = pd.to_numeric(texts, errors="coerce").replace([np.inf, -np.inf], np.nan)
    measured = numbers.nunique() > MOST_NUMBERS and 2 * numbers.count() > texts.count()
    if measured:
        texts = np.ceil(3 * numbers.rank(pct=True)).map({1: "low", 2: "middle", 3: "high"})
    kinds = "in thirds" if measured else f"{texts.nunique()} level{'s' * (texts.nunique() != 1)}"
    missing = f"; unknown, as one more level, in {texts.isna().sum():,}" * bool(texts.hasnans)
    return texts.fillna(UNKNOWN), f"{column.name!r} ({kinds}{missing})"


def with_covariates(events: Events, table: pd.DataFrame, as_listed: bool) -> Events:
    """Attach covariates to a cohort.

    `as_listed` says that the samples are still in the user's order, so that unnamed rows match by position.
    """
    rows = _matched(table, events.samples, as_listed)
    levels, described = zip(*(_levels(column) for _, column in rows.items()), strict=True)
    labels = pd.concat(levels, axis=1, keys=list(rows.columns)).set_axis(list(events.samples), axis=0)
    cells, most = len(labels.drop_duplicates()), min(len(labels) // 2, MOST_CELLS)
    if cells > most:
        named = ", ".join(described[:LISTED_COVARIATES])
        raise InputError(
            f"The covariates {named} divide the {len(labels):,} samples into "
            f"{cells:,} groups, and at most {most} can be compared. To use only some columns of a file, give "
            "it as samples and name those in covariates."
        )
    return replace(events, covariates=labels).noted(f"Covariates: {', '.join(described)}.")
