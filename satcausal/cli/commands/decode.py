"""`satcausal decode`."""

from typing import Any

import click

from satcausal.cli.options import SOLVER_FLAGS, flag_group, output_options, show

proof_options = flag_group(
    "proof", {flag: SOLVER_FLAGS[flag] for flag in ("--engine", "--time-limit", "--progress/--no-progress")}
)


@click.command()
@click.argument("instance")
@click.argument("solution")
@proof_options
@output_options
def decode(instance: str, solution: str, proof: dict[str, Any], output: dict[str, Any]) -> None:
    """Check an outside solver's SOLUTION to an exported INSTANCE, and show it as a result.

    The engine and the time limit are for proving, independently of that solver, that the graph is optimal.
    """
    from satcausal.methods import decode as method

    show(method.decode(instance, solution, **proof), **output)
