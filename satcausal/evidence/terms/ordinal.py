"""The likelihood of a binary, ordinal or count variable: proportional odds (McCullagh 1980).

A normal likelihood overrates the fit of such a variable, without limit, and so would make it the child of its
own effects. The regression's terms stay, and their slopes are fitted again. Each step is Newton's for the
thresholds and the size of the prediction, and a scoring step with the unweighted correlations for its shape.
"""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import lean_helper, lean_inline_helper
from satcausal.evidence.kernels.cholesky import SINGULAR
from satcausal.evidence.terms.noise import F, Noise, Singles, add_scaled, dot, over_rows, quick_exp

STEPS, SETTLED = 6, 0.2  # the fit ends when a step would gain fewer nats than this
LOGISTIC_SPREAD = 1.7  # the logistic curve that is closest to the normal one
SUREST = 12.0  # log odds; a row counts as no surer than this
LONGEST_STEP = 2.0  # log odds; a longer Newton step of a threshold could overshoot
LEAST_GROWTH, MOST_GROWTH = -0.5, 1.0  # for the same reason, one step at most halves or doubles the slopes
THRESHOLD, SCORE, WEIGHT, MOMENT = range(4)  # what `Noise.by_cut` holds for each cut
LOGS_AT_ONCE = 16  # a product of so many probabilities cannot underflow


@lean_inline_helper
def _logistic(odds: np.float32) -> np.float32:
    return F(1) / (F(1) + quick_exp(-min(max(odds, F(-SUREST)), F(SUREST))))


@over_rows
def _start(noise: Noise, values: Singles, cuts: Floats, rows: float, deviation: float) -> float:
    """Start from least squares. Return the log-likelihood per row with no parents, plus the log deviation."""
    index, recorded, total, squares = noise.log_scales, noise.recorded, F(0), F(0)
    for row in range(len(values)):
        value = values[row] if recorded[row] else F(0)
        noise.scaled[row], total, squares = value, total + value, squares + value * value
    mean = float(total) / rows
    spread = math.sqrt(max(float(squares) / rows - mean * mean, SINGULAR))
    size = LOGISTIC_SPREAD / max(deviation, spread / SUREST)
    for row in range(len(values)):
        index[row] = (
            F(size) * (noise.scaled[row] - F(mean) - F(deviation) * noise.residuals[row]) * recorded[row]
        )
    likelihood, before = 0.0, 1.0
    for at in range(len(cuts)):
        count = F(0)
        for row in range(len(values)):
            count += recorded[row] * F(noise.scaled[row] > F(cuts[at]))
        share = float(count) / rows
        likelihood += (before - share) * math.log(max(before - share, SINGULAR))
        odds = (rows - float(count) + 0.5) / (float(count) + 0.5)
        noise.by_cut[THRESHOLD, at], before = math.log(odds) * size * spread / LOGISTIC_SPREAD, share
    return likelihood + before * math.log(max(before, SINGULAR)) + math.log(spread)


@over_rows
def _score_cuts(noise: Noise, cuts: Floats) -> tuple[float, float, float]:
    """Fill `sizes` with each row's score. Returns the prediction's score and information, and a weight."""
    index, scores, weights, by_cut = noise.log_scales, noise.sizes, noise.residuals, noise.by_cut
    for row in range(len(index)):
        scores[row] = weights[row] = 0
    for at in range(len(cuts)):
        threshold, cut, score, weight, moment = F(by_cut[THRESHOLD, at]), F(cuts[at]), F(0), F(0), F(0)
        for row in range(len(index)):
            above = _logistic(index[row] - threshold)
            own_score = (F(noise.scaled[row] > cut) - above) * noise.recorded[row]
            own_weight = above * (F(1) - above) * noise.recorded[row]
            scores[row], weights[row] = scores[row] + own_score, weights[row] + own_weight
            score, weight, moment = score + own_score, weight + own_weight, moment + own_weight * index[row]
        by_cut[SCORE, at], by_cut[WEIGHT, at], by_cut[MOMENT, at] = (
            score,
            max(float(weight), SINGULAR),
            moment,
        )
    information, total, squares = F(0), F(0), F(0)
    for row in range(len(index)):
        information += weights[row] * index[row] * index[row]
        total, squares = total + weights[row], squares + weights[row] * weights[row]
    return dot(scores, index), float(information), max(float(squares) / float(total), SINGULAR)


@over_rows
def _log_likelihood(noise: Noise, cuts: Floats) -> float:
    index, chances = noise.log_scales, noise.sizes
    for row in range(len(index)):
        chances[row] = 1
    for at in range(len(cuts)):  # each row ends with the chance of its own level or a higher one
        threshold, cut = F(noise.by_cut[THRESHOLD, at]), F(cuts[at])
        lower = F(cuts[at - 1]) if at else F(-math.inf)
        for row in range(len(index)):
            above, value = _logistic(index[row] - threshold), noise.scaled[row]
            chances[row] = above if value > cut else chances[row] - (above if value > lower else F(0))
    total, product = 0.0, 1.0
    for row in range(len(index)):
        product *= max(float(chances[row]), math.exp(-SUREST)) if noise.recorded[row] else 1.0
        if row % LOGS_AT_ONCE == 0:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@lean_helper
def _solve(triangle: Floats, count: int, right: Floats) -> None:
    """Solve the normal equations in place, from the eliminated correlations of the regressors."""
    for pivot in range(count):
        for later in range(pivot + 1, count):
            right[later] -= triangle[later, pivot] / triangle[pivot, pivot] * right[pivot]
    for pivot in range(count - 1, -1, -1):
        for later in range(pivot + 1, count):
            right[pivot] -= triangle[later, pivot] * right[later]
        right[pivot] /= triangle[pivot, pivot]


@over_rows
def ordinal_gain(
    noise: Noise,
    features: Singles,
    columns: NDArray,
    triangle: Floats,
    cuts: Floats,
    rows: float,
    deviation: float,
    steps: Floats,
) -> float:
    """Return the gain per row over a normal model with no parents. The response is the last of `columns`."""
    count, index, by_cut = len(columns) - 1, noise.log_scales, noise.by_cut
    baseline = _start(noise, features[columns[count]], cuts, rows, deviation)
    for _ in range(STEPS):
        own_score, information, weight = _score_cuts(noise, cuts)
        score, gain = own_score, 0.0
        for at in range(len(cuts)):
            score -= by_cut[MOMENT, at] * by_cut[SCORE, at] / by_cut[WEIGHT, at]
            information -= by_cut[MOMENT, at] ** 2 / by_cut[WEIGHT, at]
            gain += by_cut[SCORE, at] ** 2 / by_cut[WEIGHT, at]
        growth = min(max(score / max(information, SINGULAR), LEAST_GROWTH), MOST_GROWTH)
        for at in range(len(cuts)):
            shift = min(max(by_cut[SCORE, at] / by_cut[WEIGHT, at], -LONGEST_STEP), LONGEST_STEP)
            by_cut[THRESHOLD, at] += growth * by_cut[MOMENT, at] / by_cut[WEIGHT, at] - shift
        for at in range(count):
            steps[at] = steps[count + at] = dot(noise.sizes, features[columns[at]])
        _solve(triangle, count, steps)
        along = own_score / max(dot(index, index), SINGULAR) / weight  # the part that `growth` has taken
        gain += growth * score - along * own_score
        for row in range(len(index)):
            index[row] *= F(1 + growth - along)
        for at in range(count):
            add_scaled(index, steps[at] / rows / weight, features[columns[at]])
            gain += steps[at] * steps[count + at] / rows / weight
        for row in range(len(index)):
            index[row] = index[row] if noise.recorded[row] else F(0)
        if gain / 2 < SETTLED:
            break
    return _log_likelihood(noise, cuts) / rows - baseline
