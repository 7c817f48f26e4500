"""The flags that say how to read a table, shared by every command that takes one."""

import csv
from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def _split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    """Comma-separated items, from a flag that may repeat. An item that holds a comma is double-quoted."""
    try:
        return [item for row in csv.reader(values, skipinitialspace=True) for item in row if item] or None
    except csv.Error:
        raise click.BadParameter("give the names on one line, separated by commas.") from None


def _types(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    items = _split(context, option, values)
    if items is None:
        return None
    if all("=" in item for item in items):
        return dict(item.rsplit("=", 1) for item in items)
    if len(items) > 1:
        raise click.BadParameter("give one type for all columns, or NAME=TYPE for each.")
    return items[0]


_FLAGS: dict[str, dict[str, Any]] = {
    "--columns": {"multiple": True, "callback": _split, "metavar": "A,B", "help": "Use only these columns."},
    "--exclude": {"multiple": True, "callback": _split, "metavar": "A,B", "help": "Leave out these columns."},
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
_KEYWORDS = [flag.partition("/")[0].removeprefix("--").replace("-", "_") for flag in _FLAGS]


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass those that the user gave as one keyword, `table`, ready for `**table`."""

    @wraps(command)
    def with_table(*arguments: Any, log: bool, **options: Any) -> Any:
        given = {name: options.pop(name) for name in _KEYWORDS} | ({"transform": "log"} if log else {})
        table = {name: value for name, value in given.items() if value is not None}
        return command(*arguments, table=table, **options)

    decorated = click.option("--log", is_flag=True, help="Short for --transform log.")(with_table)
    for flag, settings in reversed(_FLAGS.items()):
        decorated = click.option(flag, **settings)(decorated)
    return decorated
