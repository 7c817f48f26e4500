"""A block move redraws the families of a few nearby variables, and so can reverse several edges at once.

Single-edge moves cannot pass between two good graphs when all graphs in between have needless edges. So, as
in the Gibbs sampler of Goudie and Mukherjee, a block of variables drops its parents. Any other variable then
descends from a known part of the block, and a family *needs* those members that its parents descend from. The
new families are acyclic exactly if the members have an order in which each follows all that it needs.

The proposal sums over those orders by dynamic programming, and over a short list of good families, the
*cores*. A member keeps any parents that it has beyond its core. The Metropolis-Hastings ratio corrects for
these extra parents and for the number of orders, so the lists affect only how fast the chain mixes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Words
from satcausal.compiled import lean_helper, lean_inline_helper, lowest_bit, plain
from satcausal.compiled.bits import flip, has, list_members, words_for
from satcausal.compiled.random import below, uniform
from satcausal.compiled.reach import reach_from
from satcausal.engines.dags.penalty import may_keep
from satcausal.engines.dags.state import Dag, Model, Workspace, score_of, toggle
from satcausal.engines.penalties import Penalties

LARGEST = 8  # variables in a block, so that a set of members fits in one byte
NEGLIGIBLE = 20.0  # nats: a term so far below a sum is left out of it
OLD, NEW = range(2)


class Cores(NamedTuple):
    """Families laid out as in `evidence.families.Families`, and the neighbours from which blocks grow."""

    first_family: Words
    score: Floats
    first_parent: Words
    parents: NDArray[np.int32]
    keys: Words
    first_neighbour: Words
    neighbours: Words


class Block(NamedTuple):
    """Scratch space. A set of members is a bit mask of their places in `members`."""

    members: Words
    reach: NDArray[np.uint8]  # per variable, the members that it is or descends from
    extras: Words  # [member, word]: its parents beyond its core
    needs: NDArray[np.uint8]  # [member, its core]
    within: Floats  # [member, set]: the log weight of its cores that need no more than the set
    sums: Floats  # per set
    chosen: Words  # [OLD or NEW, member]: its core

    @classmethod
    def of(cls, cores: Cores) -> "Block":
        size, longest = len(cores.first_family) - 1, int(np.diff(cores.first_family).max(initial=0))
        return cls(
            np.zeros(LARGEST, np.int64),
            np.zeros(size, np.uint8),
            np.zeros((LARGEST, words_for(size)), np.int64),
            np.zeros((LARGEST, longest), np.uint8),
            np.zeros((LARGEST, 1 << LARGEST)),
            np.zeros(1 << LARGEST),
            np.zeros((2, LARGEST), np.int64),
        )


@lean_helper
def choose_block(model: Model, dag: Dag, space: Workspace, cores: Cores, block: Block, wanted: int) -> int:
    """Fill `members` and `reach`, and return the block's size. The choice does not look at the DAG."""
    members, reach, count = block.members, block.reach, 1
    reach[:] = 0
    members[0] = below(dag.random, len(reach))
    reach[members[0]] = 1
    for _ in range(4 * wanted):
        near = members[below(dag.random, count)]
        first, end = cores.first_neighbour[near], cores.first_neighbour[near + 1]
        if count == wanted or first == end:
            break
        new = cores.neighbours[first + below(dag.random, end - first)]
        if not reach[new]:
            members[count], reach[new] = new, 1 << count
            count += 1
    for place in range(count):
        space.seen[:] = 0
        for other in range(count):
            flip(space.seen, members[other])
        for at in range(1, reach_from(dag.children, model.later, members[place], space.seen, space.pending)):
            reach[space.pending[at]] |= 1 << place
    return count


@lean_inline_helper
def _core_of(cores: Cores, child: int, family: Words, key: int) -> int:
    """The family itself if it is listed, or else its best listed subset; -1 if there is none."""
    first, end = cores.first_family[child], cores.first_family[child + 1]
    for core in range(first, end):
        if cores.keys[core] == key:
            return core
    for core in range(first, end):
        is_subset = True
        for at in range(cores.first_parent[core], cores.first_parent[core + 1]):
            is_subset &= has(family, cores.parents[at])
        if is_subset:
            return core
    return -1


@lean_inline_helper
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log(1 + math.exp(low - high)) if low - high > -NEGLIGIBLE else high


@lean_inline_helper
def _weigh_cores(
    model: Model, space: Workspace, cores: Cores, block: Block, place: int, count: int, beta: float
) -> None:
    """Fill the member's `needs` and `within`. A core is ruled out by making it need the member itself."""
    child, own, reach = block.members[place], 1 << place, block.reach
    within, needs, fixed = block.within[place], block.needs[place], 0
    for at in range(list_members(model.earlier[child], space.members)):
        fixed |= reach[space.members[at]]
    extras = list_members(block.extras[place], space.members)
    for at in range(extras):
        fixed |= reach[space.members[at]]
        reach[space.members[at]] |= own  # rules out the cores that hold an extra parent
    within[: 1 << count] = -math.inf
    first = cores.first_family[child]
    for core in range(first, cores.first_family[child + 1]):
        needed = fixed
        for at in range(np.uint64(cores.first_parent[core]), np.uint64(cores.first_parent[core + 1])):
            needed |= reach[np.uint64(cores.parents[at])]
        needs[core - first] = needed
        if not needed & own:
            within[needed] = _log_add(within[needed], beta * cores.score[core])
    for at in range(extras):
        reach[space.members[at]] ^= own
    for other in range(count):
        free = (1 << count) - 1 & ~(own | 1 << other)
        subset = free
        while other != place:
            within[subset | 1 << other] = _log_add(within[subset | 1 << other], within[subset])
            if not subset:
                break
            subset = subset - 1 & free


@lean_inline_helper
def _draw_core(dag: Dag, cores: Cores, block: Block, place: int, before: int, beta: float) -> int:
    first, end = cores.first_family[block.members[place]], cores.first_family[block.members[place] + 1]
    left, total, drawn = uniform(dag.random), block.within[place, before], -1
    for core in range(first, end):
        if not block.needs[place, core - first] & ~before:
            drawn, left = core, left - math.exp(beta * cores.score[core] - total)
            if left < 0:
                break
    return drawn


@lean_inline_helper
def _draw_cores(dag: Dag, cores: Cores, block: Block, count: int, beta: float) -> None:
    """Sum over the members' orders, and then draw one from its end, with a core for each member."""
    sums, within = block.sums, block.within
    sums[0] = 0.0
    for subset in range(1, 1 << count):
        total, bits = -math.inf, subset
        while bits:
            last, bits = lowest_bit(bits), bits & bits - 1
            total = _log_add(total, sums[subset ^ 1 << last] + within[last, subset ^ 1 << last])
        sums[subset] = total
    subset = (1 << count) - 1
    while subset:
        left, bits, last = uniform(dag.random), subset, -1
        while bits and left >= 0:
            place, bits = lowest_bit(bits), bits & bits - 1
            weight = sums[subset ^ 1 << place] + within[place, subset ^ 1 << place]
            if weight > -math.inf:
                last, left = place, left - math.exp(weight - sums[subset])
        subset ^= 1 << last
        block.chosen[NEW, last] = _draw_core(dag, cores, block, last, subset, beta)


@lean_inline_helper
def _orders(cores: Cores, block: Block, side: int, count: int) -> float:
    """Count the orders of the members in which each follows all that its core needs."""
    ways = block.sums
    ways[: 1 << count] = 0.0
    ways[0] = 1.0
    for subset in range((1 << count) - 1):
        for place in range(count if ways[subset] else 0):
            needed = block.needs[place, block.chosen[side, place] - cores.first_family[block.members[place]]]
            if not subset >> place & 1 and not needed & ~subset:
                ways[subset | 1 << place] += ways[subset]
    return ways[(1 << count) - 1]


@lean_helper
def _exchange(model: Model, dag: Dag, cores: Cores, block: Block, count: int) -> None:
    """Put the new cores in place of the old ones, or back again."""
    for place in range(count):
        if block.chosen[OLD, place] != block.chosen[NEW, place]:
            for core in block.chosen[:, place]:
                for at in range(cores.first_parent[core], cores.first_parent[core + 1]):
                    toggle(model, dag, cores.parents[at], block.members[place])


@lean_helper
def _beyond_cores(
    model: Model, dag: Dag, space: Workspace, cores: Cores, block: Block, side: int, count: int
) -> float:
    """The score that extra parents add to the changed cores; minus infinity if the move has no reverse."""
    total = 0.0
    for place in range(count):
        child, core = block.members[place], block.chosen[side, place]
        if core != block.chosen[1 - side, place] and dag.keys[child] != cores.keys[core]:
            if side == NEW and _core_of(cores, child, dag.parents[child], dag.keys[child]) != core:
                return -math.inf
            total += score_of(model, space, child, dag.parents[child], dag.keys[child]) - cores.score[core]
    return total


@lean_helper
def redraw_block(
    model: Model,
    dag: Dag,
    space: Workspace,
    rules: Penalties,
    cores: Cores,
    block: Block,
    wanted: int,
    beta: float,
) -> None:
    """The inverse temperature `beta` multiplies the scores. It is below 1 while the chains are dispersed."""
    count = choose_block(model, dag, space, cores, block, wanted)
    for place in range(count):
        child = block.members[place]
        core = block.chosen[OLD, place] = _core_of(cores, child, dag.parents[child], dag.keys[child])
        if core < 0:
            return
        for word in range(dag.parents.shape[1]):
            block.extras[place, word] = dag.parents[child, word]
        for at in range(cores.first_parent[core], cores.first_parent[core + 1]):
            flip(block.extras[place], cores.parents[at])
        _weigh_cores(model, space, cores, block, place, count, beta)
    _draw_cores(dag, cores, block, count, beta)
    gain = math.log(_orders(cores, block, OLD, count) / _orders(cores, block, NEW, count))
    gain -= beta * _beyond_cores(model, dag, space, cores, block, plain(OLD), count)
    _exchange(model, dag, cores, block, count)
    gain += beta * _beyond_cores(model, dag, space, cores, block, plain(NEW), count)
    if gain == -math.inf or not may_keep(rules, dag, gain, uniform(dag.random)):
        _exchange(model, dag, cores, block, count)
