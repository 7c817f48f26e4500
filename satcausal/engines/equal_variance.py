"""Branch and bound over the shared noise precision, with a family engine at each precision tried.

At precision t, a graph's cost less `normaliser(t)` is linear in t. The least such cost over any set of graphs
is therefore concave, and lies above the chord between two precisions at which it is bounded. The chord plus
the normaliser has its minimum in closed form, which bounds every graph whose best precision lies between.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome, suffices
from satcausal.engines.dags.sampler import dag_sampler
from satcausal.engines.families.choose import family_engine
from satcausal.engines.sampling import Sampler
from satcausal.evidence.identifiable.equal_variance import AtPrecision, EqualVariance
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import TRUE, Formula
from satcausal.problem import Problem, shaved, tie

KEPT_ENGINES = 16
HEADROOM = 2.0  # nats proven beyond the need at each precision, to cover the sag between two of them


class _Gap(NamedTuple):
    """The precisions between two that have bounds."""

    bound: float
    weakest: float  # the precision at which the bound is attained
    ends: tuple[float, float]


class EqualVarianceEngine(Engine):
    def __init__(self, name: str, problem: Problem[EqualVariance], seed: int = 0) -> None:
        super().__init__(problem, seed)
        self._model = problem.evidence
        self._choice = name
        self._engines: dict[float, Engine] = {}  # by precision, the last used last
        self.name = self._at(self._model.highest).name
        # Per precision, a bound on the decomposable cost of all graphs. It holds under every formula.
        self._floors = {self._model.lowest: 0.0, self._model.highest: 0.0}
        self._optimum = -math.inf

    def sibling(self, problem: Problem) -> Engine:
        return EqualVarianceEngine(self.name, problem, self.seed)

    def _at(self, precision: float) -> Engine:
        engine = self._engines.pop(precision, None) or family_engine(
            self._choice, replace(self.problem, evidence=AtPrecision(self._model, precision)), self.seed
        )
        self._engines = dict([*self._engines.items(), (precision, engine)][-KEPT_ENGINES:])
        return engine

    def _weakest_gap(self, floors: dict[float, float]) -> _Gap:
        gaps = []
        for low, high in list(pairwise(sorted(floors))) or [(self._model.lowest,) * 2]:
            slope = (floors[high] - floors[low]) / (high - low) if low < high else 0.0
            weakest = min(max(self._model.cells / 2 / slope, low), high) if slope > 0 else high
            chord = floors[low] + slope * (weakest - low)
            gaps.append(_Gap(chord + self._model.normaliser(weakest), weakest, (low, high)))
        return min(gaps)

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        floors, tried = self._floors if formula == TRUE else dict(self._floors), set[float]()
        best, precision = Outcome(None, math.inf, -math.inf), self._first_precision(near)
        self.provers = frozenset()
        while True:
            goal, offset = min(cutoff, best.cost), self._model.normaliser(precision)
            needed = goal + (goal - self._optimum) + HEADROOM - offset
            found = self._at(precision).solve(formula, budget.silent(), cutoff=needed, near=near)
            self.provers |= self._at(precision).provers
            self.notes = self._at(precision).notes[:1]  # what more they say holds at one precision only
            if found.bound == math.inf:
                return found
            tried.add(precision)
            floors[precision] = max(found.bound, floors.get(precision, 0.0))
            cost = math.inf if found.graph is None else self.problem.cost(found.graph)
            improved = cost < shaved(best.cost)
            if improved:
                best, near = Outcome(found.graph, cost, -math.inf), found.graph
            goal, gap = min(cutoff, best.cost), self._weakest_gap(floors)
            proven = gap.bound >= shaved(goal)
            bound = goal if proven else gap.bound
            budget.report(best.cost, bound)
            precision = self._next_precision(gap, tried, best.graph if improved else None)
            cut_short = found.bound < min(found.cost, needed) - tie(found.cost) and not improved
            if proven or cut_short or suffices(best.cost, floor) or budget.expired or precision in tried:
                break
        if formula == TRUE:
            self._optimum = max(self._optimum, bound)
        return best._replace(bound=bound) if best.cost < cutoff else Outcome(None, math.inf, bound)

    def _first_precision(self, near: Graph | None) -> float:
        return self._model.highest if near is None else self._own_precision(near)

    def _own_precision(self, graph: Graph) -> float:
        return min(max(self._model.precision(graph), self._model.lowest), self._model.highest)

    def _next_precision(self, gap: _Gap, tried: set[float], improved: Graph | None) -> float:
        """A new best graph's own; else an end bounded only without the formula; else the weakest."""
        choices = [] if improved is None else [self._own_precision(improved)]
        choices += sorted(gap.ends, key=lambda end: abs(end - gap.weakest))
        return next((each for each in choices if each not in tried), gap.weakest)


def equal_variance_sampler(
    problem: Problem[EqualVariance], best: Graph, seed: int, budget: Budget
) -> Sampler:
    """At the best graph's noise variance. Probable graphs share nearly that, as all the cells estimate it."""
    fixed = AtPrecision(problem.evidence, problem.evidence.precision(best))
    return dag_sampler(Problem(fixed, problem.model, problem.knowledge), best, seed, budget)
