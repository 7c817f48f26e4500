"""A cache of the families that a search has visited, each with the single changes that would improve it.

An *option* of a family is a variable that would raise its score as one more parent. Stepwise selection is
then a walk through the cache, which scores nothing twice. The grow-shrink trees of BOSS cache such walks from
the empty set; these may start anywhere.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import StopFlag
from satcausal.compiled import lean_helper, lean_inline_helper, plain, stopped
from satcausal.evidence.kernels.scorer import Scorer, addition_gains, removal_gains

GAIN = 1e-7  # a smaller change in score is rounding error
MOST_OPTIONS = 128  # kept for a family, so that memory grows only linearly with the number of variables
NO_FAMILY = 0  # a placeholder that scores minus infinity
UNKNOWN, NONE = -2, -1
FAMILIES, ENTRIES = range(2)  # the counts in `FamilyCache.used`
# A family's parents and options are ranges of entries in `FamilyCache.variables` and `gains`.
FAMILY = np.dtype(
    [
        ("key", np.int64),
        ("score", np.float64),
        ("child", np.int32),
        ("first_parent", np.int32),
        ("end_parent", np.int32),
        ("first_option", np.int32),  # or `UNKNOWN`
        ("end_option", np.int32),
        ("weakest", np.int32),  # the entry of the parent whose removal gains most; or `NONE` or `UNKNOWN`
    ]
)


class FamilyCache(NamedTuple):
    families: NDArray[Any]  # of `FAMILY`
    slots: NDArray[np.int32]  # a hash table of families by key
    variables: NDArray[np.int32]  # per entry
    gains: Floats  # per entry: from adding the option, or from removing the parent
    used: NDArray[np.int64]
    codes: NDArray[np.int64]  # a key is the XOR of the parents' codes in row 0 and the child's in row 1
    scratch: Floats  # per variable


def new_cache(size: int) -> FamilyCache:
    """Up to 130 MB for a few thousand variables, of which a search touches only what it needs."""
    families = 1 << max(min(size + 6, 19), (32 * size).bit_length())
    entries = max(16 * families, 4 * MOST_OPTIONS * size)
    cache = FamilyCache(
        np.zeros(families, FAMILY),
        np.zeros(2 * families, np.int32),
        np.empty(entries, np.int32),
        np.empty(entries),
        np.array([NO_FAMILY + 1, 0]),
        np.random.default_rng(0).integers(2**63, size=(2, size)),
        np.empty(size),
    )
    cache.families[NO_FAMILY]["score"] = -math.inf
    return cache


@lean_inline_helper
def is_nearly_full(cache: FamilyCache) -> bool:
    used = cache.used
    return 4 * used[FAMILIES] > 3 * len(cache.families) or 4 * used[ENTRIES] > 3 * len(cache.gains)


@lean_inline_helper
def _slot(cache: FamilyCache, key: int) -> int:
    """The slot of the hash table that holds the key, or would hold it."""
    slot = key & (len(cache.slots) - 1)
    while cache.slots[slot] != NO_FAMILY and cache.families[cache.slots[slot]]["key"] != key:
        slot = (slot + 1) & (len(cache.slots) - 1)
    return slot


@lean_helper
def _enter(cache: FamilyCache, key: int, child: int, score: float, parents: NDArray, toggled: int) -> int:
    """Store a family with these parents, less `toggled` if it is among them and otherwise with it."""
    family, end = cache.used[FAMILIES], cache.used[ENTRIES]
    if score == -math.inf or family == len(cache.families) or end + len(parents) >= len(cache.gains):
        return NO_FAMILY
    new = cache.families[family]
    new["key"], new["child"], new["score"], new["first_parent"] = key, child, score, end
    new["first_option"] = new["end_option"] = new["weakest"] = UNKNOWN
    for parent in parents:
        if parent == toggled:
            toggled = NONE
        else:
            cache.variables[end] = parent
            end += 1
    if toggled != NONE:
        cache.variables[end] = toggled
        end += 1
    new["end_parent"], cache.slots[_slot(cache, key)] = end, family
    cache.used[FAMILIES], cache.used[ENTRIES] = family + 1, end
    return family


@lean_helper
def family_of(cache: FamilyCache, child: int, parents: NDArray[np.int32], score: float) -> int:
    key = cache.codes[1, child]
    for parent in parents:
        key ^= cache.codes[0, parent]
    known = plain(cache.slots[_slot(cache, key)])
    return known if known != NO_FAMILY else _enter(cache, key, child, score, parents, NONE)


@lean_inline_helper
def _neighbour(cache: FamilyCache, family: int, entry: int) -> int:
    """The family after adding the option, or removing the parent, at this entry."""
    own, variable = cache.families[family], plain(cache.variables[entry])
    key = own["key"] ^ cache.codes[0, variable]
    known = plain(cache.slots[_slot(cache, key)])
    if known != NO_FAMILY:
        return known
    parents = cache.variables[own["first_parent"] : own["end_parent"]]
    return _enter(cache, key, plain(own["child"]), own["score"] + cache.gains[entry], parents, variable)


@lean_inline_helper
def _price_parents(cache: FamilyCache, scorer: Scorer, family: int, required: int) -> None:
    own = cache.families[family]
    start, end, best = own["first_parent"], own["end_parent"], GAIN
    removal_gains(scorer, plain(own["child"]), cache.variables[start:end], cache.gains[start:end])
    own["weakest"] = NONE
    for entry in range(start + required, end):
        if cache.gains[entry] > best:
            own["weakest"], best = entry, cache.gains[entry]


@lean_helper
def _better_half(cache: FamilyCache, start: int, end: int) -> int:
    """Keep the entries above their mean gain, or if all are equal the first ones. Returns their end."""
    mean, kept = 0.0, start
    for entry in range(start, end):
        mean += cache.gains[entry] / (end - start)
    for entry in range(start, end):
        if cache.gains[entry] > mean + GAIN:
            cache.variables[kept], cache.gains[kept] = cache.variables[entry], cache.gains[entry]
            kept += 1
    return kept if start < kept < end else start + MOST_OPTIONS


@lean_inline_helper
def _list_options(cache: FamilyCache, scorer: Scorer, family: int, stop: StopFlag) -> None:
    own, gains, start = cache.families[family], cache.scratch, cache.used[ENTRIES]
    if start + len(gains) > len(cache.gains) or stopped(stop):
        return
    parents = cache.variables[own["first_parent"] : own["end_parent"]]
    addition_gains(scorer, plain(own["child"]), parents, GAIN, gains)
    end = start
    for variable in range(len(gains)):
        if gains[variable] > GAIN:
            cache.variables[end], cache.gains[end] = variable, gains[variable]
            end += 1
    while end - start > MOST_OPTIONS:
        end = _better_half(cache, start, end)
    if not stopped(stop):  # a score in Python may have given up half way
        own["first_option"], own["end_option"], cache.used[ENTRIES] = start, end, end


@lean_helper
def best_nearby(
    cache: FamilyCache, scorer: Scorer, family: int, required: int, place: NDArray, limit: int, stop: StopFlag
) -> int:
    """Stepwise selection among the variables placed before `limit`, starting from this family.

    Parents placed later are dropped first. The first `required` parents always stay.
    """
    while family != NO_FAMILY:
        own = cache.families[family]
        if own["weakest"] == UNKNOWN:
            _price_parents(cache, scorer, family, required)
        step, forced = plain(own["weakest"]), False
        for entry in range(own["first_parent"] + required, own["end_parent"]):
            if place[cache.variables[entry]] >= limit:
                step, forced = entry, True
        if step == NONE:
            if own["first_option"] == UNKNOWN:
                _list_options(cache, scorer, family, stop)
            best = 0.0
            for entry in range(own["first_option"], own["end_option"]):
                if cache.gains[entry] > best and place[cache.variables[entry]] < limit:
                    step, best = entry, cache.gains[entry]
        following = family if step == NONE else _neighbour(cache, family, step)
        if not forced and cache.families[following]["score"] <= own["score"]:
            break
        family = following
    return family


@lean_helper
def forget_others(cache: FamilyCache, held: NDArray) -> None:
    """Empty the cache of all but the `held` families, which are numbered anew."""
    count, renamed = cache.used[FAMILIES], cache.slots  # the hash table is rebuilt anyway
    for slot in range(len(cache.slots)):
        cache.slots[slot] = NO_FAMILY
    for family in held.flat:
        renamed[family] = 1
    kept, end = NO_FAMILY + 1, 0
    for family in range(NO_FAMILY + 1, count):
        if renamed[family]:
            old, new = cache.families[family], cache.families[kept]
            new["key"], new["child"], new["score"] = old["key"], old["child"], old["score"]
            new["first_option"] = new["end_option"] = new["weakest"] = UNKNOWN
            start = end
            for entry in range(old["first_parent"], old["end_parent"]):
                cache.variables[end] = cache.variables[entry]
                end += 1
            new["first_parent"], new["end_parent"], renamed[family] = start, end, kept
            kept += 1
    for row in range(len(held)):
        for child in range(held.shape[1]):
            held[row, child] = renamed[held[row, child]] if held[row, child] != NO_FAMILY else NO_FAMILY
    for family in range(count):
        renamed[family] = NO_FAMILY
    for family in range(NO_FAMILY + 1, kept):
        cache.slots[_slot(cache, cache.families[family]["key"])] = family
    cache.used[FAMILIES], cache.used[ENTRIES] = kept, end
