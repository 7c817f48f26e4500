"""The default score of a table of categories."""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.evidence.counting import Counts
from satcausal.evidence.reading import costs
from satcausal.evidence.reading.sample import ReadTable
from satcausal.evidence.scores.discrete import Likelihood
from satcausal.evidence.scores.local import LocalScore
from satcausal.evidence.scores.mechanisms import Scoring, score_mechanisms


def categorical_scoring(table: ReadTable, measured: int, penalty: float) -> Scoring:
    nodes = np.arange(len(table.names)) >= measured
    # Fills are informed guesses, so a parameter pays only the root of the discount. A link pays it all.
    per_parameter = math.log(table.rows) / 2 / math.sqrt(table.recorded)
    per_link = float(costs.link_cost(table.rows, level=table.level)) / table.recorded
    link_costs = penalty * per_parameter, penalty * max(per_link - per_parameter, 0.0)

    def on_rows(_continuous: bool, rows: NDArray[np.intp] | None) -> LocalScore:
        return Likelihood(Counts.of(table, rows), nodes, *link_costs)

    notes = [*table.notes, "Score: BIC of the categories' full tables, with a prior for few links."]
    detectable = costs.detectable_among(
        np.array([len(each or ()) for each in table.levels]), table.rows, *link_costs
    )
    return score_mechanisms(table, measured, on_rows, notes)._replace(detectable=detectable)
