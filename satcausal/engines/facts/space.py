"""The graphs that one search ranges over, and their form as the pairs' domains."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled.bits import words_of
from satcausal.compiled.reach import transitive_closure
from satcausal.engines.circuit import (
    CERTAIN,
    CHILDREN,
    COUNT,
    KIND,
    NEIGHBOURS,
    POSSIBLE,
    RELATIONS,
    SPOUSES,
    build_circuit,
)
from satcausal.engines.facts.domains import (
    ANY_VALUE,
    NO_EDGE,
    ONE_EDGE_AT_MOST,
    WITH_BACKWARD,
    WITH_CONFOUNDED,
    WITH_EDGE,
    WITH_FORWARD,
    Domains,
)
from satcausal.engines.facts.layout import FactBits
from satcausal.engines.facts.structure import Structure, list_probes
from satcausal.engines.facts.workspace import NodeWorkspace, Relations, new_workspace
from satcausal.evidence.facts import Facts
from satcausal.graphs.ancestral import mag
from satcausal.graphs.graph import Graph
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD
from satcausal.knowledge.edges import edge_constraints, forced_literals
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem

GROUP_SIZE = 5  # nodes: their ten pairs are about as many as one neighbourhood's work can settle
# A star is all the pairs of one node. With fewer nodes than this, a neighbourhood frees two stars. With more,
# one star alone has as many pairs as a group.
TWO_STARS_BELOW = 12
STAR_SHARE = 0.5  # of the neighbourhoods; the others are groups
FOLLOW_EDGE = 0.8  # how often a group grows along an edge; the rest lets it find edges that are missing


class Space:
    """The problem's class of graphs or, with `ancestral`, only the MAGs of those graphs."""

    def __init__(self, problem: Problem[Facts], facts: FactBits, ancestral: bool) -> None:
        self.problem, self.facts, self.ancestral = problem, facts, ancestral
        self._idle: list[NodeWorkspace] = []
        self.root = np.full(len(facts.pairs), ONE_EDGE_AT_MOST if ancestral else ANY_VALUE)
        if problem.model != "cyclic":
            self.root &= ~(WITH_FORWARD & WITH_BACKWARD)
        limits, (a, b) = problem.edge_limits, facts.pairs.T
        may_cause = transitive_closure(limits.may_cause) if ancestral else limits.may_cause
        for values, allowed, required in (
            (WITH_FORWARD, may_cause[a, b], limits.must_cause[a, b]),
            (WITH_BACKWARD, may_cause[b, a], limits.must_cause[b, a]),
            (WITH_CONFOUNDED, limits.may_confound[a, b], False),
        ):
            self.root &= np.where(required, values, np.where(allowed, ANY_VALUE, ~values))

    def structure(self, targets: Sequence[Formula]) -> tuple[Structure, list[int]]:
        """The compiled form of the class, the knowledge and the targets, and each target's gate."""
        problem, names = self.problem, self.problem.variables
        weighted = [(rule.formula, rule.weight) for rule in problem.knowledge.rules]
        circuit, target_gates = build_circuit(weighted, targets, names)
        known = edge_constraints(problem.knowledge, names)
        if len(targets) == 1:
            known = known.assuming(forced_literals(targets[0]))
        structure = Structure(
            acyclic=problem.model != "cyclic",
            ancestral=self.ancestral,
            maximal=self.ancestral or problem.model == "dag",
            sigma=problem.model == "cyclic" and problem.separation == "sigma",
            has_atoms=bool((circuit.gates[:, KIND] != COUNT).any()),
            stands_in=False,
            allowed=np.zeros((RELATIONS, len(names)), dtype=np.int64),
            assumed=words_of(known.required_paths, 1).ravel(),
            circuit=circuit,
        )
        return structure, target_gates

    @contextmanager
    def workspace(self) -> Iterator[NodeWorkspace]:
        """Borrow a workspace that no other thread is using."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = new_workspace(self.facts)
        yield workspace
        self._idle.append(workspace)

    def _relations(self, structure: Structure, domains: Domains) -> Relations | None:
        """The node's relations once the formulas have narrowed it; None if they leave no graph."""
        with self.workspace() as workspace:
            relations = Relations(*map(np.zeros_like, workspace.relations))
            count = list_probes(structure, self.facts.pairs, domains.copy(), workspace.probes, relations)
        return relations if count else None

    def for_mags(self, structure: Structure) -> Structure:
        """Adapt one of this space's structures to a search in which MAGs stand in for its graphs."""
        root = self._relations(structure, self.root)
        allowed = root.graph[POSSIBLE] if root else structure.allowed
        return structure._replace(ancestral=True, maximal=True, stands_in=True, allowed=allowed)

    def underlying(self, of_mag: Domains, for_mags: Structure) -> Domains:
        """Domains that hold every wanted graph with this MAG."""
        relations = self._relations(for_mags, of_mag)
        if relations is None:
            return np.zeros_like(self.root)
        (a, b), domains, edges = self.facts.pairs.T, self.root.copy(), relations.underlying
        for values, relation, source, target in (
            (WITH_FORWARD, CHILDREN, a, b),
            (WITH_BACKWARD, CHILDREN, b, a),
            (WITH_CONFOUNDED, SPOUSES, a, b),
            (WITH_EDGE, NEIGHBOURS, a, b),
        ):
            certain, possible = (edges[side, relation, source] >> target & 1 for side in (CERTAIN, POSSIBLE))
            domains &= np.where(certain, values, np.where(possible, ANY_VALUE, ~values))
        return domains

    def domains(self, graph: Graph) -> Domains:
        """The graph's edges, except that a pair whose edge is not allowed here stays undecided."""
        graph = (mag(graph) if self.ancestral and graph.edges else graph).reordered(self.problem.variables)
        (a, b), directed = self.facts.pairs.T, graph.directed
        value = FORWARD * directed[a, b] + BACKWARD * directed[b, a] + CONFOUNDED * graph.bidirected[a, b]
        return np.where(1 << value & self.root, 1 << value, self.root)

    def matrices(self, domains: Domains) -> NDArray[np.bool_]:
        """The directed and the bidirected edges of one graph, or of each of a stack of them."""
        size, (a, b) = len(self.problem.variables), self.facts.pairs.T
        directed, bidirected = matrices = np.zeros((2, *domains.shape[:-1], size, size), dtype=bool)
        directed[..., a, b], directed[..., b, a] = domains & WITH_FORWARD, domains & WITH_BACKWARD
        bidirected[..., a, b] = bidirected[..., b, a] = domains & WITH_CONFOUNDED
        return matrices

    def graph(self, domains: Domains) -> Graph:
        return Graph.from_matrices(self.problem.variables, *self.matrices(domains))

    def neighbourhood(self, centre: Domains, random: np.random.Generator) -> Domains:
        """The centre with a few pairs freed: those of one or two nodes, or those within a linked group."""
        size, (a, b) = len(self.problem.variables), self.facts.pairs.T
        chosen = np.zeros(size, dtype=bool)
        if random.random() < STAR_SHARE:
            chosen[random.integers(size, size=1 + (size < TWO_STARS_BELOW))] = True
            return np.where(chosen[a] | chosen[b], self.root, centre)
        for _ in range(min(GROUP_SIZE, size - 1)):
            leaving = np.flatnonzero((chosen[a] != chosen[b]) & (centre != NO_EDGE))
            if len(leaving) and random.random() < FOLLOW_EDGE:
                chosen[self.facts.pairs[leaving[random.integers(len(leaving))]]] = True
            else:
                chosen[random.integers(size)] = True
        return np.where(chosen[a] & chosen[b], self.root, centre)
