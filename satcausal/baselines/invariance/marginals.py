"""Ancestral constraints from changes in marginal distributions (Tian and Pearl 2001).

A change to some mechanisms moves the marginals of their variables' descendants, and no others.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, chi2_contingency, ks_2samp, kstwo

from satcausal.data.convert import require_rows
from satcausal.data.table import Environment, Table
from satcausal.errors import InputError
from satcausal.evidence.independence.base import MIN_ROWS
from satcausal.evidence.independence.tails import log_bayes_from_p
from satcausal.evidence.reading.columns import mean_normal_scores
from satcausal.evidence.reading.dependence import share_of_a_mean
from satcausal.graphs.series import lagged_name
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import Formula, ancestor, any_of
from satcausal.report.words import for_output

FORMAT_VERSION = 1  # of `MarginalChanges.to_dict`
SMALLEST_P = 1e-300  # keeps the logarithm finite


class Shift(NamedTuple):
    """The test of whether one variable's distribution differs between an environment and the baseline."""

    environment: str
    variable: str
    pvalue: float
    verdict: str  # "changed", "unchanged" or "undetermined"
    weight: float  # nats in favour of the verdict


@dataclass(frozen=True, repr=False)
class MarginalChanges(Knowledge):
    """The result of `marginal_changes`: knowledge that any method accepts, with the tests behind it."""

    baseline: str = ""
    shifts: tuple[Shift, ...] = ()
    notes: tuple[str, ...] = ()

    def to_text(self) -> str:
        """The statements as a knowledge file."""
        return "".join(
            f"{rule.text}\n" if rule.weight == math.inf else f"weighted({rule.text}, {rule.weight:.6g})\n"
            for rule in self.rules
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "baseline": self.baseline,
            "shifts": [shift._asdict() for shift in self.shifts],
            "knowledge": self.to_text().splitlines(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        changed: dict[str, list[str]] = {shift.environment: [] for shift in self.shifts}
        for shift in self.shifts:
            changed[shift.environment] += [shift.variable] if shift.verdict == "changed" else []
        sections = {
            f"Changed against {self.baseline}:": [
                f"{name}: {', '.join(variables) or 'nothing'}" for name, variables in changed.items()
            ],
            "So:": self.to_text().splitlines() or ["nothing follows"],
            "Notes:": list(self.notes),
        }
        parts = ("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)
        return for_output("\n\n".join(parts))


def compare_marginals(table: Table, alpha: float, hard: bool) -> MarginalChanges:
    """Test each variable in each environment against the baseline, with Bonferroni's correction."""
    baseline = _baseline(table)
    others = [each for each in table.environments if each is not baseline]
    present = [at for at in range(len(table.names)) if at not in table.past]
    level = alpha / (len(others) * len(present))
    weights: dict[Formula, float] = {}
    shifts: list[Shift] = []
    for environment in others:
        found = [
            _shift(table, baseline, environment, at, level) for at in present if at not in table.constant
        ]
        for statement, weight in _consequences(table, environment, {s.variable: s for s in found}):
            weights[statement] = max(weight, weights.get(statement, 0.0))  # the tests share the baseline
        shifts += found
    rules = [Rule(each, math.inf if hard else weight, str(each)) for each, weight in weights.items()]
    return MarginalChanges(
        tuple(sorted(rules, key=lambda rule: rule.text)), baseline.name, tuple(shifts), table.notes
    )


def _baseline(table: Table) -> Environment:
    """The first environment with no targets, preferring one that is known to have none."""
    if len(table.environments) < 2:
        raise InputError(
            "marginal_changes needs at least two environments. Name the column that tells them apart "
            "with environment, or give several tables."
        )
    untouched = [each for each in table.environments if not each.intervened | each.changed]
    if not untouched:
        raise InputError("marginal_changes needs an environment with no targets to compare with. Add one.")
    return min(untouched, key=lambda each: not each.targets_known)


def _shift(table: Table, baseline: Environment, environment: Environment, at: int, level: float) -> Shift:
    """Compare two distributions by the Kolmogorov-Smirnov test, or by Pearson's χ² for categories."""
    column = require_rows(table, "marginal_changes")[:, at]
    before, after = (column[each.rows][~np.isnan(column[each.rows])] for each in (baseline, environment))
    where = environment.name, table.names[at]
    if min(len(before), len(after)) < MIN_ROWS:
        return Shift(*where, 1.0, "undetermined", 0.0)
    rows = len(before) * len(after) / (len(before) + len(after))
    effective_rows = 1 / sum(
        1 / _effective_sample_size(table, each.rows, at) for each in (baseline, environment)
    )
    if (levels := table.levels[at]) is None:
        pvalue = kstwo.sf(ks_2samp(before, after, method="asymp").statistic, max(round(effective_rows), 1))
    else:
        counts = np.array([np.bincount(each.astype(int), minlength=len(levels)) for each in (before, after)])
        pearson = chi2_contingency(counts[:, counts.any(axis=0)])
        pvalue = chi2.sf(pearson.statistic * effective_rows / rows, pearson.dof) if pearson.dof else 1.0
    pvalue = max(float(pvalue), SMALLEST_P)
    log_odds = float(log_bayes_from_p(np.log([pvalue]), max(effective_rows, 1))[0])
    if pvalue < level and log_odds > 0:
        return Shift(*where, pvalue, "changed", log_odds)
    if pvalue >= level and log_odds < 0:
        return Shift(*where, pvalue, "unchanged", -log_odds)
    return Shift(*where, pvalue, "undetermined", 0.0)


def _effective_sample_size(table: Table, rows: NDArray[np.intp], at: int) -> float:
    """The number of a column's non-missing values, reduced for autocorrelation if they are a time series."""
    if table.subjects is not None:
        rows = rows[np.argsort(table.subjects[rows], kind="stable")]
    column = require_rows(table, "marginal_changes")[rows, at]
    column = column[~np.isnan(column)]
    if not table.serial and not table.past:
        return len(column)
    measured = table.levels[at] is None
    points = mean_normal_scores(column)[:, None] if measured else 1.0 * (column[:, None] == np.unique(column))
    return len(column) * float(share_of_a_mean(points).min())


def _with_its_lags(table: Table, name: str) -> list[str]:
    lags = (lagged_name(name, lag) for lag in range(1, len(table.past) + 1))
    return [name, *(each for each in lags if each in table.names)]


def _consequences(
    table: Table, environment: Environment, shifts: Mapping[str, Shift]
) -> Iterator[tuple[Formula, float]]:
    """Yield the ancestral statements that one environment's changes imply, with their weights."""
    targets = sorted(table.names[at] for at in environment.intervened | environment.changed)
    for moved in (shift for shift in shifts.values() if shift.verdict == "changed"):
        for still in shifts.values():
            # A target may have been cut off from its causes, so its marginal says nothing of them.
            if still.verdict == "unchanged" and still.variable not in targets:
                for name in _with_its_lags(table, moved.variable):
                    yield ~ancestor(name, still.variable), min(moved.weight, still.weight)
        # In a series, a target's effect may have taken more steps than the graph has lags.
        if environment.targets_known and targets and moved.variable not in targets and not table.past:
            yield any_of(ancestor(target, moved.variable) for target in targets), moved.weight
