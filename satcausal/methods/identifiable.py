"""Exact search under models that identify the DAG itself. The shared options are those of `learn`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from satcausal.arrays import Floats
from satcausal.budget import Budget
from satcausal.data.convert import require_rows
from satcausal.data.options import TableOptions
from satcausal.data.table import Table
from satcausal.engines.table import engine_for
from satcausal.evidence.families import FamilySource
from satcausal.evidence.identifiable.additive import Additive
from satcausal.evidence.identifiable.clipped import clipped_columns
from satcausal.evidence.identifiable.equal_variance import EqualVariance
from satcausal.evidence.identifiable.mechanisms import (
    ARROW_MARGIN,
    Fit,
    Mechanisms,
    model_scores,
    numeric_table,
)
from satcausal.evidence.identifiable.non_gaussian import NonGaussian
from satcausal.evidence.identifiable.nonlinear import Regressed
from satcausal.evidence.identifiable.post_nonlinear import PostNonlinear, as_normal_scores
from satcausal.evidence.identifiable.whole_numbers import WholeOrSmooth
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.evidence.scores.experiments import regimes, rows_of
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.graph import Graph
from satcausal.methods.exact import solve_exactly, with_table
from satcausal.problem import Problem
from satcausal.progress import ProgressOption
from satcausal.records.check import ModelCheck
from satcausal.records.record import Status
from satcausal.results.exact import ExactResult

SEARCH_SHARE = 0.8  # of the time limit; the rest is for the model with free variances


def _checked(
    result: ExactResult, fit_residuals: Callable[[], dict[str, Floats]] | None, **more: Any
) -> ExactResult:
    return replace(result, check=ModelCheck(result.variables, fit_residuals), **more)


def equal_variance(
    data: Any,
    *,
    max_parents: int | None = None,
    knowledge: Any = None,
    engine: str = "auto",
    time_limit: float | None = 60,
    seed: int = 0,
    progress: ProgressOption = None,
    **table_options: Unpack[TableOptions],
) -> ExactResult:
    """The linear Gaussian DAG with the highest BIC when all noise variances are equal.

    `details` hold the `variance`, and the comparison with the best DAG whose variances are free.

    Parameters
    ----------
    data, **table_options
        As for `load_table`. The columns must be continuous.
    max_parents, knowledge, engine, time_limit, seed, progress
        As for `learn`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> print(sc.equal_variance({"x": x, "y": x + noise}).graph)
    x --> y
    """
    with Budget(time_limit, progress) as budget:
        table = numeric_table(load_table(data, **table_options), "equal_variance")
        model = EqualVariance(table, max_parents)
        model.arrow_margin, model.clipped = ARROW_MARGIN, clipped_columns(table)
        problem = Problem(model, "dag", load_knowledge(knowledge, table.names, table.left_out))
        search = engine_for(problem, engine, seed)
        result = solve_exactly("equal_variance", search, budget.part(SEARCH_SHARE), table.types)
        if (graph := result.graph) is None:
            return _checked(result, None)
        result = with_table(result, table)
        free = Problem[FamilySource](
            table_scores(table, "bic", max_parents=max_parents), "dag", problem.knowledge
        )
        rival = solve_exactly("learn", engine_for(free, engine, seed), budget, table.types)
        details, note = _comparison(result, rival, -free.cost(graph))
        if details["bic_difference"] < 0:  # no lead within a model that misfits directs an edge
            model.arrow_margin = math.inf
        return _checked(
            result,
            None if table.values is None else partial(_residuals, table, graph, Mechanisms),
            details={"variance": 1 / model.precision(graph), **details},
            notes=(*result.notes, note),
            seconds=budget.elapsed,
        )


def _comparison(result: ExactResult, rival: ExactResult, same_graph: float) -> tuple[dict[str, Any], str]:
    """Set the BIC against the unrestricted model's, which is at least `same_graph`."""
    assert result.objective is not None
    best = same_graph if rival.objective is None else max(same_graph, rival.objective)
    lead, proven = result.objective - best, result.status is rival.status is Status.OPTIMAL
    note = f"With free variances the best BIC {'is' if proven else 'found in time is'} {best:,.2f}, "
    if lead >= 0:
        note += f"so equal variances fit better, by {lead:,.2f}."
    else:
        note += f"which is better by {-lead:,.2f}. Arrows would rest on equal variances, so prefer learn."
    return {"unrestricted_bic": best, "bic_difference": lead, "comparison_proven": proven}, note


class _Solving(NamedTuple):
    """The options that these methods share with `learn`."""

    max_parents: int | None
    knowledge: Any
    engine: str
    time_limit: float | None
    seed: int
    progress: ProgressOption


def _best_dag(
    method: str, title: str, fit: Fit, data: Any, table_options: TableOptions, solving: _Solving
) -> ExactResult:
    max_parents, knowledge, engine, time_limit, seed, progress = solving
    with Budget(time_limit, progress) as budget:
        table = numeric_table(load_table(data, **table_options), method, linear=fit is NonGaussian)
        require_rows(table, method)
        table = as_normal_scores(table) if fit is PostNonlinear else table
        rules = load_knowledge(knowledge, table.names, table.left_out)
        budget.stage("Scoring")
        source: FamilySource = model_scores(table, fit, max_parents, title)
        search = engine_for(Problem(source, "dag", rules), engine, seed)
        result = with_table(solve_exactly(method, search, budget, table.types), table)
    fit_residuals = None if result.graph is None else partial(_residuals, table, result.graph, fit)
    return _checked(result, fit_residuals)


def cam(
    data: Any,
    *,
    max_parents: int | None = None,
    knowledge: Any = None,
    engine: str = "auto",
    time_limit: float | None = 60,
    seed: int = 0,
    progress: ProgressOption = None,
    **table_options: Unpack[TableOptions],
) -> ExactResult:
    """The causal additive model with the highest BIC: a spline for each parent, and noise of any density.

    Parameters
    ----------
    data, **table_options
        As for `load_table`. The columns must be continuous.
    max_parents, knowledge, engine, time_limit, seed, progress
        As for `learn`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.cam({"x": x, "y": x**2 + noise / 2}).graph)
    x --> y
    """
    solving = _Solving(max_parents, knowledge, engine, time_limit, seed, progress)
    return _best_dag("cam", "BIC of additive splines", Additive, data, table_options, solving)


def anm(
    data: Any,
    *,
    regressor: Any = None,
    max_parents: int | None = None,
    knowledge: Any = None,
    engine: str = "auto",
    time_limit: float | None = 60,
    seed: int = 0,
    progress: ProgressOption = None,
    **table_options: Unpack[TableOptions],
) -> ExactResult:
    """The best DAG of nonlinear mechanisms with additive noise of any density, in which parents may interact.

    Among whole numbers of few values, the mechanism is any function, and the noise a whole number too.

    Parameters
    ----------
    data, **table_options
        As for `load_table`. The columns must be numbers or grades.
    regressor
        Any object with scikit-learn's `fit` and `predict`. It replaces the built-in fits.
    max_parents, knowledge, engine, time_limit, seed, progress
        As for `learn`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.anm({"x": x, "y": x**2 + noise / 2}).graph)
    x --> y
    """
    solving = _Solving(max_parents, knowledge, engine, time_limit, seed, progress)
    if regressor is None:
        title = "penalised likelihood of mechanisms with additive noise"
        return _best_dag("anm", title, WholeOrSmooth, data, table_options, solving)
    fit = partial(Regressed, regressor=regressor)
    return _best_dag("anm", "cross-validated likelihood of your regressor", fit, data, table_options, solving)


def pnl(
    data: Any,
    *,
    max_parents: int | None = None,
    knowledge: Any = None,
    engine: str = "auto",
    time_limit: float | None = 60,
    seed: int = 0,
    progress: ProgressOption = None,
    **table_options: Unpack[TableOptions],
) -> ExactResult:
    """The post-nonlinear DAG with the highest BIC: each column is a monotone map of curves plus noise.

    Only the order of each column's values matters. The score and the residuals are those of normal scores.

    Parameters
    ----------
    data, **table_options
        As for `load_table`. The columns must be continuous.
    max_parents, knowledge, engine, time_limit, seed, progress
        As for `learn`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.pnl({"x": x, "y": np.exp(x**2 + noise / 2)}).graph)
    x --> y
    """
    solving = _Solving(max_parents, knowledge, engine, time_limit, seed, progress)
    title = "BIC of post-nonlinear splines, on normal scores"
    return _best_dag("pnl", title, PostNonlinear, data, table_options, solving)


def non_gaussian(
    data: Any,
    *,
    max_parents: int | None = None,
    knowledge: Any = None,
    engine: str = "auto",
    time_limit: float | None = 60,
    seed: int = 0,
    progress: ProgressOption = None,
    **table_options: Unpack[TableOptions],
) -> ExactResult:
    """The linear DAG with the highest BIC when the noise may have any density.

    Parameters
    ----------
    data, **table_options
        As for `load_table`. The columns must be continuous.
    max_parents, knowledge, engine, time_limit, seed, progress
        As for `learn`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.non_gaussian({"x": x, "y": x + noise}).graph)
    x --> y
    """
    solving = _Solving(max_parents, knowledge, engine, time_limit, seed, progress)
    return _best_dag(
        "non_gaussian", "BIC of linear mechanisms with any noise", NonGaussian, data, table_options, solving
    )


def _residuals(table: Table, graph: Graph, fit: Fit) -> dict[str, Floats]:
    """In the columns' units, on the rows where no variable was set from outside."""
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
