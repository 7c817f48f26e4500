"""The score engines by name."""

from functools import partial

from satcausal.engines.base import Engine
from satcausal.engines.families.exact import portfolio
from satcausal.engines.families.exact.engine import FamilyEngine
from satcausal.engines.families.search_first import SearchFirstEngine
from satcausal.errors import require_count, require_known
from satcausal.evidence.families import FamilySource
from satcausal.problem import Problem

ENGINES = ("auto", "dp", "cuts", "scip", "cbc", "imset")
_OWN = {"auto": portfolio.by_either, "dp": portfolio.by_subsets, "cuts": portfolio.by_cuts}


def _method(name: str) -> portfolio.Method:
    if name in _OWN:
        return _OWN[name]
    from satcausal.engines.families.outside.solver import OutsideSolver

    if name == "scip":
        from satcausal.engines.families.outside.scip_solver import by_scip

        return OutsideSolver(name, by_scip)
    from satcausal.engines.families.outside import pulp_solver

    solvers = pulp_solver.solver_names()
    require_known("engine", name, [*ENGINES, *solvers])
    pulp_solver.require_installed(solvers[name])
    return OutsideSolver(name, partial(pulp_solver.by_pulp, solvers[name]))


def family_engine(name: str, problem: Problem[FamilySource], seed: int = 0) -> Engine:
    """One of `ENGINES`, or any solver that PuLP lists, such as "HiGHS_CMD"."""
    require_count("seed", seed)
    name = str(name).lower()
    if name == "imset":
        from satcausal.engines.families.outside.imset_engine import ImsetEngine

        return ImsetEngine(problem, seed)
    exact = FamilyEngine(name, _method(name), problem, seed)
    return exact if problem.evidence.on_demand() is None else SearchFirstEngine(exact)
