"""`satcausal instances`."""

from itertools import product
from typing import Any

import click

from satcausal.cli.options import SOLVER_FLAGS
from satcausal.errors import InputError

_TIME_LIMIT: dict[str, Any] = SOLVER_FLAGS["--time-limit"] | {"help": "The time to solve each instance."}


@click.command()
@click.argument("folder")
@click.option(
    "-n", "--variables", type=int, multiple=True, help="The number of variables. Repeat it for several sizes."
)
@click.option(
    "--kind",
    type=click.Choice(["latent", "dag", "cyclic", "scores"]),
    default="latent",
    help="Weighted facts under one class of graphs, or local scores.",
)
@click.option("--count", type=click.IntRange(1), default=1, help="The number of instances of each size.")
@click.option("--seed", default=0, help="The seed of the first instance. The others count up from it.")
@click.option("--rows", default=500, help="The sample size. Fewer rows give more conflicts.")
@click.option("--degree", default=2.0, help="The true graph's mean degree. Denser is harder.")
@click.option("--format", metavar="FORMAT", help="As for export. By default facts or jkl.")
@click.option("--time-limit", **_TIME_LIMIT)
def instances(
    folder: str,
    variables: tuple[int, ...],
    kind: str,
    count: int,
    seed: int,
    rows: int,
    degree: float,
    format: str | None,
    time_limit: float | None,
) -> None:
    """Generate instances for solver benchmarks, and list their optima in FOLDER/index.tsv.

    Without --variables, write the standard collection.
    """
    from satcausal.studies.instances import COLLECTION, Recipe, write_instances

    source = click.get_current_context().get_parameter_source
    for option in () if variables else ("kind", "count", "seed", "rows", "degree"):
        if source(option) is not click.core.ParameterSource.DEFAULT:
            raise InputError(f"--{option} needs --variables. The standard collection is fixed.")
    recipes = [Recipe(kind, size, seed + at, rows, degree) for size, at in product(variables, range(count))]
    for row in write_instances(folder, recipes or COLLECTION, format=format, time_limit=time_limit):
        click.echo(f"{row['file']}  {row['status']}  {row['objective']}")
