"""The steps that the greedy methods share: a feasible start, the cost of the knowledge, and the result."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from satcausal.baselines.greedy.classes import DELETE, INSERT, TURN, ClassSearch
from satcausal.baselines.greedy.climbing import TABU, EdgeRules, climb
from satcausal.baselines.greedy.gains import LEAST_GAIN, Gains
from satcausal.baselines.run import Run
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.errors import InputError, require_known
from satcausal.evidence.scores.source import TableScores, affordable_work
from satcausal.graphs.bitsets import ancestor_sets, bits_of, matrix_of, members, rows_of
from satcausal.graphs.equivalence import known_class
from satcausal.graphs.graph import Graph, Matrix
from satcausal.results.result import Result

NO_DAG = "The score rules out every DAG that obeys the knowledge. Remove some of it."
FIRST_PHASE_SHARE = 0.7  # of the time limit, for tests or for scoring families; the search gets the rest
ORACLE_ROWS = 10**11  # enough for BIC to detect any real dependence, and too few to detect rounding error
ORACLE_SLOPES = 0.4, 0.9  # far from 0 and all positive, so that directed paths never cancel
# Takes the scores, the knowledge and a DAG to start from; returns each node's parents.
Searcher = Callable[[Gains, EdgeRules, list[int]], list[int]]


class ScoredRun:
    """A run with its scores. Matrices also cover any intervention nodes, after the table's columns."""

    def __init__(self, run: Run, source: TableScores, max_parents: int | None) -> None:
        self.run, self.source, self.limit = run, source, max_parents
        self.targets = {bits_of(each) for each in self.source.targets} - {0}
        self.notes: list[str] = []
        self.possible = self.padded(None, True)  # the pairs that MMHC's tests have not ruled out
        self.assumed = self.padded(None, False)  # the edges that a known order rules out
        self.forbidden = self.padded(run.edges.forbidden, False)
        required = self.padded(run.edges.required, False)
        joined = self.padded(run.edges.required_adjacent, False)
        self.rules = EdgeRules(required, joined, np.argwhere(run.no_paths).astype(np.int64, order="C"))

    def padded(self, matrix: Matrix | None, fill: bool) -> Matrix:
        """Extend a matrix over the table's columns to the intervention nodes too."""
        whole = np.full((len(self.source.variables),) * 2, fill)
        if matrix is not None:
            whole[: len(matrix), : len(matrix)] = matrix
        return whole

    def keep_dependent_pairs(
        self, test: Any, alpha: float | None, max_conditioning: int | str | None
    ) -> None:
        """MMHC's first phase: allow edges only in the skeleton that MMPC finds."""
        from satcausal.baselines.constraint.samples import Samples
        from satcausal.baselines.constraint.skeleton import parents_and_children

        samples = Samples(self.run.source, test)
        separators = samples.separators(alpha, max_conditioning, self.run.budget.part(FIRST_PHASE_SHARE))
        self.possible = self.padded(parents_and_children(self.run, separators), True)
        self.notes += samples.report(separators)

    def over_classes(self, turning: bool) -> Result:
        """Run GES, with one round of phases. With `turning`, run GIES, which repeats them while they help."""

        def searcher(gains: Gains, rules: EdgeRules, start: list[int]) -> list[int]:
            search, before = ClassSearch(gains, rules, start, self.targets), -np.inf
            while gains.total(search.dag) > before + LEAST_GAIN:
                before = gains.total(search.dag)
                search.phase(INSERT)
                deleted = search.phase(DELETE)
                if not turning or not (search.phase(TURN) or deleted):
                    break
            return search.dag

        return self.search(searcher)

    def over_orders(self, restarts: int | None, seed: int) -> Result:
        """Run local search over orders of the variables."""

        def searcher(gains: Gains, rules: EdgeRules, _start: list[int]) -> list[int]:
            return self._by_order_search(gains, rules, math.inf if restarts is None else restarts, seed)

        return self.search(searcher, resumable=False)

    def _by_order_search(self, gains: Gains, rules: EdgeRules, restarts: float, seed: int) -> list[int]:
        from satcausal.engines.orders.search import OrderSearch

        scorer = self.source.scorer(~gains.allowed, self.limit)
        search = OrderSearch(scorer, rules.required, self.assumed.T, seed)
        search.run(self.run.budget, restarts / gains.size)
        if not search.parents:
            raise InputError(NO_DAG)
        return list(map(bits_of, search.parents))

    def in_order(self, order: Sequence[str]) -> Result:
        """Give each variable its best parents among those before it in a known order."""
        run = self.run
        for name in order:
            require_known("variable", name, run.position)
        order = [*(run.names[at] for at in run.past if run.names[at] not in order), *order]  # lags come first
        if wrong := [name for name in run.variables if order.count(name) != 1]:
            raise InputError(f"order must list every variable once, and does not for {listed(wrong)}.")
        rank = np.argsort([run.position[name] for name in order])
        self.assumed = self.padded(rank[:, None] > rank, False)
        if len(backward := np.argwhere(self.assumed & self.rules.required)):
            a, b = (run.names[at] for at in backward[0])
            raise InputError(
                f"Knowledge requires {a} --> {b}, and order puts {b!r} first. Change one of them."
            )

        def searcher(gains: Gains, rules: EdgeRules, _start: list[int]) -> list[int]:
            budget = self.run.budget.part(FIRST_PHASE_SHARE)
            if self.source.listing(0.0, rules.required, ~gains.allowed, None).is_worth_trying(
                affordable_work(budget)
            ):
                families = self.source.families(budget, required=rules.required, forbidden=~gains.allowed)
                if not np.diff(families.first_family).all():
                    raise InputError(NO_DAG)
                if families.unscored is None:
                    return [
                        bits_of(families.parents_of(best).tolist()) for best in families.first_family[:-1]
                    ]
            self.notes.append("There are too many parent sets to try, so parents were chosen stepwise.")
            return self._by_order_search(gains, rules, 0, 0)

        return self.search(searcher, resumable=False)

    def _start(self, gains: Gains) -> list[int]:
        """The required edges, and each required adjacency in a direction that knowledge allows."""
        dag, names = rows_of(self.rules.required.T), self.source.variables
        for a, b in np.argwhere(np.triu(self.rules.joined)).tolist():
            if not (dag[a] >> b | dag[b] >> a) & 1:
                ways = [[*dag[:t], dag[t] | 1 << s, *dag[t + 1 :]] for s, t in ((a, b), (b, a))]
                legal = [way for way in ways if self._obeys(gains, way)]
                if not legal:
                    raise InputError(
                        f"{self.run.method} found no way to direct the required link of {names[a]!r} and "
                        f"{names[b]!r}. Require an edge instead, or use learn."
                    )
                dag = legal[0]
        if self.run.knowledge and not self._obeys(gains, dag):
            raise InputError(
                "The required edges exceed max_parents, or the score rules them out, as it does an edge at a "
                "constant column or into one that is always set from outside. Remove some of them."
            )
        return dag

    def _obeys(self, gains: Gains, dag: list[int]) -> bool:
        """Whether a graph is acyclic, obeys the bans and the limit on parents, and has a finite score."""
        ancestors = ancestor_sets(dag)
        return (
            ancestors is not None
            and not any(ancestors[b] >> a & 1 for a, b in self.rules.no_paths.tolist())
            and not (matrix_of(dag).T & ~gains.allowed).any()
            and (self.limit is None or max(map(int.bit_count, dag)) <= self.limit)
            and gains.total(dag) > -np.inf
        )

    def search(self, searcher: Searcher, resumable: bool = True) -> Result:
        """Run the search and build the result.

        `knowledge_cost` is the rise in score when the search continues without the knowledge. If the searcher
        is not `resumable` from a given DAG, hill climbing continues in its place.
        """
        allowed = (self.possible | self.rules.joined) & ~self.assumed
        gains = Gains(self.source, allowed & ~self.forbidden, self.limit, self.run.budget)
        dag = searcher(gains, self.rules, self._start(gains))
        score, details = gains.total(dag), {}
        if self.run.budget.expired:
            self.notes.append("Time ran out, so this is the best graph so far. Raise time_limit to go on.")
        elif self.run.knowledge:
            none, free = self.padded(None, False), Gains(self.source, allowed, self.limit, self.run.budget)
            onward = searcher if resumable else partial(climb, tabu=TABU)
            constrained = score if resumable else gains.total(onward(gains, self.rules, dag))
            unconstrained = free.total(onward(free, EdgeRules(none, none, self.rules.no_paths[:0]), dag))
            details["knowledge_cost"] = cost = max(unconstrained - constrained, 0.0)
            self.notes.append(f"Without the knowledge, the search goes on to a score {cost:,.2f} higher.")
        ruled_out = self.forbidden | self.assumed
        ruled_out[:, len(self.run.names) :] = True
        estimate = known_class(dag, self.targets, rows_of(self.rules.required | ruled_out.T))
        names = self.source.variables
        graph = Graph(
            names, [(names[a], names[b]) for b, parents in enumerate(dag) for a in members(parents)]
        )
        notes = [*self.source.notes, *self.notes]
        return self.run.result(
            graph,
            estimate.to_graph(names),
            objective=score,
            notes=notes,
            details=details,
            basis=self.source.basis,
        )


def population(dag: Graph) -> Table:
    """The exact covariance of a linear model with arbitrary coefficients, which is faithful to the DAG."""
    if not dag.is_dag:
        raise InputError("A score needs a DAG as oracle. For hidden confounders, use fci.")
    size, rng = len(dag.nodes), np.random.default_rng(0)
    mixing = np.linalg.inv(np.eye(size) - dag.directed * rng.uniform(*ORACLE_SLOPES, (size, size)))
    return Table(dag.nodes, (None,) * size, ORACLE_ROWS, None, mixing.T @ mixing)
