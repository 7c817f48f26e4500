"""Check a verdict against the classes near the optimum, where a class scores as its best DAG does."""

import math
from collections.abc import Sequence
from itertools import islice

from satcausal.budget import Budget
from satcausal.engines.base import Outcome
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import TRUE, Ancestor, Formula, HasEdge, Separated
from satcausal.problem import tie
from satcausal.reasoning.alternatives import one_by_one
from satcausal.reasoning.equivalents import Equivalents, NearClasses
from satcausal.reasoning.probabilities import RETRY_FACTOR
from satcausal.reasoning.reasoner import Reasoner, is_proven

# With more classes near the optimum, sampling reaches a verdict sooner. An engine that ranks classes lists
# thousands in a second; any other needs an ever harder solve for each.
MOST_RANKED, MOST_ONE_BY_ONE = 5000, 50


def depends_on_direction(formula: Formula) -> bool:
    """False if equivalent DAGs are sure to agree on it."""
    return any(
        isinstance(atom, HasEdge | Ancestor) or (isinstance(atom, Separated) and atom.intervened)
        for atom in formula.atoms()
    )


def near_classes(reasoner: Reasoner, within: float, budget: Budget) -> NearClasses:
    """The classes whose best DAGs are at most `within` worse than the optimum, as far as can be proven."""
    near = reasoner.near_classes.get(within)
    if near is None or (not near.complete and budget.remaining > RETRY_FACTOR * near.seconds_offered):
        near = reasoner.near_classes[within] = _listed(reasoner, within, budget)
    return near


def _listed(reasoner: Reasoner, within: float, budget: Budget) -> NearClasses:
    optimum, offered = reasoner.known(TRUE), budget.remaining
    cutoff = optimum.cost + within + tie(optimum.cost)
    if not is_proven(optimum) or cutoff > reasoner.engine.horizon or budget.expired:
        return NearClasses([], False, 0.0)
    ranked = reasoner.engine.ranked(budget, classes=True, cutoff=cutoff)
    outcomes = ranked or one_by_one(reasoner, budget, True, cutoff)
    classes: list[tuple[Equivalents, float]] = []
    for graph, cost, _ in islice(outcomes, MOST_RANKED if ranked else MOST_ONE_BY_ONE):
        if graph is None:
            return NearClasses(classes, False, offered)
        classes.append((Equivalents.of(reasoner.direction_prior, graph), optimum.cost + within - cost))
    return NearClasses(classes, next(outcomes, None) is None, math.inf)


def has_equivalent(reasoner: Reasoner, graph: Graph, formula: Formula, budget: Budget) -> bool | None:
    """Whether the formula holds in an equivalent DAG with no more penalty. None if time ran out."""
    return _any_has(formula, [(reasoner.equivalents(graph), 0.0)], budget)


def has_rival(reasoner: Reasoner, formula: Formula, within: float, budget: Budget) -> bool | None:
    """Whether the formula holds in an allowed DAG of a class that is at most `within` behind the optimum.

    None if that is not proven either way.
    """
    near = near_classes(reasoner, within, budget)
    found = _any_has(formula, near.classes, budget)
    return found if found or near.complete else None


def bound_by_near_classes(
    reasoner: Reasoner, formulas: Sequence[Formula], within: float, budget: Budget
) -> None:
    """Record a bound for each formula that no near class satisfies: over `within` above the optimum.

    This proves verdicts from few families, whereas a margin of hundreds of nats needs nearly all of them.
    """
    problem, optimum = reasoner.problem, reasoner.known(TRUE).cost
    if problem.knowledge.soft or problem.evidence.edge_log_odds is not None:
        return  # a DAG could then cost less than `has_rival` takes it to
    for formula in formulas:
        if not budget.expired and has_rival(reasoner, formula, within, budget) is False:
            reasoner.record(formula, Outcome(None, math.inf, optimum + within + tie(optimum) / 2))


def _any_has(formula: Formula, classes: list[tuple[Equivalents, float]], budget: Budget) -> bool | None:
    try:
        return any(each.member(formula, max(slack, 0.0), budget) for each, slack in classes)
    except TimeoutError:
        return None
