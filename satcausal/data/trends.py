"""Choose the trends, seasons and other terms of time that a table of series shows, and remove them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from satcausal.arrays import Flags, Floats, Indices
from satcausal.data.options import listed
from satcausal.data.table import Table
from satcausal.data.time_terms import TimeTerms
from satcausal.regression.scaling import group_means, standardised

WRONG_TERMS = 0.01  # the chance of taking a term that is not there, which costs only a few rows
DEGREES, HARMONICS = (1, 2, 3, 5, 8), (1, 2, 4, 8)  # candidates; finer detail is left to the lags
PLAIN_DEGREE = 3  # a trend up to a cubic does no harm, even where a random walk only seems to have one
PERIODS = (4, 5, 7, 12, 24, 52)  # quarters, working days, days, months, hours and weeks, in any pattern
MOST_TERMS = 8  # steps of forward selection, which bounds its time
ROWS_KEPT = 1 / 3  # the terms must leave this share of the degrees of freedom to show the links
PHASE_ERROR = 0.1  # cycles. A period is rounded to whole steps if it drifts no further over the series.
MANY_SUBJECTS = 10  # at each time, so that shocks take at most a tenth of the rows
MOST_INDICATORS = 4  # of a nominal column: its commonest levels show whether it follows time
FINENESS = 16  # the periodogram is oversampled by this factor, to place its peak precisely
DETERMINED = 1e-9  # if time leaves a smaller share of a column's variance unexplained, that is rounding error


def with_time_terms(table: Table, lags: int, notes: list[str]) -> Table:
    """The table with the terms that its columns show, and without the columns that those determine."""
    assert table.ticks is not None
    ticks = table.ticks
    points, owners = _series_as_numbers(table, lags)
    # A policy that starts once may be what moves the others, so it is a covariate here, and not a response.
    passive = np.array([_moves_once(table, at) for at in owners], bool)
    terms = _chosen(points, passive, ticks, table.series)
    # So may a stimulus that comes at fixed times, unless the others have a cycle that it does not explain.
    if ((scheduled := _are_determined(points, terms, table)) & ~passive).any():
        others = _chosen(points, passive | scheduled, ticks, table.series)
        terms = terms if others.seasons else others
    if not terms:
        return table
    notes.append(f"Allowed for {terms}. To keep such effects of time, give trends='keep'.")
    free = owners[~_are_determined(points, terms, table)]
    if lost := [table.names[at] for at in sorted(set(owners) - set(free))]:
        notes.append(f"Left out because time alone determines them: {listed(lost)}.")
    return replace(table.without(lost), time_terms=terms)


def without_time(table: Table, values: Floats) -> Floats:
    """Subtract from any columns on the table's rows their fit by its terms of time."""
    if not table.time_terms or table.ticks is None:
        return values
    return table.time_terms.removed_from(values, table.ticks, table.series)


def detrended(table: Table, logged: Flags | bool = False) -> Floats:
    """Return the values with time removed from the continuous columns, on a log scale for those `logged`."""
    assert table.values is not None
    values, columns = table.values.copy(order="F"), table.continuous
    own, logged = values[:, columns], np.broadcast_to(logged, len(table.names))[columns]
    own[:, logged] = np.log(own[:, logged])
    own = without_time(table, own)
    own[:, logged] = np.exp(own[:, logged])
    values[:, columns] = own
    return values


def grow_by_factors(table: Table) -> Flags:
    """Per column, whether time acts on it by factors: by the likelihood of Box and Cox (1964)."""
    assert table.values is not None
    found = np.zeros(len(table.names), bool)
    positive = [at for at in table.continuous if np.nanmin(table.values[:, at]) > 0]
    values = table.values[:, positive]
    logs = np.log(values)
    plain, logged = (without_time(table, each) for each in (values, logs))
    plain, logged = (np.nanstd(each - group_means(each, table.series), axis=0) for each in (plain, logged))
    found[positive] = logged * np.exp(np.nanmean(logs, axis=0)) < plain
    for at, lags in table.lags_of.items():
        found[[at, *lags]] = found[at] and set(lags) <= set(positive)
    return found


def _series_as_numbers(table: Table, lags: int) -> tuple[Floats, Indices]:
    """`[row, feature, lag]`, less the level of each series; and each feature's column."""
    assert table.values is not None
    blocks, owners = [], []
    for at, earlier in table.lags_of.items():
        columns = [at, *earlier]
        own = [table.values[:, columns]]
        if at in table.constant:
            continue
        if table.levels[at] and at not in table.ordinal:
            own = list(_indicators(table, columns))
        blocks += [standardised(each - group_means(each, table.series)) for each in own]
        owners += [at] * len(own)
    return np.array(blocks).reshape(-1, table.rows, lags + 1).transpose(1, 0, 2), np.array(owners, np.intp)


def _indicators(table: Table, columns: list[int]) -> Iterator[Floats]:
    """For each common level of the first column, its indicator in all of these."""
    assert table.values is not None
    codes, levels = table.values[:, columns], [table.levels[at] or () for at in columns]
    sizes = np.bincount(codes[~np.isnan(codes[:, 0]), 0].astype(np.intp))
    for code in np.argsort(-sizes)[: min(len(sizes) - 1, MOST_INDICATORS)].tolist():
        own = [each.index(levels[0][code]) if levels[0][code] in each else -1 for each in levels]
        yield np.where(np.isnan(codes), np.nan, codes == own)


def _moves_once(table: Table, at: int) -> bool:
    assert table.values is not None
    order = np.argsort(table.series, kind="stable")
    changes = (np.abs(np.diff(table.values[order, at])) > 0) & (np.diff(table.series[order]) == 0)
    return bool(np.bincount(table.series[order][1:][changes], minlength=1).max() <= 1)


def _are_determined(points: Floats, terms: TimeTerms, table: Table) -> Flags:
    assert table.ticks is not None
    if not terms:
        return np.zeros(points.shape[1], bool)
    left = terms.removed_from(points[:, :, 0], table.ticks, table.series)
    return np.asarray((left - group_means(left, table.series)).var(axis=0) < DETERMINED)


def _chosen(points: Floats, passive: Flags, ticks: Floats, series: Indices) -> TimeTerms:
    """Forward selection, by likelihood ratios of each column given its own past and the `passive` columns."""
    from scipy.special import chdtrc  # slow to import, and only series need it

    given, active = points[:, passive].reshape(len(ticks), -1), points[:, ~passive]
    spare = len(ticks) - series.max() - 1 - given.shape[1] - points.shape[2]
    terms, floor, columns = TimeTerms(), DETERMINED * len(ticks), active.shape[1]
    for turn in range(MOST_TERMS if columns else 0):
        left, _ = _innovations(active, given, terms, ticks, series)
        before, best, most = (left**2).sum(axis=0) + floor, terms, -1.0
        offered = list(_offers(terms, left, ticks, series, points.shape[2] - 1))
        for offer, tries in offered:
            added, free = offer.count(ticks) - terms.count(ticks), spare - offer.count(ticks)
            if added < 1 or free < ROWS_KEPT * spare:
                continue
            left, memory = _innovations(active, given, offer, ticks, series)
            gains = (free + added / 2) * np.log(before / ((left**2).sum(axis=0) + floor)).clip(min=0)
            if offer.degree > max(terms.degree, PLAIN_DEGREE) or tries > 1:
                # Near a random walk, a free shape gains about thrice as much by chance (Dickey and Fuller).
                gains /= 1 + 2 * memory.clip(0, 1) ** 4
            # One column may show a term plainly, or all of them faintly.
            chance = min(columns * chdtrc(added, gains.max()), chdtrc(added * columns, gains.sum()))
            if chance * tries * len(offered) < WRONG_TERMS:
                # Shocks are taken where they cost few rows, or where a trend and a season leave them.
                if offer.shocks and (MANY_SUBJECTS * added <= len(ticks) or turn >= 2):
                    return offer
                worth = np.logaddexp(0, gains - added * np.log(len(ticks))).sum()  # by BIC, where it pays
                best, most = (offer, worth) if worth > most else (best, most)
        if best == terms or best.shocks:
            return best
        terms = best
    return terms


def _innovations(
    active: Floats, given: Floats, terms: TimeTerms, ticks: Floats, series: Indices
) -> tuple[Floats, Floats]:
    """Return each feature's residuals on the terms, the `given` columns and its own lags.

    Also return the sum of its slopes on those lags, which is near 1 for a random walk.
    """
    flat = active.reshape(len(ticks), -1)
    if terms.shocks:
        both = terms.removed_from(np.hstack([flat, given]), ticks, series)
        flat, given = np.hsplit(both - group_means(both, series), [flat.shape[1]])
    basis = terms.basis(ticks)
    design = np.hstack([given, basis - group_means(basis, series)])
    slopes = np.linalg.lstsq(design.T @ design + DETERMINED * np.eye(design.shape[1]), design.T @ flat)[0]
    left = (flat - design @ slopes).reshape(active.shape).transpose(1, 2, 0)
    products = left @ left.transpose(0, 2, 1)
    past = products[:, 1:, 1:] + DETERMINED * len(ticks) * np.eye(active.shape[2] - 1)
    memory = np.linalg.solve(past, products[:, 1:, :1])
    return (left[:, 0] - (memory * left[:, 1:]).sum(axis=1)).T, memory.sum(axis=(1, 2))


def _offers(
    terms: TimeTerms, left: Floats, ticks: Floats, series: Indices, lags: int
) -> Iterator[tuple[TimeTerms, int]]:
    """Yield the terms with each further one, and the number of candidates among which that one was sought.

    Periods and shifts are sought in the residuals `left`.
    """
    distinct, times = np.unique(ticks, return_inverse=True)
    if series.any() and 2 * len(distinct) <= len(ticks):
        yield TimeTerms(shocks=True), 1
    for degree in DEGREES:
        yield terms._replace(degree=degree), 1
    for period in (period for period in PERIODS if 2 * period <= len(distinct)):
        yield _with_season(terms, period, period // 2), 1
    sums = np.array([np.bincount(times, column) for column in standardised(left).T], np.float64)
    if peak := _strongest_period(sums, distinct):
        for harmonics in (count for count in HARMONICS if 2 * count <= peak):
            yield _with_season(terms, peak, harmonics), len(distinct)
    for length, harmonics in terms.seasons:
        if 4 * harmonics <= length:
            yield _with_season(terms, length, 2 * harmonics), 1
    before = np.bincount(times).cumsum()[:-1]
    if len(before):
        jumps = (sums.cumsum(axis=1)[:, :-1] ** 2).sum(axis=0) / (before * (len(ticks) - before))
        start = int(distinct[jumps.argmax() + 1])  # each lag shifts one step later
        yield terms._replace(shifts=tuple({*terms.shifts, *range(start, start + lags + 1)})), len(distinct)


def _with_season(terms: TimeTerms, period: float, harmonics: int) -> TimeTerms:
    """Add a season. One with all its harmonics replaces the shorter seasons that it contains."""
    whole = harmonics == period // 2
    kept = (each for each in terms.seasons if each[0] != period and not (whole and period % each[0] == 0))
    return terms._replace(seasons=(*kept, (period, harmonics)))


def _strongest_period(sums: Floats, ticks: Floats) -> float | None:
    """The peak of the periodogram of these `[feature, time]`, among cycles that occur at least twice."""
    places = (ticks - ticks[0]).astype(np.intp)
    if not 8 <= places[-1] <= FINENESS * len(places):  # too short, or mostly empty
        return None
    size, power = 1 << int(FINENESS * places[-1]).bit_length(), np.zeros(1)
    for own in sums:
        power = power + np.abs(np.fft.rfft(np.bincount(places, own), size)) ** 2
    slowest = 2 * size // places[-1]
    period = size / (slowest + int(power[slowest:].argmax()))
    return round(period) if abs(1 / period - 1 / round(period)) * places[-1] < PHASE_ERROR else period
