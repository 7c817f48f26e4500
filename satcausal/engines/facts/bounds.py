"""Lower bounds on the cost of a search node and of each of its probes.

The facts already violated count in full. Each core then pays its lightest remaining weight and takes that
much from all its facts, so that nothing counts twice. What is `left` prices the probes' further losses.
"""

import math

from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, lowest_bit
from satcausal.engines.facts.lanes import Lanes
from satcausal.engines.facts.probing import NO_EDGE, Probes
from satcausal.engines.facts.vectors import WIDTH, load, splat, store, total, where


@lean_inline
def _pay_lost(weights: NDArray, lost: NDArray, left: NDArray) -> float:
    paid = splat(0.0)
    for cell in range(len(lost)):
        for part in range(WIDTH):
            at, bits = cell * WIDTH + part, lost[cell] >> part * WIDTH
            paid = where(bits, paid + load(weights, at), paid)
            store(left, at, where(bits, splat(0.0), load(weights, at)))
    return total(paid)


@lean_inline
def _pay_core(left: NDArray, a: int, b: int, c: int, d: int) -> float:
    of_a, of_b, of_c, of_d = left[a], left[b], left[c], left[d]
    share = min(min(of_a, of_b), min(of_c, of_d))
    left[a], left[b], left[c], left[d] = of_a - share, of_b - share, of_c - share, of_d - share
    return share


@lean_inline
def _pay_cores(lanes: Lanes, lost: NDArray, left: NDArray) -> float:
    cores, triggered, first_triggered = lanes.cores, lanes.triggered, lanes.first_triggered
    paid = 0.0
    for row in range(len(cores)):
        paid += _pay_core(left, cores[row, 0], cores[row, 1], cores[row, 2], cores[row, 3])
    for cell in range(len(lost)):
        if lost[cell]:
            for row in range(first_triggered[cell], first_triggered[cell + 1]):
                if lost[cell] >> (triggered[row, 3] & 63) & 1:
                    dependence = triggered[row, 2]
                    paid += _pay_core(left, triggered[row, 0], triggered[row, 1], dependence, dependence)
    return paid


@lean_inline
def _cheapest_separation(lanes: Lanes, probes: Probes, left: NDArray, pair: int) -> float:
    """In a maximal graph, some set separates a pair that has no edge. The least that this can cost."""
    cells = range(pair, len(probes.lost), len(lanes.pairs))
    for cell in cells:
        if lanes.facts[0, cell] & ~probes.lost[cell] or lanes.facts[1, cell] & probes.lost[cell]:
            return 0.0
    cheapest = math.inf
    for cell in cells:
        bits = lanes.facts[1, cell] & ~probes.connected[cell]
        while bits:
            cheapest = min(cheapest, left[cell * 64 + lowest_bit(bits)])
            bits &= bits - 1
    return cheapest


@lean
def bound_probes(lanes: Lanes, probes: Probes, domain: NDArray, count: int, maximal: bool) -> float:
    """The node's bound. If that is below its limit, the facts' share is added to each probe's bound."""
    weights, left, separation, bounds = lanes.weights, probes.left, probes.separation, probes.bound
    certain = lanes.offset + _pay_lost(weights, probes.lost, left)
    if count == 1:
        return certain + bounds[0]
    packed = certain + _pay_cores(lanes, probes.lost, left)
    for pair in range(len(domain)):
        separation[pair] = 0.0
        if maximal and lanes.tested_fully[pair] and domain[pair] & NO_EDGE:
            separation[pair] = _cheapest_separation(lanes, probes, left, pair)
            if domain[pair] == NO_EDGE and separation[pair] > 0:
                packed += separation[pair]
                for cell in range(pair, len(probes.lost), len(domain)):
                    for at in range(cell * 64, cell * 64 + 64):
                        left[at] = max(0.0, left[at] - separation[pair])
    if packed + bounds[0] >= probes.limit[0]:
        return packed + bounds[0]

    for probe in range(1, count):
        pair = probes.pair[probe]
        whole = remaining = splat(0.0)
        unpaid = separation[pair] if probes.value[probe] == 0 else 0.0
        for k in range(probes.loss_count[probe]):
            cell, bits = probes.loss_cell[probe, k], probes.loss_bits[probe, k]
            if unpaid and cell % len(domain) == pair:
                unpaid = 0.0
            for part in range(WIDTH):
                at = cell * WIDTH + part
                whole = where(bits >> part * WIDTH, whole + load(weights, at), whole)
                remaining = where(bits >> part * WIDTH, remaining + load(left, at), remaining)
        bounds[probe] += max(certain + total(whole), packed + total(remaining)) + unpaid
    return packed + bounds[0]
