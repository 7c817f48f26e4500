"""Write a result as versioned JSON, with its evidence and knowledge, so that questions can go on."""

import math
from numbers import Real
from typing import Any

from satcausal.budget import Budget
from satcausal.engines.families.stored import cut_to, needs_band
from satcausal.engines.table import solvers_for
from satcausal.errors import InputError, OutOfTime
from satcausal.formats.json_files import json_text
from satcausal.formats.text import PathLike, atomic_writer, output_suffix
from satcausal.problem import Problem
from satcausal.reasoning.answer import json_number
from satcausal.reasoning.reasoner import Reasoner
from satcausal.records.record import Record, Status
from satcausal.storage.problems import FORMAT_VERSION, problem_content
from satcausal.storage.samples import sample_content

KIND = "satcausal result"
LEAST_SECONDS = 60  # for listing families, however short the solve's own limit was


def save(record: Record, path: PathLike, margin: float | None = None) -> None:
    output_suffix(path, [".json"])
    if margin is not None and not (isinstance(margin, Real) and margin > 0):
        raise InputError(f"margin must be a positive number of nats, not {margin!r}.")
    content = {"format": KIND} | record.to_dict() | {"format_version": FORMAT_VERSION}
    content["variables"] = record.variables
    content["notes"] = [*record.model_findings(), *record.notes]  # the residuals behind a check are not saved
    content["table_options"] = dict(record.table_options)
    content["tiers"] = record.tiers
    if record.types:  # facts and score files have no table, and need not load what reads one
        content["profile"] = record.profile.to_dict()
    content["estimate"] = record.estimate and record.estimate.to_dict()
    content["history"] = [[stage, *map(json_number, numbers)] for stage, *numbers in record.history]
    if record.reasoner:
        with record.reasoner.lock:
            content |= _evidence_content(record, record.reasoner, margin)
    with atomic_writer(path) as stream:
        stream.write(json_text(content))


def _evidence_content(record: Record, reasoner: Reasoner, margin: float | None) -> dict[str, Any]:
    try:
        stored = _storable(record, reasoner.problem, margin)
        problem = problem_content(stored) | {"misfit": reasoner.misfit._asdict()}
        limit = record.time_limit
        content = {"time_limit": limit if limit == "auto" else json_number(limit), "problem": problem}
    except InputError as error:  # the graph is still worth keeping
        return {"unanswerable": f"The evidence was not saved, so this result answers no queries. {error}"}
    if stored.evidence.margin < math.inf and record.graph and (sample := record.inquiry().sample()):
        content["sample"] = sample_content(sample, record.graph.reordered(record.variables))
    return content


def _storable(record: Record, problem: Problem, margin: float | None) -> Problem:
    """The problem in a form that can be saved.

    A score that cannot be stored as a small matrix becomes a list of families. If the optimum is proven,
    these are the families of near-optimal graphs. If time runs out, they are only those of the best graph.
    """
    limit, solvers, graph = Budget(record.time_limit).time_limit, solvers_for(problem), record.graph
    if solvers is None or solvers.frozen is None:
        return problem
    if graph and margin is None and not record.is_solved and needs_band(problem.evidence):
        return cut_to(problem, graph)
    cost = math.inf if record.objective is None else problem.sign * record.objective
    try:
        with Budget(limit and max(limit, LEAST_SECONDS), record.progress) as budget:
            budget.stage("Listing the evidence to save")
            return solvers.frozen(problem, margin, budget, None if record.status is Status.UNKNOWN else cost)
    except OutOfTime:
        if graph is None:
            raise
        return cut_to(problem, graph)
