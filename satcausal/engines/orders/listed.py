"""Iterated local search over orders for a list of families, with insertion moves (Lee and van Beek 2017).

The rest of `engines.orders` changes one parent at a time, which fails on a list from which families were
pruned. This search serves score files, and rounds the fractional solutions of branch and cut to graphs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.compiled import jit, lean, lean_inline, plain
from satcausal.compiled.random import RandomState, below, random_state
from satcausal.encodings.clusters import Links, links
from satcausal.encodings.integer_program import FamilyProgram

ORDER, PLACE, CHOICE = range(3)
GAIN = 1e-9  # a smaller change in cost is rounding error
MOST_MOVES = 5  # in one perturbation; more escape deeper local optima, but take longer to repair


class _OrderState(NamedTuple):
    first: Indices
    cost: Floats
    child: Indices
    links: Links  # what each family needs beyond `shared`
    shared: Links  # what all the families of a variable need; under tiers, that is most variables
    state: Indices  # the variable at each place, each variable's place, and its best family there
    waiting: NDArray[np.bool_]  # variables whose neighbourhood changed
    prices: Floats  # per place: the moved variable's cost there, and the loss of the variable that it passes
    options: Indices  # per variable, its family with the moved one before it and after it
    random: RandomState


@lean_inline
def _last_parent(walk: _OrderState, family: int, moved: int, moved_place: int) -> int:
    last = -1
    for entry in range(walk.links.first_parent[family], walk.links.first_parent[family + 1]):
        parent = walk.links.parents[entry]
        last = max(last, moved_place if parent == moved else walk.state[PLACE, parent])
    return last


@lean
def _first_fitting(walk: _OrderState, variable: int, start: int, without: int) -> int:
    place = walk.state[PLACE, variable]
    for family in range(start, walk.first[variable + 1]):
        if _last_parent(walk, family, without, place) < place:
            return family
    return -1


@lean
def _price_places(walk: _OrderState, moved: int) -> None:
    state, size = walk.state, len(walk.waiting)
    here = state[PLACE, moved]
    for at in range(size):
        walk.prices[0, at], walk.prices[1, at] = np.inf, 0.0
        walk.options[0, at] = walk.options[1, at] = state[CHOICE, at]
    shared, last_shared = walk.shared, -1
    for entry in range(shared.first_parent[moved], shared.first_parent[moved + 1]):
        last_shared = max(last_shared, state[PLACE, shared.parents[entry]])
    for entry in range(shared.first_user[moved], shared.first_user[moved + 1]):
        walk.prices[1, state[PLACE, shared.users[entry]]] = np.inf
    for family in range(walk.first[moved], walk.first[moved + 1]):
        last = max(last_shared, _last_parent(walk, family, plain(-1), plain(-1)))
        earliest = last + (last < here)
        walk.prices[0, earliest] = min(walk.prices[0, earliest], walk.cost[family])
    for entry in range(walk.links.first_user[moved], walk.links.first_user[moved + 1]):
        family = walk.links.users[entry]
        user = walk.child[family]
        place = state[PLACE, user]
        if family == state[CHOICE, user]:
            walk.options[1, user] = other = _first_fitting(walk, user, family + 1, moved)
            walk.prices[1, place] = np.inf if other < 0 else walk.cost[other] - walk.cost[family]
        elif (
            place < here
            and family < walk.options[0, user]
            and _last_parent(walk, family, moved, plain(-1)) < place
        ):
            walk.options[0, user] = family
            walk.prices[1, place] = walk.cost[state[CHOICE, user]] - walk.cost[family]


@lean
def _choose_place(walk: _OrderState, here: int, wanted: int) -> tuple[int, float]:
    """The cheapest place (ties at random), or the legal one nearest to `wanted`; and the change in cost."""
    own, losses, now, best, best_rank, best_total, equals = np.inf, 0.0, 0.0, here, np.inf, 0.0, 0
    for place in range(len(walk.waiting)):
        own = min(own, walk.prices[0, place])
        if place:
            losses += walk.prices[1, place - (place <= here)]
        total = own + losses
        if place == here:
            now = total
        rank = total if wanted < 0 else abs(place - wanted)
        if total < np.inf and rank < best_rank + GAIN:
            equals = 1 if rank < best_rank - GAIN else equals + 1
            if below(walk.random, equals) == 0:
                best, best_rank, best_total = place, rank, total
    return best, best_total - now


@lean
def _adopt(walk: _OrderState, variable: int, family: int, wake: bool) -> None:
    for each in (walk.state[CHOICE, variable], family):
        for entry in range(walk.links.first_parent[each], walk.links.first_parent[each + 1]):
            walk.waiting[walk.links.parents[entry]] |= wake
    walk.waiting[variable] |= wake
    walk.state[CHOICE, variable] = family


@lean
def _insert(walk: _OrderState, moved: int, wanted: int) -> float:
    state = walk.state
    here = state[PLACE, moved]
    _price_places(walk, moved)
    there, change = _choose_place(walk, here, wanted)
    step, wake = 1 if there > here else -1, abs(change) > GAIN or wanted >= 0
    for place in range(here, there, step):
        passed = state[ORDER, place + step]
        state[ORDER, place], state[PLACE, passed] = passed, place
        family = walk.options[1 if step > 0 else 0, passed]
        if family != state[CHOICE, passed]:
            _adopt(walk, passed, family, wake)
    state[ORDER, there], state[PLACE, moved] = moved, there
    _adopt(walk, moved, _first_fitting(walk, moved, walk.first[moved], plain(-1)), wake)
    return change


@lean
def _descend(walk: _OrderState) -> float:
    change, size = 0.0, len(walk.waiting)
    variable, idle = below(walk.random, size), 0
    while idle < size:
        variable, idle = variable + 1 if variable + 1 < size else 0, idle + 1
        if walk.waiting[variable]:
            step = _insert(walk, variable, plain(-1))
            walk.waiting[variable], change = False, change + step
            idle = 0 if step < -GAIN else idle
    return change


@lean
def _perturb(walk: _OrderState) -> float:
    """Force a few neighbouring variables in front of a parent, or to a random place."""
    size, change = len(walk.waiting), 0.0
    variable = below(walk.random, size)
    for _ in range(1 + below(walk.random, plain(MOST_MOVES))):
        start, end = walk.first[variable], walk.first[variable + 1]
        family = walk.state[CHOICE, variable]
        if not below(walk.random, plain(2)):
            family = start + below(walk.random, end - start)
        entry, count = walk.links.first_parent[family], walk.links.first_parent[family + 1]
        other = walk.links.parents[entry + below(walk.random, count - entry)] if count > entry else variable
        wanted = walk.state[PLACE, other] if other != variable else below(walk.random, size)
        change += _insert(walk, variable, wanted)
        walk.waiting[variable], variable = False, other
    return change


@lean
def _copy(source: Indices, target: Indices) -> None:
    for row in range(3):
        for at in range(source.shape[1]):
            target[row, at] = source[row, at]


@jit
def _search(walk: _OrderState, iterations: int, tolerance: float) -> None:
    """Accept a worse local optimum while it stays within `tolerance` of the best. Ends on the best."""
    for variable in range(len(walk.waiting)):
        walk.state[CHOICE, variable] = _first_fitting(walk, variable, walk.first[variable], plain(-1))
        walk.waiting[variable] = True
    _descend(walk)
    accepted, best, excess = walk.state.copy(), walk.state.copy(), 0.0
    for done in range(iterations):
        change = _perturb(walk) + _descend(walk)
        if change < GAIN or excess + change < tolerance * (1 - done / iterations):
            excess += change
            _copy(walk.state, accepted)
            if excess < GAIN:
                excess = 0.0
                _copy(walk.state, best)
        else:
            _copy(accepted, walk.state)
    _copy(best, walk.state)


@jit
def _greedy_order(walk: _OrderState, penalty: NDArray) -> bool:
    """Place next the variable whose ready family has the least penalty. Fails only if no DAG exists."""
    child, links, shared, state, size = walk.child, walk.links, walk.shared, walk.state, len(walk.waiting)
    missing, ready, held = np.zeros(len(child), np.int64), np.zeros(size), np.zeros(size, np.int64)
    for variable in range(size):
        held[variable] = shared.first_parent[variable + 1] - shared.first_parent[variable]
        ready[variable], state[PLACE, variable] = np.inf, -1
    for family in range(len(child)):
        missing[family] = links.first_parent[family + 1] - links.first_parent[family]
        if not missing[family]:
            ready[child[family]] = min(ready[child[family]], penalty[family])
    for place in range(size):
        best, least = -1, np.inf
        for variable in range(size):
            if state[PLACE, variable] < 0 and not held[variable] and ready[variable] < least:
                best, least = variable, ready[variable]
        if best < 0:
            return False
        state[ORDER, place], state[PLACE, best] = best, place
        for entry in range(shared.first_user[best], shared.first_user[best + 1]):
            held[shared.users[entry]] -= 1
        for entry in range(links.first_user[best], links.first_user[best + 1]):
            family = links.users[entry]
            missing[family] -= 1
            if not missing[family]:
                ready[child[family]] = min(ready[child[family]], penalty[family])
    return True


class ListedOrderSearch:
    """Holds the cheapest choice of families so far, whether this search found it or another offered it."""

    def __init__(self, program: FamilyProgram, seed: int) -> None:
        self.program = program
        self.choice: Indices | None = None  # stays None only if there is no DAG
        self.cost = np.inf
        size = program.size
        scratch = np.zeros(size, dtype=bool), np.zeros((2, size)), np.zeros((2, size), dtype=np.int64)
        state, random = np.zeros((3, size), dtype=np.int64), random_state(seed)
        shared = np.ascontiguousarray(np.bitwise_and.reduceat(program.needs, program.first[:-1], axis=1))
        own = program.links
        if shared.any():
            own = links(program.needs & ~shared.take(program.child, axis=1), size)
        lists = program.first, program.regret, program.child, own, links(shared, size)
        self._walk = _OrderState(*lists, state, *scratch, random)
        self.follow(program.regret)

    def offer(self, choice: Indices) -> None:
        cost = float(self.program.cost[choice].sum())
        if cost < self.cost:
            self.choice, self.cost = choice.copy(), cost

    def follow(self, penalty: Floats, iterations: int = 0) -> None:
        """Search from an order that favours the families of low penalty."""
        if _greedy_order(self._walk, penalty):
            _search(self._walk, iterations, (self.cost - self.program.least_cost) / self.program.size / 8)
            self.offer(self._walk.state[CHOICE])

    def improve(self, iterations: int) -> None:
        """Search on from the best choice."""
        penalty = np.full(len(self.program.cost), np.inf)
        penalty[self.choice] = 0
        self.follow(penalty, iterations)
