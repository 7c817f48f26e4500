"""Background knowledge once it is read and checked: formulas, each hard or weighted."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula, all_of

Groups = tuple[tuple[str, ...], ...]
# A progression model adds rules of its own to the user's. Their texts start with one of these reasons.
PRIORITY, RAISING = "temporal priority", "probability raising"
CERTAIN, CIRCULAR = "known order or a constant event", "a pattern and its own events"
DEFINITION = "the definition of"
PROGRESSION_RULES = (PRIORITY, RAISING, CERTAIN, CIRCULAR, DEFINITION)


class Rule(NamedTuple):
    formula: Formula
    weight: float  # what breaking it costs; infinite if it is hard
    text: str  # in the user's words


@dataclass(frozen=True)
class Knowledge:
    rules: tuple[Rule, ...] = ()
    changes: tuple[str, ...] = field(default=(), kw_only=True)  # notes on statements overridden or dropped
    tiers: Groups = field(
        default=(), kw_only=True, compare=False
    )  # the largest set given, to lay out figures

    def __bool__(self) -> bool:
        return bool(self.rules)

    @property
    def hard(self) -> Formula:
        return all_of(rule.formula for rule in self.rules if rule.weight == math.inf)

    @property
    def soft(self) -> tuple[Rule, ...]:
        return tuple(rule for rule in self.rules if 0 < rule.weight < math.inf)

    def broken(self, graph: Graph, separation: str = "sigma") -> list[Rule]:
        return [rule for rule in self.rules if not rule.formula.holds(graph, separation)]
