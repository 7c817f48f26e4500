"""What the commands of the classical methods share: each passes its flags to the function of its name."""

from typing import Any

import click

import satcausal
from satcausal.cli.facts_options import set_size
from satcausal.cli.options import KNOWLEDGE_FLAG, flag_group, input_data, output_options, show
from satcausal.cli.table_options import table_options

TEST_FLAGS: dict[str, dict[str, Any]] = {
    "--test": {"default": "auto", "help": "The independence test. auto follows the column types."},
    "--alpha": {"default": 0.05, "help": "The tests' level."},
    "--max-conditioning": {
        "default": "auto",
        "callback": set_size,
        "metavar": "SIZE|all|auto",
        "help": "The largest conditioning set.",
    },
}
INPUT_HELP = 'INPUT is a table, several tables from different experiments, or the word "example".'


def method_command(name: str, summary: str, flags: dict[str, dict[str, Any]], *groups: Any) -> click.Command:
    """The command for `satcausal.<name>`. `groups` are further decorators made by `flag_group`."""

    def run(data: tuple[str, ...], output: dict[str, Any], **grouped: dict[str, Any]) -> None:
        options = {option: value for group in grouped.values() for option, value in group.items()}
        show(getattr(satcausal, name)(input_data(*data), **options), **output)

    command: Any = run
    for add_flags in (output_options, table_options, *groups, flag_group("own", flags | KNOWLEDGE_FLAG)):
        command = add_flags(command)
    command = click.argument("data", metavar="INPUT", nargs=-1, required=True)(command)
    return click.command(name, help=f"{summary}\n\n{INPUT_HELP}")(command)
