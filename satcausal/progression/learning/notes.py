"""The notes that tell the user how a progression model was found."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from satcausal.data.options import listed
from satcausal.graphs.graph import Matrix
from satcausal.progression.learning.learner import GATE_INPUTS, Fit
from satcausal.progression.model.gates import GATES_OF_SCORE
from satcausal.progression.sampling.averaging import CANDIDATES

TITLES = {
    "bic": "BIC",
    "aic": "AIC",
    "loglik": "log-likelihood",
    "bdeu": "BDeu",
    "prima_facie": "the number of prima facie arcs",
}
MOST_GROUPS = MOST_NAMES = 4  # a note lists this many groups, and names in each, to stay about a line long


def _score(fit: Fit) -> Iterator[str]:
    score, limit = fit.learner.score, fit.learner.max_parents
    if score == "auto":
        yield (
            "Score: the sum of the arcs' log odds. They are estimated by sampling AND/OR networks, with "
            f"{fit.average.error_rate:.1%} of the entries taken to be errors and the "
            f"{max(CANDIDATES, limit or 0)} most correlated events as each one's possible causes."
        )
        yield _burden(fit)
    elif score in GATES_OF_SCORE:
        gates = " or ".join(gate.upper() for gate in GATES_OF_SCORE[score])
        inputs = GATE_INPUTS if limit is None else limit
        yield f"Score: BIC of {gates} gates with up to {inputs} inputs, less ln(events) for each arc."
    else:
        yield f"Score: {TITLES[score]}."
    if limit is not None:
        yield f"The limit on parents is {limit}, as asked."


def _burden(fit: Fit) -> str:
    """Say whether the model adjusts for mutational burden, the overall rate of events in a sample."""
    if fit.learner.burden is False:
        return "Burden is not allowed for, as asked."
    if not fit.with_burden:
        return "Burden does not vary by more than the arcs explain, so it is not allowed for."
    reason = ", as asked" if fit.learner.burden else ", since it varies between samples"
    source = (
        "these events and each sample's other alterations" if fit.rows.background.any() else "these events"
    )
    return f"Burden is allowed for{reason}. It is estimated from {source}."


def _groups(groups: list[list[str]]) -> str:
    more = f"; and {len(groups) - MOST_GROUPS} more groups" * (len(groups) > MOST_GROUPS)
    return "; ".join(listed(group, MOST_NAMES) for group in groups[:MOST_GROUPS]) + more


def _special_events(fit: Fit) -> Iterator[str]:
    """Name the events that are constant, identical to others, or tied in frequency."""
    names, pairs = fit.learner.events, fit.pairs
    constant, identical = [], defaultdict(list)
    tied: dict[float, list[str]] = defaultdict(list)
    for at, (name, is_constant) in enumerate(zip(names, pairs.constant, strict=False)):
        if is_constant:
            constant.append(name)
        elif not pairs.timed[at, at]:
            tied[pairs.ones[at]] += [name] * (not pairs.clonal[at].any())
            identical[pairs.values[:, at].tobytes()].append(name)
    if constant:
        yield f"These occur in every sample or in none, so they are left unconnected: {listed(constant)}."
    if groups := [group for group in identical.values() if len(group) > 1]:
        yield f"These occur in the same samples, so the data cannot tell them apart: {_groups(groups)}."
    strict = fit.nodewise and fit.learner.screen == "observed"
    if strict and (groups := [group for group in tied.values() if len(group) > 1]):
        yield f"These are equally frequent, so no arc joins them: {_groups(groups)}."


def _removed_arcs(fit: Fit, arcs: Matrix) -> Iterator[str]:
    """Say how many of the possible arcs each condition removed."""
    learner, (priority, raising) = fit.learner, fit.passed
    asked = learner.possible & ~learner.circular
    chosen = int((arcs & ~learner.definitions).sum())
    if learner.weighted or learner.score in GATES_OF_SCORE:
        if not chosen:
            yield "No arc that meets Suppes' conditions, or outweighs them, improves the score."
        return
    left = [
        int(np.sum(each))
        for each in (asked, asked & priority, asked & priority & raising, fit.allowed, arcs & fit.allowed)
    ]
    steps = ("temporal priority", "probability raising", "your knowledge", "the score")
    removed = [
        f"{step} removed {before - after:,}"
        for step, before, after in zip(steps, left, left[1:], strict=False)
        if before > after
    ]
    level = "" if learner.alpha is None else f" at level {learner.alpha:g}"
    tested = f" (CAPRI's screen{level})" if learner.screen == "capri" else level and f" (tested{level})"
    lead = "" if chosen else "No arc survived. "
    yield f"{lead}Of {left[0]:,} possible arcs{tested}, {', '.join(removed) or 'none was removed'}."


def _convergence(fit: Fit, arcs: Matrix) -> Iterator[str]:
    if fit.learner.score == "auto" and (count := int((arcs & ~fit.average.has_mixed).sum())):
        yield (
            f"For {count} of the arcs, the MCMC chains have not converged by split R-hat. "
            "Their probabilities are rough, and they get no verdict."
        )


def fit_notes(fit: Fit, arcs: Matrix | None) -> tuple[str, ...]:
    of_arcs = () if arcs is None else (*_removed_arcs(fit, arcs), *_convergence(fit, arcs))
    return (*_score(fit), *_special_events(fit), *of_arcs)
