"""Random numbers by SplitMix64 (Steele, Lea and Flood 2014). Each chain has a state of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import lean_inline, lean_inline_helper

RandomState = NDArray[np.uint64]  # one word
STEP = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64 adds this to the state for each number
MANTISSA = 1 << 52  # a float holds so many steps between 0 and 1, and their midpoints, exactly


def random_state(seed: int) -> RandomState:
    return np.array([seed % 2**64], np.uint64)


@lean_inline_helper
def mixed(word: Any) -> Any:
    """A hash of an unsigned word. Python can also call it, on an array of them."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@lean_inline_helper
def hash_with(key: int, word: int) -> Any:
    """Fold a word into a hash. The product is unsigned, as LLVM assumes that a signed one never overflows."""
    product = (np.uint64(key) ^ np.uint64(word)) * STEP + STEP
    return np.int64(product ^ product >> np.uint64(32))


@lean_inline
def random_word(state: RandomState) -> Any:
    """64 random bits."""
    state[0] += STEP
    return np.int64(mixed(state[0]))


@lean_inline
def uniform(state: RandomState) -> float:
    """A number strictly between 0 and 1."""
    return (float(random_word(state) & MANTISSA - 1) + 0.5) / MANTISSA


@lean_inline
def below(state: RandomState, count: int) -> int:
    """Draw a whole number from 0 to `count` - 1."""
    return int(uniform(state) * count)


@lean_inline
def tossed(state: RandomState, chance: float, wanted: int) -> int:
    """Keep each bit of `wanted` with this probability, by comparing uniform numbers digit by digit."""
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
def drawn(state: RandomState, weights: NDArray, end: int) -> int:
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
