"""The integer program with a column for each district. `encodings/district-ilp.md` specifies it.

A district is a set of variables that <-> edges connect. A variable's siblings are those across such an edge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.encodings.integer_program import Row
from satcausal.graphs.graph import Graph, Matrix

Masks = NDArray  # of 32 bits, of which bit v stands for variable v


class Districts(NamedTuple):
    """Districts with all the edges that point at their members. Arrays are `[district, place]`."""

    members: NDArray[np.int32]  # ascending, and padded with -1
    parents: Masks
    siblings: Masks
    cost: Floats  # [district]

    def chosen(self, which: NDArray | slice) -> "Districts":
        return Districts(self.members[which], self.parents[which], self.siblings[which], self.cost[which])

    @classmethod
    def joined(cls, parts: Sequence["Districts"]) -> Self:
        places = max(part.members.shape[1] for part in parts)

        def stacked(field: int, filler: int) -> NDArray:
            widths = [((0, 0), (0, places - part[field].shape[1])) for part in parts]
            padded = [np.pad(p[field], w, constant_values=filler) for p, w in zip(parts, widths, strict=True)]
            return np.concatenate(padded).astype(np.int32)

        return cls(stacked(0, -1), stacked(1, 0), stacked(2, 0), np.concatenate([p.cost for p in parts]))


@dataclass(frozen=True, eq=False)
class DistrictProgram:
    """Choose districts that cover each variable once, without a directed cycle, at the least cost.

    Every variable must be in some district.
    """

    districts: Districts
    before: Matrix  # `[a, b]`: a must rank below b

    @property
    def size(self) -> int:
        return len(self.before)

    @property
    def cost(self) -> Floats:
        return self.districts.cost

    @cached_property
    def _covers(self) -> NDArray[np.bool_]:
        """`[variable, column]`: whether the district contains the variable."""
        return np.asarray((self.districts.members == np.arange(self.size)[:, None, None]).any(axis=2))

    def _by_variable(self, masks: Masks) -> Masks:
        """Rearrange masks from `[district, place]` to `[variable, column]`."""
        spread = np.zeros((self.size + 1, len(masks)), np.int32)  # the last row takes the empty places
        spread[self.districts.members, np.arange(len(masks))[:, None]] = masks
        return spread[:-1]

    @cached_property
    def parents(self) -> Masks:
        """`[variable, column]`: the mask of the variable's parents in that district."""
        return self._by_variable(self.districts.parents)

    @cached_property
    def siblings(self) -> Masks:
        return self._by_variable(self.districts.siblings)

    @cached_property
    def _cheapest(self) -> Floats:
        """For each variable, the lowest cost per member among the districts that contain it."""
        return np.asarray(np.where(self._covers, self.cost / self._covers.sum(axis=0), np.inf).min(axis=1))

    @property
    def least_cost(self) -> float:
        return float(self._cheapest.sum())

    @cached_property
    def regret(self) -> Floats:
        """Costs above the members' cheapest shares. These smaller numbers keep solvers precise."""
        return np.asarray(self.cost - (self._covers * self._cheapest[:, None]).sum(axis=0))

    def with_edge(self, source: int, target: int) -> Indices:
        """The columns whose sum is 1 when the graph has this edge."""
        return np.flatnonzero(self.parents[target] >> source & 1)

    def possible(self, masks: Masks) -> Matrix:
        """`[a, b]`: some column gives b this parent or sibling a."""
        return np.asarray(np.bitwise_or.reduce(masks, axis=1) >> np.arange(self.size)[:, None] & 1, bool)

    def confounders(self) -> dict[tuple[int, int], Indices]:
        """`with_edge` for each pair that some column confounds."""
        pairs = np.argwhere(np.triu(self.possible(self.siblings))).tolist()
        return {(a, b): np.flatnonzero(self.siblings[b] >> a & 1) for a, b in pairs}

    def graph(self, variables: Sequence[str], choice: Indices) -> Graph:
        edges = (self.possible(masks[:, choice]) for masks in (self.parents, self.siblings))
        return Graph.from_matrices(variables, *edges)

    def convexity_rows(self) -> Iterator[Row]:
        """Each variable is in exactly one chosen district."""
        for covers in self._covers:
            columns = np.flatnonzero(covers).tolist()
            yield Row(columns, [1] * len(columns), 1, 1)

    def rank_rows(self) -> Iterator[Row]:
        """Acyclicity, over one more column per variable: its rank, from 0 to `size - 1`."""
        rank = len(self.cost)
        for source, target in np.argwhere(self.possible(self.parents)).tolist():
            columns = self.with_edge(source, target).tolist()
            coefficients = [self.size] * len(columns) + [1, -1]
            yield Row([*columns, rank + source, rank + target], coefficients, None, self.size - 1)
        for earlier, later in np.argwhere(self.before).tolist():
            yield Row([rank + earlier, rank + later], [1, -1], None, -1)
