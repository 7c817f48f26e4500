"""The effect under one adjustment set: fit the outcome, then average its predictions over the rows."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from satcausal.arrays import Floats
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.effects.comparison import Comparison
from satcausal.effects.estimates import Estimate, pooled
from satcausal.effects.overlap import overlap
from satcausal.effects.rows import EffectRows, Flags, Rows
from satcausal.effects.terms import Terms, chosen_terms
from satcausal.errors import InputError
from satcausal.evidence.gaussian import Correlations
from satcausal.regression.least_squares import independent_columns

STEP = 1e-4  # in standard deviations of the cause: a slope is the change over this much, both ways
FEWEST_EVENTS = 3  # of each outcome in each group; with fewer, log odds run off to infinity
FEWEST_GROUPS = 4  # subjects; their spread is what the interval is made from
SPARE_ROWS = 3
Level = int | None  # of the cause; None for a slope


class Fit(NamedTuple):
    effects: dict[Level, Estimate]
    log_odds: dict[Level, Estimate]  # empty unless the outcome is two-valued, with enough of both values
    rows: int
    terms: Terms = Terms()


class Regressions:
    """Fits for subsets of `covariates`, to rows or to a covariance matrix."""

    def __init__(
        self,
        table: Table,
        comparison: Comparison,
        covariates: Iterable[int],
        usable: Flags,
        *,
        seed: int = 0,
        linear: bool = False,
    ) -> None:
        self.table, self.comparison, self._linear = table, comparison, linear
        self.rows = None if table.values is None else EffectRows(table, comparison, covariates, usable, seed)

    def fit(self, covariates: Sequence[int]) -> Fit | None:
        """None if the covariates fix the cause, so that no two rows can be compared."""
        if self.rows is None:
            return self._from_covariance(covariates)
        copies = self.rows.complete(covariates)
        first, count = copies[0], len(copies[0].outcome)
        self._require_rows(count, Terms().background(first).shape[1] + first.cause.shape[1], covariates)
        if first.groups is not None and len(np.unique(first.groups)) < FEWEST_GROUPS:
            raise InputError(
                f"An interval needs at least {FEWEST_GROUPS} subjects. Leave out subject, and adjust for it "
                "as a category."
            )
        measurements = {column for column in covariates if self.table.levels[column] is None}
        terms = Terms() if self._linear else chosen_terms(first, measurements)
        logistic = self.comparison.event is not None and _has_both_outcomes(first, bool(self.rows.levels))
        fits = [_standardised(rows, terms, self.rows.levels, logistic) for rows in copies]
        if not all(fits):
            return None
        effects, log_odds = (
            {level: pooled([fit[part][level] for fit in fits]) for level in fits[0][part]} for part in (0, 1)
        )
        return Fit(effects, log_odds, count, terms)

    def overlap(self, covariates: Sequence[int]) -> float | None:
        """The share of the compared rows that have counterparts in the other group; None for a slope."""
        if self.rows is None or self.comparison.level is None:
            return None
        return overlap(self.rows.complete(covariates)[0], self.rows.levels.index(self.comparison.level))

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.rows.notes) if self.rows else ()

    def described(self, fit: Fit) -> str:
        """The method behind a fit, as a clause."""
        if self.rows is None:
            return "linear regression from the covariance matrix, with errors that assume normal noise"
        table, names = self.rows.table, self.table.names
        parts = ["logistic regression" if fit.log_odds else "linear regression"]
        if fit.terms.curved:
            parts.append(f"with natural splines in {listed(names[at] for at in fit.terms.curved)}")
        if fit.terms.modifiers:
            parts.append(f"with an effect that varies by {listed(names[at] for at in fit.terms.modifiers)}")
        if fit.log_odds or fit.terms.modifiers:
            parts.append("averaged over the rows")
        if self.rows.within_subjects:
            parts.append("within subjects")
        if self.rows.copies > 1:
            parts.append(f"pooled over {self.rows.copies} imputations of the gaps")
        clusters = "runs of neighbouring rows" if table.past or table.serial else "subject"
        dependent = bool(table.past) or table.serial or table.subjects is not None
        return ", ".join([*parts, "with robust standard errors" + f" clustered by {clusters}" * dependent])

    def _require_rows(self, rows: int, terms: int, covariates: Sequence[int]) -> None:
        if rows < terms + SPARE_ROWS:
            names = [self.table.names[at] for at in (*self.comparison[:2], *covariates)]
            raise InputError(
                f"The effect cannot be estimated: {rows:,} usable rows record {listed(names)}, and the "
                f"regression has {terms} terms. Add rows, or give a smaller adjustment."
            )

    def _from_covariance(self, covariates: Sequence[int]) -> Fit:
        """The robust error needs rows, so this one assumes normal noise."""
        table, columns = self.table, [self.comparison.cause, *covariates, self.comparison.outcome]
        assert table.covariance is not None
        self._require_rows(table.rows, len(columns), covariates)
        moments = Correlations(table.covariance[np.ix_(columns, columns)], table.rows)
        inverse, ties = np.linalg.inv(moments.matrix[:-1, :-1]), moments.matrix[:-1, -1]
        slopes, scale = inverse @ ties, math.sqrt(moments.variances[-1] / moments.variances[0])
        spare = table.rows - len(columns)
        error = math.sqrt(max(1 - slopes @ ties, 0) * inverse[0, 0] / spare)
        return Fit({None: Estimate(float(slopes[0] * scale), error * scale, spare)}, {}, table.rows)


def _has_both_outcomes(rows: Rows, grouped: bool) -> bool:
    groups = np.ones((len(rows.outcome), 1))
    if grouped:
        groups = np.column_stack([rows.cause, 1 - rows.cause.sum(axis=1)])
    return bool(min((rows.outcome @ groups).min(), ((1 - rows.outcome) @ groups).min()) >= FEWEST_EVENTS)


def _fitted(outcome: Floats, design: Floats, groups: Any, logistic: bool) -> tuple[Floats, Floats, float]:
    """The coefficients, their robust covariance, and its degrees of freedom."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import OLS

    (rows, terms), inflation = design.shape, 1.0
    robust: dict[str, Any] = {"cov_type": "HC0" if logistic else "HC3"}
    if groups is not None:
        distinct, groups = np.unique(groups, return_inverse=True)
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    elif logistic:
        inflation = rows / (rows - terms)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a rare category that predicts the outcome does not upset the means
        if logistic:
            fit = GLM(outcome, design, family=Binomial(), hasconst=True).fit(maxiter=25, **robust)
        else:
            fit = OLS(outcome, design, hasconst=True).fit(**robust)
            if not np.isfinite(fit.cov_params()).all():  # HC3 divides by zero at a row with a term of its own
                fit = fit.model.fit(cov_type="HC1")
    return fit.params, fit.cov_params() * inflation, rows - terms if groups is None else len(distinct) - 1


def _standardised(
    rows: Rows, terms: Terms, levels: Sequence[int], logistic: bool
) -> tuple[dict[Level, Estimate], ...]:
    """The effects and log odds ratios, with errors by the delta method; nothing without overlap."""
    count, unit = len(rows.outcome), 1.0
    settings: dict[Level, tuple[Floats, Floats]] = {}
    if levels:
        cause, reference = rows.cause, np.zeros_like(rows.cause)
        for level, chosen in zip(levels, np.eye(len(levels)), strict=True):
            settings[level] = reference + chosen, reference
    elif spread := rows.cause.std():
        cause, unit = (rows.cause - rows.cause.mean()) / spread, 2 * STEP * spread
        settings[None] = cause + STEP, cause - STEP
    else:
        return ()
    background = terms.background(rows)
    design = np.hstack([background, terms.of_cause(rows, cause)])
    kept = independent_columns(design)
    if not kept[background.shape[1] :][: cause.shape[1]].all():
        return ()
    outcome = rows.outcome if logistic else rows.outcome - rows.outcome.mean()
    slopes, covariance, freedom = _fitted(outcome, design[:, kept], rows.groups, logistic)

    def predicted(setting: Floats) -> tuple[Floats, Floats]:
        """Each row's prediction, and the gradient of their mean."""
        design = np.hstack([background, terms.of_cause(rows, setting)])[:, kept]
        if not logistic:
            return design @ slopes, design.mean(axis=0)
        risks = expit(design @ slopes)
        return risks, risks * (1 - risks) @ design / count

    def estimate(value: float, of_rows: Floats, gradient: Floats) -> Estimate:
        deviations = (of_rows - of_rows.mean()) / count  # other rows would have had other covariates
        if rows.groups is not None:
            deviations = np.bincount(rows.groups, deviations)
        variance = max(gradient @ covariance @ gradient, 0) + deviations @ deviations
        return Estimate(float(value / unit), math.sqrt(variance) / unit, freedom)

    effects, log_odds = {}, {}
    for key, pair in settings.items():
        (high, high_gradient), (low, low_gradient) = map(predicted, pair)
        effects[key] = estimate(high.mean() - low.mean(), high - low, high_gradient - low_gradient)
        if logistic:
            up, down = (1 / (risk * (1 - risk)) for risk in (high.mean(), low.mean()))
            change = logit(high.mean()) - logit(low.mean())
            log_odds[key] = estimate(change, up * high - down * low, up * high_gradient - down * low_gradient)
    return effects, log_odds
