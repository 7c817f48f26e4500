"""Insertion moves: move one variable in an order, and choose the parents of the affected variables again.

When one variable passes another, a family changes only if one is the other's parent or option (see `cache`).
That is an *event*. A move reads one byte for each variable passed, and the cache only for each event.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices
from satcausal.budget import StopFlag
from satcausal.compiled import lean_helper, lean_inline_helper, plain
from satcausal.compiled.random import RandomState, below
from satcausal.engines.orders.cache import GAIN, NO_FAMILY, FamilyCache, best_nearby
from satcausal.evidence.kernels.scorer import Scorer

CURRENT, ACCEPTED, BEST = range(3)  # the states that a chain keeps
FIXED, PARENT, OPTION = 1, 2, 4  # the bits of `OrderChain.roles`
BARRIER = 10.0  # nats, or two to three needless edges: a move seldom gains after losing more
EARLIER, LATER = range(2)  # the rows of `OrderChain.events`
# The moved variable may go from `place` up to `last`, with this family and total gain. `passed` is the new
# family of the variable that was at `place`.
EVENT = np.dtype(
    [("place", np.int64), ("last", np.int64), ("own", np.int64), ("passed", np.int64), ("gain", np.float64)]
)


class OrderChain(NamedTuple):
    """One independent run of the search."""

    scorer: Scorer
    cache: FamilyCache
    stop: StopFlag
    required: Indices  # per variable, how many parents it must keep
    orders: Indices  # [state, place]: the variable there
    families: Indices  # [state, variable]
    scores: NDArray[np.float64]  # per state
    place: Indices  # per variable, in the current order
    roles: NDArray[np.uint8]  # [a, b]: a's role in b's family; `FIXED` if they may not pass each other
    has_fixed: NDArray[np.bool_]  # per variable: whether any must precede it
    events: NDArray[Any]
    waiting: Indices  # the queue of variables to try moving; the last entry is its length
    is_waiting: NDArray[np.bool_]
    marked: NDArray[np.bool_]
    random: RandomState


@lean_inline_helper
def wake(chain: OrderChain, variable: int) -> None:
    if not chain.is_waiting[variable]:
        chain.is_waiting[variable], chain.waiting[chain.waiting[-1]] = True, variable
        chain.waiting[-1] += 1


@lean_inline_helper
def chosen(chain: OrderChain, child: int, family: int, limit: int) -> int:
    """Choose the child's parents stepwise from this family, among the variables placed before `limit`."""
    return best_nearby(
        chain.cache, chain.scorer, family, chain.required[child], chain.place, limit, chain.stop
    )


@lean_helper
def mark_roles(cache: FamilyCache, roles: NDArray, family: int, present: bool) -> None:
    own = cache.families[family]
    child = own["child"]
    for parent in cache.variables[own["first_parent"] : own["end_parent"]]:
        roles[parent, child] = roles[parent, child] & FIXED | PARENT * present
    for entry in range(own["first_option"], own["end_option"]):
        roles[cache.variables[entry], child] = roles[cache.variables[entry], child] & FIXED | OPTION * present


@lean_inline_helper
def adopt(chain: OrderChain, child: int, family: int, wakes: bool) -> None:
    """Make this the child's current family. With `wakes`, it and its old and new parents may move again."""
    cache, old = chain.cache, chain.families[CURRENT, child]
    if old == family:
        return
    mark_roles(cache, chain.roles, old, False)
    mark_roles(cache, chain.roles, family, True)
    chain.families[CURRENT, child] = family
    if wakes:
        wake(chain, child)
        for each in (old, family):
            for entry in range(cache.families[each]["first_parent"], cache.families[each]["end_parent"]):
                wake(chain, plain(cache.variables[entry]))


@lean_inline_helper
def _next_change(chain: OrderChain, family: int, side: int) -> int:
    """The place of the family's last parent, or on the `LATER` side of its first option."""
    own, variables = chain.cache.families[family], chain.cache.variables
    nearest = -1 if side == EARLIER else len(chain.place)
    if side == EARLIER:
        for entry in range(own["first_parent"], own["end_parent"]):
            nearest = max(nearest, chain.place[variables[entry]])
    else:
        for entry in range(own["first_option"], own["end_option"]):
            nearest = min(nearest, chain.place[variables[entry]])
    return nearest


@lean_helper
def _list_events(chain: OrderChain, moved: int, side: int, farthest: int, patience: float) -> int:
    """List what happens as the variable moves to one side, and return the number of events.

    It stops at `farthest`, at a variable that it may not pass, or once `patience` losses have left the score
    over `BARRIER` below its best on the way.
    """
    order, families, roles = chain.orders[CURRENT], chain.cache.families, chain.roles[moved]
    here, step, events = chain.place[moved], 2 * side - 1, chain.events[side]
    concerns = FIXED | (OPTION if side == EARLIER else PARENT)
    at, own, passed, gain = here, chain.families[CURRENT, moved], plain(NO_FAMILY), 0.0
    count, best, idle = 0, 0.0, 0
    chain.place[moved] = -1 if side == EARLIER else len(order)  # it is beyond each variable that it passes
    while gain > -math.inf:
        event, count = events[count], count + 1
        event["place"], event["own"], event["passed"], event["gain"] = at, own, passed, gain
        change = _next_change(chain, own, side)
        while at != farthest and at + step != change and not roles[order[at + step]] & concerns:
            at += step
        event["last"] = at
        if at == farthest or roles[order[at + step]] & FIXED or (idle >= patience and gain < best - BARRIER):
            break
        at += step
        other = order[at]
        passed, before = chain.families[CURRENT, other], gain
        if roles[other] & concerns:
            gain -= families[passed]["score"]
            passed = chosen(chain, other, passed, at)
            gain += families[passed]["score"]
        if at == change:
            gain -= families[own]["score"]
            own = chosen(chain, moved, own, at + side)
            gain += families[own]["score"]
        best, idle = max(best, gain), 0 if gain > best - GAIN else idle + (gain < before)
    chain.place[moved] = here
    return count


@lean_helper
def _carry_out(chain: OrderChain, moved: int, side: int, last_event: int, there: int, wakes: bool) -> None:
    order, step = chain.orders[CURRENT], 2 * side - 1
    for at in range(last_event + 1):
        event = chain.events[side, at]
        if at:
            adopt(chain, order[event["place"]], event["passed"], wakes)
    adopt(chain, moved, chain.events[side, last_event]["own"], wakes)
    chain.scores[CURRENT] += chain.events[side, last_event]["gain"]
    for at in range(chain.place[moved], there, step):
        order[at] = order[at + step]
        chain.place[order[at]] = at
    order[there], chain.place[moved] = moved, there


@lean_inline_helper
def insert(chain: OrderChain, moved: int, patience: float) -> None:
    """Move the variable to its best place. Ties are broken at random, so equivalent DAGs are explored."""
    best, best_side, best_event, equals = -math.inf, 0, 0, 0
    for side in range(2):
        for at in range(_list_events(chain, moved, side, side * (len(chain.place) - 1), patience)):
            gain = chain.events[side, at]["gain"]
            if gain > best - GAIN:
                equals = 1 if gain > best + GAIN else equals + 1
                if below(chain.random, equals) == 0:
                    best, best_side, best_event = max(best, gain), side, at
    event = chain.events[best_side, best_event]
    there = min(event["place"], event["last"]) + below(chain.random, abs(event["last"] - event["place"]) + 1)
    _carry_out(chain, moved, best_side, best_event, there, best > GAIN)


@lean_inline_helper
def push(chain: OrderChain, moved: int, there: int) -> None:
    """Move the variable as near to this place as it may go, whatever the score."""
    side = plain(there > chain.place[moved])
    last_event = _list_events(chain, moved, side, there, math.inf) - 1
    _carry_out(chain, moved, side, last_event, chain.events[side, last_event]["last"], True)
