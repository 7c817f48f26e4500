"""Facts laid out as bits, so that one machine instruction serves 64 tests.

A *condition* is a conditioning set in one experiment, and has one bit of a *word*. A *cell* is one word of
one pair, numbered `word * pairs + pair`. A *slot* is one bit of a cell, numbered `cell * BITS + bit`, and
holds at most one fact.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled.bits import words_of
from satcausal.encodings.cores import find_cores
from satcausal.engines.facts.vectors import aligned_zeros
from satcausal.evidence.facts import Facts
from satcausal.problem import Problem

BITS = 64
MAX_SLOTS = 1 << 25  # at 20 bytes each, under a gigabyte
INDEPENDENT, DEPENDENT = 0, 1
# A hard fact weighs this many times all the soft weights together. A cost of half that or more then shows a
# violated hard fact, with a wide margin for rounding.
HARD_FACTOR = 4


class FactBits(NamedTuple):
    pairs: NDArray[np.int64]  # [pair] = (a, b), with a < b
    given: NDArray[np.int64]  # [word, node]: the conditions that condition on the node
    free: NDArray[np.int64]  # [word, node]: the conditions that do not intervene on it
    claims: NDArray[np.int64]  # [INDEPENDENT or DEPENDENT, cell]: the facts that claim so
    weights: Floats  # [slot]
    cores: NDArray[np.uint32]  # rows of four slots, of which a graph must violate one
    triggers: NDArray[np.int64]  # [core]: it holds only in graphs that violate this slot
    # [cell]: where the cores whose trigger lies in the cell begin. Those before the first need no trigger.
    first_triggered: NDArray[np.int64]
    tested_fully: NDArray[np.bool_]  # [pair]: every conditioning set has an observational fact
    offset: float  # paid by every graph, where facts contradict each other outright
    hard: float  # stands in for an infinite weight: more than twice all the others together

    @property
    def infeasible(self) -> float:
        """A cost that only graphs which violate a hard fact reach."""
        return self.hard / 2

    def without_cores(self) -> "FactBits":
        """A copy for costing whole graphs, which need no lower bounds."""
        return self._replace(cores=self.cores[:0], first_triggered=np.zeros_like(self.first_triggered))


def lay_out(problem: Problem[Facts]) -> FactBits | None:
    """The problem's facts as bits, or None if they have too many different conditions to fit."""
    facts = problem.evidence.subset(np.flatnonzero(problem.evidence.weight > 0))
    size = len(facts.variables)
    pairs = np.ascontiguousarray(np.transpose(np.triu_indices(size, 1)), dtype=np.int64)
    condition, given, intervened = _fewest_conditions(facts)
    words = max(1, -(-len(given) // BITS))
    cells = words * len(pairs)
    if cells * BITS > MAX_SLOTS:
        return None
    low, high = np.minimum(facts.x, facts.y), np.maximum(facts.x, facts.y)
    pair = low * (2 * size - low - 1) // 2 + high - low - 1
    slot = (condition // BITS * len(pairs) + pair) * BITS + condition % BITS

    # Repeated facts add up, and opposite ones cancel, which leaves one claim in each slot.
    soft_total = facts.weight[facts.weight < math.inf].sum() + sum(r.weight for r in problem.knowledge.soft)
    hard = HARD_FACTOR * (float(soft_total) + 1)
    claimed = np.array([_summed(facts, slot, claim, cells * BITS) for claim in (True, False)])
    cancelled = claimed.min(axis=0)
    weights = aligned_zeros(cells * BITS, np.float64)
    weights[:] = np.minimum(claimed.max(axis=0), hard) - np.minimum(cancelled, hard)
    distinct = np.unique(slot, return_index=True)[1]
    distinct = distinct[weights[slot[distinct]] > 0]
    slot = slot[distinct]
    independent = claimed[INDEPENDENT, slot] > claimed[DEPENDENT, slot]
    merged = replace(facts.subset(distinct), independent=independent, weight=weights[slot])

    fixed, triggered = (slot[rows] for rows in find_cores(merged))
    triggered = triggered[np.argsort(triggered[:, -1] // BITS, kind="stable")]
    triggers = np.concatenate([np.full(len(fixed), -1), triggered[:, -1]])
    nodes = np.arange(size)[:, None]
    return FactBits(
        pairs=pairs,
        given=words_of(given >> nodes & 1, words).T.copy(),
        free=~words_of(intervened >> nodes & 1, words).T.copy(),
        claims=words_of(claimed > cancelled, cells),
        weights=weights,
        cores=np.concatenate([fixed, triggered[:, [0, 1, 2, 2]]]).astype(np.uint32, order="C"),
        triggers=triggers,
        first_triggered=np.searchsorted(triggers // BITS, np.arange(cells + 1)),
        tested_fully=np.bincount(pair[distinct], merged.intervened == 0, len(pairs)) == 2.0 ** (size - 2),
        offset=float(cancelled.sum()),
        hard=hard,
    )


def _summed(facts: Facts, slot: NDArray, independent: bool, slots: int) -> Floats:
    """Per slot, the weight of the facts that make this claim."""
    return np.bincount(slot, np.where(facts.independent == independent, facts.weight, 0), slots).astype(float)


def _fewest_conditions(facts: Facts) -> tuple[NDArray, NDArray, NDArray]:
    """Each fact's condition, and each condition's conditioning set and experiment.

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
    keys, condition = np.unique(of_experiment * len(sets) + of_set, return_inverse=True)
    return condition, sets[keys % max(1, len(sets))], experiments[keys // max(1, len(sets))]
