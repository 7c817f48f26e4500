"""A score given as a list of families, such as a local-score file."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.compiled import jit
from satcausal.evidence.families import Families, FamilySource

# A gain is a difference of two scores, so comparing two gains adds four rounding errors. This is their
# largest sum in a file with three decimals.
COARSEST_ROUNDING = 0.002


def selected(families: Families, chosen: NDArray[np.int64], counts: NDArray[np.int64]) -> Families:
    """The `chosen` families in that order. The first `counts[0]` belong to variable 0, and so on."""
    sizes = np.diff(families.first_parent)[chosen]
    first_parent = np.concatenate(([0], np.cumsum(sizes)))
    entries = np.repeat(families.first_parent[chosen] - first_parent[:-1], sizes) + np.arange(sizes.sum())
    first_family = np.concatenate(([0], np.cumsum(counts)))
    return Families(first_family, families.score[chosen], first_parent, families.parents[entries])


@jit
def _position(first_parent: NDArray, parents: NDArray, start: int, end: int, wanted: NDArray) -> int:
    """The family from `start` to `end` whose parents are the `wanted` ones, or -1."""
    for family in range(start, end):
        offset = first_parent[family]
        if first_parent[family + 1] - offset == len(wanted):
            matched = 0
            while matched < len(wanted) and parents[offset + matched] == wanted[matched]:
                matched += 1
            if matched == len(wanted):
                return family
    return -1


class ListedFamilies(FamilySource):
    """Only the listed parent sets are allowed."""

    notes = ("Answers hold for the listed families only: any other parent set counts as forbidden.",)

    def __init__(self, variables: Sequence[str], listed: Families) -> None:
        self.variables = tuple(variables)
        self.listed = listed

    @cached_property
    def _asymmetries(self) -> NDArray[np.float64]:
        """For each edge that improves on the empty parent set, how much its reverse's gain differs.

        Under a score-equivalent score, these differences are only rounding errors.
        """
        listed, size = self.listed, len(self.variables)
        child = np.repeat(np.arange(size), np.diff(listed.first_family))
        empty, single = (np.diff(listed.first_parent) == count for count in (0, 1))
        if empty.sum() < size:
            return np.empty(0)
        ends = zip(
            listed.parents[listed.first_parent[:-1][single]].tolist(), child[single].tolist(), strict=True
        )
        gain = dict(
            zip(ends, (listed.score[single] - listed.score[empty][child[single]]).tolist(), strict=True)
        )
        differences = [
            value - gain.get((b, a), 0) for (a, b), value in gain.items() if value > COARSEST_ROUNDING
        ]
        return np.abs(differences)

    @cached_property
    def score_equivalent(self) -> bool:  # type: ignore[override]
        return bool(len(self._asymmetries) and self._asymmetries.max() <= COARSEST_ROUNDING)

    @cached_property
    def resolution(self) -> float:  # type: ignore[override]
        """The rounding error of a graph's score, estimated from that of single edges."""
        rounding = self._asymmetries[self._asymmetries <= COARSEST_ROUNDING]
        mostly_rounding = 2 * len(rounding) > len(self._asymmetries)
        return len(self.variables) * float(rounding.max()) if mostly_rounding else 0.0

    def score(self, child: int, parents: Sequence[int]) -> float:
        listed = self.listed
        start, end = listed.first_family[child], listed.first_family[child + 1]
        wanted = np.array(sorted(parents), dtype=np.int32)
        family = _position(listed.first_parent, listed.parents, start, end, wanted)
        return -math.inf if family < 0 else float(listed.score[family])

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: NDArray[np.bool_] | None = None,
        forbidden: NDArray[np.bool_] | None = None,
        most_parents: int | None = None,
    ) -> Families:
        """Every listed family that obeys the matrices, whatever the slack: lists come already pruned."""
        listed, size = self.listed, len(self.variables)
        if not any(matrix is not None and matrix.any() for matrix in (required, forbidden)):
            return listed
        child = np.repeat(np.arange(size), np.diff(listed.first_family))
        owner = np.repeat(np.arange(len(listed)), np.diff(listed.first_parent))

        def edges_in(matrix: NDArray[np.bool_]) -> NDArray[np.int64]:
            return np.bincount(owner[matrix[listed.parents, child[owner]]], minlength=len(listed))

        obeys = np.ones(len(listed), dtype=bool)
        if forbidden is not None:
            obeys &= edges_in(forbidden) == 0
        if required is not None:
            obeys &= edges_in(required) == required.sum(axis=0)[child]
        return selected(listed, np.flatnonzero(obeys), np.bincount(child[obeys], minlength=size))
