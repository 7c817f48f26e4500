"""DAGs or equivalence classes in order of cost: list a band above the optimum, then a wider one.

Within a band, an exact pattern database guides a depth-first search. It branches on families and not on
orders, so it visits each DAG once.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget
from satcausal.compiled import lean, lowest_bit
from satcausal.compiled.random import STEP, hash_with, mixed
from satcausal.encodings.clusters import links
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.base import Outcome
from satcausal.engines.families.cuts.relaxation import TIE_SLACK
from satcausal.engines.families.exact import portfolio
from satcausal.engines.families.exact.bands import FIRST_BAND, WIDEST_BAND
from satcausal.engines.families.exact.portfolio import Solved, SubsetProof
from satcausal.engines.families.exact.relaxed import RelaxedSearch, used_columns
from satcausal.engines.families.rules.sorting import SortedRules
from satcausal.engines.families.subsets.search import (
    EMPTY,
    Hashed,
    Heuristic,
    SubsetSearch,
    hashed,
    keep_least,
    slot_of,
)
from satcausal.engines.families.subsets.tables import Tables, best_family, estimate
from satcausal.problem import just_below

Labels = NDArray[np.uint64]
STEPS_PER_CALL = 1 << 18  # between two checks of the clock
MAX_SEEN = 1 << 25  # words; the table of partial graphs only saves work, so it is cleared when this is full
# The listing needs a table of all subsets, which takes 2 MB at the first size and 512 MB at the second.
FEW_VARIABLES, MOST_VARIABLES = 18, 26
# The band widens more slowly once this many graphs are found, since their number then grows fast with it.
FEW_GRAPHS, FAST_WIDENING, SLOW_WIDENING = 10, 2, 1.3
SCORED_AHEAD = 1.5  # families are scored to this multiple of the band, so that the next band can reuse them
FIRST_KEPT, KEPT_GROWTH = 128, 4  # graphs of one band; a band with more is searched again


def _hashes(words: NDArray, salt: int) -> Labels:
    return np.asarray(mixed(words.astype(np.uint64) + np.uint64(int(STEP) * (salt + 1) % 2**64)))


def family_labels(program: FamilyProgram, classes: bool, targets: Sequence[frozenset[int]]) -> Labels:
    """Hashes whose sum over a DAG's families names the DAG, or its class.

    Equivalent DAGs are those with one standard imset (Studený 2005). Under interventions they share the
    skeleton and the imset of each intervened graph (Hauser and Bühlmann 2012).
    """
    parents, own = program.parents[0], 1 << program.child
    if not classes:
        return _hashes(_hashes(parents, 0) + program.child.astype(np.uint64), 1)
    lists = links(program.parents, program.size)
    owner = np.repeat(np.arange(len(own)), np.diff(lists.first_parent))
    labels = np.zeros(len(own), dtype=np.uint64)
    np.add.at(labels, owner, _hashes(own[owner] | 1 << lists.parents, 0))
    for salt, acted_on in enumerate(set(targets) or [frozenset()], 1):
        is_free = ~np.isin(program.child, list(acted_on))
        labels += (_hashes(parents | own, salt) - _hashes(parents, salt)) * is_free
    return labels


class _Stack(NamedTuple):
    """The depth-first search's stack of partial graphs."""

    heads: Indices  # the unassigned variables, the sum of the labels, and whether this is a return visit
    costs: Floats
    picks: Indices  # per variable, its family; or if unassigned, the first that it may no longer take
    above: Indices  # per assigned variable, its unassigned ancestors
    labels: Indices  # per family
    counts: Indices  # of the partial graphs, and of the whole ones found
    found: Indices  # whole graphs: their families


@lean
def _is_new(tables: Tables, stack: _Stack, top: int, room: float, seen: Hashed) -> bool:
    """Whether no equivalent partial graph with the same completions has been seen at this cost or less."""
    remaining, key = stack.heads[top, 0], hash_with(stack.heads[top, 1], stack.heads[top, 0])
    for variable in range(stack.picks.shape[1]):
        limit, word = stack.picks[top, variable], stack.above[top, variable]
        if remaining >> variable & 1 and limit < tables.first[variable + 1]:
            word = limit if tables.cost[limit] + estimate(tables, remaining ^ 1 << variable) < room else 0
        key = hash_with(key, word + 1)
    slot = slot_of(seen, key)
    if seen.keys[slot] != EMPTY and seen.costs[slot + 1] <= stack.costs[top] + 1e-9:
        return False
    keep_least(seen, key, stack.costs[top])
    return True


@lean
def _next_variable(tables: Tables, stack: _Stack, top: int, room: float) -> tuple[int, int]:
    """A variable that could come next, with its best available family; -1 if the room is too small."""
    remaining = bits = stack.heads[top, 0]
    best, best_family_at, least = -1, -1, np.inf
    while bits:
        variable, rest = lowest_bit(bits), estimate(tables, remaining ^ (bits & -bits))
        family, found = best_family(tables, variable, remaining, room - rest)
        if found and family < stack.picks[top, variable]:
            if family == tables.first[variable]:
                return variable, family
            if tables.cost[family] + rest < least:
                best, best_family_at, least = variable, family, tables.cost[family] + rest
        bits &= bits - 1
    return best, best_family_at


@lean
def _push(tables: Tables, stack: _Stack, top: int, variable: int, family: int) -> None:
    """Add a copy of the partial graph at `top` with this family, unless it closes a cycle."""
    new, bit, bits = stack.counts[0], 1 << variable, tables.needs[family] & ~stack.heads[top, 0]
    above = tables.needs[family] & stack.heads[top, 0]
    while bits:
        above, bits = above | stack.above[top, lowest_bit(bits)], bits & bits - 1
    if above & bit:
        return
    for other in range(stack.picks.shape[1]):
        before = stack.above[top, other]
        stack.above[new, other] = before ^ bit | above if before & bit else before
        stack.picks[new, other] = stack.picks[top, other]
    stack.picks[new, variable], stack.above[new, variable] = family, above
    stack.heads[new, 0] = stack.heads[top, 0] ^ bit
    stack.heads[new, 1] = stack.heads[top, 1] + stack.labels[family]
    stack.heads[new, 2] = 0
    stack.costs[new], stack.counts[0] = stack.costs[top] + tables.cost[family], new + 1


@lean
def _explore(tables: Tables, stack: _Stack, cutoff: float, seen: Hashed) -> None:
    """Branch: a variable takes its best available family or a costlier one, or waits for a cheaper one."""
    for _ in range(STEPS_PER_CALL):
        if not stack.counts[0] or stack.counts[1] == len(stack.found) or 3 * seen.used[0] > len(seen.keys):
            return
        top = stack.counts[0] - 1
        remaining, room, variable, best = stack.heads[top, 0], cutoff - stack.costs[top], -1, -1
        if room > 0 and (stack.heads[top, 2] or _is_new(tables, stack, top, room, seen)):
            for each in range(0 if remaining else stack.picks.shape[1]):
                stack.found[stack.counts[1], each] = stack.picks[top, each]
            stack.counts[1] += not remaining
            variable, best = _next_variable(tables, stack, top, room)
        if variable < 0:
            stack.counts[0] = top
            continue
        room -= estimate(tables, remaining ^ 1 << variable)
        for family in range(stack.picks[top, variable] - 1, best - 1, -1):
            if tables.cost[family] < room:
                _push(tables, stack, top, variable, family)
        stack.picks[top, variable], stack.heads[top, 2] = best, 1
        if best == tables.first[variable]:
            stack.costs[top] = np.inf


def best_choices(
    search: SubsetSearch, labels: Labels, cutoff: float, keep: int, budget: Budget
) -> tuple[Indices, Labels] | None:
    """Up to `keep` choices below the cutoff with distinct labels, cheapest first; None if time ran out."""
    program, labels = search.program, labels[search.columns]
    depth, size = len(program.cost) + program.size + 2, program.size
    heads, picks, above, found = (
        np.zeros(shape, np.int64) for shape in [(depth, 3), *[(depth, size)] * 2, (keep, size)]
    )
    stack = _Stack(heads, np.zeros(depth), picks, above, labels.view(np.int64), np.array([1, 0]), found)
    heads[0, 0], picks[0] = (1 << size) - 1, program.first[1:]
    best, seen = found[:0], hashed(1 << 12)
    while stack.counts[0]:
        if budget.expired:
            return None
        if 3 * seen.used[0] > len(seen.keys):
            can_grow = len(seen.keys) < MAX_SEEN
            seen = hashed(len(seen.keys), seen.layer()) if can_grow else hashed(MAX_SEEN // 2)
        _explore(search.tables, stack, cutoff - program.least_cost, seen)
        best, stack.counts[1] = np.concatenate((best, found[: stack.counts[1]])), 0
        best = best[program.regret[best].sum(axis=1).argsort(kind="stable")]
        best = best[np.sort(np.unique(labels[best].sum(axis=1), return_index=True)[1])[:keep]]
        if len(best) == keep:
            cutoff = just_below(program.cost[best[-1]].sum())
    return np.sort(search.columns[best], axis=1), labels[best].sum(axis=1)


def ranked_outcomes(
    search: RelaxedSearch, budget: Budget, classes: bool, cutoff: float
) -> Iterator[Outcome] | None:
    """See `Engine.ranked`."""
    rules, size = search.knowledge.sorted, len(search.problem.variables)
    if search.knowledge.contradictory or rules.left or size > MOST_VARIABLES:
        return None
    graph, relaxed = search.best(rules, budget)
    if graph is None or relaxed.bound < relaxed.cost:
        return None
    cutoff -= rules.constant
    if cutoff <= relaxed.cost + TIE_SLACK and size > FEW_VARIABLES and not _exact_heuristic(relaxed):
        return None  # the ties alone are not worth a table of all subsets
    return _by_bands(search, rules, relaxed, budget, classes, cutoff)


def _exact_heuristic(solved: Solved) -> Heuristic | None:
    heuristic = solved.subsets.heuristic if solved.subsets else None
    return heuristic if heuristic and len(heuristic.sizes) == 1 else None


def _band(
    program: FamilyProgram, relaxed: Solved, top: float, budget: Budget
) -> tuple[FamilyProgram, SubsetSearch | None, Solved]:
    """The columns that matter below `top`, their exact patterns, and `relaxed` with those patterns."""
    if not _exact_heuristic(relaxed):
        subsets = SubsetSearch(program, program.size, budget)
        if not subsets.ready:
            return program, None, relaxed
        relaxed = relaxed._replace(subsets=SubsetProof(portfolio.FIRST_TURN, subsets.heuristic))
    used = used_columns(program, relaxed, top, budget, math.inf)
    if used is None:
        return program, None, relaxed
    program = replace(program.restricted(used), baseline=program.cheapest)
    return program, SubsetSearch(program, program.size, budget, _exact_heuristic(relaxed)), relaxed


def _by_bands(
    search: RelaxedSearch, rules: SortedRules, relaxed: Solved, budget: Budget, classes: bool, cutoff: float
) -> Iterator[Outcome]:
    seen: set[int] = set()
    band, keep, reached, slack = FIRST_BAND / 2, FIRST_KEPT, relaxed.cost, 0.0
    while reached < cutoff:
        top = min(cutoff, relaxed.cost + band if band < WIDEST_BAND else math.inf)
        if slack < top - relaxed.cost:
            slack = min(max(SCORED_AHEAD * (top - relaxed.cost), FIRST_BAND), cutoff - relaxed.cost)
        _, _, program, unscored = search.pools.pool(rules, slack, budget)
        program, subsets, relaxed = _band(program, relaxed, top, budget)
        labels = family_labels(program, classes, search.problem.evidence.targets)
        while True:
            found = None
            if subsets and unscored is None:
                found = best_choices(subsets, labels, top, keep, budget)
            if found is None:
                yield Outcome(None, math.inf, reached + rules.constant)
                return
            for choice, label in zip(found[0], found[1].tolist(), strict=True):
                if label not in seen:
                    seen.add(label)
                    reached = max(reached, math.fsum(program.cost[choice]))
                    cost = reached + rules.constant
                    yield Outcome(search.graph(program, choice), cost, cost)
            if len(found[1]) < keep:
                break
            keep *= KEPT_GROWTH
        band *= FAST_WIDENING if len(seen) < FEW_GRAPHS else SLOW_WIDENING
        reached = max(reached, just_below(top)) if top < cutoff else cutoff
