"""The fixed bonuses for interactions that a saved result may hold. Only the loader makes this score."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from satcausal.evidence.counting import Sets
from satcausal.evidence.scores.local import Batch, LocalScore, Scores


class SavedInteractions(LocalScore):
    """Another score, plus a triple's gain where one of its variables has the other two as parents."""

    def __init__(self, inner: LocalScore, triples: Sequence[tuple[tuple[int, int, int], float]]) -> None:
        self.inner, self.triples = inner, triples

    def scores(self, batch: Batch) -> Scores:
        scores = self.inner.scores(batch)
        for members, gain in self.triples:
            has_two = np.isin(batch.sets, members).sum(axis=1) == 2
            scores[np.ix_(has_two, np.isin(batch.children, members))] += gain
        return scores

    def work(self, parents: int) -> float:
        return self.inner.work(parents)

    def load(self, sets: Sets) -> Scores:
        return self.inner.load(sets)

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        top, weight = self.inner.ceiling(children, parents)
        return top + sum(gain * np.isin(children, members) for members, gain in self.triples), weight

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        """In a DAG, at most one variable of a triple has the other two as parents."""
        return self.inner.total_ceiling(children) + sum(gain for _, gain in self.triples)
