"""The flags that the exact methods share, and how any command shows its result."""

import json
import math
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from satcausal.results.result import Result

Command = Callable[..., Any]
EXAMPLE = "example"  # as INPUT, the table that ships with the package


def flag_group(keyword: str, flags: dict[str, dict[str, Any]]) -> Callable[[Command], Command]:
    """A decorator that adds flags, and passes those that the user gave as one dict named `keyword`."""
    names = [flag.partition("/")[0].removeprefix("--").replace("-", "_") for flag in flags]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def grouped(**options: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            values = {name: options.pop(name) for name in names}
            given = {
                name: value for name, value in values.items() if source(name) is not ParameterSource.DEFAULT
            }
            return command(**{keyword: given}, **options)

        decorated: Command = grouped
        for (flag, settings), name in reversed(list(zip(flags.items(), names, strict=True))):
            decorated = click.option(flag, name, **settings)(decorated)
        return decorated

    return decorate


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> float | None:
    try:
        return None if text.lower() == "none" or float(text) == math.inf else float(text)
    except ValueError:
        raise click.BadParameter("give a number of seconds, or none.") from None


def _knowledge(_context: click.Context, _option: click.Parameter, items: tuple[str, ...]) -> Any:
    return items[0] if len(items) == 1 else list(items)


KNOWLEDGE_FLAG = {
    "--knowledge": {
        "multiple": True,
        "callback": _knowledge,
        "metavar": "FILE|STATEMENT",
        "help": "What you already know, such as 'not ancestor(B, A)'. Repeat the flag for more.",
    }
}
# The keywords of every exact method, ready for `**solver`.
solver_options = flag_group(
    "solver",
    KNOWLEDGE_FLAG
    | {
        "--engine": {"default": "auto", "help": "The solver; the docs list them."},
        "--time-limit": {
            "default": "60",
            "callback": _seconds,
            "metavar": "SECONDS|none",
            "help": "Then the best answer so far is given. Ctrl-C does the same.",
        },
        "--seed": {
            "type": int,
            "default": 0,
            "help": "For the local search. It cannot change a proven optimum.",
        },
        "--progress/--no-progress": {"default": None, "help": "Shown by default on a terminal."},
    },
)
JSON_FLAG = {"--json": {"is_flag": True, "help": "Print JSON and nothing else."}}
# Ready for `show(result, **output)`.
output_options = flag_group("output", JSON_FLAG)


def input_data(*names: str) -> Any:
    """What the INPUT arguments stand for: a path, a list of paths, or the example table."""
    if names != (EXAMPLE,):
        return names[0] if len(names) == 1 else list(names)
    from satcausal.studies.example import example

    return example()


def print_json(content: Any) -> None:
    click.echo(json.dumps(content, indent=2, allow_nan=False))


def show(result: "Result", *, json: bool = False) -> None:
    if json:
        print_json(result.to_dict())
    else:
        click.echo(result)
