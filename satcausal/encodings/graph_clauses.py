"""A class of graphs as clauses, with a literal for any formula or independence fact about the graph."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.encodings.cnf import FALSE, TRUE, Cnf, Literals
from satcausal.encodings.walks import connections
from satcausal.evidence.facts import Facts
from satcausal.graphs.bitsets import bits_of
from satcausal.graphs.graph import Graph
from satcausal.knowledge import statements
from satcausal.problem import Problem


class GraphClauses:
    """Clauses whose models are the problem's graphs, one to one, since gates define all other variables."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.cnf = Cnf()
        limits = problem.edge_limits
        self.directed = self._variables(limits.may_cause)
        one_way = self._variables(np.triu(limits.may_confound))
        self.bidirected = np.maximum(one_way, one_way.T)
        self._literals: dict[statements.Formula, int] = {}
        self._manipulated: dict[int, tuple[Literals, Literals]] = {}
        self.cnf.add(self.directed[limits.must_cause])
        if problem.model != "cyclic":
            self.cnf.add(-self.ancestry.diagonal())

    def _variables(self, allowed: NDArray[np.bool_]) -> Literals:
        literals = np.full(allowed.shape, FALSE, dtype=np.int32)
        literals[allowed] = self.cnf.fresh(int(allowed.sum()))
        return literals

    @cached_property
    def ancestry(self) -> Literals:
        return self.cnf.closure(self.directed)

    def decode(self, assignment: Iterable[int]) -> Graph:
        """The graph of a model, given as its true literals."""
        true = np.fromiter(assignment, dtype=np.int64)
        true = true[(true > 0) & (true <= max(self.directed.max(), self.bidirected.max()))]
        return Graph.from_matrices(
            self.problem.variables, np.isin(self.directed, true), np.isin(self.bidirected, true)
        )

    def satisfied(self, facts: Facts, budget: Budget) -> Literals:
        """Per fact, a literal equal to "the graph agrees with it"."""
        connected = np.empty(len(facts), dtype=np.int32)
        for intervened in np.unique(facts.intervened).tolist():
            chosen = facts.intervened == intervened
            tests = facts.x[chosen], facts.y[chosen], facts.given[chosen]
            connected[chosen] = connections(self.cnf, *self._under(intervened), *tests, budget)
        return np.where(facts.independent, -connected, connected)

    def _under(self, intervened: int) -> tuple[Literals, Literals]:
        """The edges that an intervention leaves. For σ-separation, members of a cycle are also confounded."""
        if intervened not in self._manipulated:
            cut = np.array([intervened >> node & 1 for node in range(len(self.directed))], dtype=bool)
            directed = np.where(cut, FALSE, self.directed)
            bidirected = np.where(cut | cut[:, None], FALSE, self.bidirected)
            if self.problem.model == "cyclic" and self.problem.separation == "sigma":
                reach = self.cnf.closure(directed)
                a, b = np.triu_indices(len(directed), 1)
                bidirected[a, b] = bidirected[b, a] = self.cnf.gate(
                    bidirected[a, b], reach[a, b], reach[b, a]
                )
            self._manipulated[intervened] = directed, bidirected
        return self._manipulated[intervened]

    def literal(self, formula: statements.Formula) -> int:
        """A literal equal to the formula."""
        if formula not in self._literals:
            if isinstance(formula, statements.Atom):
                self._literals[formula] = int(self._atom(formula))
            else:
                assert isinstance(formula, statements.Compound)
                self._literals[formula] = self._compound(
                    formula, [self.literal(part) for part in formula.parts]
                )
        return self._literals[formula]

    def _compound(self, formula: statements.Compound, parts: list[int]) -> int:
        match formula:
            case statements.Not():
                return -parts[0]
            case statements.Or():
                return self.cnf.any_of(parts)
            case statements.And():
                return -self.cnf.any_of([-part for part in parts]) if parts else TRUE
        return -self.cnf.more_than(formula.bounds[1], parts)

    def _atom(self, atom: statements.Atom) -> int:
        """A literal equal to one statement about two variables."""
        position = self.problem.variables.index
        a, b = position(atom.a), position(atom.b)
        match atom:
            case statements.HasEdge():
                return self.directed[a, b]
            case statements.Confounded():
                return self.bidirected[a, b]
            case statements.Adjacent():
                return self.cnf.any_of([self.directed[a, b], self.directed[b, a], self.bidirected[a, b]])
            case statements.Ancestor():
                return self.ancestry[a, b]
            case statements.Separated():
                given, intervened = (bits_of(map(position, names)) for names in (atom.given, atom.intervened))
                test = np.array([a]), np.array([b]), np.array([given], dtype=object)  # may exceed 64 bits
                return -connections(self.cnf, *self._under(intervened), *test, Budget())[0]
        return self.cnf.any_of([self.literal(statements.Adjacent(atom.a, atom.b)), self._inducing_path(a, b)])

    def _inducing_path(self, a: int, b: int) -> int:
        """A path of one or more colliders, each an ancestor of a or b."""
        inner = np.delete(np.arange(len(self.directed)), [a, b])
        allowed = self.cnf.gate(self.ancestry[inner, a], self.ancestry[inner, b])
        from_a, from_b = (
            self.cnf.gate(self.directed[end, inner], self.bidirected[end, inner]) for end in (a, b)
        )
        reached = self.cnf.gate(FALSE, from_a, allowed)
        steps = self.cnf.gate(FALSE, self.bidirected[np.ix_(inner, inner)], allowed)
        for middle, onward in enumerate(self.cnf.closure(steps)):
            reached = self.cnf.gate(reached, reached[middle], onward)
        return self.cnf.any_of(self.cnf.gate(FALSE, reached, from_b))
