"""The families that a saved result or a side file holds."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.compiled import jit
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.evidence.families import Families
from satcausal.evidence.listed import ListedFamilies, selected

MOST_RIVALS = 2000  # possible subsets to compare with, per variable. The limit only keeps more families.


@jit
def _mark_kept(first: NDArray, score: NDArray, masks: NDArray, slack: float, kept: NDArray) -> None:
    """Families are sorted by falling score, so the first undominated subset of one is its best subset."""
    rivals = np.empty(MOST_RIVALS, dtype=np.int64)
    for child in range(len(first) - 1):
        count = 0
        for family in range(first[child], first[child + 1]):
            beaten = False
            for at in range(count):
                outside = 0
                for word in range(len(masks)):
                    outside |= masks[word, rivals[at]] & ~masks[word, family]
                if not outside:
                    beaten, kept[family] = True, score[rivals[at]] - score[family] <= slack
                    break
            if not beaten and count < MOST_RIVALS:
                rivals[count], count = family, count + 1


class StoredFamilies(ListedFamilies):
    """Part of a score. A graph with a family that is not listed is over `margin` worse than the optimum."""

    def families(self, budget: Budget, *, slack: float = 0.0, **matrices: Any) -> Families:
        """Unlike a score file, the list holds dominated families, which most solves do not need."""
        listed = super().families(budget, **matrices)
        if slack == math.inf:
            return listed
        program, kept = FamilyProgram.of(listed), np.ones(len(listed), dtype=bool)
        _mark_kept(listed.first_family, listed.score, program.parents, float(slack), kept)
        counts = np.bincount(program.child[kept], minlength=program.size)
        return selected(listed, np.flatnonzero(kept), counts)

    def stored(self) -> dict[str, Any]:
        listed = self.listed
        return self.stored_traits() | {
            "margin": self.margin if self.margin < math.inf else "inf",
            "resolution": self.resolution,
            "families": {
                "counts": np.diff(listed.first_family).tolist(),
                "scores": listed.score.tolist(),
                "sizes": np.diff(listed.first_parent).tolist(),
                "parents": listed.parents.tolist(),
            },
        }
