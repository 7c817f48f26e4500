"""A problem's score and knowledge, converted for the compiled moves."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.compiled.bits import words_of
from satcausal.compiled.random import random_state
from satcausal.engines.dags.state import Dag, Model
from satcausal.engines.families.rules.sorting import Demand, Rules
from satcausal.engines.families.stored_list import StoredFamilies
from satcausal.engines.penalties import Penalties
from satcausal.evidence.families import Families, FamilySource
from satcausal.evidence.listed import ListedFamilies
from satcausal.evidence.scores.local import Flat, OneByOne
from satcausal.evidence.scores.scorers import FamilyScorer
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import AtMost, HasEdge, Not
from satcausal.problem import Problem

SHORT_LIST = 300  # families per variable. Longer lists would slow the block moves, so they are pruned.
SOURCE_WORK = 200_000.0  # nanoseconds, roughly, to score one family by a call from Python
PRUNED_SLACK = 2.0  # nats. A family that a subset beats by more is reached through single edges.
# With interactions, parents may matter only together, and stepwise selection misses them. On few variables,
# a score with nonlinear terms therefore lists its undominated families as cores, in this share of the time.
MOST_LISTED_VARIABLES, LISTING_SHARE = 14, 0.5


class Target(NamedTuple):
    model: Model
    scorer: FamilyScorer
    penalties: Penalties
    first_cores: Families

    def dag(self, graph: Graph, seed: int) -> Dag:
        directed, model = graph.directed, self.model
        keys = model.child_codes.copy()
        parents, children = np.nonzero(directed)
        np.bitwise_xor.at(keys, children, model.parent_codes[parents])
        return Dag(words_of(directed.T), words_of(directed), keys, np.zeros(1), random_state(seed))


class _Asked(OneByOne):
    """Adapts any source of scores by asking it for one family at a time."""

    def __init__(self, source: FamilySource) -> None:
        self._source = source

    def family(self, child: int, parents: list[int]) -> float:
        return self._source.score(child, parents)

    def work(self, parents: int) -> float:
        return SOURCE_WORK


def _is_in_scorer(demand: Demand, size: int) -> bool:
    """Whether `SortedRules.edge_costs` or `parent_limits` fully express this rule about one family."""
    formula, weight = demand
    if weight < math.inf:
        return isinstance(formula.parts[0] if isinstance(formula, Not) else formula, HasEdge)
    if not isinstance(formula, AtMost):
        return False
    edges = {part for part in formula.parts if isinstance(part, HasEdge)}
    return len(edges) == len(formula.parts) == size - 1


def _required_families(required: NDArray[np.bool_]) -> Families:
    size, first_parent = len(required), np.append(0, np.cumsum(required.sum(axis=0)))
    return Families(
        np.arange(size + 1), np.zeros(size), first_parent, np.nonzero(required.T)[1].astype(np.int32)
    )


def _keys(families: Families, parent_codes: NDArray, child_codes: NDArray) -> NDArray[np.int64]:
    running = np.append(0, np.bitwise_xor.accumulate(parent_codes[families.parents]))[families.first_parent]
    return np.asarray(np.repeat(child_codes, np.diff(families.first_family)) ^ running[:-1] ^ running[1:])


def target_of(problem: Problem[FamilySource], budget: Budget) -> Target:
    source, rules, size = problem.evidence, Rules.of(problem).sorted, len(problem.variables)
    limits, costs = rules.parent_limits, rules.edge_costs
    local = [demand for _, demand in rules.local if not _is_in_scorer(demand, size)]
    codes = np.random.default_rng(0).integers(1, 1 << 63, (2, size))
    cores, keys, scores = _required_families(rules.required), np.empty(0, np.int64), np.empty(0)
    allowed = ~rules.forbidden & ~np.eye(size, dtype=bool)
    if source.uses_shape and size <= MOST_LISTED_VARIABLES and not isinstance(source, ListedFamilies):
        listing = budget.part(LISTING_SHARE)
        cores = source.families(listing, required=rules.required, forbidden=rules.forbidden)
    if (on_demand := source.on_demand()) is not None:
        scorer = on_demand.scorer(rules.forbidden, limits, costs)
    elif isinstance(source, ListedFamilies):
        scorer = FamilyScorer([Flat()] * size, allowed, limits, costs)
        slack = math.inf if len(source.listed) <= SHORT_LIST * size else PRUNED_SLACK
        pruning = StoredFamilies(source.variables, source.listed)
        cores = pruning.families(budget, slack=slack, required=rules.required, forbidden=rules.forbidden)
        keys = _keys(source.listed, *codes)
        order = np.argsort(keys)
        keys, scores = keys[order], source.listed.score[order]
    else:
        scorer = FamilyScorer([_Asked(source)] * size, allowed, limits, costs)
    later, earlier = words_of(rules.before), words_of(rules.before.T)
    model = Model(codes[0], codes[1], np.ascontiguousarray(rules.required.T), later, earlier, keys, scores)
    return Target(model, scorer, Penalties.of([*local, *rules.left], problem.variables), cores)
