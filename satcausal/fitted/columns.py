"""Convert between the values that users write and the numbers that a network holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from satcausal.arrays import Floats
from satcausal.data.columns import as_numbers, encode
from satcausal.data.options import as_names, label, listed
from satcausal.data.table import Table
from satcausal.errors import InputError

FAR = 0.25  # A value that is beyond the data by more than this share of their range draws a warning.


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's levels and range, by which its values are encoded and decoded."""

    name: str
    levels: tuple[str, ...] | None
    states: pd.Index  # the levels as the user's table holds them, such as True or 3
    is_ordinal: bool
    low: float
    high: float
    missing_codes: Sequence[str]

    @classmethod
    def of(cls, table: Table, at: int, recorded: Floats, source: Any) -> Self:
        """`source` is the data as the user gave them."""
        name, levels, codes = table.names[at], table.levels[at], table.options.get("missing_values")
        codes = as_names(codes.get(name) if isinstance(codes, Mapping) else codes)
        states = pd.Index(_as_given(levels, source, name) if levels else [], name=name)
        return cls(name, levels, states, at in table.ordinal, np.nanmin(recorded), np.nanmax(recorded), codes)

    @cached_property
    def numbers(self) -> Floats | None:
        """The weights that turn an estimate into a mean. None for categories that are not numbers."""
        if self.levels is None:
            return np.ones(1)
        return self.states.to_numpy(np.float64) if self.states.dtype.kind in "biuf" else None

    def encoded(self, column: pd.Series) -> Floats:
        """A column as numbers, or as positions among the levels. A missing value becomes NaN."""
        if self.levels is None:
            return encode(column.rename(self.name), "continuous", self.missing_codes).values
        found = encode(column.rename(self.name), "categorical", self.missing_codes)
        positions = np.array([*map(self._position, found.levels or ()), np.nan])
        return positions[np.nan_to_num(found.values, nan=-1).astype(np.int64)]

    def encoded_value(self, value: Any) -> Floats:
        """`encoded` for a single value, as an array of length one."""
        if self.levels and isinstance(value, str):
            return np.array([self._position(value)], np.float64)
        if not pd.api.types.is_scalar(value):
            raise InputError(f"{self.name!r} takes one value here, not a {type(value).__name__}.")
        if value is None or pd.isna(value):
            return np.array([np.nan])
        if self.levels is not None:
            return np.array([float(self._position(label(value)))])
        number = float(value if isinstance(value, Real) else as_numbers([str(value)])[0])
        if not np.isfinite(number):
            raise InputError(f"{self.name!r} takes a finite number, not {value!r}.")
        return np.array([number])

    def _position(self, text: str) -> int:
        assert self.levels is not None
        if text in self.levels:
            return self.levels.index(text)
        alike = [at for at, level in enumerate(self.levels) if _canonical(level) == _canonical(text)]
        if len(alike) != 1:
            raise InputError(
                f"{self.name!r} has no level {text!r}. The model was fitted to {listed(self.levels, 12)}."
            )
        return alike[0]

    def decoded(self, values: Floats) -> Any:
        """Numbers and truth values as such, and other categories as a `Categorical`."""
        if self.levels is None:
            return values
        codes = values.astype(np.int64)
        if self.numbers is not None:
            return self.states.to_numpy()[codes]
        return pd.Categorical.from_codes(codes, self.states.rename(None), ordered=self.is_ordinal)

    def extrapolation_notes(self, values: Floats) -> list[str]:
        """A warning if any of the values lie far outside the data."""
        if self.levels:
            return []
        reach = FAR * (self.high - self.low)
        if not len(far := values[(values < self.low - reach) | (values > self.high + reach)]):
            return []
        where = f" (and in {len(far) - 1:,} more rows)" * (len(far) > 1)
        return [
            f"{self.name!r} is {far[0]:.4g}{where}, far outside the data, which run from {self.low:.4g} to "
            f"{self.high:.4g}. The model is extrapolated there, and may be far off."
        ]


def _canonical(text: str) -> str:
    """One spelling for each level, so that 1, 1.0 and True match."""
    text = {"true": "1", "false": "0"}.get(text.strip().casefold(), text.strip())
    return text if np.isnan(number := float(as_numbers([text])[0])) else label(number)


def _as_given(levels: tuple[str, ...], source: Any, name: str) -> list[Any]:
    """The levels with the types that they have in the user's data, such as bool or int."""
    columns = source.items() if isinstance(source, pd.DataFrame | Mapping) else ()
    for column in (own for title, own in columns if label(title) == name and np.ndim(own) == 1):
        cells = {label(cell).strip(): cell for cell in pd.Series(column).dropna().unique().tolist()}
        return [cells.get(level, level) for level in levels]
    numbers = [int(each) if each.is_integer() else each for each in as_numbers(levels).tolist()]
    return numbers if tuple(map(label, numbers)) == levels else list(levels)
