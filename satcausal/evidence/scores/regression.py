"""A child's undominated parent sets by branch and bound, for the scores that are one regression."""

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Integers
from satcausal.budget import StopFlag
from satcausal.evidence.kernels.best_subsets import Limits, Stack, SubsetScore, promising_sets, undominated
from satcausal.evidence.scores.forms import Form, RegressionFit
from satcausal.evidence.scores.levels import Found

MAX_CANDIDATES = 63  # a set of candidates is a bit mask in one signed 64-bit word


def suits(form: Form) -> bool:
    """Whether branch and bound applies: one well-conditioned regression, with no negative link cost."""
    if form.term_models or len(form.fits) != 1 or not isinstance(fit := form.fits[0], RegressionFit):
        return False
    is_likelihood = not (fit.growth or fit.squares or fit.by_size.any())
    return is_likelihood and form.link_costs.min() >= 0 and fit.moments.is_well_conditioned


def closeness(form: Form, child: int) -> NDArray[np.float64]:
    """Per variable, the correlation of its first feature with the child's, in standard errors."""
    (fit,) = form.fits
    assert isinstance(fit, RegressionFit)
    first = fit.first_feature
    return np.abs(fit.moments.matrix[first[child], first[:-1]]) * fit.moments.rows**0.5


def _features(fit: RegressionFit, variables: Integers) -> tuple[Integers, Integers]:
    """The variables' features, and for each its variable's position."""
    sizes = np.diff(fit.first_feature)[variables]
    owner = np.repeat(np.arange(len(variables)), sizes)
    return (fit.first_feature[variables] - (np.cumsum(sizes) - sizes))[owner] + np.arange(len(owner)), owner


def _start(fit: RegressionFit, child: int, required: Integers, candidates: Integers) -> Stack:
    """The root of the search: the covariance given the `required` parents, swept on all candidates."""
    matrix, (features, owner) = fit.moments.matrix, _features(fit, np.append(candidates, child))
    given, owner = matrix[features[:, None], features], owner[owner < len(candidates)]
    if len(required):
        fixed = _features(fit, required)[0]
        cross = matrix[fixed[:, None], features]
        given -= cross.T @ np.linalg.solve(matrix[fixed[:, None], fixed], cross)
    depths, size, split = len(candidates) + 1, len(features), len(owner)
    stack = Stack(
        given=np.empty((depths, size, size)),
        full=np.empty((depths, size, size)),
        owner=np.tile(owner, (depths, 1)),
        slopes=np.empty((depths, depths, size)),
        inflation=np.empty((depths, depths)),
        spare=np.empty((size, size)),
    )
    inverse, full = np.linalg.inv(given[:split, :split]), stack.full[0]
    stack.given[0], full[:split, :split] = given, -inverse
    full[split:, :split] = given[split:, :split] @ inverse
    full[split:, split:] = given[split:, split:] - full[split:, :split] @ given[:split, split:]
    return stack


def regression_families(
    form: Form,
    child: int,
    required: Integers,
    candidates: Integers,
    margin: float,
    limits: Limits,
    stop: StopFlag,
) -> tuple[Found, bool]:
    """The child's families, and whether that is all of them. `suits(form)` must hold."""
    (fit,) = form.fits
    assert isinstance(fit, RegressionFit)
    size = len(fit.weights)
    costs = np.broadcast_to(form.link_costs, (size, size))[:, child]
    masks, gains, complete = promising_sets(
        _start(fit, child, required, candidates),
        SubsetScore(float(fit.weights[child]), costs[candidates], float(margin)),
        limits._replace(parents=limits.parents - len(required)),
        stop,
    )
    if not complete:  # a part of the list proves nothing, and is slow to sort
        masks, gains = masks[:1], gains[:1]
    order = np.argsort(-gains)
    order = order[undominated(masks[order], gains[order], len(candidates), margin, stop)]
    scores = gains[order] + (form.alone[child] - costs[required].sum())
    return found_from(child, masks[order], scores, candidates, required), complete


def found_from(
    child: int, masks: Integers, scores: NDArray, candidates: Integers, required: Integers | None = None
) -> Found:
    """The families with the `required` parents and the candidates that the masks' bits stand for."""
    variables = candidates if required is None else np.append(candidates, required)
    members = np.ones((len(masks), len(variables)), bool)
    octets = masks.astype("<i8").view(np.uint8).reshape(-1, 8)
    members[:, : len(candidates)] = np.unpackbits(octets, axis=1, count=len(candidates), bitorder="little")
    order = np.argsort(variables)
    parents = np.broadcast_to(variables[order].astype(np.int32), members.shape)[members[:, order]]
    return Found(np.full(len(masks), child), scores, members.sum(axis=1), parents)
