"""Knowledge about a whole data set, applied to the columns that were chosen from it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from satcausal.errors import InputError, require_known
from satcausal.knowledge.items import Item, Root, Tiers
from satcausal.knowledge.parser import as_formula
from satcausal.knowledge.rules import Groups
from satcausal.knowledge.statements import (
    TRUE,
    And,
    Atom,
    Compound,
    Formula,
    Not,
    Or,
    Separated,
    all_of,
    any_of,
)

FALSE = any_of([])


class Scope:
    """The variables of an analysis, and the source's columns that it leaves out.

    Tiers and bans on a column that is left out are dropped. A requirement on it is an error.
    """

    def __init__(self, variables: Sequence[str], left_out: Iterable[str] = ()) -> None:
        self.variables = variables
        self._kept = frozenset(variables)
        self.known = dict.fromkeys([*variables, *left_out])
        self.dropped: dict[str, None] = {}  # the left-out columns that the knowledge has named so far
        self.orderings: list[Groups] = []  # each set of tiers that the knowledge has given so far

    def kept(self, names: Iterable[str]) -> list[str]:
        """The names that are variables of the analysis. The others are recorded as dropped."""
        names = list(names)
        for name in names:
            require_known("variable", name, self.known)
            if name not in self._kept:
                self.dropped[name] = None
        return [name for name in names if name in self._kept]

    def require(self, names: Iterable[str], requirement: str) -> None:
        """Raise if a requirement names a column that is left out."""
        for name in names:
            if name not in self._kept:
                raise InputError(
                    f"The knowledge requires {requirement}, but {name!r} is left out of the analysis. "
                    "Include that column, or remove the requirement."
                )

    def formula(self, statement: Formula | Item) -> Formula:
        """The statement as a formula over the variables of the analysis."""
        if isinstance(statement, Tiers):
            statement = Tiers(tuple(tuple(self.kept(group)) for group in statement.groups))
            self.orderings.append(statement.groups)
        if isinstance(statement, Root) and not self.kept([statement.name]):
            return TRUE
        if isinstance(statement, Item):
            return as_formula(statement, self.variables)
        whole = True
        for atom, wanted in statement.literals():
            if not self._covers(atom):
                whole = False
                self.kept(atom.all_names)
                if wanted != isinstance(atom, Separated):  # a separation is itself a ban
                    self.require(atom.all_names, str(atom if wanted else ~atom))
        return statement if whole else self._without_bans(statement)

    def _covers(self, atom: Atom) -> bool:
        return self._kept.issuperset(atom.all_names)

    def _without_bans(self, formula: Formula) -> Formula:
        """The formula, given that every ban on a left-out column is obeyed."""
        if isinstance(formula, Atom):
            return formula if self._covers(formula) else TRUE if isinstance(formula, Separated) else FALSE
        assert isinstance(formula, Compound)
        parts = [self._without_bans(part) for part in formula.parts]
        if isinstance(formula, Not):
            return FALSE if parts[0] == TRUE else TRUE if parts[0] == FALSE else ~parts[0]
        if isinstance(formula, And):
            return FALSE if FALSE in parts else all_of(parts)
        if isinstance(formula, Or):
            return TRUE if TRUE in parts else any_of(parts)
        return replace(formula, parts=tuple(part for part in parts if part != FALSE))
