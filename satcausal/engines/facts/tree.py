"""Depth-first branch and bound over the pairs' domains."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import inline, jit, stopped
from satcausal.engines.facts.bounds import bound_probes
from satcausal.engines.facts.lanes import Lanes
from satcausal.engines.facts.probing import NO_EDGE, VALUES, Probes, probe_all
from satcausal.engines.facts.structure import (
    WITH_BACKWARD,
    WITH_CONFOUNDED,
    WITH_FORWARD,
    Structure,
    list_probes,
)

PROBE_AGAIN = 0.1  # when this share of the values is ruled out, probe again before branching
ADJACENCY_DISCOUNT = 0.5  # an undecided adjacency shows its edge's cost in several probes at once
HEIGHT, WORK = 0, 1


class Tree(NamedTuple):
    """The open nodes, as a stack, so that a search can pause and go on."""

    domains: NDArray[np.int64]
    bounds: NDArray[np.float64]
    counters: NDArray[np.int64]  # the stack's HEIGHT, and the WORK done in probes

    @classmethod
    def rooted_at(cls, domain: NDArray[np.int64]) -> "Tree":
        most = int(np.bitwise_count(domain).sum()) - len(domain) + 2
        tree = cls(np.empty((most, len(domain)), dtype=np.int64), np.zeros(most), np.array([1, 0]))
        tree.domains[0] = domain
        return tree

    @property
    def bound(self) -> float:
        """The least that a graph not yet seen can cost, if it is below the cutoff."""
        return float(self.bounds[: self.counters[HEIGHT]].min(initial=math.inf))


@inline
def _side_bounds(
    probes: Probes, first_probe: NDArray, bounds: NDArray, pair: int, split: int
) -> tuple[float, float]:
    inside = outside = math.inf
    for probe in range(first_probe[pair], first_probe[pair + 1]):
        if split >> probes.value[probe] & 1:
            inside = min(inside, bounds[probe])
        else:
            outside = min(outside, bounds[probe])
    return inside, outside


@inline
def _choose_pair(domain: NDArray, first_probe: NDArray, bounds: NDArray, bound: float, cutoff: float) -> int:
    """The undecided pair whose values raise the bound most; -1 if there is none."""
    chosen, highest = -1, -math.inf
    for pair in range(len(domain)):
        if domain[pair] & (domain[pair] - 1):
            rise = 0.0
            for probe in range(first_probe[pair], first_probe[pair + 1]):
                rise += bounds[probe] - bound if bounds[probe] < cutoff else 0.0
            rise *= ADJACENCY_DISCOUNT if domain[pair] & NO_EDGE else 1.0
            if rise > highest:
                chosen, highest = pair, rise
    return chosen


@inline
def _choose_split(probes: Probes, first_probe: NDArray, bounds: NDArray, pair: int, domain: int) -> int:
    """Adjacency first, then one end mark at a time: equivalent graphs then share most of their subtree."""
    if domain & NO_EDGE:
        return NO_EDGE
    chosen, highest = 0, -math.inf
    for split in (WITH_FORWARD, WITH_BACKWARD, WITH_CONFOUNDED):
        if domain & split and domain & ~split:
            inside, outside = _side_bounds(probes, first_probe, bounds, pair, split)
            if inside + outside > highest:
                chosen, highest = split, inside + outside
    return chosen


@jit
def explore(
    lanes: Lanes, structure: Structure, probes: Probes, tree: Tree, cutoff: float, until: int, stop: NDArray
) -> tuple[float, NDArray]:
    """Search until a graph below `cutoff` turns up, the tree is empty, or its WORK reaches `until`.

    Returns that graph's cost and domains, or an infinite cost.
    """
    domains, node_bounds, counters = tree
    first_probe = np.zeros(domains.shape[1] + 1, dtype=np.int64)
    bounds = np.zeros(len(probes.pair))
    while counters[HEIGHT] and counters[WORK] < until:
        top = counters[HEIGHT] - 1
        domain = domains[top]
        count = 0
        if node_bounds[top] < cutoff:
            count = list_probes(structure, lanes.pairs, domain, probes, first_probe, bounds)
        bound = math.inf
        if count:
            probe_all(lanes, domain, probes, count, structure.sigma, stop)
            if stopped(stop):
                break
            counters[WORK] += count + VALUES
            bound = bound_probes(lanes, probes, domain, count, structure.maximal, cutoff, bounds)
        if bound >= cutoff or count == 1:
            counters[HEIGHT] = top
            if bound < cutoff:
                return bound, domain
            continue

        node_bounds[top] = max(node_bounds[top], bound)
        ruled_out = 0
        for probe in range(1, count):
            if bounds[probe] >= cutoff:
                ruled_out += 1
                domain[probes.pair[probe]] ^= 1 << probes.value[probe]
                if not domain[probes.pair[probe]]:
                    node_bounds[top] = math.inf
        pair = _choose_pair(domain, first_probe, bounds, bound, cutoff)
        if pair < 0 or node_bounds[top] >= cutoff or ruled_out > PROBE_AGAIN * count:
            continue

        later = _choose_split(probes, first_probe, bounds, pair, domain[pair])
        later_bound, sooner_bound = _side_bounds(probes, first_probe, bounds, pair, later)
        if later_bound < sooner_bound or (later_bound == sooner_bound and later == NO_EDGE):
            later, later_bound, sooner_bound = ~later, sooner_bound, later_bound
        for other in range(len(domain)):
            domains[top + 1, other] = domain[other]
        domains[top + 1, pair] &= ~later
        domain[pair] &= later
        node_bounds[top + 1] = max(node_bounds[top], sooner_bound)
        node_bounds[top] = max(node_bounds[top], later_bound)
        counters[HEIGHT] = top + 2
    return math.inf, domains[0]
