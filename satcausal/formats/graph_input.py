"""The one door for a graph given as an option: a `Graph`, a networkx graph or a file."""

import os
from collections.abc import Sequence
from typing import Any

from satcausal.errors import InputError, require_known
from satcausal.formats.graph_files import read_graph
from satcausal.graphs.graph import Graph


def load_graph(given: Any, option: str = "graph") -> Graph:
    if isinstance(given, str | os.PathLike):
        return read_graph(given)
    if hasattr(given, "is_directed"):
        return Graph.from_networkx(given)
    if not isinstance(given, Graph):
        raise InputError(f"{option} must be a Graph, a networkx graph or a file, not {type(given).__name__}.")
    return given


def over_variables(graph: Graph, variables: Sequence[str]) -> Graph:
    """The graph over a table's variables. Those that it lacks are unconnected."""
    known = dict.fromkeys(variables)
    for node in graph.nodes:
        require_known("variable", node, known)
    return graph.reordered(variables)
