"""Enforce the rules that span several families, within an ever wider band above the relaxation's optimum.

A family that a subset beats by more than the band is in no such graph: with the subset, the graph would obey
the relaxation and beat its optimum.
"""

import math
from itertools import pairwise, product

import numpy as np

from satcausal.budget import Budget
from satcausal.encodings.integer_program import FamilyProgram, unpacked
from satcausal.engines.base import Outcome, suffices
from satcausal.engines.families.cuts.lazy_constraints import FormulaHandler
from satcausal.engines.families.cuts.relaxation import TIE_SLACK, Cuts
from satcausal.engines.families.cuts.tree import CutTree
from satcausal.engines.families.exact.portfolio import EnforcesRules, Solved
from satcausal.engines.families.exact.relaxed import RelaxedSearch, used_columns
from satcausal.engines.families.rules.sorting import SortedRules
from satcausal.engines.families.subsets.tables import MAX_VARIABLES
from satcausal.graphs.separation import is_acyclic
from satcausal.knowledge.statements import survives_deletion
from satcausal.problem import just_below

FIRST_BAND = 2.0  # nats: few families lie this near, but most answers to a question do
WIDEST_BAND = 1e5  # nats: a band this wide prunes hardly any family, so the search takes all
BAND_GROWTH = 4  # so that the last band costs more than all the earlier ones together
NARROWING_PATIENCE = 10  # times the first proof's work; beyond it, the tree is quicker on all the columns
FEW_CHOICES = 256  # so few are checked one by one, which spares a first run from compiling the tree


def search_bands(
    search: RelaxedSearch,
    rules: SortedRules,
    relaxed: Solved,
    best: Outcome,
    budget: Budget,
    *,
    cutoff: float,
    floor: float,
) -> tuple[Outcome, frozenset[str]]:
    """Improve `best`, the cheapest legal graph known, and raise its bound. Returns the provers too."""
    base, band, provers = relaxed.bound + rules.constant, FIRST_BAND, relaxed.provers
    undominated = all(survives_deletion(demand.formula) for demand in rules.left)
    while best.bound < min(best.cost, cutoff) and not suffices(best.cost, floor) and not budget.expired:
        budget.report(best.cost, best.bound)
        top = min(best.cost, cutoff)
        if base + 2 * band < top and band < WIDEST_BAND:
            top = base + band
        pool = search.pools.pool(rules, 0.0 if undominated else top - base, budget)
        if pool.unscored_bound is not None:
            break
        program, cuts = _narrowed(pool.program, relaxed, top - rules.constant, budget)
        names, limit = search.problem.variables, top - rules.constant
        if isinstance(search.method, EnforcesRules):
            solved = search.method.under_rules(program, rules.left, names, limit, budget)
        elif math.prod(np.diff(program.first).tolist()) <= FEW_CHOICES:
            solved = _by_listing(program, FormulaHandler(rules.left, program, names), limit, relaxed.provers)
        else:
            tree = CutTree(program, limit, handler=FormulaHandler(rules.left, program, names), cuts=cuts)
            tree.run(budget, floor=floor - rules.constant)
            solved = Solved(tree.choice, tree.cost, tree.bound, provers=frozenset({"cuts"}))
        if solved.choice is not None:
            best = Outcome(search.graph(program, solved.choice), solved.cost + rules.constant, best.bound)
        is_finished = solved.bound >= min(limit, solved.cost)
        proven = min(top, best.cost) if is_finished else solved.bound + rules.constant
        provers = solved.provers if just_below(proven) > best.bound else provers
        best, band = best._replace(bound=max(best.bound, proven)), band * BAND_GROWTH
    return best._replace(bound=min(best.bound, best.cost)), provers


def _by_listing(
    program: FamilyProgram, rules: FormulaHandler, limit: float, provers: frozenset[str]
) -> Solved:
    """The cheapest choice below `limit`, with the weights of the rules that it breaks."""
    choices = np.array(list(product(*(range(*ends) for ends in pairwise(program.first)))), np.int64)
    best, least = None, limit
    for choice in sorted(choices, key=lambda choice: program.cost[choice].sum()):
        if (cost := math.fsum(program.cost[choice])) >= just_below(least):
            break
        if is_acyclic(unpacked(program.needs[:, choice], program.size).T):
            cost += sum(rules.weights[rule] for rule in rules.broken(choice))
            best, least = (choice, cost) if cost < least else (best, least)
    return Solved(best, math.inf if best is None else least, least, provers=provers)


def _narrowed(
    program: FamilyProgram, relaxed: Solved, cutoff: float, budget: Budget
) -> tuple[FamilyProgram, Cuts | None]:
    """Use the first proof to drop columns that no choice below the cutoff has, and to reuse its cuts."""
    if relaxed.subsets and program.size <= MAX_VARIABLES and cutoff < math.inf:
        used = used_columns(program, relaxed, cutoff, budget, NARROWING_PATIENCE)
        if used is not None and len(used):
            return program.restricted(used), None
    return relaxed.ties() if relaxed.ties and cutoff <= relaxed.bound + TIE_SLACK else (program, None)
