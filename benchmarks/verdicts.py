"""How often the default verdicts on `ancestor(a, b)` are true, on fresh simulations."""

import numpy as np
import pandas as pd
from harness import header, options, row

import satcausal as sc
from satcausal.parallel import parallel_map
from satcausal.studies.discrete import DiscreteModel
from satcausal.studies.linear import LinearModel, random_graph

SIZES, ROWS = (5, 6, 7, 8), (200, 500, 1000, 5000)


def one_study(seed: int, kind: str, cap: float) -> pd.DataFrame:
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
    table = (sc.learn if kind == "learn" else sc.discover)(data, time_limit=cap).ancestors()
    true = [sc.ancestor(*pair).holds(graph) for pair in zip(table.source, table.target, strict=True)]
    return table.assign(right=(table.verdict == "supported") == true, variables=size, rows=rows)


def summarise(label: str, table: pd.DataFrame) -> None:
    decided, supported = table[table.verdict != "undetermined"], table[table.verdict == "supported"]
    of_supported = f"{supported.right.sum()} of {len(supported)}"
    row(label, len(table), f"{len(decided) / len(table):.1%}", f"{decided.right.mean():.1%}", of_supported)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("kinds", nargs="+", choices=["gaussian", "discrete", "learn"])
    parser.add_argument("--seed", type=int, default=300_000)
    parser.add_argument("--count", type=int, default=640, help="data sets of each kind")
    args = parser.parse_args()
    for kind in args.kinds:
        seeds = range(args.seed, args.seed + args.count)
        found = pd.concat(parallel_map(lambda seed, kind=kind: one_study(seed, kind, args.cap), seeds))
        header(kind, "Pairs", "Decided", "Decided verdicts that are true", "Supported ones that are true")
        summarise("All", found)
        for column in ("rows", "variables"):
            for value, part in found.groupby(column):
                summarise(f"{value} {column}", part)
