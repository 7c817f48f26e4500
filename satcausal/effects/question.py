"""The cause, the outcome and the knowledge, which turn any graph or class into an adjustment criterion."""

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

MOST_DAGS_TRIED = 64  # in search of one that obeys the knowledge. After so many, one is assumed to exist.
MAX_PARENT_SETS = 1 << 14  # bounds the time to list them: these are all the subsets of 14 neighbours


class Question:
    """A cause and an outcome among `variables`, with everything known that does not depend on the graph.

    Parameters
    ----------
    hidden_causes
        Whether hidden confounders are allowed. A graph then stands for its PAG, and otherwise for its CPDAG.
    hidden
        The variables that were not measured.
    design
        The columns of sampling weights and follow-up times, which are never adjusted for.
    window
        For a time series, when each variable was recorded. Variables from before the cause may depend on each
        other in ways that the graph does not show.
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
        """The knowledge's constraints, with those that follow from time order and acyclicity."""
        return self.edges.adding(forbidden_paths=self._ages[:, None] < self._ages).acyclic()

    def unaffected_by(self, name: str) -> int:
        return rows_of(~self._limits.possible_paths)[self.position[name]] & ~self.bits([name])

    @cached_property
    def unaffected(self) -> int:
        """The variables that the cause cannot affect."""
        return self.unaffected_by(self.cause)

    @cached_property
    def unusable(self) -> int:
        """The variables that can never be adjusted for."""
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
        """Whether the knowledge forbids any causal path from the cause to the outcome."""
        return bool(self.unaffected & self.bits([self.outcome]))

    def _possible_parents(self, name: str) -> int:
        return rows_of(~self._limits.forbidden.T)[self.position[name]] & ~self.bits([name, *self.design])

    @cached_property
    def _may_confound(self) -> list[int]:
        return rows_of(~self.edges.forbidden_confounded & ~np.eye(len(self.variables), dtype=bool))

    @property
    def possibly_confounded(self) -> int:
        """The variables that may share a hidden confounder with the cause."""
        return self._may_confound[self.position[self.cause]] if self.hidden_causes else 0

    @property
    def may_be_confounded(self) -> bool:
        return bool(self.possibly_confounded)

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
        """The graph with the cause's links directed by the knowledge, for a question that `is_settled`."""
        cause, parents = self.cause, self.named(self._possible_parents(self.cause))
        linked = {name for edge in graph.edges if cause in edge[:2] for name in edge[:2]} - {cause}
        edges = [edge for edge in graph.edges if cause not in edge[:2]]
        edges += [Edge(name, cause) for name in linked.intersection(parents)]
        edges += [Edge(cause, name) for name in linked.difference(self.named(self.unaffected))]
        return graph.redrawn(edges, form=graph.form)

    def _criterion(self, member: Graph, **options: Any) -> Criterion:
        return Criterion(member, self.cause, self.outcome, **options, **self._unseen)

    def alone(self, graph: Graph) -> Criterion:
        """The criterion for this one graph, and not for its equivalence class."""
        return self._criterion(graph)

    def given(self, graph: Graph) -> Criterion:
        """The criterion for a graph or class that the user gave. Knowledge adds arrows to a class of DAGs."""
        if self.knowledge and graph.form is None and graph.kinds <= CAUSAL_KINDS:
            for rule in self.knowledge.broken(graph):
                raise InputError(f"The given graph does not obey {rule.text}. Change one of them.")
        elif self.knowledge:
            require_kinds(graph, ["-->", "---"], "Knowledge can narrow only a class of DAGs")
            graph = graph.redrawn(self.narrowed(closed_pattern(graph)).to_graph(self.variables).edges)
        return Criterion.of(graph, self.cause, self.outcome, **self._unseen)

    def in_class(self, graph: Graph, shared: Graph) -> Criterion:
        """The criterion for the equivalence class of a DAG or MAG. `shared` holds the class's marks."""
        if self.hidden_causes:
            return self._criterion(graph, shared=shared, may_confound=self._may_confound)
        if self.edges.unexpressed and shared.kinds <= CPDAG_KINDS:
            shared = self._directed_at_cause(Pattern.from_marks(shared.marks)).to_graph(self.variables)
        return self._criterion(graph, shared=shared)

    def narrowed(self, pattern: Pattern) -> Pattern:
        """The class with the arrows that knowledge gives, one at a time as in Meek (1995)."""
        for a, heads in enumerate(self._fixed_arrows):
            for b in members(heads):
                if pattern.undirected[a] >> b & 1:
                    pattern.close(pattern.orient(a, b))
        pattern = self._directed_at_cause(pattern)
        dag = pattern.extension()
        rules = self.knowledge.broken(dag.to_graph(self.variables)) if dag else list(self.knowledge.rules)
        if rules and not (dag and self._may_obey(pattern)):
            raise InputError(f"No DAG of the given graph obeys {rules[0].text}. Change one of them.")
        return pattern

    def _may_obey(self, pattern: Pattern) -> bool:
        """Whether some DAG of the pattern obeys the hard knowledge, or may do among those not tried."""
        tried = list(islice(dags(pattern.to_graph(self.variables)), MOST_DAGS_TRIED))
        unfinished = len(tried) == MOST_DAGS_TRIED and bool(self.edges.unexpressed)
        return unfinished or any(map(self.knowledge.hard.holds, tried))

    def _directed_at_cause(self, pattern: Pattern) -> Pattern:
        """Direct each edge of the cause that the knowledge on paths or sets of edges allows only one way."""
        cause = self.position[self.cause]
        for other in members(pattern.undirected[cause] if self.edges.unexpressed else 0):
            if pattern.undirected[cause] >> other & 1:
                allowed = list(filter(self._may_obey, pattern.branches(cause, other)))
                pattern = allowed[0] if len(allowed) == 1 else pattern
        return pattern

    def by_parents(self, shared: Graph) -> Iterator[tuple[int, Criterion]]:
        """Yield each parent set that the cause has in some DAG of a class, with those DAGs' criterion."""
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
