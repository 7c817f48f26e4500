"""One data set of a study, and what a method may see of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.events import Events
from satcausal.formats.cohorts.loading import load_events
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.graph import Graph

# With these table options, variables' names occur in cells or in other names, so they cannot be replaced.
NAMING_OPTIONS = frozenset({"targets", "lags"})


@dataclass(frozen=True)
class Shown:
    """The table as a method gets it. `names` maps its variables, in their order, to their true names."""

    data: pd.DataFrame
    names: Mapping[str, str]
    table_options: Mapping[str, Any]

    @cached_property
    def events(self) -> Events:
        """Read once for all progression methods, whose runs are about as short as the reading."""
        options: Any = {k: v for k, v in self.table_options.items() if k != "types"}
        return load_events(self.data, **options)


@dataclass(frozen=True)
class Case:
    """One data set, with its true graph if that is known."""

    data: pd.DataFrame
    names: tuple[str, ...]
    truth: Graph | None
    table_options: Mapping[str, Any]
    peers: Mapping[str, Graph] = field(default_factory=dict)  # what other programs found for these data
    is_blind: bool = False  # whether the names and their order are already unrelated to the truth

    @cached_property
    def pairs(self) -> NDArray[np.bool_]:
        """A mask of the ordered pairs of distinct variables."""
        return ~np.eye(len(self.names), dtype=bool)

    def shown(self, seed: int, repeat: int, named: bool) -> Shown:
        """The columns in a random order, and unless `named` under the names V1, V2, and so on.

        Published tables often list or number causes first, which would give a method a hint.
        """
        options = dict(self.table_options)
        if self.is_blind or self.truth is None:
            return Shown(self.data, dict(zip(self.names, self.names, strict=True)), options)
        data = self.data.iloc[:, np.random.default_rng([seed, repeat, 3]).permutation(self.data.shape[1])]
        order = load_table(data, **options).names if options else tuple(data.columns)
        aliases = {name: f"V{at}" for at, name in enumerate(order, 1)}
        clashes = not set(aliases.values()).isdisjoint(set(data.columns) - set(order))
        others = {key: value for key, value in options.items() if key != "types"}
        if named or clashes or NAMING_OPTIONS & options.keys() or mentions(others, self.names):
            return Shown(data, dict(zip(order, order, strict=True)), options)
        if "types" in options:
            options["types"] = {aliases.get(name, name): kind for name, kind in options["types"].items()}
        renamed = data.rename(columns=lambda name: aliases.get(str(name), name))
        return Shown(renamed, {alias: name for name, alias in aliases.items()}, options)


def mentions(options: Mapping[str, Any], names: tuple[str, ...]) -> bool:
    """Whether any option may refer to a variable: it holds the name as a word, or it is a file."""
    texts = " ".join(str(value) for value in options.values() if not isinstance(value, Real))
    has_file = any(isinstance(value, PathLike) for value in options.values())
    return has_file or any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", texts) for name in names)
