"""Look for the cheapest graph with independent runs, until they agree."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from satcausal.budget import Budget, StopFlag
from satcausal.engines.likelihood.ladder import Ladder, Landscape, States, weights_at
from satcausal.threads import cores

TIE_BREAK = 0.05  # nats for each confounder, so that of equivalent graphs one with few is found
# The first walker keeps the gains of the second, which samples the posterior; the third crosses barriers.
SEARCH = [weights_at(6, TIE_BREAK), weights_at(1, 0.5), weights_at(0.55, 0.5)]
POLISH = [weights_at(500, TIE_BREAK), weights_at(12, TIE_BREAK), weights_at(6, TIE_BREAK)]
RUNS = 2  # on any machine, so that its cores do not choose the graph
ROUNDS = 10  # of each run, between two looks at them
SMALL_WORK = 200  # the fewest rounds times variables between two looks; small graphs cost little
FEWEST_LOOKS = 12  # runs that agree sooner have not yet left their common start
MOST_LOOKS = 60  # on simulations, longer searches found graphs no nearer to the truth
AGREEMENT = 0.3  # nats
SEARCH_SHARE = 0.85  # of the time; the rest merges the runs and polishes


class _Run:
    def __init__(self, ladder: Ladder) -> None:
        self.ladder, self.best, self.cost = ladder, ladder.state, ladder.cost

    def advance(self, weights: list[tuple[float, float, float]], stop: StopFlag) -> None:
        self.ladder.walk(weights, max(ROUNDS, SMALL_WORK // len(self.best)), stop)
        if (cost := self.ladder.cost) < self.cost + TIE_BREAK:
            self.best, self.cost = self.ladder.state, cost


def search(landscape: Landscape, start: States, seed: int, budget: Budget, floor: float) -> States | None:
    """The best graph found that obeys the hard rules. Any that costs no more than `floor` ends the search."""
    runs = [_Run(Ladder(landscape, start, (seed, at))) for at in range(RUNS)]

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
            runs[0].ladder.place(runs[0].best, other.best)
            runs[0].advance(POLISH, stop)

    def report() -> None:
        budget.report(min(run.cost for run in runs), landscape.evidence.least_cost)

    budget.part(SEARCH_SHARE).run(explore, report)
    runs.sort(key=lambda run: run.cost)
    budget.run(merge, report)
    return runs[0].best if np.isfinite(runs[0].cost) else None
