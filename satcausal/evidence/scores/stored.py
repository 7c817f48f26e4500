"""Store the local scores that correlation matrices determine, so that no family need be listed."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.reading.sample import Sample
from satcausal.evidence.scores.continuous import Bge, Gaussian
from satcausal.evidence.scores.local import LARGEST_SCORE, Flat, LocalScore, PerEnvironment, WithEdgePrior
from satcausal.evidence.scores.main_effects import MainEffects
from satcausal.evidence.scores.saved_interactions import SavedInteractions

MOST_CELLS = 1_000_000  # in all the matrices of one file, which then has about 10 MB
LARGEST = 1e300  # a stored number beyond it, or a sample size below its reciprocal, would overflow
LARGEST_CORRELATION = 1 + 1e-6  # allows for rounding
Content = dict[str, Any]


def _parts(local: LocalScore) -> list[LocalScore]:
    if type(local) is PerEnvironment:
        return [local.first, *local.others]
    return [local.inner] if type(local) is WithEdgePrior else []


def _in_order(local_scores: Sequence[LocalScore]) -> list[LocalScore]:
    """Each distinct score once, with composite scores after their parts."""
    listed: list[LocalScore] = []
    for local in dict.fromkeys(local_scores):
        listed += [*_in_order(_parts(local)), local]
    return list(dict.fromkeys(listed))


def _cells(local: LocalScore) -> float:
    """The number of matrix entries that storing the score takes; infinite if it cannot be stored."""
    if type(local) is SavedInteractions:
        return _cells(local.inner)
    if type(local) in (Gaussian, Bge, MainEffects):
        return float(vars(local)["moments"].matrix.size * (1 + (type(local) is MainEffects)))
    if type(local) is WithEdgePrior:
        return local.log_odds.size if np.ptp(local.log_odds) else 0
    return 0 if type(local) in (Flat, PerEnvironment) else math.inf


def are_small_matrices(local_scores: Sequence[LocalScore]) -> bool:
    return sum(map(_cells, _in_order(local_scores))) <= MOST_CELLS


def _moments_content(moments: Correlations) -> Content:
    below = moments.matrix[np.tril_indices_from(moments.matrix, -1)]
    return {
        "rows": float(moments.rows),
        "variances": moments.variances.tolist(),
        "correlations": below.tolist(),
    }


def _content(local: LocalScore) -> Content:
    if type(local) is Gaussian:
        return {"score": "gaussian", "penalty": float(local.penalty)} | _moments_content(local.moments)
    if type(local) is Bge:
        return {"score": "bge", "ess": float(local.ess)} | _moments_content(local.moments)
    if type(local) is MainEffects:
        return {
            "score": "main_effects",
            "features": local.sample.sizes.tolist(),
            "effective_rows": float(local.moments.rows),
            "link_costs": local.link_costs.ravel().tolist(),
        } | _moments_content(local.sample.moments)
    if type(local) is SavedInteractions:
        return _content(local.inner) | {"interactions": [[*members, gain] for members, gain in local.triples]}
    if type(local) is WithEdgePrior:
        log_odds = local.log_odds.ravel()
        return {"score": "edge_prior", "log_odds": (log_odds if np.ptp(log_odds) else log_odds[:1]).tolist()}
    return {"score": "sum" if type(local) is PerEnvironment else "flat"}


def scores_content(local_scores: Sequence[LocalScore]) -> Content:
    """The scores as JSON. `are_small_matrices` must hold. Scores refer to each other by position."""
    place = {local: at for at, local in enumerate(_in_order(local_scores))}
    return {
        "scores": [_content(local) | {"parts": [place[part] for part in _parts(local)]} for local in place],
        "score_of": [place[local] for local in local_scores],
    }


def _numbers(values: Any, count: int, least: float = -LARGEST, most: float = LARGEST) -> NDArray[np.float64]:
    numbers = np.array(values, dtype=float, ndmin=1)
    if numbers.shape != (count,) or not ((least <= numbers) & (numbers <= most)).all():
        raise ValueError("a score's numbers have the wrong count or range")
    return numbers


def _number(value: Any, least: float) -> float:
    return float(_numbers(value, 1, least, LARGEST_SCORE)[0])


def _moments(content: Mapping[str, Any], size: int) -> Correlations:
    variances = _numbers(content["variances"], size, 0)
    below = _numbers(content["correlations"], math.comb(size, 2), -LARGEST_CORRELATION, LARGEST_CORRELATION)
    matrix = np.zeros((size, size))
    matrix[np.tril_indices(size, -1)] = below
    moments = Correlations(matrix + matrix.T + np.eye(size), _number(content["rows"], 0))
    moments.variances = variances
    return moments


def _main_effects(content: Mapping[str, Any], size: int) -> LocalScore:
    first = np.append(0, np.cumsum(_numbers(content["features"], size, 1, MOST_CELLS).astype(np.int64)))
    found = []
    for a, b, c, gain in content.get("interactions", ()):
        a, b, c = sorted({range(size).index(member) for member in (a, b, c)})
        found.append(((a, b, c), _number(gain, 0)))
    # The level served only to set the links' costs, which are stored.
    sample = Sample(_moments(content, int(first[-1])), first, size, math.nan)
    link_costs = _numbers(content["link_costs"], size * size, 0).reshape(size, size)
    score = MainEffects(sample, _number(content["effective_rows"], 0), link_costs)
    return SavedInteractions(score, found) if found else score


def _score(content: Mapping[str, Any], parts: list[LocalScore], size: int) -> LocalScore:
    match content["score"]:
        case "gaussian":
            return Gaussian(_moments(content, size), _number(content["penalty"], 0))
        case "bge":
            return Bge(_moments(content, size), _number(content["ess"], 1 / LARGEST))
        case "main_effects":
            return _main_effects(content, size)
        case "edge_prior":
            log_odds = _numbers(content["log_odds"], 1 if len(content["log_odds"]) == 1 else size * size)
            return WithEdgePrior(parts[0], np.resize(log_odds, (size, size)))
        case "sum":
            return PerEnvironment(parts)
        case "flat":
            return Flat()
    raise ValueError("a score is of an unknown kind")


def scores_from(content: Mapping[str, Any], size: int) -> list[LocalScore]:
    """The inverse of `scores_content`. Compiled code trusts the sizes, so all is checked."""
    made: list[LocalScore] = []
    for each in content["scores"]:
        made.append(_score(each, [made[range(len(made)).index(at)] for at in each["parts"]], size))
    if len(content["score_of"]) != size:
        raise ValueError("a variable has no score")
    return [made[range(len(made)).index(at)] for at in content["score_of"]]
