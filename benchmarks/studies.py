"""The cost of a study beyond its methods, and the time for the full Suppes-Bayes grid, from a sample."""

import tempfile
import time

import harness

import satcausal as sc

NO_EDGES = sc.Graph([f"X{node}" for node in range(6)])


def timed_study(study, **options):
    """Seconds for the whole command, report included, and its table."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        table = sc.compare(study, folder, **options).table
        return time.perf_counter() - started, table


def slope(study, sample, workers):
    """Two sizes tell the cost of a run from that of starting up."""
    timed_study(study, sample=sample / 4, workers=workers)  # compiles
    (short, few), (long, many) = (timed_study(study, sample=s, workers=workers) for s in (sample / 4, sample))
    per_run = (long - short) / (len(many) - len(few))
    return per_run, long - per_run * len(many), many


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--sample", type=float, default=0.02, help="the share of the Suppes-Bayes grid")
    parser.add_argument("--runs", type=int, default=100_000, help="of the method that does nothing")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()

    idle = {
        "seeds": args.runs // 400,
        "repeats": 100,
        "metrics": "accuracy",
        "data": {"model": "linear", "rows": 50},
        "methods": {"method": lambda data, variant: NO_EDGES, "variant": range(4)},
    }
    harness.header("study", "runs", "workers", "ms a run", "start-up s", "full grid, hours")
    per_run, start, table = slope(idle, 1.0, 1)
    harness.row("a method that does nothing", len(table), 1, 1000 * per_run, start, "")
    per_run, start, table = slope("suppes", args.sample, args.workers)
    harness.row(
        "suppes", len(table), args.workers, 1000 * per_run, start, (start + per_run * 432_000 * 4) / 3600
    )


if __name__ == "__main__":
    main()
