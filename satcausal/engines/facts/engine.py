"""The engines for facts, and the choice between them."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.facts.lanes import Lanes, lay_out
from satcausal.engines.facts.probing import Probes, new_probes
from satcausal.engines.facts.sat import SOLVERS, SatSolver
from satcausal.engines.facts.search import Search
from satcausal.errors import InputError, require_count, require_known
from satcausal.evidence.facts import Facts
from satcausal.graphs.graph import Graph
from satcausal.knowledge.rules import Knowledge
from satcausal.knowledge.statements import Adjacent, Confounded, Formula, HasEdge
from satcausal.problem import Problem, tie

ENGINES = ("auto", "search", "sat", *(f"sat:{solver}" for solver in SOLVERS))
OPENING_TURNS = 6  # of the search, before the SAT solver is asked whether any graph is allowed
NOTHING = Outcome(None, math.inf, 0.0)


def facts_engine(name: str, problem: Problem[Facts], seed: int) -> Engine:
    require_known("engine", name, ENGINES)
    require_count("seed", seed)
    return FactsEngine(problem, seed, name)


def _merged(first: Outcome, second: Outcome) -> Outcome:
    """Two outcomes for one formula, the second found below the first's cost."""
    best = second if second.cost < first.cost else first
    return best._replace(bound=min(best.cost, max(first.bound, second.bound)))


class FactsEngine(Engine):
    """The search finds good graphs and the SAT solver finds legal ones. The choice is of which one proves."""

    def __init__(self, problem: Problem[Facts], seed: int = 0, choice: str = "auto") -> None:
        super().__init__(problem, seed)
        self._choice = choice
        self._solvers: dict[bool, SatSolver] = {}
        weights = problem.evidence.weight
        self._weighted = bool(problem.knowledge.soft) or bool(((weights > 0) & (weights < math.inf)).any())
        if choice == "search" and self._lanes is None:
            raise InputError('These facts have too many different conditioning sets. Use engine="sat".')
        searches = choice == "search" or (choice == "auto" and self._weighted and self._lanes is not None)
        self.name = "search" if searches else "sat"

    def sibling(self, problem: Problem) -> Engine:
        return FactsEngine(
            problem, self.seed, self._choice if problem.evidence is self.problem.evidence else "auto"
        )

    @cached_property
    def _lanes(self) -> Lanes | None:
        return lay_out(self.problem.evidence, sum(rule.weight for rule in self.problem.knowledge.soft))

    @cached_property
    def _probes(self) -> Probes:
        assert self._lanes is not None
        return new_probes(self._lanes)

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        floor = max(floor, 0.0)
        if self.name == "sat" and not self._weighted:
            return self._any_graph(formula, budget) if cutoff > 0 else NOTHING
        found, search = NOTHING, None
        if self._lanes is not None:
            found, search = self._open(formula, budget, cutoff, floor, near)

        def settled() -> bool:
            enough = found.graph is not None and found.cost <= floor + tie(floor) / 10
            return enough or found.bound >= min(cutoff, found.cost) or budget.expired

        if not settled() and found.graph is None and cutoff == math.inf:
            found = _merged(found, self._any_graph(formula, budget))
            if found.graph is not None and search is not None:
                search.start_from(found.graph)
        if settled():
            return found
        if self.name == "search" and search is not None:
            return _merged(found, search.run(budget))
        try:
            proof = self._solver(budget, True).best_graph(formula, budget, min(cutoff, found.cost))
        except TimeoutError:
            return found
        return _merged(found, proof)

    def _open(
        self, formula: Formula, budget: Budget, cutoff: float, floor: float, near: Graph | None
    ) -> tuple[Outcome, Search]:
        """The search's first turns. The SAT engine takes their graph but proves its own bound."""

        def begin(ancestral: bool, cutoff: float, near: Graph | None) -> Search:
            assert self._lanes is not None
            settings = {"cutoff": cutoff, "floor": floor}
            search = Search(
                self.problem, self._lanes, self._probes, formula, ancestral, self.seed, **settings
            )
            if near is not None:
                search.start_from(near)
            return search

        found = NOTHING
        latent = self.problem.model == "latent" and self.problem.evidence.observational
        ancestral = latent and self._holds_in_mags(formula)
        if latent and not ancestral:  # the far smaller class still offers good graphs
            found = begin(True, cutoff, near).run(budget, OPENING_TURNS)._replace(bound=0.0)
        search = begin(ancestral, min(cutoff, found.cost), found.graph or near)
        found = _merged(found, search.run(budget, OPENING_TURNS))
        return (found if self.name == "search" else found._replace(bound=0.0)), search

    def _holds_in_mags(self, formula: Formula) -> bool:
        """Whether a graph's MAG does as well as the graph. It has the same separations and ancestors, and
        keeps every direct cause and adjacency, but may add some."""
        formulas = [formula, *(rule.formula for rule in self.problem.knowledge.rules)]
        return all(targets is None for targets in self.problem.evidence.context_targets) and not any(
            isinstance(atom, Confounded) or (isinstance(atom, HasEdge | Adjacent) and not positive)
            for each in formulas
            for atom, positive in each.literals()
        )

    def _solver(self, budget: Budget, weighted: bool) -> SatSolver:
        if weighted not in self._solvers:
            problem, facts = self.problem, self.problem.evidence
            if not weighted:
                rules = tuple(rule for rule in problem.knowledge.rules if rule.weight == math.inf)
                hard_facts = facts.subset(np.flatnonzero(facts.weight == math.inf))
                problem = replace(problem, evidence=hard_facts, knowledge=Knowledge(rules))
            self._solvers[weighted] = SatSolver(problem, budget, self._choice.partition(":")[2] or SOLVERS[0])
        return self._solvers[weighted]

    def _any_graph(self, formula: Formula, budget: Budget) -> Outcome:
        try:
            found = self._solver(budget, False).any_graph(formula, budget)
        except TimeoutError:
            return NOTHING
        return found if found.graph is None else found._replace(cost=self.problem.cost(found.graph))
