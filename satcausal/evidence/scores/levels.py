"""Enumerate parent sets by size, for many children at once, and prune them by the score's upper bound.

A level holds all surviving sets of one size. As in the Apriori algorithm, a set is built only if all its
subsets survived. `best[set, child]` is the best score of the set or any subset. It is infinite once the set
and all its supersets are ruled out for that child.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import jit, stopped
from satcausal.evidence.counting import Sets
from satcausal.evidence.scores.local import Batch, LocalScore, Place, Scores
from satcausal.evidence.scores.memo import Memo

LEVEL_ENTRIES = 1 << 27  # limits memory to 1 GB of scores: a larger level is scored, but not kept to extend
PIECE_ENTRIES = 1 << 20  # families scored at a time: 8 MB of scores


class Found(NamedTuple):
    """Scored families, in no particular order."""

    child: NDArray[np.int64]
    score: Scores
    size: NDArray[np.int64]
    parents: NDArray[np.int32]  # of one family after another, each ascending


class Level(NamedTuple):
    """Parent sets of one size. Each field has a row for each set."""

    sets: Sets  # in lexicographic order
    subsets: NDArray[np.int32]  # [set, j]: where the set without its j-th member is in the level below
    best: Scores
    entropy: Scores
    excess: Scores  # the least `LocalScore.excess` of the set and its subsets

    @classmethod
    def empty(cls, count: int, size: int, children: int) -> "Level":
        sets, subsets = np.empty((2, count, size), np.int32)
        return cls(sets, subsets, np.empty((count, children)), np.zeros(count), np.empty(count))

    def part(self, chosen: slice | NDArray[np.bool_]) -> "Level":
        return Level._make(np.asarray(field)[chosen] for field in self)


class Piece(NamedTuple):
    level: Level
    batch: Batch


@jit
def _extend(
    below: Level, supersets: NDArray, blocked: Scores, stems: NDArray, level: Level, stop: StopFlag
) -> tuple[int, int]:
    """Fill `level` by adding a later column to each of the `stems`, which are sets of `below`.

    Stops when `level` is full. Returns the number of stems used and the number of sets made.
    """
    (old_sets, old_subsets, old_best, _, old_excess), (sets, subsets, best, _, excess) = below, level
    size, made = old_sets.shape[1], 0
    for done in range(len(stems)):
        if made + len(blocked) > len(sets) or stopped(stop):
            return done, made
        stem = stems[done]
        for new in range(old_sets[stem, size - 1] + 1 if size else 0, len(blocked)):
            alive = 1
            for j in range(size):
                sets[made, j], subsets[made, j] = old_sets[stem, j], supersets[old_subsets[stem, j], new]
                alive &= subsets[made, j] >= 0
            if not alive:
                continue
            sets[made, size], subsets[made, size], excess[made] = new, stem, np.inf
            for at in range(best.shape[1]):
                best[made, at] = blocked[new, at]
            for j in range(size + 1):
                subset = np.uint64(subsets[made, j])
                excess[made] = min(excess[made], old_excess[subset])
                for at in range(best.shape[1]):
                    best[made, at] = max(best[made, at], old_best[subset, at])
            alive = 0
            for at in range(best.shape[1]):
                alive += best[made, at] < np.inf
            made += alive > 0
    return len(stems), made


@jit
def _apply_bounds(level: Level, load: Scores, top: Scores, weight: Scores, margin: float) -> NDArray:
    """Rule out in `best` the families whose upper bound is `margin` below a subset's score.

    Returns, per set, whether it survives for any child.
    """
    best, survives = level.best, np.empty(len(load), np.bool_)
    for index in range(len(load)):
        own, excess, count = load[index], level.excess[index], 0
        for at in range(len(top)):
            room = (top[at] - own * weight[at] > best[index, at] - margin) & (own * weight[at] < excess)
            best[index, at], count = best[index, at] if room else np.inf, count + room
        survives[index] = count > 0
    return survives


@jit
def _update_best(best: Scores, scores: Scores, margin: float) -> NDArray:
    """Raise `best` to the scores. Return which families came within `margin` of their best subset."""
    kept = np.empty(best.shape, np.bool_)
    for index in range(len(best)):
        for at in range(best.shape[1]):
            kept[index, at] = scores[index, at] > best[index, at] - margin
            best[index, at] = max(best[index, at], scores[index, at])
    return kept


class LevelWalk:
    """Lists the families of children that share a score and their `required` parents, one size at a time."""

    def __init__(
        self,
        local: LocalScore,
        children: NDArray[np.int64],
        required: Sets,
        allowed: NDArray[np.bool_],
        margin: float,
    ) -> None:
        self.local, self.children, self.required, self.margin = local, children, required, margin
        self.size = len(required)  # of the next parent sets
        self.finished = False
        self.found: list[Found] = []
        self._blocked = np.ascontiguousarray(np.where(allowed, -np.inf, np.inf))
        self._candidates = int(np.count_nonzero(allowed.any(axis=1)))
        self._below: Level | None = None  # the last level, if it was kept
        self._supersets = np.empty((0, 0), np.int32)  # [subset, v]: where that set with v is in it, or -1
        self.scored = 0  # families in the last level

    @property
    def stuck(self) -> bool:
        """Whether more sets are left to score, with no level to build them on."""
        return not self.finished and self._below is None and self.size > len(self.required)

    def _extensions(self) -> NDArray[np.int64]:
        """For each set of the last level, the number of columns after its last member."""
        assert self._below is not None
        sets, columns = self._below.sets, len(self._blocked)
        return columns - 1 - sets[:, -1].astype(np.int64) if sets.size else np.array([columns])

    def _pieces(self, stop: StopFlag) -> Iterator[Piece]:
        """The next level, not yet scored."""
        below, width = self._below, len(self.children)
        if below is None:
            level = Level.empty(1, 0, width)
            level.best[:], level.excess[:] = -np.inf, np.inf
            yield self._piece(level, stop)
            return
        stems = np.arange(len(below.sets))
        room = min(int(self._extensions().sum()), PIECE_ENTRIES // width) + len(self._blocked)
        while len(stems) and not stop[0]:
            level = Level.empty(room, below.sets.shape[1] + 1, width)
            done, made = _extend(below, self._supersets, self._blocked, stems, level, stop)
            yield self._piece(level.part(slice(made)), stop)
            stems = stems[done:]

    def _prune(self, level: Level, load: Scores) -> NDArray[np.bool_]:
        return _apply_bounds(level, load, *self.local.ceiling(self.children, self.size), self.margin)

    def _piece(self, level: Level, stop: StopFlag) -> Piece:
        """The level's sets that survive pruning, and the batch that scores them."""
        sets = level.sets
        if len(self.required):
            sets = np.hstack([np.tile(self.required, (len(sets), 1)), sets])
        load = self.local.load(sets)
        survives = self._prune(level, load)
        if not survives.all():
            level, sets, load = level.part(survives), sets[survives], load[survives]
        batch = Batch(sets, self.children, level.best < np.inf, load, stop, level.entropy)
        return Piece(level, batch)

    @property
    def _most_sets(self) -> int:
        """The largest level that `LEVEL_ENTRIES` lets us keep."""
        return LEVEL_ENTRIES // max(len(self._blocked), 2 * (self.size - len(self.required)))

    def advance(self, memo: Memo, stop: StopFlag, *, keep: bool) -> None:
        """Score the next level, and `keep` it as the base of the one after if it is not too large."""
        below = self._below
        supersets = np.full((len(below.sets) if below else 0, len(self._blocked)), -1, np.int32)
        room = min(int(self._extensions().sum()), self._most_sets) if below else 1
        whole = Level.empty(room if keep else 0, self.size - len(self.required), len(self.children))
        made, self.scored, survives, carried = 0, 0, False, dict[LocalScore, object]()
        memo.open((id(self.local), self.children.tobytes(), self.required.tobytes(), self.size))
        for level, batch in self._pieces(stop):
            first, made = made, made + len(level.sets)
            if first == made:
                continue
            if below:
                supersets[level.subsets, level.sets] = np.arange(first, made)[:, None]
                batch = batch._replace(place=Place(first, level.subsets[:, -1].copy(), supersets, carried))
            scores = memo.scores(self.local, batch)
            if stop[0]:
                return
            survives |= self._record(level, batch, scores)
            self.scored += int(np.count_nonzero(batch.wanted))
            if made <= len(whole.sets):
                for kept, new in zip(whole.part(slice(first, made)), level, strict=True):
                    np.copyto(np.asarray(kept), np.asarray(new))
        if stop[0]:
            return
        memo.close()
        self._below = whole.part(slice(made)) if made <= len(whole.sets) else None
        self._supersets, self.size = supersets, self.size + 1
        self.finished = not survives or self.size > len(self.required) + self._candidates

    def _record(self, level: Level, batch: Batch, scores: Scores) -> bool:
        """Add the undominated families to `found`. Return whether any superset could still be one."""
        index, at = np.divmod(
            np.flatnonzero(_update_best(level.best, scores, self.margin)), len(self.children)
        )
        parents = np.sort(batch.sets[index], axis=1).ravel()
        self.found.append(Found(self.children[at], scores[index, at], np.full(len(at), self.size), parents))
        if self._below and level.entropy.any():
            rises = level.entropy[:, None] - self._below.entropy[level.subsets] + self.margin
            np.minimum(level.excess, self.local.excess(level.sets, rises), out=level.excess)
        return bool(self._prune(level, batch.load).any())
