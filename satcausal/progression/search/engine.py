"""An engine for problems whose nodes can choose their parents independently."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from satcausal.budget import Budget, StopFlag
from satcausal.engines.base import Engine, Outcome
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem
from satcausal.progression.search.parents import Choice
from satcausal.reasoning.reasoner import is_proven

# Up to this many variables, several queries share one dynamic program over all subsets. With more, it is
# faster to solve each query alone, since Suppes' conditions leave few parent sets.
MOST_FOR_SUBSETS = 13


def general_engine(name: str, problem: Problem, seed: int = 0) -> Engine:
    from satcausal.engines.families.choose import family_engine  # slow to import, and seldom needed

    return family_engine(name, problem, seed)


class NodewiseEngine(Engine):
    """Tries `relax` first, which gives each node its best parents.

    If those form a feasible graph, it is optimal. Otherwise a general engine solves the problem.
    """

    name = "nodewise"

    def __init__(self, problem: Problem, seed: int, relax: Callable[[StopFlag], Choice]) -> None:
        super().__init__(problem, seed)
        self._relax = relax
        self.choice: Choice | None = None
        self.outcome: Outcome | None = None  # the choice, if it is legal and breaks no weighted rule

    @cached_property
    def _general(self) -> Engine:
        return self.sibling(self.problem)

    def sibling(self, problem: Problem) -> Engine:
        return general_engine("auto", problem, self.seed)

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        first = self.choice is None
        if self.choice is None:
            choice = self.choice = budget.run(self._relax)
            graph = Graph.from_matrices(self.problem.variables, choice.arcs)
            if graph.is_acyclic and not self.problem.knowledge.broken(graph):
                self.outcome = Outcome(graph, -choice.score, -choice.bound)
        if (known := self.outcome) and known.graph and formula.holds(known.graph):
            if first or is_proven(known):
                return known if known.cost < cutoff else Outcome(None, math.inf, known.bound)
        elif first:
            self.name = self._general.name
        outcome = self._general.solve(formula, budget, cutoff=cutoff, floor=floor, near=near)
        self.provers = self._general.provers
        return outcome

    def solve_each(self, formulas: Sequence[Formula], budget: Budget) -> Sequence[Outcome] | None:
        is_small = len(self.problem.variables) <= MOST_FOR_SUBSETS
        return self._general.solve_each(formulas, budget) if is_small else None

    def ranked(self, budget: Budget, *, classes: bool, cutoff: float) -> Iterator[Outcome] | None:
        return self._general.ranked(budget, classes=classes, cutoff=cutoff)
