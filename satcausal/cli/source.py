"""For commands that work on any exact result: the flags of every method, and the method that they pick."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from satcausal.cli.facts_options import facts_options
from satcausal.cli.options import Command, input_data, solver_options
from satcausal.cli.score_options import score_options
from satcausal.cli.suppes_options import suppes_options, with_suppes
from satcausal.cli.table_options import table_options
from satcausal.errors import InputError

if TYPE_CHECKING:
    from satcausal.budget import Budget, Limit
    from satcausal.problem import Problem
    from satcausal.results.exact import ExactResult

NO_TIME = 0.001  # seconds. It stands for zero, since a time limit must be positive.


@dataclass
class ResultSource:
    """The flags that the user gave, by group. It solves the input with them, or loads a saved result."""

    method: str | None
    facts: dict[str, Any]
    scoring: dict[str, Any]
    solver: dict[str, Any]
    suppes: dict[str, Any]
    table: dict[str, Any]
    _solving_seconds: float = 0.0

    @property
    def time_limit(self) -> "Limit":
        limit: Limit = self.solver.get("time_limit", "auto")
        return limit

    def options(self, name: str) -> dict[str, Any]:
        solver = with_suppes(input_data(name), self.solver, self.suppes, self.table)
        return self.facts | self.scoring | solver | self.table

    def method_for(self, name: str) -> str:
        """The method that the input and the flags call for."""
        from satcausal.methods.learn import is_score_file

        method = self.method or ("learn" if self.scoring or is_score_file(name) else "discover")
        for option in self.scoring if method == "discover" else self.facts:
            raise InputError(f"--{option.replace('_', '-')} does not apply to {method}. Leave it out.")
        return method

    def _saved(self, name: str) -> "ExactResult | None":
        """The result in this file, or None if the file is not a saved result."""
        if not name.lower().endswith(".json"):
            return None
        from satcausal.methods.load import load
        from satcausal.results.exact import ExactResult
        from satcausal.storage.reading import is_saved_result

        if not is_saved_result(name):
            return None
        for option in {*self.facts, *self.scoring, *self.solver, *self.suppes, *self.table} - {
            "time_limit",
            "progress",
        }:
            raise InputError(
                f"--{option.replace('_', '-')} cannot change a saved result. Start from the data."
            )
        result = load(name, progress=self.solver.get("progress"))
        if not isinstance(result, ExactResult):
            raise InputError(f"{name!r} holds no evidence to query: only exact methods save their evidence.")
        return result

    def solve(self, name: str, statements: Sequence[str] = (), *, discover_share: float = 1) -> "ExactResult":
        """Load or compute the result.

        `statements` will be asked later, and are checked now so that a typo does not cost a long solve.
        `discover` gets only `discover_share` of the time limit.
        """
        import satcausal

        if saved := self._saved(name):
            return saved
        method, data, options = self.method_for(name), input_data(name), self.options(name)
        if statements and method != "sbcn":
            data, options = self._read(method, data, options)
            _require_names(statements, data)
        if method == "discover" and isinstance(self.time_limit, float):
            options["time_limit"] = self.time_limit * discover_share
        result = getattr(satcausal, method)(data, **options)
        self._solving_seconds = result.seconds
        return result

    def _read(self, method: str, data: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Read the input as the method would. Return it with the options that reading did not use."""
        from satcausal.formats.facts_file import read_facts
        from satcausal.formats.jkl import read_jkl
        from satcausal.methods.discover import is_facts
        from satcausal.methods.learn import is_score_file

        if method == "learn" and is_score_file(data):
            return read_jkl(data), options
        if method == "discover" and is_facts(data):
            return read_facts(data), options
        from satcausal.formats.tables.loading import load_table

        return load_table(data, **self.table), {k: v for k, v in options.items() if k not in self.table}

    def problem(self, name: str, budget: "Budget") -> "Problem":
        """The problem that `solve` would solve."""
        from satcausal.methods.discover import discover_problem
        from satcausal.methods.learn import families_problem

        if saved := self._saved(name):
            return saved.problem
        solving = self.solver.keys() - {"knowledge"}
        options = {key: value for key, value in self.options(name).items() if key not in solving}
        if self.method_for(name) == "sbcn":
            from satcausal.methods.sbcn import progression_problem

            return progression_problem(name, seed=self.solver.get("seed", 0), **options)
        if self.method_for(name) == "learn":
            return families_problem(input_data(name), **options)[0]
        return discover_problem(input_data(name), budget, **options)

    def time_left(self, result: "ExactResult") -> "Limit":
        """The seconds that remain of the command's time limit. Ctrl-C uses them all up."""
        limit = self.time_limit
        if result.interrupted:
            return NO_TIME
        return limit if limit is None or limit == "auto" else max(limit - self._solving_seconds, NO_TIME)


def _require_names(statements: Sequence[str], data: Any) -> None:
    """Refuse unknown names. An environment's node, such as I_drug, is added and checked later."""
    from satcausal.data.table import Table
    from satcausal.knowledge.parser import as_formula

    for statement in statements:
        if not (isinstance(data, Table) and data.environments and "I_" in statement):
            as_formula(statement, data.names if isinstance(data, Table) else data.variables)


def result_source(command: Command) -> Command:
    """Add the flags, and pass them as one `ResultSource` named `source`."""

    @click.option(
        "--method",
        type=click.Choice(["discover", "learn", "sbcn"], case_sensitive=False),
        help="The method to run. The default is learn for a .jkl file or with a score's flags, and otherwise "
        "discover.",
    )
    @facts_options
    @score_options
    @solver_options
    @suppes_options
    @table_options
    @wraps(command)
    def with_source(**options: Any) -> Any:
        source = ResultSource(
            *(options.pop(name) for name in ("method", "facts", "scoring", "solver", "suppes", "table"))
        )
        return command(source=source, **options)

    return with_source
