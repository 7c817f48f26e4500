"""Score a given DAG, and fit its parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.convert import complete_rows, independent_rows
from satcausal.data.options import TableOptions, listed, refuse_overrides
from satcausal.data.table import Table
from satcausal.errors import InputError, require_amount, require_known
from satcausal.evidence.counting import Counts
from satcausal.evidence.families import FamilySource
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.scores.experiments import regimes, rows_of, with_intervention_nodes
from satcausal.evidence.scores.logistic import logistic_coefficients
from satcausal.evidence.scores.source import TableScores
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.bitsets import matrix_of, members
from satcausal.graphs.equivalence import acyclic_ancestors, closed_pattern, require_kinds
from satcausal.graphs.graph import Graph
from satcausal.graphs.members import dag_member
from satcausal.graphs.network import DiscreteNetwork
from satcausal.graphs.orientations import heaviest_dag
from satcausal.methods.learn import family_source
from satcausal.methods.options import ScoreOptions
from satcausal.storage.graph_files import load_graph, over_variables

FORMAT_VERSION = 1
MAX_CELLS = 10_000_000
INTERCEPT, VARIANCE, MECHANISM = "(intercept)", "(variance)", "(mechanism)"
SPARSE = (
    "Some values of the parents of {} have too few rows. "
    "There, probabilities are uniform and coefficients are missing."
)
SEPARATED = (
    "Some states of {} are perfectly separated by continuous parents. "
    "There, the coefficients mark the boundary, but their size is arbitrary."
)


def _best_member(graph: Graph, source: FamilySource) -> Graph:
    """The DAG that stands for a class. The class itself if the score gives it no one value."""
    if source.uses_shape:
        best = heaviest_dag(
            closed_pattern(graph), lambda child, parents: source.score(child, list(members(parents)))
        )
        return Graph.from_matrices(graph.nodes, matrix_of(best).T)
    ties = source.score_equivalent and not any(source.targets) and not source.breaks_ties
    return dag_member(graph) if ties else graph


def _as_dag(given: Any, variables: Sequence[str], source: FamilySource | None = None) -> Graph:
    """The user's graph over all the variables. Under a score, a CPDAG may stand for one of its DAGs."""
    graph = over_variables(load_graph(given, member=True), variables)
    if source is not None and graph.kinds - {"-->"} == {"---"}:
        graph = _best_member(graph, source)
    require_kinds(graph, ["-->"], "This needs one DAG, such as result.graph")
    acyclic_ancestors(graph, "This needs a DAG")
    return graph


def score(
    data: Any, graph: Any, *, by_node: bool = False, **options: Unpack[ScoreOptions]
) -> float | dict[str, float]:
    """The score of a DAG, or with `by_node` each variable's part of it. The options are those of `learn`.

    Columns that the graph lacks count as unconnected. A CPDAG will do if its DAGs tie under the score.
    Where only shape parts them, as the default score may, it gets the score of its best DAG.

    Parameters
    ----------
    data
        As for `learn`.
    graph
        A `Graph`, a networkx graph or a file.

    Returns
    -------
    float or dict
        Higher is better.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> sc.score(data, sc.learn(data).graph) > sc.score(data, sc.Graph(data.columns))
    True
    """
    source, _ = family_source(data, **options)
    names = source.variables
    directed = _as_dag(graph, names, source).directed
    if isinstance(source, TableScores) and (directed & source.impossible).any():
        a, b = np.argwhere(directed & source.impossible)[0]
        raise InputError(
            f"The score cannot judge {names[a]} --> {names[b]}. It has no edge at a constant column, "
            "or into a variable that is always set from outside."
        )
    parts = {
        name: source.score(at, np.flatnonzero(directed[:, at]).tolist()) for at, name in enumerate(names)
    }
    return parts if by_node else math.fsum(parts.values())


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """A DAG with a table for each variable, which `model[name]` gives.

    Rows are the values of the categorical parents. Columns are a categorical variable's states, or a
    continuous one's intercept, coefficients and noise variance. A categorical variable with continuous
    parents has a row for each of its states too: the intercept and coefficients of the state's log odds.

    Examples
    --------
    >>> import satcausal as sc
    >>> model = sc.fit({"rain": ["no", "no", "no", "yes"]}, sc.Graph(["rain"]))
    >>> float(model["rain"]["yes"].iloc[0])
    0.25
    """

    graph: Graph
    types: Mapping[str, str]
    tables: Mapping[str, pd.DataFrame]
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> pd.DataFrame:
        require_known("variable", name, self.tables)
        return self.tables[name]

    @property
    def network(self) -> DiscreteNetwork:
        """The model as a discrete network, to sample from, write as BIF, or use as a prior."""
        for name in self.graph.nodes:
            if (
                self.types[name] == "continuous"
                or name not in self.tables
                or MECHANISM in self[name].index.names
            ):
                raise InputError(
                    f"A discrete network needs one table of probabilities, and {name!r} has none."
                )
        states = {name: tuple(table.columns) for name, table in self.tables.items()}
        shapes = {name: [len(states[each]) for each in (*self.graph.parents(name), name)] for name in states}
        return DiscreteNetwork(self.graph, states, {n: self[n].to_numpy().reshape(shapes[n]) for n in states})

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
        for name, table in self.tables.items():
            parents = self.graph.parents(name)
            text = table.to_string(
                index=table.index.names != [None], float_format="{:.4g}".format, max_rows=60
            )
            blocks.append(f"{name}{' given ' if parents else ''}{', '.join(parents)}\n{text}")
        return "\n\n".join([*blocks, "\n".join(self.notes)]).strip()


def _regression(table: Table, columns: list[int], rows: NDArray[np.intp] | None) -> list[float]:
    """The last column's intercept, coefficients and variance; NaN if the rows leave them open."""
    if table.values is None:
        assert table.covariance is not None
        moments = Correlations(table.covariance[np.ix_(columns, columns)] * (1 - 1 / table.rows), table.rows)
        means = np.full(len(columns), np.nan)
    else:
        values = table.values[:, columns] if rows is None else table.values[np.ix_(rows, np.array(columns))]
        moments, means = Correlations.of_values(values), values.sum(axis=0) / max(len(values), 1)
    matrix, scales = moments.matrix, np.sqrt(moments.variances)
    standard, _, rank, _ = np.linalg.lstsq(matrix[:-1, :-1], matrix[:-1, -1], rcond=1e-13)
    if moments.rows < len(columns) or rank < len(columns) - 1 or not scales[:-1].all():
        return [math.nan] * (len(columns) + 1)
    slopes = standard * scales[-1] / scales[:-1]
    variance = moments.variances[-1] * max(0.0, 1 - standard @ matrix[:-1, -1])
    return [means[-1] - slopes @ means[:-1], *slopes, variance]


def _log_odds(
    table: Table, child: int, regressors: list[int], rows: NDArray[np.intp]
) -> tuple[NDArray, bool]:
    assert table.values is not None
    values = table.values[np.ix_(rows, np.array([*regressors, child]))]
    return logistic_coefficients(values[:, :-1], values[:, -1].astype(int), len(table.levels[child] or ()))


def _mechanism(
    table: Table, child: int, parents: list[int], rows: NDArray[np.intp] | None, ess: float
) -> tuple[pd.DataFrame, set[str]]:
    """The child's table on these rows, and the notes that it calls for."""
    names, states = table.names, table.levels[child]
    given = {parent: levels for parent in parents if (levels := table.levels[parent]) is not None}
    regressors = [parent for parent in parents if parent not in given]
    terms, stratifiers, notes = [INTERCEPT, *(names[at] for at in regressors)], list(given), set()
    columns = list(states or (*terms, VARIANCE))
    if states and regressors:
        given[child], columns = states, terms
    strata = math.prod(map(len, given.values()))
    if strata * len(columns) > MAX_CELLS:
        raise InputError(
            f"The table of {names[child]!r} would have over {MAX_CELLS:,} cells. Give it fewer parents."
        )
    index = pd.MultiIndex.from_product(given.values(), names=[names[at] for at in given]) if given else None
    values = np.full((strata, len(columns)), np.nan)
    if states is None and not given:
        values[0] = _regression(table, [*regressors, child], rows)
    elif states is None:
        for key, own_rows in _strata(table, stratifiers, rows).items():
            values[key] = _regression(table, [*regressors, child], own_rows)
    elif regressors:
        blocks = values.reshape(-1, len(states), len(columns))
        for key, own_rows in _strata(table, stratifiers, rows).items():
            blocks[key], separated = _log_odds(table, child, regressors, own_rows)
            notes |= {SEPARATED} if separated else set()
    else:
        values = _probabilities(table, [*given, child], rows, ess)
    notes |= {SPARSE} if np.isnan(values[:, -1]).any() else set()
    if states and not regressors:
        np.nan_to_num(values, copy=False, nan=1 / len(states))
    return pd.DataFrame(values, index, columns), notes


def _cells(table: Table, columns: list[int], rows: NDArray[np.intp] | None) -> tuple[NDArray, NDArray]:
    """Each row's position in the full table of these categorical columns, and that table's shape."""
    counts = Counts.of(table, rows)
    return np.ravel_multi_index(counts.codes[columns], counts.levels[columns]), counts.levels[columns]


def _strata(table: Table, columns: list[int], rows: NDArray[np.intp] | None) -> dict[Any, NDArray[np.intp]]:
    if not columns:
        return {0: np.arange(table.rows) if rows is None else rows}
    cell, _ = _cells(table, columns, rows)
    groups = pd.Series(cell).groupby(cell).indices
    return {key: np.asarray(at if rows is None else rows[at]) for key, at in groups.items()}


def _probabilities(table: Table, columns: list[int], rows: NDArray[np.intp] | None, ess: float) -> NDArray:
    """The last column's distribution for each joint value of the others; NaN if that never occurs."""
    cell, shape = _cells(table, columns, rows)
    seen = np.bincount(cell, minlength=shape.prod()).reshape(-1, shape[-1]) + ess / shape.prod()
    totals = seen.sum(axis=1, keepdims=True)
    return seen / np.where(totals > 0, totals, np.nan)


def fit(data: Any, graph: Any, *, ess: float = 0.0, **table_options: Unpack[TableOptions]) -> FittedModel:
    """Fit a DAG's probability tables, and linear and logistic mechanisms, by maximum likelihood.

    `ess` spreads that many imaginary rows evenly over each probability table. In experiments, a variable is
    fitted on the rows where it was not set, and separately wherever its mechanism was changed.

    Parameters
    ----------
    data, **table_options
        As for `load_table`.
    graph
        A DAG, as a `Graph`, a networkx graph or a file.

    Returns
    -------
    FittedModel
        A table of parameters for each variable.

    Examples
    --------
    >>> import satcausal as sc
    >>> model = sc.fit({"rain": ["no", "no", "no", "yes"]}, sc.Graph(["rain"]))
    >>> float(model["rain"]["yes"].iloc[0])
    0.25
    """
    require_amount("ess", ess)
    refuse_overrides(table_options, "fit")
    measured = independent_rows(complete_rows(load_table(data, **table_options), "fit"), "fit")
    table = with_intervention_nodes(measured)
    dag, tables = _as_dag(graph, table.names), {}
    for lag in (table.names[at] for at in sorted(table.past)):
        for parent in dag.parents(lag):
            raise InputError(f"The edge {parent} --> {lag} runs into the past. Remove it.")
    noted: dict[str, list[str]] = {SPARSE: [], SEPARATED: []}
    for child, name in enumerate(measured.names):
        parents, parts = np.flatnonzero(dag.directed[:, child]).tolist(), {}
        for regime in regimes(table, child):
            title = "+".join(table.environments[at].name for at in regime)
            parts[title], caveats = _mechanism(table, child, parents, rows_of(table, regime), ess)
            for caveat in caveats:
                noted[caveat].append(name)
        if parts:
            tables[name] = next(iter(parts.values())) if len(parts) == 1 else _stacked(parts)
    notes = [caveat.format(listed(dict.fromkeys(names))) for caveat, names in noted.items() if names]
    return FittedModel(dag, table.types, tables, (*table.notes, *notes))


def _stacked(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    stacked = pd.concat(parts, names=[MECHANISM])
    named = [name for name in stacked.index.names if name is not None]
    return stacked.set_axis(pd.MultiIndex.from_frame(stacked.index.to_frame()[named]))
