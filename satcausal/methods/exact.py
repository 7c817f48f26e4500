"""The last step of every exact method: solve, check, and wrap the outcome as a result."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from satcausal.budget import Budget
from satcausal.engines.base import Engine
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import TRUE
from satcausal.reasoning.explanation import minimal_conflict
from satcausal.reasoning.reasoner import Reasoner, is_proven
from satcausal.records.record import Status, table_fields
from satcausal.results.exact import ExactResult

if TYPE_CHECKING:
    from satcausal.data.table import Table


def with_table(result: ExactResult, table: "Table | None") -> ExactResult:
    """The result with the table behind it, for effects and reports."""
    return replace(result, **table_fields(table))


def solve_exactly(
    method: str, engine: Engine, budget: Budget, types: Mapping[str, str], near: Graph | None = None
) -> ExactResult:
    """Solve the engine's problem. `types` are the table's column types; empty if there was no table."""
    problem = engine.problem
    budget.sign = problem.sign
    budget.stage("Solving")
    reasoner = Reasoner(engine)
    outcome = reasoner.best(TRUE, budget, near=near)
    budget.report(outcome.cost, outcome.bound)
    if outcome.graph is not None:
        status = Status.OPTIMAL if is_proven(outcome) else Status.FEASIBLE
    else:
        status = Status.INFEASIBLE if outcome.bound == math.inf else Status.UNKNOWN
    history, prover, about_proof = tuple(budget.history), engine.prover, engine.notes
    conflict = minimal_conflict(problem, engine.sibling, budget) if status is Status.INFEASIBLE else []
    return ExactResult(
        method=method,
        status=status,
        variables=problem.variables,
        graph=outcome.graph,
        objective=budget.sign * outcome.cost if outcome.graph else None,
        bound=budget.sign * outcome.bound,
        seconds=budget.elapsed,
        notes=(*problem.evidence.notes, *problem.knowledge.changes, *about_proof),
        types=types,
        basis=problem.evidence.basis,
        tiers=problem.knowledge.tiers,
        history=history,
        reasoner=reasoner,
        engine=prover,
        time_limit=budget.asked,
        progress=budget.progress,
        interrupted=budget.interrupted,
        conflict=tuple(conflict),
    )
