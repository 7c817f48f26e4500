"""Reads statements and knowledge items from text. The text has Python's syntax but is never evaluated."""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from satcausal.errors import EXCERPT_LENGTH, InputError, require_known
from satcausal.knowledge import items, statements
from satcausal.knowledge.items import Item, Weighted
from satcausal.knowledge.statements import MAX_DEPTH, TOO_DEEP, Formula, all_of, any_of

_HINT = "Write statements such as ancestor(a, b) and not edge(b, 'p44/42'), with odd names in quotes."
_PAIR = {"a": "name", "b": "name"}
# For each keyword: the function that builds it, its parameters' kinds, and an example. "*" repeats.
_Grammar = dict[str, tuple[Callable[..., Any], dict[str, str], str]]
_STATEMENTS: _Grammar = {
    "edge": (statements.edge, _PAIR, "a, b"),
    "adjacent": (statements.adjacent, _PAIR, "a, b"),
    "confounded": (statements.confounded, _PAIR, "a, b"),
    "ancestor": (statements.ancestor, _PAIR, "a, b"),
    "separated": (statements.separated, _PAIR | {"given": "names", "intervened": "names"}, "a, b, given=[c]"),
    "at_most": (
        statements.at_most,
        {"limit": "number", "formulas": "formulas"},
        "1, [edge(a, c), edge(b, c)]",
    ),
}
_WORDS: _Grammar = {
    **_STATEMENTS,
    "tiers": (items.tiers, {"*": "names"}, "[a, b], [c]"),
    "order": (items.order, {"*": "name or names"}, "a, b, c"),
    "root": (items.root, {"name": "name"}, "a"),
    "randomised": (items.randomised, {"name": "name"}, "a"),
    "randomized": (items.randomised, {"name": "name"}, "a"),
    "max_parents": (items.max_parents, {"limit": "number"}, "2"),
    "max_degree": (items.max_degree, {"limit": "number"}, "3"),
    "max_edges": (items.max_edges, {"limit": "number"}, "10"),
    "weighted": (items.weighted, {"item": "item", "weight": "number"}, "edge(a, b), 2.5"),
}


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= EXCERPT_LENGTH else f"{text[: EXCERPT_LENGTH - 3]}...")


class _Reader:
    """Parses one line of text, and converts the nodes of its syntax tree to statements."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise InputError(f"{text!r} is not a statement. {_HINT}")
        text = text.strip()
        try:
            with warnings.catch_warnings(action="ignore"):  # Python would warn of a backslash in a name
                self.tree = ast.parse(text, mode="eval").body
        except (RecursionError, MemoryError):
            raise InputError(TOO_DEEP) from None
        except (SyntaxError, ValueError) as error:
            if "too many nested" in str(error):
                raise InputError(TOO_DEEP) from None
            where = f" at character {error.offset}" if isinstance(error, SyntaxError) and error.offset else ""
            raise InputError(f"Cannot read {_excerpt(text)}{where}. {_HINT}") from None
        self.lines = text.encode().splitlines()

    def source(self, node: ast.expr) -> str:
        """The node's text as it was typed. The tree itself changes `µ` to `μ` and `1.50` to `1.5`."""
        lines = self.lines[node.lineno - 1 : node.end_lineno]
        if len(lines) == 1:
            return lines[0][node.col_offset : node.end_col_offset].decode()
        lines[0], lines[-1] = lines[0][node.col_offset :], lines[-1][: node.end_col_offset]
        return b" ".join(line.strip() for line in lines).decode()

    def name(self, node: ast.expr) -> str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        text = self.source(node)
        if not isinstance(node, ast.Name) and not re.fullmatch(r"[\w.]+", text):
            raise InputError(
                f"Expected a variable. If {text[:EXCERPT_LENGTH]} is its name, quote it: {_excerpt(text)}."
            )
        return text

    def number(self, node: ast.expr) -> float:
        text = self.source(node)
        try:
            return int(text) if re.fullmatch(r"-?\d{1,18}", text) else float(text)  # 18 digits fit 64 bits
        except ValueError:
            raise InputError(f"Expected a number, not {_excerpt(text)}.") from None

    def formula(self, node: ast.expr, depth: int = 0) -> Formula:
        if depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        match node:
            case ast.Constant(value=bool(truth)):
                return all_of([]) if truth else any_of([])
            case ast.UnaryOp(op=ast.Not()):
                return ~self.formula(node.operand, depth + 1)
            case ast.BoolOp():
                parts = [self.formula(part, depth + 1) for part in node.values]
                return all_of(parts) if isinstance(node.op, ast.And) else any_of(parts)
            case ast.Call(func=ast.Name(id=word)):
                if word in _WORDS and word not in _STATEMENTS:
                    raise InputError(
                        f"{word}(...) cannot be part of a formula. Give it as an item of its own."
                    )
                require_known("statement", word, _WORDS)
                return self.call(word, node, depth + 1)
        raise InputError(f"{_excerpt(self.source(node))} is not a statement. {_HINT}")

    def item(self, node: ast.expr, depth: int = 0) -> Formula | Item | Weighted:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _WORDS:
            return self.call(node.func.id, node, depth + 1)
        return self.formula(node, depth)

    def argument(self, kind: str, node: ast.expr, depth: int) -> Any:
        """Read one argument as the kind of value that the grammar gives it."""
        listed = isinstance(node, ast.List | ast.Tuple | ast.Set)
        parts: list[ast.expr] = getattr(node, "elts", [node])
        if kind == "formulas":
            return [self.formula(part, depth) for part in parts]
        if kind == "names" or (kind == "name or names" and listed):
            return [self.name(part) for part in parts]
        if kind == "item":
            return self.item(node, depth)
        return self.number(node) if kind == "number" else self.name(node)

    def call(self, word: str, node: ast.Call, depth: int) -> Any:
        """Check a call's arguments against the grammar, and build its statement or item."""
        build, kinds, example = _WORDS[word]
        keys = ["*"] * len(node.args) if "*" in kinds else list(kinds)[: len(node.args)]
        named = {str(keyword.arg): keyword.value for keyword in node.keywords}
        supplied = [*keys, *named]
        if (
            len(supplied) < len(node.args) + len(node.keywords)
            or not named.keys() <= kinds.keys() - set(keys)
            or not kinds.keys() <= {*supplied, "*", "given", "intervened"}
        ):
            raise InputError(f"Cannot read {_excerpt(self.source(node))}. The form is {word}({example}).")
        values = [self.argument(kinds[key], value, depth) for key, value in zip(keys, node.args, strict=True)]
        return build(
            *values, **{key: self.argument(kinds[key], value, depth) for key, value in named.items()}
        )


def parse(text: str) -> Formula:
    """Read a formula such as `ancestor(a, b) and not edge(b, 'p44/42')`.

    Parameters
    ----------
    text
        Statements joined by `and`, `or` and `not`. A name that is not a Python identifier goes in quotes.

    Returns
    -------
    Formula
        A statement, for `knowledge` or `query`. Combine statements with `&`, `|` and `~`.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.parse("not edge(a, b)") == ~sc.edge("a", "b")
    True
    """
    reader = _Reader(text)
    return reader.formula(reader.tree)


def parse_item(text: str) -> tuple[Formula | Item | Weighted, str]:
    """Read one item of knowledge. Return it, and its text without any comment."""
    reader = _Reader(text)
    return reader.item(reader.tree), reader.source(reader.tree)


def as_formula(statement: str | Formula | Item, variables: Sequence[str]) -> Formula:
    """A statement, in text or as an object, as a formula that names only these variables."""
    item = statement if isinstance(statement, Formula | Item | Weighted) else parse_item(statement)[0]
    if isinstance(item, Weighted):
        raise InputError(f"{item} has a weight where none is allowed. Give the statement alone.")
    if isinstance(item, Item):
        return item.expand(variables)
    known = dict.fromkeys(variables)
    for atom in item.atoms():
        for name in atom.all_names:
            require_known("variable", name, known)
    return item
