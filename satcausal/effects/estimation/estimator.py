"""One comparison in one table, estimated under any adjustment set or through an instrument."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Flags, Floats
from satcausal.data.options import listed
from satcausal.effects.estimation import censoring
from satcausal.effects.estimation.comparison import Comparison
from satcausal.effects.estimation.estimates import Estimate, Interval, pooled, ratio_interval
from satcausal.effects.estimation.learners import Effort
from satcausal.effects.estimation.missing import Completed, completed
from satcausal.effects.estimation.rows import (
    FEWEST_IN_GROUP,
    Rows,
    as_features,
    features_of,
    indicators,
    level_numbers,
    numbers_of,
    usable_rows,
)
from satcausal.effects.estimation.targets import Approach, Fit, between_levels, joined, per_dose
from satcausal.errors import InputError
from satcausal.evidence.gaussian import Correlations
from satcausal.regression.scaling import group_means, standardised

FEWEST_CLUSTERS = 4  # The standard error comes from the spread between clusters, and fewer cannot show it.
SPARE_ROWS = 3  # the fewest residual degrees of freedom, below which Student's t has no variance
ROWS_PER_COVARIATE = 5  # With fewer, a covariate that is only a precaution costs too much precision.
VARIES_WITHIN = (
    0.1  # Subject fixed effects are used if the cause changes within more than this share of them.
)
DOSES = 41  # points on a curve
UNDRAWN = 0.025  # the share of rows beyond each end of a curve, where the data are too sparse to draw it


class Estimated(NamedTuple):
    fit: Fit
    rows: int  # that were used
    data: Completed | None = None  # None for a covariance matrix
    approach: Approach = Approach()


class Instrumented(NamedTuple):
    on_outcome: Estimated  # the instrument's effect
    on_cause: Estimate
    estimate: float
    interval: Interval | None  # None if the instrument is too weak to bound the effect


class Estimator:
    """Fits one comparison. With `experimental`, it uses only the rows in which the cause was set.

    Covariates are given by name, and may include the table's subject and environment columns.
    """

    def __init__(
        self, comparison: Comparison, *, randomised: bool = False, experimental: bool = False
    ) -> None:
        self.comparison, self.table = comparison, comparison.table
        self._randomised, self._seed = randomised or experimental, comparison.request.seed
        self._usable = usable_rows(self.table, comparison.cause, experimental=experimental)
        self._column = {name: at for at, name in enumerate(self.table.names)}
        self._cause = self.table.names[comparison.cause]
        self.notes: list[str] = []

    def fit(self, covariates: Sequence[str], effort: Effort = Effort.TREES) -> Estimated | None:
        """Estimate with these covariates. None if they fix the cause. `Effort.LINES` gives no curve."""
        comparison = self.comparison
        if self.table.values is None:
            return self._from_covariance(covariates)
        within = self._is_within(covariates, self._rows)
        approach = Approach(comparison.event is not None, self._randomised, within, effort, self._seed)
        data = self._completed(self._rows, covariates, approach, has_levels=bool(comparison.levels))
        self._require_groups(first := data.copies[0])
        if comparison.levels:
            fits = [
                between_levels(rows, *comparison.levels, comparison.among, approach) for rows in data.copies
            ]
        else:
            doses = () if approach.straight else _doses(first.cause)
            fits = [per_dose(rows, doses, comparison.doses, approach) for rows in data.copies]
        found = [fit for fit in fits if fit]
        return Estimated(joined(found, pooled), len(first.cause), data, approach) if all(fits) else None

    def through(
        self,
        instrument: str,
        covariates: Sequence[str],
        *,
        randomised: bool = False,
        effort: Effort = Effort.TREES,
    ) -> Instrumented | None:
        """The Wald ratio: the instrument's effect on the outcome over its effect on the cause.

        None if the instrument does not vary enough, or has no effect on the cause.
        """
        levels, doses, column = self.comparison.levels, self.comparison.doses, self._column[instrument]
        if self.table.values is None:
            return self._through_covariance(column, covariates)
        rows, is_binary = self._rows, len(self.table.levels[column] or ()) == 2
        rows = rows._replace(uptake=rows.cause)
        if levels:
            rows = rows._replace(uptake=indicators(rows.cause, levels[:1])[:, 0])
            rows = rows.take(np.isin(rows.cause, levels) | np.isnan(rows.cause))
        rows = rows._replace(cause=self._as_instrument(column, rows))
        approach = Approach(False, randomised, self._is_within(covariates, rows), effort, self._seed)
        data = self._completed(rows, covariates, approach, has_levels=is_binary, instrument=instrument)
        if is_binary and min(data.copies[0].units(data.copies[0].cause == each) for each in (0, 1)) < 2:
            return None
        tops, bottoms, totals = [], [], []
        for copy in data.copies:
            top, bottom = (
                between_levels(each, 1, 0, None, approach)
                if is_binary
                else per_dose(each, (), None, approach)
                for each in (copy, copy._replace(outcome=copy.essentials["uptake"]))
            )
            if top is None or bottom is None:
                return None
            tops.append(top)
            bottoms.append(bottom.effect)
            error = float(np.linalg.norm(top.influence + bottom.influence))
            totals.append(Estimate(top.effect.value + bottom.effect.value, error))
        on_outcome = Estimated(joined(tops, pooled), len(data.copies[0].cause), data, approach)
        return _instrumented(on_outcome, pooled(bottoms), pooled(totals), doses)

    def affordable(self, covariates: Sequence[str], needed: Sequence[str]) -> list[str]:
        """The `needed` covariates, and as many others as the rows allow.

        Others are preferred by their correlation with the cause or the outcome.
        """
        if self.table.values is None:
            return list(covariates if len(covariates) * ROWS_PER_COVARIATE < self.table.rows else needed)
        rows, names = self._rows, [name for name in covariates if name in self._column]
        blocks = {name: self._features(name, rows) for name in names}
        ends = standardised(np.column_stack([rows.outcome, rows.cause]))
        ties = {name: np.abs(ends.T @ standardised(block)).max(initial=0) for name, block in blocks.items()}
        names.sort(key=lambda name: (name not in needed, -ties[name]))
        fitting = np.cumsum([blocks[name].shape[1] for name in names]) * ROWS_PER_COVARIATE <= len(ends)
        dropped = {name for name, fits in zip(names, fitting, strict=True) if not fits} - set(needed)
        return [name for name in covariates if name not in dropped]

    def has_missing(self, name: str) -> bool:
        return name in self._column and bool(np.isnan(self._features(name, self._rows)).any())

    # Rows

    @cached_property
    def _rows(self) -> Rows:
        """The usable rows, with no covariates yet."""
        table, comparison, usable = self.table, self.comparison, self._usable
        if usable.sum() < 2 * FEWEST_IN_GROUP:
            remedy = "Name each environment's targets, or leave out environment."
            raise InputError(
                f"The effect of {self._cause!r} needs more rows in which no other variable is acted on than "
                f"these {usable.sum()}. {remedy if table.environments else 'Add rows.'}"
            )
        if not usable.all():
            self.notes.append(f"Used the {usable.sum():,} rows whose experiments allow this effect.")
        usable, causes, request = usable & comparison.chosen(), comparison.causes(), comparison.request
        if comparison.levels:
            counts = np.bincount(causes[usable & ~np.isnan(causes)].astype(np.intp), minlength=1)
            rare = usable & np.isin(causes, np.flatnonzero(counts < FEWEST_IN_GROUP))
            if rare.any():
                self.notes.append(f"Left out {rare.sum():,} rows whose level of {self._cause} is too rare.")
            usable = usable & ~rare
        weights = request.weights.values if request.weights else np.ones(table.rows)
        nothing, time = np.empty((table.rows, 0)), request.time.values if request.time else None
        rows = Rows(
            comparison.outcomes(), causes, nothing, weights, np.arange(table.rows), self._clusters(), time
        )
        self._require_rows(int(usable.sum()), 2, ())
        return rows.take(usable)

    def _clusters(self) -> NDArray[np.intp] | None:
        """Subjects; or in a series, runs of rows that are long enough to be nearly independent."""
        return (
            np.arange(self.table.rows) // math.isqrt(self.table.rows) if self.by_runs else self.table.subjects
        )

    @property
    def by_runs(self) -> bool:
        """Whether errors are clustered by runs of consecutive rows, and not by subject."""
        table = self.table
        has_many_subjects = table.subjects is not None and table.subjects.max() >= math.isqrt(table.rows)
        return bool(table.past or table.serial) and not has_many_subjects

    def _is_within(self, covariates: Sequence[str], rows: Rows) -> bool:
        """Whether to use subject fixed effects. With lags, each row's own past makes them needless."""
        if self.table.subjects is None:
            return False
        if self.table.options.get("subject") in covariates:
            return True
        seen = ~np.isnan(rows.cause)
        cause, subjects = rows.cause[seen, None], self.table.subjects[rows.source[seen]]
        moved = np.abs(cause - group_means(cause, subjects))[:, 0] > 1e-9 * cause.std()
        varies = len(np.unique(subjects[moved])) > VARIES_WITHIN * len(np.unique(subjects))
        return varies and not self.table.past

    def _features(self, name: str, rows: Rows) -> Floats:
        return features_of(self.table, self._column[name], rows.source)

    def _time_terms(self, rows: Rows) -> Floats:
        """Covariates for trends, seasonality and shared shocks, which confound series that follow them."""
        terms, ticks = self.table.time_terms, self.table.ticks
        if not terms or ticks is None:
            return np.empty((len(rows.source), 0))
        ticks = ticks[rows.source]
        return indicators(ticks, np.unique(ticks)[1:]) if terms.shocks else standardised(terms.basis(ticks))

    def _as_instrument(self, column: int, rows: Rows) -> Floats:
        """The instrument as one number. Categories become the leave-one-out mean of the cause, as in JIVE."""
        assert self.table.values is not None
        table, codes = self.table, self.table.values[rows.source, column]
        if len(table.levels[column] or ()) == 2:
            return codes
        if table.levels[column] is None or (
            column in table.ordinal and level_numbers(table, column) is not None
        ):
            return numbers_of(table, column)[rows.source]
        uptake, groups = rows.essentials["uptake"], np.nan_to_num(codes + 1).astype(np.intp)
        seen, own = ~np.isnan(uptake), np.nan_to_num(uptake - np.nanmean(uptake))
        means = (np.bincount(groups, own)[groups] - own) / np.maximum(
            np.bincount(groups, seen)[groups] - seen, 1
        )
        return np.where(np.isnan(codes), np.nan, means)

    def _completed(
        self,
        rows: Rows,
        covariates: Sequence[str],
        approach: Approach,
        *,
        has_levels: bool,
        instrument: str = "",
    ) -> Completed:
        """Add the covariates and the terms for sites and time, then handle missing and censored values."""
        table, request = self.table, self.comparison.request
        blocks = {name: self._features(name, rows) for name in sorted(covariates) if name in self._column}
        if approach.randomised:  # the missing-indicator method is then unbiased
            blocks = {name: _with_missing_marked(block) for name, block in blocks.items()}
        observed = [at for at, each in enumerate(table.environments) if not each.intervened | each.changed]
        sites = indicators(table.environment_of_row[rows.source].astype(np.float64), observed[1:])
        if table.time_terms and table.ticks is not None:
            sites = np.hstack([sites, table.time_terms.regressors(table.ticks[rows.source])])
        ends = np.cumsum([0, *(block.shape[1] for block in blocks.values())])
        spans = dict(zip(blocks, map(slice, ends, ends[1:]), strict=True))
        rows = rows._replace(covariates=np.hstack([*blocks.values(), sites, self._time_terms(rows)]))
        rows = rows.in_standard_order()
        if approach.within and table.subjects is not None:
            rows = rows._replace(clusters=table.subjects[rows.source]).take(np.arange(len(rows.cause)))
        used = {
            *blocks,
            instrument,
            self._cause,
            table.names[self.comparison.outcome],
            request.time and request.time.name,
        }
        others = (self._features(name, rows) for name in sorted(self._column.keys() - used))
        data = completed(rows, spans, others, approach, has_levels=has_levels)
        own = {
            "cause": instrument or self._cause,
            "uptake": self._cause,
            "outcome": table.names[self.comparison.outcome],
        }
        own["time"] = request.time.name if request.time else ""
        lacking = [own[role] for role, values in rows.essentials.items() if np.isnan(values).any()]
        data, first = data._replace(weighted=[*lacking, *data.weighted]), data.copies[0]
        self._require_rows(len(first.cause), first.covariates.shape[1] + 2, covariates)
        if first.clusters is not None and first.clusters.max() + 1 < FEWEST_CLUSTERS:
            raise InputError(
                f"An interval needs at least {FEWEST_CLUSTERS} subjects. Leave out subject, and adjust for "
                "it as a category."
            )
        return data._replace(copies=[self._uncensored(copy, has_levels) for copy in data.copies])

    def _uncensored(self, rows: Rows, has_levels: bool) -> Rows:
        """The rows with a censored outcome replaced by its pseudo-outcome."""
        horizon, time = self.comparison.request.horizon, self.comparison.request.time
        if rows.time is None or horizon is None or time is None:
            return rows
        if not (rows.outcome[rows.time <= horizon] == 1).any():
            raise InputError(f"No row has the event by {time.name} = {horizon:g}. Choose a later horizon.")
        strata = rows.cause.astype(np.intp) * has_levels
        compared = self.comparison.levels if has_levels and rows.uptake is None else None
        for group in (strata == each for each in compared or np.unique(strata)):
            longest = rows.time[group].max(initial=0)
            if longest < horizon and (rows.outcome[group] == 0).any():
                raise InputError(
                    f"In one of the compared groups no row was followed beyond {time.name} = {longest:g}, so "
                    f"the risk by {horizon:g} is unknown. Choose an earlier horizon."
                )
        doses = [each for each in (None if has_levels else rows.cause, rows.uptake) if each is not None]
        features = np.hstack([rows.covariates, *map(as_features, doses)])
        return rows._replace(
            outcome=censoring.risks_by(horizon, rows.outcome, rows.time, features, strata, rows.weights)
        )

    # Refusals

    def _require_groups(self, rows: Rows) -> None:
        """Refuse a comparison of groups that are too small, or of doses outside the data's range."""
        comparison, cause = self.comparison, self._cause
        groups: dict[str, Flags] = {
            f"{cause} = {comparison.level_name(level)}": rows.cause == level
            for level in comparison.levels or ()
        }
        for name, group in groups.items():
            if group.sum() < FEWEST_IN_GROUP:
                raise InputError(
                    f"Fewer than {FEWEST_IN_GROUP} usable rows have {name}. Choose two commoner levels with "
                    "contrast, or merge levels."
                    + " A subgroup must hold both."
                    * bool(comparison.request.subgroup)
                )
        usual = np.median(rows.cause)
        for name, group in (groups or {f"{cause} other than {usual:g}": rows.cause != usual}).items():
            if rows.units(group) == 1:
                unit = "row" if rows.clusters is None else "run of rows" if self.by_runs else "subject"
                raise InputError(
                    f"Only one {unit} has {name}, so the effect cannot be separated from anything else that "
                    f"is special about that {unit}. An interval needs at least two: add another."
                )
        low, high = rows.cause.min(), rows.cause.max()
        if any(not low <= dose <= high for dose in comparison.doses or ()):
            raise InputError(
                f"{cause!r} runs from {low:g} to {high:g} in these rows, which say nothing of other values. "
                "Choose a contrast within that range."
            )

    def _require_rows(self, rows: int, terms: int, covariates: Sequence[str]) -> None:
        if rows < terms + SPARE_ROWS:
            names = [self._cause, self.table.names[self.comparison.outcome], *covariates]
            raise InputError(
                f"The effect cannot be estimated: {rows:,} usable rows record {listed(names)}, and the "
                f"regression has {terms} terms. Add rows, or give a smaller adjustment."
            )

    # A covariance matrix. Robust errors need rows, so these assume normal noise.

    def _partial(self, columns: Sequence[int], covariates: Sequence[str]) -> tuple[Floats, int]:
        """The columns' partial covariance given the covariates, and its degrees of freedom."""
        table, every = self.table, [*columns, *map(self._column.__getitem__, covariates)]
        assert table.covariance is not None
        self._require_rows(table.rows, len(every), covariates)
        moments, size = Correlations(table.covariance[np.ix_(every, every)], table.rows), len(columns)
        scales = np.sqrt(moments.variances[:size])
        partial = np.linalg.inv(np.linalg.inv(moments.matrix)[:size, :size])
        return partial * np.outer(scales, scales), table.rows - len(covariates) - 2

    def _from_covariance(self, covariates: Sequence[str]) -> Estimated:
        comparison = self.comparison
        partial, freedom = self._partial([comparison.cause, comparison.outcome], covariates)
        step = comparison.doses[0] - comparison.doses[1] if comparison.doses else 1
        return Estimated(_slope(partial, np.array([0, step]), freedom), self.table.rows)

    def _through_covariance(self, instrument: int, covariates: Sequence[str]) -> Instrumented | None:
        comparison = self.comparison
        partial, freedom = self._partial([instrument, comparison.cause, comparison.outcome], covariates)
        top, bottom, total = (
            _slope(partial, each, freedom) for each in np.array([[0, 0, 1], [0, 1, 0], [0, 1, 1]])
        )
        return _instrumented(Estimated(top, self.table.rows), bottom.effect, total.effect, comparison.doses)


def _slope(covariance: Floats, mixture: Floats, freedom: int) -> Fit:
    """Regress a weighted sum of the columns on the first column. `mixture` holds the weights."""
    slope = float(covariance[0] @ mixture / covariance[0, 0])
    scale = math.sqrt(max(mixture @ covariance @ mixture / covariance[0, 0] - slope**2, 0))
    return Fit(Estimate(slope, scale / math.sqrt(freedom), freedom), np.empty(0), scale)


def _instrumented(
    on_outcome: Estimated, on_cause: Estimate, total: Estimate, doses: tuple[float, float] | None
) -> Instrumented | None:
    if not on_cause.value:
        return None
    top, step = on_outcome.fit.effect, doses[0] - doses[1] if doses else 1
    ends = sorted(end * step for end in ratio_interval(top, on_cause, total) or ())
    return Instrumented(
        on_outcome, on_cause, top.value / on_cause.value * step, (ends[0], ends[1]) if ends else None
    )


def _doses(values: Floats) -> list[float]:
    """The doses at which a curve is drawn: each central value if there are few, or else an even grid."""
    distinct, (low, high) = np.unique(values), np.quantile(values, [UNDRAWN, 1 - UNDRAWN])
    if len(bulk := distinct[(low <= distinct) & (distinct <= high)]) < 2:
        bulk = distinct
    return list((bulk if len(bulk) <= DOSES else np.linspace(bulk[0], bulk[-1], DOSES)).tolist())


def _with_missing_marked(block: Floats) -> Floats:
    """Set missing values to zero, and add an indicator for them unless they are very few."""
    absent = np.isnan(block).any(axis=1)
    return (
        np.column_stack([np.nan_to_num(block), absent])
        if absent.sum() >= FEWEST_IN_GROUP
        else np.nan_to_num(block)
    )
