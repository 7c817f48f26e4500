"""Converts other libraries' graph objects, which are recognised without importing those libraries."""

import sys
from typing import Any

from satcausal.errors import InputError
from satcausal.formats.graphs.marks import marked_edge
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Graph

# causal-learn's marks at one end. Where a pair has two edges, it lists them one by one.
_ENDPOINTS = {"TAIL": TAIL, "ARROW": ARROW, "CIRCLE": CIRCLE}
# Where a model keeps its graph: ours and DoWhy's gcm, DoWhy's CausalModel, and causal-learn's PC.
_HOLDERS = ("graph", "_graph", "G")
HOLDER_DEPTH = 2  # DoWhy's CausalModel holds its graph two attributes deep


def _from_causal_learn(graph: Any) -> Graph:
    edges = []
    for edge in graph.get_graph_edges():
        ends = str(edge.get_endpoint1()), str(edge.get_endpoint2())
        if not set(ends) <= _ENDPOINTS.keys():
            raise InputError(f"The edge {edge} has a mark that is not a tail, arrowhead or circle.")
        names = str(edge.get_node1().get_name()), str(edge.get_node2().get_name())
        edges.append(marked_edge(*names, *(_ENDPOINTS[end] for end in ends)))
    latent = [str(node.get_name()) for node in graph.get_nodes() if node.get_node_type().name == "LATENT"]
    return Graph(map(str, graph.get_node_names()), edges, latent=latent)


def graph_in(given: Any, depth: int = HOLDER_DEPTH) -> Graph | None:
    """The graph that an object is or holds, if any."""
    if isinstance(given, Graph):
        return given
    if "networkx" in sys.modules and isinstance(given, sys.modules["networkx"].Graph):
        return Graph.from_networkx(given)
    if hasattr(type(given), "get_graph_edges"):
        return _from_causal_learn(given)
    held = (graph_in(getattr(given, name), depth - 1) for name in _HOLDERS if depth and hasattr(given, name))
    return next((graph for graph in held if graph is not None), None)
