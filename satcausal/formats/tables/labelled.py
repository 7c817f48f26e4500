"""Read Stata, SPSS and SAS files with pyreadstat. Their numbers may stand for labels or missing values."""

import codecs
import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from satcausal.data.columns import FEW_CODES, MAX_LEVELS, as_numbers
from satcausal.data.limits import require_room_to_load
from satcausal.data.missing import is_no_answer, withheld_among
from satcausal.data.options import TableOptions, as_names, label, listed
from satcausal.errors import InputError
from satcausal.formats.tables.dates import as_dates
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
_WIDTH = "0123456789."  # may follow the name of a SAS format, as in SEX8.
Labels = Mapping[Any, str]


def read_labelled(path: PathLike, options: TableOptions) -> pd.DataFrame:
    """Read the rows, with labels in place of codes and NaN for the values that the file declares missing.

    The codes are gone afterwards, so `types` and `missing_values`, which may speak of them, apply here.
    """
    program = LABELLED[Path(path).suffix.lower()][0]
    frame, about = _decoded(path, options.get("encoding"))
    notes: list[str] = []
    labels = _catalogue_labels(path, about, notes) | about.variable_value_labels
    for name in frame.columns:
        declared, codes = (_for_column(options.get(key), name) for key in ("types", "missing_values"))
        dates = as_dates(frame[name], program, about.original_variable_types.get(name))
        if dates is not None and declared is None:
            if lost := dates.isna().sum() - frame[name].isna().sum():
                notes.append(f"Dates in {name!r} that are out of range count as missing: {lost:,}.")
            frame[name] = dates
            continue
        measure = _stated_measure(frame[name], about.variable_measure.get(name))
        if name in labels or measure or declared == "ordinal":
            frame[name] = _labelled(
                frame[name], labels.get(name, {}), declared, measure, as_names(codes), notes
            )
    frame.attrs["notes"] = notes
    return frame


def _stated_measure(column: pd.Series, measure: str | None) -> str | None:
    """Return SPSS's "ordinal" or "nominal", unless the column has too many values for that.

    SPSS calls identifiers nominal too.
    """
    if measure not in ("ordinal", "nominal") or column.dtype.kind not in "iuf":
        return None
    most = FEW_CODES if measure == "ordinal" else min(MAX_LEVELS, column.count() / 2)
    are_codes = measure == "ordinal" or not (column.dropna() % 1).any()
    return measure if are_codes and column.nunique() <= most else None


def _decoded(path: PathLike, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    program, function = LABELLED[Path(path).suffix.lower()]
    # A transport file states no encoding. Descriptions, which we do not use, must not refuse it.
    is_raw = function == "read_xport" and encoding is None
    options: dict[str, Any] = {"disable_datetime_conversion": True}
    if is_raw or (encoding and function != "read_por"):  # a portable file has its own table of characters
        name = codecs.lookup(encoding or "latin-1").name
        options["encoding"] = name.replace("_", "-")  # as iconv spells it
    with decoding(path, f"a {program} file") as stream:
        try:
            read = partial(getattr(pyreadstat, function), stream, **options)
            about = read(metadataonly=True)[1]
            # Some formats do not count their rows. They take about eight bytes for a cell.
            rows = about.number_rows or stream.seek(0, os.SEEK_END) // (8 * max(about.number_columns, 1))
            require_room_to_load(rows, about.number_columns)
            stream.seek(0)
            frame, about = read()
            for name in frame.select_dtypes(exclude="number") if is_raw else ():
                frame[name] = frame[name].str.encode("latin-1").str.decode("utf-8")
        except (UnicodeError, pyreadstat.ReadstatError) as error:
            if not isinstance(error, UnicodeError) and not re.search("encoding|character set", str(error)):
                raise
            raise InputError(
                f"Cannot decode the text in {os.fspath(path)!r}. Name its encoding, as in encoding='cp1252' "
                "(--encoding cp1252)."
            ) from None
    return frame, about


def _catalogue_labels(path: PathLike, about: Any, notes: list[str]) -> dict[str, Labels]:
    """Read the labels that SAS keeps beside the data, in NAME.sas7bcat or formats.sas7bcat."""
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
    column: pd.Series,
    labels: Labels,
    declared: Any,
    measure: str | None,
    missing: Sequence[str],
    notes: list[str],
) -> pd.Series:
    """Convert to categories if every value has a label. Otherwise keep the codes."""
    labels = {code: text.strip() for code, text in labels.items() if text.strip() not in ("", label(code))}
    named = [code for code, text in labels.items() if text in missing]
    column = column.mask(column.isin([*named, *missing, *as_numbers(missing), ""]))
    codes, kind = sorted(column.dropna().unique().tolist()), declared or measure
    lists_levels = isinstance(declared, list | tuple)
    lists_codes = lists_levels and set(as_names(declared)) & set(map(label, codes))
    by_label = kind != "continuous" and not lists_codes and all(code in labels for code in codes)
    # Surveys often label a code such as 9 without declaring it missing.
    if by_label and kind != "ordinal":
        no_values: Collection[str] = (
            () if declared == "categorical" else withheld_among(tuple(labels.values()))
        )
    else:
        no_values = _off_scale(labels.values())
    listed_levels = as_names(declared) if lists_levels else ()
    if unanswered := [
        code
        for code in codes
        if labels.get(code) in no_values and not {label(code), labels[code]} & set(listed_levels)
    ]:
        found = listed(f"{label(code)}: {labels[code]}" for code in unanswered)
        notes.append(f"In {column.name!r}, these count as missing for their labels: {found}.")
        column, codes = column.mask(column.isin(unanswered)), sorted(set(codes).difference(unanswered))
    if by_label:
        return _categories(column, codes, [labels[code] for code in codes], kind == "ordinal")
    if kind in ("ordinal", "nominal") and column.dtype.kind in "iuf":
        return _categories(column, codes, list(map(label, codes)), kind == "ordinal")
    if kind is None and (remarks := [code for code in codes if code in labels]):
        found = listed((f"{label(code)}: {labels[code]}" for code in remarks), 4)
        notes.append(
            f"{column.name!r} keeps its codes, as only some have labels ({found}). "
            "Name any that mean no value in missing_values."
        )
    return column


def _off_scale(texts: Collection[str]) -> Collection[str]:
    """List the labels that mean "no value". Beside "Improved", "Declined" is a step of the scale instead."""
    has_steps = any(re.search("respon|improv", text.casefold()) for text in texts if not is_no_answer(text))
    steps = ("no response", "declined") if has_steps else ()
    return [text for text in texts if is_no_answer(text) and text.casefold() not in steps]


def _categories(column: pd.Series, codes: list[Any], texts: list[str], ordered: bool) -> pd.Series:
    """Convert the codes to labelled categories. Codes that share a label stay apart."""
    shared = pd.Index(texts).duplicated(keep=False)
    levels = [
        f"{t} ({label(code)})" if is_shared else t
        for code, t, is_shared in zip(codes, texts, shared, strict=True)
    ]
    cells = pd.Categorical(column, categories=codes, ordered=ordered).rename_categories(levels)
    return pd.Series(cells, column.index)
