"""Means and paired differences with 95% intervals.

Data sets with one seed share their random numbers, so the seed, not the run, is the independent unit.
"""

from collections.abc import Sequence

import pandas as pd
from scipy.special import stdtrit

from satcausal.studies.metrics import Metric

TIE = 1e-6  # A smaller difference is taken for rounding error.


def means(table: pd.DataFrame, column: str, by: Sequence[str]) -> pd.DataFrame:
    """The mean of the seeds' means with Student's interval, and the number of runs that have a value."""
    seeds = table.groupby([*by, "seed"], observed=True)[column].agg(["mean", "count"])
    groups = seeds.groupby(list(by), observed=True)
    mean = groups["mean"].mean()
    half = groups["mean"].sem() * stdtrit(groups["mean"].count() - 1, 0.975)
    return pd.DataFrame(
        {"mean": mean, "low": mean - half, "high": mean + half, "runs": groups["count"].sum()}
    )


def metric_means(table: pd.DataFrame, metric: str, by: Sequence[str], known: Metric | None) -> pd.DataFrame:
    """`means`, with the intervals clipped to the metric's range."""
    found = means(table, metric, by)
    if known and known.perfect is not None:  # a count of errors, or a share that is perfect at 1
        found[["low", "high"]] = found[["low", "high"]].clip(0, known.perfect or None)
    return found


def paired(
    table: pd.DataFrame, metric: str, baseline: str, by: Sequence[str], known: Metric | None
) -> pd.DataFrame:
    """`baseline` minus each other method, on the data sets where both have a value.

    The table holds one row of each method for each data set, in the same order.
    """
    methods = table["method"].cat.categories
    own = table.loc[table["method"] == baseline, metric].to_numpy().repeat(len(methods))
    pairs = table[[*by, "method", "seed"]].assign(
        own=own, other=table[metric], difference=own - table[metric]
    )
    pairs = pairs[pairs["difference"].notna() & (pairs["method"] != baseline)]
    gain = pairs["difference"] * (1 if known and known.higher_is_better else -1)
    pairs = pairs.assign(wins=gain > TIE, ties=gain.abs() <= TIE, losses=gain < -TIE)
    totals = pairs.groupby([*by, "method"], observed=True)[["wins", "ties", "losses", "own", "other"]].sum()
    found = means(pairs, "difference", [*by, "method"]).rename(columns={"mean": "difference"})
    best = found["runs"] * (known.perfect if known and known.perfect is not None else float("nan"))
    rival_errors = (totals["other"] - best).abs()
    fewer = 1 - (totals["own"] - best).abs() / rival_errors.where(rival_errors > 0)
    return found.join(totals[["wins", "ties", "losses"]]).assign(fewer_errors=fewer)
