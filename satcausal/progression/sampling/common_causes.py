"""The steps of the chain that concern all events: burden classes, covariates' shifts and the error rate.

`chain` describes the model, and defines burden class, passenger, cell, group, θ and ε.
"""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, plain, popcount
from satcausal.compiled.random import below, drawn, uniform
from satcausal.progression.sampling.chain import (
    ERRORS,
    FALSE_POSITIVES,
    NONE,
    OFF,
    ON,
    OPEN,
    PASSENGERS,
    SEEN,
    SHUT,
    UNSEEN,
    WORD,
    CommonCauses,
    Grid,
    Network,
    Samples,
    Scratch,
)
from satcausal.progression.sampling.families import decayed, open_samples

# A class's shift has a normal prior in log odds, cut off so that classes differ up to fiftyfold. A class
# that could switch events off entirely would stand in for an event with many children.
CLASS_SHIFT_SD, LARGEST_CLASS_SHIFT = 1.5, 2.0
# A spike-and-slab prior: half is on a class having no passenger mutations, and the rest is uniform.
PASSENGER_PRIOR = np.log(np.append(0.5, np.full(len(PASSENGERS) - 1, 0.5 / (len(PASSENGERS) - 1))))
# A loading scales a class's shift for one event. It is never 0, or a class could mimic a branch of arcs.
LOADINGS, LOADING_PRIOR = np.array([0.5, 1, 1.5]), np.log([0.15, 0.7, 0.15])
USUAL_LOADING = 1  # the index of the likeliest loading, at which a chain starts
# The mean size of a covariate's shifts, in log odds: from no effect to one that decides an event.
SPREADS = np.array([0.1, 0.4, 1.0, 2.5])
FAR_JUMPS = 0.4  # the share of proposals that may move a shift by several steps, to escape local optima
LOG_FALSE_POSITIVES, LOG_TRUE_NEGATIVES = np.log(FALSE_POSITIVES), np.log1p(-FALSE_POSITIVES)
LOG_MISSED, LOG_FOUND = np.log(ERRORS), np.log1p(-ERRORS)


@lean_inline
def _gumbel(random: NDArray) -> float:
    """Gumbel noise. Adding it to log weights and taking the largest samples in proportion to them."""
    return -math.log(-math.log(uniform(random)))


@lean_inline
def _accepts(random: NDArray, gain: float) -> bool:
    """The Metropolis rule, for a proposal that changes the log posterior by `gain`."""
    return gain >= 0 or uniform(random) < math.exp(gain)


@lean_inline
def _jump(random: NDArray, grid: Grid) -> int:
    """Propose a symmetric change of a shift, in steps of the grid."""
    size = 1 + below(random, grid.margin // 2) if uniform(random) < FAR_JUMPS else 1
    return size if uniform(random) < 0.5 else -size


@lean
def draw_errors(
    random: NDArray, samples: Samples, network: Network, causes: CommonCauses, counts: NDArray
) -> None:
    """Draw the error rate. Fill `counts` with each class's truly absent events, as SEEN or UNSEEN."""
    classes, missed, found = len(causes.members), 0, 0
    for burden in range(classes):
        spurious = absent = 0
        for event in range(len(causes.loading)):
            for word in range(samples.observed.shape[1]):
                true, seen = network.truth[event, word], samples.observed[event, word]
                here = causes.members[burden, word]
                found += popcount(here & true & seen)
                missed += popcount(here & true & ~seen)
                spurious += popcount(here & ~true & seen)
                absent += popcount(here & ~true & ~seen)
        counts[SEEN, burden], counts[UNSEEN, burden] = spurious, absent
    best = -np.inf
    for error in range(causes.error_levels):
        fit = missed * LOG_MISSED[error] + found * LOG_FOUND[error] + _gumbel(random)
        for burden in range(classes):
            fit += _absent_fit(counts, burden, error, causes.passengers[burden])
        if fit > best:
            best, causes.error[0] = fit, error


@lean_inline
def _absent_fit(counts: NDArray, burden: int, error: int, passengers: int) -> float:
    """The log-likelihood of what was observed of one class's truly absent events."""
    spurious = counts[SEEN, burden] * LOG_FALSE_POSITIVES[error, passengers]
    return float(spurious + counts[UNSEEN, burden] * LOG_TRUE_NEGATIVES[error, passengers])


@lean
def _draw_passengers(random: NDArray, causes: CommonCauses, counts: NDArray) -> None:
    """Draw each class's rate of passenger mutations."""
    for burden in range(len(causes.members)):
        best = -np.inf
        for level in range(len(PASSENGERS)):
            fit = (
                _absent_fit(counts, burden, causes.error[0], level) + PASSENGER_PRIOR[level] + _gumbel(random)
            )
            if fit > best:
                best, causes.passengers[burden] = fit, level


@lean
def _tally(samples: Samples, network: Network, causes: CommonCauses, tally: NDArray) -> None:
    """Count the samples where each event truly occurs or not, by group and by its gate being open or shut."""
    for event in range(len(causes.loading)):
        for cell in range(len(samples.cell_levels)):
            for burden in range(len(causes.members)):
                for side in range(2):
                    on = off = 0
                    for word in range(samples.first_word[cell], samples.first_word[cell + 1]):
                        here = (open_samples(network, event, word) ^ -side) & causes.members[burden, word]
                        on += popcount(here & network.truth[event, word])
                        off += popcount(here & ~network.truth[event, word])
                    tally[event, cell, burden, side, ON], tally[event, cell, burden, side, OFF] = on, off


@lean
def _fit(
    samples: Samples, network: Network, causes: CommonCauses, grid: Grid, tally: NDArray, start: int, end: int
) -> float:
    """Set the offsets of a range of events from the shifts; return the log-likelihood of their true states.

    It must be called again after a shift is changed back.
    """
    fit = 0.0
    for event in range(start, end):
        loading = LOADINGS[causes.loading[event]]
        for cell in range(len(samples.cell_levels)):
            for side in range(2):
                by_covariates = 0
                for level in samples.cell_levels[cell]:
                    by_covariates += causes.level_shift[event, level, side]
                for burden in range(len(causes.members)):
                    shift = by_covariates + int(loading * causes.class_shift[burden])
                    offset = grid.margin + max(-grid.margin, min(grid.margin, shift))
                    causes.offset[event, cell, burden, side] = offset
                    at = offset + network.level[event, side]
                    fit += tally[event, cell, burden, side, ON] * grid.log_chances[0, 0, ON, at]
                    fit += tally[event, cell, burden, side, OFF] * grid.log_chances[0, 0, OFF, at]
    return fit


@lean
def _draw_class_shifts(
    random: NDArray, samples: Samples, network: Network, causes: CommonCauses, grid: Grid, tally: NDArray
) -> None:
    """Make a Metropolis step on each class's shift, and then on each event's loading."""
    first, events = plain(0), len(causes.loading)
    current = _fit(samples, network, causes, grid, tally, first, events)
    for burden in range(len(causes.members)):
        old = causes.class_shift[burden]
        new = old + _jump(random, grid)
        if abs(new) * grid.step > LARGEST_CLASS_SHIFT:
            continue
        causes.class_shift[burden] = new
        proposed = _fit(samples, network, causes, grid, tally, first, events)
        if _accepts(random, proposed - current - (new**2 - old**2) * (grid.step / CLASS_SHIFT_SD) ** 2 / 2):
            current = proposed
        else:
            causes.class_shift[burden] = old
    for event in range(events):
        current = _fit(samples, network, causes, grid, tally, event, event + 1)
        old, new = causes.loading[event], below(random, len(LOADINGS))
        causes.loading[event] = new
        proposed = _fit(samples, network, causes, grid, tally, event, event + 1)
        if not _accepts(random, proposed - current + LOADING_PRIOR[new] - LOADING_PRIOR[old]):
            causes.loading[event] = old
            _fit(samples, network, causes, grid, tally, event, event + 1)


@lean_inline
def _departure(shifts: NDArray, side: int) -> int:
    """A shift's distance from its prior mean, which is 0 for θ (OPEN) and θ's shift for ε (SHUT).

    Centring ε's prior on θ's shift gives an event that gains a parent a sensible ε.
    """
    return int(abs(shifts[side] - side * shifts[OPEN]))


@lean_inline
def _shift_cost(shifts: NDArray, spreads: NDArray, grid: Grid) -> float:
    """The negative log of the Laplace prior on one level's two shifts."""
    by_theta = _departure(shifts, OPEN) / SPREADS[spreads[OPEN]]
    return float(grid.step * (by_theta + _departure(shifts, SHUT) / SPREADS[spreads[SHUT]]))


@lean
def _draw_level_shifts(
    random: NDArray, samples: Samples, network: Network, causes: CommonCauses, grid: Grid, tally: NDArray
) -> None:
    """Make Metropolis steps on the shifts of θ, of ε and of both, for each level of each covariate."""
    for event in range(len(causes.loading)):
        current = _fit(samples, network, causes, grid, tally, event, event + 1)
        for level, covariate in enumerate(samples.covariate_of):
            shifts, spreads = causes.level_shift[event, level], causes.spread[covariate]
            for moves_open, moves_shut in ((1, 0), (0, 1), (1, 1)):
                jump, cost = _jump(random, grid), -_shift_cost(shifts, spreads, grid)
                shifts[OPEN] += jump * moves_open
                shifts[SHUT] += jump * moves_shut
                cost += _shift_cost(shifts, spreads, grid)
                proposed = _fit(samples, network, causes, grid, tally, event, event + 1)
                if _accepts(random, proposed - current - cost):
                    current = proposed
                else:
                    shifts[OPEN] -= jump * moves_open
                    shifts[SHUT] -= jump * moves_shut
        _fit(samples, network, causes, grid, tally, event, event + 1)


@lean
def _draw_spreads(random: NDArray, samples: Samples, causes: CommonCauses, grid: Grid) -> None:
    """Draw the scale of each covariate's discrete Laplace prior, given its shifts."""
    for covariate in range(len(causes.spread)):
        for side in range(2):
            shifts = steps = 0
            for level in range(len(samples.covariate_of)):
                for event in range(len(causes.loading) if samples.covariate_of[level] == covariate else 0):
                    shifts += 1
                    steps += _departure(causes.level_shift[event, level], side)
            best = -np.inf
            for spread in range(len(SPREADS)):
                decay = grid.step / SPREADS[spread]
                fit = shifts * math.log(math.tanh(decay / 2)) - steps * decay + _gumbel(random)
                if fit > best:
                    best, causes.spread[covariate, side] = fit, spread


@lean_inline
def _class_fits(
    samples: Samples,
    network: Network,
    causes: CommonCauses,
    grid: Grid,
    scratch: Scratch,
    cell: int,
    word: int,
) -> None:
    """Fill `fits` with the log-likelihood of each of a word's samples under each class."""
    fits, classes, error = scratch.fits, len(causes.members), causes.error[0]
    for burden in range(classes):
        for bit in range(WORD):
            fits[burden, bit] = 0.0
    for event in range(len(causes.loading)):
        opened, true = open_samples(network, event, word), network.truth[event, word]
        seen = samples.observed[event, word]
        for burden in range(classes):
            theta = network.level[event, OPEN] + causes.offset[event, cell, burden, OPEN]
            leak = network.level[event, SHUT] + causes.offset[event, cell, burden, SHUT]
            open_on, open_off = grid.log_chances[0, 0, ON, theta], grid.log_chances[0, 0, OFF, theta]
            shut_on, shut_off = grid.log_chances[0, 0, ON, leak], grid.log_chances[0, 0, OFF, leak]
            spurious = LOG_FALSE_POSITIVES[error, causes.passengers[burden]]
            absent = LOG_TRUE_NEGATIVES[error, causes.passengers[burden]]
            for bit in range(WORD):
                is_open = opened >> bit & 1
                if_on = open_on if is_open else shut_on
                if_off = (open_off if is_open else shut_off) + (spurious if seen >> bit & 1 else absent)
                fits[burden, bit] += if_on if true >> bit & 1 else if_off


@lean
def _draw_classes(
    random: NDArray, samples: Samples, network: Network, causes: CommonCauses, grid: Grid, scratch: Scratch
) -> float:
    """Draw each sample's class. Returns the log-likelihood with the classes summed out."""
    classes, weights, total = len(causes.members), scratch.by_class[0], 0.0
    for cell in range(len(samples.cell_levels)):
        for word in range(samples.first_word[cell], samples.first_word[cell + 1]):
            _class_fits(samples, network, causes, grid, scratch, cell, word)
            for bit in range(WORD):
                band, old = samples.band[word * WORD + bit], causes.label[word * WORD + bit]
                if band == NONE:
                    break
                causes.class_weights[band, old] -= 1
                top, posterior, prior = -np.inf, 0.0, 0.0
                for burden in range(classes):
                    top = max(top, scratch.fits[burden, bit])
                for burden in range(classes):
                    weights[burden] = causes.class_weights[band, burden] * decayed(
                        top - scratch.fits[burden, bit]
                    )
                    posterior += weights[burden]
                    prior += causes.class_weights[band, burden]
                total += top + math.log(posterior / prior)
                new = causes.label[word * WORD + bit] = drawn(random, weights, classes)
                causes.class_weights[band, new] += 1
                causes.members[old, word] &= ~(1 << bit)
                causes.members[new, word] |= 1 << bit
    return total


@lean
def _pooled_fit(network: Network, causes: CommonCauses, grid: Grid, scratch: Scratch) -> float:
    """The log-likelihood with no burden classes, where every sample has the mean of the classes' rates."""
    tally, counts, classes = scratch.tally, scratch.by_class, len(causes.members)
    fit = spurious = absent = expected = 0.0
    for burden in range(classes):
        rate = FALSE_POSITIVES[causes.error[0], causes.passengers[burden]]
        spurious += counts[SEEN, burden]
        absent += counts[UNSEEN, burden]
        expected += rate * (counts[SEEN, burden] + counts[UNSEEN, burden])
    fit += _bernoulli(spurious, absent, expected)
    for event in range(len(causes.loading)):
        for cell in range(tally.shape[1]):
            for side in range(2):
                on = off = expected = 0.0
                for burden in range(classes):
                    own = tally[event, cell, burden, side]
                    rate = grid.rates[network.level[event, side] + causes.offset[event, cell, burden, side]]
                    on, off, expected = on + own[ON], off + own[OFF], expected + rate * (own[ON] + own[OFF])
                fit += _bernoulli(on, off, expected)
    return fit


@lean_inline
def _bernoulli(on: float, off: float, expected_on: float) -> float:
    """The log-likelihood of the counts, at the rate that gives `expected_on` on average."""
    if on + off == 0:
        return 0.0
    return on * math.log(expected_on / (on + off)) + off * math.log(1 - expected_on / (on + off))


@lean
def update_common_causes(
    random: NDArray,
    samples: Samples,
    network: Network,
    causes: CommonCauses,
    grid: Grid,
    scratch: Scratch,
    partial: bool,
) -> float:
    """Update the covariates' shifts and the burden classes. Call `draw_errors` first.

    Returns the log-likelihood that the classes gain over one pooled class. While only some samples are in use
    (`partial`), the classes and spreads are not updated.
    """
    has_covariates, moves_classes = len(causes.spread) > 0, len(causes.members) > 1 and not partial
    if has_covariates or moves_classes:
        _tally(samples, network, causes, scratch.tally)
    if has_covariates:
        _draw_level_shifts(random, samples, network, causes, grid, scratch.tally)
        if not partial:
            _draw_spreads(random, samples, causes, grid)
    if not moves_classes:
        return 0.0
    _draw_passengers(random, causes, scratch.by_class)
    _draw_class_shifts(random, samples, network, causes, grid, scratch.tally)
    pooled = _pooled_fit(network, causes, grid, scratch)
    return _draw_classes(random, samples, network, causes, grid, scratch) - pooled
