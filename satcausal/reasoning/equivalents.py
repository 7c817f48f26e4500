"""The DAGs that are equivalent to a given one and obey the knowledge, weighted by that knowledge alone.

A score that uses shape (nonlinear terms or unequal variances) gives equivalent DAGs different values, but
those are no evidence of direction. So this module calls neither the score nor an engine.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import count, pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from satcausal.budget import Budget
from satcausal.graphs.bitsets import bits_of, members, reachable, rows_of, shortest_path
from satcausal.graphs.equivalence import Pattern, completions, essential
from satcausal.graphs.graph import Graph
from satcausal.graphs.orientations import Orientations, connected_parts, drawn_position, log_sum
from satcausal.knowledge.edges import edge_constraints
from satcausal.knowledge.statements import Ancestor, Atom, Compound, Formula, HasEdge, Not, Separated
from satcausal.problem import TIE
from satcausal.reasoning.classes import Classes

UNTIMED_STEPS = 100  # a search this short is finished even when time is up. Most take one step.
MOST_PARTS_KEPT = 2000  # a cache of chain components, most of which recur among sampled graphs
# A formula's value if all the DAGs of a pattern agree on it; otherwise an undirected edge that it depends on.
Truth = bool | tuple[int, int]


class Demand(NamedTuple):
    formula: Formula
    weight: float  # the cost of violating it


class DirectionPrior:
    """The prior among equivalent DAGs, from experiments, knowledge and the edge prior."""

    def __init__(self, classes: Classes) -> None:
        problem, known = classes.problem, classes.known
        self.names, self.position, self.targets = problem.variables, classes.position, classes.targets
        self.may_link = known.may_cause | known.may_cause.T
        self.is_given = known.must_reach | ~known.may_cause.T  # [a, b]: any link between them is a --> b
        self.fixed = rows_of(self.is_given)  # the same as bit sets, without the experiments added below
        for targets in classes.features.targets:
            acted_on = np.isin(self.names, list(targets))
            self.is_given |= acted_on != acted_on[:, None]
        self.rules: list[Demand] = []  # the rules that are not just a cost on one edge
        log_odds = problem.evidence.edge_log_odds
        costs = np.zeros_like(known.may_cause, float) if log_odds is None else -log_odds
        for formula, weight, _ in edge_constraints(problem.knowledge, self.names).unexpressed:
            atom = formula.parts[0] if isinstance(formula, Not) else formula
            if isinstance(atom, HasEdge) and weight < math.inf:
                costs[self.position[atom.a], self.position[atom.b]] += -weight if atom is formula else weight
            else:
                self.rules.append(Demand(formula, weight))
        self.arrow_costs = np.maximum(costs - costs.T, 0)  # how much more an arrow costs than its reverse
        self.costly_parents = rows_of(self.arrow_costs.T > 0)
        self._roles = [row.tobytes() for row in costs - costs.T]
        self._orientations: dict[tuple, Orientations] = {}

    def _family_weight(self, node: int, parents: int) -> float:
        return -sum(self.arrow_costs[each, node] for each in members(parents & self.costly_parents[node]))

    def orientations(self, nodes: int, whole: Pattern, narrowed: Pattern) -> Orientations:
        """The weighted orientations of one chain component of an essential graph."""
        key = nodes, *((whole.undirected[node], narrowed.parents[node] & nodes) for node in members(nodes))
        if (found := self._orientations.get(key)) is None:
            if len(self._orientations) >= MOST_PARTS_KEPT:
                self._orientations.clear()
            found = Orientations(whole.undirected, narrowed, self._family_weight, log_sum, self._roles)
            self._orientations[key] = found
        return found

    def truth(self, formula: Formula, pattern: Pattern) -> Truth:
        if isinstance(formula, Atom):
            return self._atom_truth(formula, pattern)
        assert isinstance(formula, Compound)
        truths, (least, most) = [self.truth(part, pattern) for part in formula.parts], formula.bounds
        open_edges = [each for each in truths if isinstance(each, tuple)]
        sure, possible = truths.count(True), len(truths) - truths.count(False)
        if possible < least or most < sure:
            return False
        return (least <= sure and possible <= most) or open_edges[0]

    def _atom_truth(self, atom: Atom, pattern: Pattern) -> Truth:
        a, b, undirected = self.position[atom.a], self.position[atom.b], pattern.undirected
        if isinstance(atom, HasEdge):
            return (a, b) if undirected[a] >> b & 1 else bool(pattern.children[a] >> b & 1)
        if isinstance(atom, Ancestor):
            if reachable(pattern.children, 1 << a) >> b & 1:
                return True
            path = shortest_path(_onward(pattern), a, b)
            return next(((x, y) for x, y in pairwise(path) if undirected[x] >> y & 1), False)
        # Equivalent DAGs agree on the rest, once they agree on which edges an intervention cuts.
        for node in map(self.position.__getitem__, atom.intervened if isinstance(atom, Separated) else ()):
            if undirected[node]:
                return node, next(members(undirected[node]))
        return atom.holds(pattern.some_dag().to_graph(self.names))


def _onward(pattern: Pattern) -> list[int]:
    return [heads | either for heads, either in zip(pattern.children, pattern.undirected, strict=True)]


class _Piece(NamedTuple):
    """A subset of a class's DAGs, with an upper bound on their total weight."""

    pattern: Pattern
    truths: list[Truth]  # of the rules on which the class's DAGs may differ
    parts: list[tuple[int, Orientations]]
    log_weight: float


class Equivalents:
    """The class of one allowed DAG, given as each node's parents."""

    def __init__(self, prior: DirectionPrior, dag: Sequence[int]) -> None:
        self._prior, self._dag, self._whole = prior, dag, essential(dag, prior.targets)
        self.pattern = self._whole.with_arrows(prior.fixed)
        self._rules = [
            rule for rule in prior.rules if isinstance(prior.truth(rule.formula, self.pattern), tuple)
        ]

    @classmethod
    def of(cls, prior: DirectionPrior, graph: Graph) -> "Equivalents":
        return cls(prior, rows_of(graph.reordered(prior.names).directed.T))

    def _as_pattern(self, dag: Sequence[int]) -> Pattern:
        pattern = self.pattern.copy()
        for child, parents in enumerate(dag):
            for parent in members(parents & pattern.undirected[child]):
                pattern.orient(parent, child)
        return pattern

    @cached_property
    def _demands(self) -> list[Demand]:
        """The demands on which members may differ: the undecided rules, and the costs of undirected edges."""
        prior, names = self._prior, self._prior.names
        return self._rules + [
            Demand(~HasEdge(names[a], names[b]), float(prior.arrow_costs[a, b]))
            for b, either in enumerate(self.pattern.undirected)
            for a in members(either & prior.costly_parents[b])
        ]

    def _penalty(self, dag: Pattern) -> float:
        return sum(weight for formula, weight in self._demands if not self._prior.truth(formula, dag))

    @cached_property
    def _own_penalty(self) -> float:
        return self._penalty(self._as_pattern(self._dag))

    @cached_property
    def _paths(self) -> dict[bool, list[int]]:
        """Per node, the bit set of nodes that it may reach (True) and that it may fail to reach (False)."""
        nodes, onward = [1 << node for node in range(len(self._dag))], _onward(self.pattern)
        return {
            True: [reachable(onward, node) for node in nodes],
            False: [~reachable(self.pattern.children, node) for node in nodes],
        }

    def _lacks_plainly(self, formula: Formula) -> bool:
        """Rule out a statement on a path without a search, as a table asks of every pair in many classes."""
        position, atom = self._prior.position, formula.parts[0] if isinstance(formula, Not) else formula
        if not isinstance(atom, Ancestor):
            return False
        return not self._paths[atom is formula][position[atom.a]] >> position[atom.b] & 1

    def member(self, formula: Formula, slack: float, budget: Budget) -> Pattern | None:
        """Find a member that satisfies the formula, with at most `slack` more penalty than the given DAG.

        Raises `TimeoutError` if a long search meets the end of the budget.
        """
        if self._lacks_plainly(formula):
            return None
        prior = self._prior
        demands, limit = [Demand(formula, math.inf), *self._demands], self._own_penalty + slack + TIE
        pending, steps = [self.pattern], count()
        while pending:
            if next(steps) > UNTIMED_STEPS and budget.expired:
                raise TimeoutError
            pattern = pending.pop()
            judged = [(demand, prior.truth(demand.formula, pattern)) for demand in demands]
            certain = sum(demand.weight for demand, truth in judged if truth is False)
            if certain > limit:
                continue
            dag = pattern.some_dag()
            avoidable = [
                (demand.weight, truth)
                for demand, truth in judged
                if isinstance(truth, tuple) and not prior.truth(demand.formula, dag)
            ]
            if certain + sum(weight for weight, _ in avoidable) <= limit:
                return dag
            pending += pattern.branches(*max(avoidable)[1])
        return None

    def shared(self, budget: Budget) -> Pattern:
        """The arrows common to all members whose penalty under the knowledge is at most the given DAG's."""
        pattern, names = self.pattern.copy(), self._prior.names
        reversible = [0] * len(names)  # per node, the parents that are its children in some member
        for child, parents in enumerate(self._dag if self._demands else ()):
            for parent in members(parents & pattern.undirected[child]):
                if reversible[child] >> parent & 1:
                    continue
                if found := self.member(HasEdge(names[child], names[parent]), 0.0, budget):
                    reversible = [old | new for old, new in zip(reversible, found.children, strict=True)]
                else:
                    pattern.orient(parent, child)
        return pattern

    def listed(self) -> Iterator[tuple[list[int], float]]:
        """Every member, with its share of the weight."""
        dags = list(completions(self.pattern))
        logs = [-self._penalty(dag) for dag in dags]
        total = log_sum(logs)
        return ((dag.parents, math.exp(log - total)) for dag, log in zip(dags, logs, strict=True))

    def _piece(self, pattern: Pattern) -> _Piece:
        prior, links = self._prior, self._whole.undirected
        truths = [prior.truth(rule.formula, pattern) for rule in self._rules]
        linked = bits_of(node for node, others in enumerate(links) if others)
        parts = [
            (nodes, prior.orientations(nodes, self._whole, pattern))
            for nodes in connected_parts(links, linked)
        ]
        certain = sum(rule.weight for rule, truth in zip(self._rules, truths, strict=True) if truth is False)
        return _Piece(pattern, truths, parts, sum(ways.total((nodes, 0)) for nodes, ways in parts) - certain)

    @cached_property
    def _pieces(self) -> list[_Piece]:
        return [self._piece(self.pattern)]

    def tried(self, random: Random) -> list[int] | None:
        """One try of adaptive rejection sampling: a member drawn by its weight, or None.

        The proposal includes only the costs of single arrows. If the other rules reject a draw, its piece of
        the class is split on an edge that caused this, so the next try is likelier to succeed.
        """
        at = drawn_position([piece.log_weight for piece in self._pieces], random)
        piece, dag = self._pieces[at], self._whole.parents.copy()
        for nodes, ways in piece.parts:
            for node, parents in ways.directed((nodes, 0), partial(drawn_position, random=random)):
                dag[node] |= parents
        if not self._rules:
            return dag
        drawn = self._as_pattern(dag)
        unforeseen = [
            (rule.weight, truth)
            for rule, truth in zip(self._rules, piece.truths, strict=True)
            if isinstance(truth, tuple) and not self._prior.truth(rule.formula, drawn)
        ]
        if random.random() < math.exp(-sum(weight for weight, _ in unforeseen)):
            return dag
        self._pieces[at : at + 1] = map(self._piece, piece.pattern.branches(*max(unforeseen)[1]))
        return None


class NearClasses(NamedTuple):
    """The equivalence classes whose best DAGs cost less than some cutoff, best first."""

    classes: list[tuple[Equivalents, float]]  # each with its distance below the cutoff
    complete: bool
    seconds_offered: float
