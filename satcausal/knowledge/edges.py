"""Hard knowledge as matrices of required and forbidden edges and paths. Every method takes them from here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from satcausal.compiled.reach import transitive_closure
from satcausal.graphs.graph import Matrix
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import Adjacent, Ancestor, Atom, Compound, Confounded, Formula, HasEdge

MATRIX_OF: dict[tuple[type[Formula], bool], str] = {
    (HasEdge, True): "required",
    (HasEdge, False): "forbidden",
    (Adjacent, True): "required_adjacent",
    (Adjacent, False): "forbidden_adjacent",
    (Ancestor, True): "required_paths",
    (Ancestor, False): "forbidden_paths",
    (Confounded, False): "forbidden_confounded",
}


def conjuncts(formula: Formula, truth: bool = True) -> Iterator[tuple[Formula, bool]]:
    """Split a formula into the smallest parts whose values are all forced if it has the value `truth`."""
    none = every = False
    if isinstance(formula, Compound):
        (least, most), size = formula.bounds, len(formula.parts)
        if truth:
            none, every = least == most == 0, least == size
        else:
            none, every = least == 1 and most >= size, least == 0 and most == size - 1
        for part in formula.parts if none or every else ():
            yield from conjuncts(part, every)
    if not (none or every):
        yield formula, truth


def forced_literals(formula: Formula) -> Iterator[tuple[Atom, bool]]:
    """The atoms whose values follow directly from the formula."""
    return ((part, truth) for part, truth in conjuncts(formula) if isinstance(part, Atom))


def is_forced(formula: Formula, truth: bool, forces_atom: Callable[[Atom, bool], bool]) -> bool:
    """Whether what is known of single atoms gives the formula this truth value."""
    if isinstance(formula, Atom):
        return forces_atom(formula, truth)
    assert isinstance(formula, Compound)
    (least, most), size = formula.bounds, len(formula.parts)

    def count(value: bool) -> int:
        return sum(is_forced(part, value, forces_atom) for part in formula.parts)

    if truth:
        return (least == 0 or count(True) >= least) and (most >= size or size - count(False) <= most)
    return (most < size and count(True) > most) or (least > 0 and size - count(False) < least)


@dataclass(frozen=True, eq=False)
class EdgeConstraints:
    """The hard knowledge as matrices whose rows are sources.

    Contradictory knowledge may both require and forbid an entry.
    """

    knowledge: Knowledge
    position: dict[str, int]
    required: Matrix
    forbidden: Matrix
    required_adjacent: Matrix
    forbidden_adjacent: Matrix
    required_paths: Matrix
    forbidden_paths: Matrix
    forbidden_confounded: Matrix

    @classmethod
    def none(cls, knowledge: Knowledge, variables: Sequence[str]) -> Self:
        """Constraints whose matrices are all empty."""
        matrices = np.zeros((len(MATRIX_OF), len(variables), len(variables)), bool)
        return cls(knowledge, {name: at for at, name in enumerate(variables)}, *matrices)

    def adding(self, **more: Matrix) -> Self:
        """A copy with these entries added, and with their direct consequences in the other matrices."""
        new = replace(self, **{name: getattr(self, name) | more[name] for name in more})
        joined = new.required_adjacent | new.required
        apart = new.forbidden_adjacent | new.forbidden_adjacent.T
        return replace(
            new,
            forbidden=new.forbidden | new.forbidden_paths | apart,
            required_adjacent=joined | joined.T,
            forbidden_adjacent=apart,
            forbidden_confounded=new.forbidden_confounded | new.forbidden_confounded.T | apart,
        )

    def assuming(self, literals: Iterable[tuple[Atom, bool]]) -> Self:
        """A copy with these atoms' truth values added. Values that no matrix can hold are ignored."""
        more = {name: np.zeros_like(self.required) for name in MATRIX_OF.values()}
        for atom, truth in literals:
            if name := MATRIX_OF.get((type(atom), truth)):
                more[name][self.position[atom.a], self.position[atom.b]] = True
        return self.adding(**more)

    def within(self, may_cause: Matrix, must_cause: Matrix, may_confound: Matrix) -> Self:
        """A copy restricted to the edges that a problem's evidence and model allow or require."""
        return self.adding(required=must_cause, forbidden=~may_cause, forbidden_confounded=~may_confound)

    def acyclic(self) -> Self:
        """A copy that forbids the reverse of every required path."""
        return self.adding(forbidden_paths=self.certain_paths.T)

    @property
    def required_either_way(self) -> Matrix:
        """The required adjacencies that no required edge directs."""
        return self.required_adjacent & ~self.required & ~self.required.T

    @cached_property
    def certain_paths(self) -> Matrix:
        """The directed paths that every feasible graph has."""
        return transitive_closure(self.required | self.required_paths)

    @cached_property
    def open_paths(self) -> Matrix:
        """The directed paths that can be formed from edges that are not forbidden."""
        return transitive_closure(~self.forbidden) if self.forbidden.any() else ~self.forbidden

    @cached_property
    def possible_paths(self) -> Matrix:
        """The directed paths that can be formed and are not themselves forbidden."""
        return self.open_paths & ~self.forbidden_paths

    def forces(self, atom: Atom, truth: bool) -> bool:
        """Whether the matrices give the atom this truth value."""
        pair = self.position[atom.a], self.position[atom.b]
        if isinstance(atom, Ancestor):
            return bool(self.certain_paths[pair] if truth else not self.possible_paths[pair])
        name = MATRIX_OF.get((type(atom), truth))
        return name is not None and bool(getattr(self, name)[pair])

    @cached_property
    def unexpressed(self) -> tuple[Rule, ...]:
        """The rules that a graph may still break if it obeys the four matrices of edges and adjacencies."""
        none = np.zeros_like(self.required)
        edges = replace(
            self, required_paths=none, forbidden_paths=none, forbidden_confounded=self.forbidden_adjacent
        )
        rules = (rule for rule in self.knowledge.rules if rule.weight > 0)
        return tuple(rule for rule in rules if not is_forced(rule.formula, True, edges.forces))


def edge_constraints(
    knowledge: Knowledge, variables: Sequence[str], uncaused: Sequence[int] = ()
) -> EdgeConstraints:
    """What hard knowledge requires or forbids outright. No edge may enter the positions `uncaused`."""
    into = np.zeros((len(variables), len(variables)), bool)
    into[:, list(uncaused)] = True
    stated = EdgeConstraints.none(knowledge, variables).assuming(forced_literals(knowledge.hard))
    return stated.adding(forbidden=into, forbidden_adjacent=into & into.T)
