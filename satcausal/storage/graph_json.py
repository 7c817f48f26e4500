"""A graph as JSON, alone or as the summary of a saved result."""

import json
import warnings

from satcausal.errors import InputError
from satcausal.formats.json_files import json_value
from satcausal.graphs.graph import Graph

FORMAT_VERSION = 1


def _shown_graph(result: dict, member: bool) -> Graph:
    from satcausal.storage.reading import saved_summary

    if result["graph"] is None:
        raise InputError(f"this result has no graph: its status is {result['status']}.")
    if member:
        return Graph.from_dict(result["graph"])
    summary = saved_summary(result)
    if summary.uncertain:
        count = len(summary.uncertain)
        warnings.warn(
            f"The graph lacks {count} links that not all best graphs are known to have.", stacklevel=2
        )
    return Graph(summary.nodes, summary.edges, form=summary.form)


def parse_json(text: str, member: bool = False) -> Graph:
    """Read a graph, or a result's summary: the graph that it printed. With `member`, its best graph."""
    from satcausal.storage import problems  # it loads the engines

    try:
        content = json_value(text)
        is_result = "status" in content and "summary" in content
        newest = problems.FORMAT_VERSION if is_result else FORMAT_VERSION
        if content.get("format_version", newest) not in range(1, newest + 1):
            raise InputError("the format version is unknown. Upgrade satcausal.")
        if is_result:
            return _shown_graph(content, member)
        content = content.get("summary") or content.get("graph") or content
        if not isinstance(content["nodes"], list) or not all(isinstance(n, str) for n in content["nodes"]):
            raise TypeError
        return Graph.from_dict(content)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(
            'the JSON is not a graph: {"nodes": [names], "edges": [{"source", "target", "kind"}]}.'
        ) from None


def json_text(graph: Graph) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **graph.to_dict()}, indent=1) + "\n"
