"""A method's findings as plain data. Storage and reports read this, and depend on no method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from satcausal.budget import Budget, Limit
from satcausal.errors import InputError, require_count
from satcausal.graphs.graph import Graph
from satcausal.graphs.summary import Summary
from satcausal.progress import Progress, ProgressOption
from satcausal.reasoning.answer import json_number
from satcausal.reasoning.inquiry import Inquiry, TimeLimit
from satcausal.reasoning.reasoner import Reasoner
from satcausal.reasoning.standing import Standing

if TYPE_CHECKING:
    from satcausal.data.table import Table
    from satcausal.evidence.basis import Basis
    from satcausal.evidence.reading.record import Reading
    from satcausal.records.check import ModelCheck
    from satcausal.records.profile import Profile

FORMAT_VERSION = 1  # of `to_dict`, which --json prints
LEAST_SUMMARY_SECONDS = 2  # so that a solve which used up its limit still gets a summary


class Status(StrEnum):
    """What is proven about a result's graph. Each member equals its name in lower case.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> sc.learn(data).status == sc.Status.OPTIMAL == "optimal"
    True
    """

    OPTIMAL = "optimal"  # proven best
    FEASIBLE = "feasible"  # the graph obeys every constraint, but is not proven best
    INFEASIBLE = "infeasible"  # proven: no graph obeys the hard facts and knowledge
    UNKNOWN = "unknown"  # time ran out before any graph that obeys the constraints was found
    HEURISTIC = "heuristic"  # from a method that proves nothing


STATUS_TEXT = {
    Status.OPTIMAL: "no graph fits better",
    Status.FEASIBLE: "not proven; a better graph may exist",
    Status.INFEASIBLE: "no graph obeys everything that must hold",
    Status.UNKNOWN: "stopped before any graph that obeys the hard facts and knowledge was found",
    Status.HEURISTIC: "the method proves nothing",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Record:
    method: str
    status: Status
    variables: tuple[str, ...]
    graph: Graph | None
    seconds: float
    objective: float | None = None  # violated weight or score
    bound: float | None = None  # proven; equal to the objective when optimal
    estimate: Graph | None = None  # `graph` with only the marks that its evidence can identify
    notes: tuple[str, ...] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)  # the method's own findings, ready for JSON
    history: tuple[Progress, ...] = ()
    check: "ModelCheck | None" = None  # for models whose residuals can be tested
    table: "Table | None" = None  # as it was read. It is never saved
    basis: "Basis | None" = None  # the source of `reading`
    table_options: Mapping[str, Any] = field(default_factory=dict)  # to read the data again in the same way
    tiers: tuple[tuple[str, ...], ...] = ()  # from the knowledge, earliest first
    # The rest is for exact methods.
    reasoner: Reasoner | None = None
    engine: str | None = None  # the one that proved the bound
    time_limit: Limit = None
    progress: ProgressOption = None
    interrupted: bool = False  # by Ctrl-C
    conflict: tuple[str, ...] = ()  # when infeasible: a minimal set of items that contradict each other
    # Set if the search finished, but its proof holds only under a condition that the user did not choose,
    # such as sampled weights. It states that condition. The status is then "feasible", and `bound` is
    # unconditional.
    proviso: str | None = None

    @property
    def is_solved(self) -> bool:
        """Whether `graph` is proven best for the problem as the engine was given it."""
        return self.status is Status.OPTIMAL or self.proviso is not None

    def __getstate__(self) -> dict[str, Any]:
        """A progress callback is not pickled."""
        return vars(self) | {"progress": False if callable(self.progress) else self.progress}

    def inquiry(self) -> Inquiry:
        """The object that answers queries about an exact method's result."""
        if self.reasoner is None:
            raise InputError(
                f"{self.method} proves no margins. Use an exact method, such as discover or learn."
            )
        if self.graph is None or self.objective is None:
            reason = f" These contradict each other: {'; '.join(self.conflict)}." if self.conflict else ""
            raise InputError(f"There is no graph to ask about: {STATUS_TEXT[self.status]}.{reason}")
        cost, optimal = self.reasoner.problem.sign * self.objective, self.is_solved
        return Inquiry(self.reasoner, self.graph, cost, optimal, self.time_limit, self.progress)

    @cached_property
    def summary(self) -> Summary:
        """The graph that is printed and drawn. It has no arrow that the evidence leaves open.

        For an exact method it holds what all optimal graphs share, which is proven on first use in the time
        that remains. If the optimum is not proven, it holds the probable links and marks.
        """
        if self.graph is None:
            return Summary(self.variables, complete=self.status is not Status.UNKNOWN)
        if self.reasoner is None or self.estimate:
            shown, finished = self.estimate or self.graph, self.status is not Status.FEASIBLE
            return Summary(self.variables, shown.edges, complete=finished, proven=finished, form=shown.form)
        limit = Budget(self.time_limit).time_limit or math.inf
        left = limit - self.seconds
        if not self.is_solved:  # sampling would use all the time given, and a rough sample is enough
            left = min(left, self.seconds)
        return self.inquiry().summary(at_most=max(left, LEAST_SUMMARY_SECONDS))

    @cached_property
    def standing(self) -> Standing:
        """Which of the summary's arrows are supported causes, and which of its links are doubtful."""
        if self.reasoner is None or self.graph is None:
            return Standing.by_time(self.summary, self.tiers)
        return Standing.of(self.summary, self.inquiry())

    def probable_graphs(self, most: int = 200, *, time_limit: TimeLimit = ...) -> list[tuple[Graph, float]]:
        """A weighted set of graphs that represents the uncertainty about the true graph.

        Parameters
        ----------
        most
            The most graphs to return. Where more are probable, these are a fair sample of them.
        time_limit
            Seconds for sampling. By default a quarter of the limit of the call that made the result.

        Returns
        -------
        list of (Graph, float)
            Heaviest first; the weights sum to 1. A result that has no probabilities, such as that of a
            heuristic, gives its `summary` alone, which may leave marks open.

        Examples
        --------
        >>> import satcausal as sc
        >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
        >>> graph, weight = sc.discover(data, model="dag").probable_graphs()[0]
        >>> print(graph)
        Smoking --> Inflammation
        Pollution --> Inflammation
        """
        require_count("most", most, 1)
        require_graph(self)
        sampled = self.inquiry().probable_graphs(most, time_limit) if self.reasoner else []
        return sampled or [(self.summary, 1.0)]

    @cached_property
    def reading(self) -> "Reading | None":
        """How the columns and rows were modelled, and which effects are nonlinear. None without a table."""
        if self.basis is None:
            return None
        reading = self.basis.reading
        if self.graph is not None and self.basis.gains:
            reading = self.basis.reading_of(self.graph, self.standing.causes)
        columns = {name: reading.columns[name] for name in self.variables if name in reading.columns}
        return replace(reading, columns=columns)

    @cached_property
    def profile(self) -> "Profile":
        """The summaries of the table that figures and reports show."""
        from satcausal.records.profile import Profile

        return Profile(self.table, self.graph, self.summary, self.reading.terms if self.reading else ())

    def broken_knowledge(self) -> list[str]:
        """The weighted rules that `graph` breaks. It obeys every hard one."""
        inquiry = self.inquiry()
        problem = inquiry.problem
        return [rule.text for rule in problem.knowledge.broken(inquiry.graph, problem.separation)]

    def model_findings(self) -> list[str]:
        """What a check of the model found, for the methods that make one."""
        return self.check.findings() if self.check else []

    def to_dict(self) -> dict[str, Any]:
        """The result as data that is ready for JSON, as `--json` prints it."""
        content = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "status": str(self.status),
            "objective": json_number(self.objective),
            "bound": json_number(self.bound),
            "seconds": self.seconds,
            "graph": self.graph and self.graph.to_dict(),
            "summary": self.summary.to_dict(),
            **self.standing.to_dict(),
            "types": dict(self.types),
            "notes": list(self.notes),
            "details": dict(self.details),
        }
        if self.reading:
            content["reading"] = self.reading.to_dict()
        if self.reasoner:
            content["model"], content["engine"] = self.reasoner.problem.model, self.engine
            content["broken_knowledge"] = self.broken_knowledge() if self.graph else []
            content["conflict"] = list(self.conflict)
        if self.proviso:
            content["proviso"] = self.proviso
        if self.check:
            content["model_check"] = self.check.to_dict()
        return content


def require_graph(record: Record, need: str = "There is no graph") -> Graph:
    if record.graph is None:
        raise InputError(f"{need}: the status is {record.status}.")
    return record.graph


def table_fields(table: "Table | None") -> dict[str, Any]:
    """The fields of a `Record` that describe the table, if there was one."""
    return {} if table is None else {"types": table.types, "table": table, "table_options": table.options}


def fields_of(record: Record) -> dict[str, Any]:
    """The record's fields as keywords, from which to build a copy or an instance of a subclass."""
    return {each.name: getattr(record, each.name) for each in fields(record)}
