"""Searches for separating sets of many pairs at once. A pair drops out as soon as it has one.

A variable's *pool* holds the variables that may be conditioned on: in PC, its current neighbours.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.arrays import Floats
from satcausal.budget import Budget
from satcausal.compiled import inline, jit
from satcausal.errors import require_count, require_level
from satcausal.evidence.counting import Sets
from satcausal.evidence.independence.base import IndependenceTest
from satcausal.graphs.graph import Matrix

Pairs = NDArray[np.intp]  # [pair, end]
BATCH = 1 << 17  # tests at once: enough to hide the cost of a call, in a few megabytes
POOL_ENTRIES = 1 << 21  # bounds the memory of the pools that are ranked together
DONE = 2  # the `end` of a pair that needs no more tests
CHEAP_BATCH = 512  # this many cheap tests cost no more than the call itself
CHECKS = 1000  # the clock is read this often during the largest number of tests allowed for one set size
OUT_OF_TIME = "Time ran out before all the tests were run, so edges and marks may be wrong. Raise time_limit."
# Under max_conditioning="auto", each size of set may take this multiple of the test's `affordable`
# count, and CHEAP_FACTOR times more if tests are cheap. It is generous, as most pairs stop early.
SPARE_TESTS, CHEAP_FACTOR = 30, 10
GROWTH, CHEAP_GROWTH = 2, 4  # of the sets per pair from batch to batch; wasting cheap tests matters less
LARGEST_EVIDENCE = 1e100  # stands for -ln 0, so that sums stay finite


class _Walk(NamedTuple):
    """Each pair's position in the enumeration of subsets: first of one end's pool, then of the other's."""

    first_end: NDArray[np.int64]
    pools: NDArray[np.int32]  # [pair, end, rank]
    lengths: NDArray[np.int64]  # [pair, end]
    end: NDArray[np.int64]  # 0 or 1, then `DONE`
    ranks: NDArray[np.int64]  # [pair, member] of the next subset


@inline
def _advance(ranks: NDArray, pair: int) -> None:
    """The next subset in colexicographic order: raise the first rank with room, and reset those below."""
    at = 0
    while at < ranks.shape[1] - 1 and ranks[pair, at] + 1 == ranks[pair, at + 1]:
        ranks[pair, at] = at
        at += 1
    ranks[pair, at] += 1


@jit
def _next_sets(walk: _Walk, in_pool: Matrix, per_pair: int, owner: NDArray, given: Sets) -> int:
    """Fill `given` with the next few sets of every pair, and `owner` with their pairs. Returns how many."""
    first_end, pools, lengths, end, ranks = walk
    size, made = given.shape[1], 0
    for pair in range(len(end)):
        enough = made + per_pair
        while end[pair] < DONE and made < enough:
            side = end[pair]
            if ranks[pair, size - 1] >= lengths[pair, side]:  # this end's pool is used up
                end[pair] += 1
                for at in range(size):
                    ranks[pair, at] = at
                continue
            is_new = side == 0  # a subset of both pools was tested for the first end
            for at in range(size):
                given[made, at] = pools[pair, side, ranks[pair, at]]
                is_new |= not in_pool[first_end[pair], given[made, at]]
            owner[made] = pair
            made += is_new
            _advance(ranks, pair)
    return made


class Separators:
    """The tests of one run, and the separating `sets` that they have found.

    Likely separators are tried first: the variables most associated with both ends. That saves tests, and
    makes the set that is found a matter of the data and not of the variables' order or names.
    """

    def __init__(
        self,
        test: IndependenceTest,
        alpha: float,
        max_conditioning: int | str | None,
        kind: IndependenceTest,
        budget: Budget,
    ) -> None:
        self.budget = budget
        require_level("alpha", alpha)
        if max_conditioning not in ("auto", None):
            require_count("max_conditioning", max_conditioning)
        cheap = kind.cheap
        self.test, self.level, self._limit, self.cheap = test, math.log(alpha), max_conditioning, cheap
        self.affordable = kind.affordable * SPARE_TESTS * (CHEAP_FACTOR if cheap else 1)
        self.tests, self.notes = 0, list[str]()
        self.sets: dict[tuple[int, int], list[int]] = {}  # by pair, lower position first
        self.marginal = np.full((len(test.names),) * 2, np.nan)  # log p of each pair, given nothing

    def log_p(self, x: ArrayLike, y: ArrayLike, given: ArrayLike) -> Floats:
        """The tests' log p-values. Tests that the time limit prevents give NaN, which means no evidence."""
        x, y, given = np.asarray(x), np.asarray(y), np.asarray(given)
        log_p = np.full(len(x), np.nan)
        step = max(len(x) if self.budget.time_limit is None else self.affordable // CHECKS, 1)
        for start in range(0, len(x), step):
            if not self.has_time:
                break
            part = slice(start, start + step)
            log_p[part] = self.test(x[part], y[part], given[part]).log_p
            self.tests += len(log_p[part])
        return log_p

    @property
    def has_time(self) -> bool:
        if self.budget.expired and OUT_OF_TIME not in self.notes:
            self.notes.append(OUT_OF_TIME)
        return OUT_OF_TIME not in self.notes

    def test_marginals(self, wanted: Matrix) -> None:
        pairs = pairs_of(wanted)
        for start in range(0, len(pairs), BATCH):
            x, y = pairs[start : start + BATCH].T
            self.marginal[x, y] = self.marginal[y, x] = self.log_p(x, y, np.empty((len(x), 0)))

    def separating_set(self, a: int, b: int) -> list[int] | None:
        return [] if self.marginal[a, b] > self.level else self.sets.get((a, b) if a < b else (b, a))

    @property
    def strength(self) -> Floats:
        """Each pair's marginal association, as -ln p."""
        return evidence(self.marginal)

    def allows(self, size: int, tests: float, sets: str = "Conditioning sets") -> bool:
        """Whether to run up to this many tests with sets of this size. A limit that applies is noted."""
        if tests and not self.has_time:
            return False
        if self._limit == "auto":
            allowed, why = size < 2 or tests <= self.affordable, "; max_conditioning raises this limit"
        else:
            allowed, why = self._limit is None or size <= int(self._limit), ", as asked"
        if tests and not allowed:
            self.notes.append(f"{sets} were limited to size {size - 1}{why}.")
        return allowed and tests > 0

    def admits(self, size: int) -> bool:
        """Whether one set of this size is within the limit that was asked for."""
        return self._limit == "auto" or self.allows(min(size, int(self._limit or 0) + 1), 1)

    def separate(self, pairs: Pairs, in_pool: Matrix, size: int) -> Pairs:
        """Find and return the pairs that `size` variables from one end's pool separate."""
        widest = int(in_pool.sum(axis=1).max())
        pools = np.argsort(~in_pool, axis=1, kind="stable")[:, :widest]
        strength = self.strength
        step = min(BATCH, POOL_ENTRIES // max(widest, 1))
        found = [pairs[:0]]
        for start in range(0, len(pairs), step):
            if not self.has_time:
                break
            block = pairs[start : start + step]
            found.append(self._search(block, _ranked(block, pools, in_pool, strength, size), in_pool))
        return np.concatenate(found)

    def _search(self, pairs: Pairs, walk: _Walk, in_pool: Matrix) -> Pairs:
        """Test the pairs' subsets in growing batches, until each pair is separated or has none left."""
        separated, left, size = np.zeros(len(pairs), dtype=bool), len(pairs), walk.ranks.shape[1]
        per_pair = 1 + CHEAP_BATCH // left if self.cheap else 1
        while left and self.has_time:
            owner, given = np.empty(left * per_pair, np.int64), np.empty((left * per_pair, size), np.int32)
            made = _next_sets(walk, in_pool, per_pair, owner, given)
            owner, given = owner[:made], given[:made] if self.cheap else np.sort(given[:made], axis=1)
            hits = np.flatnonzero(self.log_p(pairs[owner, 0], pairs[owner, 1], given) > self.level)[::-1]
            done = owner[hits]
            # The hits are in reverse, so that each pair keeps the first set that separated it.
            self.sets.update(zip(map(tuple, pairs[done].tolist()), given[hits].tolist(), strict=True))
            separated[done], walk.end[done] = True, DONE
            left = int(np.count_nonzero(walk.end < DONE))
            # Most pairs are separated by one of their first sets, so batches start small.
            per_pair = min(per_pair * (CHEAP_GROWTH if self.cheap else GROWTH), BATCH // max(left, 1))
        return pairs[separated]


def _ranked(pairs: Pairs, pools: NDArray, in_pool: Matrix, strength: Floats, size: int) -> _Walk:
    """Start the enumeration, with each pool sorted by its members' association with both ends."""
    total = strength.sum(axis=1)[pairs]
    ends = np.where(total[:, :1] >= total[:, 1:], pairs, pairs[:, ::-1])
    members, own, other = pools[ends], ends[:, :, None], ends[:, ::-1, None]
    usable = in_pool[own, members] & (members != other)
    weakness = np.where(usable, -np.minimum(strength[own, members], strength[other, members]), np.inf)
    ranked = np.take_along_axis(members, np.argsort(weakness, axis=2, kind="stable"), axis=2)
    return _Walk(
        ends[:, 0].astype(np.int64),
        np.ascontiguousarray(ranked, np.int32),
        np.ascontiguousarray(usable.sum(axis=2), np.int64),
        np.zeros(len(pairs), np.int64),
        np.tile(np.arange(size, dtype=np.int64), (len(pairs), 1)),
    )


def evidence(log_p: Floats) -> Floats:
    """-ln p, as a finite weight; 0 for a test with no evidence."""
    return np.fmin(np.fmax(-log_p, 0.0), LARGEST_EVIDENCE)


def pairs_of(matrix: Matrix) -> Pairs:
    pairs = np.array(matrix.nonzero()).T
    return pairs[pairs[:, 0] < pairs[:, 1]]


def subset_count(pairs: Pairs, in_pool: Matrix, size: int) -> float:
    """The most tests that `separate` could run."""
    lengths = in_pool.sum(axis=1)[pairs] - in_pool[pairs, pairs[:, ::-1]]
    counts = np.bincount(lengths.ravel()).tolist()
    return float(sum(count * math.comb(length, size) for length, count in enumerate(counts) if count))
