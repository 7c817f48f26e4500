"""The score of a family, and its change when a parent is added or removed."""

import math

import numpy as np

from satcausal.budget import Budget
from satcausal.evidence.kernels.scorer import addition_gains, family_score
from satcausal.evidence.scores.local import Scores
from satcausal.evidence.scores.source import TableScores
from satcausal.graphs.bitsets import members
from satcausal.graphs.graph import Matrix

LEAST_GAIN = 1e-7  # a smaller change in score is rounding error


class Gains:
    """Cached local scores. Parent sets are bit sets, and `allowed[v, child]` marks the edges to consider."""

    def __init__(self, source: TableScores, allowed: Matrix, max_parents: int | None, budget: Budget) -> None:
        self.budget = budget
        self.source, self.size = source, len(source.variables)
        self.allowed = allowed & ~source.impossible
        self._backing = source.scorer(~allowed, max_parents)
        self._scorer = self._backing.compiled()
        self._scores: dict[tuple[int, int], float] = {}
        self._additions: dict[tuple[int, int], Scores] = {}

    def score(self, child: int, parents: int) -> float:
        if (child, parents) not in self._scores:
            listed = np.fromiter(members(parents), np.int32)
            self._scores[child, parents] = family_score(self._scorer, child, listed)
            self._backing.check()
        return self._scores[child, parents]

    def total(self, dag: list[int]) -> float:
        return math.fsum(self.score(child, parents) for child, parents in enumerate(dag))

    def additions(self, child: int, parents: int) -> Scores:
        """Per variable, the gain from making it one more parent; minus infinity where it cannot be one."""
        if (child, parents) not in self._additions:
            gains = np.full(self.size, -np.inf)
            if self.score(child, parents) > -math.inf and not self.budget.expired:
                addition_gains(self._scorer, child, np.fromiter(members(parents), np.int32), -math.inf, gains)
                self._backing.check()
            self._additions[child, parents] = gains
        return self._additions[child, parents]

    def removal(self, child: int, parents: int, parent: int) -> float:
        fewer = parents & ~(1 << parent)
        return self.score(child, fewer) - self.score(child, parents)
