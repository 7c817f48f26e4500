"""Lower bounds over all sets of variables, which prune the districts that no cheap graph can have.

Put the variables of a graph in a causal order. The *charge* of a district's last member is the district's
cost, less the least that the other members could cost alone. Letting every variable choose its charge freely,
given the set before it, is a relaxation that dynamic programming solves.
"""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.compiled.subsets import least_of_subsets
from satcausal.encodings.district_program import Districts

Table = NDArray[np.float64]  # [variable, set], where the set does not hold the variable
STRICTLY = -1e-8  # a slack that leaves out the many districts that only tie with their members' families
ROUNDING = 1e-7  # nats; it lets the best families pass even with that negative slack
MOST_CANDIDATES = 2_000_000  # districts to fit, which take about 200 MB and half a minute


class TooManyError(Exception):
    """A list of districts would be too long, or time ran out."""


def least_within(table: Table) -> Table:
    """Per set, the least entry of its subsets."""
    least = table.copy()
    for row in least:
        least_of_subsets(row, 1)
    return least


def least_beyond(table: Table) -> Table:
    """Per set, the least entry of its supersets. Reversing a row swaps each set for its complement."""
    return np.ascontiguousarray(least_within(np.ascontiguousarray(table[:, ::-1]))[:, ::-1])


@jit
def _around(charges: Table, earlier: NDArray) -> tuple[Table, float]:
    """Per variable and set of predecessors, the least charge of all the others; and the least total."""
    size, sets = charges.shape
    leading, trailing = np.full(sets, math.inf), np.full(sets, math.inf)
    leading[0] = trailing[-1] = 0.0
    around = np.full(charges.shape, math.inf)
    for placed in range(sets):
        for node in range(size):
            if not (placed >> node & 1 or earlier[node] & ~placed):
                grown = placed | 1 << node
                leading[grown] = min(leading[grown], leading[placed] + charges[node, placed])
    for placed in range(sets - 1, -1, -1):
        for node in range(size):
            if not (placed >> node & 1 or earlier[node] & ~placed):
                rest = trailing[placed | 1 << node]
                trailing[placed] = min(trailing[placed], charges[node, placed] + rest)
                around[node, placed] = leading[placed] + rest
    return around, trailing[0]


class Charges(NamedTuple):
    """Per district and place, as if that member came last."""

    needs: NDArray[np.int32]  # the set that must come before it
    charge: NDArray[np.float64]  # infinite if it cannot come last


class Families:
    """The cost of each variable and parent set, as a district of one."""

    def __init__(self, fit: Table, least_fit: Table, price: Table) -> None:
        """`price` is infinite for the parent sets that the knowledge rules out.

        `least_fit` bounds the fit given a set and the errors of its members. In a linear model it is `fit`.
        """
        self.fit, self.least_fit, self.price = fit, least_fit, price
        self.best = least_within(fit + price)

    @cached_property
    def by_price(self) -> NDArray[np.int32]:
        """Each variable's sets, cheapest first."""
        return np.argsort(self.price, axis=1, kind="stable").astype(np.int32)

    def charges(self, districts: Districts) -> Charges:
        members, present = districts.members, districts.members >= 0
        bits = np.where(present, 1 << members.clip(0), 0)
        parents = np.bitwise_or.reduce(districts.parents, axis=1, keepdims=True)
        alone = np.where(present, self.best[members, districts.parents], 0.0)
        charge = districts.cost[:, None] - (alone.sum(axis=1, keepdims=True) - alone)
        needs = (parents | bits.sum(axis=1, keepdims=True)) & ~bits
        return Charges(needs, np.where(present & (parents & bits == 0), charge, math.inf))

    def lowered_by(self, districts: Districts) -> Table:
        """Per variable and set, its least charge alone or in one of these districts."""
        table, (needs, charge) = self.best.copy(), self.charges(districts)
        np.minimum.at(table, (districts.members, needs), charge)
        return least_within(table)


class Relaxed(NamedTuple):
    others: Table  # the least total charge of all other variables, if this set precedes this one
    bound: float  # on the cost of every graph

    @classmethod
    def of(cls, charges: Table, before: NDArray[np.bool_]) -> Self:
        around, bound = _around(charges, (1 << np.arange(len(before))) @ before)
        return cls(least_beyond(around), bound)

    def room(self, goal: float) -> Table:
        """The most that each variable may be charged in a graph that costs no more than the goal."""
        if goal < math.inf:
            return goal - self.others
        return np.where(self.others < math.inf, math.inf, -math.inf)


class Pruner(NamedTuple):
    """Keeps the districts that may be in a graph within `slack` of the best, or below a goal."""

    families: Families
    slack: float
    room: Table | None = None  # see `Relaxed.room`

    @property
    def limits(self) -> Table:
        """The most that a variable may be charged, if this set must precede it.

        Beyond `slack`, splitting the district into single families would make the graph that much cheaper.
        """
        limits = self.families.best + self.slack
        return limits if self.room is None else np.minimum(limits, self.room)

    def passes(self, districts: Districts) -> NDArray[np.bool_]:
        members, best = districts.members, self.families.best
        needs, charge = self.families.charges(districts)
        may_be_last = (charge < math.inf) & (charge <= best[members, needs] + self.slack)
        if self.room is not None:
            own = members, districts.parents
            must_be_last = (members >= 0) & (best[own] > self.room[own])
            others_fit = must_be_last.sum(axis=1, keepdims=True) == must_be_last
            may_be_last &= others_fit & (charge <= self.room[members, needs])
        return np.asarray(may_be_last.any(axis=1))
