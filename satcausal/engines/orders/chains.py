"""Iterated local search over orders: perturb the order at one spot, descend, and accept it if it is good.

The constants were chosen on Gaussian tables of 60 to 200 variables and mean degree 4 to 12, and on
categorical ones of 223 and 400, by the score reached in equal time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.compiled import lean, lean_helper, lean_inline_helper, plain, stopped
from satcausal.compiled.random import below, uniform
from satcausal.engines.orders.cache import GAIN, NO_FAMILY, family_of, forget_others, is_nearly_full
from satcausal.engines.orders.moves import (
    ACCEPTED,
    BEST,
    CURRENT,
    FIXED,
    OPTION,
    OrderChain,
    adopt,
    chosen,
    insert,
    mark_roles,
    push,
    wake,
)
from satcausal.evidence.kernels.scorer import family_score

SWEEP_PATIENCE = (
    8.0  # far moves matter most in a poor order, so each round opens with a sweep that tries them
)
REPAIR_PATIENCE = 1.0  # after a perturbation, more iterations gain more than farther moves would
MOST_TUCKS = 3  # in a perturbation; more escape deeper local optima, but take longer to repair
OPTION_ODDS = 10  # one tuck in so many reorders a variable and an option; reversing an edge is cheaper
START_TEMPERATURE = 2.0  # nats; regressions do best a little colder, and counts a little hotter


class ParentLists(NamedTuple):
    first: Indices  # per variable, and one past the end
    parents: NDArray[np.int32]  # the required ones first


class Start(NamedTuple):
    required: ParentLists
    suggested: ParentLists  # taken where they are better than what stepwise selection finds
    before: NDArray[np.bool_]  # [a, b]: a must precede b
    held_by: Indices  # per variable, how many of its required predecessors are not yet placed
    lead: Floats  # per variable, its priority for the next place


@lean_helper
def _copy_state(chain: OrderChain, source: int, target: int) -> None:
    for at in range(len(chain.place)):
        if target == CURRENT:
            adopt(chain, at, chain.families[source, at], False)
            chain.place[chain.orders[source, at]] = at
        chain.families[target, at] = chain.families[source, at]
        chain.orders[target, at] = chain.orders[source, at]
    chain.scores[target] = chain.scores[source]


@lean_helper
def _choose_all(chain: OrderChain) -> None:
    """Choose every variable's parents again in the current order, and rebuild `roles`."""
    for a in range(len(chain.place)):
        for b in range(len(chain.place)):
            chain.roles[a, b] &= FIXED
    chain.scores[CURRENT] = 0.0
    for child in range(len(chain.place)):
        family = chosen(chain, child, chain.families[CURRENT, child], chain.place[child])
        mark_roles(chain.cache, chain.roles, family, True)
        chain.families[CURRENT, child] = family
        chain.scores[CURRENT] += chain.cache.families[family]["score"]


@lean_inline_helper
def _make_room(chain: OrderChain) -> None:
    if is_nearly_full(chain.cache):
        forget_others(chain.cache, chain.families)
        _choose_all(chain)


@lean_inline_helper
def _listed_family(chain: OrderChain, lists: ParentLists, child: int) -> int:
    parents = lists.parents[lists.first[child] : lists.first[child + 1]]
    return family_of(chain.cache, child, parents, family_score(chain.scorer, child, parents))


@lean_inline_helper
def _place_greedily(chain: OrderChain, start: Start) -> bool:
    """Place next the variable that has gained most from those placed. Fails if `before` has a cycle.

    For a Gaussian score, this is a sparse form of the pivoted Cholesky order that FLOP starts from
    (Wienöbst, Henckel and Weichwald 2026).
    """
    size, families, lead = len(chain.place), chain.cache.families, start.lead
    for at in range(size):
        best = -1
        for variable in range(size):
            if chain.place[variable] == size and not start.held_by[variable]:
                best = variable if best < 0 or lead[variable] > lead[best] else best
        if best < 0:
            return False
        chain.orders[CURRENT, at], chain.place[best] = best, at
        for other in range(size):
            start.held_by[other] -= start.before[best, other]
            if chain.roles[best, other] & OPTION and chain.place[other] == size:
                old = chain.families[CURRENT, other]
                family = chosen(chain, other, old, size)
                lead[other] += families[family]["score"] - families[old]["score"]
                adopt(chain, other, family, False)
        _make_room(chain)
    return True


@lean
def begin(chain: OrderChain, start: Start) -> bool:
    """Give a new chain its first order. Fails if the score rules out a family of the required parents."""
    families, current = chain.cache.families, chain.families[CURRENT]
    for child in range(len(current)):
        current[child] = _listed_family(chain, start.required, child)
        if current[child] == NO_FAMILY:
            return False
    _choose_all(chain)  # nothing has a place yet, so this only lists the options
    if not _place_greedily(chain, start):
        return False
    for child in range(len(current)):
        suggested = chosen(chain, child, _listed_family(chain, start.suggested, child), chain.place[child])
        if families[suggested]["score"] > families[current[child]]["score"]:
            current[child] = suggested
        _make_room(chain)
    _choose_all(chain)
    for state in range(ACCEPTED, BEST + 1):
        _copy_state(chain, CURRENT, state)
    return True


@lean_inline_helper
def _descend(chain: OrderChain, patience: float, undone: float) -> None:
    """Move waiting variables, in random order, until none gains.

    A return to the score `undone` means that the perturbation was undone, so nothing more is tried.
    """
    waiting = chain.waiting
    while waiting[-1] and not stopped(chain.stop):
        at, last = below(chain.random, waiting[-1]), waiting[-1] - 1
        variable, waiting[at], waiting[-1] = waiting[at], waiting[last], last
        if abs(chain.scores[CURRENT] - undone) > GAIN:
            insert(chain, variable, patience)
            _make_room(chain)
        chain.is_waiting[variable] = False


@lean_inline_helper
def _tuck(chain: OrderChain, late: int, early: int) -> None:
    """GRaSP's tuck: move `late` before `early`, with its ancestors and required predecessors between them."""
    order, cache, start, end = chain.orders[CURRENT], chain.cache, chain.place[early], chain.place[late]
    chain.marked[late] = True
    for at in range(end, start, -1):
        if chain.marked[order[at]]:
            own = cache.families[chain.families[CURRENT, order[at]]]
            for parent in cache.variables[own["first_parent"] : own["end_parent"]]:
                chain.marked[parent] |= chain.place[parent] > start
            for earlier in order[start + 1 : at if chain.has_fixed[order[at]] else start]:
                chain.marked[earlier] |= chain.roles[order[at], earlier] & FIXED != 0
    for at in range(start + 1, end + 1):
        if chain.marked[order[at]]:
            chain.marked[order[at]] = False
            push(chain, order[at], chain.place[early])


@lean_inline_helper
def _perturb(chain: OrderChain) -> None:
    """Reverse a few neighbouring edges by tucks, or reorder a variable and one of its options."""
    cache, variable = chain.cache, below(chain.random, len(chain.place))
    wake(chain, variable)
    for _ in range(1 + below(chain.random, MOST_TUCKS)):
        own = cache.families[chain.families[CURRENT, variable]]
        parents, options = own["end_parent"] - own["first_parent"], own["end_option"] - own["first_option"]
        if options and (not parents or below(chain.random, OPTION_ODDS) == 0):
            other = plain(cache.variables[own["first_option"] + below(chain.random, options)])
        elif parents:
            other = plain(cache.variables[own["first_parent"] + below(chain.random, parents)])
        else:
            break
        late, early = (variable, other) if chain.place[other] < chain.place[variable] else (other, variable)
        _tuck(chain, late, early)
        variable = other


@lean
def improve(chain: OrderChain, iterations: int) -> None:
    """One round: a sweep over all variables, then perturbations, accepted as in simulated annealing."""
    scores = chain.scores
    for variable in range(len(chain.place)):
        wake(chain, variable)
    for done in range(iterations + 1):
        if stopped(chain.stop):
            break
        if done:
            _perturb(chain)
        _descend(chain, REPAIR_PATIENCE if done else SWEEP_PATIENCE, scores[ACCEPTED] if done else -math.inf)
        chance = uniform(chain.random)
        tolerated = GAIN - START_TEMPERATURE * (1 - done / max(iterations, 1)) * math.log(chance)
        if scores[CURRENT] > scores[ACCEPTED] - tolerated:
            _copy_state(chain, CURRENT, ACCEPTED)
            if scores[CURRENT] > scores[BEST] + GAIN:
                _copy_state(chain, CURRENT, BEST)
        else:
            _copy_state(chain, ACCEPTED, CURRENT)
