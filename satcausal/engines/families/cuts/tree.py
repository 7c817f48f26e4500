"""Depth-first branch and cut, branching on adjacencies first so that equivalent DAGs stay together."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.base import suffices
from satcausal.engines.families.cuts import simplex
from satcausal.engines.families.cuts.relaxation import Cuts, Relaxation, joined
from satcausal.engines.orders.listed import ListedOrderSearch
from satcausal.problem import just_below, tie

EFFORT, DEEP_EFFORT = 30, 300  # steps per seed in the search for clusters; and once progress is slow
SLOW_ROUNDS = 2  # after this many rounds with little progress, the costlier kinds of cuts are sought too
RESTART_GROWTH = 4  # of the root's patience and effort; geometric, so that abandoned trees cost a fraction
# Candidates for branching, and the pivots that try one out. More make a smaller tree of slower nodes.
TRIALS, TRIAL_PIVOTS = 6, 100
FRACTIONAL = 1e-4  # an edge's value must be this far from 0 and 1 to branch on it
# These keep a product of gains informative when one side gains nothing, or before any trial.
LEAST_GAIN, PRIOR_GAIN = 1e-6, 1e-3
# The rounding heuristic perturbs its order this often. Between two runs, the tree does this much work for
# each column, plus this share of all its work so far, so that the heuristic becomes rarer.
ROUNDING_PERTURBATIONS, ROUNDING_INTERVAL, ROUNDING_BACKOFF = 5, 2e4, 0.01
FIXED_PENALTY = 1e6  # makes that heuristic take a column that the node has dropped only as a last resort


class Patience(NamedTuple):
    """How much work goes into cutting before the tree branches, and into a tree before it restarts."""

    # Cutting stops once this many rounds have closed under `progress` of the optimality gap. The root is more
    # patient, as its cuts serve every node.
    root_rounds: int = 10
    node_rounds: int = 1
    progress: float = 0.1
    # Return to the root once the work is this many times that at the first branch, if this share is open.
    restart_work: float = 2
    stalled: float = 0.9


class LazyConstraints(Protocol):
    """A handler for the rules that the columns do not enforce. It adds rows when a choice violates them."""

    weights: list[float]  # infinite for a hard rule

    def first_rows(self) -> Cuts:
        """Rows over all columns that the hard rules imply."""

    def broken(self, choice: Indices) -> list[int]:
        """The rules that the choice violates."""

    def cuts(self, rules: list[int], choice: Indices, columns: Indices) -> Cuts:
        """For each rule, a row over `columns` that `choice` violates and all that obey the rule satisfy."""


class _Node(NamedTuple):
    relaxation: Relaxation
    paid: float = 0.0  # the weight of the waived rules
    waived: frozenset[int] = frozenset()  # soft rules that this subtree pays for, and so may violate
    enforced: frozenset[int] = frozenset()  # soft rules that this subtree treats as hard
    share: float = 1.0  # of the whole tree, if each branching halves it


class CutTree:
    """A search for the cheapest choice below `cutoff`. It can pause and resume.

    `orders` is a local search that shares its best choice. `handler` enforces lazy constraints, and with it
    the tree keeps its own best choice.
    """

    def __init__(
        self,
        program: FamilyProgram,
        cutoff: float,
        *,
        orders: ListedOrderSearch | None = None,
        handler: LazyConstraints | None = None,
        cuts: Cuts | None = None,
        patience: Patience | None = None,
        root: Relaxation | None = None,
    ) -> None:
        self._patience = patience or Patience()
        self.program, self.orders, self.handler = program, orders, handler
        self.choice: Indices | None = None
        self.cost = math.inf
        # No choice costs this much, and the simplex needs a finite target.
        costliest = program.cost[program.first[1:] - 1]
        penalties = sum(weight for weight in handler.weights if weight < math.inf) if handler else 0
        rounding = tie(float(np.abs(costliest).sum() + np.abs(program.cheapest).sum() + penalties))
        self._cutoff, self._upper_bound = cutoff, float(costliest.sum() + penalties) + 1 + rounding
        root = root or Relaxation(program)
        self.root = root.with_rows(cuts) if cuts else root
        if handler:
            self.root = self.root.with_rows(handler.first_rows(), permanent=True)
        self._open = [_Node(self.root)]
        self._work = self.root.work
        self._gains = np.zeros((2, program.size, program.size))  # pseudo-costs: down and up, per pair
        self._trials = np.zeros((program.size, program.size))
        self._next_rounding = 0.0
        self._root_effort, self._restart_at, self._root_gap = 1, math.inf, math.inf
        self.nodes = 0  # since the last restart

    @property
    def work(self) -> float:
        return self._work[0]

    @property
    def finished(self) -> bool:
        return not self._open

    @property
    def cutoff(self) -> float:
        return min(self._cutoff, self.cost, self.orders.cost if self.orders else math.inf)

    @property
    def bound(self) -> float:
        least = min((node.relaxation.bound + node.paid for node in self._open), default=math.inf)
        return min(least + self.program.least_cost, self.cutoff)

    def tied_columns(self) -> NDArray[np.bool_]:
        """Which of the root's columns may be in a choice within `TIE_SLACK` of the cutoff."""
        for node in self._open:
            node.relaxation.close()
        return self.root.lp.alive & self.root.tied[self.root.columns]

    def run(self, budget: Budget, work: float = math.inf, floor: float = -math.inf) -> None:
        """Search until the total work reaches `work`, the budget ends, or a choice costs at most `floor`."""
        while self._open and self.work < work and not suffices(self.cost, floor) and not budget.expired:
            self._open += self._process(self._open.pop(), budget, work)
            if self.work > self._restart_at:
                self._restart()

    def _plan_restart(self) -> None:
        """At the first branch. Restarts end when the root no longer gains from them."""
        gap = self._room(_Node(self.root)) - self.root.bound
        if not self.handler and gap < (1 - self._patience.progress) * self._root_gap:
            self._restart_at, self._root_gap = self._patience.restart_work * self.work, gap

    def _restart(self) -> None:
        """Abandon a tree that is still mostly open, and cut longer and deeper at its root."""
        self._restart_at = math.inf
        if sum(node.share for node in self._open) > self._patience.stalled:
            self._open, self.nodes, self._root_effort = (
                [_Node(self.root)],
                0,
                self._root_effort * RESTART_GROWTH,
            )

    def _room(self, node: _Node) -> float:
        """The regret below which a choice in this node would improve on the best."""
        return just_below(min(self.cutoff, self._upper_bound)) - self.program.least_cost - node.paid

    def _process(self, node: _Node, budget: Budget, work: float) -> list[_Node]:
        """Tighten a node; return its children, or itself if the search must pause."""
        relaxation, restarts = node.relaxation, 0
        while relaxation.solve(self._room(node), budget):
            node = node._replace(relaxation=relaxation)
            if budget.expired or self.work >= work:
                return [node]
            if not relaxation.finished:
                simplex.restart(relaxation.lp)
                restarts += 1
                if restarts > 1:
                    return self._halve(node, budget)
                continue
            whole = relaxation.whole_choice()
            if whole is not None:
                cuts = self._cycle_cuts(relaxation)
                if cuts is None:
                    return self._check_dag(node, whole, budget)
            elif (cuts := self._cuts(relaxation, self._room(node))) is None:
                if not self.nodes:
                    self._plan_restart()
                self.nodes += 1
                return self._branch(node, budget)
            relaxation = relaxation.with_rows(cuts)
            if not self.nodes:
                self.root = relaxation
        return []

    def _cycle_cuts(self, relaxation: Relaxation) -> Cuts | None:
        """Cuts for an integral solution; None if it is a DAG. The effort allows for a cycle of any length."""
        return relaxation.cluster_cuts(2 * self.program.size + EFFORT, (1,))

    def _halve(self, node: _Node, budget: Budget) -> list[_Node]:
        """Branch on half of one variable's columns. This needs no solution, so it works if pivoting fails."""
        relaxation, lp = node.relaxation, node.relaxation.lp
        self.nodes += 1
        counts = np.add.reduceat(lp.alive, lp.first[:-1], dtype=int)
        if counts.max() == 1:
            relaxation.values, whole = lp.alive.astype(float), lp.alive.nonzero()[0]
            if not self._cycle_cuts(relaxation):
                self._check_dag(node, whole, budget)
            return []
        start, end = lp.first[counts.argmax() : counts.argmax() + 2]
        halves = np.array_split(start + lp.alive[start:end].nonzero()[0], 2)
        children = (relaxation.with_rows(without=np.isin(np.arange(len(lp.cost)), half)) for half in halves)
        return [node._replace(relaxation=child) for child in children]

    def _cuts(self, relaxation: Relaxation, room: float) -> Cuts | None:
        """Cuts for a fractional solution, unless the last rounds have closed too little of the gap."""
        self._round_to_order(relaxation)
        multiple = 1 if self.nodes else self._root_effort
        patience = self._patience.node_rounds if self.nodes else multiple * self._patience.root_rounds
        effort, progress = multiple * EFFORT, self._patience.progress
        bounds = relaxation.history = (*relaxation.history[-max(patience, SLOW_ROUNDS) :], relaxation.bound)

        def slow(rounds: int) -> bool:
            return len(bounds) > rounds and bounds[-1] - bounds[-1 - rounds] < progress * (room - bounds[-1])

        if slow(patience):
            return None
        clusters = relaxation.cluster_cuts(effort, point=relaxation.smoothed())
        clusters = clusters or relaxation.cluster_cuts(effort)
        if clusters and not slow(SLOW_ROUNDS) and not self.nodes:
            return clusters
        return joined(clusters, relaxation.cluster_cuts(DEEP_EFFORT, (1,)), relaxation.rounding_cuts())

    def _round_to_order(self, relaxation: Relaxation) -> None:
        """Now and then, round the fractional solution to an order and search from there."""
        if self.orders and self.work >= self._next_rounding:
            penalty = self.program.regret + FIXED_PENALTY
            penalty[relaxation.columns] = relaxation.reduced - relaxation.values
            self.orders.follow(penalty, ROUNDING_PERTURBATIONS)
            self._next_rounding = self.work + ROUNDING_INTERVAL * len(penalty) + ROUNDING_BACKOFF * self.work

    def _check_dag(self, node: _Node, whole: Indices, budget: Budget) -> list[_Node]:
        """Record a DAG that solves the node's relaxation. If it violates rules, return nodes to resume."""
        relaxation, handler = node.relaxation, self.handler
        choice = relaxation.columns[whole]
        relaxation.tied[choice] = True
        broken = handler.broken(choice) if handler else []
        weights = handler.weights if handler else []
        cost = float(self.program.cost[choice].sum()) + sum(weights[rule] for rule in broken)
        if cost < self.cutoff:
            self.choice, self.cost = choice, cost
            if self.orders:
                self.orders.offer(choice)
        if relaxation.bound >= self._room(node):
            relaxation.solve(self._room(node), budget)  # closes it with only the columns that may tie
            return []
        binding = [rule for rule in broken if weights[rule] == math.inf or rule in node.enforced]
        undecided = [rule for rule in broken if rule not in node.waived]
        if handler and binding:
            cuts = handler.cuts(binding, choice, relaxation.columns)
        elif undecided:
            rule = max(undecided, key=weights.__getitem__)
            paying, obeying = self._split_rule(relaxation, rule)
            waived = _Node(paying, node.paid + weights[rule], node.waived | {rule}, node.enforced)
            return [waived, node._replace(relaxation=obeying, enforced=node.enforced | {rule})]
        else:  # rounding left the bound short, so exclude this one choice
            cuts = np.ones((1, len(relaxation.columns)), dtype=np.int8), np.ones(1)
            cuts[0][0, whole] = 0
            self.nodes += 1  # the root must keep every optimum
        return [node._replace(relaxation=relaxation.with_rows(cuts, permanent=True))]

    def _split_rule(self, relaxation: Relaxation, rule: int) -> list[Relaxation]:
        """The node that pays for a soft rule, and the one that obeys it."""
        return [relaxation.with_rows(), relaxation]

    def _split(self, relaxation: Relaxation, a: int, b: int, adjacency: bool) -> list[Relaxation]:
        """The node's two children: without and with the edge a --> b, or the adjacency."""
        holds = relaxation.with_edge(a, b)
        absent = relaxation.with_rows(without=holds | relaxation.with_edge(b, a) if adjacency else holds)
        if adjacency:
            row = (holds | relaxation.with_edge(b, a)).view(np.int8)
            return [absent, relaxation.with_rows((row[None], np.ones(1)), permanent=True)]
        others = relaxation.with_edge(b, a)
        start, end = relaxation.lp.first[b : b + 2]
        others[start:end] = ~holds[start:end]
        return [absent, relaxation.with_rows(without=others)]

    def _ranked_pairs(self, shares: Floats) -> list[tuple[int, int]]:
        """The best few fractional pairs, by the product of their two branches' pseudo-costs."""
        a, b = (np.abs(shares - 0.5) < 0.5 - FRACTIONAL).nonzero()
        trials = self._trials[a, b]
        mean = (self._gains.sum(axis=(1, 2)) + PRIOR_GAIN) / (self._trials.sum() + 1)
        down, up = (self._gains[:, a, b] + mean[:, None] * (trials == 0)) / np.maximum(trials, 1)
        products = (down * shares[a, b] + LEAST_GAIN) * (up * (1 - shares[a, b]) + LEAST_GAIN)
        order = np.argsort(-products)[:TRIALS]
        return list(zip(a[order].tolist(), b[order].tolist(), strict=True))

    def _branch(self, node: _Node, budget: Budget) -> list[_Node]:
        """Reliability branching (Achterberg, Koch and Martin 2005)."""
        relaxation, room = node.relaxation, self._room(node)
        edges, relaxation.history = relaxation.edge_values(), ()
        shares = np.triu(edges + edges.T)
        pairs = self._ranked_pairs(shares)
        adjacency = bool(pairs)
        if not adjacency:
            shares = edges
            pairs = self._ranked_pairs(edges) or [divmod(int(np.abs(edges - 0.5).argmin()), len(edges))]
        best: list[Relaxation] = []
        best_score = -1.0
        for a, b in pairs:
            if best and (budget.expired or (adjacency and self._trials[a, b])):
                continue
            children = self._split(relaxation, a, b, adjacency)
            living = [child for child in children if child.solve(room, budget, TRIAL_PIVOTS)]
            down, up = (min(child.bound, room) - relaxation.bound + LEAST_GAIN for child in children)
            if adjacency:
                self._gains[:, a, b] += down / shares[a, b], up / (1 - shares[a, b])
                self._trials[a, b] += 1
            if len(living) < 2:
                best = living
                break
            if down * up > best_score:
                best, best_score = living, down * up
        best.sort(key=lambda child: -child.bound)
        return [node._replace(relaxation=child, share=node.share / len(best)) for child in best]
