"""Read and write graphs in every form: the field's files and objects, our JSON, and results."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from satcausal.errors import InputError, require_known
from satcausal.formats.bif import parse_bif, write_bif
from satcausal.formats.graphs import delimited, dot, gml, graphml
from satcausal.formats.graphs.objects import graph_in
from satcausal.formats.graphs.text import model_string, parse_model_string, parse_tetrad, tetrad_text
from satcausal.formats.parsing import COMMENTS, in_file
from satcausal.formats.text import PathLike, atomic_writer, is_inline, read_text
from satcausal.graphs.graph import Graph
from satcausal.graphs.network import DiscreteNetwork
from satcausal.storage import graph_json

_READERS: dict[str, Callable[[str], Graph | DiscreteNetwork]] = {
    "dot": dot.parse_dot,
    "dagitty": dot.parse_dagitty,
    "graphml": graphml.parse_graphml,
    "gml": gml.parse_gml,
    "json": graph_json.parse_json,
    "tetrad": parse_tetrad,
    "bnlearn": parse_model_string,
    "bif": parse_bif,
    **{name: partial(delimited.parse_table, format=name) for name in ("edges", *delimited.CODINGS)},
}
_WRITERS: dict[str, Callable[[Graph], str]] = {
    "dot": dot.dot_text,
    "dagitty": dot.dagitty_text,
    "graphml": graphml.graphml_text,
    "gml": gml.gml_text,
    "json": graph_json.json_text,
    "tetrad": tetrad_text,
    "bnlearn": model_string,
    "edges": delimited.edge_list,
    **{name: partial(delimited.matrix_text, coding=name) for name in delimited.CODINGS},
}
_SUFFIXES = {".gv": "dot", ".txt": "tetrad", ".csv": "edges"} | {
    f".{name}": name for name in ("dot", "dagitty", "graphml", "gml", "json", "bif")
}
_TITLE = r'(\s+[\w.-]+|\s*"[^"]*")?\s*\{'
# How each format begins, after any comments. Any other text is read as a table.
_OPENINGS = {
    "dot": rf"(strict\s+)?({'|'.join(dot.DOT_WORDS)}){_TITLE}",
    "dagitty": rf"(strict\s+)?({'|'.join(dot.DAGITTY_WORDS)}){_TITLE}",
    "bif": r"(network|variable)\b[^,;{]*\{",
    "graphml": r"<(\?xml|graphml|!--)",
    "gml": r'((creator|version)\s+("[^"]*"|[\d.]+)\s+)*graph\s*\[',
    "json": r"\{",
    "tetrad": r"graph nodes:",
    "bnlearn": r"\[",
}


def _detected(text: str) -> str | None:
    for name, opening in _OPENINGS.items():
        if re.match(rf"(?:\s+|{COMMENTS}|#[^\n]*)*+{opening}", text, re.IGNORECASE):
            return name
    return "tetrad" if re.search(r"(?im)^[ \t]*graph nodes:\s*$", text) else None  # below causal-cmd's report


def read_model(path: PathLike, format: str | None = None, *, member: bool = False) -> Graph | DiscreteNetwork:
    """As `read_graph`, but a BIF file keeps its probabilities. `member` is as for `load_graph`."""
    if format is not None:
        require_known("graph format", format, _READERS)
    is_text = is_inline(path)
    text = str(path).replace("\r\n", "\n") if is_text else read_text(path)
    with in_file("the graph's text" if is_text else path):
        if not text.strip():
            raise InputError("line 1: The file is empty.")
        format = format or _detected(text)
        if format == "json":
            return graph_json.parse_json(text, member)
        return _READERS[format](text) if format else delimited.parse_table(text)


def read_graph(path: PathLike, format: str | None = None) -> Graph:
    """Read a graph. Without a `format`, the file's content decides.

    An adjacency matrix does not show whether its rows are causes or effects, so it needs a `format`, or a
    label in its top left cell that says so.

    Parameters
    ----------
    path
        A graph, a network or a saved result. A string may also be the text of one. DOT and dagitty files may
        nest 50 braces and hold 2,000,000 edges.
    format
        "dot", "dagitty", "graphml", "gml", "json", "tetrad", "bnlearn", "bif", "edges", or a matrix's
        coding: "matrix", "pcalg", "pcalg-pag" or "causal-learn".

    Returns
    -------
    Graph
        The graph, with any marks that the file leaves open.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> sc.write_graph(chain, "chain.dot")
    >>> sc.read_graph("chain.dot") == chain
    True
    """
    model = read_model(path, format)
    return model.graph if isinstance(model, DiscreteNetwork) else model


def write_graph(graph: Any, path: PathLike, format: str | None = None) -> None:
    """Write a graph, a network or a fitted model. Without a `format`, the suffix decides.

    A format that cannot hold one of the names or edges refuses the graph. JSON holds any name, and no other
    format holds control characters. Dagitty's refuses backslashes, BIF double quotes, Tetrad's spaces, commas
    and semicolons, and bnlearn's square brackets, bars and colons. DOT refuses a leading "%", and an unpaired
    backslash at the end or before a quote. Edge lists and matrices refuse a space at either end of a name.

    Parameters
    ----------
    graph
        Any graph. A result is written as its `summary`.
    path
        The file to write.
    format
        As for `read_graph`.

    Returns
    -------
    None
        If writing fails, an existing file at the path is left unchanged.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> sc.write_graph(chain, "chain.csv", format="pcalg")
    """
    format = format or _SUFFIXES.get(Path(path).suffix.lower())
    if format is None:
        raise InputError(
            f"The suffix of {str(path)!r} is none of {', '.join(_SUFFIXES)}. "
            f"Change it, or give a format: {', '.join(_READERS)}."
        )
    require_known("graph format", format, _READERS)
    if format == "bif":
        write_bif(graph, path)
        return
    text = _WRITERS[format](load_graph(graph))
    with atomic_writer(path) as stream:
        stream.write(text)


def _is_instance(given: object, module: str, name: str) -> bool:
    """`isinstance` without the import: if the module is not loaded, nothing is of its type."""
    return module in sys.modules and isinstance(given, getattr(sys.modules[module], name))


def _listed_graph(edges: Any, option: str) -> Graph:
    edges = list(edges)
    for edge in edges:
        are_words = isinstance(edge, tuple | list) and all(isinstance(part, str) for part in edge)
        if not are_words or len(edge) not in (2, 3):
            raise InputError(f"{option} lists {repr(edge)[:80]}, which is no edge such as ('a', 'b').")
    return Graph(dict.fromkeys(name for edge in edges for name in edge[:2]), edges)


def load_graph(given: Any, option: str = "graph", *, member: bool = False) -> Graph:
    """Convert anything that users may pass as a graph to a `Graph`. `option` names it in error messages.

    A result, saved or not, gives its `summary`. With `member` it gives its `graph`, which is one member of
    the equivalence class.
    """
    if isinstance(given, str | os.PathLike):
        given = read_model(given, member=member)
    if _is_instance(given, "satcausal.records.record", "Record"):
        if given.graph is None:
            raise InputError(f"There is no graph: the status is {given.status}.")
        return given.graph if member else given.summary
    if _is_instance(given, "pandas", "DataFrame"):
        return delimited.frame_graph(given)
    if (graph := graph_in(given)) is not None:
        return graph
    if isinstance(given, Mapping) and {"nodes", "edges"} <= given.keys():
        return graph_json.parse_json(json.dumps(dict(given), default=repr))
    if isinstance(given, list | tuple | set) and given:
        return _listed_graph(given, option)
    raise InputError(
        f"{option} must be a Graph, a result, a graph of networkx, DoWhy, pgmpy or causal-learn, a list of "
        f"edges, or a graph's file or text, not {type(given).__name__}."
    )


def as_oracle(data: Any) -> Any:
    """For an argument that may be a table or a graph: convert a graph, and return anything else unchanged.

    A file or a DataFrame always counts as a table here.
    """
    if is_inline(data) and _detected(data):
        data = load_graph(data)
    graph = graph_in(data, depth=0)  # not inside other objects: a simulation holds a graph, but is no oracle
    if graph is None:
        return data
    graph.require_no_selection("an oracle")
    return graph


def over_variables(graph: Graph, variables: Sequence[str]) -> Graph:
    """The graph over a table's variables. Variables that the graph lacks become isolated nodes."""
    known = dict.fromkeys(variables)
    for node in graph.nodes:
        require_known("variable", node, known)
    return graph.reordered(variables)
