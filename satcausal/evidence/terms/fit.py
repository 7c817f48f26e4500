"""Compute how much better a variable's model fits than a straight line, given its parents.

The variable is tried on each of its scales. The parents always enter as lines; curves and products enter
where they pay. Then the noise may have a scale that follows the parents, and a density of its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled import fetcher, lean, lean_helper, lean_inline_helper
from satcausal.compiled.random import hash_with
from satcausal.evidence.kernels.cholesky import SINGULAR, eliminate, gather
from satcausal.evidence.kernels.fits import ADDITIONS, FIT, array_at, nothing
from satcausal.evidence.terms import noise as noises
from satcausal.evidence.terms.model import RESPONSE, VARIABLE, TermModel
from satcausal.evidence.terms.noise import Noise, Singles
from satcausal.evidence.terms.ordinal import ordinal_gain
from satcausal.evidence.terms.selection import (
    REPEATED,
    ROWS_PER_FEATURE,
    TERM,
    Regression,
    enter,
    is_swept,
    list_terms,
    load,
    log_determinant,
    select,
    sweep,
)
from satcausal.evidence.terms.strata import MOST_SLOPES, MOST_STRATA, Strata, mean_log_variance, split_by

# One family is offered at most so many. This sizes the scratch space; the weakest terms beyond are not tried.
MOST_FEATURES = 400
# With normal noise, a change of scale counts for at most so many times what it gains beside a free density.
# A real one keeps most of its gain there, and one that outliers make keeps none.
SPREAD_TRUST = 2.0

# Most families differ from another only by parents that add nothing, and so have its residuals.
NOISE_FIT = np.dtype(
    [("key", np.int64)] + [(name, np.float64) for name in ("rows", "finest", "by_scale", "density")]
)
REMEMBERED = 16_381  # noise fits; a prime, so that all bits of a hash count


class Workspace(NamedTuple):
    """One thread's scratch space. After a fit, `taken` and `best` say what it chose."""

    model: TermModel
    regression: Regression
    noise: Noise
    strata: Strata
    is_parent: NDArray[np.bool_]
    regressors: NDArray[np.int64]
    triangle: Floats
    slopes: Floats
    constant_scale_fits: NDArray[Any]  # of `NOISE_FIT`, by the hash of the regressors
    size_correlations: Singles  # for each of those: `noise.correlate_sizes`
    varying_scale_fits: NDArray[Any]  # by the hash of the regressors and the terms of the spread
    # `[slot]`: a family's key XOR the bits of its gain, and those bits. Threads share the table with no lock,
    # as a half-written slot matches no key (Hyatt and Mann 2002).
    known_gains: NDArray[np.int64]
    taken: NDArray[np.int64]  # per term, its features in use
    best: NDArray[np.int64]  # the response, and 1 if its noise has a density of its own


def workspace(model: TermModel, known_gains: NDArray[np.int64] | None = None) -> Workspace:
    widths = model.terms["end"] - model.terms["first"], np.diff(model.lines)
    widest = sum(int(each.max(initial=0)) for each in widths)
    spread_widths = [int(widths[0][slice(*span)].sum()) for span in model.responses["spread_terms"]]
    features = min(max(len(model.correlations), len(model.spread_correlations)) + 1, MOST_FEATURES)
    return Workspace(
        model,
        Regression.empty(features, widest),
        Noise.empty(model.features.shape[1], model.copies),
        Strata.empty(model.features.shape[1]),
        np.zeros(len(model.variables), np.bool_),
        np.empty(features, np.int64),
        np.empty((features, features)),
        np.empty(2 * features),
        np.zeros(REMEMBERED, NOISE_FIT),
        np.empty((REMEMBERED, max(spread_widths, default=0)), np.float32),
        np.zeros(REMEMBERED, NOISE_FIT),
        np.zeros((1, 2), np.int64) if known_gains is None else known_gains,
        np.zeros(len(model.terms), np.int64),
        np.zeros(2, np.int64),
    )


def _example() -> Workspace:
    singles = nothing(2, np.float32)
    records = np.zeros(0, VARIABLE), np.zeros(0, RESPONSE), np.zeros(0, TERM)
    features = nothing(2), singles, nothing(2), singles, nothing(2), nothing(2, np.int32)
    model = TermModel(*records, nothing(2, np.bool_), np.zeros((0, 0, 2), np.int64), *features, 0.0, 0.0, 1.0)
    return workspace(model)


_fetch = fetcher(_example())


@lean_helper
def _list_lines(space: Workspace, scale: int, child: int) -> tuple[int, int]:
    """Put the child's features and then the parents' in `columns`. Returns the two ends; 0 without room."""
    lines, columns, size, responses = space.model.lines[scale], space.regression.columns, 0, 0
    for variable in range(-1, len(lines)):
        if variable < 0 or space.is_parent[variable]:
            first, end = lines[child if variable < 0 else variable]
            if size + end - first > len(columns):
                return 0, 0
            for feature in range(first, end):
                columns[size], size = feature, size + 1
            responses = responses or size
    return responses, size


@lean_helper
def _left_by_lines(space: Workspace, responses: int, lines: int, size: int) -> float:
    """Load `size` columns and regress on the lines. Return the log-determinant of the residuals."""
    regression = space.regression
    load(regression, space.model.correlations, 0, size)
    for at in range(responses, lines):
        enter(regression.work, at, size)
    return log_determinant(regression.work, 0, responses, regression.spare)


@lean_helper
def _note_taken(space: Workspace, count: int) -> None:
    for block in space.regression.blocks[:count]:
        space.taken[block["term"]] = block["taken"]


@lean_helper
def _drop_idle_lines(space: Workspace, lines: int, size: int, cost: float) -> None:
    """Drop each line that does not pay for itself, since its residuals could gain only by chance."""
    work, model = space.regression.work, space.model
    while True:
        weakest, least = 0, work[0, 0] * 2 * cost / model.effective_rows
        for at in range(1, lines):
            if is_swept(work, at) and work[0, at] ** 2 / -work[at, at] < least:
                weakest, least = at, work[0, at] ** 2 / -work[at, at]
        if not weakest:
            return
        sweep(work, weakest, size)


@lean_helper
def _list_regressors(space: Workspace, size: int, key: int) -> tuple[int, int]:
    """Put the swept columns and then the response in `regressors`. Returns how many are swept, and a hash."""
    regression, count = space.regression, 0
    for at in range(1, size):
        if is_swept(regression.work, at):
            space.regressors[count], count = regression.columns[at], count + 1
            key = _hashed(key, regression.columns[at])
    space.regressors[count] = regression.columns[0]
    return count, key


@lean_inline_helper
def _hashed(key: int, number: int) -> int:
    """A hash that is positive, so that it differs from the key of an empty slot."""
    return int(hash_with(key, number) & (1 << 62) - 1 | 1 << 62)


@lean_helper
def _fill_residuals(space: Workspace, count: int) -> tuple[float, float]:
    """Compute the residuals of the regression on `regressors`, and return what `noise.standardise` does.

    It is solved afresh, so that the same terms give the same residuals to the last bit.
    """
    work, columns, slopes, model = space.triangle, space.regressors, space.slopes, space.model
    gather(model.correlations, columns, count + 1, work)
    for pivot in range(count):
        eliminate(work, pivot, count + 1, REPEATED / 2)
    residuals, response = space.noise.residuals, model.features[columns[count]]
    for row in range(len(residuals)):
        residuals[row] = response[row]
    for pivot in range(count - 1, -1, -1):
        rest = work[count, pivot]
        for later in range(pivot + 1, count):
            rest -= work[later, pivot] * slopes[later]
        slopes[pivot] = rest / work[pivot, pivot] if work[pivot, pivot] > REPEATED / 2 else 0.0
        noises.add_scaled(residuals, -slopes[pivot], model.features[columns[pivot]])
    return noises.standardise(space.noise)


@lean_helper
def _select_spread(space: Workspace, span: Any, correlations: Singles, rows: float) -> tuple[int, int, float]:
    """Regress the residuals' sizes on the parents' terms. Returns the terms, the columns and their cost."""
    model, regression, read, size = space.model, space.regression, 0, 1
    count, _ = list_terms(regression, model.terms, span, space.is_parent, 1)
    regression.work[0, 0], listed = 1.0, 0
    for at in range(span[0], span[1]):
        width = model.terms[at]["end"] - model.terms[at]["first"]
        if listed < count and regression.blocks[listed]["term"] == at:
            for feature in range(width):
                regression.work[0, size] = regression.work[size, 0] = correlations[read + feature]
                size += 1
            listed += 1
        read += width
    load(regression, model.spread_correlations, 1, size)
    weight, room = model.effective_rows * model.thinning / 2, int(rows) // ROWS_PER_FEATURE
    return count, size, select(regression, model.terms, count, 1, size, weight, room)


@lean_helper
def _sweep_afresh(space: Workspace, size: int) -> int:
    """Keep only the swept columns of the spread, so that the same terms give exactly the same scale."""
    regression, kept = space.regression, 1
    for at in range(1, size):
        if is_swept(regression.work, at):
            regression.columns[kept], kept = regression.columns[at], kept + 1
    load(regression, space.model.spread_correlations, 1, kept)
    for at in range(1, kept):
        enter(regression.work, at, kept)
    return kept


@lean_helper
def _noise_gain(space: Workspace, at: int, size: int, free_density: bool) -> tuple[float, bool]:
    """Return the gain over normal noise of constant variance, and whether a free density adds to it.

    Without `free_density`, the density serves only to keep outliers from passing for a change of scale.
    """
    model, regression, noise, response = space.model, space.regression, space.noise, space.model.responses[at]
    span, cost, weight = response["spread_terms"], response["parameter_cost"], model.effective_rows
    regressors, key = _list_regressors(space, size, _hashed(0, at))
    constant, correlations = (
        space.constant_scale_fits[key % REMEMBERED],
        space.size_correlations[key % REMEMBERED],
    )
    is_fresh = constant["key"] != key
    if is_fresh:
        rows, deviation = _fill_residuals(space, regressors)
        constant["key"], constant["rows"], constant["finest"] = key, rows, response["finest"] / deviation
        constant["density"] = noises.density_gain(
            noise, noise.residuals, rows, constant["finest"], weight, cost
        )
        noises.correlate_sizes(
            noise, model.terms[span[0] : span[1]], model.spread_features, rows, correlations
        )
    count, size, spread_cost = _select_spread(space, span, correlations, constant["rows"])
    gain, density, if_normal = constant["density"], constant["density"], 0.0
    if spread_cost:
        for block in regression.blocks[:count]:
            key = _hashed(key, ~(block["term"] << 16 | block["taken"])) if block["taken"] else key
        varying = space.varying_scale_fits[key % REMEMBERED]
        if varying["key"] != key:
            rows = constant["rows"] if is_fresh else _fill_residuals(space, regressors)[0]
            size = _sweep_afresh(space, size)
            by_scale = noises.fit_scale(noise, regression, model.spread_features, size, rows, space.slopes)
            varying["by_scale"] = weight * by_scale - _by_chance(model, size - 1)
            varying["key"], varying["density"] = (
                key,
                noises.density_gain(noise, noise.scaled, rows, constant["finest"], weight, cost),
            )
        if varying["by_scale"] + varying["density"] - spread_cost > gain:
            gain, density = varying["by_scale"] + varying["density"] - spread_cost, varying["density"]
            if_normal = min(varying["by_scale"] - spread_cost, SPREAD_TRUST * (gain - constant["density"]))
            _note_taken(space, count)
    return (gain, density > 0) if free_density else (if_normal, False)


@lean_helper
def _ordinal_gain(space: Workspace, at: int, size: int) -> float:
    model, response = space.model, space.model.responses[at]
    count, key = _list_regressors(space, size, _hashed(0, at))
    known = space.constant_scale_fits[key % REMEMBERED]
    if count and known["key"] != key:
        rows, deviation = _fill_residuals(space, count)
        columns, cuts = space.regressors[: count + 1], response["cuts"][: response["cut_count"]]
        gain = ordinal_gain(
            space.noise, model.features, columns, space.triangle, cuts, rows, deviation, space.slopes
        )
        # Take away the normal model's gain. On a part of the rows it is that of the same part, so that chance
        # in their choice cancels, with the imaginary row of noise that the correlations have.
        all_rows = model.features.shape[1] / model.thinning
        left = space.triangle[count, count] if rows > all_rows - 0.5 else deviation**2 + 1 / all_rows
        gain += math.log(max(left, SINGULAR)) / 2
        known["key"], known["density"] = key, model.effective_rows * gain - _by_chance(model, count)
    return known["density"] if count else 0.0


@lean_helper
def _beyond_entropy(space: Workspace, indicators: int) -> float:
    """Return how far the normal likelihood of a nominal variable's indicators exceeds their entropy.

    That likelihood grows without limit as the parents come to determine an indicator. But an event of
    probability p has an entropy of at least 4 ln 2 p (1 - p), so the variance that is left bounds the gain.
    """
    model, pivots, left, excess = space.model, space.regression.spare, space.slopes, 0.0
    first = space.regression.columns[0]
    log_determinant(space.regression.work, 0, indicators, pivots)
    for at in range(indicators):
        left[at] = max(pivots[at, at], SINGULAR)
    log_determinant(model.correlations, first, indicators, pivots)
    for at in range(indicators):
        claimed = math.log(max(pivots[at, at] / left[at], 1.0)) / 2
        entropy, variance = model.indicators[first + at, 0], model.indicators[first + at, 1]
        excess += max(claimed - max(entropy - 4 * math.log(2) * variance * left[at], 0.0), 0.0)
    return model.effective_rows * excess


@lean_helper
def _varies_by_category(space: Workspace, response: Any) -> bool:
    """Whether the family has taken a product with a category, or a spread that follows one."""
    model = space.model
    for at in range(response["mean_terms"][0], response["spread_terms"][1]):
        a, b = model.terms[at]["a"], model.terms[at]["b"]
        if space.taken[at] and model.variables[a]["levels"] + model.variables[b]["levels"]:
            return True
    return False


@lean_helper
def _fit_by_strata(space: Workspace, child: int, response: Any, lines: int) -> float:
    """Fit the conditional Gaussian model, on the scale of `_gain`. The `lines` are already paid for."""
    model, strata, count, slopes = space.model, space.strata, 1, 0
    for row in range(len(strata.of_row)):
        strata.of_row[row] = 0
    for parent in range(len(space.is_parent)):
        levels = model.variables[parent]["levels"]
        if space.is_parent[parent] and levels:
            split_by(strata, model.codes[parent], levels)
            count *= levels
        elif space.is_parent[parent]:
            strata.columns[slopes], slopes = model.lines[response["scale"], parent, 0], slopes + 1
        if count > MOST_STRATA or slopes > MOST_SLOPES:
            return -math.inf
    strata.columns[slopes] = model.lines[response["scale"], child, 0]
    left = mean_log_variance(strata, model.features, count, slopes, response["finest"])
    further = count * (slopes + 2) - (lines + 1)
    cost = further * response["parameter_cost"] + _by_chance(model, further)
    return response["jacobian"] - model.effective_rows / 2 * left - cost


@lean_inline_helper
def _by_chance(model: TermModel, parameters: int) -> float:
    """The extra log-likelihood that parameters gain by chance because the rows are thinned."""
    return parameters * (1 / model.thinning - 1) / 2


@lean_helper
def _gain(space: Workspace, child: int) -> float:
    """Return the gain over a straight line, for the parents in `is_parent`. It is exactly 0 for the line."""
    model, regression = space.model, space.regression
    variable, weight = model.variables[child], model.effective_rows / 2
    best, by_line = -math.inf, math.nan
    for at in range(variable["responses"][0], variable["responses"][1]):
        response = model.responses[at]
        responses, lines = _list_lines(space, response["scale"], child)
        if not lines:
            return 0.0
        for term in range(response["mean_terms"][0], response["spread_terms"][1]):
            space.taken[term] = 0
        count, size = list_terms(regression, model.terms, response["mean_terms"], space.is_parent, lines)
        left = _left_by_lines(space, responses, lines, size)
        by_line = left if response["scale"] == 0 else by_line
        room = max(int(model.features.shape[1] / model.thinning) // ROWS_PER_FEATURE - lines, 0)
        cost = select(regression, model.terms, count, responses, size, weight, room)
        _note_taken(space, count)
        if cost:
            left = log_determinant(regression.work, 0, responses, regression.spare)
        fit, has_density = response["jacobian"] - weight * left - cost, False
        if response["cut_count"]:
            _drop_idle_lines(space, lines, size, response["parameter_cost"])
            fit += _ordinal_gain(space, at, size)
        elif response["is_nominal"]:
            fit -= _beyond_entropy(space, responses)
        elif variable["free_density"] or _may_spread(space, response):
            _drop_idle_lines(space, lines, size, response["parameter_cost"])
            gain, has_density = _noise_gain(space, at, size, variable["free_density"])
            fit += gain
            if variable["free_density"] and _varies_by_category(space, response):
                by_strata = _fit_by_strata(space, child, response, lines)
                fit, has_density = max(fit, by_strata), has_density and fit > by_strata
        if fit > best:
            best, space.best[0], space.best[1] = fit, at, has_density
    if math.isnan(by_line):
        responses, lines = _list_lines(space, 0, child)
        by_line = _left_by_lines(space, responses, lines, lines)
    return best + weight * by_line


@lean_helper
def _may_spread(space: Workspace, response: Any) -> bool:
    for term in space.model.terms[response["spread_terms"][0] : response["spread_terms"][1]]:
        if space.is_parent[term["a"]]:
            return True
    return False


@lean_inline_helper
def _code(number: int) -> int:
    """A family's key is the XOR of its parents' codes and its child's (Zobrist hashing)."""
    return int(hash_with(hash_with(0, number), 0))


@lean_inline_helper
def _remembered_gain(space: Workspace, child: int, key: int) -> float:
    slot = space.known_gains[key & (len(space.known_gains) - 1)]
    bits = slot[1]
    if slot[0] ^ bits != key:
        bits = np.float64(_gain(space, child)).view(np.int64)
        slot[0], slot[1] = key ^ bits, bits
    return np.int64(bits).view(np.float64)


@lean
def term_fit(
    state: int, job: int, part: int, child: int, members: Any, count: int, floor: float, out: Any, size: int
) -> float:
    """The function that `kernels.fits` describes.

    With a `floor`, a candidate parent that has no term is passed over unless its line passes the floor.
    """
    if job != FIT and job != ADDITIONS:
        return 0.0
    space, parents, gains = _fetch(state), array_at(members, count), array_at(out, size)
    variable, has_term = space.model.variables[child], space.model.has_term[child]
    response = space.model.responses[variable["responses"][0]]
    is_curved = variable["free_density"] or response["cut_count"] > 0 or response["is_nominal"]
    key = _code(~child)
    for parent in parents:
        space.is_parent[parent], key = True, key ^ _code(parent)
        is_curved |= has_term[parent]
    own = 0.0
    # The family itself has its turn first, so that there is one call and `_gain` is compiled once.
    for v in range(-1, size if job == ADDITIONS else 0):
        if v >= 0 and (gains[v] == -math.inf or (gains[v] <= floor and not has_term[v])):
            gains[v] = -math.inf
        elif is_curved or (v >= 0 and has_term[v]):
            if v >= 0:
                space.is_parent[v] = True
            gain = _remembered_gain(space, child, key if v < 0 else key ^ _code(v))
            if v >= 0:
                space.is_parent[v], gains[v] = False, gains[v] + gain - own
            else:
                own = gain
    for parent in parents:
        space.is_parent[parent] = False
    return own
