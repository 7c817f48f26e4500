"""`satcausal learn` and `score`."""

import math
from typing import Any

import click

from satcausal.cli.options import (
    input_argument,
    input_data,
    json_flag,
    output_options,
    print_json,
    show,
    solver_options,
)
from satcausal.cli.score_options import score_options
from satcausal.cli.suppes_options import suppes_options, with_suppes
from satcausal.cli.table_options import table_options


@click.command()
@input_argument
@score_options
@solver_options
@suppes_options
@table_options
@output_options
def learn(
    data: tuple[str, ...],
    scoring: dict[str, Any],
    solver: dict[str, Any],
    suppes: dict[str, Any],
    table: dict[str, Any],
    output: dict[str, Any],
) -> None:
    """Find the DAG with the highest score.

    INPUT is a table, several tables from different experiments, a score file (.jkl), or the word "example".
    """
    from satcausal.methods import learn as method

    solver = with_suppes(input_data(*data), solver, suppes, table)
    show(method.learn(input_data(*data), **scoring, **solver, **table), **output)


@click.command()
@input_argument
@click.argument("graph")
@score_options
@table_options
@json_flag
def score(
    data: tuple[str, ...], graph: str, scoring: dict[str, Any], table: dict[str, Any], as_json: bool
) -> None:
    """Score the DAG in the file GRAPH, as learn would."""
    from satcausal.methods import fit as method
    from satcausal.reasoning.answer import json_number

    parts: Any = method.score(input_data(*data), graph, by_node=True, **scoring, **table)
    total = math.fsum(parts.values())
    if as_json:
        by_node = {name: json_number(value) for name, value in parts.items()}
        print_json({"format_version": method.FORMAT_VERSION, "score": json_number(total), "by_node": by_node})
        return
    width = max(map(len, ["Total", *parts]))
    for name, value in [*parts.items(), ("Total", total)]:
        click.echo(f"{name:<{width}}  {value:>16,.4f}")
