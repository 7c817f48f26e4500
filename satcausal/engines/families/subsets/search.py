"""Dynamic programming over subsets (Silander and Myllymäki 2006), layer by layer and pruned by bounds.

Variables are placed one at a time, in a causal order. A state is the subset that remains to be placed, with
the least cost of the placed ones. Layer k holds the states with k variables placed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget
from satcausal.compiled import lean, lean_inline, lowest_bit, popcount
from satcausal.compiled.random import hash_with
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families.cuts.relaxation import WORK_PER_CALL
from satcausal.engines.families.subsets.tables import (
    Tables,
    best_family,
    estimate,
    fill_patterns,
    grouped,
    table_bytes,
    tables_for,
)
from satcausal.memory import memory_limit

EMPTY = -1  # the key of a free slot
BYTES_PER_STATE, BYTES_PER_SLOT = 16, 32  # a slot counts twice, for the copies made when a table grows
MIN_SLOTS = 256  # leaves room for all the successors of a state
ENTRIES_PER_STATE = 3  # a slot has two entries, so a table grows when it is two thirds full
MOST_SUCCESSORS = 64  # of one state: a bit of the word each
# A new table has this many slots for each state of the last layer, but only so many extra slots, since a
# large layer grows slowly.
SLOTS_PER_STATE, MOST_EXTRA_SLOTS = 4, 1 << 20
WORK_PER_STATE, WORK_PER_FAMILY = 3e3, 0.1  # of expanding a state; families are scanned 64 to a word


def state_work(program: FamilyProgram) -> float:
    """The work of expanding one subset, in the units of `cuts.relaxation`."""
    return WORK_PER_STATE + WORK_PER_FAMILY * len(program.cost)


class Heuristic(NamedTuple):
    """Filled pattern databases. They also serve any program that only adds dominated families."""

    members: Indices
    sizes: Indices
    patterns: Floats


class Layer(NamedTuple):
    keys: Indices
    costs: Floats


class Hashed(NamedTuple):
    """An open-addressing table. Both fields view one array of (key, cost) pairs, which share a cache line."""

    keys: Indices
    costs: Floats
    used: Indices

    def layer(self) -> Layer:
        slots = 2 * (self.keys[::2] != EMPTY).nonzero()[0]
        return Layer(self.keys[slots], self.costs[slots + 1])


@lean_inline
def slot_of(table: Hashed, key: int) -> int:
    """Where the key is or belongs; its cost follows it."""
    last = len(table.keys) - 2
    slot = hash_with(0, key) & last
    while table.keys[np.uint64(slot)] != key and table.keys[np.uint64(slot)] != EMPTY:
        slot = (slot + 2) & last
    return slot


@lean_inline
def keep_least(table: Hashed, key: int, cost: float) -> None:
    """Store the cost under the key, unless a lower one is there."""
    slot = slot_of(table, key)
    fresh = table.keys[slot] == EMPTY
    if fresh or cost < table.costs[slot + 1]:
        table.keys[slot], table.costs[slot + 1] = key, cost
        table.used[0] += fresh


@lean
def _fill(table: Hashed, layer: Layer) -> None:
    for at in range(len(layer.keys)):
        keep_least(table, layer.keys[at], layer.costs[at])


def hashed(room: int, layer: Layer | None = None) -> Hashed:
    """A table of at least `room` slots."""
    pairs = np.full(2 << (max(room, MIN_SLOTS) - 1).bit_length(), EMPTY)
    table = Hashed(pairs, pairs.view(np.float64), np.zeros(1, dtype=np.int64))
    if layer is not None:
        _fill(table, layer)
    return table


@lean_inline
def _closed_set(waits: Indices, remaining: int, movable: int) -> int:
    """The movable members of a set whose variables wait only for each other. One of them can go next.

    Of such sets it takes the one with the fewest, so that the search branches least.
    """
    best, unseen = movable, remaining
    while unseen and best & best - 1:
        reached = pending = unseen & -unseen
        start = reached
        while pending and reached & ~unseen == 0:
            fresh = waits[lowest_bit(pending)] & ~reached
            reached, pending = reached | fresh, (pending & pending - 1) | fresh
        if not pending and popcount(reached & movable) < popcount(best):
            best = reached & movable
        unseen ^= start
    return best


@lean
def moves(tables: Tables, remaining: int, room: float, slack: float) -> int:
    """The variables worth placing next, with their families in `tables.best`.

    A graph within `slack` of the optimum gives no variable a family that costs over `slack` more than one
    that is available now. So a variable waits only for the parents of its families up to that cost.
    """
    movable, bits, waits, best = 0, remaining, tables.waits, tables.best
    while bits:
        variable, bit = lowest_bit(bits), bits & -bits
        family, found = best_family(tables, variable, remaining, room - estimate(tables, remaining ^ bit))
        best[variable], bits = family, bits ^ bit
        if found:
            movable |= bit
            highest_cost = tables.cost[family] + slack
            end = tables.first[variable + 1] if slack > 0 else family
            while family < end:  # binary search for the first family beyond that cost
                middle = (family + end) >> 1
                family, end = (middle + 1, end) if tables.cost[middle] <= highest_cost else (family, middle)
        waits[variable] = tables.needs_before[family + variable] & remaining
        if not waits[variable]:
            return movable & bit
    return _closed_set(waits, remaining, movable)


@lean
def _expand(
    tables: Tables, layer: Layer, start: int, end: int, cutoff: float, slack: float, table: Hashed
) -> int:
    """Expand a chunk of the layer, or as much as the table has room for. Return where to resume."""
    for at in range(start, end):
        if ENTRIES_PER_STATE * (table.used[0] + MOST_SUCCESSORS) > len(table.keys):
            return at
        remaining, cost = layer.keys[at], layer.costs[at]
        bits = moves(tables, remaining, cutoff - cost, slack)
        while bits:
            keep_least(table, remaining ^ (bits & -bits), cost + tables.cost[tables.best[lowest_bit(bits)]])
            bits &= bits - 1
    return end


@lean
def _least_total(tables: Tables, layer: Layer) -> float:
    """A lower bound on the optimum: the least cost plus estimate in the layer."""
    least = np.inf
    for at in range(len(layer.keys)):
        least = min(least, layer.costs[at] + estimate(tables, layer.keys[at]))
    return least


@lean
def _step_back(tables: Tables, layer: Layer, remaining: int, choice: Indices) -> int:
    """The subset in `layer` from which `remaining` is reached most cheaply. That family goes in `choice`."""
    least, origin, chosen = np.inf, 0, 0
    for at in range(len(layer.keys)):
        if layer.keys[at] & remaining == remaining:
            variable = lowest_bit(layer.keys[at] ^ remaining)
            family, found = best_family(tables, variable, layer.keys[at], least - layer.costs[at])
            if found:
                least, origin, chosen = layer.costs[at] + tables.cost[family], layer.keys[at], family
    choice[lowest_bit(origin ^ remaining)] = chosen
    return origin


@lean
def _complete(
    tables: Tables, layer: Layer, after: Hashed, limits: Floats, rests: Floats, used: NDArray
) -> None:
    """Find each subset's cost to the end, and mark the families on paths below the cutoff.

    `after` holds those costs for the next layer, and `limits` the cutoff and the slack.
    """
    for at in range(len(rests)):
        remaining, room, rests[at] = layer.keys[at], limits[0] - layer.costs[at], np.inf
        bits = moves(tables, remaining, room, limits[1])
        while bits:
            variable, slot = lowest_bit(bits), slot_of(after, remaining ^ (bits & -bits))
            bits, rest = bits & bits - 1, after.costs[slot + 1]
            if after.keys[slot] == EMPTY:
                continue
            rests[at] = min(rests[at], tables.cost[tables.best[variable]] + rest)
            for family in range(np.uint64(tables.best[variable]), np.uint64(tables.first[variable + 1])):
                if tables.cost[family] + rest >= room:
                    break
                used[family] |= not tables.needs[family] & remaining


@lean
def _descend(tables: Tables, choice: Indices) -> None:
    """Read the optimum from the patterns of a single group, which are exact."""
    remaining = (1 << len(choice)) - 1
    while remaining:
        least, first, bits = np.inf, 0, remaining
        while bits:
            variable, rest = lowest_bit(bits), tables.patterns[remaining ^ (bits & -bits)]
            family, found = best_family(tables, variable, remaining, least - rest)
            if found:
                least, first, choice[variable] = rest + tables.cost[family], variable, family
            bits &= bits - 1
        remaining ^= 1 << first


class SubsetSearch:
    """The search over one program, with known patterns or new ones over groups of `group` variables."""

    def __init__(
        self, program: FamilyProgram, group: int, budget: Budget, known: Heuristic | None = None
    ) -> None:
        sizes = known.sizes if known else np.diff(np.arange(0, program.size, group), append=program.size)
        members = known.members if known else grouped(program, sizes)
        self.group = int(sizes[0])
        self.program, self.columns = program.part(members)
        self.layers = [Layer(np.array([(1 << program.size) - 1]), np.zeros(1))]
        self.bound, self.states = program.least_cost, 1
        self._chunk = int(WORK_PER_CALL / state_work(program)) + 1
        self.memory = memory_limit() - table_bytes(program) - 8 * int((1 << sizes).sum())
        self.out_of_memory, self.ready = self.memory <= 0, False
        if not self.out_of_memory:
            self.tables = tables_for(self.program, sizes, known.patterns if known else None)
            self.heuristic = Heuristic(members, sizes, self.tables.patterns)
            self.ready = known is not None or fill_patterns(self.tables, budget)

    def optimum(self, cutoff: float, budget: Budget, states: float) -> tuple[bool, Indices | None]:
        """Whether the search finished, and the optimal choice if it did and that is below the cutoff."""
        choice, remaining = np.zeros(self.program.size, dtype=np.int64), 0
        if self.ready and self.group >= self.program.size:
            _descend(self.tables, choice)
        elif not self.run(cutoff, budget, states):
            return False, None
        elif not len(self.layers[-1].keys):
            return True, None
        else:
            for layer in reversed(self.layers[:-1]):
                remaining = _step_back(self.tables, layer, remaining, choice)
        return True, np.sort(self.columns[choice])

    def run(self, cutoff: float, budget: Budget, states: float = math.inf, slack: float = 0.0) -> bool:
        """Build every layer, unless time, memory or the allowance of `states` runs out; raises `bound`.

        The optimum survives if it is below `cutoff`, and so does every such graph within `slack` of it.
        A later call resumes from the last complete layer, and must not raise `cutoff` or `slack`.
        """
        self._room, self._slack = cutoff - self.program.least_cost, slack
        while self.ready and len(self.layers) <= self.program.size and len(self.layers[-1].keys):
            layer = self._next_layer(self.layers[-1], budget, states)
            if layer is None:
                break
            self.layers.append(layer)
            self.states += len(layer.keys)
        if not self.ready:
            return False
        least = _least_total(self.tables, self.layers[-1]) + self.program.least_cost
        self.bound = max(self.bound, min(least, cutoff))
        return not self.layers[-1].keys.any()

    def _next_layer(self, layer: Layer, budget: Budget, states: float) -> Layer | None:
        """The layer's successors, or None if time, memory or the allowance of `states` runs out."""
        size = len(layer.keys)
        table, done = hashed(min(SLOTS_PER_STATE * size, size + MOST_EXTRA_SLOTS)), 0
        while done < len(layer.keys):
            used = int(table.used[0])
            if budget.expired or self.states + used > states:
                return None
            if ENTRIES_PER_STATE * (used + MOST_SUCCESSORS) > len(table.keys):
                if self.states * BYTES_PER_STATE + len(table.keys) * BYTES_PER_SLOT > self.memory:
                    self.out_of_memory = True
                    return None
                table = hashed(len(table.keys), table.layer())
            end = min(done + self._chunk, len(layer.keys))
            done = _expand(self.tables, layer, done, end, self._room, self._slack, table)
        return table.layer()

    def used_columns(self, budget: Budget) -> Indices | None:
        """After a complete run, the columns of the graphs that survived; None if time ends."""
        used, limits = np.zeros(len(self.columns), dtype=bool), np.array([self._room, self._slack])
        ends = Layer(self.layers[-1].keys, np.zeros(len(self.layers[-1].keys)))
        for layer in reversed(self.layers[:-1]):
            after, rests = hashed(2 * len(ends.keys), ends), np.empty(len(layer.keys))
            for start in range(0, len(rests), self._chunk):
                if budget.expired:
                    return None
                chunk = slice(start, start + self._chunk)
                _complete(
                    self.tables,
                    Layer(layer.keys[chunk], layer.costs[chunk]),
                    after,
                    limits,
                    rests[chunk],
                    used,
                )
            useful = rests + layer.costs < self._room
            ends = Layer(layer.keys[useful], rests[useful])
        return np.sort(self.columns[used])
