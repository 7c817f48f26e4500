"""Depth-first branch and bound over the pairs' domains."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import jit, lean_inline, plain, popcount, stopped
from satcausal.engines.circuit import CERTAIN, CHILDREN, NEIGHBOURS, POSSIBLE, SPOUSES
from satcausal.engines.facts.bounds import bound_node, bound_probes
from satcausal.engines.facts.domains import (
    NO_EDGE,
    WITH_BACKWARD,
    WITH_CONFOUNDED,
    WITH_FORWARD,
    Domains,
    is_open,
)
from satcausal.engines.facts.layout import FactBits
from satcausal.engines.facts.probing import find_losses
from satcausal.engines.facts.structure import Structure, list_probes
from satcausal.engines.facts.workspace import NODE, NodeWorkspace, Probes

# The first three gave the fewest nodes on simulated tables of 8 and 10 variables.
PROBE_AGAIN = 0.1  # when this share of the values is ruled out, probe again before branching
ADJACENCY_DISCOUNT = 0.5  # an undecided adjacency shows its edge's cost in several probes at once
LEAST_RISE = 0.02  # of the optimality gap; added to each side's rise, so a flat side cannot hide the other
NODE_WORK = 16  # bounding a node takes about as long as this many probes
HEIGHT, WORK = 0, 1


class OpenNodes(NamedTuple):
    """The nodes not yet searched, as a stack, so that a search can pause and go on."""

    domains: NDArray[np.int64]
    bounds: Floats
    counters: NDArray[np.int64]  # the stack's HEIGHT, and the WORK done in probes

    @classmethod
    def of(cls, *roots: Domains, bound: float = 0.0) -> "OpenNodes":
        """The last root is searched first. One with an empty domain holds no graph, and is left out."""
        pairs, kept = len(roots[0]), [root for root in roots if root.all()]
        splits = max((int(np.bitwise_count(root).sum()) - pairs for root in kept), default=0)
        room = len(kept) + splits + 1
        nodes = cls(np.empty((room, pairs), dtype=np.int64), np.full(room, bound), np.array([len(kept), 0]))
        for at, root in enumerate(kept):
            nodes.domains[at] = root
        return nodes

    @property
    def height(self) -> int:
        return int(self.counters[HEIGHT])

    @property
    def work(self) -> int:
        return int(self.counters[WORK])

    @property
    def bound(self) -> float:
        """A lower bound on the cost of any unseen graph that beats a goal."""
        return float(self.bounds[: self.height].min(initial=math.inf))

    @property
    def last_found(self) -> Domains:
        """The graph at which `explore` has just paused."""
        return self.domains[self.height].copy()

    def split_off(self) -> "OpenNodes":
        """Remove and return the oldest node, which has the largest subtree."""
        oldest, height = OpenNodes.of(self.domains[0], bound=self.bounds[0]), self.height
        self.domains[: height - 1] = self.domains[1:height]
        self.bounds[: height - 1] = self.bounds[1:height]
        self.counters[HEIGHT] -= 1
        return oldest


@lean_inline
def _rule_out(probes: Probes, domains: Domains, count: int) -> int:
    """Drop the values whose bound reaches their limit. Return how many, or -1 if a pair has none left."""
    dropped = 0
    for probe in range(NODE + 1, count):
        if probes.bound[probe] >= probes.limit[probe]:
            probes.bound[probe] = math.inf
            domains[probes.pair[probe]] ^= 1 << probes.value[probe]
            dropped += 1
            if not domains[probes.pair[probe]]:
                return -1
    return dropped


@lean_inline
def _side_bounds(probes: Probes, pair: int, split: int) -> tuple[float, float]:
    """The bounds of the pair's values inside the domain `split`, and of those outside it."""
    inside = outside = math.inf
    for probe in range(probes.first_of[pair], probes.first_of[pair + 1]):
        if split >> probes.value[probe] & 1:
            inside = min(inside, probes.bound[probe])
        else:
            outside = min(outside, probes.bound[probe])
    return inside, outside


@lean_inline
def _choose_split(probes: Probes, pair: int, domain: int) -> int:
    """The values on one side of the pair's branch.

    Adjacency comes first, and then one end mark at a time, so equivalent graphs share most of their subtree.
    """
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
def _open_pairs_at(graph: NDArray, node: int) -> int:
    """The number of undecided pairs at this node, but at least 1."""
    undecided = 0
    for relation in (CHILDREN, SPOUSES, NEIGHBOURS):
        undecided |= graph[POSSIBLE, relation, node] & ~graph[CERTAIN, relation, node]
    return max(popcount(undecided), 1)


@lean_inline
def _choose_pair(pairs: NDArray, space: NodeWorkspace, domains: Domains, bound: float) -> int:
    """The undecided pair whose values raise the bound most, on both sides of its split; -1 if there is none.

    Pairs at variables with few undecided pairs are favoured, since only a fully decided one blocks walks.
    """
    probes, graph = space.probes, space.relations.graph
    least_rise = LEAST_RISE * min(probes.limit[NODE] - bound, bound)
    chosen, highest = -1, -math.inf
    for pair in range(len(domains)):
        if is_open(domains[pair]):
            score = 0.0
            for probe in range(probes.first_of[pair], probes.first_of[pair + 1]):
                if probes.bound[probe] < math.inf:
                    score += max(probes.bound[probe] - bound, 0.0)
            for side in _side_bounds(probes, pair, _choose_split(probes, pair, domains[pair])):
                score *= math.sqrt(max(side - bound, 0.0) + least_rise)
            score = math.sqrt(score) * (ADJACENCY_DISCOUNT if domains[pair] & NO_EDGE else 1.0)
            score /= _open_pairs_at(graph, pairs[pair, 0]) * _open_pairs_at(graph, pairs[pair, 1])
            if score > highest:
                chosen, highest = pair, score
    return chosen


@lean_inline
def _branch(nodes: OpenNodes, probes: Probes, pair: int) -> None:
    """Split the top node in two. The cheaper side goes first, or on a tie the one with the lowest value."""
    domains, bounds, counters = nodes
    top = counters[HEIGHT] - 1
    values = domains[top, pair]
    later = _choose_split(probes, pair, values)
    later_bound, sooner_bound = _side_bounds(probes, pair, later)
    lowest_value = values & -values
    if later_bound < sooner_bound or (later_bound == sooner_bound and later & lowest_value):
        later, later_bound, sooner_bound = ~later, sooner_bound, later_bound
    for other in range(domains.shape[1]):
        domains[top + 1, other] = domains[top, other]
    domains[top, pair], domains[top + 1, pair] = values & later, values & ~later
    bounds[top], bounds[top + 1] = max(bounds[top], later_bound), max(bounds[top], sooner_bound)
    counters[HEIGHT] += 1


@jit
def explore(
    facts: FactBits, structure: Structure, space: NodeWorkspace, nodes: OpenNodes, until: int, stop: NDArray
) -> float:
    """Search until a graph beats one of the circuit's goals, no node is left, or the WORK reaches `until`.

    Returns an infinite cost, or that of the graph, which is then `nodes.last_found`.
    """
    probes, bounds, counters = space.probes, nodes.bounds, nodes.counters
    while counters[HEIGHT] and counters[WORK] < until:
        top = counters[HEIGHT] - 1
        domains = nodes.domains[top]
        counters[WORK] += NODE_WORK
        # 1. Propagate the formulas and acyclicity.
        count = list_probes(structure, facts.pairs, domains, probes, space.relations)
        if not count or bounds[top] >= probes.limit[NODE]:
            counters[HEIGHT] = top
            continue

        # 2. Bound the node itself. Half of all nodes end here, so this comes before any probe.
        find_losses(facts, domains, space, plain(1), structure.sigma, stop)
        if stopped(stop):
            break
        paid = bound_node(facts, domains, space, count == 1, structure.maximal)
        bound = paid.least + probes.bound[NODE]
        if bound >= probes.limit[NODE]:
            counters[HEIGHT] = top
            continue
        if count == 1:
            counters[HEIGHT] = top
            return bound
        bounds[top] = max(bounds[top], bound)

        # 3. Bound each probe, drop the values that cannot win, and branch unless many were dropped.
        find_losses(facts, domains, space, count, structure.sigma, stop)
        if stopped(stop):
            break
        counters[WORK] += count
        bound_probes(facts, space, count, paid)
        dropped = _rule_out(probes, domains, count)
        if dropped < 0:
            counters[HEIGHT] = top
        elif dropped <= PROBE_AGAIN * count:
            pair = _choose_pair(facts.pairs, space, domains, bound)
            if pair >= 0:
                _branch(nodes, probes, pair)
    return math.inf
