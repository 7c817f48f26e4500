"""d-connection as a circuit, after Hyttinen, Eberhardt and Järvisalo (2014). See encodings/weighted-facts.md.

Variables are eliminated in one fixed order, each conditioned on, marginalised, or kept as an end of the test.
A state is a symmetric matrix over ports: one for each kept end, then a tail and a head port for each variable
not yet eliminated. An entry says that an open walk through eliminated variables joins two ports. Tests that
treat the first variables alike share their states.
"""

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.encodings.cnf import FALSE, Cnf, Literals
from satcausal.errors import InputError

ENDS = 2  # the first ports belong to the two ends of the test
TAIL, HEAD = ENDS, ENDS + 1  # the ports of the variable to eliminate next
STEPS = 4  # the ways to eliminate a variable
MARGINALISE, CONDITION, FIRST_END, SECOND_END = range(STEPS)
ENTRIES_AT_ONCE = 200_000  # bounds the working memory, and the time between checks of the clock
MAX_GATES = 30_000_000  # at about six clauses each, more would take several gigabytes


def connections(
    cnf: Cnf, directed: Literals, bidirected: Literals, x: NDArray, y: NDArray, given: NDArray, budget: Budget
) -> Literals:
    """Per test, a literal equal to "x and y are connected given the set". Raises TimeoutError."""
    size = len(directed)
    states = np.full((1, ENDS + 2 * size, ENDS + 2 * size), FALSE, dtype=np.int32)
    states[0, TAIL::2, HEAD::2], states[0, HEAD::2, TAIL::2] = directed, directed.T
    states[0, HEAD::2, HEAD::2] = bidirected
    steps, state_of = _shared_steps(size, x, y, given)
    gates = sum(len(keys) * 2 * (size - variable) ** 2 for variable, keys in enumerate(steps))
    if cnf.variables + gates > MAX_GATES:
        raise InputError(
            f"As clauses, these tests need about {cnf.variables + gates:,} Boolean variables, and "
            f"the limit is {MAX_GATES:,}. Lower max_conditioning, or use fewer columns."
        )
    for keys in steps:
        ports = states.shape[1] - 2
        following = np.empty((len(keys), ports, ports), dtype=np.int32)
        for kind in range(STEPS):
            chosen = np.flatnonzero(keys % STEPS == kind)
            for start in range(0, len(chosen), per_part := max(1, ENTRIES_AT_ONCE // ports**2)):
                if budget.expired:
                    raise TimeoutError
                part = chosen[start : start + per_part]
                following[part] = _eliminate(cnf, states[keys[part] // STEPS], kind)
        states = following
    return states[state_of, 0, 1]


def _shared_steps(size: int, x: NDArray, y: NDArray, given: NDArray) -> tuple[list[NDArray], NDArray]:
    """For each variable the new states, coded `STEPS * previous state + step`, and each test's last state."""
    steps, state_of = [], np.zeros(len(x), dtype=np.int64)
    first, second = np.minimum(x, y), np.maximum(x, y)
    for variable in range(size):
        conditioned = (given >> variable & 1).astype(np.int64, copy=False)
        step = np.select([first == variable, second == variable], [FIRST_END, SECOND_END], conditioned)
        keys, state_of = np.unique(state_of * STEPS + step, return_inverse=True)
        steps.append(keys)
    return steps, state_of


def _eliminate(cnf: Cnf, states: Literals, kind: int) -> Literals:
    """Eliminate the next variable from a batch of states, joining the walks that pass through it."""
    others = np.delete(np.arange(states.shape[1]), [TAIL, HEAD])
    after = states[:, others][:, :, others]
    tail, head = states[:, TAIL, others], states[:, HEAD, others]
    if kind in (FIRST_END, SECOND_END):
        after[:, kind - FIRST_END] = after[:, :, kind - FIRST_END] = cnf.gate(tail, head)
        return after

    # Of the walks from a variable back to itself, only tail to tail matters: it shows a conditioned
    # descendant.
    owner = np.concatenate([np.arange(ENDS), ENDS + np.arange(len(others) - ENDS) // 2])
    needed = owner[:, None] < owner
    needed[np.arange(TAIL, len(others), 2), np.arange(TAIL, len(others), 2)] = True
    i, j = np.nonzero(needed)
    if kind == CONDITION:
        entries = cnf.gate(after[:, i, j], head[:, i], head[:, j])
    else:
        after_tail = cnf.gate(tail, head)
        after_head = cnf.gate(tail, head, states[:, TAIL, TAIL, None])
        entries = cnf.gate(after[:, i, j], tail[:, i], after_tail[:, j], head[:, i], after_head[:, j])
    after[:, i, j] = after[:, j, i] = entries
    return after
