"""An outside solver's answer to an exported instance, as a checked result."""

import hashlib
import math
from collections.abc import Sequence

from satcausal.budget import Budget
from satcausal.encodings.instances import ClauseInstance
from satcausal.engines.base import Outcome
from satcausal.engines.table import engine_for
from satcausal.errors import InputError, require_known
from satcausal.formats.instances import solution as solutions
from satcausal.formats.json_files import json_content, texts
from satcausal.formats.parsing import in_file
from satcausal.formats.text import PathLike, read_text, reading
from satcausal.graphs.graph import Graph
from satcausal.methods.exact import solve_exactly
from satcausal.methods.export import CHUNKS, ENCODERS, KIND, Form, Implied, encoded, file_chunks, side_path
from satcausal.problem import Problem
from satcausal.progress import ProgressOption
from satcausal.reasoning.reasoner import is_proven
from satcausal.records.record import Status, fields_of
from satcausal.results.exact import ExactResult
from satcausal.storage.problems import FORMAT_VERSION, problem_from
from satcausal.storage.reading import resumed


def _graph(
    problem: Problem,
    form: Form,
    implied: Implied,
    header: Sequence[str],
    instance: PathLike,
    solution: PathLike,
) -> Graph | None:
    """The graph of the solver's solution; None if the solver says that there is none."""
    if solutions.says_infeasible(text := read_text(solution)):
        return None
    if form.format == "jkl":
        with in_file(solution):
            return solutions.gobnilp_graph(text, problem.variables)
    # The same problem gives the same bytes, so the instance is encoded again rather than parsed.
    again, digest = encoded(problem, form, implied, Budget()), hashlib.sha256()
    for chunk in file_chunks(again, form.format, header):
        digest.update(chunk)
    with reading(instance) as file, open(file, "rb") as stream:
        unchanged = hashlib.file_digest(stream, "sha256").digest() == digest.digest()
    if not unchanged:
        raise InputError(
            f"{str(instance)!r} was edited, or does not belong to its side file. Export it again."
        )
    read = solutions.clause_values if isinstance(again, ClauseInstance) else solutions.column_values
    with in_file(solution):
        return again.decode(read(text, again.size))


def _checked(implied: Implied) -> Implied:
    """Convert the side file's clusters. Call it inside `json_content`, which names a damaged file."""
    clusters = [
        {"members": tuple(map(int, each["members"])), "order": int(each["order"])}
        for each in dict(implied).get("clusters", ())
    ]
    return dict(implied) | {"clusters": clusters}


def _judged(own: ExactResult, graph: Graph, cost: float, pruning: Sequence[str]) -> ExactResult:
    """The outside solver's graph, with the bound that our own engine proved."""
    assert own.bound is not None
    sign = own.problem.sign
    outcome = Outcome(graph, cost, min(cost, sign * own.bound))
    notes = ["The graph is an outside solver's. Its objective and its bound were worked out here.", *pruning]
    if optimal := is_proven(outcome):
        outcome = outcome._replace(bound=cost)
    elif own.objective is not None and sign * own.objective < cost:
        notes.append(f"It is not optimal: another graph reaches {own.objective:,.6f}.")
    found = {
        "status": Status.OPTIMAL if optimal else Status.FEASIBLE,
        "graph": graph,
        "objective": sign * cost,
        "bound": sign * outcome.bound,
        "notes": (*own.notes, *notes),
    }
    return ExactResult(**resumed(fields_of(own) | found, own.reasoner.engine, outcome))


def decode(
    instance: PathLike,
    solution: PathLike,
    *,
    engine: str = "auto",
    time_limit: float | None = 60,
    progress: ProgressOption = None,
) -> ExactResult:
    """Check a solver's output against the file that `export` wrote, whose side file must lie beside it.

    An assignment that breaks the instance is refused. The solver's word is not taken for a proof: the status
    is optimal or infeasible only if satcausal proves the same within `time_limit`.

    Parameters
    ----------
    instance
        The file that `export` wrote.
    solution
        The solver's output.
    engine, time_limit, progress
        For that proof, as for `learn` or `discover`.

    Returns
    -------
    ExactResult
        The solver's graph, with its cost computed anew.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> from pyscipopt import Model
    >>> exported, model = sc.export(data, "problem.lp"), Model()
    >>> model.hideOutput()
    >>> model.readProblem("problem.lp")
    >>> model.optimize()
    >>> model.writeBestSol("solution.txt")
    >>> print(sc.decode("problem.lp", "solution.txt").status)
    optimal
    """
    with json_content(side_path(instance), KIND, FORMAT_VERSION) as content:
        problem, format = problem_from(content["problem"]), content["instance_format"]
        implied = _checked(content.get("implied", {}))
        form = Form(format, content.get("standalone") is True, content.get("explicit_knowledge") is True)
        header = texts(content.get("header", []))
        pruning = texts([content["pruning"]] if "pruning" in content else [])
        require_known("format to decode", format, [*CHUNKS, "jkl"])
        if format not in ENCODERS[problem.evidence.kind].formats:
            raise ValueError("its format does not suit its problem")
    graph = _graph(problem, form, implied, header, instance, solution)
    cost = problem.cost(graph) if graph else math.inf
    if graph and cost == math.inf:
        raise InputError(f"The graph in {str(solution)!r} has a cycle or a family that the instance lacks.")
    with Budget(time_limit, progress) as budget:
        own = solve_exactly("decode", engine_for(problem, engine), budget, {})
    if graph:
        return _judged(own, graph, cost, pruning)
    if own.graph:
        raise InputError(f"{str(solution)!r} says that the instance has no solution, but it has one.")
    return own
