"""The probes that the class of graphs and the formulas leave open at a search node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import inline, jit, lowest_bit
from satcausal.engines.circuit import (
    CERTAIN,
    CHILDREN,
    DESCENDANTS,
    NEIGHBOURS,
    POSSIBLE,
    RELATIONS,
    SPOUSES,
    Circuit,
    close_descendants,
    evaluate,
)
from satcausal.engines.facts.probing import BACKWARD, CONFOUNDED, FORWARD, VALUES, Probes


def values_with(edges: int) -> int:
    """The domain of the values that hold any of these edges."""
    return sum(1 << value for value in range(VALUES) if value & edges)


WITH_FORWARD, WITH_BACKWARD, WITH_CONFOUNDED = map(values_with, (FORWARD, BACKWARD, CONFOUNDED))
WITH_EDGE = WITH_FORWARD | WITH_BACKWARD | WITH_CONFOUNDED


class Structure(NamedTuple):
    acyclic: bool
    ancestral: bool  # no <-> joins a node to its ancestor
    maximal: bool  # every pair without an edge can be separated
    sigma: bool
    has_atoms: bool  # otherwise the circuit says the same of every graph
    assumed: NDArray[np.int64]  # [node]: descendants that the formulas demand
    circuit: Circuit


@inline
def _set_pair(graph: NDArray, a: int, b: int, domain: int) -> None:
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


@inline
def _evaluate(structure: Structure, graph: NDArray) -> tuple[float, float]:
    for side in range(2):
        close_descendants(graph, side)
    return evaluate(structure.circuit, graph, structure.sigma)


@jit
def _banned_values(structure: Structure, pairs: NDArray, graph: NDArray, banned: NDArray) -> bool:
    """Per pair, the values that would close a directed or almost directed cycle. False if one is closed."""
    size = graph.shape[2]
    scratch = np.zeros((3, RELATIONS, size), dtype=np.int64)
    for node in range(size):
        scratch[0, CHILDREN, node] = graph[CERTAIN, CHILDREN, node] | structure.assumed[node]
    close_descendants(scratch, CERTAIN)
    below, barred, barred_above = scratch[0, DESCENDANTS], scratch[1, 0], scratch[2, 0]
    for node in range(size):
        barred[node] = 1 << node  # the nodes that must not descend from this one
        if structure.ancestral:
            barred[node] |= graph[CERTAIN, NEIGHBOURS, node] & ~graph[POSSIBLE, CHILDREN, node]
        if barred[node] & below[node]:
            return False
    for node in range(size):
        rest = below[node] | 1 << node
        while rest:
            barred_above[lowest_bit(rest)] |= barred[node]
            rest &= rest - 1
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        banned[pair] = WITH_FORWARD if barred_above[a] & (below[b] | 1 << b) else 0
        if barred_above[b] & (below[a] | 1 << a):
            banned[pair] |= WITH_BACKWARD
        if structure.ancestral and (below[a] >> b | below[b] >> a) & 1:
            banned[pair] |= WITH_CONFOUNDED
    return True


@jit
def list_probes(structure: Structure, pairs: NDArray, domain: NDArray, probes: Probes) -> int:
    """Narrow `domain` and list a probe for each undecided value, with its formulas' penalty as its bound.

    Returns the number of probes, or 0 if no wanted graph is left.
    """
    graph = np.zeros((2, RELATIONS, len(structure.assumed)), dtype=np.int64)
    banned, bounds, limits = np.zeros(len(pairs), dtype=np.int64), probes.bound, probes.limit
    for pair in range(len(pairs)):
        _set_pair(graph, pairs[pair, 0], pairs[pair, 1], domain[pair])
    narrowed, count = True, 0
    while narrowed:
        narrowed, count = False, 1
        bounds[0], limits[0] = _evaluate(structure, graph)
        if bounds[0] >= limits[0] or (
            structure.acyclic and not _banned_values(structure, pairs, graph, banned)
        ):
            return 0
        for pair in range(len(pairs)):
            a, b, before = pairs[pair, 0], pairs[pair, 1], domain[pair]
            probes.first_of[pair] = count
            if before & (before - 1) == 0:
                continue
            domain[pair] &= ~banned[pair]
            for value in range(VALUES):
                if domain[pair] >> value & 1:
                    probes.pair[count], probes.value[count] = pair, value
                    bounds[count], limits[count] = bounds[0], limits[0]
                    if structure.has_atoms:
                        _set_pair(graph, a, b, 1 << value)
                        bounds[count], limits[count] = _evaluate(structure, graph)
                    if bounds[count] < limits[count]:
                        count += 1
                    else:
                        domain[pair] ^= 1 << value
            if not domain[pair]:
                return 0
            narrowed |= domain[pair] != before
            if structure.has_atoms or domain[pair] != before:
                _set_pair(graph, a, b, domain[pair])
    probes.first_of[len(pairs)] = count
    return count
