"""A problem: evidence, a class of graphs, and knowledge. Every engine minimises its cost."""

import math
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from satcausal.errors import require_known
from satcausal.evidence.facts import Facts
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph
from satcausal.graphs.separation import SEPARATIONS
from satcausal.knowledge.rules import Knowledge

MODELS = ("dag", "latent", "cyclic")
TIE = 1e-6  # costs this close count as equal

Evidence = TypeVar("Evidence", bound=Facts | FamilySource)


def tie(cost: float) -> float:
    """`TIE`, widened for costs so large that rounding alone could exceed it."""
    return max(TIE, 1e-12 * abs(cost)) if math.isfinite(cost) else 0.0


@dataclass(frozen=True, eq=False)
class Problem(Generic[Evidence]):
    evidence: Evidence
    model: str = "dag"
    knowledge: Knowledge = field(default_factory=Knowledge)
    separation: str = "sigma"

    def __post_init__(self) -> None:
        require_known("model", self.model, MODELS)
        require_known("separation", self.separation, SEPARATIONS)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.evidence.variables

    def cost(self, graph: Graph) -> float:
        """Violated weight or minus the score, plus broken knowledge; infinite if the graph is not allowed.

        This uses no engine's code, so it is the check on all of them.
        """
        if (self.model == "dag" and not graph.is_dag) or (self.model == "latent" and not graph.is_acyclic):
            return math.inf
        broken = self.knowledge.broken(graph, self.separation)
        return self.evidence.cost(graph, self.separation) + sum(rule.weight for rule in broken)
