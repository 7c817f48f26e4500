"""The default score of a categorical table: a Bayesian Dirichlet score, with a prior for sparse graphs.

BDeu divides one equivalent sample size among a table's cells, and its answers are sensitive to that size
(Silander, Kontkanen and Myllymäki 2007). A small size misses weak effects among many categories. A large one
gives a nearly deterministic child false parents, which help only by shrinking each cell's prior count
(Suzuki 2017). Here the size grows with the table, which lessens both faults.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtr

from satcausal.arrays import Flags, Floats
from satcausal.evidence.counting import Counts
from satcausal.evidence.reading import costs
from satcausal.evidence.reading.hot_deck import imputations, recorded_shares
from satcausal.evidence.reading.sample import ReadTable
from satcausal.evidence.scores.discrete import DiscreteScore, Likelihood, QuotientDirichlet
from satcausal.evidence.scores.imputed import MeanOverImputations
from satcausal.evidence.scores.local import Batch, Flat, LocalScore, WithEdgePrior
from satcausal.evidence.scores.mechanisms import Scoring, score_mechanisms

# A table of q cells has the equivalent sample size 4 ∛q. On samples of published networks, sizes from 2 to 5
# and powers from 1/4 to 1/2 are about as accurate.
SAMPLE_SIZE, GROWTH = 4.0, 1 / 3
# A table with as many cells as rows pays this many nats a row. The penalty is quadratic, so it is negligible
# for small tables. It rules out the huge ones that would otherwise have to be counted to prove an optimum.
SIZE_PENALTY = 0.1
EXPECTED_NEIGHBOURS = 2  # of a variable in a sparse graph; this sets the prior odds of a link
NOTE = "Score: Bayesian Dirichlet score of the categories' full tables, with a prior for few links."


def categorical_scoring(table: ReadTable, measured: int, penalty: float) -> Scoring:
    """Columns after the first `measured` are intervention nodes. `penalty` multiplies a graph's log prior."""
    nodes, completed = np.arange(len(table.names)) >= measured, imputations(table)
    size_penalty = SIZE_PENALTY / table.rows

    def on_rows(_continuous: bool, rows: NDArray[np.intp] | None) -> LocalScore:
        fits = [
            QuotientDirichlet(Counts.of(each, rows), nodes, SAMPLE_SIZE, GROWTH, penalty * size_penalty)
            for each in completed
        ]
        return fits[0] if len(fits) == 1 else MeanOverImputations(fits)

    # The log Occam factor of each pair: its log likelihood ratio less its log Bayes factor.
    occam = np.zeros((len(nodes),) * 2)
    for counts in map(Counts.of, completed):
        occam += _pair_gains(Likelihood(counts, nodes, 0.0))
        occam -= _pair_gains(QuotientDirichlet(counts, nodes, SAMPLE_SIZE, GROWTH, size_penalty))
    occam /= len(completed)
    freedom = np.outer(*[np.maximum(counts.levels - 1, 1)] * 2)
    link_costs = penalty * _link_costs(table, occam, freedom)
    scoring = score_mechanisms(table, measured, on_rows, [*table.notes, NOTE])
    with_costs = {
        local: local if isinstance(local, Flat) else WithEdgePrior(local, -link_costs)
        for local in scoring.local_scores
    }
    beyond_chance = np.maximum(2 * (occam + link_costs) - (freedom - 1), 0)
    return scoring._replace(
        local_scores=[with_costs[local] for local in scoring.local_scores],
        detectable=costs.detectable(beyond_chance, np.array(table.rows)),
    )


def _link_costs(table: ReadTable, occam: Floats, freedom: NDArray[np.int64]) -> Floats:
    """Each link's cost in nats: the prior log odds against it, or more if chance would pass that too often.

    A link between two otherwise unlinked variables must also pass the G² test at the table's level. The level
    is stricter for a pair with many categories, because the test is too liberal in sparse tables.
    """
    against = math.log(max(table.width / EXPECTED_NEIGHBOURS, 1))
    level = 2 * ndtr(-np.sqrt(2 * costs.link_cost(table.rows, level=table.level)))
    distinct, at = np.unique(freedom, return_inverse=True)
    critical = chdtri(distinct, level / distinct**2)[at.reshape(freedom.shape)]
    # Imputed values repeat what the recorded ones say, and so inflate the statistic.
    return np.maximum(against, critical / 2 / recorded_shares(table) - occam)


def _pair_gains(local: DiscreteScore) -> Floats:
    """Per pair of columns, the gain in score from linking them in an otherwise empty graph."""
    columns = np.arange(len(local.counts.levels))

    def scores(sets: NDArray, wanted: Flags) -> Floats:
        return local.scores(Batch.of(sets, columns, wanted))

    later = columns[:, None] < columns
    gains = scores(columns[:, None], later) - scores(np.empty((1, 0)), np.ones((1, len(columns)), bool))
    gains[~later] = 0
    return gains + gains.T
