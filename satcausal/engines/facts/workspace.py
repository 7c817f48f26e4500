"""The arrays in which one thread evaluates a search node. The kernels allocate nothing themselves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.engines.circuit import RELATIONS
from satcausal.engines.facts.domains import VALUES
from satcausal.engines.facts.layout import FactBits
from satcausal.engines.facts.vectors import WIDTH, aligned_zeros

NODE = 0  # the probe that changes nothing
MAX_LOSSES = 2048  # cells kept per probe, which is all of them up to 12 variables; fewer weaken the bound
JOINS = 6  # entries that `probing._joins` gives for a pair
RANKS = 64  # into which cores are sorted by their load; finer ones did not raise the bound


class Probes(NamedTuple):
    """A probe tries one value of one pair, as a look-ahead. Each field has an entry for each probe."""

    pair: NDArray[np.int64]
    value: NDArray[np.int64]
    bound: Floats
    limit: Floats  # the bound at which the probe is ruled out
    first_of: NDArray[np.int64]  # [pair]: its first probe


class Relations(NamedTuple):
    """The node as partly decided graphs, in the form of `engines.circuit`."""

    graph: NDArray[np.int64]
    underlying: NDArray[np.int64]  # the graphs that have `graph` as their MAG
    demanded: NDArray[np.int64]  # `graph` with the ancestors that the formulas demand
    barred: NDArray[np.int64]  # [node]: what must not descend from it or from one of its ancestors
    banned: NDArray[np.int64]  # [pair]: the values that would close a cycle


class Walks(NamedTuple):
    """Flat matrices, with one vector of probes per entry. `probing` explains the ports."""

    edges: NDArray[np.int64]  # [pair, JOINS]: the node's own `_joins`, which every probe starts from
    ports: NDArray[np.int64]  # [port, port], of which only the lower triangle is used
    arrivals: NDArray[np.int64]  # [port]: one whole row of that
    reach: NDArray[np.int64]  # [node, node]: directed paths
    violated: NDArray[np.int64]  # [batch of probes, pair], in the current word


class Losses(NamedTuple):
    """The facts that are violated however the open pairs are decided."""

    lost: NDArray[np.int64]  # [cell]: by the node
    connected: NDArray[np.int64]  # [cell]: the conditions under which the pair is connected already
    cells: NDArray[np.int64]  # [probe]: the number of cells in which it loses further facts
    cell: NDArray[np.int64]  # [probe, k]
    bits: NDArray[np.int64]  # [probe, k]


class Packing(NamedTuple):
    """How the weights of the facts that are not lost are divided among the cores; see `bounds`."""

    left: Floats  # [slot]: the weight that the bound has not used up
    demand: NDArray[np.float32]  # [slot]: what its cores could take if each were alone
    live: NDArray[np.uint32]  # the cores that can take anything
    rank: NDArray[np.uint8]  # of each live core
    first_of_rank: NDArray[np.uint32]
    ranked: NDArray[np.uint32]  # the live cores by rank
    separation: Floats  # [pair]: the least that having no edge must cost


class NodeWorkspace(NamedTuple):
    probes: Probes
    relations: Relations
    walks: Walks
    losses: Losses
    packing: Packing


def new_workspace(facts: FactBits, *, one_pair: bool = False) -> NodeWorkspace:
    """A workspace to probe every pair, or to probe `one_pair` at a time and keep all its losses."""
    (words, size), pairs, cores = facts.given.shape, len(facts.pairs), len(facts.cores)
    cells, probes = words * pairs, (2 if one_pair else pairs + 1) * VALUES
    graph = (2, RELATIONS, size)
    losses = (probes, 1 + (cells if one_pair else min(cells, MAX_LOSSES)))

    def integers(*shape: int) -> NDArray[np.int64]:
        return np.zeros(shape, dtype=np.int64)

    def vectors(count: int) -> NDArray[np.int64]:
        return aligned_zeros(count * WIDTH, np.int64)

    return NodeWorkspace(
        Probes(integers(probes), integers(probes), np.zeros(probes), np.zeros(probes), integers(pairs + 1)),
        Relations(integers(*graph), integers(*graph), integers(*graph), integers(size), integers(pairs)),
        Walks(
            edges=integers(pairs, JOINS),
            ports=vectors((2 * size) ** 2),
            arrivals=vectors(2 * size),
            reach=vectors(size**2),
            violated=vectors(probes // WIDTH * pairs),
        ),
        Losses(integers(cells), integers(cells), integers(probes), integers(*losses), integers(*losses)),
        Packing(
            left=aligned_zeros(len(facts.weights), np.float64),
            demand=np.zeros(len(facts.weights), dtype=np.float32),
            live=np.zeros(cores + 1, dtype=np.uint32),
            rank=np.zeros(cores, dtype=np.uint8),
            first_of_rank=np.zeros(RANKS + 1, dtype=np.uint32),
            ranked=np.zeros(cores, dtype=np.uint32),
            separation=np.zeros(pairs),
        ),
    )
