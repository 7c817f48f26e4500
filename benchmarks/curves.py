"""The default model on curved tables: its speed beside R's CAM and beside straight lines, and its errors."""

import re
import subprocess
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import harness
import numpy as np
import pandas as pd

import satcausal as sc
from satcausal.evidence.scores.catalogue import table_scores

KINDS = ("saturating", "peaked", "smooth", "interactions", "heteroscedastic", "slight-curves", "mixed-curves")
CAM = """
suppressMessages(library(CAM))
data <- as.matrix(read.csv(commandArgs(TRUE)[1]))
cat(system.time(CAM(data, scoreName = "SEMGAM", pruning = TRUE))[["elapsed"]])
"""


def class_errors(truth: sc.Graph, result: sc.ExactResult) -> int:
    return sc.distance(sc.cpdag(truth), sc.cpdag(result.graph)).shd


def warm_up() -> None:
    for kind in "mixed-curves", "linear", "cohort":
        sc.learn(sc.simulate(kind, variables=15, rows=300, seed=1).data, time_limit=2)


def cam(options) -> None:
    """Both sides run on one core, from a table in memory to a pruned graph."""
    harness.use_one_core(options.core)
    harness.header("10 variables, 1,000 rows", "Ours (s)", "CAM (s)", "Times faster")
    ratios = []
    for kind in KINDS[:-1]:  # CAM takes no discrete columns
        data = sc.simulate(kind, variables=10, degree=3, rows=1000, seed=options.seed).data
        ours = harness.timed(partial(sc.learn, data))[1]
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(file := Path(folder, "data.csv"), index=False)
            command = [options.rscript, "-e", CAM, file]
            theirs = float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
        ratios.append(theirs / ours)
        harness.row(kind, ours, theirs, ratios[-1])
    harness.mean_ratio("Against CAM", ratios)


def proofs(options) -> None:
    sizes = 1000, 5000
    harness.header("12 variables", *(f"{rows:,} rows (s)" for rows in sizes))
    for kind in KINDS:
        cells = []
        for rows in sizes:
            data = sc.simulate(kind, variables=12, degree=3, rows=rows, seed=options.seed).data
            result = sc.learn(data, time_limit=options.cap)
            cells.append(result.seconds if result.status == "optimal" else "not proved")
        harness.row(kind, *cells)


def wide(options) -> None:
    harness.header(
        "100 variables, 2,000 rows", "True edges", "Class errors", "Seconds", "With straight lines"
    )
    for kind in KINDS:
        data, truth = sc.simulate(kind, variables=100, degree=3, rows=2000, seed=options.seed)
        result, straight = (sc.learn(data, time_limit=options.cap, straight=each) for each in (False, True))
        errors = class_errors(truth, result), class_errors(truth, straight)
        harness.row(kind, len(truth.edges), errors[0], result.seconds, errors[1])


def lines(options) -> None:
    """What it costs a table with no curves to be screened for them."""
    harness.header("Kind", "Variables", "Rows", "Default (s)", "With straight lines (s)")
    shapes = [(5, 200), (10, 1000), (10, 100_000), (20, 5000), (20, 100_000), (100, 2000)]
    cases = [("linear", *shape) for shape in shapes]
    for kind, variables, rows in cases + [(kind, 10, 3000) for kind in ("skewed", "cohort", "heavy-tailed")]:
        data = sc.simulate(kind, variables=variables, degree=3, rows=rows, seed=options.seed).data
        seconds = [harness.timed(partial(sc.learn, data, straight=each))[1] for each in (False, True)]
        harness.row(kind, variables, rows, *seconds)


def tall(options) -> None:
    """Run this part by itself, since the peak is the whole process's."""
    harness.header("100,000 × 20 with missing values", "To evidence (s)", "Peak (MB)")
    for kind in "cohort", "mixed-curves":
        data = sc.simulate(kind, variables=20, degree=3, rows=100_000, gaps=0.08, seed=options.seed).data
        harness.row(
            kind, harness.timed(lambda data=data: table_scores(sc.load_table(data)))[1], harness.peak_mb()
        )


def hidden(options) -> None:
    """Pairs whose marks in the best graph's PAG differ from the true ones."""
    harness.header("Variables", "Kind", "Errors", "With straight lines")
    for variables in options.sizes:
        total = np.zeros(2, int)
        for kind in KINDS:
            errors = np.zeros(2, int)
            for rows, seed in product((500, 5000), range(options.seed, options.seed + options.count)):
                shape = {"variables": variables, "degree": 2.5, "confounding": 0.5}
                data, truth = sc.simulate(kind, rows=rows, seed=seed, **shape)
                found = (sc.discover(data, time_limit=options.cap, straight=each) for each in (False, True))
                errors += [sc.distance(sc.pag(truth), sc.pag(each.graph)).shd for each in found]
            total += errors
            harness.row(variables, kind, *errors)
        harness.row(variables, "All", *total)


def cohorts(options) -> None:
    """The summaries' arrows between columns of different tiers, with no knowledge given."""
    harness.header("Cohort", "Forward", "Backward", "With straight lines: forward", "Backward")
    total = np.zeros(4, int)
    for file in sorted((options.shared / "data/cohorts").glob("*.csv.gz")):
        name = file.name.removesuffix(".csv.gz")
        tiers = re.findall(r"\[(.*?)\]", file.with_name(f"{name}.tiers.txt").read_text())
        tier = {each.strip(" '"): at for at, names in enumerate(tiers) for each in names.split(",")}
        data, counts = pd.read_csv(file).sample(frac=1, random_state=0, ignore_index=True), []
        for straight in False, True:
            edges = sc.learn(data, straight=straight).summary.edges
            steps = [tier[b] - tier[a] for a, b, kind in edges if kind == "-->" and {a, b} <= tier.keys()]
            counts += [sum(step > 0 for step in steps), sum(step < 0 for step in steps)]
        total += counts
        harness.row(name, *counts)
    harness.row("All", *total)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cam, proofs, wide, lines, tall, hidden, cohorts)}
    parser = harness.options(__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--rscript", default="Rscript", help="of an R that has the package CAM")
    parser.add_argument("--seed", type=int, default=9100)
    parser.add_argument("--count", type=int, default=2, help="seeds of each kind and size, for hidden")
    parser.add_argument("--sizes", type=int, nargs="+", default=[7, 14], help="variables, for hidden")
    arguments = parser.parse_args()
    warm_up()
    for part in arguments.parts:
        parts[part](arguments)
