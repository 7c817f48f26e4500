"""Enumerate parent sets by size, for many children at once, as far as the score's ceiling allows.

`best[set, child]` is the best score of the set or any subset. It is infinite once the set and all its
supersets are ruled out for that child.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.compiled import jit, stopped
from satcausal.evidence.counting import Sets
from satcausal.evidence.scores.local import Batch, LocalScore, Scores

LEVEL_ENTRIES = 1 << 27  # a larger level is scored in pieces, and nothing can be built on it
MEMO_ENTRIES = 1 << 25
WORK_PER_ENTRY = 40.0
WORK_PER_KEPT = 2500.0  # what a family that survives costs the engines


class Found(NamedTuple):
    """Families in no order."""

    child: NDArray[np.int64]
    score: Scores
    size: NDArray[np.int64]
    parents: NDArray[np.int32]  # of one family after another, each ascending


class Level(NamedTuple):
    sets: Sets  # in lexicographic order
    subsets: NDArray[np.int32]  # [set, j]: where the set without its j-th member is in the level below
    best: Scores
    supersets: NDArray[np.int32]  # [set of the level below, v]: where that set with v is here, or -1


class Piece(NamedTuple):
    level: Level
    batch: Batch
    whole: bool  # whether it is all of its level


@jit
def _extend(below: Level, blocked: Scores, start: int, level: Level, stop: StopFlag) -> tuple[int, int]:
    """Fill `level` from the sets of `below`, from `start` on. Return where it got to, and the sets made."""
    (old_sets, old_subsets, old_best, old_supersets), (sets, subsets, best, supersets) = below, level
    size, made = old_sets.shape[1], 0
    for stem in range(start, len(old_sets)):
        if made + len(blocked) > len(sets) or stopped(stop):
            return stem, made
        for new in range(old_sets[stem, size - 1] + 1 if size else 0, len(blocked)):
            alive = 1
            for j in range(size):
                sets[made, j], subsets[made, j] = old_sets[stem, j], old_supersets[old_subsets[stem, j], new]
                alive &= subsets[made, j] >= 0
            if not alive:
                continue
            sets[made, size], subsets[made, size] = new, stem
            for at in range(best.shape[1]):
                best[made, at] = blocked[new, at]
            for j in range(size + 1):
                subset = np.uint64(subsets[made, j])
                for at in range(best.shape[1]):
                    best[made, at] = max(best[made, at], old_best[subset, at])
            alive = 0
            for at in range(best.shape[1]):
                alive += best[made, at] < np.inf
            if alive:
                for j in range(size + 1):
                    supersets[subsets[made, j], sets[made, j]] = made
                made += 1
    return len(old_sets), made


@jit
def _hopeful(best: Scores, load: Scores, top: Scores, weight: Scores, margin: float) -> NDArray:
    """Where the ceiling leaves room to come within `margin` of `best`. The rest is ruled out in `best`."""
    hopeful = np.empty(best.shape, np.bool_)
    for index in range(len(best)):
        for at in range(len(top)):
            room = top[at] - load[index] * weight[at] > best[index, at] - margin
            hopeful[index, at], best[index, at] = room, best[index, at] if room else np.inf
    return hopeful


@jit
def _settle(best: Scores, scores: Scores, margin: float) -> NDArray:
    """Which families come within `margin` of their best subset. `best` takes in the scores."""
    kept = np.empty(best.shape, np.bool_)
    for index in range(len(best)):
        for at in range(best.shape[1]):
            kept[index, at] = scores[index, at] > best[index, at] - margin
            best[index, at] = max(best[index, at], scores[index, at])
    return kept


@jit
def _positions(sets: Sets, among: Sets) -> NDArray:
    """Where each set is `among` others, or -1. Both are in lexicographic order."""
    positions, other = np.empty(len(sets), np.int64), 0
    for index in range(len(sets)):
        order = -1
        while order < 0 and other < len(among):
            order = 0
            for j in range(sets.shape[1]):
                order = order if order else among[other, j] - sets[index, j]
            other += order < 0
        positions[index] = other if order == 0 else -1
    return positions


class Memo:
    """The scores of earlier walks, so that a walk with more slack counts only what is new."""

    def __init__(self) -> None:
        self._entries: dict[object, tuple[Sets, Scores, NDArray[np.bool_], Scores]] = {}

    def scores(self, key: object, local: LocalScore, batch: Batch) -> Scores:
        if key not in self._entries:
            scores, known = local.scores(batch), batch.wanted
        else:
            old_sets, scores, known, load = self._entries[key]
            at = _positions(batch.sets, old_sets)
            scores, known = scores[at], known[at] & (at >= 0)[:, None]
            missing = batch.wanted & ~known
            needed = missing.any()
            if needed:
                np.copyto(scores, local.scores(batch._replace(wanted=missing)), where=missing)
            np.maximum(batch.load, load[at], out=batch.load, where=at >= 0)
            if not needed:
                return scores
            known |= missing
        held = sum(entry[1].size for other, entry in self._entries.items() if other != key)
        if held + scores.size <= MEMO_ENTRIES and not batch.stop[0]:
            self._entries[key] = batch.sets, scores, known, batch.load
        return scores


class Walk:
    """The families of children with one score and the same `required` parents, plus any `allowed` ones."""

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
        self._level: Level | None = None
        self._planned: Piece | None = None
        self._kept_share = self._hopeful_share = 0.0

    def _pieces(self, entries: int, stop: StopFlag) -> Iterator[Piece]:
        """The next level, not yet scored."""
        below, columns, start = self._level, len(self._blocked), 0
        if below is None:
            none = np.empty((1, 0), np.int32)
            yield self._piece(Level(none, none, np.full((1, len(self.children)), -np.inf), none), True, stop)
            return
        size = below.sets.shape[1] + 1
        possible = int((columns - 1 - below.sets[:, -1].astype(int)).sum()) if size > 1 else columns
        room = min(possible, entries // len(self.children), LEVEL_ENTRIES // max(columns, 2 * size)) + columns
        while start < len(below.sets) and not stop[0]:
            sets, subsets = np.empty((2, room, size), np.int32)
            supersets = np.full((len(below.sets), columns), -1, np.int32)
            level = Level(sets, subsets, np.empty((room, len(self.children))), supersets)
            end, made = _extend(below, self._blocked, start, level, stop)
            level = Level(sets[:made], subsets[:made], level.best[:made], supersets)
            yield self._piece(level, start == 0 and end == len(below.sets), stop)
            start = end

    def _piece(self, level: Level, whole: bool, stop: StopFlag) -> Piece:
        sets = level.sets
        if len(self.required):
            sets = np.hstack([np.tile(self.required, (len(sets), 1)), sets])
        load = self.local.load(sets)
        wanted = _hopeful(level.best, load, *self.local.ceiling(self.children, self.size), self.margin)
        batch = Batch(sets, self.children, wanted, load, stop)
        if level.sets.size:
            batch = batch._replace(stems=level.subsets[:, -1].copy(), siblings=level.supersets)
        return Piece(level, batch, whole)

    def plan(self, affordable: float, stop: StopFlag) -> float:
        """The effort of scoring the next level and solving with what it adds; infinite if too large."""
        entries = min(max(affordable, 0.0) / (WORK_PER_ENTRY + self.local.work(self.size) / 4), LEVEL_ENTRIES)
        assert self._level is not None
        columns, (sets, size) = len(self._blocked), self._level.sets.shape
        likely_sets = math.comb(columns, size + 1) * (sets / math.comb(columns, size)) ** (size + 1)
        if likely_sets * len(self.children) * self._hopeful_share ** (size + 1) > 2 * entries + columns**2:
            return np.inf
        piece = self._planned = next(self._pieces(int(entries), stop), None)
        if piece is None or not piece.whole:
            self._planned = None
            return np.inf
        each = self.local.work(self.size) + self._kept_share * WORK_PER_KEPT
        return piece.batch.wanted.size * WORK_PER_ENTRY + int(np.count_nonzero(piece.batch.wanted)) * each

    def advance(self, memo: Memo, stop: StopFlag) -> bool:
        """Score the next level. Return whether it could be kept as the base of the one after."""
        size, planned, self._planned = self.size, self._planned, None
        for piece in [planned] if planned else self._pieces(LEVEL_ENTRIES, stop):
            self._score(piece, memo)
        return self.finished or self.size > size

    def _score(self, piece: Piece, memo: Memo) -> None:
        level, batch, whole = piece
        wanted = np.count_nonzero(batch.wanted)
        if not wanted:
            self.finished = whole
            return
        key = id(self.local), self.children.tobytes(), self.required.tobytes(), self.size
        scores = memo.scores(key, self.local, batch) if whole else self.local.scores(batch)
        if batch.stop[0]:
            return
        index, at = np.divmod(np.flatnonzero(_settle(level.best, scores, self.margin)), len(self.children))
        parents = np.sort(batch.sets[index], axis=1).ravel()
        self.found.append(Found(self.children[at], scores[index, at], np.full(len(at), self.size), parents))
        if whole:
            hopeful = _hopeful(
                level.best, batch.load, *self.local.ceiling(self.children, self.size), self.margin
            )
            share, self._hopeful_share = len(index) / wanted, float(hopeful.any(axis=1).mean())
            # The share that survives tends to keep falling at the same rate.
            self._kept_share = share * min(1.0, share / self._kept_share) if self._kept_share else share
            self._level, self.size, self.finished = level, self.size + 1, not hopeful.any()
