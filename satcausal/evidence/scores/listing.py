"""List a table's undominated families, and forecast whether that can be done in time.

A family is dominated if a subset of its parents scores better. Regressions are listed by branch and bound
(`regression`), and other scores size by size (`levels`). Work is counted in nanoseconds of a nominal machine,
so that what is tried does not depend on the clock.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.evidence.counting import as_sets
from satcausal.evidence.kernels.best_subsets import Limits
from satcausal.evidence.scores.forms import Form
from satcausal.evidence.scores.levels import LEVEL_ENTRIES, Found, LevelWalk
from satcausal.evidence.scores.local import LocalScore
from satcausal.evidence.scores.memo import Memo
from satcausal.evidence.scores.regression import MAX_CANDIDATES, closeness, regression_families, suits
from satcausal.graphs.graph import Matrix
from satcausal.threads import on_all_cores

MAX_FAMILIES = 1 << 25  # about 3 GB in the engines
FEW_FAMILIES = 2_000_000  # up to here, scoring them all beats branch and bound under a limit on parents
WORK_PER_ENTRY = 40.0  # of building a family from its subsets, besides scoring it
WORK_IN_MEMORY = 5e9  # with less work than this, no level is too large to keep
MOST_WORK = 1e30  # estimates stop here, far beyond any budget, so that they cannot overflow
# A forecast walks over this many candidate parents, for this many children and groups of them. That is
# at most 400,000 families, among them sets larger than any that a wide table could afford.
SAMPLED_PARENTS, SAMPLED_CHILDREN, SAMPLED_GROUPS = 12, 12, 8
WORK_PER_FAMILY = 1e4  # what the engines spend on each, in a proof that is hard enough to matter
NO_SLACK = 0.01  # a margin up to this only keeps the ties
# With more families a variable, as counted for a few children, bound-based pruning beats the other engines.
LONG_LIST, PROBED_CHILDREN = 30_000, 3
WORK_PER_CANDIDATE = 10.0  # at each node of branch and bound
HARDEST_SHARE = 3  # one child may take this many times an equal share of the work; most need far less
# A trial run keeps this many of the child's closest candidates. On sparse tables each further one adds about
# a quarter to the work. The forecast assumes less, so that it errs on the side of trying.
PROBED_CANDIDATES, LEAST_GROWTH = 30, 1.15
WORTH_PROBING = 5  # a trial run is made only if the full search is at least this many times larger
RELATED = 3.0  # standard errors: chance seldom gives a larger correlation
NEVER_PRUNED = 2  # a forecast counts all sets up to this size, since bounds seldom prune them
MOST_NODES = 1e18  # stands for no limit, and fits a 64-bit integer
FEW_CHILDREN = 16  # no more searches than this run on one thread, since they do not repay starting others
Listed = tuple[list[Found], bool]  # families, and whether that is all of them


@dataclass(frozen=True, eq=False)
class FamilyListing:
    """The families with all `required` parents and any `allowed` ones that no subset beats by `margin`."""

    local_scores: Sequence[LocalScore]
    children: list[int]
    required: Matrix
    allowed: Matrix
    limits: NDArray[np.int64]  # per variable, on its parents
    margin: float

    def run(self, work: float, memo: Memo, stop: StopFlag) -> Listed:
        """List the families. If that would take more than `work`, list only each child's smallest family."""
        if not self.is_worth_trying(work):
            return self._smallest_families(memo)
        if self.regressions:
            return self._by_regression(work, memo, stop)
        return self._by_levels(self.children, memo, stop)

    def _smallest_families(self, memo: Memo) -> Listed:
        return self._by_levels(self.children, memo, np.ones(1, np.uint8))[0], False

    def is_worth_trying(self, work: float) -> bool:
        """Whether the forecast fits `work`. Branch and bound is forecast by a trial on the hardest child."""
        if not self.regressions:
            return self.affordable_parents(work) == math.inf
        if not self._others.is_worth_trying(work):
            return False
        hardest = next(iter(self.regressions))
        candidates = int(self._candidates[hardest])
        by_limit = (candidates / PROBED_CANDIDATES) ** int(self.limits[hardest])
        growth = min(LEAST_GROWTH ** (candidates - PROBED_CANDIDATES), by_limit)
        if growth < WORTH_PROBING or work == math.inf:
            return True
        nodes, never = self._nodes(hardest, work) / growth, np.zeros(1, np.uint8)
        return self._branch_and_bound(hardest, nodes, MAX_FAMILIES, never, PROBED_CANDIDATES)[1]

    def _nodes(self, child: int, work: float) -> float:
        """The most nodes that branch and bound may visit for this child."""
        return (
            HARDEST_SHARE * work / len(self.regressions) / (WORK_PER_CANDIDATE * int(self._candidates[child]))
        )

    @cached_property
    def _candidates(self) -> NDArray[np.int64]:
        return self.allowed.sum(axis=0)

    @cached_property
    def unpruned_work(self) -> list[float]:
        """By the number of parents beyond the required: the work of scoring every family."""
        room = np.minimum(self.limits - self.required.sum(axis=0), self._candidates).tolist()
        kinds = Counter((self.local_scores[at], int(self._candidates[at]), room[at]) for at in self.children)
        work: list[float] = []
        for size in range(max((room[at] for at in self.children), default=0) + 1):
            work.append(
                sum(
                    count * math.comb(candidates, size) * (local.work(size) + WORK_PER_ENTRY)
                    for (local, candidates, most), count in kinds.items()
                    if size <= most
                )
            )
            if work[-1] > MOST_WORK:
                break
        return work

    def affordable_parents(self, work: float) -> float:
        """The most parents up to which the levels should fit `work` and memory; infinite if all do."""
        if sum(self.unpruned_work) <= min(work, WORK_IN_MEMORY):
            return math.inf
        candidates, is_kept = int(self._candidates.max()), True
        for size, (unpruned, share) in enumerate(zip(self.unpruned_work, self._shares(), strict=False)):
            work -= unpruned * share
            if work < 0 or (share and not is_kept):
                return max(size - 1, 0)
            is_kept = share * math.comb(candidates, size) <= LEVEL_ENTRIES / len(self.limits)
        return math.inf

    def _shares(self) -> Iterator[float]:
        """By size, the share of the families that pruning leaves to score.

        Whether a family is pruned depends on its subsets alone, so a walk over some candidates shows it.
        """
        yield from [1.0] * (NEVER_PRUNED + 1)
        rng, walks = np.random.default_rng(0), []
        groups = [
            group for group in self._groups(self.children) if self._candidates[group].max() > NEVER_PRUNED
        ]
        for group in [groups[at] for at in rng.permutation(len(groups))[:SAMPLED_GROUPS]]:
            local, children = self.local_scores[group[0]], np.sort(rng.permutation(group)[:SAMPLED_CHILDREN])
            if np.isfinite(local.ceiling(children, len(self.limits))[0]).all():
                allowed = self.allowed[:, children]
                allowed[rng.permutation(np.flatnonzero(allowed.any(axis=1)))[SAMPLED_PARENTS:]] = False
                walks.append((self._walk(children, allowed), allowed.sum(axis=0).tolist()))
        share, memo, never = 1.0, Memo(), np.zeros(1, np.uint8)
        for size in range(len(self.unpruned_work)):
            scored = possible = 0
            for walk, candidates in walks:
                possible += sum(math.comb(count, size) for count in candidates)
                if not walk.finished:
                    walk.advance(memo, never, keep=True)
                    scored += walk.scored
            share = scored / possible if possible else share
            if size > NEVER_PRUNED:
                yield share

    @cached_property
    def regressions(self) -> dict[int, Form]:
        """The children to list by branch and bound, with their scores. It is empty if levels are faster.

        Children with the most related candidates take longest, and come first so that a failure shows early.
        """
        size, most = len(self.limits), int(self.limits.max(initial=0))
        few = most < size // 2 and size * math.comb(size - 1, most) < FEW_FAMILIES
        if few or self._candidates.max(initial=0) > MAX_CANDIDATES:
            return {}
        searched = [child for child in self.children if self._candidates[child]]
        forms = {local: local.form() for local in {self.local_scores[child] for child in searched}}
        suited = {local: form for local, form in forms.items() if form and suits(form)}
        own = {child: suited[local] for child in searched if (local := self.local_scores[child]) in suited}
        related = {
            child: (closeness(own[child], child) > RELATED) @ self.allowed[:, child].astype(int)
            for child in own
        }
        return {child: own[child] for child in sorted(own, key=related.__getitem__, reverse=True)}

    @cached_property
    def _others(self) -> "FamilyListing":
        """The job for the children that branch and bound does not take."""
        return replace(self, children=[child for child in self.children if child not in self.regressions])

    def _branch_and_bound(
        self, child: int, nodes: float, sets: float, stop: StopFlag, candidates: int | None = None
    ) -> tuple[Found, bool]:
        """The child's families among its closest `candidates`, within limits on `nodes` and `sets`."""
        allowed = np.flatnonzero(self.allowed[:, child])
        closest = np.argsort(-closeness(self.regressions[child], child)[allowed], kind="stable")[:candidates]
        parents = np.flatnonzero(self.required[:, child]), allowed[closest]
        limits = Limits(int(self.limits[child]), int(min(nodes, MOST_NODES)), int(sets))
        return regression_families(self.regressions[child], child, *parents, self.margin, limits, stop)

    def is_long(self) -> bool:
        """Whether a few of the `regressions` have over `LONG_LIST` families each, on average."""
        room = PROBED_CHILDREN * LONG_LIST
        for child in list(self.regressions)[:: len(self.regressions) // PROBED_CHILDREN + 1]:
            found, complete = self._branch_and_bound(child, math.inf, room, np.zeros(1, np.uint8))
            if not complete:
                return True
            room -= len(found.child)
        return False

    def _by_regression(self, work: float, memo: Memo, stop: StopFlag) -> Listed:
        """List the `regressions` by branch and bound, and the other children by levels."""
        count, failed = len(self.regressions), False
        # With slack, the caller wants the list itself. Without, it wants a proof, which must have time too.
        families = MAX_FAMILIES if self.margin > NO_SLACK else min(work / WORK_PER_FAMILY, MAX_FAMILIES)

        def search(child: int) -> Listed:
            nonlocal failed
            nodes = 0 if failed else self._nodes(child, work)
            found, complete = self._branch_and_bound(child, nodes, HARDEST_SHARE * families / count, stop)
            failed |= not complete
            return [found], complete

        searched = list(self.regressions)
        outcomes = (
            on_all_cores(search, searched, warm=False)
            if count > FEW_CHILDREN
            else [search(each) for each in searched]
        )
        if failed:  # the engines would spend the time on a part of the list, and prove nothing
            return self._smallest_families(memo)
        others, complete = self._by_levels(self._others.children, memo, stop)
        if not complete:
            return self._smallest_families(memo)
        return [each for found, _ in outcomes for each in found] + others, True

    def _groups(self, children: list[int]) -> list[list[int]]:
        """Groups of children with the same score, required parents and limit, which can share a walk."""
        groups: dict[tuple[LocalScore, bytes, int], list[int]] = {}
        for child in children:
            key = self.local_scores[child], self.required[:, child].tobytes(), self.limits[child]
            groups.setdefault(key, []).append(child)
        return list(groups.values())

    def _walk(self, children: NDArray[np.int64], allowed: Matrix) -> LevelWalk:
        required = as_sets(np.flatnonzero(self.required[:, children[0]]))
        return LevelWalk(self.local_scores[children[0]], children, required, allowed, self.margin)

    def _by_levels(self, children: list[int], memo: Memo, stop: StopFlag) -> Listed:
        """List these children's families size by size, so that a stop leaves all the small ones."""
        walks = [self._walk(np.array(group), self.allowed[:, group]) for group in self._groups(children)]
        for walk in walks:  # whatever the budget, every variable gets its smallest family
            walk.advance(memo, np.zeros_like(stop), keep=True)
        complete = True
        for size in range(1, len(self.limits)):
            due = [w for w in walks if not w.finished and w.size == size <= self.limits[w.children[0]]]
            for walk in due:
                if walk.stuck or stop[0]:
                    complete = False
                else:
                    walk.advance(memo, stop, keep=size < self.limits[walk.children[0]])
            if due and (stop[0] or sum(len(each.child) for w in walks for each in w.found) > MAX_FAMILIES):
                complete = False
                break
        return [each for walk in walks for each in walk.found], complete
