"""Local scores of a table as a source of pruned families."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from satcausal.budget import Budget
from satcausal.errors import require_count
from satcausal.evidence.counting import as_sets
from satcausal.evidence.families import Families, FamilySource
from satcausal.evidence.listed import selected
from satcausal.evidence.scores.levels import Found
from satcausal.evidence.scores.listing import FamilyListing
from satcausal.evidence.scores.local import Batch, Flat, LocalScore, Scores
from satcausal.evidence.scores.memo import Memo
from satcausal.evidence.scores.scorers import FamilyScorer
from satcausal.evidence.scores.stored import are_small_matrices, scores_content
from satcausal.graphs.graph import Matrix

WORK_PER_SECOND = 1e9  # work is in nanoseconds: a list forecast to outlast the time limit is not begun
LEAST_WORK = 2e8  # this much is always tried, since a forecast would save nothing
ROUNDING = 1e-9  # scores that differ by less count as tied


class TableScores(FamilySource):
    """One local score for each variable. `impossible` marks the edges that the score itself rules out."""

    def __init__(
        self,
        variables: Sequence[str],
        local_scores: Sequence[LocalScore],
        impossible: Matrix,
        max_parents: int | None = None,
        *,
        notes: Sequence[str] = (),
        score_equivalent: bool = False,
        breaks_ties: bool = False,
        targets: tuple[frozenset[int], ...] = (),
    ) -> None:
        self.variables, self.local_scores, self.notes = tuple(variables), local_scores, tuple(notes)
        self.score_equivalent, self.breaks_ties, self.targets = score_equivalent, breaks_ties, targets
        self.impossible = impossible | np.eye(len(variables), dtype=bool)
        self.limits = np.full(len(variables), len(variables) - 1)
        self._memo = Memo()
        if max_parents is not None:
            require_count("max_parents", max_parents)
            self.limits[:] = min(max_parents, len(variables) - 1)
            self.notes += (f"At most {_parents(max_parents)} a variable, as asked.",)

    def score(self, child: int, parents: Sequence[int]) -> float:
        return float(self.scores(child, [list(parents)])[0])

    def scores(self, child: int, parent_sets: ArrayLike) -> Scores:
        """`score` for the rows of a matrix: parent sets of one size. Shared leading parents save work."""
        sets, local = as_sets(parent_sets), self.local_scores[child]
        wanted = ~self.impossible[sets, child].any(axis=1) & (sets.shape[1] <= self.limits[child])
        scores = np.full(len(sets), -np.inf)
        if wanted.any():
            scores[wanted] = local.scores(Batch.of(sets[wanted], [child]))[:, 0]
        return scores

    def scorer(
        self,
        forbidden: Matrix | None = None,
        most_parents: ArrayLike | None = None,
        link_costs: Scores | None = None,
    ) -> FamilyScorer:
        """The score for compiled code (see `kernels.scorer`), with further bans, limits and costs."""
        allowed = ~self.impossible if forbidden is None else ~(self.impossible | forbidden)
        limits = self.limits if most_parents is None else np.minimum(self.limits, most_parents)
        return FamilyScorer(self.local_scores, allowed, limits, link_costs)

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: Matrix | None = None,
        forbidden: Matrix | None = None,
        most_parents: int | None = None,
    ) -> Families:
        listing, work = self.listing(slack, required, forbidden, most_parents), affordable_work(budget)
        found, complete = budget.run(lambda stop: listing.run(work, self._memo, stop))
        return compressed(found, len(self.variables), None if complete else self.ceilings())

    def listing(
        self, slack: float, required: Matrix | None, forbidden: Matrix | None, most_parents: int | None
    ) -> FamilyListing:
        """The listing that `families` runs. It can also forecast its work."""
        limits = self.limits if most_parents is None else np.minimum(self.limits, most_parents)
        needed = np.zeros_like(self.impossible) if required is None else required
        ruled_out = self.impossible if forbidden is None else self.impossible | forbidden
        possible = ~(needed & ruled_out).any(axis=0) & (needed.sum(axis=0) <= limits)
        margin = slack + ROUNDING if slack > 0 else -ROUNDING
        children = np.flatnonzero(possible).tolist()
        return FamilyListing(self.local_scores, children, needed, ~(ruled_out | needed), limits, margin)

    def on_demand(self) -> "TableScores":
        return self

    @property
    def is_small_matrix(self) -> bool:
        return are_small_matrices(self.local_scores)

    def stored(self) -> dict[str, Any]:
        if not self.is_small_matrix:
            return super().stored()
        uncaused = self.impossible.all(axis=0)
        banned = self.impossible & ~uncaused & ~np.eye(len(self.variables), dtype=np.bool_)
        return (
            self.stored_traits()
            | {"max_parents": self.limits.tolist(), "uncaused": np.flatnonzero(uncaused).tolist()}
            | {"impossible": np.flatnonzero(banned).tolist()}
            | scores_content(self.local_scores)
        )

    def total_ceiling(self) -> float:
        """An upper bound on the score of any DAG. It is infinite unless the variables share one score."""
        linked = np.flatnonzero(~(self.impossible.all(axis=0) & self.impossible.all(axis=1)))
        first, *others = {self.local_scores[child] for child in linked.tolist()} or {Flat()}
        alone = sum(self.score(child, []) for child in set(range(len(self.variables))) - set(linked))
        return math.inf if others else first.total_ceiling(linked) + alone

    def ceilings(self) -> Scores:
        """Per variable, an upper bound on the score of any family that has a parent."""
        tops = [local.ceiling(np.array([child]), 0)[0][0] for child, local in enumerate(self.local_scores)]
        return np.where(self.impossible.all(axis=0), -np.inf, tops)


def _parents(count: int) -> str:
    return f"{count} parent{'' if count == 1 else 's'}"


def affordable_work(budget: Budget) -> float:
    return max(WORK_PER_SECOND * (budget.time_limit or math.inf), LEAST_WORK)


def compressed(found: list[Found], variables: int, unscored: Scores | None) -> Families:
    """The found families as `Families`: grouped by child, and best first."""
    none = Found(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int32))
    child, score, size, parents = (np.concatenate(column) for column in zip(none, *found, strict=True))
    counts = np.bincount(child, minlength=variables)
    # Several times faster than lexsort: a radix sort by child, then short sorts that fit the cache.
    by_child = np.argsort(child.astype(np.min_scalar_type(variables)), kind="stable")
    groups = np.split(by_child, np.cumsum(counts))
    order = np.concatenate([own[np.argsort(-score[own], kind="stable")] for own in groups])
    families = Families(np.append(0, np.cumsum(counts)), score, np.append(0, np.cumsum(size)), parents)
    in_order = (np.diff(order) == 1).all()
    return replace(families if in_order else selected(families, order, counts), unscored=unscored)
