"""Stock solvers run on exported files. Each writes its own solution file and returns its objective value."""

import subprocess

import pytest


def rc2(instance, solution):
    from pysat.examples.rc2 import RC2, RC2Stratified
    from pysat.formula import WCNF

    formula = WCNF(from_file=str(instance))
    with (RC2Stratified if formula.soft else RC2)(formula, minz=True) as solver:
        model = solver.compute()
        if model is None:
            solution.write_text("s UNSATISFIABLE\n")
            return None
        solution.write_text(f"o {solver.cost}\ns OPTIMUM FOUND\nv {' '.join(map(str, model))}\n")
        return solver.cost


def cbc(instance, solution):
    import pulp

    command = [pulp.PULP_CBC_CMD.pulp_cbc_path, instance, "ratio", "0", "solve", "solution", solution]
    subprocess.run(command, check=True, capture_output=True)
    first = solution.read_text().splitlines()[0]
    return float(first.split()[-1]) if first.startswith("Optimal") else None


def scip(instance, solution):
    from pyscipopt import Model

    model = Model()
    model.hideOutput()
    model.readProblem(str(instance))
    model.optimize()
    if model.getStatus() == "infeasible":
        solution.write_text("solution status: infeasible\nno solution available\n")
        return None
    model.writeBestSol(str(solution))
    return model.getObjVal()


def highs(instance, solution):
    highspy = pytest.importorskip("highspy")
    highspy.Highs.resetGlobalScheduler(True)  # it keeps the number of threads of an earlier solve
    solver = highspy.Highs()
    for option, value in {"output_flag": False, "mip_rel_gap": 0.0, "threads": 1}.items():
        solver.setOptionValue(option, value)
    assert solver.readModel(str(instance)) == highspy.HighsStatus.kOk
    solver.run()
    solver.writeSolution(str(solution), 0)
    optimal = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return solver.getObjectiveValue() if optimal else None
