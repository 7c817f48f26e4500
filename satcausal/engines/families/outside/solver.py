"""Proofs by an outside solver, which is handed a good cutoff, the root's cuts and the formulas' rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from satcausal.arrays import Indices
from satcausal.budget import Budget
from satcausal.encodings.imsets import Imsets
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families.cuts.relaxation import Relaxation
from satcausal.engines.families.exact.portfolio import Solved, Task
from satcausal.engines.families.outside.model import Incumbent, OutsideModel, Values
from satcausal.engines.families.outside.strengthening import strengthened
from satcausal.engines.families.rules.sorting import Demand
from satcausal.graphs.graph import Graph
from satcausal.problem import tie

# Local search comes first, with this much work a family. A cutoff near the optimum removes most columns.
LOCAL_SEARCH_WORK = 3e5
# The largest shares of the remaining time for that search and for the root's cuts. The solver gets the rest.
LOCAL_SEARCH_SHARE, ROOT_SHARE = 0.1, 0.5
PERTURBATIONS = 5  # of the order that a relaxed solution suggests: enough to reach the nearest good one
UNUSED_PENALTY = 2  # ranks a dropped column behind every column of the solution, whose penalty is at most 1
HANDOVER_SECONDS = 2e-5  # per family: passing a model to an outside solver, which cannot be interrupted


class _ByOrders:
    """The `Incumbent` if there are no formulas. Any order then gives a feasible graph."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @property
    def cutoff(self) -> float:
        return self._task.cutoff

    def offer(self, choice: Indices) -> None:
        self._task.orders.offer(choice)

    def suggest(self, columns: Indices, values: Values) -> None:
        penalty = self._task.program.regret + UNUSED_PENALTY
        penalty[columns] = 1 - values
        self._task.orders.follow(penalty, PERTURBATIONS)
        self._task.show()


class _ByFormulas:
    """The `Incumbent` under formulas. It takes only the solver's DAGs, and adds their violated weight."""

    def __init__(
        self, program: FamilyProgram, demands: Sequence[Demand], variables: Sequence[str], limit: float
    ) -> None:
        self._program, self._demands, self._variables = program, demands, variables
        self.choice: Indices | None = None
        self.cost = math.inf
        costliest = float(program.cost[program.first[1:] - 1].sum())
        costliest += sum(weight for _, weight in demands if weight < math.inf)
        self.cutoff = min(limit, costliest + 1 + tie(costliest))  # a solver needs a finite one

    def offer(self, choice: Indices) -> None:
        graph = Graph.from_matrices(self._variables, self._program.directed(choice))
        cost = float(self._program.cost[choice].sum())
        cost += sum(weight for formula, weight in self._demands if not formula.holds(graph))
        if cost < self.cutoff:
            self.choice, self.cost, self.cutoff = choice, cost, cost

    def suggest(self, columns: Indices, values: Values) -> None:
        pass


@dataclass(frozen=True)
class OutsideSolver:
    """A `portfolio.Method`. `solve` says whether it proved that nothing is left below the model's `room`."""

    name: str
    solve: Callable[[OutsideModel, Budget], bool]

    def __call__(self, task: Task, budget: Budget) -> None:
        task.search_locally(LOCAL_SEARCH_WORK * len(task.program.cost), budget.part(LOCAL_SEARCH_SHARE))
        if task.done:
            return
        bound, proved = self._bound(task.program, _ByOrders(task), budget)
        task.prove(bound)
        task.prover = self.name if proved else "cuts"  # only the root's bound can have ended it otherwise
        task.search_locally(math.inf, budget)  # with any time that was too short for the solver

    def under_rules(
        self,
        program: FamilyProgram,
        demands: Sequence[Demand],
        variables: Sequence[str],
        cutoff: float,
        budget: Budget,
        imsets: Imsets | None = None,
    ) -> Solved:
        """The cheapest choice below the cutoff, with the weight of the demands that it breaks."""
        if not np.diff(program.first).all():
            return Solved(None, math.inf, math.inf)
        best = _ByFormulas(program, demands, variables, cutoff)
        bound, proved = self._bound(program, best, budget, demands, variables, imsets)
        provers = frozenset({self.name if proved else "cuts"})
        return Solved(best.choice, best.cost, min(bound, best.cost, cutoff), provers=provers)

    def _bound(
        self,
        program: FamilyProgram,
        incumbent: Incumbent,
        budget: Budget,
        demands: Sequence[Demand] = (),
        variables: Sequence[str] = (),
        imsets: Imsets | None = None,
    ) -> tuple[float, bool]:
        """A bound on the choices below the incumbent's cutoff, and whether the solver finished."""

        def suggest(relaxation: Relaxation) -> None:
            incumbent.suggest(relaxation.columns, relaxation.values)

        strong = strengthened(program, lambda: incumbent.cutoff, budget.part(ROOT_SHARE), suggest)
        spare = budget.remaining - HANDOVER_SECONDS * len(strong.columns)
        if spare <= 0:
            return strong.bound, False
        model = OutsideModel(program, strong, incumbent, demands, variables)
        if imsets:
            model.price_by(imsets)
        proved = self.solve(model, budget.part(at_most=spare))
        return math.inf if proved else max(strong.bound, model.bound), proved
