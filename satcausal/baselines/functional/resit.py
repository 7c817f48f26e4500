"""Regression with subsequent independence test (Peters, Mooij, Janzing and Schölkopf 2014, Algorithm 1)."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from satcausal.arrays import Floats
from satcausal.baselines.functional.ordered import OrderedRun
from satcausal.evidence.identifiable.nonlinear import Smooth
from satcausal.evidence.independence.hsic import Embedding, embed, hsic
from satcausal.evidence.independence.regression import Smoother, residuals
from satcausal.regression.scaling import normal_scores
from satcausal.results.result import Result

CACHED_PER_VARIABLE = 4  # phase 2 repeats recent regressions, and each cached one holds a column of residuals


class _Resit:
    """The two phases of RESIT, with cached regressions and the HSIC test of independence."""

    def __init__(self, run: OrderedRun, regressor: Any, alpha: float) -> None:
        self.run, self.regressor, self.log_alpha = run, regressor, math.log(alpha)
        self._ranks = normal_scores(run.points)
        self._noise = lru_cache(CACHED_PER_VARIABLE * len(run.names))(self._regress)

    def _regress(self, child: int, parents: tuple[int, ...]) -> Floats:
        response, predictors = self.run.points[:, child], self.run.points[:, parents]
        if parents and self.regressor is None:
            return Smoother(predictors, self._ranks[:, parents]).residuals(response)
        return residuals(response, predictors, self.regressor)

    def noise(self, child: int, parents: Sequence[int]) -> Floats:
        return self._noise(child, tuple(sorted(parents)))

    def _embedded(self, variables: Sequence[int]) -> Embedding:
        return embed(self.run.points[:, sorted(variables)])

    def sinks(self, eligible: list[int], remaining: list[int]) -> list[int]:
        """Phase 1: the sink is the variable whose residuals depend least on the others."""

        def independence(sink: int) -> tuple[float, float]:
            others = [at for at in remaining if at != sink]
            test = hsic(self.noise(sink, others), self._embedded(others))
            return (0.0, 0.0) if math.isnan(test.log_p) else (test.log_p, -test.statistic)

        return sorted(eligible, key=independence, reverse=True)

    def parents(self, child: int, candidates: list[int], kept: set[int]) -> list[int]:
        """Phase 2: drop each parent without which the residuals stay independent of the candidates."""
        if len(kept) == len(candidates):
            return candidates
        parents, earlier = candidates, self._embedded(candidates)
        for parent in (at for at in candidates if at not in kept):
            fewer = [at for at in parents if at != parent]
            if not hsic(self.noise(child, fewer), earlier).log_p <= self.log_alpha:
                parents = fewer
        return parents


def fit_resit(run: OrderedRun, regressor: Any, alpha: float) -> Result:
    """Find a causal order from its last variable back, then prune each variable's predecessors."""
    search = _Resit(run, regressor, alpha)
    order = run.order(search.sinks, lambda sink, others: search.parents(sink, others, set()), last=True)
    directed = run.connect(order, search.parents)
    families = [(child, np.flatnonzero(edges).tolist()) for child, edges in enumerate(directed.T)]
    noise = np.column_stack([search.noise(*family) for family in families])
    return run.checked(directed, order, noise, Smooth)
