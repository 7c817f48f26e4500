"""What a method found, in one form, whichever library it came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.compiled.reach import transitive_closure
from satcausal.errors import InputError
from satcausal.graphs.graph import ARROW, CAUSAL_KINDS, Graph
from satcausal.results.result import Result
from satcausal.storage.graph_files import load_graph


@dataclass(frozen=True)
class Estimate:
    graph: Graph | None
    marks: Graph | None = None  # the class that the method itself reports, if `graph` is only a member
    ancestry: NDArray[np.float64] | None = None  # [a, b]: higher if surer that a causes b
    status: str = "heuristic"
    objective: float | None = None
    result: Result | None = None  # if one of our methods made it

    @property
    def summary(self) -> Graph | None:
        """What the method shows its user. An exact result works that out when it is first asked."""
        if self.result is None or self.graph is None:
            return self.graph
        return _aligned(self.result.summary, self.graph.nodes)

    def ancestry_scores(self) -> NDArray[np.float64] | None:
        """Without scores of the method's own: 1 for a directed path, -1 if none is possible, else 0."""
        graph = self.marks or self.graph
        if self.ancestry is not None or graph is None:
            return self.ancestry
        possible = graph.directed
        if not graph.kinds <= CAUSAL_KINDS:
            possible = graph.adjacency & (graph.marks.T != ARROW)
        return graph.ancestry.astype(float) - ~transitive_closure(possible)


def as_estimate(found: Any, names: tuple[str, ...]) -> Estimate:
    """From a result, any graph, a 0/1 matrix, or a graph and a matrix of ancestry scores."""
    if isinstance(found, Result):
        graph, marks = (each and _aligned(each, names) for each in (found.graph, found.estimate))
        status = "heuristic" if found.proviso else str(found.status)  # it finished, with no full proof
        return Estimate(graph, marks, None, status, found.objective, found)
    if isinstance(found, tuple) and len(found) == 2:
        return Estimate(as_estimate(found[0], names).graph, ancestry=_matrix(found[1], names))
    if isinstance(found, np.ndarray | pd.DataFrame):
        arcs = (_matrix(found, names) != 0) & ~np.eye(len(names), dtype=bool)
        edges = [(names[a], names[b], "---" if arcs[b, a] else "-->") for a, b in np.argwhere(arcs)]
        return Estimate(Graph(names, edges))
    return Estimate(_aligned(load_graph(found, "What the method returns"), names))


def _aligned(graph: Graph, names: tuple[str, ...]) -> Graph:
    """Over the measured variables, without a method's own nodes for environments or patterns."""
    if graph.nodes == names:
        return graph
    if set(names) < set(graph.nodes):
        return Graph(names, [edge for edge in graph.edges if edge.source in names and edge.target in names])
    return graph.reordered(names)


def _matrix(given: Any, names: tuple[str, ...]) -> NDArray[np.float64]:
    if isinstance(given, pd.DataFrame):
        given = given.loc[list(names), list(names)]
    matrix = np.asarray(given, dtype=float)
    if matrix.shape != (len(names),) * 2 or np.isnan(matrix).any():
        raise InputError(f"The method must return a {len(names)} by {len(names)} matrix with no NaN.")
    return matrix
