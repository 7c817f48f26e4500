"""Find a program's cheapest DAG, by proving the optimum of each strongly connected component."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Indices
from satcausal.budget import Budget
from satcausal.compiled.reach import transitive_closure
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families.cuts.relaxation import TIE_SLACK, Cuts
from satcausal.engines.families.cuts.tree import CutTree
from satcausal.engines.families.rules.sorting import Demand
from satcausal.engines.families.subsets.search import Heuristic, SubsetSearch, state_work
from satcausal.engines.families.subsets.tables import MAX_VARIABLES, table_bytes
from satcausal.engines.orders.listed import ListedOrderSearch
from satcausal.errors import InputError
from satcausal.memory import memory_limit
from satcausal.problem import just_below

# Work is counted in matrix entries touched, as in the simplex, so that a run does not depend on the clock.
PATTERN_WORK, ITERATION_WORK = 3e2, 2e2  # per entry of a pattern database; per family in a local search step
ITERATION_OVERHEAD = 300  # the fixed work of a local search step, counted as this many more families
# The first turn is short, so that easy problems wait for nothing. Growing threefold, all the turns before
# the last cost half as much as it does.
FIRST_TURN, TURN_GROWTH = 1e8, 3
FIRST_TURN_PER_FAMILY = 2e3  # a large program starts with a longer turn, as each of its steps costs more
ROOT_WORK_PER_FAMILY = 2e4  # a shorter turn may not finish the root's cuts, so it is better spent on subsets
LOCAL_SEARCH_DIVISOR = 20  # local search gets only a turn's work divided by this, since it proves nothing
LOCAL_SEARCH_CALL, TREE_CALL = 4e9, 2e9  # work between two reports of progress
BYTES_PER_PATTERN = 8  # an entry of a pattern database is one float
SPLIT_MARGIN = 3  # several groups share the allowance, so each has this many variables fewer than would fit
LARGEST_HALF = 24  # the subset search rarely succeeds with over two groups, so it waits until two will do
KEPT_BYTES = 2**29  # of pattern databases, kept for later questions; larger ones are rebuilt when needed
FIRST_ROUND_SHARE = 0.2  # of the time, among all components; the rest is kept for the hard ones
LEAST_HARD_SHARE = 0.3  # of the time left, so that a small but hard component is not starved by larger ones


class SubsetProof(NamedTuple):
    """The work and the heuristic of a proof by the subset search, which later questions reuse."""

    work: float
    heuristic: Heuristic | None


class Solved(NamedTuple):
    choice: Indices | None
    cost: float
    bound: float
    subsets: SubsetProof | None = None
    ties: Callable[[], tuple[FamilyProgram, Cuts]] | None = None  # a smaller program with all the optima
    provers: frozenset[str] = frozenset()  # the package's own methods that finished a proof


@dataclass
class Task:
    """One component. A method lowers `orders.cost` and raises `bound` until `done`."""

    orders: ListedOrderSearch
    bound: float
    limit: float = math.inf  # choices that cost this much are of no use
    subsets: SubsetProof | None = None
    tree: CutTree | None = None
    prover: str = ""
    show: Callable[[], None] = lambda: None

    @property
    def program(self) -> FamilyProgram:
        return self.orders.program

    @property
    def cutoff(self) -> float:
        return min(self.limit, self.orders.cost)

    @property
    def done(self) -> bool:
        return self.bound >= just_below(self.cutoff)

    def prove(self, bound: float) -> None:
        self.bound = max(self.bound, min(bound, self.cutoff))
        self.show()

    def search_locally(self, work: float, budget: Budget) -> None:
        """Spend this much work on local search."""
        per_iteration = ITERATION_WORK * (len(self.program.cost) + ITERATION_OVERHEAD)
        while work >= per_iteration and not budget.expired and not self.done:
            self.orders.improve(int(min(work, LOCAL_SEARCH_CALL) / per_iteration) + 1)
            work -= LOCAL_SEARCH_CALL
            self.show()


Method = Callable[[Task, Budget], None]


@runtime_checkable
class EnforcesRules(Protocol):
    """A `Method` that also enforces the rules that span several families, without our branch and cut."""

    def under_rules(
        self,
        program: FamilyProgram,
        demands: Sequence[Demand],
        variables: Sequence[str],
        cutoff: float,
        budget: Budget,
    ) -> Solved: ...


def group_size(program: FamilyProgram, work: float) -> int:
    """The number of variables in each group, such that the pattern databases fit the work and memory."""
    entries_in_memory = max((memory_limit() - table_bytes(program)) / BYTES_PER_PATTERN, 2)
    affordable = math.log2(min(work / PATTERN_WORK, entries_in_memory))
    if program.size <= affordable:
        return program.size
    return max(int(affordable) - SPLIT_MARGIN, 1)


class _SubsetTurns:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.search: SubsetSearch | None = None

    def turn(self, group: int, work: float, budget: Budget) -> bool:
        """Search with groups of this size. Returns whether more work could help."""
        task, cutoff = self.task, self.task.cutoff
        if self.search is None or self.search.group < group:
            self.search = None  # frees the memory first
            self.search = SubsetSearch(task.program, group, budget)
        ended, choice = self.search.optimum(just_below(cutoff), budget, work / state_work(task.program))
        if choice is not None:
            task.orders.offer(choice)
        if ended:
            heuristic = self.search.heuristic
            task.subsets = SubsetProof(work, heuristic if heuristic.patterns.nbytes <= KEPT_BYTES else None)
        task.prove(cutoff if ended else self.search.bound)
        return not self.search.out_of_memory


def _take_turns(task: Task, budget: Budget, *, cuts: bool, subsets: bool) -> None:
    """Give local search, branch and cut, and the subset search ever longer turns until one ends the proof."""
    program, tree, search = task.program, None, _SubsetTurns(task)
    count = len(program.cost)
    work = max(FIRST_TURN, FIRST_TURN_PER_FAMILY * count)
    while (cuts or subsets) and not task.done and not budget.expired:
        group = group_size(program, TURN_GROWTH * work) if subsets else 0
        if group < program.size:
            task.search_locally(work / LOCAL_SEARCH_DIVISOR, budget)
        if cuts and group < program.size and (not subsets or work > ROOT_WORK_PER_FAMILY * count):
            tree = tree or CutTree(program, task.limit, orders=task.orders)
            until = tree.work + work
            while tree.work < until and not task.done and not budget.expired:
                tree.run(budget, min(until, tree.work + TREE_CALL))
                task.tree = tree
                task.prove(tree.bound)
                task.prover = "cuts"
        if subsets and not task.done and (not cuts or 2 * group >= min(program.size, 2 * LARGEST_HALF)):
            subsets = search.turn(group, work, budget)
            task.prover = "dp"
        work *= TURN_GROWTH


def by_subsets(task: Task, budget: Budget) -> None:
    if task.program.size > MAX_VARIABLES:
        raise InputError(
            f"engine='dp' takes up to {MAX_VARIABLES} variables that could form one cycle, and this problem "
            f"has {task.program.size}. Use engine='auto'."
        )
    _take_turns(task, budget, cuts=False, subsets=True)


def by_cuts(task: Task, budget: Budget) -> None:
    _take_turns(task, budget, cuts=True, subsets=False)


def by_either(task: Task, budget: Budget) -> None:
    _take_turns(task, budget, cuts=True, subsets=task.program.size <= MAX_VARIABLES)


def _components(program: FamilyProgram) -> list[Indices]:
    """The strongly connected components of the possible edges that could hold a cycle, smallest first."""
    reach = transitive_closure(np.ascontiguousarray(program.possible(program.needs)))
    cyclic = reach.diagonal().nonzero()[0]
    leader = (reach & reach.T)[cyclic].argmax(axis=1)
    return sorted((cyclic[leader == each] for each in set(leader.tolist())), key=len)


def _shares(tasks: list[Task]) -> Iterator[tuple[Task, float]]:
    """Tasks with their shares of the time left. A brief first round settles the easy ones."""
    for task in tasks:
        if task is not tasks[-1] or task.done or not all(earlier.done for earlier in tasks[:-1]):
            yield task, FIRST_ROUND_SHARE / len(tasks)
    hard = [task for task in tasks if not task.done]
    for position, task in enumerate(hard):
        share = task.program.size**2 / sum(later.program.size**2 for later in hard[position:])
        yield task, max(share, LEAST_HARD_SHARE)


def _tied_program(
    program: FamilyProgram, trees: list[tuple[Indices, CutTree | None]]
) -> tuple[FamilyProgram, Cuts]:
    """The columns that the components' trees could not rule out for a tie, and the rows of their roots."""
    alive, roots = program.regret <= TIE_SLACK, []
    for own, tree in trees:
        alive[own] = tree is None
        if tree:
            tied = tree.tied_columns()
            columns = own[tree.root.columns[tied]]
            alive[columns] = True
            roots.append((tree.root.lp, tied, columns))
    blocks, sides = [np.zeros((0, alive.sum()), dtype=np.int8)], [np.zeros(0)]
    for lp, tied, columns in roots:
        blocks.append(np.zeros((len(lp.rows), alive.sum()), dtype=np.int8))
        blocks[-1][:, np.cumsum(alive)[columns] - 1] = lp.rows[:, tied]
        sides.append(lp.sides[len(lp.first) - 1 :])
    return program.restricted(np.flatnonzero(alive)), (np.concatenate(blocks), np.concatenate(sides))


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
        part, own = program.part(members)
        orders = ListedOrderSearch(part, seed)
        if orders.choice is None:
            return Solved(None, math.inf, math.inf)
        if depths is not None:
            orders.follow(depths[members][part.child].astype(float))
        tasks.append(Task(orders, part.least_cost))
        columns.append(own)

    def totals() -> tuple[float, float]:
        rest = program.least_cost - sum(task.program.least_cost for task in tasks)
        return rest + sum(task.orders.cost for task in tasks), rest + sum(task.bound for task in tasks)

    for task, share in _shares(tasks):
        cost, bound = totals()
        task.limit, task.show = cutoff - (bound - task.bound), lambda: report(*totals())
        if cost > floor and not task.done:
            method(task, budget.part(share))
        if task.done:
            task.bound = max(task.bound, task.cutoff)
    for task, members, own in zip(tasks, components, columns, strict=True):
        choice[members] = own[task.orders.choice]
    cost, bound = math.fsum(program.cost[choice]), totals()[1]
    if all(task.bound >= task.orders.cost for task in tasks):
        bound = cost
    elif bound >= just_below(cutoff):
        bound = max(bound, cutoff)
    trees = [(own, task.tree) for task, own in zip(tasks, columns, strict=True)]
    ties = partial(_tied_program, program, trees) if bound == cost else None
    subsets = tasks[-1].subsets if tasks else None
    if subsets and tasks[-1].program.size < program.size:
        subsets = SubsetProof(subsets.work, None)
    provers = frozenset(task.prover for task in tasks if task.prover and task.done)
    return Solved(choice, cost, min(bound, cost), subsets, ties, provers)
