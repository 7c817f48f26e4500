"""What a method found, in one form, whichever library it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.compiled.reach import transitive_closure
from satcausal.errors import InputError
from satcausal.graphs.graph import ARROW, CAUSAL_KINDS, Graph
from satcausal.results.result import Result
from satcausal.storage.graph_files import load_graph

ANSWERS = ("summary", "graph")  # the attributes of a result that a study may judge


@dataclass(frozen=True)
class Estimate:
    """Metrics see `graph` and `ancestry` alone, and so cannot tell who returned them."""

    graph: Graph | None
    ancestry: NDArray[np.float64] | None = None  # [a, b]: higher if surer that a causes b
    status: str = "heuristic"
    objective: float | None = None

    def ancestry_scores(self) -> NDArray[np.float64] | None:
        """The method's own scores, or else 1 for a directed path, -1 if none is possible, and 0 otherwise."""
        graph = self.graph
        if self.ancestry is not None or graph is None:
            return self.ancestry
        possible = graph.directed
        if not graph.kinds <= CAUSAL_KINDS:
            possible = graph.adjacency & (graph.marks.T != ARROW)
        return graph.ancestry.astype(float) - ~transitive_closure(possible)

    def restored(self, true_name: Mapping[str, str], names: Sequence[str]) -> "Estimate":
        """The estimate under the variables' true names, in the order of `names`."""
        if self.graph is None or list(true_name.items()) == list(zip(names, names, strict=True)):
            return self
        graph = Graph(names, [(true_name[a], true_name[b], kind) for a, b, kind in self.graph.edges])
        order = pd.Index(true_name.values()).get_indexer(pd.Index(names))
        ancestry = None if self.ancestry is None else self.ancestry[np.ix_(order, order)]
        return replace(self, graph=graph, ancestry=ancestry)

    def stored(self) -> dict[str, Any]:
        """The estimate for the journal. JSON has no infinity, so a large finite score replaces it."""
        ancestry = None if self.ancestry is None else np.nan_to_num(self.ancestry).tolist()
        return {"edges": self.graph and self.graph.edges, "ancestry": ancestry}


def as_estimate(found: Any, names: tuple[str, ...], answer: str = "summary") -> Estimate:
    """Convert a result, any graph, a 0/1 matrix, or a pair of a graph and a matrix of ancestry scores."""
    if isinstance(found, Result):
        graph = found.graph and _aligned(getattr(found, answer), names)
        status = "heuristic" if found.proviso else str(found.status)  # it finished, with no full proof
        return Estimate(graph, None, status, found.objective)
    if isinstance(found, tuple) and len(found) == 2:
        return Estimate(as_estimate(found[0], names, answer).graph, _matrix(found[1], names))
    if isinstance(found, np.ndarray | pd.DataFrame):
        arcs = (_matrix(found, names) != 0) & ~np.eye(len(names), dtype=bool)
        edges = [(names[a], names[b], "---" if arcs[b, a] else "-->") for a, b in np.argwhere(arcs)]
        return Estimate(Graph(names, edges))
    return Estimate(_aligned(load_graph(found, "What the method returns"), names))


def _aligned(graph: Graph, names: tuple[str, ...]) -> Graph:
    """The bare edges among the measured variables, without a method's nodes for environments or patterns."""
    if not set(names) < set(graph.nodes):
        return Graph(names, graph.reordered(names).edges)
    return Graph(names, [edge for edge in graph.edges if edge.source in names and edge.target in names])


def _matrix(given: Any, names: tuple[str, ...]) -> NDArray[np.float64]:
    if isinstance(given, pd.DataFrame):
        given = given.loc[list(names), list(names)]
    matrix = np.asarray(given, dtype=float)
    if matrix.shape != (len(names),) * 2 or np.isnan(matrix).any():
        raise InputError(f"The method must return a {len(names)} by {len(names)} matrix with no NaN.")
    return matrix
