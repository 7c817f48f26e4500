"""Graphs of a time series, in which a variable's earlier values (lags) are nodes of their own."""

import re

from satcausal.graphs.graph import Graph

_LAGGED = re.compile(r"(.*)_lag([1-9]\d*)", re.DOTALL)


def lagged_name(name: str, lag: int) -> str:
    return f"{name}_lag{lag}"


def lags_of(graph: Graph) -> dict[str, tuple[str, int]]:
    """Each lagged node's variable and lag. It is empty unless all the lags' edges run into the present."""
    matches = filter(None, map(_LAGGED.fullmatch, graph.nodes))
    names = set(graph.nodes)
    lags = {match[0]: (match[1], int(match[2])) for match in matches if match[1] in names}
    if any(variable in lags for variable, _ in lags.values()):
        return {}
    for source, target, kind in graph.edges:
        between_lags = source in lags and target in lags
        open_or_backward = (target in lags and kind != "<->") or (source in lags and kind in ("---", "o-o"))
        if between_lags or open_or_backward:
            return {}
    return lags
