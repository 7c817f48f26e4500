"""Solve a whole integer program with SCIP."""

from contextlib import suppress

import numpy as np
import pyscipopt

from satcausal.budget import Budget
from satcausal.encodings.instances import LinearInstance, Values
from satcausal.errors import SolverError


def solved_by_scip(instance: LinearInstance, budget: Budget) -> tuple[Values | None, bool]:
    """The best assignment found, and whether the search finished."""
    model, matrix, ranks = pyscipopt.Model(), instance.matrix, instance.ranks
    model.hideOutput()
    model.setParams({"misc/catchctrlc": False, "numerics/dualfeastol": 1e-9, "misc/usesymmetry": 0})
    model.setPresolve(pyscipopt.SCIP_PARAMSETTING.FAST)
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setSeparating(pyscipopt.SCIP_PARAMSETTING.FAST)
    columns = [
        model.addVar(ub=len(ranks) - 1) if at in ranks else model.addVar(vtype="B", obj=cost)
        for at, cost in enumerate(instance.cost.tolist())
    ]
    for column in columns[: ranks.start]:  # the rest follow from these
        model.chgVarBranchPriority(column, 1)
    for row, (sense, limit) in enumerate(zip(instance.sense.tolist(), instance.limit.tolist(), strict=True)):
        own = slice(*matrix.indptr[row : row + 2])
        terms = zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True)
        total = pyscipopt.quicksum(factor * columns[at] for at, factor in terms)
        model.addCons(total == limit if sense == "E" else total <= limit if sense == "L" else total >= limit)
        if budget.expired:
            return None, False

    def interrupt() -> None:
        if budget.expired:
            with suppress(Exception):  # SCIP refuses while it sets up its search; the next poll asks again
                model.interruptSolve()

    budget.run(lambda _stop: model.optimizeNogil(), interrupt)
    if (status := model.getStatus()) not in ("optimal", "infeasible", "userinterrupt", "memlimit"):
        raise SolverError(f"SCIP stopped with the status {status!r}.")
    values = np.array([model.getVal(column) for column in columns]) if model.getNSols() else None
    return values, status in ("optimal", "infeasible")
