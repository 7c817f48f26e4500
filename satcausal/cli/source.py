"""For commands that work on any exact result: the flags of every method, and the method that they pick."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from satcausal.cli.commands.learn import score_options
from satcausal.cli.facts_options import facts_options
from satcausal.cli.options import Command, input_data, solver_options
from satcausal.cli.table_options import table_options
from satcausal.errors import InputError

if TYPE_CHECKING:
    from satcausal.budget import Budget
    from satcausal.problem import Problem
    from satcausal.results.exact import ExactResult

NO_TIME = 0.001


@dataclass(frozen=True)
class ResultSource:
    method: str | None
    facts: dict[str, Any]
    scoring: dict[str, Any]
    solver: dict[str, Any]
    table: dict[str, Any]

    def _scores(self, name: str) -> bool:
        """Whether the input and the flags call for `learn` rather than `discover`."""
        from satcausal.methods.learn import is_score_file

        scores = self.method == "learn" if self.method else bool(self.scoring) or is_score_file(name)
        for option in self.facts if scores else self.scoring:
            flag = "--" + option.replace("_", "-")
            raise InputError(f"{flag} does not apply to {'learn' if scores else 'discover'}. Leave it out.")
        return scores

    def solve(self, name: str) -> "ExactResult":
        import satcausal

        method = satcausal.learn if self._scores(name) else satcausal.discover
        return method(input_data(name), **self.facts, **self.scoring, **self.solver, **self.table)

    def problem(self, name: str, budget: "Budget") -> tuple["Problem", Mapping[str, str]]:
        """The problem that `solve` would solve, and the table's column types."""
        from satcausal.methods.discover import facts_problem
        from satcausal.methods.learn import families_problem

        options = self.facts | self.scoring | self.table | {"knowledge": self.solver.get("knowledge")}
        if self._scores(name):
            return families_problem(input_data(name), **options)
        return facts_problem(input_data(name), budget, **options)

    def time_left(self, result: "ExactResult") -> float | None:
        """The time limit covers the whole command. A solve that was cut short ends it."""
        if result.status != "optimal":
            return NO_TIME
        return None if result.time_limit is None else max(result.time_limit - result.seconds, NO_TIME)


def result_source(command: Command) -> Command:
    """Add the flags, and pass them as one `ResultSource` named `source`."""

    @click.option(
        "--method",
        type=click.Choice(["discover", "learn"], case_sensitive=False),
        help="By default learn for a .jkl file or with a score's flags, and otherwise discover.",
    )
    @facts_options
    @score_options
    @solver_options
    @table_options
    @wraps(command)
    def with_source(**options: Any) -> Any:
        source = ResultSource(
            *(options.pop(name) for name in ("method", "facts", "scoring", "solver", "table"))
        )
        return command(source=source, **options)

    return with_source
