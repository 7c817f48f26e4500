"""The rows and columns that an effect is estimated from, as numbers."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Flags, Floats
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.effects.comparison import Comparison, level_numbers
from satcausal.effects.imputation import filled_copies
from satcausal.errors import InputError
from satcausal.evidence.reading import scales
from satcausal.evidence.reading.columns import Features, shapes
from satcausal.regression.scaling import group_means, standardised

FEWEST_IN_GROUP = 3  # a variance needs two rows besides the one that fixes the mean
HARMLESS_LOSS = 0.05  # of the rows: dropping so few changes an estimate by less than filling them in would
COPIES, COPIES_OF_LARGE, LARGE = 20, 5, 20_000  # fillings of the gaps; the fewer from `LARGE` rows on
MOST_HELPERS = 8  # other columns that help to fill gaps
FEWEST_TOGETHER = 10  # rows that record two columns, for one to be filled in from the other
VARIES_WITHIN = 0.1  # of the subjects: if the cause changes in fewer, it belongs to the subject


class Rows(NamedTuple):
    """One complete set of rows."""

    outcome: Floats
    cause: Floats  # [row, feature]: the value, or an indicator for each compared level
    covariates: dict[int, Floats]  # by column, [row, feature]
    fixed: Floats  # [row, feature]: what is always held fixed, such as the site
    groups: NDArray[np.intp] | None  # rows of one group may resemble each other


def usable_rows(table: Table, cause: int, *, randomised: bool = False) -> Flags:
    """An experiment on any other variable may change the effect. With `randomised`, the cause must be set."""
    usable = np.full(table.rows, not randomised)
    for each in table.environments:
        alone = each.targets_known and not (each.intervened | each.changed) - {cause}
        usable[each.rows] = alone and (cause in each.intervened or not randomised)
    return usable


def _numbers(table: Table, column: int) -> Floats:
    assert table.values is not None
    values = table.values[:, column]
    numbers = level_numbers(table, column) if len(table.levels[column] or ()) > 2 else None
    if numbers is None:
        return values
    return np.append(numbers, np.nan)[np.nan_to_num(values, nan=-1).astype(np.intp)]


def _indicators(codes: Floats, levels: Iterable[int]) -> Floats:
    return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == np.array(list(levels)))


def _features(table: Table, column: int) -> Floats:
    """A measurement with variance one, or indicators for all but the commonest and the rarest categories."""
    assert table.values is not None
    values = table.values[:, column]
    if table.levels[column] is None:
        return np.where(np.isnan(values), np.nan, standardised(values)[:, 0])[:, None]
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=1)
    counts[counts.argmax()] = 0
    return _indicators(values, np.flatnonzero(counts >= FEWEST_IN_GROUP))


class EffectRows:
    """The rows for one comparison, with any subset of `covariates`. Their gaps are filled once for all."""

    def __init__(
        self, table: Table, comparison: Comparison, covariates: Iterable[int], usable: Flags, seed: int
    ) -> None:
        self.comparison, self.notes = comparison, list[str]()
        self.table = table = self._chosen_rows(table, usable)
        assert table.values is not None
        self.levels = self._compared_levels()
        cause = _numbers(table, comparison.cause)[:, None]
        if self.levels:
            cause = _indicators(table.values[:, comparison.cause], self.levels)
        blocks = {comparison.outcome: _numbers(table, comparison.outcome)[:, None], comparison.cause: cause}
        blocks |= {column: _features(table, column) for column in covariates}
        ends = np.cumsum([block.shape[1] for block in blocks.values()])
        self._spans = dict(zip(blocks, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        self._recorded = np.hstack(list(blocks.values()))
        self._copies = self._filled(np.random.default_rng(seed)) or [self._recorded]
        self.within_subjects = self._varies_within_subjects(cause)

    def _chosen_rows(self, table: Table, usable: Flags) -> Table:
        assert table.values is not None
        cause, outcome = self.comparison[:2]
        if usable.sum() < 2 * FEWEST_IN_GROUP:
            remedy = "Name each environment's targets, or leave out environment."
            raise InputError(
                f"The effect of {table.names[cause]!r} needs more rows in which no other variable is acted "
                f"on than these {usable.sum()}. {remedy if table.environments else 'Add rows.'}"
            )
        if not usable.all():
            self.notes.append(f"Used the {usable.sum():,} rows whose experiments allow this effect.")
        if (unusual := scales.unusual_columns(table, shapes(table.values))) and (
            wild := scales.wild_rows(table, unusual) & usable
        ).any():
            self.notes.append(f"Rows set aside as far out in several columns at once: {wild.sum()}.")
            usable = usable & ~wild
        usable = usable & ~np.isnan(table.values[:, [cause, outcome]]).all(axis=1)
        if self.comparison.reference is not None:  # a level of a row or two cannot be compared
            codes = table.values[:, cause]
            counts = np.bincount(codes[usable & ~np.isnan(codes)].astype(np.intp), minlength=1)
            usable &= ~np.isin(codes, np.flatnonzero(counts < FEWEST_IN_GROUP))
        return table if usable.all() else table.with_rows(np.flatnonzero(usable))

    def _compared_levels(self) -> list[int]:
        """The levels of the cause that occur, but for the reference. A slope has none."""
        table, (cause, outcome, reference, level, _) = self.table, self.comparison
        assert table.values is not None
        codes, levels = table.values[~np.isnan(table.values[:, outcome]), cause], table.levels[cause]
        if reference is None or level is None or levels is None:
            return []
        counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(levels))
        for each in reference, level:
            if counts[each] < FEWEST_IN_GROUP:
                raise InputError(
                    f"Fewer than {FEWEST_IN_GROUP} usable rows have {table.names[cause]} = {levels[each]}. "
                    "Choose two commoner levels with contrast, or merge levels."
                )
        return [each for each in np.flatnonzero(counts >= FEWEST_IN_GROUP).tolist() if each != reference]

    def _filled(self, rng: np.random.Generator) -> list[Floats]:
        """None are made where few rows have gaps, or where the rows are not independent."""
        table, gaps = self.table, np.isnan(self._recorded)
        incomplete = np.asarray(gaps.any(axis=1))
        if incomplete.mean() <= HARMLESS_LOSS or table.subjects is not None:
            return []
        values = np.hstack([self._recorded, *(_features(table, each) for each in self._helpers(incomplete))])
        seen = (~np.isnan(values)).astype(np.float32)
        if (seen.T @ seen).min() < FEWEST_TOGETHER or 2 * values.shape[1] > table.rows:
            return []
        count = COPIES if table.rows < LARGE else COPIES_OF_LARGE
        copies = [copy[:, : gaps.shape[1]] for copy in filled_copies(values, count, rng)]
        # A group or an event must have been recorded: it cannot be a fraction.
        whole = [self.comparison.cause] * bool(self.levels) + [self.comparison.outcome] * bool(
            self.comparison.event
        )
        for span in (self._spans[column] for column in whole):
            for copy in copies:
                copy[:, span] = self._recorded[:, span]
        gappy = [table.names[column] for column, span in self._spans.items() if gaps[:, span].any()]
        self.notes.append(f"{incomplete.sum():,} rows have gaps, in {listed(gappy)}.")
        return copies

    def _helpers(self, incomplete: Flags) -> list[int]:
        """The other columns that best predict which rows have gaps, where that is beyond chance."""
        features = Features.of(self.table)
        pattern = standardised(incomplete)[:, 0]
        strength = features.largest(np.abs(pattern @ standardised(features.values))) / math.sqrt(len(pattern))
        strength[list(self._spans)] = 0
        return [at for at in np.argsort(-strength)[:MOST_HELPERS].tolist() if strength[at] > 3]

    def _varies_within_subjects(self, cause: Floats) -> bool:
        """With lags, a row's own past already stands for what it shares with its subject."""
        if self.table.subjects is None or self.table.past:
            return False
        seen = ~np.isnan(cause[:, 0])
        subjects = self.table.subjects[seen]
        moved = np.abs(cause[seen] - group_means(cause[seen], subjects)) > 1e-9 * cause[seen].std(axis=0)
        return len(np.unique(subjects[moved.any(axis=1)])) > VARIES_WITHIN * len(np.unique(subjects))

    @property
    def copies(self) -> int:
        return len(self._copies)

    def complete(self, covariates: Iterable[int]) -> list[Rows]:
        """The rows that are complete for these covariates, in each filled copy."""
        table, spans = self.table, self._spans
        cause, outcome = self.comparison[:2]
        covariates = [column for column in covariates if len(spans[column])]
        needed = np.concatenate([spans[column] for column in (outcome, cause, *covariates)])
        kept = np.flatnonzero(~np.isnan(self._copies[0][:, needed]).any(axis=1))
        groups, sites, found = self._groups(), self._sites()[kept], []
        for copy in self._copies:
            blocks = {column: copy[np.ix_(kept, spans[column])] for column in (outcome, cause, *covariates)}
            measured, fixed = blocks.pop(outcome)[:, 0], sites
            if self.within_subjects and table.subjects is not None:
                # Holding each subject's means fixed compares it only with itself.
                means = group_means(np.hstack(list(blocks.values())), table.subjects[kept])
                fixed = np.hstack([sites, means])
            found.append(
                Rows(measured, blocks.pop(cause), blocks, fixed, None if groups is None else groups[kept])
            )
        return found

    def _groups(self) -> NDArray[np.intp] | None:
        """Subjects; or in a series, runs of rows that are long enough to be nearly independent."""
        table = self.table
        length = math.isqrt(table.rows)
        if not (table.past or table.serial) or (
            table.subjects is not None and table.subjects.max() >= length
        ):
            return table.subjects
        return np.arange(table.rows) // length

    def _sites(self) -> Floats:
        """Indicators of the further environments in which nothing was done. Their levels may differ."""
        plain = [at for at, each in enumerate(self.table.environments) if not each.intervened | each.changed]
        return _indicators(self.table.environment_of_row.astype(np.float64), plain[1:])
