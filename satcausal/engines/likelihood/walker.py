"""One replica's graph, and the cost of a change to it. Only the districts that change are fitted again."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, plain
from satcausal.compiled.random import STEP, mixed
from satcausal.engines.likelihood.moves import Changes
from satcausal.evidence.likelihood.districts import Moments, district_cost
from satcausal.evidence.likelihood.equations import price_of_terms
from satcausal.evidence.likelihood.evidence import BOW_COST
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, DIRECTED, FORWARD, Linked, reach, set_pair

ROUGH = 0.02  # the tolerance of a fit in nats; a walk needs no more, and each digit would cost another sweep
INTO_FIRST, INTO_SECOND = BACKWARD | CONFOUNDED, FORWARD | CONFOUNDED  # the bits with an arrowhead there
FIT, PRICES, CONFOUNDERS = range(3)  # the parts of a cost, which a temperature weighs differently


class Fits(NamedTuple):
    """A cache of the costs of districts, by a hash of their edges. A collision replaces the older entry."""

    moments: Moments
    keys: NDArray[np.int64]
    costs: NDArray[np.float64]
    largest: int  # the most members that a district may have


class Walker(NamedTuple):
    graph: Linked
    changes: Changes
    shares: NDArray[np.float64]  # per node, an even share of its district's cost, with its terms' prices
    new_shares: NDArray[np.float64]  # the same after the changes; NaN where they alter nothing
    refitted: NDArray[np.int64]  # the number of nodes with a new share, and then those nodes
    penalty: NDArray[np.float64]  # one entry: the weight of the broken rules

    @classmethod
    def at(cls, state: NDArray[np.uint8]) -> Self:
        """Its costs are zero until `tempering.prepare` works them out."""
        size = len(state)
        most_changes = 2 * size + 4 * int(np.count_nonzero(state)) + 64
        changes = Changes(np.zeros((most_changes, 3), np.int64), np.zeros(1, np.int64))
        shares = np.zeros(size), np.full(size, np.nan)
        return cls(Linked.of(state), changes, *shares, np.zeros(size + 1, np.int64), np.zeros(1))


@lean_inline
def _hash(node: int, other: int, bits: int) -> int:
    return int(plain(mixed(np.uint64((node << 24 | other) << 3 | bits) + STEP)))


@lean
def refit(walker: Walker, fits: Fits, node: int) -> float:
    """The rise in the cost of the node's district; zero if that district is counted already."""
    if not math.isnan(walker.new_shares[node]):
        return 0.0
    graph, key = walker.graph, plain(0)
    members = graph.reached[: reach(graph, node, plain(CONFOUNDED))]
    if len(members) > fits.largest:
        return math.inf
    for member in members:
        key ^= _hash(member, member, plain(0))
        for other in graph.neighbours[member, : graph.degree[member]]:
            bits = plain(graph.state[member, other]) & INTO_FIRST
            if bits:
                key ^= _hash(member, plain(other), bits)
    slot = key & len(fits.keys) - 1
    if fits.keys[slot] != key:
        for last in range(1, len(members)):  # an insertion sort, which allocates nothing
            for at in range(last, 0, -1):
                a, b = members[at - 1], members[at]
                members[at - 1], members[at] = min(a, b), max(a, b)
        cost = district_cost(fits.moments, graph.state, members, ROUGH)
        for member in members:
            cost += price_of_terms(fits.moments.equations, member, graph.state[:, member])
        # A share of NaN would read as not yet counted, and its members would overrun `refitted`.
        fits.keys[slot], fits.costs[slot] = key, math.inf if math.isnan(cost) else cost
    rise = fits.costs[slot]
    for member in members:
        rise -= walker.shares[member]
        walker.new_shares[member] = fits.costs[slot] / len(members)
        walker.refitted[0] += 1
        walker.refitted[walker.refitted[0]] = member
    return rise


@lean_inline
def _price(state: int, edge_cost: float) -> float:
    is_directed, is_confounded = state & DIRECTED > 0, state & CONFOUNDED > 0
    return edge_cost * is_directed + edge_cost * is_confounded + BOW_COST * (is_directed and is_confounded)


@lean
def is_legal(graph: Linked, changes: Changes, allowed: NDArray) -> bool:
    """Whether the changes use only allowed edges, and make no cycle."""
    for at in range(changes.used[0]):
        a, b = changes.pairs[at, 0], changes.pairs[at, 1]
        added = graph.state[a, b] & ~changes.pairs[at, 2]
        if added & ~allowed[a, b]:
            return False
        if added & DIRECTED:
            source, target = (a, b) if added & FORWARD else (b, a)
            for ancestor in graph.reached[: reach(graph, source, plain(BACKWARD))]:
                if ancestor == target:
                    return False
    return True


@lean
def rise(walker: Walker, fits: Fits, edge_costs: NDArray, weights: NDArray) -> float:
    """The rise that the changes cause in the sum of `FIT`, `PRICES` and `CONFOUNDERS` under these weights."""
    total = 0.0
    for at in range(walker.changes.used[0]):
        a, b, old = walker.changes.pairs[at, 0], walker.changes.pairs[at, 1], walker.changes.pairs[at, 2]
        new = plain(walker.graph.state[a, b])
        total += weights[PRICES] * (_price(new, edge_costs[a, b]) - _price(old, edge_costs[a, b]))
        total += weights[CONFOUNDERS] * ((new & CONFOUNDED) - (old & CONFOUNDED)) / CONFOUNDED
        for node, arrowheads in ((a, INTO_FIRST), (b, INTO_SECOND)):
            if (new ^ old) & arrowheads:
                total += weights[FIT] * refit(walker, fits, node)
    return total


@lean
def decide(walker: Walker, keep: bool) -> None:
    """Keep the changes, or undo them."""
    for node in walker.refitted[1 : walker.refitted[0] + 1]:
        if keep:
            walker.shares[node] = walker.new_shares[node]
        walker.new_shares[node] = math.nan
    pairs = walker.changes.pairs
    for at in range(0 if keep else walker.changes.used[0]):
        set_pair(walker.graph, pairs[at, 0], pairs[at, 1], pairs[at, 2])
    walker.refitted[0] = walker.changes.used[0] = 0
