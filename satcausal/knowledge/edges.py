"""What knowledge says about single edges, for methods that cannot take a whole formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from satcausal.compiled.reach import transitive_closure
from satcausal.graphs.graph import Matrix
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import Adjacent, Ancestor, Atom, Compound, Confounded, Formula, HasEdge


@dataclass(frozen=True, eq=False)
class EdgeConstraints:
    """Rows are sources. Contradictory knowledge may both require and forbid an entry.

    A graph that obeys the four matrices obeys every rule but those in `unexpressed`.
    """

    required: Matrix
    forbidden: Matrix
    required_adjacent: Matrix
    forbidden_adjacent: Matrix
    unexpressed: tuple[Rule, ...]

    @property
    def required_either_way(self) -> Matrix:
        """The required adjacencies that no required edge directs."""
        return self.required_adjacent & ~self.required & ~self.required.T


def forced_literals(formula: Formula, truth: bool = True) -> Iterator[tuple[Atom, bool]]:
    """The atoms whose values follow directly when the formula has this truth value."""
    if isinstance(formula, Atom):
        yield formula, truth
    elif isinstance(formula, Compound):
        (least, most), size = formula.bounds, len(formula.parts)
        if truth:
            none, every = most == 0, least == size
        else:
            none, every = least == 1 and most >= size, least == 0 and most == size - 1
        if none or every:
            for part in formula.parts:
                yield from forced_literals(part, every)


class _Matrices:
    def __init__(self, hard: Formula, variables: Sequence[str], uncaused: Sequence[int]) -> None:
        self.position = {name: position for position, name in enumerate(variables)}
        self.required, self.forbidden, joined, apart = np.zeros((4, len(variables), len(variables)), bool)
        matrix_of: dict[tuple[type[Atom], bool], Matrix] = {
            (HasEdge, True): self.required,
            (HasEdge, False): self.forbidden,
            (Ancestor, False): self.forbidden,
            (Adjacent, True): joined,
            (Adjacent, False): apart,
        }
        for atom, truth in forced_literals(hard):
            if (type(atom), truth) in matrix_of:
                matrix_of[type(atom), truth][self.position[atom.a], self.position[atom.b]] = True
        self.forbidden[:, uncaused] = True
        apart[np.ix_(uncaused, uncaused)] = True
        joined |= self.required
        self.joined, self.apart = joined | joined.T, apart | apart.T
        self.forbidden |= self.apart

    @cached_property
    def certain_paths(self) -> Matrix:
        return transitive_closure(self.required)

    @cached_property
    def possible_paths(self) -> Matrix:
        return transitive_closure(~self.forbidden)

    def forces(self, formula: Formula, truth: bool) -> bool:
        """Whether the matrices alone give the formula this truth value."""
        if isinstance(formula, Atom):
            return self._forces_atom(formula, truth)
        assert isinstance(formula, Compound)
        least, most = formula.bounds
        size = len(formula.parts)

        def count(value: bool) -> int:
            return sum(self.forces(part, value) for part in formula.parts)

        if truth:
            return (least == 0 or count(True) >= least) and (most >= size or size - count(False) <= most)
        return (most < size and count(True) > most) or (least > 0 and size - count(False) < least)

    def _forces_atom(self, atom: Atom, truth: bool) -> bool:
        pair = self.position[atom.a], self.position[atom.b]
        if isinstance(atom, HasEdge):
            return bool((self.required if truth else self.forbidden)[pair])
        if isinstance(atom, Adjacent):
            return bool((self.joined if truth else self.apart)[pair])
        if isinstance(atom, Ancestor):
            return bool(self.certain_paths[pair] if truth else not self.possible_paths[pair])
        return isinstance(atom, Confounded) and not truth and bool(self.apart[pair])


def edge_constraints(
    knowledge: Knowledge, variables: Sequence[str], uncaused: Sequence[int] = ()
) -> EdgeConstraints:
    """The edges and adjacencies that hard knowledge requires or forbids outright, and the rules left over.

    No edge may enter the variables at the positions `uncaused`.
    """
    matrices = _Matrices(knowledge.hard, variables, list(uncaused))
    left = [rule for rule in knowledge.rules if rule.weight > 0 and not matrices.forces(rule.formula, True)]
    return EdgeConstraints(
        matrices.required, matrices.forbidden, matrices.joined, matrices.apart, tuple(left)
    )
