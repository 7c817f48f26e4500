"""Replace a censored event by a pseudo-outcome for each row, whose mean is the risk by a horizon.

It is the doubly robust transformation of Rubin and van der Laan (2007): events are weighted by the inverse
probability of being uncensored so long, and a censored row is credited with its predicted risk.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Flags, Floats, Indices
from satcausal.effects.estimation.terms import CandidateTerms, Term

MOST_STEPS = 400  # Time is cut into at most so many steps, for speed. Within one, events precede censoring.
# Fitting a Cox model stops when the log relative hazards move by less than TOLERANCE, or after MOST_SWEEPS.
MOST_SWEEPS, TOLERANCE = 25, 0.01
LARGEST_HAZARD = 0.999  # keeps the logarithm of survival finite
LARGEST_LOG_HAZARD = 30  # keeps relative hazards finite when a covariate separates the events


class Hazards(NamedTuple):
    baseline: Floats  # [stratum, step]
    strata: Indices
    relative: Floats  # each row's relative hazard

    def at(self, step: int) -> Floats:
        """Each row's hazard in this step."""
        return np.minimum(self.baseline[self.strata, step] * self.relative, LARGEST_HAZARD)


def lost_early(event: Floats, time: Floats, horizon: float) -> Flags:
    return (event == 0) & (time < horizon)


def risks_by(
    horizon: float, event: Floats, time: Floats, features: Floats, strata: Indices, weights: Floats
) -> Floats:
    """Each row's pseudo-outcome. Cox models of the event and of censoring are fitted within `strata`."""
    had, lost = (event == 1) & (time <= horizon), lost_early(event, time, horizon)
    if not lost.any() or not had.any():
        return had * 1.0
    ends = np.unique(time[had | lost])
    if len(ends) > MOST_STEPS:
        ends = np.unique(np.quantile(time[had | lost], np.linspace(0, 1, MOST_STEPS), method="inverted_cdf"))
    steps = len(ends)
    last = np.where(had | lost, np.searchsorted(ends, time), steps - 1)
    of_event = _cox(had, last + 1, steps, features, strata, weights)
    of_loss = _cox(lost, last + ~had, steps, features, strata, weights)
    log_survival = sum(np.log1p(-of_event.at(step)) for step in range(steps))  # from here to the horizon
    risks, followed, least = np.zeros(len(time)), np.ones(len(time)), 1 / math.sqrt(len(time))
    for step in range(steps):
        risks += (had & (last == step)) / followed
        log_survival = log_survival - np.log1p(-of_event.at(step))
        # Weights are truncated at the square root of the sample size. The event's model supplies the rest.
        hazard = np.minimum(of_loss.at(step), 1 - least / followed) * (last + ~had > step)
        followed *= 1 - hazard
        risks -= np.expm1(log_survival) * ((lost & (last == step)) - hazard) / followed
    return risks


def _cox(
    happened: Flags, at_risk: Indices, steps: int, features: Floats, strata: Indices, weights: Floats
) -> Hazards:
    """Fit a Cox model, adding nonlinear terms that score tests select. `at_risk` counts each row's steps.

    Breslow's baseline and a Poisson regression are fitted in turn, each given the other.
    """
    from sklearn.linear_model import PoissonRegressor

    weights, shape = weights / weights.mean(), (strata.max() + 1, steps + 1)

    def baseline(relative: Floats) -> tuple[Floats, Floats]:
        """Breslow's baseline hazards, and each row's cumulative baseline hazard."""
        counts, leaving = np.zeros(shape), np.zeros(shape)
        np.add.at(counts, (strata, at_risk), weights * happened)
        np.add.at(leaving, (strata, at_risk), weights * relative)
        hazards = counts / np.maximum(np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1], np.finfo(float).tiny)
        return hazards[:, 1:], np.cumsum(hazards, axis=1)[strata, at_risk]

    candidates, terms, rows = CandidateTerms(features), list[Term](), np.arange(len(features))
    logs = np.zeros(len(rows))
    hazards, exposure = baseline(np.exp(logs))
    for _ in range(2 * bool(features.size)):  # a linear fit, and then one with the selected terms
        design, seen = candidates.design(terms, rows, features), exposure > 0
        model = PoissonRegressor(solver="newton-cholesky", warm_start=True)
        for _ in range(MOST_SWEEPS):
            model.set_params(alpha=1 / (weights @ exposure))  # a standard normal prior on each coefficient
            with warnings.catch_warnings(action="ignore"):
                model.fit(design[seen], happened[seen] / exposure[seen], (weights * exposure)[seen])
            before, logs = logs, (design @ model.coef_).clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD)
            hazards, exposure = baseline(np.exp(logs))
            if (logs - before).std() < TOLERANCE:
                break
        if not (
            terms := terms or candidates.wanted(terms, rows, weights * (happened - exposure * np.exp(logs)))
        ):
            break
    return Hazards(hazards, strata, np.exp(logs))
