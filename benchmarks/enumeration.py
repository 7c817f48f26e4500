"""Each sampler against a sum over all graphs, on small problems. Every other one has knowledge."""

from functools import cache
from itertools import chain, combinations, product

import numpy as np
from harness import header, options, row

import satcausal as sc
from satcausal.budget import Budget
from satcausal.engines.facts.sampling import weighting
from satcausal.engines.likelihood.sampling import CONFOUNDER_COST, EDGE_SURCHARGE
from satcausal.graphs.weighted import WeightedGraphs

ROWS = (100, 500, 2000, 10_000)
KNOWLEDGE = (
    ["ancestor(X0, X2)"],
    ["tiers([X0], [X1, X2])", "weighted(not adjacent(X1, X3), 2)"],
    ["separated(X0, X3)"],
    ["max_parents(1)", "not ancestor(X3, X1)"],
)
NEGLIGIBLE = 18  # nats behind the best graph


@cache
def all_graphs(size: int, with_confounders: bool) -> tuple[list[sc.Graph], np.ndarray]:
    """With each one's numbers of arrows and of confounders."""
    names = [f"X{at}" for at in range(size)]
    pairs = list(combinations(names, 2))
    arrows = (list(chain(*each)) for each in product(*[[[], [(a, b)], [(b, a)]] for a, b in pairs]))
    dags = [edges for edges in arrows if sc.Graph(names, edges).is_acyclic]
    hidden = list(product(*[[[], [(*pair, "<->")]] for pair in pairs])) if with_confounders else [()]
    graphs = [sc.Graph(names, chain(edges, *more)) for edges in dags for more in hidden]
    return graphs, np.array([(graph.directed.sum(), graph.bidirected.sum() / 2) for graph in graphs])


def exact_shares(result: sc.ExactResult) -> np.ndarray:
    problem = result.problem
    graphs, counts = all_graphs(len(result.variables), problem.model != "dag")
    temperature, prices, least = 1.0, np.zeros(2), -np.inf
    if problem.evidence.kind == "facts":
        temperature, *prices = weighting(problem.evidence)
        least = counts @ prices
    elif problem.evidence.kind == "likelihood":
        prices = np.array([EDGE_SURCHARGE, EDGE_SURCHARGE + CONFOUNDER_COST])
        least = problem.evidence.least_cost + counts @ (prices + problem.evidence.edge_costs.min())
    energies, best, least = np.full(len(graphs), np.inf), np.inf, np.broadcast_to(least, len(graphs))
    for at in np.argsort(least):
        if least[at] > best + NEGLIGIBLE:
            break
        energies[at] = problem.cost(graphs[at]) / temperature + counts[at] @ prices
        best = min(best, energies[at])
    kept = np.flatnonzero(energies < best + NEGLIGIBLE)
    matrices = ([getattr(graphs[at], kind) for at in kept] for kind in ("directed", "bidirected"))
    weights = np.exp(best - energies[kept])
    return WeightedGraphs.from_matrices(result.variables, *map(np.array, matrices), weights).shares()


def solved(sampler: str, seed: int) -> sc.ExactResult:
    hidden = 0 if sampler == "score" else 1
    data = sc.simulate(variables=4, degree=2, confounding=hidden, rows=ROWS[seed // 2 % 4], seed=seed).data
    knowledge = KNOWLEDGE[seed // 8 % 4] if seed % 2 else None
    if sampler == "score":
        return sc.learn(data, score="bic", knowledge=knowledge, seed=seed)
    return sc.discover(data, evidence=sampler, straight=True, knowledge=knowledge, seed=seed)


def misses_and_errors(result: sc.ExactResult, exact: np.ndarray, cap: float) -> np.ndarray:
    """For each ordered pair's edge, confounder and path."""
    sampled = result.reasoner.posterior.sampled(result.graph, Budget(cap), precise=True)
    pairs = ~np.eye(len(result.variables), dtype=bool)
    relations = [0, 2] if result.problem.model == "dag" else [0, 1, 2]
    misses = np.abs(sampled.shares - exact)[relations][:, pairs]
    return np.array([misses.ravel(), np.tile(sampled.errors()[pairs], len(relations))])


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("samplers", nargs="+", choices=["score", "tests", "likelihood"])
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=40_000)
    args = parser.parse_args()
    header("Sampler", "Within three errors", "Mean stated error", "Largest miss")
    for name in args.samplers:
        results = (solved(name, seed) for seed in range(args.seed, args.seed + args.count))
        misses, errors = np.hstack(
            [misses_and_errors(each, exact_shares(each), args.cap) for each in results]
        )
        row(name, f"{np.mean(misses <= 3 * errors):.1%}", f"{errors.mean():.4f}", f"{misses.max():.3f}")
