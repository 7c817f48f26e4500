"""Compute what a regression gains when its noise need not be normal with a constant variance.

The log of the noise's scale is a sum of curves of the parents. Its density is a binned kernel estimate
(Pham 2004), whose likelihood is lowered by what each point and its copies add to its own density.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import lean_helper, lean_inline_helper
from satcausal.evidence.kernels.cholesky import SINGULAR
from satcausal.evidence.terms.selection import Regression, is_swept

Singles = NDArray[np.float32]  # twice as many fit a vector instruction
F = np.float32
over_rows = partial(lean_helper, fastmath={"reassoc", "contract"})  # lets the sums use vector instructions

BINS_PER_BANDWIDTH = 3  # more bins would be slower, and hardly change the kernel estimate
TAPS = np.exp(-((np.arange(-12, 13) / BINS_PER_BANDWIDTH) ** 2) / 2)  # a normal kernel, to four bandwidths
TAPS /= TAPS.sum()
REACH = 16.0  # standard deviations; a residual beyond counts as this
NARROWING = 3  # Silverman's bandwidth blurs the sharp end of skewed noise, so a narrower one is tried too
DENSITY_PARAMETERS = 2  # a free density pays as for a skewness and a kurtosis
TAIL_FREEDOM = 4.0  # the scale is fitted as for Student's t with these degrees of freedom, to resist outliers
WIDEST_LOG_SCALE = 5.0  # no row's noise is over e⁵ times, or under e⁻⁵ times, the typical
MOST_CUTS = 15  # between the levels of a discrete variable; a count with more has neighbouring values joined
MOST_STEPS, SETTLED = 6, 0.5  # the scale's fit ends when a step would gain fewer nats than this


class Noise(NamedTuple):
    """Scratch space, with an entry for each row."""

    residuals: Singles  # standardised; 0 in a row that lacks a member of the family
    recorded: Singles  # 0 in those rows, and 1 in the others
    scaled: Singles  # the residuals over their fitted scale, standardised again
    log_scales: Singles
    sizes: Singles  # a bounded measure of each scaled residual's size, centred
    places: NDArray[np.int32]  # each row's bin
    bins: Floats  # a histogram
    by_cut: Floats  # for `ordinal`
    copies: float  # as in `TermModel`

    @classmethod
    def empty(cls, rows: int, copies: float) -> "Noise":
        finest = _bandwidth(max(rows, 1)) / NARROWING / BINS_PER_BANDWIDTH
        bins = 2 * (int(REACH / finest) + NARROWING * len(TAPS) + 1)
        residuals, recorded, scaled, log_scales, sizes = np.empty((5, rows), F)
        return cls(
            residuals,
            recorded,
            scaled,
            log_scales,
            sizes,
            np.empty(rows, np.int32),
            np.empty(bins),
            np.empty((4, MOST_CUTS)),
            copies,
        )


@lean_inline_helper
def _bandwidth(rows: float) -> float:
    """Silverman's rule."""
    return 1.06 * rows**-0.2


@partial(lean_helper, forceinline=True, fastmath={"contract"})
def quick_exp(power: np.float32) -> np.float32:
    """A short series at a 32nd of the power, squared five times. Unlike `math.exp`, it runs on vectors."""
    x = power * F(1 / 32)
    value = F(1) + x * (F(1) + x * (F(1 / 2) + x * (F(1 / 6) + x * F(1 / 24))))
    value *= value
    value *= value
    value *= value
    value *= value
    return value * value


@over_rows
def add_scaled(total: Singles, factor: float, feature: Singles) -> None:
    single = F(factor)
    for row in range(len(total)):
        total[row] += single * feature[row]


@over_rows
def dot(left: Singles, right: Singles) -> float:
    """A missing value on the right counts as 0."""
    total = F(0)
    for row in range(len(left)):
        total += left[row] * (right[row] if right[row] == right[row] else F(0))
    return float(total)


@over_rows
def _to_unit_variance(values: Singles, rows: float) -> float:
    """Scale the values in place, and return the standard deviation that they had."""
    squares = 0.0
    for row in range(len(values)):
        squares += float(values[row] * values[row])
    deviation = math.sqrt(max(squares / rows, SINGULAR))
    inverse = F(1 / deviation)
    for row in range(len(values)):
        values[row] *= inverse
    return deviation


@over_rows
def standardise(noise: Noise) -> tuple[float, float]:
    """The raw `residuals` are NaN where a value is missing. Returns the other rows' number and deviation."""
    residuals, recorded, rows, total = noise.residuals, noise.recorded, F(0), F(0)
    for row in range(len(residuals)):
        is_recorded = residuals[row] == residuals[row]
        recorded[row], residuals[row] = F(is_recorded), residuals[row] if is_recorded else F(0)
        rows, total = rows + recorded[row], total + residuals[row]
    count = max(float(rows), 1.0)
    add_scaled(residuals, -float(total) / count, recorded)
    return count, _to_unit_variance(residuals, count)


@over_rows
def _count_bins(noise: Noise, values: Singles, per_bin: float, middle: int) -> None:
    """The rows that lack a value go to the first bin, which no density reaches."""
    for row in range(len(values)):
        place = min(max(values[row], F(-REACH)), F(REACH)) * F(per_bin) + F(middle + 0.5)
        noise.places[row] = np.int32(place * noise.recorded[row])
    for at in range(2 * middle + 1):
        noise.bins[at] = 0.0
    for row in range(len(values)):
        noise.bins[np.uint32(noise.places[row])] += 1.0
    noise.bins[0] = 0.0


@over_rows
def _gain_over_normal(counts: Floats, rows: float, bandwidth: float, copies: float) -> float:
    """Return the log-likelihood per row of the kernel estimate, less that of a normal smoothed alike."""
    per_bin, half, entropy = BINS_PER_BANDWIDTH / bandwidth, len(TAPS) // 2, 0.0
    for at in range(half, len(counts) - half):
        if counts[at] > 0:
            smoothed = 0.0
            for tap in range(len(TAPS)):
                smoothed += counts[np.uint64(at - half + tap)] * TAPS[tap]
            entropy += counts[at] * (copies * TAPS[half] / smoothed - math.log(smoothed * per_bin / rows))
    blurred = 1 + bandwidth**2 + 1 / per_bin**2 / 6
    return (math.log(2 * math.pi * blurred) + 1 / blurred) / 2 - entropy / rows


@lean_helper
def density_gain(
    noise: Noise, values: Singles, rows: float, finest: float, effective_rows: float, parameter_cost: float
) -> float:
    """Return the penalised gain of a free density, or 0. `finest` is the least bandwidth."""
    usual, bins = max(_bandwidth(rows), finest), noise.bins
    per_bin = NARROWING * BINS_PER_BANDWIDTH / usual
    middle = int(REACH * per_bin) + NARROWING * len(TAPS)
    _count_bins(noise, values, per_bin, middle)
    narrow, wider = 0.0, (2 * middle + 1) // NARROWING
    if finest * NARROWING <= usual:
        narrow = _gain_over_normal(bins[: 2 * middle + 1], rows, usual / NARROWING, noise.copies)
    for at in range(wider):
        total = 0.0
        for part in range(NARROWING):
            total += bins[np.uint64(at * NARROWING + part)]
        bins[at] = total
    gain = max(
        effective_rows * _gain_over_normal(bins[:wider], rows, usual, noise.copies),
        effective_rows * narrow - parameter_cost,
    )
    return max(gain - DENSITY_PARAMETERS * parameter_cost, 0.0)


@over_rows
def _measure_sizes(noise: Noise, values: Singles, rows: float) -> tuple[float, float]:
    """Fill `sizes`. Returns their variance, and how much they fall as the log of the scale rises by one."""
    sizes, total, squares, slope = noise.sizes, F(0), F(0), F(0)
    for row in range(len(values)):
        square = values[row] * values[row]
        damping = F(1) / (F(1) + square * F(1 / TAIL_FREEDOM))
        size = square * damping
        sizes[row] = size
        total, squares, slope = total + size, squares + size * size, slope + size * damping
    mean = float(total) / rows
    add_scaled(sizes, -mean, noise.recorded)
    return max(float(squares) / rows - mean * mean, SINGULAR), max(2 * float(slope) / rows, SINGULAR)


@lean_helper
def correlate_sizes(
    noise: Noise, terms: NDArray, features: Singles, rows: float, correlations: Singles
) -> None:
    """Correlate the residuals' sizes with the features of these terms, one after another."""
    deviation, at = math.sqrt(_measure_sizes(noise, noise.residuals, rows)[0]), 0
    for term in terms:
        for feature in range(term["first"], term["end"]):
            correlations[at], at = dot(noise.sizes, features[feature]) / rows / deviation, at + 1


@over_rows
def _rescale(noise: Noise, rows: float) -> float:
    """Fill `scaled`. Returns the gain per row in the normal log-likelihood."""
    total = 0.0
    for row in range(len(noise.scaled)):
        log_scale = min(max(noise.log_scales[row], F(-WIDEST_LOG_SCALE)), F(WIDEST_LOG_SCALE))
        noise.scaled[row] = noise.residuals[row] * quick_exp(-log_scale)
        total += float(log_scale * noise.recorded[row])
    return -total / rows - math.log(_to_unit_variance(noise.scaled, rows))


@lean_helper
def fit_scale(
    noise: Noise, regression: Regression, features: Singles, size: int, rows: float, moments: Floats
) -> float:
    """Fit the log scale to the swept columns by Fisher scoring.

    Fill `scaled`, and return the gain per row.
    """
    work, columns, gain = regression.work, regression.columns, 0.0
    for row in range(len(noise.scaled)):
        noise.log_scales[row], noise.scaled[row] = 0, noise.residuals[row]
    for _ in range(MOST_STEPS):
        variance, slope = _measure_sizes(noise, noise.scaled, rows)
        for at in range(1, size):
            moments[at] = dot(noise.sizes, features[columns[at]]) / rows if is_swept(work, at) else 0.0
        explained = 0.0
        for at in range(1, size):
            if is_swept(work, at):
                change = 0.0
                for other in range(1, size):
                    change -= work[at, other] * moments[other]
                explained += change * moments[at]
                add_scaled(noise.log_scales, change / slope, features[columns[at]])
        gain = _rescale(noise, rows)
        if rows * explained / variance / 2 < SETTLED:
            break
    return gain
