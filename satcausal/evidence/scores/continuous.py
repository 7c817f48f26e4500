"""Scores of continuous columns with linear mechanisms and Gaussian noise."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from satcausal.evidence.counting import Sets
from satcausal.evidence.gaussian import BOUND_ROUNDING, Correlations
from satcausal.evidence.scores.forms import Form, RegressionFit
from satcausal.evidence.scores.local import Batch, LocalScore, Scores

LOG_2_PI_E = math.log(2 * math.pi * math.e)
GAUSSIAN_WORK, BGE_WORK = 20.0, 25.0  # nanoseconds per family; see `LocalScore.work`


class Gaussian(LocalScore):
    """The maximised log-likelihood less `penalty` for each coefficient, the intercept and the variance."""

    def __init__(self, moments: Correlations, penalty: float) -> None:
        self.moments, self.penalty = moments, penalty
        log_variances = np.log(np.where(moments.variances > 0, moments.variances, 1.0))
        self.alone = -moments.rows / 2 * (LOG_2_PI_E + log_variances) - 2 * penalty  # with no parents
        self.most_parents = max(0, moments.rows - 2)  # more would fit any data exactly

    def scores(self, batch: Batch) -> Scores:
        parents = batch.sets.shape[1]
        if parents > self.most_parents:
            return np.full(batch.wanted.shape, -np.inf)
        scores = np.log(self.moments.unexplained(batch.sets).take(batch.children, axis=1))
        scores *= -self.moments.rows / 2
        scores += self.alone[batch.children] - self.penalty * parents
        return scores

    def form(self) -> Form | None:
        fit = RegressionFit.likelihood(self.moments, np.arange(len(self.alone) + 1), self.moments.rows)
        return Form((fit,), self.alone, np.full((1, 1), float(self.penalty)))

    def work(self, parents: int) -> float:
        return GAUSSIAN_WORK

    def load(self, sets: Sets) -> Scores:
        return np.full(len(sets), float(sets.shape[1]))

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        """No parent set fits better than all other variables do, and each parent costs `penalty`."""
        if not self.moments.is_well_conditioned:
            return super().ceiling(children, parents)
        best_gain = self.moments.rows / 2 * (np.log(self.moments.precision.diagonal()) + BOUND_ROUNDING)
        return (self.alone + best_gain)[children], np.full(len(children), self.penalty)

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        """The likelihood of a complete graph, with the penalty of the empty one."""
        if not self.moments.is_well_conditioned:
            return math.inf
        log_determinant = np.linalg.slogdet(self.moments.matrix)[1] - BOUND_ROUNDING
        return float(self.alone[children].sum() - self.moments.rows / 2 * log_determinant)


class Bge(LocalScore):
    """Geiger and Heckerman's marginal likelihood, as corrected by Kuipers, Moffa and Heckerman (2014).

    The prior mean is the sample mean, with weight `ess`. The Wishart prior has two more degrees of freedom
    than there are variables, and a multiple of the identity as its scale, so the units of the columns matter.
    """

    def __init__(self, moments: Correlations, ess: float) -> None:
        self.rows, self.ess, self.scale = moments.rows, ess, ess / (ess + 1)
        self.moments = moments
        spread = np.sqrt(moments.variances * moments.rows)
        posterior = moments.matrix * spread * spread[:, None] + self.scale * np.eye(len(spread))
        self.posterior = Correlations(posterior, moments.rows)

    def _constant(self, freedom: NDArray[np.int64] | int) -> Scores:
        """The part that depends only on the degrees of freedom, which are three more than the parents."""
        return (
            math.log(self.ess / (self.rows + self.ess)) / 2
            - self.rows / 2 * math.log(math.pi)
            + gammaln((self.rows + freedom) / 2)
            - gammaln(freedom / 2)
            + (freedom - 1.5) * math.log(self.scale)
        )

    def form(self) -> Form | None:
        log_variances = np.log(self.posterior.variances)
        first, weights = np.arange(len(log_variances) + 1), np.full(len(log_variances), (self.rows + 3) / 2)
        fit = RegressionFit(self.posterior, first, weights, self._constant(first + 2), growth=0.5)
        return Form((fit,), -weights * log_variances, (log_variances + log_variances[:, None]) / 2)

    def scores(self, batch: Batch) -> Scores:
        rows, freedom = self.rows, batch.sets.shape[1] + 3
        constant = self._constant(freedom)
        log_variances = np.log(self.posterior.variances)
        of_parents = self.posterior.log_determinants(batch.sets) + log_variances[batch.sets].sum(axis=1)
        scores = np.log(self.posterior.unexplained(batch.sets).take(batch.children, axis=1))
        scores += log_variances[batch.children]
        scores *= -(rows + freedom) / 2
        scores += (constant - np.where(np.isfinite(of_parents), of_parents, np.inf) / 2)[:, None]
        return scores

    def work(self, parents: int) -> float:
        return BGE_WORK
