"""Spread each sampled DAG's weight over its equivalence class, for a score with `Evidence.uses_shape`.

The chains move as they would otherwise. Only the graphs that they report are redrawn, exactly and
independently each time. So the convergence checks apply to the probabilities that the user sees.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import StopFlag
from satcausal.engines.sampling import Chain, Sampler
from satcausal.graphs.bitsets import members
from satcausal.graphs.weighted import WeightedGraphs
from satcausal.reasoning.equivalents import DirectionPrior, Equivalents

MOST_OPEN_EDGES = 3  # a class with no more has at most eight DAGs, and each gets its exact share
CLASSES_KEPT = 256  # in each chain's cache, since a chain often returns to a graph


class _SpreadChain:
    def __init__(self, chain: Chain, prior: DirectionPrior, seed: str) -> None:
        self._chain, self._prior, self._random = chain, prior, Random(seed)
        self._class_of = lru_cache(CLASSES_KEPT)(self._new_class)

    def _new_class(self, edges: tuple[int, ...]) -> Equivalents:
        dag = [0] * len(self._prior.names)
        for edge in edges:
            parent, child = divmod(edge, len(dag))
            dag[child] |= 1 << parent
        return Equivalents(self._prior, dag)

    def _spread(self, equivalents: Equivalents, times: int, stop: StopFlag) -> Iterator[tuple[list, float]]:
        """The members that replace a DAG which was visited `times` times, each with its share."""
        if sum(map(int.bit_count, equivalents.pattern.undirected)) <= 2 * MOST_OPEN_EDGES:
            yield from equivalents.listed()
            return
        left = times
        while left and not stop[0]:
            if (dag := equivalents.tried(self._random)) is not None:
                left -= 1
                yield dag, 1 / times

    def advance(self, stop: StopFlag) -> WeightedGraphs | None:
        if (met := self._chain.advance(stop)) is None:
            return None
        distinct, spread = met.normalised().distinct(), []
        for at, weight in enumerate(distinct.weights.tolist()):
            equivalents = self._class_of(tuple(distinct.edges_of(at).tolist()))
            dags = self._spread(equivalents, max(1, round(weight * len(met))), stop)
            spread += [(_edges(dag), weight * share) for dag, share in dags if weight * share]
        if stop[0]:
            return None
        self._random.shuffle(spread)  # thinning takes even steps, which could align with a class's order
        return WeightedGraphs.from_edges(met.nodes, *zip(*spread, strict=True))


def _edges(dag: Sequence[int]) -> NDArray[np.int64]:
    edges = [parent * len(dag) + child for child, parents in enumerate(dag) for parent in members(parents)]
    return np.array(sorted(edges), np.int64)


def spread_over_classes(sampler: Sampler, prior: DirectionPrior, seed: int) -> Sampler:
    def spread(chains: Sequence[Chain]) -> list[Chain]:
        return [_SpreadChain(chain, prior, f"{seed} {at}") for at, chain in enumerate(chains)]

    return sampler._replace(chains=spread(sampler.chains), rough_chains=spread(sampler.rough_chains))
