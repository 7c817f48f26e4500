"""`satcausal export`."""

from dataclasses import replace
from typing import Any

import click

from satcausal.cli.options import json_flag, print_json, protect_inputs
from satcausal.cli.source import ResultSource, result_source


@click.command()
@click.argument("data", metavar="INPUT")
@click.option("-o", "--output", required=True, metavar="FILE", help="The instance to write.")
@click.option(
    "--format",
    metavar="FORMAT",
    help="wcnf, wcnf-old, cnf, facts, bcause, lp, mps, imset-lp, imset-mps or jkl. By default the suffix "
    "decides.",
)
@click.option(
    "--standalone", is_flag=True, help="Do not use satcausal's own solution to prune families or districts."
)
@click.option(
    "--explicit-knowledge", is_flag=True, help="State knowledge and Suppes' conditions as clauses or rows."
)
@click.option("--origin", metavar="TEXT", help="Where the data come from, for the file's header.")
@json_flag
@result_source
def export(
    data: str, output: str, format: str | None, as_json: bool, source: ResultSource, **choices: Any
) -> None:
    """Write a problem for an outside solver, and FILE.map.json, which says what its numbers mean.

    INPUT is a table, a facts file, a score file (.jkl), a saved result, or the word "example".
    """
    from satcausal.budget import Budget
    from satcausal.methods import export as method
    from satcausal.methods.option_groups import EvidenceChoice

    format = method.chosen_format(output, format)
    protect_inputs(output=output)
    asks_for_likelihood = source.facts.keys() & EvidenceChoice.__annotations__
    if source.method is None and not asks_for_likelihood and method.needs_scores(data, format):
        source = replace(source, method="learn")
    with Budget(source.time_limit, source.solver.get("progress")) as budget:
        written = method.write_instance(
            source.problem(data, budget), output, method.Form(format, **choices), budget
        )
    if as_json:
        paths = {"path": output, "side_file": written.side_file and str(written.side_file)}
        print_json({"format_version": 1} | written._asdict() | paths)
        return
    click.echo(f"Wrote {output}" + (f" and {written.side_file}." if written.side_file else "."))
    if written.side_file:
        click.echo(
            f"Objective = {written.sign} * (the solver's value / {written.scale:g} + {written.offset!r})"
        )
    for note in written.notes:
        click.echo(f"Note: {note}")
