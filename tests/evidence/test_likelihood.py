from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import minimize

import satcausal as sc
from satcausal.engines.likelihood.pilot import likelihood_of
from satcausal.evidence.likelihood.fitting import district_misfit
from satcausal.graphs.graph import Graph


def simulated(model="linear", variables=5, seed=0):
    return sc.simulate(model, variables=variables, degree=2.5, confounding=1.5, rows=500, seed=seed)


def optimised(correlation, rows, graph):
    """The log-likelihood that BFGS reaches, less that of independent columns."""
    size, slopes, covariances = (
        len(correlation),
        np.nonzero(graph.directed),
        np.nonzero(np.triu(graph.bidirected)),
    )

    def misfit(parameters):
        effects, errors = np.zeros((2, size, size))
        logs, effects[slopes], errors[covariances] = np.split(parameters, [size, size + len(slopes[0])])
        errors = errors + errors.T + np.diag(np.exp(logs))
        if np.linalg.eigvalsh(errors)[0] <= 0:
            return 1e3
        left = (np.eye(size) - effects).T @ correlation @ (np.eye(size) - effects)
        return np.linalg.slogdet(errors)[1] + np.trace(np.linalg.solve(errors, left)) - size

    return -rows / 2 * minimize(misfit, np.zeros(size + len(graph.edges)), tol=1e-9).fun


@pytest.mark.parametrize("seed", range(6))
def test_the_fit_is_that_of_a_general_optimiser(seed):
    data, truth = simulated(seed=seed)
    evidence = likelihood_of(sc.load_table(data))
    no_bows = Graph.from_matrices(
        truth.nodes, truth.directed, truth.bidirected & ~(truth.directed | truth.directed.T)
    )
    for graph in (no_bows, sc.mag(truth), sc.mag(simulated(seed=seed + 50).graph)):
        expected = optimised(evidence.moments.covariance[0], len(data), graph)
        assert evidence.log_likelihood(graph) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("model", ["linear", "cohort"])
def test_markov_equivalent_ancestral_graphs_tie(model):
    evidence = likelihood_of(sc.load_table(simulated(model, 4, seed=2).data))
    with_interaction = evidence.moments._replace(triples=np.array([[0, 1, 2]]), gains=np.array([5.0]))
    evidence, names, costs = replace(evidence, moments=with_interaction), evidence.variables, {}
    choices = [[(a, b), (b, a), (a, b, "<->")] for a, b in combinations(names, 2)]
    for edges in [*product(*choices[:4]), *product(*choices[1:5]), *product(*choices[1:])]:
        if (graph := Graph(names, edges)).is_acyclic and sc.mag(graph) == graph:
            costs.setdefault(sc.pag(graph), []).append(evidence.cost(graph))
    # A graph that fits very badly can have several local maxima, and one class here has.
    fair = [tied for tied in costs.values() if min(tied) < evidence.least_cost + 300]
    assert len(fair) > 15
    assert max(map(np.ptp, fair)) < 1e-6


def test_the_pieces_of_a_difference_add_up_and_the_bound_holds():
    data, truth = simulated()
    evidence, other = likelihood_of(sc.load_table(data)), simulated(seed=9).graph
    pieces = evidence.differences(truth, other, "sigma")
    assert sum(weight for _, weight in pieces) == pytest.approx(evidence.cost(other) - evidence.cost(truth))
    complete = Graph(truth.nodes, combinations(truth.nodes, 2))
    assert evidence.least_cost == pytest.approx(-evidence.log_likelihood(complete))


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-4, 0])
def test_a_fit_with_bows_lies_between_least_squares_and_the_complete_graph(noise):
    rng = np.random.default_rng(0)
    for size in rng.integers(3, 9, 300):
        values = rng.normal(size=(200, size)) @ rng.normal(size=(size, size))
        values[:, 1] = values[:, 0] + values[:, 2] + noise * rng.normal(size=200)
        correlation, complete = np.corrcoef(values.T), np.tri(size, k=-1, dtype=bool)
        parents, siblings = complete & (rng.random((2, size, size)) < rng.random((2, 1, 1)))
        least, most = (
            district_misfit(correlation, each, siblings & False, 0.0) for each in (complete, parents)
        )
        least = least if noise else size * np.log(1e-16)  # an exact sum has no true limit
        assert least - 1e-3 <= district_misfit(correlation, parents, siblings | siblings.T, 1e-6) <= most
