"""Sums, draws and maxima over a class agree with a list of its DAGs."""

import math
from collections import Counter
from functools import partial
from random import Random

import numpy as np
import pytest

from satcausal.graphs.bitsets import bits_of
from satcausal.graphs.equivalence import completions, essential
from satcausal.graphs.orientations import Orientations, drawn_position, heaviest_dag, log_sum


def connected_class(random, size):
    """A DAG with no unshielded collider, its class, and the class with some of its arrows."""
    dag = [0]
    for _ in range(size - 1):
        last = random.randrange(len(dag))
        dag.append(1 << last | dag[last] & (random.getrandbits(size) | random.getrandbits(size)))
    fixed = [
        bits_of(b for b in range(size) if dag[b] >> a & 1 and random.random() < 0.1) for a in range(size)
    ]
    return essential(dag), essential(dag).with_arrows(fixed)


@pytest.mark.parametrize("seed", range(30))
def test_the_total_and_the_heaviest_dag(seed):
    whole, narrowed = connected_class(Random(seed), 8)
    table, dags = np.random.default_rng(seed).normal(size=(8, 256)), list(completions(narrowed))
    weights = [table[range(8), dag.parents].sum() for dag in dags]
    weighted = Orientations(whole.undirected, narrowed, table.item, log_sum, range(8))
    assert weighted.total((255, 0)) == pytest.approx(log_sum(weights))
    flat = Orientations(whole.undirected, narrowed, lambda *_: 0.0, log_sum, [0] * 8)
    assert math.exp(flat.total((255, 0))) == pytest.approx(len(dags))
    assert heaviest_dag(narrowed, table.item) == dags[np.argmax(weights)].parents


def test_every_dag_is_drawn_alike():
    random, whole = Random(3), essential([0, 0b1, 0b11, 0b110, 0b1000, 0b10])  # two triangles and two tails
    flat = Orientations(whole.undirected, whole, lambda *_: 0.0, log_sum, [0] * 6)
    dags = {tuple(enumerate(dag.parents)) for dag in completions(whole)}
    choose = partial(drawn_position, random=random)
    drawn = Counter(tuple(sorted(flat.directed((63, 0), choose))) for _ in range(400 * len(dags)))
    assert set(drawn) == dags and len(dags) > 10
    assert all(320 < count < 480 for count in drawn.values())


def test_a_large_clique_is_counted_without_trying_its_subsets():
    whole = essential([(1 << node) - 1 for node in range(40)])
    flat = Orientations(whole.undirected, whole, lambda *_: 0.0, log_sum, [0] * 40)
    assert flat.total(((1 << 40) - 1, 0)) == pytest.approx(math.lgamma(41))
