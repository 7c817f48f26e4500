"""The one door for graphs in files: the field's formats, our own JSON, and saved results."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from satcausal.errors import InputError, require_known
from satcausal.formats.bif import Fitted, parse_bif, write_bif
from satcausal.formats.graphs import delimited, dot, graphml
from satcausal.formats.graphs.text import model_string, parse_model_string, parse_tetrad, tetrad_text
from satcausal.formats.parsing import COMMENTS, in_file
from satcausal.formats.text import PathLike, atomic_writer, read_text
from satcausal.graphs.graph import Graph
from satcausal.graphs.network import DiscreteNetwork
from satcausal.storage import graph_json

_READERS: dict[str, Callable[[str], Graph | DiscreteNetwork]] = {
    "dot": dot.parse_dot,
    "dagitty": dot.parse_dagitty,
    "graphml": graphml.parse_graphml,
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
    "json": graph_json.json_text,
    "tetrad": tetrad_text,
    "bnlearn": model_string,
    "edges": delimited.edge_list,
    **{name: partial(delimited.matrix_text, coding=name) for name in delimited.CODINGS},
}
_SUFFIXES = {".gv": "dot", ".txt": "tetrad", ".csv": "edges"} | {
    f".{name}": name for name in ("dot", "dagitty", "graphml", "json", "bif")
}
_TITLE = r'(\s+[\w.-]+|\s*"[^"]*")?\s*\{'
# How each format begins, after any comments. Anything else is taken for a table.
_OPENINGS = {
    "dot": rf"(strict\s+)?({'|'.join(dot.DOT_WORDS)}){_TITLE}",
    "dagitty": rf"(strict\s+)?({'|'.join(dot.DAGITTY_WORDS)}){_TITLE}",
    "bif": r"(network|variable)\b[^,;{]*\{",
    "graphml": r"<(\?xml|graphml|!--)",
    "json": r"\{",
    "tetrad": r"graph nodes:",
    "bnlearn": r"\[",
}


def _detected(text: str) -> str | None:
    for name, opening in _OPENINGS.items():
        if re.match(rf"(?:\s+|{COMMENTS}|#[^\n]*)*+{opening}", text, re.IGNORECASE):
            return name
    return None


def read_model(path: PathLike, format: str | None = None) -> Graph | DiscreteNetwork:
    """As `read_graph`, but a BIF file keeps its probabilities."""
    if format is not None:
        require_known("graph format", format, _READERS)
    text = read_text(path)
    with in_file(path):
        if not text.strip():
            raise InputError("line 1: The file is empty.")
        format = format or _detected(text)
        return _READERS[format](text) if format else delimited.parse_table(text)


def read_graph(path: PathLike, format: str | None = None) -> Graph:
    """Read a graph. Without a `format`, the file's content decides.

    Zeros and ones do not show which way a matrix runs, so it needs a format or a mark in its top left cell.

    Parameters
    ----------
    path
        A graph, a network or a saved result.
    format
        "dot", "dagitty", "graphml", "json", "tetrad", "bnlearn", "bif", "edges", or a matrix's coding:
        "matrix", "pcalg", "pcalg-pag" or "causal-learn".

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


def write_graph(graph: Graph | DiscreteNetwork | Fitted, path: PathLike, format: str | None = None) -> None:
    """Write a graph, a network or a fitted model. Without a `format`, the suffix decides.

    A format that cannot hold one of the names or edges refuses the graph.

    Parameters
    ----------
    graph
        Such as a result's `summary` or `graph`.
    path
        The file to write.
    format
        As for `read_graph`.

    Returns
    -------
    None
        If writing fails, an earlier file at the path stands.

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
    # A result has a `graph` too, but writing it unasked would pass off open arrows as findings.
    drawn = getattr(graph, "graph", None) if hasattr(graph, "tables") else graph
    if not isinstance(drawn, Graph):
        raise InputError(
            f"Expected a Graph, such as result.summary or result.graph, not a {type(graph).__name__}."
        )
    text = _WRITERS[format](drawn)
    with atomic_writer(path) as stream:
        stream.write(text)


def load_graph(given: Any, option: str = "graph") -> Graph:
    if isinstance(given, str | os.PathLike):
        return read_graph(given)
    if hasattr(given, "is_directed"):
        return Graph.from_networkx(given)
    if not isinstance(given, Graph):
        raise InputError(f"{option} must be a Graph, a networkx graph or a file, not {type(given).__name__}.")
    return given


def over_variables(graph: Graph, variables: Sequence[str]) -> Graph:
    """The graph over a table's variables. Those that it lacks are unconnected."""
    known = dict.fromkeys(variables)
    for node in graph.nodes:
        require_known("variable", node, known)
    return graph.reordered(variables)
