"""Simulated cohorts from monotonic progression networks (Ramazzotti et al. 2018, Section 3)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.errors import require_count, require_known, require_share
from satcausal.graphs.graph import Graph, Matrix
from satcausal.progression.model.gates import is_open
from satcausal.seeds import Seed, generator

if TYPE_CHECKING:
    import pandas as pd


class _Shape(NamedTuple):
    gate: str
    max_parents: int
    one_source: bool


TOPOLOGIES = ("tree", "forest", "and_single", "and_multi", "or_single", "or_multi")  # the paper's six
_SHAPES = {"tree": _Shape("and", 1, True), "forest": _Shape("and", 1, False)} | {
    f"{gate}_{sources}": _Shape(gate, 3, sources == "single")
    for gate in ("and", "or", "xor")
    for sources in ("single", "multi")
}
_SHAPES |= {"cmpn": _SHAPES["and_multi"], "dmpn": _SHAPES["or_multi"], "xmpn": _SHAPES["xor_multi"]}


@dataclass(frozen=True, eq=False)
class ProgressionModel:
    """An event occurs with probability `theta` if its gate is open or it has no parent, else `epsilon`."""

    arcs: Matrix  # rows are causes
    order: NDArray[np.int64]  # causes first
    gate: str
    theta: NDArray[np.float64]
    epsilon: float

    @property
    def names(self) -> list[str]:
        return [f"E{number:0{len(str(len(self.arcs)))}}" for number in range(1, len(self.arcs) + 1)]

    @property
    def graph(self) -> Graph:
        return Graph.from_matrices(self.names, self.arcs)

    def sample(self, samples: int, noise: float = 0.0, seed: Seed = 0) -> Matrix:
        """Samples by events. With probability `noise`, an entry is replaced by the toss of a fair coin."""
        require_count("samples", samples, 1)
        require_share("noise", noise)
        draws, errors = generator(seed).random((2, len(self.arcs), samples))
        occurred = np.zeros(draws.shape, dtype=bool)
        for event in self.order:
            causes = occurred[self.arcs[:, event]]
            ready = is_open(self.gate, causes.sum(axis=0), len(causes)) if len(causes) else True
            occurred[event] = draws[event] < np.where(ready, self.theta[event], self.epsilon)
        return np.ascontiguousarray((occurred ^ (errors < noise / 2)).T)


class Cohort(NamedTuple):
    data: "pd.DataFrame"
    graph: Graph
    model: ProgressionModel


def random_progression(
    topology: str,
    events: int = 15,
    *,
    theta: tuple[float, float] = (0.5, 0.9),
    epsilon: float = 0.0,
    seed: Seed = 0,
) -> ProgressionModel:
    """Draw a random network in layers, where each event has its parents in the layer above.

    The depth is about ln(events), and up to a quarter of the events are roots. Each theta is uniform.
    """
    require_known("topology", topology, _SHAPES)
    require_count("events", events, 3)
    for option, value in (("theta", min(theta)), ("theta", max(theta)), ("epsilon", epsilon)):
        require_share(option, value)
    shape, rng = _SHAPES[topology], generator(seed)
    sources = 1 if shape.one_source else int(rng.integers(2, max(2, events // 4) + 1))
    depth = min(events - sources, max(2, round(np.log(events))) + int(rng.integers(2)))
    below = [*range(1, depth + 1), *rng.integers(1, depth + 1, events - sources - depth)]
    layer = rng.permutation([0] * sources + below)
    arcs = np.zeros((events, events), dtype=bool)
    for event in np.flatnonzero(layer):
        above = np.flatnonzero(layer == layer[event] - 1)
        count = min(len(above), int(rng.integers(1, shape.max_parents + 1)))
        arcs[rng.choice(above, count, replace=False), event] = True
    thetas = rng.uniform(min(theta), max(theta), events)
    return ProgressionModel(arcs, np.argsort(layer, kind="stable"), shape.gate, thetas, epsilon)


def simulate_progression(
    topology: str,
    events: int = 15,
    samples: int = 100,
    *,
    noise: float = 0.0,
    theta: tuple[float, float] = (0.5, 0.9),
    epsilon: float = 0.0,
    seed: Seed = 0,
) -> Cohort:
    """Simulate a cohort of 0/1 events from a random progression network.

    Parameters
    ----------
    topology
        The shape of the true graph. In "tree" and "forest" an event has one parent. In "and_single",
        "and_multi", "or_single", "or_multi", "xor_single" and "xor_multi" it has up to three, joined by that
        gate, and the graph has one root or several. "cmpn", "dmpn" and "xmpn" are the three "multi" shapes.
    events, samples
        The numbers of columns and rows.
    noise
        The probability that an entry is replaced by the toss of a fair coin.
    theta
        The range from which each event's probability is drawn, for samples in which its gate is open.
    epsilon
        An event's probability in samples in which its gate is shut.
    seed
        The seed of the model and the sample.

    Returns
    -------
    Cohort
        The `data`, the true `graph` and the `model`.

    Examples
    --------
    >>> import satcausal as sc
    >>> cohort = sc.simulate_progression("and_single", events=4, samples=200, seed=1)
    >>> cohort.data.shape
    (200, 4)
    """
    import pandas as pd

    rng = generator(seed)
    model = random_progression(topology, events, theta=theta, epsilon=epsilon, seed=rng)
    data = pd.DataFrame(model.sample(samples, noise, rng).astype(int), columns=model.names)
    return Cohort(data, model.graph, model)
