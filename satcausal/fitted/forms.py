"""Choose each variable's mechanism. The scales and terms are those that the default score chooses."""

import math
from functools import partial
from itertools import combinations

import numpy as np

from satcausal.arrays import Flags, Floats, Indices
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.reading.choice import read, regressed
from satcausal.evidence.reading.columns import Features, mean_normal_scores, shapes
from satcausal.evidence.reading.hot_deck import recorded_share
from satcausal.evidence.reading.sample import Sample
from satcausal.evidence.reading.scales import NORMAL_ENOUGH
from satcausal.evidence.reading.shifts import without_shifts
from satcausal.evidence.scores.experiments import Regime, regimes, rows_of, with_intervention_nodes
from satcausal.evidence.terms.design import affordable_part, term_model
from satcausal.evidence.terms.features import AS_READ, TermFeatures
from satcausal.evidence.terms.gains import Chosen, TermGains
from satcausal.evidence.terms.offer import MOST_TIED, WIDEST_TERM, Offer, commonest_count, offered_terms
from satcausal.evidence.terms.selection import LEAST_GAIN, TERM
from satcausal.fitted.mechanisms import (
    Family,
    Frequencies,
    MultinomialLogit,
    ProportionalOdds,
    Regression,
    Rows,
)
from satcausal.fitted.missing import imputed
from satcausal.fitted.network import Form, Network
from satcausal.fitted.terms import Basis, Design

MAX_CELLS = 10_000_000  # in a table of probabilities, which bounds its memory
# Every product of up to this many parents is tried. The pairs grow quadratically, so a variable with more
# parents gets only the products that passed the score's screening.
MOST_MULTIPLIED = 8
FINER_BY = 4  # basis functions that are added to each curve, to estimate the bias of smoothing
LINE = Chosen(AS_READ, np.zeros(0, TERM), np.zeros(0, TERM), False)  # a linear model with normal noise


class Forms:
    """Reads a table as the default score does, and chooses the `Form` of any family's mechanism."""

    def __init__(self, loaded: Table, arrows: Flags, ess: float) -> None:
        self.arrows, self.ess, self.measured = arrows, ess, len(loaded.names)
        self.table = table = with_intervention_nodes(read(loaded, same_levels=True))
        assert table.values is not None and table.unscaled is not None
        self.recorded = np.vstack([table.unscaled.values().T, table.values.T[self.measured :]])
        if loaded.options.get("transform"):  # questions and answers are in the units of the user's table
            self.recorded[loaded.continuous] = np.exp(self.recorded[loaded.continuous])
        features = Features.of(table)
        centred, shifted = without_shifts(table, features) if table.environments else (None, [])
        self.counted, self.offer = table.counted and not shifted, Offer.none(len(table.names))
        self.notes, self.groups = table.notes, table.environment_of_row if shifted else None
        self.effective_rows = table.rows * recorded_share(table)
        self._gains: dict[Regime, TermGains] = {}
        self._bases: dict[tuple[str, int, int], Basis] = {}
        if not self.counted:
            scored = regressed(table, shifted)
            sample = Sample.of(scored, centred)
            self.offer = offered_terms(scored, centred, sample, self.measured)
            if not table.normal and not table.options.get("straight"):
                self.offer = _with_terms_of_parents(self.offer, arrows, sample.sizes)
            self._scored = affordable_part(scored, centred, sample, self.offer)
            self._made = TermFeatures(scored, features, sample, self.offer)
            self.notes, self.effective_rows = scored.notes, sample.typical_rows
        if table.subjects is not None:
            self.groups = None if self.counted else self._made.subjects
            # The effective sample size for a variable's mean is the number of subjects.
            self.effective_rows = table.subjects.max() + 1 if self.groups is not None else self.effective_rows

    def network(self) -> Network:
        """The network of observational mechanisms. A variable always intervened on has no parents."""
        forms, arrows = [], self.arrows
        for child in range(len(arrows)):
            usual = regimes(self.table, child)[:1] if child < self.measured else ()
            parents = np.flatnonzero(arrows[:, child]) if usual else np.zeros(0, np.int64)
            forms.append(self.form(child, parents, usual[0] if usual else None))
        rows = np.arange(self.table.rows)
        return imputed(Network(forms, self.recorded, rows, self.groups, 1, self.effective_rows))

    def form(self, child: int, parents: Indices, regime: Regime | None) -> Form:
        """Choose a table of probabilities or a regression, for the child in the rows of this regime."""
        table, rows = self.table, None if regime is None else rows_of(self.table, regime)
        informs = np.ones(table.rows, bool) if rows is None else np.isin(np.arange(table.rows), rows)
        if child >= self.measured:  # an intervention node is 0, unless a question sets it
            informs = self.recorded[child] == 0
        # A constant column says nothing of another, but a table of probabilities has an axis for each parent.
        varying = [at for at in parents.tolist() if table.levels[at] or at not in table.constant]
        family = Family(child, tuple(varying), len(table.levels[child] or ()))
        members = list(family.members)
        kept = np.flatnonzero(informs & ~np.isnan(self.recorded[members]).any(axis=0))
        if not len(kept) and not self.counted:
            raise InputError(f"No row records {table.names[child]!r} together with all its parents.")
        complete = Rows({at: self.recorded[at, kept] for at in members}, len(kept))
        shape = [len(table.levels[at] or ()) for at in members]
        counting = partial(Frequencies, family, shape, self.ess)
        if all(shape) and (self.counted or self.ess or not family.parents):
            if math.prod(shape) > MAX_CELLS:
                raise InputError(
                    f"The table of {table.names[child]!r} would have over {MAX_CELLS:,} cells. "
                    "Give it fewer parents."
                )
            return Form(family, counting, informs)
        if child in table.constant:
            return Form(family, partial(ProportionalOdds, family, mean=Design([])), informs)
        chosen = self._chosen(family, regime)
        mean, is_ordered = self._mean(family, chosen), family.states <= 2 or child in table.ordinal
        if family.states:
            regression = partial(ProportionalOdds if is_ordered else MultinomialLogit, family, mean=mean)
        else:
            regression = self._numeric_mechanism(family, chosen, mean, complete)
        if all(shape) and math.prod(shape) <= len(kept):
            # Compare the regression by BIC with a full table, which has every interaction.
            slopes = (mean.matrix(complete.values, len(kept)).shape[1] - 1) * (
                1 if is_ordered else shape[-1] - 1
            )
            spared = (math.prod(shape[:-1]) - 1) * (shape[-1] - 1) - slopes
            full, smooth = (
                each(complete).log_density(complete.values).sum() for each in (counting, regression)
            )
            if full - smooth >= spared * math.log(len(kept)) / 2 - LEAST_GAIN:
                return Form(family, counting, informs)
        return Form(
            family, regression, informs, partial(regression, mean=self._mean(family, chosen, FINER_BY))
        )

    def _chosen(self, family: Family, regime: Regime | None) -> Chosen:
        """The scale and terms that the default score chooses for the family."""
        table, features, sample = self._scored
        if regime is None or not family.parents or not self.offer.has_terms[family.child]:
            return LINE
        if regime not in self._gains:
            if (rows := rows_of(table, regime)) is not None and features is not None:
                table, features = table.with_rows(rows), features.with_rows(rows)
                sample = Sample.of(table, features)
            self._gains[regime] = TermGains(term_model(table, features, sample, self.offer, 1.0))
        return self._gains[regime].chosen(family.child, family.parents)

    def _numeric_mechanism(self, family: Family, chosen: Chosen, mean: Design, complete: Rows) -> partial:
        """An ordinal regression if the child has many ties, and otherwise a location-scale regression."""
        child, own = family.child, complete.values[family.child]
        scale = self._basis("line", chosen.scale, child)
        is_skewed = not np.ptp(own) or not _is_normal(own)
        is_tied = commonest_count(own) > max(MOST_TIED * len(own), 2)
        if not np.ptp(own) or (is_tied and (is_skewed or np.resize(self.offer.discrete, child + 1)[child])):
            return partial(ProportionalOdds, family, mean=mean)
        if is_skewed and not family.parents:  # its draws then keep within the recorded range
            scale = Basis.of(child, own, mean_normal_scores(own)[None])
        sizes = ((int(term["a"]), term["end"] - term["first"]) for term in chosen.spread_terms)
        spread = Design([(self._basis("spread", AS_READ, at).smoothest(count),) for at, count in sizes])
        normal = partial(Regression, family, scale, spread, True, mean=mean)
        if not chosen.has_density and _is_normal(normal(complete).residuals):
            return normal
        return partial(Regression, family, scale, spread, False, mean=mean)

    def _mean(self, family: Family, chosen: Chosen, spare: int = 0) -> Design:
        """The terms of the mean. Each candidate curve gets `spare` more basis functions than were chosen."""
        line = {at: self._basis("line", chosen.scale, at) for at in family.parents}
        taken = {(int(term["a"]), int(term["b"])): term["end"] - term["first"] for term in chosen.mean_terms}
        terms: list[tuple[Basis, ...]] = [
            *((own,) for own in line.values()),
            *((line[a], line[b]) for a, b in taken if a != b),
        ]
        for at, own in line.items():
            may_bend = self.offer.curves.size and self.offer.curves[family.child, at]
            if may_bend and own.features.shape[1] == 1 and (count := taken.get((at, at), 0) + spare):
                terms.append((self._basis("curve", chosen.scale, at).smoothest(count),))
        return Design([term for term in terms if term[0].features.size])

    def _basis(self, kind: str, scale: int, at: int) -> Basis:
        """The features of one variable: its "line", its "curve", or those for a child's "spread"."""
        made, recorded = self._made, self.recorded[at]
        key = kind, (scale := made.scale_of(scale, at)), at
        if key not in self._bases:
            if kind == "spread":
                features = made.spread_values(at)
            else:
                features = made.values(scale, at) if kind == "line" else made.curve_values(scale, at)
            basis = Basis.of(at, recorded, features)
            if (
                kind == "line"
                and not basis.straight
                and not self.table.levels[at]
                and np.nanmin(recorded) > 0
            ):
                logged = Basis.of(at, recorded, features, logged=True)
                basis = logged if logged.straight else basis
            self._bases[key] = basis
        return self._bases[key]


def _with_terms_of_parents(offer: Offer, arrows: Flags, widths: Indices) -> Offer:
    """Add curves and products of each variable's parents to the candidate terms.

    A search must screen its terms, and omit any that would favour a direction. A fit to one graph need not.
    """
    if not offer.curves.size:  # the table is too wide for nonlinear terms
        return offer
    products = {
        (child, a, b): 1.0
        for child, is_parent in enumerate(arrows.T)
        if is_parent.sum() <= MOST_MULTIPLIED
        for a, b in combinations(np.flatnonzero(is_parent).tolist(), 2)
        if widths[[child, a, b]].prod() <= WIDEST_TERM
    }
    curves = np.maximum(offer.curves, arrows.T & (widths[:, None] <= WIDEST_TERM))
    return offer._replace(curves=curves, products=products | offer.products)


def _is_normal(values: Floats) -> bool:
    return bool(shapes(values[:, None]).departure[0] < NORMAL_ENOUGH)
