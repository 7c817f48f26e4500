"""The penalised likelihood of a model whose normal errors may be correlated."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from satcausal.evidence.base import EdgeLimits, Equivalence, Evidence, Reasons
from satcausal.evidence.basis import Basis
from satcausal.evidence.finite import require_numbers
from satcausal.evidence.likelihood.districts import CUT, PRECISE, Moments, district_cost
from satcausal.evidence.likelihood.equations import price_of_terms
from satcausal.graphs.graph import Graph, Matrix
from satcausal.graphs.linked import states_of

# The extra penalty in nats for a bow: a pair with both an arrow and a confounder. Such a pair can mimic an
# edge that the graph lacks, so the plain edge is preferred.
BOW_COST = 2.0
THRESHOLD = math.log(19)  # the margin that a verdict needs: the log odds of a probability of 95%
WELL_CONDITIONED = 1e-9  # a bound is taken only if the least eigenvalue is larger, and so not rounding error


def districts_of(graph: Graph) -> list[NDArray[np.int64]]:
    """The graph's districts: the connected components of its bidirected edges, as positions."""
    count, label = connected_components(csr_array(graph.bidirected))
    return [np.flatnonzero(label == each) for each in range(count)]


def _misfit_given_all(moments: Moments, precision: NDArray[np.float64], variable: int) -> float:
    """The log-determinant of a variable's residuals, given every feature that is not computed from it.

    In a causal order, the earlier errors and the variable's own regressors are all among those features.
    """
    equations, offsets = moments.equations, np.arange(moments.first[variable + 1] - moments.first[variable])
    own = equations.lines[variable, variable] + offsets
    made = [np.add.outer([*equations.lines[:, variable], moments.first[variable]], offsets).ravel()]
    made += [np.arange(*span) for span in equations.spans[(equations.factors == variable).any(axis=1)]]
    features = np.append(own, np.setdiff1d(np.concatenate(made), own))
    left = np.linalg.inv(precision[np.ix_(features, features)])
    return float(np.linalg.slogdet(left[: len(own), : len(own)])[1])


@dataclass(frozen=True, eq=False)
class Likelihood(Evidence):
    """A graph costs minus its log-likelihood, relative to the empty graph, plus a penalty for each edge.

    Arrows and confounders have the same penalty, so in a linear model Markov equivalent ancestral graphs tie.
    """

    kind: ClassVar[str] = "likelihood"
    maximised: ClassVar[bool] = True

    variables: tuple[str, ...]
    moments: Moments
    edge_costs: NDArray[np.float64]  # per pair
    max_district: int | None = None
    context: tuple[str, ...] = ()  # lags and intervention nodes: nothing causes or confounds them
    isolated: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    targets: tuple[frozenset[str], ...] = ()  # of the experiments that can orient edges
    detectable: NDArray[np.float64] | None = None
    pilot: Matrix | None = None  # the DAG around which the terms were chosen, if there are any
    uses_shape: bool = False
    basis: Basis | None = None
    in_nats: bool = True
    beyond_separations: bool = True
    threshold: float = THRESHOLD

    def __post_init__(self) -> None:
        require_numbers(self.edge_costs, self.moments.covariance, self.moments.equations.prices)

    def log_likelihood(self, graph: Graph) -> float:
        """The maximised log-likelihood of an acyclic graph, without penalties for edges or terms."""
        return -sum(self._fits(graph.reordered(self.variables)).values())

    def _fits(self, graph: Graph) -> dict[tuple[int, ...], float]:
        state = states_of(graph)
        return {
            tuple(members.tolist()): district_cost(self.moments, state, members, PRECISE)
            for members in districts_of(graph)
        }

    def _penalties(self, graph: Graph) -> NDArray[np.float64]:
        """Per variable, the penalties of its terms and incoming edges. A confounder's is split in two."""
        prices = np.sum(self.edge_costs, axis=0, where=graph.directed)
        prices += np.sum(self.edge_costs, axis=0, where=graph.bidirected) / 2
        state = states_of(graph)
        terms = [price_of_terms(self.moments.equations, at, state[:, at]) for at in range(len(state))]
        return np.asarray(prices + BOW_COST * (graph.directed & graph.bidirected).sum(axis=0) + terms)

    def cost(self, graph: Graph, separation: str = "sigma") -> float:
        graph = graph.reordered(self.variables)
        if self.max_district and max(map(len, districts_of(graph))) > self.max_district:
            return math.inf
        return float(self._penalties(graph).sum()) - self.log_likelihood(graph)

    @property
    def pooled_covariance(self) -> NDArray[np.float64]:
        """The covariance of the variables' own features over all rows, where their mean is zero."""
        width, rows = self.moments.first[-1], self.moments.rows
        covariance, mean = self.moments.covariance[:, :width, :width], self.moments.mean[:, :width]
        return np.tensordot(rows / rows.sum(), covariance + mean[:, :, None] * mean[:, None, :], 1)

    @cached_property
    def least_cost(self) -> float:
        """A lower bound on every graph's cost: the best fit that each regime allows, with no penalties."""
        moments = self.moments
        total = float(moments.equations.prices.clip(max=0).sum() - moments.gains.sum())
        for covariance, rows, mechanism in zip(
            moments.covariance, moments.rows, moments.mechanism, strict=True
        ):
            given = np.zeros(len(covariance), bool)
            given[: moments.first[-1]] = np.repeat(mechanism == CUT, np.diff(moments.first))
            across = covariance[np.ix_(~given, given)]
            explained = across @ np.linalg.pinv(covariance[np.ix_(given, given)]) @ across.T
            left = covariance[np.ix_(~given, ~given)] - explained
            try:  # a test of the least eigenvalue, at a tenth of the cost of finding it
                np.linalg.cholesky(left - WELL_CONDITIONED * np.eye(len(left)))
            except np.linalg.LinAlgError:
                return -math.inf
            if moments.is_linear:  # that of a complete graph
                total += rows * float(np.log(np.linalg.cholesky(left).diagonal()).sum())
            else:
                precision = np.zeros_like(covariance)
                precision[np.ix_(~given, ~given)] = np.linalg.inv(left)
                fitted = np.flatnonzero(mechanism != CUT).tolist()
                total += rows / 2 * sum(_misfit_given_all(moments, precision, at) for at in fitted)
        return total

    def edge_limits(self, model: str) -> EdgeLimits:
        may_cause, _, may_confound = limits = super().edge_limits(model)
        uncaused = list(map(self.variables.index, self.context))
        may_cause[:, uncaused] = may_confound[:, uncaused] = may_confound[uncaused] = False
        may_confound &= self.max_district != 1
        return limits

    def equivalence(self, model: str) -> Equivalence:
        has_confounders = model != "dag"
        return Equivalence(
            has_classes=not (has_confounders and (self.targets or self.context)),
            classes_tie=False,  # only the ancestral graphs of a class tie
            by_mag=has_confounders,
            targets=self.targets + tuple(frozenset([name]) for name in self.context),
            context=self.context,
        )

    def differences(self, graph_for: Graph, graph_against: Graph, separation: str) -> Reasons:
        """One reason for each set of variables that the confounders of either graph connect."""
        graphs = [graph.reordered(self.variables) for graph in (graph_for, graph_against)]
        count, label = connected_components(graphs[0].bidirected | graphs[1].bidirected)
        weights = np.zeros(count)
        for sign, graph in zip((-1, 1), graphs, strict=True):
            weights += sign * np.bincount(label, self._penalties(graph))
            for members, fit in self._fits(graph).items():
                weights[label[members[0]]] += sign * fit
        names = np.array(self.variables, dtype=object)
        return [
            (f"the causes of {', '.join(names[label == each])}", float(weights[each]))
            for each in np.flatnonzero(np.abs(weights) > PRECISE)
        ]

    def stored(self) -> dict[str, Any]:
        arrays = self.moments._asdict()
        equations = {name: values.tolist() for name, values in arrays.pop("equations")._asdict().items()}
        terms = {} if self.pilot is None else {"equations": equations, "pilot": self.pilot.tolist()}
        return terms | {
            "moments": {name: values.tolist() for name, values in arrays.items()},
            "edge_costs": self.edge_costs.tolist(),
            "max_district": self.max_district,
            "context": self.context,
            "isolated": self.isolated,
            "targets": list(map(sorted, self.targets)),
        }
