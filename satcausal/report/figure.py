"""A result's graph as a figure for a paper: tiers as rows, and edges with their probability and sign."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from satcausal.effects.sources import sampled_graphs
from satcausal.graphs.agreement import edge_shares
from satcausal.graphs.graph import Edge, Graph
from satcausal.graphs.summary import Summary
from satcausal.records.profile import WIDEST
from satcausal.records.record import Record
from satcausal.report.drawing import KEY, TENTATIVE_ARROW, Drawing, KeyLine
from satcausal.report.picture import BLUE, RED
from satcausal.report.series import folded
from satcausal.report.text import TENTATIVE, resampled_edges, shown_kinds

GRAPHS = 500  # sampled for edge probabilities, whose standard error is then at most about 0.02
# Labels would crowd a large graph. Up to the first number of edges, those whose support is below SURE are
# labelled. Up to the second, only those below DOUBTFUL are. Beyond that, none are.
ALL_LABELLED, SOME_LABELLED = 20, 70
SURE, DOUBTFUL = 0.99, 0.95
MOST_IN_FOOTNOTE = 40  # names
PLAIN_LEVELS = {"1", "yes", "true", "y"}  # these are plainly the level coded as 1, and need no caption
SIGNS = {1: ("+", BLUE), -1: ("−", RED)}


class Support(NamedTuple):
    """The probability or bootstrap frequency of each edge of the summary."""

    name: str  # which of the two it is
    shares: dict[Edge, float]


def edge_support(result: Record) -> Support | None:
    """Bootstrap frequencies if they were drawn, or else probabilities if the evidence gives any."""
    if resampled := resampled_edges(result):
        return Support("bootstrap frequency", {edge: each["frequency"] for edge, each in resampled.items()})
    edges = result.summary.edges + result.summary.uncertain
    if result.reasoner is None or not edges or len(result.variables) > WIDEST:
        return None
    graphs = sampled_graphs(result.inquiry(), GRAPHS)
    views = ((result.reasoner.features.view(graph), weight) for graph, weight in graphs)
    return Support("probability", edge_shares(edges, views)) if graphs else None


def edge_signs(result: Record) -> dict[Edge, int]:
    """The sign of each edge that is causal in one direction or the other. Other edges have none."""
    signs = result.profile.signs if result.types else {}
    found = {
        edge: signs.get(edge[:2]) or (signs.get((edge.target, edge.source)) if edge.kind == "---" else None)
        for edge in result.summary.edges
        if edge.kind in ("-->", "---")
    }
    return {edge: sign for edge, sign in found.items() if sign}


def share_text(share: float, support: Support) -> str:
    """A sampled probability is never printed as 1, since sampling cannot show that an edge is certain."""
    return ">0.99" if share > 0.99 and support.name == "probability" else f"{share:.2f}"


def _labels(edges: tuple[Edge, ...], signs: Mapping[Edge, int], support: Support | None) -> dict[Edge, str]:
    labels, every = {}, len(edges) <= ALL_LABELLED
    for edge in edges if len(edges) <= SOME_LABELLED else ():
        parts = []
        if support and support.shares[edge] < (SURE if every else DOUBTFUL):
            parts.append(share_text(support.shares[edge], support))
        if every and edge in signs:  # after the number, since "+0.8" would look like a coefficient
            parts.append(("({})" if parts else "{}").format(SIGNS[signs[edge]][0]))
        if parts:
            labels[edge] = " ".join(parts)
    return labels


def _legend(signs: Mapping[Edge, int], edges: Sequence[Edge], tentative: Sequence[Edge]) -> list[KeyLine]:
    """A line of the key for each kind and sign drawn. A tentative arrow counts as an undirected link."""
    drawn = {(edge.kind, signs.get(edge)) for edge in edges}
    drawn |= {("---", signs[edge]) for edge in tentative if edge in signs}
    words = {
        ("-->", 1): "causes, and raises",
        ("-->", -1): "causes, and lowers",
        ("-->", None): "causes, with no clear sign" if signs else KEY["-->"],
        ("---", 1): "one raises the other; the direction is open",
        ("---", -1): "one lowers the other; the direction is open",
        ("---", None): KEY["---"],
    }
    return [
        KeyLine(text, kind, SIGNS[sign][1] if sign else "")
        for (kind, sign), text in words.items()
        if (kind, sign) in drawn
    ]


def _support_note(support: Support, edges: int) -> str:
    measure = f"the {support.name} of each edge as drawn"
    if edges <= ALL_LABELLED:
        return f"Numbers give {measure}. Where there is no number, it is at least {SURE}."
    if edges <= SOME_LABELLED:
        return f"Width shows {measure}; numbers give those under {DOUBTFUL}."
    return f"Width shows {measure}."


def _footnote(title: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - MOST_IN_FOOTNOTE:,} more" * (len(names) > MOST_IN_FOOTNOTE)
    return [f"{title}: {', '.join(names[:MOST_IN_FOOTNOTE])}{more}."] if names else []


def result_drawing(result: Record, title: str) -> Drawing:
    summary, support, signs = result.summary, edge_support(result), edge_signs(result)
    edges = summary.edges + summary.uncertain
    labels = _labels(edges, signs, support)
    notes = [_support_note(support, len(edges))] if support and edges else []
    tentative = [edge for edge, kind in shown_kinds(result).items() if kind == TENTATIVE]
    if series := folded(summary, title, labels, tentative):
        return replace(series, footnotes=notes if labels else [])
    ends = {name for edge in edges for name in edge[:2]}
    columns = result.reading.columns if result.reading else {}
    constant = [name for name, column in columns.items() if column.constant]
    notes += _footnote("Linked to nothing", [n for n in summary.nodes if n not in ends and n not in constant])
    notes += _footnote("Constant", constant)
    counted = result.profile.counted_levels if signs else {}
    linked = [name for name in summary.nodes if name in ends]
    style: dict[str, Any] = {
        "captions": {name: level for name, level in counted.items() if level.casefold() not in PLAIN_LEVELS},
        "edge_labels": labels,
        "edge_widths": {edge: 0.4 + 1.1 * share**2 for edge, share in support.shares.items()}
        if support
        else {},
        "edge_colors": {edge: SIGNS[sign][1] for edge, sign in signs.items()},
        "legend": _legend(signs, [edge for edge in summary.edges if edge not in tentative], tentative),
        "strokes": {edge[:2]: TENTATIVE_ARROW for edge in tentative},
    }
    shown: Graph = Summary(linked, summary.edges, summary.uncertain, summary.complete)
    return Drawing(shown, title, tiers=result.tiers, footnotes=notes, **style)
