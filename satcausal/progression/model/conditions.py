"""Suppes' conditions, temporal priority and probability raising, as tests and as rules for a solver.

In every matrix the row is the cause and the column is the effect.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtr

from satcausal.arrays import Floats
from satcausal.data.events import Events
from satcausal.data.options import as_names, label, listed
from satcausal.errors import InputError, require_known, require_level
from satcausal.graphs.graph import Matrix
from satcausal.knowledge.rules import CERTAIN, PRIORITY, RAISING, Rule
from satcausal.knowledge.statements import all_of, edge
from satcausal.progression.model.pairs import Pairs

NO_LIKELIHOOD = "The prima facie network has no likelihood. Use a score such as 'bic' or 'bdeu'."
SCREENS = ("observed", "capri")
CAPRI_REPLICATES, CAPRI_ALPHA = 100, 0.05  # the defaults of CAPRI in the R package TRONCO
MOST_EVENTS = 1000  # the time and memory of the pairwise tests grow with the square of this
SMALLEST_P = 1e-300  # keeps the log finite where a p-value underflows to 0


def _p_greater(first: Floats, second: Floats) -> Floats:
    """Wilcoxon's one-sided rank-sum test along the last axis, leaving out NaN; 1 where there is no spread."""
    from scipy.stats import rankdata

    pooled = np.concatenate(np.broadcast_arrays(first, second), axis=-1)
    absent = np.isnan(pooled)
    ranks = np.where(absent, 0, rankdata(np.where(absent, np.inf, pooled), axis=-1))
    total = (~absent).sum(axis=-1)
    middle = (total + 1) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = total * ((ranks**2).sum(axis=-1) - total * middle**2) / (4 * (total - 1))
        surplus = ranks[..., : pooled.shape[-1] // 2].sum(axis=-1) - total / 2 * middle
        return np.where(variance > 0, ndtr((0.5 - surplus) / np.sqrt(variance)), 1.0)


def capri_screen(pairs: Pairs, alpha: float, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
    """Test both conditions as CAPRI does (Ramazzotti et al. 2015), by rank sums over bootstrap samples."""
    rows, size = pairs.values.shape
    numbers = pairs.values[np.lexsort(pairs.values.T)].astype(float)
    weights = rng.multinomial(rows, np.full(rows, 1 / rows), CAPRI_REPLICATES).T.astype(float)
    ones = numbers.T @ weights
    varies = (ones > 0) & (ones < rows)
    p_priority, p_raising = np.ones((2, size, size))
    for cause in range(size):
        both = (numbers * numbers[:, [cause]]).T @ weights
        usable = varies[cause] & varies & ((both < ones) | (both < ones[cause]))
        present = np.where(usable, ones[cause], np.nan)
        p_priority[cause] = _p_greater(ones[cause], ones)
        p_raising[cause] = _p_greater(both / present, (ones - both) / (rows - present))
    # Of a pair that the test leaves unordered, CAPRI keeps the direction with the stronger evidence.
    doubt = p_priority + p_raising
    unordered = (p_priority >= alpha) & (alpha <= p_priority.T)
    priority = np.where(pairs.ordered, pairs.priority, (p_priority < alpha) | unordered & (doubt < doubt.T))
    return priority, p_raising < alpha


def screened(pairs: Pairs, screen: str, alpha: float | None, rng: Any) -> tuple[Matrix, Matrix]:
    """The pairs that pass temporal priority, and those that pass probability raising."""
    if screen == "capri":
        return capri_screen(pairs, alpha or CAPRI_ALPHA, np.random.default_rng(rng))
    if alpha is None:
        return pairs.priority, pairs.raising
    ordered = pairs.timed | (pairs.adjusted_priority <= alpha)
    return pairs.priority & ordered, pairs.raising & (pairs.adjusted_raising <= alpha)


def check_screen(screen: str, alpha: float | None, events: Events) -> None:
    require_known("screen", screen, SCREENS)
    if alpha is not None:
        require_level("alpha", alpha)
    if len(events.names) > MOST_EVENTS:
        raise InputError(
            f"There are {len(events.names):,} events, and at most {MOST_EVENTS:,} can be modelled. "
            "Select some with top, min_frequency or columns."
        )


def event_times(order: Any, events: Events) -> Floats | None:
    """Each event's time, or NaN.

    `order` is a dict of times, or a list of events or groups, earliest first.
    """
    if order is None:
        return None
    if isinstance(order, Mapping) or hasattr(order, "items"):
        entries = list(order.items())
    elif isinstance(order, Sequence | np.ndarray) and not isinstance(order, str):
        entries = [(name, at) for at, group in enumerate(order) for name in as_names(group)]
    else:
        raise InputError(f"order must be a list of events or a dict from event to time, not {order!r}.")
    times: dict[str, float] = {}
    for given, time in entries:
        if not (isinstance(time, Real) and math.isfinite(time)):
            raise InputError(f"The time of {given!r} must be a number, not {time!r}.")
        for name in events.named(label(given), skip_left_out=True):
            if times.setdefault(name, float(time)) != time:
                raise InputError(f"order lists {name!r} more than once. Give each event one place.")
    return np.array([times.get(name, np.nan) for name in events.names])


def bans(names: Sequence[str], banned: Matrix, reason: str) -> Iterator[Rule]:
    """A hard rule for each effect, made of one unit clause for each banned cause."""
    for effect, column in zip(names, banned.T, strict=True):
        causes = [names[at] for at in np.flatnonzero(column).tolist() if names[at] != effect]
        if causes:
            clauses = all_of(~edge(cause, effect) for cause in causes)
            yield Rule(clauses, math.inf, f"{reason}: no arc into {effect!r} from {listed(causes)}")


def weighted_bans(names: Sequence[str], pairs: Pairs, priority: Matrix, raising: Matrix) -> Iterator[Rule]:
    """Each failed condition costs minus the log of its one-sided p-value. Known times stay hard."""
    certain = ~priority & pairs.timed | ~raising & (pairs.constant | pairs.constant[:, None])
    yield from bans(names, certain, CERTAIN)
    later = bdtr(pairs.leads, (pairs.leads + pairs.leads.T).astype(int), 0.5)
    tests = {PRIORITY: (priority, later), RAISING: (raising, pairs.p_lowering)}
    for reason, (passed, p) in tests.items():
        for a, b in np.argwhere(~passed & ~certain & ~np.eye(len(names), dtype=bool)).tolist():
            ban = ~edge(names[a], names[b])
            yield Rule(ban, -math.log(max(p[a, b], SMALLEST_P)), f"{reason}: {ban}")
