"""The BIC of linear Gaussian mechanisms that share one noise variance (Peters and Bühlmann 2014).

At a fixed precision t, the inverse of that variance, minus the BIC is `t * RSS / 2 + penalty * edges`, which
is a sum over families, plus `normaliser(t)`. A graph's own score takes its best t.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.base import Equivalence, Evidence, Reasons
from satcausal.evidence.families import Families, FamilySource
from satcausal.evidence.gaussian import BOUND_ROUNDING, SINGULAR, Correlations
from satcausal.evidence.identifiable.mechanisms import Rows, family_scores
from satcausal.evidence.listed import selected
from satcausal.evidence.scores.continuous import GAUSSIAN_WORK
from satcausal.evidence.scores.forms import Form, RegressionFit
from satcausal.evidence.scores.local import Batch, LocalScore, Scores
from satcausal.evidence.scores.source import TableScores
from satcausal.graphs.graph import Graph, Matrix

KEPT_LISTS = 4  # lists of families are large, so only the most recently used are cached


class SquaredError(LocalScore):
    """Minus `precision * RSS / 2`, less the penalty for each parent."""

    def __init__(self, table: Table, penalty: float, rows: Rows) -> None:
        self.moments, self.penalty = Correlations.of(table, rows), penalty
        self.precision = 1.0
        self.most = self.moments.variances * self.moments.rows  # each variable's RSS with no parents
        self.least = self.most * SINGULAR  # and a lower bound on its RSS with any parents
        if self.moments.is_well_conditioned:
            self.least = self.most / self.moments.precision.diagonal() * (1 - BOUND_ROUNDING)

    def squares(self, child: int, parents: Sequence[int]) -> float:
        """The family's residual sum of squares (RSS)."""
        return float(self.most[child] * self.moments.unexplained([list(parents)])[0, child])

    def scores(self, batch: Batch) -> Scores:
        parents = batch.sets.shape[1]
        if parents > self.moments.rows - 2:  # these would fit any data exactly
            return np.full(batch.wanted.shape, -np.inf)
        scores = self.moments.unexplained(batch.sets).take(batch.children, axis=1)
        scores *= -self.precision / 2 * self.most[batch.children]
        return scores - self.penalty * parents

    def form(self) -> Form | None:
        fit = RegressionFit.likelihood(self.moments, np.arange(len(self.most) + 1), self.moments.rows)
        fit = fit._replace(weights=self.precision / 2 * self.most, squares=True)
        return Form((fit,), link_costs=np.full((1, 1), self.penalty))

    def work(self, parents: int) -> float:
        return GAUSSIAN_WORK

    def load(self, sets: NDArray) -> Scores:
        return np.full(len(sets), float(sets.shape[1]))

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        return -self.precision / 2 * self.least[children], np.full(len(children), self.penalty)


class EqualVariance(Evidence):
    """The equal-variance score. `cost` is minus the BIC; `score` and `families` use the `highest` precision.

    Every DAG's best precision lies from `lowest` to `highest`. A family that a subset beats at the highest is
    beaten at every lower one, so one list serves all. `cells` counts the data values that are fitted.
    """

    kind: ClassVar[str] = "equal_variance"
    maximised: ClassVar[bool] = True
    in_nats = True
    threshold = FamilySource.threshold

    def __init__(self, table: Table, max_parents: int | None) -> None:
        self.penalty = math.log(table.rows) / 2
        title = "Gaussian BIC with one noise variance for all variables, so the columns' units matter"
        self.table_scores = family_scores(
            table, partial(SquaredError, table, self.penalty), max_parents, title
        )
        self.variables, self.targets = table.names, self.table_scores.targets
        self.isolated = self.table_scores.isolated
        self.fits = {
            child: local
            for child, local in enumerate(self.table_scores.local_scores)
            if isinstance(local, SquaredError)
        }
        self.cells = sum(local.moments.rows for local in self.fits.values())
        most = sum(local.most[child] for child, local in self.fits.items())
        if not most:
            raise InputError("Equal variances need a column that varies where it is not set from outside.")
        self.lowest, self.highest = self.cells / most, self.cells / self._least_squares(table)
        for local in self.fits.values():
            local.precision = self.highest
        self._lists: dict[tuple, Families] = {}

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.table_scores.notes

    def _least_squares(self, table: Table) -> float:
        """A lower bound on the total RSS of any DAG."""
        bounds = [sum(local.least[child] for child, local in self.fits.items())]
        if not any(self.targets):
            local, varying = next(iter(self.fits.values())), list(self.fits)
            bounds.append(local.most[varying].min())  # some variable has no parent
            if local.moments.is_well_conditioned:
                # Residual variances multiply to at least the determinant, which bounds their mean.
                log_product = np.linalg.slogdet(local.moments.matrix)[1] + np.log(local.most[varying]).sum()
                bounds.append(len(varying) * math.exp(log_product / len(varying)) * (1 - BOUND_ROUNDING))
        return float(max(bounds))

    def normaliser(self, precision: float) -> float:
        """The part of the cost that no graph changes, with the penalty for intercepts and variance."""
        return self.cells / 2 * math.log(2 * math.pi / precision) + self.penalty * (len(self.fits) + 1)

    def precision(self, graph: Graph) -> float:
        """The inverse of the graph's maximum-likelihood noise variance."""
        directed = graph.reordered(self.variables).directed
        return self.cells / math.fsum(
            local.squares(child, np.flatnonzero(directed[:, child]).tolist())
            for child, local in self.fits.items()
        )

    def cost(self, graph: Graph, separation: str = "sigma") -> float:
        if self.table_scores.cost(graph) == math.inf:
            return math.inf
        return self.cells / 2 + self.penalty * len(graph.edges) + self.normaliser(self.precision(graph))

    def equivalence(self, model: str) -> Equivalence:
        return self.table_scores.equivalence(model)._replace(classes_tie=False)

    def differences(self, graph_for: Graph, graph_against: Graph, separation: str) -> Reasons:
        """Compare at the logarithmic mean of the two variances, where the pieces add up to the true total."""
        precision = self.precision(graph_for)
        step = precision / self.precision(graph_against) - 1
        between = AtPrecision(self, precision * (math.log1p(step) / step if step else 1.0))
        return between.differences(graph_for, graph_against, separation)

    def stored(self) -> dict[str, Any]:
        """One covariance matrix for each group of variables that are fitted on the same rows."""
        groups = []
        for fit in dict.fromkeys(self.fits.values()):
            rows, scales = fit.moments.rows, np.sqrt(fit.moments.variances)
            covariance = fit.moments.matrix * np.outer(scales, scales) * rows / (rows - 1)
            children = [child for child, own in self.fits.items() if own is fit]
            groups.append({"children": children, "rows": int(rows), "covariance": covariance.tolist()})
        return {
            "isolated": self.isolated,
            "targets": [sorted(map(int, each)) for each in self.targets],
            "penalty": self.penalty,
            "precisions": [self.lowest, self.highest],
            "max_parents": self.table_scores.limits.tolist(),
            "groups": groups,
        }

    def score(self, child: int, parents: Sequence[int]) -> float:
        return self.table_scores.score(child, parents)

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: Matrix | None = None,
        forbidden: Matrix | None = None,
        most_parents: int | None = None,
    ) -> Families:
        if 0 < slack < math.inf:
            slack = 2.0 ** math.ceil(math.log2(slack))  # so that nearby precisions share a list
        key = (
            slack,
            most_parents,
            *(None if matrix is None else matrix.tobytes() for matrix in (required, forbidden)),
        )
        found = self._lists.pop(key, None)
        if found is None:
            found = self.table_scores.families(
                budget, slack=slack, required=required, forbidden=forbidden, most_parents=most_parents
            )
        if found.unscored is None:
            self._lists = dict([*self._lists.items(), (key, found)][-KEPT_LISTS:])
        return found


class AtPrecision(FamilySource):
    """The decomposable part of the score, at one precision no higher than `model.highest`."""

    def __init__(self, model: EqualVariance, precision: float) -> None:
        self.model, self.share = model, precision / model.highest
        self.variables, self.targets = model.variables, model.targets

    def score(self, child: int, parents: Sequence[int]) -> float:
        penalty = self.model.penalty * len(parents)
        return (self.model.score(child, parents) + penalty) * self.share - penalty

    def families(
        self,
        budget: Budget,
        *,
        slack: float = 0.0,
        required: Matrix | None = None,
        forbidden: Matrix | None = None,
        most_parents: int | None = None,
    ) -> Families:
        listed = self.model.families(
            budget, slack=slack, required=required, forbidden=forbidden, most_parents=most_parents
        )
        penalties, counts = self.model.penalty * np.diff(listed.first_parent), np.diff(listed.first_family)
        scores = (listed.score + penalties) * self.share - penalties
        order = np.lexsort([-scores, np.repeat(np.arange(len(counts)), counts)])
        unscored = None if listed.unscored is None else listed.unscored * self.share
        return replace(selected(replace(listed, score=scores), order, counts), unscored=unscored)

    def on_demand(self) -> TableScores:
        own = self.model.table_scores
        fits: dict[LocalScore, LocalScore] = {}
        for fit in set(self.model.fits.values()):
            fits[fit] = scaled = copy.copy(fit)
            scaled.precision *= self.share
        source = TableScores(
            self.variables, [fits.get(each, each) for each in own.local_scores], own.impossible
        )
        source.limits = own.limits
        return source

    def total_ceiling(self) -> float:
        """An upper bound. At the highest precision, every DAG's squared errors cost at least `cells / 2`."""
        return -self.share * self.model.cells / 2
