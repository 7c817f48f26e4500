"""Logistic regressions of all events at once, which share a hidden burden. The burden is summed out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, logit, softmax

from satcausal.arrays import Floats
from satcausal.graphs.graph import Matrix

# Burden is a standardised latent variable on five points. The points' shares are fitted, so they can describe
# either two kinds of sample or a continuum. Their prior is centred on a bell shape.
BURDENS = np.linspace(-2, 2, 5)
FIRST_SHARES = np.array([0.1, 0.25, 0.3, 0.25, 0.1])
# The priors are normal in log odds. They are weak, except that events are taken to follow burden much alike.
INTERCEPT_SD = 2.0
LEVEL_SD = 1.0  # the effect of a covariate's level
BURDEN_SD = 2.0  # the effect of burden that all events share
LOADING_SD = 0.4  # one event's departure from that effect
SHARE_SD = 1.5  # the log shares of BURDENS
INTERCEPT_MEAN = -2.0  # gives an event that is never seen about half a sample, as `smoothed` does
TOLERANCE, MOST_STEPS = 1e-6, 200  # held-out likelihoods have settled well before either


class Weights(NamedTuple):
    """The fitted coefficients, in log odds. Each column belongs to one event."""

    inputs: Floats
    levels: Floats  # an intercept, and then each level of each covariate
    first_level: NDArray[np.int64]  # per covariate
    by_burden: Floats
    burden_shares: Floats

    def by_covariates(self, covariates: NDArray[np.int64]) -> Floats:
        return self.levels[0] + self.levels[covariates + self.first_level].sum(axis=1)


class _Posterior:
    """The negative log posterior and its gradient. Parameters are scaled to about equal curvature."""

    def __init__(self, design: Floats, effects: Matrix, spreads: Floats, burdens: Floats) -> None:
        keys = np.ascontiguousarray(np.packbits(np.hstack([design > 0, effects]), axis=1))
        _, first, self.counts = np.unique(
            keys.view(f"V{keys.shape[1]}"), return_index=True, return_counts=True
        )
        # Centred inputs leave the intercepts nearly independent of the other weights.
        self.centres = np.append(design[:, :-1].mean(axis=0), 0)
        self.design, self.effects = design[first] - self.centres, effects[first].astype(float)
        self.free, self.burdens = spreads > 0, burdens
        frequencies = (effects.sum(axis=0) + 0.5) / (len(effects) + 1)
        variances = frequencies * (1 - frequencies)
        events, levels = effects.shape[1], len(burdens)
        self.ends = np.cumsum([self.free.sum(), 1, events])
        self.precisions = (
            np.concatenate([spreads[self.free], [BURDEN_SD], [LOADING_SD] * events, [SHARE_SD] * levels])
            ** -2.0
        )
        # Rough second derivatives are enough: they only precondition the optimiser.
        curvatures: list[ArrayLike] = [
            np.outer(self.counts @ self.design**2, variances)[self.free],
            [len(effects) * variances.sum() / 4],
            len(effects) * variances / 2,
            [len(effects) / 4 / levels] * levels,
        ]
        self.scales = (self.precisions + np.concatenate(curvatures)) ** -0.5
        start = np.zeros(len(self.scales))
        start[self.ends[0] - events : self.ends[0]] = logit(frequencies) - INTERCEPT_MEAN
        start[self.ends[0]] = levels > 1  # start with burden raising the events' odds, which fixes its sign
        self.start = start / self.scales

    def parts(self, scaled: Floats) -> tuple[Floats, Floats, Floats]:
        """The weights of the centred inputs, the shifts by burden, and the burdens' log shares."""
        free, common, departures, shares = np.split(scaled * self.scales, self.ends)
        weights = np.zeros(self.free.shape)
        weights[self.free] = free
        weights[-1] += INTERCEPT_MEAN
        first_shares = np.log(FIRST_SHARES) if len(shares) > 1 else 0
        return weights, np.outer(self.burdens, common + departures), log_softmax(shares + first_shares)

    def __call__(self, scaled: Floats) -> tuple[float, Floats]:
        weights, by_burden, log_shares = self.parts(scaled)
        log_odds = self.design @ weights + by_burden[:, None]  # burdens by rows by events
        small = np.exp(-np.abs(log_odds))
        fits = (self.effects * log_odds - np.maximum(log_odds, 0) - np.log1p(small)).sum(axis=2)
        fits += log_shares[:, None]
        belief = softmax(fits, axis=0)
        loglik = self.counts @ (fits.max(axis=0) - np.log(belief.max(axis=0)))
        belief *= self.counts
        residuals = belief[:, :, None] * (self.effects - np.where(log_odds > 0, 1, small) / (1 + small))
        by_loading = self.burdens @ residuals.sum(axis=1)
        slopes = [
            (self.design.T @ residuals.sum(axis=0))[self.free],
            [by_loading.sum()],
            by_loading,
            belief.sum(axis=1) - self.counts.sum() * np.exp(log_shares),
        ]
        parameters = scaled * self.scales
        pull = self.precisions * parameters
        return pull @ parameters / 2 - loglik, (pull - np.concatenate(slopes)) * self.scales


def fitted_weights(
    inputs: Floats, effects: Matrix, spreads: Floats, covariates: NDArray[np.int64], with_burden: bool
) -> Weights:
    """The posterior mode. `spreads` are each input's prior standard deviations, and 0 where it is unused."""
    sizes, events = covariates.max(axis=0) + 1, effects.shape[1]
    levels = [column[:, None] == np.arange(size) for column, size in zip(covariates.T, sizes, strict=True)]
    design = np.column_stack([inputs, *levels, np.ones(len(inputs))])
    spreads = np.vstack([spreads, np.full((sizes.sum(), events), LEVEL_SD), np.full(events, INTERCEPT_SD)])
    posterior = _Posterior(design, effects, spreads, BURDENS if with_burden else np.zeros(1))
    options = {"ftol": TOLERANCE, "maxiter": MOST_STEPS}
    mode = minimize(posterior, posterior.start, jac=True, method="L-BFGS-B", options=options).x
    weights, by_burden, log_shares = posterior.parts(mode)
    intercepts = weights[-1] - posterior.centres @ weights
    return Weights(
        inputs=weights[: inputs.shape[1]],
        levels=np.vstack([intercepts, weights[inputs.shape[1] : -1]]),
        first_level=1 + np.cumsum(sizes) - sizes,
        by_burden=by_burden,
        burden_shares=np.exp(log_shares),
    )
