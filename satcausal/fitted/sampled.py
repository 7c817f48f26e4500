"""Sampled answers, by likelihood weighting (Fung and Chang 1990) on a Latin hypercube."""

from typing import NamedTuple

import numpy as np

from satcausal.arrays import Floats
from satcausal.fitted.network import Part
from satcausal.fitted.terms import Values


class Draws(NamedTuple):
    outcomes: Floats  # [row, draw, state]: the target's probabilities, or its value as the only state
    log_weights: Floats  # [row, draw]

    @property
    def weights(self) -> Floats:
        """They sum to 1 in each row, or are NaN if no draw fits its evidence."""
        with np.errstate(invalid="ignore"):
            weights = np.exp(self.log_weights - self.log_weights.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def means(self) -> tuple[Floats, Floats]:
        """The weighted means as `[row, state]`, and each row's effective sample size."""
        weights = self.weights
        return np.einsum("rd,rds->rs", weights, self.outcomes), np.nan_to_num(1 / (weights**2).sum(axis=1))


def weighted_draws(
    part: Part, known: Values, rows: int, shares: Floats, random: np.random.Generator, floor: float = -np.inf
) -> Draws:
    """Unknown variables are drawn from their mechanisms, and the given ones weight each draw.

    Each unknown takes its quantiles at `shares`, in a random order. A categorical target is summed over, not
    drawn. All rows share the same draws of the noise, so that a row's answer does not depend on the others.
    """
    values = {at: own[:, None] for at, own in known.items() if at not in part.unknown}
    log_weights, states = np.zeros((1, rows, len(shares))), 0
    for mechanism in part.mechanisms:
        child = mechanism.family.child
        if child == part.target and (states := mechanism.family.states):
            values[child] = np.arange(states, dtype=np.float64)[:, None, None]
        if child in values:
            log_weights = log_weights + np.maximum(mechanism.log_density(values), floor)
        else:
            values[child] = mechanism.quantile(values, random.permutation(shares))
    if not states:
        return Draws(np.broadcast_to(values[part.target], (rows, len(shares)))[..., None], log_weights[0])
    totals = np.logaddexp.reduce(log_weights, axis=0)
    shares = np.exp(log_weights - np.where(totals > -np.inf, totals, 0))
    return Draws(np.moveaxis(shares, 0, -1), totals)
