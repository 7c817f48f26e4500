"""The entry points of the methods that read a causal order from the shape of noise or mechanisms."""

from typing import Any, Unpack

from satcausal.baselines.functional.lingam import ALGORITHMS, fit_lingam
from satcausal.baselines.functional.ordered import OrderedRun
from satcausal.baselines.functional.resit import fit_resit
from satcausal.data.options import TableOptions, refuse_overrides
from satcausal.errors import require_count, require_known, require_level
from satcausal.results.result import Result


def lingam(
    data: Any,
    *,
    algorithm: str = "direct",
    knowledge: Any = None,
    seed: int = 0,
    time_limit: float | None = None,
    **table_options: Unpack[TableOptions],
) -> Result:
    """Find a DAG of linear mechanisms with non-Gaussian noise.

    Parameters
    ----------
    data, **table_options
        As for `load_table`. The rows must be observational.
    algorithm, seed
        "direct" or "ica". Only the second uses the seed.
    knowledge
        Required and forbidden edges and adjacencies, forbidden ancestry and tiers.
    time_limit
        Seconds, after which `InputError` is raised, as there is no partial answer. By default no limit.

    Returns
    -------
    Result
        A `Result` with `residuals` and a `model_check`. Its `details` hold the causal `order` and the
        edges' `coefficients`.

    Examples
    --------
    >>> import numpy as np, satcausal as sc
    >>> x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 500))
    >>> print(sc.lingam({"x": x, "y": x + noise}).summary)
    x --> y
    """
    require_known("algorithm", algorithm, ALGORITHMS)
    require_count("seed", seed)
    refuse_overrides(table_options, "lingam")
    run = OrderedRun("lingam", data, knowledge, table_options, linear=True, time_limit=time_limit)
    return fit_lingam(run, algorithm, seed)


def resit(
    data: Any,
    *,
    regressor: Any = None,
    alpha: float = 0.01,
    knowledge: Any = None,
    time_limit: float | None = None,
    **table_options: Unpack[TableOptions],
) -> Result:
    """Find a DAG of nonlinear mechanisms with additive noise.

    Parameters
    ----------
    data, knowledge, time_limit, **table_options
        As for `lingam`.
    regressor
        Any object with scikit-learn's `fit` and `predict`. By default, kernel ridge regression.
    alpha
        A parent stays if HSIC rejects at this level without it.

    Returns
    -------
    Result
        A `Result` with `residuals` and a `model_check`. Its `details` hold the causal `order`.

    Examples
    --------
    >>> import numpy as np, satcausal as sc
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.resit({"x": x, "y": x**2 + noise / 2}).summary)
    x --> y
    """
    require_level("alpha", alpha)
    refuse_overrides(table_options, "resit", curved=True)
    run = OrderedRun("resit", data, knowledge, table_options, linear=False, time_limit=time_limit)
    return fit_resit(run, regressor, alpha)
