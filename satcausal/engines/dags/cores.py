"""Find the cores, among which block moves choose: the best families for each way to order a block."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Words
from satcausal.budget import StopFlag
from satcausal.compiled import lean, lean_helper, lean_inline_helper, stopped
from satcausal.compiled.bits import flip, list_members, words_for
from satcausal.compiled.random import below
from satcausal.engines.dags.blocks import Block, Cores, choose_block
from satcausal.engines.dags.state import Dag, Model, Workspace, row_of, score_of
from satcausal.evidence.families import Families
from satcausal.evidence.listed import selected

CLIMBS = 4  # greedy searches for each member of a block; more find more cores, but delay the sampling
CLOSE = 3.0  # nats: a parent that adds less is often absent, so the family without it is a core too
MOST_CORES, MOST_PARENTS = 1000, 8  # on average, for each variable and each core; they size the arrays
LEAST_GAIN = 1e-6  # nats: a smaller gain is rounding error
FAMILIES, PARENTS = range(2)


class Found(NamedTuple):
    """Families in the order of their discovery."""

    counts: Words  # of `FAMILIES` and of `PARENTS`
    table: Words  # their keys, by open addressing
    children: Words
    keys: Words
    scores: Floats
    first_parent: Words
    parents: NDArray[np.int32]
    family: Words  # scratch

    @classmethod
    def empty(cls, size: int, at_least: int = 0) -> "Found":
        most = min(size * MOST_CORES, 1 << 20) + at_least
        return cls(
            np.zeros(2, np.int64),
            np.zeros(2 << most.bit_length(), np.int64),
            np.empty(most, np.int64),
            np.empty(most, np.int64),
            np.empty(most),
            np.zeros(most + 1, np.int64),
            np.empty(most * MOST_PARENTS, np.int32),
            np.zeros(words_for(size), np.int64),
        )


@lean_helper
def _record(space: Workspace, found: Found, child: int, key: int, score: float) -> None:
    """Add `found.family`, unless it is known, not allowed, or there is no room."""
    slot = key & len(found.table) - 1
    while found.table[slot] and found.table[slot] != key:
        slot = slot + 1 & len(found.table) - 1
    at, start = found.counts[FAMILIES], found.counts[PARENTS]
    has_room = at < len(found.keys) and start + len(space.members) <= len(found.parents)
    if has_room and not found.table[slot] and score > -math.inf:
        end = start + list_members(found.family, found.parents[start:])
        found.table[slot], found.children[at], found.keys[at], found.scores[at] = key, child, key, score
        found.first_parent[at + 1], found.counts[FAMILIES], found.counts[PARENTS] = end, at + 1, end


@lean
def add_families(
    model: Model, space: Workspace, found: Found, children: Words, first_parent: Words, parents: NDArray
) -> None:
    for at in range(len(children)):
        found.family[:], key = 0, model.child_codes[children[at]]
        for parent in parents[first_parent[at] : first_parent[at + 1]]:
            flip(found.family, parent)
            key ^= model.parent_codes[parent]
        _record(space, found, children[at], key, score_of(model, space, children[at], found.family, key))


@lean_inline_helper
def _climb(
    model: Model, dag: Dag, space: Workspace, block: Block, found: Found, child: int, after: int
) -> None:
    """Select parents stepwise from the present ones, without descendants of the members that come `after`.

    Half the searches also ban one present parent, to find substitutes for it.
    """
    family, key = found.family, model.child_codes[child]
    family[:] = 0
    count = list_members(dag.parents[child], space.members)
    banned = space.members[below(dag.random, count)] if count and below(dag.random, 2) else -1
    for parent in space.members[:count]:
        if not block.reach[parent] & after and parent != banned:
            flip(family, parent)
            key ^= model.parent_codes[parent]
        elif model.required[child, parent]:
            return
    while True:
        gains, best, most = space.gains[row_of(model, space, child, family, key)], -1, LEAST_GAIN
        for other in range(len(gains)):
            if gains[other] > most and not block.reach[other] & after and other != banned:
                best, most = other, gains[other]
        if best < 0:
            break
        flip(family, best)
        key ^= model.parent_codes[best]
    _record(space, found, child, key, gains[child])
    for parent in space.members[: list_members(family, space.members)]:
        if gains[parent] > -CLOSE:
            flip(family, parent)
            _record(space, found, child, key ^ model.parent_codes[parent], gains[child] + gains[parent])
            flip(family, parent)


@lean
def find_cores(
    model: Model,
    dag: Dag,
    space: Workspace,
    cores: Cores,
    block: Block,
    found: Found,
    block_sizes: Words,
    stop: StopFlag,
) -> None:
    """Add cores near this DAG, for one block of each size. Of `cores`, only the neighbours are used."""
    for wanted in block_sizes:
        count = choose_block(model, dag, space, cores, block, wanted)
        for place in range(count):
            for _ in range(CLIMBS):
                if stopped(stop):
                    return
                after = below(dag.random, 1 << count) | 1 << place
                _climb(model, dag, space, block, found, block.members[place], after)


def as_cores(found: Found, size: int, links: Words) -> Cores:
    """`links` has a row for each pair of neighbours. A repeated pair is drawn into blocks more often."""
    count = found.counts[FAMILIES]
    order = np.lexsort((-found.scores[:count], found.children[:count]))
    listed = Families(np.empty(0, np.int64), found.scores, found.first_parent[: count + 1], found.parents)
    families = selected(listed, order, np.bincount(found.children[:count], minlength=size))
    both_ways = np.concatenate([links, links[:, ::-1]])
    both_ways = both_ways[np.argsort(both_ways[:, 0], kind="stable")]
    first_neighbour = np.searchsorted(both_ways[:, 0], np.arange(size + 1))
    layout = families.first_family, families.score, families.first_parent, families.parents
    return Cores(*layout, found.keys[order], first_neighbour, both_ways[:, 1].copy())
