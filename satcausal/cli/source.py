"""For commands that work on any exact result: the flags of every method, and the method that they pick."""

from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from satcausal.cli.facts_options import facts_options
from satcausal.cli.options import Command, input_data, solver_options
from satcausal.cli.table_options import table_options

if TYPE_CHECKING:
    from satcausal.results.exact import ExactResult

NO_TIME = 0.001


@dataclass(frozen=True)
class ResultSource:
    facts: dict[str, Any]
    solver: dict[str, Any]
    table: dict[str, Any]

    def solve(self, name: str) -> "ExactResult":
        from satcausal.methods.discover import discover

        return discover(input_data(name), **self.facts, **self.solver, **self.table)

    def time_left(self, result: "ExactResult") -> float | None:
        """The time limit covers the whole command. A solve that was cut short ends it."""
        if result.status != "optimal":
            return NO_TIME
        return None if result.time_limit is None else max(result.time_limit - result.seconds, NO_TIME)


def result_source(command: Command) -> Command:
    """Add the flags, and pass them as one `ResultSource` named `source`."""

    @facts_options
    @solver_options
    @table_options
    @wraps(command)
    def with_source(
        facts: dict[str, Any], solver: dict[str, Any], table: dict[str, Any], **options: Any
    ) -> Any:
        return command(source=ResultSource(facts, solver, table), **options)

    return with_source
