"""Part of a table's families, for finding good graphs where there are too many to list."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from satcausal.budget import Budget
from satcausal.evidence.families import Families, FamilySource
from satcausal.evidence.scores.levels import Found
from satcausal.evidence.scores.source import TableScores, compressed
from satcausal.graphs.graph import Matrix


class ShortList(FamilySource):
    """The families of up to `limit` parents, plus some larger `extra` ones, given as (child, parents).

    An optimum over these is proven only against the DAGs within the limit.
    """

    def __init__(
        self, source: TableScores, limit: int, extra: Collection[tuple[int, tuple[int, ...]]]
    ) -> None:
        self.source, self.limit, self.variables = source, limit, source.variables
        self.extra = sorted(family for family in extra if len(family[1]) > limit)

    def score(self, child: int, parents: Sequence[int]) -> float:
        return self.source.score(child, parents)

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: Matrix | None = None,
        forbidden: Matrix | None = None,
        most_parents: int | None = None,
    ) -> Families:
        """The extra families must obey the matrices already."""
        limit = self.limit if most_parents is None else min(self.limit, most_parents)
        small = self.source.families(
            budget, slack=slack, required=required, forbidden=forbidden, most_parents=limit
        )
        children = np.repeat(np.arange(len(self.variables)), np.diff(small.first_family))
        extra = Found(
            np.array([child for child, _ in self.extra], np.int64),
            np.array([self.score(*family) for family in self.extra]),
            np.array([len(parents) for _, parents in self.extra], np.int64),
            np.fromiter(chain.from_iterable(parents for _, parents in self.extra), np.int32),
        )
        listed = Found(children, small.score, np.diff(small.first_parent), small.parents)
        return compressed([listed, extra], len(self.variables), small.unscored)
