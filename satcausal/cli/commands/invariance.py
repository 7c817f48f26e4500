"""`satcausal icp` and `marginal-changes`."""

from typing import Any

import click

from satcausal.cli.options import (
    CLASSICAL_FLAGS,
    flag_group,
    input_argument,
    input_data,
    json_flag,
    output_options,
    print_json,
    protect_inputs,
    show,
)
from satcausal.cli.table_options import table_options


@click.command()
@input_argument
@click.option("--target", required=True, metavar="COLUMN", help="The variable whose causes are sought.")
@flag_group(
    "own",
    {
        "--alpha": {"default": 0.05, "help": "The chance of naming any variable that is not a direct cause."},
        "--max-parents": {"type": int, "metavar": "N", "help": "Try only sets of at most N variables."},
        **CLASSICAL_FLAGS,
    },
)
@table_options
@output_options
def icp(
    data: tuple[str, ...], target: str, own: dict[str, Any], table: dict[str, Any], output: dict[str, Any]
) -> None:
    """Find direct causes of one variable by invariant prediction.

    INPUT is a table with an --environment column, or one table for each environment.
    """
    from satcausal.methods import invariance

    show(invariance.icp(input_data(*data), target, **own, **table), **output)


@click.command("marginal-changes")
@input_argument
@click.option("--alpha", default=0.01, help="The chance of wrongly calling any marginal changed.")
@click.option("--hard", is_flag=True, help="Give the statements no weights, so that they must hold.")
@click.option("-o", "--output", metavar="FILE", help="Also write the statements as a knowledge file.")
@table_options
@json_flag
def marginal_changes(
    data: tuple[str, ...],
    alpha: float,
    hard: bool,
    output: str | None,
    table: dict[str, Any],
    as_json: bool,
) -> None:
    """Derive ancestral knowledge from shifts between environments.

    INPUT is a table with an --environment column, or one table for each environment.
    """
    from satcausal.formats.text import atomic_writer
    from satcausal.methods import invariance

    protect_inputs(output=output)
    changes = invariance.marginal_changes(input_data(*data), alpha=alpha, hard=hard, **table)
    if output:
        with atomic_writer(output) as file:
            file.write(f"# From changes in marginal distributions\n{changes.to_text()}")
    if as_json:
        print_json(changes.to_dict())
    else:
        click.echo(changes)
