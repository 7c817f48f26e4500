"""Reads Tetrad's knowledge files. Everything in them, tiers included, constrains direct edges only."""

import math
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from satcausal.errors import EXCERPT_LENGTH, InputError, suggestion
from satcausal.formats.parsing import at_line, numbered_lines
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.knowledge.scope import Scope
from satcausal.knowledge.statements import all_of, edge

_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")
_MORE_TIERS = "tierstructure"  # each such section is an ordering of its own, and may have a name
_HEADER = re.compile(r"/knowledge(\s+(?P<comma>comma))?", re.IGNORECASE)
_COMMENTS = ("//", "#")
Lines = list[tuple[int, str]]


class _Edges(NamedTuple):
    pairs: list[tuple[str, str]]
    required: bool  # otherwise forbidden
    text: str


def is_tetrad_knowledge(text: str) -> bool:
    _, first = next(numbered_lines(text, _COMMENTS), (0, ""))
    return first.lower().startswith("/knowledge") or _opens_section(first)


def _opens_section(line: str) -> bool:
    return line.lower() in _SECTIONS or line.lower().split()[:1] == [_MORE_TIERS]


def tetrad_knowledge(text: str, scope: Scope) -> Knowledge:
    """One rule for each set of tiers, pair or group. As in Tetrad, a required edge is never forbidden."""
    items = list(_items(text, scope))
    required = {pair for item in items if item.required for pair in item.pairs}
    forbidden = {pair for item in items if not item.required for pair in item.pairs}
    rules = []
    for item in items:
        if item.required:
            formula = all_of(edge(*pair) for pair in item.pairs)
        else:
            formula = all_of(~edge(*pair) for pair in item.pairs if pair not in required)
        rules.append(Rule(formula, math.inf, item.text))
    both = ", ".join(f"{a} --> {b}" for a, b in sorted(required & forbidden))
    note = f"As in Tetrad, a required edge overrides the file's tiers and bans: {both}."
    return Knowledge(tuple(rules), changes=(note,) if both else ())


def _items(text: str, scope: Scope) -> Iterator[_Edges]:
    """The edges that each entry of the file requires or forbids."""
    lines = list(numbered_lines(text, _COMMENTS))
    header = _HEADER.fullmatch(lines[0][1])
    names = _Names(scope, commas=bool(header and header["comma"]))
    for section, body in _sections(lines[1:] if header else lines):
        if section.endswith("direct"):
            yield from _direct(section, body, names)
        elif section.endswith("group"):
            yield from _groups(section, body, names)
        else:
            yield _tiers(section, body, names)


def _sections(lines: Lines) -> list[tuple[str, Lines]]:
    """The sections that are not empty. Repeats of a section are merged, except for `tierstructure`."""
    sections: dict[tuple[str, int], Lines] = {}
    current = None
    for number, line in lines:
        if _opens_section(line):
            word = line.lower().split()[0]
            current = word, number if word == _MORE_TIERS else 0
        elif current is not None:
            sections.setdefault(current, []).append((number, line))
        else:
            known = ("/knowledge", "/knowledge comma", *_SECTIONS, _MORE_TIERS)
            raise InputError(
                f"line {number}: {line[:EXCERPT_LENGTH]!r} is not a section. {suggestion(line, known)}"
            )
    return [(word, body) for (word, _), body in sections.items()]


class _Names:
    """Splits a line into names, and expands Tetrad's wildcards."""

    def __init__(self, scope: Scope, commas: bool) -> None:
        self.scope = scope
        self.dotted = {name: name.replace(" ", ".") for name in scope.known}  # as Tetrad spells them
        self.bare = r"[^,\s][^,]*" if commas else r"\S+"

    def words(self, line: str) -> list[str]:
        return [quoted or bare.strip() for quoted, bare in re.findall(f'"([^"]+)"|({self.bare})', line)]

    def matching(self, words: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(name for word in words for name in self._matching(word)))

    def _matching(self, word: str) -> list[str]:
        if word in self.dotted:
            return [word]
        pattern = re.sub(r"[?\[]", r"[\g<0>]", word.replace(" ", "."))  # only * is a wildcard
        found = [name for name, dotted in self.dotted.items() if fnmatchcase(dotted, pattern)]
        if not found:
            raise InputError(f"Unknown variable {word!r}. {suggestion(word, self.dotted)}")
        return found


def _edges(section: str, sources: list[str], targets: list[str], words: str, scope: Scope) -> _Edges:
    required = section.startswith("require")
    if required:
        scope.require(sources + targets, repr(words))
    pairs = [(a, b) for a, b in product(scope.kept(sources), scope.kept(targets)) if a != b]
    if required and not pairs:
        raise InputError(f"An edge needs two different variables, not {words[:EXCERPT_LENGTH]!r}.")
    return _Edges(pairs, required, f"{section} {words}")


def _direct(section: str, lines: Lines, names: _Names) -> Iterator[_Edges]:
    """Read a section in which each line is a cause and an effect."""
    for number, line in lines:
        with at_line(number):
            words = names.words(line)
            if len(words) != 2:
                raise InputError(
                    f"A line of {section} holds a cause and an effect, not {line[:EXCERPT_LENGTH]!r}."
                )
            item = _edges(section, names.matching(words[:1]), names.matching(words[1:]), line, names.scope)
        yield item


def _groups(section: str, lines: Lines, names: _Names) -> Iterator[_Edges]:
    """Read a section in which a line of causes is followed by a line of effects."""
    if len(lines) % 2:
        raise InputError(f"line {lines[-1][0]}: In {section}, each line of causes needs a line of effects.")
    for (first, causes), (second, effects) in zip(lines[::2], lines[1::2], strict=True):
        with at_line(first):
            sources = names.matching(names.words(causes))
        with at_line(second):
            targets = names.matching(names.words(effects))
            item = _edges(section, sources, targets, f"{causes} / {effects}", names.scope)
        yield item


def _tiers(section: str, lines: Lines, names: _Names) -> _Edges:
    """After a tier's number, `*` forbids edges within it, and `-` edges that skip the next tier."""
    tier_of: dict[str, int] = {}
    flags: dict[int, str] = {}
    for number, line in lines:
        with at_line(number):
            label, *rest = line.split(maxsplit=1)
            if not (found := re.fullmatch(r"(\d{1,9})([*-]*)", label)):
                raise InputError(
                    f"A tier starts with its number, as in '1 age sex', not with {label[:EXCERPT_LENGTH]!r}."
                )
            tier = int(found[1])
            flags[tier] = flags.get(tier, "") + found[2]
            for name in names.scope.kept(names.matching(names.words("".join(rest)))):
                if tier_of.setdefault(name, tier) != tier:
                    raise InputError(f"{name!r} is in tiers {tier_of[name]} and {tier}. Give it one.")
    names.scope.orderings.append(
        tuple(tuple(name for name in tier_of if tier_of[name] == tier) for tier in sorted(flags))
    )
    forbidden = [
        (a, b)
        for (a, own), (b, other) in product(tier_of.items(), repeat=2)
        if other < own
        or (other == own and a != b and "*" in flags[own])
        or (other > own + 1 and "-" in flags[own])
    ]
    return _Edges(forbidden, False, f"{section} {' / '.join(line for _, line in lines)}")
