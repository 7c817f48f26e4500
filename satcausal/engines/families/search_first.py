"""Solve a table's problem at any size: search over orders first, then prove the optimum if that is in reach.

A proof needs a list of all the undominated families. Without one, the result is the best graph found and a
bound that holds for any number of parents. A list up to a few parents then serves only to find better graphs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome, suffices
from satcausal.engines.families.exact.engine import FamilyEngine
from satcausal.engines.families.rules.repair import regrown, repaired
from satcausal.engines.families.rules.sorting import SortedRules
from satcausal.engines.families.stored_list import StoredFamilies
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import TRUE, Formula
from satcausal.problem import Problem, just_below

if TYPE_CHECKING:
    from satcausal.evidence.scores.listing import FamilyListing
    from satcausal.evidence.scores.source import TableScores

QUICK_WORK = 3e8  # a list that takes no more, even unpruned, is made at once: a first graph would not help
NARROW = 13  # variables; see `_is_short`
FIRST_SHARE = 0.4  # of the time, for the search that comes before a proof or a short list
FIRST_ITERATIONS = 15  # per variable, before a proof; few are needed, as the proof corrects any miss
BRIEF_SECONDS = 1.0  # with less, a proof will hardly correct the first graph, so that is searched in full
LEAST_SECONDS = 0.1  # for a first graph, even if reading the table took all the time
CHECK_SECONDS = 3e-4  # per variable, kept back to score the graph here and in the independent check
PRUNING_MARGIN = 8.0  # nats: margins are exact up to here, three times what a verdict needs
SHORT_LIST_WORK = 0.02  # of the work allowed for the whole list: about a second by default
SHORT_LIST_SHARE = 0.2  # of the time left, for solving over the short list
SETTLED_LIST_SECONDS = 1.5  # to solve the short list in, under the time limit "auto"
NO_PROOF = (
    "There are too many parent sets to prove an optimum in this time. "
    "For a proof, set max_parents, choose fewer columns or give more time."
)


def _is_short(listing: "FamilyListing", work: float) -> bool:
    """Whether to make the list at once. On a narrow table, a search would score as many families."""
    return sum(listing.unpruned_work) <= max(QUICK_WORK, work if len(listing.limits) <= NARROW else 0)


class SearchFirstEngine(Engine):
    def __init__(self, exact: FamilyEngine) -> None:
        super().__init__(exact.problem, exact.seed)
        self.name, self._exact = exact.name, exact
        self._has_proof = False  # of the optimum under the knowledge alone
        self._failed_with = 0.0  # the largest allowance of work under which a proof has failed

    def sibling(self, problem: Problem) -> Engine:
        exact = self._exact.sibling(problem)
        return exact if problem.evidence.on_demand() is None else SearchFirstEngine(exact)

    @cached_property
    def _source(self) -> "TableScores":
        source: TableScores = self.problem.evidence.on_demand()
        return source

    @cached_property
    def _least_cost(self) -> float:
        """A bound that ignores all knowledge, and needs no list."""
        alone = [self._source.score(child, []) for child in range(len(self.problem.variables))]
        by_child = float(np.maximum(self._source.ceilings(), alone).sum())
        return -min(by_child, self.problem.evidence.total_ceiling())

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        from satcausal.evidence.scores.source import WORK_PER_SECOND, affordable_work

        self.notes, self.provers, knowledge = (), frozenset(), self._exact.knowledge
        rules = knowledge if self._has_proof or formula == TRUE else knowledge.extended(formula)
        if self._has_proof or rules.contradictory:
            return self._prove(formula, budget, cutoff, floor, near)
        known, work = rules.sorted, affordable_work(budget)
        listing = self._source.listing(0.0, known.required, known.forbidden, known.most_parents)
        if _is_short(listing, work) or len(listing.children) < len(known.required):
            return self._prove(formula, budget, cutoff, floor, near)
        attempt = _Attempt(self, self._source, known, formula, self._least_cost + known.constant, near)
        if work > self._failed_with and not budget.expired and listing.is_worth_trying(work):
            if budget.remaining < BRIEF_SECONDS:
                attempt.search(budget)
            else:
                attempt.search(budget.part(FIRST_SHARE), FIRST_ITERATIONS)
            self._prune(listing, attempt, work, budget)
            # Listing regressions takes a time that cannot be forecast, so it counts against the proof.
            listing_seconds = 0.0 if listing.regressions else sum(listing.unpruned_work) / WORK_PER_SECOND
            step = budget.for_proof(listing_seconds) if formula == TRUE else budget
            attempt.take(self._prove(formula, step, cutoff, floor, attempt.best.graph or near))
            self._failed_with = self._failed_with if attempt.is_settled(cutoff, floor) else work
        if not attempt.is_settled(cutoff, floor) and not (budget.expired and attempt.best.graph):
            self.notes = (NO_PROOF,)
            if formula != TRUE:  # one of many questions
                attempt.search(budget, iterations=1)
            limit = listing.affordable_parents(SHORT_LIST_WORK * min(work, 1e12))
            if formula == TRUE or (attempt.best.graph is None and cutoff == math.inf):
                self.notes += self._go_on(attempt, int(min(limit, len(known.required))), budget)
        best = attempt.best
        return best if best.cost < cutoff else Outcome(None, math.inf, best.bound)

    def _prune(self, listing: "FamilyListing", attempt: "_Attempt", work: float, budget: Budget) -> None:
        """Where it pays, give the exact engine only the families of DAGs near the first graph."""
        from satcausal.engines.families import pruning

        if attempt.formula != TRUE or attempt.best.graph is None or self.horizon < math.inf:
            return
        if pruning.is_worthwhile(listing, work):
            horizon = attempt.best.cost + PRUNING_MARGIN
            if families := pruning.pruned_families(listing, attempt.rules.constant - horizon, budget):
                near = StoredFamilies(self.problem.variables, families)
                near.take_traits(self._source)
                self._exact, self.horizon = self._exact.sibling(replace(self.problem, evidence=near)), horizon

    def _prove(
        self, formula: Formula, budget: Budget, cutoff: float, floor: float, near: Graph | None
    ) -> Outcome:
        outcome = self._exact.solve(formula, budget, cutoff=min(cutoff, self.horizon), floor=floor, near=near)
        outcome = outcome._replace(bound=min(outcome.bound, self.horizon))
        self.provers = self._exact.provers
        self._has_proof |= formula == TRUE and outcome.bound >= min(outcome.cost, cutoff)
        return outcome

    def _go_on(self, attempt: "_Attempt", limit: int, budget: Budget) -> tuple[str, ...]:
        """With no proof in reach, search for the best graph. Returns notes on what is proven of it."""
        from satcausal.evidence.scores.short_list import ShortList

        notes: tuple[str, ...] = ()
        # Stepwise selection misses parents that matter only together, and ignores most rules.
        needs_list = attempt.rules.left or self.name != "auto" or not attempt.orders.scorer.is_additive
        if needs_list and (limit > 1 or attempt.rules.left):
            attempt.search(budget.part(FIRST_SHARE))
            short = ShortList(self._source, limit, attempt.orders.families_found)
            exact, before = self._exact.sibling(replace(self.problem, evidence=short)), attempt.best
            share = 1 - SHORT_LIST_SHARE if attempt.breaks_rules else SHORT_LIST_SHARE
            is_brief = budget.stops_when_settled and not attempt.rules.left and self.name == "auto"
            step = budget.part(share, SETTLED_LIST_SECONDS if is_brief else math.inf)
            found = exact.solve(attempt.formula, step.silent(), near=before.graph)
            attempt.take(found._replace(bound=-math.inf))
            if found.bound >= found.cost and found.graph:
                parents = "1 parent" if limit == 1 else f"{limit} parents"
                notes = (f"It is proven that no DAG with at most {parents} a variable scores higher.",)
            if found.graph and found.cost < just_below(before.cost):
                attempt.orders.suggest(found.graph.directed)
        attempt.search(budget)
        return notes

    def solve_each(self, formulas: Sequence[Formula], budget: Budget) -> Sequence[Outcome] | None:
        return self._exact.solve_each(formulas, budget) if self.horizon == math.inf else None

    def ranked(self, budget: Budget, *, classes: bool, cutoff: float) -> Iterator[Outcome] | None:
        ranked = self._exact.ranked(budget, classes=classes, cutoff=min(cutoff, self.horizon))
        beyond = [Outcome(None, math.inf, self.horizon)] * (cutoff > self.horizon)
        return ranked and chain(ranked, beyond)


class _Attempt:
    """The best legal graph and bound of one solve, and the order search that feeds it."""

    def __init__(
        self,
        engine: Engine,
        source: "TableScores",
        rules: SortedRules,
        formula: Formula,
        bound: float,
        near: Graph | None,
    ) -> None:
        from satcausal.engines.orders.search import OrderSearch

        self.problem, self.rules, self.formula = engine.problem, rules, formula
        scorer = source.scorer(rules.forbidden, rules.parent_limits, rules.edge_costs)
        self.orders: OrderSearch = OrderSearch(scorer, rules.required, rules.before, engine.seed)
        if near is not None:
            self.orders.suggest(near.reordered(self.problem.variables).directed)
        self.best = Outcome(None, math.inf, bound)
        self.breaks_rules = False  # whether the search's best graph violates a rule, and so needed repair
        self._taken = -math.inf  # the search's score when its graph was last taken

    def is_settled(self, cutoff: float, floor: float) -> bool:
        return self.best.bound >= min(self.best.cost, cutoff) or suffices(self.best.cost, floor)

    def take(self, outcome: Outcome) -> None:
        """A tie goes to the newer graph, which may come with a proof."""
        graph, cost, _ = outcome if just_below(outcome.cost) <= self.best.cost else self.best
        self.best = Outcome(graph, cost, min(cost, max(outcome.bound, self.best.bound)))

    def search(self, budget: Budget, iterations: float = math.inf) -> None:
        rules, source = self.rules, self.problem.evidence

        def report(score: float) -> None:
            if not rules.left and not rules.local:
                budget.report(min(rules.constant - score, self.best.cost), self.best.bound)

        if self.best.graph is None and budget.remaining < LEAST_SECONDS:
            self.orders.start(budget.at_least(LEAST_SECONDS))
        for_checks = min(CHECK_SECONDS * len(rules.required), budget.remaining / 4)
        step = budget.part(at_most=budget.remaining - for_checks) if budget.time_limit else budget
        self.orders.run(step, iterations, report)
        if self.orders.score > self._taken:
            self._taken, graph = self.orders.score, self.orders.graph(self.problem.variables)
            legal: Graph | None = graph
            if rules.left or rules.local:
                step = budget if self.best.graph else budget.at_least(LEAST_SECONDS)
                legal = repaired(graph, rules, source, step) or regrown(graph, rules, source, step)
                self.breaks_rules = not all(demand.formula.holds(graph) for demand in rules.left)
            if legal is not None and (cost := self.problem.cost(legal)) < math.inf:
                self.take(Outcome(legal, cost, -math.inf))
                budget.report(self.best.cost, self.best.bound)
