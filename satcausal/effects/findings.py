"""Turn a fit into the fields of an `EffectRecord`: estimates, sensitivity, warnings and the procedure."""

import math
from typing import Any

import numpy as np

from satcausal.effects.estimation.estimates import Estimate
from satcausal.effects.estimation.estimator import Estimated, Estimator
from satcausal.effects.estimation.rows import level_numbers
from satcausal.effects.estimation.targets import Fit
from satcausal.effects.record import Dose, Procedure, Sensitivity, Size

POOR_OVERLAP = 0.9  # a share of the rows. With less, the estimate relies on the outcome model, so we warn.
INFLUENTIAL = 0.5  # A row is named if leaving it out would move the estimate by this many standard errors.
MOST_INFLUENTIAL = 3  # rows that are named
LINEARITY_LEVEL = 0.01  # the significance level at which a slope is called a poor summary
LARGEST_LOG = 700  # exp overflows a little above this


def size(estimate: Estimate) -> Size:
    return Size(estimate.value, estimate.interval)


def _ratio(logarithm: Estimate | None) -> Size | None:
    if logarithm is None:
        return None
    value, low, high = (math.exp(min(each, LARGEST_LOG)) for each in (logarithm.value, *logarithm.interval))
    return Size(value, (low, high))


def sizes(estimator: Estimator, fit: Fit) -> dict[str, Any]:
    """The fields that hold the estimate, its ratios, and the mean outcome at each level or dose."""
    comparison = estimator.comparison
    ends = (0, 1) if comparison.event is not None else (-math.inf, math.inf)
    means = {key: np.clip([each.value, *each.interval], *ends).tolist() for key, each in fit.means.items()}
    found: dict[str, Any] = size(fit.effect)._asdict() | {
        "risk_ratio": _ratio(fit.log_ratios.get("risk")),
        "odds_ratio": _ratio(fit.log_ratios.get("odds")),
        "overlap": fit.overlap,
    }
    if not comparison.levels:
        return found | {"doses": tuple(Dose(dose, *mean) for dose, mean in means.items())}
    name, numbers = comparison.level_name, level_numbers(comparison.table, comparison.cause)
    found["means"] = {name(level): Size(mean, (low, high)) for level, (mean, low, high) in means.items()}
    found["reference"] = name(comparison.levels[1])
    if len(fit.contrasts) > 1:
        found["contrasts"] = {name(level): size(each) for level, each in fit.contrasts.items()}
        if numbers is not None:
            found["doses"] = tuple(Dose(float(numbers[int(level)]), *mean) for level, mean in means.items())
    return found


def sensitivity(fit: Fit) -> Sensitivity | None:
    """The robustness value of Cinelli and Hazlett (2020), and the E-value of VanderWeele and Ding (2017)."""

    def distances(estimate: Estimate) -> tuple[float, float]:
        """The distance from zero of the estimate, and of the nearer end of its interval."""
        return abs(estimate.value), max(abs(estimate.value) - estimate.critical * estimate.error, 0)

    if not fit.bias_scale > 0:
        return None
    squares = [(each / fit.bias_scale) ** 2 for each in distances(fit.effect)]
    shares = [2 / (1 + math.sqrt(1 + 4 / each)) if each else 0.0 for each in squares]
    if "risk" not in fit.log_ratios or not fit.contrasts:
        return Sensitivity(*shares)
    # The E-value squares the ratio.
    ratios = [math.exp(min(each, LARGEST_LOG / 2)) for each in distances(fit.log_ratios["risk"])]
    return Sensitivity(*shares, *(each + math.sqrt(each * (each - 1)) for each in ratios))


def described(estimator: Estimator, estimated: Estimated, covariates: tuple[str, ...]) -> dict[str, Any]:
    """The fields that say how the estimate was made, with any warnings."""
    done, influential = _procedure(estimator, estimated, covariates), _influential(estimator, estimated)
    fit, warnings = estimated.fit, []
    if fit.linearity_pvalue < LINEARITY_LEVEL and not estimator.comparison.doses:
        warnings.append("The effect is not a straight line, so one slope is a poor summary. See the curve.")
    if fit.overlap is not None and fit.overlap < POOR_OVERLAP:
        warnings.append(
            f"The groups overlap poorly: {1 - fit.overlap:.0%} of one group's rows have hardly any "
            "comparable rows in the other. For them the estimate is extrapolated from the outcome model."
        )
    warnings += [
        f"Row {row + 1:,} is influential: alone it moves the estimate by {shift:.1f} standard errors."
        for row, shift in influential.items()
    ]
    return {
        "rows": estimated.rows,
        "procedure": done,
        "method": _method(done),
        "influential": tuple(influential),
        "warnings": tuple(warnings),
    }


def _influential(estimator: Estimator, estimated: Estimated) -> dict[int, float]:
    """The influential rows, each with the standard errors by which it moves the estimate (DFBETAS)."""
    (fit, _, data, _), source = estimated, estimator.table.source_rows
    if data is None or data.copies[0].clusters is not None or not fit.effect.error:
        return {}
    shifts, rows = np.abs(fit.influence) / fit.effect.error, data.copies[0].source
    rows = rows if source is None else source[rows]
    largest = np.argsort(-shifts)[:MOST_INFLUENTIAL]
    return {int(rows[at]): float(shifts[at]) for at in largest if shifts[at] > INFLUENTIAL}


def _procedure(estimator: Estimator, estimated: Estimated, covariates: tuple[str, ...]) -> Procedure:
    (fit, _, data, approach), request = estimated, estimator.comparison.request
    if data is None:
        return Procedure("covariance")
    first, kind = data.copies[0], "weighting" if fit.contrasts else "partialling"
    is_flexible = fit.learners or (fit.has_propensity and fit.contrasts)
    clusters = "runs of neighbouring rows" if estimator.by_runs and not approach.within else "subject"
    return Procedure(
        kind if is_flexible else "regression",
        tuple(sorted(fit.learners)),
        clusters * (first.clusters is not None),
        approach.within,
        request.weights.name if request.weights else "",
        request.time is not None,
        data.left_out,
        data.is_modelled,
        tuple(data.weighted),
        tuple(data.imputed),
        len(data.copies) * bool(data.imputed),
        tuple(filter(estimator.has_missing, covariates)) * approach.randomised,
    )


ESTIMATORS = {
    "covariance": "linear regression from the covariance matrix, with errors that assume normal noise",
    "regression": "linear regression",
    "weighting": "cross-fitted augmented inverse-probability weighting",
    "partialling": "cross-fitted partially linear regression",
}


def _method(done: Procedure) -> str:
    """The procedure in a few words."""
    if done.estimator == "covariance":
        return ESTIMATORS[done.estimator]
    parts = [
        ESTIMATORS[done.estimator],
        "within subjects" * done.within,
        f"with the sampling weights {done.weights}" * bool(done.weights),
        "corrected for censoring" * done.censored,
        "weighted for missing values" * done.reweighted,
        "pooled over imputations" * bool(done.imputed),
        "with robust standard errors" + f" clustered by {done.clusters}" * bool(done.clusters),
    ]
    return ", ".join(filter(None, parts))
