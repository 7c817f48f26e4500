"""Effects: verdicts beside dagitty's, the coverage of intervals, NHEFS, and the time at size.

python benchmarks/effects.py --shared PATH --rscript PATH_TO_RSCRIPT [--quick] [--only PART]
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import pandas as pd

import satcausal as sc
from satcausal.formats.graphs.dot import dagitty_text
from satcausal.graphs.adjustment import Criterion
from satcausal.studies.linear import LinearModel, random_graph

FORMS = {"DAG": lambda graph: graph, "CPDAG": sc.cpdag, "MAG": sc.mag, "PAG": sc.pag}
SETS_PER_GRAPH = 3  # at random; the most precise set is checked too
ASK_DAGITTY = """
library(dagitty)
files <- commandArgs(TRUE)
answers <- lapply(jsonlite::read_json(files[1]), function(case) {
  graph <- dagitty(case$graph)
  list(
    minimal = unname(lapply(adjustmentSets(graph, case$cause, case$outcome), as.list)),
    valid = lapply(case$sets, function(z) isAdjustmentSet(graph, unlist(z), case$cause, case$outcome))
  )
})
jsonlite::write_json(answers, files[2], auto_unbox = TRUE)
"""


def _cases(form: str, count: int) -> Iterator[tuple[sc.Graph, str, str, list[list[str]]]]:
    """Three pairs in four have a causal path, since the others are easy."""
    for seed in range(count):
        rng = np.random.default_rng([seed, list(FORMS).index(form)])
        confounding = 0.0 if form == "CPDAG" or (form == "DAG" and seed % 2) else 0.7
        truth = random_graph(rng.integers(5, 11), rng, degree=rng.uniform(1.5, 3.5), confounding=confounding)
        caused = np.argwhere(truth.ancestry)
        pair = rng.choice(caused) if len(caused) and seed % 4 else rng.permutation(len(truth.nodes))[:2]
        cause, outcome = (truth.nodes[at] for at in pair)
        graph, rest = FORMS[form](truth), [name for name in truth.nodes if name not in (cause, outcome)]
        sets = [[name for name in rest if rng.random() < 0.35] for _ in range(SETS_PER_GRAPH)]
        yield graph, cause, outcome, [*sets, list(sc.effect(None, cause, outcome, graph=graph).adjustment)]


def agreement(options: argparse.Namespace) -> None:
    harness.header("Graphs", "Count", "With a valid set", "Same minimal sets", "Sets checked", "Same verdict")
    for form in FORMS:
        cases = list(_cases(form, 25 if options.quick else options.graphs // len(FORMS)))
        asked = [
            {"graph": dagitty_text(g), "cause": a, "outcome": b, "sets": sets} for g, a, b, sets in cases
        ]
        with tempfile.TemporaryDirectory() as folder:
            script, questions, replies = (Path(folder, name) for name in ("ask.R", "in.json", "out.json"))
            script.write_text(ASK_DAGITTY)
            questions.write_text(json.dumps(asked))
            subprocess.run([options.rscript, script, questions, replies], check=True)
            answers = json.loads(replies.read_text())
        adjustable = same_sets = same_verdicts = 0
        for (graph, cause, outcome, sets), answer in zip(cases, answers, strict=True):
            minimal = sc.effect(None, cause, outcome, graph=graph).minimal_sets
            valid = [
                sc.effect(None, cause, outcome, graph=graph, adjustment=each).identified for each in sets
            ]
            adjustable += bool(minimal)
            same = set(map(frozenset, minimal)) == set(map(frozenset, answer["minimal"]))
            same_sets += same
            same_verdicts += sum(ours == theirs for ours, theirs in zip(valid, answer["valid"], strict=True))
            if not same or valid != answer["valid"]:
                print(f"Differs: {cause} on {outcome} in {graph!r}, {sets}: {minimal}, {valid}; {answer}")
        harness.row(form, len(cases), adjustable, same_sets, len(cases) * (SETS_PER_GRAPH + 1), same_verdicts)


def _one_table(method: str, size: int, rows: int, seed: int, most_pairs: int) -> Iterator[dict]:
    """For pairs with a true effect: what was said, beside the true graph's own regression."""
    rng, hidden = np.random.default_rng([seed, size, rows]), method == "discover"
    truth = random_graph(size, rng, degree=3, confounding=0.5 * hidden)
    model = LinearModel(truth, rng)
    table, total = sc.load_table(model.sample(rows, rng)), np.linalg.inv(np.eye(size) - model.effects)
    result, true_class = getattr(sc, method)(table, time_limit=10), (sc.pag if hidden else sc.cpdag)(truth)
    for a, b in rng.permutation(np.argwhere(truth.ancestry))[:most_pairs].tolist():
        cause, outcome = truth.nodes[a], truth.nodes[b]
        found = sc.effect(table, cause, outcome, graph=result)
        case = {
            "possible": Criterion.of(true_class, cause, outcome).is_adjustable,
            "called": found.identified,
        }
        if found.identified:
            case["covered"] = found.interval[0] <= total[a, b] <= found.interval[1]
            if best := sc.effect(table, cause, outcome, graph=truth).interval:
                case["width"] = np.ptp(found.interval) / np.ptp(best)
        yield case


def coverage(options: argparse.Namespace) -> None:
    titles = "Effects", "The true class identifies", "Called identified", "Both", "Covered", "Median width"
    harness.header("Method", "Variables", "Rows", *titles)
    for method in options.methods:
        for size in options.sizes[: 1 if options.quick else None]:
            for rows in options.rows:
                seeds = range(options.seed, options.seed + (3 if options.quick else options.tables))
                found = [case for seed in seeds for case in _one_table(method, size, rows, seed, 25)]
                cases = pd.DataFrame(found, columns=["possible", "called", "covered", "width"])
                counts = cases.possible.sum(), cases.called.sum(), (cases.possible & cases.called).sum()
                covered = f"{cases.covered.dropna().astype(float).mean():.1%}"
                harness.row(method, size, rows, len(cases), *counts, covered, cases.width.median())


def nhefs(options: argparse.Namespace) -> None:
    folder = options.shared / "data" / "nhefs"
    for method in sc.learn, sc.discover:
        result = method(folder / "nhefs.csv", knowledge=folder / "tiers.txt")
        print(f"\nBy {method.__name__}:\n{sc.effect(folder / 'nhefs.csv', 'qsmk', 'wt82_71', graph=result)}")


def at_size(_options: argparse.Namespace) -> None:
    harness.header("100 variables, 100,000 rows", "First effect, s", "Of which CPU", "Next effect, s")
    for method in sc.learn, sc.discover:
        data, truth = sc.simulate(variables=100, rows=100_000, degree=3, seed=0)
        result, seconds = method(data, time_limit=20), []
        far_ends = sorted(truth.edges, key=lambda edge: -len(truth.ancestors(edge.source)))
        for cause, outcome, _ in far_ends[:2]:
            started, used = time.perf_counter(), time.process_time()
            sc.effect(data, cause, outcome, graph=result)
            seconds += [time.perf_counter() - started, time.process_time() - used]
        harness.row(method.__name__, *seconds[:3])


PARTS = {"agreement": agreement, "coverage": coverage, "nhefs": nhefs, "size": at_size}

if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--rscript", help="Rscript with dagitty; without it, that part is left out")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--graphs", type=int, default=1000, help="for dagitty")
    parser.add_argument("--methods", nargs="+", default=["learn", "discover"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[8, 15])
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 3000])
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2000, help="the thresholds were chosen on lower seeds")
    chosen = parser.parse_args()
    for name in chosen.only:
        if name != "agreement" or chosen.rscript:
            PARTS[name](chosen)
