"""Background knowledge from objects, text and files."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

from satcausal.errors import InputError
from satcausal.formats.knowledge_tetrad import is_tetrad_knowledge, tetrad_rules
from satcausal.formats.lines import at_line, in_file, numbered_lines
from satcausal.formats.text import read_text
from satcausal.knowledge.items import Item, Weighted, weighted
from satcausal.knowledge.parser import as_formula, parse_item
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.statements import Formula

# One word that is no statement, or anything that ends in a suffix.
_PATH = re.compile(r"(?!True$|False$)[^\s()#]+|[^\n#]*\.[A-Za-z]\w*")


def load_knowledge(source: Any, variables: Sequence[str]) -> Knowledge:
    """Read knowledge about these variables: None, an item, an (item, weight) pair, a file, or a list of them.

    An item is a formula, `tiers`, `order`, `root` or a limit, as an object or in text.
    """
    if source is None:
        return Knowledge()
    many = isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping | Rule)
    entries = source if many and not _is_pair(source) else [source]
    return Knowledge(tuple(rule for entry in entries for rule in _rules(entry, variables)))


def _is_pair(entry: object) -> bool:
    return isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[1], Real)


def _rules(entry: Any, variables: Sequence[str]) -> Iterator[Rule]:
    if isinstance(entry, Knowledge):
        for rule in entry.rules:
            yield rule._replace(formula=as_formula(rule.formula, variables))
    elif isinstance(entry, Formula | Item):
        yield Rule(as_formula(entry, variables), math.inf, str(entry))
    elif _is_pair(entry):
        item, weight = weighted(*entry)
        for rule in _rules(item, variables):
            if rule.weight < math.inf:
                raise InputError(f"{rule.text} has two weights. Give it one.")
            yield rule._replace(weight=weight)
    elif isinstance(entry, os.PathLike) or (isinstance(entry, str) and _is_path(entry)):
        text = read_text(entry)
        with in_file(entry):
            if not text.strip():
                raise InputError("line 1: The file is empty. Fill it, or leave it out.")
            yield from _text_rules(text, variables)
    elif isinstance(entry, str):
        yield from _inline_rules(entry, variables)
    else:
        raise InputError(
            f"{repr(entry)[:80]} is not knowledge. Give a statement such as 'edge(a, b)', "
            "a pair (statement, weight), a file, or a list of these."
        )


def _is_path(text: str) -> bool:
    return os.path.isfile(text) or bool(_PATH.fullmatch(text))


def _rule(text: str, variables: Sequence[str]) -> Rule:
    item, words = parse_item(text)
    statement, weight = item if isinstance(item, Weighted) else (item, math.inf)
    return Rule(as_formula(statement, variables), weight, words)


def _inline_rules(text: str, variables: Sequence[str]) -> Iterator[Rule]:
    if "\n" in text.strip():
        yield from _text_rules(text, variables)
    else:
        yield _rule(text, variables)


def _text_rules(text: str, variables: Sequence[str]) -> Iterator[Rule]:
    if is_tetrad_knowledge(text):
        yield from tetrad_rules(text, variables)
        return
    for number, line in numbered_lines(text, comments=("#",)):
        with at_line(number):
            rule = _rule(line, variables)
        yield rule
