"""The model behind `score="auto"`, and the state of a Markov chain over it.

An event truly occurs at rate θ where the AND or OR gate on its parents is open, and at rate ε where it is
shut. It is then observed with errors. Two kinds of common cause move those rates:

- Each sample belongs to a hidden *burden class*, which shifts the log odds of all events, and makes absent
  events appear as passengers.
- Each level of a covariate shifts each event's θ and ε. Samples that agree in all covariates form a *cell*.

The samples of one class in one cell form a *group*. Rates lie on a grid that is even in log odds, so a shift
is an offset into a table. Samples are bits, 64 to a word, and each cell starts a new word.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from satcausal.arrays import Floats, Integers

WORD = 64
NONE = -1
AND, OR = 0, 1
OPEN, SHUT = 0, 1  # the sides of a gate
# Given its children, an event in a sample is forced ON or OFF, or is free and was SEEN or UNSEEN in the data.
KINDS = ON, OFF, SEEN, UNSEEN = range(4)

# The coarsest grid has 16 rates from 0.3% to 98%. A shift may move a rate by up to 12 steps.
LOWEST_LOG_ODDS, COARSE_STEP, COARSE_LEVELS, COARSE_MARGIN = -5.85, 0.65, 16, 12
COARSE_SAMPLES = 200  # larger cohorts get a finer grid, or false arcs would make up for its rounding
# The values that the rate of observation errors may take, and those of a class's rate of passenger mutations.
ERRORS = np.array([0.002, 0.006, 0.012, 0.02, 0.03, 0.04, 0.05, 0.065, 0.08, 0.1, 0.125, 0.15])
PASSENGERS = np.array([0.0, 0.03, 0.07, 0.13, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8])
# The chance that an absent event is seen, by level of error and of passengers.
FALSE_POSITIVES = ERRORS[:, None] + (1 - 2 * ERRORS[:, None]) * PASSENGERS


class Grid(NamedTuple):
    """The rates that θ and ε may take, with `margin` more at each end for shifts to reach."""

    step: float  # in log odds
    levels: int
    margin: int
    rates: Floats
    log_chances: Floats  # by level of error, level of passengers, kind of sample and rate


def unshifted_rates(grid: Grid) -> Floats:
    return grid.rates[grid.margin : grid.margin + grid.levels]


class Samples(NamedTuple):
    observed: Integers  # events by words
    first_word: Integers  # per cell, and one past the end
    cell_levels: Integers  # cells by covariates; the levels of all covariates are numbered together
    covariate_of: Integers  # per level
    band: Integers  # per bit, the bin of the sample's number of other mutations; NONE for padding


class Priors(NamedTuple):
    candidates: Integers  # per event, its possible parents
    candidate_counts: Integers
    arcs: Floats  # log priors, by gate, effect and cause
    theta: Floats  # the prior of θ on the grid, for an event that has parents
    atoms: Integers  # per pattern, its events, padded with NONE; all NONE for an event


class Network(NamedTuple):
    """The part of the chain's state that `families` updates."""

    parents: Integers  # per event; only the first `sizes[event]` entries are in use
    sizes: Integers
    arcs: NDArray[np.bool_]  # the same, with causes as rows
    gate: Integers
    level: Integers  # events by sides: θ and ε on the grid
    truth: Integers  # events by words: the true states, before observation errors
    leak_weights: Floats  # for each level of the leak ε, its Dirichlet weight plus its number of events
    root_weights: Floats  # the same, for the θ of the events that have no parents
    shape_weights: Floats  # the same, by number of parents and gate


class CommonCauses(NamedTuple):
    """The part of the chain's state that `common_causes` updates."""

    error: Integers  # a single index into ERRORS
    error_levels: int  # how many of ERRORS may be used
    label: Integers  # per bit, its burden class; NONE for padding
    members: Integers  # classes by words
    class_weights: Floats  # bands by classes: Dirichlet weights plus the samples in each
    class_shift: Integers  # per class, in steps of the grid
    passengers: Integers  # per class, a level of PASSENGERS
    loading: Integers  # per event, an index into LOADINGS: how strongly it follows the class's shift
    level_shift: Integers  # events by covariate levels by sides
    spread: Integers  # covariates by sides, an index into SPREADS: the scale of their shifts
    offset: Integers  # events by cells by classes by sides: the margin plus all shifts


class Scratch(NamedTuple):
    """Working arrays, so that the kernels allocate nothing."""

    kinds: Integers  # kinds by words, for the event being updated
    opened: Integers  # words: where its gate is open
    weights: Floats  # sides by levels, under the family last scored
    stack: Integers  # this and `reached` serve the search for cycles
    reached: NDArray[np.bool_]
    tally: Integers  # events by cells by classes by sides by ON and OFF
    fits: Floats  # classes by the bits of a word
    by_class: Floats  # kinds by classes


@cache
def _grid(fineness: int) -> Grid:
    step, levels, margin = COARSE_STEP / fineness, COARSE_LEVELS * fineness, COARSE_MARGIN * fineness
    rates = expit(LOWEST_LOG_ODDS + step * np.arange(-margin, levels + margin))
    seen = (1 - ERRORS[:, None, None]) * rates + FALSE_POSITIVES[:, :, None] * (1 - rates)
    chances = np.stack(np.broadcast_arrays(rates, 1 - rates, seen, 1 - seen), axis=2)
    return Grid(step, levels, margin, rates, np.log(chances))


def grid_for(samples: int) -> Grid:
    """A grid whose step shrinks as the standard error of a rate does."""
    return _grid(math.ceil(math.sqrt(samples / COARSE_SAMPLES)))


def new_scratch(samples: Samples, causes: CommonCauses, grid: Grid) -> Scratch:
    (size, words), classes = samples.observed.shape, len(causes.members)
    return Scratch(
        kinds=np.zeros((len(KINDS), words), np.int64),
        opened=np.zeros(words, np.int64),
        weights=np.zeros((2, grid.levels)),
        stack=np.zeros(size, np.int64),
        reached=np.zeros(size, bool),
        tally=np.zeros((*causes.offset.shape, 2), np.int64),
        fits=np.zeros((classes, WORD)),
        by_class=np.zeros((len(KINDS), classes)),
    )
