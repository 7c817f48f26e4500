"""`satcausal sbcn`."""

import os
from typing import Any

import click

from satcausal.cli.options import (
    PICTURE_FILE,
    flag_group,
    input_argument,
    output_options,
    show,
    solver_options,
)
from satcausal.cli.suppes_options import ALPHA, ORDER, SCREEN
from satcausal.cli.table_options import NAMES, split_names


def _groups(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    groups: dict[str, list[list[str]]] = {}
    for value in values:
        gate, _, members = value.partition("=") if "=" in value else ("or", "", value)
        groups.setdefault(gate.lower(), []).append(split_names(context, option, (members,)) or [])
    return groups


def _covariates(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    return (
        values[0] if len(values) == 1 and os.path.isfile(values[0]) else split_names(context, option, values)
    )


_model_options = flag_group(
    "model",
    {
        "--score": {
            "default": "auto",
            "metavar": "NAME",
            "help": "auto, bic, aic, loglik, bdeu or prima_facie; for gates, cmpn, dmpn, xmpn or mpn.",
        },
        "--max-parents": {
            "type": int,
            "metavar": "N",
            "help": "The most parents of an event. The default is no limit, or 3 for gates.",
        },
        "--ess": {"type": float, "help": "The equivalent sample size of bdeu; 1 if not given."},
        "--covariates": {
            "multiple": True,
            "callback": _covariates,
            "metavar": "FILE|A,B",
            "help": "Adjust for covariates such as subtype: a file, or columns of the input or of --samples.",
        },
        "--burden/--no-burden": {"help": "Adjust for mutation burden. This is the default if it varies."},
        "--clonality": {
            "is_flag": True,
            "help": "MAF: order pairs of events by their cell or allele fractions, where those are decisive.",
        },
        "--clonality-column": {"metavar": "NAME", "help": "As --clonality, with fractions from this column."},
        "--alpha": ALPHA,
        "--screen": SCREEN,
        "--order": ORDER,
        "--weighted": {
            "is_flag": True,
            "help": "Let an arc break one of Suppes' conditions, at a cost equal to the evidence against it.",
        },
        "--pattern --patterns": {
            "multiple": True,
            "metavar": "FORMULA",
            "help": "A possible cause, such as 'xor(NRAS, KRAS)'. Repeat the flag for more.",
        },
        "--group --groups": {
            "multiple": True,
            "callback": _groups,
            "metavar": "[GATE=]A,B,C",
            "help": "Add a pattern for every two or more of these genes. GATE is 'or' (the default), "
            "'and' or 'xor'.",
        },
        "--same-gene": {"is_flag": True, "help": "Add a pattern for each gene that has several events."},
        "--search-patterns": {"is_flag": True, "help": "Look for gates of two or three events."},
        "--lifted": {
            "metavar": "FILE",
            "help": "For input columns that are already patterns: a file with rows of pattern and event.",
        },
        "--columns": NAMES | {"help": "Use only these events or genes."},
        "--exclude": NAMES | {"help": "Leave out these events or genes."},
        "--header/--no-header": {"help": "Whether the first row holds names, if it looks like data."},
        "--encoding": {"metavar": "NAME", "help": "The text encoding if it is not UTF-8, such as cp1252."},
        "--top": {
            "type": int,
            "metavar": "N",
            "help": "Use the N commonest events; 20 if there are over 500.",
        },
        "--min-frequency": {"type": float, "metavar": "SHARE", "help": "Leave out rarer events."},
        "--samples": {"metavar": "FILE", "help": "The whole cohort, with its unmutated samples."},
        "--silent": {"is_flag": True, "help": "MAF: count silent, non-coding and unknown classes too."},
        "--by-type": {"is_flag": True, "help": "MAF: an event for each gene and class of mutation."},
        "--low-level/--no-low-level": {"help": "GISTIC: count calls of 1 and -1 too; the default for peaks."},
    },
)
_confidence_options = flag_group(
    "confidence",
    {
        "--bootstrap": {"type": int, "metavar": "N", "help": "Refit on N resampled cohorts."},
        "--resampling": {
            "type": click.Choice(["nonparametric", "parametric"]),
            "default": "nonparametric",
            "help": "The kind of bootstrap.",
        },
        "--scheduler": {"metavar": "ADDRESS", "help": "Run the bootstrap on this Dask scheduler."},
        "--folds": {"type": int, "metavar": "K", "help": "Cross-validate, relearning in each fold."},
        "--compare": {"is_flag": True, "help": "Draw the unconstrained Bayesian network beside the model."},
    },
)


@click.command()
@input_argument
@_model_options
@_confidence_options
@solver_options
@output_options
@click.option("--oncoprint", help="Draw the cohort as .png, .svg or .pdf.", **PICTURE_FILE)
def sbcn(
    data: tuple[str, ...],
    model: dict[str, Any],
    confidence: dict[str, Any],
    solver: dict[str, Any],
    output: dict[str, Any],
    oncoprint: str | None,
) -> None:
    """Find the order in which mutations or other events accumulate.

    INPUT is a 0/1 table, a MAF or a GISTIC table, or several of these for one cohort.
    """
    from satcausal.methods import sbcn as method

    if "clonality_column" in model:
        model["clonality"] = model.pop("clonality_column")
    result = method.sbcn(list(data), **model, **confidence, **solver)
    if oncoprint:
        result.oncoprint(oncoprint)
    show(result, **output)
