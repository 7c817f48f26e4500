"""The result of an exact method, which can be questioned further."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from satcausal.evidence.facts import Fact
from satcausal.graphs.graph import Graph
from satcausal.graphs.summary import Summary
from satcausal.knowledge.statements import Formula
from satcausal.problem import MODELS, Problem
from satcausal.reasoning.alternatives import Alternative
from satcausal.reasoning.answer import Answer
from satcausal.reasoning.inquiry import TimeLimit
from satcausal.reasoning.reasoner import Reasoner
from satcausal.records.record import Status
from satcausal.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExactResult(Result):
    """The result of an exact method. It keeps its problem, so it can answer further questions.

    Parameters of its methods:

    - `time_limit` is in seconds, and defaults to that of the call that made the result.
    - `threshold` is the margin that a verdict needs. If it is given, the margin alone decides. By default it
      depends on the data, and a verdict may need a high probability too.
    - `scheduler` is the address of a Dask scheduler. Without one, a long list uses the local cores.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> result = sc.learn(data)
    >>> print(result.status, result.query("edge(Smoking, Pollution)").verdict)
    optimal refuted
    """

    reasoner: Reasoner = field()

    @property
    def problem(self) -> Problem:
        return self.reasoner.problem

    def summarise(self, *, time_limit: TimeLimit = ...) -> Summary:
        """Compute `summary` again under another time limit."""
        is_fixed = self.graph is None or (self.estimate and self.status is not Status.OPTIMAL)
        return self.summary if is_fixed else self.inquiry().summary(time_limit)

    @cached_property
    def equivalence_class(self) -> Graph | None:
        """The CPDAG or PAG of `graph`, ignoring knowledge. None if the model has no such representation."""
        features = self.reasoner.features
        return features.equivalence_class(self.inquiry().graph) if features.has_classes else None

    def query(
        self, statement: str | Formula, *, threshold: float | None = None, time_limit: TimeLimit = ...
    ) -> Answer:
        """Weigh a statement such as `"ancestor(A, B)"` against its negation."""
        return self.queries([statement], threshold=threshold, time_limit=time_limit)[0]

    def queries(
        self,
        statements: Iterable[str | Formula],
        *,
        threshold: float | None = None,
        time_limit: TimeLimit = ...,
        scheduler: str | None = None,
    ) -> list[Answer]:
        """`query` for many statements, which share their work and one time limit."""
        return self.inquiry().answers(statements, threshold, time_limit, scheduler)

    def ancestors(
        self, *, threshold: float | None = None, time_limit: TimeLimit = ..., scheduler: str | None = None
    ) -> "pd.DataFrame":
        """A table of the margin, verdict and probability of "source causes target", for each ordered pair."""
        return self.inquiry().ancestors(threshold, time_limit, scheduler)

    def in_best_graphs(
        self, statements: Iterable[str | Formula], *, time_limit: TimeLimit = ...
    ) -> list[str]:
        """Whether each holds in "all", "none" or "some" optimal graphs; "unknown" if time ran out."""
        return self.inquiry().agreement(statements, time_limit)

    def posterior(self, *, time_limit: TimeLimit = ...) -> "pd.DataFrame":
        """Each ordered pair's probability of being an `edge` and an `ancestor`, over all graphs.

        They are exact where a score can be summed in time. Otherwise they are sampled, and come with a
        standard `error`, and with `confounded` where hidden causes are allowed.
        """
        table = self.inquiry().posterior(time_limit)
        table.attrs["notes"] = [f"Model: {MODELS[self.problem.model]}.", *self.notes, *table.attrs["notes"]]
        return table

    def alternatives(
        self,
        k: int | None = None,
        *,
        within: float = math.inf,
        classes: bool = False,
        time_limit: TimeLimit = ...,
    ) -> Iterator[Alternative]:
        """Yield up to `k` graphs, best first, whose objective is at most `within` worse than the optimum.

        With `classes`, each equivalence class appears only once.
        """
        return self.inquiry().alternatives(k, within, classes, time_limit)

    def overruled(self) -> "pd.DataFrame":
        """The tests that `graph` contradicts, heaviest first."""
        import pandas as pd

        tests = self.problem.evidence.overruled(self.inquiry().graph, self.problem.separation)
        return pd.DataFrame(list(tests), columns=list(Fact._fields))

    def knowledge_cost(self, *, time_limit: TimeLimit = ...) -> float:
        """How much worse the objective is than with no knowledge."""
        return self.inquiry().knowledge_cost(time_limit)
