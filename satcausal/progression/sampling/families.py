"""One step of the chain: an event's parents, gate, θ, ε and true states, given everything else.

The true states are summed out while the parents are resampled. Given which of the event's children would
fire, each sample has it forced on, forced off, or free, so a family's likelihood needs only the number of
samples of each kind on each side of its gate.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean, lean_inline, popcount
from satcausal.compiled.random import below, drawn, tossed, uniform
from satcausal.progression.sampling.chain import (
    AND,
    ERRORS,
    FALSE_POSITIVES,
    NONE,
    OFF,
    ON,
    OPEN,
    SEEN,
    SHUT,
    UNSEEN,
    CommonCauses,
    Grid,
    Network,
    Priors,
    Samples,
    Scratch,
)

PROPOSALS = 10  # per event and sweep; several are made since they share the cost of `_sort_into_kinds`
# The shares of proposals that add, remove or swap a parent. The rest only change the gate. These affect how
# fast the chain mixes and not what it converges to. Removals need fewer tries, as there are few parents.
ADDING, REMOVING, SWAPPING = 0.45, 0.15, 0.35
SWITCHING = 0.25  # the share of those moves that also change the gate
# A table of exp(-x) is several times faster than exp. It is within 1%, and weights past its end count as 0.
STEPS_PER_NAT, TABLE_NATS = 64, 24
DECAY = np.append(np.exp(-np.arange(TABLE_NATS * STEPS_PER_NAT) / STEPS_PER_NAT), 0.0)
TINY = 1e-300  # keeps the log of a zero weight finite


@lean_inline
def _words_of(samples: Samples, cell: int) -> tuple[Any, Any]:
    """The range of a cell's words. It is unsigned, so that loops over it vectorise."""
    return np.uint64(samples.first_word[cell]), np.uint64(samples.first_word[cell + 1])


@lean_inline
def _agreeing(network: Network, event: int, without: int, word: int) -> int:
    """The samples where all parents except `without` are present (for AND) or absent (for OR)."""
    agree, flip = -1, -network.gate[event]
    for slot in range(network.sizes[event]):
        parent = network.parents[event, slot]
        agree &= -1 if parent == without else network.truth[parent, word] ^ flip
    return agree


@lean_inline
def open_samples(network: Network, event: int, word: int) -> int:
    """The samples of one word where the event's gate is open. A root's gate is always open."""
    return _agreeing(network, event, NONE, word) ^ -network.gate[event] if network.sizes[event] else -1


@lean_inline
def _force(
    random: NDArray,
    samples: Samples,
    network: Network,
    causes: CommonCauses,
    grid: Grid,
    event: int,
    child: int,
    forced: NDArray,
) -> None:
    """Mark the samples in which the child would change if the event did.

    Think of the child as occurring when one uniform number is below θ if its gate is open, or below ε if it
    is shut. The event is forced where it decides the gate and that number lies between the two rates.
    """
    for cell in range(len(samples.cell_levels)):
        for burden in range(len(causes.members)):
            theta = grid.rates[network.level[child, OPEN] + causes.offset[child, cell, burden, OPEN]]
            leak = grid.rates[network.level[child, SHUT] + causes.offset[child, cell, burden, SHUT]]
            high, low = max(theta, leak), min(theta, leak)  # a covariate's shifts may put ε above θ
            for word in range(*_words_of(samples, cell)):
                decides = _agreeing(network, child, event, word) & causes.members[burden, word]
                at_high, fired = network.truth[event, word] ^ -(leak > theta), network.truth[child, word]
                forced[word] |= tossed(random, 1 - low / high, decides & at_high & fired)
                forced[word] |= tossed(random, (high - low) / (1 - low), decides & ~at_high & ~fired)


@lean_inline
def _sort_into_kinds(
    random: NDArray,
    samples: Samples,
    network: Network,
    causes: CommonCauses,
    grid: Grid,
    event: int,
    kinds: NDArray,
) -> None:
    """Fill `kinds` with the samples in which the event is ON, OFF, SEEN and UNSEEN."""
    for word in range(kinds.shape[1]):
        kinds[ON, word] = 0
    for child in range(len(network.sizes)):
        if network.arcs[event, child]:
            _force(random, samples, network, causes, grid, event, child, kinds[ON])
    for word in range(kinds.shape[1]):
        forced, true, seen = kinds[ON, word], network.truth[event, word], samples.observed[event, word]
        kinds[ON, word], kinds[OFF, word] = forced & true, forced & ~true
        kinds[SEEN, word], kinds[UNSEEN, word] = ~forced & seen, ~forced & ~seen


@lean_inline
def _side_likelihoods(
    samples: Samples, causes: CommonCauses, grid: Grid, scratch: Scratch, event: int, side: int
) -> float:
    """Fill one side of `weights` with the log-likelihood of each rate, and return the largest."""
    kinds, logs = scratch.kinds, scratch.weights[side]
    for level in range(len(logs)):
        logs[level] = 0.0
    for cell in range(len(samples.cell_levels)):
        for burden in range(len(causes.members)):
            on = off = seen = unseen = 0
            for word in range(*_words_of(samples, cell)):
                here = (scratch.opened[word] ^ -side) & causes.members[burden, word]
                on += popcount(here & kinds[ON, word])
                off += popcount(here & kinds[OFF, word])
                seen += popcount(here & kinds[SEEN, word])
                unseen += popcount(here & kinds[UNSEEN, word])
            if on + off + seen + unseen == 0:
                continue
            chances = grid.log_chances[causes.error[0], causes.passengers[burden]]
            offset = np.uint64(causes.offset[event, cell, burden, side])  # unsigned, so the loop vectorises
            for level in range(len(logs)):
                at = offset + np.uint64(level)
                logs[level] += (on * chances[ON, at] + off * chances[OFF, at]) + (
                    seen * chances[SEEN, at] + unseen * chances[UNSEEN, at]
                )
    top = logs[0]
    for level in range(len(logs)):
        top = logs[level] if logs[level] > top else top
    return top


@lean_inline
def decayed(nats: float) -> float:
    """Look up exp(-nats)."""
    return DECAY[np.uint64(min(nats * STEPS_PER_NAT + 0.5, len(DECAY) - 1.0))]


@lean_inline
def _summed_rates(
    weights: NDArray, top_open: float, top_shut: float, theta_prior: NDArray, leaks: NDArray, root: bool
) -> float:
    """Turn log-likelihoods into posterior weights, and sum them over θ and each ε below it."""
    total = lower = all_thetas = all_leaks = 0.0
    for level in range(len(leaks)):
        weights[OPEN, level] = decayed(top_open - weights[OPEN, level]) * theta_prior[level]
        weights[OPEN, level] *= 1.0 if root else lower
        weights[SHUT, level] = decayed(top_shut - weights[SHUT, level]) * leaks[level]
        total += weights[OPEN, level]
        lower += weights[SHUT, level]
        all_thetas += theta_prior[level]
        all_leaks += leaks[level]
    return total / (all_thetas if root else all_leaks)


@lean_inline
def _shape(network: Network, event: int) -> tuple[int, int]:
    """The number of parents and the gate. With fewer than two parents the gates agree, and count as AND."""
    size = network.sizes[event]
    return size, network.gate[event] if size > 1 else AND


@lean_inline
def _count_family(network: Network, event: int, sign: int) -> None:
    """Add the event's family to the Dirichlet weights and the matrix of arcs, or take it out."""
    size, gate = _shape(network, event)
    network.shape_weights[size, gate] += sign
    network.leak_weights[network.level[event, SHUT]] += sign * (size > 0)
    network.root_weights[network.level[event, OPEN]] += sign * (size == 0)
    for slot in range(size):
        network.arcs[network.parents[event, slot], event] = sign > 0


@lean
def _is_ancestor(
    parents: NDArray, sizes: NDArray, atoms: NDArray, scratch: Scratch, event: int, of: int
) -> bool:
    """Whether `event` is an ancestor of `of`, by depth-first search. A pattern's parents are its atoms."""
    stack, reached = scratch.stack, scratch.reached
    for node in range(len(reached)):
        reached[node] = False
    stack[0], height = of, 1
    while height and not reached[event]:
        height -= 1
        node = stack[height]
        is_pattern = atoms[node, 0] != NONE
        for above in atoms[node] if is_pattern else parents[node, : sizes[node]]:
            if above != NONE and not reached[above]:
                reached[above], stack[height] = True, above
                height += 1
    return bool(reached[event])


@lean_inline
def _propose(random: NDArray, priors: Priors, network: Network, event: int) -> tuple[int, int, float]:
    """The parent to drop and the one to add, each possibly NONE, and the Hastings ratio: 0 if illegal."""
    size, count, move = network.sizes[event], priors.candidate_counts[event], uniform(random)
    dropped = network.parents[event, below(random, size)] if size else NONE
    added = priors.candidates[event, below(random, count)]
    is_new = True
    for slot in range(size):
        is_new &= network.parents[event, slot] != added
    if move < ADDING:
        has_room = size < network.parents.shape[1]
        return NONE, added, (is_new and has_room) * REMOVING * count / (ADDING * (size + 1))
    if move < ADDING + REMOVING:
        return dropped, NONE, ADDING * size / (REMOVING * count)
    if move < ADDING + REMOVING + SWAPPING:
        return dropped, added, 1.0 * (is_new and size > 0)
    return NONE, NONE, 1.0


@lean_inline
def _exchange(network: Network, event: int, dropped: int, added: int) -> None:
    """Drop one parent and add another. Either may be NONE."""
    size = network.sizes[event]
    if dropped != NONE:
        size -= 1
        for slot in range(size):
            if network.parents[event, slot] == dropped:
                network.parents[event, slot] = network.parents[event, size]
    if added != NONE:
        network.parents[event, size] = added
        size += 1
    network.sizes[event] = size


@lean_inline
def _draw_truth(
    random: NDArray,
    samples: Samples,
    network: Network,
    causes: CommonCauses,
    grid: Grid,
    event: int,
    kinds: NDArray,
) -> None:
    """Draw the event's true state in each sample where it is free, by Bayes' rule."""
    missed = ERRORS[causes.error[0]]
    for cell in range(len(samples.cell_levels)):
        for word in range(*_words_of(samples, cell)):
            opened, true = open_samples(network, event, word), kinds[ON, word]
            for burden in range(len(causes.members)):
                spurious = FALSE_POSITIVES[causes.error[0], causes.passengers[burden]]
                for side in range(2):
                    rate = grid.rates[network.level[event, side] + causes.offset[event, cell, burden, side]]
                    here = (opened ^ -side) & causes.members[burden, word]
                    if_seen = rate * (1 - missed) / (rate * (1 - missed) + (1 - rate) * spurious)
                    if_unseen = rate * missed / (rate * missed + (1 - rate) * (1 - spurious))
                    true |= tossed(random, if_seen, here & kinds[SEEN, word])
                    true |= tossed(random, if_unseen, here & kinds[UNSEEN, word])
            network.truth[event, word] = true


@lean
def update_family(
    random: NDArray,
    samples: Samples,
    priors: Priors,
    network: Network,
    causes: CommonCauses,
    grid: Grid,
    scratch: Scratch,
    event: int,
) -> None:
    """Make Metropolis-Hastings steps on the parents and gate, then draw θ, ε and the true states."""
    _sort_into_kinds(random, samples, network, causes, grid, event, scratch.kinds)
    _count_family(network, event, -1)
    current = -np.inf
    for step in range(PROPOSALS + 1 if priors.candidate_counts[event] else 1):
        # 1. Propose. The first step only scores the family as it stands.
        dropped, added, ratio, switched = NONE, NONE, 1.0, False
        if step:
            dropped, added, ratio = _propose(random, priors, network, event)
            switched = dropped == added or uniform(random) < SWITCHING
        if ratio == 0:
            continue
        _exchange(network, event, dropped, added)
        network.gate[event] ^= switched
        size, gate = _shape(network, event)

        # 2. Bound the score by the best rates, which rejects most proposals.
        for word in range(len(scratch.opened)):
            scratch.opened[word] = open_samples(network, event, word)
        top_open = _side_likelihoods(samples, causes, grid, scratch, event, OPEN)
        top_shut = _side_likelihoods(samples, causes, grid, scratch, event, SHUT)
        score = top_open + top_shut
        for slot in range(size):
            score += priors.arcs[gate, event, network.parents[event, slot]]
        shape = network.shape_weights[size, gate] / (1 if size > 1 else 2)  # shared by the two gates
        needed = current + math.log(uniform(random) / ratio)
        accepted = score + math.log(shape) > needed

        # 3. Sum out θ and ε. Cycles are looked for last, since few proposals get that far.
        if accepted:
            theta_prior, weights = priors.theta if size else network.root_weights, scratch.weights
            total = _summed_rates(weights, top_open, top_shut, theta_prior, network.leak_weights, size == 0)
            score += math.log(total * shape + TINY)
            accepted = score > needed
        if accepted and added != NONE:
            accepted = not _is_ancestor(network.parents, network.sizes, priors.atoms, scratch, event, added)
        if accepted:
            current = score
            theta = network.level[event, OPEN] = drawn(random, scratch.weights[OPEN], grid.levels)
            network.level[event, SHUT] = drawn(random, scratch.weights[SHUT], max(theta, 1))
        else:
            _exchange(network, event, added, dropped)
            network.gate[event] ^= switched
    _count_family(network, event, 1)
    _draw_truth(random, samples, network, causes, grid, event, scratch.kinds)
