"""FCI's second adjacency search, for pairs that no subset of either end's neighbours separates.

FCI+ (Claassen, Mooij and Heskes 2013) shows that a *hierarchy* separates such a pair. A hierarchy starts from
some neighbours of the two ends, and takes in the minimal separating set of every pair of its members. So the
search covers subsets of the neighbours, and not the far more numerous subsets of Possible-D-SEP.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np

from satcausal.baselines.constraint.separators import Separators, pairs_of
from satcausal.graphs.bitsets import bits_of, members, rows_of
from satcausal.graphs.graph import Matrix

Pair = tuple[int, int]
CLOSING_COST = 100  # building one hierarchy in Python costs roughly this many cheap compiled tests


def thin_by_hierarchies(separators: Separators, linked: Matrix, kept: Matrix) -> None:
    """Remove from `linked` the pairs that a hierarchy separates, except those in `kept`.

    One separating set may be part of another pair's hierarchy, so the search restarts after each success.
    """
    tried: set[tuple[Pair, int]] = set()
    while found := _Hierarchies(separators, linked).search(pairs_of(linked & ~kept).tolist(), tried):
        for (x, y), given in found.items():
            separators.sets[x, y] = _minimal(separators, x, y, given)
            linked[x, y] = linked[y, x] = False


class _Hierarchies:
    """One round of the search. A hierarchy is a bit set, and includes the pair that it is to separate."""

    def __init__(self, separators: Separators, linked: Matrix) -> None:
        self.separators, self.adjacent = separators, rows_of(linked)
        self.dependent = rows_of(separators.marginal <= separators.level)
        self.between: list[dict[int, int]] = [{} for _ in linked]
        for (a, b), given in separators.sets.items():
            self.between[a][b] = self.between[b][a] = bits_of(given)
        self.separated_from = [bits_of(each) for each in self.between]

    def search(self, pairs: Sequence[Sequence[int]], tried: set[tuple[Pair, int]]) -> dict[Pair, list[int]]:
        """Grow hierarchies until some separate their pairs.

        Return each such pair's set of highest p-value.
        """
        growing = {((x, y), held) for x, y in pairs for held in self._smallest(x, y)}
        seen = set(growing)
        for size in count(2):
            if not growing:
                break
            found = self._test(sorted(growing - tried))
            tried |= growing
            if found:
                return found
            steps = [(pair, held, self._neighbours(*pair) & ~held) for pair, held in growing]
            cost = CLOSING_COST if self.separators.cheap else 1
            work = cost * sum(more.bit_count() for *_, more in steps)
            if not self.separators.allows(size + 1, work, "Sets of neighbours in FCI's second search"):
                break
            growing = {
                (pair, self._with(held, v)) for pair, held, more in steps for v in members(more)
            } - seen
            seen |= growing
        return {}

    def _neighbours(self, x: int, y: int) -> int:
        return self.adjacent[x] | self.adjacent[y]

    def _smallest(self, x: int, y: int) -> list[int]:
        """The starting hierarchies, each with one spouse of x and one of y.

        Each end must have a spouse among the other's ancestors, or the first search would have separated
        them.
        """
        ours = self._spouses(x, y)
        theirs = self._spouses(y, x) if ours else []
        return [self._with(self._with(1 << x | 1 << y, u), v) for u in ours for v in theirs if u != v]

    def _spouses(self, x: int, y: int) -> list[int]:
        """The neighbours u for which the tests allow x <-> u <-* w, with u an ancestor of y and x not."""
        return [
            u
            for u in members(self.adjacent[x] & self.dependent[y])
            if self._may_collide(u, x, y)
            and any(self._may_collide(x, u, w) for w in members(self.adjacent[u] & ~(1 << x | 1 << y)))
        ]

    def _may_collide(self, a: int, middle: int, b: int) -> bool:
        return not self.between[a].get(b, 0) >> middle & 1

    def _with(self, held: int, node: int) -> int:
        """The smallest hierarchy that holds `node` and the hierarchy `held`."""
        pending = 1 << node & ~held
        while pending:
            node = pending.bit_length() - 1
            for other in members(self.separated_from[node] & held):
                pending |= self.between[node][other]
            held |= 1 << node
            pending &= ~held
        return held

    def _test(self, candidates: Sequence[tuple[Pair, int]]) -> dict[Pair, list[int]]:
        """Test each pair given its hierarchy. For each separated pair, return the set of highest p-value."""
        tests = [(pair, list(members(held & ~bits_of(pair)))) for pair, held in candidates]
        tests = [test for test in tests if self.separators.admits(len(test[1]))]
        if not tests:
            return {}
        width = max(len(given) for _, given in tests)
        x, y = np.array([pair for pair, _ in tests]).T
        log_p = self.separators.log_p(x, y, [given + [-1] * (width - len(given)) for _, given in tests])
        hits = np.flatnonzero(log_p > self.separators.level)
        return dict(tests[at] for at in hits[np.argsort(log_p[hits], kind="stable")])


def _minimal(separators: Separators, x: int, y: int, given: list[int]) -> list[int]:
    """Make a separating set minimal, by dropping one member at a time (Tian, Paz and Pearl 1998)."""
    while len(given) > 1:
        smaller = [given[:at] + given[at + 1 :] for at in range(len(given))]
        log_p = np.fmax(separators.log_p([x] * len(given), [y] * len(given), smaller), -np.inf)
        if log_p.max() <= separators.level:
            break
        given = smaller[log_p.argmax()]
    return given
