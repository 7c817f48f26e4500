"""`learn` on a tall table of mixed columns, from a Parquet file, in a fresh process. Needs Linux."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from breadth import peak_mb

import satcausal as sc

SEED = 860_417
WARM_UP_ROWS = 200_000  # enough to call the same compiled code as the whole table


def write(path, model, rows, columns, missing):
    """Two columns in five become categories or ratings. A cohort has all these kinds already."""
    data = sc.simulate(model, variables=columns, rows=rows, seed=SEED, gaps=missing).data
    if model != "cohort":
        for name in data.columns[::5]:
            data[name] = np.array(["no", "yes"])[(data[name] > data[name].median()).astype(int)]
        for name in data.columns[1::5]:
            data[name] = pd.qcut(data[name], 5, labels=False)
    data.to_parquet(path)


def measure(path):
    started, cpu = time.perf_counter(), time.process_time()
    result = sc.learn(path, time_limit=600, progress=False)
    seconds = time.perf_counter() - started, time.process_time() - cpu
    return str(result.status), f"{result.reading.rows_used:,}", *seconds, peak_mb()


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--models", nargs="+", default=["linear", "cohort"], help="of `simulate`")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--missing", type=float, default=0.0, help="the share of missing values")
    args = parser.parse_args()
    harness.header("model", "file MB", "status", "rows scored", "seconds", "CPU seconds", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        for model in args.models:
            for rows in (WARM_UP_ROWS, args.rows):
                in_fresh_process(write, path, model, rows, args.columns, args.missing)
                figures = in_fresh_process(measure, path)
            harness.row(model, path.stat().st_size / 1e6, *figures)


if __name__ == "__main__":
    main()
