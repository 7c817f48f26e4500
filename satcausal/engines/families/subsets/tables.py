"""The subset search's tables: each variable's best available family, and pattern databases.

A pattern database (Yuan and Malone 2012) holds the least cost of each subset of a group, placed last.
One group of all the variables is the full dynamic programme. It runs in blocks that share their high bits, so
that the best families of a block come from a vectorised transform and need no table of their own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget
from satcausal.compiled import jit, lean, lean_inline, lowest_bit
from satcausal.compiled.subsets import least_of_supersets, without_nans
from satcausal.encodings.integer_program import FamilyProgram

MAX_VARIABLES = 62  # a subset is a bit mask in one signed 64-bit word
ENTRIES_PER_CALL = 1 << 21  # of the patterns, in one compiled call, so that the time limit is noticed soon
# `blocked` takes 256 words for each 8 variables and 64 families. A family's other arrays take the rest.
BYTES_PER_VARIABLE, OTHER_BYTES = 4, 80
# A block must be large enough to repay reading each variable's families, and small enough for the cache.
FEWEST_BLOCK_BITS, MOST_BLOCK_BITS = 9, 17
RUN_BITS = 4  # the lowest bits give runs too short to vectorise, so a plain loop handles them
RUN = 1 << RUN_BITS
# Grouping only affects the bound's strength, so it is kept cheap. It looks at this many parent sets of each
# variable, and starts its local search this many times.
FAMILIES_COMPARED, RANDOM_STARTS = 3, 20
ROUNDING = 1e-9  # a smaller affinity or gain is rounding error


class Tables(NamedTuple):
    """The search's look-up tables. Subsets are masks of the variables that are not yet placed."""

    first: Indices  # each variable's first family, and one past the end; its cheapest come first
    cost: Floats
    needs: Indices  # per family, the variables that must be placed before it
    needs_before: Indices  # [family + variable]: the union of the needs of the variable's cheaper families
    first_word: Indices  # each variable's first word in `blocked`
    blocked: Indices  # [byte of the subset, its value, word]: a bit per family that needs one of these
    groups: Indices  # each group's first variable, and one past the end
    first_pattern: Indices
    patterns: Floats  # per group and subset, its least cost if all other variables are placed
    waits: Indices  # scratch, per variable: the remaining variables that its good families need
    best: Indices  # scratch, per variable: its cheapest available family


@lean_inline
def blocked_word(tables: Tables, remaining: int, word: int) -> int:
    """A bit for each of the word's 64 families that needs one of the `remaining` variables."""
    taken = 0
    for byte in range(np.uint64(len(tables.blocked))):
        taken |= tables.blocked[byte, np.uint64(remaining >> np.int64(8 * byte) & 255), np.uint64(word)]
    return taken


@lean_inline
def best_family(tables: Tables, variable: int, remaining: int, limit: float) -> tuple[int, bool]:
    """The cheapest family that needs none of `remaining`, and whether it costs less than `limit`.

    If it does not, the family returned is only the place where the scan stopped.
    """
    family = tables.first[variable]
    for word in range(np.uint64(tables.first_word[variable]), np.uint64(tables.first_word[variable + 1])):
        if tables.cost[np.uint64(family)] >= limit:
            return family, False
        taken = blocked_word(tables, remaining, word)
        if taken != -1:
            family += lowest_bit(~taken)
            return family, tables.cost[np.uint64(family)] < limit
        family += 64
    return tables.first[variable + 1], False


@lean_inline
def estimate(tables: Tables, remaining: int) -> float:
    """A lower bound on the cost of placing `remaining`."""
    total = 0.0
    for group in range(len(tables.groups) - 1):
        subset = (remaining & ((1 << tables.groups[group + 1]) - 1)) >> tables.groups[group]
        total += tables.patterns[np.uint64(tables.first_pattern[group] + subset)]
    return total


@lean
def _fill_blocked(tables: Tables) -> None:
    """Fill `needs_before` and `blocked`: first for single variables, and then for each byte's unions."""
    blocked = tables.blocked
    for variable in range(len(tables.first) - 1):
        start, end, together = tables.first[variable], tables.first[variable + 1], 0
        for family in range(start, end):
            word, bits = tables.first_word[variable] + (family - start) // 64, tables.needs[family]
            tables.needs_before[family + variable], together = together, together | bits
            while bits:
                blocked[lowest_bit(bits) >> 3, 1 << (lowest_bit(bits) & 7), word] |= 1 << (
                    family - start & 63
                )
                bits &= bits - 1
        tables.needs_before[end + variable] = together
        if end - start & 63:  # the unused bits of the last word are always blocked
            blocked[0, 0, tables.first_word[variable + 1] - 1] = -1 << (end - start & 63)
    for byte in range(len(blocked)):
        for value in range(1, 256):
            for word in range(blocked.shape[2]):
                blocked[byte, value, word] = (
                    blocked[byte, value & -value, word] | blocked[byte, value & value - 1, word]
                )


def _ends(lengths: Indices) -> Indices:
    return np.concatenate(([0], np.cumsum(lengths)))


def table_bytes(program: FamilyProgram) -> int:
    """The memory of the tables, without the patterns."""
    return len(program.cost) * (BYTES_PER_VARIABLE * program.size + OTHER_BYTES)


def tables_for(program: FamilyProgram, sizes: Indices, patterns: NDArray | None) -> Tables:
    """Tables over regrets, for consecutive groups of these sizes. Patterns not given are left to fill."""
    first_word, first_pattern = _ends((np.diff(program.first) + 63) // 64), _ends(1 << sizes)
    blocked = np.zeros(((program.size + 7) // 8, 256, first_word[-1]), dtype=np.int64)
    before = np.zeros(len(program.cost) + program.size, dtype=np.int64)
    lookups = program.first, program.regret, program.needs[0], before, first_word, blocked
    patterns = np.empty(first_pattern[-1]) if patterns is None else patterns
    tables = Tables(*lookups, _ends(sizes), first_pattern, patterns, *np.zeros((2, 64), dtype=np.int64))
    _fill_blocked(tables)
    return tables


@lean
def _measure_affinity(first: Indices, cost: NDArray, needs: Indices, affinity: NDArray) -> None:
    """Add to `ties[a, b]` what b loses without a as a parent.

    The sum is over b's best family, then its best without those parents, and so on, with halving weights.
    """
    for child in range(len(affinity)):
        banned, family, weight = 0, first[child], 1.0
        for _ in range(FAMILIES_COMPARED):
            while family < first[child + 1] and needs[family] & banned:
                family += 1
            bits = needs[family] if family < first[child + 1] else 0
            lost = banned | bits
            while bits:
                other = family
                while other < first[child + 1] - 1 and needs[other] & (banned | bits & -bits):
                    other += 1
                affinity[lowest_bit(bits), child] += weight * (cost[other] - cost[family])
                bits &= bits - 1
            banned, weight = lost, weight / 2


@jit
def _improve_groups(affinity: NDArray, group_of: Indices) -> float:
    """Swap variables between groups while that raises the affinity within groups. Return that total."""
    size = len(affinity)
    pull = np.zeros((size, size))
    for a in range(size):
        for b in range(size):
            pull[a, group_of[b]] += affinity[a, b]
    swapped = True
    while swapped:
        swapped = False
        for a in range(size):
            for b in range(a):
                here, there = group_of[a], group_of[b]
                gain = pull[a, there] - pull[a, here] + pull[b, here] - pull[b, there] - 2 * affinity[a, b]
                if gain > ROUNDING:
                    group_of[a], group_of[b], swapped = there, here, True
                    for other in range(size):
                        pull[other, here] += affinity[other, b] - affinity[other, a]
                        pull[other, there] += affinity[other, a] - affinity[other, b]
    inside = 0.0
    for a in range(size):
        inside += pull[a, group_of[a]]
    return inside


def grouped(program: FamilyProgram, sizes: Indices) -> Indices:
    """An order of the variables whose consecutive groups cut few of the likely cycles."""
    if len(sizes) == 1:
        return np.arange(program.size)
    affinity = np.zeros((program.size, program.size))
    _measure_affinity(program.first, program.cost, program.needs[0], affinity)
    affinity = affinity + affinity.T
    affinity /= affinity.max() + ROUNDING
    labels = np.tile(np.repeat(np.arange(len(sizes)), sizes), (RANDOM_STARTS, 1))
    starts = np.ascontiguousarray(np.random.default_rng(0).permuted(labels, axis=1))
    return np.argsort(max(starts, key=lambda start: _improve_groups(affinity, start)), kind="stable")


@without_nans
def _best_in_block(tables: Tables, variable: int, high: int, shift: int, best: Floats) -> None:
    """For each subset of the low bits, the variable's least cost without those and the `high` variables."""
    low = len(best) - 1
    for at in range(len(best)):
        best[at] = np.inf
    for word in range(tables.first_word[variable], tables.first_word[variable + 1]):
        start, free = (
            tables.first[variable] + 64 * (word - tables.first_word[variable]),
            ~blocked_word(tables, high, word),
        )
        while free:
            family, free = np.uint64(start + lowest_bit(free)), free & free - 1
            allows = np.uint64(~(tables.needs[family] >> shift) & low)
            best[allows] = min(best[allows], tables.cost[family])
        if best[low] < np.inf:
            break
    least_of_supersets(best)


@without_nans
def _lower(target: Floats, source: Floats, best: Floats) -> None:
    for at in range(len(target)):
        target[at] = min(target[at], source[at] + best[at])


@without_nans
def _finish_block(block: Floats, best: Floats) -> None:
    """Relax each subset by placing one of its low-bit variables first. A finished range feeds the next."""
    for start in range(0, len(block), RUN):
        if start:
            width = start & -start
            _lower(
                block[start : start + width], block[start - width : start], best[lowest_bit(start), start:]
            )
        if len(block) < RUN:
            for subset in range(len(block)):
                for bit in range(len(best)):
                    if subset >> bit & 1:
                        block[subset] = min(block[subset], block[subset ^ 1 << bit] + best[bit, subset])
            return
        for subset in range(RUN):
            here = np.uint64(start + subset)
            least = block[here]
            for bit in range(RUN_BITS):
                if subset >> bit & 1:
                    least = min(least, block[here - np.uint64(1 << bit)] + best[bit, here])
            block[here] = least


@without_nans
def _fill(tables: Tables, group: int, start: int, end: int, best: Floats) -> None:
    """Fill a group's patterns from `start` to `end`, by placing first a high-bit or a low-bit variable."""
    shift, offset, (low_bits, width) = tables.groups[group], tables.first_pattern[group], best.shape
    for high in range(start, end, width):
        block = tables.patterns[offset + high : offset + high + width]
        for at in range(width):
            block[at] = np.inf if high + at else 0.0
        bits = high
        while bits:
            _best_in_block(tables, shift + lowest_bit(bits), high << shift, shift, best[0])
            _lower(block, tables.patterns[offset + (high ^ (bits & -bits)) :], best[0])
            bits &= bits - 1
        for bit in range(low_bits):
            _best_in_block(tables, shift + bit, high << shift, shift, best[bit])
        _finish_block(block, best)


def fill_patterns(tables: Tables, budget: Budget) -> bool:
    """Fill every group's pattern database. Return False if the budget ended first."""
    families = len(tables.cost) // (len(tables.first) - 1)
    wanted = min(max(families.bit_length(), FEWEST_BLOCK_BITS), MOST_BLOCK_BITS)
    for group, size in enumerate(np.diff(tables.groups).tolist()):
        low_bits = min(size, wanted)
        best = np.empty((low_bits, 1 << low_bits))
        for start in range(0, 1 << size, ENTRIES_PER_CALL):
            if start and budget.expired:
                return False
            _fill(tables, group, start, min(start + ENTRIES_PER_CALL, 1 << size), best)
    return True
