"""How large is the effect, and what must be adjusted for?"""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from satcausal.data.options import MOST_NAMED, TableOptions, as_names, label, listed, refuse_overrides
from satcausal.data.table import Table
from satcausal.effects.analysis import analyse
from satcausal.effects.estimation.comparison import Request
from satcausal.effects.question import Question
from satcausal.effects.record import EffectRecord
from satcausal.effects.sources import SAMPLING_SECONDS, DrawnGraph, ResultGraphs
from satcausal.effects.window import Window
from satcausal.errors import InputError, require_count, require_known, suggestion
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.tables.labelled import LABELLED
from satcausal.formats.tables.loading import load_table, read_frame
from satcausal.graphs.graph import Graph
from satcausal.graphs.series import lags_of
from satcausal.methods.effect_request import request_for
from satcausal.methods.load import load
from satcausal.records.record import require_graph
from satcausal.results.effect import Effect
from satcausal.results.result import Result
from satcausal.storage.graph_files import load_graph
from satcausal.storage.reading import is_saved_result


def effect(
    data: Any,
    cause: str,
    outcome: str,
    *,
    graph: Any,
    adjustment: Iterable[str] | None = None,
    contrast: Sequence[Any] | None = None,
    event: Any = None,
    population: Any = None,
    weights: Any = None,
    time: str | None = None,
    horizon: float | None = None,
    knowledge: Any = None,
    time_limit: float | None = SAMPLING_SECONDS,
    seed: int = 0,
    **table_options: Unpack[TableOptions],
) -> Effect:
    """Estimate the total effect of `cause` on `outcome`, or say why that cannot be done.

    Parameters
    ----------
    data
        Anything that `load_table` takes. With None, only the graph is asked what to adjust for.
    cause, outcome
        Two columns.
    graph
        A result or a saved one. Or any graph or graph file, which is taken as true: a DAG, a graph with
        confounders, a class of DAGs, a MAG or a PAG. Its nodes that the table lacks count as unmeasured.
    adjustment
        Your own adjustment set. If it is not valid, the answer names a path that it leaves open. By default,
        a result gives all that precedes the cause, and a graph gives its most precise valid set.
    contrast
        A value of the cause, and the one to compare it with. By default a number gets its slope, and
        categories the treated level against the baseline.
    event
        The level of the outcome whose risk is measured.
    population
        "treated", "untreated", or a subgroup: a Boolean Series, or the name of a yes/no column.
    weights
        Sampling weights: the name of a column, or a Series.
    time, horizon
        For a censored outcome, the column with the time to the event or to the end of follow-up. The outcome
        marks the event, and the estimate is the difference in its risk by the horizon.
    knowledge
        Further statements, as for `learn`, such as "randomised(arm)".
    time_limit
        Seconds for sampling a result's probable graphs, where knowledge does not settle the set. If the
        default yields no sample of up to 50 variables, 20 more are spent.
    seed
        For the folds of cross-fitting, and for imputation.
    **table_options
        Those of `load_table`. A result supplies the ones that it was made with.

    Returns
    -------
    Effect
        With `identified`, `estimate`, a 95% `interval`, and the `adjustment`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example().drop(columns="Fatigue")
    >>> found = sc.effect(data, "Inflammation", "Cough", graph=sc.learn(data))
    >>> found.identified, round(found.estimate, 1)
    (True, 0.8)
    """
    cause, outcome = label(cause), label(outcome)
    require_count("seed", seed)
    source = _source(graph)
    drawn = require_graph(source) if isinstance(source, Result) else source
    for name in cause, outcome:
        require_known("variable of the graph", name, dict.fromkeys(drawn.nodes))
        if name in drawn.latent | drawn.selected and data is not None:
            raise InputError(
                f"The graph marks {name!r} as latent or selected. Remove the mark, or name another."
            )
    if cause == outcome:
        raise InputError(f"cause and outcome are both {cause!r}. Name two different variables.")
    asked = {"contrast": contrast, "event": event, "population": population}
    asked |= {"weights": weights, "time": time, "horizon": horizon}
    refuse_overrides({**table_options, "outliers": None}, "effect")  # it keeps every row anyway
    table, request, measured = None, Request(), None
    if data is None:
        for name in [*table_options, *(name for name, value in asked.items() if value is not None)]:
            raise InputError(f"{name} is about the data, and none were given. Leave it out.")
    else:
        table = _table(data, source, drawn, cause, table_options)
        _refuse_respellings(drawn, table)
        for name in cause, outcome:
            require_known("column", name, dict.fromkeys(table.names))
        request, measured = request_for(data, table, cause, outcome, seed=seed, **asked), _measured(table)
    known = load_knowledge(knowledge, drawn.nodes, table.left_out if table else ())
    graphs = (
        ResultGraphs(source, known, table, time_limit)
        if isinstance(source, Result)
        else DrawnGraph(drawn, known)
    )
    design = [each.name for each in (request.time, request.weights if graphs.is_learned else None) if each]
    question = graphs.question(cause, outcome, measured, design)
    proposed = None if adjustment is None else _proposed(as_names(adjustment), question)
    if request.subgroup:
        _refuse_late_subgroup(population, question, source)
    record = analyse(graphs, question, table, request, proposed)
    record = replace(record, notes=(*_notes(source, graphs, question, table, record), *record.notes))
    own = {each.name: getattr(record, each.name) for each in fields(record)}
    return Effect(**own, result=source if isinstance(source, Result) else None)


def _notes(
    source: Result | Graph, graphs: DrawnGraph, question: Question, table: Table | None, record: EffectRecord
) -> Iterator[str]:
    if not isinstance(source, Result):
        yield "The graph is taken as true."
    elif not graphs.hidden_causes and not record.randomised:
        yield f"This assumes that there are no hidden confounders, as {source.method} did here."
    if graphs.is_learned and not record.settled and record.path_probability is None:
        yield "The result gave no probabilities, so its graph is taken as true."
    elif graphs.by_likelihood:
        yield "The graphs were weighed by their likelihood, which tells them apart better than the tests do."
    excludes_zero = record.interval and not record.interval[0] <= 0 <= record.interval[1]
    if record.learned and excludes_zero and not record.causal_paths:
        yield (
            "The learned graph lacks this path, since its links must pass a bar that is set for all pairs at "
            "once. If you chose this pair beforehand, trust the interval."
        )
    latent = source.latent if isinstance(source, Graph) else ()
    if table and (absent := [name for name in question.hidden if name not in latent]):
        near = [suggestion(name, table.left_out) for name in absent]
        hint = next((f" {text}" for text in near if text.startswith("Did you mean")), "")
        yield f"Not in the table, so taken as unmeasured: {listed(absent, MOST_NAMED)}.{hint}"
    if isinstance(source, Graph) and source.selected and record.identified:
        yield f"This is the effect in the rows that were selected by {listed(sorted(source.selected))}."
    if graphs.window(question.cause, None).steps:
        yield f"This is the effect of {question.cause} by all paths, those through later lags included."
    if table and table.time_terms and record.rows:
        yield f"Also adjusted for {table.time_terms}."
    if table and table.options.get("transform"):
        yield "Continuous columns are in logarithms."
    if table and (frequency := table.options.get("frequency")):
        yield (
            f"{frequency} was taken for counts of rows. If it holds sampling weights, give it as weights "
            "instead."
        )


def _source(given: Any) -> Result | Graph:
    if isinstance(given, str | os.PathLike) and is_saved_result(given):
        return load(given)
    if isinstance(given, Result):
        return given
    graph = load_graph(given)
    if getattr(graph, "uncertain", ()):
        raise InputError("This summary has links that are uncertain. Give the result itself as graph.")
    return graph


def _table(data: Any, source: Result | Graph, drawn: Graph, cause: str, given: Mapping[str, Any]) -> Table:
    """Load with the result's table options. Columns that the graph lacks are left out, so none can fail."""
    options: Any = {name: value for name, value in given.items() if value is not None}
    if isinstance(data, Table):
        return load_table(data, **options)
    if isinstance(source, Result):
        options = dict(source.table_options) | options
    if options.get("lags"):  # a lagged cause has causes of its own, further back
        options["lags"] = max(options["lags"], Window(drawn, cause, (), every_lag_is_shown=True).depth)
    is_file = isinstance(data, str | os.PathLike)
    if is_file and "header" not in options and Path(data).suffix.lower() not in LABELLED:
        data = read_frame(data)  # to learn its columns; labelled files cannot be read without their options
    if isinstance(data, pd.DataFrame) and "columns" not in options:
        wanted = {*drawn.nodes, *(name for name, _ in lags_of(drawn).values() if options.get("lags"))}
        options["columns"] = [name for name in map(label, data.columns) if name in wanted] or None
    return load_table(data, **options)


def _measured(table: Table) -> list[str]:
    """Every estimate can hold the subject and the environment fixed, so a graph may name them too."""
    design = ["subject"] * (table.subjects is not None) + ["environment"] * bool(table.environments)
    return [*table.names, *(name for option in design for name in as_names(table.options.get(option)))]


def _refuse_respellings(drawn: Graph, table: Table) -> None:
    """Refuse a node that the table lacks if it is only another spelling of a name, as it is likely a typo."""

    def composed(name: str) -> str:
        return unicodedata.normalize("NFKC", name).strip()

    columns = {composed(name): name for name in (*table.left_out, *table.names)}
    for name in sorted(set(drawn.nodes) - {*table.names, *table.left_out} - drawn.latent - drawn.selected):
        spellings = [
            each
            for each in drawn.nodes
            if each != name and composed(each).casefold() == composed(name).casefold()
        ]
        for other in filter(None, [*spellings, columns.get(composed(name))]):
            both = (
                f"{name!a} and {other!a}" if composed(name) == composed(other) else f"{name!r} and {other!r}"
            )
            raise InputError(
                f"{both} are spelt almost alike, and the table has no column for the first. If they are one "
                "variable, give it one spelling. If not, mark the first as latent or rename it."
            )


def _refuse_late_subgroup(population: Any, question: Question, source: Result | Graph) -> None:
    """Refuse a subgroup defined by an effect of the cause. `data.age > 60` keeps the name of its column."""
    name = population if isinstance(population, str) else label(getattr(population, "name", ""))
    late = source.descendants(question.cause) if isinstance(source, Graph) else question.named(question.after)
    if name in (question.outcome, *late):
        raise InputError(
            f"The subgroup is picked by {name!r}, which may follow {question.cause!r}. Its treated and "
            "untreated rows would differ in more than that. Pick it by what came before the cause."
        )


def _proposed(names: Sequence[str], question: Question) -> int:
    for name in names:
        require_known("variable of the graph", name, question.position)
        if name in question.hidden:
            raise InputError(f"{name!r} is not in the table, so it cannot be adjusted for. Leave it out.")
        if name in (question.cause, question.outcome):
            raise InputError(f"adjustment holds {name!r}, which is the cause or the outcome. Leave it out.")
        if name in question.design:
            raise InputError(f"adjustment holds {name!r}, which is given as time or weights. Leave it out.")
    return question.bits(names)
