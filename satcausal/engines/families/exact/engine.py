"""Solve a score problem with one more formula. Engines differ only in the `Method` that proves a DAG best.

`relaxed` finds the best DAG under the rules that each concern one family or an order, and `bands` enforces
the others. `ancestry` answers many questions at once, and `ranking` lists graphs in order of cost.
"""

import math
from collections.abc import Iterator, Sequence

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.families.exact.ancestry import ancestor_outcomes
from satcausal.engines.families.exact.bands import FIRST_BAND, search_bands
from satcausal.engines.families.exact.portfolio import EnforcesRules, Method
from satcausal.engines.families.exact.ranking import ranked_outcomes
from satcausal.engines.families.exact.relaxed import RelaxedSearch
from satcausal.engines.families.rules.repair import regrown, repaired
from satcausal.engines.families.rules.sorting import Rules, SortedRules
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem, just_below

RELAXED_SHARE = 0.8  # of the time, so that a graph which breaks the other rules can still be repaired
NOTHING = Outcome(None, math.inf, math.inf)


class FamilyEngine(Engine):
    def __init__(self, name: str, method: Method, problem: Problem[FamilySource], seed: int) -> None:
        super().__init__(problem, seed)
        self.name = name
        self._relaxed = RelaxedSearch(problem, method, seed)
        self._is_outside = isinstance(method, EnforcesRules)  # then it answers every question itself
        self._optimum: Outcome | None = None  # under the knowledge alone

    @property
    def knowledge(self) -> Rules:
        return self._relaxed.knowledge

    def sibling(self, problem: Problem) -> "FamilyEngine":
        return FamilyEngine(self.name, self._relaxed.method, problem, self.seed)

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        known, knowledge = self._optimum, self._relaxed.knowledge
        if known and (known.graph is None or known.cost >= cutoff or formula.holds(known.graph)):
            outcome = known
        else:
            plain = next(formula.atoms(), None) is None and formula.holds(Graph(()))
            rules = knowledge if plain else knowledge.extended(formula)
            floor = max(floor, known.cost) if known else floor
            outcome = (
                NOTHING if rules.contradictory else self._search(rules.sorted, budget, cutoff, floor, near)
            )
            if known and outcome.bound < outcome.cost:
                tied = just_below(outcome.cost) <= known.cost
                outcome = outcome._replace(bound=outcome.cost if tied else max(outcome.bound, known.cost))
            if plain and outcome.bound == outcome.cost:
                self._optimum = outcome
        return outcome if outcome.cost < cutoff else Outcome(None, math.inf, outcome.bound)

    def _search(
        self, rules: SortedRules, budget: Budget, cutoff: float, floor: float, near: Graph | None
    ) -> Outcome:
        if rules.left:
            graph, relaxed = self._relaxed.best(rules, budget.part(RELAXED_SHARE), cutoff, near=near)
        else:
            graph, relaxed = self._relaxed.best(rules, budget, cutoff, floor, near)
        self.provers = relaxed.provers
        best = Outcome(graph, relaxed.cost + rules.constant, relaxed.bound + rules.constant)
        if just_below(cutoff) <= best.bound < best.cost:
            best = best._replace(bound=max(best.bound, cutoff))
        if graph is None or all(demand.formula.holds(graph) for demand in rules.left):
            return best
        narrow = cutoff - best.bound < FIRST_BAND  # a greedy repair would not get below so near a cutoff
        legal = None if narrow else repaired(graph, rules, self.problem.evidence, budget)
        if legal is None and cutoff == math.inf:
            legal = regrown(graph, rules, self.problem.evidence, budget)
        best = Outcome(legal, self.problem.cost(legal) if legal else math.inf, best.bound)
        found, self.provers = search_bands(
            self._relaxed, rules, relaxed, best, budget, cutoff=cutoff, floor=floor
        )
        return found

    def solve_each(self, formulas: Sequence[Formula], budget: Budget) -> Sequence[Outcome] | None:
        if self._is_outside:
            return None
        bound = self._optimum.cost if self._optimum else -math.inf
        return ancestor_outcomes(self._relaxed, formulas, budget, bound)

    def ranked(self, budget: Budget, *, classes: bool, cutoff: float) -> Iterator[Outcome] | None:
        return None if self._is_outside else ranked_outcomes(self._relaxed, budget, classes, cutoff)
