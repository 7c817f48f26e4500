"""Solve a score problem with one more formula. Engines differ only in the `Method` that proves a DAG best."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from satcausal.budget import Budget
from satcausal.encodings.integer_program import FamilyProgram, Indices, unpacked
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.families import ancestry, portfolio, ranking
from satcausal.engines.families.portfolio import Method, Solved
from satcausal.engines.families.referee import FormulaReferee
from satcausal.engines.families.repair import repaired
from satcausal.engines.families.rules import Demand, Rules, SortedRules, survives_deletion
from satcausal.engines.families.subset_tables import MAX_VARIABLES
from satcausal.engines.families.subsets import Steps, SubsetSearch, state_work
from satcausal.engines.families.tree import Tree, shaved
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph, Matrix
from satcausal.knowledge.statements import Ancestor, Atom, Formula, Not
from satcausal.problem import Problem

SCORING_SHARE = 0.8  # of the time left, so that an unfinished scoring still ends with a graph
FIRST_BAND, WIDEST_BAND = 2.0, 1e5
TIE_SLACK = 1e-4  # every pool has this much, so that listing the ties needs no second scoring
RANKED_VARIABLES = 25
NOTHING = Outcome(None, math.inf, math.inf)


class _Pool(NamedTuple):
    """The families within `slack` of being undominated."""

    key: tuple
    slack: float
    program: FamilyProgram
    unscored_bound: float | None  # if the scoring was cut short, the only bound that holds


class FamilyEngine(Engine):
    def __init__(self, name: str, method: Method, problem: Problem[FamilySource], seed: int) -> None:
        super().__init__(problem, seed)
        self.name = name
        self._method = method
        self._source = problem.evidence
        self._pools: dict[bool, _Pool] = {}  # the latest with the least slack, and with more
        self._proved: dict[tuple, Solved] = {}
        self._optimum: Outcome | None = None  # under the knowledge alone

    def sibling(self, problem: Problem) -> Engine:
        return FamilyEngine(self.name, self._method, problem, self.seed)

    @cached_property
    def _knowledge(self) -> Rules:
        knowledge = self.problem.knowledge
        soft = [Demand(rule.formula, rule.weight) for rule in knowledge.soft]
        return Rules(self.problem.variables, soft).extended(knowledge.hard)

    def _graph(self, program: FamilyProgram, choice: Indices) -> Graph:
        return Graph.from_matrices(self.problem.variables, program.directed(choice))

    def _pool(
        self, rules: SortedRules, slack: float, budget: Budget, required: Matrix | None = None
    ) -> _Pool:
        slack = max(slack, TIE_SLACK)
        known = self._pools.get(slack > TIE_SLACK)
        if required is None and known and known.key == rules.key and slack <= known.slack <= 4 * slack:
            return known
        families = self._source.families(
            budget.part(SCORING_SHARE),
            slack=slack + rules.slack,
            required=rules.required if required is None else required,
            forbidden=rules.forbidden,
        )
        pool = _Pool(rules.key, slack, rules.program(families), None)
        if families.unscored is not None:
            best, listed = families.unscored.copy(), np.diff(families.first_family) > 0
            best[listed] = np.maximum(best[listed], families.score[families.first_family[:-1][listed]])
            return pool._replace(unscored_bound=-float(best.sum()))
        if required is None:
            self._pools[slack > TIE_SLACK] = pool
        return pool

    def _relaxed(
        self, rules: SortedRules, budget: Budget, cutoff: float, floor: float, near: Graph | None
    ) -> tuple[Graph | None, Solved]:
        """The best DAG under the rules that columns can enforce. Costs leave out `rules.constant`."""
        pool = self._pool(rules, 0.0, budget)
        known = pool.unscored_bound
        solved = self._proved.get(pool.key) if known is None else None
        if solved is None:

            def report(cost: float, bound: float) -> None:
                legal = math.inf if rules.left else cost
                budget.report(legal + rules.constant, (bound if known is None else known) + rules.constant)

            depths = near.reordered(self.problem.variables).ancestry.sum(axis=0) if near else None
            options = {"cutoff": cutoff - rules.constant, "floor": floor - rules.constant}
            solved = portfolio.cheapest_dag(
                pool.program, self._method, budget, seed=self.seed, depths=depths, report=report, **options
            )
        if known is not None:
            solved = solved._replace(bound=min(known, solved.cost))
        elif solved.bound == solved.cost and pool.key == self._knowledge.sorted.key:
            self._proved[pool.key] = solved
        return None if solved.choice is None else self._graph(pool.program, solved.choice), solved

    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        known = self._optimum
        if known and (known.graph is None or known.cost >= cutoff or formula.holds(known.graph)):
            outcome = known
        else:
            plain = next(formula.atoms(), None) is None and formula.holds(Graph(()))
            rules = self._knowledge if plain else self._knowledge.extended(formula)
            floor = max(floor, known.cost) if known else floor
            outcome = (
                NOTHING if rules.contradictory else self._search(rules.sorted, budget, cutoff, floor, near)
            )
            if known and outcome.bound < outcome.cost:
                tied = shaved(outcome.cost) <= known.cost
                outcome = outcome._replace(bound=outcome.cost if tied else max(outcome.bound, known.cost))
            if plain and outcome.bound == outcome.cost:
                self._optimum = outcome
        return outcome if outcome.cost < cutoff else Outcome(None, math.inf, outcome.bound)

    def _search(
        self, rules: SortedRules, budget: Budget, cutoff: float, floor: float, near: Graph | None
    ) -> Outcome:
        if rules.left:
            graph, relaxed = self._relaxed(rules, budget.part(0.9), cutoff, -math.inf, near)
        else:
            graph, relaxed = self._relaxed(rules, budget, cutoff, floor, near)
        best = Outcome(graph, relaxed.cost + rules.constant, relaxed.bound + rules.constant)
        if shaved(cutoff) <= best.bound < best.cost:
            best = best._replace(bound=max(best.bound, cutoff))
        if graph is None or all(demand.formula.holds(graph) for demand in rules.left):
            return best
        narrow = cutoff - best.bound < FIRST_BAND  # greedy changes will not land there
        legal = None if narrow else repaired(graph, rules, self._source, budget)
        best = Outcome(legal, self.problem.cost(legal) if legal else math.inf, best.bound)
        return self._search_bands(rules, relaxed, best, budget, cutoff, floor)

    def _search_bands(
        self, rules: SortedRules, relaxed: Solved, best: Outcome, budget: Budget, cutoff: float, floor: float
    ) -> Outcome:
        """Enforce the other rules among graphs within an ever wider band above the relaxed optimum.

        A family that a subset beats by more than the band is in no such graph: with the subset, the graph
        would obey the relaxation and beat its optimum.
        """
        base, band = relaxed.bound + rules.constant, FIRST_BAND
        undominated = all(survives_deletion(demand.formula) for demand in rules.left)
        while best.bound < min(best.cost, cutoff) and best.cost > floor and not budget.expired:
            budget.report(best.cost, best.bound)
            top = min(best.cost, cutoff, base + band if band < WIDEST_BAND else math.inf)
            pool = self._pool(rules, 0.0 if undominated else top - base, budget)
            if pool.unscored_bound is not None:
                break
            program = self._narrowed(pool.program, relaxed, top - rules.constant, budget)
            referee = FormulaReferee(rules.left, program, self.problem.variables)
            tree = Tree(program, top - rules.constant, referee=referee, rows=referee.first_rows())
            tree.run(budget, floor=floor - rules.constant)
            if tree.choice is not None:
                best = Outcome(self._graph(program, tree.choice), tree.cost + rules.constant, best.bound)
            proven = min(top, best.cost) if tree.finished else tree.bound + rules.constant
            best, band = best._replace(bound=max(best.bound, proven)), band * 4
        return best._replace(bound=min(best.bound, best.cost))

    def _steps(
        self, program: FamilyProgram, relaxed: Solved, cutoff: float, budget: Budget, patience: float
    ) -> list[Steps] | None:
        """The subset search's paths to every choice below the cutoff, for `patience` times the first work."""
        work, heuristic = relaxed.subsets or (10 * portfolio.FIRST_TURN, None)
        search = SubsetSearch(
            program, portfolio.group_size(program, portfolio.TURN_GROWTH * work), budget, heuristic
        )
        states = patience * work / state_work(program)
        complete = search.run(cutoff, budget, states, slack=cutoff - shaved(relaxed.bound))
        return search.steps(budget) if complete else None

    def _narrowed(
        self, program: FamilyProgram, relaxed: Solved, cutoff: float, budget: Budget
    ) -> FamilyProgram:
        """Where the subset search did best, let it drop the columns that no choice below the cutoff uses."""
        if not relaxed.subsets or program.size > MAX_VARIABLES or cutoff == math.inf:
            return program
        layers = self._steps(program, relaxed, cutoff, budget, 10)
        if not layers or not len(layers[0].column):
            return program
        return program.restricted(np.unique(np.concatenate([steps.column for steps in layers])))

    def solve_each(self, formulas: Sequence[Formula], budget: Budget) -> Sequence[Outcome] | None:
        atoms = [formula.parts[0] if isinstance(formula, Not) else formula for formula in formulas]
        size, rules = len(self.problem.variables), self._knowledge.sorted
        worthwhile = len(formulas) >= 2 ** (size - 13) and ancestry.fits(size)
        if not worthwhile or self._knowledge.contradictory or rules.left:
            return None
        if not all(isinstance(atom, Ancestor) for atom in atoms):
            return None
        search = self._ancestry_search(rules, budget)
        if search is None:
            return None
        sweeps: dict[tuple[int, bool], list[tuple[int, int]]] = {}
        for position, (atom, formula) in enumerate(zip(atoms, formulas, strict=True)):
            assert isinstance(atom, Atom)
            sweeps.setdefault((rules.index[atom.a], atom is formula), []).append(
                (position, rules.index[atom.b])
            )
        outcomes = [Outcome(None, math.inf, self._optimum.cost if self._optimum else -math.inf)] * len(
            formulas
        )
        for (source, wanted), targets in sweeps.items():
            if budget.expired:
                break
            search.sweep(source, wanted)
            for position, target in targets:
                parents, cost = search.optimum(target)
                graph = (
                    None
                    if parents is None
                    else Graph.from_matrices(self.problem.variables, unpacked(parents[None], size))
                )
                outcomes[position] = Outcome(graph, cost + rules.constant, cost + rules.constant)
        return outcomes

    def _ancestry_search(self, rules: SortedRules, budget: Budget) -> ancestry.AncestrySearch | None:
        pools = []
        for parent in range(len(rules.required)):
            required = rules.required.copy()
            required[parent] |= ~rules.forbidden[parent]
            required[parent, parent] = False
            pools.append(self._pool(rules, 0.0, budget, required))
        pools.append(self._pool(rules, 0.0, budget))
        if any(pool.unscored_bound is not None for pool in pools):
            return None
        return ancestry.AncestrySearch([pool.program for pool in pools])

    def ranked(self, budget: Budget, *, classes: bool, cutoff: float) -> Iterator[Outcome] | None:
        rules, size = self._knowledge.sorted, len(self.problem.variables)
        if self._knowledge.contradictory or rules.left or size > MAX_VARIABLES:
            return None
        graph, relaxed = self._relaxed(rules, budget, math.inf, -math.inf, None)
        if graph is None or relaxed.bound < relaxed.cost or (size > RANKED_VARIABLES and not relaxed.subsets):
            return None
        return self._ranked(rules, relaxed, budget, classes, cutoff - rules.constant)

    def _ranked(
        self, rules: SortedRules, relaxed: Solved, budget: Budget, classes: bool, cutoff: float
    ) -> Iterator[Outcome]:
        """List a band above the optimum, then a wider one."""
        seen: set[int] = set()
        band, keep, reached, slack = 2 * FIRST_BAND, 128, relaxed.cost, 0.0
        while reached < cutoff:
            top = min(cutoff, relaxed.cost + band if band < WIDEST_BAND else math.inf)
            slack = (
                slack if slack >= top - relaxed.cost else min(2 * (top - relaxed.cost), cutoff - relaxed.cost)
            )
            _, _, program, unscored = self._pool(rules, slack, budget)
            layers = self._steps(program, relaxed, top, budget, math.inf) if unscored is None else None
            labels = ranking.family_labels(program, classes, self._source.targets)
            while True:
                found = (
                    None if layers is None else ranking.best_paths(layers, program, labels, top, keep, budget)
                )
                if found is None:
                    yield Outcome(None, math.inf, reached + rules.constant)
                    return
                for choice, label in zip(found[0], found[1].tolist(), strict=True):
                    if label not in seen:
                        seen.add(label)
                        reached = max(reached, math.fsum(program.cost[choice]))
                        yield Outcome(self._graph(program, choice), *[reached + rules.constant] * 2)
                if len(found[1]) < keep:
                    break
                keep *= 4
            band, reached = (
                band * (2 if len(seen) < 20 else 1.4),
                max(reached, shaved(top)) if top < cutoff else cutoff,
            )
