"""Reads GISTIC's copy-number calls, from -2 to 2, as a gene matrix, a long table or a table of peaks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from satcausal.data.columns import as_numbers
from satcausal.data.missing import is_mark_among_numbers
from satcausal.data.options import label
from satcausal.errors import InputError
from satcausal.formats.cohorts.part import Part, as_texts, column_named, plain, plain_titles, without_remarks

_SYMBOLS = ("hugo_symbol", "gene_symbol")
_NUMBERS = ("entrez_gene_id", "locus_id", "gene_id")
_PEAK_LIMITS = ("wide_peak_limits", "peak_limits", "region_limits")
_Q_VALUES = ("q_values", "residual_q_values_after_removing_segments_shared_with_higher_peaks")
_PEAKS = ("unique_name", "descriptor", "broad_or_focal", "amplitude_threshold", *_PEAK_LIMITS, *_Q_VALUES)
_ANNOTATIONS = {*_SYMBOLS, *_NUMBERS, "cytoband", *_PEAKS}  # the columns that are not samples
PARTIAL_DELETION = -1.5  # cBioPortal allows it, and reads it as -2
_CALLS = (-2, PARTIAL_DELETION, -1, 0, 1, 2)


def is_gistic(frame: pd.DataFrame) -> bool:
    return bool({*_SYMBOLS, "entrez_gene_id", "amplitude_threshold"} & set(plain_titles(frame)))


def gistic_part(frame: pd.DataFrame, low_level: bool | None = None) -> Part:
    """Events NAME:Amp and NAME:Del for calls of ±2, and with `low_level` also ±1.

    By default peaks count both, as in maftools, and genes do not, as in cBioPortal.
    """
    titles = plain_titles(frame)
    if frame.empty:
        raise InputError("The table of copy numbers has no rows. Give one for each gene or peak.")
    if {"sample_id", "value"} <= set(titles):
        return _long(frame, bool(low_level))
    cells, notes = without_remarks(frame.loc[:, [title not in _ANNOTATIONS for title in titles]])
    if "amplitude_threshold" in titles:
        return _altered(_peaks(frame, cells), low_level is None or low_level, notes)
    calls = _calls(cells.set_axis(pd.Index(_genes(frame))))
    if not low_level and not (calls.abs() > 1).any(axis=None) and not (calls < 0).any(axis=None):
        raise InputError(
            "This table has genes in rows, like GISTIC's, but only 0 and 1. For a table of events, title the "
            "first column 'gene', or put the samples in rows. For copy-number gains, pass low_level=True."
        )
    return _altered(calls, bool(low_level), notes)


def _genes(frame: pd.DataFrame) -> pd.Series:
    """Each row's symbol, or else its gene's number."""
    columns = (column_named(frame, *titles) for titles in (_SYMBOLS, _NUMBERS))
    genes, *numbers = (as_texts(column) for column in columns if column is not None)
    genes = genes.mask(genes == "", numbers[0]) if numbers else genes
    if (genes == "").any():
        raise InputError(f"Row {(genes == '').argmax() + 1} of the copy numbers names no gene. Fill it in.")
    return genes


def _calls(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells as numbers, with NaN where no call was made."""
    calls = cells.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=np.float32, na_value=np.nan)
    calls = calls.copy()  # pandas may return a view of its own array
    for row, column in np.argwhere(~np.isin(calls, _CALLS) & cells.notna().to_numpy()):
        cell = label(cells.iat[row, column]).strip()
        if is_mark_among_numbers(cell) or cell.casefold() == "unknown":
            continue
        calls[row, column] = as_numbers([cell])[0]  # this also reads the Unicode minus sign
        if calls[row, column] not in _CALLS:
            raise InputError(
                f"The copy-number call of {cells.index[row]!r} in {cells.columns[column]!r} is "
                f"{cell!r}. Calls run from -2 to 2: use the thresholded file."
            )
    calls = np.where(calls == PARTIAL_DELETION, -2, calls)
    return pd.DataFrame(calls, cells.index, [label(name).strip() for name in cells.columns])


def _altered(calls: pd.DataFrame, low_level: bool, remarks: Sequence[str] = ()) -> Part:
    """Turn calls, as genes or peaks by samples, into events. Events that no sample has are left out."""
    least, profiled = 1 if low_level else 2, calls.notna().any().to_numpy()
    notes = [*remarks, f"Copy-number events are GISTIC calls of {'±1 or ' * low_level}±2."]
    if not profiled.all():
        notes.append(f"Samples left out for having no copy-number call: {(~profiled).sum():,}.")
    calls = calls.loc[:, profiled]
    # A gene or a band that is listed twice is altered where either line says so.
    by_name = calls.groupby(level=0)
    highest, lowest = by_name.max().T, by_name.min().T
    altered = _events(highest >= least, lowest <= -least)
    seen, missing = altered.any(), highest.isna().loc[:, highest.isna().any()]
    if not seen.any():
        raise InputError("The GISTIC table has no alteration. To count calls of ±1, pass low_level=True.")
    unseen = list(altered.columns[~seen])
    return Part(
        altered.loc[:, seen],
        frozenset(altered),
        notes=notes,
        left_out=unseen,
        missing=_events(missing, missing),
    )


def _events(gains: pd.DataFrame, losses: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([gains.add_suffix(":Amp"), losses.add_suffix(":Del")], axis=1)


def _long(frame: pd.DataFrame, low_level: bool) -> Part:
    """cBioPortal's long format. A pair of gene and sample that it omits is unaltered."""
    sample_column, values = column_named(frame, "sample_id"), column_named(frame, "value")
    assert sample_column is not None and values is not None
    genes, samples = _genes(frame), as_texts(sample_column)
    if (samples == "").any():
        raise InputError(f"Row {(samples == '').argmax() + 1} of the copy numbers has no sample. Fill it in.")
    calls = _calls(values.to_frame().set_axis(pd.Index(genes))).iloc[:, 0]
    columns, names = pd.factorize(samples, sort=True)
    # A pair that is listed again goes on a further line of its gene.
    repeat = genes.groupby([genes, samples]).cumcount()
    rows, lines = pd.MultiIndex.from_arrays([genes, repeat]).factorize()
    wide = np.zeros((len(lines), len(names)), dtype=np.float32)
    wide[rows, columns] = calls
    part = _altered(pd.DataFrame(wide, lines.get_level_values(0), names), low_level)
    return part if (calls == 0).any() else replace(part, assay="copy numbers", altered_only=True)


def _peaks(frame: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """The signed calls of each peak's band. The table's second half, of raw copy numbers, is skipped."""
    names, bands = column_named(frame, "unique_name"), column_named(frame, "descriptor")
    if names is None or bands is None:
        raise InputError("A GISTIC all_lesions table needs the columns 'Unique Name' and 'Descriptor'.")
    peaks = as_texts(names).map(plain)
    called = ~peaks.str.endswith("cn_values").to_numpy(dtype=bool)
    signs = peaks[called].str[:3].map({"amp": 1, "del": -1})
    if signs.hasnans:
        odd = as_texts(names)[called].iloc[signs.isna().argmax()]
        raise InputError(f"The peak {odd!r} is neither an amplification nor a deletion. Remove its row.")
    calls = _calls(cells[called].set_axis(pd.Index(as_texts(bands)[called])))
    return calls.abs().mul(signs.to_numpy(), axis=0)
