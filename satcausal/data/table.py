"""The checked, typed table that every method analyses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Environment:
    """The rows gathered under one condition, and what was done there."""

    name: str
    rows: NDArray[np.intp]
    intervened: frozenset[int] = frozenset()  # set from outside: cut off from their causes
    changed: frozenset[int] = frozenset()  # a new mechanism with the same causes
    unmeasured: frozenset[int] = frozenset()
    targets_known: bool = True


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, each continuous or categorical; or only their covariance."""

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]  # per column: its categories, or None if continuous
    rows: int
    values: NDArray[np.float64] | None  # column-major; a category is its position in `levels`; NaN is missing
    covariance: NDArray[np.float64] | None = None  # unbiased; given in place of `values`
    constant: frozenset[int] = frozenset()  # these columns stay unconnected
    environments: tuple[Environment, ...] = ()  # empty for one observational sample
    notes: tuple[str, ...] = ()  # what was inferred, dropped or changed, for the result to show

    @property
    def types(self) -> dict[str, str]:
        kinds = ("continuous" if levels is None else "categorical" for levels in self.levels)
        return dict(zip(self.names, kinds, strict=True))
