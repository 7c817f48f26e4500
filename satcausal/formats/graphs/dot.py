"""Graphviz's DOT, and dagitty, which is DOT with more edge signs. One parser reads both."""

from itertools import product

from satcausal.errors import InputError
from satcausal.formats.graphs.marks import marked_edge, relabelled, require_names
from satcausal.formats.parsing import COMMENTS, Tokens, at_line
from satcausal.graphs.graph import ARROW, CIRCLE, CIRCLE_KINDS, FORMS, KINDS, TAIL, Edge, Graph
from satcausal.graphs.networkx_marks import drawn_marks, is_latent, is_selected

MAX_NESTING = 50  # the parser is recursive, and this stays within Python's limit on recursion
MAX_EDGES = 2_000_000  # a short file could otherwise fill the memory, as {a b} -> {c d} is four edges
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
_MARKS = {"-": TAIL, ">": ARROW, "o": CIRCLE}
_STYLES = {
    "-->": "dir=forward",
    "<->": "dir=both",
    "---": "dir=none",
    "o->": "dir=both, arrowtail=odot",
    "o-o": "dir=both, arrowtail=odot, arrowhead=odot",
}
_WORD = r"-?[\w.\u0080-\U0010ffff]+"
_HTML = r"<(?:[^<>]|<[^<>]*>)*+>"
# Graphviz renames nodes that start with %, and an odd backslash before a quote would escape it.
_UNFIT_FOR_DOT = r'\A%|(?<!\\)(\\\\)*\\("|\Z)'
Attributes = dict[str, str]


class _Parser:
    """A recursive-descent parser. Each method reads one construct of the grammar."""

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
        self.nodes: dict[str, Attributes] = {}
        self.node_defaults: Attributes = {}
        self.edges: list[Edge] = []

    def graph(self) -> Graph:
        self.tokens.accept("strict")
        word = self.tokens.expect(*DOT_WORDS, *(DAGITTY_WORDS if self.dagitty else ()))
        self.block({}, 0)
        self.tokens.expect_end()
        graph = Graph(
            self.nodes,
            self.edges,
            form=word if word in FORMS else None,
            latent=[name for name, attributes in self.nodes.items() if is_latent(attributes)],
            selected=[name for name, attributes in self.nodes.items() if is_selected(attributes)],
        )
        return relabelled(graph, {name: attributes.get("label") for name, attributes in self.nodes.items()})

    def name(self) -> str:
        quoted, parts = self.tokens.next.kind == "quoted", [self.tokens.name()]
        while quoted and self.tokens.accept("+"):
            parts.append(self.tokens.name())
        return "".join(parts).replace('\\"', '"').replace("\\\n", "")

    def block(self, defaults: Attributes, depth: int) -> list[str]:
        """Read `title { statements }`, and return the nodes in it."""
        tokens, defaults, outer_nodes = self.tokens, defaults.copy(), self.node_defaults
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
                self.node_defaults = self.node_defaults | (attributes if scope == "node" else {})
            elif not tokens.accept(";", ","):
                nodes += self.statement(defaults, depth)
        self.node_defaults = outer_nodes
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
        """Read one side of an edge, which is a node, a list of nodes or a subgraph. Return its nodes."""
        if self.tokens.accept("subgraph") or self.tokens.at("{"):
            return self.block(defaults, depth + 1)
        names: list[str] = []
        while not names or (not self.dagitty and self.tokens.accept(",")):
            names.append(self.name())
            if self.tokens.accept("="):  # an attribute of the graph
                self.name()
                return []
            if self.dagitty and names == ["graph"] and self.tokens.at("["):  # a list of such attributes
                return []
            while not self.dagitty and self.tokens.accept(":"):  # a port
                self.name()
            self.nodes.setdefault(names[-1], self.node_defaults)
        return names

    def statement(self, defaults: Attributes, depth: int) -> list[str]:
        """Read a node or a chain of edges, with its attributes. Return the nodes in it."""
        line, groups, signs = self.tokens.next.line, [self.group(defaults, depth)], []
        while sign := self.tokens.accept(*_SIGNS):
            signs.append(sign)
            groups.append(self.group(defaults, depth))
        attributes = self.attributes()
        if not signs:
            self.nodes |= {name: self.nodes[name] | attributes for name in groups[0]}
        with at_line(line):
            for sign, sources, targets in zip(signs, groups, groups[1:], strict=False):
                self.join(sources, targets, sign, defaults | attributes)
        return [node for group in groups for node in group]

    def join(self, sources: list[str], targets: list[str], sign: str, attributes: Attributes) -> None:
        if "invis" in attributes.get("style", ""):  # an invisible edge only affects the layout
            return
        if len(self.edges) + len(sources) * len(targets) > MAX_EDGES:
            raise InputError(f"The graph has over {MAX_EDGES:,} edges.")
        drawn = not self.dagitty and sign in ("->", "--")
        marks = [_MARKS[mark] for mark in drawn_marks(attributes, sign == "->")] if drawn else _SIGNS[sign]
        self.edges += [marked_edge(a, b, *marks) for a, b in product(sources, targets)]


def parse_dot(text: str) -> Graph:
    return _Parser(text, dagitty=False).graph()


def parse_dagitty(text: str) -> Graph:
    return _Parser(text, dagitty=True).graph()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '\\"') + '"'


def _with_attributes(item: str, attributes: dict[str, bool]) -> str:
    chosen = [text for text, applies in attributes.items() if applies]
    return f"{item} [{', '.join(chosen)}]" if chosen else item


def _dot_node(graph: Graph, name: str) -> str:
    label = name.replace("\\", "\\\\").replace("&", "&amp;")  # or Graphviz would draw them as escapes
    attributes = {
        f"label={_quoted(label)}": label != name,
        "observed=no, style=dashed": name in graph.latent,
        "selected=true, shape=box": name in graph.selected,
    }
    return _with_attributes(_quoted(name), attributes)


def dot_text(graph: Graph) -> str:
    require_names(graph, "DOT", _UNFIT_FOR_DOT)
    # DoWhy and networkx ignore `dir`, and would take every edge of a digraph for a cause.
    are_causes = graph.kinds <= {"-->"}
    word, sign = ("digraph", "->") if are_causes else ("graph", "--")
    lines = [_dot_node(graph, name) for name in graph.nodes] + [
        _with_attributes(f"{_quoted(a)} {sign} {_quoted(b)}", {_STYLES[kind]: not are_causes})
        for a, b, kind in graph.edges
    ]
    return f"{word} {{\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def dagitty_text(graph: Graph) -> str:
    require_names(graph, "dagitty", r"\\")
    word = "pag" if graph.kinds & CIRCLE_KINDS else graph.form or ("pdag" if "---" in graph.kinds else "dag")
    sign_of = {marks: sign for sign, marks in _SIGNS.items()}
    edges = [f"{_quoted(a)} {sign_of[KINDS[kind]]} {_quoted(b)}" for a, b, kind in graph.edges]
    nodes = [
        _with_attributes(_quoted(name), {"latent": name in graph.latent, "selected": name in graph.selected})
        for name in graph.nodes
    ]
    return "\n".join([f"{word} {{", *nodes, *edges, "}\n"])
