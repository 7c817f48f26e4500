"""How `learn`'s summary of each public cross-sectional table changes when the table hardly does.

Each cell counts the links that differ from those of the table as distributed. A star marks an unproved
search, whose answer also depends on the clock.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import pandas as pd

import satcausal as sc

TABLES = (
    *("cohorts/*.csv.gz", "cohorts/whole/[bcjnr]*", "cohorts/whole/fertility2*", "nhefs/*.csv"),
    *("bnlearn/*.csv", "discrete/*.csv", "pcalg/gm[BDL].csv", "pcalg/gmG8.csv", "chamber/uniform_ref*"),
    *(
        "sachs/*continuous.txt",
        "sachs/*discrete.txt",
        "sachs/sachs_obs*",
        "tetrad/*mixed*",
        "tetrad/bridges*",
    ),
    *("cancer/acml.csv", "cancer/evam*", "cancer/hiv*", "cancer/mhn*", "cancer/ov_*", "cancer/tcga*.csv"),
    "effects/lalonde*/data*",
)
CHANGES = ("Shuffled", "Sorted", "Empty cell", "Noise")
SMALL_CHANGE = 2  # links


def changed(frame: pd.DataFrame, names: list[str], rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    yield frame.sample(frac=1, random_state=rng)
    yield frame.sort_values(list(rng.choice(names, rng.integers(1, 4), replace=False)))
    name = rng.choice(names)
    yield frame.assign(**{name: frame[name].mask(frame.index == rng.choice(frame[name].dropna().index))})
    yield frame.assign(noise=rng.normal(size=len(frame)))


def links(result: sc.Result) -> set[frozenset[str]]:
    return {frozenset(edge[:2]) for edge in result.summary.edges}


def read(path: Path) -> pd.DataFrame:
    frame = sc.read_table(path, header=False if path.parent.name == "discrete" else None)
    return frame.rename(columns=str)


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES, help="patterns within the data folder")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder, totals = options.shared / "data", Counter[str]()
    paths = [path for pattern in options.tables for path in sorted(folder.glob(pattern))]
    harness.header("Table", "Links", *CHANGES)
    for path in paths:
        frame, rng, cells = read(path), np.random.default_rng(options.seed), []
        first = sc.learn(frame, time_limit=options.cap, progress=False)
        for title, other in zip(CHANGES, changed(frame, list(first.variables), rng), strict=True):
            result = sc.learn(other, time_limit=options.cap, progress=False)
            count = len(links(first) ^ links(result))
            is_reordered = title in CHANGES[:2]
            totals[title] += result.summary != first.summary if is_reordered else count > SMALL_CHANGE
            cells.append(f"{count}{'*' * ({first.status, result.status} != {'optimal'})}")
        harness.row(path.relative_to(folder), len(links(first)), *cells)
    harness.row(f"Failures among {len(paths)}", "", *(totals[title] for title in CHANGES))


if __name__ == "__main__":
    main()
