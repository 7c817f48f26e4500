"""`learn` with no limit on parents, beside FLOP, BOSS and WINASOBS; dense proofs; and very wide tables.

Every graph is scored again by one BIC, outside the program that found it. `--quick` takes under two minutes.
"""

import math
import re
import struct
import subprocess
import sys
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
FLOP_RESTARTS = 50
STRONG = 0.3  # the correlation of a parent with its child, given the other parents
SAME_SCORE = 1e-4


def score_of(result: sc.ExactResult, directed: np.ndarray) -> float:
    return -result.problem.cost(sc.Graph.from_matrices(result.variables, directed))


def seconds_to(result: sc.ExactResult, score: float) -> float:
    """When the call first held a graph this good, counting from its start."""
    return next((step.seconds for step in result.history if step.best >= score - SAME_SCORE), math.inf)


def flop(data: pd.DataFrame) -> np.ndarray:
    """One DAG of the class that FLOP finds. A penalty of 1 is BIC's; its default is 2."""
    import flopsearch

    found = flopsearch.flop(data.to_numpy(), 1.0, restarts=FLOP_RESTARTS)
    marks = np.where(found == 1, ARROW, np.where(found + found.T > 0, TAIL, 0)).astype(np.int8)
    return Pattern.from_marks(marks).extension().to_graph(data.columns).directed


def boss(data: pd.DataFrame) -> np.ndarray:
    """With BIC's penalty and the default of one start."""
    import causalget

    matrix = struct.pack("=II", *data.shape) + np.corrcoef(data.to_numpy().T).astype(np.float32).tobytes()
    edges = np.frombuffer(causalget.boss_from_cov(matrix, bytes(12), 1.0, 1, 1), np.int32).reshape(-1, 3)
    directed = np.zeros((data.shape[1],) * 2, bool)
    directed[edges[:, 0], edges[:, 1]] = True
    return directed


def gaussian(args: Namespace) -> None:
    """We get half of FLOP's time, or the cap. Scores are given less the true DAG's."""
    titles = "FLOP", "FLOP (s)", "Ours", "Ours reaches FLOP (s)", "BOSS", "BOSS (s)", "Ours reaches BOSS (s)"
    harness.header("Variables", "Degree", *titles)
    for size in args.sizes or ((30, 50, 100) if args.quick else (30, 50, 100, 200, 500)):
        for degree in (4, 8):
            data, truth = sc.simulate(
                variables=size, degree=degree, rows=1000, seed=args.seed + size + degree
            )
            data = (data - data.mean()) / data.std()
            theirs, seconds = harness.timed(partial(flop, data), 0)
            result = sc.learn(data, score="bic", time_limit=min(seconds / 2, args.cap))
            true, rival = score_of(result, truth.directed), score_of(result, theirs)
            cells = [rival - true, seconds, result.objective - true, seconds_to(result, rival)]
            if args.boss:
                theirs, seconds = harness.timed(partial(boss, data), 0)
                cells += [
                    score_of(result, theirs) - true,
                    seconds,
                    seconds_to(result, score_of(result, theirs)),
                ]
            harness.row(size, degree, *cells)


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
    parser.add_argument("--boss", type=Path, help="the folder with a build of causal-get")
    parser.add_argument("--blip", type=Path, help="blip.jar; without it, the categorical part is left out")
    parser.add_argument("--sizes", type=int, nargs="+", help="numbers of variables")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--all-cores", action="store_true")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    if not args.all_cores:
        harness.use_one_core(args.core)
    if args.boss:
        sys.path.append(str(args.boss))
    for model in ("linear", "discrete"):  # load the compiled code
        sc.learn(sc.simulate(model, variables=70, seed=0).data, score="bic", time_limit=2)
    for part in (gaussian, categorical, proofs, wide):
        if part.__name__ in args.parts and (args.blip or part is not categorical):
            part(args)


if __name__ == "__main__":
    main()
