"""How much of a weighted set of graphs agrees with each edge of one graph."""

from collections import defaultdict
from collections.abc import Iterable

from satcausal.graphs.graph import ARROW, KINDS, TAIL, Edge, Graph


def edge_shares(shown: Iterable[Edge], graphs: Iterable[tuple[Graph, float]]) -> dict[Edge, float]:
    """For each edge, the total weight of the graphs that have it. An undetermined mark matches any mark."""
    by_pair = defaultdict(list)
    for edge in shown:
        by_pair[frozenset(edge[:2])].append(edge)
    shares = {edge: 0.0 for edges in by_pair.values() for edge in edges}
    for graph, weight in graphs:
        agreeing = {
            edge
            for other in graph.edges
            for edge in by_pair.get(frozenset(other[:2]), ())
            if _agrees(edge, other)
        }
        for edge in agreeing:
            shares[edge] += weight
    return {edge: min(share, 1.0) for edge, share in shares.items()}


def _agrees(edge: Edge, other: Edge) -> bool:
    if edge.kind == "---":
        return True
    marks = KINDS[other.kind] if other.source == edge.source else KINDS[other.kind][::-1]
    return all(own == mark for own, mark in zip(KINDS[edge.kind], marks, strict=True) if own in (TAIL, ARROW))
