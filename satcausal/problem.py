"""A problem: evidence, a class of graphs, and knowledge. Every engine minimises its cost."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from satcausal.errors import InputError, require_known
from satcausal.evidence.facts import Facts
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph, Matrix
from satcausal.graphs.separation import SEPARATIONS
from satcausal.knowledge.rules import Knowledge
from satcausal.knowledge.statements import Formula

MODELS = ("dag", "latent", "cyclic")
MAX_WEIGHT = 1e15
TIE = 1e-6  # costs this close count as equal

Evidence = TypeVar("Evidence", bound=Facts | FamilySource)


def tie(cost: float) -> float:
    """`TIE`, widened for costs so large that rounding alone could exceed it."""
    return max(TIE, 1e-12 * abs(cost)) if math.isfinite(cost) else 0.0


def shaved(cost: float) -> float:
    """A bound that reaches this proves the cost: the difference is a tenth of a tie."""
    return cost - tie(cost) / 10


class EdgeLimits(NamedTuple):
    """The edges that the model and the kinds of variables allow, before any knowledge."""

    may_cause: Matrix
    must_cause: Matrix
    may_confound: Matrix

    def admit(self, graph: Graph) -> bool:
        surplus = graph.directed & ~self.may_cause | graph.bidirected & ~self.may_confound
        return not (surplus | self.must_cause & ~graph.directed).any()


@dataclass(frozen=True, eq=False)
class Problem(Generic[Evidence]):
    evidence: Evidence
    model: str = "dag"
    knowledge: Knowledge = field(default_factory=Knowledge)
    separation: str = "sigma"

    def __post_init__(self) -> None:
        require_known("model", self.model, MODELS)
        require_known("separation", self.separation, SEPARATIONS)
        of_facts = self.evidence.weight if isinstance(self.evidence, Facts) else ()
        weights = np.append(of_facts, [rule.weight for rule in self.knowledge.soft])
        if (heaviest := weights[weights < math.inf].max(initial=0)) > MAX_WEIGHT:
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
        position = self.variables.index
        may_cause = ~np.eye(len(self.variables), dtype=bool)
        must_cause, may_confound = np.zeros_like(may_cause), may_cause & (self.model != "dag")
        if isinstance(facts := self.evidence, Facts):
            uncaused = list(map(position, facts.isolated + facts.context))
            may_cause[:, uncaused] = may_confound[:, uncaused] = may_confound[uncaused] = False
            may_cause[list(map(position, facts.isolated))] = False
            for node, targets in facts.known_targets.items():
                must_cause[position(node), list(map(position, targets))] = True
                may_cause[position(node)] = must_cause[position(node)]
        return EdgeLimits(may_cause, must_cause, may_confound)

    def cost(self, graph: Graph) -> float:
        """Violated weight or minus the score, plus broken knowledge; infinite if the graph is not allowed.

        This uses no engine's code, so it is the check on all of them.
        """
        graph = graph.reordered(self.variables)
        if not self.edge_limits.admit(graph) or (self.model != "cyclic" and not graph.is_acyclic):
            return math.inf
        broken = self.knowledge.broken(graph, self.separation)
        return self.evidence.cost(graph, self.separation) + sum(rule.weight for rule in broken)
