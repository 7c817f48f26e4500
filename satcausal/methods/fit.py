"""Score a given DAG, and fit its parameters."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from satcausal.data.options import TableOptions
from satcausal.errors import InputError, require_amount
from satcausal.evidence.families import FamilySource
from satcausal.evidence.scores.experiments import with_intervention_nodes
from satcausal.evidence.scores.source import TableScores
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.bitsets import matrix_of, members
from satcausal.graphs.equivalence import acyclic_ancestors, closed_pattern, require_kinds
from satcausal.graphs.graph import Graph
from satcausal.graphs.members import dag_member
from satcausal.graphs.orientations import heaviest_dag
from satcausal.methods.learn import family_source
from satcausal.methods.options import ScoreOptions
from satcausal.results.fitted import FittedModel
from satcausal.storage.graph_files import load_graph, over_variables

FORMAT_VERSION = 1  # of the JSON that the command `score` prints


def _best_member(graph: Graph, source: FamilySource) -> Graph:
    """The DAG that represents a class; or the class itself, if the score gives its DAGs different values."""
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
    """The score of a DAG, as `learn` computes it.

    Parameters
    ----------
    data, **options
        As for `learn`, with its options that choose the score, and those of `load_table`.
    graph
        A `Graph`, a networkx graph or a file. Columns that it lacks count as unconnected. A CPDAG will do if
        its DAGs tie. If only nonlinear terms or unequal variances separate them, the best of them is scored.
    by_node
        Return each variable's local score, by name, in place of the total.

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


def fit(data: Any, graph: Any, *, ess: float = 0.0, **table_options: Unpack[TableOptions]) -> FittedModel:
    """Fit each variable given its parents, with the terms that the default score of `learn` chooses.

    Parameters
    ----------
    data, **table_options
        As for `load_table`. In experiments, a variable is fitted on the rows where it was not set.
    graph
        A DAG, whose arrows are taken as true. Or a result or a CPDAG, whose open directions are remembered.
    ess
        The equivalent sample size: pseudo-counts spread evenly over each table, so that no probability is 0.

    Returns
    -------
    FittedModel
        To `predict`, `query`, `sample` and `plot`. `model[name]` is a variable's table of parameters.

    Examples
    --------
    >>> import satcausal as sc
    >>> model = sc.fit({"rain": ["no", "no", "no", "yes"]}, sc.Graph(["rain"]))
    >>> float(model["rain"]["yes"].iloc[0])
    0.25
    """
    require_amount("ess", ess)
    table = load_table(data, **table_options)
    names = with_intervention_nodes(table).names
    member = over_variables(load_graph(graph, member=True), names)
    if member.kinds - {"-->"} == {"---"}:
        member = dag_member(_best_member(member, family_source(table)[0]))
    dag = _as_dag(member, names)
    shared = graph.shared if isinstance(graph, FittedModel) else load_graph(graph)
    return FittedModel(table, dag, over_variables(shared, names), ess, data)
