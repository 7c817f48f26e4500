"""The edge marks that a graph shares with all equivalent graphs that obey the knowledge."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from satcausal.graphs.ancestral import pag
from satcausal.graphs.bitsets import bits_of, members, rows_of
from satcausal.graphs.equivalence import essential
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Edge, Graph, Matrix
from satcausal.graphs.pag_rules import orient_pag
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.knowledge.edges import edge_constraints, forced_literals
from satcausal.knowledge.statements import Ancestor, HasEdge
from satcausal.problem import Problem
from satcausal.reasoning.features import Features

Link = tuple[int, int, str]  # an edge by the positions of its ends
DECISIVE = math.log(10)  # a score or weighted knowledge fixes a direction if it favours it by odds of 10 to 1


class Known(NamedTuple):
    """The edges and paths that an allowed graph may or must have. Rows are sources."""

    may_cause: Matrix
    must_cause: Matrix
    may_confound: Matrix
    may_reach: Matrix
    must_reach: Matrix


def _known(problem: Problem) -> Known:
    known = edge_constraints(problem.knowledge, problem.variables).within(*problem.edge_limits)
    if problem.model != "cyclic":
        known = known.acyclic()
    edges = ~known.forbidden, known.required, ~known.forbidden_confounded
    return Known(*edges, known.possible_paths, known.certain_paths)


class Classes:
    """Gives the marks of a graph's class, and adds any that knowledge or an identifiable model decides."""

    def __init__(self, features: Features) -> None:
        self.features, self.problem = features, features.problem
        self.position = {name: at for at, name in enumerate(self.problem.variables)}
        self.targets = {bits_of(self.position[name] for name in names) for names in features.targets}
        self._last: tuple[Graph, Graph] | None = None

    @cached_property
    def known(self) -> Known:
        return _known(self.problem)

    def of(self, graph: Graph) -> Graph:
        """A CPDAG or PAG. If the model has neither, the links with the marks that knowledge gives."""
        last, names = self._last, self.problem.variables
        if last is None or last[0] is not graph:  # a table of answers asks about one graph many times
            if self.problem.model == "dag":
                ends = [(self.position[a], self.position[b]) for a, b, _ in graph.edges]
                shown = Graph(names, [(names[a], names[b], kind) for a, b, kind in self._of_dag(ends)])
            else:
                shown = self._with_confounders(graph)
            last = self._last = graph, shown
        return last[1]

    def links_in(self, graphs: WeightedGraphs, at: int) -> list[Link]:
        """`of` for a sampled graph."""
        if self.problem.model == "dag":
            return self._of_dag([divmod(edge, len(graphs.nodes)) for edge in graphs.edges_of(at).tolist()])
        edges = self._with_confounders(graphs.graph(at)).edges
        return [(self.position[a], self.position[b], kind) for a, b, kind in edges]

    def _with_confounders(self, graph: Graph) -> Graph:
        features = self.features
        if not features.by_mag:
            return Graph(self.problem.variables, _informed_links(features, graph, self.known))
        graph = graph.reordered(self.problem.variables)
        if features.targets:
            return _experimental_pag(features, graph, self.known)
        return _informed_pag(graph, self.known) if self.problem.knowledge else pag(graph)

    def _of_dag(self, edges: list[tuple[int, int]]) -> list[Link]:
        """Direct each edge that can go only one way, and then apply the rules of Meek (1995)."""
        dag = [0] * len(self.position)
        for parent, child in edges:
            dag[child] |= 1 << parent
        pattern, pending = essential(dag, self.targets), 0
        compelled = pattern.parents.copy()
        for a, b in edges:
            if pattern.undirected[a] >> b & 1 and self._has_one_way(a, b, compelled[b]):
                pending |= pattern.orient(a, b)
        pattern.close(pending)
        return [(a, b, "---" if pattern.undirected[a] >> b & 1 else "-->") for a, b in edges]

    def _has_one_way(self, a: int, b: int, shared_parents: int) -> bool:
        if self.problem.knowledge and not self.known.may_cause[b, a]:
            return True
        preference = self.problem.evidence.prefers_direction(a, b, list(members(shared_parents)))
        preference += self._rewards.get((a, b), 0) - self._rewards.get((b, a), 0)
        # An arrow against the preference may be due to nonlinear terms alone, which prove no direction.
        return (preference if self.features.shape_splits_classes else abs(preference)) > DECISIVE

    @cached_property
    def _rewards(self) -> dict[tuple[int, int], float]:
        """The net weight of the soft rules on single edges and paths that favour each edge."""
        rewards: dict[tuple[int, int], float] = {}
        for rule in self.problem.knowledge.soft:
            for atom, truth in forced_literals(rule.formula):
                if isinstance(atom, HasEdge | Ancestor):
                    pair = self.position[atom.a], self.position[atom.b]
                    rewards[pair] = rewards.get(pair, 0) + (rule.weight if truth else -rule.weight)
        return rewards


def _experimental_pag(features: Features, graph: Graph, known: Known) -> Graph:
    """Each experiment acts as one more variable, which has no cause and causes just its targets."""
    names, size, added = graph.nodes, len(graph.nodes), len(features.targets)
    acted_on = np.array([graph.indicator(targets) for targets in features.targets])
    known = Known(*(np.pad(matrix, (0, added)) for matrix in known))
    directed, bidirected = (np.pad(matrix, (0, added)) for matrix in (graph.directed, graph.bidirected))
    directed[size:, :size], known.may_reach[size:, :size] = acted_on, True
    # If an experiment has a single target, every variable that responds to it descends from that target.
    for alone in acted_on[acted_on.sum(axis=1) == 1].argmax(axis=1):
        known.may_reach[alone, :size] = known.must_reach[alone, :size] = graph.ancestry[alone]
    whole = Graph.from_matrices(list(map(str, range(size + added))), directed, bidirected)
    marks = _informed_pag(whole, known).marks[:size, :size]
    is_context = graph.indicator(features.context)  # its edges are its own, never those that a MAG adds
    return Graph.from_marks(names, marks * (graph.adjacency | ~(is_context | is_context[:, None])))


def _informed_pag(graph: Graph, known: Known) -> Graph:
    """Settle the circles that knowledge decides, and apply FCI's rules again until nothing changes."""
    marks = pag(graph).marks.copy()
    descendants = rows_of(graph.ancestry | np.eye(len(marks), dtype=bool))
    # A MAG has a <-> b only if both ends have a hidden cause.
    confoundable = known.may_confound.any(axis=1)
    one_causes_other = ~np.outer(confoundable, confoundable)
    while True:
        before = marks.copy()
        marks[(marks == CIRCLE) & ~known.may_reach.T] = ARROW
        directed = (marks.T == CIRCLE) & (known.must_reach | (marks == ARROW) & one_causes_other)
        marks[directed], marks[directed.T] = ARROW, TAIL
        # In a MAG, the ancestors of two non-adjacent nodes separate them.
        marks = orient_pag(marks, lambda middle, a, b: bool(descendants[middle] & (1 << a | 1 << b)))
        if (marks == before).all():
            return Graph.from_marks(graph.nodes, marks)


def _informed_links(features: Features, graph: Graph, known: Known) -> list[Edge]:
    """For a model without equivalence classes: the links, with only the marks that knowledge gives."""
    names, edges = features.problem.variables, list[Edge]()
    for a, b in np.argwhere(np.triu(features.view(graph).adjacency)).tolist():
        ways = [way for way in ((a, b), (b, a)) if known.may_cause[way]]
        is_only_way = len(ways) == 1 and not known.may_confound[a, b]
        certain = ways if is_only_way else [way for way in ways if known.must_cause[way]]
        if certain or len(ways) == 1:
            edges += [Edge(names[x], names[y], "-->" if certain else "o->") for x, y in certain or ways]
        else:
            edges.append(Edge(names[a], names[b], "o-o" if ways else "<->"))
    return edges
