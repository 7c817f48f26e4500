"""Parallel tempering at three temperatures, with cluster swaps. The search and the sampler both use it.

The usual swap of whole graphs is accepted ever less often as graphs grow. Here two walkers swap one connected
cluster of their differences, so a local gain reaches the coldest walker at any size.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import StopFlag
from satcausal.compiled import lean, plain, stopped
from satcausal.compiled.random import RandomState, below, uniform
from satcausal.engines.likelihood.moves import change, propose
from satcausal.engines.likelihood.rules import HARD, broken_weight
from satcausal.engines.likelihood.walker import (
    FIT,
    INTO_FIRST,
    INTO_SECOND,
    Fits,
    Walker,
    decide,
    is_legal,
    refit,
    rise,
)
from satcausal.engines.penalties import Penalties

STEPS = 5  # for each variable and walker, between two rounds of swaps


class Workspace(NamedTuple):
    """The cache, rules and random state that the walkers of one thread share."""

    fits: Fits
    allowed: NDArray[np.uint8]  # per pair, the bits that its state may have
    rules: Penalties
    edge_costs: Floats
    proposal: Floats  # see `moves.propose`
    random: RandomState


@lean
def prepare(walker: Walker, space: Workspace) -> None:
    """Work out the costs of a new walker."""
    for node in range(len(walker.shares)):
        refit(walker, space.fits, node)
    decide(walker, plain(1) > 0)
    walker.penalty[0] = broken_weight(space.rules, walker.graph)


@lean
def _step(walker: Walker, space: Workspace, weights: NDArray) -> None:
    """One Metropolis-Hastings step."""
    odds, keep = propose(walker.graph, walker.changes, space.random, space.proposal), plain(0) > 0
    if odds > 0 and is_legal(walker.graph, walker.changes, space.allowed):
        room = math.log(odds / uniform(space.random)) - rise(walker, space.fits, space.edge_costs, weights)
        if room + weights[FIT] * walker.penalty[0] > 0:  # otherwise it fails even if it satisfies every rule
            broken = broken_weight(space.rules, walker.graph)
            keep = weights[FIT] * (broken - walker.penalty[0]) < room
            walker.penalty[0] = broken if keep else walker.penalty[0]
    decide(walker, keep)


@lean
def _swap_cluster(one: Walker, two: Walker, start: int) -> bool:
    """Swap the differing arrowheads at `start` and at all nodes tied to it. False if none or too many."""
    cluster, is_member, is_traded = one.graph.reached, one.graph.seen, two.graph.seen
    cluster[0], is_member[start] = start, True
    done, count, fits = 0, 1, True
    while done < count:
        node = cluster[done]
        done += 1
        for other in range(len(cluster)):
            of_one, of_two = plain(one.graph.state[node, other]), plain(two.graph.state[node, other])
            at_node, at_other = (of_one ^ of_two) & INTO_FIRST, (of_one ^ of_two) & INTO_SECOND
            if at_node and not (at_other and is_traded[other]):
                fits &= one.changes.used[0] < min(len(one.changes.pairs), len(two.changes.pairs))
                if fits:
                    change(one.graph, one.changes, node, other, of_two)
                    change(two.graph, two.changes, node, other, of_one)
                if at_other and not is_member[other]:
                    cluster[count], is_member[other] = other, True
                    count += 1
        is_traded[node] = True
    for node in cluster[:count]:
        is_member[node] = is_traded[node] = False
    return fits and one.changes.used[0] > 0


@lean
def trade(one: Walker, two: Walker, space: Workspace, weights: NDArray, tries: int) -> None:
    """Offer swaps to two walkers, whose weights are the first two rows."""
    for _ in range(tries):
        keep = _swap_cluster(one, two, below(space.random, len(one.shares)))
        for walker in (one, two):
            keep = keep and is_legal(walker.graph, walker.changes, space.allowed)
        if keep:
            total = rise(one, space.fits, space.edge_costs, weights[0])
            total += rise(two, space.fits, space.edge_costs, weights[1])
            first, second = broken_weight(space.rules, one.graph), broken_weight(space.rules, two.graph)
            total += weights[0, FIT] * (first - one.penalty[0]) + weights[1, FIT] * (second - two.penalty[0])
            stays_legal = first < HARD or one.penalty[0] >= HARD
            keep = stays_legal and total < -math.log(uniform(space.random))
            if keep:
                one.penalty[0], two.penalty[0] = first, second
        decide(one, keep)
        decide(two, keep)


@lean
def walk(
    walkers: tuple[Walker, Walker, Walker],
    space: Workspace,
    weights: NDArray,
    met: NDArray,
    stop: StopFlag,
) -> int:
    """Walk one round for each row of `met`, and note there the first walker's `state` after it.

    `weights` has a row for each walker, coldest first. Returns the number of rounds done.
    """
    size = len(space.edge_costs)
    for done in range(len(met)):
        for level in range(len(walkers) - 1, -1, -1):
            for _ in range(STEPS * size):
                if stopped(stop):
                    return done
                _step(walkers[level], space, weights[level])
            if level:
                trade(walkers[level - 1], walkers[level], space, weights[level - 1 :], 1 + size // 4)
        for a in range(size):
            for b in range(size):
                met[done, a, b] = walkers[0].graph.state[a, b]
    return len(met)
