"""The integer program by branch and cut in SCIP, with cluster constraints separated in compiled code."""

import math
from typing import Any

import numpy as np
import pyscipopt
from numpy.typing import NDArray
from pyscipopt import SCIP_RESULT, quicksum

from satcausal.budget import Budget
from satcausal.encodings.integer_program import Row
from satcausal.engines.families.portfolio import Task
from satcausal.errors import SolverError

SETTINGS = {
    "misc/catchctrlc": False,  # the budget sees Ctrl-C
    # These three reason from the rows alone, and most rows are not there yet.
    "misc/usesymmetry": 0,
    "constraints/components/maxprerounds": 0,
    "presolving/maxrestarts": 0,
    "numerics/dualfeastol": 1e-9,
    "separating/maxstallroundsroot": 20,
    "separating/zerohalf/freq": 1,
}


class _Acyclicity(pyscipopt.Conshdlr):
    def __init__(self, task: Task, columns: list[Any], budget: Budget) -> None:
        self.task, self.columns, self.budget = task, columns, budget

    def values(self, solution: Any) -> NDArray[np.float64]:
        return np.array([self.model.getSolVal(solution, column) for column in self.columns])

    def _is_cyclic(self, solution: Any) -> bool:
        return next(self.task.program.cluster_rows(self.values(solution).round()), None) is not None

    def _add_cut(self, row: Row) -> bool:
        """Returns whether the node is infeasible."""
        cut = self.model.createEmptyRowUnspec(lhs=row.lower, rhs=None, local=False)
        self.model.cacheRowExtensions(cut)
        for at in row.columns:
            self.model.addVarToRow(cut, self.model.getTransformedVar(self.columns[at]), 1.0)
        self.model.flushRowExtensions(cut)
        infeasible = self.model.addCut(cut, forcecut=True)
        self.model.addPoolCut(cut)
        self.model.releaseRow(cut)
        return bool(infeasible)

    def _separate(self, otherwise: Any) -> dict[str, Any]:
        values = self.values(None)
        self.task.orders.follow(1 - values)
        self.task.prove(self.task.program.least_cost + self.model.getDualbound() - 1e-6)
        if self.budget.expired:
            self.model.interruptSolve()
        added = [self._add_cut(row) for row in self.task.program.cluster_rows(values)]
        return {"result": SCIP_RESULT.CUTOFF if any(added) else SCIP_RESULT.SEPARATED if added else otherwise}

    def conssepalp(self, *_arguments: Any) -> dict[str, Any]:
        return self._separate(SCIP_RESULT.DIDNOTFIND)

    def consenfolp(self, *_arguments: Any) -> dict[str, Any]:
        return self._separate(SCIP_RESULT.FEASIBLE)

    def consenfops(self, *_arguments: Any) -> dict[str, Any]:
        return self.conscheck(None, None)

    def conscheck(self, _constraints: Any, solution: Any, *_arguments: Any) -> dict[str, Any]:
        return {"result": SCIP_RESULT.INFEASIBLE if self._is_cyclic(solution) else SCIP_RESULT.FEASIBLE}

    def conslock(self, _constraint: Any, kind: Any, down: int, up: int) -> None:
        for column in self.columns:
            self.model.addVarLocksType(self.model.getTransformedVar(column), kind, down + up, down + up)


def _build(task: Task, budget: Budget) -> tuple[Any, _Acyclicity]:
    program, model = task.program, pyscipopt.Model()
    model.hideOutput()
    model.setPresolve(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setParams(SETTINGS)
    columns = [model.addVar(vtype="B", obj=regret) for regret in program.regret.tolist()]
    for row in program.convexity_rows():
        model.addCons(quicksum(columns[at] for at in row.columns) == 1)
    possible = program.possible(program.needs)
    for a, b in np.argwhere(np.triu(possible & possible.T)).tolist():
        adjacent = model.addVar(vtype="B")
        either = [*program.with_edge(a, b, program.needs), *program.with_edge(b, a, program.needs)]
        model.addCons(quicksum(columns[at] for at in either) == adjacent)
        model.chgVarBranchPriority(adjacent, 1)
    handler = _Acyclicity(task, columns, budget)
    model.includeConshdlr(
        handler, "acyclicity", "", sepapriority=10, enfopriority=-10, chckpriority=-(10**7), sepafreq=1
    )
    model.addPyCons(model.createCons(handler, "acyclic"))
    model.setObjlimit(task.cutoff - program.least_cost)
    return model, handler


def by_scip(task: Task, budget: Budget) -> None:
    task.shake(3e8, budget)
    if not task.needs_solver(budget):
        return
    model, handler = _build(task, budget)
    if budget.remaining < math.inf:
        model.setParam("limits/time", budget.remaining)
    model.optimize()
    if model.getNSols():
        task.orders.offer(np.flatnonzero(handler.values(model.getBestSol()) > 0.5))
    status = model.getStatus()
    if status in ("optimal", "infeasible"):  # "infeasible": nothing beats the cutoff
        task.prove(math.inf)
    elif status not in ("timelimit", "userinterrupt", "memlimit"):
        raise SolverError(f"SCIP stopped with the status {status!r}.")
