"""Independent draws from the posterior over the DAGs of a few variables (Talvitie et al. 2019).

A DAG has one layering: first its roots, then the roots of the rest, and so on. Each later variable has its
parents among the earlier layers, and at least one in the last of them. So the total weight of all completions
depends only on the variables placed and on the last layer. A table of those weights takes O(4^n) steps.

Unlike a Markov chain, this needs no compiled code, which would take most of a first run to compile.
"""

import numpy as np
from scipy.special import logsumexp

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget, StopFlag
from satcausal.engines.families.posterior import edge_limits, log2_weights, probable_families
from satcausal.engines.sampling import CHAINS, MOST_KEPT, Sampler
from satcausal.evidence.families import FamilySource
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.problem import Problem

MOST_VARIABLES = 11  # the table then takes four million steps, and each further variable four times as many
ROUNDS = 4  # of `MOST_KEPT` draws for each chain, which makes every standard error less than 0.01
IMPOSSIBLE = -1e30  # a log weight. Minus infinity would make NaN in a matrix product.


def _members(size: int) -> Indices:
    """`[set, variable]`: 1 where the set has the variable."""
    return np.arange(1 << size)[:, None] >> np.arange(size) & 1


def _choices(log_weights: Floats, row_of: Indices, random: np.random.Generator) -> Indices:
    """For each entry of `row_of`, a column drawn by the weights in that row."""
    running = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)[row_of]
    return np.asarray((running > random.random((len(row_of), 1)) * running[:, -1:]).argmax(axis=1))


class _Layerings:
    """Sets of variables are bit masks, and all weights are natural logarithms."""

    def __init__(self, weights: Floats) -> None:
        """`weights[child, parent set]` is minus infinity for a family that is not allowed."""
        self.size = size = len(weights)
        self._weights, self._members = weights, _members(size)
        self._within = weights.copy()  # [child, set]: of all its parent sets within the set
        for variable in range(size):
            halves = self._within.reshape(size, -1, 2, 1 << variable)
            halves[:, :, 1] = np.logaddexp(halves[:, :, 0], halves[:, :, 1])
        # A set and its last layer are one number in base 3.
        self._ternary = self._members @ 3 ** np.arange(size)
        self._onward = np.zeros(3**size)
        for count in reversed(range(size)):
            placed = np.flatnonzero(self._members.sum(axis=1) == count)[:, None]
            variables = np.argsort(self._members[placed[:, 0]], axis=1)  # the free ones first
            free, last = variables[:, : size - count], (1 << variables[:, size - count :]) @ _members(count).T
            terms = self._next_layers(placed[:, :, None], last[:, :, None], free[:, None, :])
            self._onward[self._ternary[placed] + self._ternary[last]] = logsumexp(terms, axis=-1)

    def _next_layers(self, placed: Indices, last: Indices, free: Indices) -> Floats:
        """Along the last axis, for each nonempty subset of `free`: the weight of going on with that layer."""
        anywhere, earlier = self._within[free, placed], self._within[free, placed & ~last]
        with np.errstate(divide="ignore", invalid="ignore"):
            joining = anywhere + np.where(placed > 0, np.log(-np.expm1(earlier - anywhere)), 0)
        joining = np.where(placed >> free & 1, IMPOSSIBLE, np.fmax(joining, IMPOSSIBLE))
        subsets = _members(free.shape[-1])[1:].T
        layers = (1 << free) @ subsets
        onward = self._onward[self._ternary[placed | layers] + self._ternary[layers]]
        return np.asarray(joining @ subsets.astype(float) + onward)

    def draw(self, count: int, random: np.random.Generator) -> Indices:
        """`[draw, parent, child]`: 1 for each edge."""
        size, everyone = self.size, (1 << self.size) - 1
        states = np.zeros(count, np.int64)  # the variables placed, and in higher bits the last layer
        joined_at = np.zeros((count, size), np.int64)
        while len(going := np.flatnonzero(states & everyone != everyone)):
            distinct, row_of = np.unique(states[going], return_inverse=True)
            terms = self._next_layers(
                distinct[:, None] & everyone, distinct[:, None] >> size, np.arange(size)
            )
            layers = 1 + _choices(terms, row_of, random)
            joined_at[going] += self._members[layers] * states[going, None]
            states[going] = states[going] & everyone | layers | layers << size
        parents = [self._parents(child, joined_at[:, child], random) for child in range(size)]
        return self._members[np.array(parents)].transpose(1, 2, 0)

    def _parents(self, child: int, states: Indices, random: np.random.Generator) -> Indices:
        distinct, row_of = np.unique(states, return_inverse=True)
        placed, last = distinct[:, None] & (1 << self.size) - 1, distinct[:, None] >> self.size
        sets = np.flatnonzero(self._weights[child] > -np.inf)
        fits = (sets & ~placed == 0) & ((sets & last > 0) | (placed == 0))
        return sets[_choices(np.where(fits, self._weights[child, sets], IMPOSSIBLE), row_of, random)]


class _Draws:
    """Independent draws, with the interface of a Markov chain."""

    def __init__(self, nodes: tuple[str, ...], layerings: _Layerings, random: np.random.Generator) -> None:
        self._nodes, self._layerings, self._random = nodes, layerings, random

    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        directed = self._layerings.draw(MOST_KEPT, self._random)
        return WeightedGraphs.from_matrices(self._nodes, directed, np.zeros_like(directed))


def exact_sampler(problem: Problem[FamilySource], seed: int, budget: Budget) -> Sampler | None:
    """None unless there are few variables, only edges as knowledge, and time to score every family.

    A score that uses shape is excluded, since scoring all its families is too slow.
    """
    size, source = len(problem.variables), problem.evidence
    if size > MOST_VARIABLES or source.uses_shape or not (limits := edge_limits(problem)):
        return None
    families = probable_families(source, budget, limits.required, limits.forbidden)
    if families.unscored is not None:
        return None
    layerings = _Layerings(log2_weights(families, size) * np.log(2))
    streams = np.random.default_rng(seed).spawn(CHAINS)
    return Sampler([_Draws(problem.variables, layerings, each) for each in streams], fewest_rounds=ROUNDS)
