"""A censored event, as a number for each row whose mean is the risk by a horizon.

It is the doubly robust transformation of Rubin and van der Laan (2007): events are weighted by the inverse
chance of having been followed so long, and a row that was lost is credited with its predicted risk.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Flags, Floats, Indices
from satcausal.effects.estimation.terms import Offers, Term

MOST_STEPS = 400  # of time. Within one, events count as coming before losses
MOST_SWEEPS = 25


class Hazards(NamedTuple):
    baseline: Floats  # [stratum, step]
    strata: Indices
    relative: Floats

    def at(self, step: int) -> Floats:
        return np.minimum(self.baseline[self.strata, step] * self.relative, 0.999)


def lost_early(event: Floats, time: Floats, horizon: float) -> Flags:
    return (event == 0) & (time < horizon)


def risks_by(
    horizon: float, event: Floats, time: Floats, features: Floats, strata: Indices, weights: Floats
) -> Floats:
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
        # No weight grows past the root of the rows' number, and beyond that the event's model takes over.
        hazard = np.minimum(of_loss.at(step), 1 - least / followed) * (last + ~had > step)
        followed *= 1 - hazard
        risks -= np.expm1(log_survival) * ((lost & (last == step)) - hazard) / followed
    return risks


def _cox(
    happened: Flags, at_risk: Indices, steps: int, features: Floats, strata: Indices, weights: Floats
) -> Hazards:
    """Cox's model, with the terms that the rows call for. `at_risk` counts each row's steps.

    Breslow's baseline and a Poisson regression are fitted in turn, each given the other.
    """
    from sklearn.linear_model import PoissonRegressor

    weights, shape = weights / weights.mean(), (strata.max() + 1, steps + 1)

    def baseline(relative: Floats) -> tuple[Floats, Floats]:
        """With each row's sum of it."""
        counts, leaving = np.zeros(shape), np.zeros(shape)
        np.add.at(counts, (strata, at_risk), weights * happened)
        np.add.at(leaving, (strata, at_risk), weights * relative)
        hazards = counts / np.maximum(np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1], np.finfo(float).tiny)
        return hazards[:, 1:], np.cumsum(hazards, axis=1)[strata, at_risk]

    offers, terms, rows = Offers(features), list[Term](), np.arange(len(features))
    logs = np.zeros(len(rows))
    hazards, exposure = baseline(np.exp(logs))
    for _ in range(2 * bool(features.size)):
        design, seen = offers.design(terms, rows, features), exposure > 0
        model = PoissonRegressor(solver="newton-cholesky", warm_start=True)
        for _ in range(MOST_SWEEPS):
            model.set_params(alpha=1 / (weights @ exposure))  # a standard normal prior on each coefficient
            with warnings.catch_warnings(action="ignore"):
                model.fit(design[seen], happened[seen] / exposure[seen], (weights * exposure)[seen])
            before, logs = logs, (design @ model.coef_).clip(-30, 30)
            hazards, exposure = baseline(np.exp(logs))
            if (logs - before).std() < 0.01:
                break
        if not (terms := terms or offers.wanted(terms, rows, weights * (happened - exposure * np.exp(logs)))):
            break
    return Hazards(hazards, strata, np.exp(logs))
