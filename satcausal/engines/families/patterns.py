"""Pattern databases (Yuan and Malone 2012): the least cost of each subset of a group, placed last.

One group of all the variables is the full dynamic programme. It runs in blocks that share their high bits, so
that the best families of a block come from a vectorised transform and need no table of their own.
"""

from functools import partial

import numpy as np

from satcausal.arrays import Floats
from satcausal.budget import Budget
from satcausal.compiled import lean, lowest_bit
from satcausal.engines.families.subset_tables import Tables, blocked_word

ENTRIES_PER_CALL = 1 << 21
# Infinities are allowed here; without NaNs a minimum is one instruction.
vectorised = partial(lean, fastmath={"nnan", "nsz"})


@vectorised
def spread_down(best: Floats) -> None:
    """Give each subset the least entry among its supersets."""
    for start in range(np.uint64(0), np.uint64(len(best) if len(best) >= 16 else 0), np.uint64(16)):
        for bit in (1, 2, 4, 8):
            for at in range(16):
                if not at & bit:
                    here = start + np.uint64(at)
                    best[here] = min(best[here], best[here + np.uint64(bit)])
    spread_wide(best, 16 if len(best) >= 16 else 1)


@vectorised
def spread_wide(best: Floats, width: int) -> None:
    """The steps of `spread_down` for the bits of this value and above."""
    while width < len(best):
        for start in range(0, len(best), 2 * width):
            lower, upper = best[start : start + width], best[start + width : start + 2 * width]
            for at in range(width):
                lower[at] = min(lower[at], upper[at])
        width *= 2


@vectorised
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
    spread_down(best)


@vectorised
def _lower(target: Floats, source: Floats, best: Floats) -> None:
    for at in range(len(target)):
        target[at] = min(target[at], source[at] + best[at])


@vectorised
def _finish_block(block: Floats, best: Floats) -> None:
    """Let a variable of the low bits go first. Each stretch feeds the next as soon as it is final."""
    for start in range(0, len(block), 16):
        if start:
            width = start & -start
            _lower(
                block[start : start + width], block[start - width : start], best[lowest_bit(start), start:]
            )
        if len(block) < 16:
            for subset in range(len(block)):
                for bit in range(len(best)):
                    if subset >> bit & 1:
                        block[subset] = min(block[subset], block[subset ^ 1 << bit] + best[bit, subset])
            return
        for subset in range(16):
            here = np.uint64(start + subset)
            least = block[here]
            for bit in range(4):
                if subset >> bit & 1:
                    least = min(least, block[here - np.uint64(1 << bit)] + best[bit, here])
            block[here] = least


@vectorised
def _fill(tables: Tables, group: int, start: int, end: int, best: Floats) -> None:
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
    """Returns whether the budget allowed it."""
    # A block must be large enough to pay for reading each variable's families.
    wanted = min(max((len(tables.cost) // (len(tables.first) - 1)).bit_length(), 9), 17)
    for group, size in enumerate(np.diff(tables.groups).tolist()):
        low_bits = min(size, wanted)
        best = np.empty((low_bits, 1 << low_bits))
        for start in range(0, 1 << size, ENTRIES_PER_CALL):
            if start and budget.expired:
                return False
            _fill(tables, group, start, min(start + ENTRIES_PER_CALL, 1 << size), best)
    return True
