"""PySAT on the clause encoding: one incremental solver for hard constraints, and a new one per optimum."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from satcausal.budget import Budget, StopFlag
from satcausal.encodings.weighted_clauses import encode_facts
from satcausal.engines.base import Outcome
from satcausal.engines.facts.core_guided import CoreGuided
from satcausal.engines.facts.hardening import Hardening, PairValue
from satcausal.evidence.facts import Facts
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem, just_below

# These can be interrupted, give correct cores, and have permissive licences.
SOLVERS = ("glucose3", "minisat22")


class SatSolver:
    """Every method raises TimeoutError if the budget ends before the solver is ready."""

    def __init__(self, problem: Problem[Facts], budget: Budget, solver: str = SOLVERS[0]) -> None:
        self._problem, self._name = problem, solver
        self._encoding = encode_facts(problem, budget, math.inf)  # weights are Python's integers
        self._graph = self._encoding.graph
        self._cores = self._encoding.add_cores().tolist()
        self._oracle: Any = None
        self._loaded = 0

    def _load(self, oracle: Any, first_block: int, budget: Budget) -> int:
        """Hand over the clauses from `first_block` on, as far as time allows. Returns the next block."""
        blocks = self._graph.cnf.blocks
        while first_block < len(blocks) and not budget.expired:
            oracle.append_formula(blocks[first_block].tolist())
            first_block += 1
        return first_block

    def any_graph(self, formula: Formula, budget: Budget) -> Outcome:
        """A graph that satisfies the formula and all that is hard. Learned clauses serve the next call."""
        from pysat.solvers import Solver

        assumption = self._graph.literal(formula)
        if self._oracle is None:
            self._oracle = Solver(name=self._name)
        self._loaded = self._load(self._oracle, self._loaded, budget)
        if budget.expired:
            raise TimeoutError
        self._oracle.clear_interrupt()
        found = _interruptible(
            lambda _stop: self._oracle.solve_limited([assumption], True), self._oracle, budget
        )
        if not found:
            return Outcome(None, math.inf, 0.0 if found is None else math.inf)
        graph = self._graph.decode(self._oracle.get_model())
        return Outcome(graph, self._problem.cost(graph), 0.0)

    def best_graph(self, formula: Formula, budget: Budget, cutoff: float, hardening: Hardening) -> Outcome:
        """The cheapest graph below the cutoff, starting from the known cores."""
        from pysat.solvers import Solver

        scale, wanted = self._encoding.scale, self._graph.literal(formula)
        clauses = [[wanted], *self._hardened(hardening)]
        with Solver(name=self._name) as oracle:
            self._load(oracle, 0, budget)
            if budget.expired:
                raise TimeoutError
            oracle.append_formula(clauses)
            search = CoreGuided(
                oracle, self._graph.cnf.variables, self._encoding.soft, just_below(cutoff) * scale
            )
            for core in self._cores:
                search.take(core)
            finished = _interruptible(search.run, oracle, budget, lambda: min(search.bound / scale, cutoff))
        graph = None if search.model is None else self._graph.decode(search.model)
        cost = math.inf if graph is None else search.limit / scale
        return Outcome(graph, cost, min(cost, cutoff, math.inf if finished else search.bound / scale))

    def _hardened(self, hardening: Hardening) -> list[list[int]]:
        """The clauses that express the hardening."""
        directed, bidirected = self._graph.directed.tolist(), self._graph.bidirected.tolist()

        def denied(setting: PairValue) -> list[int]:
            a, b, value = setting
            edges = {FORWARD: directed[a][b], BACKWARD: directed[b][a], CONFOUNDED: bidirected[a][b]}
            if hardening.ancestral and value:  # a pair has one edge at most
                return [-edges[value]]
            return [-literal if value & edge else literal for edge, literal in edges.items()]

        clauses = [[literal for each in nogood for literal in denied(each)] for nogood in hardening.nogoods]
        if hardening.ancestral:
            both = np.stack([self._graph.bidirected, self._graph.ancestry], axis=-1)
            clauses += (-both).reshape(-1, 2).tolist()
        return clauses


def _interruptible(
    call: Callable[[StopFlag], Any],
    solver: Any,
    budget: Budget,
    bound: Callable[[], float] = lambda: -math.inf,
) -> Any:
    """Run `call`, while reporting `bound` and interrupting the solver once the budget ends."""

    def poll() -> None:
        budget.report(math.inf, bound())
        if budget.expired:
            solver.interrupt()

    return budget.run(call, poll)
