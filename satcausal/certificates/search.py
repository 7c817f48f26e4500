"""Branch and cut that records a reason for each row, each fixed column and each pruned node.

The proof assumes that some graph beats the optimum, and refutes that. Reasons are cheap records that point to
the reasons they rest on. Only those that the final refutation needs are made exact and written.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, Self, cast

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats, Indices
from satcausal.budget import Budget
from satcausal.certificates.steps import ABSURD, Assumption, Cases, Premise, Row, Step, Sum
from satcausal.compiled.bits import flags_of, words_of
from satcausal.encodings.clusters import cluster_matrix, find_clusters
from satcausal.encodings.integer_program import FamilyProgram
from satcausal.engines.families.cuts.lazy_constraints import FormulaHandler
from satcausal.engines.families.cuts.relaxation import TIE_SLACK, Cuts, Relaxation
from satcausal.engines.families.cuts.tree import CutTree
from satcausal.engines.families.rules.no_goods import NoGoods
from satcausal.engines.families.rules.sorting import Demand
from satcausal.engines.orders.listed import ListedOrderSearch
from satcausal.errors import SolverError
from satcausal.graphs.graph import Matrix

SCALE = 10**6  # scores are certified in millionths, the precision of score files


class Model:
    """The integer program that a proof is about. Its scores are whole numbers, and are maximised.

    The columns are the families, and then a pair for each soft rule: kept, and broken.
    """

    def __init__(
        self, variables: tuple[str, ...], program: FamilyProgram, demands: Sequence[Demand], constant: float
    ) -> None:
        self.variables, count = variables, len(program.cost)
        self.demands = [Demand(formula, np.rint(weight * SCALE) / SCALE) for formula, weight in demands]
        soft = [rule for rule, demand in enumerate(demands) if demand.weight < math.inf]
        self.broken_column = {rule: count + 2 * at + 1 for at, rule in enumerate(soft)}
        self.first = np.append(program.first, count + 2 + 2 * np.arange(len(soft)))
        costs = np.append(program.cost, [(0, demands[rule].weight) for rule in soft])
        self.scores = -np.rint(costs * SCALE).astype(np.int64)
        self.scores[: program.first[1]] -= round(constant * SCALE)
        regret = (self.scores[program.first[program.child]] - self.scores[:count]) / SCALE
        self.program = FamilyProgram(program.first, regret, program.parents, program.parents)
        self.families = np.arange(count)
        # The proof refutes this. Its side is set once the optimum is known.
        self.better = Assumption(Row.of(np.arange(len(costs)), self.scores, 0))
        self._clusters: dict[tuple[bytes, int], Premise] = {}
        self.offered: dict[tuple[bytes, float], Callable[[], Step]] = {}  # the reasons of cuts just found

    def offer(self, row: NDArray, side: float, reason: Callable[..., Step], *arguments: Any) -> None:
        """Record how to justify a cut, in case the relaxation adds it.

        The cut is identified by its content.
        """
        self.offered[row.astype(np.int8).tobytes(), side] = partial(reason, *arguments)

    def cluster(self, bits: NDArray[np.int64], order: int) -> Premise:
        """The premise for a cluster constraint."""

        def build() -> Row:
            row = cluster_matrix(self.program.first, self.program.parents, bits[None], order)[0]
            return Row.of(self.families, row, order)

        if (key := (bits.tobytes(), order)) not in self._clusters:
            members = ",".join(map(str, flags_of(bits[None], self.program.size)[0].nonzero()[0]))
            self._clusters[key] = Premise(f"cluster:{order}:{members}", build)
        return self._clusters[key]

    def rule_row(self, label: str, rule: int, coefficients: NDArray, side: float) -> Premise:
        """The premise for a rule's row.

        A soft rule gets a big-M term, so that breaking it satisfies the row.
        """
        row = Row.of(self.families, coefficients.astype(np.int64), side)
        if rule in self.broken_column:
            release = abs(row.side) + np.abs(row.coefficients).sum()
            columns = np.append(row.columns, self.broken_column[rule])
            row = Row.of(columns, np.append(row.coefficients, release), side)
        return Premise(label, lambda: row)


def _pairs(edges: Matrix) -> str:
    return ",".join(f"{a}>{b}" for a, b in np.argwhere(edges).tolist())


class _RecordingHandler(FormulaHandler):
    """The engine's lazy-constraint handler, which also records the reason for each row that it makes."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.demands, model.program, model.variables)
        self._model = model

    def _offered(self, label: str, rule: int, row: NDArray, side: float, columns: Indices) -> Any:
        self._model.offer(row[columns], side, self._model.rule_row, label, rule, row, side)
        return row[columns], side

    def _count_rows(self, rule: int, columns: Indices) -> list[tuple[NDArray, float]]:
        rows = super()._count_rows(rule, self._model.families)
        return [self._offered(f"count:{rule}", rule, row, side, columns) for row, side in rows]

    def _change_row(self, rule: int, no_good: NoGoods, columns: Indices) -> tuple[NDArray, float]:
        label = f"nogood:{rule}:{_pairs(no_good.present)}:{_pairs(no_good.absent)}:{_pairs(no_good.joined)}"
        return self._offered(label, rule, *super()._change_row(rule, no_good, self._model.families), columns)


@dataclass(eq=False)
class _Case:
    """One side of a branching. A node may have several branchings, since strong branching tries them out."""

    parent: "_Case | None" = None
    assumption: Assumption | None = None
    refuted: list[tuple[Step, Assumption]] | None = None  # the sides refuted so far; both share this list
    refutation: Step | None = None

    def refute(self, step: Step) -> None:
        """Record this side's refutation. Once both sides have one, their parent is refuted in turn."""
        case = self
        while case.refutation is None:
            case.refutation = step
            if case.parent is None or case.assumption is None or case.refuted is None:
                return
            case.refuted.append((step, case.assumption))
            if len(case.refuted) < 2:
                return
            step = Cases(ABSURD, *case.refuted)
            case = case.parent


def _either(columns: Indices) -> tuple[Assumption, Assumption]:
    """The two sides of a branching: none of the columns is chosen, or at least one is."""
    row = Row.none_of(columns)
    return Assumption(row), Assumption(row.negated())


class _Relaxation(Relaxation):
    """The engine's LP relaxation, with a proof step for each row and for each set of columns fixed at 0."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.program)
        self.model, self.case = model, _Case()
        self.reasons: list[Step] = []  # per row
        self.fixed: tuple[Step, ...] = ()
        self._best: list[tuple[Step, float]] = [(model.better, 1)]  # the weights that gave `bound`

    def _weighted(self, weights: Floats) -> list[tuple[Step, float]]:
        return [(self.reasons[row], float(weights[row])) for row in weights.nonzero()[0]]

    def solve(self, cutoff: float, budget: Budget, *limit: int, **options: int) -> bool:
        before, was_alive = self.bound, self.lp.alive.copy()
        is_open = super().solve(cutoff, budget, *limit, **options)
        weights = [(self.model.better, 1.0), *self._weighted(SCALE * self.multipliers)]
        if self.bound > before:
            self._best = weights
        if not is_open:
            self.case.refute(Sum(ABSURD, self._best, self.fixed))
        elif (ruled_out := was_alive & ~self.lp.alive).any():
            least = self.reduced[ruled_out].min() - TIE_SLACK
            self.fixed += (Sum(Row.none_of(self.columns[ruled_out]), weights, self.fixed, SCALE * least),)
        return is_open

    def with_rows(
        self, cuts: Cuts | None = None, permanent: bool = False, without: NDArray[np.bool_] | None = None
    ) -> Self:
        """As in the engine, and also attach the recorded reason of each new cut."""
        node, offered = super().with_rows(cuts, permanent, without), self.model.offered
        node.reasons = [self.reasons[row] for row in self._still_needed()[0]]
        for row, side in zip(*cuts, strict=True) if cuts else ():
            node.reasons.append(offered.get((row.tobytes(), side), partial(self._another_choice, row))())
        if cuts:
            offered.clear()
        return node

    def _another_choice(self, row: NDArray) -> Step:
        """Justify the only kind of cut that has no recorded reason, which excludes one integer solution.

        That solution is the only one that avoids the cut's columns, and it does not beat the optimum.
        """
        none, some = _either(self.columns[row > 0])
        refutation = Sum(ABSURD, [(self.model.better, 1)], (*self.fixed, none))
        return Cases(some.row, (refutation, none), (some, some))

    def _cluster_rows(self, values: Floats, order: int, effort: int) -> NDArray[np.int8]:
        clusters = find_clusters(self.lp.first, self.needs, values, order, effort)
        rows = cluster_matrix(self.lp.first, self.needs, clusters, order)
        for row, bits in zip(rows, clusters, strict=True):
            self.model.offer(row, order, self.model.cluster, bits, order)
        return rows

    def _rounded_sums(self, weights: Floats) -> tuple[NDArray[np.int8], Floats, Floats]:
        rows, sides, depths = super()._rounded_sums(weights)
        for cut in depths.nonzero()[0]:
            self.model.offer(rows[cut], sides[cut], self._rounded, rows[cut], sides[cut], weights[cut])
        return rows, sides, depths

    def _rounded(self, coefficients: NDArray, side: float, weights: Floats) -> Step:
        """Justify a Chvátal-Gomory cut.

        The engine caps the coefficients at the right-hand side. VIPR has no such rule, so it takes two cases.
        """
        row = Row.of(self.columns, coefficients, side)
        summed = self._weighted(weights[self.model.program.size :])
        capped = self.columns[coefficients == side]
        if not len(capped):
            return Sum(row, summed, self.fixed)
        none, some = _either(capped)
        return Cases(row, (Sum(row, summed, (*self.fixed, none)), none), (Sum(row, [(some, side)], ()), some))


class ProvingTree(CutTree):
    """The engine's search tree, with reasons. At its end, `refutation` shows that nothing beats `cutoff`."""

    def __init__(self, model: Model, cutoff: float) -> None:
        self.model, root = model, _Relaxation(model)
        self._whole = root.case
        if model.demands:
            super().__init__(model.program, cutoff, handler=_RecordingHandler(model), root=root)
        else:
            super().__init__(model.program, cutoff, orders=ListedOrderSearch(model.program, 0), root=root)

    @property
    def refutation(self) -> Step | None:
        return self._whole.refutation

    def _as_cases(self, children: list[Relaxation], none: Assumption, some: Assumption) -> list[_Relaxation]:
        """Attach the two sides of a branching to the two child nodes."""
        without, within = cast(list[_Relaxation], children)
        parent, refuted = without.case, list[tuple[Step, Assumption]]()
        without.case, within.case = _Case(parent, none, refuted), _Case(parent, some, refuted)
        without.fixed += (none,)
        return [without, within]

    def _split(self, relaxation: Relaxation, a: int, b: int, adjacency: bool) -> list[Relaxation]:
        """Branch on an edge or an adjacency, and justify the columns that each side fixes at 0."""
        forward, backward = relaxation.with_edge(a, b), relaxation.with_edge(b, a)
        holds = forward | backward if adjacency else forward
        none, some = _either(relaxation.columns[holds])
        self.model.offer(holds, 1, lambda: some)
        children = super()._split(relaxation, a, b, adjacency)
        within = self._as_cases(children, none, some)[1]
        if not adjacency:
            pair = self.model.cluster(words_of(np.isin(np.arange(self.program.size), (a, b))[None])[0], 1)
            others = backward | (self.program.child[relaxation.columns] == b) & ~forward
            within.fixed += (Sum(Row.none_of(relaxation.columns[others]), [(some, 2), (pair, 1)], ()),)
        return children

    def _split_rule(self, relaxation: Relaxation, rule: int) -> list[Relaxation]:
        paying, obeying = super()._split_rule(relaxation, rule)
        broken = np.array([self.model.broken_column[rule]])
        none, some = _either(broken)
        within = self._as_cases([obeying, paying], none, some)[1]
        within.fixed += (Sum(Row.none_of(broken - 1), [(some, 1)], ()),)
        return [paying, obeying]

    def _halve(self, *_: Any) -> NoReturn:
        raise SolverError("The simplex could not solve a relaxation, so there is no proof.")
