"""The first and last steps of every classical method: load the input, and check the output."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from satcausal.budget import Budget
from satcausal.compiled.reach import transitive_closure
from satcausal.data.canonical import column_order
from satcausal.data.limits import require_room_to_search
from satcausal.data.table import Table
from satcausal.errors import InputError, OutOfTime, SolverError
from satcausal.evidence.basis import Basis
from satcausal.evidence.reading.recorded import as_recorded
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.bitsets import ancestor_sets, bits_of, rows_of
from satcausal.graphs.equivalence import known_class
from satcausal.graphs.graph import Graph, Matrix
from satcausal.knowledge.edges import EdgeConstraints, edge_constraints
from satcausal.knowledge.items import max_parents
from satcausal.knowledge.rules import Knowledge
from satcausal.knowledge.statements import Adjacent, Ancestor, And, AtMost, Confounded, Formula, HasEdge, Not
from satcausal.records.record import Status, table_fields
from satcausal.results.result import Result
from satcausal.storage.graph_files import as_oracle

# The kinds of knowledge that a method may support, worded for the error that refuses the others.
FORBIDDEN = "forbidden edges, and tiers that place every variable"
REQUIRED = "required edges"
ADJACENT = "required adjacencies"
NO_PATHS = "forbidden ancestry"
PARENT_LIMIT = "max_parents"
EDGES = (FORBIDDEN, REQUIRED, ADJACENT)


class Run:
    """One call of a method. `names`, `table` and the matrices stand in the canonical order of the columns.

    Knowledge of a kind that the method does not list in `honours` is refused. With `oracle`, `data` may be a
    `Graph`, whose `hidden` nodes are left out; `latent` says that the method can return hidden confounders.
    """

    def __init__(
        self,
        method: str,
        data: Any,
        knowledge: Any = None,
        *,
        honours: Collection[str] = EDGES,
        oracle: bool = False,
        hidden: Collection[str] = (),
        latent: bool = False,
        options: Mapping[str, Any] | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.method, self._honours, self._latent, self.budget = method, honours, latent, Budget(time_limit)
        self.source: Table | Graph
        if oracle and isinstance(data := as_oracle(data), Graph):
            if data.latent and not latent:
                raise InputError(f"{method} needs an oracle with no latent node. For those, use fci.")
            hidden = {*hidden, *data.latent}
            for name in options or ():
                raise InputError(f"The option {name!r} does not apply to a graph as oracle. Leave it out.")
            self.variables, self._loaded = tuple(name for name in data.nodes if name not in hidden), None
            self.source = data.reordered(sorted(data.nodes))
        else:
            table = load_table(data, **(options or {}))
            require_room_to_search(table, Budget(time_limit).time_limit)
            self.variables, self._loaded = table.names, table
            self.source = table.with_columns(column_order(table))
        # Ties are broken by position, which for a table follows from its values and not from its names.
        self.names = tuple(sorted(self.variables)) if self._loaded is None else self.table.names
        self.knowledge = load_knowledge(knowledge, self.variables, getattr(self.source, "left_out", ()))
        self.past = sorted(getattr(self.source, "past", ()))  # the positions of lags, which no edge enters
        self.max_parents: int | None = None
        stated = edge_constraints(self.knowledge, self.names, self.past)
        # [a, b]: a must not be an ancestor of b, and the forbidden edges alone do not ensure that.
        self.no_paths = edge_constraints(Knowledge(stated.unexpressed), self.names).forbidden_paths
        self.edges = self._checked(stated) if self.knowledge else stated

    @property
    def table(self) -> Table:
        assert isinstance(self.source, Table)
        return self.source

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def require_time(self) -> None:
        """Raise if time is up. This is for methods that have no answer until they finish."""
        if self.budget.expired:
            raise OutOfTime(
                f"{self.method} did not finish in time. Raise time_limit, or choose fewer columns."
            )

    def _checked(self, edges: EdgeConstraints) -> EdgeConstraints:
        """Refuse knowledge that the method cannot honour or that contradicts itself. Add what it implies."""
        for at in self.past:
            if edges.required[:, at].any() or edges.required_adjacent[self.past, at].any():
                raise InputError(
                    f"Knowledge requires an edge into the lag {self.names[at]!r}, and edges run only into "
                    "the present. Remove that statement."
                )
        for rule in edges.unexpressed:
            if rule.weight < math.inf or not self._take(rule.formula):
                self._refuse(f"the weighted statement {rule.text}" if rule.weight < math.inf else rule.text)
        only_way = edges.required_adjacent & edges.forbidden.T & (not self._latent)
        edges = edges.adding(required=only_way)
        either_way = edges.required_either_way
        for kind, given in (FORBIDDEN, edges.forbidden), (REQUIRED, edges.required), (ADJACENT, either_way):
            if given.any() and kind not in self._honours:
                self._refuse(f"{kind.partition(',')[0]}, such as the one between {self._pair(given)}")
        clashes = edges.required & edges.forbidden | edges.required_adjacent & edges.forbidden_adjacent
        paths = transitive_closure(edges.required)
        clashes |= paths & self.no_paths | paths & edges.required.T
        if clashes.any():
            raise InputError(
                f"The knowledge about {self._pair(clashes)} contradicts itself or requires a cycle. "
                "Remove one of the statements."
            )
        return edges

    def _pair(self, matrix: Matrix) -> str:
        a, b = np.argwhere(matrix)[0]
        return f"{self.names[a]!r} and {self.names[b]!r}"

    def _refuse(self, what: str) -> None:
        takes = f"It takes only: {'; '.join(self._honours)}." if self._honours else "It takes no knowledge."
        raise InputError(
            f"{self.method} cannot honour {what}. {takes} Use learn or discover, which take any knowledge."
        )

    def _take(self, formula: Formula) -> bool:
        """Whether a formula that says more than the edge matrices can be honoured. A limit is recorded."""
        if isinstance(formula, And):
            return self._take_limit(formula.parts) or all(map(self._take, formula.parts))
        if isinstance(formula, Not) and isinstance(formula.parts[0], Ancestor):
            return NO_PATHS in self._honours
        inner = formula.parts[0] if isinstance(formula, Not) else formula
        if isinstance(inner, Confounded):
            return inner is not formula and not self._latent
        return isinstance(inner, HasEdge | Adjacent)

    def _take_limit(self, parts: Sequence[Formula]) -> bool:
        """Whether the parts are the expansion of `max_parents`. If so, record its limit."""
        limit = parts[0].limit if parts and isinstance(parts[0], AtMost) else None
        if limit is None or PARENT_LIMIT not in self._honours:
            return False
        if And(tuple(parts)) != max_parents(limit).expand(self.variables):
            return False
        self.max_parents = limit if self.max_parents is None else min(limit, self.max_parents)
        return True

    def identified(self, dag: Graph, targets: Iterable[Iterable[int]] | None = None) -> Graph:
        """The marks shared by the DAGs that obey the knowledge and are equivalent to this one.

        `targets` are the positions acted on in each environment; by default the table's.
        """
        if targets is None:
            environments = self.source.environments if isinstance(self.source, Table) else ()
            targets = [each.intervened | each.changed for each in environments]
        parents = rows_of(dag.reordered(self.names).directed.T)
        acted_on = [bits_of(each) for each in targets]
        fixed = rows_of(self.edges.required | self.edges.forbidden.T)
        return known_class(parents, acted_on, fixed).to_graph(self.names)

    def result(
        self,
        graph: Graph,
        estimate: Graph | None = None,
        *,
        objective: float | None = None,
        notes: Sequence[str] = (),
        details: Mapping[str, Any] | None = None,
        basis: Basis | None = None,
    ) -> Result:
        """Check `graph`, a causal graph, and return it in the user's order of columns.

        `estimate` holds the marks that the method identifies; by default all. The table's notes come first.
        Without the `basis` of a score or test, the method took the columns of `table` as recorded.
        """
        nodes = (*self.variables, *(name for name in graph.nodes if name not in self.position))
        graph = graph.reordered(nodes)
        if ancestor_sets(rows_of(graph.directed.T)) is None:
            raise SolverError(f"{self.method} returned a graph with a cycle.")
        if any(graph.parents(self.names[at]) for at in self.past):
            raise SolverError(f"{self.method} returned a graph with an edge into the past.")
        for rule in self.knowledge.broken(graph):
            if rule.weight > 0:
                raise SolverError(f"{self.method} returned a graph that breaks {rule.text}.")
        return Result(
            method=self.method,
            status=Status.HEURISTIC,
            variables=nodes,
            graph=graph,
            estimate=estimate and estimate.reordered(nodes),
            objective=objective,
            seconds=self.budget.elapsed,
            notes=tuple(dict.fromkeys([*getattr(self.source, "notes", ()), *self.knowledge.changes, *notes])),
            details=dict(details or {}),
            tiers=self.knowledge.tiers,
            basis=(basis or Basis(as_recorded(self._loaded, self.table))) if self._loaded else None,
            **table_fields(self._loaded),
        )
