"""The primitives of compiled loops, each against its definition."""

import numpy as np
import pytest

from satcausal.compiled.bits import flags_of, flip, has, include, words_of
from satcausal.compiled.random import below, random_state, random_word
from satcausal.compiled.reach import transitive_closure
from satcausal.compiled.subsets import least_of_subsets, least_of_supersets


def test_the_generator_is_splitmix64():
    state = random_state(0)
    assert [random_word(state) % 2**64 for _ in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_whole_numbers_are_drawn_evenly():
    state = random_state(1)
    assert np.bincount([below(state, 7) for _ in range(70_000)]) == pytest.approx([10_000] * 7, rel=0.05)


@pytest.mark.parametrize("size", [1, 63, 64, 65, 200])
def test_bit_sets_hold_the_rows_of_a_matrix(size):
    matrix = np.random.default_rng(size).random((5, size)) < 0.5
    sets = words_of(matrix)
    assert all((has(sets.T, member) == matrix[:, member]).all() for member in range(size))
    for member in np.arange(size):
        flip(sets[0], member)
        include(sets[1], member)
    matrix[0], matrix[1] = ~matrix[0], True
    assert (flags_of(sets, size) == matrix).all()


@pytest.mark.parametrize("bits", [0, 1, 3, 4, 7, 16])
def test_the_transforms_give_the_least_of_subsets_and_of_supersets(bits):
    random, sets = np.random.default_rng(bits), np.arange(1 << bits)
    table = random.normal(size=(len(sets), 3))
    within, beyond = table.copy(), table[:, 0].copy()
    least_of_subsets(within.reshape(-1), 3)
    least_of_supersets(beyond)
    for each in random.choice(sets, 200):
        assert (within[each] == table[sets & each == sets].min(axis=0)).all()
        assert beyond[each] == table[sets & each == each, 0].min()


@pytest.mark.parametrize("size", [1, 63, 64, 65, 150])
def test_the_closure_holds_every_walk(size):
    directed = np.random.default_rng(size).random((size, size)) < 1.3 / size
    walks = directed @ np.linalg.matrix_power(directed | np.eye(size, dtype=bool), size)
    assert (transitive_closure(directed) == walks).all()
