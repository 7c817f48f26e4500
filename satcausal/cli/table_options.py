"""The flags that say how to read a table, shared by every command that takes one."""

import csv
from functools import wraps
from typing import Any

import click

from satcausal.cli.options import Command, Flags, flag_group


def split_names(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    """Comma-separated items, from a flag that may repeat. An item that holds a comma is double-quoted."""
    try:
        return [item for row in csv.reader(values, skipinitialspace=True) for item in row if item] or None
    except csv.Error:
        raise click.BadParameter("give the names on one line, separated by commas.") from None


def _types(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    items = split_names(context, option, values)
    if items is None:
        return None
    if all("=" in item for item in items):
        return dict(item.rsplit("=", 1) for item in items)
    if len(items) > 1:
        raise click.BadParameter("give one type for all columns, or NAME=TYPE for each.")
    return items[0]


NAMES = {"multiple": True, "callback": split_names, "metavar": "A,B"}
_FLAGS: Flags = {
    "--columns": NAMES | {"help": "Use only these columns."},
    "--exclude": NAMES | {"help": "Leave out these columns."},
    "--types": {
        "multiple": True,
        "callback": _types,
        "metavar": "[NAME=]TYPE",
        "help": "continuous or categorical, for one column or for all. Inferred otherwise.",
    },
    "--header/--no-header": {"default": None, "help": "Whether the first row names the columns."},
    "--missing": {
        "type": click.Choice(["complete", "testwise"]),
        "help": "Keep only complete rows, or for each test the rows that it can use.",
    },
    "--transform": {"type": click.Choice(["log"]), "help": "Transform the continuous columns first."},
    "--log": {"is_flag": True, "help": "Short for --transform log."},
    "--sample-size": {"type": int, "metavar": "N", "help": "The input is a covariance matrix of N rows."},
    "--environment": {"metavar": "COLUMN", "help": "The column that names each row's condition."},
    "--targets": {
        "metavar": "FILE|COLUMN|unknown",
        "help": "What was intervened on: a file of conditions and targets, or a column of targets.",
    },
    "--intervention": {
        "type": click.Choice(["hard", "soft"]),
        "help": "hard (the default) cuts a target off from its causes; soft changes its mechanism.",
    },
}


def table_options(command: Command) -> Command:
    """Add the flags, and pass those that the user gave as one keyword, `table`, ready for `**table`."""

    @flag_group("table", _FLAGS)
    @wraps(command)
    def with_table(table: dict[str, Any], **options: Any) -> Any:
        if table.pop("log", False):
            table["transform"] = "log"
        return command(table=table, **options)

    return with_table
