"""The engines for facts, and the choice between them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.facts.hardening import Hardening, harden
from satcausal.engines.facts.layout import FactBits, lay_out
from satcausal.engines.facts.sat import SOLVERS, SatSolver
from satcausal.engines.facts.search import Search
from satcausal.engines.facts.space import Space
from satcausal.errors import InputError, require_count, require_known
from satcausal.evidence.facts import Facts
from satcausal.graphs.graph import Graph
from satcausal.knowledge.rules import Knowledge
from satcausal.knowledge.statements import (
    TRUE,
    Adjacent,
    And,
    AtMost,
    Atom,
    Confounded,
    Formula,
    HasEdge,
    Separated,
)
from satcausal.problem import Problem, tie

ENGINES = ("auto", "search", "sat", *(f"sat:{solver}" for solver in SOLVERS))
OPENING_TURNS = 6  # of the search, which settle easy problems before the SAT solver's clauses are built
FEWEST_SHARED = 4  # formulas that share one search; fewer are quicker one by one
LARGEST_ENCODING = 1_000_000  # hard facts times variables squared; the search is quicker on more
HARDENING_SHARE = 0.2  # of the time; on problems that the SAT solver can prove, it needs far less
FLOOR_TOLERANCE = 0.1  # of a tie: a graph this near the floor ends the search, and stays well within a tie
NOTHING = Outcome(None, math.inf, 0.0)


def facts_engine(name: str, problem: Problem[Facts], seed: int) -> "FactsEngine":
    require_known("engine", name, ENGINES)
    require_count("seed", seed)
    return FactsEngine(problem, seed, name)


def _merged(first: Outcome, second: Outcome) -> Outcome:
    """Combine two outcomes for one formula. The second was sought below the first's cost."""
    best = second if second.cost < first.cost else first
    return best._replace(bound=min(best.cost, max(first.bound, second.bound)))


def _kept_by_mag(atom: Atom, positive: bool) -> bool:
    """Whether this literal holds in a graph's MAG whenever it holds in the graph.

    A MAG has its graph's ancestors and observational separations, and all its direct causes and more.
    """
    if isinstance(atom, Separated):
        return not atom.intervened
    return positive if isinstance(atom, HasEdge | Adjacent) else not isinstance(atom, Confounded)


def _counts_adjacencies(formula: Formula) -> bool:
    """Whether it sets a limit such as `max_degree`, which says little of an undecided MAG."""
    if isinstance(formula, AtMost):
        return any(isinstance(part, Adjacent) for part in formula.parts)
    return isinstance(formula, And) and any(map(_counts_adjacencies, formula.parts))


class FactsEngine(Engine):
    """Uses the compiled search to find good graphs, and the SAT solver to find feasible ones.

    `choice` says which of the two proves the optimum.
    """

    def __init__(self, problem: Problem[Facts], seed: int = 0, choice: str = "auto") -> None:
        super().__init__(problem, seed)
        self._choice = choice
        self._solvers: dict[bool, SatSolver] = {}
        self._optimum = NOTHING
        self.most_turns = math.inf  # a limit on the work for the optimum, the same on any machine
        weights = problem.evidence.weight
        self._weighted = bool(problem.knowledge.soft) or bool(((weights > 0) & (weights < math.inf)).any())
        if choice == "search" and self._bits is None:
            raise InputError('These facts have too many different conditioning sets. Use engine="sat".')
        hard_size = int((weights == math.inf).sum()) * len(problem.variables) ** 2
        self._hard_facts_fit = choice.startswith("sat") or hard_size <= LARGEST_ENCODING or self._bits is None
        suits_search = self._weighted or not self._hard_facts_fit
        searches = choice == "search" or (choice == "auto" and suits_search and self._bits is not None)
        self.name = "search" if searches else "sat"

    def sibling(self, problem: Problem) -> Engine:
        return FactsEngine(
            problem, self.seed, self._choice if problem.evidence is self.problem.evidence else "auto"
        )

    @cached_property
    def _bits(self) -> FactBits | None:
        return lay_out(self.problem)

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        outcome = self._solve(formula, budget, cutoff, max(floor, 0.0), near)
        if formula == TRUE:
            self._optimum = _merged(self._optimum, outcome)
        return outcome

    def _solve(
        self, formula: Formula, budget: Budget, cutoff: float, floor: float, near: Graph | None
    ) -> Outcome:
        """Search briefly, ask the SAT solver for a feasible graph if none is known, and then prove."""
        self.provers = frozenset()
        if self.name == "sat" and not self._weighted:
            return self._any_graph(formula, budget) if cutoff > 0 else NOTHING
        found, search = NOTHING, None
        if self._bits is not None:
            search = self._search([formula], cutoff, floor, near)
            found = search.run(budget, OPENING_TURNS)[0]
            if self.name == "sat":  # it takes the search's graph, but proves its own bound
                found = found._replace(bound=0.0)

        def settled() -> bool:
            enough = found.graph is not None and found.cost <= floor + FLOOR_TOLERANCE * tie(floor)
            return enough or found.bound >= min(cutoff, found.cost) or budget.expired

        if not settled() and found.graph is None and cutoff == math.inf:
            found = _merged(found, self._any_graph(formula, budget))
            if found.bound == math.inf:
                self.provers = frozenset({"sat"})
            if found.graph is not None and search is not None:
                search.start_from(found.graph)
        if settled():
            return found
        if self.name == "search" and search is not None:
            return _merged(
                found, search.run(budget, self.most_turns - OPENING_TURNS if formula == TRUE else math.inf)[0]
            )
        cutoff, hardening = min(cutoff, found.cost), Hardening([], ancestral=False)
        if self._bits is not None:
            space = self._mags if self._mags and self._holds_in_mags([formula]) else self._graphs
            hardening = harden(space, formula, cutoff, budget.part(HARDENING_SHARE))
        try:
            proof = self._solver(budget, True).best_graph(formula, budget, cutoff, hardening)
        except TimeoutError:
            return found
        return _merged(found, proof)

    def solve_each(self, formulas: Sequence[Formula], budget: Budget) -> Sequence[Outcome] | None:
        if self.name != "search" or len(formulas) < FEWEST_SHARED:
            return None
        # An unsatisfiable formula would prevent all pruning, so the SAT solver checks each one first.
        samples: list[Outcome] = []
        found: dict[Graph, Outcome] = {}
        for formula in formulas:
            if budget.expired:
                return None
            fitting = (each for graph, each in found.items() if formula.holds(graph, self.problem.separation))
            samples.append(sample := next(fitting, None) or self._any_graph(formula, budget))
            if sample.graph:
                found[sample.graph] = sample
        targets = [
            formula for formula, sample in zip(formulas, samples, strict=True) if sample.bound < math.inf
        ]
        if not targets:
            return samples
        search = self._search(targets, math.inf, self._optimum.bound, self._optimum.graph)
        search.run(budget, OPENING_TURNS)
        for graph in takewhile(lambda _: not budget.expired, found):
            search.start_from(graph)
        outcomes = iter(search.run(budget))
        return [next(outcomes) if sample.bound < math.inf else sample for sample in samples]

    def _search(self, targets: Sequence[Formula], cutoff: float, floor: float, near: Graph | None) -> Search:
        """A search over MAGs where the costs allow it, and otherwise over all graphs."""
        stands_in = self._mags is not None and not self._holds_in_mags(targets)
        space, underlying = self._mags or self._graphs, self._graphs if stands_in else None
        search = Search(space, targets, underlying=underlying, cutoff=cutoff, floor=floor, seed=self.seed)
        if stands_in and _counts_adjacencies(self.problem.knowledge.hard):
            search.race_all_graphs()
        search.start_from(near or Graph(self.problem.variables))
        return search

    @cached_property
    def _graphs(self) -> Space:
        assert self._bits is not None
        return Space(self.problem, self._bits, ancestral=False)

    @cached_property
    def _mags(self) -> Space | None:
        """The space of MAGs, or None unless a graph's cost under the facts is that of its MAG."""
        by_mag = self.problem.model == "latent" and self.problem.evidence.observational
        return Space(self.problem, self._graphs.facts, ancestral=True) if by_mag else None

    def _holds_in_mags(self, formulas: Sequence[Formula]) -> bool:
        """Whether a graph's MAG satisfies the formulas and the knowledge whenever the graph does."""
        formulas = [*formulas, *(rule.formula for rule in self.problem.knowledge.rules)]
        literals = (literal for formula in formulas for literal in formula.literals())
        return not self.problem.evidence.known_targets and all(_kept_by_mag(*each) for each in literals)

    def _solver(self, budget: Budget, weighted: bool) -> SatSolver:
        """The SAT solver for the whole problem if `weighted`, and otherwise for its hard part alone."""
        if weighted not in self._solvers:
            problem, facts = self.problem, self.problem.evidence
            if not weighted:
                rules = tuple(rule for rule in problem.knowledge.rules if rule.weight == math.inf)
                hard_facts = facts.subset(np.flatnonzero((facts.weight == math.inf) & self._hard_facts_fit))
                problem = replace(problem, evidence=hard_facts, knowledge=Knowledge(rules))
            self._solvers[weighted] = SatSolver(problem, budget, self._choice.partition(":")[2] or SOLVERS[0])
        return self._solvers[weighted]

    def _any_graph(self, formula: Formula, budget: Budget) -> Outcome:
        """A feasible graph, or proof that there is none; perhaps neither, if the hard facts did not fit."""
        try:
            found = self._solver(budget, False).any_graph(formula, budget)
        except TimeoutError:
            return NOTHING
        cost = math.inf if found.graph is None else self.problem.cost(found.graph)
        return Outcome(found.graph if cost < math.inf else None, cost, found.bound)
