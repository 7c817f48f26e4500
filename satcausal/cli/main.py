"""The `satcausal` command: gathers the commands, and turns bad input into one message."""

import importlib
import io
import math
import os
import pkgutil
import sys
import warnings
from typing import Any

import click

from satcausal.cli import commands
from satcausal.errors import InputError, SolverError
from satcausal.memory import address_space, within_memory


class _BadInput(click.ClickException):
    exit_code = 2


class _Group(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        # Redirected output has the locale's encoding, such as cp1252, which cannot hold every name.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        if address_space() < math.inf:  # Arrow's own allocator would reserve a gigabyte of it
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        return super().main(*args, **options)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, cmd_name.replace("_", "-"))  # as the Python functions are spelt

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(), within_memory("this command"):
                warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error
        except (SolverError, TimeoutError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="satcausal")
def main() -> None:
    """Exact causal discovery: the provably best causal graph, and the evidence for each claim."""


for _module in pkgutil.iter_modules(commands.__path__):
    for _value in vars(importlib.import_module(f"{commands.__name__}.{_module.name}")).values():
        if isinstance(_value, click.Command):
            main.add_command(_value, str(_value.name).replace("_", "-"))
