"""The textbook scores that users choose by name, such as BIC and BDeu."""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.counting import Counts
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.scores.continuous import Bge, Gaussian
from satcausal.evidence.scores.discrete import K2, Bdeu, Fnml, Likelihood
from satcausal.evidence.scores.experiments import with_intervention_nodes
from satcausal.evidence.scores.local import LocalScore
from satcausal.evidence.scores.logistic import Logistic
from satcausal.evidence.scores.mechanisms import Scoring, score_mechanisms
from satcausal.evidence.scores.mixed import ConditionalGaussian
from satcausal.evidence.scores.prior_network import Bde, NetworkPrior
from satcausal.graphs.network import DiscreteNetwork

TITLES = {
    "bic": "BIC",
    "aic": "AIC",
    "loglik": "log-likelihood",
    "bdeu": "BDeu",
    "bde": "BDe",
    "k2": "K2",
    "fnml": "fNML",
    "bge": "BGe",
}
LIKELIHOODS = ("bic", "aic", "loglik")
BAYESIAN = ("bdeu", "bde", "bge")
WIDEST_RANGE = 1e100  # sums of squares must neither overflow nor vanish


class NamedScore:
    """Makes the local scores of one named score."""

    def __init__(
        self, table: Table, name: str, ess: float, network: DiscreteNetwork | None, penalty: float
    ) -> None:
        self.table, self.name, self.ess, self.multiple = with_intervention_nodes(table), name, ess, penalty
        positions = np.arange(len(self.table.names))
        self.nodes = positions >= len(table.names)  # the intervention nodes
        self.constant = np.isin(positions, list(table.constant))
        self.continuous = np.array([levels is None for levels in self.table.levels])
        self.categorical = ~self.continuous & ~self.constant
        self.continuous &= ~self.constant
        self.mixed = bool(self.continuous.any() and self.categorical.any()) and name in LIKELIHOODS
        self.penalty = {"bic": penalty * math.log(table.rows) / 2, "aic": 1.0}.get(name, 0.0)
        self._refuse_wrong_types()
        self._refuse_extreme_units()
        self.prior = None if network is None else NetworkPrior(network, self.table)

    def _named(self, chosen: NDArray[np.bool_]) -> str:
        return listed(self.table.names[at] for at in np.flatnonzero(chosen))

    def _refuse_wrong_types(self) -> None:
        need, wrong = "categorical", self.continuous
        if self.name == "bge":
            need, wrong = "continuous", self.categorical & ~self.nodes
        if self.name not in LIKELIHOODS and wrong.any():
            raise InputError(
                f"The score {self.name!r} needs {need} columns, unlike {self._named(wrong)}. "
                "Use score='bic', or set the column types with the types option."
            )

    def _refuse_extreme_units(self) -> None:
        if self.table.values is None or not self.continuous.any():
            return
        ranges = np.ptp(self.table.values, axis=0)
        extreme = self.continuous & ((ranges > WIDEST_RANGE) | (ranges < 1 / WIDEST_RANGE))
        if extreme.any():
            raise InputError(
                f"The values of {self._named(extreme)} are too large or too small to score. "
                "Rescale them, or take logarithms."
            )

    def _on_rows(self, continuous: bool, rows: NDArray[np.intp] | None) -> LocalScore:
        """The score of a continuous or a categorical child on these rows."""
        if continuous and not self.mixed:
            moments = Correlations.of(self.table, rows)
            return Bge(moments, self.ess) if self.name == "bge" else Gaussian(moments, self.penalty)
        counts = Counts.of(self.table, rows)
        if self.mixed:
            assert self.table.values is not None
            values = self.table.values if rows is None else self.table.values[rows]
            kind = ConditionalGaussian if continuous else Logistic
            return kind(values, counts, self.continuous, self.nodes, self.penalty)
        if self.name in LIKELIHOODS:
            return Likelihood(counts, self.nodes, self.penalty)
        if self.name in BAYESIAN:
            return Bde(counts, self.prior, self.ess) if self.prior else Bdeu(counts, self.nodes, self.ess)
        return {"k2": K2, "fnml": Fnml}[self.name](counts, self.nodes)

    def scoring(self) -> Scoring:
        measured = int(np.count_nonzero(~self.nodes))
        scoring = score_mechanisms(self.table, measured, self._on_rows, [*self.table.notes, *self._notes()])
        return scoring._replace(breaks_ties=self.breaks_ties)

    @property
    def logistic(self) -> bool:
        return self.mixed and bool((self.categorical & ~self.nodes).any())

    @property
    def breaks_ties(self) -> bool:
        return self.logistic or self.name in ("k2", "fnml")

    def _notes(self) -> list[str]:
        title = TITLES["bdeu" if self.name == "bde" and not self.prior else self.name]
        if self.name in BAYESIAN:
            title += f" with an equivalent sample size of {self.ess:g}"
        elif self.continuous.any():
            title = f"{'conditional-' if self.mixed else ''}Gaussian {title}"
        if self.multiple != 1:
            title += f" with {self.multiple:g} times its penalty"
        if self.logistic:
            title += ", with logistic regressions for categorical columns"
        notes = [f"Score: {title}."]
        if self.breaks_ties:
            notes.append(
                "Equivalent DAGs score differently under it, which is no evidence of direction. "
                "Arrows and verdicts are given only where the whole class agrees."
            )
        fewest = min([self.table.rows, *(len(each.rows) for each in self.table.environments if each.changed)])
        if self.name in LIKELIHOODS and fewest <= self.continuous.sum() + 1:
            notes.append(
                f"A mechanism fitted on {fewest} rows limits continuous parents to {max(fewest - 2, 0)}, "
                "and that many fit by chance. Set max_parents or use score='bge'."
            )
        return notes
