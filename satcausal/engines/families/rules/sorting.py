"""Sort knowledge and a formula into what the columns can enforce, and what is left for the tree."""

import copy
import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled.bits import has
from satcausal.compiled.reach import transitive_closure
from satcausal.encodings.integer_program import FamilyProgram, packed
from satcausal.evidence.families import Families
from satcausal.graphs.graph import Matrix
from satcausal.knowledge.statements import (
    Adjacent,
    Ancestor,
    AtMost,
    Atom,
    Compound,
    Confounded,
    Formula,
    HasEdge,
    Inseparable,
    Not,
    Separated,
)
from satcausal.problem import Problem

# A reward for an edge is priced into the families if it is at most this. It widens their slack as much.
MAX_REWARD = 10.0


class Demand(NamedTuple):
    formula: Formula
    weight: float = math.inf


def survives_deletion(formula: Formula, value: bool = True) -> bool:
    """Whether the formula keeps this value when edges are deleted. Such rules need no dominated family."""
    if not isinstance(formula, Compound):
        return isinstance(formula, Confounded) or value == isinstance(formula, Separated)
    least, most = formula.bounds
    needed = [value] * (least > 0) + [not value] * (most < len(formula.parts))
    return all(survives_deletion(part, each) for each in needed for part in formula.parts)


def _only_child(formula: Formula) -> str | None:
    """The variable whose parents alone decide the formula, if there is one."""
    children = set()
    for atom in formula.atoms():
        children.add(atom.b)
        if not isinstance(atom, HasEdge) or len(children) > 1:
            return None
    return children.pop() if children else None


def _nested_part(no_path: Matrix) -> Matrix:
    """Rows of `no_path` cut down until each holds the next. Such bans say no more than one order does."""
    nested, last = np.zeros_like(no_path), np.ones(len(no_path), dtype=bool)
    counts = no_path.sum(axis=1)
    for source in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        shared = no_path[source] & last
        if 2 * shared.sum() > counts[source]:
            nested[source] = last = shared
    return nested


class Rules:
    """Hard formulas, propagated into four matrices where they can be, and weighted ones."""

    def __init__(self, variables: tuple[str, ...], soft: Iterable[Demand]) -> None:
        self.variables = variables
        self.index = {name: position for position, name in enumerate(variables)}
        self._matrices = np.zeros((4, len(variables), len(variables)), dtype=bool)
        self._soft = list(soft)
        self._open: list[tuple[Formula, bool]] = []
        self._atoms: dict[Atom, bool] = {}
        self.contradictory = False
        self._close()

    @classmethod
    def of(cls, problem: Problem) -> Self:
        soft = [Demand(rule.formula, rule.weight) for rule in problem.knowledge.soft]
        return cls(problem.variables, soft).extended(problem.knowledge.hard)

    def extended(self, formula: Formula) -> Self:
        rules = copy.copy(self)
        rules.__dict__.pop("sorted", None)
        rules._matrices, rules._atoms = self._matrices.copy(), dict(self._atoms)
        rules._open = [*self._open, (formula, True)]
        while True:
            known, pending, rules._open = (rules._matrices.sum(), len(rules._atoms)), rules._open, []
            for each, value in pending:
                rules._assume(each, value)
            if known == (rules._matrices.sum(), len(rules._atoms)) or rules.contradictory:
                return rules
            rules._close()

    def _close(self) -> None:
        required, forbidden, path, no_path = self._matrices
        self._certain = transitive_closure(required | path)
        self.required, self.forbidden = required, forbidden | no_path | self._certain.T
        self._reachable = transitive_closure(~self.forbidden) if self.forbidden.any() else ~self.forbidden
        self._possible = self._reachable & ~no_path & ~self._certain.T
        self.contradictory |= bool((self._certain & ~self._possible).any() or (required & forbidden).any())

    def _truth(self, formula: Formula) -> bool | None:
        """The formula's value in every graph that obeys what is known so far, if that is plain."""
        if isinstance(formula, Compound):
            values = [self._truth(part) for part in formula.parts]
            (least, most), true = formula.bounds, values.count(True)
            at_most = true + values.count(None)
            return False if true > most or at_most < least else (least <= true and at_most <= most) or None
        assert isinstance(formula, Atom)
        a, b = self.index[formula.a], self.index[formula.b]
        if isinstance(formula, HasEdge):
            return True if self.required[a, b] else False if self.forbidden[a, b] else None
        if isinstance(formula, Ancestor):
            return True if self._certain[a, b] else None if self._possible[a, b] else False
        if isinstance(formula, Confounded):
            return False
        joined = self.required[a, b] or self.required[b, a]
        if isinstance(formula, Separated):
            return False if joined and not formula.intervened else self._atoms.get(formula)
        return True if joined else False if self.forbidden[a, b] and self.forbidden[b, a] else None

    def _assume(self, formula: Formula, value: bool) -> None:
        if isinstance(formula, Not):
            return self._assume(formula.parts[0], not value)
        if isinstance(formula, Compound):
            self._assume_count(formula, value)
        elif (truth := self._truth(formula)) is not None:
            self.contradictory |= truth != value
        elif isinstance(formula, Atom):
            self._assume_atom(formula, value)
        return None

    def _assume_count(self, formula: Compound, value: bool) -> None:
        values = [self._truth(part) for part in formula.parts]
        (least, most), true, undecided = formula.bounds, values.count(True), values.count(None)
        counts = [count for count in range(undecided + 1) if (least <= true + count <= most) == value]
        self.contradictory |= not counts
        if counts in ([0], [undecided]):
            for part, known in zip(formula.parts, values, strict=True):
                if known is None:
                    self._assume(part, counts != [0])
        elif len(counts) <= undecided:
            self._open.append((formula, value))

    def _assume_atom(self, atom: Atom, value: bool) -> None:
        a, b = self.index[atom.a], self.index[atom.b]
        required, forbidden, path, no_path = self._matrices
        if isinstance(atom, HasEdge):
            (required if value else forbidden)[a, b] = True
        elif isinstance(atom, Ancestor):
            (path if value else no_path)[a, b] = True
        elif isinstance(atom, Separated):
            self.contradictory |= self._atoms.setdefault(atom, value) != value
            if value and not atom.intervened:
                forbidden[a, b] = forbidden[b, a] = True
        elif not value:
            forbidden[a, b] = forbidden[b, a] = True
        elif self.forbidden[a, b] or self.forbidden[b, a]:
            required[(b, a) if self.forbidden[a, b] else (a, b)] = True
        else:
            self._open.append((atom, True))

    @cached_property
    def sorted(self) -> "SortedRules":
        _, _, path, no_path = self._matrices
        nested, names = _nested_part(no_path), self.variables
        sorted_rules = SortedRules(self, (nested & self._reachable).T | path)
        for formula, value in [*self._open, *self._atoms.items()]:
            sorted_rules.add(Demand(formula if value else ~formula))
        for a, b in np.argwhere(path).tolist():
            sorted_rules.left.append(Demand(Ancestor(names[a], names[b])))
        for a, b in np.argwhere(no_path & self._reachable).tolist() if no_path.any() else ():
            ban = Demand(~Ancestor(names[a], names[b]))
            (sorted_rules.ordering if nested[a, b] else sorted_rules.left).append(ban)
        for demand in self._soft:
            truth = self._truth(demand.formula)
            if truth is None:
                sorted_rules.add(demand)
            elif not truth:
                sorted_rules.constant += demand.weight
        return sorted_rules


class SortedRules:
    """The rules by how they are enforced."""

    def __init__(self, rules: Rules, before: Matrix) -> None:
        self.index, self.required, self.forbidden = rules.index, rules.required, rules.forbidden
        self.before = before  # `[a, b]`: a comes before b in some order of the graph
        self.ordering: list[Demand] = []  # enforced by `before`
        self.local: list[tuple[int, Demand]] = []  # priced into one variable's families
        self.left: list[Demand] = []  # for the tree
        self.constant = 0.0
        self._rewards = np.zeros(len(before))

    @property
    def slack(self) -> float:
        """The most by which local rules can favour a family over one of its subsets."""
        return float(self._rewards.max(initial=0))

    @cached_property
    def _possible(self) -> Matrix:
        return ~(self.forbidden | np.eye(len(self.forbidden), dtype=bool))

    @property
    def parent_limits(self) -> NDArray[np.int64]:
        """Per variable, the most parents that the forbidden edges and the hard local rules leave it."""
        possible, counts = self._possible, self._possible.sum(axis=0)
        limits = counts.copy()
        for child, (formula, weight) in self.local:
            if weight == math.inf and isinstance(formula, AtMost):
                counted = {self.index[part.a] for part in formula.parts if isinstance(part, HasEdge)}
                free = counts[child] - possible[list(counted), child].sum()
                limits[child] = min(limits[child], formula.limit + free)
        return limits

    @property
    def most_parents(self) -> int | None:
        """A limit that the hard local rules set on the parents of every variable."""
        most = int(self.parent_limits.max(initial=0))
        return most if self.local and most < self._possible.sum(axis=0).max() else None

    @property
    def edge_costs(self) -> Floats | None:
        """What each edge costs through weighted rules on that edge alone; None if there are none."""
        costs = None
        for child, (formula, weight) in self.local:
            atom = formula.parts[0] if isinstance(formula, Not) else formula
            if isinstance(atom, HasEdge) and weight < math.inf:
                costs = np.zeros(self.required.shape) if costs is None else costs
                costs[self.index[atom.a], child] += -weight if atom is formula else weight
        return costs

    @property
    def key(self) -> tuple:
        """Equal for rules that give the same program."""
        return self.required.tobytes(), self.forbidden.tobytes(), self.before.tobytes(), tuple(self.local)

    def add(self, demand: Demand) -> None:
        formula, weight = demand
        atom = formula.parts[0] if isinstance(formula, Not) else formula
        if isinstance(atom, Adjacent | Inseparable) and (weight <= MAX_REWARD or atom is not formula):
            for edge in (HasEdge(atom.a, atom.b), HasEdge(atom.b, atom.a)):  # a DAG has one at most
                self.add(Demand(edge if atom is formula else ~edge, weight))
            self.constant -= weight if atom is formula else 0
            return
        child = _only_child(formula)
        reward = 0 if child is None or survives_deletion(formula) else weight
        if child is None or reward > MAX_REWARD:
            self.left.append(demand)
        else:
            self.local.append((self.index[child], demand))
            self._rewards[self.index[child]] += reward

    def _holds(self, formula: Formula, parents: NDArray[np.int64]) -> NDArray[np.bool_]:
        if isinstance(formula, Atom):
            return np.asarray(has(parents, self.index[formula.a]))
        assert isinstance(formula, Compound)
        true = sum((self._holds(part, parents) for part in formula.parts), np.zeros(parents.shape[1], int))
        return (formula.bounds[0] <= true) & (true <= formula.bounds[1])

    def program(self, families: Families) -> FamilyProgram:
        """The program with the order and the local rules built in. Its costs leave out `constant`."""
        program = FamilyProgram.of(families)
        if not self.local and not self.before.any():
            return program
        cost = program.cost.copy()
        for child, (formula, weight) in self.local:
            own = slice(*program.first[child : child + 2])
            cost[own][~self._holds(formula, program.parents[:, own])] += weight
        needs = program.parents | packed(self.before)[:, program.child]
        order = np.lexsort((cost, program.child))
        return FamilyProgram(program.first, cost, program.parents, needs).restricted(
            order[cost[order] < math.inf]
        )
