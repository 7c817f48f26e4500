"""Graphs as GML, in which DoWhy takes them."""

from satcausal.errors import InputError
from satcausal.formats.graphs.marks import require_names
from satcausal.graphs.graph import CAUSAL_KINDS, Graph


def parse_gml(text: str) -> Graph:
    import networkx as nx

    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"the text is not a GML graph: {error}.") from None
    names = {node: str(data.get("name", data.get("label", node))) for node, data in graph.nodes(data=True)}
    Graph(names.values())  # refuses a name that two nodes have, which networkx would merge
    return Graph.from_networkx(nx.relabel_nodes(graph, names))


def gml_text(graph: Graph) -> str:
    import networkx as nx

    require_names(graph, "GML", r"\A(\(\)|\[\])\Z")  # networkx reads these two as empty lists
    for edge in graph.edges:
        if edge.kind not in CAUSAL_KINDS:
            raise InputError(
                f"DoWhy would take {edge} in GML for a cause. Write GraphML, or choose one DAG with "
                "one_dag(graph) or --as dag."
            )
    return "\n".join(nx.generate_gml(graph.to_networkx())) + "\n"
