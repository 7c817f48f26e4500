"""Choose the terms that each variable is offered. This happens before any search, so the score is fixed.

A table that shows no departure from straight lines is offered none, and keeps the speed and proofs of lines.

If continuous columns clearly depart from a line, every column connected with them is offered all terms, and
each family takes those that pay. Discrete columns in such a group get a discrete likelihood. Other discrete
columns keep the normal likelihood, under which equivalent graphs tie. A term would there favour one direction
by artefact, so an interaction or a spread must be clear with each of its variables as the child, and is then
offered to each.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from satcausal.arrays import Flags, Floats, Indices
from satcausal.data.canonical import random_order
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.costs import BY_CHANCE
from satcausal.evidence.reading.dependence import within_subjects
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.terms.screen import CURVE_DEGREES, SPREAD_DEGREES, Screen

WRONG_TERMS = 0.01  # the expected number of false terms of each kind, in a table that has none
MOST_TIED = 0.05  # of the rows. Where more share one value, a density would gain just by peaking there.
JUDGED_ROWS = 2000  # enough to see that share
FEWEST_ROWS = 20  # a smaller sample is not screened, as the tests are asymptotic
MOST_FEATURES = 1000  # a wider table gets only straight lines, as its screen would take too long
# These bound the time of a fit: the parents with which one variable may have a curve, the products that are
# shared out among all variables (and the least for each), and the coefficients of one term.
MOST_PARTNERS = 20
MOST_PRODUCTS, FEWEST_PRODUCTS = 400, 4
WIDEST_TERM = 24  # a category with more has only main effects
Products = dict[tuple[int, int, int], float]  # by child and two parents, the lower first


class Offer(NamedTuple):
    """The candidate terms. Each has its strength in the screen, which sets the order of trying them."""

    shaped: Flags  # per variable: it is tried on several scales, and its noise may have any density
    curves: Floats  # [child, parent]; 0 if it is no candidate
    spreads: Floats
    products: Products
    # Per variable, or one for all: it has the likelihood of an ordinal or a nominal variable.
    discrete: Flags = np.zeros(1, bool)
    # [child, parent]: a search tries it even if its line does not pay, as other terms may have hidden that.
    partners: Flags = np.zeros((1, 1), bool)
    # For a model that claims directions: no term is trimmed or discounted, and all rows judge the noise.
    in_full: bool = False

    @property
    def has_terms(self) -> Flags:
        """Per variable."""
        multiplied = np.isin(np.arange(len(self.shaped)), [child for child, _, _ in self.products])
        return self.shaped | self.discrete | self.curves.any(axis=1) | self.spreads.any(axis=1) | multiplied

    def __bool__(self) -> bool:
        return bool(self.has_terms.any())

    @classmethod
    def none(cls, size: int) -> "Offer":
        return cls(np.zeros(size, bool), np.zeros((size, 0)), np.zeros((size, 0)), {})


def commonest_count(column: Floats) -> int:
    return int(np.unique_counts(column[~np.isnan(column)]).counts.max(initial=0))


def continuous_columns(table: ReadTable) -> Flags:
    """Mark the continuous columns that have few ties, as judged on `JUDGED_ROWS` rows."""
    assert table.values is not None
    ranked = np.sort(table.values[random_order(table)[:JUDGED_ROWS]], axis=0)
    reach = max(int(MOST_TIED * len(ranked)), 2)
    is_tied = (ranked[reach:] == ranked[:-reach]).any(axis=0)
    return np.array([levels is None for levels in table.levels]) & ~is_tied


def offered_terms(table: ReadTable, features: Features | None, sample: Sample, measured: int) -> Offer:
    """Screen the table for terms. The columns after the first `measured` are intervention nodes."""
    size = len(table.names)
    if table.values is None or size < 2 or sample.first[-1] > MOST_FEATURES:
        return Offer.none(size)
    order, environment = random_order(table), table.environment_of_row
    samples = [order[environment[order] == at] for at in range(len(table.environments) or 1)]
    samples = [rows for rows in samples if len(rows) >= FEWEST_ROWS]
    if samples and not table.options.get("straight"):
        offer = _screened(table, features or Features.of(table), sample, samples)
    else:
        offer = Offer(np.zeros(size, bool), np.zeros((size, size)), np.zeros((size, size)), {})
    _offer_changed_mechanisms(offer, table, measured)
    return offer


def _screened(table: ReadTable, features: Features, sample: Sample, samples: list[Indices]) -> Offer:
    size, widths, continuous = len(table.names), sample.sizes, continuous_columns(table)
    within = None if table.subjects is None else within_subjects(table, features)[0]
    screen = Screen(features, within, ~continuous, samples)
    shares = np.ones((size, size)) if sample.shares is None else sample.shares
    lines, curves, spreads = (
        features.largest(each) * shares * ~np.eye(size, dtype=bool)
        for each in (screen.lines, screen.curves, screen.spreads)
    )
    tests = len(features.owner) ** 2
    is_curved = curves > chdtri(CURVE_DEGREES, WRONG_TERMS / tests)
    is_spread = (spreads > chdtri(SPREAD_DEGREES, WRONG_TERMS / tests)) & continuous[:, None]
    likely, clear = _products(screen, features, shares, continuous)

    # The groups of columns in which two continuous ones depart from a line.
    bent = ((is_curved | is_spread) & np.outer(continuous, continuous)).any(axis=1)
    linked = (lines > chdtri(1, BY_CHANCE / tests)) | is_curved | is_spread
    for child, a, b in clear:
        linked[child, [a, b]] = True
        bent[child] |= continuous[[child, a, b]].all()
    group = connected_components(linked, directed=False)[1] if bent.any() else np.arange(size)
    in_group = np.isin(group, group[bent])
    is_near = in_group & (widths == 1)

    strongest = _strongest(lines + curves + spreads, MOST_PARTNERS)
    partners = strongest & is_near[:, None]
    multiplied = {key: each for key, each in likely.items() if is_near[key[0]] and in_group[list(key)].all()}
    has_spread = ((partners & in_group) | (is_spread & is_curved.T)) & continuous[:, None]
    return Offer(
        is_near & continuous,
        np.where(partners | is_curved, 1 + curves, 0) * (widths[:, None] <= WIDEST_TERM),
        np.where(has_spread, 1 + spreads, 0),
        multiplied | clear,
        in_group & ~continuous,
        strongest,
    )


def _strongest(strengths: Floats, count: int) -> Flags:
    """The `count` largest in each row, unless they are 0."""
    least = np.sort(strengths, axis=1)[:, -min(count, strengths.shape[1])]
    return (strengths >= least[:, None]) & (strengths > 0)


def _products(
    screen: Screen, features: Features, shares: Floats, continuous: Flags
) -> tuple[Products, Products]:
    """Each variable's strongest products, and those among them that are clear."""
    owner, widths = features.owner, np.diff(features.first)
    allowed = (owner[:, None] != owner) & (np.outer(widths[owner], widths[owner]) <= WIDEST_TERM)
    triples, strengths = screen.products(allowed, max(MOST_PRODUCTS // len(owner), FEWEST_PRODUCTS))
    members = owner[triples]
    share = np.minimum(shares[members[:, 0], members[:, 1]], shares[members[:, 0], members[:, 2]])
    strengths *= share * (widths[members].prod(axis=1) <= WIDEST_TERM)
    likely = {
        (child, a, b): float(strength)
        for (child, a, b), strength in zip(members.tolist(), strengths, strict=True)
        if strength
    }
    needed = chdtri(1, WRONG_TERMS / max(3 * math.comb(len(owner), 3), 1))
    clear: Products = {}
    for at in np.flatnonzero(strengths > needed):
        child, a, b = triples[at].tolist()
        sides = [(child, a, b), (a, *sorted((child, b))), (b, *sorted((child, a)))]
        sides = sides[:1] if continuous[members[at]].all() else sides
        if (weakest := share[at] * min(screen.confirmed(*side) for side in sides)) > needed:
            clear |= {(x, y, z): float(weakest) for x, y, z in owner[np.array(sides)].tolist()}
    return likely, clear


def _offer_changed_mechanisms(offer: Offer, table: ReadTable, measured: int) -> None:
    """An intervention on unknown targets may change a variable's slopes and variance as well as its mean."""
    for node in range(measured, len(table.names)):
        continuous = continuous_columns(table)
        offer.spreads[continuous, node] = 1
        for child in np.flatnonzero(continuous).tolist():
            offer.products.update({(child, a, node): 1.0 for a in range(measured) if a != child})
