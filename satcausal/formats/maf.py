"""Mutation Annotation Format: one line for each mutation found in a sample."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from satcausal.data.events import Events
from satcausal.data.options import label, listed
from satcausal.errors import InputError

GENE, SAMPLE, KIND = "Hugo_Symbol", "Tumor_Sample_Barcode", "Variant_Classification"
# The classes that leave the protein as it is.
SILENT = frozenset(
    {"silent", "intron", "igr", "rna", "lincrna", "3'utr", "5'utr", "3'flank", "5'flank", "targeted_region"}
    | {"splice_region", "synonymous", "synonymous_variant", "intron_variant"}
)


def plain_titles(frame: pd.DataFrame) -> list[str]:
    """The columns' titles in lower case, with underscores for spaces."""
    return [label(name).strip().casefold().replace(" ", "_") for name in frame.columns]


def column_named(frame: pd.DataFrame, title: str) -> pd.Series | None:
    """The first column with this title, in any letter case and with spaces or underscores."""
    titles = plain_titles(frame)
    return frame.iloc[:, titles.index(title.casefold())] if title.casefold() in titles else None


def is_maf(frame: pd.DataFrame) -> bool:
    return sum(column_named(frame, title) is not None for title in (GENE, SAMPLE, KIND)) > 1


def _texts(frame: pd.DataFrame, title: str) -> pd.Series:
    column = column_named(frame, title)
    if column is None:
        raise InputError(f"The MAF has no column {title}. It needs {listed([GENE, SAMPLE, KIND])}.")
    if title != GENE and column.hasnans:
        raise InputError(f"Mutation {column.isna().argmax() + 1} of the MAF has no {title}. Fill it in.")
    if title == SAMPLE and pd.api.types.is_float_dtype(column) and (column % 1).any():
        raise InputError(
            f"The MAF's {SAMPLE} holds decimal numbers, so samples such as 1.1 and 1.10 would be merged. "
            "Put a letter before them."
        )
    return column.astype(object).fillna("Unknown").map(label).str.strip()


def maf_events(frame: pd.DataFrame, *, silent: bool = False, by_type: bool = False) -> Events:
    """One event for each gene, or for each gene and class. A sample with only silent mutations stays."""
    genes, samples, kinds = (_texts(frame, title) for title in (GENE, SAMPLE, KIND))
    quiet = kinds.str.casefold().isin(SILENT) & (not silent)
    unnamed = genes.str.casefold() == "unknown"  # the format's word for a site outside any gene
    counted = (~quiet & ~unnamed).to_numpy()
    if not counted.any():
        raise InputError(
            "The MAF has no mutation that changes a gene. To count silent ones, pass silent=True."
        )
    rows, sample_names = pd.factorize(samples, sort=True)
    columns, names = pd.factorize((genes + ":" + kinds if by_type else genes)[counted])
    values = np.zeros((len(sample_names), len(names)), dtype=bool)
    values[rows[counted], columns] = True
    return Events.of(names, sample_names, values, _notes(int(quiet.sum()), int((unnamed & ~quiet).sum())))


def _notes(quiet: int, unnamed: int) -> Iterable[str]:
    if quiet:
        yield f"Silent and non-coding mutations left out: {quiet:,}."
    if unnamed:
        yield f"Mutations outside any gene left out: {unnamed:,}."
