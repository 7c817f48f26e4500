"""The evidence of `score="auto"`: each arc's probability, averaged over the networks of `chain`.

The priors and the lengths of the chains were chosen on simulated cohorts other than those reported.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logit

from satcausal.arrays import Floats, Integers
from satcausal.budget import StopFlag
from satcausal.compiled.bits import words_of
from satcausal.engines.mixing import each_has_mixed
from satcausal.evidence.families import FamilySource
from satcausal.graphs.graph import Matrix
from satcausal.progression.model.pairs import Pairs
from satcausal.progression.model.rows import Rows
from satcausal.progression.sampling.chain import (
    NONE,
    WORD,
    Grid,
    Priors,
    Samples,
    grid_for,
    unshifted_rates,
)
from satcausal.progression.sampling.sampler import Chain
from satcausal.progression.search.parents import NEVER_STOP

# An event's parents are proposed from its most correlated events. With more, each would be tried less often.
CANDIDATES = 14
# The prior of an arc is logistic in the z-score by which the cause is commoner than the effect. The rows give
# its slope and intercept for AND and for OR. OR's are lower, as its output can be commoner than each input.
PRIORITY = np.array([[1.0, 2.0], [0.4, 1.5]])
IMPOSSIBLE = -1e9  # the log prior of a banned arc; it is finite so that differences stay defined
FLOOR = 0.005  # chains of this length cannot tell smaller probabilities apart
UNMIXED_LOG_ODDS = 0.95 * FamilySource.threshold  # just short of the margin that a verdict needs
BANDS_PER_DOUBLING = 1.5  # samples are binned by the log of their number of other mutations

# The test for burden measures the gain in log-likelihood, in nats, from adding burden classes to a network.
LEAST_GAIN, AMPLE_GAIN = 2.0, 15.0  # burden is rejected below the first, and accepted above the second
# In between, the gain must be this share of the classes' gain with no network. A share is used because the
# dependence that a rough network leaves unexplained grows with the number of links.
KEPT_SHARE = 0.04
LEAST_ALONE = 4.0  # the gain with no network must exceed this, which it seldom does for independent events
FEWEST_EVENTS = 4  # among fewer events, a network can explain whatever burden would
SETTLING = 30  # burn-in sweeps with no arcs, in which burden and the covariates are fitted first


class Effort(NamedTuple):
    """The length of the sampling. A sweep updates every event once."""

    starts: int  # restarts from no arcs; many short runs beat a few long ones, which stay near their start
    ordered: int  # the first sweeps of a start, in which arcs must follow a resampled order of frequency
    stage: int  # burn-in sweeps after each batch of samples is added
    counted: int  # the sweeps of a start that count towards the probabilities


EFFORT = Effort(starts=12, ordered=12, stage=8, counted=32)  # three times as much made no fewer errors
# With this many samples a network hardly moves once it is grown, so it is counted for fewer sweeps.
MANY_SAMPLES, LARGE_EFFORT = 1000, EFFORT._replace(counted=10)
# The test for burden uses short pilot runs, with the error rate kept to 5% (7 levels of `ERRORS`). A network
# could otherwise make one event a proxy for burden, by taking many of that event's entries for errors.
PILOT_EFFORT = Effort(starts=1, ordered=4, stage=1, counted=15)
PILOT_ERROR_LEVELS = 7


class Average(NamedTuple):
    """The estimates from all the starts."""

    probability: Floats  # rows are causes
    error_rate: float
    classes: Integers | None  # starts by samples: their burden classes, if burden is allowed for
    complete: bool
    has_mixed: Matrix  # per arc, whether split R-hat shows convergence, with each start taken as a chain

    @property
    def log_odds(self) -> Floats:
        """Each arc's log odds.

        Where the chains have not converged, they are capped below a verdict's margin.
        """
        log_odds = logit(np.clip(self.probability, FLOOR, 1 - FLOOR))
        return np.where(self.has_mixed, log_odds, log_odds.clip(-UNMIXED_LOG_ODDS, UNMIXED_LOG_ODDS))


def _samples(rows: Rows) -> Samples:
    """Pack the rows into bits. They must already be sorted by `Rows.order`."""
    cell_of = rows.cells
    sizes = np.bincount(cell_of)
    first_row, first_word = np.cumsum(sizes) - sizes, np.append(0, np.cumsum(-(-sizes // WORD)))
    bit = np.arange(len(cell_of)) + (WORD * first_word[:-1] - first_row)[cell_of]
    observed = np.zeros((rows.values.shape[1], WORD * first_word[-1]), dtype=bool)
    observed[:, bit] = rows.values.T
    band = np.full(observed.shape[1], NONE, np.int64)
    band[bit] = BANDS_PER_DOUBLING * np.log2(1 + rows.background)
    levels = rows.covariates.max(axis=0) + 1
    return Samples(
        observed=words_of(observed),
        first_word=first_word,
        cell_levels=np.ascontiguousarray(rows.covariates[first_row] + np.cumsum(levels) - levels),
        covariate_of=np.repeat(np.arange(len(levels)), levels),
        band=band,
    )


def _priors(pairs: Pairs, allowed: Matrix, definitions: Matrix, grid: Grid, candidates: int) -> Priors:
    """Build the arcs' priors, and choose each event's candidate parents by correlation."""
    lead = (pairs.ones - pairs.ones[:, None]) / np.sqrt(np.maximum(pairs.discordant, 1))  # effects by causes
    arcs = np.where(pairs.ordered, 0, log_expit(PRIORITY[:, :1, None] * lead + PRIORITY[:, 1:, None]))
    # An event's prior weight is shared among all that could precede it, however many events there are.
    arcs -= np.log(np.maximum(np.exp(arcs).sum(axis=2, keepdims=True) - np.exp(arcs[:, :1, :1]), 1))
    spread = np.sqrt(np.maximum(pairs.ones * (len(pairs.values) - pairs.ones), 1))
    ranked = np.argsort(np.where(allowed.T, -pairs.excess / spread, np.inf), axis=1, kind="stable")
    rates = unshifted_rates(grid)
    theta = np.gradient(rates) * rates  # a Beta(2, 1) prior: an event is likely once its gate is open
    atoms = np.full((len(allowed), max(1, definitions.sum(axis=0).max())), NONE, np.int64)
    for pattern in np.flatnonzero(definitions.any(axis=0)):
        events = np.flatnonzero(definitions[:, pattern])
        atoms[pattern, : len(events)] = events
    return Priors(
        candidates=ranked[:, :candidates].copy(),
        candidate_counts=np.minimum(allowed.sum(axis=0), candidates),
        arcs=np.ascontiguousarray(arcs),
        theta=theta / theta.sum(),
        atoms=atoms,
    )


class Averager:
    """Runs the chains for one cohort. Their seeds are fixed, so a cohort always gives the same answer.

    `rows` and `pairs` have a column for each pattern too. `definitions` has the edges from events to those.
    """

    def __init__(
        self,
        rows: Rows,
        pairs: Pairs,
        allowed: Matrix,
        definitions: Matrix,
        max_parents: int | None = None,
        stop: StopFlag = NEVER_STOP,
        effort: Effort | None = None,
    ) -> None:
        self.pairs, self.allowed, self.stop = pairs, allowed, stop
        self.effort = effort or (LARGE_EFFORT if len(rows.values) > MANY_SAMPLES else EFFORT)
        self.order = rows.order
        self.rows = rows.take(self.order)
        self.events = int((~definitions.any(axis=0)).sum())
        self.samples, self.grid = _samples(self.rows), grid_for(len(self.order))
        candidates = min(max(CANDIDATES, max_parents or 0), len(allowed))
        self.most_parents = candidates if max_parents is None else min(int(max_parents), candidates)
        self.priors = _priors(pairs, allowed, definitions, self.grid, candidates)
        self.no_arcs = self.priors._replace(candidate_counts=np.zeros_like(self.priors.candidate_counts))
        self.mutations = self.rows.values[:, : self.events].sum(axis=1) + self.rows.background
        self.centred = self.rows.values - self.rows.values.mean(axis=0)

    def _chain(self, seed: int, with_burden: bool) -> Chain:
        chain = Chain(self.samples, self.grid, self.events, self.most_parents, seed, self.stop)
        if with_burden:
            chain.add_classes(self.mutations)
        if with_burden or self.rows.covariates.size:
            chain.run(self.no_arcs, SETTLING)
        return chain

    def _grow(self, chain: Chain, effort: Effort) -> None:
        """Start a new network, whose first arcs follow the events' frequencies plus sampling noise."""
        ones = self.pairs.ones + chain.rng.standard_normal(len(self.centred)) @ self.centred
        against = (ones <= ones[:, None]) & ~self.pairs.ordered
        in_order = self.priors._replace(arcs=self.priors.arcs + IMPOSSIBLE * against)
        chain.grow(in_order, effort.ordered, self.priors, effort.stage)

    def _gain_beside_network(self, pilot: int) -> float:
        """The mean gain in log-likelihood from adding burden classes to a network.

        The network is grown first, since a class could otherwise stand in for an event with many children.
        """
        chain, sweeps = self._chain(1 + pilot, with_burden=False), PILOT_EFFORT.counted
        chain.causes = chain.causes._replace(error_levels=PILOT_ERROR_LEVELS)
        self._grow(chain, PILOT_EFFORT)
        chain.add_classes(self.mutations)
        chain.run(self.priors, sweeps)
        return chain.run(self.priors, sweeps).burden_gain / sweeps

    @cached_property
    def _gain_alone(self) -> float:
        """The mean gain in log-likelihood from burden classes when there are no arcs."""
        sweeps = PILOT_EFFORT.counted
        return self._chain(0, with_burden=True).run(self.no_arcs, sweeps).burden_gain / sweeps

    def _shows_burden(self, pilot: int) -> bool:
        gain = self._gain_beside_network(pilot)
        if not LEAST_GAIN < gain < AMPLE_GAIN:
            return gain >= AMPLE_GAIN
        return self._gain_alone > LEAST_ALONE and gain > KEPT_SHARE * self._gain_alone

    def burden_varies(self) -> bool:
        """Whether samples differ in their burden by more than a network and the covariates explain.

        A pilot run may miss the network or the classes, so a third run decides if the first two disagree.
        """
        if self.events < FEWEST_EVENTS and not self.rows.background.any():
            return False
        first = self._shows_burden(0)
        return first if first == self._shows_burden(1) else self._shows_burden(2)

    def average(self, with_burden: bool) -> Average:
        """The share of sampled networks that hold each arc."""
        chain, effort = self._chain(0, with_burden), self.effort
        visits, classes = np.zeros(self.allowed.shape), np.zeros((effort.starts, len(self.order)), np.int64)
        sweeps, errors, candidates = 0, 0.0, self.priors.candidates
        halves = np.zeros((effort.starts, 2, *candidates.shape))  # only a candidate is ever a cause
        for start in range(effort.starts):
            self._grow(chain, effort)
            for half in halves[start]:
                met = np.zeros_like(visits)
                sums = chain.run(self.priors, effort.counted // 2, met)
                sweeps, errors, visits = sweeps + sums.sweeps, errors + sums.error_rate, visits + met
                half[:] = np.take_along_axis(met.T, candidates, axis=1) / max(sums.sweeps, 1)
            classes[start, self.order] = chain.labels
        has_mixed = np.ones_like(self.allowed)
        np.put_along_axis(has_mixed.T, candidates, each_has_mixed(np.concatenate(halves)), axis=1)
        probability, same = visits / max(sweeps, 1), self.pairs.discordant == 0
        if same.sum() > len(same):  # identical events differ only by sampling noise, so average over them
            mean = same / same.sum(axis=0)
            probability = mean @ probability @ mean * self.allowed
        complete = sweeps == effort.starts * effort.counted
        return Average(
            probability, errors / max(sweeps, 1), classes if with_burden else None, complete, has_mixed
        )
