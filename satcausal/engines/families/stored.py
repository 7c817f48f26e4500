"""Store a score as a list of families, and reason soundly from a list that holds only the good ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.families.choose import family_engine
from satcausal.engines.families.rules.sorting import Rules, SortedRules
from satcausal.engines.families.stored_list import StoredFamilies
from satcausal.errors import InputError, OutOfTime
from satcausal.evidence.families import Families, FamilySource
from satcausal.evidence.listed import ListedFamilies
from satcausal.graphs.graph import Graph
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import TRUE, Formula, all_of, edge, survives_deletion
from satcausal.problem import Problem

FEW_VARIABLES = 13  # up to here, all 53,248 families are saved
DEFAULT_MARGIN = 5.0  # nats: more than a verdict needs. The families multiply quickly beyond it.
TIES = 1e-3  # nats: a list with this margin holds every optimal graph, however the scores are rounded
OUT_OF_TIME = "Time ran out before the families were listed. Raise time_limit or set max_parents."


def _at_stake(rules: SortedRules) -> float:
    return sum(demand.weight for demand in rules.left if not survives_deletion(demand.formula))


def _slack(problem: Problem[FamilySource], rules: SortedRules, budget: Budget, cost: float | None) -> float:
    """How far a family that an optimal graph uses can score below one of its subsets.

    Deleting parents costs at most the weight of the rules that it can break. If one of those is hard, the
    limit is what the knowledge costs: a worse family would give a DAG that beats the best one without it.
    """
    if (at_stake := _at_stake(rules)) < math.inf:
        return rules.slack + at_stake
    if cost is None:
        best = family_engine("auto", problem).solve(TRUE, budget)
        if best.bound < best.cost:
            raise OutOfTime(OUT_OF_TIME)
        cost = best.cost
    if cost == math.inf:
        return 0.0
    names = problem.variables
    edges = [edge(names[a], names[b]) for a, b in np.argwhere(rules.required).tolist()]
    edges += [~edge(names[a], names[b]) for a, b in np.argwhere(rules.forbidden).tolist() if a != b]
    relaxed = replace(problem, knowledge=Knowledge((Rule(all_of(edges), math.inf, "the edges known"),)))
    free = family_engine("auto", relaxed).solve(TRUE, budget)
    if free.bound < free.cost:
        raise OutOfTime(OUT_OF_TIME)
    return math.ceil(cost - free.cost + 1e-6)


def is_score_list(source: FamilySource) -> bool:
    """Whether the user listed the families, so that none is ever pruned."""
    return type(source) is ListedFamilies


def needed_families(
    problem: Problem[FamilySource], margin: float, budget: Budget, cost: float | None, banned: bool = False
) -> Families:
    """The families that a graph within `margin` of the optimum can use.

    With `banned`, forbidden edges are allowed in them. `cost` is that of any legal graph, if one is known.
    """
    source, known = problem.evidence, Rules.of(problem)
    if not (known.contradictory or is_score_list(source)):
        margin += _slack(problem, known.sorted, budget, cost)
    forbidden = None if banned else known.forbidden
    families = source.families(budget, slack=margin, required=known.required, forbidden=forbidden)
    if families.unscored is not None:
        raise OutOfTime(OUT_OF_TIME)
    return families


def pruning_needs_solve(problem: Problem[FamilySource]) -> bool:
    """Whether hard knowledge can force a poor family, so that only a solve tells which are needed."""
    known = Rules.of(problem)
    return not known.contradictory and _at_stake(known.sorted) == math.inf


def pruning_note(problem: Problem[FamilySource], is_pruned: bool) -> str:
    if not is_pruned:
        return "No scored parent set that the knowledge allows is left out."
    if problem.evidence.margin == 0:
        return "Only the parent sets of one graph are listed, as no others were saved."
    if pruning_needs_solve(problem):
        return (
            "A parent set is left out if a subset beats it by more than the knowledge costs. "
            "That cost comes from satcausal's own solve."
        )
    return "A parent set is left out if a subset of it does better. That rests on no solve."


def frozen(
    problem: Problem[FamilySource],
    margin: float | None,
    budget: Budget,
    cost: float | None = None,
    banned: bool = False,
) -> Problem:
    """The problem with every family that a graph within `margin` of the optimum can use.

    With no `margin`, a score that is a small matrix stays as it is.
    `cost` and `banned` are as for `needed_families`.
    """
    source = problem.evidence
    if isinstance(source, StoredFamilies) or (margin is None and source.is_small_matrix):
        return problem
    if margin is None:
        margin = math.inf if len(problem.variables) <= FEW_VARIABLES else DEFAULT_MARGIN
    if isinstance(source, ListedFamilies) or margin == math.inf:
        families, margin = source.families(budget, slack=math.inf), math.inf
    else:
        families = needed_families(problem, margin, budget, cost, banned)
    if families.unscored is not None:
        raise OutOfTime(OUT_OF_TIME)
    return replace(problem, evidence=_standing_for(source, families, margin))


def needs_band(source: FamilySource) -> bool:
    """Whether `frozen` would by default keep only the families near the optimum."""
    is_whole = source.is_small_matrix or isinstance(source, ListedFamilies)
    return not is_whole and len(source.variables) > FEW_VARIABLES


def cut_to(problem: Problem[FamilySource], graph: Graph) -> Problem:
    """The problem with this graph's families alone, from which no margin can be proven."""
    parent_sets = [np.flatnonzero(edges).tolist() for edges in graph.reordered(problem.variables).directed.T]
    scores = np.array([problem.evidence.score(child, parents) for child, parents in enumerate(parent_sets)])
    families = replace(_unscored_families([[parents] for parents in parent_sets]), score=scores)
    return replace(problem, evidence=_standing_for(problem.evidence, families, 0.0))


def _standing_for(source: FamilySource, families: Families, margin: float = math.inf) -> StoredFamilies:
    """These families as a source, with the other traits of `source`."""
    stored = StoredFamilies(source.variables, families)
    stored.take_traits(source)
    stored.margin = margin
    return stored


def _unscored_families(parent_sets: Sequence[Sequence[Sequence[int]]]) -> Families:
    """Each variable's parent sets, all with the score 0."""
    sets = [sorted(each) for own in parent_sets for each in own]
    first_family, first_parent = (np.cumsum([0, *map(len, lists)]) for lists in (parent_sets, sets))
    return Families(first_family, np.zeros(len(sets)), first_parent, np.fromiter(chain(*sets), np.int32))


def _class_engine(problem: Problem[FamilySource], pattern: Graph) -> Engine:
    """An engine that decides which DAGs of a class obey a formula, though their families were not stored.

    A member's parents are those that the class fixes, and a clique of its undirected neighbours.
    """
    import networkx as nx

    undirected = pattern.adjacency & ~pattern.directed & ~pattern.directed.T
    links, parent_sets = nx.from_numpy_array(undirected), []
    for child, edges in enumerate(pattern.directed.T):
        cliques: list[list[int]] = [[], *nx.enumerate_all_cliques(links.subgraph(links[child]))]
        parent_sets.append([np.flatnonzero(edges).tolist() + clique for clique in cliques])
    members = _standing_for(problem.evidence, _unscored_families(parent_sets))
    return family_engine("auto", replace(problem, evidence=members))


class NearEngine(Engine):
    """Claims nothing beyond `horizon`, the cost from which graphs may use families that are not listed.

    `jointly` lets many questions share a table over all subsets, which a progression model has no need of.
    """

    def __init__(self, inner: Engine, horizon: float, jointly: bool) -> None:
        super().__init__(inner.problem, inner.seed)
        self.name, self._inner, self.horizon, self._jointly = inner.name, inner, horizon, jointly

    def sibling(self, problem: Problem) -> Engine:
        if problem is self.problem:
            return NearEngine(self._inner.sibling(problem), self.horizon, self._jointly)
        raise InputError("Only the families that suit the knowledge were stored. Solve from the data again.")

    def for_class(self, pattern: Graph) -> Engine:
        return _class_engine(self.problem, pattern)

    def solve(self, formula: Formula, budget: Budget, *, cutoff: float = math.inf, **hints: Any) -> Outcome:
        outcome = self._inner.solve(formula, budget, cutoff=min(cutoff, self.horizon), **hints)
        return outcome._replace(bound=min(outcome.bound, self.horizon))

    def solve_each(self, formulas: Sequence[Formula], budget: Budget) -> Sequence[Outcome] | None:
        outcomes = self._inner.solve_each(formulas, budget) if self._jointly else None
        return outcomes and [each._replace(bound=min(each.bound, self.horizon)) for each in outcomes]

    def ranked(self, budget: Budget, *, classes: bool, cutoff: float) -> Iterator[Outcome] | None:
        near = self._inner.ranked(budget, classes=classes, cutoff=min(cutoff, self.horizon))
        return near if near is None or cutoff <= self.horizon else self._then_refuse(near)

    def _then_refuse(self, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        yield from outcomes
        raise InputError("Worse graphs were not stored. Ask for fewer, or save with a larger margin.")
