"""Invariant causal prediction (Peters, Bühlmann and Meinshausen 2016)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.baselines.invariance.regressions import PooledRegressions, Sets
from satcausal.baselines.run import Run
from satcausal.data.convert import as_continuous, complete_rows, independent_rows, require_rows
from satcausal.data.options import listed
from satcausal.data.order import SERIAL_NOTE
from satcausal.data.table import Environment
from satcausal.errors import InputError, require_count, require_known
from satcausal.evidence.reading.dependence import independent_step
from satcausal.graphs.graph import Graph
from satcausal.records.record import fields_of
from satcausal.report.text import with_notes
from satcausal.results.result import Result

# The work is exponential in the number of predictors, so larger problems are refused at once.
MAX_SETS = 1 << 20  # every subset of 20 predictors
MAX_WORK = 1 << 30  # the number of sets times the squared number of predictors
BATCH_CELLS = 1 << 19  # of the matrices that are solved together: 4 MB


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InvarianceResult(Result):
    """The result of `icp`. `graph` holds the edges from `parents` into `target`, and no others."""

    target: str
    alpha: float
    parents: frozenset[str]  # with probability 1 - alpha, all are direct causes of the target
    pvalues: Mapping[str, float]  # per predictor, of the hypothesis that it is not a direct cause
    intervals: Mapping[str, tuple[float, float]]  # of each predictor's coefficient; empty if not `invariant`
    model_pvalue: float  # the largest p-value of any set
    accepted_matrix: NDArray[np.bool_]  # [set, predictor], in the order of `pvalues`

    @property
    def invariant(self) -> bool:
        """Whether any set passed the test. If none did, the model's assumptions fail."""
        return self.model_pvalue > self.alpha

    @cached_property
    def accepted(self) -> tuple[frozenset[str], ...]:
        """The sets that passed, smallest first."""
        names = np.array(list(self.pvalues), dtype=object)
        return tuple(frozenset(names[chosen]) for chosen in self.accepted_matrix)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "target": self.target,
            "alpha": self.alpha,
            "parents": sorted(self.parents),
            "pvalues": dict(self.pvalues),
            "intervals": {name: list(ends) for name, ends in self.intervals.items()},
            "invariant": self.invariant,
            "model_pvalue": self.model_pvalue,
        }

    def __str__(self) -> str:
        found = ", ".join(sorted(self.parents)) or "none can be shown"
        lines = [*self.heading(), f"Direct causes of {self.target} at level {self.alpha:g}: {found}"]
        if self.intervals:
            width = max(map(len, self.intervals))
            lines += ["", f"  {'':{width}}  {'lower':>10}  {'upper':>10}  {'p-value':>10}"]
            lines += [
                f"  {name:{width}}  {low:10.4g}  {high:10.4g}  {self.pvalues[name]:10.2g}"
                for name, (low, high) in self.intervals.items()
            ]
        return with_notes(lines, self.notes)


def invariant_causes(run: Run, target: str, alpha: float, max_parents: int | None) -> InvarianceResult:
    """Test every candidate set, and intersect those that pass."""
    require_known("target", target, run.position)
    table = independent_rows(as_continuous(complete_rows(run.table, "icp"), "icp"), "icp")
    run.source = table
    if independent_step(table) > 1:  # thinning would leave the past as a hidden cause
        raise InputError(
            f"icp needs the target's past among its predictors, or independent rows. {SERIAL_NOTE}"
        )
    child, values = run.position[target], require_rows(table, "icp")
    if child in table.past:
        raise InputError(f"The target {target!r} is a lag, whose causes are not modelled. Name its column.")
    environments, notes = _usable_environments(run, child)
    predictors, required = _predictors(run, child)
    groups = [values[each.rows[:, None], [*predictors, child]] for each in environments]
    if not np.ptp(np.concatenate([group[:, -1] for group in groups])):
        raise InputError(f"The target {target!r} is constant, so it has no causes to find. Choose another.")
    regressions = PooledRegressions(groups)
    sets = _candidate_sets(required, max_parents, regressions.rows)
    found = []
    for block in _blocks(sets):
        run.require_time()
        found.append(regressions.pvalues(block))
    pvalues = np.concatenate(found)
    accepted, names = sets[pvalues > alpha], [run.names[at] for at in predictors]
    shared = accepted.all(axis=0) if len(accepted) else required
    parents = [names[at] for at in np.flatnonzero(shared)]
    without = [float(pvalues[~members].max(initial=0)) if len(accepted) else 1.0 for members in sets.T]
    notes.append(_outcome(target, len(accepted), len(sets), bool(parents)))
    if max_parents is not None:
        notes.append(f"Only sets of at most {max_parents} were tried, as asked.")
    return InvarianceResult(
        **fields_of(run.result(Graph(run.names, [(name, target) for name in parents]), notes=notes)),
        target=target,
        alpha=float(alpha),
        parents=frozenset(parents),
        pvalues=dict(zip(names, without, strict=True)),
        intervals=_intervals(regressions, accepted, alpha, names),
        model_pvalue=float(pvalues.max()),
        accepted_matrix=accepted,
    )


def _usable_environments(run: Run, child: int) -> tuple[list[Environment], list[str]]:
    """The environments that do not intervene on the target, and a note on the others."""
    environments = run.table.environments
    usable = [each for each in environments if child not in each.intervened | each.changed]
    if len(usable) < 2:
        raise InputError(
            f"icp needs at least two environments that do not act on {run.names[child]!r}. "
            "Name the column that tells them apart with environment, or give several tables."
        )
    for each in usable:
        if len(each.rows) < 2:
            raise InputError(
                f"The environment {each.name!r} has one row. Merge it with another, or remove it."
            )
    left_out = [each.name for each in environments if child in each.intervened | each.changed]
    return usable, [f"Left out, since they act on the target: {listed(left_out)}."] if left_out else []


def _predictors(run: Run, child: int) -> tuple[list[int], NDArray[np.bool_]]:
    """The possible parents, and which of them knowledge requires."""
    barred = {child, *run.table.constant, *np.flatnonzero(run.edges.forbidden[:, child]).tolist()}
    predictors = sorted(set(range(len(run.names))) - set(barred), key=run.names.__getitem__)
    required = run.edges.required[predictors, child]
    if required.sum() < run.edges.required.sum():
        raise InputError(
            f"icp can honour only required edges from a varying column into {run.names[child]!r}. "
            "Remove the others, or use learn or discover."
        )
    return predictors, required


def _candidate_sets(required: NDArray[np.bool_], max_parents: int | None, rows: int) -> Sets:
    """Every set with the required members, smallest first."""
    if max_parents is not None:
        require_count("max_parents", max_parents, int(required.sum()))
    largest, free = len(required) if max_parents is None else max_parents, np.flatnonzero(~required)
    extra = range(min(largest - int(required.sum()), len(free)) + 1)
    count = sum(math.comb(len(free), size) for size in extra)
    if count > MAX_SETS or count * len(required) ** 2 > MAX_WORK:
        raise InputError(
            f"icp would test too many sets of these {len(required)} predictors. Set max_parents lower, "
            "choose fewer columns, or rule out parents with knowledge."
        )
    if min(largest, len(required)) > rows - 2:
        raise InputError(f"{rows} rows are too few for so many predictors. Set max_parents, or add rows.")
    sets, start = np.tile(required, (count, 1)), 0
    for size in extra:
        members = np.array(list(combinations(free.tolist(), size)), dtype=np.intp)
        np.put_along_axis(sets[start : start + len(members)], members, True, axis=1)
        start += len(members)
    return sets


def _blocks(sets: Sets) -> list[Sets]:
    step = 1 + BATCH_CELLS // (sets.shape[1] + 1) ** 2
    return [sets[start : start + step] for start in range(0, len(sets), step)]


def _intervals(
    regressions: PooledRegressions, accepted: Sets, alpha: float, names: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """The union of each coefficient's intervals over the accepted sets."""
    if not len(accepted):
        return {}
    low: Floats = np.full(len(names), np.inf)
    high = -low
    for block in _blocks(accepted):
        lows, highs = regressions.intervals(block, alpha)
        low, high = np.minimum(low, lows.min(axis=0)), np.maximum(high, highs.max(axis=0))
    return {name: (float(a) + 0.0, float(b) + 0.0) for name, a, b in zip(names, low, high, strict=True)}


def _outcome(target: str, accepted: int, tried: int, any_parent: bool) -> str:
    if not accepted:
        return (
            f"No set is invariant, so the data name no cause. An environment may act on {target!r} itself, "
            "a cause may be hidden, or the mechanism may not be linear."
        )
    passed = f"{accepted:,} of {tried:,} sets passed the invariance test."
    if any_parent:
        return f"{passed} The other variables may be causes too."
    return f"{passed} They share no variable: these environments differ too little to single out a cause."
