"""Sampled graphs as JSON, for results whose stored evidence is too incomplete to sample from again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from satcausal.engines.mixing import Mixing
from satcausal.engines.sampling import Sample
from satcausal.graphs.graph import Graph
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.reasoning.answer import json_number
from satcausal.storage.problems import positions

MOST_GRAPHS = 500  # from each of eight chains, so that thinning adds a standard error of at most 0.008
MOST_EDGES = 500_000  # in all the graphs of a chain. It bounds the time and file size for large graphs.


def _edges(graph: Graph) -> np.ndarray:
    return np.flatnonzero([graph.directed, graph.bidirected])


def sample_content(sample: Sample, best: Graph) -> dict[str, Any]:
    """Store each graph as the edges in which it differs from `best`, numbered as in `WeightedGraphs`."""
    shared, chains = _edges(best), []
    for chain in sample.chains:
        kept = chain.distinct().thinned(min(MOST_GRAPHS, MOST_EDGES // max(len(shared), 1) + 1))
        changes = [
            np.setxor1d(kept.edges_of(at), shared, assume_unique=True).tolist() for at in range(len(kept))
        ]
        chains.append({"weights": [float(f"{weight:.4g}") for weight in kept.weights], "changes": changes})
    mixing = sample.mixing and list(map(json_number, sample.mixing))
    return {"converged": sample.converged, "mixing": mixing, "chains": chains}


def sample_from(content: Mapping[str, Any], best: Graph) -> Sample:
    """Call this within `json_content`."""
    size, shared, chains = len(best.nodes), _edges(best), []
    for chain in content["chains"]:
        edges = [np.setxor1d(positions(changes, 2 * size**2), shared) for changes in chain["changes"]]
        graphs = WeightedGraphs.from_edges(best.nodes, edges, chain["weights"])
        if not edges or graphs.weights.shape != (len(edges),) or not (graphs.weights > 0).all():
            raise ValueError("the sampled graphs lack their weights")
        if not np.isfinite(graphs.weights).all() or (graphs.edges % size**2 % (size + 1) == 0).any():
            raise ValueError("a sampled graph is malformed")
        chains.append(graphs.normalised())
    if len(chains) < 2:
        raise ValueError("the sample has too few chains")
    mixing = Mixing(*map(float, content["mixing"])) if content.get("mixing") else None
    return Sample(chains, content["converged"] is True, mixing)
