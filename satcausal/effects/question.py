"""One question put to many graphs: each graph or class becomes a criterion, given the knowledge."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from satcausal.effects.window import Window
from satcausal.errors import InputError
from satcausal.graphs.adjustment import Criterion
from satcausal.graphs.bitsets import bits_of, members, rows_of
from satcausal.graphs.equivalence import Pattern, closed_pattern, dags, require_kinds
from satcausal.graphs.graph import CAUSAL_KINDS, CPDAG_KINDS, Edge, Graph
from satcausal.knowledge.edges import EdgeConstraints, edge_constraints
from satcausal.knowledge.rules import Knowledge

MOST_WITNESSES = 64  # DAGs searched for one that obeys the knowledge; beyond, one is taken to exist
MAX_PARENT_SETS = 1 << 14


class Question:
    """A cause and an outcome among `variables`, with what is known besides any one graph.

    Parameters
    ----------
    hidden_causes
        Whether a graph stands for its PAG, or else for its class of DAGs.
    hidden
        The variables that were not measured.
    design
        The columns of sampling weights and follow-up times, which are never adjusted for.
    window
        In a series, when each variable was recorded. Those from before the cause depend on each other in
        ways that no graph shows.
    """

    def __init__(
        self,
        variables: Sequence[str],
        cause: str,
        outcome: str,
        knowledge: Knowledge,
        *,
        hidden_causes: bool = False,
        hidden: Sequence[str] = (),
        design: Sequence[str] = (),
        window: Window | None = None,
    ) -> None:
        self.variables, self.cause, self.outcome = tuple(variables), cause, outcome
        self.knowledge, self.hidden_causes, self.hidden = knowledge, hidden_causes, tuple(hidden)
        self.position = {name: at for at, name in enumerate(variables)}
        self.edges = edge_constraints(knowledge, variables)
        self.design = [name for name in design if name in self.position]
        self._window = window
        self._ages = np.array([window.ages[name] if window else 0 for name in variables])
        earlier = (self._ages > self._ages[self.position[cause]]) & np.isfinite(self._ages)
        entangled = [variables[at] for at in np.flatnonzero(earlier).tolist()]
        self._unseen: dict[str, Any] = {"hidden": (*hidden, *self.design), "entangled": entangled}

    def bits(self, names: Iterable[str]) -> int:
        return bits_of(self.position[name] for name in names)

    def named(self, nodes: int) -> tuple[str, ...]:
        return tuple(self.variables[node] for node in members(nodes))

    # What knowledge alone says

    @cached_property
    def _limits(self) -> EdgeConstraints:
        """With what follows from time, and from there being no feedback."""
        return self.edges.adding(forbidden_paths=self._ages[:, None] < self._ages).acyclic()

    def unaffected_by(self, name: str) -> int:
        return rows_of(~self._limits.possible_paths)[self.position[name]] & ~self.bits([name])

    @cached_property
    def unaffected(self) -> int:
        """The variables that are beyond the reach of the cause."""
        return self.unaffected_by(self.cause)

    @cached_property
    def unusable(self) -> int:
        return self.bits([self.cause, self.outcome, *self.hidden, *self.design])

    @cached_property
    def before(self) -> int:
        """The variables that can be adjusted for, and are known not to follow the cause."""
        return self.unaffected & ~self.unusable

    @cached_property
    def after(self) -> int:
        """The variables that the cause may act on, and that cannot act on it."""
        cause = self.position[self.cause]
        return rows_of(~self._limits.possible_paths.T)[cause] & ~self.unaffected & ~(1 << cause)

    @property
    def is_ruled_out(self) -> bool:
        return bool(self.unaffected & self.bits([self.outcome]))

    def _possible_parents(self, name: str) -> int:
        return rows_of(~self._limits.forbidden.T)[self.position[name]] & ~self.bits([name, *self.design])

    @cached_property
    def _may_confound(self) -> list[int]:
        return rows_of(~self.edges.forbidden_confounded & ~np.eye(len(self.variables), dtype=bool))

    @property
    def suspected(self) -> int:
        """The variables that may share a hidden cause with the cause."""
        return self._may_confound[self.position[self.cause]] if self.hidden_causes else 0

    @property
    def may_be_confounded(self) -> bool:
        return bool(self.suspected)

    def is_randomised(self, name: str) -> bool:
        return not self._possible_parents(name) and not self._may_confound[self.position[name]]

    @property
    def is_settled(self) -> bool:
        """Whether `before` holds every cause of the cause, and so is valid in every graph that is allowed."""
        return not self.may_be_confounded and not self._possible_parents(self.cause) & ~self.before

    # Graphs

    @cached_property
    def _fixed_arrows(self) -> list[int]:
        return rows_of(self.edges.required_paths | self.edges.required | self.edges.forbidden.T)

    def unrolled(self, graph: Graph) -> Graph:
        return self._window.unrolled(graph) if self._window else graph

    def obeying(self, graph: Graph) -> Graph:
        """With the cause's links as knowledge directs them, where that `is_settled`."""
        cause, parents = self.cause, self.named(self._possible_parents(self.cause))
        linked = {name for edge in graph.edges if cause in edge[:2] for name in edge[:2]} - {cause}
        edges = [edge for edge in graph.edges if cause not in edge[:2]]
        edges += [Edge(name, cause) for name in linked.intersection(parents)]
        edges += [Edge(cause, name) for name in linked.difference(self.named(self.unaffected))]
        return graph.redrawn(edges, form=graph.form)

    def _criterion(self, member: Graph, **options: Any) -> Criterion:
        return Criterion(member, self.cause, self.outcome, **options, **self._unseen)

    def alone(self, graph: Graph) -> Criterion:
        return self._criterion(graph)

    def given(self, graph: Graph) -> Criterion:
        """For a graph or class as the user drew it. Knowledge adds arrows to a class of DAGs."""
        if self.knowledge and graph.form is None and graph.kinds <= CAUSAL_KINDS:
            for rule in self.knowledge.broken(graph):
                raise InputError(f"The given graph does not obey {rule.text}. Change one of them.")
        elif self.knowledge:
            require_kinds(graph, ["-->", "---"], "Knowledge can narrow only a class of DAGs")
            graph = graph.redrawn(self.narrowed(closed_pattern(graph)).to_graph(self.variables).edges)
        return Criterion.of(graph, self.cause, self.outcome, **self._unseen)

    def in_class(self, graph: Graph, shared: Graph) -> Criterion:
        """`shared` holds the marks of all that the evidence cannot tell from this DAG or MAG."""
        if self.hidden_causes:
            return self._criterion(graph, shared=shared, may_confound=self._may_confound)
        if self.edges.unexpressed and shared.kinds <= CPDAG_KINDS:
            shared = self._by_witnesses(Pattern.from_marks(shared.marks)).to_graph(self.variables)
        return self._criterion(graph, shared=shared)

    def narrowed(self, pattern: Pattern) -> Pattern:
        """The class with the arrows that knowledge gives, one at a time as in Meek (1995)."""
        for a, heads in enumerate(self._fixed_arrows):
            for b in members(heads):
                if pattern.undirected[a] >> b & 1:
                    pattern.close(pattern.orient(a, b))
        pattern = self._by_witnesses(pattern)
        dag = pattern.extension()
        rules = self.knowledge.broken(dag.to_graph(self.variables)) if dag else list(self.knowledge.rules)
        if rules and not (dag and self._may_obey(pattern)):
            raise InputError(f"No DAG of the given graph obeys {rules[0].text}. Change one of them.")
        return pattern

    def _may_obey(self, pattern: Pattern) -> bool:
        witnesses = list(islice(dags(pattern.to_graph(self.variables)), MOST_WITNESSES))
        unfinished = len(witnesses) == MOST_WITNESSES and bool(self.edges.unexpressed)
        return unfinished or any(map(self.knowledge.hard.holds, witnesses))

    def _by_witnesses(self, pattern: Pattern) -> Pattern:
        """Direct the cause's edges by the knowledge that speaks of more than single edges."""
        cause = self.position[self.cause]
        for other in members(pattern.undirected[cause] if self.edges.unexpressed else 0):
            if pattern.undirected[cause] >> other & 1:
                allowed = list(filter(self._may_obey, pattern.branches(cause, other)))
                pattern = allowed[0] if len(allowed) == 1 else pattern
        return pattern

    def by_parents(self, shared: Graph) -> Iterator[tuple[int, Criterion]]:
        """For each set of parents that the cause has in some DAG of a class, those DAGs' criterion."""
        pattern, cause = Pattern.from_marks(shared.marks), self.position[self.cause]
        candidates = list(islice(pattern.parent_sets(cause), MAX_PARENT_SETS + 1))
        if len(candidates) > MAX_PARENT_SETS:
            raise InputError(
                f"{self.cause!r} has over {MAX_PARENT_SETS:,} possible parent sets. Direct some of its "
                "edges with knowledge."
            )
        for parents in candidates:
            narrowed = pattern.with_parents({cause: parents})
            if narrowed is not None and (dag := narrowed.extension()) is not None:
                narrowed.close()
                member = shared.redrawn(dag.to_graph(self.variables).edges)
                yield parents, self._criterion(member, shared=narrowed.to_graph(self.variables))
