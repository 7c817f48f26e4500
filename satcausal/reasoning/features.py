"""How the graphs of a problem are compared: by their MAGs, or by their own edges."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from satcausal.graphs.ancestral import mag, pag
from satcausal.graphs.equivalence import cpdag
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Graph
from satcausal.knowledge.statements import (
    Adjacent,
    Ancestor,
    Atom,
    Confounded,
    Formula,
    HasEdge,
    Inseparable,
    all_of,
)
from satcausal.problem import Problem

LINKS = Inseparable | Adjacent


def literal(atom: Atom, value: bool) -> Formula:
    return atom if value else ~atom


class NearTies(NamedTuple):
    """Graphs that count as tied with a given one: they satisfy `formula`, and cost at most `slack` more."""

    formula: Formula
    slack: float
    in_class: bool  # they are all equivalent to it


class Features:
    """The atoms that say "these two are linked" and "this end is a tail" for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        equivalence = problem.evidence.equivalence(problem.model)
        self.has_classes, self.by_mag = equivalence.has_classes, equivalence.by_mag
        self.targets, self.context = equivalence.targets, equivalence.context
        self.classes_tie = equivalence.classes_tie and not problem.knowledge
        # If shape scores equivalent DAGs differently, each DAG stands for all the allowed DAGs of its class.
        self.shape_splits_classes = problem.evidence.uses_shape and problem.model == "dag"

    def in_mag(self, a: str, b: str) -> bool:
        """An intervention node's edges name its targets, so they are never those that a MAG adds."""
        return self.by_mag and a not in self.context and b not in self.context

    def link(self, a: str, b: str) -> Atom:
        return Inseparable(a, b) if self.in_mag(a, b) else Adjacent(a, b)

    def tail(self, a: str, b: str) -> Atom:
        return Ancestor(a, b) if self.in_mag(a, b) else HasEdge(a, b)

    def pairs(self) -> Iterator[tuple[str, str]]:
        return combinations(self.problem.variables, 2)

    def view(self, graph: Graph) -> Graph:
        """The graph whose edges the features describe."""
        if not self.by_mag:
            return graph.reordered(self.problem.variables)
        own = [edge for edge in graph.edges if not self.in_mag(*edge[:2])]
        return Graph(
            self.problem.variables, own + [edge for edge in mag(graph).edges if self.in_mag(*edge[:2])]
        )

    def equivalence_class(self, graph: Graph) -> Graph:
        """The PAG or the CPDAG. Needs `has_classes`."""
        return (pag(graph) if self.by_mag else cpdag(graph, self.targets)).reordered(self.problem.variables)

    def skeleton(self, graph: Graph) -> dict[Atom, bool]:
        linked = self.view(graph).adjacency[np.triu_indices(len(graph.nodes), 1)].tolist()
        return {self.link(a, b): value for (a, b), value in zip(self.pairs(), linked, strict=True)}

    def orientation(self, graph: Graph) -> dict[Atom, bool]:
        """The kind of each of the graph's links."""
        view = self.view(graph)
        kinds: dict[Atom, bool] = {}
        for a, b in np.argwhere(view.adjacency).tolist():
            kinds[self.tail(view.nodes[a], view.nodes[b])] = bool(view.directed[a, b])
            if a < b and not self.by_mag and self.problem.model != "dag":
                kinds[Confounded(view.nodes[a], view.nodes[b])] = bool(view.bidirected[a, b])
        return kinds

    def class_orientation(self, graph: Graph) -> dict[Atom, bool]:
        """The part of `orientation` that the graph's whole equivalence class shares."""
        return self.drawn_orientation(self.equivalence_class(graph))

    def drawn_orientation(self, shown: Graph) -> dict[Atom, bool]:
        """The orientation claims that the marks of a CPDAG or PAG make."""
        marks, names = shown.marks, self.problem.variables
        return {
            self.tail(names[a], names[b]): bool(marks[b, a] == TAIL)
            for a, b in np.argwhere(marks).tolist()
            if marks[b, a] != CIRCLE and ARROW in (marks[a, b], marks[b, a])
        }

    def same_class(self, graph: Graph) -> Formula:
        """The formula for the graph's class: its skeleton, the class's marks, and no further v-structure."""
        claims = self.skeleton(graph) | self.class_orientation(graph)
        # Another class most often lacks one of the few links, so these are checked first.
        parts = [literal(atom, claims[atom]) for atom in sorted(claims, key=lambda atom: not claims[atom])]
        marks, names = self.equivalence_class(graph).marks, self.problem.variables
        for middle, name in enumerate(names):
            for a, b in combinations(np.flatnonzero(marks[middle]).tolist(), 2):
                if not marks[a, b] and not marks[a, middle] == marks[b, middle] == ARROW:
                    parts.append(self.tail(name, names[a]) | self.tail(name, names[b]))
        return all_of(parts)

    @property
    def has_near_ties(self) -> bool:
        evidence = self.problem.evidence
        return bool(
            self.shape_splits_classes or evidence.breaks_ties or evidence.arrow_margin or evidence.clipped
        )

    def near_ties(self, graph: Graph) -> Iterator[NearTies]:
        """The graphs that score lower only by chance or by an artefact, and violate no further soft rule."""
        evidence = self.problem.evidence
        kept = [rule.formula for rule in self.problem.knowledge.soft if rule.formula.holds(graph)]
        if evidence.breaks_ties:
            yield NearTies(all_of([self.same_class(graph), *kept]), math.inf, in_class=True)
        if evidence.arrow_margin:
            links = [literal(atom, value) for atom, value in self.skeleton(graph).items()]
            yield NearTies(all_of([*links, *kept]), evidence.arrow_margin, in_class=False)
        if evidence.clipped:
            elsewhere = [HasEdge(a, b) for a, b, _ in graph.edges if not {a, b} & {*evidence.clipped}]
            yield NearTies(all_of([self.same_class(graph), *elsewhere, *kept]), math.inf, in_class=True)

    def same_graph(self, graph: Graph) -> Formula:
        atoms: list[Atom] = [HasEdge(*ends) for a, b in self.pairs() for ends in ((a, b), (b, a))]
        if self.problem.model != "dag":
            atoms += [Confounded(a, b) for a, b in self.pairs()]
        return all_of(literal(atom, atom.holds(graph)) for atom in atoms)
