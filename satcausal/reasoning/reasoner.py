"""Every question about a problem, answered by solving it with one more formula."""

import copy
import math
import pickle
import threading
from bisect import insort
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.sampling import Sample
from satcausal.errors import SolverError
from satcausal.evidence.base import Misfit
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import TRUE, Formula
from satcausal.problem import tie
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.equivalents import DirectionPrior, Equivalents, NearClasses
from satcausal.reasoning.features import Features
from satcausal.reasoning.misfit import estimated_misfit
from satcausal.reasoning.probabilities import Posterior


def is_proven(outcome: Outcome) -> bool:
    return outcome.bound >= outcome.cost - tie(outcome.cost)


class Findings(NamedTuple):
    costs: dict[Graph, float]
    bounds: dict[Formula, float]


class Reasoner:
    """Checks each graph that the engine returns, and shares graphs and bounds among later questions.

    Engines and evidence keep state, so callers must hold `lock`.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.problem = engine.problem
        self.lock = threading.RLock()
        self._of_class: dict[Graph, Reasoner | None] = {}
        self._equivalents: dict[Graph, Equivalents] = {}
        self.near_classes: dict[float, NearClasses] = {}  # by how far from the optimum they were sought
        self._graphs: list[tuple[float, Graph]] = []  # cheapest first
        self._costs: dict[Graph, float] = {}  # of the same graphs
        self._bounds: dict[Formula, float] = {TRUE: -math.inf}

    @cached_property
    def features(self) -> Features:
        return Features(self.problem)

    @cached_property
    def classes(self) -> Classes:
        return Classes(self.features)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.classes, self.engine.seed, lambda: self.misfit)

    @cached_property
    def misfit(self) -> Misfit:
        """How far the table departs from the best graph found."""
        with self.lock:
            known, best = self.problem.evidence.misfit, self.known(TRUE).graph
            if isinstance(known, Misfit):
                return known
            return estimated_misfit(known, best.reordered(self.problem.variables)) if best else Misfit()

    @cached_property
    def direction_prior(self) -> DirectionPrior:
        return DirectionPrior(self.classes)

    def equivalents(self, graph: Graph) -> Equivalents:
        if graph not in self._equivalents:
            self._equivalents[graph] = Equivalents.of(self.direction_prior, graph)
        return self._equivalents[graph]

    def __reduce__(self) -> tuple:
        """A copy keeps the findings and samples, but starts a new engine: solvers hold native state."""
        import cloudpickle  # a score may be the user's own closure

        with self.lock:
            return _restored, (cloudpickle.dumps(self._portable()), self.posterior.sample)

    def _portable(self) -> tuple[Engine, Findings]:
        return self.engine.sibling(self.problem), self.findings

    def separate(self) -> "Reasoner":
        """A copy for another thread. It copies the evidence too, which may hold caches."""
        return _resumed(*copy.deepcopy(self._portable()))

    def for_class_of(self, graph: Graph) -> "Reasoner":
        """A reasoner for the graph's whole class, including members that scored too low to be stored."""
        if graph not in self._of_class:
            engine = self.engine.for_class(self.features.equivalence_class(graph))
            self._of_class[graph] = Reasoner(engine) if engine else None
        return self._of_class[graph] or self

    @property
    def findings(self) -> Findings:
        return Findings(self._costs, self._bounds)

    def adopt(self, findings: Findings) -> None:
        """Merge the findings of another reasoner for the same problem, which has checked them already."""
        for graph, cost in findings.costs.items():
            if graph not in self._costs:
                self._costs[graph] = cost
                insort(self._graphs, (cost, graph), key=lambda entry: entry[0])
        for formula, bound in findings.bounds.items():
            self._bounds[formula] = max(bound, self._bounds.get(formula, -math.inf))

    def unsettled(self, formulas: Sequence[Formula], budget: Budget) -> list[Formula]:
        """The formulas on which more time could prove more; none once the time is up."""
        pending = []
        for formula in formulas:
            if budget.expired:
                return []
            if not is_proven(best := self.known(formula)) and best.bound < self.engine.horizon:
                pending.append(formula)
        return pending

    def known(self, formula: Formula, *, hurried: bool = False) -> Outcome:
        """The outcome known from earlier solves. If `hurried`, a new formula is tried on one graph only."""
        own = self._bounds.get(formula)
        bound = self._bounds[TRUE] if own is None else max(self._bounds[TRUE], own)
        for cost, graph in self._graphs[:1] if hurried and own is None else self._graphs:
            if formula.holds(graph, self.problem.separation):
                found = Outcome(graph, cost, bound)
                return Outcome(graph, cost, cost) if is_proven(found) else found
        return Outcome(None, math.inf, bound)

    def checked(self, outcome: Outcome, formula: Formula = TRUE) -> Outcome:
        """The outcome with its cost computed again, outside the engine."""
        if outcome.graph is None:
            return outcome
        cost = self._costs.get(outcome.graph) or self.problem.cost(outcome.graph)
        agrees = math.isfinite(cost) and math.isclose(cost, outcome.cost, rel_tol=1e-8, abs_tol=1e-5)
        if not agrees or not formula.holds(outcome.graph, self.problem.separation):
            raise SolverError(
                f"The {self.engine.name} engine's graph failed the independent check (claimed cost "
                f"{outcome.cost}, recomputed {cost}). This is a fault in satcausal; try another engine."
            )
        return Outcome(outcome.graph, cost, cost if is_proven(outcome) else min(cost, outcome.bound))

    def record(self, formula: Formula, outcome: Outcome) -> None:
        outcome = self.checked(outcome, formula)
        costs = {} if outcome.graph is None else {outcome.graph: outcome.cost}
        self.adopt(Findings(costs, {formula: outcome.bound}))

    def best(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        """The best graph that satisfies the formula, as far as time, `cutoff` and `floor` ask for."""
        known = self.known(formula)
        settled = (
            is_proven(known) or known.bound >= cutoff or (known.graph is not None and known.cost <= floor)
        )
        if settled or (budget.expired and self._graphs):
            return known
        near = known.graph or (self._graphs[0][1] if self._graphs else near)
        cutoff, floor = min(cutoff, known.cost), max(floor, known.bound)
        self.record(formula, self.engine.solve(formula, budget, cutoff=cutoff, floor=floor, near=near))
        return self.known(formula)


def _resumed(engine: Engine, findings: Findings) -> Reasoner:
    reasoner = Reasoner(engine)
    reasoner.adopt(findings)
    return reasoner


def _restored(pickled: bytes, sample: Sample | None) -> Reasoner:
    reasoner = _resumed(*pickle.loads(pickled))
    if sample is not None:
        reasoner.posterior.adopt(sample)
    return reasoner
