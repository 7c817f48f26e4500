"""How often the default verdicts on `ancestor(a, b)` are true.

`learn` and `discover` run on fresh simulations, and `wide` is `learn` on 60 variables, where nothing is
proven. `cohorts` counts the supported causes that run forward and backward in time, on real tables with and
without their tiers. `pairs` counts the right and wrong directions among Tübingen's cause-effect pairs.
"""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import header, options, row

import satcausal as sc
from satcausal.parallel import parallel_map

STRAIGHT = {
    **{name: (name, {}) for name in ("linear", "skewed", "heavy-tailed", "graded", "cohort", "discrete")},
    "cohort-gaps": ("cohort", {"gaps": 0.08}),
}
CURVED = ("saturating", "peaked", "smooth", "interactions", "heteroscedastic", "mixed-curves")
KINDS = STRAIGHT | {name: (name, {}) for name in CURVED}
ROWS, DEGREES, CONFOUNDING = (200, 500, 1000, 5000), (1.5, 2, 2.5), (0.5, 1)
WIDE = {"variables": 60, "degree": 4, "rows": 1000}
WIDE_SECONDS = 10  # for the search, and as much again for the verdicts
BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, np.inf)


def simulated(seed: int, method: str, kind: str, sizes: list[int]) -> tuple[pd.DataFrame, sc.Graph]:
    rng, (model, shape) = np.random.default_rng(seed), KINDS[kind]
    if method == "wide":
        return sc.simulate(model, seed=seed, **shape | WIDE)
    return sc.simulate(
        model,
        seed=seed,
        variables=sizes[seed % len(sizes)],
        rows=ROWS[seed // len(sizes) % len(ROWS)],
        degree=rng.choice(DEGREES),
        confounding=rng.choice(CONFOUNDING) if method == "discover" else 0,
        **shape,
    )


def one_study(seed: int, method: str, kind: str, sizes: list[int], cap: float) -> pd.DataFrame:
    data, truth = simulated(seed, method, kind, sizes)
    find, its_class = (sc.discover, sc.pag) if method == "discover" else (sc.learn, sc.cpdag)
    table = find(data, time_limit=WIDE_SECONDS if method == "wide" else cap).ancestors()
    pairs = [sc.ancestor(*pair) for pair in zip(table.source, table.target, strict=True)]
    true, is_fixed = ([pair.holds(graph) for pair in pairs] for graph in (truth, its_class(truth)))
    return table.assign(true=true, fixed=is_fixed, kind=kind)


def show_verdicts(name: str, table: pd.DataFrame) -> None:
    supported, refuted = table.verdict == "supported", table.verdict == "refuted"
    right = [table.true[supported], ~table.true[refuted]]
    cells = (f"{each.sum():,} of {len(each):,} ({each.mean():.1%})" for each in right)
    row(name, *cells, f"{supported[table.fixed].mean():.0%}")


def show_calibration(found: pd.DataFrame) -> None:
    header("Probability", "Pairs", "Mean", "True")
    for band, part in found.groupby(pd.cut(found.probability, BANDS, right=False), observed=True):
        row(str(band), len(part), f"{part.probability.mean():.1%}", f"{part.true.mean():.1%}")


def simulations(method: str) -> None:
    header(method, "Supported and true", "Refuted and false", "Fixed causes found")
    tables = []
    for at, kind in enumerate(args.kinds):
        study = partial(one_study, method=method, kind=kind, sizes=args.sizes, cap=args.cap)
        seeds = range(args.seed + 1000 * at, args.seed + 1000 * at + args.count)
        tables.append(pd.concat(parallel_map(study, seeds, workers=args.workers), ignore_index=True))
        show_verdicts(kind, tables[-1])
    found = pd.concat(tables, ignore_index=True)
    for is_straight, part in found.groupby(found.kind.isin(list(STRAIGHT))):
        show_verdicts("All straight kinds" if is_straight else "All curved kinds", part)
    show_calibration(found)


def cohorts(folder: Path) -> None:
    """The folder has NAME.csv.gz and NAME.tiers.txt for each table."""
    header("Table", "Forward", "Backward", "Across tiers, given those")
    totals = np.zeros(3, int)
    for path in sorted(folder.glob("*.tiers.txt")):
        name, groups = path.name.removesuffix(".tiers.txt"), re.findall(r"\[(.*?)\]", path.read_text())
        tier = {each.strip(" '"): at for at, group in enumerate(groups) for each in group.split(",")}
        data, steps = pd.read_csv(folder / f"{name}.csv.gz").sample(frac=1, random_state=0), []
        for knowledge in (None, path):
            found = sc.learn(data, knowledge=knowledge).ancestors().query("verdict == 'supported'")
            steps.append(found.target.map(tier).astype(float) - found.source.map(tier).astype(float))
        totals += (counts := [(steps[0] > 0).sum(), (steps[0] < 0).sum(), (steps[1] > 0).sum()])
        row(name, *map(str, counts))
    row("All", *map(str, totals))


def pairs(folder: Path) -> None:
    header("Pairs", "Supported and right", "Supported and wrong")
    tables, truth = pd.read_csv(folder / "data.csv.gz").groupby("pair"), pd.read_csv(folder / "truth.csv")
    causes = dict(zip(truth.pair, truth.source, strict=True))
    is_right = []
    for pair, data in tables:
        table = sc.learn(data.drop(columns="pair").sample(frac=1, random_state=0)).ancestors()
        is_right += (table.source[table.verdict == "supported"] == causes[pair]).tolist()
    row(len(causes), is_right.count(True), is_right.count(False))


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("parts", nargs="+", choices=["discover", "learn", "wide", "cohorts", "pairs"])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[5, 6, 7, 8], help="numbers of variables")
    parser.add_argument("--seed", type=int, default=300_000)
    parser.add_argument("--count", type=int, default=48, help="tables of each kind")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--cohorts", type=Path, help="a folder of other real tables")
    args = parser.parse_args()
    for part in args.parts:
        if part == "cohorts":
            cohorts(args.cohorts or args.shared / "data/cohorts")
        elif part == "pairs":
            pairs(args.shared / "data/known/pairs")
        else:
            simulations(part)
