"""Results in plain words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from satcausal.graphs.graph import Edge
from satcausal.graphs.series import lags_of
from satcausal.graphs.summary import Summary
from satcausal.knowledge.items import Tiers
from satcausal.problem import MODELS
from satcausal.reasoning.answer import probability_text
from satcausal.reasoning.misfit import misfit_notes
from satcausal.reasoning.standing import most_telling
from satcausal.records.record import STATUS_TEXT, Record, Status
from satcausal.report.words import counted, for_output, joined, section

TENTATIVE = "-?>"  # the mark of an arrow that is not a supported cause
MEANINGS = {
    "-->": "A causes B, directly or through other variables",
    TENTATIVE: "A and B are linked; the graph points from A to B, but the evidence does not establish that",
    "<->": "in the graph, hidden causes link A and B, directly or through other variables",
    "---": "one causes the other; the evidence does not say which",
    "o->": "in the graph, A causes B or hidden causes link them",
    "o-o": "A and B are linked: either may cause the other, or hidden causes link them",
}
DIRECT = "A causes B, and not only through the other variables"  # an arrow, where no cause is hidden
UNMIXED = (
    "The sampled graphs have not mixed, so some arrows lack a verdict for want of time and not of evidence. "
    "Raise time_limit, or choose fewer columns."
)
SHOWN_CONFLICTS = 5  # The report and the JSON list them all.


def heading(result: Record) -> list[str]:
    """The lines that give a result's status, model and objective."""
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
    """One sentence that counts the causes and links found. Nothing if there is no graph."""
    if result.graph is None:
        return []
    summary, standing = result.summary, result.standing
    cause = ("link directed by time", "links directed by time")
    counts = [
        (
            len(standing.causes),
            *(("supported cause", "supported causes") if gives_verdicts(result) else cause),
        ),
        (len(standing.unsettled(summary)), "link of unsettled direction", "links of unsettled direction"),
        (len(standing.doubtful) + len(summary.uncertain), "doubtful link", "doubtful links"),
    ]
    found = joined([counted(*count) for count in counts if count[0]]) or "no links"
    return [f"Found {found} among {counted(len(result.variables), 'variable', 'variables')}."]


def gives_verdicts(result: Record) -> bool:
    return result.status is not Status.HEURISTIC


def shown_kinds(result: Record) -> dict[Edge, str]:
    """The mark of each edge of the summary. Only a supported cause keeps a plain arrow."""
    causes = set(result.standing.causes)
    return {
        edge: TENTATIVE if edge.kind == "-->" and edge not in causes else edge.kind
        for edge in result.summary.edges
    }


def advice(result: Record) -> list[str]:
    """Name the variables whose order in time would settle most directions, with a `tiers` line to edit."""
    past = lags_of(result.summary)
    tier = {name: at for at, group in enumerate(result.tiers) for name in group}
    unsettled = [
        edge
        for edge in result.standing.unsettled(result.summary)
        if not {*edge[:2]} & past.keys() and tier.get(edge.source, -1) == tier.get(edge.target, -1)
    ]
    placed, settled = most_telling(unsettled)
    if not placed or not result.types or result.method == "sbcn":
        return []
    linked = {name for edge in settled for name in edge[:2]} - {*placed}
    others = tuple(name for name in result.variables if name in linked)
    verb = "help to direct" if _has_hidden_causes(result) else "direct"
    share = "all the" if len(settled) == len(unsettled) else f"{len(settled):,} of the {len(unsettled):,}"
    return [
        f"Knowing the order in time of {joined(placed)} would {verb} {share} unsettled links.",
        "Edit this line so that its groups run from earliest to latest, and add it to the knowledge:",
        str(Tiers((*((name,) for name in placed), *[others] * bool(others)))),
    ]


def _has_hidden_causes(result: Record) -> bool:
    if result.reasoner is None:
        return result.summary.form == "pag"
    return result.reasoner.problem.model != "dag"


def _doubt(graph: Summary) -> str:
    """The title for a summary's uncertain links."""
    if graph.complete:
        return "Linked in only some best graphs"
    if graph.proven:
        return "Linked in a best graph, but not proven for all"
    return "Linked in the best graph found, but not probable"


def _edge_lines(result: Record) -> dict[Edge, str]:
    """Each edge as printed, with its bootstrap frequency if there is one, or its probability if doubtful."""
    lines = {edge: f"{edge.source} {kind} {edge.target}" for edge, kind in shown_kinds(result).items()}
    width = max(map(len, lines.values()), default=0)
    remarks = {
        edge: "in {frequency:4.0%} of resamples; linked in {linked:4.0%}".format(**found)
        for edge, found in resampled_edges(result).items()
    }
    for edge, share in result.standing.doubtful.items():
        remarks[edge] = f"linked with probability {probability_text(share)}"
    return {edge: f"{line:{width}}  {remarks.get(edge, '')}".rstrip() for edge, line in lines.items()}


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
    """The findings that a classical method had to overrule, as sentences."""
    return list(result.details.get("conflicts", ())) if result.status is Status.HEURISTIC else []


def _graph_lines(result: Record) -> list[str]:
    graph, standing, shown = result.summary, result.standing, _edge_lines(result)
    linked = {name for edge in (*graph.edges, *graph.uncertain) for name in edge[:2]}
    groups = {
        "Supported causes:" if gives_verdicts(result) else "Links directed by time:": standing.causes,
        "Links of unsettled direction:": standing.unsettled(graph),
        "Doubtful links:": standing.doubtful,
    }
    lines = [
        line for title, edges in groups.items() for line in section(title, [shown[edge] for edge in edges])
    ]
    lines += section(f"{_doubt(graph)}:", [f"{a}, {b}" for a, b, _ in graph.uncertain])
    lines += section("Not linked here, but in many resamples:", frequent_links(result))
    alone = [name for name in graph.nodes if name not in linked]
    lines += section("Linked to nothing:", [", ".join(alone)] if alone and linked else [])
    found = conflicts(result)
    more = [f"And {len(found) - SHOWN_CONFLICTS:,} more, in the report and the JSON."]
    lines += section("Conflicts:", found[:SHOWN_CONFLICTS] + more * (len(found) > SHOWN_CONFLICTS))
    meanings = MEANINGS if _has_hidden_causes(result) else MEANINGS | {"-->": DIRECT}
    kinds = set(shown_kinds(result).values())
    lines += section("Key:", [f"A {kind} B  {text}" for kind, text in meanings.items() if kind in kinds])
    return lines + section("To settle directions:", advice(result))


def describe(result: Record, found: Sequence[str], heading: Sequence[str]) -> str:
    """The printed result: what was found, then its status, then the notes."""
    lines = [*found, *_graph_lines(result), ""] if result.graph else []
    return with_notes([*lines, *heading], all_notes(result))


def all_notes(result: Record) -> list[str]:
    """The result's own notes, then those on nonlinear terms, on the graph's misfit and on its sample."""
    notes = [*result.notes, *(result.reading.term_notes() if result.reading else ())]
    if result.reasoner is None:
        return notes
    sample = result.reasoner.posterior.sample
    return [*notes, *misfit_notes(result.reasoner.misfit), *[UNMIXED] * bool(sample and not sample.has_mixed)]


def with_notes(lines: Sequence[str], notes: Sequence[str]) -> str:
    return for_output("\n".join([*lines, *section("Notes:", notes)]))
