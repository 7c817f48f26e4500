"""Read a saved result's content, from this release or an earlier one. Nothing in it is run."""

import math
from collections.abc import Mapping
from typing import Any

from satcausal.budget import Budget
from satcausal.engines.base import Engine, Outcome
from satcausal.engines.families.stored import NearEngine
from satcausal.engines.table import engine_for
from satcausal.errors import SolverError
from satcausal.formats.json_files import texts
from satcausal.formats.text import PathLike, is_inline, open_text
from satcausal.graphs.equivalence import cpdag
from satcausal.graphs.graph import Graph
from satcausal.graphs.summary import Summary
from satcausal.knowledge.statements import TRUE
from satcausal.problem import Problem
from satcausal.progress import Progress
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.features import Features
from satcausal.reasoning.reasoner import Reasoner
from satcausal.reasoning.unproven import class_summary
from satcausal.records.record import Status
from satcausal.storage.problems import problem_from
from satcausal.storage.samples import sample_from
from satcausal.storage.saving import KIND

HEAD_LENGTH = 200  # characters. A saved result states its format first, so the rest need not be read.


def is_saved_result(path: PathLike) -> bool:
    if is_inline(path):
        return False
    with open_text(path) as stream:
        return f'"{KIND}"' in stream.read(HEAD_LENGTH)


def _number(value: Any) -> float | None:
    return None if value is None else float(value)


def _problem(content: Mapping[str, Any]) -> Problem | None:
    for key in ("problem", "equal_variance_problem"):  # release 0.1.0 had the second
        if key in content:
            return problem_from(content[key])
    return None


def saved_fields(content: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a `Record`, with a `reasoner` if the evidence was saved. Call within `json_content`."""
    fields: dict[str, Any] = {
        "method": str(content["method"]),
        "status": Status(content["status"]),
        "variables": texts(content["variables"]),
        "seconds": float(content["seconds"]),
        "objective": _number(content["objective"]),
        "bound": _number(content["bound"]),
        "notes": texts(content["notes"]) + tuple(filter(None, [content.get("unanswerable")])),
        "types": {name: str(kind) for name, kind in content["types"].items()},
        "table_options": dict(content.get("table_options", {}).items()),
        "tiers": tuple(map(texts, content.get("tiers", ()))),
        "details": dict(content["details"].items()),
        "history": tuple(Progress(str(stage), *map(float, rest)) for stage, *rest in content["history"]),
    }
    if "proviso" in content:
        fields["proviso"] = str(content["proviso"])
    for key in ("graph", "estimate"):
        fields[key] = None if content[key] is None else Graph.from_dict(content[key])
    if (problem := _problem(content)) is None:
        return fields
    graph, sign = fields["graph"], problem.sign
    cost = math.inf if graph is None else sign * fields["objective"]
    best = Outcome(graph, cost, cost if "proviso" in fields else sign * fields["bound"])
    if problem.variables != fields["variables"] or math.isnan(best.bound):
        raise ValueError("its variables or bound do not fit its problem")
    limit = content["time_limit"]
    fields["time_limit"] = Budget(limit if limit == "auto" else _number(limit)).asked
    fields["engine"], fields["conflict"] = str(content["engine"]), texts(content["conflict"])
    try:
        fields = resumed(fields, engine_for(problem), best)
    except SolverError:
        raise ValueError("its graph does not have the objective stated") from None
    if "sample" in content:
        fields["reasoner"].posterior.adopt(sample_from(content["sample"], graph.reordered(problem.variables)))
    return fields


def resumed(fields: dict[str, Any], engine: Engine, best: Outcome) -> dict[str, Any]:
    """The fields with a reasoner that starts from `best`, and a note on what a stored problem leaves out."""
    notes = fields["notes"]
    if (margin := engine.problem.evidence.margin) < math.inf:
        engine = NearEngine(engine, best.bound + margin, jointly=fields["method"] != "sbcn")
        note = (
            f"The file holds complete scores only for graphs within {margin:g} nats of the best. "
            "A larger margin is reported as that much, and marked as not exact."
            if margin
            else "The file holds no scores of other graphs, so its answers have no margins."
        )
        notes = tuple(dict.fromkeys([*notes, note]))
    reasoner = Reasoner(engine)
    reasoner.record(TRUE, best)
    return fields | {"reasoner": reasoner, "notes": notes}


def saved_summary(content: Mapping[str, Any]) -> Summary:
    """The graph that the result shows, from a saved result or from what `--json` printed."""
    summary = Summary.from_dict(content["summary"])
    if content.get("status") != Status.FEASIBLE or "proviso" in content or not summary.proven:
        return summary
    # Release 0.1.0 stored only the links of an unproved graph, and printed more.
    graph = Graph.from_dict(content["graph"])
    if content["method"] == "sbcn":
        edges = graph.edges
    elif problem := _problem(content):
        return class_summary(Classes(Features(problem)), graph)
    else:
        edges = cpdag(graph).edges if content["model"] == "dag" else summary.uncertain
    return Summary(summary.nodes, edges, complete=False, proven=False)
