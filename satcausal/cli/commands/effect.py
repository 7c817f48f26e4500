"""`satcausal effect`."""

from typing import Any

import click

from satcausal.cli import options
from satcausal.cli.options import Flags, flag_group
from satcausal.cli.table_options import NAMES, table_options

_FLAGS: Flags = {
    "--cause": {"required": True, "metavar": "NAME", "help": "The treatment or exposure."},
    "--target --outcome": {"required": True, "metavar": "NAME", "help": "The outcome."},
    "--graph": {"required": True, "metavar": "FILE", "help": "A saved result, or a graph of your own."},
    "--adjustment": NAMES | {"help": "Check and use your own adjustment set. Give '' for the empty set."},
    "--contrast": {"nargs": 2, "metavar": "VALUE REFERENCE", "help": "The values of the cause to compare."},
    "--event": {"metavar": "LEVEL", "help": "The level of the outcome whose risk is measured."},
    "--population": {
        "metavar": "treated|untreated|NAME",
        "help": "Average the effect over the treated, the untreated, or the rows that a yes/no column marks.",
    },
    "--weights": {"metavar": "NAME", "help": "The column of sampling weights."},
    "--time": {"metavar": "NAME", "help": "The column of times to the event, or to the end of follow-up."},
    "--horizon": {"type": float, "help": "With --time: the time by which the risks are compared."},
    **options.KNOWLEDGE_FLAG,
    "--time-limit": options.SOLVER_FLAGS["--time-limit"]
    | {"default": "5", "help": "The time allowed for sampling a result's probable graphs."},
    "--seed": {"type": int, "default": 0, "help": "The seed for cross-fitting and imputation."},
}
_OUTPUTS: Flags = {flag: options.FILE_FLAGS[flag] for flag in ("--plot", "--report")} | {
    "--plot-curve": options.PICTURE_FILE | {"help": "Draw a numeric cause's dose-response curve."}
}


@click.command()
@click.argument("data", metavar="[INPUT]", nargs=-1)
@flag_group("own", _FLAGS)
@table_options
@flag_group("output", options.JSON_FLAG | _OUTPUTS)
def effect(data: tuple[str, ...], own: dict[str, Any], table: dict[str, Any], output: dict[str, Any]) -> None:
    """Estimate the total effect of one variable on another, or say why it is not identified.

    INPUT is a table, several tables from different experiments, or the word "example". Without it, the graph
    alone says what to adjust for.
    """
    import satcausal

    if "adjustment" in own:
        own["adjustment"] = own["adjustment"] or []
    curve = output.pop("plot_curve", None)
    found = satcausal.effect(options.input_data(*data) if data else None, **own, **table)
    try:
        if curve:
            found.plot(curve, kind="curve")
    finally:
        options.show(found, **output)
