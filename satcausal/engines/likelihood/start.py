"""The graph from which the search sets out: the best DAG that the order search finds.

From an empty graph, a walk builds dense tangles that it cannot undo.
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
from satcausal.graphs.graph import Graph
from satcausal.graphs.separation import is_acyclic

KICKS = 4  # for each variable; the walk mends what more would


def best_dag(evidence: Likelihood, demands: Demands, seed: int, budget: Budget) -> Graph:
    """It is fitted to all rows alike, and heeds only the rules about single edges and paths."""
    moments, names = evidence.moments, evidence.variables
    size, required, before = len(names), demands.required & demands.may_cause, demands.before
    if not is_acyclic(required | before):
        required, before = required & is_acyclic(required), np.zeros_like(before)
    level = 2 * float(ndtr(-np.sqrt(2 * evidence.edge_costs.min())))
    sample = Sample(Correlations(evidence.pooled_covariance, moments.rows.sum()), moments.first, size, level)
    scorer = FamilyScorer([main_effects(sample, 1.0)] * size, demands.may_cause, np.full(size, size - 1))
    search = OrderSearch(scorer, required, before, seed)
    search.run(budget, KICKS)
    return Graph(names, [(names[a], names[b]) for b, parents in enumerate(search.parents) for a in parents])
