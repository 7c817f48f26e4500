"""Background knowledge from objects, text and files."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

from satcausal.errors import EXCERPT_LENGTH, InputError
from satcausal.formats.knowledge.tetrad import is_tetrad_knowledge, tetrad_knowledge
from satcausal.formats.parsing import at_line, in_file, numbered_lines
from satcausal.formats.text import read_text
from satcausal.knowledge.items import Item, Weighted, weighted
from satcausal.knowledge.parser import parse_item
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.scope import Scope
from satcausal.knowledge.statements import TRUE, Formula

# A string is a path if it is one word that is not a statement, or if it ends in a suffix.
_PATH = re.compile(r"(?!True$|False$)[^\s()#]+|[^\n#]*\.[A-Za-z]\w*")
_EDGE_LIST_HEADER = re.compile(r'[\s",;]*from[\s",;]+to[\s",;]*', re.IGNORECASE)
_EDGE_LIST_REMEDY = (
    "To ban pairs (from, to), give [~sc.edge(a, b) for a, b in pairs], where a DataFrame's pairs are its "
    "`values`. Without the ~, they are required. In text, a ban is 'not edge(a, b)'."
)
LISTED_NAMES = 8  # keeps a note to about a line


def load_knowledge(source: Any, variables: Sequence[str], left_out: Iterable[str] = ()) -> Knowledge:
    """Read knowledge about these variables: None, an item, an (item, weight) pair, a file, or a list of them.

    An item is a formula, `tiers`, `order`, `root` or a limit, as an object or in text. It may also put the
    columns that were `left_out` of the analysis in tiers and bans, from which they are then dropped.
    """
    if source is None:
        return Knowledge()
    _refuse_edge_list(source)
    many = isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping | Rule)
    reader = _Reader(Scope(variables, left_out))
    entries = source if many and not _is_pair(source) else [source]
    rules = tuple(rule for entry in entries for rule in reader.rules(entry))
    if dropped := list(reader.scope.dropped):
        names = ", ".join(map(repr, dropped[:LISTED_NAMES])) + (", ..." if dropped[LISTED_NAMES:] else "")
        reader.notes.append(f"Tiers and bans do not apply to the columns that are left out: {names}.")
        rules = tuple(rule for rule in rules if rule.formula != TRUE)
    tiers = max(reader.scope.orderings, key=lambda groups: sum(map(len, groups)), default=())
    return Knowledge(rules, changes=tuple(dict.fromkeys(reader.notes)), tiers=tuple(filter(None, tiers)))


def _refuse_edge_list(entry: Any) -> None:
    """Refuse a graph or a table of arcs, which does not say whether they are banned or required."""
    if hasattr(entry, "columns") or hasattr(entry, "edges"):
        raise InputError(f"A {type(entry).__name__} is not knowledge. {_EDGE_LIST_REMEDY}")


def _is_pair(entry: object) -> bool:
    return isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[1], Real)


def _is_path(text: str) -> bool:
    return os.path.isfile(text) or bool(_PATH.fullmatch(text))


class _Reader:
    """Turns each entry of the user's knowledge into rules, and collects notes on what it changed."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.notes: list[str] = []

    def rules(self, entry: Any) -> Iterator[Rule]:
        """The rules of one entry: earlier knowledge, a statement, a weighted pair, a file or text."""
        if isinstance(entry, Knowledge):
            self.notes += entry.changes
            self.scope.orderings.append(entry.tiers)
            for rule in entry.rules:
                yield rule._replace(formula=self.scope.formula(rule.formula))
        elif isinstance(entry, Formula | Item):
            yield Rule(self.scope.formula(entry), math.inf, str(entry))
        elif _is_pair(entry):
            item, weight = weighted(*entry)
            for rule in self.rules(item):
                if rule.weight < math.inf:
                    raise InputError(f"{rule.text} has two weights. Give it one.")
                yield rule._replace(weight=weight)
        elif isinstance(entry, os.PathLike) or (isinstance(entry, str) and _is_path(entry)):
            text = read_text(entry)
            with in_file(entry):
                if not text.strip():
                    raise InputError("line 1: The file is empty. Fill it, or leave it out.")
                yield from self._text_rules(text)
        elif isinstance(entry, str):
            yield from self._text_rules(entry) if "\n" in entry.strip() else [self._rule(entry)]
        elif isinstance(entry, tuple | list) and len(entry) == 2 and all(isinstance(e, str) for e in entry):
            raise InputError(f"{entry!r} is not knowledge. {_EDGE_LIST_REMEDY}")
        else:
            _refuse_edge_list(entry)
            raise InputError(
                f"{repr(entry)[:EXCERPT_LENGTH]} is not knowledge. Give a statement such as 'edge(a, b)', "
                "a pair (statement, weight), a file, or a list of these."
            )

    def _rule(self, text: str) -> Rule:
        item, words = parse_item(text)
        statement, weight = item if isinstance(item, Weighted) else (item, math.inf)
        if not isinstance(statement, Formula | Item):
            raise InputError(f"{words} has two weights. Give it one.")
        return Rule(self.scope.formula(statement), weight, words)

    def _text_rules(self, text: str) -> Iterator[Rule]:
        if is_tetrad_knowledge(text):
            knowledge = tetrad_knowledge(text, self.scope)
            self.notes += knowledge.changes
            yield from knowledge.rules
            return
        for number, line in numbered_lines(text, comments=("#",)):
            with at_line(number):
                if _EDGE_LIST_HEADER.fullmatch(line):
                    raise InputError(
                        "A list of edges does not say whether they are banned or required. "
                        "Write a line such as `not edge(a, b)` or `edge(a, b)` for each."
                    )
                rule = self._rule(line)
            yield rule
