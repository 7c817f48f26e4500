"""The terms of the outcome's regression: straight lines, and the curves and interactions that rows demand."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.effects.rows import Rows
from satcausal.regression.least_squares import as_correlations

KNOTS = (0.05, 0.35, 0.65, 0.95)  # quantiles; four let a curve bend twice, and the tails stay straight
ROWS_PER_TERM = 10  # with fewer, further terms would fit the noise


def curve_terms(values: Floats) -> Floats:
    """What a natural cubic spline adds to a straight line."""
    knots = np.unique(np.quantile(values, KNOTS))
    if len(knots) < 3:
        return np.empty((len(values), 0))
    beyond = np.maximum(values[:, None] - knots, 0)
    cubes = beyond * beyond * beyond
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return slopes[:, :-1] - slopes[:, -1:]


class Terms(NamedTuple):
    """Both hold columns of the table."""

    curved: tuple[int, ...] = ()
    modifiers: tuple[int, ...] = ()  # the effect differs with these

    def background(self, rows: Rows) -> Floats:
        """The terms that do not involve the cause."""
        curves = [curve_terms(rows.covariates[column][:, 0]) for column in self.curved]
        return np.hstack([np.ones((len(rows.outcome), 1)), *rows.covariates.values(), rows.fixed, *curves])

    def of_cause(self, rows: Rows, cause: Floats) -> Floats:
        """The other terms, if the cause had these values."""
        return np.hstack([cause, *(_products(cause, rows.covariates[column]) for column in self.modifiers)])


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def chosen_terms(rows: Rows, measurements: set[int]) -> Terms:
    """Add, best first, each curve or interaction that lowers the BIC of a least-squares fit."""
    count, cause = len(rows.outcome), rows.cause - rows.cause.mean(axis=0)
    offers = {
        ("curved", column): curve_terms(block[:, 0])
        for column, block in rows.covariates.items()
        if column in measurements
    } | {("modifiers", column): _products(cause, block) for column, block in rows.covariates.items()}
    blocks = [np.hstack([Terms().background(rows), cause]), *offers.values()]
    ends = np.cumsum([block.shape[1] for block in blocks])
    used, *spans = np.split(np.arange(ends[-1]), ends[:-1])
    left = {offer: span for offer, span in zip(offers, spans, strict=True) if len(span)}
    everything = np.column_stack([*blocks, rows.outcome - rows.outcome.mean()])
    products = as_correlations(everything.T @ everything)

    def bic(columns: NDArray) -> float:
        slopes = np.linalg.lstsq(products[np.ix_(columns, columns)], products[columns, -1], rcond=1e-12)[0]
        unexplained = max(1 - slopes @ products[columns, -1], 1e-12)
        return count * math.log(unexplained) + len(columns) * math.log(count)

    chosen: dict[str, list[int]] = {"curved": [], "modifiers": []}
    while left:
        best = min(left, key=lambda offer: bic(np.append(used, left[offer])))
        wider = np.append(used, left.pop(best))
        # The price of having looked at every offer keeps chance from adding one.
        if bic(wider) + 2 * math.log(len(offers)) >= bic(used) or len(wider) * ROWS_PER_TERM > count:
            break
        used = wider
        chosen[best[0]].append(best[1])
    return Terms(tuple(chosen["curved"]), tuple(chosen["modifiers"]))
