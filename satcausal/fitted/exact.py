"""Exact inference for many rows at once: by variable elimination, or in a linear Gaussian model."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Floats
from satcausal.fitted.mechanisms import Frequencies, Mechanism, Regression
from satcausal.fitted.network import Part
from satcausal.fitted.terms import Values

MOST_CELLS = 1 << 27  # in any one step, which is 1 GB of floats. A question that needs more is sampled.
BLOCK_CELLS = 1 << 18  # rows are taken in blocks of about this size, which suits the cache
OPERANDS_AT_ONCE = 3  # NumPy has fast loops for so many
RESCALE_AFTER = 8  # factors, as a long product of probabilities would underflow
TINY, LOWEST_LOG = 1e-300, -1e300  # replace 0 and its log when rescaling, so an impossible row stays 0
Axes = tuple[int, ...]  # a factor's variables. It has one more axis, last, for the rows


class _Step(NamedTuple):
    taken: list[int]  # the positions of its factors, in a list to which each step appends its product
    subscripts: str  # for `np.einsum`
    rescales: bool


def _elimination_order(factors: Sequence[Axes], target: int, states: Mapping[int, int]) -> dict[int, int]:
    """The variables in elimination order, with their tables' sizes. The smallest goes next (Kjærulff 1990).

    opt_einsum's greedy order is about as good, but finding it takes longer than the rest of a typical query.
    """
    around: dict[int, set[int]] = {at: set() for at in states}
    for axes in factors:
        for at in axes:
            around[at].update(axes)
    cells = {at: math.prod(map(states.__getitem__, around[at])) for at in states if at != target}
    order = {}
    while cells:
        eliminated = min(cells, key=cells.__getitem__)
        order[eliminated] = cells.pop(eliminated)
        joined = around.pop(eliminated) - {eliminated}
        for at in joined - {target}:
            around[at] = joined | around[at] - {eliminated}
            cells[at] = math.prod(map(states.__getitem__, around[at]))
    return order | {target: states[target]}


@lru_cache(maxsize=1024)
def _plan(
    factors: tuple[Axes, ...], target: int, states: tuple[tuple[int, int], ...]
) -> tuple[float, list[_Step]]:
    """The size of the largest table, and the steps of bucket elimination (Dechter 1999)."""
    order = _elimination_order(factors, target, dict(states))
    if (cells := max(order.values())) > MOST_CELLS:
        return math.inf, []
    turn = dict(zip(order, range(len(order)), strict=True))
    buckets: dict[int, list[int]] = {at: [] for at in order}
    operands, lengths, steps = list(factors), [1] * len(factors), []
    for place, axes in enumerate(factors):
        buckets[min(axes, key=turn.__getitem__)].append(place)
    for eliminated, bucket in buckets.items():
        bucket.sort(key=lambda place: len(operands[place]))
        while bucket:
            taken, bucket = bucket[:OPERANDS_AT_ONCE], bucket[OPERANDS_AT_ONCE:]
            inputs = [operands[place] for place in taken]
            letters = dict(zip(set().union(*inputs), ascii_letters, strict=False))
            if len(letters) == len(ascii_letters):
                return math.inf, []
            kept = tuple([at for at in letters if at != eliminated or bucket or eliminated == target])
            *given, made = ["".join(map(letters.__getitem__, axes)) for axes in (*inputs, kept)]
            length = sum(map(lengths.__getitem__, taken))
            steps.append(_Step(taken, f"{'...,'.join(given)}...->{made}...", length >= RESCALE_AFTER))
            if bucket:
                bucket.insert(0, len(operands))
            elif eliminated != target:
                buckets[min(kept, key=turn.__getitem__, default=target)].append(len(operands))
            operands.append(kept)
            lengths.append(1 if length >= RESCALE_AFTER else length)
    return cells, steps


class Contraction:
    """A plan of variable elimination, which is falsy if it is too large to run.

    `cells` is the size of its largest table. It is infinite if an unknown variable is continuous.
    """

    def __init__(self, part: Part) -> None:
        self.part, self.cells = part, math.inf
        states = {each.family.child: each.family.states for each in part.mechanisms}
        self.states = unknown = {at: states[at] for at in part.unknown}
        if all(unknown.values()):
            self.axes = tuple(
                [tuple([at for at in each.family.members if at in unknown]) for each in part.mechanisms]
            )
            self.cells, self.steps = _plan(self.axes, part.target, tuple(unknown.items()))

    def __bool__(self) -> bool:
        return self.cells <= MOST_CELLS

    def probabilities(self, known: Values, rows: int, floor: float = -np.inf) -> Floats:
        """The target's probabilities as `[row, state]`, with NaN in an impossible row.

        Factors are raised to at least exp(`floor`); a regression's is first scaled to a maximum of 1.
        An unknown variable may be in `known` too, with NaN in the rows that lack it.
        """
        found, step = np.empty((rows, self.states[self.part.target])), max(int(BLOCK_CELLS / self.cells), 1)
        for start in range(0, rows, step):
            block = known if rows <= step else {at: own[start : start + step] for at, own in known.items()}
            found[start : start + step] = self._contracted(block, floor).T
        totals = found.sum(axis=1, keepdims=True)
        return found / np.where(totals > 0, totals, np.nan)

    def _contracted(self, known: Values, floor: float) -> Floats:
        pairs = zip(self.part.mechanisms, self.axes, strict=True)
        operands = dict(enumerate([self._factor(each, axes, known, floor) for each, axes in pairs]))
        for place, (taken, subscripts, rescales) in enumerate(self.steps, start=len(operands)):
            product = np.einsum(subscripts, *map(operands.pop, taken))
            operands[place] = product / _largest(product, TINY) if rescales else product
        return operands.popitem()[1]

    def _factor(self, mechanism: Mechanism, axes: Axes, known: Values, floor: float) -> Floats:
        """One mechanism as an array over its unknown variables and the rows."""
        members, child = mechanism.family.members, mechanism.family.child
        if not isinstance(mechanism, Frequencies):
            values = {at: self._grid(at, axes) if at in axes else known[at] for at in members}
            logs = mechanism.log_density(values) + np.zeros([*(self.states[at] for at in axes), 1])
            factor = np.exp(logs - _largest(logs, LOWEST_LOG))
        elif given := [at for at in members if at not in axes]:
            table = mechanism.table.transpose([members.index(at) for at in (*axes, *given)])
            factor = table[(..., *[known[at].astype(np.int64) for at in given])]
        else:
            factor = mechanism.table[..., None]
        if floor > -np.inf:
            factor = np.maximum(factor, math.exp(floor))
        if child in known and child in axes:
            factor = factor * (np.isnan(known[child]) | (known[child] == self._grid(child, axes)))
        return np.asarray(factor)

    def _grid(self, variable: int, axes: Axes) -> Floats:
        shape = [-1, *[1] * (len(axes) - axes.index(variable))]
        return np.arange(self.states[variable], dtype=np.float64).reshape(shape)


def _largest(factor: Floats, least: float) -> Floats:
    """The factor's largest entry in each row, but at least `least`."""
    return np.maximum.reduce(factor, tuple(range(factor.ndim - 1)), initial=least)


def gaussian(part: Part, known: Values, rows: int) -> tuple[Floats, float] | None:
    """The target's mean in each row, and its standard deviation. None unless the model is linear Gaussian.

    The standardised residuals are then linear in the unknowns, so least squares gives their posterior means.
    """
    place = {at: column for column, at in enumerate(sorted(part.unknown, key=lambda at: at == part.target))}
    slopes, centres = np.zeros((len(part.mechanisms), len(place))), {}
    regressions = [each for each in part.mechanisms if isinstance(each, Regression)]
    if len(regressions) < len(part.mechanisms):
        return None
    for row, each in zip(slopes, regressions, strict=True):
        own = each.residual_slopes([at for at in each.family.members if at in place])
        if own is None:
            return None
        row[[place[at] for at in own]] = list(own.values())
        if each.family.child in place:
            centres[each.family.child] = each.scale.inverse(np.zeros(1))
    residuals = np.array(
        [each.standardised({**known, **centres})[0] + np.zeros(rows) for each in regressions]
    )
    rotation, triangle = np.linalg.qr(slopes)
    return centres[part.target] - rotation[:, -1] @ residuals / triangle[-1, -1], 1 / abs(triangle[-1, -1])
