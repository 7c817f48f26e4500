from itertools import combinations, product

import numpy as np
import pytest

from satcausal.progression.learning.learner import Learner
from satcausal.progression.model.pairs import Pairs
from satcausal.progression.model.rows import Rows
from satcausal.progression.sampling import averaging, chain, sampler
from satcausal.progression.simulation import TOPOLOGIES, random_progression


def exact_arc_probabilities(values, priors):
    """Sum over everything, where only the last of three events may have parents."""
    grid = chain.grid_for(len(values))
    rates = grid.rates[grid.margin : grid.margin + grid.levels]
    leaks = sampler.LEAK_WEIGHTS / sampler.LEAK_WEIGHTS.sum()
    states = np.array(list(product([0, 1], repeat=3)))
    first, second, theta, leak = (
        axis[..., None] for axis in np.ix_(rates, rates, rates, rates[: len(leaks)])
    )
    patterns, counts = np.unique(values, axis=0, return_counts=True)
    flips = (states[:, None] != patterns).sum(axis=2)
    weights = {}
    for parents, gate in product(
        [chosen for size in range(3) for chosen in combinations([0, 1], size)], [0, 1]
    ):
        if gate and len(parents) < 2:
            continue
        opened = (np.any if gate else np.all)(states[:, parents], axis=1)
        truth = 1.0
        for event, rate in enumerate([first, second, np.where(opened, theta, leak)]):
            truth = truth * np.where(states[:, event], rate, 1 - rate)
        likelihood = sum(
            np.exp(np.log(truth @ (e**flips * (1 - e) ** (3 - flips))) @ counts) for e in chain.ERRORS
        )
        # The roots' rates follow Pólya's urn.
        urn, same = sampler.ROOT_WEIGHT * np.gradient(rates), np.eye(len(rates))
        roots = urn[:, None] * (urn + same)
        own = priors.theta if parents else (urn + same[:, None] + same) / (urn.sum() + 2)
        ordered = (leak < theta)[0, 0, :, :, 0] if parents else 1
        total = (likelihood * (roots[..., None] * own)[..., None] * leaks * ordered).sum()
        shape = sampler.SHAPE_WEIGHTS[len(parents), gate] + 2 * (not parents)  # the two roots count too
        weights[parents, gate] = total * shape * np.exp(priors.arcs[gate, 2, list(parents)].sum())
    return [
        sum(w for (parents, _), w in weights.items() if cause in parents) / sum(weights.values())
        for cause in (0, 1)
    ]


def test_the_chain_samples_its_posterior():
    rng = np.random.default_rng(3)
    values = rng.random((30, 3)) < [0.6, 0.6, 0.7]
    values[:, 2] &= values[:, 0] | values[:, 1] & (rng.random(30) < 0.6)
    allowed = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]], dtype=bool)
    effort = averaging.Effort(starts=4, ordered=10, stage=100, counted=20_000)
    averager = averaging.Averager(Rows.plain(values), Pairs(values), allowed, allowed & False, effort=effort)
    exact, sampled = exact_arc_probabilities(values, averager.priors), averager.average(with_burden=False)
    assert 0.05 < min(exact) < 0.95
    assert sampled.probability[:2, 2] == pytest.approx(exact, abs=0.02)


def test_auto_makes_fewer_errors_than_bic():
    errors = {"auto": 0, "bic": 0}
    for seed, topology in enumerate(TOPOLOGIES * 4, 900):
        model = random_progression(topology, seed=seed)
        for score in errors:
            arcs = Learner(tuple(model.names), score).on(Rows.plain(model.sample(100, 0.1, seed))).arcs()
            errors[score] += (arcs != model.arcs).sum()
    assert errors["auto"] < 0.9 * errors["bic"]


@pytest.mark.parametrize("topology", ["cmpn", "dmpn", "xmpn"])
def test_simulated_events_follow_their_gates(topology):
    model = random_progression(topology, 10, theta=(0.8, 0.8), epsilon=0.1, seed=1)
    values = model.sample(40_000)
    for child in np.flatnonzero(model.arcs.any(axis=0)):
        parents = values[:, model.arcs[:, child]]
        ready = {"cmpn": parents.all(axis=1), "dmpn": parents.any(axis=1), "xmpn": parents.sum(axis=1) == 1}[
            topology
        ]
        assert [values[side, child].mean() for side in (ready, ~ready)] == pytest.approx([0.8, 0.1], abs=0.03)
