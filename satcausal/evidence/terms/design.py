"""Lay out the candidate terms for the compiled fit, with their correlations and their costs."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.data.canonical import random_order
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.missing import estimated_moments
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.terms.features import AS_READ, SCALES, Span, TermFeatures, spline_count
from satcausal.evidence.terms.model import RESPONSE, VARIABLE, TermModel
from satcausal.evidence.terms.noise import MOST_CUTS, Singles
from satcausal.evidence.terms.offer import Offer, commonest_count
from satcausal.evidence.terms.selection import TERM
from satcausal.evidence.terms.trimming import trimmed

# A term pays these nats for being one of many, and this share of BIC's penalty for each coefficient. The
# share is below 1 because a term's coefficients are far smaller than the slopes that BIC expects.
ENTRY_COST, COEFFICIENT_SHARE = 3.0, 0.7
BANDWIDTH_PER_TIE = 2.0  # times the share of the commonest value: wide enough to hide rounding
NOISE_ROWS = 5000  # a longer table is thinned to this for the noise, which takes a pass over the rows
BLOCK_ROWS = 4096  # so many are converted to double precision at a time, which bounds the memory
# The rows times the features may take about 200 MB. Missing values take several copies, and many passes.
MOST_CELLS, MOST_CELLS_IF_INCOMPLETE = 5e7, 6e6
NEGLIGIBLE = 0.01  # of the rows. To drop so few incomplete ones loses less than to thin the table for them.
# A term's strength, its two parents, its features, and whether it is "nested" as in `TERM`.
Candidate = tuple[float, int, int, Span, bool]


def affordable_part(
    table: ReadTable, features: Features | None, sample: Sample, offer: Offer
) -> tuple[ReadTable, Features | None, Sample]:
    """Keep only a sample of the rows, if the terms of all the rows would not fit in memory."""
    if not offer:
        return table, features, sample
    products = {(a, b): sample.sizes[a] * sample.sizes[b] for _, a, b in offer.products}
    curves = offer.curves.any(axis=0).sum() * spline_count(table.rows, offer)
    width = (sample.first[-1] + curves + sum(products.values())) * (1 + offer.shaped.mean())
    count = max(
        int((MOST_CELLS_IF_INCOMPLETE if table.has_missing_values else MOST_CELLS) / width), NOISE_ROWS
    )
    if count >= table.rows:
        return table, features, sample
    assert table.values is not None
    rows, reading = random_order(table), table.reading
    is_complete = np.asarray(~np.isnan(table.values).any(axis=1))
    if table.has_missing_values and 1 - is_complete.mean() < NEGLIGIBLE:
        rows, reading = rows[is_complete[rows]], replace(reading, missing="complete")
        count = max(int(MOST_CELLS / width), NOISE_ROWS)
    rows = np.sort(rows[:count])
    note = f"The curves and interactions of every row would take too much memory, so {len(rows):,} were used."
    reading = replace(reading, rows_used=len(rows))
    table = replace(table.with_rows(rows), notes=(*table.notes, note), reading=reading)
    features = features and features.with_rows(rows)
    return table, features, Sample.of(table, features)


def _correlations(features: Singles) -> Floats:
    if np.isnan(features.min(initial=0)):
        return estimated_moments(features.T.astype(np.float64))[0].matrix
    products = np.zeros((len(features),) * 2)
    for start in range(0, features.shape[1], BLOCK_ROWS):
        block = features[:, start : start + BLOCK_ROWS].astype(np.float64)
        products += block @ block.T
    return products / features.shape[1]


def _codes(table: ReadTable, rows: Indices) -> NDArray[np.int32]:
    """Build `TermModel.codes`. Features centred within subjects have no strata, so then all are missing."""
    assert table.values is not None
    is_category = np.array([bool(levels) and table.subjects is None for levels in table.levels])
    codes = np.where(is_category, np.nan_to_num(table.values[rows], nan=-1), -1)
    return np.ascontiguousarray(codes.T, np.int32)


def _copies(features: Singles) -> float:
    """How many rows equal a typical one in all the features."""
    rows = np.ascontiguousarray(features.T)
    counts = np.unique_counts(rows.view((np.void, rows.strides[0]))).counts
    return float(counts @ counts / len(rows))


class _Layout:
    """The records of `TermModel`, added a child at a time."""

    def __init__(self, made: TermFeatures, penalty: float) -> None:
        self.made, self.penalty, size = made, penalty, len(made.table.names)
        self.rows = made.sample.typical_rows
        self.noise_rows = made.table.rows if made.offer.in_full else NOISE_ROWS
        self.parameter_cost = penalty * math.log(max(self.rows, 2)) / 2
        # A pair with a smaller effective sample size than the typical one pays more, as its link does.
        self.cost_factors = self.rows / made.sample.pair_rows(*np.indices((size, size))).clip(1)
        self.variables, self.has_term = np.zeros(size, VARIABLE), np.zeros((size, size), bool)
        self.variables["levels"] = [len(levels or ()) for levels in made.table.levels]
        self.terms: list[tuple] = []
        self.responses: list[tuple] = []

    def add_child(self, child: int) -> None:
        made, offer, start = self.made, self.made.offer, len(self.responses)
        finest = BANDWIDTH_PER_TIE * commonest_count(made.values(AS_READ, child)[0]) / made.table.rows
        cuts, cost = made.cuts(child), self.parameter_cost * np.median(self.cost_factors[child])
        in_spread: list[Candidate] = [
            (offer.spreads[child, a], a, a, made.spread(a), made.sample.sizes[a] == 1)
            for a in np.flatnonzero(offer.spreads[child]).tolist()
        ]
        for scale, jacobian in made.responses(child):
            spans = self._add_terms(child, self._in_mean(child, scale)), self._add_terms(child, in_spread)
            discrete = len(cuts), np.resize(cuts, MOST_CUTS), made.is_nominal(child)
            self.responses.append((scale, self.rows * jacobian, finest, cost, *spans, *discrete))
        self.variables["responses"][child] = start, len(self.responses)
        self.variables["free_density"][child] = offer.shaped[child]

    def _in_mean(self, child: int, scale: int) -> list[Candidate]:
        made, curves = self.made, self.made.offer.curves[child]
        found = [
            (curves[a], a, a, made.curve(made.scale_of(scale, a), a), True)
            for a in np.flatnonzero(curves).tolist()
        ]
        for (own, a, b), strength in made.offer.products.items():
            if own == child:
                found.append(
                    (
                        strength,
                        a,
                        b,
                        made.product(made.scale_of(scale, a), a, made.scale_of(scale, b), b),
                        False,
                    )
                )
        return found

    def _add_terms(self, child: int, candidates: list[Candidate]) -> Span:
        start, feature_cost = len(self.terms), self.parameter_cost * self.made.sample.sizes[child]
        feature_cost *= 1.0 if self.made.offer.in_full else COEFFICIENT_SHARE
        entry_cost = self.penalty * ENTRY_COST
        if self.made.offer.shaped[child] or len(self.made.cuts(child)):
            # A gain on thinned rows counts for all of them, and so does its chance part.
            entry_cost += self.parameter_cost * max(self.made.table.rows / self.noise_rows - 1, 0)
        for _, a, b, (first, end), nested in sorted(candidates, reverse=True):
            if end > first:
                factor = max(self.cost_factors[child, a], self.cost_factors[child, b])
                self.terms.append((a, b, first, end, nested, entry_cost * factor, feature_cost * factor))
                self.has_term[child, [a, b]] = True
        return start, len(self.terms)


def term_model(
    table: ReadTable, features: Features | None, sample: Sample, offer: Offer, penalty: float
) -> TermModel:
    """Build the model of the candidate terms. `penalty` multiplies what each term costs.

    Missing values are estimated along with the terms, so then `sample` gets the lines' new correlations.
    """
    made = TermFeatures(table, features or Features.of(table), sample, offer)
    layout, variables, width = _Layout(made, penalty), range(len(table.names)), sample.first[-1]
    for child in np.flatnonzero(offer.has_terms).tolist():
        layout.add_child(child)
    layout.has_term |= offer.partners & offer.has_terms[:, None]
    lines = [[made.line(made.scale_of(scale, at), at) for at in variables] for scale in SCALES]
    means, kept = made.means.joined(), np.sort(random_order(table)[: layout.noise_rows])
    correlations, damping = _correlations(means), np.ones(len(means))
    damping[:width] = sample.damping
    correlations *= damping * damping[:, None]
    np.fill_diagonal(correlations, 1.0)
    if table.has_missing_values and not table.latent:
        sample.moments.matrix = correlations[:width, :width].copy()
    spread_features = np.nan_to_num(made.spreads.joined()[:, kept])
    model = TermModel(
        layout.variables,
        np.array(layout.responses, RESPONSE),
        np.array(layout.terms, TERM),
        layout.has_term,
        np.array(lines, np.int64),
        correlations,
        np.ascontiguousarray(means[:, kept]),
        _correlations(spread_features),
        np.ascontiguousarray(spread_features),
        made.indicators(),
        _codes(table, kept),
        float(layout.rows),
        len(kept) / table.rows,
        _copies(means[:width].take(kept, axis=1)) if offer.shaped.any() else 1.0,
    )
    return model if offer.in_full else trimmed(model, layout.parameter_cost)
