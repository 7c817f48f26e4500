"""Compile everything ahead, by solving a small problem of each kind.

numba compiles a kernel for the types that it is called with, so only real calls can say what to compile. The
examples of the public names supply a call of every method, and simulated tables reach the other engines.
"""

import doctest
import inspect
import io
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import Any

import satcausal as sc

Exercise = tuple[str, Callable[[], object]]
SECONDS = 1.0  # for a search that need only start; the clock stands still while numba compiles


def _example(name: str) -> None:
    scope: dict[str, Any] = {}
    for example in doctest.DocTestParser().get_examples(inspect.getdoc(getattr(sc, name)) or ""):
        if not example.exc_msg:
            exec(example.source, scope)


def _ask_saved(result: Any, statement: str) -> None:
    result.save("result.json")
    saved: Any = sc.load("result.json")
    saved.query(statement)


def _solve(method: str, table: dict[str, Any], **options: Any) -> None:
    """Run an exact method, and ask its result each kind of question."""
    table = {"rows": 300, "degree": 3} | table
    data = sc.simulate(**table).data
    result = getattr(sc, method)(data, time_limit=SECONDS, progress=False, **options)
    a, b = result.variables[:2]
    questions: list[Callable[[], object]] = [
        partial(str, result),
        lambda: str(result.query(f"ancestor({a}, {b}) or separated({a}, {b})")),
        result.ancestors,
        result.posterior,
        lambda: list(result.alternatives(2)),
        lambda: list(result.alternatives(2, classes=True)),
        partial(_ask_saved, result, f"edge({a}, {b})"),
    ]
    for ask in questions:
        with suppress(TimeoutError, sc.InputError):  # not every result can answer every question
            ask()


def _estimate(method: str, table: dict[str, Any], **options: Any) -> None:
    getattr(sc, method)(sc.simulate(**table).data, **options)


def _export(form: str, method: Callable[[str], object] | None = None, **options: Any) -> None:
    sc.export(sc.simulate(variables=4, rows=300).data, f"problem.{form}", **options)
    if method:
        method(f"problem.{form}")


def exercises() -> Iterator[Exercise]:
    for name in vars(sc)["__all__"]:
        yield name, partial(_example, name)
    for model in ("linear", "discrete", "cohort", "mixed-curves"):
        for size in (5, 18, 40):
            yield "learn", partial(_solve, "learn", {"model": model, "variables": size})
        for options in ({"score": "bic"}, {"engine": "cuts", "knowledge": "ancestor(X0, X1)"}):
            yield "learn", partial(_solve, "learn", {"model": model, "variables": 8}, **options)
        for evidence in ("tests", "auto"):
            yield "discover", partial(_solve, "discover", {"model": model, "variables": 5}, evidence=evidence)
        for method in ("pc", "fci", "ges", "hill_climbing", "mmhc"):
            yield method, partial(_estimate, method, {"model": model})
    for table in ({"variables": 5}, {"variables": 14}, {"model": "peaked", "variables": 5}):
        yield "discover", partial(_solve, "discover", table, evidence="likelihood")
    for score in ("bdeu", "k2"):
        wide = {"model": "discrete", "variables": 30, "rows": 3000}
        yield "learn", partial(_solve, "learn", wide, score=score, max_parents=3)
    yield "learn", partial(_solve, "learn", {"variables": 24, "degree": 8, "rows": 1000}, score="bic")
    yield "learn", partial(_solve, "learn", {"variables": 30, "degree": 1}, max_parents=2, engine="dp")
    yield "discover", partial(_solve, "discover", {"variables": 6, "confounding": 2}, max_district=3)
    yield "discover", lambda: sc.discover(sc.simulate(variables=4).graph, progress=False)
    yield "pc", partial(_estimate, "pc", {"model": "discrete", "levels": 12, "rows": 5000}, test="g2")
    yield "pc", partial(_estimate, "pc", {"model": "cohort"}, test="cg")
    for score in ("auto", "bic"):
        yield "sbcn", partial(_estimate, "sbcn", {"model": "and_multi"}, score=score, bootstrap=2)
    yield "export", partial(_export, "wcnf")
    yield "export", partial(_export, "lp")
    yield "export", partial(_export, "jkl", sc.learn)


def precompile(listed: Iterable[Exercise]) -> None:
    """Do the exercises in a folder of their own, and in silence."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        for _, exercise in listed:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                exercise()
