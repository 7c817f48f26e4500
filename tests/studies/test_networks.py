import numpy as np
import pytest

import satcausal as sc
from satcausal.graphs.network import DiscreteNetwork

GRAPH = sc.Graph("cab", ["ac", "bc", "ab"])
STATES = {"a": ("no", "yes"), "b": ("None", "some", "all"), "c": ("0", "1")}


def test_frequencies_follow_the_joint_distribution():
    tables = {
        "a": np.array([0.3, 0.7]),
        "b": np.array([[0.2, 0.8, 0.0], [0.0, 0.4, 0.6]]),
        "c": np.random.default_rng(0).dirichlet([1, 1], (2, 3)),
    }
    network = DiscreteNetwork(GRAPH, STATES, tables)
    data = sc.sample_network(network, 100_000, seed=1)
    joint = np.einsum("a,ab,abc->abc", *tables.values())
    counts = np.zeros(joint.shape)
    np.add.at(counts, tuple(data[name].cat.codes for name in "abc"), 1)
    assert np.allclose(counts / len(data), joint, atol=0.006)
    assert not counts[joint == 0].any()
    assert list(data) == ["c", "a", "b"]
    assert data.equals(sc.sample_network(network, 100_000, seed=1))
    assert not data.equals(sc.sample_network(network, 100_000, seed=2))


def test_tables_must_fit_the_graph():
    with pytest.raises(sc.InputError, match=r"'c' must have shape \(2, 3, 2\)"):
        DiscreteNetwork(GRAPH, STATES, dict.fromkeys("abc", np.array([0.5, 0.5])))
