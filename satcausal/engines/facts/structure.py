"""Propagate acyclicity and the formulas at a search node, and list the probes that remain."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit, lean, lean_inline, lowest_bit
from satcausal.engines.circuit import (
    CERTAIN,
    CHILDREN,
    DESCENDANTS,
    NEIGHBOURS,
    POSSIBLE,
    SPOUSES,
    Circuit,
    close_descendants,
    evaluate,
)
from satcausal.engines.facts.domains import (
    VALUES,
    WITH_BACKWARD,
    WITH_CONFOUNDED,
    WITH_EDGE,
    WITH_FORWARD,
    Domains,
    is_open,
)
from satcausal.engines.facts.underlying import bound_underlying
from satcausal.engines.facts.workspace import NODE, Probes, Relations


class Structure(NamedTuple):
    """All that constrains a graph apart from the facts: its class, and the formulas."""

    acyclic: bool
    ancestral: bool  # the domains are those of a MAG
    maximal: bool  # every pair without an edge can be separated
    sigma: bool  # use σ-separation, for cyclic graphs
    has_atoms: bool  # otherwise the circuit has the same value for every graph
    stands_in: bool  # the MAG stands in for its underlying graphs, whose edges the formulas speak of
    allowed: NDArray[np.int64]  # [relation, node]: the edges that those graphs may have
    assumed: NDArray[np.int64]  # [node]: descendants that the formulas demand
    circuit: Circuit


@lean_inline
def _set_pair(graph: NDArray, a: int, b: int, domain: int) -> None:
    """Write a pair's domain into the certain and possible sides of the graph."""
    for relation, source, target, values in (
        (CHILDREN, a, b, WITH_FORWARD),
        (CHILDREN, b, a, WITH_BACKWARD),
        (SPOUSES, a, b, WITH_CONFOUNDED),
        (SPOUSES, b, a, WITH_CONFOUNDED),
        (NEIGHBOURS, a, b, WITH_EDGE),
        (NEIGHBOURS, b, a, WITH_EDGE),
    ):
        for side, present in ((CERTAIN, domain & ~values == 0), (POSSIBLE, domain & values != 0)):
            graph[side, relation, source] = graph[side, relation, source] & ~(1 << target) | present << target


@jit
def _evaluate_formulas(structure: Structure, relations: Relations) -> tuple[float, float]:
    """The weight of the formulas that `relations.graph` must break, and the highest goal it may reach."""
    graph = edges = relations.graph
    for side in range(2):
        close_descendants(graph, side)
    if structure.stands_in:
        edges = relations.underlying
        if not bound_underlying(graph, structure.allowed, edges):
            return math.inf, -math.inf
    return evaluate(structure.circuit, graph, edges, structure.ancestral, structure.sigma)


@lean
def _ban_cycles(structure: Structure, pairs: NDArray, relations: Relations) -> bool:
    """Ban the values that would close a directed or almost directed cycle. Return False if there is one."""
    graph, demanded, barred = relations.graph, relations.demanded, relations.barred
    for node in range(len(barred)):
        demanded[CERTAIN, CHILDREN, node] = graph[CERTAIN, CHILDREN, node] | structure.assumed[node]
        barred[node] = 0
    close_descendants(demanded, CERTAIN)
    below = demanded[CERTAIN, DESCENDANTS]
    for node in range(len(barred)):
        never_below = 1 << node
        if structure.ancestral:
            never_below |= graph[CERTAIN, NEIGHBOURS, node] & ~graph[POSSIBLE, CHILDREN, node]
        if never_below & below[node]:
            return False
        descendants = below[node] | 1 << node
        while descendants:
            barred[lowest_bit(descendants)] |= never_below
            descendants &= descendants - 1
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        banned = 0
        if barred[a] & (below[b] | 1 << b):
            banned |= WITH_FORWARD
        if barred[b] & (below[a] | 1 << a):
            banned |= WITH_BACKWARD
        if structure.ancestral and (below[a] >> b | below[b] >> a) & 1:
            banned |= WITH_CONFOUNDED
        relations.banned[pair] = banned
    return True


@jit
def list_probes(
    structure: Structure, pairs: NDArray, domains: Domains, probes: Probes, relations: Relations
) -> int:
    """Narrow `domains` and list a probe for each undecided value, with its formulas' penalty as its bound.

    Returns the number of probes, or 0 if no wanted graph is left. `relations` then describe the node.
    """
    graph, bounds, limits = relations.graph, probes.bound, probes.limit
    for pair in range(len(pairs)):
        _set_pair(graph, pairs[pair, 0], pairs[pair, 1], domains[pair])
        relations.banned[pair] = 0
    narrowed, count = True, 0
    while narrowed:
        narrowed, count = False, NODE + 1
        bounds[NODE], limits[NODE] = _evaluate_formulas(structure, relations)
        if bounds[NODE] >= limits[NODE]:
            return 0
        if structure.acyclic and not _ban_cycles(structure, pairs, relations):
            return 0
        for pair in range(len(pairs)):
            a, b, before = pairs[pair, 0], pairs[pair, 1], domains[pair]
            probes.first_of[pair] = count
            if not is_open(before):
                continue
            domains[pair] &= ~relations.banned[pair]
            for value in range(VALUES):
                if domains[pair] >> value & 1:
                    probes.pair[count], probes.value[count] = pair, value
                    bounds[count], limits[count] = bounds[NODE], limits[NODE]
                    if structure.has_atoms:
                        _set_pair(graph, a, b, 1 << value)
                        bounds[count], limits[count] = _evaluate_formulas(structure, relations)
                    if bounds[count] < limits[count]:
                        count += 1
                    else:
                        domains[pair] ^= 1 << value
            if not domains[pair]:
                return 0
            narrowed |= domains[pair] != before
            if structure.has_atoms or domains[pair] != before:
                _set_pair(graph, a, b, domains[pair])
    if structure.has_atoms:
        _evaluate_formulas(structure, relations)  # or else the relations would still describe the last probe
    probes.first_of[len(pairs)] = count
    return count
