"""Scored parent sets: the evidence of the score-based methods. Scores are natural logs; higher is better."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.evidence.base import EdgeLimits, Equivalence, Evidence, Reasons
from satcausal.graphs.graph import Graph

# The attributes that describe a score, apart from its values. `take_traits` copies them.
TRAITS = (
    "notes",
    "in_nats",
    "resolution",
    "detectable",
    "misfit",
    "isolated",
    "targets",
    "score_equivalent",
    "breaks_ties",
    "uses_shape",
    "edge_log_odds",
    "arrow_margin",
    "clipped",
)


@dataclass(frozen=True, eq=False)
class Families:
    """Scored parent sets, in compressed sparse row form.

    A family is a variable with one set of parents. Each variable's families are consecutive, best first.
    """

    first_family: NDArray[np.int64]  # per variable, and one past the end
    score: NDArray[np.float64]
    first_parent: NDArray[np.int64]  # per family, and one past the end
    parents: NDArray[np.int32]  # ascending within a family
    # Per variable, an upper bound on the families that were not scored; None if the list is complete.
    unscored: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.score)

    def parents_of(self, family: int) -> NDArray[np.int32]:
        return self.parents[self.first_parent[family] : self.first_parent[family + 1]]


class FamilySource(Evidence):
    """A decomposable score over DAGs: computed from a table, or listed in a file."""

    kind: ClassVar[str] = "families"
    maximised: ClassVar[bool] = True
    in_nats: bool = True
    threshold: float = math.log(10)  # a Bayes factor of 10, which is "strong" on Jeffreys's scale

    # Whether the score holds no evidence between DAGs that are Markov equivalent, given the `targets`.
    # Their scores may still differ, as an artefact (K2, fNML) or through nonlinear terms.
    score_equivalent: bool = False
    targets: tuple[frozenset[int], ...] = ()  # per environment, the variables intervened on

    @abstractmethod
    def score(self, child: int, parents: Sequence[int]) -> float:
        """One family's score, computed afresh; minus infinity if it is not allowed."""

    @abstractmethod
    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: NDArray[np.bool_] | None = None,
        forbidden: NDArray[np.bool_] | None = None,
        most_parents: int | None = None,
    ) -> Families:
        """Every family that obeys the edge matrices, unless a subset that does is over `slack` better.

        A graph with any other family is more than `slack` worse than the best DAG that obeys the matrices.
        Families with over `most_parents` may be left out.
        """

    def on_demand(self) -> Any:
        """The score as `TableScores`, which can score any family on request; None for a fixed list."""
        return None

    def total_ceiling(self) -> float:
        """An upper bound on the score of any DAG."""
        return math.inf

    def cost(self, graph: Graph, separation: str = "sigma") -> float:
        directed = graph.reordered(self.variables).directed
        return -math.fsum(
            self.score(child, np.flatnonzero(edges).tolist()) for child, edges in enumerate(directed.T)
        )

    @property
    def is_small_matrix(self) -> bool:
        """Whether `stored` can hold the whole score as small matrices, so that no family need be listed."""
        return False

    def stored_traits(self) -> dict[str, Any]:
        """The fields that every stored form of a score has."""
        return {
            "score_equivalent": bool(self.score_equivalent),
            "breaks_ties": bool(self.breaks_ties),
            "isolated": self.isolated,
            "targets": [sorted(map(int, each)) for each in self.targets],
        }

    def take_traits(self, source: "FamilySource") -> None:
        """Copy the source's `TRAITS`, so that this object can stand in for it."""
        for name in TRAITS:
            setattr(self, name, getattr(source, name))

    def edge_limits(self, model: str) -> EdgeLimits:
        """No limits are needed, because a family that is not allowed scores minus infinity."""
        return EdgeLimits.of_model(model, len(self.variables))

    def equivalence(self, model: str) -> Equivalence:
        targets = tuple(frozenset(self.variables[at] for at in acted_on) for acted_on in self.targets)
        return Equivalence(has_classes=True, classes_tie=self.score_equivalent, targets=targets)

    def prefers_direction(self, a: int, b: int, shared_parents: Sequence[int]) -> float:
        if self.uses_shape:
            return super().prefers_direction(a, b, shared_parents)
        is_clipped = self.variables[a] in self.clipped or self.variables[b] in self.clipped
        if self.score_equivalent or self.breaks_ties or is_clipped:
            return 0.0
        forward, backward = (
            self.score(first, shared_parents) + self.score(second, sorted([*shared_parents, first]))
            for first, second in ((a, b), (b, a))
        )
        if forward == backward or (self.margin < math.inf and min(forward, backward) == -math.inf):
            return 0.0  # both may be unlisted, and a family omitted from a stored list is not ruled out
        return forward - backward if abs(forward - backward) > self.arrow_margin else 0.0

    def differences(self, graph_for: Graph, graph_against: Graph, separation: str) -> Reasons:
        reasons = []
        for child, name in enumerate(self.variables):
            ours, theirs = graph_for.parents(name), graph_against.parents(name)
            if set(ours) != set(theirs):
                scores = [
                    self.score(child, sorted(map(self.variables.index, each))) for each in (ours, theirs)
                ]
                text = f"{name} has parents {{{', '.join(ours)}}} rather than {{{', '.join(theirs)}}}"
                reasons.append((text, scores[0] - scores[1]))
        return reasons
