"""Search for the cheapest graph by independent runs of parallel tempering, until they agree."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from satcausal.budget import Budget, StopFlag
from satcausal.engines.likelihood.replicas import Replicas, States, Target, weights_at
from satcausal.threads import cores

TIE_BREAK = 0.05  # nats for each confounder, so that among equivalent graphs one with few is found
# The first walker keeps the gains of the second, which samples the posterior; the third crosses barriers.
SEARCH = [weights_at(6, TIE_BREAK), weights_at(1, 0.5), weights_at(0.55, 0.5)]
POLISH = [weights_at(500, TIE_BREAK), weights_at(12, TIE_BREAK), weights_at(6, TIE_BREAK)]
RUNS = 2  # on any machine, so that the graph does not depend on its cores
ROUNDS = 10  # of each run between two *looks*, at which their costs are compared
SMALL_WORK = 200  # the fewest rounds times variables between two looks; small graphs cost little
FEWEST_LOOKS = 12  # runs that agree sooner have not yet left their common start
MOST_LOOKS = 60  # on simulations, longer searches found graphs no nearer to the truth
AGREEMENT = 0.3  # nats; runs whose costs are this close agree
SEARCH_SHARE = 0.85  # of the time; the rest merges the runs and polishes


class _Run:
    def __init__(self, replicas: Replicas) -> None:
        self.replicas, self.best, self.cost = replicas, replicas.state, replicas.cost

    def advance(self, weights: list[tuple[float, float, float]], stop: StopFlag) -> None:
        self.replicas.walk(weights, max(ROUNDS, SMALL_WORK // len(self.best)), stop)
        if (cost := self.replicas.cost) < self.cost + TIE_BREAK:
            self.best, self.cost = self.replicas.state, cost


def search(target: Target, start: States, seed: int, budget: Budget, floor: float) -> States | None:
    """The best graph found that obeys the hard rules. Any that costs no more than `floor` ends the search."""
    runs = [_Run(Replicas(target, start, (seed, at))) for at in range(RUNS)]

    def explore(stop: StopFlag) -> None:
        with ThreadPoolExecutor(cores()) as pool:
            for look in range(1, MOST_LOOKS + 1):
                costs = sorted(run.cost for run in runs)
                agree = look > FEWEST_LOOKS and costs[-1] - costs[0] < AGREEMENT
                if stop[0] or agree or (costs[0] <= floor and costs[0] < math.inf):
                    return
                list(pool.map(lambda run: run.advance(SEARCH, stop), runs))

    def merge(stop: StopFlag) -> None:
        """The best run takes over each part in which another did better."""
        for other in runs[1:] * 2:
            runs[0].replicas.place(runs[0].best, other.best)
            runs[0].advance(POLISH, stop)

    def report() -> None:
        budget.report(min(run.cost for run in runs), target.evidence.least_cost)

    budget.part(SEARCH_SHARE).run(explore, report)
    runs.sort(key=lambda run: run.cost)
    budget.run(merge, report)
    return runs[0].best if np.isfinite(runs[0].cost) else None
