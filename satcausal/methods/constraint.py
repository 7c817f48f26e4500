"""The entry points of the constraint-based methods, which test one independence after another."""

from collections.abc import Collection
from typing import Any, Unpack

from satcausal.baselines.constraint.search import ConstraintSearch
from satcausal.baselines.run import EDGES, NO_PATHS, Run
from satcausal.data.options import TableOptions, as_names
from satcausal.evidence.independence.catalogue import TestOption
from satcausal.results.result import Result


def pc(
    data: Any,
    *,
    test: TestOption = "auto",
    alpha: float | None = None,
    max_conditioning: int | str | None = "auto",
    knowledge: Any = None,
    time_limit: float | None = None,
    **table_options: Unpack[TableOptions],
) -> Result:
    """The order-independent PC algorithm (Spirtes, Glymour and Scheines 2000; Colombo and Maathuis 2014).

    Parameters
    ----------
    data
        Anything that `load_table` takes, or a `Graph` as oracle.
    test, alpha
        The independence test, as for `discover`, and its level. By default the test is chosen from the table,
        and the level falls from 0.05 as the table widens. A named test has the level 0.05.
    max_conditioning
        The largest conditioning set. None is no limit; "auto" sets one only if the tests would be too many.
    knowledge
        Required and forbidden edges and adjacencies, and tiers that place every variable.
    time_limit
        Seconds, after which no more tests are run, and a note says so. By default there is no limit.
    **table_options
        Those of `load_table`.

    Returns
    -------
    Result
        Its `summary` is a class of DAGs and its `graph` one of them. `details["conflicts"]` lists the
        findings that stronger ones or knowledge overruled.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.pc(sc.example(), exclude=["Fatigue"]).summary.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    run = Run("pc", data, knowledge, oracle=True, options=table_options, time_limit=time_limit)
    return ConstraintSearch(run, test, alpha, max_conditioning).dag(all_subsets=False)


def sgs(
    data: Any,
    *,
    test: TestOption = "auto",
    alpha: float | None = None,
    max_conditioning: int | str | None = "auto",
    knowledge: Any = None,
    time_limit: float | None = None,
    **table_options: Unpack[TableOptions],
) -> Result:
    """The SGS or IC algorithm: as `pc`, but each pair is tested given every subset of the other variables.

    Parameters
    ----------
    data, test, alpha, max_conditioning, knowledge, time_limit, **table_options
        As for `pc`.

    Returns
    -------
    Result
        As for `pc`.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.sgs(sc.example(), exclude=["Fatigue"]).summary.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    run = Run("sgs", data, knowledge, oracle=True, options=table_options, time_limit=time_limit)
    return ConstraintSearch(run, test, alpha, max_conditioning).dag(all_subsets=True)


def fci(
    data: Any,
    *,
    test: TestOption = "auto",
    alpha: float | None = None,
    max_conditioning: int | str | None = "auto",
    knowledge: Any = None,
    hidden: Collection[str] = (),
    time_limit: float | None = None,
    **table_options: Unpack[TableOptions],
) -> Result:
    """Fast causal inference, which allows hidden confounders (Spirtes et al. 2000; Zhang 2008).

    Parameters
    ----------
    data, test, alpha, max_conditioning, time_limit, **table_options
        As for `pc`.
    knowledge
        As for `pc`; it may also forbid ancestry.
    hidden
        The unmeasured nodes of an oracle.

    Returns
    -------
    Result
        Its `summary` is a PAG and its `graph` one MAG of that class.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.Edge("Cough", "Fatigue", "<->") in sc.fci(sc.example()).summary.edges
    True
    """
    hidden = as_names(hidden)
    run = Run(
        "fci",
        data,
        knowledge,
        honours=(*EDGES, NO_PATHS),
        oracle=True,
        hidden=hidden,
        latent=True,
        options=table_options,
        time_limit=time_limit,
    )
    return ConstraintSearch(run, test, alpha, max_conditioning, hidden).mag()
