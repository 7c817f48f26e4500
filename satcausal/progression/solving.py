"""Chooses the engine for a fit, and builds a result whose status claims only what was proven."""

import math
from dataclasses import replace
from typing import Any

from satcausal.budget import Budget
from satcausal.data.events import Events
from satcausal.engines.base import Engine
from satcausal.graphs.graph import Graph
from satcausal.graphs.separation import is_acyclic
from satcausal.graphs.summary import Summary
from satcausal.progression.learning.learner import GATE_INPUTS, Fit, Learner
from satcausal.progression.learning.notes import fit_notes
from satcausal.progression.result import ProgressionResult
from satcausal.progression.search.engine import NodewiseEngine, general_engine
from satcausal.progression.search.parents import TIE
from satcausal.records.record import Status, fields_of
from satcausal.results.exact import ExactResult

SAMPLING_SHARE = 0.9  # of the time; the rest is for choosing the graph
ESTIMATED = "proven best only for the arcs' probabilities, which are estimated by sampling"
LIMITED = f"proven best only among gates of up to {GATE_INPUTS} inputs"


def engine_of(fit: Fit, name: str, seed: int, budget: Budget) -> Engine:
    """The engine for the fit's problem. Under "auto", its weights are sampled first, within the budget."""
    if fit.learner.score == "auto":
        budget.stage("Averaging over networks")
        vars(fit)["average"] = budget.part(SAMPLING_SHARE).run(lambda stop: replace(fit, stop=stop).average)
    if fit.nodewise and name == "auto":
        return NodewiseEngine(fit.problem, seed, fit.relax)
    return general_engine(name, fit.problem, seed)


def progression_result(exact: ExactResult, engine: Engine, fit: Fit, cohort: Events) -> ProgressionResult:
    """Add the fit's notes and evidence to the solver's result, and correct its status."""
    learner = fit.learner
    cut_short = learner.score == "auto" and not fit.average.complete
    finished = exact.status is Status.OPTIMAL and not cut_short
    fields = fields_of(exact) | _claim(fit, exact, finished)
    del fields["details"]  # a progression result works out its own
    fields["objective"] = None if exact.objective is None else exact.objective + 0.0  # never -0.0
    fields["estimate"] = None if finished else exact.graph  # the arcs that are printed
    fields["notes"] = cohort.notes + fit_notes(
        fit, exact.graph.directed if exact.graph and finished else None
    )
    if cut_short:
        fields["notes"] += (
            "Time ran out while the arcs' probabilities were being estimated. Raise time_limit.",
        )
    if fields["status"] is Status.UNKNOWN and exact.status is Status.INFEASIBLE:
        fields["notes"] += (
            f"No graph has gates of up to {GATE_INPUTS} inputs. To allow more, set max_parents.",
        )
    summary = _direct_summary(learner, engine) if finished else None
    return ProgressionResult(**fields, events=cohort, fit=fit, known_summary=summary)


def _claim(fit: Fit, exact: ExactResult, finished: bool) -> dict[str, Any]:
    """The fields to override where the engine's proof rests on sampled weights or on `GATE_INPUTS`."""
    sampled = fit.learner.score == "auto"
    bound = math.inf if sampled else fit.bound_beyond_gate_limit()
    if bound is None or (sampled and exact.status is Status.INFEASIBLE):
        return {}
    if exact.objective is None:
        return {"status": Status.UNKNOWN, "bound": bound, "conflict": ()}
    if finished and bound <= exact.objective + TIE:
        return {}
    proviso = (ESTIMATED if sampled else LIMITED) if finished else None
    return {"status": Status.FEASIBLE, "bound": bound, "proviso": proviso, "history": ()}


def _direct_summary(learner: Learner, engine: Engine) -> Summary | None:
    """Summarise all optimal graphs without a search, or return None if that is not possible.

    It is possible when every combination of the nodes' best parent sets is a feasible graph.
    """
    if not isinstance(engine, NodewiseEngine) or engine.outcome is None or (choice := engine.choice) is None:
        return None
    open_arcs = choice.ever & ~choice.always
    if choice.bound > choice.score or (
        open_arcs.any() and not (learner.only_bans and is_acyclic(choice.ever))
    ):
        return None
    sure, unsure = (Graph.from_matrices(learner.variables, arcs).edges for arcs in (choice.always, open_arcs))
    return Summary(learner.variables, sure, [(a, b, "---") for a, b, _ in unsure])
