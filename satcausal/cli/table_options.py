"""The flags that say how to read a table, shared by every command that takes one."""

import csv
from collections.abc import Callable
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


def _one_or_by_column(items: list[str] | None, noun: str, parse: Callable[[str], Any]) -> Any:
    """One value for all columns, or a dict from items of the form NAME=VALUE."""
    if items is None:
        return None
    if all("=" in item for item in items):
        return dict(map(parse, items))
    if len(items) > 1:
        raise click.BadParameter(f"give one {noun} for all columns, or NAME={noun.upper()} for each.")
    return items[0]


def _types(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    return _one_or_by_column(split_names(context, option, values), "type", _declaration)


def _declaration(item: str) -> tuple[str, str | list[str]]:
    """Parse NAME=TYPE or NAME=LOWEST:...:HIGHEST. A level may itself contain =, as in >=65."""
    name, levels = item.split("=", 1)
    if ":" not in levels:
        name, kind = item.rsplit("=", 1)
        return name, kind
    return name, [level.strip() for level in levels.split(":")]


def _scales(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    return _one_or_by_column(split_names(context, option, values), "scale", lambda item: item.rsplit("=", 1))


def _missing_values(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    items = split_names(context, option, values)
    if items is None or not any("=" in item for item in items):
        return items
    if not all("=" in item for item in items):
        raise click.BadParameter("give codes for all columns, or NAME=CODE for each code.")
    by_column: dict[str, list[str]] = {}
    for name, code in (item.rsplit("=", 1) for item in items):
        by_column.setdefault(name, []).append(code)
    return by_column


NAMES = {"multiple": True, "callback": split_names, "metavar": "A,B"}
_FLAGS: Flags = {
    "--columns": NAMES | {"help": "Use only these columns."},
    "--exclude": NAMES | {"help": "Leave out these columns."},
    "--types": {
        "multiple": True,
        "callback": _types,
        "metavar": "[NAME=]TYPE",
        "help": "continuous, categorical or ordinal, for one column or for all. By default types are "
        "inferred. NAME=low:mid:high lists the levels of an ordinal column.",
    },
    "--header/--no-header": {"default": None, "help": "Whether the first row names the columns."},
    "--encoding": {"metavar": "NAME", "help": "The file's text encoding if it is not UTF-8, such as cp1252."},
    "--missing": {
        "type": click.Choice(["complete", "testwise"]),
        "help": "complete drops every row that has a missing value. testwise drops a row only from the tests "
        "that need the missing value.",
    },
    "--missing-values": {
        "multiple": True,
        "callback": _missing_values,
        "metavar": "[NAME=]CODE",
        "help": "Numbers or text that stand for a missing value, in one column or in all.",
    },
    "--frequency": {"metavar": "COLUMN", "help": "The column that says how many samples a row stands for."},
    "--subject": {"metavar": "COLUMN", "help": "The column that identifies subjects in repeated measures."},
    "--lags": {
        "type": int,
        "metavar": "N",
        "help": "The rows are in time order: add the last N values of each column. 0 ignores row order.",
    },
    "--trends": {
        "type": click.Choice(["keep"]),
        "help": "With --lags, do not remove trends, seasonality or shocks that all subjects share.",
    },
    "--transform": {"type": click.Choice(["log"]), "help": "Transform the continuous columns first."},
    "--log": {"is_flag": True, "help": "Short for --transform log."},
    "--straight": {"is_flag": True, "help": "Fit straight lines only, which is faster."},
    "--scales": {
        "multiple": True,
        "callback": _scales,
        "metavar": "[NAME=]SCALE",
        "help": "recorded, log or ranks, for one continuous column or for all. By default the data decide.",
    },
    "--outliers": {"type": click.Choice(["keep"]), "help": "Keep rows that are outliers in several columns."},
    "--ordinal": {
        "type": click.Choice(["polychoric", "recorded"]),
        "help": "Model ordinal and binary columns as thresholded normal variables, or use them as recorded.",
    },
    "--categories": {
        "type": click.Choice(["counts", "regression"]),
        "help": "Model a categorical table by full contingency tables, or by regression.",
    },
    "--shifts": {"type": click.Choice(["keep"]), "help": "Do not centre batch shifts between environments."},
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
