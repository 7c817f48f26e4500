"""Choose the terms of one regression by a penalised likelihood, from the correlations of its features.

Terms enter and leave by the sweep operator (Goodnight 1979). Each in turn takes its best size given the
others, until none changes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import lean_helper, lean_inline_helper
from satcausal.evidence.kernels.cholesky import SINGULAR, eliminate

REPEATED = 1e-7  # a feature with a smaller share of its variance left only repeats the others
ROWS_PER_FEATURE = 5  # with fewer, a likelihood overrates the fit
LEAST_GAIN = 1e-6  # nats; a change must gain more than rounding error, so that the turns end
MOST_ROUNDS = 20  # over all the terms. A few suffice, and the limit guards against rounding error.
U = np.uint64  # an unsigned index spares the test for negative ones

# A term that a variable may have if `a` and `b` are among its parents. Only a product has two different ones.
TERM = np.dtype(
    [
        ("a", np.int64),
        ("b", np.int64),
        ("first", np.int64),  # its features are consecutive
        ("end", np.int64),
        ("nested", np.int64),  # 1 if the smoothest features may enter without the rest
        ("entry_cost", np.float64),
        ("feature_cost", np.float64),
    ]
)
# A term of the regression at hand.
BLOCK = np.dtype([("term", np.int64), ("start", np.int64), ("width", np.int64), ("taken", np.int64)])


class Regression(NamedTuple):
    """Scratch space. The responses come first in `columns`, and `work` holds their swept correlations."""

    columns: NDArray[np.int64]
    work: Floats
    blocks: NDArray[Any]  # of `BLOCK`
    local: Floats  # one block, then the responses
    spare: Floats  # the responses alone

    @classmethod
    def empty(cls, features: int, widest: int) -> "Regression":
        """Allocate the space. `widest` is the most features in one term and the responses together."""
        local, spare = np.empty((2, widest, widest))
        work = np.empty((features, features))
        return cls(np.empty(features, np.int64), work, np.zeros(features, BLOCK), local, spare)


@lean_inline_helper
def is_swept(work: Floats, at: int) -> bool:
    """Whether the feature is a regressor. Sweeping turns a variance of at most 1 into minus its inverse."""
    return work[at, at] < -0.5


@lean_helper
def sweep(work: Floats, at: int, size: int) -> None:
    """Make this feature a regressor of all the others, or undo that."""
    inverse, pivot_row = 1 / work[at, at], work[at]
    signed = abs(inverse)
    for other in range(size):
        if other != at:
            row, entry = work[other], pivot_row[other]
            slope = entry * inverse
            for column in range(U(size)):
                row[column] -= slope * pivot_row[column]
            row[at] = entry * signed
    for column in range(U(size)):
        pivot_row[column] *= signed
    pivot_row[at] = -inverse


@lean_inline_helper
def enter(work: Floats, at: int, size: int) -> None:
    if work[at, at] > REPEATED:
        sweep(work, at, size)


@lean_helper
def load(regression: Regression, matrix: Floats, start: int, size: int) -> None:
    """Copy the correlations of `columns` from `start` on."""
    for a in range(start, size):
        source, target = matrix[U(regression.columns[a])], regression.work[a]
        for b in range(U(start), U(size)):
            target[b] = source[U(regression.columns[b])]


@lean_helper
def log_determinant(matrix: Floats, start: int, count: int, spare: Floats) -> float:
    """Return the log-determinant of `count` rows of a lower triangle, from `start` on."""
    if count == 1:
        return math.log(max(matrix[start, start], SINGULAR))
    for a in range(count):
        for b in range(a + 1):
            spare[a, b] = matrix[start + a, start + b]
    total = 0.0
    for pivot in range(count):
        eliminate(spare, pivot, count, SINGULAR)
        total += math.log(max(spare[pivot, pivot], SINGULAR))
    return total


@lean_helper
def list_terms(regression: Regression, terms: NDArray, span: Any, is_parent: NDArray, size: int) -> tuple:
    """Add the terms that these parents allow after the first `size` columns. Returns both new counts."""
    count = 0
    for at in range(span[0], span[1]):
        term = terms[at]
        width = term["end"] - term["first"]
        if is_parent[term["a"]] and is_parent[term["b"]] and size + width <= len(regression.columns):
            block = regression.blocks[count]
            block["term"], block["start"], block["width"], block["taken"] = at, size, width, 0
            for feature in range(width):
                regression.columns[size + feature] = term["first"] + feature
            count, size = count + 1, size + width
    return count, size


@lean_inline_helper
def _cost(term: Any, taken: int) -> float:
    return term["entry_cost"] + taken * term["feature_cost"] if taken else 0.0


@lean_helper
def _best_size(
    regression: Regression, block: Any, term: Any, responses: int, weight: float, room: int
) -> int:
    """How many of the block's features to take, given the other terms."""
    local, start, width = regression.local, block["start"], block["width"]
    size = width + responses
    for a in range(size):
        row = regression.work[start + a if a < width else a - width]
        for b in range(width):
            local[a, b] = row[U(start + b)]
        for b in range(responses):
            local[a, U(width + b)] = row[b]
    present = weight * log_determinant(local, width, responses, regression.spare) + _cost(
        term, block["taken"]
    )
    for at in range(block["taken"]):
        if is_swept(local, at):
            sweep(local, at, size)
    best, least = block["taken"], present - LEAST_GAIN
    for taken in range(min(width, block["taken"] + room) + 1):
        if taken:
            eliminate(local, taken - 1, size, REPEATED)
        if taken != block["taken"] and (term["nested"] or taken == 0 or taken == width):
            loss = weight * log_determinant(local, width, responses, regression.spare) + _cost(term, taken)
            if loss < least:
                best, least = taken, loss
    return best


@lean_helper
def select(
    regression: Regression, terms: NDArray, count: int, responses: int, size: int, weight: float, room: int
) -> float:
    """Sweep in the terms that pay, with at most `room` features in all. Returns their cost.

    A term pays if `weight` times the fall in the responses' log-determinant exceeds its cost.
    """
    work, turn, settled, cost = regression.work, 0, 0, 0.0
    while settled < count and turn < MOST_ROUNDS * count:
        block = regression.blocks[turn % count]
        start, before = block["start"], block["taken"]
        block["taken"] = _best_size(regression, block, terms[block["term"]], responses, weight, room)
        for at in range(start + before, start + block["taken"]):
            enter(work, at, size)
        for at in range(start + block["taken"], start + before):
            if is_swept(work, at):
                sweep(work, at, size)
        room += before - block["taken"]
        turn, settled = turn + 1, settled + 1 if block["taken"] == before else 1
    for block in regression.blocks[:count]:
        cost += _cost(terms[block["term"]], block["taken"])
    return cost
