"""Find a first feasible graph, by changing one edge at a time in a good graph that violates the rules."""

import math
from functools import cache

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.families.rules.no_goods import NoGoods, edge_count
from satcausal.engines.families.rules.sorting import SortedRules
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph, Matrix
from satcausal.graphs.separation import is_acyclic
from satcausal.knowledge.statements import Formula

MAX_ADDITIONS = 200  # tried in each step. A no-good can name most absent edges, and each takes a score.


class _Rule:
    def __init__(self, formula: Formula, index: dict[str, int]) -> None:
        self.formula, self.count = formula, edge_count(formula, index)

    def holds(self, graph: Graph) -> bool:
        return self.count.holds(graph.directed) if self.count else self.formula.holds(graph)

    def changes(self, graph: Graph, movable: Matrix) -> tuple[list[list[int]], list[list[int]]]:
        """Edges to delete and to add. Changing any of them breaks the formula's current no-good."""
        if self.count and self.count.least < 0 and (self.count.signs > 0).all():  # a limit on edges
            counted = np.column_stack((self.count.sources, self.count.targets))
            return counted[(graph.directed & movable)[self.count.sources, self.count.targets]].tolist(), []
        no_good = NoGoods(self.formula, graph)
        deletions = (no_good.present | no_good.joined | no_good.joined.T) & graph.directed & movable
        additions = np.argwhere(no_good.absent & movable & ~graph.ancestry.T)
        named = np.isin(graph.nodes, [name for atom in self.formula.atoms() for name in atom.names])
        nearest = np.argsort(-named[additions].sum(axis=1), kind="stable")[:MAX_ADDITIONS]
        return np.argwhere(deletions).tolist(), additions[nearest].tolist()


def _flipped(graph: Graph, parent: int, child: int) -> Graph:
    directed = graph.directed.copy()
    directed[parent, child] ^= True
    return Graph.from_matrices(graph.nodes, directed)


def _hard_rules(rules: SortedRules) -> list[_Rule]:
    demands = [*rules.left, *rules.ordering, *(demand for _, demand in rules.local)]
    return [_Rule(demand.formula, rules.index) for demand in demands if demand.weight == math.inf]


def repaired(graph: Graph, rules: SortedRules, source: FamilySource, budget: Budget) -> Graph | None:
    """A graph near this one that obeys every hard rule, if greedy changes find one. No edge changes twice."""
    hard, movable = _hard_rules(rules), ~rules.required & ~rules.forbidden
    parents = [frozenset(np.flatnonzero(column).tolist()) for column in graph.directed.T]

    @cache
    def score(child: int, own: frozenset[int]) -> float:
        return source.score(child, sorted(own))

    def loss(edge: list[int]) -> float:
        return score(edge[1], parents[edge[1]]) - score(edge[1], parents[edge[1]] ^ {edge[0]})

    while broken := [rule for rule in hard if not rule.holds(graph)]:
        for rule in broken:
            while not rule.holds(graph):
                deletions, additions = rule.changes(graph, movable)
                edges = sorted((edge for edge in deletions + additions if loss(edge) < math.inf), key=loss)
                if not edges or budget.interrupted or (additions and budget.expired):  # deletions end soon
                    return None
                sufficient = (
                    edge for edge in (edges if additions else []) if rule.holds(_flipped(graph, *edge))
                )
                parent, child = next(sufficient, edges[0])
                graph, movable[parent, child] = _flipped(graph, parent, child), False
                parents[child] ^= {parent}
    return graph


def regrown(graph: Graph, rules: SortedRules, source: FamilySource, budget: Budget) -> Graph | None:
    """A fallback for `repaired`: repair the graph of required edges, then add the edges that still fit."""
    feasible = repaired(Graph.from_matrices(graph.nodes, rules.required), rules, source, budget)
    if feasible is None:
        return None
    hard, batches = _hard_rules(rules), [np.argwhere(graph.directed.T & ~feasible.directed.T)]
    while batches and not budget.expired:
        batch, directed = batches.pop(), feasible.directed.copy()
        children, parents = batch.T
        directed[parents, children] = True
        if is_acyclic(directed):
            larger = Graph.from_matrices(graph.nodes, directed)
            scores = (
                source.score(at, np.flatnonzero(directed[:, at]).tolist()) for at in {*children.tolist()}
            )
            if all(rule.holds(larger) for rule in hard) and all(map(math.isfinite, scores)):
                feasible = larger
                continue
        if len(batch) > 1:
            batches += np.array_split(batch, 2)
    return feasible
