"""The default score's linear part for mixed or incomplete tables: main effects, with a cost for each link.

A family's score has the form f(family) - f(parents), so equivalent DAGs tie.
"""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.evidence.counting import Sets
from satcausal.evidence.gaussian import BOUND_ROUNDING, SINGULAR, Correlations, features_of
from satcausal.evidence.reading.sample import Sample
from satcausal.evidence.scores.continuous import Gaussian
from satcausal.evidence.scores.forms import Form, RegressionFit
from satcausal.evidence.scores.local import WORK_PER_EDGE, Batch, LocalScore, Scores

# Rough effort in nanoseconds (see `LocalScore.work`): of any family, and of each parent of a block.
WORK_PER_FAMILY, WORK_PER_BLOCK_PARENT = 25.0, 20


def main_effects(sample: Sample, penalty: float) -> LocalScore:
    """The linear score of a sample. If it `is_plain`, that is `Gaussian`, for which searches are faster."""
    if sample.is_plain:
        return Gaussian(sample.moments, penalty * sample.moments.rows / 2 * sample.least_fit.item())
    link_costs = penalty * sample.typical_rows / 2 * sample.least_fit
    np.fill_diagonal(link_costs, link_costs.max())
    return MainEffects(sample, sample.typical_rows, link_costs)


class MainEffects(LocalScore):
    """The degenerate Gaussian score (Andrews, Ramsey and Cooper 2019).

    A categorical variable's indicators form one block, both as a parent and as a child.
    """

    def __init__(self, sample: Sample, effective_rows: float, link_costs: Scores) -> None:
        self.sample, self.first = sample, sample.first
        self.moments = Correlations(sample.moments.matrix, effective_rows)
        self.link_costs = link_costs

    def scores(self, batch: Batch) -> Scores:
        features, sizes = features_of(batch.sets, self.first), self.sample.sizes[batch.children]
        scores = np.log(self.moments.unexplained(features).take(self.first[batch.children], axis=1))
        if len(blocks := np.flatnonzero(sizes > 1)):
            scores[:, blocks] = self._of_blocks(batch.sets, batch.children[blocks])
        scores *= -self.moments.rows / 2
        link_costs = self.link_costs[:, batch.children]
        for parents in batch.sets.T:
            scores -= link_costs[parents]
        if batch.sets.size:  # more features than rows would fit any data exactly
            scores[(features >= 0).sum(axis=1)[:, None] + sizes >= self.sample.moments.rows] = -np.inf
        return scores

    def _of_blocks(self, sets: Sets, children: NDArray[np.int64]) -> Scores:
        """`[set, child]`: the log of Wilks's Λ, which is 1 - R² for several responses."""
        logs = self.moments.log_determinants
        families = np.column_stack([sets.repeat(len(children), axis=0), np.tile(children, len(sets))])
        joint = logs(features_of(families, self.first)).reshape(len(sets), -1)
        apart = logs(features_of(sets, self.first))[:, None] + logs(
            features_of(children[:, None], self.first)
        )
        with np.errstate(invalid="ignore"):
            return np.fmax(joint - apart, math.log(SINGULAR) * self.sample.sizes[children])

    def form(self) -> Form | None:
        fit = RegressionFit.likelihood(self.moments, self.first, self.sample.moments.rows)
        blocks = features_of(np.arange(len(self.sample.sizes))[:, None], self.first)
        alone = fit.weights * self.moments.log_determinants(blocks)  # what the fit of no parents takes away
        return Form((fit,), alone, self.link_costs)

    def work(self, parents: int) -> float:
        block_share = float((self.sample.sizes > 1).mean())
        return WORK_PER_FAMILY + WORK_PER_EDGE * parents + WORK_PER_BLOCK_PARENT * parents * block_share

    def load(self, sets: Sets) -> Scores:
        return np.full(len(sets), float(sets.shape[1]))

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        if not self.moments.is_well_conditioned:
            return super().ceiling(children, parents)
        fits = np.array([self._best_fit(child) for child in children.tolist()])
        return fits, self.link_costs[:, children].min(axis=0)

    def _best_fit(self, child: int) -> float:
        """An upper bound on the child's fit: its fit with all the other variables as parents."""
        own = slice(*self.first[child : child + 2])
        product = self.moments.precision[own, own] @ self.moments.matrix[own, own]
        return float(self.moments.rows / 2 * (np.linalg.slogdet(product)[1] + BOUND_ROUNDING))

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        """The likelihood of a complete graph, with no cost."""
        if not self.moments.is_well_conditioned:
            return math.inf
        apart = self.moments.log_determinants(features_of(children[:, None], self.first)).sum()
        joint = np.linalg.slogdet(self.moments.matrix)[1] - BOUND_ROUNDING
        return float(self.moments.rows / 2 * (apart - joint))
