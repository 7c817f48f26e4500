"""Branch and bound over the subsets of a regression's candidates, each of them a block of features.

The bound is that of Furnival and Wilson's leaps and bounds (1974): no subset fits better than all the
remaining candidates together. The most useful candidates are decided first, because a branch that leaves
them out is soon pruned.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Integers
from satcausal.budget import StopFlag
from satcausal.compiled import jit, lean_inline_helper, lowest_bit, plain, stopped
from satcausal.evidence.kernels.cholesky import BOUND_ROUNDING, copy_triangle, eliminate

U = np.uint64  # an unsigned index spares numba's test for negative ones
# `undominated` compares with this many sets. More would take longer than the search, which leaves few
# dominated sets anyway.
MAX_DOMINATORS = 1 << 10
NODES_PER_CHECK = 1024  # between looks at the stop flag: rare enough to cost nothing


class Limits(NamedTuple):
    """The most parents in a set, nodes to visit, and sets to return."""

    parents: int
    nodes: int
    sets: int


class SubsetScore(NamedTuple):
    """A set's gain is `-weight` times the log-determinant of the child's residuals, less its members' costs.

    Sets are masks, with a bit for each candidate.
    """

    weight: float
    costs: Floats  # per candidate
    margin: float  # a set is kept unless a subset gains this much more


class Stack(NamedTuple):
    """The search's state at each depth, which is the number of parents chosen.

    Matrices are lower triangles over positions: the candidates' features, then the child's. A candidate is
    open until the search branches on it, which swaps its features to the front of the open positions.
    """

    given: Floats  # the covariance, given the chosen parents
    full: Floats  # the same, swept on all the open candidates as well
    owner: Integers  # [depth, position]: the candidate; it has no entries for the child
    slopes: Floats  # [depth, parent's depth, position]: regression coefficients
    inflation: Floats  # [depth, parent's depth]: the diagonal of the inverse of the parents' covariance
    spare: Floats  # a scratch matrix


# The scalars of one depth.
LEVEL = np.dtype(
    [
        ("start", np.int64),  # the first open position
        ("chosen", np.int64),  # the mask of the chosen parents
        ("open", np.int64),  # the mask of the open candidates
        ("spent", np.float64),  # the costs of the chosen parents
        ("best", np.float64),  # the highest gain known among their subsets
        ("refund", np.float64),  # the cost of the parent chosen here; -inf if it or the child is a block
    ]
)


@lean_inline_helper
def _swap(matrix: Floats, first: int, other: int) -> None:
    """Exchange the first open position of a lower triangle with a later one."""
    matrix[first, first], matrix[other, other] = matrix[other, other], matrix[first, first]
    for at in range(U(first + 1), U(other)):
        matrix[at, first], matrix[other, at] = matrix[other, at], matrix[at, first]
    for at in range(U(other + 1), U(len(matrix))):
        matrix[at, first], matrix[at, other] = matrix[at, other], matrix[at, first]


@lean_inline_helper
def _log_determinant(stack: Stack, matrix: Floats) -> float:
    """The log-determinant of the child's block of `matrix`."""
    child, size, total = stack.owner.shape[1], len(matrix), 0.0
    if child + 1 == size:
        return math.log(matrix[child, child])
    copy_triangle(matrix, stack.spare, child)
    for pivot in range(child, size):
        eliminate(stack.spare, pivot, size, 0.0)
        total += math.log(stack.spare[pivot, pivot])
    return total


@lean_inline_helper
def _bring_forward(stack: Stack, depth: int, start: int) -> int:
    """Move to the front the open candidate whose removal costs most fit. Return the end of its features."""
    full, owner, child = stack.full[depth], stack.owner[depth], stack.owner.shape[1]
    pick, most = start, 0.0
    for feature in range(U(child), U(len(full))):
        for at in range(U(start), U(child)):
            loss = full[feature, at] ** 2 / -full[at, at]
            pick, most = (plain(at), loss) if loss > most else (pick, most)
    candidate, end = owner[pick], start
    for at in range(start, child):
        if owner[at] != candidate:
            continue
        if at > end:
            for matrix in (full, stack.given[depth]):
                _swap(matrix, end, at)
                for earlier in range(start, end):
                    matrix[end, earlier], matrix[at, earlier] = matrix[at, earlier], matrix[end, earlier]
            for parent in range(depth):
                slopes = stack.slopes[depth, parent]
                slopes[end], slopes[at] = slopes[at], slopes[end]
            owner[end], owner[at] = candidate, owner[end]
        end += 1
    return end


@lean_inline_helper
def _choose(stack: Stack, depth: int, start: int, end: int) -> None:
    """Fill the next depth's `given` and slopes, with features `start` to `end` as one more parent."""
    given, size = stack.given[depth + 1], len(stack.spare)
    slopes, inflation = stack.slopes[depth + 1], stack.inflation[depth + 1]
    copy_triangle(stack.given[depth], given, start)
    for pivot in range(start, end):
        source = depth if pivot == start else depth + 1
        inflation[depth] = inverse = 1 / given[pivot, pivot]
        for at in range(U(pivot + 1), U(size)):
            slopes[depth, at] = given[at, pivot] * inverse
        for parent in range(depth):
            slope = stack.slopes[source, parent, pivot]
            inflation[parent] = stack.inflation[source, parent] + slope * slope * inverse
            for at in range(U(pivot + 1), U(size)):
                slopes[parent, at] = stack.slopes[source, parent, at] - slope * slopes[depth, at]
        eliminate(given, pivot, size, 0.0)


@lean_inline_helper
def _with_one_feature(
    stack: Stack, levels: NDArray, weight: float, depth: int, at: int
) -> tuple[float, float]:
    """The fit with the feature `at` as a new parent, and the gain from then dropping one earlier parent.

    The child must have one feature. The parent dropped is the best to drop by a first-order estimate.
    """
    given, child = stack.given[depth], stack.owner.shape[1]
    inverse = 1 / given[at, at]
    coefficient = given[child, at] * inverse
    residual = given[child, child] - coefficient * given[child, at]
    refund, rise, scale = -math.inf, 0.0, weight / residual
    for parent in range(depth):
        slope = stack.slopes[depth, parent, at]
        own = stack.slopes[depth, parent, child] - slope * coefficient
        own *= own / (stack.inflation[depth, parent] + slope * slope * inverse)
        if levels[parent]["refund"] - scale * own > refund - scale * rise:
            refund, rise = levels[parent]["refund"], own
    return -weight * math.log(residual), refund - weight * math.log(1 + rise / residual)


@jit
def promising_sets(
    stack: Stack, gains: SubsetScore, limits: Limits, stop: StopFlag
) -> tuple[Integers, Floats, bool]:
    """The masks and gains of the sets that no visited subset beats by the margin, and whether that is all."""
    levels, child, size = np.zeros(len(stack.given), LEVEL), stack.owner.shape[1], len(stack.spare)
    weight, cheapest = gains.weight, gains.costs.min()
    levels[0]["open"] = ~(-1 << len(gains.costs)) if limits.parents else 0
    levels[0]["best"] = -weight * _log_determinant(stack, stack.given[0])
    masks, found, depth, nodes = [levels[0]["chosen"]], [levels[0]["best"]], 0, 0
    while depth >= 0:
        # 1. Backtrack if the upper bound, less the cheapest candidate's cost, does not pass the best subset.
        level, full = levels[depth], stack.full[depth]
        bound = -math.inf
        if level["open"]:
            bound = weight * (BOUND_ROUNDING - _log_determinant(stack, full)) - level["spent"] + gains.margin
        if bound - cheapest <= level["best"]:
            depth -= 1
            continue
        nodes += 1
        if (
            nodes > limits.nodes
            or len(masks) > limits.sets
            or (nodes % NODES_PER_CHECK == 0 and stopped(stop))
        ):
            break

        # 2. Score the chosen parents with one more.
        start = level["start"]
        end = _bring_forward(stack, depth, start)
        bit, cost = 1 << stack.owner[depth, start], gains.costs[stack.owner[depth, start]]
        level["start"], level["open"] = end, level["open"] ^ bit
        one_feature = end == start + 1 and size == child + 1
        level["refund"] = cost if one_feature else -math.inf
        if one_feature:
            fit, without_one = _with_one_feature(stack, levels, weight, depth, start)
        else:
            _choose(stack, depth, start, end)
            fit, without_one = -weight * _log_determinant(stack, stack.given[depth + 1]), -math.inf
        gain = fit - level["spent"] - cost
        best_subset = max(level["best"], gain + without_one)
        if gain > best_subset - gains.margin:
            masks.append(level["chosen"] | bit)
            found.append(gain)

        # 3. Branch: continue with this candidate at the next depth, and afterwards without it at this one.
        descend = (
            level["open"] != 0
            and depth + 1 < limits.parents
            and bound - cost - cheapest > max(best_subset, gain)
        )
        if descend:
            below = levels[depth + 1]
            below["start"], below["chosen"], below["open"] = end, level["chosen"] | bit, level["open"]
            below["spent"], below["best"] = level["spent"] + cost, max(best_subset, gain)
            if one_feature:
                _choose(stack, depth, start, end)
            copy_triangle(full, stack.full[depth + 1], end)
            for at in range(end, child):
                stack.owner[depth + 1, at] = stack.owner[depth, at]
        # One entry gives the fit lost without the candidate. That often prunes before the matrix is updated.
        rise = full[child, start] ** 2 / -full[start, start] / full[child, child] if one_feature else 0.0
        if bound - cheapest - weight * rise / (1 + rise) <= level["best"]:
            level["open"] = 0
        for pivot in range(start, end if level["open"] else start):
            eliminate(full, pivot, size, -math.inf)
        depth += descend
    mask_array, gain_array = np.empty(len(masks), np.int64), np.empty(len(masks))
    for index in range(len(masks)):
        mask_array[index], gain_array[index] = masks[index], found[index]
    return mask_array, gain_array, depth < 0


@jit
def undominated(masks: Integers, gains: Floats, width: int, margin: float, stop: StopFlag) -> NDArray:
    """Which sets no subset beats by `margin`. They must be sorted best first.

    Only the first `MAX_DOMINATORS` sets without a better subset are tried as subsets. They are the rivals.
    """
    lacks = np.zeros((MAX_DOMINATORS // 64, width), np.int64)  # [word, candidate]: the rivals without it
    rival_gain, rivals = np.zeros(MAX_DOMINATORS), 0
    kept = np.ones(len(masks), np.bool_)
    for index in range(len(masks)):
        if stopped(stop):
            break
        word = subsets = 0  # `subsets` has a bit for each rival in this word that is a subset of the set
        while 64 * word < rivals and not subsets:
            subsets = -1 if rivals >= 64 * word + 64 else (1 << rivals % 64) - 1
            outside = ~masks[index] & ~(-1 << width)
            while outside and subsets:
                subsets &= lacks[word, lowest_bit(outside)]
                outside &= outside - 1
            word += not subsets
        if subsets:
            kept[index] = rival_gain[64 * word + lowest_bit(subsets)] - margin < gains[index]
        elif rivals < MAX_DOMINATORS:
            for position in range(width):
                lacks[rivals // 64, position] |= (~masks[index] >> position & 1) << rivals % 64
            rival_gain[rivals] = gains[index]
            rivals += 1
    return kept
