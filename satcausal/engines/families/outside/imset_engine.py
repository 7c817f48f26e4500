"""The characteristic-imset integer program, solved by SCIP. Equivalent DAGs are one point of its imset."""

import math

from satcausal.budget import Budget
from satcausal.encodings.imsets import characteristic_imsets, require_few_subsets
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.families.exact.relaxed import Pools
from satcausal.engines.families.outside.scip_solver import by_scip
from satcausal.engines.families.outside.solver import OutsideSolver
from satcausal.engines.families.rules.repair import regrown, repaired
from satcausal.engines.families.rules.sorting import Rules
from satcausal.engines.orders.listed import ListedOrderSearch
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem

# Of the local search for a first graph, per variable. The small problems that this engine takes need no more.
PERTURBATIONS = 20


class ImsetEngine(Engine):
    """The imset's costs need the score of every subset of a family, so no family is pruned."""

    name = "imset"

    def __init__(self, problem: Problem[FamilySource], seed: int = 0) -> None:
        super().__init__(problem, seed)
        self._pools = Pools(problem.evidence)

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        self.provers, source, names = frozenset(), self.problem.evidence, self.problem.variables
        known = Rules.of(self.problem).extended(formula)
        if known.contradictory:
            return Outcome(None, math.inf, math.inf)
        rules = known.sorted
        require_few_subsets(source, rules.parent_limits)
        pool = self._pools.pool(rules, math.inf, budget)
        if pool.unscored_bound is not None:
            return Outcome(None, math.inf, pool.unscored_bound + rules.constant)
        program = pool.program
        orders = (
            ListedOrderSearch(program, self.seed) if (program.first[1:] > program.first[:-1]).all() else None
        )
        if orders is None or orders.choice is None:
            return Outcome(None, math.inf, math.inf)
        imsets = characteristic_imsets(program)
        orders.improve(PERTURBATIONS * program.size)
        graph: Graph | None = program.graph(names, orders.choice)
        if graph and rules.left:
            graph = repaired(graph, rules, source, budget) or regrown(graph, rules, source, budget)
        cost = self.problem.cost(graph) if graph else math.inf
        top = min(cost, cutoff) - rules.constant
        solved = OutsideSolver(self.name, by_scip).under_rules(
            program, rules.left, names, top, budget, imsets
        )
        self.provers = solved.provers if solved.bound >= min(top, solved.cost) else frozenset()
        bound = min(cost, cutoff) if solved.bound >= top else solved.bound + rules.constant
        if solved.choice is not None:
            graph, cost = program.graph(names, solved.choice), solved.cost + rules.constant
        return Outcome(graph, cost, bound) if cost < cutoff else Outcome(None, math.inf, bound)
