"""A cache of the scores from earlier listings, so that a listing with more slack computes only new ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.evidence.counting import Sets
from satcausal.evidence.scores.local import Batch, LocalScore, Scores

MEMO_ENTRIES = 1 << 23  # limits memory to 64 MB of scores
WORK_PER_LOOKUP = 30.0  # in nanoseconds; a score that is cheaper to compute is not cached


class _Scored(NamedTuple):
    sets: Sets
    scores: Scores
    known: NDArray[np.bool_]
    load: Scores
    entropy: Scores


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
    """Scores by level. Call `open`, then `scores` for each batch of the level in order, then `close`."""

    def __init__(self) -> None:
        self._levels: dict[object, _Scored] = {}
        self.open(None)

    def open(self, key: object) -> None:
        self._key, self._batches, self._grew = key, list[_Scored](), False
        self._room = MEMO_ENTRIES - sum(each.scores.size for at, each in self._levels.items() if at != key)

    def scores(self, local: LocalScore, batch: Batch) -> Scores:
        """`local.scores(batch)`, computing only the families that the cache lacks."""
        if local.work(batch.sets.shape[1]) <= WORK_PER_LOOKUP:
            return local.scores(batch)
        assert batch.entropy is not None
        if (old := self._levels.get(self._key)) is None:
            scores, known, self._grew = local.scores(batch), batch.wanted, True
        else:
            at = _positions(batch.sets, old.sets)
            scores, known = old.scores[at], old.known[at] & (at >= 0)[:, None]
            missing = batch.wanted & ~known
            if missing.any():
                np.copyto(scores, local.scores(batch._replace(wanted=missing)), where=missing)
                self._grew = True
            np.maximum(batch.load, old.load[at], out=batch.load, where=at >= 0)
            np.copyto(batch.entropy, old.entropy[at], where=at >= 0)
            known |= missing
        self._room -= scores.size
        self._batches.append(_Scored(batch.sets.copy(), scores, known, batch.load, batch.entropy))
        if self._room < 0:
            self._batches.clear()
        return scores

    def close(self) -> None:
        if self._grew and self._batches:
            self._levels[self._key] = _Scored(*map(np.concatenate, zip(*self._batches, strict=True)))
        self._batches = []
