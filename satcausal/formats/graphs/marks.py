"""What the graph formats share: edges given by their end marks, and nodes named by labels."""

import re
from collections.abc import Mapping

from satcausal.errors import InputError
from satcausal.graphs.graph import KINDS, Edge, Graph


def marked_edge(a: str, b: str, at_a: int, at_b: int) -> Edge:
    if a == b:
        raise InputError(f"An edge joins {a!r} to itself. Remove it.")
    for kind, marks in KINDS.items():
        if marks == (at_a, at_b):
            return Edge(a, b, kind)
        if marks == (at_b, at_a):
            return Edge(b, a, kind)
    raise InputError(
        f"The edge between {a!r} and {b!r} has a tail opposite a circle. That stands for selection bias, "
        "which is not supported."
    )


def relabelled(graph: Graph, labels: Mapping[str, object]) -> Graph:
    """Programs that number their nodes (0, 1, ... or n0, n1, ...) keep the names in labels."""
    if not all(re.fullmatch(r"n?\d+", node) and labels.get(node) for node in graph.nodes):
        return graph
    names = {node: str(labels[node]) for node in graph.nodes}
    if len(set(names.values())) < len(names):
        return graph
    return Graph(names.values(), [(names[a], names[b], kind) for a, b, kind in graph.edges], form=graph.form)


def require_names(graph: Graph, title: str, unfit: str | None = None) -> None:
    """Refuse a name that is empty, holds a control character, or matches the pattern `unfit`."""
    for name in graph.nodes:
        if re.search(r"\A\Z|[\x00-\x1f\ud800-\udfff\ufffe\uffff]", name) or (
            unfit and re.search(unfit, name)
        ):
            raise InputError(f"{title} cannot hold the name {name!r}. Rename it, or write JSON.")
