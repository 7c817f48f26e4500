"""Fix each variable's scale, and the terms that each parent brings, before any search with confounders.

The default score chooses its terms family by family. Here they are fixed around one good DAG, the pilot: they
are the terms chosen for the pilot's parents, and for each further parent added to those. The likelihood then
needs only the covariances of these features, and a further parent never worsens a fit.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.evidence.likelihood.equations import Equations
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.scores.experiments import regimes, rows_of
from satcausal.evidence.scores.local import LocalScore
from satcausal.evidence.scores.main_effects import main_effects
from satcausal.evidence.scores.mechanisms import score_mechanisms
from satcausal.evidence.scores.with_terms import WithTerms
from satcausal.evidence.terms.design import term_model
from satcausal.evidence.terms.features import AS_READ, TermFeatures
from satcausal.evidence.terms.gains import Chosen, TermGains
from satcausal.evidence.terms.offer import Offer
from satcausal.graphs.graph import Matrix

# Takes each variable's score and the edges that are allowed, and returns the edges of a good DAG.
DagSearch = Callable[[Sequence[LocalScore], Matrix], Matrix]


class _Term(NamedTuple):
    """A product of the parents a and b, or a curve if they are the same."""

    a: int
    b: int
    features: int  # how many; the smoothest come first. An effect on the variance has none.
    price: float


class TermsByChild(tuple[tuple[int, list[_Term]], ...]):
    """Each variable's scale, and the terms that it has whenever their factors are its parents."""

    def chosen(self, child: int, parents: Sequence[int]) -> Chosen:
        scale, terms = self[child]
        in_use = [term for term in terms if term.a in parents and term.b in parents]
        records = np.array(in_use, [("a", int), ("b", int), ("features", int), ("price", float)])
        return Chosen(scale, records[records["features"] > 0], records[records["features"] == 0], False)


class Terms(NamedTuple):
    """The fixed terms of all variables."""

    equations: Equations
    values: Floats  # [row, feature]: the features that follow the table's own
    pilot: Matrix
    by_child: TermsByChild


def fixed_terms(
    table: ReadTable,
    features: Features,
    offer: Offer,
    uncaused: Sequence[int],
    measured: int,
    search: DagSearch,
) -> Terms:
    """Find the pilot DAG and the terms around it. Intervention nodes follow the `measured` columns."""
    fitted: dict[bytes | None, WithTerms] = {}

    def on_rows(has_terms: bool, rows: NDArray[np.intp] | None) -> LocalScore:
        score = with_terms(rows)
        return WithTerms(score.line, _with_normal_noise(score.gains)) if has_terms else score.line

    def with_terms(rows: NDArray[np.intp] | None) -> WithTerms:
        key = None if rows is None else rows.tobytes()
        if key not in fitted:
            own = table if rows is None else table.with_rows(rows)
            own_features = features if rows is None else features.with_rows(rows)
            sample = Sample.of(own, own_features)
            gains = TermGains(term_model(own, own_features, sample, offer, 1.0))
            fitted[key] = WithTerms(main_effects(sample, 1.0), gains)
        return fitted[key]

    size, has_terms = len(table.names), offer.has_terms
    allowed = ~np.eye(size, dtype=bool)
    allowed[:, uncaused] = allowed[list(table.constant)] = False
    pilot = search(score_mechanisms(table, measured, on_rows, (), has_terms.tolist()).local_scores, allowed)
    chosen: list[tuple[int, list[_Term]]] = [(AS_READ, [])] * size
    for child in np.flatnonzero(has_terms & allowed.any(axis=0)).tolist():
        for usual in regimes(table, child)[:1]:  # none, if every experiment sets the child
            gains = with_terms(rows_of(table, usual)).gains
            chosen[child] = _terms_around(gains, child, frozenset(np.flatnonzero(pilot[:, child]).tolist()))
    made = TermFeatures(table, features, Sample.of(table, features), offer)
    return Terms(*_laid_out(made, chosen), pilot, TermsByChild(chosen))


def _with_constant_variance(gains: TermGains) -> TermGains:
    """The same model without effects on the variance."""
    responses = gains.model.responses.copy()
    responses["spread_terms"] = 0
    return TermGains(gains.model._replace(responses=responses))


def _with_normal_noise(gains: TermGains) -> TermGains:
    """The terms of the mean alone. These need no pass over the rows, which would slow a search tenfold."""
    variables = gains.model.variables.copy()
    variables["free_density"] = False
    return _with_constant_variance(TermGains(gains.model._replace(variables=variables)))


def _terms_around(gains: TermGains, child: int, parents: frozenset[int]) -> tuple[int, list[_Term]]:
    """The child's scale under these parents, and each term that is chosen once its factors are added."""
    scale = gains.chosen(child, sorted(parents)).scale
    variables, responses = gains.model.variables.copy(), gains.model.responses
    start, end = variables["responses"][child]
    response = start + responses["scale"][start:end].tolist().index(scale)
    variables["responses"][child] = response, response + 1
    on_scale = TermGains(gains.model._replace(variables=variables))
    without_spread = _with_constant_variance(on_scale)

    def spread_gain(family: frozenset[int]) -> float:
        asked = np.array([sorted(family)]), np.array([child]), np.ones((1, 1), bool), np.zeros(1, np.uint8)
        return float((on_scale(*asked) - without_spread(*asked)).item())

    offered: dict[frozenset[int], set[tuple[int, int]]] = {}  # by the family in which they are judged
    for a, b in gains.model.terms[slice(*responses[response]["mean_terms"])][["a", "b"]].tolist():
        offered.setdefault(parents | {a, b}, set()).add((a, b))
    terms = []
    for family, factors in offered.items():
        for term in without_spread.chosen(child, sorted(family)).mean_terms:
            if (pair := (int(term["a"]), int(term["b"]))) in factors:
                count = int(term["end"] - term["first"])
                terms.append(_Term(*pair, count, term["entry_cost"] + count * term["feature_cost"]))
    # An effect on the variance counts as a fixed gain. Each is measured given the stronger ones, so that
    # parents with the same information are not credited twice.
    spreads = set(gains.model.terms[slice(*responses[response]["spread_terms"])]["a"].tolist())
    alone = {a: spread_gain(parents | {a}) - spread_gain(parents - {a}) for a in spreads}
    family = parents
    for a in sorted(spreads, key=lambda a: (a not in parents, -alone[a])):
        if alone[a] > 0 and a in on_scale.chosen(child, sorted(family | {a})).spread_terms["a"]:
            if (gain := min(alone[a], spread_gain(family | {a}) - spread_gain(family - {a}))) > 0:
                terms.append(_Term(a, a, 0, -gain))
            family |= {a}
    return scale, terms


def _laid_out(made: TermFeatures, chosen: Sequence[tuple[int, list[_Term]]]) -> tuple[Equations, Floats]:
    """The equations, and the values on all rows of the further features that they use."""
    first, size, spans = made.features.first, len(chosen), []
    lines = np.array([[made.line(made.scale_of(scale, a), a)[0] for a in range(size)] for scale, _ in chosen])
    for scale, terms in chosen:
        for a, b, count, _ in terms:
            factors = made.scale_of(scale, a), a, made.scale_of(scale, b), b
            start, end = (
                (0, 0) if not count else made.curve(*factors[:2]) if a == b else made.product(*factors)
            )
            spans.append((start, min(start + count, end)))
    is_used = np.arange(made.means.count) < first[-1]
    is_used[lines] = True
    for start, end in spans:
        is_used[start:end] = True
    position = np.append(0, is_used.cumsum())  # once the unused features are dropped
    every = [term for _, terms in chosen for term in terms]
    equations = Equations(
        position[lines],
        np.cumsum([0, *(len(terms) for _, terms in chosen)]),
        np.array([term[:2] for term in every], np.int64).reshape(-1, 2),
        position[np.array(spans, np.int64).reshape(-1, 2)],
        np.array([term.price for term in every], float),
    )
    return equations, np.vstack(made.means.blocks)[is_used][first[-1] :].T.astype(np.float64)
