"""The best DAG under the rules that a program's columns can enforce, leaving the other rules aside."""

import math
from functools import cached_property

from satcausal.arrays import Indices
from satcausal.budget import Budget
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families import portfolio
from satcausal.engines.families.pools import Pools
from satcausal.engines.families.portfolio import Method, Solved
from satcausal.engines.families.rules import Rules, SortedRules
from satcausal.engines.families.subsets import SubsetSearch, state_work
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph
from satcausal.problem import Problem, shaved


class RelaxedSearch:
    """Every other search starts from this one's optimum, and takes its families from `pools`."""

    def __init__(self, problem: Problem[FamilySource], method: Method, seed: int) -> None:
        self.problem, self.method, self.seed = problem, method, seed
        self.pools = Pools(problem.evidence)
        self._proved: tuple[Graph | None, Solved] | None = None  # under the knowledge alone

    @cached_property
    def knowledge(self) -> Rules:
        return Rules.of(self.problem)

    def graph(self, program: FamilyProgram, choice: Indices) -> Graph:
        return Graph.from_matrices(self.problem.variables, program.directed(choice))

    def best(
        self,
        rules: SortedRules,
        budget: Budget,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> tuple[Graph | None, Solved]:
        """The search starts from the order of `near`. The costs returned leave out `rules.constant`."""
        if self._proved and rules.key == self.knowledge.sorted.key:
            return self._proved
        key, _, program, ceiling = self.pools.pool(rules, 0.0, budget)

        def report(cost: float, bound: float) -> None:
            legal = math.inf if rules.left else cost
            budget.report(legal + rules.constant, (bound if ceiling is None else ceiling) + rules.constant)

        depths = near.reordered(self.problem.variables).ancestry.sum(axis=0) if near else None
        limits = {"cutoff": cutoff - rules.constant, "floor": floor - rules.constant}
        solved = portfolio.cheapest_dag(
            program, self.method, budget, seed=self.seed, depths=depths, report=report, **limits
        )
        graph = None if solved.choice is None else self.graph(program, solved.choice)
        if ceiling is not None:
            # Its patterns and ties would mislead a later search over all the families.
            return graph, Solved(solved.choice, solved.cost, min(ceiling, solved.cost))
        if solved.bound == solved.cost and key == self.knowledge.sorted.key:
            self._proved = graph, solved
        return graph, solved


def used_columns(
    program: FamilyProgram, relaxed: Solved, cutoff: float, budget: Budget, patience: float
) -> Indices | None:
    """The columns of the choices below the cutoff; None if that takes over `patience` times the proof."""
    work, heuristic = relaxed.subsets or (10 * portfolio.FIRST_TURN, None)
    group = portfolio.group_size(program, portfolio.TURN_GROWTH * work)
    search = SubsetSearch(program, group, budget, heuristic)
    complete = search.run(
        cutoff, budget, patience * work / state_work(program), cutoff - shaved(relaxed.bound)
    )
    return search.used_columns(budget) if complete else None
