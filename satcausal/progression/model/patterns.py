"""Patterns: Boolean formulas over events that act as one cause (Ramazzotti et al. 2018, Definitions 5-6)."""

import ast
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from satcausal.compiled.reach import transitive_closure
from satcausal.data.events import Events, gene_of
from satcausal.data.options import as_names, label
from satcausal.errors import EXCERPT_LENGTH, InputError, require_known
from satcausal.graphs.graph import Matrix
from satcausal.progression.model.gates import GATES, bernoulli, gate_scores, is_open

MAX_DEPTH = 30  # deeper than any real pattern, and far from Python's limit on recursion
LARGEST_SEARCHED = 3  # the search tries every set of up to this many events
LARGEST_GROUP = 8  # every subset of a group becomes a pattern, and 8 members already give 247
ROUNDING = 1e-9  # log-likelihoods that differ by less are tied
_OPERATORS = {ast.And: "and", ast.BitAnd: "and", ast.Or: "or", ast.BitOr: "or", ast.BitXor: "xor"}
_HINT = "Write patterns such as A and (B or not C), or xor(A, 'p44/42'), with odd names in quotes."


class Pattern(NamedTuple):
    """A gate on events and smaller patterns. "xor" is open when exactly one input is."""

    gate: str
    inputs: tuple["Pattern | str", ...]

    @property
    def atoms(self) -> list[str]:
        """The events that the pattern mentions, each once."""
        nested = ([part] if isinstance(part, str) else part.atoms for part in self.inputs)
        return list(dict.fromkeys(name for names in nested for name in names))

    def column(self, values: Matrix, names: Sequence[str]) -> Matrix:
        """Whether the pattern holds in each sample."""
        parts = [
            values[:, names.index(p)] if isinstance(p, str) else p.column(values, names) for p in self.inputs
        ]
        return ~parts[0] if self.gate == "not" else is_open(self.gate, np.sum(parts, axis=0), len(parts))

    def to_dict(self) -> dict[str, Any]:
        return {"gate": self.gate, "inputs": [p if isinstance(p, str) else p.to_dict() for p in self.inputs]}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Pattern":
        parts = (part if isinstance(part, str) else cls.from_dict(part) for part in content["inputs"])
        return cls(str(content["gate"]), tuple(parts))

    def __str__(self) -> str:
        return f"{self.gate.upper()}({', '.join(map(str, self.inputs))})"


def _read(node: ast.expr, events: Events, depth: int) -> Pattern | str:
    """Convert a node of Python's syntax tree to a pattern or an event's name."""
    if depth > MAX_DEPTH:
        raise InputError(f"The pattern is nested over {MAX_DEPTH} deep. Simplify it.")
    parts: list[ast.expr]
    match node:
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            found = events.named(name)
            return found[0] if len(found) == 1 else Pattern("or", tuple(found))
        case ast.UnaryOp(op=ast.Not() | ast.Invert()):
            gate, parts = "not", [node.operand]
        case ast.BoolOp():
            gate, parts = _OPERATORS[type(node.op)], node.values
        case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
            gate, parts = _OPERATORS[type(operator)], [node.left, node.right]
            while isinstance(first := parts[0], ast.BinOp) and type(first.op) is type(operator):
                parts[:1] = first.left, first.right  # a ^ b ^ c is one gate, not a parity
        case ast.Call(func=ast.Name(id=word), args=[_, *more], keywords=[]) if word.lower() in GATES or (
            word.lower() == "not" and not more
        ):
            gate, parts = word.lower(), node.args
        case _:
            raise SyntaxError
    return Pattern(gate, tuple(_read(part, events, depth + 1) for part in parts))


def parse_pattern(text: str, events: Events) -> Pattern:
    """Parse a pattern in Python's syntax, without evaluating it. A gene stands for any of its events."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pattern = _read(ast.parse(text.strip(), mode="eval").body, events, 0)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"Cannot read the pattern {text[:EXCERPT_LENGTH]!r}. {_HINT}") from None
    return Pattern("or", (pattern,)) if isinstance(pattern, str) else pattern


def _same_gene(events: Events) -> Iterator[Pattern]:
    """Join each gene's events into a pattern: XOR if they never co-occur, and OR otherwise."""
    of_gene = defaultdict(list)
    for name in events.names:
        of_gene[gene_of(name)].append(name)
    for names in of_gene.values():
        if len(names) > 1:
            overlap = events.values[:, np.isin(events.names, names)].sum(axis=1).max() > 1
            yield Pattern("or" if overlap else "xor", tuple(names))


def _group(members: Any, gate: str, events: Events) -> Iterator[Pattern]:
    """Make a pattern of every subset of two or more members."""
    require_known("gate", gate, GATES)
    inputs = [_read(ast.Constant(name), events, 0) for name in dict.fromkeys(as_names(members))]
    if not 2 <= len(inputs) <= LARGEST_GROUP:
        raise InputError(f"A group needs 2 to {LARGEST_GROUP} genes or events, not {members!r}.")
    for size in range(2, len(inputs) + 1):
        yield from (Pattern(gate, chosen) for chosen in combinations(inputs, size))


def _searched(events: Events) -> Iterator[Pattern]:
    """Find the gate that best explains each event, and yield it if it has several inputs.

    Each log-likelihood is penalised by the log of the number of gates tried, as in a Bonferroni correction.
    """
    (rows, size), ones = events.values.shape, events.values.sum(axis=0)
    alone = bernoulli(ones, rows) + math.log(rows) / 2
    best = alone.copy()
    winners: dict[int, Pattern] = {}
    for gate, sets, loglik, earlier in gate_scores(events.values, GATES, LARGEST_SEARCHED):
        count = sets.shape[1]
        tried = math.comb(size - 1, count) * (len(GATES) if count > 1 else 1)
        scores = np.where(earlier, loglik - math.log(tried), -math.inf)
        for effect in np.flatnonzero(scores.max(axis=0) > best + ROUNDING).tolist():
            at = scores[:, effect].argmax()
            best[effect] = scores[at, effect]
            winners[effect] = Pattern(gate, tuple(events.names[member] for member in sets[at]))
    # An XOR's output also predicts each of its inputs. Where gates form a cycle, keep the strongest.
    arcs = np.zeros((size, size), dtype=bool)
    for effect in sorted(winners, key=lambda effect: (alone[effect] - best[effect], effect)):
        inputs = np.isin(events.names, winners[effect].atoms)
        if inputs.sum() > 1 and not transitive_closure(arcs)[effect, inputs].any():
            arcs[:, effect] = inputs
            yield winners[effect]


class Hypotheses(NamedTuple):
    """The patterns that the user wrote, and the kinds to be generated."""

    patterns: Any = None
    groups: Any = None
    same_gene: bool = False
    search: bool = False

    def _written(self, events: Events) -> Iterator[tuple[str, Pattern]]:
        named = isinstance(self.patterns, Mapping)
        for name, text in self.patterns.items() if named else enumerate(as_names(self.patterns)):
            pattern = parse_pattern(label(text), events)
            yield label(name) if named else str(pattern), pattern

    def _generated(self, events: Events) -> Iterator[Pattern]:
        if self.same_gene:
            yield from _same_gene(events)
        groups = self.groups or ()
        for gate, members in (
            groups.items() if isinstance(groups, Mapping) else [("or", groups)] * bool(groups)
        ):
            for group in [members] if all(isinstance(name, str) for name in members) else members:
                yield from _group(group, gate, events)
        if self.search:
            yield from _searched(events)

    def lift(self, events: Events) -> tuple[dict[str, Pattern], list[str]]:
        """Return the patterns by name, and notes. CAPRI calls adding them as columns "lifting".

        A constant or duplicate pattern is an error if the user wrote it, and is skipped if it was generated.
        """
        taken = {column.tobytes(): name for name, column in zip(events.names, events.values.T, strict=True)}
        kept: dict[str, Pattern] = {}
        notes = []
        written = list(self._written(events))
        for at, (name, pattern) in enumerate([*written, *((str(p), p) for p in self._generated(events))]):
            column = pattern.column(events.values, events.names)
            if column.all() or not column.any():
                fault = f"holds in {'every' if column.all() else 'no'} sample"
            elif column.tobytes() in taken:
                fault = f"holds in the same samples as {taken[column.tobytes()]!r}"
            elif name in kept or name in events.names:
                fault = "has the name of an event or another pattern"
            else:
                kept[name], taken[column.tobytes()] = pattern, name
                continue
            if at < len(written):
                raise InputError(f"The pattern {name!r} {fault}. Change it or leave it out.")
            if name not in kept:
                notes.append(f"Skipped the pattern {name!r}, which {fault}.")
        return kept, notes
