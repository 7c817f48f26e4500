"""The engine for the likelihood: a search at any size, and a proof where the districts are limited."""

import math
from dataclasses import replace

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome, suffices
from satcausal.engines.likelihood.proof import TIES, Prover, can_be_proved
from satcausal.engines.likelihood.replicas import States, Target
from satcausal.engines.likelihood.rules import Demands, demands_of
from satcausal.engines.likelihood.search import search
from satcausal.engines.likelihood.start import best_dag
from satcausal.errors import require_known
from satcausal.evidence.facts import MAX_VARIABLES, Facts
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.graphs.graph import Graph
from satcausal.graphs.linked import graph_of, states_of
from satcausal.knowledge.statements import Formula
from satcausal.memory import is_free
from satcausal.problem import Problem, tie

ENGINES = ("auto", "search")
SEARCH_SHARE = 0.2  # of the time, where a proof follows
DAG_SHARE = 0.3  # of the time for a search
DAG_ALONE_SHARE = 0.8  # where no time would be left for a walk; the rest is for checking the graph
SETUP_SECONDS = 1e-10  # times the number of variables cubed, to prepare a walk; that cannot be interrupted
WALK_BYTES = 120  # a walk's memory for each pair of variables
NO_WALK = "No time or memory was left to try hidden confounders. Raise time_limit, or choose fewer columns."
FIRST_SHARE = 0.7  # of the time, if there are hard rules; a SAT solver steps in if the walk cannot meet them


def likelihood_engine(name: str, problem: Problem[Likelihood], seed: int = 0) -> Engine:
    require_known("engine for the likelihood", name, ENGINES)
    return LikelihoodEngine(problem, seed)


class LikelihoodEngine(Engine):
    name = "search"
    problem: Problem[Likelihood]

    def __init__(self, problem: Problem[Likelihood], seed: int = 0) -> None:
        super().__init__(problem, seed)
        self._prover = Prover(problem) if can_be_proved(problem) else None
        self._has_proved = False
        self.horizon = math.inf if self._prover else problem.evidence.least_cost

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        found, self.notes = Outcome(None, math.inf, self.problem.evidence.least_cost), ()
        if not self._has_proved:  # a proof that fails leaves no graph
            found = self._search(formula, budget.part(SEARCH_SHARE) if self._prover else budget, floor, near)
        if self._prover and found.bound < cutoff and not suffices(found.cost, floor):
            proved = self._prover.prove(
                demands_of(self.problem, formula), budget, min(cutoff, found.cost + TIES)
            )
            is_finished = proved.bound >= min(proved.cost, cutoff)
            # Of two graphs that tie, the search's has the fewer confounders.
            best = found if found.cost <= proved.cost + tie(proved.cost) / 10 else proved
            found = Outcome(best.graph, best.cost, min(best.cost, max(found.bound, proved.bound)))
            self._has_proved |= is_finished
            self.provers = frozenset(["scip"] if is_finished else [])
            if not (is_finished or budget.expired):  # a higher bound would need too many districts
                self.horizon = min(self.horizon, found.bound)
        return found if found.cost < cutoff else Outcome(None, math.inf, found.bound)

    def _search(self, formula: Formula, budget: Budget, floor: float, near: Graph | None) -> Outcome:
        problem, demands = self.problem, demands_of(self.problem, formula)
        bound, size = problem.evidence.least_cost, len(problem.variables)
        setting_up = SETUP_SECONDS * size**3
        share = DAG_SHARE if budget.remaining * (1 - DAG_SHARE) > setting_up else DAG_ALONE_SHARE
        near = near or best_dag(problem.evidence, demands, self.seed, budget.part(share).silent())
        can_walk = self._prover or (budget.remaining > setting_up and is_free(WALK_BYTES * size**2))
        if not can_walk and formula.holds(near) and (cost := problem.cost(near)) < math.inf:
            self.notes = (NO_WALK,) if problem.model != "dag" else ()
            return Outcome(near, cost, bound)
        target = Target(problem.evidence, demands)
        first = budget.part(FIRST_SHARE if any(weight == math.inf for _, weight in demands.left) else 1.0)
        found = search(target, self._start(near, demands), self.seed, first, floor)
        if found is None:
            legal = self._any_graph(formula, budget)
            if legal.graph is None or math.isinf(problem.cost(legal.graph)):
                return Outcome(None, math.inf, math.inf if legal.bound == math.inf else bound)
            found = search(target, states_of(legal.graph), self.seed, budget, floor)
            assert found is not None
        graph = graph_of(problem.variables, found)
        return Outcome(graph, problem.cost(graph), bound)

    def _start(self, near: Graph, demands: Demands) -> States:
        """The allowed edges of `near`, or none if those have no finite cost."""
        state = states_of(near.reordered(self.problem.variables)) & demands.allowed
        return state * (self.problem.evidence.cost(graph_of(self.problem.variables, state)) < math.inf)

    def _any_graph(self, formula: Formula, budget: Budget) -> Outcome:
        """A graph that obeys the hard rules, whatever the data say, or a proof that there is none."""
        from satcausal.engines.facts.engine import facts_engine

        problem, evidence = self.problem, self.problem.evidence
        if len(problem.variables) > MAX_VARIABLES:
            return Outcome(None, math.inf, -math.inf)
        none = np.empty(0, np.int64)
        facts = Facts(problem.variables, none, none, none, none, none > 0, np.empty(0))
        facts = replace(facts, isolated=evidence.isolated, context=evidence.context)
        logic = Problem(facts, "dag" if evidence.max_district == 1 else problem.model)
        return facts_engine("sat", logic, self.seed).solve(problem.knowledge.hard & formula, budget)
