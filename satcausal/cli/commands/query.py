"""`satcausal query`, `alternatives`, `posterior` and `stability`: questions put to a solved problem."""

from collections.abc import Sequence
from itertools import permutations
from typing import TYPE_CHECKING, Any

import click

from satcausal.cli.options import input_data, json_flag, output_options, print_json, write_files
from satcausal.cli.source import ResultSource, result_source

if TYPE_CHECKING:
    import pandas as pd

    from satcausal.reasoning.answer import Answer

scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
MOST_REASONS = 15  # lines that --explain prints for one statement, so that they fit on a screen
START_SHARE = 0.25  # of the time, for finding the graph that sampling starts from


@click.command()
@click.argument("data", metavar="INPUT")
@click.argument("statements", metavar="[STATEMENT]...", nargs=-1)
@click.option(
    "--threshold", type=float, help="The margin that a verdict needs. The default depends on the data."
)
@click.option("--explain", is_flag=True, help="List the evidence that makes up each margin.")
@click.option("--all", "everything", is_flag=True, help="List the refuted pairs too, and every margin.")
@scheduler_option
@result_source
@output_options
def query(
    data: str,
    statements: tuple[str, ...],
    threshold: float | None,
    explain: bool,
    everything: bool,
    scheduler: str | None,
    source: ResultSource,
    output: dict[str, Any],
) -> None:
    """Weigh statements such as 'ancestor(A, B)'. With none, ask "does A cause B?" for every pair."""
    from satcausal.knowledge.statements import ancestor
    from satcausal.report.verdicts import describe_ancestors

    result = source.solve(data, statements)
    asked = statements or [ancestor(*pair) for pair in permutations(result.variables, 2)]
    answers = result.queries(
        asked, threshold=threshold, time_limit=source.time_left(result), scheduler=scheduler
    )
    as_json = output.pop("json", False)
    try:
        write_files(result, **output)
    finally:
        if as_json:
            contents = [_content(answer, explain) for answer in answers]
            # With a single statement, its fields are repeated at the top level, where scripts look first.
            only = contents[0] if len(statements) == 1 else {}
            print_json(result.to_dict() | {"answers": contents} | only)
        else:
            each = [_described(answer, explain) for answer in answers if statements or explain]
            found = "\n\n".join(each) or describe_ancestors(answers, everything=everything)
            _show([found, "", *result.heading()], result.notes)


def _show(lines: Sequence[str], notes: Sequence[str]) -> None:
    click.echo("\n".join([*lines, "", *(f"Note: {note}" for note in notes)]))


def _content(answer: "Answer", explain: bool) -> dict[str, Any]:
    from satcausal.reasoning.answer import json_number

    if not explain:
        return answer.to_dict()
    reasons = [
        {"evidence": text, "weight": json_number(weight)} for text, weight in answer.explain().to_numpy()
    ]
    return answer.to_dict() | {"explanation": reasons}


def _described(answer: "Answer", explain: bool) -> str:
    lines = [str(answer)]
    graphs = {"with": answer.graph_for, "without": answer.graph_against}
    edges = {side: str(graph).splitlines() for side, graph in graphs.items() if graph is not None}
    shared = set.intersection(*map(set, edges.values())) if len(edges) == 2 else set()
    for side, own in edges.items():
        which = "One best graph" if answer.exact else "The best graph found"
        shown = [edge for edge in own if edge not in shared]
        shown += [f"the edges that both have ({len(shared):,})"] * bool(shared)
        lines.append(f"  {which} {side} it: {', '.join(shown)}")
    if explain:
        reasons = answer.explain()
        lines += [f"  {weight:+10,.2f}  {text}" for text, weight in reasons.to_numpy()[:MOST_REASONS]]
        if len(rest := reasons[MOST_REASONS:]):
            lines.append(f"  {rest.weight.sum():+10,.2f}  {len(rest):,} lighter items; --json lists all")
    return "\n".join(lines)


@click.command()
@click.argument("data", metavar="INPUT")
@click.option("-k", "count", type=int, default=10, help="The number of alternatives to list.")
@click.option("--within", type=float, default=float("inf"), help="List only those this close to the best.")
@click.option(
    "--classes/--graphs",
    default=None,
    help="List equivalence classes or single graphs. The default is classes, if the model has them.",
)
@result_source
@json_flag
def alternatives(
    data: str, count: int, within: float, classes: bool | None, source: ResultSource, as_json: bool
) -> None:
    """List the best equivalence classes or graphs, in order."""
    result = source.solve(data)
    found, complete = [], True
    if classes is None:
        classes = result.equivalence_class is not None
    try:
        for each in result.alternatives(
            count, within=within, classes=classes, time_limit=source.time_left(result)
        ):
            found.append(each)
    except (TimeoutError, KeyboardInterrupt):
        complete = False
    if as_json:
        listed = [each.to_dict() for each in found]
        print_json({"format_version": 1, "alternatives": listed, "complete": complete, "notes": result.notes})
        return
    lines = []
    for rank, each in enumerate(found, 1):
        edges = ", ".join(str(each.equivalence_class or each.graph).splitlines())
        lines.append(f"{rank}. {each.objective:,.2f} ({each.gap:,.2f} worse than the best): {edges}")
    _show(lines if complete else [*lines, "Stopped before the next one was proven."], result.notes)


def _show_table(table: "pd.DataFrame", as_json: bool) -> None:
    notes = table.attrs["notes"]
    if as_json:
        print_json({"format_version": 1, "rows": table.to_dict("records"), "notes": notes})
    else:
        _show([table.to_string(index=False, float_format="{:.3f}".format)], notes)


@click.command()
@click.argument("data", metavar="INPUT")
@result_source
@json_flag
def posterior(data: str, source: ResultSource, as_json: bool) -> None:
    """Give the probability of each edge and ancestral relation.

    It is exact for a score on few variables, and otherwise sampled. A score assumes no hidden confounders.
    """
    result = source.solve(data, discover_share=START_SHARE)
    table = result.posterior(time_limit=source.time_left(result))
    _show_table(table.sort_values("ancestor", ascending=False, kind="stable"), as_json)


@click.command()
@click.argument("data", metavar="INPUT")
@click.argument("statements", metavar="[STATEMENT]...", nargs=-1)
@click.option("--replicates", type=int, default=100, help="How many resamples to solve.")
@click.option("--workers", type=int, help="The number of local processes.  [default: one per core]")
@scheduler_option
@result_source
@json_flag
def stability(
    data: str, statements: tuple[str, ...], source: ResultSource, as_json: bool, **options: Any
) -> None:
    """Count the bootstrap resamples whose best graphs support each statement, or each "A causes B".

    The time limit applies to each resample. For sbcn, use its own --bootstrap.
    """
    from satcausal.studies import bootstrap

    options |= source.options(data) | {"method": source.method_for(data)}
    _show_table(bootstrap.stability(input_data(data), statements or None, **options), as_json)
