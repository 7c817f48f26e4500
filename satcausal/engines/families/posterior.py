"""Exact posterior probabilities of edges and ancestors, by Tian and He's (2009) sum over DAGs.

The prior is uniform over the DAGs that the source and the edge matrices allow, and a DAG's weight is
exp(score). With A_j(U) the weight of j's parent sets within U, inclusion and exclusion over the sources T of
the rest gives the weight of all ways to complete an ancestral set U:

    after(U) = Σ_T (-1)^(|T|+1) Π_{j in T} A_j(U) after(U + T)

and the same terms give `before(U)`, the weight of the DAGs on U. Those terms whose T holds j sum to the case
that U is exactly j's non-descendants, from which both kinds of probability follow. It takes O(3^n) steps.

No term outweighs its sum, so cancellation is harmless if the terms are rounded only relatively. Logarithms
of large scores would not be, so every weight is a float times an integer power of two.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import Budget, StopFlag
from satcausal.compiled import inline, jit, stopped
from satcausal.engines.base import Probabilities
from satcausal.errors import InputError
from satcausal.evidence.families import Families, FamilySource
from satcausal.knowledge.edges import EdgeConstraints, edge_constraints
from satcausal.problem import Problem

MAX_VARIABLES = 22
NEGLIGIBLE = 60  # bits: a smaller share of the total cannot show in a float
_HALVINGS = np.append(0.5 ** np.arange(400), 0.0)
U = np.uint64  # an unsigned index spares the test for negative ones
Matrix = NDArray[np.bool_] | None


class Posterior(NamedTuple):
    """Rows are sources."""

    edges: Floats
    ancestors: Floats


@inline
def _log2_sum(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log2(1 + math.exp2(low - high)) if low - high > -NEGLIGIBLE else high


@jit
def _sum_over_subsets(within: NDArray, stop: StopFlag) -> None:
    for child in range(len(within)):
        for parent in range(len(within)):
            if stopped(stop):
                return
            for members in range(within.shape[1] if parent != child else 0):
                if members >> parent & 1 and not members >> child & 1:
                    within[child, members] = _log2_sum(
                        within[child, members], within[child, members ^ 1 << parent]
                    )


@jit
def _over_orders(within: NDArray, before: NDArray, after: NDArray) -> None:
    """Log weights that count a DAG once for each of its orders: too large by a factor of at most n!."""
    everyone = len(before) - 1
    before[0] = after[everyone] = 0.0
    for members in range(1, everyone + 1):
        rest, into, onward = everyone ^ members, -np.inf, -np.inf
        for node in range(len(within)):
            if members >> node & 1:
                into = _log2_sum(into, before[members ^ 1 << node] + within[node, members ^ 1 << node])
                onward = _log2_sum(onward, within[node, rest] + after[rest | 1 << node])
        before[members], after[rest] = into, onward


@jit
def _terms(within: NDArray, base: int, free: NDArray, sets: NDArray, powers: NDArray, values: NDArray) -> int:
    """For every T outside `base`, fill base + T and -Π(-A_j). Returns how many variables T may hold."""
    sets[0], powers[0], values[0], choices = base, 0, -1.0, 0
    for node in range(len(within)):
        if not base >> node & 1 and within[node, base] > -np.inf:
            power = math.floor(within[node, base])
            value, half = -math.exp2(within[node, base] - power), 1 << choices
            new_sets, new_powers, new_values = sets[half:], powers[half:], values[half:]
            for term in range(half):
                new_sets[term] = sets[term] | 1 << node
                new_powers[term] = powers[term] + power
                new_values[term] = values[term] * value
            free[choices] = node
            choices += 1
    return choices


@inline
def _scaled(value: float, power: int) -> float:
    """The value times two to a power that is at most slightly positive."""
    return value * 256 * _HALVINGS[U(min(max(8 - power, 0), len(_HALVINGS) - 1))]


@jit
def _over_dags(
    within: NDArray, bases: NDArray, before: NDArray, after: NDArray, found: NDArray, stop: StopFlag
) -> None:
    """`before` and `after` hold a value and a power per set. `found` gets the weights of edges and paths."""
    size, count = within.shape
    free, sets, powers = np.zeros(size, np.int64), np.zeros(count, np.int64), np.zeros(count, np.int64)
    values = np.zeros(count)
    before[0, 0] = after[count - 1, 0] = 1.0
    for base in bases:
        if stopped(stop):
            return
        value, power = before[base, 0], int(before[base, 1])
        for term in range(1, 1 << _terms(within, base, free, sets, powers, values)):
            target = U(sets[term])
            before[target, 0] += _scaled(value * values[term], power + powers[term] - int(before[target, 1]))
    for base in bases[::-1]:
        if stopped(stop):
            return
        choices, power = _terms(within, base, free, sets, powers, values), int(after[base, 1])
        values[0] = 0.0
        for term in range(1, 1 << choices):
            target = U(sets[term])
            shift = powers[term] + int(after[target, 1]) - power
            values[term] = _scaled(values[term] * after[target, 0], shift)
        scale = before[base, 0] * math.exp2(before[base, 1] + after[base, 1] - after[0, 1])
        for choice in range(choices - 1, -1, -1):
            with_node, weight = values[1 << choice :], 0.0
            for term in range(1 << choice):
                weight += with_node[term]
                values[term] += with_node[term]
            _credit(within, base, free[choice], weight * scale, found)
        after[base, 0] = values[0]


@jit
def _credit(within: NDArray, base: int, node: int, weight: float, found: NDArray) -> None:
    """Share out the weight of the DAGs in which `base` is all the node's non-descendants."""
    for other in range(len(within)):
        if base >> other & 1:
            share_without = math.exp2(within[node, base ^ 1 << other] - within[node, base])
            found[0, other, node] += weight * (1 - share_without)
        elif other != node:
            found[1, node, other] += weight


def log2_weights(families: Families, size: int) -> Floats:
    """`[child, parent set]`, relative to the child's best family."""
    child = np.repeat(np.arange(size), np.diff(families.first_family))
    running = np.zeros(len(families.parents) + 1, np.uint32)  # may wrap around, which differences undo
    np.cumsum(1 << families.parents.view(np.uint32), out=running[1:], dtype=np.uint32)
    masks = np.diff(running[families.first_parent])
    weights = np.full((size, 1 << size), -np.inf)
    weights[child, masks] = (families.score - families.score[families.first_family[child]]) / math.log(2)
    return weights


def _sum(families: Families, size: int, stop: StopFlag) -> Posterior | None:
    within, rough = log2_weights(families, size), np.zeros((2, 1 << size))
    _sum_over_subsets(within, stop)
    _over_orders(within, *rough)
    if stop[0]:
        return None
    if rough[0, -1] == -np.inf:
        raise InputError("No DAG obeys the knowledge, so there are no probabilities. Remove what conflicts.")
    # The terms through any other set, signs ignored, weigh too little to matter even all together.
    least = rough[0, -1] - math.log2(math.factorial(size)) - 2 * size - NEGLIGIBLE
    bases = np.flatnonzero(rough.sum(axis=0)[:-1] > least)
    before, after = np.stack([np.zeros_like(rough), np.floor(np.where(rough > -np.inf, rough, 0))], axis=2)
    found = np.zeros((2, size, size))
    _over_dags(within, bases, before, after, found, stop)
    return None if stop[0] else Posterior(*(found / after[0, 0]).clip(0, 1))


def probable_families(source: FamilySource, budget: Budget, required: Matrix, forbidden: Matrix) -> Families:
    """All the families of the DAGs whose probability is not negligible."""
    size = len(source.variables)
    # Putting a better subset in place of a family beyond this slack shows that all such DAGs are negligible.
    slack = (NEGLIGIBLE + size + math.log2(size)) * math.log(2)
    return source.families(budget, slack=slack, required=required, forbidden=forbidden)


def edge_limits(problem: Problem[FamilySource]) -> EdgeConstraints | None:
    """The knowledge as edge matrices. None if it says more than those can, or the source lacks families."""
    limits = edge_constraints(problem.knowledge, problem.variables)
    is_enough = not limits.unexpressed and not limits.required_either_way.any()
    return limits if is_enough and problem.evidence.margin == math.inf else None


def posterior(
    source: FamilySource, budget: Budget, required: Matrix = None, forbidden: Matrix = None
) -> Posterior:
    """The probabilities of all edges and all ancestral relations, which one pass gives together."""
    size = len(source.variables)
    if size > MAX_VARIABLES:
        raise InputError(
            f"Exact probabilities need at most {MAX_VARIABLES} variables, and there are {size:,}. "
            "Choose some with the columns option, or use margins or the bootstrap."
        )
    families = probable_families(source, budget, required, forbidden)
    found = budget.run(lambda stop: _sum(families, size, stop)) if families.unscored is None else None
    if found is None:
        raise TimeoutError(
            "Time ran out before the sum over DAGs was done. Raise time_limit or use fewer variables."
        )
    return found


def summed_probabilities(problem: Problem[FamilySource], budget: Budget) -> Probabilities | None:
    """An exact sum over all DAGs. It needs every family, few variables, and only edges as knowledge."""
    if len(problem.variables) > MAX_VARIABLES or not (limits := edge_limits(problem)):
        return None
    budget.stage("Summing over DAGs")
    edges, ancestors = posterior(problem.evidence, budget, limits.required, limits.forbidden)
    return {"edge": edges, "ancestor": ancestors}
