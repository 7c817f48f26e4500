"""Graphviz's DOT, and dagitty, which is DOT with more edge signs. One parser reads both."""

from itertools import product

from satcausal.errors import InputError, require_known
from satcausal.formats.graphs.marks import marked_edge, relabelled, require_names
from satcausal.formats.parsing import COMMENTS, Tokens, at_line
from satcausal.graphs.graph import ARROW, CIRCLE, CIRCLE_KINDS, FORMS, KINDS, TAIL, Edge, Graph

MAX_NESTING = 50
MAX_EDGES = 2_000_000  # groups multiply: {a b} -> {c d} is four edges
DOT_WORDS = ("digraph", "graph")
DAGITTY_WORDS = ("dag", "pdag", "mag", "pag")
_SIGNS = {
    "->": (TAIL, ARROW),
    "<-": (ARROW, TAIL),
    "<->": (ARROW, ARROW),
    "--": (TAIL, TAIL),
    "@->": (CIRCLE, ARROW),
    "<-@": (ARROW, CIRCLE),
    "@-@": (CIRCLE, CIRCLE),
    "@--": (CIRCLE, TAIL),
    "--@": (TAIL, CIRCLE),
}
_DIRECTIONS = {"forward": (False, True), "back": (True, False), "both": (True, True), "none": (False, False)}
_STYLES = {
    "-->": "",
    "<->": " [dir=both]",
    "---": " [dir=none]",
    "o->": " [dir=both, arrowtail=odot]",
    "o-o": " [dir=both, arrowtail=odot, arrowhead=odot]",
}
_WORD = r"-?[\w.\u0080-\U0010ffff]+"
_HTML = r"<(?:[^<>]|<[^<>]*>)*+>"
# Graphviz renames nodes that start with %, and an odd backslash before a quote would escape it.
_UNFIT_FOR_DOT = r'\A%|(?<!\\)(\\\\)*\\("|\Z)'
Attributes = dict[str, str]


class _Parser:
    def __init__(self, text: str, dagitty: bool) -> None:
        self.tokens = Tokens(
            text,
            skip=rf"{COMMENTS}|#[^\n]*",
            quoted=r'(?:[^"\\]|\\(?s:.))*+',
            word=_WORD if dagitty else f"{_WORD}|{_HTML}",
            # dagitty's own graphs may open with DOT's words, so its signs are read there too.
            sign=r"[{}\[\];,=:+]|" + "|".join(sorted(_SIGNS, key=len, reverse=True)),
        )
        self.dagitty = dagitty
        self.labels: dict[str, str | None] = {}
        self.edges: list[Edge] = []

    def graph(self) -> Graph:
        self.tokens.accept("strict")
        word = self.tokens.expect(*DOT_WORDS, *(DAGITTY_WORDS if self.dagitty else ()))
        self.block({}, 0)
        self.tokens.expect_end()
        return relabelled(Graph(self.labels, self.edges, form=word if word in FORMS else None), self.labels)

    def name(self) -> str:
        quoted, parts = self.tokens.next.kind == "quoted", [self.tokens.name()]
        while quoted and self.tokens.accept("+"):
            parts.append(self.tokens.name())
        return "".join(parts).replace('\\"', '"').replace("\\\n", "")

    def block(self, defaults: Attributes, depth: int) -> list[str]:
        """Read `title { statements }`, and return the nodes in it."""
        tokens, defaults = self.tokens, defaults.copy()
        if depth > MAX_NESTING:
            raise InputError(f"line {tokens.next.line}: Braces are nested over {MAX_NESTING} deep.")
        if not tokens.at("{"):
            self.name()
        tokens.expect("{")
        nodes: list[str] = []
        while not tokens.accept("}"):
            if not self.dagitty and (scope := tokens.accept("graph", "node", "edge")):
                attributes = self.attributes()
                defaults |= attributes if scope == "edge" else {}
            elif not tokens.accept(";", ","):
                nodes += self.statement(defaults, depth)
        return list(dict.fromkeys(nodes))

    def attributes(self) -> Attributes:
        found = {}
        while self.tokens.accept("["):
            while not self.tokens.accept("]"):
                key = self.name()
                found[key] = self.name() if self.tokens.accept("=") else ""
                self.tokens.accept(",", ";")
        return found

    def group(self, defaults: Attributes, depth: int) -> list[str]:
        if self.tokens.accept("subgraph") or self.tokens.at("{"):
            return self.block(defaults, depth + 1)
        names: list[str] = []
        while not names or (not self.dagitty and self.tokens.accept(",")):
            names.append(self.name())
            if self.tokens.accept("="):  # an attribute of the graph
                self.name()
                return []
            if self.dagitty and names == ["graph"] and self.tokens.at("["):  # a list of those
                return []
            while not self.dagitty and self.tokens.accept(":"):  # a port
                self.name()
            self.labels.setdefault(names[-1])
        return names

    def statement(self, defaults: Attributes, depth: int) -> list[str]:
        line, groups, signs = self.tokens.next.line, [self.group(defaults, depth)], []
        while sign := self.tokens.accept(*_SIGNS):
            signs.append(sign)
            groups.append(self.group(defaults, depth))
        attributes = self.attributes()
        if not signs and "label" in attributes:
            self.labels |= dict.fromkeys(groups[0], attributes["label"])
        with at_line(line):
            for sign, sources, targets in zip(signs, groups, groups[1:], strict=False):
                self.join(sources, targets, sign, defaults | attributes)
        return [node for group in groups for node in group]

    def join(self, sources: list[str], targets: list[str], sign: str, attributes: Attributes) -> None:
        if "invis" in attributes.get("style", ""):  # it only steers the layout
            return
        if len(self.edges) + len(sources) * len(targets) > MAX_EDGES:
            raise InputError(f"The graph has over {MAX_EDGES:,} edges.")
        drawn = not self.dagitty and sign in ("->", "--")
        marks = _drawn_marks(sign, attributes) if drawn else _SIGNS[sign]
        self.edges += [marked_edge(a, b, *marks) for a, b in product(sources, targets)]


def _drawn_marks(sign: str, attributes: Attributes) -> tuple[int, int]:
    direction = attributes.get("dir") or ("forward" if sign == "->" else "none")
    require_known("dir", direction, _DIRECTIONS)
    at_source, at_target = (
        {"none": TAIL, "odot": CIRCLE, "dot": CIRCLE}.get(attributes.get(end, ""), ARROW) if drawn else TAIL
        for end, drawn in zip(("arrowtail", "arrowhead"), _DIRECTIONS[direction], strict=True)
    )
    return at_source, at_target


def parse_dot(text: str) -> Graph:
    return _Parser(text, dagitty=False).graph()


def parse_dagitty(text: str) -> Graph:
    return _Parser(text, dagitty=True).graph()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '\\"') + '"'


def _dot_node(name: str) -> str:
    label = name.replace("\\", "\\\\").replace("&", "&amp;")  # or Graphviz would draw them as escapes
    return _quoted(name) if label == name else f"{_quoted(name)} [label={_quoted(label)}]"


def dot_text(graph: Graph) -> str:
    require_names(graph, "DOT", _UNFIT_FOR_DOT)
    edges = [f"{_quoted(a)} -> {_quoted(b)}{_STYLES[kind]}" for a, b, kind in graph.edges]
    return "digraph {\n" + "".join(f"  {line};\n" for line in [*map(_dot_node, graph.nodes), *edges]) + "}\n"


def dagitty_text(graph: Graph) -> str:
    require_names(graph, "dagitty", r"\\")
    word = "pag" if graph.kinds & CIRCLE_KINDS else graph.form or ("pdag" if "---" in graph.kinds else "dag")
    sign_of = {marks: sign for sign, marks in _SIGNS.items()}
    edges = [f"{_quoted(a)} {sign_of[KINDS[kind]]} {_quoted(b)}" for a, b, kind in graph.edges]
    return "\n".join([f"{word} {{", *map(_quoted, graph.nodes), *edges, "}\n"])
