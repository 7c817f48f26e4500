"""Prove a graph optimal among those whose districts are within a size limit.

The tables of `bounds` honour the rules about one variable's parents and about order. They leave a few
hundred districts, among which an integer program chooses. Any other rule joins that program as clauses,
and the list of districts then widens until it holds every graph that could beat the best one found.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from satcausal.budget import Budget
from satcausal.encodings.district_program import DistrictProgram, Districts
from satcausal.encodings.family_clauses import family_rows
from satcausal.encodings.instances import LinearInstance
from satcausal.engines.base import Outcome
from satcausal.engines.likelihood.bounds import (
    STRICTLY,
    Families,
    Pruner,
    Relaxed,
    Table,
    TooManyError,
    least_within,
)
from satcausal.engines.likelihood.listing import (
    fit_table,
    has_only_pairs,
    least_charges,
    least_fit_table,
    listed,
)
from satcausal.engines.likelihood.pairs import Known, scan_pairs
from satcausal.engines.likelihood.rules import Demands, demands_of
from satcausal.engines.likelihood.scip import solved_by_scip
from satcausal.errors import InputError, OutOfTime
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.graphs.graph import Matrix
from satcausal.knowledge.statements import TRUE, Ancestor, AtMost, Formula, HasEdge, Not
from satcausal.problem import Problem

T = TypeVar("T")
MOST_VARIABLES = 18  # each table then takes 38 MB
MOST_COLUMNS = 50_000  # SCIP seldom finishes with more
MOST_EXPORTED = 200_000  # columns; the side file spells out each one
TIES = 1e-3  # nats; a list this wide holds every graph that ties with the best
# Nats above a bound. Each step lists several times as many districts; the first ones decide verdicts.
WIDTHS = (TIES, 3, 7.5, 12, *range(18, 90, 6), *range(90, 200, 15), 300, 1000, math.inf)


class Sorted(NamedTuple):
    """The demands, grouped by how they are enforced: in the tables, as an order, or as clauses."""

    parent_counts: tuple[tuple[int, int, int, int], ...]  # a variable, a set, and the least and most in it
    before: Matrix
    general: list[tuple[Formula, float]]


def _sorted(demands: Demands, variables: tuple[str, ...]) -> Sorted:
    counts, general, paths, position = [], [], [], variables.index
    before = demands.before
    for formula, weight in demands.left:
        parts = formula.parts if isinstance(formula, AtMost) else (formula,)
        edges = {(position(each.a), position(each.b)) for each in parts if isinstance(each, HasEdge)}
        if weight < math.inf:
            general.append((formula, weight))
        elif len(edges) == len(parts) and len({child for _, child in edges}) == 1:
            bounds = formula.bounds if isinstance(formula, AtMost) else (1, 1)
            counts.append((min(edges)[1], sum(1 << parent for parent, _ in edges), *bounds))
        elif isinstance(formula, Not) and isinstance(formula.parts[0], Ancestor):
            paths.append((formula, weight))
        else:
            general.append((formula, weight))
    # Bans on paths amount to an order only if the rows are nested, as they are for tiers.
    has_more = (before[:, None] & ~before).any(axis=2)
    if (has_more & has_more.T).any():
        return Sorted(tuple(counts), np.zeros_like(before), general + paths)
    return Sorted(tuple(counts), before, general)


@dataclass
class _Tables:
    """The tables for one set of allowed parents. Each listing tightens the lower bounds in `charges`."""

    families: Families
    may_confound: Matrix
    charges: Table
    fitted: Known


@dataclass
class _Base:
    """The problem without its general rules."""

    tables: _Tables
    best: Outcome
    tied: Districts | None = None  # the districts of its best graphs, once a question has needed them


def _kept(latest: dict[object, T], key: object, value: T) -> T:
    """Cache the last two values, as a table of questions alternates between the problem's and its own."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > 2:
        del latest[next(iter(latest))]
    return value


class Prover:
    """Proves optima for one problem, and caches its tables for later formulas."""

    def __init__(self, problem: Problem[Likelihood]) -> None:
        self.problem = problem
        self.instance: LinearInstance | None = None  # the last one solved
        self._fits: tuple[Table, Table] | None = None
        self._tables: dict[object, _Tables] = {}
        self._bases: dict[object, _Base] = {}

    def prove(self, demands: Demands, budget: Budget, cutoff: float, *, keep_ties: bool = False) -> Outcome:
        """As `Engine.solve`. With `keep_ties`, `instance` then has every best graph as a solution."""
        rules = _sorted(demands, self.problem.variables)
        try:
            base = self._base(demands, rules, budget, cutoff)
        except TooManyError:
            return Outcome(None, math.inf, -math.inf)
        if not (rules.general or keep_ties):
            return base.best
        if base.best.graph is None or base.best.bound < base.best.cost:
            return Outcome(None, math.inf, base.best.bound)
        return self._widened(base, rules, budget, cutoff)

    def unsolved(self, demands: Demands, budget: Budget) -> LinearInstance | None:
        """The program with every district that its members' own families do not beat. It needs no solve."""
        rules = _sorted(demands, self.problem.variables)
        pruner = Pruner(self._families(demands, rules, budget), TIES + sum(w for _, w in rules.general))
        districts = listed(self.problem.evidence, demands.may_confound, pruner, budget)
        if not np.isin(np.arange(len(rules.before)), districts.members).all():
            return None
        if len(districts.cost) > MOST_EXPORTED:
            raise TooManyError
        return family_rows(self.problem, DistrictProgram(districts, rules.before), rules.general, 0.0)

    def _base(self, demands: Demands, rules: Sorted, budget: Budget, cutoff: float) -> _Base:
        edges = demands.allowed.tobytes(), rules.parent_counts
        if (key := (edges, rules.before.tobytes())) in self._bases:
            return _kept(self._bases, key, self._bases[key])
        if (tables := self._tables.get(edges)) is None:
            families = self._families(demands, rules, budget)
            charges = least_charges(self.problem.evidence, demands.may_confound, families, budget)
            tables = _Tables(families, demands.may_confound, charges, Known.before_scans(families.best))
        _kept(self._tables, edges, tables)
        base = _Base(tables, Outcome(None, math.inf, Relaxed.of(tables.charges, rules.before).bound))
        base.best = self._widened(base, rules._replace(general=[]), budget, cutoff)
        return _kept(self._bases, key, base) if base.best.bound >= base.best.cost else base

    def _families(self, demands: Demands, rules: Sorted, budget: Budget) -> Families:
        evidence, equations = self.problem.evidence, self.problem.evidence.moments.equations
        if self._fits is None:
            fit = fit_table(evidence, budget)
            self._fits = fit, least_fit_table(evidence, fit, budget)
        price = np.zeros((len(evidence.variables), 1))
        for costs in np.where(demands.may_cause, evidence.edge_costs, math.inf):
            price = np.hstack([price, price + costs[:, None]])  # the sets with one more variable
        sets = np.arange(price.shape[1])
        for child, (a, b), cost in zip(equations.children, equations.factors, equations.prices, strict=True):
            price[child] += cost * (sets >> a & sets >> b & 1)
        for child, among, least, most in rules.parent_counts:
            count = np.bitwise_count(sets & among)
            price[child, (count < least) | (count > most)] = math.inf
        return Families(*self._fits, price)

    def _widened(self, base: _Base, rules: Sorted, budget: Budget, cutoff: float) -> Outcome:
        """Solve over ever wider bands above the base's bound, until a band holds the optimum."""
        least = base.best.bound
        best = Outcome(None, math.inf, least)
        for width in WIDTHS:
            if best.bound >= min(best.cost, cutoff):
                break
            goal = min(least + width, min(best.cost, cutoff) + TIES)
            try:
                if base.best.graph is None:  # this solves the base, which needs just one of the tied graphs
                    districts = self._listed(base.tables, rules.before, goal, STRICTLY, budget)
                elif width == TIES:
                    goal, districts = least + TIES, self._tied(base, rules.before, budget)
                else:
                    districts = self._listed(base.tables, rules.before, goal, goal - least, budget)
            except TooManyError:
                break
            best, is_solved = self._choose(districts, rules, goal, best, budget)
            if not is_solved:
                break
        return best

    def _listed(
        self, tables: _Tables, before: Matrix, goal: float, slack: float, budget: Budget
    ) -> Districts:
        """The districts of the graphs that cost at most `goal`. Each pruning tightens the next one."""
        evidence, families = self.problem.evidence, tables.families
        room = Relaxed.of(tables.charges, before).room(goal)
        if has_only_pairs(evidence):
            scan_pairs(evidence, tables.may_confound, Pruner(families, STRICTLY, room), tables.fitted, budget)
            fitted = tables.fitted.charges
            # A pair that was not fitted is charged more than the room.
            tables.charges = least_within(np.minimum(fitted, np.maximum(tables.charges, room)))
            room = Relaxed.of(fitted, before).room(goal)
        districts = listed(evidence, tables.may_confound, Pruner(families, slack, room), budget)
        while True:
            room = Relaxed.of(families.lowered_by(districts), before).room(goal)
            if (passes := Pruner(families, slack + TIES, room).passes(districts)).all():
                return districts
            districts = districts.chosen(passes)

    def _tied(self, base: _Base, before: Matrix, budget: Budget) -> Districts:
        """The districts of the base's best graphs. They are so few that a formula is cheap to encode.

        Districts not yet seen in an optimum get a small discount, until even then the optimum has none.
        """
        if base.tied is None:
            districts = self._listed(base.tables, before, base.best.cost + TIES, TIES, budget)
            unmet = np.ones(len(districts.cost), bool)
            while True:
                program = DistrictProgram(districts._replace(cost=districts.cost - 2 * TIES * unmet), before)
                values, is_solved = solved_by_scip(family_rows(self.problem, program, [], 0.0), budget)
                if values is None or not is_solved:
                    raise TooManyError
                if not unmet[(chosen := values[: len(unmet)] > 0.5)].any():
                    break
                unmet &= ~chosen
            base.tied = districts.chosen(~unmet)
        return base.tied

    def _choose(
        self, districts: Districts, rules: Sorted, goal: float, best: Outcome, budget: Budget
    ) -> tuple[Outcome, bool]:
        """Solve over a list that holds any optimum below `goal`. Returns the best, and if it was solved."""
        if len(districts.cost) > MOST_COLUMNS or budget.expired:
            return best, False
        values, is_solved = None, True
        if np.isin(np.arange(len(rules.before)), districts.members).all():
            program = DistrictProgram(districts, rules.before)
            self.instance = family_rows(self.problem, program, rules.general, 0.0)
            values, is_solved = solved_by_scip(self.instance, budget)
        if self.instance and values is not None:
            graph = self.instance.decode(values)
            broken = sum(weight for formula, weight in rules.general if not formula.holds(graph))
            if (cost := self.problem.evidence.cost(graph) + broken) < best.cost:
                best = Outcome(graph, cost, best.bound)
        return best._replace(bound=min(goal, best.cost)) if is_solved else best, is_solved


def can_be_proved(problem: Problem[Likelihood]) -> bool:
    is_limited = problem.evidence.max_district is not None or problem.model == "dag"
    return is_limited and len(problem.variables) <= MOST_VARIABLES


def district_instance(problem: Problem[Likelihood], budget: Budget, standalone: bool) -> LinearInstance:
    """The program over the districts that a best graph may have. Unless `standalone`, a solve prunes it."""
    if not can_be_proved(problem):
        raise InputError(
            f"The likelihood is an integer program only with max_district, on up to {MOST_VARIABLES} "
            "variables. Give that limit, or save the result instead."
        )
    prover, demands = Prover(problem), demands_of(problem, TRUE)
    try:
        if standalone:
            instance = prover.unsolved(demands, budget)
        else:
            best = prover.prove(demands, budget, math.inf, keep_ties=True)
            instance = None if best.bound == math.inf else prover.instance
            if best.bound < math.inf and (best.bound < best.cost or instance is None or budget.expired):
                raise TooManyError
    except TooManyError:
        if budget.expired:
            message = "Time ran out while listing the districts. Raise time_limit or lower max_district."
            raise OutOfTime(message) from None
        message = "There are too many districts to list. Lower max_district, or keep fewer columns."
        raise InputError(message) from None
    if instance is None:
        raise InputError("No graph obeys the knowledge, so there is no instance. Run discover to see why.")
    return instance
