"""Whether the default evidence tells the truth: on noise, on randomised trials, and on published networks."""

from itertools import product

import harness
import numpy as np
import pandas as pd
from scipy import signal, stats

import satcausal as sc


def with_gaps(values, rng):
    return np.where(rng.random(len(values)) < 0.15, np.nan, values)


NOISE = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "lognormal": lambda rng, rows: rng.lognormal(0, 1.5, rows),
    "t(2)": lambda rng, rows: rng.standard_t(2, rows),
    "counts": lambda rng, rows: rng.negative_binomial(1, 0.2, rows),
    "mostly zero": lambda rng, rows: rng.lognormal(size=rows) * (rng.random(rows) < 0.15),
    "grades": lambda rng, rows: 1 + rng.binomial(6, 0.4, rows),
    "rare events": lambda rng, rows: (rng.random(rows) < 0.08).astype(int),
    "categories": lambda rng, rows: rng.choice(list("abcde"), rows, p=[0.4, 0.3, 0.15, 0.1, 0.05]),
    "gaps": lambda rng, rows: with_gaps(rng.normal(size=rows), rng),
    "series": lambda rng, rows: signal.lfilter([1], [1, -0.8], rng.normal(size=rows)),
}
MIXED = [kind for kind in NOISE if kind != "series"]
NETWORKS = ("asia", "sachs", "child", "insurance", "alarm", "water", "hailfinder", "hepar2", "win95pts")


def noise(kind: str, columns: int, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    kinds = rng.choice(MIXED, columns) if kind == "mixed" else [kind] * columns
    return pd.DataFrame({f"n{at}": NOISE[each](rng, rows) for at, each in enumerate(kinds)})


def nulls(options) -> None:
    sizes = {
        100: options.count,
        1000: options.count,
        10_000: options.count // 5,
        100_000: options.count // 25,
    }
    harness.header("Six independent columns", *(f"{rows:,} rows, {n} tables" for rows, n in sizes.items()))
    for kind in (*NOISE, "mixed"):
        cells = []
        for rows, count in sizes.items():
            rng = np.random.default_rng([options.seed, rows])
            tables = [sc.load_table(noise(kind, 6, rows, rng)) for _ in range(count)]
            links = [
                sum(len(method(each).graph.edges) for each in tables) for method in (sc.learn, sc.discover)
            ]
            cells.append("{} / {}".format(*links))
        harness.row(kind, *cells)


def trials(options) -> None:
    """Effects are sized to lie near the line of p < 1e-4, where they are hardest."""
    harness.header("Beside the trial", "Trials", "Linked by learn", "Linked by discover", "Refuted by either")
    for kind in (*MIXED, "mixed"):
        rng, outcomes = np.random.default_rng(options.seed), []
        for rows, others in list(product((200, 1000, 5000), (1, 3, 6, 10))) * max(options.count // 100, 1):
            treat = rng.integers(0, 2, rows)
            y = rng.normal(size=rows) + treat * 9 / np.sqrt(rows)
            if stats.ttest_ind(y[treat == 1], y[treat == 0]).pvalue < 1e-4:
                table = noise(kind, others, rows, rng).assign(treat=treat, y=y)
                results = [method(table, time_limit=options.cap) for method in (sc.learn, sc.discover)]
                linked = [sc.adjacent("treat", "y").holds(each.graph) for each in results]
                answers = [each.query("ancestor(treat, y)", time_limit=options.cap) for each in results]
                outcomes.append([*linked, any(each.verdict == "refuted" for each in answers)])
        harness.row(kind, len(outcomes), *np.sum(outcomes, axis=0))


def networks(options) -> None:
    scores = {"auto": {}, "bic": {"score": "bic"}, "bdeu": {"score": "bdeu"}}
    harness.header("Class errors", *scores, "auto, 8% gaps")
    for name in NETWORKS:
        errors = np.zeros(len(scores) + 1, int)
        for rows, seed in product((300, 3000), range(options.seed, options.seed + 2)):
            file = options.shared / f"data/bif/{name}.bif"
            data, truth = sc.simulate(file, rows=rows, seed=seed)
            runs = [*((data, each) for each in scores.values())]
            runs.append((sc.simulate(file, rows=rows, seed=seed, gaps=0.08).data, {}))
            found = [sc.learn(table, max_parents=3, time_limit=options.cap, **each) for table, each in runs]
            errors += [sc.distance(sc.cpdag(truth), sc.cpdag(each.graph)).shd for each in found]
        harness.row(name, *errors)


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("parts", nargs="+", choices=["nulls", "trials", "networks"])
    parser.add_argument("--seed", type=int, default=9000)
    parser.add_argument("--count", type=int, default=100, help="tables of each kind, at 100 and 1,000 rows")
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"nulls": nulls, "trials": trials, "networks": networks}[part](arguments)
