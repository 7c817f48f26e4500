"""Tetrad's graph text and bnlearn's model strings."""

import re

from satcausal.errors import EXCERPT_LENGTH, InputError, require_known
from satcausal.formats.graphs.marks import marked_edge, require_names, require_unmarked
from satcausal.formats.parsing import at_line, numbered_lines
from satcausal.graphs.equivalence import acyclic_ancestors, require_kinds
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Edge, Graph

_MARKS = {"-": TAIL, "<": ARROW, ">": ARROW, "o": CIRCLE}
_EDGE = re.compile(r"(?:\d+\.\s+)?(\S+)\s+([-<o])-([->o])\s+(\S+)(?:\s.*)?")
_WRAPPED = r"\A\((.+)\)\Z|\A\[(.+)\]\Z"  # a latent or a selection variable
_HEADING = re.compile(r"graph \w+( \w+)?:|[\w ]*triples.*:", re.IGNORECASE)


def parse_tetrad(text: str) -> Graph:
    """Read Tetrad's graph text.

    Lines above the graph are skipped, as causal-cmd prints its settings there.
    """
    nodes: dict[str, str] = {}  # each as it is written
    edges = []
    headings: list[str] = []
    number = 1
    for number, line in numbered_lines(text):
        with at_line(number):
            if _HEADING.fullmatch(line):
                headings.append(line.lower())
            elif not headings or not line.strip("=-"):
                continue
            elif headings[-1] == "graph nodes:":
                names = filter(None, map(str.strip, re.split("[;,]", line)))
                nodes |= {re.sub(_WRAPPED, r"\1\2", name): name for name in names}
            elif headings[-1] == "graph edges:":
                edges.append(_tetrad_edge(line, nodes))
    for heading in ("Graph Nodes:", "Graph Edges:"):
        if heading.lower() not in headings:
            raise InputError(f"line {number}: The file ends before {heading!r}.")
    latent = [name for name, written in nodes.items() if written == f"({name})"]
    selected = [name for name, written in nodes.items() if written == f"[{name}]"]
    return Graph(nodes, edges, latent=latent, selected=selected)


def _tetrad_edge(line: str, nodes: dict[str, str]) -> Edge:
    if not (found := _EDGE.fullmatch(line)):
        raise InputError(f"Expected an edge such as '1. A --> B', but found {line[:EXCERPT_LENGTH]!r}.")
    a, at_a, at_b, b = found.groups()
    for name in (a, b):
        require_known("node", name, nodes)
    return marked_edge(a, b, _MARKS[at_a], _MARKS[at_b])


def tetrad_text(graph: Graph) -> str:
    require_names(graph, "Tetrad's format", rf"[\s;,]|{_WRAPPED}")
    edges = "".join(f"{number}. {edge}\n" for number, edge in enumerate(graph.edges, 1))
    for name in sorted(graph.latent & graph.selected):
        raise InputError(f"Tetrad's format cannot mark {name!r} as both latent and selected. Write dagitty.")
    nodes = (f"({n})" if n in graph.latent else f"[{n}]" if n in graph.selected else n for n in graph.nodes)
    return f"Graph Nodes:\n{';'.join(nodes)}\n\nGraph Edges:\n{edges}"


def parse_model_string(text: str) -> Graph:
    """Read a model string of bnlearn, such as [A][B][C|A:B]."""
    families: dict[str, tuple[int, list[str]]] = {}
    for number, line in numbered_lines(text):
        for found in re.finditer(r"\[([^\[\]|:]+)(?:\|([^\[\]|]+))?\]|\S", line):
            if found[1] is None or found[1] in families:
                raise InputError(
                    f"line {number}: Expected a new node, as in [A] or [C|A:B], but found "
                    f"{line[found.start() :][:EXCERPT_LENGTH]!r}."
                )
            families[found[1]] = number, found[2].split(":") if found[2] else []
    edges = []
    for child, (number, parents) in families.items():
        with at_line(number):
            for parent in parents:
                require_known("node", parent, families)
                edges.append(marked_edge(parent, child, TAIL, ARROW))
    return Graph(families, edges)


def model_string(graph: Graph) -> str:
    require_kinds(graph, ["-->"], "A model string holds a DAG")
    acyclic_ancestors(graph, "A model string holds a DAG")
    require_names(graph, "A model string", r"[\[\]|:]")
    require_unmarked(graph, "A model string")
    families = (f"{node}|{':'.join(graph.parents(node))}".removesuffix("|") for node in graph.nodes)
    return "".join(f"[{family}]" for family in families) + "\n"
