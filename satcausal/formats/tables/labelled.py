"""Stata, SPSS and SAS files, whose numbers may stand for labels or for gaps. pyreadstat decodes them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from satcausal.data.columns import FEW_CODES, as_numbers
from satcausal.data.options import TableOptions, as_names, label, listed
from satcausal.formats.text import PathLike, decoding, reading

# The program that writes each suffix, and pyreadstat's function for it.
LABELLED = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
# Surveys often label a code such as 999 without declaring it missing.
_NO_ANSWER = re.compile(
    r"\b(refus\w+|do(n['’]?t| not) know|dk|n/?a|iap|unknown|missing|inapplicable|no (answer|response|data)"
    r"|not (applicable|answered|ascertained|asked|available|known|measured|recorded|reported|stated))\b",
    re.IGNORECASE,
)
_WIDTH = "0123456789."  # may follow the name of a SAS format, as in SEX8.
Labels = Mapping[Any, str]


def read_labelled(path: PathLike, options: TableOptions) -> pd.DataFrame:
    """The rows, with labels for codes and gaps for the values that the file declares missing.

    The codes are gone afterwards, so `types` and `missing_values`, which may speak of them, apply here.
    """
    frame, about = _decoded(path)
    notes: list[str] = []
    labels = _catalogue_labels(path, about, notes) | about.variable_value_labels
    for name in frame.columns:
        declared, codes = (_for_column(options.get(key), name) for key in ("types", "missing_values"))
        if declared is None and about.variable_measure.get(name) == "ordinal":
            declared = "ordinal" if frame[name].nunique() <= FEW_CODES else None
        if name in labels or declared == "ordinal":
            frame[name] = _labelled(frame[name], labels.get(name, {}), declared, as_names(codes), notes)
    frame.attrs["notes"] = notes
    return frame


def _decoded(path: PathLike) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    program, function = LABELLED[Path(path).suffix.lower()]
    with decoding(path, f"a {program} file") as stream:
        return getattr(pyreadstat, function)(stream, dates_as_pandas_datetime=True)


def _catalogue_labels(path: PathLike, about: Any, notes: list[str]) -> dict[str, Labels]:
    """SAS keeps labels in a file of their own: NAME.sas7bcat or formats.sas7bcat, beside the data."""
    import pyreadstat

    with reading(path) as file:
        beside = file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat")
        catalogue = next(filter(Path.is_file, beside), None)
    if file.suffix.lower() != ".sas7bdat" or catalogue is None:
        return {}
    with decoding(catalogue, "a SAS catalogue") as stream:
        listing = pyreadstat.read_sas7bcat(stream)[1].value_labels
    notes.append(f"Value labels come from {catalogue.name!r}.")
    formats = {own.rstrip(_WIDTH): labels for own, labels in listing.items()}
    used = {name: own.rstrip(_WIDTH) for name, own in about.variable_to_label.items()}
    return {name: formats[own] for name, own in used.items() if own in formats}


def _for_column(option: Any, name: str) -> Any:
    return option.get(name) if isinstance(option, Mapping) else option


def _labelled(
    column: pd.Series, labels: Labels, declared: Any, missing: Sequence[str], notes: list[str]
) -> pd.Series:
    """Categories if every value has a label. Otherwise the labels only remark on some of the values."""
    labels = {code: text.strip() for code, text in labels.items() if text.strip() not in ("", label(code))}
    named = [code for code, text in labels.items() if text in missing]
    column = column.mask(column.isin([*named, *missing, *as_numbers(missing), ""]))
    codes = sorted(column.dropna().unique().tolist())
    unanswered = [code for code in codes if _NO_ANSWER.search(labels.get(code, ""))]
    lists_codes = isinstance(declared, list | tuple) and set(as_names(declared)) & set(map(label, codes))
    if declared != "continuous" and not lists_codes and all(code in labels for code in codes):
        return _categories(column, codes, [labels[code] for code in codes], declared == "ordinal")
    if unanswered:
        found = listed(f"{label(code)}: {labels[code]}" for code in unanswered)
        notes.append(f"In {column.name!r}, these count as missing for their labels: {found}.")
        column, codes = column.mask(column.isin(unanswered)), sorted(set(codes).difference(unanswered))
    if declared == "ordinal" and column.dtype.kind in "iuf":
        return _categories(column, codes, list(map(label, codes)), ordered=True)
    if declared is None and (remarks := [code for code in codes if code in labels]):
        found = listed((f"{label(code)}: {labels[code]}" for code in remarks), 4)
        notes.append(
            f"{column.name!r} keeps its codes, as only some have labels ({found}). "
            "Name any that mean no value in missing_values."
        )
    return column


def _categories(column: pd.Series, codes: list[Any], texts: list[str], ordered: bool) -> pd.Series:
    """Codes that share a label stay apart."""
    shared = pd.Index(texts).duplicated(keep=False)
    levels = [
        f"{t} ({label(code)})" if twin else t for code, t, twin in zip(codes, texts, shared, strict=True)
    ]
    cells = pd.Categorical(column, categories=codes, ordered=ordered).rename_categories(levels)
    return pd.Series(cells, column.index)
