"""A progression model's probabilities: a distribution over genotypes, with the common causes summed out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logsumexp

from satcausal.arrays import Floats
from satcausal.graphs.bitsets import causal_order
from satcausal.graphs.graph import Matrix
from satcausal.progression.assessment.logistic import fitted_weights
from satcausal.progression.learning.learner import Fit
from satcausal.progression.model.gates import GATES_OF_SCORE, fitted_gate, is_open

# Prior standard deviations, in log odds.
LINK_SD = 2.0  # of an arc, a gate or an exclusion: wide enough for a tenfold change in the odds
# This is for all of an event's other links together. They are too weak to draw, but real cohorts have many.
WEAK_LINKS_SD = 1.0


def smoothed(values: Matrix) -> Floats:
    """Each column's frequency, with Jeffreys' pseudocount of a half so that none is 0 or 1."""
    return (values.sum(axis=0) + 0.5) / (len(values) + 1)


class GenotypeModel(ABC):
    """A mixture over groups of samples. In each, an event depends only on events before it in `order`."""

    shares: Floats  # of the groups

    def __init__(self, fit: Fit, arcs: Matrix) -> None:
        self.learner, self.values, self.cells, self.arcs = fit.learner, fit.rows.values, fit.rows.cells, arcs
        self.order = causal_order(arcs)

    @abstractmethod
    def _log_odds(self, event: int, values: Matrix) -> Floats:
        """The event's log odds, as samples by groups. `values` has the patterns' columns too."""

    @abstractmethod
    def _drawn(self, event: int, values: Matrix, group: NDArray[np.int64]) -> Floats:
        """The probability of the event in a simulated sample of each of these groups."""

    def _groups(self, samples: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
        """The group in which each of these samples is simulated."""
        return self.cells[samples]

    def log_chances(self, genotypes: Matrix) -> Floats:
        """The log-probability of each value given the earlier events. Each row sums to its genotype's."""
        values, chances = self.learner.with_patterns(genotypes), np.zeros(genotypes.shape)
        belief = np.tile(np.log(self.shares), (len(values), 1))  # the log posterior of each group so far
        for event in self.order:
            if event < genotypes.shape[1]:
                belief += log_expit(self._log_odds(event, values) * np.where(values[:, [event]], 1, -1))
                chances[:, event] = logsumexp(belief, axis=1)
                belief -= chances[:, [event]]
        return chances

    def sample(self, samples: NDArray[np.int64], rng: np.random.Generator) -> Matrix:
        """Simulate new events for these samples of the cohort."""
        learner, group = self.learner, self._groups(samples, rng)
        drawn = np.zeros((len(samples), len(learner.variables)), dtype=bool)
        for node in self.order:
            if pattern := learner.patterns.get(learner.variables[node]):
                drawn[:, node] = pattern.column(drawn, learner.variables)
            else:
                drawn[:, node] = rng.random(len(drawn)) < self._drawn(node, drawn, group)
        return drawn[:, : len(learner.events)]


class TableModel(GenotypeModel):
    """The model of every score but "auto": frequencies given the parents, or their gate, and covariates."""

    def __init__(self, fit: Fit, arcs: Matrix) -> None:
        super().__init__(fit, arcs)
        self.shares = np.bincount(self.cells) / len(self.cells)
        self.gates: Sequence[str] = GATES_OF_SCORE.get(fit.learner.score, ())

    def _frequencies(self, event: int, values: Matrix, pseudocount: int) -> Floats:
        """The event's probability as samples by groups, shrunk to its overall frequency by a pseudocount."""
        causes, effect = self.values[:, self.arcs[:, event]], self.values[:, event]
        states = np.vstack([causes, values[:, self.arcs[:, event]]])
        if self.gates and causes.shape[1]:
            gate = fitted_gate(causes, effect, self.gates).gate
            states = is_open(gate, states.sum(axis=1, keepdims=True), causes.shape[1])
        keys = np.zeros(len(states), dtype=np.int64)
        for column in states.T:
            keys = np.unique(2 * keys + column, return_inverse=True)[1]
        seen, ones = np.zeros((2, keys.max() + 1, len(self.shares)))
        np.add.at(seen, (keys[: len(effect)], self.cells), 1)
        np.add.at(ones, (keys[: len(effect)], self.cells), effect)
        overall = smoothed(effect) if pseudocount else effect.mean()
        table = np.where(
            seen > 0, (ones + pseudocount * overall) / np.maximum(seen + pseudocount, 1), overall
        )
        return table[keys[len(effect) :]]

    def _log_odds(self, event: int, values: Matrix) -> Floats:
        chances = self._frequencies(event, values, pseudocount=1)
        return np.log(chances / (1 - chances))

    def _drawn(self, event: int, values: Matrix, group: NDArray[np.int64]) -> Floats:
        return self._frequencies(event, values, pseudocount=0)[np.arange(len(values)), group]


class LogisticModel(GenotypeModel):
    """The model of "auto": logistic regressions on parents, gates, exclusions, covariates and burden."""

    def __init__(self, fit: Fit, arcs: Matrix) -> None:
        super().__init__(fit, arcs)
        events = len(fit.learner.events)
        self.gates = {
            event: fitted_gate(self.values[:, arcs[:, event]], self.values[:, event], ("and", "or")).gate
            for event in np.flatnonzero(arcs[:, :events].sum(axis=0) > 1).tolist()
        }
        place = np.argsort(self.order)[:events]
        earlier = place[:, None] < place
        spreads = np.zeros((len(arcs) + len(self.gates), events))
        spreads[:events] = earlier * np.where(fit.exclusive, LINK_SD, WEAK_LINKS_SD / np.sqrt(events))
        spreads[: len(arcs)][arcs[:, :events]] = LINK_SD
        spreads[len(arcs) + np.arange(len(self.gates)), list(self.gates)] = LINK_SD
        order = fit.rows.order  # so that rounding does not depend on how the samples were listed
        rows = fit.rows.take(order)
        self.weights = fitted_weights(
            self._inputs(rows.values), rows.values[:, :events], spreads, rows.covariates, fit.with_burden
        )
        self.cell_effects = self.weights.by_covariates(rows.covariates[np.unique(rows.cells, True)[1]])
        self.shares = np.outer(np.bincount(self.cells) / len(order), self.weights.burden_shares).ravel()

    def _inputs(self, values: Matrix) -> Floats:
        parents = (values[:, self.arcs[:, event]] for event in self.gates)
        gates = [
            is_open(gate, own.sum(axis=1), own.shape[1])
            for gate, own in zip(self.gates.values(), parents, strict=True)
        ]
        return np.column_stack([values, *gates]).astype(float)

    def _log_odds(self, event: int, values: Matrix) -> Floats:
        weights = self.weights
        by_group = self.cell_effects[:, [event]] + weights.by_burden[:, event]
        return self._inputs(values) @ weights.inputs[:, [event]] + by_group.ravel()

    def _drawn(self, event: int, values: Matrix, group: NDArray[np.int64]) -> Floats:
        return expit(self._log_odds(event, values)[np.arange(len(values)), group])

    def _groups(self, samples: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
        """A sample's burden is drawn given its own events, so that it agrees with its other mutations."""
        weights, values, cells = self.weights, self.values[samples], self.cells[samples]
        without_burden = self._inputs(values) @ weights.inputs + self.cell_effects[cells]
        log_odds = without_burden[:, None] + weights.by_burden
        signs = np.where(values[:, None, : log_odds.shape[2]], 1, -1)
        fits = log_expit(log_odds * signs).sum(axis=2) + np.log(weights.burden_shares)
        return cells * fits.shape[1] + np.argmax(fits + rng.gumbel(size=fits.shape), axis=1)


def fitted_model(fit: Fit, arcs: Matrix) -> GenotypeModel:
    return (LogisticModel if fit.learner.score == "auto" else TableModel)(fit, arcs)
