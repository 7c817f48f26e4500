"""The likelihood of a table. A quick order search gives the pilot DAG, which chooses its nonlinear terms."""

from collections.abc import Sequence

import numpy as np

from satcausal.budget import Budget
from satcausal.data.table import Table
from satcausal.engines.orders.search import OrderSearch
from satcausal.evidence.likelihood.evidence import Likelihood
from satcausal.evidence.likelihood.tables import table_likelihood
from satcausal.evidence.scores.local import LocalScore
from satcausal.evidence.scores.scorers import FamilyScorer
from satcausal.graphs.graph import Matrix

ITERATIONS = 60  # of each chain, divided among the variables; a wide table gets only the first descent


def _pilot(scores: Sequence[LocalScore], allowed: Matrix) -> Matrix:
    size = len(scores)
    search = OrderSearch(FamilyScorer(scores, allowed, np.full(size, size - 1)))
    search.run(Budget(), ITERATIONS // size)
    directed = np.zeros_like(allowed)
    for child, parents in enumerate(search.parents):
        directed[list(parents), child] = True
    return directed


def likelihood_of(table: Table, max_district: int | None = None) -> Likelihood:
    """The notes include the table's."""
    return table_likelihood(table, max_district, _pilot)
