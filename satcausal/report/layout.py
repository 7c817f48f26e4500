"""Layered layout of a graph (Sugiyama, Tagawa and Toda 1981), in points, with y growing downward."""

from bisect import bisect, insort
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression, linprog
from scipy.sparse import coo_array

# The horizontal room, in points, around a node, around an edge that passes, and around a component.
NODE_GAP, BEND_GAP, PART_GAP = 16.0, 9.0, 26.0
# These trade time against a tidy drawing.
ORDERING_WORK = 150_000  # node visits spent on reducing crossings. Small graphs get several random starts.
SWEEPS, MOST_STARTS = 8, 24  # barycentre sweeps from each start, and the most starts
SETTLING_ROUNDS = 60  # passes over the layers that set horizontal positions
Points = NDArray[np.float64]


class Link(NamedTuple):
    a: int
    b: int
    downward: bool  # a belongs above b


class Layout(NamedTuple):
    centres: Points
    bends: list[Points]  # per link, from a to b: where it enters and leaves each layer that it crosses
    size: tuple[float, float]


def _sequence(graph: nx.Graph, links: Sequence[Link]) -> dict[int, int]:
    """An order of a graph's nodes that follows the downward links, as far as cycles allow."""
    hubs = [max(sorted(part), key=graph.degree) for part in nx.connected_components(graph)]
    visit = {node: at for at, node in enumerate(node for hub in hubs for node in nx.bfs_tree(graph, hub))}
    flow = nx.DiGraph((a, b) for a, b, downward in links if downward)
    flow.add_nodes_from(visit)
    loops = nx.condensation(flow)
    first = {loop: min(members, key=visit.__getitem__) for loop, members in loops.nodes(data="members")}
    order: list[int] = []
    for loop in nx.lexicographical_topological_sort(loops, key=lambda loop: visit[first[loop]]):
        order += nx.dfs_preorder_nodes(flow.subgraph(loops.nodes[loop]["members"]), first[loop])
    return {node: at for at, node in enumerate(order)}


def _ranks(size: int, spans: Sequence[tuple[int, int]], tiers: Sequence[int]) -> list[int]:
    """Assign the layers that minimise the total length of links (Gansner and others 1993).

    This is an LP whose vertices are integral. It has one unknown for each node, and then one for each tier's
    first layer. A node of tier -1 may go anywhere.
    """
    rules = [(top, bottom, 1) for top, bottom in spans]
    rules += [(size + tier, size + tier + 1, 0) for tier in range(max(tiers, default=0))]
    for node, tier in enumerate(tiers):
        rules += [(size + tier, node, 0), (node, size + tier + 1, 1)] * (tier >= 0)
    if not rules:
        return [0] * size
    count, (tops, bottoms, gaps) = len(rules), np.array(rules).T
    entries = np.repeat([1.0, -1.0], count), (np.tile(np.arange(count), 2), np.append(tops, bottoms))
    rises = coo_array(entries, shape=(count, size + max(tiers, default=-1) + 2)).tocsr()
    ranks = linprog(-rises[: len(spans)].sum(axis=0), rises, -gaps, method="highs-ds").x[:size]
    return np.unique(np.rint(ranks), return_inverse=True)[1].tolist()


class _Layers:
    """The layout of one component. A link that skips layers has a dummy node in each of them."""

    def __init__(self, sizes: Points, spans: Sequence[tuple[int, int]], tiers: Sequence[int]) -> None:
        self.real = len(sizes)
        self.rank = _ranks(self.real, spans, tiers)
        self.chains: list[list[int]] = []
        for top, bottom in spans:
            between = range(self.rank[top] + 1, self.rank[bottom])
            self.chains.append([top, *range(len(self.rank), len(self.rank) + len(between)), bottom])
            self.rank += between
        self.sizes = np.vstack([sizes, np.zeros((len(self.rank) - self.real, 2))])
        self.segments = [segment for chain in self.chains for segment in pairwise(chain)]
        self.above: list[list[int]] = [[] for _ in self.rank]
        self.below: list[list[int]] = [[] for _ in self.rank]
        for top, bottom in self.segments:
            self.below[top].append(bottom)
            self.above[bottom].append(top)
        self.rows: list[list[int]] = [[] for _ in range(max(self.rank) + 1)]
        for node, rank in enumerate(self.rank):
            self.rows[rank].append(node)
        self.place = [0] * len(self.rank)
        self.rows = min(self._orders())[1]

    def _orders(self) -> Iterator[tuple[int, list[list[int]]]]:
        """Orders within the layers, each with its crossings: barycentre sweeps from seeded starts."""
        rng = np.random.default_rng(0)
        for _ in range(max(1, min(MOST_STARTS, ORDERING_WORK // (SWEEPS * len(self.rank))))):
            for row in self.rows:
                self._number(row)
            for sweep in range(SWEEPS):
                side = self.below if sweep % 2 else self.above
                for row in self.rows[:: -1 if sweep % 2 else 1]:
                    self._sort(row, side)
                for row in self.rows:
                    self._untangle(row)
                yield (crossings := self._crossings()), [row.copy() for row in self.rows]
                if not crossings:
                    return
            for row in self.rows:
                rng.shuffle(row)

    def _number(self, row: list[int]) -> None:
        for at, node in enumerate(row):
            self.place[node] = at

    def _sort(self, row: list[int], side: list[list[int]]) -> None:
        linked = [node for node in row if side[node]]
        moved = iter(sorted(linked, key=lambda n: sum(self.place[m] for m in side[n]) / len(side[n])))
        row[:] = [next(moved) if side[node] else node for node in row]
        self._number(row)

    def _untangle(self, row: list[int]) -> None:
        """Swap neighbours wherever that removes crossings."""
        place = self.place
        for at in range(len(row) - 1):
            left, right = row[at : at + 2]
            gain = sum(
                (place[a] > place[b]) - (place[a] < place[b])
                for side in (self.above, self.below)
                for a in side[left]
                for b in side[right]
            )
            if gain > 0:
                row[at : at + 2], place[right], place[left] = (right, left), at, at + 1

    def _crossings(self) -> int:
        total = 0
        for row in self.rows:
            seen: list[int] = []
            for node in row:
                for place in sorted(self.place[other] for other in self.below[node]):
                    total += len(seen) - bisect(seen, place)
                    insort(seen, place)
        return total

    def across(self) -> Points:
        """Each node's x. Each layer in turn moves as near to its neighbours as its spacing allows."""
        x, packed = np.zeros(len(self.rank)), []
        for row in self.rows:
            room = self.sizes[row, 0] + np.where(np.array(row) < self.real, NODE_GAP, BEND_GAP)
            packed.append(np.cumsum(room) - room / 2 - room.sum() / 2)
            x[row] = packed[-1]
        if self.segments:
            ends = np.array(self.segments)
            stiffness = 3.0 ** (ends >= self.real).sum(axis=1)  # long links should run straight
            pull = coo_array((stiffness, tuple(ends.T)), shape=(len(x),) * 2).tocsr()
            pulls = [(pull + pull.T)[row] for row in self.rows]
            totals = [each.sum(axis=1) + 1e-9 for each in pulls]  # a node with no links keeps to the middle
            steps = list(zip(self.rows, packed, pulls, totals, strict=True))
            for row, offsets, each, total in (steps + steps[::-1]) * (SETTLING_ROUNDS // 2):
                x[row] = isotonic_regression(each @ x / total - offsets, weights=total).x + offsets
        return x - (x - self.sizes[:, 0] / 2).min()

    def layout(self, layer_gap: float) -> Layout:
        x = self.across()
        heights = np.array([self.sizes[row, 1].max() for row in self.rows])
        gaps = np.zeros(len(self.rows))
        gaps[1:] = layer_gap
        for top, bottom in self.segments:  # a link that runs far sideways needs more height
            gap = layer_gap + min(0.16 * abs(x[top] - x[bottom]), layer_gap * 1.5)
            gaps[self.rank[bottom]] = max(gaps[self.rank[bottom]], gap)
        y = np.cumsum(heights + gaps) - heights / 2
        bends = [
            np.array(
                [
                    (x[n], y[self.rank[n]] + s * heights[self.rank[n]])
                    for n in chain[1:-1]
                    for s in (-0.5, 0.5)
                ]
            ).reshape(-1, 2)
            for chain in self.chains
        ]
        size = (x + self.sizes[:, 0] / 2).max(), y[-1] + heights[-1] / 2
        return Layout(np.column_stack([x, y[self.rank]])[: self.real], bends, size)


def _shelved(sizes: Sequence[tuple[float, float]]) -> list[Points]:
    """Pack the components into rows of about a page's shape, and return each one's top left corner."""
    area = sum((width + PART_GAP) * (height + PART_GAP) for width, height in sizes)
    limit = max(max(width for width, _ in sizes), 1.3 * area**0.5, 320)
    corners, x, y, bottom = [], 0.0, 0.0, 0.0
    for width, height in sizes:
        if x + width > limit:
            x, y = 0.0, bottom + PART_GAP
        corners.append(np.array([x, y]))
        x, bottom = x + width + PART_GAP, max(bottom, y + height)
    return corners


def _within_tiers(order: dict[int, int], links: Sequence[Link], tiers: Sequence[int]) -> dict[int, int]:
    """The order with earlier tiers first. A node in no tier comes as early as its causes allow."""
    place = dict(enumerate(tiers))
    for a, b, downward in sorted(links, key=lambda link: order[link.a]):
        if downward and tiers[b] < 0:
            place[b] = max(place[b], place[a])
    return {node: at for at, node in enumerate(sorted(order, key=place.__getitem__))}


def layered(sizes: Points, links: Sequence[Link], layer_gap: float, tiers: Sequence[int] = ()) -> Layout:
    """Place nodes of these widths and heights so that none overlap and no link passes through one.

    `tiers` holds each node's tier, or -1. Each tier lies wholly above the next.
    """
    graph = nx.empty_graph(len(sizes))
    graph.add_edges_from(link[:2] for link in links)
    parts = []
    for members in [set(graph)] if tiers else sorted(nx.connected_components(graph), key=len, reverse=True):
        own = [at for at, link in enumerate(links) if link.a in members]
        order = _sequence(graph.subgraph(members), [links[at] for at in own])
        if tiers:
            order = _within_tiers(order, links, tiers)
        ends = [(order[links[at].a], order[links[at].b]) for at in own]
        spans, own_tiers = [(min(pair), max(pair)) for pair in ends], [tiers[n] for n in order if tiers]
        part = _Layers(sizes[list(order)], spans, own_tiers).layout(layer_gap)
        turned = [points if a < b else points[::-1] for points, (a, b) in zip(part.bends, ends, strict=True)]
        parts.append((list(order), own, part._replace(bends=turned)))
    centres, bends, far = np.zeros_like(sizes), [np.empty((0, 2))] * len(links), np.zeros(2)
    corners = _shelved([part.size for *_, part in parts]) if parts else []
    for (nodes, own, part), corner in zip(parts, corners, strict=True):
        centres[nodes], far = part.centres + corner, np.maximum(far, corner + part.size)
        for at, points in zip(own, part.bends, strict=True):
            bends[at] = points + corner
    return Layout(centres, bends, (far[0], far[1]))
