"""How far a progression model can be trusted: bootstraps, cross-validation and arc posteriors."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from satcausal.arrays import Floats
from satcausal.budget import Budget, StopFlag
from satcausal.data.events import Events
from satcausal.errors import InputError
from satcausal.graphs.graph import Matrix
from satcausal.graphs.separation import is_acyclic
from satcausal.knowledge.edges import edge_constraints
from satcausal.parallel import parallel_map, seed_streams
from satcausal.progression.assessment.fitted import fitted_model, smoothed
from satcausal.progression.learning.learner import Fit, Learner
from satcausal.progression.model.conditions import NO_LIKELIHOOD
from satcausal.progression.model.patterns import Hypotheses
from satcausal.progression.model.rows import Rows
from satcausal.threads import on_all_cores

T = TypeVar("T")
BOOTSTRAPS = ("nonparametric", "parametric")
# A time limit must be positive even after the deadline: that of a solver, and that of a job yet to start.
SHORTEST_LIMIT, EXPIRED = 1e-3, 1e-9
Job = tuple[int, np.random.SeedSequence]
Sampler = Callable[[np.random.Generator], Rows]


class Bootstrap(NamedTuple):
    kind: str
    replicates: int
    shares: Floats  # the share of replicates that have each arc; rows are causes


class Fold(NamedTuple):
    """One fold of cross-validation. Log-likelihoods are per held-out sample."""

    samples: int
    arcs: int
    loglik: float
    independent_loglik: float  # with no arcs
    error: float  # the share of held-out values that the events before them mispredict


def row_sampler(rows: Rows) -> Sampler:
    """The nonparametric bootstrap: samples are drawn with replacement."""
    ordered = rows.take(rows.order)
    return lambda rng: ordered.take(rng.integers(len(rows.values), size=len(rows.values)))


def _model_sampler(fit: Fit, arcs: Matrix, rows: Rows) -> Sampler:
    """The parametric bootstrap: each sample keeps its covariates and gets new events from the model."""
    model, order = fitted_model(fit, arcs), rows.order
    ordered = rows.take(order)
    return lambda rng: ordered._replace(values=model.sample(order, rng))


def _each(
    work: Callable[[int, np.random.Generator, Budget, StopFlag], T | None],
    count: int,
    seed: int,
    budget: Budget,
    scheduler: str | None = None,
) -> list[T]:
    """Run `count` jobs on all cores or a cluster, each with its own random stream.

    Jobs that run out of time or return None are left out.
    """
    jobs, deadline = list(enumerate(seed_streams(seed, count))), time.time() + budget.remaining

    def one(job: Job, within: Budget, stop: StopFlag) -> T | None:
        return None if stop[0] else work(job[0], np.random.default_rng(job[1]), within, stop)

    def remote(job: Job) -> T | None:
        within = Budget(max(deadline - time.time(), EXPIRED))
        return within.run(lambda stop: one(job, within, stop))

    if scheduler is None:
        outcomes = budget.run(lambda stop: on_all_cores(lambda job: one(job, budget, stop), jobs))
    else:
        outcomes = parallel_map(remote, jobs, scheduler=scheduler)
    return [outcome for outcome in outcomes if outcome is not None]


def _time_left(budget: Budget) -> float | None:
    return None if budget.remaining == math.inf else max(budget.remaining, SHORTEST_LIMIT)


def bootstrapped(
    fit: Fit,
    rows: Rows,
    arcs: Matrix,
    replicates: int,
    kind: str,
    seed: int,
    budget: Budget,
    scheduler: str | None = None,
) -> Bootstrap:
    """Refit the whole model to resampled cohorts, and return the share of them that have each arc."""
    budget.stage("Bootstrapping")
    learner = fit.learner
    sample = _model_sampler(fit, arcs, rows) if kind == "parametric" else row_sampler(rows)

    def replicate(_: int, rng: np.random.Generator, within: Budget, stop: StopFlag) -> np.ndarray | None:
        found = learner.on(sample(rng), rng, stop).arcs(_time_left(within))
        return None if found is None else np.flatnonzero(found)

    found = _each(replicate, replicates, seed, budget, scheduler)
    counts = np.bincount(np.concatenate([np.zeros(0, int), *found]), minlength=arcs.size).reshape(arcs.shape)
    return Bootstrap(kind, len(found), counts / max(len(found), 1))


def fold_numbers(samples: int, folds: int, seed: int) -> np.ndarray:
    """Assign each sample a fold at random. The samples are taken in `Rows.order`."""
    return np.random.default_rng(seed).permutation(samples) % folds


def cross_validated(
    learner: Learner, events: Events, hypotheses: Hypotheses, folds: int, seed: int, budget: Budget
) -> list[Fold]:
    """Learn the whole model and any searched patterns without each fold, then predict its genotypes."""
    budget.stage("Cross-validating")
    rows = Rows.of(events)
    rows, fold_of = rows.take(rows.order), fold_numbers(len(rows.values), folds, seed)
    stated = hypotheses._replace(search=False).lift(events)[0]

    def validate(fold: int, rng: np.random.Generator, within: Budget, stop: StopFlag) -> Fold | None:
        own, train, test = learner, rows.take(fold_of != fold), rows.values[fold_of == fold]
        if hypotheses.search:
            found = Hypotheses(search=True).lift(Events(events.names, (), train.values))[0]
            own = replace(learner, patterns=stated | found)
        fit = own.on(train, rng, stop)
        arcs = fit.arcs(_time_left(within))
        if arcs is None:
            return None
        model, frequencies = fitted_model(fit, arcs).log_chances(test), smoothed(train.values)
        return Fold(
            samples=len(test),
            arcs=int((arcs & ~own.definitions).sum()),
            loglik=float(model.sum() / len(test)),
            independent_loglik=float(np.log(np.where(test, frequencies, 1 - frequencies)).sum() / len(test)),
            error=float((model < math.log(0.5)).mean()),
        )

    return _each(validate, folds, seed, budget)


def arc_posteriors(fit: Fit, budget: Budget) -> Floats:
    """Each arc's probability. Except under "auto" it is exact, with each graph weighted by exp(score)."""
    learner = fit.learner
    if learner.score == "auto":
        return fit.average.probability * (fit.allowed | learner.weighted)
    if learner.score == "prima_facie":
        raise InputError(NO_LIKELIHOOD)
    if fit.nodewise and learner.only_bans and is_acyclic(fit.allowed | learner.definitions):
        choice = budget.run(lambda stop: fit.relax(stop, posterior=True))
        if budget.expired or choice.posterior is None:
            raise InputError(
                "Time ran out before all parent sets were summed. Raise time_limit or set max_parents."
            )
        return choice.posterior
    return _over_dags(fit, budget)


def _over_dags(fit: Fit, budget: Budget) -> Floats:
    """Sum over DAGs, for when the events' parent sets cannot be chosen independently."""
    from satcausal.engines.families.posterior import posterior

    problem = fit.problem
    known = edge_constraints(problem.knowledge, problem.variables)
    if known.unexpressed or known.required_either_way.any():
        raise InputError(
            "Arc posteriors need hard conditions, and knowledge that only requires or forbids arcs."
        )
    return posterior(problem.evidence, budget, known.required, known.forbidden).edges
