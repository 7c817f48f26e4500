"""The data of a study: simulations, real tables, and the user's own generators."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from satcausal.data.options import label
from satcausal.errors import InputError, require_count
from satcausal.formats.tables.loading import load_table, read_frame
from satcausal.storage.graph_files import load_graph
from satcausal.studies.cases import Case
from satcausal.studies.estimates import as_estimate
from satcausal.studies.known import KnownTable
from satcausal.studies.simulation import Sampling, System, draw_system, loaded_model

KINDS = ("model", "file", "folder", "generator")


@dataclass
class Simulated:
    """A source that simulates a new model for each seed."""

    model: Any
    options: dict[str, Any]
    sampling: dict[str, Any]
    _last: dict[int, System] = field(default_factory=dict)  # repeats share their system

    @property
    def content(self) -> list[Any]:
        return [self.model, self.options, self.sampling]

    def case(self, seed: int, repeat: int) -> Case:
        if seed not in self._last:
            self._last = {seed: draw_system(self.model, self.options, seed)}
        system = self._last[seed]
        data = system.sample(Sampling(**self.sampling), seed=seed, repeat=repeat)
        is_random = isinstance(self.model, str) and "graph" not in self.options
        return Case(data, system.graph.nodes, system.graph, system.table_options, is_blind=is_random)


@dataclass
class Recorded:
    """A real table. With `rows`, each seed and repeat draws that many of its rows."""

    whole: Case
    rows: int | None

    @property
    def content(self) -> list[Any]:
        return [self.whole.data, self.whole.truth, dict(self.whole.table_options), self.rows]

    def case(self, seed: int, repeat: int) -> Case:
        if self.rows is None:
            return self.whole
        data = self.whole.data.sample(self.rows, random_state=np.random.default_rng([seed, repeat, 1]))
        return replace(self.whole, data=data.sort_index())


@dataclass
class Generated:
    """A source that calls the user's function, which returns the data and the true graph."""

    function: Callable[..., Any]
    options: dict[str, Any]

    @property
    def content(self) -> list[Any]:
        return [self.function, self.options]

    def case(self, seed: int, repeat: int) -> Case:
        stream = int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0]) if repeat else seed
        data, truth, *_ = self.function(seed=stream, **self.options)
        names = tuple(map(str, data.columns))
        return Case(data.set_axis(names, axis=1), names, as_estimate(truth, names).graph, {})


Source = Simulated | Recorded | KnownTable | Generated


def checked_source(setting: Mapping[str, Any], seed: int) -> Source:
    """Files are read now, so that bad input stops the study before it starts and workers need no files."""
    options = dict(setting)
    if "generator" in options:
        return Generated(options.pop("generator"), options)
    if "file" in options:
        return _recorded(options.pop("file"), options.pop("truth", None), options.pop("rows", None), options)
    model = options.pop("model")
    sampling = {name: options.pop(name) for name in list(options) if name in Sampling._fields}
    model, options = loaded_model(model, options)
    if "graph" in options:
        options["graph"] = load_graph(options["graph"], member=True)
    system = draw_system(model, options, seed)
    system.check(Sampling(**sampling))
    system.sample(Sampling(**sampling)._replace(rows=1), seed=seed, repeat=0)
    return Simulated(model, options, sampling)


def _recorded(file: Any, truth: Any, rows: int | None, options: dict[str, Any]) -> Recorded:
    reading = {name: options.pop(name, None) for name in ("header", "encoding")}
    data = file if isinstance(file, pd.DataFrame) else read_frame(file, **reading)
    table = load_table(data, **options)
    names, titles, given = table.names, set(map(label, data.columns)), options.get("types")
    types = {name: kind for name, kind in table.types.items() if name in titles}  # lags are not in the file
    # The whole table's types are kept, since a few drawn rows might suggest others.
    options = options | {"types": types | (given if isinstance(given, dict) else {})}
    if rows is not None:
        require_count("rows", rows, 1)
        if options.get("lags") or options.get("frequency") is not None:
            raise InputError("rows draws samples at random, which lags and frequency rule out. Leave it out.")
        if rows > len(data):
            raise InputError(f"rows is {rows:,}, but the table has only {len(data):,}.")
    graph = None if truth is None else load_graph(truth, "truth")
    if graph is not None and set(graph.nodes) != set(names):
        odd = min(set(graph.nodes) ^ set(names))
        raise InputError(f"The table and its true graph need the same variables, but only one has {odd!r}.")
    is_matrix = table.values is None  # of covariances, whose columns cannot be shuffled alone
    return Recorded(Case(data, names, graph and graph.reordered(names), options, is_blind=is_matrix), rows)
