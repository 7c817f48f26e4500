"""Walks at three temperatures that trade parts of their graphs. The search and the sampler both run them.

Swapping whole graphs, as parallel tempering does, is ever less often accepted as graphs grow. Here two
walkers swap one connected cluster of their differences, so a local gain passes down at any size.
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


class Terrain(NamedTuple):
    """What the walkers of one thread share."""

    fits: Fits
    allowed: NDArray[np.uint8]  # per pair, the bits that its state may have
    rules: Penalties
    edge_costs: Floats
    appeal: Floats  # see `moves.propose`
    random: RandomState


@lean
def prepare(walker: Walker, terrain: Terrain) -> None:
    """Work out the costs of a new walker."""
    for node in range(len(walker.shares)):
        refit(walker, terrain.fits, node)
    decide(walker, plain(1) > 0)
    walker.penalty[0] = broken_weight(terrain.rules, walker.graph)


@lean
def _step(walker: Walker, terrain: Terrain, weights: NDArray) -> None:
    """One step of Metropolis and Hastings."""
    odds, keep = propose(walker.graph, walker.changes, terrain.random, terrain.appeal), plain(0) > 0
    if odds > 0 and is_legal(walker.graph, walker.changes, terrain.allowed):
        room = math.log(odds / uniform(terrain.random)) - rise(
            walker, terrain.fits, terrain.edge_costs, weights
        )
        if room + weights[FIT] * walker.penalty[0] > 0:  # else not even mending every rule would pay
            broken = broken_weight(terrain.rules, walker.graph)
            keep = weights[FIT] * (broken - walker.penalty[0]) < room
            walker.penalty[0] = broken if keep else walker.penalty[0]
    decide(walker, keep)


@lean
def _swap_cluster(one: Walker, two: Walker, start: int) -> bool:
    """Trade the arrowheads at the start and at all that they tie to it. False if those are too many."""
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
def trade(one: Walker, two: Walker, terrain: Terrain, weights: NDArray, tries: int) -> None:
    """Offer swaps to two walkers, whose weights are the first two rows."""
    for _ in range(tries):
        keep = _swap_cluster(one, two, below(terrain.random, len(one.shares)))
        for walker in (one, two):
            keep = keep and is_legal(walker.graph, walker.changes, terrain.allowed)
        if keep:
            total = rise(one, terrain.fits, terrain.edge_costs, weights[0])
            total += rise(two, terrain.fits, terrain.edge_costs, weights[1])
            first, second = broken_weight(terrain.rules, one.graph), broken_weight(terrain.rules, two.graph)
            total += weights[0, FIT] * (first - one.penalty[0]) + weights[1, FIT] * (second - two.penalty[0])
            stays_legal = first < HARD or one.penalty[0] >= HARD
            keep = stays_legal and total < -math.log(uniform(terrain.random))
            if keep:
                one.penalty[0], two.penalty[0] = first, second
        decide(one, keep)
        decide(two, keep)


@lean
def walk(
    walkers: tuple[Walker, Walker, Walker],
    terrain: Terrain,
    weights: NDArray,
    met: NDArray,
    stop: StopFlag,
) -> int:
    """Walk one round for each row of `met`, and note there the first walker's `state` after it.

    `weights` has a row for each walker, coldest first. Returns the number of rounds done.
    """
    size = len(terrain.edge_costs)
    for done in range(len(met)):
        for rung in range(len(walkers) - 1, -1, -1):
            for _ in range(STEPS * size):
                if stopped(stop):
                    return done
                _step(walkers[rung], terrain, weights[rung])
            if rung:
                trade(walkers[rung - 1], walkers[rung], terrain, weights[rung - 1 :], 1 + size // 4)
        for a in range(size):
            for b in range(size):
                met[done, a, b] = walkers[0].graph.state[a, b]
    return len(met)
