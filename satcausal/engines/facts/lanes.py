"""Facts laid out for bit-parallel search: one bit, or lane, per conditioning set and experiment."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.engines.facts.cores import find_cores
from satcausal.engines.facts.vectors import aligned_zeros
from satcausal.evidence.facts import Facts
from satcausal.graphs.bitsets import words_of

MAX_CELLS = 1 << 25  # pairs times lanes; each takes 16 bytes


class Lanes(NamedTuple):
    """A cell is one word of lanes for one pair, numbered `word * pairs + pair`."""

    pairs: NDArray[np.int64]  # [pair] = (a, b), with a < b
    given: NDArray[np.int64]  # [word, node]: the lanes that condition on the node
    free: NDArray[np.int64]  # [word, node]: the lanes that do not intervene on it
    facts: NDArray[np.int64]  # [0, cell]: lanes that claim independence; [1, cell]: dependence
    weights: NDArray[np.float64]  # [cell * 64 + bit]
    cores: NDArray[np.int64]  # rows of positions in `weights`: every graph violates a fact in each row
    triggered: NDArray[np.int64]  # the same for the first three, once the fourth is violated
    first_triggered: NDArray[np.int64]  # [cell]: where the rows whose fourth lies in the cell begin
    tested_fully: NDArray[np.bool_]  # [pair]: every conditioning set has an observational fact
    offset: float  # paid by every graph, where facts contradict each other outright
    hard: float  # stands in for an infinite weight: more than twice all the others together


def lay_out(facts: Facts, other_weight: float) -> Lanes | None:
    """None if the facts are too scattered to fit. `other_weight` is the sum of the weighted knowledge."""
    facts = facts.subset(np.flatnonzero(facts.weight > 0))
    size = len(facts.variables)
    pairs = np.ascontiguousarray(np.transpose(np.triu_indices(size, 1)), dtype=np.int64)
    lane, given, intervened = _fewest_lanes(facts)
    words = max(1, -(-len(given) // 64))
    slots = words * len(pairs) * 64
    if slots > MAX_CELLS:
        return None

    low, high = np.minimum(facts.x, facts.y), np.maximum(facts.x, facts.y)
    pair = low * (2 * size - low - 1) // 2 + high - low - 1
    slot = (lane // 64 * len(pairs) + pair) * 64 + lane % 64
    is_hard = facts.weight == math.inf
    hard = 4 * (float(facts.weight[~is_hard].sum()) + other_weight + 1)
    soft_weight = np.where(is_hard, 0.0, facts.weight)
    sides = (facts.independent, ~facts.independent)
    soft = np.array([np.bincount(slot, soft_weight * side, slots) for side in sides], dtype=float)
    claimed = np.where([np.bincount(slot, is_hard & side, slots) for side in sides], math.inf, soft)
    cancelled = claimed.min(axis=0)
    weights = aligned_zeros(slots, np.float64)
    weights[:] = np.minimum(claimed.max(axis=0), hard) - np.minimum(cancelled, hard)
    distinct = np.unique(slot, return_index=True)[1]
    distinct = distinct[weights[slot[distinct]] > 0]
    slot, tests = slot[distinct], facts.subset(distinct)
    tests = replace(tests, independent=claimed[0, slot] > claimed[1, slot], weight=weights[slot])
    observed = np.bincount(pair[distinct], tests.intervened == 0, len(pairs))
    cores, triggered = (np.ascontiguousarray(slot[rows]) for rows in find_cores(tests))
    triggered = triggered[np.argsort(triggered[:, 3] // 64, kind="stable")]
    nodes = np.arange(size)[:, None]
    return Lanes(
        pairs=pairs,
        given=words_of(given >> nodes & 1, words).T.copy(),
        free=~words_of(intervened >> nodes & 1, words).T.copy(),
        facts=words_of(claimed > cancelled, slots // 64),
        weights=weights,
        cores=cores,
        triggered=triggered,
        first_triggered=np.searchsorted(triggered[:, 3] // 64, np.arange(slots // 64 + 1)),
        tested_fully=observed == 2.0 ** (size - 2),
        offset=float(cancelled.sum()),
        hard=hard,
    )


def _fewest_lanes(facts: Facts) -> tuple[NDArray, NDArray, NDArray]:
    """Each fact's lane, and each lane's conditioning set and experiment.

    Whether x and y are connected does not change if x or y joins the set. One of the sizes k, k + 1 and k + 2
    has any chosen remainder modulo 3, so a third of all sets can answer every test.
    """
    low, high = 1 << np.minimum(facts.x, facts.y), 1 << np.maximum(facts.x, facts.y)
    sizes = np.bitwise_count(facts.given).astype(np.int64)
    choices = [facts.given]
    for remainder in range(3):
        missing = (remainder - sizes) % 3
        choices.append(facts.given | np.where(missing > 0, low, 0) | np.where(missing > 1, high, 0))
    sets, of_set = np.unique(min(choices, key=lambda choice: len(np.unique(choice))), return_inverse=True)
    experiments, of_experiment = np.unique(facts.intervened, return_inverse=True)
    keys, lane = np.unique(of_experiment * len(sets) + of_set, return_inverse=True)
    return lane, sets[keys % max(1, len(sets))], experiments[keys // max(1, len(sets))]
