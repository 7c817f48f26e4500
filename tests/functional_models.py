"""Data from the models that identify a DAG."""

import numpy as np
import pandas as pd

from satcausal.graphs.graph import Graph

# The triangle and the tail are both undirected in the equivalence class.
TRUTH = Graph("abcd", [("c", "a"), ("c", "d"), ("a", "d"), ("d", "b")])
NOISES = {
    "gaussian": lambda rng, rows: rng.normal(size=rows),
    "uniform": lambda rng, rows: rng.uniform(-1.7, 1.7, rows),
    "laplace": lambda rng, rows: rng.laplace(size=rows),
    "exponential": lambda rng, rows: rng.exponential(size=rows),
}


def linear(seed, rows=1000, noise="gaussian", graph=TRUTH):
    rng, columns = np.random.default_rng(seed), {}
    for name in sorted(graph.nodes, key=lambda name: len(graph.ancestors(name))):
        effects = [rng.uniform(0.5, 1) * rng.choice([-1, 1]) * columns[each] for each in graph.parents(name)]
        columns[name] = sum(effects) + NOISES[noise](rng, rows)
    return pd.DataFrame(columns)[list(graph.nodes)]


def nonlinear(seed, rows=500, interacting=False):
    noise = np.random.default_rng(seed).normal(size=(4, rows))
    c = noise[0]
    a = 2 * np.sin(1.5 * c) + 0.6 * noise[1]
    d = (a * c if interacting else 0.5 * a**2 + 2 * np.tanh(2 * c)) + 0.5 * noise[2]
    return pd.DataFrame({"a": a, "b": 2 * np.cos(d) + 0.5 * noise[3], "c": c, "d": d})


def disguised(data):
    """The same table in other units, signs and order of columns."""
    scales = np.geomspace(1, 1000, data.shape[1]) * (-1) ** np.arange(data.shape[1])
    return (data * scales + 5).iloc[:, ::-1]
