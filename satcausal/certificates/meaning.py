"""What a certificate's columns and rows say about DAGs. Like `checker`, it uses no code of the engines."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import permutations
from typing import Any

Edges = Collection[tuple[int, int]]
Inequality = tuple[dict[int, int], int]  # coefficients by column, and the least that their sum may be


class Invalid(Exception):
    """Says what is wrong with the part of the certificate that is being read."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Invalid(fault)


def _numbers(text: str, separator: str = ",") -> list[int]:
    return [int(each) for each in text.split(separator) if each]


def _descendants(edges: Edges, start: int) -> set[int]:
    found, latest = set[int](), {start}
    while latest := {b for a, b in edges if a in latest} - found:
        found |= latest
    return found


def _connected(edges: Edges, start: int, end: int, given: set[int]) -> bool:
    """d-connection: whether a walk joins the ends whose colliders, and no other nodes, are `given`."""
    seen, latest = set[tuple[int, bool]](), {(start, False)}  # a variable, and whether an arrow points at it
    while latest:
        seen |= latest
        down = {node for node, _ in latest if node not in given}
        up = {node for node, by_head in latest if by_head == (node in given)}
        latest = (
            {(b, True) for a, b in edges if a in down} | {(a, False) for a, b in edges if b in up}
        ) - seen
    return any(node == end for node, _ in seen)


class Meaning:
    """The meaning of the columns, read from their names.

    A DAG sets to 1 the column of each of its families, and `kept` or `broken` for each soft rule. `groups`
    lists the sets of columns of which exactly one is 1.
    """

    def __init__(self, variables: list[str], rules: list[Any], columns: list[str]) -> None:
        self.variables, self.rules = variables, dict(enumerate(rules))
        self.families: dict[int, tuple[int, frozenset[int]]] = {}
        self.soft: dict[int, dict[str, int]] = {}
        self.groups: dict[int, list[int]] = {child: [] for child in range(len(variables))}
        for column, name in enumerate(columns):
            if "<-" in name:
                child, parents = name.split("<-")
                self.families[column] = int(child), frozenset(_numbers(parents))
                self.groups[int(child)].append(column)
            else:
                state, rule = name.split(":")
                self.soft.setdefault(int(rule), {})[state] = column
        known = all(parents <= self.groups.keys() for _, parents in self.families.values())
        require(known, "a parent is not a variable")
        require(len(set(self.families.values())) == len(self.families), "a family is listed twice")
        require(len(self.families) + 2 * len(self.soft) == len(columns), "a soft rule needs two columns")
        require(self.soft.keys() <= self.rules.keys(), "a column belongs to no rule")
        for group, pair in enumerate(self.soft.values(), len(variables)):
            self.groups[group] = [pair["kept"], pair["broken"]]

    def _truth(self, formula: Any, present: Edges, possible: Edges, joined: Edges = ()) -> bool | None:
        """The formula's value in all DAGs between `present` and `possible`, or None if that is not settled.

        The pairs in `joined` are adjacent, in either direction.
        """
        word, *terms = formula
        if word == "between":
            least, most, parts = terms
            values = [self._truth(part, present, possible, joined) for part in parts]
            fewest, at_most = values.count(True), len(values) - values.count(False)
            if least <= fewest and at_most <= most:
                return True
            return False if at_most < least or fewest > most else None
        a, b = map(self.variables.index, terms[:2])

        def holds(edges: Edges) -> bool:
            if word == "separated":
                given, intervened = (set(map(self.variables.index, names)) for names in terms[2:])
                return not _connected([edge for edge in edges if edge[1] not in intervened], a, b, given)
            if word == "ancestor":
                return b in _descendants(edges, a)
            adjacent = any(pair in edges or pair in joined for pair in ((a, b), (b, a)))
            return {"edge": (a, b) in edges, "adjacent": adjacent, "confounded": False}[word]

        # Each statement is monotone in the edges, so the two extremes settle it.
        return holds(present) if holds(present) == holds(possible) else None

    def edges_of(self, chosen: Collection[int]) -> Edges:
        """The DAG of a solution, which must obey the hard rules and pay for the soft ones that it breaks."""
        require(all(sum(c in chosen for c in own) == 1 for own in self.groups.values()), "it is no graph")
        families = [self.families[column] for column in chosen if column in self.families]
        edges = {(parent, child) for child, parents in families for parent in parents}
        require(not any(child in _descendants(edges, child) for child, _ in families), "it has a cycle")
        for rule, formula in self.rules.items():
            is_paid = rule in self.soft and self.soft[rule]["broken"] in chosen
            require(is_paid != self._truth(formula, edges, edges), f"it is at odds with rule {rule}")
        return edges

    def _edge_sum(self, weights: Counter[tuple[int, int]]) -> dict[int, int]:
        """The coefficients of the row that sums these weights over a DAG's edges."""
        return {c: sum(weights[p, child] for p in parents) for c, (child, parents) in self.families.items()}

    def _cluster(self, order: int, members: set[int]) -> Iterator[Inequality]:
        """In a DAG's order, the first k members of a set have fewer than k parents in it."""
        require(len(members) >= order and members <= set(range(len(self.variables))), "it is no cluster")
        columns = (column for member in members for column in self.groups[member])
        yield {column: 1 for column in columns if len(self.families[column][1] & members) < order}, order

    def _count(self, formula: Any) -> Iterator[Inequality]:
        """The lower and upper limits of a rule that counts edges and adjacencies, or their absence."""
        _, least, most, parts = formula if formula[0] == "between" else ("between", 1, 1, [formula])
        weights, negated = Counter[tuple[int, int]](), 0
        for part in parts:
            is_negated = part[:3] == ["between", 0, 0]
            ((word, *names),) = part[3] if is_negated else [part]
            a, b = map(self.variables.index, names)
            for edge in {"edge": [(a, b)], "adjacent": [(a, b), (b, a)]}[word]:
                weights[edge] += -1 if is_negated else 1
            negated += is_negated
        row = self._edge_sum(weights)
        yield row, least - negated
        yield {column: -value for column, value in row.items()}, negated - most

    def _nogood(self, formula: Any, *lists: str) -> Iterator[Inequality]:
        """A DAG with all these features breaks the rule, so one of them must change."""
        present, absent, joined = (
            {(a, b) for a, b in (_numbers(pair, ">") for pair in text.split(",") if pair)} for text in lists
        )
        possible = set(permutations(range(len(self.variables)), 2)) - absent
        require(
            self._truth(formula, present, possible, joined) is False, "it cuts off a DAG that obeys the rule"
        )
        links = self._edge_sum(Counter([*joined, *((b, a) for a, b in joined)]))
        row = {}
        for column, (child, parents) in self.families.items():
            loses = any(b == child and a not in parents for a, b in present)
            row[column] = (loses or any((parent, child) in absent for parent in parents)) - links[column]
        yield row, 1 - len(joined)

    def valid_rows(self, label: str) -> Iterator[Inequality]:
        """The rows that a label stands for. Each holds for every DAG that obeys the hard rules."""
        kind, number, *terms = label.split(":")
        if kind == "bound":
            yield {int(number): 1}, 0
        elif kind == "one":
            yield dict.fromkeys(self.groups[int(number)], 1), 1
        elif kind == "cluster":
            yield from self._cluster(int(number), set(_numbers(*terms)))
        else:
            rows = {"count": self._count, "nogood": self._nogood}[kind](self.rules[int(number)], *terms)
            for row, side in rows:
                if pair := self.soft.get(int(number)):  # a big-M term releases the row if the rule is broken
                    row = row | {pair["broken"]: abs(side) + sum(map(abs, row.values()))}
                yield {column: value for column, value in row.items() if value}, side
