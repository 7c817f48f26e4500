"""Lower bounds on the cost of a search node and of each of its probes.

The facts that are already violated, or lost, count in full. A core is a set of facts of which every graph
violates one. Each core adds its lightest remaining weight to the bound, and subtracts that from its facts,
so that nothing counts twice. The weights that are `left` then bound each probe's further losses.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, lowest_bit
from satcausal.engines.circuit import CERTAIN, DESCENDANTS, POSSIBLE
from satcausal.engines.facts.domains import NO_EDGE, Domains
from satcausal.engines.facts.layout import BITS, DEPENDENT, INDEPENDENT, FactBits
from satcausal.engines.facts.vectors import WIDTH, load, splat, store, total, where
from satcausal.engines.facts.workspace import NODE, RANKS, Losses, NodeWorkspace, Packing

VECTORS = BITS // WIDTH  # of weights, in one cell
# A fact's load is the total demand of its cores over its weight. Ranks are this fine, so the last rank takes
# the cores with a load of 16 or more.
RANKS_PER_LOAD = 4


class Paid(NamedTuple):
    """The cost of the facts at a node of the search."""

    lost: float  # the weight of the facts that are already violated
    least: float  # a lower bound: that, plus what any way of deciding the open pairs must add


@lean_inline
def _pay_lost(facts: FactBits, losses: Losses, left: NDArray) -> float:
    """The weight of the lost facts. It also sets `left` to the other facts' weights.

    A dependence that already holds gets an infinite weight there, since it cannot be a core's violated fact.
    """
    paid = splat(0.0)
    for cell in range(len(losses.lost)):
        lost, safe = losses.lost[cell], losses.connected[cell] & facts.claims[DEPENDENT, cell]
        for part in range(VECTORS):
            at, shift = cell * VECTORS + part, part * WIDTH
            weights = load(facts.weights, at)
            paid = where(lost >> shift, paid + weights, paid)
            store(left, at, where(lost >> shift, splat(0.0), where(safe >> shift, splat(math.inf), weights)))
    return total(paid)


@lean_inline
def _lightest(cores: NDArray, core: int, left: NDArray) -> float:
    return min(
        min(left[cores[core, 0]], left[cores[core, 1]]), min(left[cores[core, 2]], left[cores[core, 3]])
    )


@lean_inline
def _list_live_cores(facts: FactBits, lost: NDArray, packing: Packing) -> int:
    """List the cores that apply and have no lost fact, and sum their demand. Return their number."""
    cores, live, demand = facts.cores, packing.live, packing.demand
    applying = int(facts.first_triggered[0])
    for core in range(applying):
        live[core] = core
    for cell in range(len(lost)):
        if lost[cell]:
            for core in range(facts.first_triggered[cell], facts.first_triggered[cell + 1]):
                live[applying] = core
                applying += lost[cell] >> (facts.triggers[core] & BITS - 1) & 1
    for slot in range(len(demand)):
        demand[slot] = 0
    count = 0
    for at in range(applying):
        core = live[count] = live[at]
        share = np.float32(_lightest(cores, core, packing.left))
        demand[cores[core, 0]] += share
        demand[cores[core, 1]] += share
        count += 1 if share > 0 else 0
    return count


@lean_inline
def _rank_cores(cores: NDArray, packing: Packing, count: int) -> None:
    """Counting sort of the live cores, by the load on the less loaded of their two independences.

    This is the least-degree rule of greedy matching. It comes close to the bound of the linear program.
    """
    left, demand, first_of_rank = packing.left, packing.demand, packing.first_of_rank
    for rank in range(RANKS + 1):
        first_of_rank[rank] = 0
    for at in range(count):
        a, b = cores[packing.live[at], 0], cores[packing.live[at], 1]
        least_load = min(demand[a] / np.float32(left[a]), demand[b] / np.float32(left[b]))
        packing.rank[at] = int(min(RANKS - 1, RANKS_PER_LOAD * least_load))
        first_of_rank[packing.rank[at] + 1] += 1
    for rank in range(RANKS):
        first_of_rank[rank + 1] += first_of_rank[rank]
    for at in range(count):
        packing.ranked[first_of_rank[packing.rank[at]]] = packing.live[at]
        first_of_rank[packing.rank[at]] += 1


@lean_inline
def _pay_cores(facts: FactBits, lost: NDArray, packing: Packing) -> float:
    """The total that the cores add to the bound, taken greedily in order of rank."""
    cores, left = facts.cores, packing.left
    if not len(cores):
        return 0.0
    count = _list_live_cores(facts, lost, packing)
    _rank_cores(cores, packing, count)
    paid = 0.0
    for at in range(count):
        core = packing.ranked[at]
        a, b, c, d = cores[core, 0], cores[core, 1], cores[core, 2], cores[core, 3]
        share = _lightest(cores, core, left)
        # All are read before any is written, since a core of three repeats its last fact.
        left[a], left[b], left[c], left[d] = (
            left[a] - share,
            left[b] - share,
            left[c] - share,
            left[d] - share,
        )
        paid += share
    return paid


@lean_inline
def _ancestral_sets(facts: FactBits, graph: NDArray, word: int, pair: int) -> int:
    """The conditions whose conditioning set may turn out to be the pair's ancestors."""
    ends = 1 << facts.pairs[pair, 0] | 1 << facts.pairs[pair, 1]
    conditions = -1
    for node in range(facts.given.shape[1]):
        if not ends >> node & 1:
            if graph[CERTAIN, DESCENDANTS, node] & ends:
                conditions &= facts.given[word, node]
            elif not graph[POSSIBLE, DESCENDANTS, node] & ends:
                conditions &= ~facts.given[word, node]
    return conditions


@lean_inline
def _cheapest_separation(facts: FactBits, space: NodeWorkspace, pair: int) -> float:
    """The least cost of separating a pair. In a maximal graph, its ancestors do so if it has no edge."""
    losses, cheapest = space.losses, math.inf
    for word in range(len(facts.given)):
        cell = word * len(facts.pairs) + pair
        sets = _ancestral_sets(facts, space.relations.graph, word, pair) & ~losses.connected[cell]
        if sets & (facts.claims[INDEPENDENT, cell] | losses.lost[cell]):
            return 0.0
        sets &= facts.claims[DEPENDENT, cell]
        while sets:
            cheapest = min(cheapest, space.packing.left[cell * BITS + lowest_bit(sets)])
            sets &= sets - 1
    return cheapest


@lean_inline
def _pay_separations(facts: FactBits, domains: Domains, space: NodeWorkspace, maximal: bool) -> float:
    """Return the part of the bound due to pairs without an edge, and fill `separation` for the open pairs."""
    left, separation, paid = space.packing.left, space.packing.separation, 0.0
    for pair in range(len(domains)):
        applies = maximal and facts.tested_fully[pair] and domains[pair] & NO_EDGE != 0
        separation[pair] = _cheapest_separation(facts, space, pair) if applies else 0.0
        if domains[pair] == NO_EDGE and separation[pair] > 0:
            paid += separation[pair]
            for cell in range(pair, len(space.losses.lost), len(domains)):
                dependences = facts.claims[DEPENDENT, cell] & ~space.losses.connected[cell]
                while dependences:
                    slot = cell * BITS + lowest_bit(dependences)
                    left[slot] = max(0.0, left[slot] - separation[pair])
                    dependences &= dependences - 1
    return paid


@lean
def bound_node(facts: FactBits, domains: Domains, space: NodeWorkspace, decided: bool, maximal: bool) -> Paid:
    """Bound the node's cost, after `find_losses`. A `decided` node is one graph, whose cost is exact."""
    lost = facts.offset + _pay_lost(facts, space.losses, space.packing.left)
    if decided:
        return Paid(lost, lost)
    cores = _pay_cores(facts, space.losses.lost, space.packing)
    return Paid(lost, lost + cores + _pay_separations(facts, domains, space, maximal))


@lean
def bound_probes(facts: FactBits, space: NodeWorkspace, count: int, paid: Paid) -> None:
    """Add the facts' cost to each probe's bound. Call it after `find_losses` and `bound_node`."""
    probes, losses, left = space.probes, space.losses, space.packing.left
    for probe in range(NODE + 1, count):
        pair = probes.pair[probe]
        whole = remaining = splat(0.0)
        separation = space.packing.separation[pair] if probes.value[probe] == 0 else 0.0
        for k in range(losses.cells[probe]):
            cell, bits = losses.cell[probe, k], losses.bits[probe, k]
            if separation and cell % len(facts.pairs) == pair:
                separation = 0.0  # this loss may be the very set that separates the pair
            for part in range(VECTORS):
                at, shift = cell * VECTORS + part, part * WIDTH
                whole = where(bits >> shift, whole + load(facts.weights, at), whole)
                remaining = where(bits >> shift, remaining + load(left, at), remaining)
        probes.bound[probe] += max(paid.lost + total(whole), paid.least + total(remaining)) + separation
