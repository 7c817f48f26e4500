"""A problem: evidence, a class of graphs, and knowledge. Every engine minimises its cost."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

from satcausal.errors import InputError, require_known
from satcausal.evidence.base import EdgeLimits, Evidence
from satcausal.graphs.graph import Graph
from satcausal.graphs.separation import SEPARATIONS
from satcausal.knowledge.rules import Knowledge
from satcausal.knowledge.statements import Formula

MODELS = {
    "dag": "no hidden confounders, no feedback",
    "latent": "hidden confounders allowed, no feedback",
    "cyclic": "hidden confounders and feedback allowed",
}
MAX_WEIGHT = 1e15  # a float has about 16 digits, so a larger weight would round the others away
TIE = 1e-6  # costs this close count as equal

Kind = TypeVar("Kind", bound=Evidence)


def tie(cost: float) -> float:
    """`TIE`, widened for costs so large that rounding alone could exceed it."""
    return max(TIE, 1e-12 * abs(cost)) if math.isfinite(cost) else 0.0


def just_below(cost: float) -> float:
    """The cost less a tenth of its tie tolerance. A lower bound that reaches this proves the cost optimal."""
    return cost - tie(cost) / 10


@dataclass(frozen=True, eq=False)
class Problem(Generic[Kind]):
    evidence: Kind
    model: str = "dag"
    knowledge: Knowledge = field(default_factory=Knowledge)
    separation: str = "sigma"

    def __post_init__(self) -> None:
        require_known("model", self.model, MODELS)
        require_known("separation", self.separation, SEPARATIONS)
        heaviest = max([self.evidence.heaviest_weight, *(rule.weight for rule in self.knowledge.soft)])
        if heaviest > MAX_WEIGHT:
            raise InputError(
                f"A weight of {heaviest:g} is over {MAX_WEIGHT:g}. Give no weight for a certainty."
            )

    @property
    def variables(self) -> tuple[str, ...]:
        return self.evidence.variables

    @property
    def sign(self) -> float:
        """A cost times this is the objective in the user's units, and the other way round."""
        return -1.0 if self.evidence.maximised else 1.0

    def constants_in(self, formula: Formula) -> list[str]:
        """The constant columns that the formula makes a claim about."""
        if not self.evidence.isolated:
            return []
        ends = {name for atom in formula.atoms() for name in (atom.a, atom.b)}
        return [name for name in self.evidence.isolated if name in ends]

    @cached_property
    def edge_limits(self) -> EdgeLimits:
        return self.evidence.edge_limits(self.model)

    def cost(self, graph: Graph) -> float:
        """The evidence's cost plus the weights of the violated rules; infinite if the graph is not allowed.

        This shares no code with the engines, so it checks them independently.
        """
        graph = graph.reordered(self.variables)
        if not self.edge_limits.admit(graph) or (self.model != "cyclic" and not graph.is_acyclic):
            return math.inf
        broken = self.knowledge.broken(graph, self.separation)
        return self.evidence.cost(graph, self.separation) + sum(rule.weight for rule in broken)
