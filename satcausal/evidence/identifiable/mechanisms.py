"""What the identifiable scores share: the table they accept, and the linear Gaussian fit they must beat."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.convert import as_continuous, complete_rows, independent_rows, require_rows
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.gaussian import SINGULAR, Correlations
from satcausal.evidence.identifiable.clipped import clipped_columns, clipped_note
from satcausal.evidence.reading.dependence import thinned
from satcausal.evidence.scores.continuous import Gaussian
from satcausal.evidence.scores.experiments import regimes, rows_of
from satcausal.evidence.scores.local import Batch, Flat, LocalScore, Scores
from satcausal.evidence.scores.source import TableScores
from satcausal.regression import least_squares
from satcausal.regression.scaling import standardised

Rows = NDArray[np.intp] | None
Fit = Callable[[Table, Rows], "Mechanisms"]
FEWEST_ROWS = 3  # a line fits two rows exactly
# The lead in nats that an arrow needs. At 100 rows, 3 gives twice as many wrong arrows, and 8 a quarter fewer
# right ones.
ARROW_MARGIN = 5.0


def numeric_table(table: Table, method: str, *, linear: bool = True) -> Table:
    """The table with complete, continuous columns. It refuses soft interventions and unknown targets."""
    for environment in table.environments:
        if environment.changed or not environment.targets_known:
            raise InputError(
                f"{method} needs one mechanism for each variable, and the environment {environment.name!r} "
                "has soft or unknown targets. Use the rows of one environment, or learn, discover or icp."
            )
    table = independent_rows(as_continuous(complete_rows(table, method), method), method, linear=linear)
    return thinned(table, method)


def family_scores(
    table: Table, on_rows: Callable[[Rows], LocalScore], max_parents: int | None, title: str
) -> TableScores:
    """Score each variable on the rows where it was not intervened on."""
    shared: dict[tuple, LocalScore] = {(): Flat()}
    scores = []
    for child, name in enumerate(table.names):
        own = () if child in table.constant | table.past else regimes(table, child)
        if own not in shared:
            rows = rows_of(table, own[0])
            if (table.rows if rows is None else len(rows)) < FEWEST_ROWS:
                raise InputError(f"The mechanism of {name!r} needs at least {FEWEST_ROWS} rows. Add rows.")
            shared[own] = on_rows(rows)
        scores.append(shared[own])
    impossible = np.zeros((len(scores),) * 2, dtype=bool)
    impossible[:, [isinstance(local, Flat) for local in scores]] = True
    impossible[list(table.constant)] = True
    source = TableScores(
        table.names,
        scores,
        impossible,
        max_parents,
        notes=(*table.notes, f"Score: {title}."),
        targets=(
            *(each.intervened for each in table.environments),
            *(frozenset([lag]) for lag in sorted(table.past)),
        ),
    )
    source.isolated = tuple(table.names[at] for at in sorted(table.constant))
    return source


def model_scores(table: Table, fit: Fit, max_parents: int | None, title: str) -> TableScores:
    """`family_scores` for a model that identifies directions by nonlinearity or non-Gaussian noise."""
    source = family_scores(table, partial(fit, table), max_parents, title)
    source.arrow_margin, source.clipped = ARROW_MARGIN, clipped_columns(table)
    source.notes += tuple(clipped_note(source.clipped))
    return source


def single(child: int, parents: Sequence[int]) -> Batch:
    """One family as a batch."""
    return Batch.of([list(parents)], [child])


class Mechanisms(LocalScore):
    """The linear Gaussian BIC, plus the gain of a richer fit where that exceeds its penalty.

    So where the data look linear and Gaussian, equivalent DAGs tie, and no arrow is claimed.
    """

    def __init__(self, table: Table, rows: Rows) -> None:
        values = require_rows(table, "This model")
        values = values if rows is None else values[rows]
        self.points = np.asfortranarray(standardised(values))
        self.rows = len(values)
        self.penalty = math.log(table.rows) / 2
        self.moments = Correlations.of_values(values)
        self.linear = Gaussian(self.moments, self.penalty)

    def gains(self, batch: Batch) -> Scores:
        """The richer fit's score less the linear Gaussian one's, shaped like `batch.wanted`."""
        return np.zeros(batch.wanted.shape)

    def work(self, parents: int) -> float:
        return self.linear.work(parents)

    def scores(self, batch: Batch) -> Scores:
        linear = self.linear.scores(batch)
        if batch.sets.shape[1] > self.linear.most_parents:
            return linear
        return linear + self.gains(batch)

    def residuals(self, child: int, parents: Sequence[int]) -> Floats:
        """The standardised child's residuals under the fit that gave the family its score."""
        return least_squares.residuals(self.points[:, child], self.points[:, list(parents)])

    def log_likelihood_ratio(self, unexplained: Floats | float, by_line: Floats) -> Scores:
        """The gain of a fit with the residual variance `unexplained`, where the linear fit has `by_line`."""
        return -self.rows / 2 * np.log(np.maximum(unexplained, SINGULAR) / by_line)
