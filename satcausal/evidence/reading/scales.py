"""Choose the scale of each measurement: as recorded, logged, or by its ranks. Set wild rows aside.

Dependence is at its most linear on the scale where it looks strongest (Breiman and Friedman 1985). Only
pairs whose ranks are linked have a say, so that outliers which coincide by chance cannot choose the scale.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.data.options import SCALES
from satcausal.data.table import Table
from satcausal.evidence.reading.columns import Features, Shapes, normal_scores, shapes
from satcausal.evidence.reading.costs import chance_correlation
from satcausal.regression.least_squares import residuals
from satcausal.regression.scaling import centred, standardised

RANKS, RECORDED, LOGGED = map(SCALES.index, ("ranks", "recorded", "log"))
NORMAL_ENOUGH = 20.0  # Jarque and Bera's statistic; normal columns pass it about once in 500
PARTNERS = 3  # the strongest links of each column that judge its scale
PREFER_RANKS = 0.5  # nats a column, as ranks are safe whatever the distribution
MOST_JOINT = 300  # features whose links are also judged all at once
WILD_GAP = 2.0  # wild values are this many times as far from the median as the next one


class Scaled(NamedTuple):
    values: Floats
    scale: dict[int, int]  # of each column that is not about normal


def unusual_columns(table: Table, shape: Shapes) -> list[int]:
    """The measurements that a normal distribution does not fit.

    A series that wanders is never normal, so it and its lags are judged by what its past leaves of it.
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


def on_scales(table: Table, scales: dict[int, int]) -> Floats:
    """The table's values with these columns on these scales."""
    assert table.values is not None
    values = table.values.copy(order="F")
    for at, scale in scales.items():
        if scale != RECORDED:
            values[:, at] = normal_scores(values[:, at]) if scale == RANKS else np.log(values[:, at])
    return values


def _beyond_a_gap(column: Floats, most: int) -> NDArray[np.bool_]:
    """The few highest values, if a wide gap parts them from the rest. A long tail alone has no such gap."""
    seen = column[~np.isnan(column)]
    if len(seen) <= 2 * most:
        return np.zeros(len(column), dtype=bool)
    parted = np.partition(seen, [len(seen) // 2, len(seen) - most - 1])
    median = parted[len(seen) // 2]
    top = np.sort(parted[-most - 1 :]) - median
    gaps = np.flatnonzero((top[1:] > WILD_GAP * top[:-1]) & (top[:-1] > 0))
    return column - median >= (top[gaps[0] + 1] if len(gaps) else np.inf)


def outlying_rows(table: Table, unusual: list[int]) -> NDArray[np.bool_]:
    """The few rows that are far out in several measurements at once, and so would link them all."""
    assert table.values is not None
    if table.options.get("outliers") == "keep":
        return np.zeros(table.rows, dtype=bool)
    most = max(1, int(min(table.rows / 50, math.sqrt(table.rows) / 3)))
    far_out = np.zeros(table.rows, np.intp)
    for column in (table.values[:, at] for at in unusual):
        far_out += _beyond_a_gap(column, most) | _beyond_a_gap(-column, most)
    wild = far_out > 1
    return wild if wild.any() and not _form_a_category(table, wild) else np.zeros_like(wild)


def _form_a_category(table: Table, rows: NDArray[np.bool_]) -> bool:
    """Then they are no accident: they show what a rare category does."""
    assert table.values is not None
    for column in (table.values[:, at] for at, levels in enumerate(table.levels) if levels):
        shared = column == column[rows][0]
        if rows.sum() > 1 and shared[rows].all() and shared.sum() <= 2 * rows.sum():
            return True
    return False


def scaled(table: Table, unusual: list[int]) -> Scaled:
    """The table's values with each of the `unusual` columns on its best scale."""
    assert table.values is not None
    recorded = table.values[:, unusual]
    positive = np.fmin.reduce(recorded) > 0
    versions = [
        np.array([normal_scores(column) for column in recorded.T]).T,
        recorded,
        np.log(recorded, where=positive, out=recorded.copy(order="F")),
    ]
    features = Features.of(table)
    place = features.first[unusual]
    candidates = []
    for version in versions:
        values = features.values.copy(order="F")
        values[:, place] = version
        for each in table.environments:
            values[each.rows] = centred(values[each.rows])
        candidates.append(standardised(values))
    best = _best_versions(candidates, features.owner, place)[place]
    for at, lags in table.lags_of.items():  # on two scales, a series would seem to bend with its own past
        if at in unusual:
            best[np.isin(unusual, lags)] = best[unusual.index(at)]
    best[(best == LOGGED) & ~positive] = RECORDED
    values = table.values.copy(order="F")
    for index, at in enumerate(unusual):
        values[:, at] = versions[best[index]][:, index]
    return Scaled(values, dict(zip(unusual, best.tolist(), strict=True)))


def _linked_pairs(ranks: Floats, owner: NDArray) -> tuple[NDArray, NDArray]:
    """Each feature with its strongest few partners, where chance does not explain the link."""
    strength = np.abs(ranks.T @ ranks) * (owner[:, None] != owner) / len(ranks)
    count = min(PARTNERS, len(strength) - 1)
    chosen = np.zeros(strength.shape, dtype=bool)
    np.put_along_axis(chosen, np.argpartition(-strength, count, axis=1)[:, :count], True, axis=1)
    beyond_chance = strength > chance_correlation(len(ranks), len(strength) ** 2)
    a, b = np.nonzero(np.triu((chosen | chosen.T) & beyond_chance))
    return a, b


def _best_versions(candidates: list[Floats], owner: NDArray, free: NDArray) -> NDArray[np.intp]:
    """Per feature, the version that makes its links strongest. Only the `free` features have a choice."""
    rows, versions = len(candidates[0]), range(len(candidates))
    a, b = _linked_pairs(candidates[RANKS], owner)
    pairs = np.arange(len(a))
    correlations = np.array(
        [
            [[left[:, x] @ right[:, y] / rows for x, y in zip(a, b, strict=True)] for right in candidates]
            for left in candidates
        ]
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
    linked, recorded = np.union1d(a, b), np.full(len(owner), RECORDED)
    if 2 < len(linked) < min(MOST_JOINT, rows / 10) and (best[free] != RECORDED).any():
        lead = _joint_gain(candidates, recorded, linked) - _joint_gain(candidates, best, linked)
        if lead > PREFER_RANKS * len(linked):
            best[linked] = RECORDED
    return best


def _joint_gain(candidates: list[Floats], choice: NDArray, features: NDArray) -> float:
    """The log-likelihood of all links among these features at once."""
    points = np.array([candidates[choice[at]][:, at] for at in features.tolist()])
    correlations = points @ points.T / points.shape[1] + 1e-9 * np.eye(len(points))
    return float(-points.shape[1] / 2 * np.linalg.slogdet(correlations)[1])
