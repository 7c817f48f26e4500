"""The steps shared by the methods that first find a causal order and then each variable's parents."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from satcausal.arrays import Floats
from satcausal.baselines.run import EDGES, NO_PATHS, Run
from satcausal.compiled.reach import transitive_closure
from satcausal.data.convert import require_rows
from satcausal.data.options import listed
from satcausal.errors import InputError
from satcausal.evidence.identifiable.clipped import clipped_note
from satcausal.evidence.identifiable.mechanisms import Fit, model_scores, numeric_table
from satcausal.evidence.scores.source import TableScores
from satcausal.graphs.graph import TAIL, Graph, Matrix
from satcausal.records.check import ModelCheck
from satcausal.regression.scaling import standardised
from satcausal.results.result import Result

# Takes a child, its possible parents in causal order, and its required parents. Returns its parents.
Selection = Callable[[int, list[int], set[int]], list[int]]
# Takes the variables that may come next, and all that remain. Returns the former, likeliest first.
Ranking = Callable[[list[int], list[int]], list[int]]
# Takes a variable and the others that remain. Returns its effects if it comes first, or its causes if last.
Links = Callable[[int, list[int]], list[int]]


class OrderedRun(Run):
    """`points` holds the standardised columns, and `varying` the positions of those that are not constant."""

    def __init__(
        self,
        method: str,
        data: Any,
        knowledge: Any,
        options: Mapping[str, Any],
        *,
        linear: bool,
        time_limit: float | None,
    ) -> None:
        super().__init__(
            method, data, knowledge, honours=(*EDGES, NO_PATHS), options=options, time_limit=time_limit
        )
        table = self.source = numeric_table(self.table, method, linear=linear)
        if any(environment.intervened for environment in table.environments):
            raise InputError(
                f"{method} needs observational rows. Leave out the experiments, or use non_gaussian or anm."
            )
        self.values = require_rows(table, method)
        self.points = np.asfortranarray(standardised(self.values))
        self.varying = [at for at in range(len(self.names)) if at not in table.constant]
        if table.rows < len(self.varying) + 2:
            raise InputError(
                f"{method} needs at least {len(self.varying) + 2} rows for {len(self.varying)} variables, "
                f"not {table.rows}. Add rows, or choose fewer columns."
            )
        for at in table.constant:
            if self.edges.required_adjacent[at].any():
                raise InputError(f"{self.names[at]!r} is constant, so it has no edge. Remove that knowledge.")

    def _eligible(self, remaining: Sequence[int], last: bool) -> list[int]:
        """The remaining variables that the knowledge allows to come first, or last."""
        if not self.knowledge:
            return list(remaining)
        among = np.ix_(remaining, remaining)
        allowed, required = ~self.edges.forbidden[among], self.edges.required[among]
        if last:
            allowed, required = allowed.T, required.T
        # Whatever the true DAG, a strong component that no allowed edge enters holds one of its sources.
        component = connected_components(allowed, connection="strong")[1]
        entered = component[(allowed & (component[:, None] != component)).any(axis=0)]
        return np.array(remaining)[~np.isin(component, entered) & ~required.any(axis=0)].tolist()

    @cached_property
    def barred(self) -> Matrix:
        """The forbidden ancestry: `no_paths`, and what the required edges add to it."""
        if not self.no_paths.any():
            return self.no_paths
        above = (transitive_closure(self.edges.required) | np.eye(len(self.names), dtype=bool)).T
        return above @ self.no_paths @ above

    def order(self, rank: Ranking, links: Links, *, last: bool = False) -> list[int]:
        """Build a causal order from the first variable forward or, with `last`, from the last one back.

        A variable is skipped while taking it would create a forbidden path. Once it is taken, the variables
        that it links to inherit its bans. So knowledge that the data obey changes nothing. Lags come first.
        """
        past = [at for at in self.varying if at in self.past]
        remaining, order = [at for at in self.varying if last or at not in past], []
        barred = (self.barred.T if last else self.barred).copy()
        while present := [at for at in remaining if at not in past]:
            eligible = self._eligible(present, last)
            options = rank(eligible, remaining) if len(eligible) > 1 else eligible
            chosen = next((at for at in options if self._may_take(at, remaining, barred, links)), options[0])
            remaining.remove(chosen)
            if barred[chosen, remaining].any():
                barred[self._linked(chosen, remaining, links)] |= barred[chosen]
            order.append(chosen)
        return past + (order[::-1] if last else order)

    def _linked(self, at: int, others: list[int], links: Links) -> list[int]:
        return [*links(at, others), *(other for other in others if self.edges.required_adjacent[at, other])]

    def _may_take(self, at: int, remaining: list[int], barred: Matrix, links: Links) -> bool:
        others = [other for other in remaining if other != at]
        return not (barred[at, others].any() and barred[at, self._linked(at, others, links)].any())

    def connect(self, order: Sequence[int], select: Selection) -> Matrix:
        """The DAG in which each variable has the parents that `select` keeps among those before it."""
        directed = np.zeros_like(self.no_paths)
        reaches = np.eye(len(directed), dtype=bool)
        for rank, child in enumerate(order):
            self.require_time()
            ruled_out = self.edges.forbidden[:, child] | reaches[self.barred[:, child]].any(axis=0)
            kept = {at for at in order[:rank] if self.edges.required_adjacent[at, child]}
            if ruled_out[list(kept)].any():
                raise InputError(
                    f"{self.method} cannot honour both the adjacencies of {self.names[child]!r} and the "
                    "forbidden ancestry. Give those edges a direction, or use non_gaussian or anm."
                )
            parents = select(child, [at for at in order[:rank] if not ruled_out[at]], kept)
            directed[parents, child] = True
            reaches[:, child] |= reaches[:, parents].any(axis=1)
        return directed

    def _oriented(self, graph: Graph, model: TableScores) -> Graph:
        """Keep only the arrows that knowledge or the model's score supports, or whose reverse makes a cycle.

        The order itself is no evidence: among jointly Gaussian variables it is arbitrary, and so are the
        colliders that it makes.
        """
        directed, shown = graph.directed, graph.directed & (self.edges.required | self.edges.forbidden.T)
        for a, b in np.argwhere(directed & ~shown).tolist():
            given = directed[:, a] | directed[:, b] & ~graph.ancestry[a]
            given[a] = False
            shown[a, b] = model.prefers_direction(a, b, np.flatnonzero(given).tolist()) > 0
        marks = graph.marks.copy()
        marks[directed & ~transitive_closure(shown)] = TAIL
        return Graph.from_marks(self.names, marks)

    def checked(
        self, directed: Matrix, order: Sequence[int], noise: Floats, fit: Fit, **details: Any
    ) -> Result:
        """Build the result.

        `fit` is the exact method's model with the same assumptions, and tests each arrow.
        """
        graph, model = Graph.from_matrices(self.names, directed), model_scores(self.table, fit, None, "")
        estimate = self._oriented(graph, model)
        unsure = sorted({name for edge in estimate.edges if edge.kind != "-->" for name in edge[:2]})
        note = f"{listed(unsure)} are too near linear and Gaussian for these rows to give every direction."
        notes = (clipped_note(model.clipped) or [note]) if unsure else []
        details["order"] = [self.names[at] for at in order]
        result = self.result(graph, estimate, notes=notes, details=details)
        in_units = noise * self.values.std(axis=0)
        residuals = {name: in_units[:, at] for at, name in enumerate(self.names) if at not in self.past}
        return replace(result, check=ModelCheck(result.variables, residuals.copy))
