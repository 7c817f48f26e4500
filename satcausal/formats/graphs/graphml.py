"""Graphs as GraphML, which keeps each edge's kind beside its ends."""

import warnings
from xml.etree.ElementTree import ParseError

from satcausal.errors import InputError
from satcausal.formats.graphs.marks import relabelled, require_names
from satcausal.graphs.graph import Graph


def _identifier(value: str | None) -> str:
    if value is None:
        raise ValueError("a node lacks its id, or an edge one of its ends")
    return value


def parse_graphml(text: str) -> Graph:
    import networkx as nx

    try:
        with warnings.catch_warnings(action="ignore"):  # about attributes that we do not read
            graph = nx.parse_graphml(text, node_type=_identifier)
    except ParseError as error:
        raise InputError(f"line {error.position[0]}: The XML is damaged: {error}.") from None
    except (nx.NetworkXError, LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"the XML is not a GraphML graph: {error}.") from None
    labels = {node: data.get("name", data.get("label")) for node, data in graph.nodes(data=True)}
    return relabelled(Graph.from_networkx(graph), labels)


def graphml_text(graph: Graph) -> str:
    import networkx as nx

    require_names(graph, "GraphML")
    keyed: nx.MultiDiGraph = nx.MultiDiGraph()  # its keys become the edges' ids, which must all differ
    keyed.add_nodes_from(graph.to_networkx(kinds=True).nodes(data=True))
    keyed.add_edges_from((a, b, f"e{at}", {"kind": kind}) for at, (a, b, kind) in enumerate(graph.edges))
    # Outside ASCII, networkx writes character references, so no declaration of the encoding is needed.
    return "\n".join(nx.generate_graphml(keyed, named_key_ids=True)) + "\n"
