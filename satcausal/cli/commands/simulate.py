"""`satcausal simulate`."""

from pathlib import Path
from typing import Any

import click

from satcausal.cli.options import flag_group, protect_inputs
from satcausal.errors import InputError

_model_options = flag_group(
    "options",
    {
        "--variables": {
            "type": int,
            "help": "The number of measured variables.  [default: 6; 15 for a progression]",
        },
        "--rows": {"type": int, "default": 1000, "help": "The number of rows in each experiment."},
        "--degree": {"type": float, "help": "The mean number of directed edges at a variable.  [default: 2]"},
        "--confounding": {
            "type": float,
            "help": "The mean number of hidden confounders of a variable.  [default: 0]",
        },
        "--cyclic": {"is_flag": True, "help": "Allow feedback."},
        "--graph": {"metavar": "FILE", "help": "Use this graph in place of a random one."},
        "--hidden": {"type": int, "help": "The number of variables that go unmeasured."},
        "--interventions": {"type": int, "help": "The number of experiments, each on one random variable."},
        "--levels": {"type": int, "help": "The levels of a discrete variable.  [default: 3; 5 if additive]"},
        "--noise": {"type": float, "help": "For a progression: the probability of a random entry."},
        "--gaps": {"type": float, "metavar": "SHARE", "help": "The share of values that are missing."},
        "--selective": {"is_flag": True, "help": "Make missingness depend on the first column."},
        "--wild": {"type": int, "help": "The number of rows that are outliers."},
        "--lags": {"type": int, "help": "A time series whose effects reach back this many rows."},
        "--subjects": {"type": int, "help": "Repeated measures of this many subjects."},
        "--seed": {"type": int, "default": 0, "help": "Fixes the model and the data."},
        "--repeat": {"type": int, "default": 0, "help": "Another number gives new data from the same model."},
    },
)


@click.command()
@click.argument("model", default="linear")
@click.option("-o", "--output", required=True, metavar="FILE.csv", help="Where to write the data.")
@click.option("--truth", metavar="FILE", help="Where to write the true graph.  [default: FILE.truth.json]")
@click.option("--hide", multiple=True, metavar="NAME", help="Leave a variable of a given graph unmeasured.")
@click.option(
    "--intervene",
    multiple=True,
    metavar="NAMES",
    help="Add an experiment on these variables, such as X1,X2. Repeat the flag for more.",
)
@_model_options
def simulate(
    model: str,
    output: str,
    truth: str | None,
    hide: tuple[str, ...],
    intervene: tuple[str, ...],
    options: dict[str, Any],
) -> None:
    """Write simulated data and the true graph.

    MODEL is one of these, and linear by default:

    \b
    Continuous: linear, equal-variance, non-gaussian, heavy-tailed,
      nonlinear, post-nonlinear, curved
    Distorted as real measurements are: skewed, clipped, graded, cut, cohort
    Nonlinear in one particular way: saturating, peaked, smooth,
      interactions, heteroscedastic, slight-curves, mixed-curves
    Categorical: discrete, discrete-additive, or a BIF file
    Progression: tree, forest, and_single, and_multi, or_single, or_multi,
      xor_single, xor_multi

    MODEL may also be a table of your own. It is fitted to --graph, and new rows are drawn from the fit.
    """
    from satcausal.formats.tables.spreadsheet import write_table
    from satcausal.storage.graph_files import write_graph
    from satcausal.studies import simulation

    truth = truth or str(Path(output).parent / f"{Path(output).stem}.truth.json")
    if Path(output).suffix.lower() != ".csv" or Path(output).resolve() == Path(truth).resolve():
        raise InputError(f"The data need a .csv file of their own, not {output!r}.")
    protect_inputs(output=output, truth=truth)
    experiments = [[], *([name.strip() for name in names.split(",")] for names in intervene)]
    for flag, option, given, value in (
        ("hide", "hidden", hide, hide),
        ("intervene", "interventions", intervene, experiments),
    ):
        if given and options.setdefault(option, value) is not value:
            raise InputError(f"Give --{flag} or --{option}, not both.")
    data, graph = simulation.simulate(model, **options)
    write_graph(graph, truth)
    write_table(data, output)
    click.echo(f"Wrote {len(data):,} rows to {output}, and the true graph to {truth}.")
    if simulation.TARGETS not in graph.nodes and simulation.TARGETS in data:
        click.echo(f"Analyse them with --targets {simulation.TARGETS}.")
    if "lags" in options:
        click.echo(f"Analyse them with --lags {options['lags']}.")
    if "subjects" in options:
        click.echo(f"Analyse them with --subject {simulation.SUBJECT}.")
