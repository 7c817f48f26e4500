"""Choose the scale of each continuous column: as recorded, logged, or by its ranks. Find outliers.

Dependence is at its most linear on the scale where it looks strongest (Breiman and Friedman 1985). Only
pairs whose ranks are linked have a say, so that outliers which coincide by chance cannot choose the scale.
"""

import math

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.data.options import SCALES
from satcausal.data.table import Table
from satcausal.evidence.reading.columns import Features, Shapes, mean_normal_scores, shapes
from satcausal.evidence.reading.costs import chance_correlation
from satcausal.evidence.reading.sample import ReadTable
from satcausal.regression.least_squares import as_correlations, residuals
from satcausal.regression.pieces import Pieces, Rows
from satcausal.regression.scaling import centred

RANKS, RECORDED, LOGGED = map(SCALES.index, ("ranks", "recorded", "log"))
NORMAL_ENOUGH = 20.0  # Jarque and Bera's statistic; normal columns pass it about once in 500
PARTNERS = 3  # so many of a column's strongest links judge its scale; weaker ones would add mostly noise
PREFER_RANKS = 0.5  # nats a column, as ranks are safe whatever the distribution
# Links are also judged all at once, unless the features are so many that it is slow, or have too few rows.
MOST_JOINT, ROWS_PER_JOINT = 300, 10
OUTLIER_RATIO = 2.0  # an outlier is this many times as far from the median as the next value
# Outliers are few: at most this share of the rows, and this share of their square root. More are a tail.
OUTLIER_SHARE, OUTLIER_ROOT_SHARE = 1 / 50, 1 / 3


def unusual_columns(table: Table, shape: Shapes) -> list[int]:
    """List the continuous columns that a normal distribution does not fit.

    A random walk never looks normal, so a series and its lags are judged by its residuals on those lags.
    """
    assert table.values is not None
    departure = shape.departure
    for at, lags in table.lags_of.items():
        if table.levels[at] is None:
            own = table.values[:, [at, *lags]]
            if len(own := centred(own[~np.isnan(own).any(axis=1)])) > 2 * own.shape[1]:
                departure[[at, *lags]] = shapes(residuals(own[:, :1], own[:, 1:])).departure
    unusual = np.flatnonzero(~(departure < NORMAL_ENOUGH)).tolist()
    return [at for at in unusual if table.levels[at] is None and at not in table.constant]


def asked_scales(table: Table) -> dict[int, int]:
    """By column, the scale that the option `scales` fixes. A lag has that of the column that it repeats."""
    asked = table.options.get("scales") or {}
    if isinstance(asked, str):
        return dict.fromkeys(table.continuous, SCALES.index(asked))
    origins = {lag: table.names[at] for at, lags in table.lags_of.items() for lag in lags}
    found = {at: asked.get(table.names[at], asked.get(origins.get(at))) for at in table.continuous if asked}
    return {at: SCALES.index(scale) for at, scale in found.items() if scale}


def rescale(table: ReadTable, scales: dict[int, int]) -> None:
    """Put these columns on these scales. They change in place, so the table must be the caller's copy."""
    assert table.values is not None and table.unscaled is not None
    for at, scale in scales.items():
        column = table.unscaled.column(at)
        table.values[:, at] = (
            mean_normal_scores(column) if scale == RANKS else np.log(column) if scale == LOGGED else column
        )


def _lowest_outlier(ranked: Floats, most: int) -> float:
    """Return the least of the few highest values that lie far apart from the rest, or infinity."""
    if len(ranked) <= 2 * most:
        return math.inf
    top = ranked[-most - 1 :]
    distances = top - ranked[len(ranked) // 2]
    gaps = np.flatnonzero((distances[1:] > OUTLIER_RATIO * distances[:-1]) & (distances[:-1] > 0))
    return float(top[gaps[0] + 1]) if len(gaps) else math.inf


def outlying_rows(table: Table, unusual: list[int]) -> NDArray[np.bool_]:
    """Mark the few rows that are outliers in several columns at once, and so would link them all."""
    assert table.values is not None
    if table.options.get("outliers") == "keep":
        return np.zeros(table.rows, dtype=bool)
    most = max(1, int(min(OUTLIER_SHARE * table.rows, OUTLIER_ROOT_SHARE * math.sqrt(table.rows))))
    far_out = np.zeros(table.rows, np.intp)
    for column in (table.values[:, at] for at in unusual):
        ranked = np.sort(column)[: np.count_nonzero(~np.isnan(column))]
        far_out += (column >= _lowest_outlier(ranked, most)) | (
            column <= -_lowest_outlier(-ranked[::-1], most)
        )
    outliers = far_out > 1
    return outliers if outliers.any() and not _form_a_category(table, outliers) else np.zeros_like(outliers)


def _form_a_category(table: Table, rows: NDArray[np.bool_]) -> bool:
    """Whether the rows make up most of one rare category. They are then its effect, and not outliers."""
    assert table.values is not None
    for column in (table.values[:, at] for at, levels in enumerate(table.levels) if levels):
        shared = column == column[rows][0]
        if rows.sum() > 1 and shared[rows].all() and shared.sum() <= 2 * rows.sum():
            return True
    return False


def choose_scales(table: ReadTable, unusual: list[int]) -> dict[int, int]:
    """`rescale` each of the `unusual` columns to its best scale, and return the scales."""
    values, unscaled = table.values, table.unscaled
    assert values is not None and unscaled is not None
    positive = np.fmin.reduce(values)[unusual] > 0
    rescale(table, dict.fromkeys(unusual, RANKS))
    features = Features.of(table)
    size, place = len(features.owner), features.first[unusual]
    # The candidates are the features, with these columns as ranks; and then these as recorded, and logged.
    position = np.tile(np.arange(size), (len(SCALES), 1))  # [scale, feature]
    position[RECORDED, place] = position[LOGGED, place] = size + np.arange(len(unusual))
    position[LOGGED, place[positive]] = size + len(unusual) + np.arange(positive.sum())

    def compute(rows: Rows) -> Floats:
        recorded = np.array([unscaled.column(at, rows) for at in unusual])
        block = np.vstack([features.pieces[rows].T, recorded, np.log(recorded[positive])]).T
        if table.time_terms:  # the features have lost their trends, but these three must be alike
            block[:, place] = values[rows][:, unusual]
        return block

    candidates = Pieces(table.rows, int(position.max()) + 1, compute)
    if table.environments:
        candidates = Pieces.of(whole := candidates.whole)
        for each in table.environments:
            whole[each.rows] = centred(whole[each.rows])
    best = _best_versions(candidates.centred(), position, features.owner, place)[place]
    for at, lags in table.lags_of.items():  # on two scales, a series would seem to bend with its own past
        if at in unusual:
            best[np.isin(unusual, lags)] = best[unusual.index(at)]
    best[(best == LOGGED) & ~positive] = RECORDED
    chosen = dict(zip(unusual, best.tolist(), strict=True))
    rescale(table, {at: scale for at, scale in chosen.items() if scale != RANKS})
    return chosen


def _linked_pairs(correlations: Floats, rows: int, owner: NDArray) -> tuple[NDArray, NDArray]:
    """Each feature with its strongest few partners, where chance does not explain the link."""
    strength = np.abs(correlations) * (owner[:, None] != owner)
    count = min(PARTNERS, len(strength) - 1)
    chosen = np.zeros(strength.shape, dtype=bool)
    np.put_along_axis(chosen, np.argpartition(-strength, count, axis=1)[:, :count], True, axis=1)
    beyond_chance = strength > chance_correlation(rows, len(strength) ** 2)
    a, b = np.nonzero(np.triu((chosen | chosen.T) & beyond_chance))
    return a, b


def _correlations(candidates: Pieces, columns: Indices) -> Floats:
    chosen = Pieces(candidates.rows, candidates.columns, lambda rows: candidates[rows][:, columns])
    return as_correlations(chosen.products())


def _paired_correlations(candidates: Pieces, left: Indices, right: Indices) -> Floats:
    """Correlate the columns at the same place in `left` and `right`, without forming all pairs."""
    pairs = list(zip(left.ravel().tolist(), right.ravel().tolist(), strict=True))
    squares, products = np.zeros(candidates.columns), np.zeros(len(pairs))
    for piece in candidates:
        squares += np.einsum("rc,rc->c", piece, piece)
        products += [piece[:, x] @ piece[:, y] for x, y in pairs]
    lengths = np.sqrt(np.where(squares > 0, squares, 1))
    return products.reshape(left.shape) / lengths[left] / lengths[right]


def _best_versions(candidates: Pieces, position: Indices, owner: NDArray, free: NDArray) -> NDArray[np.intp]:
    """Per feature, the version that makes its links strongest. Only the `free` features have a choice.

    `position[version, feature]` is its column among the centred `candidates`.
    """
    rows, versions = candidates.rows, range(len(position))
    a, b = _linked_pairs(_correlations(candidates, position[RANKS]), rows, owner)
    pairs = np.arange(len(a))
    correlations = _paired_correlations(
        candidates, *np.broadcast_arrays(position[:, None, a], position[:, b])
    )
    gains = -rows / 2 * np.log1p(-np.minimum(correlations**2, 1 - 1e-12))  # [version of a, of b, pair]
    handicap = PREFER_RANKS * (np.array(versions) != RANKS)

    def total(choice: NDArray) -> float:
        return float(gains[choice[a], choice[b], pairs].sum() - handicap[choice[free]].sum())

    def climbed(choice: NDArray) -> NDArray:
        before = -math.inf
        while total(choice) > before:
            before = total(choice)
            for feature in free.tolist():
                left, right = pairs[a == feature], pairs[b == feature]
                own = gains[:, choice[b[left]], left].sum(axis=1)
                own += gains[choice[a[right]], :, right].sum(axis=0)
                choice[feature] = np.argmax(own - handicap)
        return choice

    best = max((climbed(np.full(len(owner), version)) for version in versions), key=total)
    # Causes that add up on the recorded scale do so only together, which no pair shows.
    linked = np.union1d(a, b)
    if 2 < len(linked) < min(MOST_JOINT, rows / ROWS_PER_JOINT) and (best[free] != RECORDED).any():
        both = _correlations(
            candidates, np.append(position[RECORDED, linked], position[best[linked], linked])
        )
        size = len(linked)
        lead = _joint_gain(both[:size, :size], rows) - _joint_gain(both[size:, size:], rows)
        if lead > PREFER_RANKS * size:
            best[linked] = RECORDED
    return best


def _joint_gain(correlations: Floats, rows: int) -> float:
    """The log-likelihood of all links among some features at once."""
    return float(-rows / 2 * np.linalg.slogdet(correlations + 1e-9 * np.eye(len(correlations)))[1])
