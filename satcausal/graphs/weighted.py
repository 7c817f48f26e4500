"""A weighted sample of causal graphs over the same nodes, stored compactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.arrays import Floats
from satcausal.compiled import inline, jit
from satcausal.graphs.graph import Graph

EDGE, CONFOUNDER, PATH = range(3)  # the relations that `shares` counts


@dataclass(frozen=True, eq=False)
class WeightedGraphs:
    """Each graph is stored as the indices of its edges in a flattened `[EDGE or CONFOUNDER, source, target]`.

    The indices ascend within a graph, and a confounder is listed both ways. Weights need not sum to 1.
    """

    nodes: tuple[str, ...]
    first_edge: NDArray[np.int64]  # per graph, and one past the end
    edges: NDArray[np.int64]
    weights: Floats

    @classmethod
    def from_edges(
        cls, nodes: Sequence[str], edges: Sequence[NDArray], weights: ArrayLike | None = None
    ) -> Self:
        """From each graph's ascending edge positions. Weights are equal unless given."""
        first_edge = np.cumsum([0, *map(len, edges)], dtype=np.int64)
        given = np.ones(len(edges)) if weights is None else np.array(weights, dtype=float)
        return cls(tuple(nodes), first_edge, np.concatenate([np.empty(0, np.int64), *edges]), given)

    @classmethod
    def from_matrices(
        cls, nodes: Sequence[str], directed: NDArray, bidirected: NDArray, weights: ArrayLike | None = None
    ) -> Self:
        """From arrays `[graph, source, target]`. `bidirected` is symmetric."""
        count, cells = len(directed), 2 * len(nodes) ** 2
        owner, edges = np.divmod(np.flatnonzero(np.stack([directed, bidirected], axis=1)), max(cells, 1))
        given = np.ones(count) if weights is None else np.array(weights, dtype=float)
        return cls(tuple(nodes), np.searchsorted(owner, np.arange(count + 1)), edges, given)

    @classmethod
    def joined(cls, parts: Sequence["WeightedGraphs"]) -> Self:
        counts = np.concatenate([[0], *(np.diff(part.first_edge) for part in parts)])
        edges, weights = ([getattr(part, name) for part in parts] for name in ("edges", "weights"))
        return cls(parts[0].nodes, np.cumsum(counts), np.concatenate(edges), np.concatenate(weights))

    def __len__(self) -> int:
        return len(self.weights)

    def __iter__(self) -> Iterator[tuple[Graph, float]]:
        return ((self.graph(at), weight) for at, weight in enumerate(self.weights.tolist()))

    def edges_of(self, at: int) -> NDArray[np.int64]:
        return self.edges[self.first_edge[at] : self.first_edge[at + 1]]

    def graph(self, at: int) -> Graph:
        names, size = self.nodes, len(self.nodes)
        ends = zip(
            *(each.tolist() for each in np.unravel_index(self.edges_of(at), (2, size, size))), strict=True
        )
        return Graph(names, [(names[a], names[b], ("-->", "<->")[kind]) for kind, a, b in ends])

    def normalised(self) -> Self:
        return replace(self, weights=self.weights / self.weights.sum())

    def chosen(self, positions: Sequence[int] | NDArray, weights: ArrayLike | None = None) -> Self:
        """The graphs at these positions, with equal weights unless others are given."""
        return self.from_edges(self.nodes, [self.edges_of(at) for at in positions], weights)

    def without_confounders(self) -> Self:
        kept = self.edges < len(self.nodes) ** 2
        first_edge = np.append(0, np.cumsum(kept))[self.first_edge]
        return replace(self, first_edge=first_edge, edges=self.edges[kept])

    def evenly_spaced(self, count: int) -> NDArray[np.int64]:
        """The positions of `count` graphs by systematic resampling, which keeps shares unbiased."""
        running = np.cumsum(self.weights)
        return np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])

    def thinned(self, most: int) -> Self:
        """At most this many graphs, with about the same shares."""
        if len(self) <= most:
            return self
        positions, repeats = np.unique(self.evenly_spaced(most), return_counts=True)
        return self.chosen(positions, repeats * self.weights.sum() / most)

    def distinct(self) -> Self:
        """Each graph once with its whole weight, heaviest first."""
        seen: dict[bytes, int] = {}
        first_seen = [seen.setdefault(self.edges_of(at).tobytes(), at) for at in range(len(self))]
        totals = np.bincount(first_seen, self.weights)
        order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        return self.chosen(order, totals[order])

    def shares(self, sources: NDArray[np.int64] | None = None) -> Floats:
        """`[relation, source, target]`: the share of the weight on graphs that have it."""
        size = len(self.nodes)
        sources = np.arange(size) if sources is None else sources
        totals = np.zeros((3, len(sources), size))
        _tally(self.first_edge, self.edges, self.weights / self.weights.sum(), sources, totals)
        return totals

    def have(self, relation: int, source: int, target: int) -> NDArray[np.bool_]:
        """Per graph, whether it has this `EDGE`, `CONFOUNDER` or `PATH`."""
        size, found = len(self.nodes), np.zeros(len(self), dtype=bool)
        if relation == PATH:
            _mark_paths(self.first_edge, self.edges, size, source, target, found)
        else:
            entries = np.flatnonzero(self.edges == (relation * size + source) * size + target)
            found[np.searchsorted(self.first_edge, entries, side="right") - 1] = True
        return found

    def matrices(self, at: int) -> NDArray[np.bool_]:
        """One graph as `[EDGE or CONFOUNDER, source, target]`."""
        matrices = np.zeros((2, len(self.nodes), len(self.nodes)), dtype=bool)
        matrices.flat[self.edges_of(at)] = True
        return matrices


@inline
def _find_rows(edges: NDArray, start: int, end: int, size: int, first_in_row: NDArray) -> None:
    """Where the edges of each row of the `[2 * size, size]` matrix begin."""
    at = start
    for row in range(2 * size + 1):
        while at < end and edges[at] < row * size:
            at += 1
        first_in_row[row] = at


@inline
def _descend(edges: NDArray, first_in_row: NDArray, source: int, seen: NDArray, reached: NDArray) -> int:
    """List in `reached` the nodes that a directed path from `source` leads to, and count them."""
    size, node, count, done = len(seen), source, 0, 0
    while True:
        for at in range(first_in_row[node], first_in_row[node + 1]):
            child = edges[at] - node * size
            if not seen[child]:
                seen[child], reached[count] = True, child
                count += 1
        if done == count:
            break
        node, done = reached[done], done + 1
    for at in range(count):
        seen[reached[at]] = False
    return count


@jit
def _tally(first_edge: NDArray, edges: NDArray, weights: NDArray, sources: NDArray, totals: NDArray) -> None:
    """Add each graph's weight to `totals` for its edges, confounders and paths from the `sources`."""
    size = totals.shape[2]
    first_in_row, reached = np.zeros(2 * size + 1, np.int64), np.zeros(size, np.int64)
    seen = np.zeros(size, np.bool_)
    for graph in range(len(weights)):
        _find_rows(edges, first_edge[graph], first_edge[graph + 1], size, first_in_row)
        for place in range(len(sources)):
            for relation in (EDGE, CONFOUNDER):
                row = relation * size + sources[place]
                for at in range(first_in_row[row], first_in_row[row + 1]):
                    totals[relation, place, edges[at] - row * size] += weights[graph]
            for at in range(_descend(edges, first_in_row, sources[place], seen, reached)):
                totals[PATH, place, reached[at]] += weights[graph]


@jit
def _mark_paths(
    first_edge: NDArray, edges: NDArray, size: int, source: int, target: int, found: NDArray
) -> None:
    """Set `found` for each graph that has a directed path from `source` to `target`."""
    first_in_row, reached = np.zeros(2 * size + 1, np.int64), np.zeros(size, np.int64)
    seen = np.zeros(size, np.bool_)
    for graph in range(len(found)):
        _find_rows(edges, first_edge[graph], first_edge[graph + 1], size, first_in_row)
        for at in range(_descend(edges, first_in_row, source, seen, reached)):
            found[graph] |= reached[at] == target
