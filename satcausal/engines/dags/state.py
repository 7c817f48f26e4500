"""One chain's DAG, as bit sets of any width, and the scores of its families.

A family's key is a Zobrist hash: the XOR of random codes for its child and parents, which one XOR updates.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Words
from satcausal.compiled import lean_helper, lean_inline_helper
from satcausal.compiled.bits import flip, list_members, words_for
from satcausal.compiled.random import RandomState
from satcausal.compiled.reach import reach_from
from satcausal.evidence.kernels.scorer import Scorer, addition_gains, family_score, removal_gains

ROW_CELLS = 1 << 23  # gains in one thread's cache: 128 MB with their probabilities
ROWS_PER_VARIABLE = 1024  # enough for the families that chains visit often


class Model(NamedTuple):
    """The data that all chains share."""

    parent_codes: Words
    child_codes: Words
    required: NDArray[np.bool_]  # [child, parent]
    # Per variable, those that knowledge puts after it and before it. They count as edges in finding cycles.
    later: Words
    earlier: Words
    # If the score is a list: its keys, ascending, and their scores, which add to the scorer's.
    listed_keys: Words
    listed_scores: Floats


class Dag(NamedTuple):
    parents: Words  # [variable, word]
    children: Words
    keys: Words  # per variable, its family's
    penalty: Floats  # one number: the weight of the rules that it breaks
    random: RandomState


class Workspace(NamedTuple):
    """One thread's scorer, scratch space and cache. A family's *row* has the gain of toggling each parent."""

    scorer: Scorer
    row_keys: Words
    gains: Floats  # [row, variable]: the change in score if it joins or leaves; at the child, the score
    stays: Floats  # [row, variable]: the chance that a Gibbs step leaves it as it is
    members: NDArray[np.int32]
    losses: Floats
    seen: Words
    pending: Words

    @classmethod
    def of(cls, scorer: Scorer) -> "Workspace":
        size = len(scorer.children)
        rows = 1 << min(ROWS_PER_VARIABLE * size, ROW_CELLS // size).bit_length() - 1
        gains, stays = np.empty((2, rows, size))
        scratch = np.empty(size, np.int32), np.empty(size), np.zeros(words_for(size), np.int64)
        return cls(scorer, np.zeros(rows, np.int64), gains, stays, *scratch, np.empty(size + 1, np.int64))


@lean_inline_helper
def toggle(model: Model, dag: Dag, parent: int, child: int) -> None:
    """Add the edge, or remove it."""
    flip(dag.parents[child], parent)
    flip(dag.children[parent], child)
    dag.keys[child] ^= model.parent_codes[parent]


@lean_inline_helper
def find_descendants(model: Model, dag: Dag, space: Workspace, start: int) -> None:
    """Mark the descendants of `start` in `space.seen`."""
    space.seen[:] = 0
    reach_from(dag.children, model.later, start, space.seen, space.pending)


@lean_inline_helper
def _listed_score(model: Model, key: int) -> float:
    low, high = 0, len(model.listed_keys) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if model.listed_keys[middle] < key else (low, middle)
    return model.listed_scores[low] if model.listed_keys[low] == key else -math.inf


@lean_helper
def score_of(model: Model, space: Workspace, child: int, family: Words, key: int) -> float:
    score = family_score(space.scorer, child, space.members[: list_members(family, space.members)])
    return score + _listed_score(model, key) if len(model.listed_keys) else score


@lean_helper
def _fill_row(model: Model, space: Workspace, child: int, family: Words, key: int, row: int) -> None:
    gains, own = space.gains[row], score_of(model, space, child, family, key)
    parents = space.members[: list_members(family, space.members)]
    gains[:] = -math.inf
    if own > -math.inf:
        addition_gains(space.scorer, child, parents, -math.inf, gains)
        removal_gains(space.scorer, child, parents, space.losses)
        for at in range(len(parents)):
            gains[parents[at]] = -math.inf if model.required[child, parents[at]] else space.losses[at]
        if len(model.listed_keys):
            listed = _listed_score(model, key)
            for other in range(len(gains)):
                gains[other] += _listed_score(model, key ^ model.parent_codes[other]) - listed
    for other in range(len(gains)):
        space.stays[row, other] = 1 / (1 + math.exp(gains[other]))
    space.row_keys[row], gains[child] = key, own


@lean_inline_helper
def row_of(model: Model, space: Workspace, child: int, family: Words, key: int) -> int:
    """The family's row in the cache. It is valid until the next call."""
    row = key & len(space.row_keys) - 1
    if space.row_keys[row] != key:
        _fill_row(model, space, child, family, key, row)
    return row
