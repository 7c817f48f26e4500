"""Graphs with hidden causes: maximal ancestral graphs (Richardson and Spirtes 2002) and their classes."""

from collections.abc import Iterable

import numpy as np

from satcausal.errors import InputError
from satcausal.graphs.bitsets import ancestor_sets, matrix_of, members, reachable, rows_of, union
from satcausal.graphs.equivalence import Pattern, acyclic_ancestors, positions, require_kinds
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Graph
from satcausal.graphs.pag_rules import orient_pag


def latent_projection(graph: Graph, hidden: int) -> tuple[list[int], list[int]]:
    """Each node's children and confounded partners once `hidden` is marginalised (Verma and Pearl 1990)."""
    children, partners = rows_of(graph.directed), rows_of(graph.bidirected)
    if not hidden:
        return children, partners
    children = [reachable(children, row, hidden) & ~hidden for row in children]
    shown_by = [row if hidden >> node & 1 else 1 << node for node, row in enumerate(children)]
    confounded = [0] * len(children)
    for node, shown in enumerate(shown_by):
        others = shown | union(shown_by, partners[node])
        for each in members(shown):
            confounded[each] |= others & ~(1 << each)
    return children, confounded


def _skeleton(graph: Graph, hidden: int, ancestors: list[int]) -> np.ndarray:
    """The pairs that an inducing path joins: each inner node is a collider and an ancestor of an end."""
    children, partners = latent_projection(graph, hidden)
    heads = [0 if hidden >> node & 1 else row | partners[node] for node, row in enumerate(children)]
    into = rows_of(matrix_of(heads).T)
    joined = heads.copy()
    for a, first in enumerate(heads):
        candidates = union(into, reachable(partners, first)) & ~(first | into[a]) & (1 << a) - 1
        for b in members(candidates):
            inner = ancestors[a] | ancestors[b]
            if reachable(partners, first & inner, inner) & inner & heads[b]:
                joined[a] |= 1 << b
    one_way = matrix_of(joined)
    return one_way | one_way.T


def _ancestral(graph: Graph, hidden: Iterable[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The observed names, their MAG's skeleton, and a matrix `[a, b]` of whether a is b or its ancestor."""
    require_kinds(graph, ["-->", "<->"], "A MAG or PAG is made from a causal graph")
    ancestors = acyclic_ancestors(graph, "A MAG or PAG is made from an acyclic graph")
    graph.require_no_selection("a MAG or PAG")
    unseen = positions(graph, hidden) | positions(graph, graph.latent)
    kept = [node for node in range(len(graph.nodes)) if not unseen >> node & 1]
    square = np.ix_(kept, kept)
    skeleton, ancestry = _skeleton(graph, unseen, ancestors), matrix_of(ancestors).T
    return [graph.nodes[node] for node in kept], skeleton[square], ancestry[square]


def mag(graph: Graph, hidden: Iterable[str] = ()) -> Graph:
    """The maximal ancestral graph with the same separations and ancestry among the nodes not `hidden`."""
    nodes, skeleton, ancestry = _ancestral(graph, hidden)
    return Graph.from_marks(nodes, skeleton * np.where(ancestry.T, TAIL, ARROW), "mag")


def pag(graph: Graph, hidden: Iterable[str] = ()) -> Graph:
    """The partial ancestral graph: the end marks that all MAGs with these separations share."""
    nodes, skeleton, ancestry = _ancestral(graph, hidden)
    descendants = rows_of(ancestry)

    def separates(middle: int, a: int, b: int) -> bool:
        # In a MAG, the ancestors of two non-adjacent nodes separate them.
        return bool(descendants[middle] & (1 << a | 1 << b))

    return Graph.from_marks(nodes, orient_pag(skeleton * np.int8(CIRCLE), separates), "pag")


def mag_of_pag(graph: Graph) -> Graph:
    """One MAG of a PAG's class, with no more <-> edges than the PAG has (Zhang 2008, Theorem 2)."""
    require_kinds(graph, ["-->", "<->", "o->", "o-o"], "This needs a PAG")
    circles = graph.marks == CIRCLE
    component = Pattern.from_skeleton(rows_of(circles & circles.T)).extension()
    if component is not None:
        directed = (graph.marks == ARROW) & ~graph.bidirected | matrix_of(component.children)
        member = Graph.from_matrices(graph.nodes, directed, graph.bidirected)
        if ancestor_sets(rows_of(directed.T)) is not None and (maximal := mag(member)) == member:
            return maximal
    raise InputError(
        "This graph is not the PAG of any acyclic graph. Use the class of one, such as pag(result.graph)."
    )
