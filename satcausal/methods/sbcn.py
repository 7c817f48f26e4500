"""Suppes-Bayes causal networks (Ramazzotti et al.): the order in which events accumulate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from satcausal.budget import Budget
from satcausal.errors import InputError, require_count, require_known
from satcausal.evidence.basis import Basis
from satcausal.evidence.families import FamilySource
from satcausal.evidence.reading.record import Column, Reading
from satcausal.formats.cohorts.loading import EventOptions, load_events
from satcausal.knowledge.rules import Knowledge
from satcausal.methods.exact import solve_exactly
from satcausal.options import known_options, split
from satcausal.parallel import seed_streams
from satcausal.problem import Problem
from satcausal.progress import ProgressOption
from satcausal.progression.assessment.confidence import (
    BOOTSTRAPS,
    Bootstrap,
    bootstrapped,
    cross_validated,
    row_sampler,
)
from satcausal.progression.learning.learner import COUNTED, Learner
from satcausal.progression.learning.options import ModelOptions, prepared, read_cohort
from satcausal.progression.model.rows import Rows
from satcausal.progression.result import ProgressionResult
from satcausal.progression.search.engine import general_engine
from satcausal.progression.search.sources import counted_scores
from satcausal.progression.solving import engine_of, progression_result
from satcausal.records.record import Status
from satcausal.results.exact import ExactResult


class SbcnOptions(EventOptions, ModelOptions, total=False):
    """The options that turn a cohort's files into the problem of `sbcn`."""


@known_options
def sbcn(
    events: Any,
    *,
    score: str = "auto",
    max_parents: int | None = None,
    ess: float | None = None,
    knowledge: Any = None,
    covariates: Any = None,
    burden: bool | None = None,
    alpha: float | None = None,
    screen: str = "observed",
    order: Any = None,
    clonality: bool | str = False,
    weighted: bool = False,
    patterns: Any = None,
    groups: Any = None,
    same_gene: bool = False,
    search_patterns: bool = False,
    lifted: Any = None,
    columns: Any = None,
    exclude: Any = None,
    min_frequency: float | None = None,
    top: int | None = None,
    samples: Any = None,
    header: bool | None = None,
    encoding: str | None = None,
    silent: bool = False,
    by_type: bool = False,
    low_level: bool | None = None,
    bootstrap: int = 0,
    resampling: str = "nonparametric",
    scheduler: str | None = None,
    folds: int = 0,
    compare: bool = False,
    engine: str = "auto",
    time_limit: float | None = 60,
    seed: int = 0,
    progress: ProgressOption = None,
) -> ProgressionResult:
    """Find the order in which events accumulate. Every arc meets Suppes' two conditions.

    Parameters
    ----------
    events
        Anything that `load_events` takes: a 0/1 table, a MAF, a GISTIC table, or a list of them.
    score
        "auto", the most accurate; "bic", "aic", "loglik" or "bdeu", which are solved exactly; "prima_facie"
        for every arc that meets the conditions; or "cmpn", "dmpn", "xmpn" or "mpn" for gates. Gate scores and
        `search_patterns` allow up to 300,000 sets of inputs, which is about 120 events at three inputs.
    max_parents, ess, knowledge
        As for `learn`.
    covariates
        Subtype, stage or the like: a table, Series, array or file, or columns of `events` or `samples`.
    burden
        Whether "auto" allows for each sample's mutation burden. By default it does where burden varies.
    alpha, screen, order, weighted
        How the conditions apply, as for `suppes`.
    clonality
        Order pairs by a MAF's cell or allele fractions where those decide. A string names their column.
    patterns, same_gene, search_patterns
        Formulas over events that may act as one cause: stated, made of each gene's events, or searched for.
    groups
        Try a gate on every two or more of up to 8 genes: a list for OR, or `{"xor": [...]}`.
    lifted
        For columns that already are patterns: a dict, or a file of two columns, that gives their events.
    columns, exclude, min_frequency, top, samples, header, encoding, silent, by_type, low_level
        How the cohort is read, as for `load_events`.
    bootstrap, resampling
        The number of full refits, and whether their cohorts are "nonparametric" or "parametric".
    scheduler
        The address of a Dask scheduler for the bootstrap, which otherwise uses the local cores.
    folds
        The number of folds of a cross-validation.
    compare
        Also fit the unconstrained Bayesian network, to be drawn beside the model.
    engine, time_limit, seed, progress
        As for `learn`. The seed draws the replicates and folds; the model itself does not depend on it.

    Returns
    -------
    ProgressionResult
        An `ExactResult` with the model's `arcs`, `exclusions` and `gates`.

    Examples
    --------
    >>> import satcausal as sc
    >>> cohort = sc.simulate_progression("tree", events=4, samples=200, seed=1)
    >>> sc.sbcn(cohort.data).graph == cohort.graph
    True
    """
    for name, count in (("bootstrap", bootstrap), ("folds", folds), ("seed", seed)):
        require_count(name, count)
    require_known("resampling", resampling, BOOTSTRAPS)
    if clonality and bootstrap and resampling == "parametric":
        raise InputError("The fitted model has no allele fractions to draw. Use resampling='nonparametric'.")
    reading = EventOptions(
        columns=columns, exclude=exclude, min_frequency=min_frequency, top=top, samples=samples,
        header=header, encoding=encoding, silent=silent, by_type=by_type, low_level=low_level,
        covariates=covariates, clonality=clonality,
    )  # fmt: skip
    options = ModelOptions(
        score=score, max_parents=max_parents, ess=ess, knowledge=knowledge, burden=burden, alpha=alpha,
        screen=screen, order=order, weighted=weighted, patterns=patterns, groups=groups, same_gene=same_gene,
        search_patterns=search_patterns, lifted=lifted,
    )  # fmt: skip
    with Budget(time_limit, progress) as budget:
        cohort, learner, hypotheses = prepared(read_cohort(events, reading), options)
        if folds and not 2 <= folds <= len(cohort.samples) // 2:
            raise InputError(
                f"folds must lie between 2 and half the {len(cohort.samples)} samples, not {folds}."
            )
        rows = Rows.of(cohort)
        fit = learner.on(rows, seed)
        solver = engine_of(fit, engine, seed, budget)
        result = progression_result(solve_exactly("sbcn", solver, budget, learner.types), solver, fit, cohort)
        result = replace(result, basis=_basis(learner.types, len(cohort.samples)))
        if result.graph is not None and bootstrap:
            found = bootstrapped(
                fit, rows, result.graph.directed, bootstrap, resampling, seed, budget, scheduler
            )
            notes = result.notes + _shortfall("replicates", found.replicates, bootstrap)
            result = replace(result, bootstrap=found if found.replicates else None, notes=notes)
        if result.graph is not None and folds:
            held_out = cross_validated(learner, cohort, hypotheses, folds, seed, budget)
            notes = result.notes + _shortfall("folds", len(held_out), folds)
            result = replace(result, folds=tuple(held_out), notes=notes)
        if compare:
            network, shares = _unconstrained(learner, rows, bootstrap, seed, budget)
            result = replace(result, unconstrained=network, unconstrained_bootstrap=shares)
        return replace(result, seconds=budget.elapsed)


def suppes(
    events: Any,
    *,
    alpha: float | None = None,
    screen: str = "observed",
    order: Any = None,
    weighted: bool = False,
    seed: int = 0,
    **reading: Unpack[EventOptions],
) -> Knowledge:
    """Temporal priority and probability raising, as knowledge for `learn`, `discover` or `export`.

    Parameters
    ----------
    events
        Anything that `load_events` takes.
    alpha
        Require both conditions to be significant at this level, adjusted over all pairs.
    screen, seed
        "observed" frequencies, or "capri" for that program's bootstrap screen, which uses the seed.
    order
        A list of events or groups of them, earliest first, or a dict of times. It replaces frequency.
    weighted
        An arc that fails a condition is not forbidden, but costs the evidence against it, in nats.
    **reading
        The options of `load_events`. With `covariates`, probability raising holds given them.

    Returns
    -------
    Knowledge
        To pass as `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> cohort = sc.simulate_progression("and_single", events=4, samples=200, seed=1)
    >>> print(sc.learn(cohort.data, score="bic", knowledge=sc.suppes(cohort.data)).status)
    optimal
    """
    options = ModelOptions(score="bic", alpha=alpha, screen=screen, order=order, weighted=weighted)
    cohort, learner, _ = prepared(load_events(events, **reading), options)
    return Knowledge(tuple(learner.on(Rows.of(cohort), seed).suppes_rules()))


@known_options
def progression_problem(
    events: Any, *, seed: int = 0, **options: Unpack[SbcnOptions]
) -> Problem[FamilySource]:
    """The problem that `sbcn` solves with these options."""
    cohort = read_cohort(events, split(options, EventOptions)[0])
    cohort, learner, _ = prepared(cohort, split(options, ModelOptions)[0])
    return learner.on(Rows.of(cohort), seed).problem


def _unconstrained(
    learner: Learner, rows: Rows, replicates: int, seed: int, budget: Budget
) -> tuple[ExactResult, Bootstrap | None]:
    """The Bayesian network of the same events with no conditions, and how often each pair is linked."""
    score = learner.score if learner.score in COUNTED else "bic"

    def learned(own: Rows, step: Budget) -> ExactResult:
        source = counted_scores(learner.events, own.values, score, learner.max_parents, learner.ess)
        return solve_exactly("learn", general_engine("auto", Problem(source), seed), step, {})

    network = learned(rows, budget.part(0.5 if replicates else 1.0))
    sample, links = row_sampler(rows), []
    for stream in seed_streams(seed, replicates):
        if not budget.expired:
            again = learned(sample(np.random.default_rng(stream)), budget)
            links += [again.graph.adjacency] if again.graph and again.status is Status.OPTIMAL else []
    return network, Bootstrap("nonparametric", len(links), np.mean(links, axis=0)) if links else None


def _shortfall(what: str, done: int, asked: int) -> tuple[str, ...]:
    note = f"Only {done} of {asked} {what} count: the rest ran out of time or had no legal graph."
    return (note,) if done < asked else ()


def _basis(types: Mapping[str, str], samples: int) -> Basis:
    columns = {name: Column(kind, "recorded", 0) for name, kind in types.items()}
    return Basis(Reading(columns=columns, source="events", automatic=False, rows=samples, rows_used=samples))
