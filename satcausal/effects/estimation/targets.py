"""Doubly robust estimates from complete rows: of a contrast between levels, and of a dose.

Cross-fitted models supply the propensity, and the nonlinear part of the outcome. One regression on all rows
then fits the linear part and corrects those models' errors. The estimate is consistent if either model is. If
the data need neither, it is ordinary least squares.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from satcausal.arrays import Floats
from satcausal.effects.estimation.estimates import Estimate
from satcausal.effects.estimation.learners import FEWEST_OF_EACH, Effort, Learner
from satcausal.effects.estimation.regression import Average, Regression
from satcausal.effects.estimation.rows import FEWEST_IN_GROUP, Rows, as_features, indicators
from satcausal.effects.estimation.terms import Spline
from satcausal.regression.least_squares import fitted
from satcausal.regression.scaling import group_means, standardised

# A row lacks overlap if its propensity for the other level is this many times below that level's overall
# share. With equal groups that is a propensity under 0.033, near the usual trimming limits of 0.01 to 0.1.
OVERLAP_RATIO = 15.0


class Approach(NamedTuple):
    is_risk: bool = False  # whether the outcome's mean is a risk, so that ratios make sense
    randomised: bool = False  # the propensity is then the same for every row
    within: bool = False  # each cluster is compared with itself
    effort: Effort = Effort.TREES
    seed: int = 0

    @property
    def straight(self) -> bool:
        """Plain regression, with no cross-fitting."""
        return self.effort == Effort.LINES

    def learner(self, features: Floats, rows: Rows) -> Learner:
        return Learner(features, rows.weights, rows.clusters, self.seed, self.effort)


@dataclass(frozen=True)
class Fit:
    effect: Estimate
    influence: Floats  # what each row or cluster adds to its error
    bias_scale: float = math.nan  # see `Regression.bias_scale`
    log_ratios: Mapping[str, Estimate] = field(default_factory=dict)  # of "risk" and "odds"
    means: Mapping[float, Estimate] = field(default_factory=dict)  # of the outcome, by level or dose
    contrasts: Mapping[float, Estimate] = field(default_factory=dict)  # each level against the reference
    overlap: float | None = None  # see `_overlap`
    linearity_pvalue: float = 1.0  # of the test that the dose-response curve is linear
    learners: frozenset[str] = frozenset()  # the nonlinear parts of the models
    has_propensity: bool = False  # whether the propensity was modelled


def joined(fits: Sequence[Fit], join: Callable[[list[Estimate]], Estimate]) -> Fit:
    """Combine each estimate across the fits with `join`. The other fields are those of the first fit."""

    def each_of(parts: Sequence[Mapping]) -> dict:
        shared = [key for key in parts[0] if all(key in part for part in parts)]
        return {key: join([part[key] for part in parts]) for key in shared}

    return replace(
        fits[0],
        effect=join([fit.effect for fit in fits]),
        log_ratios=each_of([fit.log_ratios for fit in fits]),
        means=each_of([fit.means for fit in fits]),
        contrasts=each_of([fit.contrasts for fit in fits]),
    )


def _predictors(rows: Rows, cause: Floats, approach: Approach) -> Floats:
    """The nuisance models' features. A cluster's mean treatment is added (Arkhangelsky and Imbens 2024)."""
    if approach.straight:
        return rows.covariates[:, :0]
    if not approach.within or rows.clusters is None:
        return rows.covariates
    return np.hstack([rows.covariates, standardised(group_means(cause, rows.clusters))])


def _has_both_outcomes(outcome: Floats) -> bool:
    """Whether there are enough events and non-events for the logarithm of a ratio to be stable."""
    return bool(min((outcome > 0.5).sum(), (outcome <= 0.5).sum()) >= FEWEST_IN_GROUP)


def _log_ratios(regression: Regression, high: Average, low: Average) -> dict[str, Estimate]:
    if not all(0 < each.value < 1 for each in (high, low)):
        return {}
    risks = [each.transformed(math.log(each.value), 1 / each.value) for each in (high, low)]
    odds = [each.transformed(logit(each.value), 1 / (each.value * (1 - each.value))) for each in (high, low)]
    return {"risk": regression.estimate(risks[0] - risks[1]), "odds": regression.estimate(odds[0] - odds[1])}


# Levels


def between_levels(
    rows: Rows, level: int, reference: int, among: int | None, approach: Approach
) -> Fit | None:
    """Augmented inverse-probability weighting, for the rows at the level `among` or for all.

    None if the covariates determine the cause.
    """
    levels = [
        reference,
        level,
        *(each for each in np.unique(rows.cause).tolist() if each not in (reference, level)),
    ]
    members = indicators(rows.cause, levels)
    predictors = _predictors(rows, members[:, 1:], approach)
    of_cause = approach.learner(predictors[:, : 0 if approach.randomised else None], rows)
    probabilities = _propensities(of_cause, members)
    tilt = np.ones(len(members)) if among is None else probabilities[:, levels.index(among)]
    shares = rows.weights * (1 if among is None else rows.cause == among)
    shares = shares / shares.sum()

    settings = np.eye(len(levels))[:, 1:]
    features = np.hstack([members[:, 1:], predictors]) if predictors.size else predictors
    of_outcome = approach.learner(features, rows)
    (own_nonlinear,), nonlinear_parts = np.split(of_outcome.nonlinear_part(rows.outcome, list(settings)), [1])
    balancing, reached = _balancing(members, probabilities, tilt)
    regression = Regression(
        rows.outcome - own_nonlinear,
        rows.covariates,
        members[:, 1:],
        rows.weights * balancing,
        rows.clusters,
        within=approach.within,
    )
    if not regression.has_term[0]:
        return None
    whole, part = (rows.weights * each / (rows.weights @ each) for each in (tilt, tilt * reached))
    beyond = (nonlinear_parts - np.mean(nonlinear_parts[:2], axis=0)) @ (whole - part)
    means = [
        replace(regression.average(setting, nonlinear, shares), extrapolated=extrapolated)
        for setting, nonlinear, extrapolated in zip(settings, nonlinear_parts, beyond, strict=True)
    ]
    known = [at for at in np.argsort(levels).tolist() if at == 0 or regression.has_term[at - 1]]
    effect = means[1] - means[0]
    has_ratios = approach.is_risk and all(
        _has_both_outcomes(rows.outcome[members[:, at] > 0]) for at in (0, 1)
    )
    return Fit(
        regression.estimate(effect),
        regression.influence(effect),
        regression.bias_scale(effect, rows.weights),
        _log_ratios(regression, means[1], means[0]) if has_ratios else {},
        {levels[at]: regression.estimate(means[at]) for at in known},
        {levels[at]: regression.estimate(means[at] - means[0]) for at in known if at},
        overlap=None if approach.within else _overlap(members, probabilities, shares, rows.weights),
        learners=frozenset(of_cause.used | of_outcome.used),
        has_propensity=bool(np.ptp(probabilities[:, 0]) > 0),
    )


def _propensities(learner: Learner, members: Floats) -> Floats:
    """The probability of each level of the cause, as `[row, level]`."""
    if members.shape[1] == 2:
        chance = learner.probabilities(members[:, 1] > 0)
        return np.column_stack([1 - chance, chance])
    probabilities = np.column_stack([learner.probabilities(each > 0) for each in members.T])
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _balancing(members: Floats, probabilities: Floats, tilt: Floats) -> tuple[Floats, Floats]:
    """Inverse-probability weights towards the target population, whose relative density is `tilt`.

    Where either compared level would give a row too much weight, the weights of both are shrunk alike. The
    groups stay balanced, and the outcome model supplies the effect in that region. The second array is the
    share of its weight that each row kept.
    """
    carried = tilt[:, None] / probabilities / tilt.sum()
    most = 1 / math.sqrt(members[:, :2].sum(axis=0).min())
    kept = np.minimum(1, most / carried[:, :2].max(axis=1))
    return np.minimum((carried * members).sum(axis=1) * kept, most), kept


def _overlap(members: Floats, probabilities: Floats, shares: Floats, weights: Floats) -> float:
    """The share of rows with overlap (see `OVERLAP_RATIO`), in the compared group where it is smaller."""
    matched = probabilities[:, :2] * OVERLAP_RATIO > np.average(members[:, :2], axis=0, weights=weights)
    groups = [(shares * members[:, at], matched[:, 1 - at]) for at in (0, 1)]
    return min(float(np.average(found, weights=own)) for own, found in groups if own.any())


# Doses


def per_dose(
    rows: Rows, doses: Sequence[float], contrast: tuple[float, float] | None, approach: Approach
) -> Fit | None:
    """The slope of the partially linear model (Robinson 1988), or a contrast; and the mean at each dose.

    None if the covariates determine the cause.
    """
    if not (unit := rows.cause.std()):
        return None
    dose = as_features(rows.cause)
    learner = approach.learner(_predictors(rows, dose, approach), rows)
    dose_nonlinear = np.zeros_like(dose) if approach.randomised else learner.nonlinear_part(dose[:, 0]).T

    def regressed(outcome: Floats, background: Floats, terms: Floats) -> Regression:
        return Regression(outcome, background, terms, rows.weights, rows.clusters, within=approach.within)

    # Taking out a rough slope first leaves the outcome's model less to learn.
    first = regressed(rows.outcome, np.hstack([rows.covariates, dose_nonlinear]), dose)
    if not first.has_term[0]:
        return None
    rough = first.coefficient(0).value
    nonlinear = learner.nonlinear_part(rows.outcome - rough * dose[:, 0])[0]
    regression = regressed(
        rows.outcome - nonlinear - rough * dose_nonlinear[:, 0], rows.covariates, dose - dose_nonlinear
    )
    effect, shares = regression.coefficient(0) * (1 / unit), rows.weights / rows.weights.sum()
    risk, log_ratios = float(shares @ rows.outcome), {}
    if approach.is_risk and _has_both_outcomes(rows.outcome) and 0 < risk < 1:
        scales = {"risk": 1 / risk, "odds": 1 / (risk * (1 - risk))}
        log_ratios = {name: regression.estimate(effect * scale) for name, scale in scales.items()}
    means, linearity_pvalue = {}, 1.0
    if len(doses) or contrast:
        curve = _Curve(rows, dose_nonlinear, nonlinear, approach)
        means = {each: curve.regression.estimate(curve.mean(each)) for each in doses}
        linearity_pvalue = curve.linearity_pvalue
        if contrast:
            regression, (high, low) = curve.regression, map(curve.mean, contrast)
            effect, log_ratios = high - low, _log_ratios(regression, high, low) if log_ratios else {}
    return Fit(
        regression.estimate(effect),
        regression.influence(effect),
        regression.bias_scale(effect, rows.weights),
        log_ratios,
        means,
        linearity_pvalue=linearity_pvalue,
        learners=frozenset(learner.used),
        has_propensity=bool(rows.covariates.size) and not (approach.randomised or approach.straight),
    )


class _Curve:
    """A spline in the dose, adjusted for the outcome model and the propensity function.

    That function is the dose that the covariates predict (Imai and van Dyk 2004). The slope may vary with it.
    An effect that varies in any other way does not distort the curve.
    """

    def __init__(self, rows: Rows, dose_nonlinear: Floats, nonlinear: Floats, approach: Approach) -> None:
        self._centre, self._unit, self._nonlinear = rows.cause.mean(), rows.cause.std(), nonlinear
        self._shares = rows.weights / rows.weights.sum()
        dose, background = as_features(rows.cause), rows.covariates
        self._spline, self._expected = Spline(dose[:, 0]), dose[:, :0]
        if background.size and not approach.randomised and len(dose) > FEWEST_OF_EACH * background.shape[1]:
            self._expected = fitted(dose - dose_nonlinear, standardised(background)) + dose_nonlinear
            expected = self._expected[:, 0]
            background = np.hstack([background, self._expected, Spline(expected)(expected)])
        terms = self._terms(dose)
        self.regression = Regression(
            rows.outcome - nonlinear, background, terms, rows.weights, rows.clusters, within=approach.within
        )
        self.linearity_pvalue = self.regression.p_value(range(1, terms.shape[1] - self._expected.shape[1]))

    def _terms(self, dose: Floats) -> Floats:
        return np.hstack([dose, self._spline(dose[:, 0]), dose * self._expected])

    def mean(self, dose: float) -> Average:
        setting = np.full((len(self._shares), 1), (dose - self._centre) / self._unit)
        return self.regression.average(self._terms(setting), self._nonlinear, self._shares)
