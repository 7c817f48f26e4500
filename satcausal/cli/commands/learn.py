"""`satcausal learn`, `score` and `fit`."""

import math
from typing import Any

import click

from satcausal.cli.options import (
    JSON_FLAG,
    flag_group,
    input_data,
    output_options,
    print_json,
    protect_inputs,
    show,
    solver_options,
)
from satcausal.cli.score_options import score_options
from satcausal.cli.suppes_options import suppes_options, with_suppes
from satcausal.cli.table_options import table_options

_inputs = click.argument("data", metavar="INPUT", nargs=-1, required=True)
_json_flag = flag_group("output", JSON_FLAG)


@click.command()
@_inputs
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
@_inputs
@click.argument("graph")
@score_options
@table_options
@_json_flag
def score(
    data: tuple[str, ...], graph: str, scoring: dict[str, Any], table: dict[str, Any], output: dict[str, Any]
) -> None:
    """Score the DAG in the file GRAPH, as learn would."""
    from satcausal.methods import fit as method

    parts: Any = method.score(input_data(*data), graph, by_node=True, **scoring, **table)
    total = math.fsum(parts.values())
    if output.get("json"):
        by_node = {name: _number(value) for name, value in parts.items()}
        print_json({"format_version": method.FORMAT_VERSION, "score": _number(total), "by_node": by_node})
        return
    width = max(map(len, ["Total", *parts]))
    for name, value in [*parts.items(), ("Total", total)]:
        click.echo(f"{name:<{width}}  {value:>16,.4f}")


def _number(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


@click.command()
@_inputs
@click.argument("graph")
@click.option("--ess", default=0.0, help="Imaginary rows spread over each probability table.")
@click.option("-o", "--output", "bif", metavar="FILE", help="Also write a discrete network as BIF.")
@table_options
@_json_flag
def fit(
    data: tuple[str, ...],
    graph: str,
    ess: float,
    bif: str | None,
    table: dict[str, Any],
    output: dict[str, Any],
) -> None:
    """Fit the probability tables or coefficients of the DAG in the file GRAPH."""
    from satcausal.formats.bif import write_bif
    from satcausal.methods import fit as method

    protect_inputs(bif=bif)
    model = method.fit(input_data(*data), graph, ess=ess, **table)
    if bif:
        write_bif(model.network, bif)
    if output.get("json"):
        print_json(model.to_dict())
    else:
        click.echo(model)
