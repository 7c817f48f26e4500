"""The flags that the exact methods share, and how any command shows its result."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from satcausal.errors import InputError
from satcausal.formats.text import PAGES, PICTURES, output_suffix

if TYPE_CHECKING:
    from satcausal.budget import Limit
    from satcausal.results.effect import Effect
    from satcausal.results.result import Result

Command = Callable[..., Any]
Flags = dict[str, dict[str, Any]]  # the settings of `click.option`, by flag
EXAMPLE = "example"  # as INPUT, the table that ships with the package


def flag_group(keyword: str, flags: Flags) -> Callable[[Command], Command]:
    """A decorator that adds flags, and passes those that the user gave as one dict named `keyword`."""
    names = [flag.split()[-1].partition("/")[0].removeprefix("--").replace("-", "_") for flag in flags]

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
            decorated = click.option(*flag.split(), name, **settings)(decorated)
        return decorated

    return decorate


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> "Limit":
    if text.lower() == "auto":
        return "auto"
    try:
        return None if text.lower() == "none" or float(text) == math.inf else float(text)
    except ValueError:
        raise click.BadParameter("give a number of seconds, auto or none.") from None


def _knowledge(_context: click.Context, _option: click.Parameter, items: tuple[str, ...]) -> Any:
    return items[0] if len(items) == 1 else list(items)


KNOWLEDGE_FLAG = {
    "--knowledge": {
        "multiple": True,
        "callback": _knowledge,
        "metavar": "FILE|STATEMENT",
        "help": "Background knowledge, such as 'not ancestor(B, A)'. Repeat the flag to give more.",
    }
}
SOLVER_FLAGS: Flags = {
    "--engine": {"default": "auto", "help": "The solver to use. The manual lists them."},
    "--time-limit": {
        "default": "60",
        "callback": _seconds,
        "metavar": "SECONDS|auto|none",
        "help": "The best answer so far is given then, or on Ctrl-C. learn and discover default to auto, "
        "which also stops once the answer has settled.",
    },
    "--seed": {
        "type": int,
        "default": 0,
        "help": "The seed for local search, sampling and resampling. It cannot change a proven optimum.",
    },
    "--progress/--no-progress": {
        "default": None,
        "help": "Show progress. It is on by default in a terminal.",
    },
}
# The keywords of every exact method, ready for `**solver`.
solver_options = flag_group("solver", KNOWLEDGE_FLAG | SOLVER_FLAGS)
# The flags of the classical methods. Each method has its own default time limit.
CLASSICAL_FLAGS: Flags = KNOWLEDGE_FLAG | {
    "--time-limit": SOLVER_FLAGS["--time-limit"] | {"default": "none", "help": "Stop after this long."}
}
JSON_FLAG: Flags = {"--json": {"is_flag": True, "help": "Print JSON and nothing else."}}
json_flag = click.option("--json", "as_json", **JSON_FLAG["--json"])
input_argument = click.argument("data", metavar="INPUT", nargs=-1, required=True)
from_option = click.option(
    "--from", "source_format", metavar="FORMAT", help="The input's format, if its content does not show it."
)
GRAPH_FILES = (".dot", ".gv", ".graphml", ".gml", ".dagitty", ".txt", ".csv")


def _file_flag(*suffixes: str) -> dict[str, Any]:
    """Settings for an output flag, which refuse a wrong suffix before any work is done."""

    def check(_context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
        if path is not None:
            output_suffix(path, suffixes)
        return path

    return {"metavar": "FILE", "callback": check}


PICTURE_FILE = _file_flag(*PICTURES)
FILE_FLAGS = {
    "-o --output": _file_flag(".json", *GRAPH_FILES)
    | {"help": f"Save the result (.json), or write its summary graph ({', '.join(GRAPH_FILES)})."},
    "--plot": PICTURE_FILE | {"help": "Draw the graph as .png, .svg or .pdf."},
    "--report": _file_flag(*PAGES) | {"help": "Write a self-contained .html page."},
}


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _strings_in(each)


def _same_file(*paths: str) -> bool:
    first, second = map(os.path.expanduser, paths)  # as our readers and writers do
    return os.path.isfile(first) and os.path.isfile(second) and os.path.samefile(first, second)


def protect_inputs(**outputs: str | None) -> None:
    """Refuse to overwrite a file that the command reads. Each keyword names an output parameter."""
    inputs = [value for name, value in click.get_current_context().params.items() if name not in outputs]
    for path in filter(None, outputs.values()):
        if any(_same_file(text, path) for text in _strings_in(inputs)):
            raise InputError(f"{path!r} is an input, and would be overwritten. Give the output another name.")


def output_options(command: Command) -> Command:
    """Add the flags, and pass them as `output`, ready for `show(result, **output)`."""

    @flag_group("output", JSON_FLAG | FILE_FLAGS)
    @wraps(command)
    def checked(output: dict[str, Any], **options: Any) -> Any:
        protect_inputs(output=output.get("output"))
        return command(output=output, **options)

    return checked


def input_data(*names: str) -> Any:
    """What the INPUT arguments stand for: a path, a list of paths, or the example table."""
    if names != (EXAMPLE,):
        return names[0] if len(names) == 1 else list(names)
    from satcausal.studies.example import example

    return example()


def print_json(content: Any) -> None:
    click.echo(json.dumps(content, indent=2, allow_nan=False))


def show(result: "Result | Effect", *, json: bool = False, **files: str) -> None:
    """Write the files first, so that a closed pipe loses nothing. Print the result even if a file fails."""
    try:
        write_files(result, **files)
    finally:
        if json:
            print_json(result.to_dict())
        else:
            click.echo(result)


def write_files(
    result: Any, *, output: str | None = None, plot: str | None = None, report: str | None = None
) -> None:
    if output and output.lower().endswith(".json"):
        result.save(output)
    if plot:
        result.plot(plot)
    if report:
        result.report(report, command=["satcausal", *sys.argv[1:]])
    if output and output.lower().endswith(GRAPH_FILES):  # last, since a format may refuse a name
        _write_summary(result, output)


def _write_summary(result: "Result", path: str) -> None:
    from satcausal.records.record import require_graph
    from satcausal.storage.graph_files import write_graph

    require_graph(result, f"There is no graph to write to {path!r}")
    write_graph(result.summary, path)
    if left_out := len(result.summary.uncertain):
        click.echo(f"{path} lacks {left_out} uncertain links. A .json output keeps them.", err=True)
