"""Tetrad's knowledge files. Everything in them, tiers included, speaks of direct edges."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product

from satcausal.errors import InputError, suggestion
from satcausal.formats.lines import at_line, numbered_lines
from satcausal.knowledge.rules import Rule
from satcausal.knowledge.statements import Formula, all_of, edge

_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")
_COMMENTS = ("//", "#")
Lines = list[tuple[int, str]]


def is_tetrad_knowledge(text: str) -> bool:
    _, first = next(numbered_lines(text, _COMMENTS), (0, ""))
    return first.lower() in ("/knowledge", *_SECTIONS)


def tetrad_rules(text: str, variables: Sequence[str]) -> Iterator[Rule]:
    """One rule for the tiers, and one for each required or forbidden pair or group."""
    names = _Names(variables)
    for section, lines in _sections(text).items():
        if section == "addtemporal":
            yield _tiers(lines, names)
        elif section.endswith("direct"):
            yield from _direct(section, lines, names)
        else:
            yield from _groups(section, lines, names)


def _sections(text: str) -> dict[str, Lines]:
    sections: dict[str, Lines] = {}
    current = None
    for number, line in numbered_lines(text, _COMMENTS):
        if line.lower() in _SECTIONS:
            current = line.lower()
        elif current is not None:
            sections.setdefault(current, []).append((number, line))
        elif line.lower() != "/knowledge":
            raise InputError(f"line {number}: {line[:80]!r} is no section. {suggestion(line, _SECTIONS)}")
    return sections


def _words(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', line)]


class _Names:
    def __init__(self, variables: Sequence[str]) -> None:
        self.dotted = {name: name.replace(" ", ".") for name in variables}  # as Tetrad spells them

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


def _edges(sources: Iterable[str], targets: Iterable[str]) -> list[Formula]:
    return [edge(a, b) for a, b in product(sources, targets) if a != b]


def _edge_rule(section: str, sources: list[str], targets: list[str], words: str) -> Rule:
    edges = _edges(sources, targets)
    if section.startswith("forbid"):
        edges = [~each for each in edges]
    elif not edges:
        raise InputError(f"{sources[0]!r} cannot be required to cause itself.")
    return Rule(all_of(edges), math.inf, f"{section} {words}")


def _direct(section: str, lines: Lines, names: _Names) -> Iterator[Rule]:
    for number, line in lines:
        with at_line(number):
            words = _words(line)
            if len(words) != 2:
                raise InputError(f"A line of {section} holds a cause and an effect, not {line[:80]!r}.")
            rule = _edge_rule(section, names.matching(words[:1]), names.matching(words[1:]), line)
        yield rule


def _groups(section: str, lines: Lines, names: _Names) -> Iterator[Rule]:
    if len(lines) % 2:
        raise InputError(f"line {lines[-1][0]}: In {section}, each line of causes needs a line of effects.")
    for (first, causes), (second, effects) in zip(lines[::2], lines[1::2], strict=True):
        with at_line(first):
            sources = names.matching(_words(causes))
        with at_line(second):
            rule = _edge_rule(section, sources, names.matching(_words(effects)), f"{causes} / {effects}")
        yield rule


def _tiers(lines: Lines, names: _Names) -> Rule:
    """After a tier's number, `*` forbids edges within it, and `-` edges that skip the next tier."""
    tier_of: dict[str, int] = {}
    flags: dict[int, str] = {}
    for number, line in lines:
        with at_line(number):
            label, *words = _words(line)
            if not (found := re.fullmatch(r"(\d{1,9})([*-]*)", label)):
                raise InputError(
                    f"A tier starts with its number, as in '1 age sex', not with {label[:80]!r}."
                )
            tier = int(found[1])
            flags[tier] = flags.get(tier, "") + found[2]
            for name in names.matching(words):
                if tier_of.setdefault(name, tier) != tier:
                    raise InputError(f"{name!r} is in tiers {tier_of[name]} and {tier}. Give it one.")
    forbidden = [
        ~edge(a, b)
        for (a, own), (b, other) in product(tier_of.items(), repeat=2)
        if other < own
        or (other == own and a != b and "*" in flags[own])
        or (other > own + 1 and "-" in flags[own])
    ]
    return Rule(all_of(forbidden), math.inf, f"addtemporal {' / '.join(line for _, line in lines)}")
