"""The commands of the models that identify the DAG itself."""

from importlib import import_module
from typing import Any

import click

from satcausal.cli.options import KNOWLEDGE_FLAG, flag_group, input_data, output_options, show, solver_options
from satcausal.cli.table_options import table_options

_PARENT_LIMIT = {
    "--max-parents": {"type": int, "metavar": "N", "help": "By default, no limit if affordable."}
}


def _command(name: str, summary: str, flags: dict[str, dict[str, Any]], exact: bool) -> click.Command:
    def run(data: tuple[str, ...], output: dict[str, Any], **groups: dict[str, Any]) -> None:
        method = getattr(import_module("satcausal"), name.replace("-", "_"))
        options = {key: value for group in groups.values() for key, value in group.items()}
        show(method(input_data(*data), **options), **output)

    command = table_options(output_options(run))
    command = flag_group("own", flags)(solver_options(command) if exact else command)
    command = click.argument("data", metavar="INPUT", nargs=-1, required=True)(command)
    return click.command(name, help=f"{summary}\n\nINPUT is a table of numbers.")(command)


equal_variance = _command(
    "equal-variance", "Find the best linear DAG with equal noise variances.", _PARENT_LIMIT, exact=True
)
cam = _command("cam", "Find the best causal additive model.", _PARENT_LIMIT, exact=True)
anm = _command("anm", "Find the best nonlinear DAG with additive noise.", _PARENT_LIMIT, exact=True)
non_gaussian = _command(
    "non-gaussian", "Find the best linear DAG with non-Gaussian noise.", _PARENT_LIMIT, exact=True
)
lingam = _command(
    "lingam",
    "Run DirectLiNGAM or ICA-LiNGAM.",
    {
        "--algorithm": {"type": click.Choice(["direct", "ica"]), "default": "direct"},
        "--seed": {"type": int, "default": 0, "help": "For the start of ICA."},
        **KNOWLEDGE_FLAG,
    },
    exact=False,
)
resit = _command(
    "resit",
    "Run RESIT: regression, then an independence test.",
    {"--alpha": {"default": 0.01, "help": "The level of the tests that keep a parent."}, **KNOWLEDGE_FLAG},
    exact=False,
)
