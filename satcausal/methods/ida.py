"""IDA: the total effects that an equivalence class leaves possible (Maathuis, Kalisch and Bühlmann 2009)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

from satcausal.baselines.run import Run
from satcausal.data.convert import as_continuous
from satcausal.data.options import TableOptions, label, refuse_overrides
from satcausal.data.table import Table
from satcausal.effects.estimation.comparison import Comparison, Request
from satcausal.effects.estimation.estimates import Estimate
from satcausal.effects.estimation.estimator import Estimator
from satcausal.effects.estimation.learners import Effort
from satcausal.effects.question import Question
from satcausal.errors import InputError, require_known
from satcausal.evidence.basis import Basis
from satcausal.evidence.reading.recorded import as_recorded
from satcausal.graphs.equivalence import closed_pattern, require_kinds
from satcausal.graphs.graph import Graph
from satcausal.methods.options import PcOptions
from satcausal.options import known_options, split
from satcausal.records.record import fields_of
from satcausal.results.result import Result
from satcausal.storage.graph_files import load_graph, over_variables


class ParentEffect(NamedTuple):
    """The change in the target's mean per unit of the cause, if the cause has these `parents`."""

    value: float
    standard_error: float
    parents: tuple[str, ...]

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        return Estimate(self.value, self.standard_error).interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EffectsResult(Result):
    cause: str
    target: str
    possible: tuple[ParentEffect, ...]  # one for each parent set that the class allows, lowest first

    @property
    def effects(self) -> tuple[float, ...]:
        return tuple(effect.value for effect in self.possible)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.effects[0], self.effects[-1]

    def to_dict(self) -> dict[str, Any]:
        effects = [
            effect._asdict() | {"parents": list(effect.parents), "interval": list(effect.interval)}
            for effect in self.possible
        ]
        own = {"cause": self.cause, "target": self.target, "bounds": list(self.bounds), "effects": effects}
        return super().to_dict() | own

    def findings(self) -> list[str]:
        low, high = self.bounds
        span = f"{low:.4g}" if low == high else f"from {low:.4g} to {high:.4g}"
        lines = [f"Total effect of {self.cause} on {self.target}: {span}"]
        for effect in self.possible:
            interval = "95% interval {:.4g} to {:.4g}".format(*effect.interval)
            doubt = interval if effect.standard_error else "no causal path"
            lines.append(
                f"  {effect.value:10.4g} ({doubt})  with parents: {', '.join(effect.parents) or 'none'}"
            )
        return lines


@known_options
def ida(
    data: Any,
    cause: str,
    target: str,
    *,
    graph: Any = None,
    knowledge: Any = None,
    **options: Unpack[PcOptions],
) -> EffectsResult:
    """The possible total effects of `cause` on `target` in a linear model with no hidden confounders.

    `effect` also handles hidden confounders and categories, and allows for uncertainty about the graph.

    Parameters
    ----------
    data
        Anything that `load_table` takes. The columns must be numeric, ordinal or binary.
    cause, target
        Two columns.
    graph
        A DAG or class of DAGs: a `Graph`, a file, or a result, whose `summary` is used.
        By default, `pc` finds it.
    knowledge
        As for `pc`. It narrows the class.
    **options
        `test`, `alpha`, `max_conditioning` and `time_limit` for `pc`; and the options of `load_table`.

    Returns
    -------
    EffectsResult
        The possible `effects`, and their `bounds`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> sc.ida(data, "Smoking", "Inflammation").bounds[0] > 0
    True
    """
    reading, for_pc = split(options, TableOptions)
    run, cause, target = Run("ida", data, knowledge, options=reading), label(cause), label(target)
    for name in cause, target:
        require_known("variable", name, run.position)
    if cause == target:
        raise InputError(f"cause and target are both {cause!r}. Name two different variables.")
    table, found = as_continuous(run.table, "IDA"), None
    if graph is None:
        from satcausal.methods.constraint import pc

        graph = found = pc(table, knowledge=run.knowledge, **for_pc)
    elif for_pc:
        raise InputError(f"{next(iter(for_pc))} is for finding the graph, and one was given. Leave it out.")
    else:
        refuse_overrides(reading, "ida with a given graph")
    question = Question(run.names, cause, target, run.knowledge)
    pattern = question.narrowed(closed_pattern(_as_class(graph, run)))
    possible = sorted(_effects(table, question, pattern.to_graph(run.names)))
    dag = pattern.extension()
    assert dag is not None
    assumption = "Effects assume a linear model with no hidden causes."
    notes = [*table.notes, *(found.notes if found else ()), assumption]
    details = found.details if found else None
    basis = found.basis if found else Basis(as_recorded(run.table, table))
    result = run.result(
        dag.to_graph(run.names), pattern.to_graph(run.names), notes=notes, details=details, basis=basis
    )
    return EffectsResult(**fields_of(result), cause=cause, target=target, possible=tuple(possible))


def _as_class(given: Any, run: Run) -> Graph:
    graph = load_graph(given)
    if getattr(graph, "uncertain", ()):
        raise InputError("The best graphs of this result are not one class. Use graph=cpdag(result.graph).")
    require_kinds(graph, ["-->", "---"], "IDA allows no hidden confounders and needs a class of DAGs")
    return over_variables(graph, run.names)


def _effects(table: Table, question: Question, shared: Graph) -> Iterator[ParentEffect]:
    """Adjust for each parent set that the cause has in some DAG of the class."""
    cause, target = question.position[question.cause], question.position[question.outcome]
    estimator = Estimator(Comparison(table, cause, target, Request()))
    for parents, criterion in question.by_parents(shared):
        names = tuple(sorted(criterion.named(parents)))
        if not criterion.starts:
            yield ParentEffect(0.0, 0.0, names)
        elif estimated := estimator.fit(names, Effort.LINES):
            yield ParentEffect(*estimated.fit.effect[:2], names)
        else:
            raise InputError(
                f"The effect of {question.cause!r} cannot be estimated: it needs rows in which that column "
                "varies apart from its parents, and no other is acted on."
            )
