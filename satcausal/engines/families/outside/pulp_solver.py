"""An `OutsideModel` through PuLP: solve, add the rows that the solution violates, and solve again."""

import math
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import psutil
import pulp

from satcausal.budget import Budget
from satcausal.encodings.integer_program import Row
from satcausal.engines.families.outside.model import CONTINUOUS, OutsideModel, Values
from satcausal.errors import InputError, SolverError

READ_ERROR = 1e-6  # of a bound, since PuLP reads a solution with eight digits
REMEDY = "Use engine='auto', which needs no other program."
# The model already has the root's cuts and a first graph. CBC's own cuts and heuristics made it five times
# slower, and so did its strong branching. The tolerances are tightened to tell close scores apart.
CBC_OPTIONS = ["increment 1e-8", "dualTolerance 1e-9", "cuts off", "heuristics off", "strong 0", "trust 0"]
CUTOFF_SLACK = 1e-7  # keeps the best graph so far a solution, since CBC calls some time-outs infeasible
GRACE_SECONDS = 1.0  # for a solver to stop by itself
BUNDLED, GLPK = "PULP_CBC_CMD", "GLPK_CMD"
# The solvers' default optimality gaps amount to whole nats, and several PuLP adapters ignore a gap of 0.
NO_GAP = 1e-15
# Prefixes of the names of the solvers to which PuLP passes a gap, or which have none by default.
WITHOUT_GAP = ("PULP_CBC", "COIN_CMD", "GLPK", "HiGHS", "SCIP", "FSCIP", "GUROBI", "CPLEX", "XPRESS")
GLPK_MOST_SECONDS = 2**31 // 1000  # it counts milliseconds in 32 bits
GUROBI_INTEGRALITY = 1e-9  # the tightest that it allows; its default, times a heavy weight, is whole nats
LEAST_SECONDS = 0.01  # a solver may take a time limit of 0 for none


def solver_names() -> dict[str, str]:
    """PuLP's names by their lower-case forms."""
    return {name.lower(): name for name in pulp.listSolvers()} | {"cbc": BUNDLED}


def _named(name: str, **options: Any) -> Any:
    if name == BUNDLED:  # its own class gives a warning that is not the user's concern
        return pulp.COIN_CMD(path=pulp.PULP_CBC_CMD.pulp_cbc_path, msg=False, **options)
    return pulp.getSolver(name, msg=False, **options)


def require_installed(name: str) -> None:
    if not _named(name).available():
        raise InputError(f"PuLP cannot find the solver {name}. Install it, or use engine='auto'.")


def _solver(name: str, seconds: float, room: float) -> Any:
    """The PuLP solver, set to prove an exact optimum below `room` within the time."""
    limit = None if seconds == math.inf else seconds
    if name == GLPK and limit:
        # glpsol takes whole seconds, and PuLP calls its time-outs optimal. Rounded up, the limit passes only
        # after the budget has, and then no answer is believed.
        limit = min(math.ceil(limit), GLPK_MOST_SECONDS)
    solver = _named(name, timeLimit=limit)
    solver.optionsDict.update(gapRel=NO_GAP, gapAbs=NO_GAP)
    solver.gapRel = solver.gapAbs = NO_GAP
    if name == "GUROBI":
        solver.solver_params.update(IntFeasTol=GUROBI_INTEGRALITY, MIPGapAbs=NO_GAP)
    if isinstance(solver, pulp.COIN_CMD):
        solver.options = [*CBC_OPTIONS, f"cutoff {room + CUTOFF_SLACK * (1 + abs(room))!r}"]
    return solver


@contextmanager
def _ended_after(seconds: float, solver: Any) -> Iterator[None]:
    """End the solver's process if it overruns, as CBC does during a long first LP.

    The process is recognised by its temporary folder, so that other threads' solvers are spared.
    """
    parent = "." if " " in tempfile.gettempdir() else None  # PuLP splits CBC's command line at spaces
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        solver.tmpDir = os.path.basename(folder) if parent else folder

        def end() -> None:
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if any(solver.tmpDir in word for word in child.cmdline()):
                        child.kill()

        timer = threading.Timer(min(seconds + GRACE_SECONDS, threading.TIMEOUT_MAX), end)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


class _PulpProblem:
    """The model with one more column, which stands for the best graph so far and is a first solution.

    It costs the cutoff, and satisfies every row by itself. It is needed because PuLP passes no cutoff to most
    solvers, and their reports of infeasibility are unreliable.
    """

    def __init__(self, source: OutsideModel) -> None:
        self._source, self._problem = source, pulp.LpProblem("families")
        self._columns = [
            self._problem.add_variable(
                f"x{at:07}", 0, 1, pulp.LpContinuous if kind == CONTINUOUS else pulp.LpInteger
            )
            for at, kind in enumerate(source.kinds)
        ]
        self._kept = self._problem.add_variable("kept", 0, 1, pulp.LpInteger)
        self._one = self._problem.add_variable("one", 1, 1)
        self.add(source.rows)

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            terms = zip([self._columns[at] for at in row.columns], row.coefficients, strict=True)
            total = pulp.LpAffineExpression([*terms, (self._kept, row.lower)])
            self._problem += total == row.lower if row.lower == row.upper else total >= row.lower

    def solve(self, name: str, budget: Budget) -> tuple[Values, bool] | None:
        """The optimal values, and whether they keep the best graph so far; None if time ran out first."""
        costs = [*zip(self._columns, self._source.cost, strict=True), (self._kept, self._source.room)]
        if not name.startswith(WITHOUT_GAP):  # shift the cutoff to 0, where a relative gap allows no error
            costs.append((self._one, -self._source.room))
        self._problem.setObjective(pulp.LpAffineExpression(costs))
        started, seconds = time.monotonic(), max(budget.remaining, LEAST_SECONDS)
        try:
            solver = _solver(name, seconds, float(self._source.room))
            with _ended_after(seconds, solver):
                self._problem.solve(solver)
        except pulp.PulpSolverError as error:
            if budget.expired:
                return None
            raise SolverError(f"{name} failed: {error}. {REMEDY}") from error
        except OSError as error:  # such as PuLP's CBC for Intel processors, on an ARM Mac
            raise SolverError(
                f"The solver {name} could not start on this machine: {error}. {REMEDY}"
            ) from error
        except Exception as error:  # a solver's own library has its own errors, as for a licence's limits
            raise SolverError(f"{name} failed: {error}. {REMEDY}") from error
        # After a time-out, `status` still says optimal.
        timed_out = budget.expired or time.monotonic() - started >= seconds
        if self._problem.sol_status != pulp.LpSolutionOptimal or timed_out:
            return None
        return np.array([column.value() or 0.0 for column in self._columns]), self._kept.value() > 0.5


def by_pulp(name: str, source: OutsideModel, budget: Budget) -> bool:
    """Solve with the named solver. Return whether it proved that nothing is left below the model's `room`."""
    problem = _PulpProblem(source)
    while not budget.expired and (solution := problem.solve(name, budget)):
        values, is_kept = solution
        if is_kept:
            return True
        room, rows = source.room, source.missing_rows(values)
        if name.startswith(WITHOUT_GAP):
            cost = float(values @ source.cost)
            source.bound = source.offset + cost - READ_ERROR * (1 + abs(source.room))
            # The solver's cost of its optimum rests on its tolerances, and `room` now on the graph itself.
            if not rows and source.room <= cost + READ_ERROR * (1 + abs(source.room)):
                return True
        if not rows and source.room == room:  # no better graph after all, and asking again would not help
            return False
        problem.add(rows)
    return False
