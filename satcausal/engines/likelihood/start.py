"""The search's starting graph: a good DAG from the order search.

From an empty graph, a walk builds dense subgraphs that it cannot undo.
"""

import numpy as np
from scipy.special import ndtr

from satcausal.budget import Budget
from satcausal.engines.likelihood.rules import Demands
from satcausal.engines.orders.search import OrderSearch
from satcausal.evidence.gaussian import Correlations
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.evidence.reading.sample import Sample
from satcausal.evidence.scores.main_effects import main_effects
from satcausal.evidence.scores.scorers import FamilyScorer
from satcausal.graphs.graph import Graph, Matrix
from satcausal.graphs.separation import is_acyclic

ITERATIONS = 4  # per variable; few are needed, since the walk improves the DAG anyway


def _obeying(pilot: Matrix, may_cause: Matrix, required: Matrix, before: Matrix) -> Matrix:
    """The required edges and the pilot's. An edge that the rules forbid is reversed, or else left out."""
    directed = required.copy()
    for a, b in np.argwhere(pilot).tolist():
        for edge in ((a, b), (b, a)):
            tried = directed.copy()
            tried[edge] = True
            if may_cause[edge] and is_acyclic(tried | before):
                directed = tried
                break
    return directed


def best_dag(evidence: Likelihood, demands: Demands, seed: int, budget: Budget) -> Graph:
    """A good DAG under the rules about single edges and paths. Other rules are ignored.

    Evidence with nonlinear terms brings its pilot DAG. Otherwise, linear models are fitted to pooled rows.
    """
    moments, names = evidence.moments, evidence.variables
    size, required, before = len(names), demands.required & demands.may_cause, demands.before
    if not is_acyclic(required | before):
        required, before = required & is_acyclic(required), np.zeros_like(before)
    if evidence.pilot is not None:
        return Graph.from_matrices(names, _obeying(evidence.pilot, demands.may_cause, required, before))
    level = 2 * float(ndtr(-np.sqrt(2 * evidence.edge_costs.min())))
    sample = Sample(Correlations(evidence.pooled_covariance, moments.rows.sum()), moments.first, size, level)
    scorer = FamilyScorer([main_effects(sample, 1.0)] * size, demands.may_cause, np.full(size, size - 1))
    search = OrderSearch(scorer, required, before, seed)
    search.run(budget, ITERATIONS)
    return search.graph(names)
