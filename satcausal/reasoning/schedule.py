"""Share one time limit, and the cores or a cluster, among the many solves behind a table of questions."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from satcausal.budget import Budget
from satcausal.engines.base import Outcome
from satcausal.knowledge.statements import TRUE, Formula
from satcausal.parallel import IN_WORKER, dask_client, dask_slots, parallel_map
from satcausal.problem import tie
from satcausal.reasoning.reasoner import Findings, Reasoner
from satcausal.reasoning.rivals import bound_by_near_classes
from satcausal.threads import cores

JOINT_SHARE = 0.8  # of the time, offered to an engine that solves all the formulas at once
FIRST_TRY_SHARE = 0.3  # of the time then left, spent on trying each formula straight to a proof
ALONE_SECONDS = 5.0  # formulas still open after this long repay a copy of the problem for each core
START_SECONDS = 2.0  # kept back for sending the work to a cluster
ANSWER_SECONDS = 4e-6  # kept back for each formula, to turn its outcome into an answer
LAST_LOOK_SECONDS = 0.1  # for checking the unsolved formulas against every graph found
REACH_GROWTH = 4  # each round proves margins this many times as large as the last


def best_of_each(
    reasoner: Reasoner,
    formulas: Sequence[Formula],
    budget: Budget,
    decisive: float,
    scheduler: str | None,
    exact: bool,
) -> list[Outcome]:
    """`Reasoner.best` for many formulas.

    When time is short, each is first proven to cost `decisive` more than the optimum, and that bound is then
    raised in rounds. Without `exact`, only the first step is taken.
    """
    wanted = [formula for formula in formulas if not reasoner.problem.constants_in(formula)]
    solving = budget.part(at_most=budget.remaining - len(formulas) * ANSWER_SECONDS)
    if reasoner.features.shape_splits_classes and len(wanted) > 2:  # a single question is quick by itself
        bound_by_near_classes(reasoner, wanted, decisive, solving.part(FIRST_TRY_SHARE, ALONE_SECONDS))
    if exact:
        _solve(reasoner, wanted, solving, decisive, scheduler)
    else:
        optimum = reasoner.known(TRUE).cost
        _round(reasoner, wanted, solving, optimum + decisive + tie(optimum) / 2)
    last_look = Budget(solving.remaining + LAST_LOOK_SECONDS)
    return [reasoner.known(formula, hurried=last_look.expired) for formula in formulas]


def _solve(
    reasoner: Reasoner, formulas: Sequence[Formula], budget: Budget, decisive: float, scheduler: str | None
) -> None:
    if scheduler is None:
        _solve_jointly(reasoner, formulas, budget)
        _round(reasoner, formulas, budget.part(FIRST_TRY_SHARE, at_most=ALONE_SECONDS), math.inf)
    pending = reasoner.unsettled(formulas, budget)
    if pending and scheduler is not None:
        _on_cluster(reasoner, pending, budget, decisive, scheduler)
    elif len(pending) > 1 and budget.elapsed > 1 and cores() > 1 and not IN_WORKER.get():
        _on_cores(reasoner, pending, budget, decisive)
    else:
        _solve_singly(reasoner, pending, budget, decisive)


def _shares(formulas: Sequence[Formula], count: int) -> list[Sequence[Formula]]:
    return [formulas[first::count] for first in range(min(count, len(formulas)))]


def _on_cores(reasoner: Reasoner, formulas: Sequence[Formula], budget: Budget, decisive: float) -> None:
    """Threads share the budget, so Ctrl-C reaches them."""
    shares = _shares(formulas, cores())
    copies = [reasoner.separate() for _ in shares]
    with ThreadPoolExecutor(len(shares)) as pool:
        list(pool.map(lambda own, share: _solve_singly(own, share, budget, decisive), copies, shares))
    for own in copies:
        reasoner.adopt(own.findings)


def _on_cluster(
    reasoner: Reasoner, formulas: Sequence[Formula], budget: Budget, decisive: float, scheduler: str
) -> None:
    with dask_client(scheduler) as client:
        shares = _shares(formulas, dask_slots(client))
    sent = reasoner.separate()  # Dask may pickle it on a thread that cannot take this one's lock
    seconds = max(budget.remaining - START_SECONDS, budget.remaining / 2, 0.001)

    def solve_share(share: Sequence[Formula]) -> Findings:
        own, its_budget = sent.separate(), Budget(seconds)
        _solve_jointly(own, share, its_budget)
        _solve_singly(own, share, its_budget, decisive)
        return own.findings

    for findings in parallel_map(solve_share, shares, scheduler=scheduler):
        reasoner.adopt(findings)


def _solve_jointly(reasoner: Reasoner, formulas: Sequence[Formula], budget: Budget) -> None:
    budget.stage("Weighing the statements")
    if len(pending := reasoner.unsettled(formulas, budget)) > 1:
        outcomes = reasoner.engine.solve_each(pending, budget.part(JOINT_SHARE))
        for formula, outcome in () if outcomes is None else zip(pending, outcomes, strict=True):
            reasoner.record(formula, outcome)


def _solve_singly(reasoner: Reasoner, formulas: Sequence[Formula], budget: Budget, decisive: float) -> None:
    _round(reasoner, formulas, budget.part(FIRST_TRY_SHARE), math.inf)
    optimum = reasoner.known(TRUE).cost
    reach = decisive + 2 * tie(optimum)
    while formulas := reasoner.unsettled(formulas, budget):
        _round(reasoner, formulas, budget, optimum + reach)
        costs = (reasoner.known(formula).cost for formula in formulas if not budget.expired)
        nearest = min(costs, default=math.inf) - optimum
        reach = max(reach * REACH_GROWTH, nearest / REACH_GROWTH**3)


def _round(reasoner: Reasoner, formulas: Sequence[Formula], budget: Budget, cutoff: float) -> None:
    pending = reasoner.unsettled(formulas, budget)
    for done, formula in enumerate(pending):
        if budget.expired:
            return
        budget.stage(f"Question {done + 1} of {len(pending)}")
        # Each gets three times its even share of the time, since most questions need far less.
        reasoner.best(formula, budget.part(min(1.0, 3 / (len(pending) - done))), cutoff=cutoff)
