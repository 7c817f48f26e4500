"""Picks one member of an equivalence class, for tools that accept only a single graph."""

from satcausal.graphs.ancestral import mag_of_pag
from satcausal.graphs.equivalence import acyclic_ancestors, closed_pattern
from satcausal.graphs.graph import CIRCLE_KINDS, Graph


def class_member(graph: Graph) -> Graph:
    """A MAG of a PAG, a DAG of a CPDAG, and otherwise the graph itself."""
    if graph.kinds & CIRCLE_KINDS:
        return graph.redrawn(mag_of_pag(graph).edges, form="mag")
    if "---" in graph.kinds:
        return graph.redrawn(closed_pattern(graph).some_dag().to_graph(graph.nodes).edges)
    return graph


def dag_member(graph: Graph) -> Graph:
    """A member as a DAG, with a latent parent for each `<->`."""
    member = class_member(graph)
    acyclic_ancestors(member, "A DAG is needed")
    return member.with_latent_parents()
