"""Check a table's column names, and apply the options that refer to columns by name."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from satcausal.data.columns import Declared
from satcausal.data.limits import MAX_COLUMNS
from satcausal.data.options import TableOptions, as_list, as_names, label
from satcausal.errors import InputError, require_known


def with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        raise InputError("The table has no rows of data. Give one row for each sample.")
    if frame.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The table has {frame.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give one column for each variable and one row for each sample."
        )
    given = as_list(frame.columns)
    names = [label(name) for name in given]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named {name!r}. Give each its own name.")
    return frame if set(map(type, given)) == {str} else frame.set_axis(names, axis=1)


def chosen_columns(names: list[str], options: TableOptions) -> list[str]:
    wanted, excluded = as_names(options.get("columns")), as_names(options.get("exclude"))
    for name in wanted + excluded:
        require_known("column", name, names)
    return [name for name in dict.fromkeys(wanted or names) if name not in excluded]


def require_names(names: Sequence[str]) -> None:
    if not names:
        raise InputError(
            "No column is left to analyse. Check the table, and the columns and exclude options."
        )


def declared_types(names: list[str], options: TableOptions) -> dict[str, Declared]:
    types = options.get("types") or {}
    if isinstance(types, str):
        return dict.fromkeys(names, types)
    for name in as_names(types):
        require_known("column", name, names)
    return {
        label(name): kind if isinstance(kind, str) else tuple(as_names(kind)) for name, kind in types.items()
    }


def missing_codes(names: list[str], options: TableOptions) -> dict[str, list[str]]:
    codes = options.get("missing_values")
    if not isinstance(codes, Mapping):
        return {} if codes is None else dict.fromkeys(names, as_names(codes))
    for name in as_names(codes):
        require_known("column", name, names)
    return {label(name): as_names(own) for name, own in codes.items()}


def typed_by_name(options: TableOptions) -> set[str]:
    """Return the columns whose type the user gave by name, which spares them some checks."""
    types = options.get("types")
    return set(as_names(types)) if isinstance(types, Mapping) else set()


def wanted_columns(options: TableOptions) -> set[str]:
    """Return the columns that the user asked for, which stay variables whatever they look like."""
    return typed_by_name(options) | set(as_names(options.get("columns")))
