"""No-goods for a SAT solver: the edges, and pairs of edges, that the search's bounds rule out directly."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from satcausal.budget import Budget, StopFlag
from satcausal.engines.facts.domains import VALUES, Domains
from satcausal.engines.facts.space import Space
from satcausal.engines.facts.tree import OpenNodes, explore
from satcausal.knowledge.statements import Formula
from satcausal.problem import tie


class PairValue(NamedTuple):
    """One pair with one value."""

    a: int
    b: int
    value: int


class Hardening(NamedTuple):
    """Restrictions that keep some optimal graph: it avoids every no-good and, if so marked, is ancestral."""

    nogoods: list[tuple[PairValue, ...]]
    ancestral: bool


def harden(space: Space, formula: Formula, cutoff: float, budget: Budget) -> Hardening:
    """Try each value of each pair, and record what the bounds then rule out.

    Graphs that tie with the cutoff stay, so that the proof of an optimum is left to the solver.
    """
    structure, (gate,) = space.structure([formula])
    structure.circuit.goal[gate] = min(cutoff + tie(cutoff), space.facts.infeasible)
    pairs, root = space.facts.pairs.tolist(), space.root.copy()
    implied: dict[PairValue, Domains] = {}

    def settings(domains: Domains) -> Iterator[tuple[int, PairValue]]:
        for pair, value in np.argwhere(domains[:, None] >> np.arange(VALUES) & 1).tolist():
            yield pair, PairValue(pairs[pair][0], pairs[pair][1], value)

    def narrowed(domains: Domains, stop: StopFlag) -> Domains:
        """The domains just before the search would branch. They are all empty if no graph is left."""
        nodes = OpenNodes.of(domains)
        while nodes.height == 1 and not stop[0]:
            with space.workspace() as workspace:
                if explore(space.facts, structure, workspace, nodes, nodes.work + 1, stop) < math.inf:
                    return nodes.last_found
        return np.bitwise_or.reduce(nodes.domains[: nodes.height])

    def work(stop: StopFlag) -> None:
        changed = True
        while changed and not stop[0]:
            changed = False
            for pair, setting in settings(root):
                if stop[0]:
                    return
                trial = root.copy()
                trial[pair] = 1 << setting.value
                implied[setting] = narrowed(trial, stop)
                if not implied[setting].any():
                    root[pair], changed = root[pair] & ~trial[pair], True

    budget.run(work)
    nogoods: list[tuple[PairValue, ...]] = [(setting,) for _, setting in settings(space.root & ~root)]
    for pair, setting in settings(root):
        excluded = settings(root & ~implied.get(setting, root))
        nogoods += [(setting, other) for other_pair, other in excluded if other_pair != pair]
    return Hardening(nogoods, space.ancestral)
