"""What the graph formats share: edges given by their end marks, and nodes named by labels."""

import re
from collections.abc import Mapping

from satcausal.errors import InputError
from satcausal.graphs.graph import KINDS, Edge, Graph
from satcausal.graphs.networkx_marks import selection_edge


def marked_edge(a: str, b: str, at_a: int, at_b: int) -> Edge:
    """The edge that has these marks at a and at b."""
    if a == b:
        raise InputError(f"An edge joins {a!r} to itself. Remove it.")
    for kind, marks in KINDS.items():
        if marks == (at_a, at_b):
            return Edge(a, b, kind)
        if marks == (at_b, at_a):
            return Edge(b, a, kind)
    raise selection_edge(a, b)


def relabelled(graph: Graph, labels: Mapping[str, object]) -> Graph:
    """Rename the nodes by their labels, if they are only numbered (0, 1, ... or n0, n1, ...)."""
    if not all(re.fullmatch(r"n?\d+", node) and labels.get(node) for node in graph.nodes):
        return graph
    names = {node: str(labels[node]) for node in graph.nodes}
    if len(set(names.values())) < len(names):
        return graph
    edges = [(names[a], names[b], kind) for a, b, kind in graph.edges]
    marked = {mark: [names[node] for node in nodes] for mark, nodes in graph.marked_nodes.items()}
    return Graph(names.values(), edges, form=graph.form, **marked)


def require_unmarked(graph: Graph, title: str) -> None:
    """Refuse latent or selected nodes, which the format of this title cannot record."""
    for mark, names in graph.marked_nodes.items():
        raise InputError(f"{title} cannot mark {names[0]!r} as {mark}. Write JSON, DOT, GraphML or dagitty.")


def require_names(graph: Graph, title: str, unfit: str | None = None) -> None:
    """Refuse a name that is empty, holds a control character, or matches the pattern `unfit`."""
    for name in graph.nodes:
        if re.search(r"\A\Z|[\x00-\x1f\ud800-\udfff\ufffe\uffff]", name) or (
            unfit and re.search(unfit, name)
        ):
            raise InputError(f"{title} cannot hold the name {name!r}. Rename it, or write JSON.")
