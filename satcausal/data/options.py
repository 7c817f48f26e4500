"""The options that say how to read a table, which every method accepts."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from satcausal.errors import InputError, require_count, require_known

TYPES = ("continuous", "categorical", "ordinal")
SCALES = ("ranks", "recorded", "log")
UNKNOWN = "unknown"
MOST_NAMED = 20  # columns or terms in one message, so that it stays a few lines long
# The options that override a choice of the default score and test.
OVERRIDES = ("scales", "outliers", "ordinal", "categories", "shifts")
_CHOICES = {
    "missing": ("complete", "testwise"),
    "transform": ("log",),
    "intervention": ("hard", "soft"),
    "outliers": ("keep",),
    "ordinal": ("polychoric", "recorded"),
    "categories": ("counts", "regression"),
    "shifts": ("keep",),
    "trends": ("keep",),
}


class TableOptions(TypedDict, total=False):
    """The options that `load_table` explains."""

    types: str | Mapping[str, str | Sequence[Any]] | None
    columns: Sequence[str] | None
    exclude: Sequence[str] | None
    header: bool | None
    encoding: str | None
    missing: str | None
    missing_values: Sequence[Any] | Mapping[str, Any] | None
    frequency: str | None
    subject: str | None
    lags: int | None
    trends: str | None
    transform: str | None
    sample_size: int | None
    environment: str | None
    targets: str | os.PathLike[str] | Mapping[Any, Any] | Sequence[Any] | None
    intervention: str | None
    straight: bool | None
    scales: str | Mapping[str, str] | None
    outliers: str | None
    ordinal: str | None
    categories: str | None
    shifts: str | None


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse unknown options, and values that no table could accept."""
    for name, value in options.items():
        require_known("option", name, TableOptions.__annotations__)
        if value is None:
            continue
        if name in _CHOICES:
            require_known(f"value of {name}", value, _CHOICES[name])
        elif name == "types":
            _check_types(value)
        elif name == "scales":
            for scale in value.values() if isinstance(value, Mapping) else [value]:
                require_known("scale", scale, SCALES)
        elif name == "missing_values":
            _check_codes(value)
        elif name == "encoding":
            _check_encoding(value)
        elif name == "lags":
            require_count(name, value)
        elif name in ("frequency", "subject") and (isinstance(value, bool) or not np.isscalar(value)):
            raise InputError(f"{name} must be the name of one column, not a {type(value).__name__}.")
        elif name == "sample_size":
            require_count(name, value, minimum=2)
        elif name in ("header", "straight") and not isinstance(value, bool):
            raise InputError(f"{name} must be True or False, not {value!r}.")
    if options.get("lags") and options.get("frequency") is not None:
        raise InputError("lags needs one row for each time, and frequency says otherwise. Leave out one.")
    if options.get("trends") and not options.get("lags"):
        raise InputError("trends is for a series in time. Give lags too, or leave it out.")
    if options.get("scales") and options.get("transform"):
        raise InputError("scales and transform both set the columns' scales. Leave out one.")
    if options.get("ordinal") == "polychoric" and options.get("categories") == "counts":
        raise InputError("ordinal='polychoric' is a regression, unlike categories='counts'. Leave out one.")


def refuse_overrides(options: Mapping[str, Any], method: str, *, curved: bool = False) -> None:
    """Refuse the options that override the default's choices, for a method that makes none of them.

    A `curved` method also refuses `straight`.
    """
    for name in filter(options.get, OVERRIDES):
        raise InputError(
            f"{name} overrides a choice of the default score and test, which {method} does not make. "
            "Leave it out."
        )
    if curved and options.get("straight"):
        raise InputError(f"straight asks for straight lines, and {method} fits curves. Leave out one.")


def _check_types(types: Any) -> None:
    if not isinstance(types, Mapping):
        require_known("column type", types, TYPES)
        return
    for name, kind in types.items():
        if not isinstance(kind, list | tuple):
            require_known("column type", kind, TYPES)
        elif len(set(as_names(kind))) < max(len(kind), 2):
            raise InputError(f"types must list two or more levels of {name!r}, each once, not {kind!r}.")


def _check_encoding(encoding: Any) -> None:
    try:
        "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"Unknown encoding {encoding!r}. Give one such as 'cp1252' or 'utf-16'.") from None


def _check_codes(missing_values: Any) -> None:
    for codes in missing_values.values() if isinstance(missing_values, Mapping) else [missing_values]:
        for code in codes if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]:
            if not np.isscalar(code):
                raise InputError(f"missing_values takes numbers and text, such as -999, not {code!r}.")


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, in a form that JSON holds and that means the same."""

    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
            return {label(key): plain(value.loc[[key]].dropna().tolist()) for key in value.index}
        if isinstance(value, Mapping):
            return {label(key): plain(each) for key, each in value.items()}
        if isinstance(value, Iterable) and not isinstance(value, str):
            return list(map(plain, value))
        value = value.item() if isinstance(value, np.generic) else value
        return value if value is None or isinstance(value, int) else label(value)

    return {name: plain(value) for name, value in options.items() if value is not None}


def as_names(value: Any) -> list[str]:
    """Convert one name, several names or None to a list of text."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [label(each) for each in (value if several else [value])]


def as_list(names: pd.Index) -> list[Any]:
    """As `names.tolist()`, without the conversions that pandas tries on text."""
    return list((np.asarray(names.values) if names.dtype.kind == "O" else names).tolist())


def label(value: object) -> str:
    """A name or category as text. Whole numbers read alike however they are stored: 3.0 is "3"."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def listed(names: Iterable[str], at_most: int = 8) -> str:
    """Quoted names for a message: `'a', 'b' and 'c'`."""
    quoted = [repr(name) for name in names]
    if len(quoted) > at_most:
        quoted[at_most:] = [f"{len(quoted) - at_most:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
