"""A Markov chain over noisy AND/OR networks, their common causes and the true events. See `chain`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Integers
from satcausal.budget import StopFlag
from satcausal.compiled import lean, stopped
from satcausal.compiled.bits import words_of
from satcausal.compiled.random import random_state
from satcausal.progression.sampling.chain import (
    AND,
    ERRORS,
    NONE,
    OPEN,
    CommonCauses,
    Grid,
    Network,
    Priors,
    Samples,
    Scratch,
    new_scratch,
    unshifted_rates,
)
from satcausal.progression.sampling.common_causes import (
    SPREADS,
    USUAL_LOADING,
    draw_errors,
    update_common_causes,
)
from satcausal.progression.sampling.families import update_family

# These Dirichlet priors are shared by all events, so the chain learns which families are usual in the cohort.
# By coarse level of ε: most of the weight is on an event that hardly ever occurs without its causes.
LEAK_WEIGHTS = np.array([1.0, 0.15, 0.3, 0.25, 0.15, 0.08, 0.08, 0.08, 0.08, 0.08] + [0.02] * 6)
# By number of parents and gate. The last row stands for any greater number.
SHAPE_WEIGHTS = np.array([[1.5, 0], [2, 0], [0.7, 0.7], [1.5, 1.5], [0.5, 0.5]])
# A root's rate is uniform at first, with the weight of this many roots. Like ε it is then learned, or among
# many rare events any parent at all would explain an event's rarity better than none.
ROOT_WEIGHT = 50
CLASS_WEIGHT = 0.5  # Jeffreys' prior on the shares of the burden classes
FIRST_ERROR = 6  # a chain starts from this index of ERRORS, which is 5%
# The first burden classes are cut at these quantiles of the number of mutations. Up to FEW_SAMPLES samples
# cannot show more than three classes, and a dozen events can hardly tell more than four apart.
FEW_SAMPLES, FIRST_CLASSES = 200, ([0.4, 0.8], [0.3, 0.65, 0.88])
# A network fitted to many samples at once sticks in its first local optimum. So it starts on FIRST_SAMPLES,
# and their number grows by at most the factor GROWTH at each stage (data tempering).
FIRST_SAMPLES, GROWTH = 60, 1.7


class Sums(NamedTuple):
    """Totals over the sweeps of a run."""

    sweeps: int
    error_rate: float
    burden_gain: float


@lean
def _sweep(
    random: NDArray,
    samples: Samples,
    priors: Priors,
    network: Network,
    causes: CommonCauses,
    grid: Grid,
    scratch: Scratch,
    sweeps: int,
    partial: bool,
    visits: NDArray,
    stop: StopFlag,
) -> tuple[int, float, float]:
    """Run the sweeps, adding each one's arcs to `visits`. Return the fields of `Sums`."""
    errors = gains = 0.0
    for done in range(sweeps):
        if stopped(stop):
            return done, errors, gains
        for event in range(len(network.sizes)):
            update_family(random, samples, priors, network, causes, grid, scratch, event)
            for slot in range(network.sizes[event]):
                visits[network.parents[event, slot], event] += 1
        draw_errors(random, samples, network, causes, scratch.by_class)
        errors += ERRORS[causes.error[0]]
        gains += update_common_causes(random, samples, network, causes, grid, scratch, partial)
    return sweeps, errors, gains


def _no_causes(samples: Samples, grid: Grid, events: int) -> CommonCauses:
    """The starting state: one burden class, and covariates with no effect."""
    real = samples.band != NONE
    cells, covariates = samples.cell_levels.shape
    return CommonCauses(
        error=np.array([FIRST_ERROR], np.int64),
        error_levels=len(ERRORS),
        label=np.where(real, 0, NONE).astype(np.int64),
        members=words_of(real[None]),
        class_weights=np.zeros((1, 1)),
        class_shift=np.zeros(1, np.int64),
        passengers=np.zeros(1, np.int64),
        loading=np.full(events, USUAL_LOADING, np.int64),
        level_shift=np.zeros((events, len(samples.covariate_of), 2), np.int64),
        spread=np.full((covariates, 2), len(SPREADS) - 1, np.int64),
        offset=np.full((len(samples.observed), cells, 1, 2), grid.margin, np.int64),
    )


def _stages(samples: int) -> Integers:
    """How many samples have joined at each stage of growth."""
    steps = math.ceil(math.log(max(samples / FIRST_SAMPLES, 1), GROWTH))
    exponents = np.arange(steps, -1, -1) / max(steps, 1)
    return np.round(samples * (FIRST_SAMPLES / samples) ** exponents).astype(int)


class Chain:
    """The state of one chain. The first `events` variables are events, and the rest are patterns."""

    def __init__(
        self, samples: Samples, grid: Grid, events: int, most_parents: int, seed: int, stop: StopFlag
    ) -> None:
        self.samples, self.grid, self.most_parents, self.stop = samples, grid, most_parents, stop
        self.rng = np.random.default_rng(seed)
        self.random = random_state(seed << 32)  # for the kernels; the shift keeps the chains' states apart
        self.causes = _no_causes(samples, grid, events)
        self.scratch = new_scratch(samples, self.causes, grid)
        self.real = samples.band != NONE
        self.stages = _stages(int(self.real.sum()))
        self.uncounted = np.zeros((len(samples.observed),) * 2)
        self.restart()

    def restart(self) -> None:
        """Go back to the network with no arcs. The common causes, which settle slowly, stay."""
        size, fineness = len(self.samples.observed), self.grid.levels // len(LEAK_WEIGHTS)
        shape_weights = SHAPE_WEIGHTS[np.minimum(np.arange(self.most_parents + 1), len(SHAPE_WEIGHTS) - 1)]
        shape_weights[0, AND] += size
        self.causes.error[0] = min(FIRST_ERROR, self.causes.error_levels - 1)
        rates, level = unshifted_rates(self.grid), np.zeros((size, 2), np.int64)
        frequencies = np.bitwise_count(self.samples.observed.view(np.uint64)).sum(axis=1) / self.real.sum()
        level[:, OPEN] = np.abs(rates - frequencies[:, None]).argmin(axis=1)
        root_weights = ROOT_WEIGHT * np.gradient(rates) + np.bincount(level[:, OPEN], minlength=len(rates))
        self.network = Network(
            parents=np.full((size, self.most_parents), NONE, np.int64),
            sizes=np.zeros(size, np.int64),
            arcs=np.zeros((size, size), bool),
            gate=np.zeros(size, np.int64),
            level=level,
            truth=self.samples.observed.copy(),
            leak_weights=np.repeat(LEAK_WEIGHTS / fineness, fineness),
            root_weights=root_weights,
            shape_weights=shape_weights,
        )

    def add_classes(self, mutations: Integers) -> None:
        """Divide the samples into burden classes by their numbers of mutations. None has an effect yet."""
        shares = FIRST_CLASSES[len(mutations) > FEW_SAMPLES]
        classes, real = len(shares) + 1, self.real
        label = self.causes.label.copy()
        label[real] = np.searchsorted(shares, np.searchsorted(np.sort(mutations), mutations) / len(mutations))
        class_weights = np.full((self.samples.band.max() + 1, classes), CLASS_WEIGHT)
        np.add.at(class_weights, (self.samples.band[real], label[real]), 1)
        self.causes = self.causes._replace(
            label=label,
            members=words_of(label == np.arange(classes)[:, None]),
            class_weights=class_weights,
            class_shift=np.zeros(classes, np.int64),
            passengers=np.zeros(classes, np.int64),
            offset=np.repeat(self.causes.offset, classes, axis=2),
        )
        self.scratch = new_scratch(self.samples, self.causes, self.grid)

    def run(self, priors: Priors, sweeps: int, visits: NDArray | None = None, partial: bool = False) -> Sums:
        """Run the chain, and add the arcs of each sweep to `visits`."""
        state = self.random, self.samples, priors, self.network, self.causes, self.grid, self.scratch
        counted = self.uncounted if visits is None else visits
        return Sums(*_sweep(*state, sweeps, partial, counted, self.stop))

    def grow(self, first_priors: Priors, first_sweeps: int, priors: Priors, stage_sweeps: int) -> None:
        """Burn in a new network, adding the samples in stages. The first sweeps use `first_priors`."""
        self.restart()
        members, everyone = self.causes.members, self.causes.members.copy()
        turn = np.zeros(len(self.real))
        turn[self.real] = self.rng.permutation(self.stages[-1])
        for stage, joined in enumerate(words_of(turn < self.stages[:, None]), 1):
            members[:] = everyone & joined
            if stage == 1:
                self.run(first_priors, first_sweeps, partial=True)
            self.run(priors, stage_sweeps, partial=stage < len(self.stages))
            self.network.truth[:] |= self.samples.observed & ~joined

    @property
    def labels(self) -> Integers:
        """Each sample's burden class."""
        return self.causes.label[self.real]
