"""`learn` with no limit on parents, beside FLOP and WINASOBS; dense proofs; and very wide tables.

Every graph is scored again by one BIC, outside the program that found it. `--quick` takes under two minutes.
"""

import itertools
import math
import re
import subprocess
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import harness
import numpy as np
import pandas as pd

import satcausal as sc
from satcausal.graphs.equivalence import Pattern
from satcausal.graphs.graph import ARROW, TAIL

PARTS = ("gaussian", "categorical", "proofs", "wide")
PENALTY = 2.0  # FLOP's default
STRONG = 0.3  # the correlation of a parent with its child, given the other parents
SAME_SCORE = 1e-4


def score_of(result: sc.ExactResult, directed: np.ndarray) -> float:
    return -result.problem.cost(sc.Graph.from_matrices(result.variables, directed))


def seconds_to(result: sc.ExactResult, score: float) -> float:
    """When the call first held a graph this good, counting from its start."""
    return next((step.seconds for step in result.history if step.best >= score - SAME_SCORE), math.inf)


def flop(data: pd.DataFrame, restarts: int) -> np.ndarray:
    import flopsearch

    return flopsearch.flop(data.to_numpy(), PENALTY, restarts=restarts)


def dag_of(found: np.ndarray) -> np.ndarray:
    """One DAG of the class that FLOP returns."""
    marks = np.where(found == 1, ARROW, np.where(found + found.T > 0, TAIL, 0)).astype(np.int8)
    return Pattern.from_marks(marks).extension().to_graph([str(at) for at in range(len(found))]).directed


def race(data: pd.DataFrame, cap: float) -> tuple[float, float]:
    """Each side's cheapest whole call that comes within a nat of the best score that either finds.

    Each side doubles its effort until a call takes `cap` seconds, or it has matched our default call's score.
    """
    learn = partial(sc.learn, data, score="bic", penalty=PENALTY)
    default = learn(time_limit=cap)
    ours, theirs = [(default.objective, default.seconds)], []
    for step in itertools.count():
        found, seconds = harness.timed(partial(flop, data, 2**step // 2), 0)
        theirs.append((score_of(default, dag_of(found)), seconds))
        if theirs[-1][0] >= default.objective - 1 or seconds > cap:
            break
    target = max(score for score, _ in ours + theirs) - 1
    for limit in itertools.takewhile(
        lambda limit: limit < cap, (0.005 * 2**step for step in itertools.count())
    ):
        result, seconds = harness.timed(partial(learn, time_limit=limit), 0)
        ours.append((result.objective, seconds))
        if result.objective >= target:
            break
    our_time, their_time = (
        min((seconds for score, seconds in calls if score >= target), default=math.inf)
        for calls in (ours, theirs)
    )
    return our_time, min(
        their_time, theirs[-1][1]
    )  # where FLOP falls short, its longest call is a lower bound


def gaussian(args: Namespace) -> None:
    harness.header("Variables", "Degree", "Ours (s)", "FLOP (s)", "Ratio")
    for size in args.sizes or ((50, 100) if args.quick else (50, 75, 100, 200)):
        ratios = []
        for degree, repeat in itertools.product((4, 8), range(args.count)):
            seed = args.seed + 1000 * repeat + size + degree
            data = sc.simulate(variables=size, degree=degree, rows=1000, seed=seed).data
            ours, theirs = race((data - data.mean()) / data.std(), args.cap)
            ratios.append(theirs / ours)
            harness.row(size, degree, ours, theirs, ratios[-1])
        harness.mean_ratio(f"{size} variables", ratios)


def winasobs(jar: Path, codes: pd.DataFrame, seconds: int) -> np.ndarray:
    """As r.blip's `blip.learn` runs it: up to six parents, and four fifths of the time for scoring."""
    with tempfile.TemporaryDirectory() as folder:
        data, scores, found = (Path(folder, name) for name in ("data.dat", "scores.jkl", "found.res"))
        head = f"{' '.join(codes.columns)}\n{' '.join(map(str, codes.max() + 1))}\n"
        data.write_text(head + codes.to_csv(sep=" ", header=False, index=False))
        scoring = ["scorer.is", "-d", data, "-n", 6, "-c", "bic", "-t", seconds * 4 // 5]
        for step in (scoring, ["solver.winasobs", "-r", found, "-t", seconds // 5]):
            command = ["java", "-jar", jar, *step, "-j", scores, "-b", 1]
            subprocess.run(list(map(str, command)), check=True, capture_output=True)
        directed = np.zeros((codes.shape[1],) * 2, bool)
        for child, parents in re.findall(r"^(\d+): \S+ +\(([\d,]+)\)", found.read_text(), re.MULTILINE):
            directed[list(map(int, parents.split(","))), int(child)] = True
    return directed


def categorical(args: Namespace) -> None:
    """We get a fifth of the time that WINASOBS is given. Scores are given less the true DAG's."""
    harness.header("Network", "Variables", "WINASOBS", "Its limit (s)", "Ours", "Ours reaches it (s)")
    cases = {"andes": {"model": args.shared / "data/bif/andes.bif"}}
    for size in args.sizes or (() if args.quick else (100, 400, 700)):
        cases[f"random {size}"] = {"model": "discrete", "variables": size, "degree": 3.5, "levels": 3}
    seconds = 15 if args.quick else int(args.cap)
    for name, model in cases.items():
        data, truth = sc.simulate(rows=5000, seed=args.seed, **model)
        codes = data.apply(lambda column: pd.factorize(column)[0])
        theirs = winasobs(args.blip, codes, seconds)
        result = sc.learn(codes, score="bic", types="categorical", time_limit=seconds / 5)
        constant = (codes.max() == 0).to_numpy()
        true, rival = (
            score_of(result, each & ~constant & ~constant[:, None]) for each in (truth.directed, theirs)
        )
        harness.row(
            name, len(constant), rival - true, seconds, result.objective - true, seconds_to(result, rival)
        )


def proofs(args: Namespace) -> None:
    harness.header("Table", "Status", "Seconds", "Most parents", "Peak MB so far")
    nhefs = args.shared / "data/nhefs"
    calls = {"NHEFS with tiers": partial(sc.learn, nhefs / "nhefs.csv", knowledge=nhefs / "tiers.txt")}
    for seed in range(args.seed, args.seed + (1 if args.quick else 4)):
        data = sc.simulate(variables=25, degree=8, rows=1000, seed=seed).data
        calls[f"25 variables, degree 8, seed {seed}"] = partial(sc.learn, data, score="bic")
    for name, call in calls.items():
        result = call(time_limit=args.cap)
        most = int(result.graph.directed.sum(axis=0).max())
        harness.row(name, result.status, result.seconds, most, harness.peak_mb())


def wide(args: Namespace) -> None:
    harness.header("Columns", "Limit (s)", "Seconds", "Strong edges found", "Edges false", "Peak MB so far")
    data, truth = sc.simulate(variables=5000, degree=2, rows=500, seed=args.seed)
    result, seconds = harness.timed(partial(sc.learn, data, time_limit=15), 0)
    found, values, strong = result.graph.reordered(truth.nodes).adjacency, data.to_numpy(), []
    for child, edges in enumerate(truth.directed.T):
        if len(parents := np.flatnonzero(edges)):
            precision = np.linalg.inv(np.corrcoef(values[:, [child, *parents]].T))
            partials = precision[0, 1:] / np.sqrt(precision[0, 0] * precision.diagonal()[1:])
            strong += found[parents[np.abs(partials) >= STRONG], child].tolist()
    false = (found & ~truth.adjacency).sum() / max(found.sum(), 1)
    harness.row(5000, 15, seconds, float(np.mean(strong)), float(false), harness.peak_mb())
    rng = np.random.default_rng(args.seed)
    noise = [pd.DataFrame(rng.normal(size=(500, 100))).add_prefix("v") for _ in range(5)]
    print("\nEdges among 100 columns of noise:", [len(sc.learn(table).graph.edges) for table in noise])


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--count", type=int, default=2, help="Gaussian tables of each size and degree")
    parser.add_argument("--blip", type=Path, help="blip.jar; without it, the categorical part is left out")
    parser.add_argument("--sizes", type=int, nargs="+", help="numbers of variables")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--all-cores", action="store_true")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    if not args.all_cores:
        harness.use_one_core(args.core)
    for model in ("linear", "discrete"):  # load the compiled code
        sc.learn(sc.simulate(model, variables=70, seed=0).data, score="bic", time_limit=2)
    for part in (gaussian, categorical, proofs, wide):
        if part.__name__ in args.parts and (args.blip or part is not categorical):
            part(args)


if __name__ == "__main__":
    main()
