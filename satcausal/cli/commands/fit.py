"""`satcausal fit`, and the commands that use the fitted model: `predict`, `query-model` and `sample`."""

from typing import TYPE_CHECKING, Any

import click

from satcausal.cli.options import (
    PICTURE_FILE,
    Command,
    input_argument,
    input_data,
    json_flag,
    print_json,
    protect_inputs,
)
from satcausal.cli.table_options import table_options
from satcausal.formats.text import output_suffix

if TYPE_CHECKING:
    from satcausal.results.fitted import FittedModel


def _model_inputs(command: Command) -> Command:
    ess = click.option(
        "--ess", default=0.0, help="The equivalent sample size of the prior on each probability table."
    )
    return input_argument(click.argument("graph")(ess(command)))


def _fitted(data: tuple[str, ...], graph: str, ess: float, table: dict[str, Any]) -> "FittedModel":
    from satcausal.methods import fit as method

    return method.fit(input_data(*data), graph, ess=ess, **table)


def _settings(_context: click.Context, _option: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    settings = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals or name in settings:
            raise click.BadParameter(f"write NAME=VALUE, with each name once, not {item!r}.")
        settings[name] = value
    return settings


def _table_file(_context: click.Context, _option: click.Parameter, path: str) -> str:
    output_suffix(path, (".csv",))
    return path


_SETTING: dict[str, Any] = {"multiple": True, "metavar": "NAME=VALUE", "callback": _settings}
_do = click.option("--do", **_SETTING, help="Set a variable by intervention. Repeat the flag to set more.")
_target = click.option("--target", required=True, metavar="NAME", help="The variable to ask about.")
_seed = click.option("--seed", default=0, help="The seed for sampling.")
_output = click.option(
    "-o", "--output", required=True, metavar="FILE.csv", callback=_table_file, help="The table to write."
)


@click.command()
@_model_inputs
@click.option("-o", "--output", metavar="FILE", help="Also write a discrete network as BIF.")
@click.option("--plot", **PICTURE_FILE, help="Draw partial dependence plots, as .png, .svg or .pdf.")
@click.option("--variable", metavar="NAME", help="Plot only the parents of this variable.")
@table_options
@json_flag
def fit(output: str | None, plot: str | None, variable: str | None, as_json: bool, **inputs: Any) -> None:
    """Fit a model of each variable given its parents in GRAPH, a graph file or a saved result."""
    from satcausal.formats.bif import write_bif

    if variable and not plot:
        raise click.UsageError("--variable says what to plot, so it needs --plot.")
    protect_inputs(output=output, plot=plot)
    model = _fitted(**inputs)
    if output:
        write_bif(model.network, output)
    if plot:
        model.plot(plot, variable=variable)
    if as_json:
        print_json(model.to_dict())
    else:
        click.echo(model)


@click.command()
@_model_inputs
@_target
@click.option("--rows", required=True, metavar="FILE", help="The table of rows to predict for.")
@_output
@_seed
@table_options
def predict(target: str, rows: str, output: str, seed: int, **inputs: Any) -> None:
    """Fit GRAPH to INPUT, and predict a variable's mean or likeliest category for new rows."""
    from satcausal.formats.tables.spreadsheet import write_table

    protect_inputs(output=output)
    predicted = _fitted(**inputs).predict(rows, target, seed=seed)
    write_table(predicted.to_frame(), output)
    click.echo(f"Wrote {len(predicted):,} predictions to {output}, in the order of the rows.")


@click.command("query-model")
@_model_inputs
@_target
@click.option("--given", **_SETTING, help="An observed value. Repeat the flag to give more.")
@_do
@_seed
@table_options
@json_flag
def query_model(
    target: str, given: dict[str, str], do: dict[str, str], seed: int, as_json: bool, **inputs: Any
) -> None:
    """Fit GRAPH to INPUT, and give a variable's distribution under evidence and interventions."""
    answer = _fitted(**inputs).query(target, given=given, do=do, seed=seed)
    if as_json:
        print_json(answer.to_dict())
    else:
        click.echo(answer)


@click.command()
@_model_inputs
@click.option("--rows", default=1000, help="The number of rows to draw.")
@_do
@_output
@_seed
@table_options
def sample(rows: int, do: dict[str, str], output: str, seed: int, **inputs: Any) -> None:
    """Fit GRAPH to INPUT, and write new rows drawn from the model."""
    from satcausal.formats.tables.spreadsheet import write_table

    protect_inputs(output=output)
    write_table(_fitted(**inputs).sample(rows, do=do, seed=seed), output)
    click.echo(f"Wrote {rows:,} rows to {output}.")
