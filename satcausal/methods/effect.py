"""How large is the effect, and what must be adjusted for?"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from satcausal.data.options import TableOptions, as_names, label, listed, refuse_overrides
from satcausal.data.table import Table
from satcausal.effects.analysis import analyse
from satcausal.effects.question import Question
from satcausal.effects.sources import SAMPLING_SECONDS, DrawnGraph, graphs_of
from satcausal.errors import InputError, require_count, require_known, suggestion
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.tables.labelled import LABELLED
from satcausal.formats.tables.loading import load_table, read_frame
from satcausal.graphs.bitsets import bits_of
from satcausal.graphs.graph import Graph
from satcausal.graphs.series import lags_of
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
    knowledge: Any = None,
    time_limit: float | None = SAMPLING_SECONDS,
    seed: int = 0,
    **table_options: Unpack[TableOptions],
) -> Effect:
    """Estimate the total effect of `cause` on `outcome` by adjustment, or say why that cannot be done.

    Parameters
    ----------
    data
        Anything that `load_table` takes. With None, only the graph is asked what to adjust for.
    cause, outcome
        Two columns.
    graph
        A result or a saved one, whose probable graphs are weighed. Or a `Graph` or graph file, which is
        taken as true: a DAG, a graph with confounders, a class of DAGs, a MAG or a PAG. Its nodes that the
        table lacks count as unmeasured.
    adjustment
        A set of your own. If it is not valid, the answer names the path that spoils it. By default the most
        precise valid set is used.
    contrast
        For a categorical cause, a level and the one to compare it with. By default the last and the first.
    knowledge
        Further statements, as for `learn`. They narrow a result's graphs, or a class of DAGs.
    time_limit
        Seconds for sampling a result's probable graphs, if that has not been done. If the default yields no
        sample of up to 50 variables, 20 more are spent.
    seed
        For filling in gaps.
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
    if cause == outcome:
        raise InputError(f"cause and outcome are both {cause!r}. Name two different variables.")
    if data is None:
        for name in [*table_options, *["contrast"] * (contrast is not None)]:
            raise InputError(f"{name} is about the data, and none were given. Leave it out.")
    refuse_overrides({**table_options, "outliers": None}, "effect")  # it sets outliers aside, as they do
    table = None if data is None else _table(data, source, drawn, table_options)
    if table is not None:
        for name in cause, outcome:
            require_known("column", name, dict.fromkeys(table.names))
    known = load_knowledge(knowledge, drawn.nodes)
    graphs = (
        graphs_of(source, known, table, time_limit)
        if isinstance(source, Result)
        else DrawnGraph(drawn, known)
    )
    question = graphs.question(cause, outcome, table.names if table else None)
    proposed = None if adjustment is None else _proposed(as_names(adjustment), question)
    record = analyse(graphs, question, table, proposed=proposed, contrast=contrast, seed=seed)
    record = replace(record, notes=(*_notes(source, graphs, question, table), *record.notes))
    own = {each.name: getattr(record, each.name) for each in fields(record)}
    return Effect(**own, result=source if isinstance(source, Result) else None)


def _notes(
    source: Result | Graph, graphs: DrawnGraph, question: Question, table: Table | None
) -> Iterator[str]:
    if isinstance(source, Result) and not graphs.hidden_causes:
        yield f"This assumes that there are no hidden confounders, as {source.method} did here."
    elif isinstance(source, Result):
        yield "Hidden confounding is judged by which links are absent, and a weak link may have been missed."
    if isinstance(source, Result) and not graphs.probable:
        yield "The result gave no probabilities. Its graph is taken as true, so intervals may be too narrow."
    elif not graphs.probable:
        yield "The graph is taken as true."
    elif graphs.by_likelihood:
        yield "The graphs were weighed by their likelihood, which tells them apart better than the tests do."
    if question.hidden and table:
        near = [suggestion(name, table.left_out) for name in question.hidden]
        hint = next((f" {text}" for text in near if text.startswith("Did you mean")), "")
        yield f"Not in the table, so taken as unmeasured: {listed(question.hidden, 20)}.{hint}"
    if question.cause in question.past:
        yield "This effect of a lagged column holds the other lagged columns fixed."
    if table and table.options.get("transform"):
        yield "Continuous columns are in logarithms."


def _source(given: Any) -> Result | Graph:
    if isinstance(given, str | os.PathLike) and is_saved_result(given):
        return load(given)
    if isinstance(given, Result):
        return given
    graph = load_graph(given)
    if getattr(graph, "uncertain", ()):
        raise InputError("This summary has links that are uncertain. Give the result itself as graph.")
    return graph


def _table(data: Any, source: Result | Graph, drawn: Graph, given: Mapping[str, Any]) -> Table:
    """Read as the result read it. Columns that the graph lacks are left out, so they cannot be refused."""
    options: Any = {name: value for name, value in given.items() if value is not None}
    if isinstance(data, Table):
        return load_table(data, **options)
    if isinstance(source, Result):
        options = dict(source.table_options) | options
    is_file = isinstance(data, str | os.PathLike)
    if is_file and "header" not in options and Path(data).suffix.lower() not in LABELLED:
        data = read_frame(data)  # to learn its columns; labelled files cannot be read without their options
    if isinstance(data, pd.DataFrame) and "columns" not in options:
        wanted = {*drawn.nodes, *(name for name, _ in lags_of(drawn).values() if options.get("lags"))}
        options["columns"] = [name for name in map(label, data.columns) if name in wanted] or None
    return load_table(data, **options)


def _proposed(names: Sequence[str], question: Question) -> int:
    for name in names:
        require_known("variable of the graph", name, question.position)
        if name in question.hidden:
            raise InputError(f"{name!r} is not in the table, so it cannot be adjusted for. Leave it out.")
        if name in (question.cause, question.outcome):
            raise InputError(f"adjustment holds {name!r}, which is the cause or the outcome. Leave it out.")
    return bits_of(question.position[name] for name in names)
