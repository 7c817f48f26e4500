"""The names of a cohort's samples: lists of them, and TCGA's barcodes."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from satcausal.data.options import as_names
from satcausal.errors import InputError
from satcausal.formats.cohorts.part import as_texts, column_named
from satcausal.formats.tables.loading import BINARY_SUFFIXES, read_frame
from satcausal.formats.text import PathLike, open_text, read_text

# The usual titles of a column of sample names, in order of preference.
SAMPLE_TITLES = (
    *("tumor_sample_barcode", "sample", "samples", "sample_id", "sample_name", "sample_identifier"),
    *("barcode", "patient", "patient_id", "patient_identifier", "bcr_patient_barcode", "case_submitter_id"),
    "id",
)
_CASE_LIST = re.compile(r'^[ "]*case_list_ids\s*:(.*)', re.MULTILINE)
_SEQUENCED = re.compile(r'[ "]*#\s*sequenced_samples\s*:(.*)', re.IGNORECASE)
_BARCODE = re.compile(r"TCGA[-._]\w\w[-._][A-Z\d]{4}([-._]\d\d|$)", re.IGNORECASE)
# A barcode such as TCGA-AB-2803-03A-01D-0756-21 narrows from patient to aliquot. These are its prefixes'
# lengths.
PATIENT, TUMOUR = 12, 15
LEVELS = {28: "aliquot", 16: "vial", TUMOUR: "sample", PATIENT: "patient"}


def sample_names(samples: Any) -> list[str]:
    """The names in a list, a table, a file of either, or a cBioPortal case list."""
    if isinstance(samples, str | os.PathLike):
        samples = _file_names(samples)
    elif isinstance(samples, pd.DataFrame):
        samples = _sample_column(samples, "The table of samples")
    return list(dict.fromkeys(filter(None, (name.strip() for name in as_names(samples)))))


def _file_names(path: PathLike) -> Iterable[str]:
    """The sample names in a case list, a table, or a plain list with or without a title."""
    if Path(path).suffix.lower() not in BINARY_SUFFIXES and (found := _CASE_LIST.search(read_text(path))):
        return re.split(r'[\s,;"]', found[1])
    titled = read_frame(path, header=True, text=True)
    has_row_names = not isinstance(titled.index, pd.RangeIndex)
    if titled.shape[1] > 1 or has_row_names or column_named(titled, *SAMPLE_TITLES) is not None:
        return _sample_column(titled, repr(os.fspath(path)))
    names = [name for name in as_texts(read_frame(path, header=False, text=True).iloc[:, 0]) if name]
    numbered = [any(map(str.isdigit, name)) for name in names]
    has_own_title = len(names) > 1 and not numbered[0] and all(numbered[1:])
    return names[1:] if has_own_title else names


def sequenced_samples(path: PathLike, encoding: str | None) -> list[str]:
    """The samples that cBioPortal lists above a MAF, those without mutations among them."""
    if Path(path).suffix.lower() in BINARY_SUFFIXES:
        return []
    with open_text(path, encoding) as stream:  # files that were joined end to end have several such lines
        lines = filter(None, map(_SEQUENCED.match, stream))
        return [name for found in lines for name in re.findall(r'[^\s,;"]+', found[1])]


def _sample_column(frame: pd.DataFrame, what: str) -> Iterable[str]:
    column = column_named(frame, *SAMPLE_TITLES)
    if column is None and frame.shape[1] != 1:
        raise InputError(f"{what} needs one column of names, or a column titled 'sample'.")
    return as_texts(frame.iloc[:, 0] if column is None else column)


def is_barcode(name: str) -> bool:
    return bool(_BARCODE.match(name))


def shortened(name: str, length: int | None) -> str:
    """Cut a barcode to one of the `LEVELS`, restoring hyphens that R made into dots. Other names stay."""
    return re.sub("[._]", "-", name[:length].upper()) if length and is_barcode(name) else name


def matching_length(lists: Sequence[Iterable[str]]) -> int | None:
    """The longest barcode prefix at which the most samples match, or None if whole names match as well.

    Two tumours of one patient are different samples, so matching is by patient only if a list names patients.
    """
    by_patient = any(len(name) == PATIENT and is_barcode(name) for names in lists for name in names)

    def matches(length: int | None) -> int:
        counts = Counter(key for names in lists for key in {shortened(name, length) for name in names})
        return counts.total() - len(counts)

    return max([None, *(length for length in LEVELS if length != PATIENT or by_patient)], key=matches)
