"""The family-variable integer program, for any solver. `encodings/family-ilp.md` specifies it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.compiled import jit
from satcausal.compiled.bits import flags_of, has, include, words_for, words_of
from satcausal.encodings.clusters import Links, links, violated_clusters
from satcausal.evidence.families import Families
from satcausal.graphs.graph import Graph

Masks = NDArray[np.int64]  # [word, family]: bit b of word w stands for variable 64 w + b
CLUSTER_ORDERS = (1, 2, 3)  # the values of k to try; order 1 alone forbids cycles, and the others tighten
# The steps of one search for a cluster: enough to grow it over all variables, and then to backtrack a little.
BASE_EFFORT, EFFORT_PER_VARIABLE = 200, 2


class Row(NamedTuple):
    """`lower <= coefficients @ x[columns] <= upper`; a side that is None is open."""

    columns: list[int]
    coefficients: list[int]
    lower: int | None
    upper: int | None

    @classmethod
    def sum_of(cls, columns: list[int], total: int) -> "Row":
        """These columns add up to the column `total`."""
        return cls([*columns, total], [1] * len(columns) + [-1], 0, 0)


class Cluster(NamedTuple):
    """In a DAG, at least `order` of the members have fewer than `order` parents among the members."""

    members: tuple[int, ...]
    order: int


def packed(matrix: NDArray[np.bool_]) -> Masks:
    """Each column of a Boolean matrix as a mask."""
    return np.ascontiguousarray(words_of(matrix.T).T)


def unpacked(masks: Masks, size: int) -> NDArray[np.bool_]:
    return flags_of(masks.T, size).T


@jit
def _masks(first_parent: NDArray, parents: NDArray, chosen: Indices, bit_of: Indices, masks: Masks) -> None:
    """Fill `masks` with the chosen families' parents, renumbered by `bit_of`. A bit of -1 is left out."""
    for column in range(len(chosen)):
        for entry in range(first_parent[chosen[column]], first_parent[chosen[column] + 1]):
            bit = bit_of[parents[entry]]
            if bit >= 0:
                include(masks[:, column], bit)


@dataclass(frozen=True, eq=False)
class FamilyProgram:
    """Choose one column per variable, without a cycle, at the least cost.

    A column is a family: a child and its parents. Each variable's columns are consecutive, cheapest first.
    A choice is an array of one column per variable.
    """

    first: Indices
    cost: Floats
    parents: Masks
    needs: Masks  # the variables that must come earlier: the parents, and any that a known order adds
    baseline: Floats | None = None  # what regrets are measured from, if not the cheapest columns

    @classmethod
    def of(cls, families: Families) -> Self:
        size, count = len(families.first_family) - 1, len(families)
        masks = np.zeros((words_for(size), count), dtype=np.int64)
        _masks(families.first_parent, families.parents, np.arange(count), np.arange(size), masks)
        return cls(families.first_family, -families.score, masks, masks)

    @property
    def size(self) -> int:
        return len(self.first) - 1

    @cached_property
    def child(self) -> Indices:
        return np.repeat(np.arange(self.size), np.diff(self.first))

    @cached_property
    def links(self) -> Links:
        return links(self.needs, self.size)

    @cached_property
    def cheapest(self) -> Floats:
        return self.cost[self.first[:-1]] if self.baseline is None else self.baseline

    @cached_property
    def least_cost(self) -> float:
        """The bound that ignores cycles."""
        return float(self.cheapest.sum())

    @cached_property
    def regret(self) -> Floats:
        """Costs above each variable's cheapest. These small numbers keep solvers precise."""
        return self.cost - self.cheapest[self.child]

    def restricted(self, columns: Indices) -> "FamilyProgram":
        """The program with only these columns."""
        first = np.searchsorted(self.child[columns], np.arange(self.size + 1))
        parents, needs = (masks.take(columns, axis=1) for masks in (self.parents, self.needs))
        return FamilyProgram(first, self.cost[columns], parents, needs)

    def part(self, members: Indices) -> tuple["FamilyProgram", Indices]:
        """The subprogram of these variables, given that all others come earlier, and its columns here."""
        if self.needs is self.parents and np.array_equal(members, np.arange(self.size)):
            return self, np.arange(len(self.cost))
        counts = np.diff(self.first)[members]
        first = np.concatenate(([0], np.cumsum(counts)))
        columns = np.repeat(self.first[members] - first[:-1], counts) + np.arange(first[-1])
        bit_of = np.full(self.size, -1)
        bit_of[members] = np.arange(len(members))
        masks = np.zeros((words_for(len(members)), len(columns)), dtype=np.int64)
        _masks(self.links.first_parent, self.links.parents, columns, bit_of, masks)
        return FamilyProgram(first, self.cost[columns], masks, masks, self.cheapest[members]), columns

    def directed(self, choice: Indices) -> NDArray[np.bool_]:
        return unpacked(self.parents[:, choice], self.size)

    def graph(self, variables: Sequence[str], choice: Indices) -> Graph:
        return Graph.from_matrices(variables, self.directed(choice))

    def confounders(self) -> dict[tuple[int, int], Indices]:
        """The columns that confound each pair. No family does."""
        return {}

    def with_edge(self, source: int, target: int, masks: Masks | None = None) -> Indices:
        """The columns whose sum is 1 when the graph has this edge."""
        start, end = self.first[target : target + 2]
        sets = self.parents if masks is None else masks
        return start + np.flatnonzero(has(sets[:, start:end], source))

    def possible(self, masks: Masks) -> NDArray[np.bool_]:
        """`[a, b]`: a is in the mask of some column of b. Every variable must have a column."""
        return unpacked(np.bitwise_or.reduceat(masks, self.first[:-1], axis=1), self.size)

    def convexity_rows(self) -> Iterator[Row]:
        """Each variable has exactly one family."""
        for start, end in zip(self.first[:-1].tolist(), self.first[1:].tolist(), strict=True):
            yield Row(list(range(start, end)), [1] * (end - start), 1, 1)

    def cluster_rows(self, values: Floats) -> Iterator[Row]:
        """Cluster constraints that `values` violate; at least one if they are a choice with a cycle."""
        effort = BASE_EFFORT + EFFORT_PER_VARIABLE * self.size
        for order in CLUSTER_ORDERS:
            for row in violated_clusters(self.first, self.needs, values, order, effort):
                columns = np.flatnonzero(row).tolist()
                yield Row(columns, [1] * len(columns), order, None)

    def cluster_row(self, cluster: Cluster) -> Row:
        """The cluster's constraint, written over the families that it limits, as they are usually fewer."""
        inside = np.isin(np.arange(self.size), cluster.members)
        parents_inside = unpacked(self.needs, self.size)[inside].sum(axis=0)
        columns = np.flatnonzero(inside[self.child] & (parents_inside >= cluster.order)).tolist()
        return Row(columns, [1] * len(columns), None, len(cluster.members) - cluster.order)

    def rank_rows(self) -> Iterator[Row]:
        """Miller-Tucker-Zemlin acyclicity, with a column for each variable's rank, from 0 to size - 1."""
        rank = len(self.cost)
        for source, target in np.argwhere(self.possible(self.needs)).tolist():
            columns = self.with_edge(source, target, self.needs).tolist()
            coefficients = [self.size] * len(columns) + [1, -1]
            yield Row([*columns, rank + source, rank + target], coefficients, None, self.size - 1)
