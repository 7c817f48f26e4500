"""`satcausal sbcn`, and the flags that add Suppes' conditions to other commands."""

from typing import Any

import click

from satcausal.cli.options import PICTURE_FILE, flag_group, output_options, show, solver_options
from satcausal.cli.table_options import _split as split_names
from satcausal.errors import InputError

_NAMES = {"multiple": True, "callback": split_names, "metavar": "A,B"}


def _order(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    items = split_names(context, option, values)
    if not items or not all("=" in item for item in items):
        return items
    try:
        return {name: float(time) for name, _, time in (item.rpartition("=") for item in items)}
    except ValueError:
        raise click.BadParameter("give names, earliest first, or NAME=TIME with a number for each.") from None


def _groups(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    groups: dict[str, list[list[str]]] = {}
    for value in values:
        gate, _, members = value.partition("=") if "=" in value else ("or", "", value)
        groups.setdefault(gate.lower(), []).append(split_names(context, option, (members,)) or [])
    return groups


_ORDER = _NAMES | {
    "callback": _order,
    "help": "Known order, earliest first, or A=TIME,B=TIME. It replaces frequency.",
}
_ALPHA = {"type": float, "help": "Require both conditions at this level, adjusted over all pairs."}
_SCREEN = {
    "type": click.Choice(["observed", "capri"]),
    "help": "Test the conditions on the observed frequencies (the default), or as CAPRI does.",
}
# For other commands. Ready for `with_suppes(data, knowledge, suppes)`.
suppes_options = flag_group(
    "suppes",
    {
        "--suppes": {
            "type": click.Choice(["hard", "weighted"]),
            "help": "For 0/1 events: add temporal priority and probability raising as knowledge.",
        },
        "--suppes-alpha": _ALPHA,
        "--suppes-screen": _SCREEN,
        "--suppes-order": _ORDER,
    },
)


def with_suppes(data: Any, knowledge: Any, suppes: dict[str, Any], table: dict[str, Any]) -> Any:
    """The knowledge, with the conditions that `suppes_options` asked for on the table's columns."""
    if not suppes:
        return knowledge
    if "suppes" not in suppes:
        raise InputError("Add --suppes hard or --suppes weighted to use Suppes' conditions.")
    from satcausal.formats.tables import read_frame
    from satcausal.methods import sbcn as method

    options = {name.removeprefix("suppes_"): value for name, value in suppes.items() if name != "suppes"}
    options |= {name: table[name] for name in ("columns", "exclude") if name in table}
    events = read_frame(data, header=table.get("header")) if isinstance(data, str) else data
    given = [] if knowledge is None else knowledge if isinstance(knowledge, list) else [knowledge]
    return [*given, method.suppes(events, weighted=suppes["suppes"] == "weighted", **options)]


# Ready for `progression_problem(data, **model)`.
progression_options = flag_group(
    "model",
    {
        "--score": {
            "default": "auto",
            "metavar": "NAME",
            "help": "auto, bic, aic, loglik, bdeu, prima_facie; or cmpn, dmpn, xmpn, mpn for gates.",
        },
        "--max-parents": {"type": int, "metavar": "N", "help": "No limit by default."},
        "--ess": {"type": float, "help": "The equivalent sample size of bdeu; 1 if not given."},
        "--alpha": _ALPHA,
        "--screen": _SCREEN,
        "--order": _ORDER,
        "--weighted": {"is_flag": True, "help": "An arc may break a condition at the cost of its evidence."},
        "--pattern --patterns": {
            "multiple": True,
            "metavar": "FORMULA",
            "help": "A possible cause, such as 'xor(NRAS, KRAS)'. Repeat the flag for more.",
        },
        "--group --groups": {
            "multiple": True,
            "callback": _groups,
            "metavar": "[GATE=]A,B,C",
            "help": "Patterns over every two or more of these genes; the gate is or, and or xor.",
        },
        "--same-gene": {"is_flag": True, "help": "A pattern for each gene with several events."},
        "--search-patterns": {"is_flag": True, "help": "Look for gates of two or three events."},
        "--lifted": {"metavar": "FILE", "help": "Rows of pattern and event, for columns that are patterns."},
        "--columns": _NAMES | {"help": "Use only these events or genes."},
        "--exclude": _NAMES | {"help": "Leave out these events or genes."},
        "--top": {
            "type": int,
            "metavar": "N",
            "help": "Use the N commonest events; 20 if there are over 500.",
        },
        "--min-frequency": {"type": float, "metavar": "SHARE", "help": "Leave out rarer events."},
        "--samples": {"metavar": "FILE", "help": "The whole cohort, with its unmutated samples."},
        "--silent": {"is_flag": True, "help": "MAF: count silent and non-coding mutations too."},
        "--by-type": {"is_flag": True, "help": "MAF: an event for each gene and class of mutation."},
        "--low-level": {"is_flag": True, "help": "GISTIC: count calls of 1 and -1 too."},
    },
)
_confidence_options = flag_group(
    "confidence",
    {
        "--bootstrap": {"type": int, "metavar": "N", "help": "Refit on N resampled cohorts."},
        "--resampling": {"type": click.Choice(["nonparametric", "parametric"]), "default": "nonparametric"},
        "--folds": {"type": int, "metavar": "K", "help": "Cross-validate, relearning in each fold."},
        "--compare": {"is_flag": True, "help": "Draw the unconstrained Bayesian network beside the model."},
    },
)


@click.command()
@click.argument("data", metavar="INPUT", nargs=-1, required=True)
@progression_options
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

    result = method.sbcn(list(data), **model, **confidence, **solver)
    show(result, **output)
    if oncoprint:
        result.oncoprint(oncoprint)
