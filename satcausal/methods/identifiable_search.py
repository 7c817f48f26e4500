"""What `learn` does under a model that identifies the DAG itself: the search, and the check of the model."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from satcausal.arrays import Floats
from satcausal.budget import Budget
from satcausal.data.convert import require_rows
from satcausal.data.table import Table
from satcausal.engines.table import engine_for
from satcausal.evidence.identifiable.clipped import clipped_columns
from satcausal.evidence.identifiable.equal_variance import EqualVariance
from satcausal.evidence.identifiable.mechanisms import (
    ARROW_MARGIN,
    Fit,
    Mechanisms,
    model_scores,
    numeric_table,
)
from satcausal.evidence.identifiable.nonlinear import Regressed
from satcausal.evidence.identifiable.offers import Additive, NonGaussian
from satcausal.evidence.identifiable.post_nonlinear import PostNonlinear
from satcausal.evidence.identifiable.whole_numbers import WholeOrSmooth
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.evidence.scores.experiments import regimes, rows_of
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.graphs.graph import Graph
from satcausal.methods.exact import solve_exactly, with_table
from satcausal.problem import Problem
from satcausal.records.check import ModelCheck
from satcausal.records.record import Status
from satcausal.regression.scaling import normal_scores
from satcausal.results.exact import ExactResult

SEARCH_SHARE = 0.8  # of the time limit; the rest is for the model with free variances
# The models whose score is a sum over families: how each fits a family, and what the notes call its score.
FITS: dict[str, tuple[Fit, str]] = {
    "cam": (Additive, "BIC of additive splines"),
    "anm": (WholeOrSmooth, "penalised likelihood of mechanisms with additive noise"),
    "pnl": (PostNonlinear, "BIC of post-nonlinear splines, on normal scores"),
    "non_gaussian": (NonGaussian, "BIC of linear mechanisms with any noise"),
}


class IdentifiableSearch(NamedTuple):
    """One call of `learn`, whose table has been loaded."""

    table: Table
    max_parents: int | None
    knowledge: Any
    engine: str
    seed: int
    budget: Budget

    def best_dag(self, method: str, regressor: Any = None) -> ExactResult:
        if method == "equal_variance":
            return self._with_equal_variances()
        fit, title = FITS[method]
        if regressor is not None:
            fit = partial(Regressed, regressor=regressor)
            title = "cross-validated likelihood of your regressor"
        table = numeric_table(self.table, method, linear=fit is NonGaussian)
        values = require_rows(table, method)
        if fit is PostNonlinear:
            table = replace(table, values=np.asfortranarray(normal_scores(values)))
        rules = load_knowledge(self.knowledge, table.names, table.left_out)
        self.budget.stage("Scoring")
        problem = Problem(model_scores(table, fit, self.max_parents, title), "dag", rules)
        return _checked(with_table(self._solve(method, problem, table, self.budget), table), table, fit)

    def _solve(self, method: str, problem: Problem, table: Table, budget: Budget) -> ExactResult:
        return solve_exactly(method, engine_for(problem, self.engine, self.seed), budget, table.types)

    def _with_equal_variances(self) -> ExactResult:
        table = numeric_table(self.table, "equal_variance")
        model = EqualVariance(table, self.max_parents)
        model.arrow_margin, model.clipped = ARROW_MARGIN, clipped_columns(table)
        problem = Problem(model, "dag", load_knowledge(self.knowledge, table.names, table.left_out))
        result = self._solve("equal_variance", problem, table, self.budget.part(SEARCH_SHARE))
        result = _checked(result, table, Mechanisms)
        if (graph := result.graph) is None:
            return result
        free = Problem(table_scores(table, "bic", max_parents=self.max_parents), "dag", problem.knowledge)
        rival = self._solve("learn", free, table, self.budget)
        details, note = _comparison(result, rival, -free.cost(graph))
        if details["bic_difference"] < 0:  # the model fits badly, so no margin under it may direct an edge
            model.arrow_margin = math.inf
        return replace(
            with_table(result, table),
            details={"variance": 1 / model.precision(graph), **details},
            notes=(*result.notes, note),
            seconds=self.budget.elapsed,
        )


def _checked(result: ExactResult, table: Table, fit: Fit) -> ExactResult:
    """The result with its model's check, which needs a graph and the table's rows."""
    graph = result.graph
    fit_residuals = None if graph is None or table.values is None else partial(_residuals, table, graph, fit)
    return replace(result, check=ModelCheck(result.variables, fit_residuals))


def _comparison(result: ExactResult, rival: ExactResult, same_graph: float) -> tuple[dict[str, Any], str]:
    """Compare the BIC with that of the model with free variances, which is at least `same_graph`."""
    assert result.objective is not None
    best = same_graph if rival.objective is None else max(same_graph, rival.objective)
    lead, proven = result.objective - best, result.status is rival.status is Status.OPTIMAL
    note = f"With free variances the best BIC {'is' if proven else 'found in time is'} {best:,.2f}, "
    if lead >= 0:
        note += f"so equal variances fit better, by {lead:,.2f}."
    else:
        note += f"which is better by {-lead:,.2f}. Arrows would rest on equal variances, so prefer learn."
    return {"unrestricted_bic": best, "bic_difference": lead, "comparison_proven": proven}, note


def _residuals(table: Table, graph: Graph, fit: Fit) -> dict[str, Floats]:
    """Each variable's residuals, in its own units, on the rows without interventions."""
    values, fits, found = require_rows(table, "The model check"), {}, {}
    untouched = np.ones(table.rows, dtype=bool)
    for environment in table.environments:
        untouched[environment.rows] = not environment.intervened
    for child, name in enumerate(table.names):
        if child in table.past:  # a lag has no mechanism here, and so no noise
            continue
        noise = np.zeros(table.rows)
        for regime in regimes(table, child):
            rows = rows_of(table, regime)
            if regime not in fits:
                fits[regime] = fit(table, rows)
            own = slice(None) if rows is None else rows
            parents = np.flatnonzero(graph.directed[:, child]).tolist()
            noise[own] = fits[regime].residuals(child, parents) * values[own, child].std()
        found[name] = noise[untouched]
    return found
