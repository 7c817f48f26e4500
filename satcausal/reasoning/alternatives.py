"""The next best graphs or equivalence classes, in order."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from satcausal.budget import Budget
from satcausal.engines.base import Outcome
from satcausal.errors import InputError
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import TRUE, Formula, all_of
from satcausal.problem import tie
from satcausal.reasoning.reasoner import Reasoner, is_proven


class Alternative(NamedTuple):
    graph: Graph
    objective: float
    gap: float  # how much worse than the optimum
    equivalence_class: Graph | None  # the CPDAG or PAG, when classes are listed

    def to_dict(self) -> dict[str, Any]:
        return {
            key: value.to_dict() if isinstance(value, Graph) else value
            for key, value in self._asdict().items()
        }


def alternatives(
    reasoner: Reasoner, budget: Budget, *, classes: bool, within: float
) -> Iterator[Alternative]:
    """Yield only graphs whose rank is proven. Raises `TimeoutError` if time cuts the list short."""
    features = reasoner.features
    if classes and not features.has_classes:
        raise InputError("With cycles, or confounders and experiments, only single graphs can be listed.")

    def listed() -> Iterator[Alternative]:
        optimum = reasoner.best(TRUE, budget).cost
        cutoff = optimum + within + tie(optimum)
        outcomes = reasoner.engine.ranked(budget, classes=classes, cutoff=cutoff)
        if outcomes is None:
            outcomes = one_by_one(reasoner, budget, classes, cutoff)
        for outcome in outcomes:
            graph, cost, _ = reasoner.checked(outcome)
            if graph is None:
                raise TimeoutError("Time ran out before the next graph was proven. Raise time_limit.")
            shown = features.equivalence_class(graph) if classes else None
            yield Alternative(graph, reasoner.problem.sign * cost, max(0.0, cost - optimum), shown)

    return listed()


def one_by_one(reasoner: Reasoner, budget: Budget, classes: bool, cutoff: float) -> Iterator[Outcome]:
    """`Engine.ranked` for any engine: each solve forbids what the earlier ones found."""
    same = reasoner.features.same_class if classes else reasoner.features.same_graph
    unseen: Formula = TRUE
    floor = -math.inf
    while True:
        outcome = reasoner.best(unseen, budget, cutoff=cutoff, floor=floor)
        if outcome.bound >= cutoff:
            return
        if outcome.graph is None or not (is_proven(outcome) or outcome.cost <= floor):
            yield Outcome(None, math.inf, outcome.bound)
            return
        yield outcome
        unseen, floor = all_of([unseen, ~same(outcome.graph)]), outcome.cost + tie(outcome.cost) / 10
