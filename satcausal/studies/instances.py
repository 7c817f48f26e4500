"""Generated problems of any size, for testing and comparing solvers."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from satcausal.budget import Budget
from satcausal.engines.table import engine_for
from satcausal.errors import InputError, require_amount, require_count, require_known
from satcausal.evidence.listed import ListedFamilies
from satcausal.formats.text import PathLike, atomic_writer, open_text
from satcausal.methods.discover import facts_problem
from satcausal.methods.exact import solve_exactly
from satcausal.methods.export import FACT_FORMATS, FAMILY_FORMATS, SUFFIXES, Form, write_instance
from satcausal.methods.learn import families_problem
from satcausal.problem import MODELS, Problem
from satcausal.studies.linear import LinearModel, random_graph

KINDS = (*MODELS, "scores")  # facts under each class of graphs, or local scores
# The number of tests or families grows exponentially, and these limits keep an instance's file manageable.
ALL_TESTS = 12  # variables. With more, a conditioning set has at most two.
MAX_PARENTS = 3
MOST_VARIABLES = {"scores": 500} | dict.fromkeys(MODELS, 60)
INDEX = "index.tsv"
COLUMNS = ("file", "kind", "variables", "size", "status", "objective", "bound", "solver_value")


class Recipe(NamedTuple):
    """Linear Gaussian data from a random graph whose nodes have `degree` neighbours on average."""

    kind: str
    variables: int
    seed: int = 0
    rows: int = 500
    degree: float = 2.0

    @property
    def name(self) -> str:
        return f"{self.kind}-n{self.variables:02}-d{self.degree:g}-r{self.rows}-s{self.seed}"

    def check(self) -> None:
        require_known("kind", self.kind, KINDS)
        for option, least in (("variables", 2), ("seed", 0), ("rows", self.variables + 5)):
            require_count(option, getattr(self, option), least)
        if self.variables > MOST_VARIABLES[self.kind]:
            raise InputError(f"Instances of this kind have at most {MOST_VARIABLES[self.kind]} variables.")
        require_amount("degree", self.degree)

    def problem(self) -> Problem:
        """Weights and scores are rounded to thousandths, so that last digits do not vary by machine."""
        self.check()
        rng = np.random.default_rng([self.seed, self.variables, KINDS.index(self.kind)])
        confounding = 0.5 if self.kind in ("latent", "cyclic") else 0.0
        cyclic = self.kind == "cyclic"
        truth = random_graph(self.variables, rng, degree=self.degree, confounding=confounding, cyclic=cyclic)
        data = LinearModel(truth, rng).sample(self.rows, rng)
        if self.kind == "scores":
            source = families_problem(data, score="bic", max_parents=MAX_PARENTS)[0].evidence
            families = source.families(Budget())
            return Problem(ListedFamilies(source.variables, replace(families, score=families.score.round(3))))
        largest = None if self.variables <= ALL_TESTS else 2
        facts = facts_problem(data, Budget(), max_conditioning=largest)[0].evidence
        return Problem(
            replace(facts, weight=np.rint(1000 * facts.weight), in_nats=False, threshold=0.0, notes=()),
            self.kind,
        )


COLLECTION = (
    Recipe("dag", 4),
    Recipe("dag", 6),
    Recipe("cyclic", 4),
    Recipe("cyclic", 6),
    *(Recipe("latent", size) for size in (4, 5, 6, 7, 8)),
    Recipe("scores", 6),
    Recipe("scores", 10, degree=3),
    Recipe("scores", 20, degree=3),
    Recipe("scores", 30, degree=3),
    Recipe("scores", 40, degree=3),
)


def _format(recipe: Recipe, format: str | None) -> str:
    recipe.check()
    scored = recipe.kind == "scores"
    format = format or ("jkl" if scored else "facts")
    require_known(f"format for {recipe.kind}", format, FAMILY_FORMATS if scored else FACT_FORMATS)
    return format


def _written(recipe: Recipe, folder: Path, format: str, time_limit: float | None) -> dict[str, object]:
    """Write and solve one instance, and return its row of the index."""
    suffix = next(suffix for suffix, name in SUFFIXES.items() if name in format)
    problem = recipe.problem()
    origin = (
        f"{recipe.rows} rows of linear Gaussian data from a random graph of mean degree {recipe.degree:g}, "
        f"with seed {recipe.seed}"
    )
    exported = write_instance(problem, folder / (recipe.name + suffix), Form(format, origin=origin), Budget())
    result = solve_exactly("instances", engine_for(problem), Budget(time_limit), {})
    evidence = problem.evidence
    size = len(evidence.listed if isinstance(evidence, ListedFamilies) else evidence)
    values = [result.objective, result.bound, None]
    if result.objective is not None and result.status == "optimal":
        values[2] = (exported.sign * result.objective - exported.offset) * exported.scale
    numbers = ["" if value is None else f"{value:.3f}".removesuffix(".000") for value in values]
    cells = [exported.path.name, recipe.kind, recipe.variables, size, str(result.status), *numbers]
    return dict(zip(COLUMNS, cells, strict=True))


def write_instances(
    folder: PathLike,
    recipes: Iterable[Recipe] = COLLECTION,
    *,
    format: str | None = None,
    time_limit: float | None = 60,
) -> Iterator[dict[str, object]]:
    """Write and solve each instance in turn, and yield the row that it adds to the folder's index.tsv."""
    planned, target = [(recipe, _format(recipe, format)) for recipe in recipes], Path(folder).expanduser()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(folder)!r}: {error.strerror}.") from None
    rows = _index(target / INDEX)
    for recipe, chosen in planned:
        row = _written(recipe, target, chosen, time_limit)
        rows[row["file"]] = row
        with atomic_writer(target / INDEX) as stream:
            writer = csv.DictWriter(
                stream, COLUMNS, delimiter="\t", lineterminator="\n", extrasaction="ignore"
            )
            writer.writeheader()
            writer.writerows(rows.values())
        yield row


def _index(path: Path) -> dict[object, dict[str, object]]:
    """The rows of earlier runs."""
    if not path.exists():
        return {}
    with open_text(path) as stream:
        reader = csv.DictReader(stream, delimiter="\t")
        if tuple(reader.fieldnames or ()) != COLUMNS:
            raise InputError(f"{str(path)!r} is not an index of instances. Choose another folder.")
        return {row["file"]: dict(row) for row in reader}
