"""Monotonic progression networks (Farahani and Lagergren 2013).

An event becomes likely once an AND, OR or XOR gate on its parents is open, that is, true.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from satcausal.errors import InputError
from satcausal.evidence.families import Families
from satcausal.graphs.graph import Matrix

GATES = ("and", "or", "xor")
GATES_OF_SCORE = {"cmpn": ("and",), "dmpn": ("or",), "xmpn": ("xor",), "mpn": GATES}
MOST_SETS = 300_000  # every parent set is scored for every event, so more would be too slow
BATCH_CELLS = 1 << 21  # keeps each working array of a batch to about 16 MB
ScoredSets = dict[tuple[int, ...], float]


class Gate(NamedTuple):
    gate: str  # "root", "single", or one of GATES
    theta: float  # the event's frequency where the gate is open
    epsilon: float  # the event's frequency where the gate is shut; NaN if it never is


class GateScores(NamedTuple):
    """A batch of parent sets of one size. The matrices are sets by effects."""

    gate: str
    sets: NDArray[np.int64]
    loglik: NDArray[np.float64]  # minus infinity unless the gate raises the effect's probability
    earlier: Matrix  # the gate is open more often than the effect occurs


def is_open(gate: str, present: Any, parents: int) -> Any:
    """The gate's output, given how many of its parents are present."""
    return present == parents if gate == "and" else present > 0 if gate == "or" else present == 1


def bernoulli(ones: Any, total: Any) -> Any:
    """The maximised log-likelihood of `ones` successes in `total` trials."""
    return xlogy(ones, ones) + xlogy(total - ones, total - ones) - xlogy(total, total)


def fitted_gate(causes: Matrix, effect: Matrix, gates: Sequence[str] = GATES) -> Gate:
    """Fit each gate and return the likeliest, preferring gates that raise the effect's probability."""
    if not causes.shape[1]:
        return Gate("root", float(effect.mean()), math.nan)
    fits = []
    for gate in gates:
        ready = is_open(gate, causes.sum(axis=1), causes.shape[1])
        sides = effect[ready], effect[~ready]
        theta, epsilon = (float(side.mean()) if len(side) else math.nan for side in sides)
        loglik = sum(bernoulli(side.sum(), len(side)) for side in sides)
        fits.append(
            ((theta > epsilon, loglik), Gate(gate if causes.shape[1] > 1 else "single", theta, epsilon))
        )
    return max(fits, key=lambda fit: fit[0])[1]


def gate_scores(values: Matrix, gates: Sequence[str], largest: int) -> Iterator[GateScores]:
    """Score every gate on every set of up to `largest` events as a cause of each event outside the set."""
    rows, size = values.shape
    largest = min(largest, size - 1)
    if sum(math.comb(size, count) for count in range(largest + 1)) > MOST_SETS:
        raise InputError(
            f"{size} events give over {MOST_SETS:,} gates of up to {largest} inputs. "
            "Select fewer events with top, or allow fewer inputs."
        )
    numbers, ones = values.astype(float), values.sum(axis=0)
    for count in range(1, largest + 1):
        pending = combinations(range(size), count)
        while batch := list(islice(pending, max(1, BATCH_CELLS // (rows * count + size)))):
            sets = np.array(batch)
            present = values.T[sets].sum(axis=1)
            for gate in gates if count > 1 else gates[:1]:
                ready = is_open(gate, present, count).astype(float)
                opened, both = ready.sum(axis=1, keepdims=True), ready @ numbers
                loglik = bernoulli(both, opened) + bernoulli(ones - both, rows - opened)
                loglik[both * rows <= opened * ones] = -math.inf
                np.put_along_axis(loglik, sets, -math.inf, axis=1)
                yield GateScores(gate, sets, loglik, opened > ones)


def monotonic_families(
    values: Matrix, gates: Sequence[str], max_parents: int, allowed: Matrix, timed: Matrix
) -> Families:
    """The BIC of each family whose gate is a prima facie cause (Ramazzotti et al. 2018, Definition 6).

    A gate has two parameters however many inputs it has, so each parent costs a further ln(events) to
    discourage needless inputs. `timed` marks the pairs whose order is known without their frequencies.
    """
    rows, size = values.shape
    penalty = math.log(rows) / 2
    scored: list[ScoredSets] = [{(): float(bernoulli(ones, rows)) - penalty} for ones in values.sum(axis=0)]
    for _, sets, loglik, earlier in gate_scores(values, gates, max_parents):
        scores = loglik - 2 * penalty - sets.shape[1] * math.log(size)
        legal = np.isfinite(scores) & allowed[sets].all(axis=1) & (earlier | timed[sets].all(axis=1))
        parents = list(map(tuple, sets.tolist()))
        for (at, child), score in zip(np.argwhere(legal).tolist(), scores[legal].tolist(), strict=True):
            scored[child][parents[at]] = max(score, scored[child].get(parents[at], -math.inf))
    return as_families(scored)


def upper_bounds_beyond(values: Matrix, allowed: Matrix, inputs: int) -> NDArray[np.float64]:
    """For each event, an upper bound on the score of any gate with more than `inputs` inputs.

    No gate fits better than the saturated model on all the allowed parents.
    """
    rows, size = values.shape
    upper_bounds = np.full(size, -math.inf)
    for child in np.flatnonzero(allowed.sum(axis=0) > inputs):
        packed = np.packbits(values[:, allowed[:, child]], axis=1)
        cell = np.unique(packed, axis=0, return_inverse=True)[1].ravel()
        loglik = bernoulli(np.bincount(cell, values[:, child]), np.bincount(cell)).sum()
        upper_bounds[child] = loglik - math.log(rows) - (inputs + 1) * math.log(size)
    return upper_bounds


def as_families(scored: Sequence[ScoredSets]) -> Families:
    """Pack each variable's scored parent sets into `Families`, best first."""
    ranked = [entry for sets in scored for entry in sorted(sets.items(), key=lambda entry: -entry[1])]
    return Families(
        np.cumsum([0, *map(len, scored)]),
        np.array([score for _, score in ranked], dtype=float),
        np.cumsum([0, *(len(parents) for parents, _ in ranked)]),
        np.array([parent for parents, _ in ranked for parent in parents], dtype=np.int32),
    )
