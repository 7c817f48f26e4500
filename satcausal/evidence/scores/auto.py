"""The default score: it chooses counts or regression for the table, and adds nonlinear terms where needed."""

import numpy as np
from numpy.typing import NDArray

from satcausal.data.table import Table
from satcausal.evidence.basis import Basis
from satcausal.evidence.reading.choice import read, regressed
from satcausal.evidence.reading.columns import Features
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.reading.shifts import without_shifts
from satcausal.evidence.scores.categories import categorical_scoring
from satcausal.evidence.scores.experiments import with_intervention_nodes
from satcausal.evidence.scores.link_tests import LikelihoodRatios, StratifiedTests
from satcausal.evidence.scores.local import LocalScore, PerEnvironment
from satcausal.evidence.scores.main_effects import main_effects
from satcausal.evidence.scores.mechanisms import Scoring, score_mechanisms
from satcausal.evidence.scores.with_terms import WithTerms
from satcausal.evidence.terms.design import affordable_part, term_model
from satcausal.evidence.terms.gains import TermGains
from satcausal.evidence.terms.offer import Offer, offered_terms

LINES_NOTE = "Score: BIC of straight lines, with a prior that favours few links."
TERMS_NOTE = (
    "Score: BIC with curves, interactions and the noise's shape where they pay, and a prior that favours few "
    "links."
)


def automatic_scoring(table: Table, penalty: float) -> Scoring:
    """The default local scores of a table, with its notes. `penalty` scales the cost of links and terms."""
    whole = with_intervention_nodes(read(table))
    features, shifted = without_shifts(whole, Features.of(whole)) if table.environments else (None, [])
    if whole.counted and not shifted:
        scoring = categorical_scoring(whole, len(table.names), penalty)
        return scoring._replace(basis=Basis(whole.reading), misfit=StratifiedTests(whole))
    whole = regressed(whole, shifted)
    sample = Sample.of(whole, features)
    offer = offered_terms(whole, features, sample, len(table.names))
    whole, features, sample = affordable_part(whole, features, sample, offer)  # this frees a tall copy
    return _by_regression(whole, features, sample, offer, len(table.names), penalty)


def _by_regression(
    table: ReadTable, features: Features | None, whole: Sample, offer: Offer, measured: int, penalty: float
) -> Scoring:
    """Linear regressions, plus nonlinear terms for the variables that screening offers them to.

    Columns after the first `measured` are intervention nodes. Each distinct set of rows gets its own fit.
    """
    fitted: dict[bytes | None, tuple[LocalScore, WithTerms | None]] = {}
    samples: dict[LocalScore, Sample] = {}  # the sample that each score was fitted on

    def on_rows(has_terms: bool, rows: NDArray[np.intp] | None) -> LocalScore:
        key = None if rows is None else rows.tobytes()
        if key not in fitted:
            own, own_features, sample = table, features, whole
            if rows is not None and features is not None:
                own, own_features = table.with_rows(rows), features.with_rows(rows)
                sample = Sample.of(own, own_features)
            gains = TermGains(term_model(own, own_features, sample, offer, penalty)) if offer else None
            line = main_effects(sample, penalty)
            fitted[key] = line, WithTerms(line, gains) if gains else None
            samples.update(dict.fromkeys(filter(None, fitted[key]), sample))
        line, with_terms = fitted[key]
        return with_terms if has_terms and with_terms else line

    scoring = score_mechanisms(table, measured, on_rows, (), kinds=offer.has_terms.tolist())
    usual = [local.first if isinstance(local, PerEnvironment) else local for local in scoring.local_scores]
    gains = [local.gains if isinstance(local, WithTerms) else None for local in usual]
    scoring = scoring._replace(basis=Basis(table.reading).with_terms(table.names, gains))
    if not samples:
        return scoring._replace(notes=table.notes)
    tested = {child: (local, samples[local]) for child, local in enumerate(usual) if local in samples}
    return scoring._replace(
        misfit=LikelihoodRatios(tested, penalty),
        notes=[*table.notes, TERMS_NOTE if offer else LINES_NOTE, *scoring.notes],
        detectable=max(samples.values(), key=lambda sample: sample.moments.rows).detectable,
        breaks_ties=bool(offer),
        uses_shape=bool(offer),
    )
