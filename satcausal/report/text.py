"""Results in plain words."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from satcausal.graphs.graph import Edge
from satcausal.graphs.summary import Summary
from satcausal.problem import MODELS
from satcausal.records.record import STATUS_TEXT, Record, Status
from satcausal.report.words import counted, for_output, joined, section

MEANINGS = {
    "-->": "A causes B, directly or through other variables",
    "<->": "hidden causes link A and B, directly or through other variables",
    "---": "one causes the other; the evidence does not say which",
    "o->": "A causes B, or hidden causes link them; B is not a direct cause of A",
    "o-o": "A and B are linked: either may cause the other, or hidden causes link them",
}
DIRECT = "A causes B, and not only through the other variables"  # an arrow, where no cause is hidden
SHOWN_CONFLICTS = 5
TITLES = {
    Status.OPTIMAL: "Shared by all the best graphs",
    Status.FEASIBLE: "The best graph found, none of which is proven",
}


def heading(result: Record) -> list[str]:
    if result.reasoner is None:
        score = "" if result.objective is None else f", score {result.objective:,.2f}"
        return [f"Status: {result.status} ({result.method}{score}, {result.seconds:.2f} s)"]
    problem = result.reasoner.problem
    evidence = problem.evidence
    tests = f", {counts.run:,} tests" if (counts := evidence.test_counts) else ""
    meaning = result.proviso or STATUS_TEXT[result.status]
    lines = [
        f"Status: {result.status} ({meaning}), in {result.seconds:.2f} s",
        f"Model: {len(result.variables)} variables{tests}; {MODELS[problem.model]}",
    ]
    if result.graph is not None:
        name = "Score" if evidence.maximised else "Weight of the evidence that it contradicts"
        unbounded = result.bound is None or math.isinf(result.bound)
        bound = "" if result.status is Status.OPTIMAL or unbounded else f" (proven bound {result.bound:,.2f})"
        units = " nats" if evidence.in_nats and not evidence.maximised else ""
        lines.append(f"{name}: {result.objective:,.2f}{units}{bound}")
        lines += [f"Overruled knowledge: {text}" for text in result.broken_knowledge()]
    if result.conflict:
        lines += ["", "These cannot all hold:", *(f"  {text}" for text in result.conflict)]
    return lines


def findings(result: Record) -> list[str]:
    """One sentence on what the summary holds; nothing if there is no graph."""
    if result.graph is None:
        return []
    kinds = Counter(edge.kind for edge in result.summary.edges)
    counts = [
        (kinds["-->"], "cause", "causes"),
        (kinds["<->"], "link by hidden causes", "links by hidden causes"),
        (kinds["---"], "link whose direction is open", "links whose direction is open"),
        (
            kinds["o->"] + kinds["o-o"],
            "link that may or may not be causal",
            "links that may or may not be causal",
        ),
        (len(result.summary.uncertain), "uncertain link", "uncertain links"),
    ]
    found = joined([counted(*count) for count in counts if count[0]]) or "no links"
    return [f"The graph shows {found} among {counted(len(result.variables), 'variable', 'variables')}."]


def _title(result: Record) -> str:
    if result.summary.probabilities is not None:
        return "Probable links and marks, none of which is proven"
    return TITLES.get(result.status, "Estimated graph")


def _doubt(graph: Summary) -> str:
    if graph.complete:
        return "Linked in only some best graphs"
    if graph.proven:
        return "Linked in a best graph, but not proven for all"
    return "Linked in the best graph found, but not probable"


def _edge_lines(result: Record) -> list[str]:
    """With their bootstrap frequencies, if those were drawn."""
    edges = result.summary.edges
    if not (resampled := resampled_edges(result)):
        return list(map(str, edges)) or ["no edges"]
    width = max(len(str(edge)) for edge in edges)
    return [
        f"{edge!s:{width}}  "
        + "in {frequency:4.0%} of resamples; linked in {linked:4.0%}".format(**resampled[edge])
        for edge in edges
    ]


def resampled_edges(result: Record) -> dict[Edge, Mapping[str, Any]]:
    """What `edge_frequencies` found for each edge; empty for any other result."""
    listed = _bootstrap(result).get("edges", ())
    return {Edge(each["source"], each["target"], each["kind"]): each for each in listed}


def _bootstrap(result: Record) -> Mapping[str, Any]:
    return result.details.get("bootstrap", {}) if result.status is Status.HEURISTIC else {}


def frequent_links(result: Record) -> list[str]:
    links = _bootstrap(result).get("other_links", ())
    return [f"{each['source']} and {each['target']}, in {each['linked']:.0%}" for each in links]


def conflicts(result: Record) -> list[str]:
    """The findings of a classical method that gave way, as sentences."""
    return list(result.details.get("conflicts", ())) if result.status is Status.HEURISTIC else []


def _graph_lines(result: Record) -> list[str]:
    graph = result.summary
    linked = {name for edge in (*graph.edges, *graph.uncertain) for name in edge[:2]}
    lines = section(f"{_title(result)}:", _edge_lines(result))
    lines += section(f"{_doubt(graph)}:", [f"{a}, {b}" for a, b, _ in graph.uncertain])
    lines += section("Not linked here, but in many resamples:", frequent_links(result))
    alone = [name for name in graph.nodes if name not in linked]
    lines += section("Linked to nothing:", [", ".join(alone)] if alone and linked else [])
    found = conflicts(result)
    more = [f"And {len(found) - SHOWN_CONFLICTS:,} more, in the report and the JSON."]
    lines += section("Conflicts:", found[:SHOWN_CONFLICTS] + more * (len(found) > SHOWN_CONFLICTS))
    is_dag = result.reasoner is not None and result.reasoner.problem.model == "dag"
    meanings = MEANINGS | ({"-->": DIRECT} if is_dag else {})
    return lines + section(
        "Key:", [f"A {kind} B  {text}" for kind, text in meanings.items() if kind in graph.kinds]
    )


def describe(result: Record, found: Sequence[str], heading: Sequence[str]) -> str:
    """What was found comes first, and then how sure that is."""
    lines = [*found, *_graph_lines(result), ""] if result.graph else []
    return with_notes([*lines, *heading], all_notes(result))


def all_notes(result: Record) -> list[str]:
    """The result's own, and then what its model has beyond straight lines."""
    return [*result.notes, *(result.reading.term_notes() if result.reading else ())]


def with_notes(lines: Sequence[str], notes: Sequence[str]) -> str:
    return for_output("\n".join([*lines, *section("Notes:", notes)]))
