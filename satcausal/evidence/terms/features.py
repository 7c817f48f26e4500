"""Build the features of the candidate terms: linear on each scale, splines, products and variance terms."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.special import entr

from satcausal.arrays import Floats
from satcausal.evidence.reading.columns import Features, mean_normal_scores, shapes
from satcausal.evidence.reading.dependence import within_subjects
from satcausal.evidence.reading.sample import ReadTable, Sample
from satcausal.evidence.reading.scales import LOGGED, NORMAL_ENOUGH, RANKS, RECORDED, asked_scales
from satcausal.evidence.terms import bases
from satcausal.evidence.terms.noise import MOST_CUTS, Singles
from satcausal.evidence.terms.offer import Offer, commonest_count
from satcausal.regression.scaling import group_means

# The scales of a regression. AS_READ keeps each column on the scale that was chosen when the table was read.
AS_READ, AS_RECORDED, AS_SCORES, AS_LOGS = SCALES = range(4)
SCALE_OF_READING = {RECORDED: AS_RECORDED, RANKS: AS_SCORES, LOGGED: AS_LOGS}
MOST_SPLINES = 1500  # features of all curves together, which bounds the size of their correlation matrix
SPLINE_FACTOR = 2  # times the fourth root of the rows: 6 features for 100 rows, and the most from about 4,000
FEWEST_SPLINES, FINEST_SPLINES = 4, 16  # features of one curve; more follow finer detail, but slow each fit
Span = tuple[int, int]


class _Stack:
    """Standardised features, added a block at a time."""

    def __init__(self, rows: int) -> None:
        self.blocks: list[Singles] = [np.empty((0, rows), np.float32)]
        self.count = 0

    def add(self, block: Floats) -> Span:
        recorded = ~np.isnan(block)
        rows = recorded.sum(axis=1, keepdims=True).clip(1)
        block = block - np.sum(block, axis=1, keepdims=True, where=recorded) / rows
        variances = np.sum(block * block, axis=1, keepdims=True, where=recorded) / rows
        self.blocks.append((block / np.sqrt(np.where(variances > 0, variances, 1))).astype(np.float32))
        self.count += len(block)
        return self.count - len(block), self.count

    def joined(self) -> Singles:
        """Return all the features as one array, and empty the stack to free its memory."""
        blocks, self.blocks = self.blocks, []
        return np.vstack(blocks)


def _where_recorded(features_of: Callable[..., Floats], *columns: Floats) -> Floats:
    """`features_of` the rows that have a value, and NaN in the others."""
    recorded = ~np.isnan(columns[0])
    if not recorded.any() or not np.ptp(columns[0][recorded]):
        return np.empty((0, len(recorded)))
    found = features_of(*(column[recorded] for column in columns))
    features = np.full((len(found), len(recorded)), np.nan)
    features[:, recorded] = found
    return features


class TermFeatures:
    """Builds each feature once, when a term first needs it. A `Span` is a range in `means` or `spreads`."""

    def __init__(self, table: ReadTable, features: Features, sample: Sample, offer: Offer) -> None:
        self.table, self.features, self.sample, self.offer = table, features, sample, offer
        self.means, self.spreads = _Stack(table.rows), _Stack(table.rows)
        within = features.values if table.subjects is None else within_subjects(table, features)[0]
        self.subjects = None if within is features.values else table.subjects
        self.means.add(within.T)
        self.splines = spline_count(sample.typical_rows, offer)
        for method in ("values", "line", "curve", "product", "spread", "cuts", "_other_scales"):
            setattr(self, method, cache(getattr(self, method)))

    def scale_of(self, scale: int, variable: int) -> int:
        """`scale` if it is an alternative that is tried for this variable, and otherwise AS_READ."""
        is_other = scale in self._other_scales(variable) and scale != self._as_read(variable)
        return scale if is_other else AS_READ

    def _as_read(self, variable: int) -> int:
        return SCALE_OF_READING[self.table.scales.get(self.table.names[variable], RECORDED)]

    def _other_scales(self, variable: int) -> dict[int, float]:
        """Return the scales on which a non-normal variable is tried, with each one's mean log Jacobian."""
        if (
            not self.offer.shaped[variable]
            or self.table.unscaled is None
            or variable in asked_scales(self.table)
        ):
            return {}
        column = self.table.unscaled.column(variable)
        column = column[~np.isnan(column)]
        if shapes(column[:, None]).departure[0] < NORMAL_ENOUGH and self._as_read(variable) == AS_RECORDED:
            return {}
        found = {
            AS_RECORDED: 0.0,
            AS_SCORES: bases.log_jacobian(column, mean_normal_scores(column), commonest_count(column)),
        }
        if column.min() > 0:
            logs = np.log(column)
            jacobian = math.log(column.std() / logs.std()) - logs.mean()
            if jacobian > 1 / len(logs):  # the logarithms are nearer to normal
                found[AS_LOGS] = jacobian
        return found

    def values(self, scale: int, variable: int) -> Floats:
        """Return the variable's features on this scale, as `[feature, row]`."""
        if scale == AS_READ:
            return self.features.values.T[slice(*self.features.first[variable : variable + 2])]
        assert self.table.unscaled is not None
        column = self.table.unscaled.column(variable)
        return (
            mean_normal_scores(column)
            if scale == AS_SCORES
            else np.log(column)
            if scale == AS_LOGS
            else column
        )[None]

    def _add(self, block: Floats) -> Span:
        return self.means.add(
            block if self.subjects is None else block - group_means(block.T, self.subjects).T
        )

    def line(self, scale: int, variable: int) -> Span:
        if scale == AS_READ:
            return int(self.features.first[variable]), int(self.features.first[variable + 1])
        return self._add(self.values(scale, variable))

    def curve(self, scale: int, variable: int) -> Span:
        is_nominal = len(self.values(scale, variable)) > 1
        return (0, 0) if is_nominal else self._add(self.curve_values(scale, variable))

    def curve_values(self, scale: int, variable: int) -> Floats:
        line, as_read = self.values(scale, variable), self.values(AS_READ, variable)
        recorded = (
            as_read[0]
            if self.table.unscaled is None or self.table.levels[variable]
            else self.table.unscaled.column(variable)
        )
        return _where_recorded(partial(bases.curve_features, self.splines), line[0], as_read[0], recorded)

    def product(self, scale_of_a: int, a: int, scale_of_b: int, b: int) -> Span:
        left, right = (
            each - np.nanmean(each, axis=1, keepdims=True)
            for each in (self.values(scale_of_a, a), self.values(scale_of_b, b))
        )
        for factor in (left, right):  # in the columns' own units, the square of a product may overflow
            factor /= np.nanmax(np.abs(factor)) or 1
        return self._add((left[:, None] * right).reshape(-1, self.table.rows))

    def spread(self, variable: int) -> Span:
        return self.spreads.add(self.spread_values(variable))

    def spread_values(self, variable: int) -> Floats:
        """The features by which this variable may predict the log of a child's noise scale."""
        block = self.values(AS_READ, variable)
        if len(block) == 1:
            count = max(self.splines // 2, 2)
            block = _where_recorded(
                lambda own: bases.spread_features(mean_normal_scores(own), count), block[0]
            )
        return block

    def _is_discrete(self, child: int) -> bool:
        """Whether it has a discrete likelihood. Centring within subjects or detrending rules that out."""
        is_whole = self.subjects is None and not self.table.time_terms
        return bool(np.resize(self.offer.discrete, len(self.table.names))[child]) and is_whole

    def is_nominal(self, child: int) -> bool:
        return self._is_discrete(child) and bool(self.sample.sizes[child] > 1)

    def indicators(self) -> Floats:
        """Per indicator of a nominal variable: its entropy given the earlier ones, and its variance."""
        found = np.zeros((self.features.first[-1], 2))
        for child in filter(self.is_nominal, range(len(self.table.names))):
            indicators = self.values(AS_READ, child)
            shares = (indicators > 0).sum(axis=1) / max(np.count_nonzero(~np.isnan(indicators[0])), 1)
            left = (1 - np.append(0, shares.cumsum())).clip(0)  # the share of the rows in no category so far
            own = entr(shares) + np.diff(entr(left)), shares * (1 - shares)
            found[slice(*self.features.first[child : child + 2])] = np.column_stack(own)
        return found

    def cuts(self, child: int) -> Floats:
        """Return the boundaries between the levels of an ordinal child, on the scale of its feature."""
        if not self._is_discrete(child) or self.sample.sizes[child] > 1:
            return np.empty(0)
        feature = self.means.blocks[1][self.features.first[child]]
        levels, counts = np.unique(feature[~np.isnan(feature)], return_counts=True)
        lasts = np.arange(len(levels) - 1)
        if len(lasts) > MOST_CUTS:
            shares = np.arange(1, MOST_CUTS + 1) / (MOST_CUTS + 1)
            lasts = np.unique(np.searchsorted(counts.cumsum() / counts.sum(), shares).clip(max=lasts[-1]))
        return (levels[lasts].astype(np.float64) + levels[lasts + 1]) / 2

    def responses(self, child: int) -> list[tuple[int, float]]:
        """The scales on which the child is tried, each with its mean log Jacobian per row."""
        return list(self._other_scales(child).items()) or [(AS_READ, 0.0)]


def spline_count(rows: float, offer: Offer) -> int:
    """Choose the number of features for one curve. It grows with the fourth root of the rows."""
    curved = int(offer.curves.any(axis=0).sum())
    return max(
        min(round(SPLINE_FACTOR * rows**0.25), FINEST_SPLINES, MOST_SPLINES // max(curved, 1)), FEWEST_SPLINES
    )
