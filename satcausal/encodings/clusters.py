"""Cluster constraints (Jaakkola et al. 2010; Cussens 2011) and the search for violated ones.

In a DAG, any set of variables (a *cluster*) has at least k members with fewer than k parents inside the set.
The code calls k the cluster's `order`. The left-hand side, or *activity*, of its constraint is the total LP
value of the members' families that have fewer than k parents inside.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import jit, lean, lean_inline, lowest_bit, plain, popcount
from satcausal.compiled.bits import has, include
from satcausal.compiled.random import hash_with

VIOLATION = 1e-3  # a constraint that is violated by less would hardly move the bound
PATIENCE = 10  # a violated cluster stops growing after this many additions that do not lower its activity
ROUNDING = 1e-9  # smaller changes of activity are floating-point error
ZERO = 1e-7  # smaller LP values are within the solvers' tolerance of 0
OPEN, INSIDE, OUTSIDE = 0, 1, 2  # a variable is undecided, in the cluster, or ruled out of it


class Links(NamedTuple):
    """Each family's parents, and the families in which each variable is a parent, as compressed rows."""

    first_parent: NDArray[np.int64]  # per family
    parents: NDArray[np.int64]
    first_user: NDArray[np.int64]  # per variable
    users: NDArray[np.int64]  # the families in which it is a parent, ascending


@jit
def links(masks: NDArray[np.int64], size: int) -> Links:
    """Convert the families' parent masks to lists."""
    words, count = masks.shape
    total = 0
    for word in range(words):
        for family in range(count):
            total += popcount(masks[word, family])
    first_parent, parents = np.zeros(count + 1, np.int64), np.zeros(total, np.int64)
    first_user, users = np.zeros(size + 2, np.int64), np.zeros(total, np.int64)
    entry = 0
    for family in range(count):
        for word in range(words):
            bits = masks[word, family]
            while bits:
                parents[entry] = 64 * word + lowest_bit(bits)
                first_user[parents[entry] + 2] += 1
                bits, entry = bits & (bits - 1), entry + 1
        first_parent[family + 1] = entry
    for variable in range(size):
        first_user[variable + 2] += first_user[variable + 1]
    for family in range(count):
        for entry in range(first_parent[family], first_parent[family + 1]):
            users[first_user[parents[entry] + 1]] = family
            first_user[parents[entry] + 1] += 1
    return Links(first_parent, parents, first_user, users)


class _Support(NamedTuple):
    """The families with a positive LP value, with counts that are updated as a cluster grows."""

    first: NDArray[np.int64]
    child: NDArray[np.int64]
    value: Floats
    links: Links
    order: int
    state: NDArray[np.int64]  # per variable: OPEN, INSIDE or OUTSIDE
    counts: NDArray[np.int64]  # per family: [0] its parents INSIDE; [1] its parents that are not OUTSIDE
    mass: Floats  # per variable, and for each of those counts: the value of its families with a count below k


@lean_inline
def _shift(support: _Support, side: int, variable: int, step: int) -> None:
    """Add `step` to one count of every family in which the variable is a parent, and update `mass`."""
    crossing = support.order - (step < 0)
    for entry in range(support.links.first_user[variable], support.links.first_user[variable + 1]):
        family = support.links.users[entry]
        support.counts[side, family] += step
        if support.counts[side, family] == crossing:
            support.mass[side, support.child[family]] -= step * support.value[family]


@lean
def _move(support: _Support, variable: int, state: int) -> None:
    """Change a variable's state."""
    before = support.state[variable]
    support.state[variable] = state
    if before == INSIDE or state == INSIDE:
        _shift(support, plain(0), variable, 1 if state == INSIDE else -1)
    if before == OUTSIDE or state == OUTSIDE:
        _shift(support, plain(1), variable, -1 if state == OUTSIDE else 1)


@lean
def _activity(support: _Support, trail: NDArray, depth: int) -> tuple[float, float, int]:
    """The cluster's activity, a lower bound on it as the cluster grows, and the cluster's size.

    `trail[:depth]` lists the variables that the search has decided.
    """
    now, least, members = 0.0, 0.0, 0
    for at in range(depth):
        if support.state[trail[at]] == INSIDE:
            now, least = now + support.mass[0, trail[at]], least + support.mass[1, trail[at]]
            members += 1
    return now, least, members


@lean
def _best_addition(support: _Support, trail: NDArray, depth: int, gain: NDArray) -> int:
    """The open variable whose addition is estimated to lower the activity most, or -1 if none can help."""
    best, best_change = -1, np.inf
    for at in range(depth):
        if support.state[trail[at]] != INSIDE:
            continue
        for family in range(support.first[trail[at]], support.first[trail[at] + 1]):
            missing = support.order - support.counts[0, family]
            if missing > 0 and support.counts[1, family] >= support.order:
                for entry in range(
                    support.links.first_parent[family], support.links.first_parent[family + 1]
                ):
                    parent = support.links.parents[entry]
                    if support.state[parent] == OPEN:
                        gain[parent] += support.value[family] / missing
                        change = support.mass[0, parent] + support.mass[1, parent] - 2 * gain[parent]
                        if change < best_change:
                            best, best_change = parent, change
    for variable in range(len(gain)):
        gain[variable] = 0.0
    return best


@lean
def _trim(support: _Support, trail: NDArray, depth: int) -> None:
    """Drop the members that do not help: smaller clusters give sparser and stronger rows."""
    activity, _, members = _activity(support, trail, depth)
    for at in range(depth):
        if support.state[trail[at]] == INSIDE and members > support.order + 1:
            _move(support, trail[at], plain(OPEN))
            without = _activity(support, trail, depth)[0]
            if without <= activity + ROUNDING:
                activity, members = without, members - 1
            else:
                _move(support, trail[at], plain(INSIDE))


@lean
def _deepen(support: _Support, trail: NDArray, depth: int, gain: NDArray) -> int:
    """Keep growing a violated cluster while that lowers its activity. Return the new depth."""
    lowest, best = _activity(support, trail, depth)[0], depth
    while lowest > VIOLATION and depth < best + PATIENCE:
        addition = _best_addition(support, trail, depth, gain)
        if addition < 0:
            break
        trail[depth], depth = addition, depth + 1
        _move(support, addition, plain(INSIDE))
        now = _activity(support, trail, depth)[0]
        if now < lowest - ROUNDING:
            lowest, best = now, depth
    for at in range(best, depth):
        _move(support, trail[at], plain(OPEN))
    return best


@lean
def _grow(support: _Support, trail: NDArray, gain: NDArray, effort: int, cluster: NDArray) -> bool:
    """Branch and bound for a violated cluster that holds `trail[0]`. Its first descent is greedy growth."""
    _move(support, trail[0], plain(INSIDE))
    depth, found = plain(1), False
    for _ in range(effort):
        now, least, members = _activity(support, trail, depth)
        found = now < support.order - VIOLATION and members > support.order
        if found:
            depth = _deepen(support, trail, depth, gain)
            _trim(support, trail, depth)
            break
        addition = _best_addition(support, trail, depth, gain) if least < support.order - VIOLATION else -1
        if addition >= 0:
            trail[depth], depth = addition, depth + 1
            _move(support, addition, plain(INSIDE))
            continue
        while support.state[trail[depth - 1]] == OUTSIDE:
            depth -= 1
            _move(support, trail[depth], plain(OPEN))
        if depth == 1:
            break
        _move(support, trail[depth - 1], plain(OUTSIDE))
    for at in range(depth):
        if found and support.state[trail[at]] == INSIDE:
            include(cluster, trail[at])
        _move(support, trail[at], plain(OPEN))
    return found


@jit
def _support(first: NDArray, masks: NDArray, values: NDArray, order: int) -> _Support:
    """Collect the families with a positive value, scaled to sum to 1 per variable, for an empty cluster."""
    size, count = len(first) - 1, 0
    own_first, chosen = np.zeros(size + 1, np.int64), np.empty(len(values), np.int64)
    for variable in range(size):
        for family in range(first[variable], first[variable + 1]):
            if values[family] > ZERO:
                chosen[count], count = family, count + 1
        own_first[variable + 1] = count
    own_masks, counts = np.zeros((len(masks), count), np.int64), np.zeros((2, count), np.int64)
    child, value, mass = np.zeros(count, np.int64), np.zeros(count), np.zeros((2, size))
    for variable in range(size):
        total = 0.0
        for family in range(own_first[variable], own_first[variable + 1]):
            total += values[chosen[family]]
        for family in range(own_first[variable], own_first[variable + 1]):
            child[family], value[family] = variable, values[chosen[family]] / total
            for word in range(len(masks)):
                own_masks[word, family] = masks[word, chosen[family]]
                counts[1, family] += popcount(own_masks[word, family])
            mass[0, variable] += value[family]
            mass[1, variable] += value[family] if counts[1, family] < order else 0.0
    state = np.zeros(size, np.int64)
    return _Support(own_first, child, value, links(own_masks, size), order, state, counts, mass)


@lean
def _peel(support: _Support) -> None:
    """Rule out each variable whose parents are ruled out, as adding it cannot make a violation.

    With k = 1 and an integer solution, this leaves only the cycles and their descendants.
    """
    peeled = True
    while peeled:
        peeled = False
        for variable in range(len(support.state)):
            if support.state[variable] == OPEN and support.mass[1, variable] > 1 - VIOLATION:
                _move(support, variable, plain(OUTSIDE))
                peeled = True


@jit
def cluster_matrix(first: NDArray, masks: NDArray, clusters: NDArray, order: int) -> NDArray[np.int8]:
    """A row per cluster, with 1 for each member's families that have fewer than `order` parents inside."""
    rows, inside = np.zeros((len(clusters), masks.shape[1]), np.int8), np.zeros(masks.shape[1], np.int64)
    for row in range(len(clusters)):
        for variable in range(len(first) - 1):
            if has(clusters[row], variable):
                start, end = np.uint64(first[variable]), np.uint64(first[variable + 1])
                for word in range(len(masks)):
                    bits = clusters[row, word]
                    for family in range(start, end if bits else start):
                        inside[family] += popcount(masks[word, family] & bits)
                for family in range(start, end):
                    rows[row, family], inside[family] = inside[family] < order, 0
    return rows


@jit
def find_clusters(first: NDArray, masks: NDArray, values: NDArray, order: int, effort: int) -> NDArray:
    """The clusters of `violated_clusters`, as bit sets.

    Values are first scaled to sum to 1 per variable.
    Each variable seeds a search of `effort` steps. With enough steps, no violated cluster is missed.
    """
    support = _support(first, masks, values, order)
    size, count = len(support.state), plain(0)
    clusters, keys = np.zeros((size, len(masks)), np.int64), np.zeros(size, np.int64)
    trail, gain = np.zeros(size, np.int64), np.zeros(size)
    _peel(support)
    for seed in range(size):
        if support.state[seed] != OPEN:
            continue
        trail[0] = seed
        if not _grow(support, trail, gain, effort, clusters[count]):
            _move(support, seed, plain(OUTSIDE))
            _peel(support)
            continue
        key, known = 0, False
        for word in range(len(masks)):
            key = hash_with(key, clusters[count, word])
        for earlier in range(count):
            known |= keys[earlier] == key
        for word in range(len(masks) if known else 0):
            clusters[count, word] = 0
        keys[count], count = key, count + (not known)
    return clusters[:count]


def violated_clusters(first: NDArray, masks: NDArray, values: NDArray, order: int, effort: int) -> NDArray:
    """Rows with `row @ values < order`, although every DAG reaches `order`."""
    return cluster_matrix(first, masks, find_clusters(first, masks, values, order, effort), order)
