"""The cheapest DAG of a program: split into components, each given to a method that proves its optimum."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.encodings.integer_program import FamilyProgram, Indices
from satcausal.engines.families.orders import OrderSearch
from satcausal.engines.families.subset_tables import MAX_VARIABLES
from satcausal.engines.families.subsets import SubsetSearch
from satcausal.engines.families.tree import PROOF, Tree
from satcausal.errors import InputError
from satcausal.graphs.separation import transitive_closure

# Work is counted in cells of the simplex, so that a run does not depend on the clock.
STATE_WORK, PATTERN_WORK, SHAKE_WORK = 5e3, 1.5e3, 2e2
MAX_GROUP = 24
FEW_VARIABLES = 18  # the subset search cannot lose on these


class Solved(NamedTuple):
    choice: Indices | None
    cost: float
    bound: float
    states: int = 0  # subsets visited, if that search gave the proof


@dataclass
class Task:
    """One component. A method lowers `orders.cost` and raises `bound` until `done`."""

    orders: OrderSearch
    bound: float
    limit: float = math.inf  # choices that cost this much are of no use
    states: int = 0
    show: Callable[[], None] = lambda: None

    @property
    def program(self) -> FamilyProgram:
        return self.orders.program

    @property
    def cutoff(self) -> float:
        return min(self.limit, self.orders.cost)

    @property
    def done(self) -> bool:
        return self.bound >= self.cutoff - PROOF

    def prove(self, bound: float) -> None:
        self.bound = max(self.bound, min(bound, self.cutoff))
        self.show()

    def shake(self, work: float, budget: Budget) -> None:
        """Spend this much work on local search."""
        per_shake = SHAKE_WORK * (len(self.program.cost) + 300)
        while work >= per_shake and not budget.expired and not self.done:
            self.orders.improve(int(min(work, 4e9) / per_shake) + 1)
            work -= 4e9
            self.show()


Method = Callable[[Task, Budget], None]


def group_size(size: int, work: float) -> int:
    """The largest groups whose pattern databases take no more than this work, and at most half of `size`."""
    for count in range(2, size):
        group = -(-size // count)
        if group <= 8 or (group <= MAX_GROUP and count * PATTERN_WORK * 2**group <= work):
            return group
    return size


def _try_subsets(task: Task, budget: Budget, work: float) -> bool:
    """Run the subset search for this much work. Returns whether more work could help."""
    search = SubsetSearch(task.program, group_size(task.program.size, work / 2), budget)
    cutoff = task.cutoff
    if search.run(cutoff - PROOF, budget, work / STATE_WORK):
        choice = search.best()
        if choice is not None:
            task.orders.offer(choice)
        task.states = search.states
        task.prove(cutoff)
    task.prove(search.bound)
    return not search.out_of_memory


def by_subsets(task: Task, budget: Budget) -> None:
    if task.program.size > MAX_VARIABLES:
        raise InputError(
            f"engine='dp' takes up to {MAX_VARIABLES} variables that could form one cycle, and this problem "
            f"has {task.program.size}. Use engine='auto'."
        )
    work = 1e8 if task.program.size > FEW_VARIABLES else STATE_WORK * 2**task.program.size + 1e7
    while not task.done and not budget.expired:
        task.shake(work / 50, budget)
        if not _try_subsets(task, budget, work):
            return
        work *= 8


def by_tree(task: Task, budget: Budget, subsets: bool = False) -> None:
    """Branch and cut in ever longer turns, between which local search and perhaps the subset search run."""
    tree = Tree(task.program, task.limit, orders=task.orders)
    work = 3e8
    while not task.done and not budget.expired:
        task.shake(work / 20, budget)
        until = tree.work + work
        while tree.work < until and not task.done and not budget.expired:
            tree.run(budget, min(until, tree.work + 2e9))
            task.prove(tree.bound)
        if subsets and not task.done:
            subsets = _try_subsets(task, budget, work)
        work *= 3


def by_either(task: Task, budget: Budget) -> None:
    if task.program.size <= FEW_VARIABLES:
        by_subsets(task, budget)
    else:
        by_tree(task, budget, subsets=task.program.size <= MAX_VARIABLES)


def _components(program: FamilyProgram) -> list[Indices]:
    """The strongly connected components of the possible edges that could hold a cycle, smallest first."""
    reach = transitive_closure(np.ascontiguousarray(program.possible(program.needs)))
    cyclic = reach.diagonal().nonzero()[0]
    leader = (reach & reach.T)[cyclic].argmax(axis=1)
    return sorted((cyclic[leader == each] for each in set(leader.tolist())), key=len)


def cheapest_dag(
    program: FamilyProgram,
    method: Method,
    budget: Budget,
    *,
    seed: int,
    cutoff: float,
    floor: float,
    depths: NDArray | None,
    report: Callable[[float, float], None],
) -> Solved:
    """The best DAG found, even above `cutoff`, and a bound. `depths` suggests an order to start from."""
    if not np.diff(program.first).all():
        return Solved(None, math.inf, math.inf)
    choice, tasks, columns = program.first[:-1].copy(), [], []
    components = _components(program)
    for members in components:
        part, own = (
            (program, np.arange(len(program.cost))) if len(members) == program.size else program.part(members)
        )
        orders = OrderSearch(part, seed)
        if orders.choice is None:
            return Solved(None, math.inf, math.inf)
        if depths is not None:
            orders.follow(depths[members][part.child].astype(float))
        tasks.append(Task(orders, part.least_cost))
        columns.append(own)

    def totals() -> tuple[float, float]:
        rest = program.least_cost - sum(task.program.least_cost for task in tasks)
        return rest + sum(task.orders.cost for task in tasks), rest + sum(task.bound for task in tasks)

    for position, task in enumerate(tasks):
        cost, bound = totals()
        task.limit, task.show = cutoff - (bound - task.bound), lambda: report(*totals())
        if cost > floor and not task.done:
            share = task.program.size**2 / sum(later.program.size**2 for later in tasks[position:])
            method(task, budget.part(max(share, 0.3)))
        if task.done:
            task.bound = max(task.bound, task.cutoff)
    for task, members, own in zip(tasks, components, columns, strict=True):
        choice[members] = own[task.orders.choice]
    cost, bound = math.fsum(program.cost[choice]), totals()[1]
    if all(task.bound >= task.orders.cost for task in tasks):
        bound = cost
    elif bound >= cutoff - PROOF:
        bound = max(bound, cutoff)
    return Solved(
        choice,
        cost,
        min(bound, cost),
        sum(task.states for task in tasks if task.program.size == len(components[-1])),
    )
