"""The options of a progression model, checked once against a cohort."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict

from satcausal.data.events import Events
from satcausal.data.options import as_names, label
from satcausal.errors import InputError, require_count, require_known
from satcausal.formats.cohorts.loading import EventOptions, load_events
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.tables.loading import read_frame
from satcausal.progression.learning.learner import SCORES, Learner
from satcausal.progression.model.conditions import check_screen, event_times
from satcausal.progression.model.gates import GATES_OF_SCORE
from satcausal.progression.model.patterns import Hypotheses

# A cohort with more than MANY_EVENTS is taken to be an unfiltered list of genes, most of them passengers.
# Unless the user selects events, only the DEFAULT_TOP commonest are kept, which still make a readable figure.
MANY_EVENTS, DEFAULT_TOP = 500, 20


class ModelOptions(TypedDict, total=False):
    """The options that define the model. `sbcn` documents them."""

    score: str
    max_parents: int | None
    ess: float | None
    knowledge: Any
    burden: bool | None
    alpha: float | None
    screen: str
    order: Any
    weighted: bool
    patterns: Any
    groups: Any
    same_gene: bool
    search_patterns: bool
    lifted: Any


class Prepared(NamedTuple):
    cohort: Events
    learner: Learner
    hypotheses: Hypotheses


def read_cohort(source: Any, reading: EventOptions) -> Events:
    """Load the events, keeping only the commonest if there are very many and the user selected none."""
    cohort = load_events(source, **reading)
    selected = any(reading.get(name) is not None for name in ("columns", "min_frequency", "top"))
    if selected or len(cohort.names) <= MANY_EVENTS:
        return cohort
    note = "These are the commonest. Choose others with top, min_frequency or columns."
    return cohort.select(top=DEFAULT_TOP).noted(note)


def prepared(cohort: Events, options: ModelOptions) -> Prepared:
    """Check the options, build the patterns and load the knowledge."""
    screen, alpha = options.get("screen", "observed"), options.get("alpha")
    check_screen(screen, alpha, cohort)
    hypotheses = Hypotheses(
        options.get("patterns"),
        options.get("groups"),
        options.get("same_gene", False),
        options.get("search_patterns", False),
    )
    patterns, notes = hypotheses.lift(cohort)
    learner = Learner(
        events=cohort.names,
        score=label(options.get("score", "auto")).lower(),
        max_parents=options.get("max_parents"),
        ess=options.get("ess"),
        burden=options.get("burden"),
        alpha=alpha,
        screen=screen,
        weighted=bool(options.get("weighted")),
        times=event_times(options.get("order"), cohort),
        patterns=patterns,
        lifted=_lifted(options.get("lifted"), cohort),
    )
    _check_score(learner)
    _check_common_causes(learner, cohort)
    # Read files and iterators once, for all the replicates.
    given = load_knowledge(options.get("knowledge"), learner.variables, cohort.left_out)
    return Prepared(cohort.noted(*notes, *given.changes), replace(learner, given=given), hypotheses)


def _check_score(learner: Learner) -> None:
    """Refuse options that do not apply to the chosen score."""
    score, tested = learner.score, learner.alpha is not None or learner.screen != "observed"
    require_known("score", score, SCORES)
    if learner.max_parents is not None:
        require_count("max_parents", learner.max_parents)
    if learner.ess is not None and score != "bdeu":
        raise InputError("ess applies only to score='bdeu'. Choose that, or leave it out.")
    if learner.weighted and (score == "prima_facie" or score in GATES_OF_SCORE):
        raise InputError(
            f"Weighted conditions need the score 'auto', 'bic', 'aic', 'loglik' or 'bdeu', not {score!r}."
        )
    if learner.weighted and tested:
        raise InputError("Weighted conditions take the place of alpha and screen. Leave those out.")
    if score in GATES_OF_SCORE and tested:
        raise InputError(
            f"alpha and screen test single causes, and {score!r} tests whole gates. Leave them out."
        )


def _check_common_causes(learner: Learner, cohort: Events) -> None:
    """Refuse burden or covariates where the score or the screen cannot adjust for them."""
    if learner.burden not in (None, True, False):
        raise InputError(
            f"burden must be True, False or None, not {learner.burden!r}. Give a measured one in covariates."
        )
    if learner.burden and learner.score != "auto":
        raise InputError(
            f"Only score='auto' can estimate burden. With {learner.score!r}, give it as a covariate."
        )
    if cohort.covariates is not None and learner.score in GATES_OF_SCORE:
        raise InputError(
            f"{learner.score!r} cannot allow for covariates. Use score='auto', which has gates too."
        )
    if cohort.covariates is not None and learner.screen == "capri":
        raise InputError("CAPRI's screen cannot allow for covariates. Use alpha in its place.")


def _lifted(given: Any, cohort: Events) -> dict[str, list[str]]:
    """The events of each column that is a pattern, from a dict or from a table of (pattern, event) rows."""
    if isinstance(given, str | os.PathLike):
        listing = read_frame(given, header=True)
        if listing.shape[1] != 2:
            raise InputError(f"{os.fspath(given)!r} needs two columns: a pattern, and one of its events.")
        given = listing.iloc[:, 1].groupby(listing.iloc[:, 0]).agg(list).to_dict()
    if not isinstance(given, Mapping | None):
        raise InputError("lifted must be a file, or a dict from each pattern's column to its events.")
    return {
        column: cohort.named(as_names(atoms))
        for name, atoms in (given or {}).items()
        for column in cohort.named(name)
    }
