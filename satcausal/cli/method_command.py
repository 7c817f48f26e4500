"""Build a command that passes its flags to the function of the same name, and shows the result."""

from typing import Any

import click

import satcausal
from satcausal.cli.options import (
    CLASSICAL_FLAGS,
    Flags,
    flag_group,
    input_argument,
    input_data,
    output_options,
    show,
    solver_options,
)
from satcausal.cli.table_options import table_options

ANY_TABLES = 'a table, several tables from different experiments, or the word "example"'
BOOTSTRAP_FLAG: Flags = {
    "--bootstrap": {"type": int, "metavar": "N", "help": "Show how often each edge recurs in N resamples."}
}
NO_BOOTSTRAP = ("ida", "icp", "marginal_changes")  # their findings are not edges


def method_command(
    name: str, summary: str, flags: Flags, *groups: Any, exact: bool = False, takes: str = ANY_TABLES
) -> click.Command:
    """The command for `satcausal.<name>`. `groups` add more flags, and `takes` describes its INPUT."""

    def run(data: tuple[str, ...], output: dict[str, Any], **grouped: dict[str, Any]) -> None:
        options = {option: value for group in grouped.values() for option, value in group.items()}
        if (replicates := options.pop("bootstrap", None)) is None:
            result = getattr(satcausal, name)(input_data(*data), **options)
        else:
            result = satcausal.edge_frequencies(input_data(*data), name, replicates=replicates, **options)
        show(result, **output)

    known = solver_options if exact else flag_group("known", CLASSICAL_FLAGS)
    if not exact and name not in NO_BOOTSTRAP:
        flags = flags | BOOTSTRAP_FLAG
    command: Any = run
    for add in (output_options, table_options, *groups, known, flag_group("own", flags), input_argument):
        command = add(command)
    return click.command(name, help=f"{summary}\n\nINPUT is {takes}.")(command)
