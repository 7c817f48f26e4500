"""An `OutsideModel` by branch and cut in SCIP, which asks for the missing rows as it goes."""

import math
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt import SCIP_RESULT, quicksum

from satcausal.budget import Budget
from satcausal.encodings.integer_program import Row
from satcausal.engines.families.outside.model import CONTINUOUS, OutsideModel, Values
from satcausal.errors import SolverError

SETTINGS = {
    "misc/catchctrlc": False,  # the budget sees Ctrl-C
    # These three reason from the rows alone, and some rows are not there yet.
    "misc/usesymmetry": 0,
    "constraints/components/maxprerounds": 0,
    "presolving/maxrestarts": 0,
    "numerics/dualfeastol": 1e-9,  # tighter than the default, to tell close scores apart
    "separating/zerohalf/freq": 1,  # seek zero-half cuts at every depth
}
LAST = -(10**7)  # a priority: check our rows after SCIP has checked integrality and its own rows
EARLY = 10  # a priority: seek cluster cuts before SCIP's general cuts
BOUND_TOLERANCE = 1e-6  # SCIP's default feasibility tolerance, by which its bound may be too high


class _MissingRows(pyscipopt.Conshdlr):
    """The lazy-constraint handler. SCIP prescribes the names of the `cons` methods."""

    def __init__(self, source: OutsideModel, columns: list[Any], budget: Budget) -> None:
        self.source, self.columns, self.budget = source, columns, budget

    def _values(self, solution: Any) -> Values:
        return np.array([self.model.getSolVal(solution, column) for column in self.columns])

    def _add_cut(self, row: Row) -> bool:
        """Add the row, and return whether that makes the node infeasible."""
        cut = self.model.createEmptyRowUnspec(lhs=row.lower, rhs=None, local=False)
        self.model.cacheRowExtensions(cut)
        for at, coefficient in zip(row.columns, row.coefficients, strict=True):
            self.model.addVarToRow(cut, self.model.getTransformedVar(self.columns[at]), coefficient)
        self.model.flushRowExtensions(cut)
        infeasible = self.model.addCut(cut, forcecut=True)
        self.model.addPoolCut(cut)
        self.model.releaseRow(cut)
        return bool(infeasible)

    def _add(self, rows: list[Row], otherwise: Any) -> dict[str, Any]:
        if self.budget.expired:
            self.model.interruptSolve()
        added = [self._add_cut(row) for row in rows]
        return {"result": SCIP_RESULT.CUTOFF if any(added) else SCIP_RESULT.SEPARATED if added else otherwise}

    def conssepalp(self, *_arguments: Any) -> dict[str, Any]:
        return self._add(self.source.cuts(self._values(None)), SCIP_RESULT.DIDNOTFIND)

    def consenfolp(self, *_arguments: Any) -> dict[str, Any]:
        return self._add(self.source.missing_rows(self._values(None)), SCIP_RESULT.FEASIBLE)

    def consenfops(self, *_arguments: Any) -> dict[str, Any]:
        return {"result": SCIP_RESULT.SOLVELP}

    def conscheck(self, _constraints: Any, solution: Any, *_arguments: Any) -> dict[str, Any]:
        missing = self.source.missing_rows(self._values(solution))
        return {"result": SCIP_RESULT.INFEASIBLE if missing else SCIP_RESULT.FEASIBLE}

    def conslock(self, _constraint: Any, kind: Any, down: int, up: int) -> None:
        for column in self.columns:
            self.model.addVarLocksType(self.model.getTransformedVar(column), kind, down + up, down + up)


def by_scip(source: OutsideModel, budget: Budget) -> bool:
    """Solve with SCIP. Return whether it proved that nothing is left below the model's `room`."""
    model, columns = pyscipopt.Model(), []
    model.hideOutput()
    model.setPresolve(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setParams(SETTINGS)
    for cost, kind in zip(source.cost, source.kinds, strict=True):
        columns.append(model.addVar(vtype="C" if kind == CONTINUOUS else "B", ub=1, obj=cost))
        model.chgVarBranchPriority(columns[-1], kind)
    for row in source.rows:
        total = quicksum(
            factor * columns[at] for at, factor in zip(row.columns, row.coefficients, strict=True)
        )
        model.addCons(total == row.lower if row.lower == row.upper else total >= row.lower)
    handler = _MissingRows(source, columns, budget)
    model.includeConshdlr(
        handler, "missing", "", sepapriority=EARLY, enfopriority=LAST, chckpriority=LAST, sepafreq=1
    )
    model.addPyCons(model.createCons(handler, "missing"))
    model.setObjlimit(source.room)
    if budget.remaining < math.inf:
        model.setParam("limits/time", budget.remaining)
    model.optimize()
    status = model.getStatus()
    if status in ("optimal", "infeasible"):  # "infeasible": nothing is below the limit
        return True
    if status not in ("timelimit", "userinterrupt", "memlimit"):
        raise SolverError(f"SCIP stopped with the status {status!r}.")
    source.bound = source.offset + model.getDualbound() - BOUND_TOLERANCE
    return False
