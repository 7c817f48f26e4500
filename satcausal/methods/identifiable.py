"""The entry points of the models that identify the DAG itself. Each is `learn` with its name as the score."""

from typing import Any, Unpack

from satcausal.methods.learn import OwnRegressor, learn
from satcausal.methods.options import IdentifiableOptions
from satcausal.options import known_options
from satcausal.results.exact import ExactResult


@known_options
def equal_variance(
    data: Any, *, time_limit: float | None = 60, seed: int = 0, **options: Unpack[IdentifiableOptions]
) -> ExactResult:
    """The linear Gaussian DAG with the highest BIC when all noise variances are equal.

    `details` hold the `variance`, and the comparison with the best DAG whose variances are free.

    Parameters
    ----------
    data
        Anything that `load_table` takes. The columns must be numeric, ordinal or binary.
    time_limit, seed, **options
        As for `learn`: `max_parents`, `knowledge`, `engine`, `progress`, and the options of `load_table`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> print(sc.equal_variance({"x": x, "y": x + noise}).graph)
    x --> y
    """
    return learn(data, score="equal_variance", time_limit=time_limit, seed=seed, **options)


@known_options
def cam(
    data: Any, *, time_limit: float | None = 60, seed: int = 0, **options: Unpack[IdentifiableOptions]
) -> ExactResult:
    """The causal additive model with the highest BIC: a spline for each parent, and noise of any density.

    Parameters
    ----------
    data, time_limit, seed, **options
        As for `equal_variance`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.cam({"x": x, "y": x**2 + noise / 2}).graph)
    x --> y
    """
    return learn(data, score="cam", time_limit=time_limit, seed=seed, **options)


@known_options
def anm(
    data: Any,
    *,
    regressor: Any = None,
    time_limit: float | None = 60,
    seed: int = 0,
    **options: Unpack[IdentifiableOptions],
) -> ExactResult:
    """The best DAG of nonlinear mechanisms with additive noise of any density, in which parents may interact.

    For integer columns with few values, the mechanism may be any function, and the noise is an integer too.

    Parameters
    ----------
    data, time_limit, seed, **options
        As for `equal_variance`.
    regressor
        Any object with scikit-learn's `fit` and `predict`. It replaces the built-in fits.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.anm({"x": x, "y": x**2 + noise / 2}).graph)
    x --> y
    """
    score: Any = "anm" if regressor is None else OwnRegressor(regressor)
    return learn(data, score=score, time_limit=time_limit, seed=seed, **options)


@known_options
def pnl(
    data: Any, *, time_limit: float | None = 60, seed: int = 0, **options: Unpack[IdentifiableOptions]
) -> ExactResult:
    """The post-nonlinear DAG with the highest BIC: each column is a monotone map of curves plus noise.

    Only the order of each column's values matters. The score and the residuals are those of normal scores.

    Parameters
    ----------
    data, time_limit, seed, **options
        As for `equal_variance`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.pnl({"x": x, "y": np.exp(x**2 + noise / 2)}).graph)
    x --> y
    """
    return learn(data, score="pnl", time_limit=time_limit, seed=seed, **options)


@known_options
def non_gaussian(
    data: Any, *, time_limit: float | None = 60, seed: int = 0, **options: Unpack[IdentifiableOptions]
) -> ExactResult:
    """The linear DAG with the highest BIC when the noise may have any density.

    Parameters
    ----------
    data, time_limit, seed, **options
        As for `equal_variance`.

    Returns
    -------
    ExactResult
        An `ExactResult` with `residuals` and a `model_check`.

    Examples
    --------
    >>> import satcausal as sc
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    >>> print(sc.non_gaussian({"x": x, "y": x + noise}).graph)
    x --> y
    """
    return learn(data, score="non_gaussian", time_limit=time_limit, seed=seed, **options)
