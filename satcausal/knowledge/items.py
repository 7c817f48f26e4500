"""Knowledge that speaks of all variables at once, and so becomes a formula only when they are known."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import NamedTuple

from satcausal.errors import InputError, require_count, require_known
from satcausal.knowledge.statements import (
    TRUE,
    Formula,
    adjacent,
    all_of,
    ancestor,
    at_most,
    confounded,
    edge,
    quoted,
)

# Below this many variables, the search over facts prunes far better on ancestry than on edges.
FEW_VARIABLES = 64


class Item(ABC):
    """Knowledge such as tiers or a limit on parents. `expand` gives its formula over the variables."""

    @abstractmethod
    def expand(self, variables: Sequence[str]) -> Formula: ...

    def __repr__(self) -> str:
        return str(self)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


@dataclass(frozen=True, repr=False)
class Tiers(Item):
    """Groups of variables in time order. No variable causes one in an earlier group."""

    groups: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        for name, count in Counter(name for group in self.groups for name in group).most_common(1):
            if count > 1:
                raise InputError(f"{self} lists {name!r} more than once. Give each variable one place.")

    def expand(self, variables: Sequence[str]) -> Formula:
        known = dict.fromkeys(variables)
        for group in self.groups:
            for name in group:
                require_known("variable", name, known)
        # When every variable has a tier, banning backward edges also bans backward paths.
        by_edges = sum(map(len, self.groups)) == len(variables) >= FEW_VARIABLES
        leads_to = edge if by_edges else ancestor
        pairs = combinations(filter(None, self.groups), 2)
        return all_of(~leads_to(b, a) for earlier, later in pairs for a in earlier for b in later)

    def __str__(self) -> str:
        return f"tiers({', '.join(f'[{_listed(group)}]' for group in self.groups)})"


class Order(Tiers):
    def __str__(self) -> str:
        return f"order({_listed(name for (name,) in self.groups)})"


@dataclass(frozen=True, repr=False)
class Root(Item):
    name: str

    def expand(self, variables: Sequence[str]) -> Formula:
        return tiers([self.name], [name for name in variables if name != self.name]).expand(variables)

    def __str__(self) -> str:
        return f"root({quoted(self.name)})"


class Randomised(Root):
    def expand(self, variables: Sequence[str]) -> Formula:
        unconfounded = (~confounded(self.name, name) for name in variables if name != self.name)
        return all_of([super().expand(variables), *unconfounded])

    def __str__(self) -> str:
        return f"randomised({quoted(self.name)})"


@dataclass(frozen=True, repr=False)
class Limit(Item):
    """A limit on the parents or neighbours of each variable, or on all edges, as `word` says."""

    word: str
    limit: int

    def __post_init__(self) -> None:
        require_count(f"The limit of {self.word}", self.limit)

    def _counted(self, variables: Sequence[str]) -> list[list[Formula]]:
        """The groups of statements of which at most `limit` may hold."""
        if self.word == "max_parents":
            return [[edge(a, b) for a in variables if a != b] for b in variables]
        pairs = {pair: adjacent(*pair) for pair in combinations(variables, 2)}
        if self.word == "max_edges":
            return [list(pairs.values())]
        return [
            [pairs[(a, b) if (a, b) in pairs else (b, a)] for a in variables if a != b] for b in variables
        ]

    def expand(self, variables: Sequence[str]) -> Formula:
        groups = self._counted(variables)
        if all(len(group) <= self.limit for group in groups):
            return TRUE
        return all_of(at_most(self.limit, group) for group in groups)

    def __str__(self) -> str:
        return f"{self.word}({self.limit})"


class Weighted(NamedTuple):
    item: Formula | Item | str
    weight: float

    def __repr__(self) -> str:
        return f"weighted({self.item}, {self.weight})"


def weighted(item: Formula | Item | str, weight: float) -> Weighted:
    """Soft knowledge: a graph that breaks `item` pays `weight`, in the units of the objective.

    Parameters
    ----------
    item
        A statement, or an item such as `tiers`, as an object or as text.
    weight
        The cost of breaking it, at least 0. For data, this is in nats, the unit of a natural log-likelihood.

    Returns
    -------
    Weighted
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> hunch = sc.weighted("not edge(Smoking, Inflammation)", 2)
    >>> sc.learn(data, knowledge=hunch).graph.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= weight <= math.inf:
        raise InputError(
            f"The weight of {item} must be a number of at least 0, not {weight!r}. "
            "To count against a statement, weight its negation."
        )
    return Weighted(item, float(weight))


def tiers(*groups: Iterable[str]) -> Item:
    """No variable causes one in an earlier group, directly or through others.

    Parameters
    ----------
    *groups
        Lists of variables, earliest first. Variables that are not listed are unconstrained.

    Returns
    -------
    Item
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> known = sc.tiers(["Inflammation"], ["Smoking", "Pollution"])
    >>> sc.learn(data, knowledge=known).graph.parents("Inflammation")
    ()
    """
    named = (
        group if isinstance(group, Iterable) and not isinstance(group, str) else [group] for group in groups
    )
    made = Tiers(tuple(tuple(map(str, group)) for group in named))
    if len(groups) < 2:
        raise InputError(f"{made} has fewer than two tiers. Give each its own list: tiers([a, b], [c]).")
    return made


def order(*names: str) -> Item:
    """No variable causes an earlier one, directly or through others.

    Parameters
    ----------
    *names
        Variables, earliest first. Variables that are not listed are unconstrained.

    Returns
    -------
    Item
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> known = sc.order("Inflammation", "Smoking")
    >>> "Smoking" in sc.learn(data, knowledge=known).graph.parents("Inflammation")
    False
    """
    if len(names) == 1 and isinstance(names[0], Iterable) and not isinstance(names[0], str):
        names = tuple(names[0])
    if len(names) < 2:
        raise InputError("An order needs at least two variables, as in order(a, b, c).")
    return Order(tuple((str(name),) for name in names))


def root(name: str) -> Item:
    """No measured variable causes this one.

    Parameters
    ----------
    name
        The variable.

    Returns
    -------
    Item
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> sc.learn(data, knowledge=sc.root("Inflammation")).graph.parents("Inflammation")
    ()
    """
    return Root(str(name))


def randomised(name: str) -> Item:
    """Nothing causes this variable, measured or hidden: it was assigned at random, as in a trial.

    Parameters
    ----------
    name
        The variable.

    Returns
    -------
    Item
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Inflammation"]]
    >>> print(sc.discover(data, knowledge=sc.randomised("Smoking")).summary)
    Smoking --> Inflammation
    """
    return Randomised(str(name))


def max_parents(limit: int) -> Item:
    """No variable has more than `limit` direct causes.

    Parameters
    ----------
    limit
        The largest number of parents that a variable may have.

    Returns
    -------
    Item
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> len(sc.learn(data, knowledge=sc.max_parents(0)).graph.edges)
    0
    """
    return Limit("max_parents", limit)


def max_degree(limit: int) -> Item:
    """No variable is adjacent to more than `limit` others.

    Parameters
    ----------
    limit
        The largest number of neighbours that a variable may have.

    Returns
    -------
    Item
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> len(sc.learn(data, knowledge=sc.max_degree(1)).graph.edges)
    1
    """
    return Limit("max_degree", limit)


def max_edges(limit: int) -> Item:
    """No more than `limit` pairs of variables are adjacent.

    Parameters
    ----------
    limit
        The largest number of adjacent pairs.

    Returns
    -------
    Item
        An item of `knowledge`.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> len(sc.learn(data, knowledge=sc.max_edges(1)).graph.edges)
    1
    """
    return Limit("max_edges", limit)
