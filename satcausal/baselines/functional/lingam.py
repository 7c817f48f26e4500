"""Linear non-Gaussian acyclic models: DirectLiNGAM (Shimizu and others 2011) and ICA-LiNGAM (2006)."""

import math
import warnings
from functools import partial

import numpy as np

from satcausal.arrays import Floats
from satcausal.baselines.functional.ordered import OrderedRun, Ranking
from satcausal.errors import InputError
from satcausal.evidence.gaussian import SINGULAR
from satcausal.evidence.identifiable.offers import NonGaussian
from satcausal.regression.least_squares import correlations_of, residuals
from satcausal.regression.scaling import standardised
from satcausal.results.result import Result

ALGORITHMS = ("direct", "ica")
BLOCK_CELLS = 1 << 15  # small enough to stay in the processor's cache
ICA_STEPS = 1000  # five times scikit-learn's default: a nearly Gaussian component settles slowly
ICA_DECIMALS = 5  # ICA's input is rounded, or it would magnify the floating-point error of a change of units
# Hyvärinen's (1998) entropy approximation: the weights of its two terms, and E log cosh of a Gaussian.
EVEN_WEIGHT, ODD_WEIGHT, GAUSSIAN_LOG_COSH = 79.047, 7.4129, 0.37457


def fit_lingam(run: OrderedRun, algorithm: str, seed: int) -> Result:
    """Find a causal order, prune each variable's predecessors, and fit the coefficients."""
    correlations = correlations_of(run.values)
    ranking = _direct_ranking(run) if algorithm == "direct" else _ica_ranking(run, seed)
    order = run.order(ranking, partial(_effects, correlations, len(run.points)))
    directed = run.connect(order, partial(_backward_selection, correlations, len(run.points)))
    slopes = np.zeros(directed.shape)
    for child in order:
        parents = np.flatnonzero(directed[:, child])
        among = correlations[parents[:, None], parents]
        slopes[parents, child] = np.linalg.solve(among, correlations[parents, child])
    noise, scales = run.points - run.points @ slopes, run.values.std(axis=0)
    coefficients = [
        {"source": run.names[a], "target": run.names[b], "value": float(slopes[a, b] * scales[b] / scales[a])}
        for a, b in np.argwhere(directed)
    ]
    return run.checked(directed, order, noise, NonGaussian, algorithm=algorithm, coefficients=coefficients)


def _negentropies(weights: Floats, series: Floats) -> Floats:
    """How far from Gaussian each row of `weights @ series` is. Those rows have mean 0 and variance 1."""
    even, odd = np.zeros((2, len(weights)))
    step = max(BLOCK_CELLS // len(weights), 1)
    for start in range(0, series.shape[1], step):
        # Single precision is ample once the differences are taken, and several times faster.
        values = (weights @ series[:, start : start + step]).astype(np.float32)
        odd += np.vecdot(values, np.exp(-0.5 * values * values))
        sizes = np.abs(values, out=values)
        even += (sizes + np.log(0.5 + 0.5 * np.exp(-2 * sizes))).sum(axis=1)
    rows = series.shape[1]
    return EVEN_WEIGHT * (even / rows - GAUSSIAN_LOG_COSH) ** 2 + ODD_WEIGHT * (odd / rows) ** 2


def _evidence_against(series: Floats) -> Floats:
    """For each variable, DirectLiNGAM's evidence that it is not the first cause.

    This is the sum of its squared negative pairwise likelihood ratios (Hyvärinen and Smith 2013).
    """
    size, rows = series.shape
    correlations = series @ series.T / rows
    scales = 1 / np.sqrt(np.maximum(1 - correlations**2, SINGULAR))
    # [cause, effect, :] makes the effect's standardised residual; the diagonal keeps the cause itself.
    weights, positions = scales[:, :, None] * np.eye(size), np.arange(size)
    weights[positions, :, positions] = -correlations * scales
    weights[positions, positions] = np.eye(size)
    causes = max(1, BLOCK_CELLS // (size * rows))
    blocks = [weights[start : start + causes].reshape(-1, size) for start in range(0, size, causes)]
    negentropy = np.concatenate([_negentropies(block, series) for block in blocks]).reshape(size, size)
    fit = negentropy + negentropy.diagonal()[:, None]
    return (np.minimum(fit - fit.T, 0) ** 2).sum(axis=1)


def _effects(correlations: Floats, rows: int, source: int, others: list[int]) -> list[int]:
    """The others that depend on `source`, given the variables that are already in the order."""
    remaining = [source, *others]
    left = np.linalg.inv(np.linalg.inv(correlations)[np.ix_(remaining, remaining)])
    strengths = left[0, 1:] ** 2 / left[0, 0] / left.diagonal()[1:]
    threshold = -math.expm1(-math.log(rows * len(others) ** 2) / rows)  # BIC's, raised for multiple tests
    return [at for at, strength in zip(others, strengths, strict=True) if strength > threshold]


def _direct_ranking(run: OrderedRun) -> Ranking:
    """Prefer the variable that looks least like an effect, with the earlier ones regressed out."""
    held = list(run.varying)
    series = run.points.T[held]

    def rank(eligible: list[int], remaining: list[int]) -> list[int]:
        nonlocal series
        for taken in [at for at in held if at not in remaining]:
            place = held.index(taken)
            del held[place]
            cause, series = series[place], np.delete(series, place, axis=0)
            series -= np.outer(series @ cause / len(cause), cause)
            series /= np.sqrt(np.vecdot(series, series) / len(cause))[:, None]
        return sorted(eligible, key=dict(zip(held, _evidence_against(series), strict=True)).__getitem__)

    return rank


def _ica_ranking(run: OrderedRun, seed: int) -> Ranking:
    """Unmix the noises, match each to its variable, and minimise the largest backward effect."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    present = [at for at in run.varying if at not in run.past]
    if len(present) < 2:
        return lambda eligible, _remaining: eligible
    if seed >= 2**32:  # scikit-learn's limit
        raise InputError(f"seed must be below 2**32, not {seed}.")
    points = run.points[:, present]
    if run.past:  # only what the past leaves unexplained is a mixture of independent noises
        points = standardised(residuals(points, run.points[:, run.past]))
    # Fix each column's sign, which would otherwise change ICA's starting point.
    points = (points * np.where(points[0] < 0, -1, 1)).round(ICA_DECIMALS)
    with warnings.catch_warnings():
        # Gaussian components never converge. The summary leaves their edges undirected.
        warnings.simplefilter("ignore", ConvergenceWarning)
        unmixing = np.abs(FastICA(max_iter=ICA_STEPS, random_state=seed).fit(points).components_)
    unmixing = unmixing[linear_sum_assignment(1 / np.maximum(unmixing.T, SINGULAR))[1]]
    effects = np.zeros((len(run.names),) * 2)  # [effect, cause]
    effects[np.ix_(present, present)] = unmixing / unmixing.diagonal()[:, None]
    np.fill_diagonal(effects, 0)
    return lambda eligible, remaining: sorted(eligible, key=lambda at: effects[at, remaining].max())


def _backward_selection(
    correlations: Floats, rows: int, child: int, candidates: list[int], kept: set[int]
) -> list[int]:
    """Drop the weakest parent for as long as that raises the BIC."""
    members = np.array([*candidates, child])
    precision = np.linalg.inv(correlations[members[:, None], members])
    present = np.ones(len(candidates), bool)
    optional = [i for i, at in enumerate(candidates) if at not in kept]
    threshold = -math.expm1(
        -math.log(rows) / rows
    )  # an edge raises BIC above this squared partial correlation
    while optional:
        strengths = precision[-1, optional] ** 2 / precision.diagonal()[optional] / precision[-1, -1]
        if strengths.min() > threshold:
            break
        weakest = optional.pop(strengths.argmin())
        precision -= np.outer(precision[weakest], precision[weakest] / precision[weakest, weakest])
        present[weakest] = False
    return members[:-1][present].tolist()
