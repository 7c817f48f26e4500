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
    LARGEST_MISSED,
    SURE_WITHOUT_MARGIN,
    Basis,
    Verdict,
    basis_of,
    basis_text,
    denied_link,
    is_probable,
    needed_probability,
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
    rivals_unchecked: bool = False  # the margin may rest on shape alone, as time ran out for that check
    likely: Verdict | None = None  # the verdict from sampling, if no margin is proven
    by_margin_alone: bool = True  # otherwise a verdict also needs statistical power and a high probability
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
        return Verdict.UNDETERMINED if self.lacks_power or self.is_improbable else self.leaning

    @property
    def leaning(self) -> Verdict:
        """The verdict before the checks of power and probability: by the margin, or else by sampling."""
        if abs(self.margin) <= self.threshold or self.open_in_class or self.rivals_unchecked:
            return self.likely or Verdict.UNDETERMINED
        return Verdict.SUPPORTED if self.margin > 0 else Verdict.REFUTED

    @property
    def lacks_power(self) -> bool:
        """Whether the evidence is against an effect, but the sample is too small to have detected one."""
        return not self.by_margin_alone and (self.detectable or 0) > LARGEST_MISSED

    @property
    def is_improbable(self) -> bool:
        """Whether the evidence favours one side, but with too low a probability for a verdict."""
        if self.by_margin_alone or self.leaning is Verdict.UNDETERMINED:
            return False
        sign = 1 if self.leaning is Verdict.SUPPORTED else -1
        probability = math.nan if self.probability is None else self.probability
        return not is_probable(sign, probability, needed_probability(self.reasoner.misfit))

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
        """The posterior probability, computed on first use. None for a constant column, or if unavailable."""
        if math.isinf(self.margin):
            return float(self.margin > 0)
        if self.weigh is None or self.problem.constants_in(self.statement):
            return None
        return self.weigh(self.statement)

    @property
    def basis(self) -> Basis | None:
        """Where the data speak against a link or cause: "contrary" evidence, or an effect "undetected"."""
        return None if self.verdict is Verdict.UNDETERMINED else self._grounds

    @cached_property
    def _grounds(self) -> Basis | None:
        atom = denied_link(self.statement, self.leaning)
        if atom is None or math.isinf(self.margin):
            return None
        winner = self.graph_for if self.leaning is Verdict.SUPPORTED else self.graph_against
        if winner is None:  # the best graph found is an improbable one
            return Basis.UNDETECTED
        with self.reasoner.lock:
            return basis_of(atom, self.reasoner.classes, winner)

    @property
    def detectable(self) -> float | None:
        """For an undetected effect: the partial correlation below which one could have been missed."""
        if self._grounds is not Basis.UNDETECTED:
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
        if self.lacks_power:
            missed = f"a partial correlation of up to {self.detectable:.2g}"
            return f"{sentences[0]} No effect was detected, but these rows could have missed {missed}."
        if self.basis:
            sentences.append(basis_text(self.basis, self.detectable))
        sentences.append(self._reason())
        if self.probability is not None and math.isfinite(self.margin) and not self.only_seems_sure:
            sentences.append(f"Its probability is {probability_text(self.probability)}.")
        return " ".join(sentences)

    @property
    def only_seems_sure(self) -> bool:
        """Whether a probability near 0 or 1 would mislead: it is due to the prior, or to a poor sample."""
        is_extreme = self.probability is not None and abs(self.probability - 0.5) > SURE_WITHOUT_MARGIN - 0.5
        return is_extreme and self.verdict is Verdict.UNDETERMINED

    def _reason(self) -> str:
        if constants := self.problem.constants_in(self.statement):
            return f"{constants[0]} is constant, so the data say nothing about it."
        if math.isinf(self.margin):
            return f"It holds in {'all' if self.margin > 0 else 'none of the'} graphs that fit."
        if self.is_improbable:
            return f"{self._lead()}, but {self._doubt()}."
        if self.is_open:
            return self._reason_without_proof()
        if self.margin == 0:
            return "It holds in some of the best graphs."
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

    def _doubt(self) -> str:
        if self.probability is None:
            return "there was no time to weigh the other graphs"
        if self.reasoner.misfit.weak_share:
            return "this table has weak dependences, so a link that the graph lacks may well be there"
        return "many graphs that fit a little worse disagree"

    def _reason_without_proof(self) -> str:
        lead = "No margin is proven"
        if self.rivals_unchecked:
            lead = f"{self._lead()}. It is not proven that this lead is due to more than shape"
        if self.likely is Verdict.UNDETERMINED:
            needed = f"a probability of {SURE_WITHOUT_MARGIN} across equivalent graphs"
            return f"{lead}, and a verdict needs {needed}."
        if self.likely:
            return f"{lead}, so the verdict rests on its probability."
        if (sample := self.reasoner.posterior.sample) and not (sample.has_mixed or self.by_margin_alone):
            return f"{lead}, and the sampler's chains have not mixed, so there is no verdict."
        if self.rivals_unchecked:
            return f"{lead}, so there is no verdict."
        if self.margin == 0:
            return "Neither side was proven better."
        return f"{self._lead()}; a verdict needs over {self.threshold:.2f}."

    def _lead(self) -> str:
        units = " nats" if self.problem.evidence.in_nats else ""
        size = f"{'' if self.exact else 'at least '}{abs(self.margin):,.2f}{units}"
        return f"The best graph {'without' if self.margin > 0 else 'with'} it is {size} worse"
