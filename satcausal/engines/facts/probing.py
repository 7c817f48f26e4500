"""Which facts a partly decided graph must violate, and which more after each further decision.

Walks that exist under every value contradict independences; walks that exist under none contradict
dependences. Both are found by Floyd-Warshall, for a word of conditions and a vector of probes at once.
`layout` defines conditions and words, and `workspace` defines probes.

A walk ends at a node in one of two ports. Port `node` takes any end mark. The *onward* port `size + node`
takes the mark that lets a walk go on: an arrowhead where the node is conditioned on, and a tail elsewhere.
"""

from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, lowest_bit, stopped
from satcausal.engines.circuit import CERTAIN, POSSIBLE
from satcausal.engines.facts.domains import Domains
from satcausal.engines.facts.layout import DEPENDENT, INDEPENDENT, FactBits
from satcausal.engines.facts.vectors import WIDTH, any_set, first, load, splat, store
from satcausal.engines.facts.workspace import JOINS, NODE, Losses, NodeWorkspace, Probes, Walks
from satcausal.graphs.linked import BACKWARD, CONFOUNDED, FORWARD

ALL = -1  # a word with every bit set
# `_joins` gives four entries for pairs of ports, and then one for each arrow.
PORT_JOINS, A_CAUSES_B, B_CAUSES_A = 4, 4, 5


@lean_inline
def _joins(value: int, given_a: int, given_b: int, free_a: int, free_b: int) -> tuple[int, ...]:
    """The conditions under which a value's edges join each pair of ports, and then contain each arrow."""
    forward = free_b if value & FORWARD else 0
    backward = free_a if value & BACKWARD else 0
    confounded = free_a & free_b if value & CONFOUNDED else 0
    on_at_a = forward & ~given_a | (backward | confounded) & given_a
    on_at_b = backward & ~given_b | (forward | confounded) & given_b
    on_at_both = forward & ~given_a & given_b | backward & given_a & ~given_b | confounded & given_a & given_b
    return forward | backward | confounded, on_at_a, on_at_b, on_at_both, forward, backward


@lean_inline
def _joins_of(facts: FactBits, word: int, pair: int, value: int) -> tuple[int, ...]:
    a, b = facts.pairs[pair, 0], facts.pairs[pair, 1]
    return _joins(value, facts.given[word, a], facts.given[word, b], facts.free[word, a], facts.free[word, b])


@lean_inline
def _port_entries(a: int, b: int, size: int) -> tuple[int, int, int, int]:
    """The positions in `Walks.ports` of the four port entries of `_joins`."""
    row, onward_a, onward_b = 2 * size, size + a, size + b
    return b * row + a, onward_a * row + b, onward_b * row + a, onward_b * row + onward_a


@lean_inline
def _read_edges(facts: FactBits, domains: Domains, word: int, side: int, edges: NDArray) -> None:
    """Per pair, the `_joins` under every value (`CERTAIN`) or under some value (`POSSIBLE`)."""
    flip = ALL if side == CERTAIN else 0  # "under every value" is "not missing under some value"
    for pair in range(len(domains)):
        for k in range(JOINS):
            edges[pair, k] = 0
        values = domains[pair]
        while values:
            joins = _joins_of(facts, word, pair, lowest_bit(values))
            for k in range(JOINS):
                edges[pair, k] |= joins[k] ^ flip
            values &= values - 1
        for k in range(JOINS):
            edges[pair, k] ^= flip


@lean_inline
def _start_walks(facts: FactBits, walks: Walks, sigma: bool) -> None:
    """Start with the walks of one edge, which are the same for every probe of the vector."""
    size = facts.given.shape[1]
    for node in range(size):
        for entry in _port_entries(node, node, size):
            store(walks.ports, entry, splat(0))
        store(walks.reach, node * size + node, splat(0))
    for pair in range(len(facts.pairs)):
        a, b = facts.pairs[pair, 0], facts.pairs[pair, 1]
        entries = _port_entries(a, b, size)
        for k in range(PORT_JOINS):
            store(walks.ports, entries[k], splat(walks.edges[pair, k]))
        if sigma:
            store(walks.reach, a * size + b, splat(walks.edges[pair, A_CAUSES_B]))
            store(walks.reach, b * size + a, splat(walks.edges[pair, B_CAUSES_A]))


@lean_inline
def _apply_probe(facts: FactBits, walks: Walks, word: int, probes: Probes, probe: int) -> None:
    """Put the probe's value in its own element of the vectors."""
    pair, size, element = probes.pair[probe], facts.given.shape[1], probe % WIDTH
    a, b = facts.pairs[pair, 0], facts.pairs[pair, 1]
    entries, joins = _port_entries(a, b, size), _joins_of(facts, word, pair, probes.value[probe])
    for k in range(PORT_JOINS):
        walks.ports[entries[k] * WIDTH + element] = joins[k]
    walks.reach[(a * size + b) * WIDTH + element] = joins[A_CAUSES_B]
    walks.reach[(b * size + a) * WIDTH + element] = joins[B_CAUSES_A]


@lean_inline
def _confound_loops(walks: Walks, given: NDArray, word: int) -> None:
    """σ-separation: join the members of each feedback loop by <->."""
    size, ports, reach = given.shape[1], walks.ports, walks.reach
    for middle in range(size):
        for a in range(size):
            to_middle = load(reach, a * size + middle)
            for b in range(size):
                store(
                    reach,
                    a * size + b,
                    load(reach, a * size + b) | to_middle & load(reach, middle * size + b),
                )
    for b in range(size):
        for a in range(b):
            in_one_loop = load(reach, a * size + b) & load(reach, b * size + a)
            entries = _port_entries(a, b, size)
            joins = _joins(CONFOUNDED, given[word, a], given[word, b], ALL, ALL)
            for k in range(PORT_JOINS):
                store(ports, entries[k], load(ports, entries[k]) | in_one_loop & splat(joins[k]))


@lean_inline
def _close(walks: Walks, given: NDArray, word: int) -> None:
    """Extend the walks through each node in turn (Floyd-Warshall), and then drop that node's onward port."""
    size, ports, arrivals = given.shape[1], walks.ports, walks.arrivals
    row = 2 * size
    for node in range(size - 1, -1, -1):
        onward = size + node  # also the number of other ports that are still needed
        onward_row = onward * row
        for port in range(onward):
            store(arrivals, port, load(ports, max(node, port) * row + min(node, port)))
        inside, outside = splat(given[word, node]), splat(~given[word, node])
        # A tail-to-tail loop means a conditioned descendant, which opens the node as a collider.
        loop = load(ports, onward_row + onward)
        for port in range(onward):
            arrives = load(arrivals, port)
            if not any_set(arrives):
                continue
            goes_on = load(ports, onward_row + port)
            needs_onward = goes_on & inside | arrives & outside
            takes_any = (goes_on | arrives & loop) & outside
            for other in range(port + 1):
                through = needs_onward & load(ports, onward_row + other) | takes_any & load(arrivals, other)
                store(ports, port * row + other, load(ports, port * row + other) | through)


@lean_inline
def _compare_with_facts(facts: FactBits, space: NodeWorkspace, word: int, side: int, batch: int) -> None:
    """Fill the batch's `Walks.violated`. The certain side comes first."""
    pairs, row, violated = len(facts.pairs), 2 * facts.given.shape[1], space.walks.violated
    for pair in range(pairs):
        cell, at = word * pairs + pair, batch * pairs + pair
        connected = load(space.walks.ports, facts.pairs[pair, 1] * row + facts.pairs[pair, 0])
        if side == CERTAIN:
            store(violated, at, connected & splat(facts.claims[INDEPENDENT, cell]))
            if batch == 0:
                space.losses.connected[cell] = first(connected)
        else:
            separated = connected ^ splat(ALL)
            store(violated, at, load(violated, at) | separated & splat(facts.claims[DEPENDENT, cell]))


@lean_inline
def _list_losses(violated: NDArray, losses: Losses, word: int, pairs: int, count: int) -> None:
    """Record what the node violates in this word, and for each probe the cells where it violates more."""
    most = losses.cell.shape[1] - 1
    for pair in range(pairs):
        losses.lost[word * pairs + pair] = first(load(violated, pair))
    for probe in range(NODE + 1, count):
        kept, batch, element = losses.cells[probe], probe // WIDTH, probe % WIDTH
        for pair in range(pairs):
            cell = word * pairs + pair
            bits = violated[(batch * pairs + pair) * WIDTH + element] & ~losses.lost[cell]
            # Write every entry and keep only the nonempty ones, since a branch here would be mispredicted.
            losses.cell[probe, kept], losses.bits[probe, kept] = cell, bits
            kept += (bits != 0) & (kept < most)
        losses.cells[probe] = kept


@lean
def find_losses(
    facts: FactBits, domains: Domains, space: NodeWorkspace, count: int, sigma: bool, stop: NDArray
) -> None:
    """Fill `space.losses` for the first `count` probes. After a stop, they mean nothing."""
    walks = space.walks
    for probe in range(count):
        space.losses.cells[probe] = 0
    for word in range(len(facts.given)):
        for side in range(CERTAIN, POSSIBLE + 1):
            _read_edges(facts, domains, word, side, walks.edges)
            for batch in range((count + WIDTH - 1) // WIDTH):
                if stopped(stop):
                    return
                _start_walks(facts, walks, sigma)
                for probe in range(max(NODE + 1, batch * WIDTH), min(count, (batch + 1) * WIDTH)):
                    _apply_probe(facts, walks, word, space.probes, probe)
                if sigma:
                    _confound_loops(walks, facts.given, word)
                _close(walks, facts.given, word)
                _compare_with_facts(facts, space, word, side, batch)
        _list_losses(walks.violated, space.losses, word, len(domains), count)
