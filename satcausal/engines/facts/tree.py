"""Depth-first branch and bound over the pairs' domains."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit, lean_inline, stopped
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

    def take_from(self, other: "Tree") -> None:
        """Make this empty tree search the other's oldest open node, which has the most below it."""
        height = other.counters[HEIGHT]
        self.domains[0], self.bounds[0], self.counters[HEIGHT] = other.domains[0], other.bounds[0], 1
        other.domains[: height - 1], other.bounds[: height - 1] = (
            other.domains[1:height],
            other.bounds[1:height],
        )
        other.counters[HEIGHT] -= 1

    @property
    def bound(self) -> float:
        """The least that a graph not yet seen can cost, if it beats a goal."""
        return float(self.bounds[: self.counters[HEIGHT]].min(initial=math.inf))


@lean_inline
def _side_bounds(probes: Probes, pair: int, split: int) -> tuple[float, float]:
    inside = outside = math.inf
    for probe in range(probes.first_of[pair], probes.first_of[pair + 1]):
        if split >> probes.value[probe] & 1:
            inside = min(inside, probes.bound[probe])
        else:
            outside = min(outside, probes.bound[probe])
    return inside, outside


@lean_inline
def _rule_out(probes: Probes, domain: NDArray, count: int) -> int:
    """Drop the values whose bound reaches their limit. Returns how many, or -1 if a pair has none left."""
    dropped = 0
    for probe in range(1, count):
        if probes.bound[probe] >= probes.limit[probe]:
            probes.bound[probe], dropped = math.inf, dropped + 1
            domain[probes.pair[probe]] ^= 1 << probes.value[probe]
            if not domain[probes.pair[probe]]:
                return -1
    return dropped


@lean_inline
def _choose_pair(probes: Probes, domain: NDArray, bound: float) -> int:
    """The undecided pair whose values raise the bound most; -1 if there is none."""
    chosen, highest = -1, -math.inf
    for pair in range(len(domain)):
        if domain[pair] & (domain[pair] - 1):
            rise = 0.0
            for probe in range(probes.first_of[pair], probes.first_of[pair + 1]):
                rise += probes.bound[probe] - bound if probes.bound[probe] < math.inf else 0.0
            rise *= ADJACENCY_DISCOUNT if domain[pair] & NO_EDGE else 1.0
            if rise > highest:
                chosen, highest = pair, rise
    return chosen


@lean_inline
def _choose_split(probes: Probes, pair: int, domain: int) -> int:
    """Adjacency first, then one end mark at a time: equivalent graphs then share most of their subtree."""
    if domain & NO_EDGE:
        return NO_EDGE
    chosen, highest = 0, -math.inf
    for split in (WITH_FORWARD, WITH_BACKWARD, WITH_CONFOUNDED):
        if domain & split and domain & ~split:
            inside, outside = _side_bounds(probes, pair, split)
            if inside + outside > highest:
                chosen, highest = split, inside + outside
    return chosen


@lean_inline
def _branch(tree: Tree, probes: Probes, pair: int) -> None:
    """Split the top node in two. The cheaper side goes first, or on a tie the one with the plainer edge."""
    domains, bounds, counters = tree
    top = counters[HEIGHT] - 1
    values = domains[top, pair]
    later = _choose_split(probes, pair, values)
    later_bound, sooner_bound = _side_bounds(probes, pair, later)
    if later_bound < sooner_bound or (later_bound == sooner_bound and later & values & -values):
        later, later_bound, sooner_bound = ~later, sooner_bound, later_bound
    for other in range(domains.shape[1]):
        domains[top + 1, other] = domains[top, other]
    domains[top, pair], domains[top + 1, pair] = values & later, values & ~later
    bounds[top], bounds[top + 1] = max(bounds[top], later_bound), max(bounds[top], sooner_bound)
    counters[HEIGHT] += 1


@jit
def explore(
    lanes: Lanes, structure: Structure, probes: Probes, tree: Tree, until: int, stop: NDArray
) -> tuple[float, NDArray]:
    """Search until a graph beats one of the circuit's goals, the tree is empty, or its WORK reaches `until`.

    Returns that graph's cost and domains, or an infinite cost.
    """
    domains, bounds, counters = tree
    while counters[HEIGHT] and counters[WORK] < until:
        top = counters[HEIGHT] - 1
        domain = domains[top]
        count = list_probes(structure, lanes.pairs, domain, probes)
        if count and bounds[top] < probes.limit[0]:
            probe_all(lanes, domain, probes, count, structure.sigma, stop)
            if stopped(stop):
                break
            counters[WORK] += count + VALUES
            bound = bound_probes(lanes, probes, domain, count, structure.maximal)
            if bound < probes.limit[0] and count == 1:
                counters[HEIGHT] = top
                return bound, domain
            dropped = _rule_out(probes, domain, count) if bound < probes.limit[0] else -1
            if dropped >= 0:
                bounds[top] = max(bounds[top], bound)
                pair = _choose_pair(probes, domain, bound)
                if pair >= 0 and dropped <= PROBE_AGAIN * count:
                    _branch(tree, probes, pair)
                continue
        counters[HEIGHT] = top
    return math.inf, domains[0]
