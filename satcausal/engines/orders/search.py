"""The driver of the order search: two independent chains of iterated local search, run until they agree."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain as joined

import numpy as np

from satcausal.budget import Budget, StopFlag
from satcausal.compiled.random import random_state
from satcausal.engines.orders.cache import new_cache
from satcausal.engines.orders.chains import ParentLists, Start, begin, improve
from satcausal.engines.orders.moves import BEST, EVENT, FIXED, OrderChain
from satcausal.evidence.scores.scorers import FamilyScorer
from satcausal.graphs.bitsets import ancestor_sets, rows_of
from satcausal.graphs.graph import Graph, Matrix
from satcausal.threads import cores

CHAINS = 2  # on any machine, so that the graph does not depend on its cores. More chains hardly do better.
SAME_SCORE = 1e-4  # nats; chains this close have reached the same optimum
# Agreement counts after this many iterations per variable, as chains often meet early at a local optimum.
ITERATIONS_TO_AGREE = 30
FEWEST_ITERATIONS = 1000  # in all: on a narrow table they are nearly free, as its families are soon cached
SETTLED_AFTER = 2  # times the iterations to agree: under the time limit "auto", chains then stop regardless
IDLE_ROUNDS = 4  # chains that disagree give up after so many rounds with no gain, which is 94% of their work
SPARE_TIME = 0.9  # the last round plans for this share of the time left, so that its annealing finishes
PRIORITY = 1e12  # per ancestor in a suggested graph; it outweighs any gain in score


class OrderSearch:
    """A good DAG with no limit on parents. `parents` and `score` are those of the best one so far.

    >>> import satcausal as sc
    >>> from satcausal.evidence.scores.catalogue import table_scores
    >>> search = OrderSearch(table_scores(sc.load_table(sc.example())).scorer())
    >>> search.run(Budget(10))
    >>> search.agreed
    True
    """

    def __init__(
        self,
        scorer: FamilyScorer,
        required: Matrix | None = None,
        before: Matrix | None = None,
        seed: int = 0,
    ) -> None:
        """The graph has the `required` edges, and an order in which a precedes b wherever `before[a, b]`."""
        self.scorer, self._size = scorer, len(scorer.allowed)
        none = np.zeros((self._size,) * 2, bool)
        self._required = _parent_lists(none if required is None else required)
        self._before = (none if required is None else required) | (none if before is None else before)
        self._threads = min(cores(), CHAINS) if scorer.is_compiled else 1
        self._seeds = np.random.SeedSequence(seed).spawn(CHAINS)
        self._chains: list[OrderChain | None] = [None] * CHAINS
        self._suggested: Matrix | None = None
        self._iterations, self._idle = 0, 0  # of each chain so far; and rounds since the last gain
        self._iterations_to_agree = max(ITERATIONS_TO_AGREE * self._size, FEWEST_ITERATIONS)
        self._pace = 0.0  # seconds per iteration
        self.score = -math.inf  # stays so if the score rules out some variable's required parents alone
        self.parents: list[tuple[int, ...]] = []
        self.families_found: set[tuple[int, tuple[int, ...]]] = set()  # in each chain's best after each round

    @property
    def agreed(self) -> bool:
        """Whether both chains have reached the best score, and have searched on for long enough."""
        reached = sum(self._score_of(at) > self.score - SAME_SCORE for at in range(len(self._chains)))
        return reached > 1 and self._idle > 0 and self._iterations >= self._iterations_to_agree

    def graph(self, names: Sequence[str]) -> Graph:
        return Graph(names, [(names[a], names[b]) for b, parents in enumerate(self.parents) for a in parents])

    def suggest(self, directed: Matrix) -> None:
        """Start the worst chain again, from this DAG as far as the rules allow."""
        worst = min(range(len(self._chains)), key=self._score_of)
        self._chains = [None, *self._chains[:worst], *self._chains[worst + 1 :]]
        self._suggested, self._idle = directed, 0

    def start(self, budget: Budget) -> None:
        """Climb once with one chain, which gives a first graph in the least time."""
        if self._chains[0] is None:
            self._round([0], 0, budget)

    def run(
        self,
        budget: Budget,
        iterations: float = math.inf,
        report: Callable[[float], None] = lambda score: None,
    ) -> None:
        """Search until the chains agree, the budget ends, or each has done `iterations` per variable.

        Each round is as long as all before it, and anneals anew. Only the last one depends on the clock.
        """
        if budget.stops_when_settled:
            iterations = min(iterations, SETTLED_AFTER * self._iterations_to_agree / self._size)
        if self._chains[0] is None or (self._chains[-1] is None and not budget.expired):
            self._round(range(len(self._chains)), 0, budget)
            report(self.score)
        while -math.inf < self.score and not (self.agreed or self._idle >= IDLE_ROUNDS or budget.expired):
            wanted = min(max(self._iterations, self._size), iterations * self._size - self._iterations)
            if wanted < 1:
                break
            runners, turns = list(range(len(self._chains))), len(self._chains) / self._threads
            if 3 * wanted * turns * self._pace > budget.remaining:  # there is no time for a further round
                runners = sorted(runners, key=self._score_of, reverse=True)[: self._threads]
                wanted, turns = min(SPARE_TIME * budget.remaining / self._pace + 1, 4 * wanted), 1
            started, before = budget.elapsed, self.score
            self._round(runners, int(wanted), budget)
            self._pace = (budget.elapsed - started) / turns / int(wanted)
            if len(runners) == len(self._chains):
                self._iterations += int(wanted)
                late = 2 * self._iterations >= self._iterations_to_agree
                self._idle = self._idle + late if self.score < before + SAME_SCORE else 0
            report(self.score)

    def _score_of(self, at: int) -> float:
        chain = self._chains[at]
        return -math.inf if chain is None else float(chain.scores[BEST])

    def _round(self, runners: Sequence[int], iterations: int, budget: Budget) -> None:
        def advance(at: int, stop: StopFlag) -> None:
            if self._chains[at] is None and not (at and stop[0]):  # one chain starts whatever the time
                self._chains[at] = self._new_chain(at, stop)
            if chain := self._chains[at]:
                improve(chain._replace(stop=stop), iterations)

        def work(stop: StopFlag) -> None:
            self.scorer.stop = stop
            if self._threads == 1:
                for at in runners:
                    advance(at, stop)
            else:
                with ThreadPoolExecutor(self._threads) as pool:
                    list(pool.map(advance, runners, [stop] * len(runners)))

        budget.run(work)
        self.scorer.check()
        for chain in filter(None, self._chains):
            own = chain.cache.families[chain.families[BEST]]
            spans = zip(own["first_parent"].tolist(), own["end_parent"].tolist(), strict=True)
            parents = [tuple(sorted(chain.cache.variables[start:end].tolist())) for start, end in spans]
            self.families_found.update(enumerate(parents))
            if chain.scores[BEST] > self.score:
                self.score, self.parents = float(chain.scores[BEST]), parents

    def _new_chain(self, at: int, stop: StopFlag) -> OrderChain | None:
        size, rng = self._size, np.random.default_rng(self._seeds[at])
        roles = np.zeros((size, size), np.uint8)
        earlier, later = np.nonzero(self._before)
        roles[earlier, later] = roles[later, earlier] = FIXED
        held_by = np.bincount(later, minlength=size)
        chain = OrderChain(
            self.scorer.compiled(),
            new_cache(size),
            stop,
            required=np.diff(self._required.first),
            orders=np.zeros((3, size), np.int64),
            families=np.zeros((3, size), np.int64),
            scores=np.zeros(3),
            place=np.full(size, size),
            roles=roles,
            has_fixed=held_by > 0,
            events=np.zeros((2, size + 1), EVENT),
            waiting=np.zeros(size + 1, np.int64),
            is_waiting=np.zeros(size, bool),
            marked=np.zeros(size, bool),
            random=random_state(int(rng.integers(2**62))),
        )
        # The roots are chosen at random. A variable that can have no parent loses nothing by coming first.
        lead, suggested = rng.random(size) + PRIORITY * ~self.scorer.allowed.any(axis=1), self._required
        if at == 0 and self._suggested is not None:
            ancestors = ancestor_sets(rows_of(self._suggested.T)) or ()
            lead -= PRIORITY * np.array([each.bit_count() for each in ancestors])
            suggested = _parent_lists(self._suggested, self._required)
        start = Start(self._required, suggested, self._before, held_by, lead)
        return chain if begin(chain, start) else None


def _parent_lists(directed: Matrix, leading: ParentLists | None = None) -> ParentLists:
    """Each variable's parents, after any that `leading` gives it."""
    lists: list[list[int]] = [[] for _ in directed]
    if leading is not None:
        lists = [own.tolist() for own in np.split(leading.parents, leading.first[1:-1])]
    for parent, child in np.argwhere(directed).tolist():
        if parent not in lists[child]:
            lists[child].append(parent)
    return ParentLists(np.cumsum([0, *map(len, lists)]), np.fromiter(joined.from_iterable(lists), np.int32))
