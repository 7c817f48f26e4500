"""The best DAG with and without each ancestral relation, by dynamic programming over subsets.

a is no ancestor of b exactly when some order puts b first. It is one exactly when some order holds a chain
from a to b, so a state needs only the placed set and the chain's tip: n² 2ⁿ steps per source.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget
from satcausal.compiled import lean, lowest_bit
from satcausal.compiled.subsets import least_of_subsets
from satcausal.encodings.integer_program import FamilyProgram, unpacked
from satcausal.engines.base import Outcome
from satcausal.engines.families.exact.relaxed import RelaxedSearch
from satcausal.engines.families.rules.sorting import SortedRules
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Ancestor, Formula, Not
from satcausal.memory import memory_limit

MAX_VARIABLES = 18
STEPS_PER_SECOND = 4e8  # an estimate, to tell whether the sweeps fit the time left
BREAK_EVEN_VARIABLES = 13  # here the sweeps cost about one solve, and twice as much with each variable more


def _fits(size: int, seconds: float) -> bool:
    quick = size <= MAX_VARIABLES and size**3 << size < seconds * STEPS_PER_SECOND
    return quick and (size + 1) * (4 * size + 16) << size < memory_limit()


class _Chains(NamedTuple):
    """The tables of the dynamic program. Tip n stands for no chain, and the last column for no family."""

    best: NDArray[np.int32]  # [placed, tip, variable]: its cheapest column that has the tip as a parent
    cost: Floats  # per column
    total: Floats  # [placed, tip]
    came: NDArray[np.int32]  # [placed, tip]: the last column and the tip before it


@lean
def _relax(chains: _Chains, placed: int, tip: int, after: int, new_tip: int, column: int) -> None:
    total = chains.total[placed, tip] + chains.cost[column]
    if total < chains.total[after, new_tip]:
        chains.total[after, new_tip] = total
        chains.came[after, new_tip, 0], chains.came[after, new_tip, 1] = column, tip


@lean
def _sweep(chains: _Chains, source: int, wanted: bool) -> None:
    """With `wanted`, tip b means that b descends from the source; otherwise, that b was placed before it."""
    size = chains.best.shape[2]
    everything = (1 << size) - 1
    for placed in range(everything):
        tips = placed | 1 << size
        while tips:
            tip, tips = lowest_bit(tips), tips & tips - 1
            others = everything ^ placed if chains.total[placed, tip] < np.inf else 0
            while others:
                variable, after, others = lowest_bit(others), placed | others & -others, others & others - 1
                column = chains.best[placed, size, variable]
                _relax(chains, placed, tip, after, tip, column)
                if tip == size and (variable == source if wanted else not after >> source & 1):
                    _relax(chains, placed, tip, after, variable, column)
                elif tip < size and wanted:
                    _relax(chains, placed, tip, after, variable, chains.best[placed, tip, variable])


class AncestrySearch:
    """`programs[t]` holds the best families that have t as a parent, and the last one the best of all."""

    def __init__(self, programs: Sequence[FamilyProgram]) -> None:
        size = self.size = len(programs) - 1
        self.child = np.concatenate([program.child for program in programs])
        self.parents = np.concatenate([program.parents[0] for program in programs])
        needs = np.concatenate([program.needs[0] for program in programs])
        cost = np.concatenate([*(program.cost for program in programs), [np.inf]])
        tip = np.repeat(np.arange(size + 1), [len(program.cost) for program in programs])
        usable = np.flatnonzero((tip == size) | (self.parents >> tip & 1 == 1))
        best = np.full((1 << size, size + 1, size), len(cost) - 1, dtype=np.int32)
        np.minimum.at(best, (needs[usable], tip[usable], self.child[usable]), usable)
        least_of_subsets(best.reshape(-1), best[0].size)
        came = np.zeros((1 << size, size + 1, 2), dtype=np.int32)
        self._chains = _Chains(best, cost, np.empty((1 << size, size + 1)), came)

    def sweep(self, source: int, wanted: bool) -> None:
        self._chains.total.fill(np.inf)
        self._chains.total[0, self.size] = 0
        _sweep(self._chains, source, wanted)

    def optimum(self, target: int) -> tuple[Indices | None, float]:
        """After a sweep: each variable's parents as a mask, and their cost."""
        placed, tip = (1 << self.size) - 1, target
        cost, parents = float(self._chains.total[placed, tip]), np.zeros(self.size, dtype=np.int64)
        while placed and cost < np.inf:
            column, tip = self._chains.came[placed, tip]
            parents[self.child[column]] = self.parents[column]
            placed ^= 1 << self.child[column]
        return parents if cost < np.inf else None, cost


def ancestor_outcomes(
    search: RelaxedSearch, formulas: Sequence[Formula], budget: Budget, bound: float
) -> list[Outcome] | None:
    """None unless all are `ancestor` statements or their negations, and the sweeps repay their cost.

    A formula that they do not reach keeps `bound`, which holds for all graphs.
    """
    stated = [formula.parts[0] if isinstance(formula, Not) else formula for formula in formulas]
    atoms = [atom for atom in stated if isinstance(atom, Ancestor)]
    names, rules = search.problem.variables, search.knowledge.sorted
    worthwhile = len(formulas) >= 2 ** (len(names) - BREAK_EVEN_VARIABLES)
    if len(atoms) < len(formulas) or search.knowledge.contradictory or rules.left:
        return None
    if not (worthwhile and _fits(len(names), budget.remaining)):
        return None
    sweeper = _sweeper(search, rules, budget)
    if sweeper is None:
        return None
    sweeps: dict[tuple[int, bool], list[tuple[int, int]]] = {}
    for position, (atom, formula) in enumerate(zip(atoms, formulas, strict=True)):
        wanted = atom is formula
        if wanted or not rules.ordering:  # an order that rules out the path need not agree with the tiers
            sweeps.setdefault((rules.index[atom.a], wanted), []).append((position, rules.index[atom.b]))
    outcomes = [Outcome(None, math.inf, bound)] * len(formulas)
    for (source, wanted), targets in sweeps.items():
        if budget.expired:
            break
        sweeper.sweep(source, wanted)
        for position, target in targets:
            parents, cost = sweeper.optimum(target)
            graph = None
            if parents is not None:
                graph = Graph.from_matrices(names, unpacked(parents[None], len(names)))
            outcomes[position] = Outcome(graph, cost + rules.constant, cost + rules.constant)
    return outcomes


def _sweeper(search: RelaxedSearch, rules: SortedRules, budget: Budget) -> AncestrySearch | None:
    """Score the pools that `AncestrySearch` needs. None if time ran out."""
    pools = []
    for parent in range(len(rules.required)):
        required = rules.required.copy()
        required[parent] |= ~rules.forbidden[parent]
        required[parent, parent] = False
        pools.append(search.pools.pool(rules, 0.0, budget, required))
    pools.append(search.pools.pool(rules, 0.0, budget))
    if any(pool.unscored_bound is not None for pool in pools):
        return None
    return AncestrySearch([pool.program for pool in pools])
