"""Random facts and formulas, and brute force over every graph of a class."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np
from small_graphs import questions, random_graph

import satcausal as sc
from satcausal.formats.facts_file import read_facts

CLASSES = [("dag", "d"), ("latent", "d"), ("cyclic", "d"), ("cyclic", "sigma")]


@cache
def all_graphs(size, model):
    names = [f"v{i}" for i in range(size)]
    options = []
    for a, b in combinations(names, 2):
        directed = [[], [(a, b)], [(b, a)]] + [[(a, b), (b, a)]] * (model == "cyclic")
        options.append(directed + [[*edges, (a, b, "<->")] for edges in directed] * (model != "dag"))
    graphs = (sc.Graph(names, [edge for edges in choice for edge in edges]) for choice in product(*options))
    return [graph for graph in graphs if model == "cyclic" or graph.is_acyclic]


def noisy_facts(seed, size, *, experiments=False, flip=0.25, keep=1.0, hard=0.0, cyclic=False):
    rng = np.random.default_rng(seed)
    truth = random_graph(seed, size, confounding=0.2, cyclic=cyclic)
    settings = [[], *([[str(name)] for name in rng.choice(truth.nodes, 2)] if experiments else [])]
    facts = []
    for intervened, (x, y, given) in product(settings, questions(truth.nodes)):
        if rng.random() < keep:
            independent = truth.separated(x, y, given, intervened=intervened) != (rng.random() < flip)
            weight = None if rng.random() < hard else int(rng.integers(1, 20))
            test = {"x": x, "y": y, "given": given, "intervened": intervened}
            facts.append(test | {"independent": independent, "weight": weight})
    return read_facts({"variables": truth.nodes, "facts": facts})


def random_formula(rng, names, depth=2):
    if depth == 0 or rng.random() < 0.3:
        a, b, *rest = rng.permutation(names).tolist()
        kinds = [sc.edge(a, b), sc.adjacent(a, b), sc.confounded(a, b), sc.ancestor(a, b), sc.ancestor(b, a)]
        separations = [
            sc.separated(a, b, rest[: rng.integers(3)]),
            sc.separated(a, b, intervened=[*rest, a][:1]),
        ]
        atom = [*kinds, *separations][rng.integers(7)]
        return atom if rng.random() < 0.6 else ~atom
    p, q, r = (random_formula(rng, names, depth - 1) for _ in range(3))
    return [p & q, p | q, ~(p & q), sc.at_most(1, [p, q, r])][rng.integers(4)]


def costs(problem):
    return [(problem.cost(graph), graph) for graph in all_graphs(len(problem.variables), problem.model)]


def cheapest(priced, formula, separation):
    return min((cost for cost, graph in priced if formula.holds(graph, separation)), default=math.inf)
