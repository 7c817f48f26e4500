"""The answer to one question: its verdict, margin and probability."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from satcausal.engines.base import Outcome
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem, tie
from satcausal.reasoning.explanation import differences, ruled_out_by
from satcausal.reasoning.reasoner import Reasoner, is_proven
from satcausal.reasoning.verdicts import (
    SURE,
    Basis,
    Verdict,
    basis_of,
    basis_text,
    denied_link,
    weakest_detectable,
)

if TYPE_CHECKING:
    import pandas as pd


def json_number(value: float | None) -> float | str | None:
    """JSON has no infinity, so it is written as "inf" or "-inf"."""
    return value if value is None or math.isfinite(value) else str(value)


def probability_text(probability: float) -> str:
    """Sampling cannot show a certainty, so none is printed."""
    return "over 0.99" if probability > 0.99 else "under 0.01" if probability < 0.01 else f"{probability:.2f}"


@dataclass(frozen=True)
class Answer:
    """The answer to `query`: a `verdict`, a `probability`, and the `margin` by which the best graph wins.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> answer = sc.learn(data).query("edge(Smoking, Inflammation)")
    >>> print(answer.verdict, answer.margin > 0)
    supported True
    """

    statement: Formula
    margin: float  # positive favours the statement; if not `exact`, the proven value nearest zero
    exact: bool
    threshold: float
    graph_for: Graph | None  # the best graph found in which the statement holds
    graph_against: Graph | None
    reasoner: Reasoner = field(repr=False, compare=False)
    open_in_class: bool = False  # the margin may be an artefact: an equivalent graph is on the other side
    rivals_unchecked: bool = False  # it is not proven that the margin rests on more than shape
    likely: Verdict | None = None  # the verdict by probability, if no margin is proven and that was sampled
    weigh: Callable[[Formula], float | None] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def between(
        cls, statement: Formula, holding: Outcome, failing: Outcome, threshold: float, reasoner: Reasoner
    ) -> "Answer":
        if reasoner.problem.constants_in(statement):
            return cls(statement, 0.0, True, threshold, None, None, reasoner)
        least, most = failing.bound - holding.cost, failing.cost - holding.bound
        margin = least if least > 0 else most if most < 0 else 0.0
        if abs(margin) <= tie(min(holding.cost, failing.cost)):
            margin = 0.0
        exact = math.isinf(margin) or (is_proven(holding) and is_proven(failing))
        return cls(statement, margin, exact, threshold, holding.graph, failing.graph, reasoner)

    @property
    def problem(self) -> Problem:
        return self.reasoner.problem

    @property
    def verdict(self) -> Verdict:
        if abs(self.margin) <= self.threshold or self.open_in_class or self.rivals_unchecked:
            return self.likely or Verdict.UNDETERMINED
        return Verdict.SUPPORTED if self.margin > 0 else Verdict.REFUTED

    @property
    def is_open(self) -> bool:
        """Whether no proof settles the verdict."""
        return self.rivals_unchecked or (not self.exact and abs(self.margin) <= self.threshold)

    @property
    def rests_on_shape(self) -> bool:
        """Whether the margin is due to curves, interactions or changing variance, and so proves nothing."""
        return self.open_in_class and self.problem.evidence.uses_shape

    @cached_property
    def probability(self) -> float | None:
        """Over all graphs, worked out on first use. None for a constant, or evidence that gives none."""
        if math.isinf(self.margin):
            return float(self.margin > 0)
        if self.weigh is None or self.problem.constants_in(self.statement):
            return None
        return self.weigh(self.statement)

    @cached_property
    def basis(self) -> Basis | None:
        """Where the data speak against a link or cause: "contrary" evidence, or an effect "undetected"."""
        atom = denied_link(self.statement, self.verdict)
        if atom is None or math.isinf(self.margin):
            return None
        winner = self.graph_for if self.verdict is Verdict.SUPPORTED else self.graph_against
        if winner is None:  # the best graph found is an improbable one
            return Basis.UNDETECTED
        with self.reasoner.lock:
            return basis_of(atom, self.reasoner.classes, winner)

    @property
    def detectable(self) -> float | None:
        """For an undetected effect: the partial correlation below which one could have been missed."""
        if self.basis is not Basis.UNDETECTED:
            return None
        atom, index = next(self.statement.atoms()), self.problem.variables.index
        size = float(weakest_detectable(self.problem.evidence)[index(atom.a), index(atom.b)])
        return None if math.isnan(size) else size

    @property
    def holds_in(self) -> str | None:
        """Of the graphs that obey every hard fact and rule: "all", "none" or "some"; None if time ran out."""
        if math.isinf(self.margin):
            return "all" if self.margin > 0 else "none"
        return "some" if self.graph_for and self.graph_against else None

    def explain(self) -> "pd.DataFrame":
        """The evidence and rules on which the two best graphs differ, with their share of the margin."""
        with self.reasoner.lock:
            if math.isinf(self.margin):
                impossible = ~self.statement if self.margin > 0 else self.statement
                return ruled_out_by(self.reasoner.engine, impossible, self.margin)
            return differences(self.problem, self.graph_for, self.graph_against)

    def to_dict(self) -> dict[str, Any]:
        return {
            "statement": str(self.statement),
            "margin": json_number(self.margin),
            "exact": self.exact,
            "verdict": str(self.verdict),
            "rests_on_shape": self.rests_on_shape,
            "probability": self.probability,
            "basis": self.basis and str(self.basis),
            "detectable": self.detectable,
            "threshold": self.threshold,
            "holds_in": self.holds_in,
            "graph_for": self.graph_for and self.graph_for.to_dict(),
            "graph_against": self.graph_against and self.graph_against.to_dict(),
        }

    def __str__(self) -> str:
        sentences = [f"{self.statement}: {self.verdict}."]
        if self.basis:
            sentences.append(basis_text(self.basis, self.detectable))
        sentences.append(self._reason())
        if self.probability is not None and math.isfinite(self.margin):
            sentences.append(f"Its probability is {probability_text(self.probability)}.")
        return " ".join(sentences)

    def _reason(self) -> str:
        if constants := self.problem.constants_in(self.statement):
            return f"{constants[0]} is constant, so the data say nothing about it."
        if math.isinf(self.margin):
            return (
                f"It holds in {'all graphs that fit' if self.margin > 0 else 'none of the graphs that fit'}."
            )
        if self.rivals_unchecked:
            outcome = "so the verdict rests on its probability" if self.likely else "so there is no verdict"
            return f"{self._lead()}. It is not proven that this lead is due to more than shape, {outcome}."
        if self.likely is Verdict.UNDETERMINED:
            return (
                f"No margin is proven, and a verdict needs a probability of {SURE} across equivalent graphs."
            )
        if self.likely:
            return "No margin is proven, so this rests on its probability."
        if self.margin == 0:
            return "It holds in some of the best graphs." if self.exact else "Neither side was proven better."
        reason = self._lead()
        if self.rests_on_shape:
            return (
                f"{reason}, but this lead rests on shape alone. "
                "Curves, interactions and changing variance prove no direction."
            )
        if self.open_in_class:
            return f"{reason}, but this preference among graphs with the same links is no evidence."
        undecided = self.verdict is Verdict.UNDETERMINED
        return reason + (f"; a verdict needs over {self.threshold:.2f}." if undecided else ".")

    def _lead(self) -> str:
        units = " nats" if self.problem.evidence.in_nats else ""
        size = f"{'' if self.exact else 'at least '}{abs(self.margin):,.2f}{units}"
        return f"The best graph {'without' if self.margin > 0 else 'with'} it is {size} worse"
