"""Additive noise with any smooth function of the parents (Peters, Mooij, Janzing and Schölkopf 2014)."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.evidence.gaussian import SINGULAR
from satcausal.evidence.identifiable.mechanisms import Rows, single
from satcausal.evidence.identifiable.offers import Additive, NonGaussian
from satcausal.evidence.independence.features import kernel_features
from satcausal.evidence.independence.regression import FOLDS, residuals
from satcausal.evidence.scores.local import Batch, Scores
from satcausal.evidence.terms.offer import Offer

MOST_MULTIPLIED = 30  # with more variables, products are too many to list, and only the process fits them
# The Gaussian process has up to this many kernel features, each with enough rows. More cost time.
RANK, ROWS_PER_FEATURE = 100, 4
# In standard deviations, times the root of the number of parents, as distances grow. A narrower kernel would
# follow finer detail, and need more rows.
BANDWIDTH = 1.2
SIGNAL_TO_NOISE = np.logspace(-2, 6, 33)  # variance ratios tried, four a decade, from no signal to no noise
# Rough effort in nanoseconds (see `LocalScore.work`), fixed and per row, of one fit of each kind.
PROCESS_WORK, PROCESS_WORK_PER_ROW = 3e6, 4e3
REGRESSOR_WORK, REGRESSOR_WORK_PER_ROW = 2e6, 5e3


class _Process:
    """A Gaussian process on some parents, fitted to the residuals of their linear fit to several children."""

    def __init__(self, predictors: Floats, responses: Floats) -> None:
        rows, count = predictors.shape
        rank = min(RANK, max(rows // ROWS_PER_FEATURE, 1))
        features = kernel_features(predictors, BANDWIDTH * math.sqrt(count), rank)
        line = np.linalg.qr(predictors)[0]
        self.features = features - line @ (line.T @ features)
        self.left = responses - line @ (line.T @ responses)
        eigenvalues, self.axes = np.linalg.eigh(self.features.T @ self.features)
        self.along = self.axes.T @ (self.features.T @ self.left)
        signal = np.outer(SIGNAL_TO_NOISE, eigenvalues.clip(min=0))
        self.shrinkage = SIGNAL_TO_NOISE[:, None] / (1 + signal)
        explained = self.shrinkage @ self.along**2 / np.maximum((self.left**2).sum(axis=0), SINGULAR)
        # [ratio, child]: the log marginal likelihood, less that with no process
        self.evidence = -rows / 2 * np.log(np.maximum(1 - explained, SINGULAR))
        self.evidence -= np.log1p(signal).sum(axis=1, keepdims=True) / 2

    def residuals(self) -> Floats:
        shrinkage = self.shrinkage[self.evidence.argmax(axis=0)].T
        return self.left - self.features @ (self.axes @ (shrinkage * self.along))


class Smooth(Additive):
    """Takes the better of two fits: additive curves with pairwise products, and a Gaussian process."""

    def offers(self) -> list[Offer]:
        lines, curves = super().offers()
        variables = range(len(lines.shaped) if len(lines.shaped) <= MOST_MULTIPLIED else 0)
        products = {
            (child, a, b): float(curves.curves[child, [a, b]].mean()) - 1  # tried after the curves
            for child in variables
            for a, b in combinations(variables, 2)
            if child not in (a, b)
        }
        return [lines, curves._replace(products=products)]

    def _process(self, parents: Sequence[int], children: NDArray[np.int64]) -> tuple[Scores, Floats]:
        """Each child's gain and residuals under a Gaussian process. A fit that gains nothing is ruled out."""
        process = _Process(self.points[:, sorted(parents)], self.points[:, children])
        gains, noise = process.evidence.max(axis=0) - self.penalty * len(parents), process.residuals()
        for at, child in enumerate(children.tolist()):
            gains[at] += self.noise_gain(child, noise[:, at]) if gains[at] > 0 else -np.inf
        return gains, noise

    def gains(self, batch: Batch) -> Scores:
        gains = super().gains(batch)
        for row, parents, wanted in zip(gains, batch.sets.tolist(), batch.wanted, strict=True):
            if parents and wanted.any() and not batch.stop[0]:
                row[wanted] = np.maximum(row[wanted], self._process(parents, batch.children[wanted])[0])
        return gains

    def work(self, parents: int) -> float:
        shared_by = max(self.points.shape[1] - parents, 1)
        return super().work(parents) + (PROCESS_WORK + PROCESS_WORK_PER_ROW * self.rows) / shared_by

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        if parents:
            gain, noise = self._process(parents, np.array([child]))
            if gain[0] > super().gains(single(child, parents))[0, 0]:
                return noise[:, 0]
        return super().residuals(child, parents)


class Regressed(NonGaussian):
    """Adds a fit by the user's regressor, scored by cross-validation.

    Each family is fitted once, so that a regressor with no fixed seed still gives one score.
    """

    def __init__(self, table: Table, rows: Rows, regressor: Any) -> None:
        super().__init__(table, rows)
        self.regressor = regressor
        self._gains: dict[tuple[int, ...], float] = {}
        self._names = table.names

    def _held_out(self, child: int, parents: Sequence[int]) -> Floats:
        by_name = sorted(parents, key=self._names.__getitem__)
        return residuals(self.points[:, child], self.points[:, by_name], self.regressor)

    def _gain(self, child: int, parents: Sequence[int]) -> float:
        key = (child, *sorted(parents))
        if parents and key not in self._gains:
            by_line = self.moments.unexplained([list(parents)])[0, child]
            noise = self._held_out(child, parents)
            ratio = self.log_likelihood_ratio(float(np.mean(noise**2)), by_line)
            gain = float(ratio) - self.penalty * len(parents)
            self._gains[key] = gain + self.noise_gain(child, noise) if gain > 0 else -math.inf
        return self._gains.get(key, -math.inf)

    def gains(self, batch: Batch) -> Scores:
        gains = super().gains(batch)
        for index, column in np.argwhere(batch.wanted):
            if batch.stop[0]:
                break
            gain = self._gain(int(batch.children[column]), batch.sets[index].tolist())
            gains[index, column] = max(gains[index, column], gain)
        return gains

    def work(self, parents: int) -> float:
        return FOLDS * (REGRESSOR_WORK + REGRESSOR_WORK_PER_ROW * self.rows)

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        if self._gain(child, parents) > super().gains(single(child, parents))[0, 0]:
            return self._held_out(child, parents)
        return super().residuals(child, parents)
