"""PySAT on the clause encoding: one kept solver for what must hold, and RC2 for what is weighted."""

import math
from collections.abc import Callable
from typing import Any

from satcausal.budget import Budget, StopFlag
from satcausal.encodings.weighted_clauses import encode_facts
from satcausal.engines.base import Outcome
from satcausal.engines.facts.cores import find_cores
from satcausal.evidence.facts import Facts
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem, shaved

# These can be interrupted, give RC2 correct cores, and have permissive licences.
SOLVERS = ("glucose3", "minisat22")


class _ReachedCutoff(Exception):
    pass


class SatSolver:
    """Every method raises TimeoutError if the budget ends before the solver is ready."""

    def __init__(self, problem: Problem[Facts], budget: Budget, solver: str = SOLVERS[0]) -> None:
        self._problem, self._name = problem, solver
        self._encoding = encode_facts(problem, budget, math.inf)  # RC2 counts in Python's integers
        self._graph = self._encoding.graph
        if self._encoding.soft:  # implied already, but unit propagation would not see them
            self._graph.cnf.add_rows(-self._encoding.satisfied[find_cores(self._encoding.facts).fixed])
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
        found = _interruptible(lambda: self._oracle.solve_limited([assumption], True), self._oracle, budget)
        if not found:
            return Outcome(None, math.inf, 0.0 if found is None else math.inf)
        graph = self._graph.decode(self._oracle.get_model())
        return Outcome(graph, self._problem.cost(graph), 0.0)

    def best_graph(self, formula: Formula, budget: Budget, cutoff: float) -> Outcome:
        """Core-guided MaxSAT. It finds no graph before the best one, so a time-out leaves only a bound."""
        from pysat.examples.rc2 import RC2Stratified
        from pysat.formula import WCNF

        scale = self._encoding.scale
        limit = shaved(cutoff) * scale
        hard = [self._graph.literal(formula)]
        weighted = WCNF()
        for literal, weight in self._encoding.soft.items():
            if weight >= limit:
                hard.append(literal)
            else:
                weighted.append([literal], weight)
        weighted.nv = self._graph.cnf.variables + 1
        weighted.append([weighted.nv], 1)  # always satisfiable: RC2Stratified needs a soft clause
        bound = 0.0

        class Bounded(RC2Stratified):
            def process_core(self) -> None:
                nonlocal bound
                if budget.expired:  # an interrupted call leaves no core to trust
                    raise TimeoutError
                super().process_core()
                bound = self.cost / scale
                if self.cost >= limit:
                    raise _ReachedCutoff

        with Bounded(weighted, solver=self._name, minz=True) as rc2:
            self._load(rc2.oracle, 0, budget)
            rc2.oracle.append_formula([[literal] for literal in hard])
            try:
                if budget.expired:
                    raise TimeoutError
                model = _interruptible(lambda: rc2.compute(expect_interrupt=True), rc2, budget, lambda: bound)
            except _ReachedCutoff:
                return Outcome(None, math.inf, cutoff)
            except TimeoutError:
                model = None
            if model is None:  # RC2 says the same for "interrupted" and "unsatisfiable"
                return Outcome(None, math.inf, min(bound, cutoff) if budget.expired else cutoff)
            return Outcome(self._graph.decode(model), rc2.cost / scale, rc2.cost / scale)


def _interruptible(
    call: Callable[[], Any], solver: Any, budget: Budget, bound: Callable[[], float] = lambda: -math.inf
) -> Any:
    def poll() -> None:
        budget.report(math.inf, bound())
        if budget.expired:
            solver.interrupt()

    def work(_stop: StopFlag) -> Any:
        return call()

    return budget.run(work, poll)
