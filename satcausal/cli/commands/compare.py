"""`satcausal compare`."""

from pathlib import Path
from typing import Any

import click

from satcausal.cli.options import SOLVER_FLAGS, json_flag, print_json


@click.command()
@click.argument("study")
@click.option(
    "-o", "--output", metavar="FOLDER", help="Where to write the results.  [default: STUDY-results]"
)
@click.option("--folder", metavar="PATH", help="Tables with known graphs, in place of the study's own data.")
@click.option("--sample", type=float, default=1.0, help="The share of each setting's data sets to run.")
@click.option("--workers", type=int, help="The number of local processes.  [default: one per core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--progress/--no-progress", **SOLVER_FLAGS["--progress/--no-progress"])
@json_flag
def compare(study: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Compare methods over a grid of data sets. Run it again to resume.

    STUDY is a TOML file, or a shipped study: ancestors, curves, known (which needs --folder), structure,
    suppes or tables. A study file that names Python functions runs their code.
    """
    from satcausal.studies.compare import compare as run

    results = Path(output or f"{Path(study).stem}-results")
    try:
        result = run(study, results, **options)
    except KeyboardInterrupt:
        click.echo("Stopped. Finished runs are saved. Run the same command to resume.", err=True)
        raise SystemExit(130) from None
    if as_json:
        print_json(result.to_dict())
    else:
        click.echo(f"{result}\n\nTable: {results / 'results.csv'}\nReport: {results / 'report.html'}")
    if result.every_run_failed:
        raise click.ClickException("Every run failed.")
