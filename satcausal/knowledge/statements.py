"""Boolean formulas over a causal graph. They combine with `&`, `|` and `~`, and print as parsable text."""

import keyword
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from satcausal.errors import InputError, require_count
from satcausal.graphs.graph import Graph
from satcausal.graphs.separation import inseparable as inducing_path

MAX_DEPTH = 100  # formulas are walked recursively, and this stays within Python's limit on recursion
TOO_DEEP = f"The formula is nested over {MAX_DEPTH} deep. Split it into several statements."


class Formula(ABC):
    """A statement that is true or false of a graph."""

    depth = 0

    @abstractmethod
    def holds(self, graph: Graph, separation: str = "sigma") -> bool: ...

    @abstractmethod
    def atoms(self) -> Iterator["Atom"]: ...

    def literals(self, positive: bool = True) -> Iterator[tuple["Atom", bool]]:
        """Each occurrence of an atom, and whether it is positive: its truth can only help the formula."""
        if isinstance(self, Atom):
            yield self, positive
        elif isinstance(self, Compound):
            for part in self.parts:
                yield from part.literals(positive == isinstance(self, And | Or))

    def __and__(self, other: "Formula") -> "Formula":
        return all_of([self, other])

    def __or__(self, other: "Formula") -> "Formula":
        return any_of([self, other])

    def __invert__(self) -> "Formula":
        return self.parts[0] if isinstance(self, Not) else Not((self,))

    def __bool__(self) -> bool:
        raise InputError("Join statement objects with &, | and ~. The words and, or, not work only in text.")

    def __repr__(self) -> str:
        return str(self)


def quoted(name: str) -> str:
    """A name as the parser reads it back."""
    plain = name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)
    return name if plain else repr(name)


@dataclass(frozen=True, repr=False)
class Atom(Formula):
    """A statement about two variables."""

    word: ClassVar[str]
    a: str
    b: str

    def __post_init__(self) -> None:
        if len(set(self.names)) < len(self.names):
            raise InputError(f"{self} names a variable twice; its variables must all differ.")

    @property
    def names(self) -> tuple[str, ...]:
        return self.a, self.b

    @property
    def all_names(self) -> tuple[str, ...]:
        """`names`, and any variables that are intervened on."""
        return self.names

    def atoms(self) -> Iterator["Atom"]:
        yield self

    def __str__(self) -> str:
        return f"{self.word}({quoted(self.a)}, {quoted(self.b)})"


class HasEdge(Atom):
    word = "edge"

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return bool(graph.directed[graph.index(self.a), graph.index(self.b)])


class Adjacent(Atom):
    word = "adjacent"

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return bool(graph.adjacency[graph.index(self.a), graph.index(self.b)])


class Confounded(Atom):
    word = "confounded"

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return bool(graph.bidirected[graph.index(self.a), graph.index(self.b)])


class Ancestor(Atom):
    word = "ancestor"

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return bool(graph.ancestry[graph.index(self.a), graph.index(self.b)])


class Inseparable(Atom):
    """Adjacent in the MAG of an acyclic graph. Summaries use it; users do not write it."""

    word = "inseparable"

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        pair = graph.index(self.a), graph.index(self.b)
        return inducing_path(graph.directed, graph.bidirected, graph.ancestry, *pair)


@dataclass(frozen=True, repr=False)
class Separated(Atom):
    word = "separated"
    given: tuple[str, ...] = ()
    intervened: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.a, self.b, *self.given

    @property
    def all_names(self) -> tuple[str, ...]:
        return self.names + self.intervened

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return graph.separated(self.a, self.b, self.given, intervened=self.intervened, separation=separation)

    def __str__(self) -> str:
        sets = {"given": self.given, "intervened": self.intervened}
        lists = "".join(f", {key}=[{', '.join(map(quoted, names))}]" for key, names in sets.items() if names)
        return f"{super().__str__()[:-1]}{lists})"


@dataclass(frozen=True, repr=False)
class Compound(Formula):
    """True when the number of true `parts` lies within `bounds`. Engines need no other connective."""

    parts: tuple[Formula, ...]

    def __post_init__(self) -> None:
        for part in self.parts:
            if not isinstance(part, Formula):
                raise InputError(f"{part!r} is not a statement. Read text with satcausal.parse first.")
        object.__setattr__(self, "depth", 1 + max((part.depth for part in self.parts), default=0))
        if self.depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)

    @property
    @abstractmethod
    def bounds(self) -> tuple[int, int]: ...

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        least, most = self.bounds
        return least <= sum(part.holds(graph, separation) for part in self.parts) <= most

    def needs(self, value: bool) -> dict[bool, int]:
        """How many parts must be true, and how many false, for the formula to have this value."""
        (least, most), count = self.bounds, len(self.parts)
        if value:
            return {True: least, False: count - most}
        # No connective limits the count from both sides, so there is only one way to be false.
        return {True: most + 1} if most < count else {False: count - least + 1}

    def atoms(self) -> Iterator[Atom]:
        for part in self.parts:
            yield from part.atoms()

    def _texts(self) -> list[str]:
        return [f"({part})" if isinstance(part, And | Or) else str(part) for part in self.parts]


class Not(Compound):
    @property
    def bounds(self) -> tuple[int, int]:
        return 0, 0

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return not self.parts[0].holds(graph, separation)

    def __str__(self) -> str:
        return f"not {self._texts()[0]}"


class And(Compound):
    @property
    def bounds(self) -> tuple[int, int]:
        return len(self.parts), len(self.parts)

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return all(part.holds(graph, separation) for part in self.parts)

    def __str__(self) -> str:
        return " and ".join(self._texts()) or "True"


class Or(Compound):
    @property
    def bounds(self) -> tuple[int, int]:
        return 1, len(self.parts)

    def holds(self, graph: Graph, separation: str = "sigma") -> bool:
        return any(part.holds(graph, separation) for part in self.parts)

    def __str__(self) -> str:
        return " or ".join(self._texts()) or "False"


@dataclass(frozen=True, repr=False)
class AtMost(Compound):
    limit: int

    @property
    def bounds(self) -> tuple[int, int]:
        return 0, self.limit

    def __str__(self) -> str:
        return f"at_most({self.limit}, [{', '.join(map(str, self.parts))}])"


TRUE = And(())


def survives_deletion(formula: Formula, value: bool = True) -> bool:
    """Whether the formula keeps this value when edges are deleted.

    Under such knowledge it is safe to prune a parent set that scores worse than one of its subsets.
    """
    if not isinstance(formula, Compound):
        return isinstance(formula, Confounded) or value == isinstance(formula, Separated)
    least, most = formula.bounds
    needed = [value] * (least > 0) + [not value] * (most < len(formula.parts))
    return all(survives_deletion(part, each) for each in needed for part in formula.parts)


def _joined(kind: type[And | Or], formulas: Iterable[Formula]) -> Formula:
    parts = tuple(part for each in formulas for part in (each.parts if isinstance(each, kind) else [each]))
    return parts[0] if len(parts) == 1 else kind(parts)


def all_of(formulas: Iterable[Formula]) -> Formula:
    return _joined(And, formulas)


def any_of(formulas: Iterable[Formula]) -> Formula:
    return _joined(Or, formulas)


def at_most(limit: int, formulas: Iterable[Formula]) -> Formula:
    """No more than `limit` of the formulas hold.

    Parameters
    ----------
    limit
        The largest number of them that may be true.
    formulas
        The statements to count.

    Returns
    -------
    Formula
        A statement, for `knowledge` or `query`. Combine statements with `&`, `|` and `~`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> one = sc.at_most(1, [sc.adjacent(name, "Inflammation") for name in ("Smoking", "Pollution")])
    >>> print(sc.learn(data).query(one).verdict)
    refuted
    """
    require_count("The limit of at_most", limit)
    return AtMost(tuple(formulas), limit)


def edge(a: str, b: str) -> Formula:
    """The statement that a is a direct cause of b.

    Parameters
    ----------
    a, b
        Names of variables.

    Returns
    -------
    Formula
        A statement, for `knowledge` or `query`. Combine statements with `&`, `|` and `~`.

    Examples
    --------
    >>> import satcausal as sc
    >>> print(sc.edge("a", "b"))
    edge(a, b)
    """
    return HasEdge(str(a), str(b))


def adjacent(a: str, b: str) -> Formula:
    """The statement that one variable is a direct cause of the other, or that they share a hidden cause.

    Parameters
    ----------
    a, b
        Names of variables.

    Returns
    -------
    Formula
        A statement, for `knowledge` or `query`. Combine statements with `&`, `|` and `~`.

    Examples
    --------
    >>> import satcausal as sc
    >>> print(sc.adjacent("a", "b"))
    adjacent(a, b)
    """
    return Adjacent(str(a), str(b))


def confounded(a: str, b: str) -> Formula:
    """The statement that a and b share a hidden cause.

    Parameters
    ----------
    a, b
        Names of variables.

    Returns
    -------
    Formula
        A statement, for `knowledge` or `query`. Combine statements with `&`, `|` and `~`.

    Examples
    --------
    >>> import satcausal as sc
    >>> print(sc.confounded("a", "b"))
    confounded(a, b)
    """
    return Confounded(str(a), str(b))


def ancestor(a: str, b: str) -> Formula:
    """The statement that a causes b, directly or through other variables.

    Parameters
    ----------
    a, b
        Names of variables.

    Returns
    -------
    Formula
        A statement, for `knowledge` or `query`. Combine statements with `&`, `|` and `~`.

    Examples
    --------
    >>> import satcausal as sc
    >>> print(sc.ancestor("a", "b"))
    ancestor(a, b)
    """
    return Ancestor(str(a), str(b))


def separated(a: str, b: str, given: Iterable[str] = (), intervened: Iterable[str] = ()) -> Formula:
    """The statement that the graph makes a and b independent given some variables (d-separation).

    Parameters
    ----------
    a, b
        Names of variables.
    given
        The variables to condition on.
    intervened
        The variables that a hard intervention sets, which removes the edges into them.

    Returns
    -------
    Formula
        A statement, for `knowledge` or `query`. Combine statements with `&`, `|` and `~`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> print(sc.learn(data).query(sc.separated("Smoking", "Pollution")).verdict)
    supported
    """
    sets = ((names,) if isinstance(names, str) else tuple(map(str, names)) for names in (given, intervened))
    return Separated(str(a), str(b), *sets)
