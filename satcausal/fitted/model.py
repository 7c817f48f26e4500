"""A fitted model, in the user's own names and values."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from satcausal.arrays import Floats
from satcausal.data.options import label, listed
from satcausal.data.table import Table
from satcausal.errors import InputError, require_count, require_known
from satcausal.evidence.scores.experiments import regimes, with_intervention_nodes
from satcausal.fitted import questions
from satcausal.fitted.answer import FORMAT_VERSION, Distribution
from satcausal.fitted.columns import Variable
from satcausal.fitted.directions import require_direction
from satcausal.fitted.forms import Forms
from satcausal.fitted.network import Form, Network, Part
from satcausal.fitted.tables import covariance_table, is_nonlinear, mechanism_table, stacked
from satcausal.fitted.terms import Values
from satcausal.graphs.graph import Graph
from satcausal.graphs.network import DiscreteNetwork
from satcausal.seeds import Seed, generator

MAX_VALUES = 1_000_000_000  # in a generated table, which is then 8 GB of floats
IMPOSSIBLE_ROWS = (
    "{:,} of the rows (the first is {}) are impossible under the fitted model, whose table had no such "
    "combination. Each gets the value that conflicts least. To allow every combination, fit with ess=1."
)
IMPROBABLE_ROWS = (
    "{:,} of the rows (the first is {}) are so improbable under the fitted model that their predictions are "
    "rough."
)
Settings = Mapping[str, Any] | None


class Model:
    """A DAG fitted to a table. `results.fitted.FittedModel` adds files and figures.

    `shared` has the arrows of `graph` whose direction is settled. `source` is the data as the user gave them.
    """

    def __init__(
        self, table: Table, graph: Graph, shared: Graph, ess: float = 0.0, source: Any = None
    ) -> None:
        self.graph, self.shared, self.notes = graph, shared, table.notes
        self._table, self._network = with_intervention_nodes(table), None
        self.types, self._position = self._table.types, {name: at for at, name in enumerate(graph.nodes)}
        for lag in (table.names[at] for at in sorted(table.past)):
            for parent in graph.parents(lag):
                raise InputError(f"The edge {parent} --> {lag} runs into the past. Remove it.")
        self._forms: dict[str, dict[str, Form]] = {name: {} for name in table.names}  # by their environments
        if table.values is None:
            return
        forms = Forms(table, graph.directed, ess)
        self._network = network = forms.network()
        self.variables = [Variable.of(forms.table, at, own, source) for at, own in enumerate(forms.recorded)]
        for child, name in enumerate(table.names):
            for regime in regimes(forms.table, child):
                title, own = "+".join(forms.table.environments[at].name for at in regime), self._forms[name]
                parents = np.flatnonzero(graph.directed[:, child])
                own[title] = forms.form(child, parents, regime) if own else network.forms[child]
        self.notes = (*forms.notes, *self._caveats())
        self._forms = {name: own for name, own in self._forms.items() if own}

    def _caveats(self) -> Iterator[str]:
        names = self.graph.nodes
        if sparse := [names[each.family.child] for each in self.mechanisms.frequencies if each.is_sparse]:
            yield (
                f"Some values of the parents of {listed(sparse)} have too few rows. "
                "There, probabilities are uniform."
            )
        if terms := self._table.time_terms:
            yield f"The model describes the series without {terms}. To forecast them, give trends='keep'."
        if curved := [
            name for at, name in enumerate(names) if is_nonlinear(self.mechanisms[at], self.variables)
        ]:
            yield (
                f"The models of {listed(curved)} are nonlinear, and their tables give the closest linear "
                "approximation. The plot shows the curves."
            )

    @property
    def mechanisms(self) -> Network:
        if self._network is None:
            raise InputError(
                "This needs a model fitted to the rows of the data, and a covariance matrix has none."
            )
        return self._network

    def __getitem__(self, name: str) -> pd.DataFrame:
        require_known("variable", name, self._forms)
        child, network = self._position[name], self._network
        parts: dict[str, pd.DataFrame] = {}
        if network is None:
            return covariance_table(
                self._table, child, np.flatnonzero(self.graph.directed[:, child]).tolist()
            )
        for title, form in self._forms[name].items():
            rows, logged = network.rows(form), bool(self._table.options.get("transform"))
            parts[title] = mechanism_table(
                form.fit(rows) if parts else network[child], rows, self.variables, logged
            )
        return stacked(parts)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`model[name]` for every variable."""
        return {name: self[name] for name in self._forms}

    @property
    def network(self) -> DiscreteNetwork:
        """The model as a discrete network, to write as BIF or use as a prior."""
        for name in self.graph.nodes:
            if self.types[name] == "continuous" or len(self._forms.get(name, ())) != 1:
                raise InputError(
                    f"A discrete network needs one table of probabilities, and {name!r} has none."
                )
        states = {name: tuple(table.columns) for name, table in self.tables.items()}
        shapes = {name: [len(states[each]) for each in (*self.graph.parents(name), name)] for name in states}
        tables = {name: table.to_numpy().reshape(shapes[name]) for name, table in self.tables.items()}
        return DiscreteNetwork(self.graph, states, tables)

    def query(
        self, target: str, *, given: Settings = None, do: Settings = None, seed: int = 0
    ) -> Distribution:
        """The distribution of `target` under interventions and evidence.

        `do` maps variables to the values that an intervention sets, and `given` to observed values. `seed` is
        used only if the answer must be sampled.
        """
        require_count("seed", seed)
        network, at = self.mechanisms, self.position(target)
        seen, done = self._settings("given", given), self._settings("do", do)
        names, known = self.graph.nodes, seen | done
        for twice in (seen.keys() & done.keys()) | (known.keys() & {at}):
            raise InputError(f"{names[twice]!r} can be only one of the target, given and do.")
        if done:
            require_direction(self.graph, self.shared, done, seen, at)
        notes = self._warn_of_far_values(known)
        part = questions.question_part(network, at, known, done)
        self._require_past(part.unknown)
        found = questions.estimate(part, known, seed)
        self._require_possible(found, part, known, done)
        errors = partial(questions.standard_errors, network, part, known, seed)
        return Distribution(_worded(names[at], given, do), self.variables[at], found, errors, notes)

    def _require_possible(self, found: questions.Estimate, part: Part, known: Values, done: Values) -> None:
        """Refuse evidence that has probability zero under the model."""
        if found.draws < questions.FEWEST_DRAWS:
            raise InputError(
                "The evidence is impossible under the fitted model, or too improbable for sampling to give "
                "an answer. Check its values, or give fewer."
            )
        if math.isnan(found.values[0]):
            clashing = [each.family.child for each in part.mechanisms if each.family.child in known]
        else:
            clashing = list(questions.contradicted(self.mechanisms, part, known, done))
        if clashing:
            raise InputError(
                "The evidence is impossible under the fitted model: it gives probability 0 to the values of "
                f"{listed(self.graph.nodes[at] for at in clashing)} together with the rest. If such rows can "
                "occur but the table has none, fit with ess=1."
            )

    def predicted(self, rows: pd.DataFrame, target: str, seed: int) -> pd.Series:
        require_count("seed", seed)
        network, at = self.mechanisms, self.position(target)
        variable = self.variables[at]
        if not len(rows):
            return pd.Series(variable.decoded(np.zeros(0)), rows.index, name=variable.name)
        known = self._evidence(rows, at)
        self._require_past(questions.question_part(network, at, known, ()).unknown)
        self._warn_of_far_values(known)
        found = questions.predictions(network, at, known, len(rows), seed)
        for flags, text in ((found.impossible, IMPOSSIBLE_ROWS), (found.rough, IMPROBABLE_ROWS)):
            if flags.any():
                warnings.warn(text.format(flags.sum(), rows.index[flags.argmax()]), stacklevel=3)
        values = found.values.argmax(axis=1) if variable.levels else found.values[:, 0]
        return pd.Series(variable.decoded(values), rows.index, name=variable.name)

    def _evidence(self, rows: pd.DataFrame, target: int) -> Values:
        """The encoded columns. Unknown columns are ignored, unless they are a variable in the wrong case."""
        if not (titles := pd.Index([label(each).strip() for each in rows.columns])).is_unique:
            raise InputError(f"The rows have two columns named {titles[titles.duplicated()][0]!r}.")
        others = {each.name: at for at, each in enumerate(self.variables) if at != target}
        absent = {name.casefold(): name for name in others if name not in titles}
        if others and not titles.isin(others).any():
            raise InputError(f"The rows have none of the model's other variables, {listed(others)}.")
        for title in titles.difference(self.graph.nodes):
            if name := absent.get(title.casefold()):
                raise InputError(f"The rows have a column {title!r}, which the model calls {name!r}.")
        return {
            at: self.variables[at].encoded(rows.iloc[:, titles.get_loc(name)])
            for name, at in others.items()
            if name in titles
        }

    def sample(self, rows: int, *, do: Settings = None, seed: Seed = 0) -> pd.DataFrame:
        """Draw `rows` independent new rows. `do` maps variables to the values that an intervention sets."""
        require_count("rows", rows)
        if rows * len(self.mechanisms.forms) > MAX_VALUES:
            raise InputError(f"The table would hold over {MAX_VALUES:,} values. Lower rows.")
        if done := self._settings("do", do):
            require_direction(self.graph, self.shared, done, ())
        self._warn_of_far_values(done)
        return self.drawn(rows, done, generator(seed))

    def drawn(self, rows: int, fixed: Values, random: np.random.Generator) -> pd.DataFrame:
        self._require_past([at for at in self._table.past if at not in fixed])
        values = self.mechanisms.draw(rows, fixed, random)
        return pd.DataFrame({each.name: each.decoded(values[at]) for at, each in enumerate(self.variables)})

    def position(self, name: Any) -> int:
        if not isinstance(name, str) or name not in self._position:
            require_known("variable", name := label(name), self._position)
        return self._position[name]

    def _settings(self, option: str, settings: Settings) -> dict[int, Floats]:
        """Encode the values of `given` or `do`, by position. A missing value in `given` is ignored."""
        if settings is None:
            return {}
        if not hasattr(settings, "items"):
            raise InputError(
                f"{option} must be a dict from variables to values, not a {type(settings).__name__}."
            )
        found = {}
        for name, value in settings.items():
            at = self.position(name)
            encoded = self.variables[at].encoded_value(value)
            if not math.isnan(encoded[0]):
                found[at] = encoded
            elif option == "do":
                raise InputError(f"do needs a value for {name!r}, not {value!r}.")
        return found

    def _require_past(self, unknown: Iterable[int]) -> None:
        if lags := [self.graph.nodes[at] for at in sorted(self._table.past.intersection(unknown))]:
            raise InputError(
                f"A model with lags takes the past as known, so this needs values for {listed(lags)}."
            )

    def _warn_of_far_values(self, known: Values) -> tuple[str, ...]:
        notes = tuple(
            [note for at, values in known.items() for note in self.variables[at].extrapolation_notes(values)]
        )
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return notes

    def to_dict(self) -> dict[str, Any]:
        def content(table: pd.DataFrame) -> dict[str, Any]:
            given = [name for name in table.index.names if name is not None]
            return {
                "given": given,
                "rows": [list(key) if given else [] for key in table.index],
                "columns": list(table.columns),
                "values": table.astype(object).where(table.notna(), None).to_numpy().tolist(),
            }

        return {
            "format_version": FORMAT_VERSION,
            "graph": self.graph.to_dict(),
            "types": dict(self.types),
            "tables": {name: content(table) for name, table in self.tables.items()},
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        blocks = []
        for name in self._forms:
            parents = self.graph.parents(name)
            try:
                table = self[name]
                text = table.to_string(
                    index=table.index.names != [None], float_format="{:.4g}".format, max_rows=60
                )
            except InputError as too_large:
                text = str(too_large)
            blocks.append(f"{name}{' given ' if parents else ''}{', '.join(parents)}\n{text}")
        return "\n\n".join([*blocks, "\n".join(self.notes)]).strip()


def _worded(target: str, given: Settings, do: Settings) -> str:
    """The question in words."""
    clauses = [
        f"{word} " + " and ".join(f"{name} = {value}" for name, value in settings.items())
        for word, settings in (("after setting", do), ("given", given))
        if settings is not None and len(settings)
    ]
    return ", ".join([target, *clauses])
