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
from satcausal.problem import Problem, just_below, tie

KEPT_ENGINES = 16  # engines hold large tables, so only the most recently used are cached
# At each precision, prove this many nats more than is needed there, because the bound between two precisions
# is lower than at either.
HEADROOM = 2.0


class _Interval(NamedTuple):
    """The range between two neighbouring precisions that have bounds, and the lower bound within it."""

    bound: float
    weakest: float  # the precision at which the bound is attained
    ends: tuple[float, float]


class EqualVarianceEngine(Engine):
    """Solves at one precision after another, until the bounds between them prove the best graph."""

    def __init__(self, name: str, problem: Problem[EqualVariance], seed: int = 0) -> None:
        super().__init__(problem, seed)
        self._model = problem.evidence
        self._choice = name
        self._engines: dict[float, Engine] = {}  # by precision, with the most recently used last
        self.name = self._at(self._model.highest).name
        # Per precision, a lower bound on the decomposable cost of all graphs. It holds under every formula.
        self._bounds = {self._model.lowest: 0.0, self._model.highest: 0.0}
        self._optimum = -math.inf

    def sibling(self, problem: Problem) -> Engine:
        return EqualVarianceEngine(self.name, problem, self.seed)

    def _at(self, precision: float) -> Engine:
        """The family engine at this precision."""
        engine = self._engines.pop(precision, None) or family_engine(
            self._choice, replace(self.problem, evidence=AtPrecision(self._model, precision)), self.seed
        )
        self._engines = dict([*self._engines.items(), (precision, engine)][-KEPT_ENGINES:])
        return engine

    def _weakest_interval(self, bounds: dict[float, float]) -> _Interval:
        """The interval with the lowest bound."""
        intervals = []
        for low, high in list(pairwise(sorted(bounds))) or [(self._model.lowest,) * 2]:
            slope = (bounds[high] - bounds[low]) / (high - low) if low < high else 0.0
            weakest = min(max(self._model.cells / 2 / slope, low), high) if slope > 0 else high
            chord = bounds[low] + slope * (weakest - low)
            intervals.append(_Interval(chord + self._model.normaliser(weakest), weakest, (low, high)))
        return min(intervals)

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        bounds, tried = self._bounds if formula == TRUE else dict(self._bounds), set[float]()
        best, precision = Outcome(None, math.inf, -math.inf), self._first_precision(near)
        self.provers = frozenset()
        while True:
            goal, offset = min(cutoff, best.cost), self._model.normaliser(precision)
            # A query with a costlier answer ranges over more precisions, so it gets more headroom.
            needed = goal + (goal - self._optimum) + HEADROOM - offset
            found = self._at(precision).solve(formula, budget.silent(), cutoff=needed, near=near)
            self.provers |= self._at(precision).provers
            self.notes = self._at(precision).notes[:1]  # any further notes hold at one precision only
            if found.bound == math.inf:
                return found
            tried.add(precision)
            bounds[precision] = max(found.bound, bounds.get(precision, 0.0))
            cost = math.inf if found.graph is None else self.problem.cost(found.graph)
            improved = cost < just_below(best.cost)
            if improved:
                best, near = Outcome(found.graph, cost, -math.inf), found.graph
            goal, interval = min(cutoff, best.cost), self._weakest_interval(bounds)
            proven = interval.bound >= just_below(goal)
            bound = goal if proven else interval.bound
            budget.report(best.cost, bound)
            precision = self._next_precision(interval, tried, best.graph if improved else None)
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

    def _next_precision(self, interval: _Interval, tried: set[float], improved: Graph | None) -> float:
        """The first untried of: a new best graph's precision, the interval's ends, and its weakest point."""
        choices = [] if improved is None else [self._own_precision(improved)]
        choices += sorted(interval.ends, key=lambda end: abs(end - interval.weakest))
        return next((each for each in choices if each not in tried), interval.weakest)


def equal_variance_sampler(
    problem: Problem[EqualVariance], best: Graph, seed: int, budget: Budget
) -> Sampler:
    """A sampler that fixes the noise variance at the best graph's, which probable graphs nearly share."""
    fixed = AtPrecision(problem.evidence, problem.evidence.precision(best))
    return dag_sampler(Problem(fixed, problem.model, problem.knowledge), best, seed, budget)
