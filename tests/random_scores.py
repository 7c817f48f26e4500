"""Random scores and formulas, and brute force over all DAGs."""

import itertools
import math
from functools import cache

import numpy as np

from satcausal.evidence.families import Families, FamilySource
from satcausal.graphs.graph import Graph
from satcausal.knowledge import statements as st


def subsets(items, most=99):
    return [each for size in range(min(len(items), most) + 1) for each in itertools.combinations(items, size)]


def clashing_rules():
    """Heavy rules that make a cycle, so that every graph pays for one."""
    paths = (("v0", "v1", "v2"), ("v2", "v3", "v0"))
    return [(st.edge(a, b) & st.edge(b, c), 1e6) for a, b, c in paths]


class RandomScore(FamilySource):
    """A score that hands out no more families than it must."""

    def __init__(self, size, seed, equivalent=False, max_parents=99):
        random = np.random.default_rng(seed)
        self.variables = tuple(f"v{at}" for at in range(size))
        self.score_equivalent = equivalent
        joint = {
            each: random.normal(0, 3) + len(each) ** 1.5 for each in subsets(range(size), max_parents + 1)
        }
        self.scores = [
            {
                parents: joint[tuple(sorted((*parents, child)))] - joint[parents] - 1.5 * len(parents)
                if equivalent
                else random.normal(0, 5)
                for parents in subsets([other for other in range(size) if other != child], max_parents)
            }
            for child in range(size)
        ]

    def score(self, child, parents):
        return self.scores[child].get(tuple(sorted(parents)), -math.inf)

    def families(self, budget, *, slack=0.0, required=None, forbidden=None, most_parents=None):
        kept = []
        for child, scores in enumerate(self.scores):
            must, banned = (
                set() if m is None else set(np.flatnonzero(m[:, child])) for m in (required, forbidden)
            )
            legal = {p: score for p, score in scores.items() if must <= set(p) and not banned & set(p)}
            best_subset = {p: max(legal.get(each, -math.inf) for each in subsets(p)) for p in legal}
            kept.append(
                sorted(((s, p) for p, s in legal.items() if best_subset[p] <= s + slack), reverse=True)
            )
        return self.compressed(kept)

    @staticmethod
    def compressed(kept):
        flat = [family for own in kept for family in own]
        return Families(
            np.cumsum([0, *map(len, kept)]),
            np.array([score for score, _ in flat], dtype=float),
            np.cumsum([0, *(len(parents) for _, parents in flat)]),
            np.array([parent for _, parents in flat for parent in parents], dtype=np.int32),
        )


@cache
def all_dags(names):
    pairs = list(itertools.combinations(names, 2))
    edge_lists = (
        [pair[::way] for pair, way in zip(pairs, ways, strict=True) if way]
        for ways in itertools.product((0, 1, -1), repeat=len(pairs))
    )
    return [graph for edges in edge_lists if (graph := Graph(names, edges)).is_acyclic]


def by_cost(problem):
    costed = [(problem.cost(graph), graph) for graph in all_dags(problem.variables)]
    return sorted((each for each in costed if each[0] < math.inf), key=lambda each: each[0])


def random_formula(random, names, depth):
    if depth == 0:
        a, b, *rest = map(str, random.permutation(names))
        given, intervened = rest[: random.integers(3)], [b] * (random.random() < 0.2)
        kinds = [st.edge, st.edge, st.adjacent, st.ancestor, st.ancestor, st.Inseparable, st.confounded]
        atom = st.separated(a, b, given, intervened) if random.random() < 0.2 else random.choice(kinds)(a, b)
        return ~atom if random.random() < 0.5 else atom
    parts = [random_formula(random, names, random.integers(depth)) for _ in range(random.integers(2, 5))]
    if random.random() < 0.2:
        parts = [st.edge(other, names[depth]) for other in names if other != names[depth]]
    joined = [st.all_of(parts), st.any_of(parts), st.at_most(int(random.integers(3)), parts)][
        random.integers(3)
    ]
    return ~joined if random.random() < 0.25 else joined
