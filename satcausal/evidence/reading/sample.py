"""Summarise a sample of rows by all that the default score and test need: correlations and sample sizes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from satcausal.arrays import Floats, Indices
from satcausal.data.table import Table
from satcausal.evidence.finite import require_numbers
from satcausal.evidence.gaussian import SINGULAR, Correlations
from satcausal.evidence.reading import costs
from satcausal.evidence.reading.columns import Features, shapes
from satcausal.evidence.reading.dependence import serial_share, within_subjects
from satcausal.evidence.reading.latent import polychoric_correlations
from satcausal.evidence.reading.missing import estimated_moments
from satcausal.evidence.reading.record import Reading
from satcausal.regression.pieces import Rows

HEAVY_TAILS = 1.0  # excess kurtosis; less makes no difference to a correlation's tails
CLEAR = 0.02  # a table of pure noise is expected to have half this number of clear links
CLEAR_RISE = 4  # a link goes from unclear to clear over this range of its χ² statistic, which is two nats
TYPICAL_PAIR = 0.25  # this low quantile of the pairs' effective sample sizes scales a score cautiously
FEWEST_TYPICAL_ROWS = 5  # keeps a score from vanishing where most pairs are never recorded together


class Unscaled(NamedTuple):
    """A table's continuous columns as they were recorded: these rows and columns of the loaded values."""

    source: Floats
    rows: Indices
    columns: Indices

    def column(self, at: int, rows: Rows = slice(None)) -> Floats:
        return self.source[:, self.columns[at]].take(self.rows[rows])

    def values(self) -> Floats:
        return self.source.T[np.ix_(self.columns, self.rows)].T


@dataclass(frozen=True, eq=False)
class ReadTable(Table):
    """A table whose continuous columns are on their chosen scales."""

    reading: Reading = field(default_factory=lambda: Reading(columns={}))  # of the whole table
    latent: bool = False  # ordinal and two-valued columns follow the polychoric model
    normal: bool = False  # every column is continuous, about normal and complete
    counted: bool = False  # categories alone, judged by full tables of counts
    width: int = 0  # the number of variables whose pairs could be linked by chance
    level: float = 1.0  # the p-value that a link must pass
    scales: Mapping[str, int] = field(default_factory=dict)  # of the columns that are not read as recorded
    unscaled: Unscaled | None = None  # None where a model may not go back to the recorded values

    def with_rows(self, rows: NDArray[np.intp]) -> Self:
        unscaled = self.unscaled and self.unscaled._replace(rows=self.unscaled.rows[rows])
        return replace(super().with_rows(rows), unscaled=unscaled)

    def with_columns(self, columns: Sequence[int]) -> Self:
        unscaled = self.unscaled  # it lacks the intervention nodes, which are never scaled
        unscaled = unscaled and unscaled._replace(columns=unscaled.columns.take(columns, mode="clip"))
        return replace(super().with_columns(columns), unscaled=unscaled)

    @property
    def has_missing_values(self) -> bool:
        return self.values is not None and bool(np.isnan(self.values.min()))


@dataclass(frozen=True, eq=False)
class Sample:
    moments: Correlations  # of the features
    first: NDArray[np.int64]  # each variable's first feature, and one past the end
    width: int
    level: float
    shares: Floats | None = None  # per pair of variables, the effective share of the rows; None if all are 1
    tails: Floats | None = None  # per variable, the root of its excess kurtosis; None if none is heavy
    damping: Floats | float = 1.0  # per feature, the factor on its correlations

    def __post_init__(self) -> None:
        require_numbers(self.moments.matrix, self.shares, self.tails)

    @classmethod
    def of(cls, table: ReadTable, features: Features | None = None) -> Self:
        if table.values is None or (table.normal and features is None and not any(table.levels)):
            return cls(Correlations.of(table), np.arange(len(table.names) + 1), table.width, table.level)
        features = features or Features.of(table)
        share: Floats | float = 1.0
        if table.subjects is not None:
            within, share = within_subjects(table, features)
            features = features.with_values(within)
        if table.time_terms and table.ticks is not None:
            share = share * (1 - table.time_terms.count(table.ticks) / table.rows)
        if table.serial:
            by_subject = slice(None) if table.subjects is None else np.argsort(table.subjects, kind="stable")
            share = share * serial_share(features.values[by_subject])
        categorical = np.array([levels is not None for levels in table.levels])
        seen, _, kurtosis = shapes(features.pieces)
        if (seen < table.rows).any():
            moments, left = estimated_moments(features.pieces)
            share = share * left
        else:
            moments = Correlations(features.pieces.centred().products() / table.rows, table.rows)
        # One imaginary row of noise keeps a category that others determine from giving infinite evidence.
        damping = np.where(categorical[features.owner], np.sqrt(table.rows / (table.rows + 1)), 1.0)
        moments.matrix *= damping * damping[:, None]
        np.fill_diagonal(moments.matrix, 1.0)
        if table.latent:
            moments.matrix, left = polychoric_correlations(
                moments.matrix, level_counts(table, features), table.rows
            )
            share = share * left
        shares = -features.largest(-np.broadcast_to(share, moments.matrix.shape))
        tails = np.sqrt(features.largest(np.where(kurtosis > HEAVY_TAILS, kurtosis, 0)))
        return cls(
            moments,
            features.first,
            table.width,
            table.level,
            None if (shares == 1).all() else shares,
            tails if np.count_nonzero(tails) > 1 else None,
            damping,
        )

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Per variable, its number of features."""
        return np.diff(self.first)

    @property
    def is_plain(self) -> bool:
        """Whether every pair has one coefficient, the same sample size and light tails."""
        alike = self.shares is None and self.tails is None
        return alike and len(self.sizes) == self.first[-1]

    @cached_property
    def typical_rows(self) -> float:
        """A cautious figure for the effective sample size of a pair."""
        if self.shares is None or len(self.shares) < 2:
            return self.moments.rows
        shares = self.shares[np.triu_indices_from(self.shares, 1)]
        return max(
            self.moments.rows * float(np.quantile(shares, TYPICAL_PAIR)),
            min(self.moments.rows, FEWEST_TYPICAL_ROWS),
        )

    def pair_rows(self, x: NDArray, y: NDArray) -> Floats:
        rows = np.full(np.broadcast_shapes(x.shape, y.shape), float(self.moments.rows))
        return rows if self.shares is None else rows * self.shares[x, y]

    def skew(self, x: NDArray, y: NDArray) -> Floats:
        """The skewness of the pair's correlation under independence, at most."""
        rows = np.maximum(self.pair_rows(x, y), 1)
        return 0 * rows if self.tails is None else self.tails[x] * self.tails[y] / np.sqrt(rows)

    def clear_pairs(self) -> Floats:
        """Per pair of variables, from 0 to 1: how clearly chance fails to explain their correlation."""
        statistic = -np.log1p(-np.minimum(self.moments.matrix**2, 1 - SINGULAR))
        if self.is_plain:
            statistic *= self.moments.rows
        else:
            x, y = np.ix_(*[np.repeat(np.arange(len(self.sizes)), self.sizes)] * 2)
            statistic = costs.tamed(statistic * self.pair_rows(x, y), np.ones(1), self.skew(x, y))
        needed = chdtri(1, CLEAR / statistic.size)
        for axis in () if self.is_plain else range(2):
            statistic = np.maximum.reduceat(statistic, self.first[:-1], axis=axis)
        np.fill_diagonal(statistic, 0)
        return np.asarray(((statistic - needed) / CLEAR_RISE + 0.5).clip(0, 1))

    @cached_property
    def bar(self) -> tuple[Floats, Floats]:
        """Per pair, or for all if `is_plain`: the statistic that a link must pass, and Bartlett's factor."""
        x, y = np.indices((1, 1) if self.is_plain else (len(self.sizes),) * 2, sparse=True)
        rows, cost = self.pair_rows(x, y), costs.link_cost(self.pair_rows(x, y), level=self.level)
        critical = costs.critical_statistic(cost, self.sizes[x] * self.sizes[y], self.skew(x, y))
        # A search may try any other variables as further parents, and each uses up a row.
        others = np.minimum(max(self.width - 2, 0), rows / 2)
        return critical, costs.spare_rows(rows - others, self.sizes[x] + self.sizes[y])

    @property
    def least_fit(self) -> Floats:
        """Per pair, or for all if `is_plain`: the -ln(1 - R²) at which a link pays for itself."""
        critical, spare = self.bar
        return critical / spare

    @property
    def detectable(self) -> Floats:
        """Per pair, or for all if `is_plain`: the weakest partial correlation that is seldom missed."""
        return costs.detectable(*self.bar)


def is_cut(table: Table, at: int) -> bool:
    """Whether the polychoric model could apply to the column: it is ordinal or two-valued."""
    return at in table.ordinal or len(table.levels[at] or ()) == 2


def level_counts(table: Table, features: Features) -> dict[int, NDArray]:
    """Return the sizes of the levels of each ordinal or two-valued feature that varies."""
    cut = features.first[[at for at in range(len(table.names)) if is_cut(table, at)]].tolist()
    tallies = {at: Counter[float]() for at in cut}
    for piece in features.pieces:
        for at, tally in tallies.items():
            values, sizes = np.unique_counts(piece[~np.isnan(piece[:, at]), at])
            tally.update(dict(zip(values.tolist(), sizes.tolist(), strict=True)))
    return {
        at: np.array([own[value] for value in sorted(own)]) for at, own in tallies.items() if len(own) > 1
    }
