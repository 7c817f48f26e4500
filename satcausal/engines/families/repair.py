"""A first legal graph: change one edge at a time in a good graph that breaks the rules."""

import math

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.families.referee import Blame
from satcausal.engines.families.rules import SortedRules
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Graph, Matrix
from satcausal.knowledge.statements import Formula

MAX_ADDITIONS = 200  # tried per step


def _changes(formula: Formula, graph: Graph, movable: Matrix) -> tuple[list[list[int]], list[list[int]]]:
    """Edges to delete and to add, any of which would weaken the case against the formula."""
    blame = Blame(formula, graph)
    deletions = (blame.present | blame.joined | blame.joined.T) & graph.directed & movable
    additions = np.argwhere(blame.absent & movable & ~graph.ancestry.T)
    named = np.isin(graph.nodes, [name for atom in formula.atoms() for name in atom.names])
    nearest = np.argsort(-named[additions].sum(axis=1), kind="stable")[:MAX_ADDITIONS]
    return np.argwhere(deletions).tolist(), additions[nearest].tolist()


def _loss(source: FamilySource, directed: Matrix, parent: int, child: int) -> float:
    parents = set(np.flatnonzero(directed[:, child]).tolist())
    return source.score(child, sorted(parents)) - source.score(child, sorted(parents ^ {parent}))


def _flipped(graph: Graph, parent: int, child: int) -> Graph:
    directed = graph.directed.copy()
    directed[parent, child] ^= True
    return Graph.from_matrices(graph.nodes, directed)


def repaired(graph: Graph, rules: SortedRules, source: FamilySource, budget: Budget) -> Graph | None:
    """A graph near this one that obeys every hard rule, if greedy changes find one. No edge changes twice."""
    demands = [*rules.left, *rules.ordering, *(demand for _, demand in rules.local)]
    hard = [demand.formula for demand in demands if demand.weight == math.inf]
    movable = ~rules.required & ~rules.forbidden
    while broken := [formula for formula in hard if not formula.holds(graph)]:
        for formula in broken:
            if formula.holds(graph):
                continue
            deletions, additions = _changes(formula, graph, movable)
            losses = sorted((_loss(source, graph.directed, *edge), edge) for edge in deletions + additions)
            edges = [edge for loss, edge in losses if loss < math.inf]
            if not edges or budget.expired:
                return None
            curing = (edge for edge in (edges if additions else []) if formula.holds(_flipped(graph, *edge)))
            parent, child = next(curing, edges[0])
            graph, movable[parent, child] = _flipped(graph, parent, child), False
    return graph
