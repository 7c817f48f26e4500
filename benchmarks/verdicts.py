"""How often the default verdicts on `ancestor(a, b)` are true, and how well the probabilities are
calibrated, on fresh simulations."""

from functools import partial

import numpy as np
import pandas as pd
from harness import header, options, row

import satcausal as sc
from satcausal.parallel import parallel_map
from satcausal.studies.discrete import DiscreteModel
from satcausal.studies.linear import LinearModel, random_graph

SIZES, ROWS = (5, 6, 7, 8), (200, 500, 1000, 5000)
BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, np.inf)


def one_study(seed: int, kind: str, cap: float, posterior: bool) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    size, rows = SIZES[seed % 4], ROWS[seed // 4 % 4]
    confounding = 0 if kind == "learn" else rng.choice([0.5, 1])
    graph = random_graph(size, rng, degree=rng.choice([1.5, 2, 2.5]), confounding=confounding)
    model = (
        DiscreteModel.random(graph, rng, 2 + seed // 16 % 2)
        if kind == "discrete"
        else LinearModel(graph, rng)
    )
    data = model.sample(rows, rng)
    result = (sc.learn if kind == "learn" else sc.discover)(data, time_limit=cap)
    table = result.posterior(time_limit=None) if posterior else result.ancestors()
    true = [sc.ancestor(*pair).holds(graph) for pair in zip(table.source, table.target, strict=True)]
    return table.assign(true=true, variables=size, rows=rows)


def summarise(label: str, table: pd.DataFrame) -> None:
    decided, supported = table[table.verdict != "undetermined"], table[table.verdict == "supported"]
    right = ((decided.verdict == "supported") == decided.true).mean()
    of_supported = f"{supported.true.sum()} of {len(supported)}"
    row(label, len(table), f"{len(decided) / len(table):.1%}", f"{right:.1%}", of_supported)


def show_verdicts(kind: str, found: pd.DataFrame) -> None:
    header(kind, "Pairs", "Decided", "Decided verdicts that are true", "Supported ones that are true")
    summarise("All", found)
    for column in ("rows", "variables"):
        for value, part in found.groupby(column):
            summarise(f"{value} {column}", part)


def show_calibration(kind: str, found: pd.DataFrame) -> None:
    header(kind, "Pairs", "Mean probability", "True")
    for band, part in found.groupby(pd.cut(found.ancestor, BANDS, right=False), observed=True):
        row(str(band), len(part), f"{part.ancestor.mean():.1%}", f"{part.true.mean():.1%}")


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("kinds", nargs="+", choices=["gaussian", "discrete", "learn"])
    parser.add_argument("--seed", type=int, default=300_000)
    parser.add_argument("--count", type=int, default=640, help="data sets of each kind")
    parser.add_argument("--posterior", action="store_true", help="measure probabilities, not verdicts")
    args = parser.parse_args()
    for kind in args.kinds:
        study = partial(one_study, kind=kind, cap=args.cap, posterior=args.posterior)
        found = pd.concat(parallel_map(study, range(args.seed, args.seed + args.count)))
        (show_calibration if args.posterior else show_verdicts)(kind, found)
