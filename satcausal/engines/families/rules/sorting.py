"""Sort knowledge and a formula into rules that the families can enforce, and rules left to the search."""

import copy
import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.compiled.bits import has
from satcausal.encodings.integer_program import FamilyProgram, packed
from satcausal.evidence.families import Families
from satcausal.graphs.graph import Matrix
from satcausal.knowledge.edges import EdgeConstraints, is_forced
from satcausal.knowledge.rules import Knowledge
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
    survives_deletion,
)
from satcausal.problem import Problem

# A reward for an edge is built into the families' costs if it is at most this many nats. The list of families
# needs as much more slack, so a larger reward would make it too long.
MAX_REWARD = 10.0


class Demand(NamedTuple):
    """A formula, and the cost of violating it."""

    formula: Formula
    weight: float = math.inf


def _only_child(formula: Formula) -> str | None:
    """The variable whose parents alone decide the formula, if there is one."""
    children = set()
    for atom in formula.atoms():
        children.add(atom.b)
        if not isinstance(atom, HasEdge) or len(children) > 1:
            return None
    return children.pop() if children else None


def _nested_part(no_path: Matrix) -> Matrix:
    """A large part of `no_path` whose rows are nested sets. Such bans can be enforced as a partial order.

    A row is used if more than half of it can be kept.
    """
    nested, last = np.zeros_like(no_path), np.ones(len(no_path), dtype=bool)
    counts = no_path.sum(axis=1)
    for source in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        shared = no_path[source] & last
        if 2 * shared.sum() > counts[source]:
            nested[source] = last = shared
    return nested


class Rules:
    """Hard formulas about a DAG, propagated into matrices where they can be, and weighted ones."""

    def __init__(self, variables: tuple[str, ...], knowledge: Knowledge) -> None:
        self.variables = variables
        self._stated = self._implied = EdgeConstraints.none(knowledge, variables)
        self._open: list[tuple[Formula, bool]] = []  # the formulas that the matrices cannot hold
        self._separations: dict[Atom, bool] = {}
        self._found: list[tuple[Atom, bool]] = []  # in this round of propagation
        self.contradictory = False

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem.variables, problem.knowledge).extended(problem.knowledge.hard)

    @property
    def required(self) -> Matrix:
        return self._implied.required

    @property
    def forbidden(self) -> Matrix:
        return self._implied.forbidden

    def extended(self, formula: Formula) -> Self:
        """A copy with one more hard formula, propagated until nothing more follows."""
        rules = copy.copy(self)
        rules.__dict__.pop("sorted", None)
        rules._open, rules._separations = [*self._open, (formula, True)], dict(self._separations)
        while True:
            pending, rules._open, rules._found = rules._open, [], []
            for each, value in pending:
                rules._assume(each, value)
            if not rules._found or rules.contradictory:
                return rules
            rules._stated = rules._stated.assuming(rules._found)
            rules._implied = implied = rules._stated.acyclic()
            rules.contradictory = bool(
                (rules._stated.certain_paths & ~implied.possible_paths).any()
                or (implied.required & implied.forbidden).any()
            )

    def _forces(self, atom: Atom, value: bool) -> bool:
        """Whether what is known so far gives the atom this value."""
        if isinstance(atom, HasEdge | Ancestor):
            return self._implied.forces(atom, value)
        if isinstance(atom, Confounded):
            return not value
        a, b = self._implied.position[atom.a], self._implied.position[atom.b]
        joined = bool(self._implied.required_adjacent[a, b])
        if isinstance(atom, Separated):
            return not value if joined and not atom.intervened else self._separations.get(atom) == value
        return joined if value else bool(self.forbidden[a, b] and self.forbidden[b, a])

    def _truth(self, formula: Formula) -> bool | None:
        """The formula's value in every graph that obeys what is known so far; None if it is not settled."""
        if is_forced(formula, True, self._forces):
            return True
        return False if is_forced(formula, False, self._forces) else None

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
        """Assume a compound's undecided parts if they must all take one value, or else keep it open."""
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
        """In a DAG, only an edge makes two variables adjacent or inseparable."""
        if isinstance(atom, HasEdge | Ancestor):
            self._found.append((atom, value))
        elif isinstance(atom, Separated):
            self._separations[atom] = value
            self._found.append((atom, value))
            if value and not atom.intervened:
                self._found.append((Adjacent(atom.a, atom.b), False))
        elif not value:
            self._found.append((Adjacent(atom.a, atom.b), False))
        elif self._forces(HasEdge(atom.a, atom.b), False):
            self._found.append((HasEdge(atom.b, atom.a), True))
        elif self._forces(HasEdge(atom.b, atom.a), False):
            self._found.append((HasEdge(atom.a, atom.b), True))
        else:
            self._open.append((atom, True))

    @cached_property
    def sorted(self) -> "SortedRules":
        """The hard and soft rules, grouped by how they are enforced."""
        path, no_path = self._stated.required_paths, self._stated.forbidden_paths
        nested, names, reachable = _nested_part(no_path), self.variables, self._implied.open_paths
        sorted_rules = SortedRules(self._implied, (nested & reachable).T | path)
        for formula, value in [*self._open, *self._separations.items()]:
            sorted_rules.add(Demand(formula if value else ~formula))
        for a, b in np.argwhere(path).tolist():
            sorted_rules.left.append(Demand(Ancestor(names[a], names[b])))
        for a, b in np.argwhere(no_path & reachable).tolist() if no_path.any() else ():
            ban = Demand(~Ancestor(names[a], names[b]))
            (sorted_rules.ordering if nested[a, b] else sorted_rules.left).append(ban)
        for formula, weight, _ in self._stated.knowledge.soft:
            truth = self._truth(formula)
            if truth is None:
                sorted_rules.add(Demand(formula, weight))
            elif not truth:
                sorted_rules.constant += weight
        return sorted_rules


class SortedRules:
    """The rules, grouped by how they are enforced."""

    def __init__(self, known: EdgeConstraints, before: Matrix) -> None:
        self.index, self.required, self.forbidden = known.position, known.required, known.forbidden
        self.before = before  # `[a, b]`: a comes before b in some order of the graph
        self.ordering: list[Demand] = []  # enforced by `before`
        self.local: list[tuple[int, Demand]] = []  # built into the costs of one variable's families
        self.left: list[Demand] = []  # left to the search, as lazy constraints
        self.constant = 0.0  # a cost that every graph pays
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
        """Each edge's cost from weighted rules on that edge alone; None if there are none."""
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
        """File a rule as `local` if one variable's parents decide it, and otherwise as `left`."""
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
        """Per parent set, whether a local formula holds."""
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
