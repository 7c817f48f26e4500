"""Which terms each variable is offered. They are chosen before any search, so the score is fixed.

A table that shows no departure from straight lines is offered none, and keeps the speed and proofs of lines.

Among continuous columns, one clear departure opens all terms to all that are connected with it, and each
family takes those that pay. A discrete column has only a normal model's likelihood, whose gains would favour
one direction by artefact. So its terms must be clear from every side, and are then offered to every side.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from satcausal.arrays import Flags, Floats
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.dependence import within_subjects
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.terms.screen import CURVE_DEGREES, SPREAD_DEGREES, departures

WRONG_TERMS = 0.01  # of each kind, expected in a table that has none
MOST_TIED = 0.05  # of the rows. Where more share one value, a density would gain just by peaking there.
FEWEST_ROWS = 20  # in a sample that is screened
MOST_FEATURES = 1000  # a wider table is read by straight lines
MOST_PARTNERS = 20  # a continuous variable may bend with so many others
MOST_PRODUCTS, FEWEST_PRODUCTS = 400, 4  # shared out among the variables; and for each of them
WIDEST_TERM = 24  # coefficients. A category with more has only main effects.


class Offer(NamedTuple):
    """Each term on offer has its strength in the screen, which sets the order in which terms are tried."""

    shaped: Flags  # per variable: it is tried on several scales, and its noise may have any density
    curves: Floats  # [child, parent]; 0 if not on offer
    spreads: Floats
    products: dict[tuple[int, int, int], float]  # by child and two parents, in ascending order
    ordinal: Flags = np.zeros(
        1, bool
    )  # per variable, or one for all: it has a likelihood of proportional odds

    @property
    def has_terms(self) -> Flags:
        """Per variable."""
        multiplied = np.isin(np.arange(len(self.shaped)), [child for child, _, _ in self.products])
        return self.shaped | self.ordinal | self.curves.any(axis=1) | self.spreads.any(axis=1) | multiplied

    def __bool__(self) -> bool:
        return bool(self.has_terms.any())

    @classmethod
    def none(cls, size: int) -> "Offer":
        return cls(np.zeros(size, bool), np.zeros((size, 0)), np.zeros((size, 0)), {})


def commonest_count(column: Floats) -> int:
    return int(np.unique_counts(column[~np.isnan(column)]).counts.max(initial=0))


def continuous_columns(table: ReadTable) -> Flags:
    """The numbers with few ties, judged on a few thousand rows."""
    assert table.values is not None
    ranked = np.sort(table.values[:: 1 + table.rows // 2000], axis=0)
    reach = max(int(MOST_TIED * len(ranked)), 2)
    is_tied = (ranked[reach:] == ranked[:-reach]).any(axis=0)
    return np.array([levels is None for levels in table.levels]) & ~is_tied


def offered_terms(table: ReadTable, features: Features | None, sample: Sample, measured: int) -> Offer:
    """Columns after the `measured` are intervention nodes."""
    size, widths = len(table.names), sample.sizes
    samples = [each.rows for each in table.environments] or [np.arange(table.rows)]
    samples = [rows for rows in samples if len(rows) >= FEWEST_ROWS]
    is_screened = samples and table.values is not None and size > 1 and sample.first[-1] <= MOST_FEATURES
    if table.options.get("straight") or not is_screened:
        return Offer.none(size)
    features = features or Features.of(table)
    continuous = continuous_columns(table)
    within = None if table.subjects is None else within_subjects(table, features)[0]
    found = departures(features, within, ~continuous, samples)
    shares = np.ones((size, size)) if sample.shares is None else sample.shares
    lines, curves, spreads = (
        features.largest(each) * shares * ~np.eye(size, dtype=bool) for each in found[:3]
    )
    tests = len(features.owner) ** 2
    is_curved = curves > chdtri(CURVE_DEGREES, WRONG_TERMS / tests)
    is_spread = (spreads > chdtri(SPREAD_DEGREES, WRONG_TERMS / tests)) & continuous[:, None]
    products = features.largest(found.products) if found.products.size else np.zeros((0, 0, 0))
    products, is_product = _judged_products(products, shares, widths, continuous, len(features.owner))

    both = np.outer(continuous, continuous)
    bent = ((is_curved | is_spread) & both).any(axis=1)
    linked = (lines > chdtri(1, 1 / tests)) | is_curved | is_spread
    for child, a, b in np.argwhere(is_product).tolist():
        linked[child, [a, b]] = True
        bent[child] |= continuous[[child, a, b]].all()
    group = connected_components(linked, directed=False)[1]
    is_near = np.isin(group, group[bent])
    shaped, ordinal = is_near & continuous, is_near & ~continuous & (widths == 1)

    partners = _strongest(lines + curves + spreads, MOST_PARTNERS) & (shaped | ordinal)[:, None]
    has_spread = ((partners & is_near) | (is_spread & is_curved.T)) & continuous[:, None]
    offer = Offer(
        shaped,
        np.where(partners | is_curved, 1 + curves, 0) * (widths[:, None] <= WIDEST_TERM),
        np.where(has_spread, 1 + spreads, 0),
        {
            (c, a, b): float(products[c, a, b])
            for c, a, b in _offered_products(products, is_product, shaped | ordinal)
        },
        ordinal,
    )
    _offer_changed_mechanisms(offer, table, measured, continuous)
    return offer


def _strongest(strengths: Floats, count: int) -> Flags:
    """The `count` largest in each row, unless they are 0."""
    least = np.sort(strengths, axis=1)[:, -min(count, strengths.shape[1])]
    return (strengths >= least[:, None]) & (strengths > 0)


def _judged_products(
    products: Floats, shares: Floats, widths: NDArray, continuous: Flags, features: int
) -> tuple[Floats, Flags]:
    """`[child, a, b]` with a < b: the strengths, and which are clear."""
    child, a, b = np.ix_(*[np.arange(len(products))] * 3)
    possible = (a != b) & (child != a) & (child != b) & (widths[child] * widths[a] * widths[b] <= WIDEST_TERM)
    products = products * np.minimum(shares[child, a], shares[child, b]) * possible
    weakest_role = np.minimum(products, np.minimum(products.transpose(1, 2, 0), products.transpose(2, 0, 1)))
    triples = max(math.comb(features, 3), 1)
    is_clear = np.where(
        continuous[child] & continuous[a] & continuous[b],
        products > chdtri(1, WRONG_TERMS / triples / 3),
        weakest_role > chdtri(1, WRONG_TERMS / triples),
    )
    return products * (a < b), is_clear & (a < b)


def _offered_products(products: Floats, is_clear: Flags, shaped: Flags) -> list[list[int]]:
    if not products.size:
        return []
    child, a, b = np.ix_(*[np.arange(len(products))] * 3)
    candidates = products * (is_clear | shaped[child] & shaped[a] & shaped[b])
    count = max(MOST_PRODUCTS // len(products), FEWEST_PRODUCTS)
    return np.argwhere(
        _strongest(candidates.reshape(len(products), -1), count).reshape(products.shape)
    ).tolist()


def _offer_changed_mechanisms(offer: Offer, table: ReadTable, measured: int, continuous: Flags) -> None:
    """An intervention on unknown targets may change a variable's slopes and variance as well as its mean."""
    for node in range(measured, len(table.names)):
        offer.spreads[continuous, node] = 1
        for child in np.flatnonzero(continuous).tolist():
            offer.products.update({(child, a, node): 1.0 for a in range(measured) if a != child})
