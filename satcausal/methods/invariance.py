"""The entry points of the methods that compare environments."""

from typing import Any, Unpack

from satcausal.baselines.invariance.icp import InvarianceResult, invariant_causes
from satcausal.baselines.invariance.marginals import MarginalChanges, compare_marginals
from satcausal.baselines.run import FORBIDDEN, NO_PATHS, REQUIRED, Run
from satcausal.data.convert import independent_rows
from satcausal.data.options import TableOptions, label, refuse_overrides
from satcausal.errors import require_level
from satcausal.formats.tables.loading import load_table


def icp(
    data: Any,
    target: str,
    *,
    alpha: float = 0.05,
    max_parents: int | None = None,
    knowledge: Any = None,
    time_limit: float | None = None,
    **table_options: Unpack[TableOptions],
) -> InvarianceResult:
    """Find direct causes of `target`: the variables in every set whose regression is invariant.

    Parameters
    ----------
    data, **table_options
        As for `load_table`: a table with an `environment` column, or a list or dict of tables. The
        environments may change any mechanism but the target's.
    target
        The column whose causes are sought.
    alpha
        A bound on the probability of naming any variable that is not a direct cause.
    max_parents
        Try only sets of this size at most, which assumes that there are no more causes.
    knowledge
        Required and forbidden edges, and forbidden ancestry.
    time_limit
        Seconds, after which `InputError` is raised, as the answer needs every set. By default no limit.

    Returns
    -------
    InvarianceResult
        The causes as `parents`, with `pvalues`, `intervals` and the `accepted` sets.

    Examples
    --------
    >>> import numpy as np, pandas as pd, satcausal as sc
    >>> rng = np.random.default_rng(0)
    >>> def sample(shift):
    ...     x = rng.normal(shift, size=300)
    ...     return pd.DataFrame({"x": x, "y": x + rng.normal(size=300)})
    >>> sorted(sc.icp([sample(0), sample(2)], "y").parents)
    ['x']
    """
    require_level("alpha", alpha)
    refuse_overrides(table_options, "icp")
    run = Run(
        "icp",
        data,
        knowledge,
        honours=(FORBIDDEN, REQUIRED, NO_PATHS),
        options=table_options,
        time_limit=time_limit,
    )
    return invariant_causes(run, label(target), alpha, max_parents)


def marginal_changes(
    data: Any, *, alpha: float = 0.01, hard: bool = False, **table_options: Unpack[TableOptions]
) -> MarginalChanges:
    """What the changes between environments say about ancestry.

    Parameters
    ----------
    data, **table_options
        As for `icp`. One environment must have no targets.
    alpha
        A bound on the probability of wrongly calling any marginal changed (the family-wise error rate).
    hard
        Make the statements hard. By default each has a weight in nats, since a weak effect can be missed.

    Returns
    -------
    MarginalChanges
        Statements to pass as `knowledge`, with the tests behind them as `shifts`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Inflammation", "Cough"]]
    >>> before, after = data[:1000], data[1000:] + [0, 1]
    >>> print(sc.marginal_changes([before, after], hard=True).to_text().strip())
    not ancestor(Cough, Inflammation)
    """
    require_level("alpha", alpha)
    refuse_overrides(table_options, "marginal_changes")
    table = independent_rows(load_table(data, **table_options), "marginal_changes", linear=False)
    return compare_marginals(table, alpha, hard)
