"""Random numbers for compiled chains. `state` is an array of one unsigned word."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean_inline

MANTISSA = 1 << 52


@lean_inline
def random_word(state: NDArray) -> Any:
    """64 random bits, by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed ^ mixed >> np.uint64(31))


@lean_inline
def uniform(state: NDArray) -> float:
    """A number strictly between 0 and 1."""
    return (float(random_word(state) & MANTISSA - 1) + 0.5) / MANTISSA


@lean_inline
def below(state: NDArray, count: int) -> int:
    """One of 0 to `count` - 1."""
    return int(uniform(state) * count)


@lean_inline
def tossed(state: NDArray, chance: float, wanted: int) -> int:
    """Each bit of `wanted`, kept with this probability: uniform numbers are compared digit by digit."""
    heads = 0
    while wanted:
        digits = random_word(state)
        chance *= 2
        digit = int(chance >= 1)
        chance -= digit
        heads |= wanted & digits & -digit
        wanted &= ~digits
    return heads


@lean_inline
def drawn(state: NDArray, weights: NDArray, end: int) -> int:
    """An index below `end`, with probability in proportion to its weight."""
    left = 0.0
    for at in range(end):
        left += weights[at]
    left *= uniform(state)
    for at in range(end - 1):
        left -= weights[at]
        if left < 0:
            return at
    return end - 1
