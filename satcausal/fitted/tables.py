"""A mechanism as a table for people to read: its probabilities, or its closest linear approximation."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.fitted.columns import Variable
from satcausal.fitted.forms import MAX_CELLS
from satcausal.fitted.mechanisms import Mechanism, Regression, Rows
from satcausal.fitted.noise import SLICE_SHARES

INTERCEPT, VARIANCE, MECHANISM = "(intercept)", "(variance)", "(mechanism)"
POINTS = 200_000  # A mechanism is evaluated at about so many points to approximate it, which bounds the time.


def mechanism_table(
    mechanism: Mechanism, rows: Rows, variables: Sequence[Variable], logged: bool
) -> pd.DataFrame:
    """A row for each joint value of the categorical parents. With `logged`, slopes are on the log scale."""
    child, parents, states = mechanism.family
    given = {at: levels for at in parents if (levels := variables[at].levels)}
    numeric, strata = [at for at in parents if at not in given], math.prod(map(len, given.values()))
    count = min(max(POINTS // strata, 4 * len(numeric)), rows.size) if numeric else 1
    if strata * count * (states or len(SLICE_SHARES)) > MAX_CELLS:
        raise InputError(
            f"The table of {variables[child].name!r} would be too large to list. Use query or plot instead."
        )
    kept = np.linspace(0, rows.size - 1, count).astype(np.int64)
    values = {at: rows.values[at][None, kept] for at in numeric}
    grid = np.indices([len(each) for each in given.values()], np.float64).reshape(len(given), strata, 1)
    values |= dict(zip(given, grid, strict=True))
    lines = np.column_stack(
        [np.ones(count), *((np.log if logged else np.array)(values[at][0]) for at in numeric)]
    )
    terms, own_levels = [INTERCEPT, *(variables[at].name for at in numeric)], variables[child].levels or ()
    if not states:
        mean, variance = (np.broadcast_to(each, (strata, count)) for each in mechanism.moments(values))
        if logged:  # as of a log-normal variable
            variance = np.log1p(variance / mean**2)
            mean = np.log(mean) - variance / 2
        slopes = _closest(lines, mean)
        left = (variance + (mean - slopes @ lines.T) ** 2).mean(axis=1)
        cells, columns = np.column_stack([slopes, left]), [*terms, VARIANCE]
    elif numeric:
        logs = np.log(np.broadcast_to(mechanism.probabilities(values), (strata, count, states)).clip(1e-300))
        cells, columns = _closest(lines, (logs - logs[..., :1]).swapaxes(1, 2).reshape(-1, count)), terms
        given[child] = own_levels
    else:
        cells, columns = mechanism.probabilities(values).reshape(strata, states), list(own_levels)
    names = [variables[at].name for at in given]
    return pd.DataFrame(
        cells, pd.MultiIndex.from_product(given.values(), names=names) if given else None, columns
    )


def is_nonlinear(mechanism: Mechanism, variables: Sequence[Variable]) -> bool:
    """Whether its mean or log odds depart from straight lines in the numeric parents."""
    numeric = [at for at in mechanism.family.parents if not variables[at].levels]
    if not numeric:
        return False
    if not mechanism.family.states and not (isinstance(mechanism, Regression) and mechanism.scale.is_linear):
        return True
    factors = ([basis for basis in term if basis.variable in numeric] for term in mechanism.mean.terms)
    return any(len(own) > 1 or not own[0].is_linear for own in factors if own)


def _closest(lines: Floats, outputs: Floats) -> Floats:
    """Regress each output on `lines`, whose first column is the intercept. Returns `[output, term]`."""
    centres, sizes = lines[:, 1:].mean(axis=0), lines[:, 1:].std(axis=0)
    slopes = np.linalg.lstsq((lines[:, 1:] - centres) / sizes, (outputs - outputs[:, :1]).T)[0].T / sizes
    return np.column_stack([outputs.mean(axis=1) - slopes @ centres, slopes])


def covariance_table(table: Table, child: int, parents: list[int]) -> pd.DataFrame:
    """A linear mechanism from a covariance matrix, which has no means and so gives no intercept."""
    assert table.covariance is not None
    moments = table.covariance * (1 - 1 / table.rows)
    slopes = np.linalg.solve(moments[np.ix_(parents, parents)], moments[parents, child])
    variance = moments[child, child] - slopes @ moments[parents, child]
    columns = [INTERCEPT, *(table.names[at] for at in parents), VARIANCE]
    return pd.DataFrame([[math.nan, *slopes, variance]], columns=columns)


def stacked(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join the tables of one variable whose mechanism differs between environments."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    whole = pd.concat(parts, names=[MECHANISM])
    named = [name for name in whole.index.names if name is not None]
    return whole.set_axis(pd.MultiIndex.from_frame(whole.index.to_frame()[named]))
