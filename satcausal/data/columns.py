"""Convert a DataFrame's column to numbers, find its type and categories, and refuse stray cells."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import compress, filterfalse
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.missing import is_mark_among_numbers, is_no_answer, marks_among, withheld_among
from satcausal.data.options import label, listed
from satcausal.data.remedies import Problem
from satcausal.data.scales import natural_order
from satcausal.errors import InputError

FEW_VALUES = 10  # numbers with no more distinct values are categories, as on the longest rating scales
FEW_CODES = 32  # evenly spaced numbers with up to so many, such as regions or days, may still be codes
MAX_LEVELS = 1000  # a column with more categories names things, however many rows there are
TOP_ROWS = 16  # so few usually show that a column varies or repeats, which spares a pass over it
NAMES_JUDGED = 100  # cells that must not look like numbers, in a column of sample names; more take longer
_SAMPLE_NAME = re.compile(
    r"|unnamed: 0|id|index|row\W?(names?)?|(.*[\W_])?(sample|patient|subject)s?([\W_]?(id|name|barcode))?",
    re.IGNORECASE,
)
_TYPOGRAPHY = str.maketrans("−", "-", "\u00a0\u202f")  # a true minus sign; spaces that group thousands
_DECORATED_NUMBER = re.compile(r"\W*\d[\d.,'’\s]*\W*")
_GENOTYPE = re.compile(r"(([a-z])/?\2)+")  # in lower case

Declared = str | tuple[str, ...] | None  # a type, or the levels of an ordinal column in order


class Column(NamedTuple):
    values: NDArray[np.float64]  # a category is its position in `levels`; NaN is missing
    levels: tuple[str, ...] | None
    ordinal: bool = False  # the levels stand in their natural order


def is_sample_title(name: object) -> bool:
    return bool(_SAMPLE_NAME.fullmatch(str(name)))


def names_the_rows(column: pd.Series, first: bool) -> bool:
    """Whether a column holds sample names: all different, and either so titled or leading text."""
    titled = is_sample_title(column.name)
    if isinstance(cells := column.values, pd.Categorical) and len(cells.categories) + 1 < len(cells):
        return False
    if column.dtype.kind in "biufc":
        return first and titled and bool((column % 1 == 0).all()) and column.is_unique
    if (
        not (first or titled)
        or len(column) < 3
        or not column.iloc[:TOP_ROWS].is_unique
        or not column.is_unique
    ):
        return False
    return titled or not any(_DECORATED_NUMBER.fullmatch(str(cell)) for cell in column.iloc[:NAMES_JUDGED])


def holds_its_name(column: pd.Series) -> NDArray[np.bool_]:
    """The rows of a column of text or categories whose cell is the column's name."""
    if isinstance(cells := column.values, pd.Categorical):
        is_name = np.append(np.asarray(cells.categories.values, dtype=object) == column.name, False)
        return is_name[cells.codes] if is_name.any() else np.zeros(len(cells), dtype=bool)
    return column.isin([column.name]).to_numpy()


def encode(column: pd.Series, declared: Declared, missing: Sequence[str] = ()) -> Column:
    """Keep numbers and make text categorical, unless declared otherwise.

    The codes in `missing` become NaN.
    """
    dtype = column.dtype
    if dtype.kind in "cmM":
        remedy = "" if dtype.kind == "c" else " If the rows are a series in time, give lags."
        raise Problem(
            f"Column {column.name!r} holds {dtype} values. Exclude it, or convert it to numbers.{remedy}",
            exclude=[column.name],
        )
    if missing:
        column = _without_codes(column, missing)
    if column.dtype.kind in "iuf" or (column.dtype.kind == "b" and declared == "continuous"):
        # Only pandas' own types have a missing value other than NaN, and a search for it costs a copy.
        own = isinstance(column.dtype, np.dtype)
        plain = column.values if own else column.to_numpy(np.float64, na_value=np.nan)
        encoded = Column(np.asarray(plain, dtype=np.float64), None)
    elif isinstance(cells := column.values, pd.Categorical) and declared != "continuous":
        encoded = Column(_with_nan(cells.codes), tuple(map(label, cells.categories.tolist())), cells.ordered)
    else:
        encoded = _from_text(column, declared)
    if encoded.levels is None and np.isinf(encoded.values).any():
        row = np.isinf(encoded.values).argmax() + 1
        raise Problem(
            f"Column {column.name!r} is infinite in row {row}. Name that in missing_values, or correct it.",
            missing_values={column.name: list(map(str, np.unique(encoded.values[np.isinf(encoded.values)])))},
        )
    if encoded.levels is None and declared in (None, "continuous"):
        return encoded
    return _as_declared(str(column.name), categorical(encoded), declared)


def _without_codes(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """Make these codes missing values. A number matches however it is written or stored."""
    numbers = as_numbers(codes)
    if column.dtype.kind in "iuf":
        stored = np.float32 if str(column.dtype).lower() == "float32" else np.float64
        return column.mask(np.isin(column.to_numpy(stored, na_value=np.nan), numbers.astype(stored)))
    positions, texts = _distinct_texts(column)
    coded = np.isin(as_numbers(texts), numbers) | np.array([text in codes for text in texts], dtype=bool)
    return column.mask(np.append(coded, False)[positions])


def _as_declared(name: str, column: Column, declared: Declared) -> Column:
    """Drop the levels that mean "no value", and put the others in their order if they have one."""
    levels = column.levels or ()
    marks = marks_among(levels).union(() if declared == "categorical" else withheld_among(levels))
    marks = marks.difference(declared if isinstance(declared, tuple) else ())
    if marks:
        column = _with_levels(column, levels := tuple(level for level in levels if level not in marks))
    if isinstance(declared, tuple):
        if strays := [level for level in levels if level not in declared]:
            raise InputError(
                f"Column {name!r} holds {listed(strays)}, which types does not list among its levels. "
                "Add each in its place, or name it in missing_values."
            )
        return _with_levels(column, [level for level in declared if level in levels])._replace(ordinal=True)
    if declared == "categorical" or column.ordinal or (len(levels) < 3 and not declared):
        return column._replace(ordinal=False) if declared == "categorical" else column
    order = natural_order(levels)
    if order is None and 3 <= len(answers := tuple(filterfalse(is_no_answer, levels))) < len(levels):
        order = natural_order(answers)
    if order is None and declared:
        numbers = as_numbers(levels)
        if np.isnan(numbers).any() and len(levels) > 2:
            raise InputError(
                f"The order of {listed(levels, 4)} in column {name!r} is not plain. List the levels from "
                f"lowest to highest, as types={{{name!r}: ['low', 'high']}} (--types {name}=low:high)."
            )
        order = tuple(levels[at] for at in np.argsort(numbers, kind="stable"))
    return column if order is None else _with_levels(column, order)._replace(ordinal=True)


def _with_levels(column: Column, levels: Sequence[str]) -> Column:
    """Keep these of the column's levels, in this order. The others become missing values."""
    if tuple(levels) == column.levels:
        return column
    position = {level: float(at) for at, level in enumerate(levels)}
    moved = np.array([*(position.get(level, np.nan) for level in column.levels or ()), np.nan])
    return Column(
        moved[np.fmin(column.values, len(moved) - 1).astype(np.intp)], tuple(levels), column.ordinal
    )


def _with_nan(codes: NDArray) -> NDArray[np.float64]:
    """Convert pandas' codes to floats, with NaN for its -1."""
    values = codes.astype(np.float64)
    values[codes < 0] = np.nan
    return values


def level_slots(codes: NDArray[np.float64]) -> NDArray[np.intp]:
    """Convert the codes to indices from 1, with 0 for a missing value."""
    slots = np.fmax(codes, -1, out=np.empty(len(codes), np.intp), casting="unsafe")
    slots += 1
    return slots


def has_missing_values(values: NDArray[np.float64]) -> bool:
    return math.isnan(np.minimum.reduce(values))


def is_constant(values: NDArray[np.float64]) -> bool:
    return bool(_distinct_at_top(values, TOP_ROWS) < 2 and np.fmin.reduce(values) == np.fmax.reduce(values))


def _distinct_at_top(values: NDArray[np.float64], rows: int) -> int:
    """Count the distinct values in the first rows, which settles most questions about a column."""
    return len(set(filterfalse(math.isnan, values[:rows].tolist())))


def as_numbers(texts: Sequence[str]) -> NDArray[np.float64]:
    """Each text's value, or NaN if it is not a number."""
    plain = np.array([text.translate(_TYPOGRAPHY) for text in texts], dtype=object)
    return np.asarray(pd.to_numeric(plain, errors="coerce"), dtype=np.float64)


def _distinct_texts(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Return each row's position among the distinct cells (-1 if missing), and those as text."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        message = f"Column {column.name!r} holds lists or the like. Exclude it, or give one value a cell."
        raise Problem(message, exclude=[column.name]) from None
    return codes, [label(value).strip() for value in distinct.tolist()]


def _from_text(column: pd.Series, declared: Declared) -> Column:
    codes, texts = _distinct_texts(column)
    numbers = as_numbers(texts)
    words = [texts[at] for at in np.flatnonzero(np.isnan(numbers))]
    strays = [word for word in words if not is_mark_among_numbers(word)]
    if declared in (None, "continuous", "ordinal") and all(map(is_no_answer, strays)) and words != texts:
        strays = []
    if not strays and (len(words) < len(texts) or not any(texts)):
        return Column(np.append(numbers, np.nan)[codes], None)
    if declared == "continuous" or (not declared and _are_mostly_numbers(texts)):
        strays = strays or words
        row = (codes == texts.index(strays[0])).argmax() + 1
        found = f"Column {column.name!r} holds {strays[0]!r} in row {row}, which is not a plain number."
        if len(strays) <= min(FEW_VALUES, len(texts) / 2):
            raise Problem(
                f"{found} Name such cells in missing_values, or correct them.",
                missing_values={column.name: strays},
            )
        raise Problem(f"{found} Exclude the column, or correct such cells.", exclude=[column.name])
    if not declared:
        texts = _spelt_alike(str(column.name), texts, np.bincount(codes + 1, minlength=len(texts) + 1)[1:])
    levels = sorted(set(texts) - {""})
    position = {level: float(at) for at, level in enumerate(levels)}
    return Column(np.array([position.get(text, np.nan) for text in [*texts, ""]])[codes], tuple(levels))


def _are_mostly_numbers(texts: Sequence[str]) -> bool:
    return sum(bool(_DECORATED_NUMBER.fullmatch(text)) for text in texts) > max(FEW_VALUES, len(texts) / 2)


def _spelt_alike(name: str, texts: list[str], counts: NDArray[np.intp]) -> list[str]:
    """Merge "Yes" and "yes" into the commoner spelling. Refuse "Aa" and "aa", which may be genotypes."""
    marks = marks_among(tuple(sorted(set(texts))))
    keys = [unicodedata.normalize("NFKC", text).casefold().removesuffix(".") for text in texts]
    keys = [text if text in marks else key or text for text, key in zip(texts, keys, strict=True)]
    spelling: dict[str, str] = {}
    for _, text, key in sorted(zip((-counts).tolist(), texts, keys, strict=True)):
        if spelling.setdefault(key, text) != text and _GENOTYPE.fullmatch(key):
            raise Problem(
                f"Column {name!r} holds both {spelling[key]!r} and {text!r}. Keep them apart with types, "
                "or spell them alike.",
                types={name: "categorical"},
            )
    return [spelling[key] for key in keys]


def categorical(column: Column) -> Column:
    """The column as categories, with exactly the levels that occur."""
    if column.levels is None:
        codes, numbers = pd.factorize(column.values, sort=True)
        return Column(_with_nan(codes), tuple(map(label, numbers.tolist())), column.ordinal)
    codes = np.fmin(column.values, len(column.levels)).astype(np.intp)  # NaN comes after the last level
    occurs = np.bincount(codes, minlength=len(column.levels) + 1)[:-1] > 0
    if occurs.all():
        return column
    return Column(
        np.append(occurs.cumsum() - 1, np.nan)[codes], tuple(compress(column.levels, occurs)), column.ordinal
    )


def few_values(values: NDArray[np.float64], at_most: int) -> NDArray[np.float64] | None:
    """Return the distinct values in order if they are few and they repeat, and otherwise None."""
    if _distinct_at_top(values, 2 * at_most) > at_most:
        return None
    observed = np.sort(values)[: len(values) - np.count_nonzero(np.isnan(values))]
    distinct = np.append(observed[:1], observed[1:][observed[1:] != observed[:-1]])
    return distinct if len(distinct) <= min(at_most, len(observed) / 2) else None


def is_coded(values: NDArray[np.float64]) -> bool:
    """Whether numbers are categories: few values that repeat, unlike a cost that is mostly zero."""
    distinct = few_values(values, FEW_VALUES)
    if distinct is None or len(distinct) < 3:
        return distinct is not None and len(distinct) == 2
    rare = np.sort([np.count_nonzero(values == value) for value in distinct])[:-1]
    # The rarer values are strays if their mean count rounds to one.
    are_strays = rare.mean() < 1.5 and 2 * rare.sum() < np.count_nonzero(~np.isnan(values))
    return not are_strays or (len(distinct) == 3 and are_evenly_spaced(distinct))  # such as 0, 1 and 2


def may_be_codes(values: NDArray[np.float64]) -> bool:
    """Whether numbers that fail `is_coded` could still stand for names, as 1 to 15 can."""
    distinct = few_values(values, FEW_CODES)
    return distinct is not None and len(distinct) > 2 and are_evenly_spaced(distinct)


def are_evenly_spaced(distinct: NDArray[np.float64]) -> bool:
    steps = np.diff(distinct)
    return bool(np.allclose(steps, steps[0], atol=0))


def hardly_repeats(column: Column) -> bool:
    """Whether the column has so many categories that almost every row would need its own parameter."""
    count = len(column.levels or ())
    return count > max(FEW_VALUES, min(MAX_LEVELS, int(np.count_nonzero(~np.isnan(column.values))) / 2))
