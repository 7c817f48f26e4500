"""Answer a question by the best method that its part of the network allows."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from satcausal.arrays import Flags, Floats, Indices
from satcausal.fitted.exact import Contraction, gaussian
from satcausal.fitted.mechanisms import Frequencies
from satcausal.fitted.network import Network, Part
from satcausal.fitted.sampled import Draws, weighted_draws
from satcausal.fitted.terms import Values
from satcausal.graphs.bitsets import rows_of

TAILS = np.array([0.025, 0.975])  # the ends of a 95% interval
# One question is sampled in batches, until its effective sample size reaches ENOUGH_SHARE of a batch.
BATCH, MOST_BATCHES, ENOUGH_SHARE = 1 << 16, 32, 0.1
RESAMPLE_DRAWS = 1 << 12  # the batch for each bootstrap resample, which needs less precision
FEWEST_DRAWS = 30  # With a smaller effective sample size, a sampled answer's error cannot be estimated.
ROW_DRAWS = (
    256,
    4096,
    32_768,
)  # per row of a prediction. They are tried in turn until FEWEST_DRAWS is reached.
BLOCK_DRAWS = 1 << 17  # held in memory at once
FEW_ROWS = 200  # A smaller group of rows is not worth its own plan of elimination.
MOST_POOLED_CELLS = 50_000  # With larger tables, pooling small groups costs more than their separate plans.
UNSEEN = -30.0  # the log probability that replaces log 0, so that an impossible row still gets a prediction


class Estimate(NamedTuple):
    values: Floats  # the target's probabilities, or its mean alone. NaN if the evidence is impossible
    interval: Floats | None = None
    draws: float = np.inf  # the effective sample size; infinite for an exact answer
    covariance: Floats | None = None  # the Monte Carlo covariance of the values


def question_part(
    network: Network, target: int, known: Collection[int], done: Collection[int], partly: Collection[int] = ()
) -> Part:
    """The part of the network that a question needs. Variables in `partly` are known in only some rows."""
    needed = network.needed(target, dict.fromkeys(known, 1), dict.fromkeys([*known, *partly], 1), done, 1)
    return network.part(target, (at for at, rows in enumerate(needed) if rows), known)


def estimate(part: Part, known: Values, seed: int, batch: int = BATCH) -> Estimate:
    """Answer for one row of evidence: by variable elimination, in closed form, or else by sampling."""
    if exact := Contraction(part):
        return Estimate(exact.probabilities(known, 1)[0])
    if (normal := gaussian(part, known, 1)) is not None:
        return Estimate(normal[0], normal[0] + normal[1] * ndtri(TAILS))
    random, drawn = np.random.default_rng(seed), []
    for _ in range(MOST_BATCHES):
        # Batches on one grid would repeat its extreme draws, and the copies would count as new.
        shares = (np.arange(batch) + random.random(batch)) / batch
        drawn.append(weighted_draws(part, known, 1, shares, random))
        draws = Draws(*(np.concatenate(each, axis=1) for each in zip(*drawn, strict=True)))
        (mean,), (count,) = draws.means()
        if count >= ENOUGH_SHARE * batch:
            break
    outcomes, weights, interval = draws.outcomes[0], draws.weights[0], None
    if count and not part.states:
        interval = np.quantile(outcomes[:, 0], TAILS, weights=weights, method="inverted_cdf")
    deviations = weights[:, None] * (outcomes - mean)
    return Estimate(mean, interval, count, deviations.T @ deviations)


def standard_errors(network: Network, part: Part, known: Values, seed: int, weights: Floats) -> Floats:
    """The standard errors of the estimate's values, and then of their sum weighted by `weights`."""
    reported = np.column_stack([np.eye(len(weights)), weights])

    def refitted(resample: Network) -> Floats:
        own = part._replace(mechanisms=[resample[each.family.child] for each in part.mechanisms])
        return estimate(own, known, seed, RESAMPLE_DRAWS).values @ reported

    sampled = estimate(part, known, seed).covariance
    by_sampling = 0 if sampled is None else np.einsum("ar,ab,br->r", reported, sampled, reported).clip(0)
    return np.sqrt(network.standard_error(refitted) ** 2 + by_sampling)


def contradicted(network: Network, part: Part, known: Values, done: Collection[int]) -> Iterator[int]:
    """The observed variables outside the part whose values have probability 0, given the other evidence."""
    if not network.has_zeros:
        return
    judged = {*done, *(each.family.child for each in part.mechanisms)}
    for at in known:
        if at in judged:
            continue
        mechanism = network[at]
        if lacking := [parent for parent in mechanism.family.parents if parent not in known]:
            other = question_part(network, lacking[0], known, done)
            judged.update(each.family.child for each in other.mechanisms)
            has_zeros = any(isinstance(each, Frequencies) and each.has_zeros for each in other.mechanisms)
            if has_zeros and (exact := Contraction(other)) and np.isnan(exact.probabilities(known, 1)).any():
                yield from (each.family.child for each in other.mechanisms if each.family.child in known)
        elif mechanism.log_density(known) == -np.inf:
            yield at


class Predictions(NamedTuple):
    values: Floats  # [row, state]
    impossible: Flags
    rough: Flags  # where the effective sample size stayed too small


def predictions(network: Network, target: int, known: Values, rows: int, seed: int) -> Predictions:
    """Predict the target in many rows. `known` is NaN where a row lacks a value."""
    width = network.forms[target].family.states or 1
    found = Predictions(np.empty((rows, width)), np.zeros(rows, bool), np.zeros(rows, bool))
    for part, own in _groups(network, target, known, rows):
        used = {at for each in part.mechanisms for at in each.family.members}
        values = {at: known[at][own] for at in used & known.keys()}
        values = {at: column for at, column in values.items() if not np.isnan(column).all()}
        found.values[own], found.rough[own] = _predicted(part, values, len(own), seed, -np.inf)
        if (failed := np.isnan(found.values[own, 0])).any():
            values, own = {at: column[failed] for at, column in values.items()}, own[failed]
            found.impossible[own] = True
            found.values[own] = _predicted(part, values, len(own), seed, UNSEEN)[0]
    return found


def _groups(network: Network, target: int, known: Values, rows: int) -> Iterator[tuple[Part, Indices]]:
    """Group the rows by the mechanisms that they need and the values that they have, each with its `Part`."""
    if not rows:
        return
    has = {at: ~np.isnan(values) for at, values in known.items()}
    bits = dict(zip(has, rows_of(np.array([*has.values()]).reshape(-1, rows)), strict=True))
    needed = {
        at: np.unpackbits(
            np.frombuffer(own.to_bytes(rows // 8 + 1, "little"), np.uint8), None, rows, "little"
        )
        for at, own in enumerate(network.needed(target, bits, bits, (), (1 << rows) - 1))
        if own
    }
    variables, uses = np.array([*needed]), np.array([*needed.values()], bool)
    gives = uses & [has.get(at, np.zeros(rows, bool)) for at in needed]
    keys = np.ascontiguousarray(np.packbits(np.vstack([uses, gives]), axis=0).T)
    _, group, sizes = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], return_inverse=True, return_counts=True)
    is_pooled, few = np.zeros(rows, bool), np.flatnonzero(sizes[group] < FEW_ROWS)
    if (sizes < FEW_ROWS).sum() > 1:
        # A contraction can also take each row's own evidence, at the cost of larger tables.
        pooled = question_part(network, target, [at for at in has if has[at][few].all()], (), has)
        if Contraction(pooled).cells <= MOST_POOLED_CELLS:
            is_pooled[few] = True
            yield pooled, few
    for own in np.split(np.argsort(group, kind="stable"), sizes.cumsum()[:-1]):
        if not is_pooled[first := own[0]]:
            yield network.part(target, variables[uses[:, first]], set(variables[gives[:, first]])), own


def _predicted(part: Part, known: Values, rows: int, seed: int, floor: float) -> tuple[Floats, Flags | bool]:
    """The predictions for one group of rows, and which of them are rough."""
    if exact := Contraction(part):
        return exact.probabilities(known, rows, floor), False
    known = {at: values for at, values in known.items() if at not in part.unknown}
    if (normal := gaussian(part, known, rows)) is not None:
        return normal[0][:, None], False
    means, counts = np.empty((rows, part.states or 1)), np.zeros(rows)
    for draws in ROW_DRAWS:
        lacking, step = np.flatnonzero(counts < FEWEST_DRAWS), BLOCK_DRAWS // draws
        for own in (lacking[start : start + step] for start in range(0, len(lacking), step)):
            values = {at: column[own] for at, column in known.items()}
            if len(part.mechanisms) == 1:  # the row gives all the target's parents, and nothing below it
                means[own, 0], counts[own] = part.mechanisms[0].moments(values)[0], np.inf
            else:
                shares, random = (np.arange(draws) + 0.5) / draws, np.random.default_rng(seed)
                means[own], counts[own] = weighted_draws(
                    part, values, len(own), shares, random, floor
                ).means()
    return means, counts < FEWEST_DRAWS
