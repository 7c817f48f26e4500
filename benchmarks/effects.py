"""Effects: verdicts beside dagitty's, the coverage of intervals, NHEFS, and the time at size.

python benchmarks/effects.py --shared PATH --rscript PATH_TO_RSCRIPT [--quick] [--only PART]
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from effect_settings import CONFOUNDED, SETTINGS

import satcausal as sc
from satcausal.graphs.adjustment import Criterion
from satcausal.studies.linear import LinearModel, random_graph

FORMS = {"DAG": lambda graph: graph, "CPDAG": sc.cpdag, "MAG": sc.mag, "PAG": sc.pag}
SETS_PER_GRAPH = 3  # at random; the most precise set is checked too
MOST_PAIRS = 25  # of one simulated table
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
    from satcausal.formats.graphs.dot import dagitty_text  # here, so that the other parts run on 0.2.0 too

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


def settings(options: argparse.Namespace) -> None:
    harness.header("Setting", "Runs", "Identified", "Covered", "Bias", "Root mean square error", "Width")
    pooled = []
    for name, setting in SETTINGS.items():
        if not re.search(options.settings, name):
            continue
        runs, found = 20 if options.quick else options.runs, []
        for seed in range(options.seed, options.seed + runs):
            data, more, truth = setting(np.random.default_rng(seed))
            effect = sc.effect(data, "x", "y", **{"graph": CONFOUNDED} | more)
            found += [np.array([effect.estimate, *effect.interval]) - truth] if effect.identified else []
        errors, lows, highs = np.transpose(found)
        pooled += list(covered := (lows <= 0) & (highs >= 0))
        sizes = errors.mean(), np.mean(errors**2) ** 0.5, np.median(highs - lows)
        harness.row(name, runs, len(found), f"{covered.mean():.1%}", *sizes)
    print(f"\nPooled: {np.mean(pooled):.1%} of {len(pooled):,}")


def _one_table(method: str, size: int, degree: float, rows: int, seed: int) -> Iterator[dict]:
    """What was said of pairs with a true effect."""
    rng, hidden = np.random.default_rng([seed, size, rows]), method == "discover"
    truth = random_graph(size, rng, degree=degree, confounding=0.5 * hidden)
    model = LinearModel(truth, rng)
    table, total = sc.load_table(model.sample(rows, rng)), np.linalg.inv(np.eye(size) - model.effects)
    result, true_class = getattr(sc, method)(table, time_limit=10), (sc.pag if hidden else sc.cpdag)(truth)
    for a, b in rng.permutation(np.argwhere(truth.ancestry))[:MOST_PAIRS].tolist():
        cause, outcome = truth.nodes[a], truth.nodes[b]
        found = sc.effect(table, cause, outcome, graph=result)
        low, high = found.interval or (np.nan, np.nan)
        yield {
            "case": f"{method} {size} {degree:g} {rows} {seed} {cause} {outcome}",
            "possible": Criterion.of(true_class, cause, outcome).is_adjustable,
            "called": found.identified,
            "covered": low <= total[a, b] <= high,
            "width": high - low,
        }


def graphs(options: argparse.Namespace) -> None:
    """With `--baseline`, also the share of another version's covered effects that is still identified."""
    titles = "Effects", "The true class identifies", "Called identified", "Covered"
    titles += ("Baseline's covered", "Still identified", "Median width ratio") * bool(options.baseline)
    harness.header("Method", "Variables", "Degree", "Rows", *titles)
    seeds, saved = range(options.seed, options.seed + (3 if options.quick else options.tables)), []
    for setting in product(options.methods, options.sizes, options.degrees, options.rows):
        cases = pd.DataFrame([case for seed in seeds for case in _one_table(*setting, seed)]).set_index(
            "case"
        )
        called = cases[cases.called]
        cells = [len(cases), cases.possible.sum(), len(called), f"{called.covered.mean():.1%}"]
        if options.baseline:
            before = pd.read_csv(options.baseline, index_col="case").query("covered").add_suffix("_before")
            both = cases.join(before, how="inner")
            cells += [len(both), f"{both.called.mean():.0%}", (both.width / both.width_before).median()]
        harness.row(*setting, *cells)
        saved.append(cases)
        if options.save:
            pd.concat(saved).to_csv(options.save)


def _double_ml(data: pd.DataFrame) -> tuple[float, tuple[float, float]]:
    import doubleml
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    numbers = doubleml.DoubleMLData(pd.get_dummies(data).astype(float), "y", "z")
    np.random.seed(0)  # it draws its folds from the global generator
    model = doubleml.DoubleMLIRM(numbers, HistGradientBoostingRegressor(), HistGradientBoostingClassifier())
    return model.fit().coef[0], tuple(model.confint().iloc[0])


def _own(data: pd.DataFrame, result: sc.Result) -> tuple[float, tuple[float, float]]:
    found = sc.effect(data, "z", "y", graph=result)
    return found.estimate, found.interval


def acic(options: argparse.Namespace) -> None:
    """Errors and widths are shares of the outcome's standard deviation."""
    harness.header("Table", "Estimator", "Error", "Width", "Covered", "Seconds", "Of which CPU")
    errors = defaultdict(list)
    for folder in sorted((options.shared / "data" / "effects").glob("acic*")):
        data, truth = pd.read_csv(folder / "data.csv.gz"), pd.read_csv(folder / "effect.csv").ate[0]
        tiers = sc.tiers(list(data.columns.drop(["z", "y"])), ["z"], ["y"])
        estimators = {"effect": partial(_own, result=sc.learn(data, knowledge=tiers, time_limit=15))}
        estimators |= {"DoubleML": _double_ml} if find_spec("doubleml") else {}
        for name, estimator in estimators.items():
            started, used = time.perf_counter(), time.process_time()
            estimate, (low, high) = estimator(data)
            errors[name].append(sizes := np.array([estimate - truth, high - low]) / data.y.std())
            seconds = time.perf_counter() - started, time.process_time() - used
            harness.row(folder.name, name, *sizes, low <= truth <= high, *seconds)
    harness.header("Estimator", "Root mean square error", "Mean width")
    for name, sizes in errors.items():
        harness.row(name, np.mean(np.square(sizes)[:, 0]) ** 0.5, np.mean(sizes, axis=0)[1])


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


PARTS = {
    "agreement": agreement,
    "settings": settings,
    "graphs": graphs,
    "acic": acic,
    "nhefs": nhefs,
    "size": at_size,
}

if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--rscript", help="Rscript with dagitty; without it, that part is left out")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--graphs", type=int, default=1000, help="for dagitty")
    parser.add_argument("--settings", default="", help="a pattern for their names")
    parser.add_argument("--runs", type=int, default=200, help="of each setting")
    parser.add_argument("--methods", nargs="+", default=["learn", "discover"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[8, 15])
    parser.add_argument("--rows", nargs="+", type=int, default=[3000])
    parser.add_argument("--degrees", nargs="+", type=float, default=[3])
    parser.add_argument("--save", type=Path, help="a CSV file for each effect of the part graphs")
    parser.add_argument("--baseline", type=Path, help="such a file, saved with another version")
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2000, help="the thresholds were chosen on lower seeds")
    chosen = parser.parse_args()
    for name in chosen.only:
        if name != "agreement" or chosen.rscript:
            PARTS[name](chosen)
