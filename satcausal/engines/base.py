"""The one operation that every engine offers: solve the problem with one more formula."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from satcausal.arrays import Floats
from satcausal.budget import Budget
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem

# Matrices whose rows are sources: "edge" and "ancestor", and perhaps "confounded" and "error".
Probabilities = dict[str, Floats]


class Outcome(NamedTuple):
    """The cheapest graph found below the cutoff, and a proven bound on all that satisfy the formula.

    A finished search has `bound == cost`, or with no graph `bound >= cutoff`.
    """

    graph: Graph | None
    cost: float  # infinite with no graph
    bound: float


def suffices(cost: float, floor: float) -> bool:
    """Whether a search may stop at this cost. An infinite floor takes any graph, but there must be one."""
    return cost <= floor and cost < math.inf


class Engine(ABC):
    """A solver bound to one problem. It may keep what it learns between calls, which never overlap."""

    name: str
    notes: tuple[str, ...] = ()  # notes for the result on the latest solve
    provers: frozenset[str] = frozenset()  # the names of any other engines that did the latest proof
    horizon = math.inf  # no bound above this can be proven, because costlier graphs were pruned or not stored

    def __init__(self, problem: Problem, seed: int = 0) -> None:
        self.problem = problem
        self.seed = seed

    def sibling(self, problem: Problem) -> "Engine":
        """An engine with these settings for another problem."""
        return type(self)(problem, self.seed)

    @property
    def prover(self) -> str:
        """The name of the engine that proved the latest bound."""
        return "+".join(sorted(self.provers)) or self.name

    def for_class(self, pattern: Graph) -> "Engine | None":
        """An engine that allows every member of this class; None if this one does."""
        return None

    @abstractmethod
    def solve(
        self,
        formula: Formula,
        budget: Budget,
        *,
        cutoff: float = math.inf,
        floor: float = -math.inf,
        near: Graph | None = None,
    ) -> Outcome:
        """Minimise `problem.cost` over the graphs that satisfy `formula` and cost less than `cutoff`.

        The caller needs nothing cheaper than `floor`: a graph that costs no more may be returned at once,
        with whatever bound is proven by then. `near` is a good graph to start from; it may break the formula.
        """

    def solve_each(self, formulas: Sequence[Formula], budget: Budget) -> Sequence[Outcome] | None:
        """`solve` for many formulas in one pass; None where that is no faster than one by one."""
        return None

    def ranked(self, budget: Budget, *, classes: bool, cutoff: float) -> Iterator[Outcome] | None:
        """Graphs below `cutoff`, best first, one per equivalence class if `classes`.

        None where that is no faster than forbidding each in turn. If the budget ends first, the last outcome
        has no graph.
        """
        return None
