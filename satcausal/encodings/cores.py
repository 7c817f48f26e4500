"""Unsatisfiable cores: small sets of independence facts that no graph satisfies together.

Separation in every class of graphs obeys the gaussoid axioms (Lněnička and Matúš 2007). Each axiom has two
independences among three variables as its premise, so facts that deny its conclusion form a core with them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.evidence.facts import Facts

MAX_TRIALS = 1_000_000  # facts times third variables; more would cost more time than the cores save
SIZE = 4  # the most facts in a core
# Tests within x, y, z and one further set: "xz" leaves y out, and "xz|y" conditions on it.
TESTS = ("xy", "xy|z", "xz", "xz|y", "yz", "yz|x")
# Each core is two independences, and then two dependences that cannot both hold with them.
CORES = (
    ("xy", "xz|y", "xz", "xz"),  # contraction
    ("xy", "xz|y", "xy|z", "xy|z"),  # weak union
    ("xy", "xz", "xy|z", "xy|z"),  # composition
    ("xy|z", "xz|y", "xy", "xy"),  # intersection
    ("xy", "xy|z", "xz", "yz"),  # weak transitivity
    ("xy", "xy|z", "xz", "yz|x"),
    ("xy", "xy|z", "xz|y", "yz|x"),
)
# Weak transitivity again, for when the last, an independence, is known to be violated.
TRIGGERED_CORES = (("xy", "xy|z", "yz", "xz"), ("xy", "xy|z", "yz|x", "xz"))


class FactCores(NamedTuple):
    """Rows of four fact positions, heaviest first."""

    fixed: NDArray[np.int64]  # a core of three repeats its last
    triggered: NDArray[np.int64]  # the first three are a core in graphs that violate the fourth


def find_cores(facts: Facts) -> FactCores:
    """Match the facts against the patterns in `CORES` and `TRIGGERED_CORES`."""
    anchors = np.flatnonzero(facts.independent)[: MAX_TRIALS // (2 * len(facts.variables))]
    if len(anchors) == len(facts) or not len(anchors):
        return FactCores(*np.empty((2, 0, SIZE), dtype=np.int64))
    anchor, found = _neighbours(facts, anchors)
    sign = np.append(np.where(facts.independent, 1, -1), 0)

    def matching(patterns: Sequence[Sequence[str]], signs: Sequence[int]) -> NDArray[np.int64]:
        blocks = (np.array([found[test] for test in pattern]) for pattern in patterns)
        rows = np.concatenate([b.T[(b[0] == anchor) & (signs == sign[b].T).all(axis=1)] for b in blocks])
        # Of the cores with one premise, the one with the heaviest dependences is enough.
        rows = rows[
            np.argsort(-facts.weight[rows[:, 2:][:, np.less(signs[2:], 0)]].min(axis=1), kind="stable")
        ]
        premise = rows[:, :2].min(axis=1) * len(facts) + rows[:, :2].max(axis=1)
        rows = rows[np.unique(premise, return_index=True)[1]]
        return rows[np.argsort(-facts.weight[rows].min(axis=1), kind="stable")]

    return FactCores(matching(CORES, (1, 1, -1, -1)), matching(TRIGGERED_CORES, (1, 1, -1, 1)))


def _neighbours(facts: Facts, anchors: NDArray) -> tuple[NDArray, dict[str, NDArray]]:
    """Pair each anchor, an independence of x and y, with each third variable z, in both orientations.

    Returns the anchors so repeated, and for each of `TESTS` the position of that fact, or -1 if it is absent.
    """
    size = len(facts.variables)
    others = ~(1 << facts.x[anchors] | 1 << facts.y[anchors])
    row, third = np.nonzero(others[:, None] >> np.arange(size) & 1)
    anchor, z = np.tile(anchors[row], 2), np.tile(third, 2)
    ends = facts.x[anchors[row]], facts.y[anchors[row]]
    node = {"x": np.concatenate(ends), "y": np.concatenate(ends[::-1]), "z": z}

    sets, of_set = np.unique(facts.given, return_inverse=True)
    experiment = np.unique(facts.intervened, return_inverse=True)[1]

    def key(experiment: NDArray, of_set: NDArray, a: NDArray, b: NDArray) -> NDArray:
        return ((experiment * len(sets) + of_set) * size + np.minimum(a, b)) * size + np.maximum(a, b)

    keys = key(experiment, of_set, facts.x, facts.y)
    by_key = np.argsort(keys)
    found, rest = {}, facts.given[anchor] & ~(1 << z)
    for test in TESTS:
        given = rest | 1 << node[test[3]] if "|" in test else rest
        at_set = np.searchsorted(sets, given) % len(sets)
        wanted = key(experiment[anchor], at_set, node[test[0]], node[test[1]])
        at = by_key[np.searchsorted(keys[by_key], wanted) % len(keys)]
        found[test] = np.where((keys[at] == wanted) & (sets[at_set] == given), at, -1)
    return anchor, found
