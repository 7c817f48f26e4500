"""The relaxation: the best DAG under the rules that a program's columns can enforce, ignoring the others.

A *pool* is a list of scored families for it. The latest pools are cached for the next search.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Indices
from satcausal.budget import Budget
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families.cuts.relaxation import TIE_SLACK
from satcausal.engines.families.exact import portfolio
from satcausal.engines.families.exact.portfolio import Method, Solved
from satcausal.engines.families.rules.sorting import Rules, SortedRules
from satcausal.engines.families.subsets.search import SubsetSearch, state_work
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph, Matrix
from satcausal.problem import Problem, just_below

SCORING_SHARE = 0.8  # of the time left, so that an unfinished scoring still ends with a graph
ASSUMED_PROOF_WORK = 10 * portfolio.FIRST_TURN  # about three turns, where the subset search made no proof
MOST_SPARE_SLACK = 4  # times the slack asked for; a list with more has too many needless families to reuse


class Pool(NamedTuple):
    """The families that no subset beats by more than `slack`, as a program."""

    key: tuple
    slack: float
    program: FamilyProgram
    unscored_bound: float | None  # if the scoring was cut short, the only bound that holds


class Pools:
    def __init__(self, source: FamilySource) -> None:
        self.source = source
        self._kept: dict[bool, Pool] = {}  # the latest pool with the least slack, and the latest with more

    def pool(self, rules: SortedRules, slack: float, budget: Budget, required: Matrix | None = None) -> Pool:
        """`required` takes the place of the rules' own required edges. Such a pool is not kept."""
        slack = max(slack, TIE_SLACK)  # so that listing the ties needs no second scoring
        kept = self._kept.get(slack > TIE_SLACK) if required is None else None
        if kept and kept.key == rules.key and slack <= kept.slack <= MOST_SPARE_SLACK * slack:
            return kept
        families = self.source.families(
            budget.part(SCORING_SHARE),
            slack=slack + rules.slack,
            required=rules.required if required is None else required,
            forbidden=rules.forbidden,
            most_parents=rules.most_parents,
        )
        pool = Pool(rules.key, slack, rules.program(families), None)
        if families.unscored is not None:
            best, listed = families.unscored.copy(), np.diff(families.first_family) > 0
            best[listed] = np.maximum(best[listed], families.score[families.first_family[:-1][listed]])
            return pool._replace(unscored_bound=-min(float(best.sum()), self.source.total_ceiling()))
        if required is None:
            self._kept[slack > TIE_SLACK] = pool
        return pool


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
    work, heuristic = relaxed.subsets or (ASSUMED_PROOF_WORK, None)
    group = portfolio.group_size(program, portfolio.TURN_GROWTH * work)
    search = SubsetSearch(program, group, budget, heuristic)
    complete = search.run(
        cutoff, budget, patience * work / state_work(program), cutoff - just_below(relaxed.bound)
    )
    return search.used_columns(budget) if complete else None
