"""Saved results: versioned JSON with the evidence and knowledge, so that questions can go on."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NoReturn

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.facts.engine import facts_engine
from satcausal.engines.families.choose import family_engine
from satcausal.errors import InputError, SolverError
from satcausal.evidence.facts import Facts
from satcausal.formats.instance_problem import json_content, json_text, problem_content, problem_from, texts
from satcausal.formats.suffixes import output_suffix
from satcausal.formats.text import PathLike, atomic_writer, open_text
from satcausal.graphs.graph import Graph
from satcausal.problem import Problem
from satcausal.progress import Progress, ProgressOption
from satcausal.results.answer import json_number
from satcausal.results.exact import ExactResult
from satcausal.results.progression_view import ProgressionView, summary_from
from satcausal.results.result import FORMAT_VERSION, Result, Status
from satcausal.results.stored_families import frozen, stored_reasoner

KIND = "satcausal result"
FEW_VARIABLES = 13  # up to here, all 53,248 families are saved
DEFAULT_MARGIN = 5.0  # nats: more than a verdict needs. The families multiply quickly beyond it.
LEAST_SECONDS = 60  # for listing families, however short the solve's own limit was


def is_saved_result(path: PathLike) -> bool:
    with open_text(path) as stream:
        return f'"{KIND}"' in stream.read(200)


def default_engine(problem: Problem) -> Engine:
    return (facts_engine if isinstance(problem.evidence, Facts) else family_engine)("auto", problem, 0)


class _NearResult(ExactResult):
    """Its problem lists only the families of good graphs."""

    def posterior(self, **_options: Any) -> NoReturn:
        raise InputError(
            "Probabilities need every family. Save with margin=math.inf, or start from the data."
        )


class _Progression(ProgressionView, ExactResult):
    pass


class _NearProgression(ProgressionView, _NearResult):
    pass


def stored_result(engine: Engine, best: Outcome, fields: dict[str, Any]) -> ExactResult:
    """A result over a stored problem, which says what it cannot answer."""
    progression = fields["method"] == "sbcn"
    fields = fields | {"reasoner": stored_reasoner(engine, best, jointly=not progression)}
    margin = getattr(engine.problem.evidence, "margin", math.inf)
    if margin == math.inf:
        return (_Progression if progression else ExactResult)(**fields)
    note = (
        f"The file holds only the families of graphs within {margin:g} nats of the best. "
        "A larger margin is given as that much, and marked as not exact."
    )
    fields["notes"] = tuple(dict.fromkeys([*fields["notes"], note]))
    return (_NearProgression if progression else _NearResult)(**fields)


def _exact_content(result: ExactResult, margin: float | None) -> dict[str, Any]:
    problem, limit = result.problem, result.time_limit
    if not isinstance(problem.evidence, Facts):
        if margin is None:
            margin = math.inf if len(problem.variables) <= FEW_VARIABLES else DEFAULT_MARGIN
        cost = math.inf if result.objective is None else -result.objective
        with Budget(limit and max(limit, LEAST_SECONDS), result.progress) as budget:
            budget.stage("Listing the families to save")
            try:
                problem = frozen(problem, margin, budget, None if result.status is Status.UNKNOWN else cost)
            except InputError as error:  # the graph is still worth keeping
                return {
                    "unanswerable": f"The evidence was not saved, so this result answers no queries. {error}"
                }
    return {"time_limit": json_number(limit), "problem": problem_content(problem)}


def save(result: Result, path: PathLike, margin: float | None = None) -> None:
    output_suffix(path, [".json"])
    if margin is not None and not (isinstance(margin, Real) and margin > 0):
        raise InputError(f"margin must be a positive number of nats, not {margin!r}.")
    content = {"format": KIND} | result.to_dict()
    content["variables"] = result.variables
    content["notes"] = [*result._verdict(), *result.notes]  # the residuals behind a check are not saved
    content["estimate"] = result.estimate and result.estimate.to_dict()
    content["history"] = [[stage, *map(json_number, numbers)] for stage, *numbers in result.history]
    if isinstance(result, ExactResult):
        content |= _exact_content(result, margin)
    with atomic_writer(path) as stream:
        stream.write(json_text(content))


def _number(value: Any) -> float | None:
    return None if value is None else float(value)


def _fields(content: Mapping[str, Any]) -> dict[str, Any]:
    variables = texts(content["variables"])
    graphs = {key: content[key] for key in ("graph", "estimate")}
    return {
        "method": str(content["method"]),
        "status": Status(content["status"]),
        "variables": variables,
        "seconds": float(content["seconds"]),
        "objective": _number(content["objective"]),
        "bound": _number(content["bound"]),
        "notes": texts(content["notes"]) + tuple(filter(None, [content.get("unanswerable")])),
        "types": {name: str(kind) for name, kind in content["types"].items()},
        "details": dict(content["details"].items()),
        "history": tuple(Progress(str(stage), *map(float, rest)) for stage, *rest in content["history"]),
    } | {key: None if graph is None else Graph.from_dict(graph) for key, graph in graphs.items()}


def _exact(content: Mapping[str, Any], fields: dict[str, Any], progress: ProgressOption) -> ExactResult:
    problem, graph = problem_from(content["problem"]), fields["graph"]
    sign = problem.sign
    best = Outcome(graph, math.inf if graph is None else sign * fields["objective"], sign * fields["bound"])
    if problem.variables != fields["variables"] or math.isnan(best.bound):
        raise ValueError("its variables or bound do not fit its problem")
    limit = Budget(_number(content["time_limit"])).time_limit
    more = {"time_limit": limit, "progress": progress, "conflict": texts(content["conflict"])}
    try:
        return stored_result(default_engine(problem), best, fields | more)
    except SolverError:
        raise ValueError("its graph does not have the objective stated") from None


def load(path: PathLike, *, progress: ProgressOption = None) -> Result:
    """Read what `result.save` wrote. The file is plain data: nothing in it is run."""
    with json_content(path, KIND, FORMAT_VERSION) as content:
        fields = _fields(content)
        plain = ProgressionView if fields["method"] == "sbcn" else Result
        result = _exact(content, fields, progress) if "problem" in content else plain(**fields)
        vars(result)["summary"] = summary_from(content["summary"])
        if isinstance(result, ProgressionView):
            result.check_details()
        return result
