"""The flags that state Suppes' conditions."""

from typing import Any

import click

from satcausal.cli.options import flag_group
from satcausal.cli.table_options import NAMES, split_names
from satcausal.errors import InputError


def _order(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    items = split_names(context, option, values)
    if not items or not all("=" in item for item in items):
        return items
    try:
        return {name: float(time) for name, _, time in (item.rpartition("=") for item in items)}
    except ValueError:
        raise click.BadParameter("give names, earliest first, or NAME=TIME with a number for each.") from None


ORDER = NAMES | {
    "callback": _order,
    "help": "A known order in time, earliest first, or A=TIME,B=TIME. It replaces the order by frequency.",
}
ALPHA = {
    "type": float,
    "help": "Require both conditions at this significance level, adjusted for the number of pairs.",
}
SCREEN = {
    "type": click.Choice(["observed", "capri"]),
    "help": "Test the conditions on the observed frequencies (the default), or as CAPRI does.",
}
suppes_options = flag_group(
    "suppes",
    {
        "--suppes": {
            "type": click.Choice(["hard", "weighted"]),
            "help": "For 0/1 events: add temporal priority and probability raising as knowledge.",
        },
        "--suppes-alpha": ALPHA,
        "--suppes-screen": SCREEN,
        "--suppes-order": ORDER,
    },
)


def with_suppes(
    data: Any, solver: dict[str, Any], suppes: dict[str, Any], table: dict[str, Any]
) -> dict[str, Any]:
    """The solver options, with the conditions that `suppes_options` asked for added to the knowledge."""
    if not suppes:
        return solver
    if "suppes" not in suppes:
        raise InputError("Add --suppes hard or --suppes weighted to use Suppes' conditions.")
    from satcausal.formats.tables.loading import read_frame
    from satcausal.methods import sbcn as method

    options = {name.removeprefix("suppes_"): value for name, value in suppes.items() if name != "suppes"}
    options |= {name: table[name] for name in ("columns", "exclude") if name in table}
    reading: dict[str, Any] = {name: table.get(name) for name in ("header", "encoding")}
    events = read_frame(data, **reading) if isinstance(data, str) else data
    conditions = method.suppes(events, weighted=suppes["suppes"] == "weighted", **options)
    given = solver.get("knowledge", [])
    return solver | {"knowledge": [*(given if isinstance(given, list) else [given]), conditions]}
