"""Weighted facts from a table or an oracle: test every pair given every conditioning set up to a size."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import Budget
from satcausal.data.table import Table
from satcausal.errors import InputError, OutOfTime, require_count, require_known, require_level
from satcausal.evidence.counting import Sets, as_sets
from satcausal.evidence.facts import MAX_FACTS, Facts
from satcausal.evidence.independence.base import (
    Columns,
    IndependenceTest,
    Outcomes,
    WithinEnvironments,
)
from satcausal.evidence.independence.catalogue import TestOption
from satcausal.evidence.independence.plan import Plan, Setting, plan_oracle, plan_table
from satcausal.graphs.graph import Graph

WEIGHTS = {
    "bayes": "weighted by their log Bayes factors",
    "pvalue": "weighted by |ln p - ln {alpha:g}|",
    "constant": "each of weight 1",
    "hard": "taken as certain",
}
BATCH_SECONDS = 0.1  # batches grow until they take this long, so the time limit is noticed soon
SMALLEST_BATCH, BATCH_GROWTH = 4, 16  # start small, since a test may be slow, and trust no single timing far
CLOCK_TICK = 1e-6  # seconds; keeps a batch that seems to take no time from dividing by zero
# The scale of the margin that a verdict needs; see `_threshold`. Both were chosen on simulations, and
# benchmarks/verdicts.py measures their error rates on others. Categorical and ordinal variables attenuate
# effects, so tests miss more real links, and a verdict needs a larger margin.
THRESHOLD_PER_TEST, WITH_CATEGORIES = 32, 54
GRACE_SECONDS = 5  # the tests with no conditioning set get this long, because no result exists without them
NO_EVIDENCE = 1e-9  # a smaller weight is rounding error


def compute_facts(
    source: Table | Graph,
    budget: Budget,
    *,
    test: TestOption = "auto",
    weights: str = "bayes",
    alpha: float = 0.05,
    max_conditioning: int | str | None = "auto",
    hidden: Iterable[str] = (),
    interventions: Sequence[Iterable[str]] | None = None,
    separation: str = "sigma",
) -> Facts:
    """Run the tests, smallest conditioning sets first, until all are done or the budget ends.

    `max_conditioning=None` asks for all sets. The last three options are for a graph as oracle:
    `interventions` lists each experiment's targets, with `[]` for plain observation.
    """
    require_known("weights", weights, WEIGHTS)
    require_level("alpha", alpha)
    if isinstance(source, Graph):
        plan = plan_oracle(source, test, hidden, interventions or [()], separation)
        weights = "constant" if weights == "constant" else "hard"
    elif hidden or interventions:
        raise InputError(
            "hidden and interventions are for a graph as oracle. A table has exclude and targets."
        )
    else:
        plan = plan_table(source, test)
    budget.stage("Testing")
    largest = max((_largest_set(setting) for setting in plan.samples), default=0)
    limit, notes = _size_limit(plan, max_conditioning, largest)
    keys, log_p, log_bayes, stopped = _run(plan, limit, budget)
    evidence = log_bayes if weights == "bayes" else math.log(alpha) - log_p
    kept = np.abs(evidence) > NO_EVIDENCE
    weight = {"constant": 1.0, "hard": math.inf}.get(weights) or np.abs(evidence[kept])
    described = f"Ran {len(kept):,} {plan.title} tests, {WEIGHTS[weights].format(alpha=alpha)}."
    idle = [f"Tests with too few rows to give evidence: {(~kept).sum():,}."] if not kept.all() else []
    x, y, given, intervened = np.ascontiguousarray(keys[:, kept])
    in_nats = weights in ("bayes", "pvalue")
    return Facts(
        *(plan.variables, x, y, given, intervened, evidence[kept] < 0, np.full(len(x), weight)),
        in_nats=in_nats,
        threshold=_threshold(source, plan, len(kept)) if in_nats and isinstance(source, Table) else 0.0,
        isolated=plan.isolated,
        context=tuple(plan.context),
        context_targets=tuple(plan.context.values()),
        detectable=plan.detectable,
        basis=plan.basis,
        notes=(*plan.notes, described, *(stopped or notes), *idle),
    )


def _threshold(table: Table, plan: Plan, tests: int) -> float:
    """The margin that a verdict needs by default.

    Tests on the same rows repeat each other's errors, so it grows with the number of tests a pair. It shrinks
    with the root of the sample size, but is at least the weight of two tests that find independence.
    """
    pairs = sum(_count(setting, 0) for setting in plan.samples)
    rows = table.rows / max(len(table.environments), 1)
    one_test = math.log(rows) / 2  # the most that an independence weighs; alone, it misleads too often
    per_test = WITH_CATEGORIES if any(table.levels) else THRESHOLD_PER_TEST
    return max(2 * one_test, per_test * tests / max(pairs, 1) / math.sqrt(rows))


def _largest_set(setting: Setting) -> int:
    return max(len(setting.variables) - (2 if setting.node is None else 1), 0)


def _count(setting: Setting, size: int) -> int:
    """The number of tests whose conditioning set has this size."""
    count, free = len(setting.variables), 2 if setting.node is None else 1
    return math.comb(count, size) * math.comb(max(count - size, 0), free)


def _size_limit(plan: Plan, option: int | str | None, largest: int) -> tuple[int, list[str]]:
    """The largest conditioning set that `max_conditioning` allows, and a note if that is a limit."""
    totals = {
        setting: np.cumsum([_count(setting, size) for size in range(largest + 1)], dtype=float)
        for setting in plan.samples
    }
    overall = sum(totals.values(), np.zeros(largest + 1))
    if option == "auto":
        fits = np.all([total <= plan.affordable for total in totals.values()], axis=0) & (
            overall <= MAX_FACTS
        )
        limit, why = max(int(fits.sum()) - 1, min(largest, 1)), "; max_conditioning raises this limit"
    elif option is None:
        limit, why = largest, ""
    else:
        require_count("max_conditioning", option)
        limit, why = min(int(option), largest), ", as asked"
    if overall[limit] > MAX_FACTS:
        raise InputError(
            f"Conditioning sets up to size {limit} make {overall[limit]:,.0f} tests, and the limit is "
            f"{MAX_FACTS:,}. Lower max_conditioning, or use fewer columns."
        )
    return limit, [f"Conditioning sets were limited to size {limit}{why}."] if limit < largest else []


def _queries(setting: Setting, size: int) -> tuple[Columns, Columns, Sets]:
    """The tests of one size, set by set, as positions in the sample."""
    count = len(setting.variables)
    sets = np.fromiter(chain.from_iterable(combinations(range(count), size)), np.int32)
    sets = sets.reshape(math.comb(count, size), size)
    outside = np.ones((len(sets), count), dtype=bool)
    outside[np.arange(len(sets))[:, None], sets] = False
    free = as_sets(np.nonzero(outside)[1]).reshape(len(sets), count - size)
    if setting.node is None:
        x, y = (free[:, ends] for ends in np.triu_indices(count - size, 1))
    else:
        x, y = free, np.full_like(free, count)
    return x.ravel(), y.ravel(), np.repeat(sets, x.shape[1], axis=0)


def _keys(setting: Setting, x: Columns, y: Columns, given: Sets) -> NDArray[np.int64]:
    """The rows x, y, given and intervened of `Facts`."""
    variable = np.array([*setting.variables, setting.node or 0], dtype=np.int64)
    masks = np.full(len(x), sum(1 << at for at in setting.fixed))
    for column in given.T:
        masks |= 1 << variable[column]
    return np.stack(
        [variable[x], variable[y], masks, np.full(len(x), sum(1 << at for at in setting.intervened))]
    )


class _Runner:
    """Runs tests in batches that are short enough for the budget to stop them."""

    def __init__(self, budget: Budget) -> None:
        self.budget, self._batch = budget, SMALLEST_BATCH
        self.out_of_time = False

    def run(self, test: IndependenceTest, x: Columns, y: Columns, given: Sets) -> Outcomes:
        """The tests' outcomes. Tests that were not reached in time give no evidence."""
        outcomes, done = Outcomes.empty(len(x)), 0
        while done < len(x):
            if self.budget.expired:
                self.out_of_time = True
                break
            at, before = slice(done, done + self._batch), self.budget.elapsed
            outcomes.put(at, test(x[at], y[at], given[at]))
            rate = len(x[at]) / max(self.budget.elapsed - before, CLOCK_TICK)
            self._batch = int(np.clip(rate * BATCH_SECONDS, SMALLEST_BATCH, BATCH_GROWTH * self._batch))
            done = at.stop
            self.budget.report(math.inf, -math.inf)
        return outcomes


def _run(plan: Plan, limit: int, budget: Budget) -> tuple[NDArray[np.int64], Floats, Floats, list[str]]:
    """The tests' keys, log p-values and log Bayes factors, and a note if time ran out."""
    runner, notes = _Runner(budget), []
    results = [(np.empty((4, 0), dtype=np.int64), np.empty(0), np.empty(0))]
    for size in range(limit + 1):
        layer, runner.budget = [], budget if size else budget.at_least(GRACE_SECONDS)
        for setting, tests in plan.samples.items():
            if _count(setting, size) and not runner.out_of_time:
                queries = _queries(setting, size)
                outcomes = runner.run(tests[0] if len(tests) == 1 else WithinEnvironments(tests), *queries)
                layer.append((_keys(setting, *queries), outcomes.log_p, outcomes.log_bayes))
        if runner.out_of_time and size:
            notes.append(f"Time ran out, so conditioning sets were limited to size {size - 1}.")
            break
        if runner.out_of_time:
            raise OutOfTime(
                "Stopped before every pair was tested once. Raise time_limit or use fewer columns."
            )
        results += layer
    keys, log_p, log_bayes = (np.concatenate(parts, axis=-1) for parts in zip(*results, strict=True))
    return keys, log_p, log_bayes, notes
