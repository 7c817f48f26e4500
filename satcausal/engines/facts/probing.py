"""Which facts a partly decided graph must violate, and which more after each further decision.

Each pair (a, b) has a domain: a byte with one bit per value still allowed. A value is a sum of `FORWARD`,
`BACKWARD` and `CONFOUNDED`. Walks that exist under every value contradict independences; walks that exist
under none contradict dependences. A probe gives one pair one value, and eight probes are closed at once.

A walk ends at a node in one of two ports. Port `node` takes any end mark. Port `size + node` takes the mark
that lets a walk go on: an arrowhead in the lanes that condition on the node, and a tail in the others.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, stopped
from satcausal.engines.circuit import CERTAIN
from satcausal.engines.facts.lanes import Lanes
from satcausal.engines.facts.vectors import WIDTH, aligned_zeros, any_set, first, load, splat, store

FORWARD, BACKWARD, CONFOUNDED = 1, 2, 4
VALUES = 8
NO_EDGE = 1  # the domain that holds only the value 0
MAX_LOSSES = 2048  # cells kept per probe; leaving some out only weakens the bound


class Probes(NamedTuple):
    """The probes of one search node, and their scratch space. Probe 0 changes nothing."""

    pair: NDArray[np.int64]
    value: NDArray[np.int64]
    loss_count: NDArray[np.int64]
    loss_cell: NDArray[np.int64]  # [probe, k]: a cell in which the probe violates further facts
    loss_bits: NDArray[np.int64]
    lost: NDArray[np.int64]  # [cell]: the facts violated already
    connected: NDArray[np.int64]  # [cell]: the lanes in which the pair is connected already
    start: NDArray[np.int64]  # the edges, as a matrix over ports and then a directed one over nodes
    walks: NDArray[np.int64]  # the same with a vector per entry, and room for one more row
    word_losses: NDArray[np.int64]  # [batch, pair, probe in the batch]
    first_of: NDArray[np.int64]  # [pair]: its first probe
    bound: NDArray[np.float64]
    limit: NDArray[np.float64]  # the bound at which the probe is ruled out
    left: NDArray[np.float64]  # the weights that the bound has not used up
    separation: NDArray[np.float64]  # [pair]: the least that having no edge must cost


def new_probes(lanes: Lanes, *, one_pair: bool = False) -> Probes:
    """Room to probe every pair, or only `one_pair` but with none of its losses left out."""
    (words, size), pairs = lanes.given.shape, len(lanes.pairs)
    cells, most = words * pairs, (2 if one_pair else pairs + 1) * VALUES
    losses = cells if one_pair else min(cells, MAX_LOSSES)
    loss_cell, loss_bits = np.empty((2, most, losses + 1), dtype=np.int64)
    return Probes(
        pair=np.zeros(most, dtype=np.int64),
        value=np.zeros(most, dtype=np.int64),
        loss_count=np.zeros(most, dtype=np.int64),
        loss_cell=loss_cell,
        loss_bits=loss_bits,
        lost=np.zeros(cells, dtype=np.int64),
        connected=np.zeros(cells, dtype=np.int64),
        start=np.zeros(5 * size**2, dtype=np.int64),
        walks=aligned_zeros((5 * size**2 + 2 * size) * WIDTH, np.int64),
        word_losses=aligned_zeros(most * pairs, np.int64),
        first_of=np.zeros(pairs + 1, dtype=np.int64),
        bound=np.zeros(most),
        limit=np.zeros(most),
        left=aligned_zeros(len(lanes.weights), np.float64),
        separation=np.zeros(pairs),
    )


@lean_inline
def _edge_lanes(value: int, given_a: int, given_b: int, free_a: int, free_b: int) -> tuple[int, ...]:
    """The lanes in which a value joins each two ports, then those with a --> b and with b --> a."""
    forward = free_b & -(value & 1)
    backward = free_a & -(value >> 1 & 1)
    confounded = free_a & free_b & -(value >> 2 & 1)
    on_at_a = forward & ~given_a | (backward | confounded) & given_a
    on_at_b = backward & ~given_b | (forward | confounded) & given_b
    on_at_both = forward & ~given_a & given_b | backward & given_a & ~given_b | confounded & given_a & given_b
    return forward | backward | confounded, on_at_a, on_at_b, on_at_both, forward, backward


@lean_inline
def _entries(a: int, b: int, size: int) -> tuple[int, ...]:
    """Where the `_edge_lanes` go. Only the lower triangle of the port matrix is kept."""
    row, directed = 2 * size, 4 * size * size
    return (
        b * row + a,
        (size + a) * row + b,
        (size + b) * row + a,
        (size + b) * row + size + a,
        directed + a * size + b,
        directed + b * size + a,
    )


@lean_inline
def _confound_loops(walks: NDArray, given: NDArray, word: int, size: int) -> None:
    """σ-separation: join the members of each feedback loop by <->."""
    reach = 4 * size * size
    for middle in range(size):
        for a in range(size):
            to_middle = load(walks, reach + a * size + middle)
            for b in range(size):
                at = reach + a * size + b
                store(walks, at, load(walks, at) | to_middle & load(walks, reach + middle * size + b))
    for b in range(size):
        for a in range(b):
            entries = _entries(a, b, size)
            in_one_loop = load(walks, entries[4]) & load(walks, entries[5])
            lanes = _edge_lanes(CONFOUNDED, given[word, a], given[word, b], -1, -1)
            for k in range(4):
                store(walks, entries[k], load(walks, entries[k]) | in_one_loop & splat(lanes[k]))


@lean_inline
def _close(walks: NDArray, given: NDArray, word: int, size: int) -> None:
    """Floyd-Warshall. Once walks may pass through a node, its second port is no longer needed."""
    row = 2 * size
    any_row = 5 * size * size
    for node in range(size - 1, -1, -1):
        ports = size + node
        on_row = ports * row
        for port in range(ports):
            store(walks, any_row + port, load(walks, max(node, port) * row + min(node, port)))
        inside, outside = splat(given[word, node]), splat(~given[word, node])
        # A tail-to-tail loop means a conditioned descendant, which opens the node as a collider.
        loop = load(walks, on_row + ports)
        for port in range(ports):
            arrives = load(walks, any_row + port)
            if not any_set(arrives):
                continue
            goes_on = load(walks, on_row + port)
            needs_on = goes_on & inside | arrives & outside
            takes_any = (goes_on | arrives & loop) & outside
            for other in range(port + 1):
                through = needs_on & load(walks, on_row + other) | takes_any & load(walks, any_row + other)
                store(walks, port * row + other, load(walks, port * row + other) | through)


@lean_inline
def _load_edges(lanes: Lanes, domain: NDArray, start: NDArray, word: int, side: int) -> None:
    pairs, given, free = lanes.pairs, lanes.given, lanes.free
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        entries = _entries(a, b, given.shape[1])
        flip = -1 if side == CERTAIN else 0  # "under every value" is "not missing under some value"
        for k in range(6):
            start[entries[k]] = 0
        for value in range(VALUES):
            if domain[pair] >> value & 1:
                joined = _edge_lanes(value, given[word, a], given[word, b], free[word, a], free[word, b])
                for k in range(6):
                    start[entries[k]] |= joined[k] ^ flip
        for k in range(6):
            start[entries[k]] ^= flip


@lean
def probe_all(lanes: Lanes, domain: NDArray, probes: Probes, count: int, sigma: bool, stop: NDArray) -> None:
    """Fill `lost`, and the losses of the first `count` probes. After a stop, they mean nothing."""
    pairs, given, free, facts = lanes.pairs, lanes.given, lanes.free, lanes.facts
    probe_pair, probe_value, loss_count, loss_cell, loss_bits, lost, connected, start, walks, word_losses = (
        probes[:10]
    )
    size, pair_count, most_losses = given.shape[1], len(pairs), loss_cell.shape[1] - 1
    for probe in range(count):
        loss_count[probe] = 0
    for word in range(len(given)):
        for side in range(2):
            _load_edges(lanes, domain, start, word, side)
            flip = splat(0 if side == CERTAIN else -1)
            for batch in range((count + WIDTH - 1) // WIDTH):
                if stopped(stop):
                    return
                for port in range(2 * size):
                    for at in range(port * 2 * size, port * 2 * size + port + 1):
                        store(walks, at, splat(start[at]))
                for at in range(4 * size * size, (4 + sigma) * size * size):
                    store(walks, at, splat(start[at]))
                for probe in range(max(1, batch * WIDTH), min(count, (batch + 1) * WIDTH)):
                    a, b = pairs[probe_pair[probe], 0], pairs[probe_pair[probe], 1]
                    entries, value = _entries(a, b, size), probe_value[probe]
                    joined = _edge_lanes(value, given[word, a], given[word, b], free[word, a], free[word, b])
                    for k in range(6):
                        walks[entries[k] * WIDTH + probe % WIDTH] = joined[k]
                if sigma:
                    _confound_loops(walks, given, word, size)
                _close(walks, given, word, size)
                for pair in range(pair_count):
                    cell, at = word * pair_count + pair, batch * pair_count + pair
                    reached = load(walks, pairs[pair, 1] * 2 * size + pairs[pair, 0])
                    if side == CERTAIN and batch == 0:
                        connected[cell] = first(reached)
                    violated = (reached ^ flip) & splat(facts[side, cell])
                    store(word_losses, at, violated if side == CERTAIN else violated | load(word_losses, at))
        for pair in range(pair_count):
            lost[word * pair_count + pair] = first(load(word_losses, pair))
        for probe in range(1, count):
            kept, at = loss_count[probe], probe // WIDTH * pair_count * WIDTH + probe % WIDTH
            for cell in range(word * pair_count, (word + 1) * pair_count):
                bits = word_losses[at] & ~lost[cell]
                loss_cell[probe, kept], loss_bits[probe, kept] = cell, bits
                kept += (bits != 0) & (kept < most_losses)
                at += WIDTH
            loss_count[probe] = kept
