"""What the report says about a result."""

import json
import math
import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import pandas as pd

from satcausal.effects.record import EffectRecord
from satcausal.errors import InputError
from satcausal.evidence.base import TestCounts
from satcausal.formats.text import PAGES, PathLike, atomic_writer, output_suffix
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import ancestor
from satcausal.reasoning.answer import Answer, probability_text
from satcausal.records.record import Record, Status
from satcausal.report.charts import margins_picture
from satcausal.report.effect_sections import arrow_effects, effect_section
from satcausal.report.effect_text import finding
from satcausal.report.figure import SIGNS, edge_signs, edge_support, share_text
from satcausal.report.mechanisms import mechanism_sections
from satcausal.report.methods import Methods
from satcausal.report.page import FOLDED_FROM, Listing, Section, listing, page
from satcausal.report.picture import Picture
from satcausal.report.pictures import CHARTS, graph_title, objective_name, units
from satcausal.report.table_sections import data_section, fit_sections, shape_sections
from satcausal.report.text import advice, conflicts, frequent_links, shown_kinds
from satcausal.report.verdicts import (
    OPEN,
    SUPPORTED,
    claim,
    margin_text,
    missable_text,
    tally,
    verdict_groups,
    verdict_rule,
)

ALL_PAIRS = 25  # variables. With more, asking about every pair is slow, so only linked pairs are asked about.
LONGEST_DETAIL = 2000  # characters of each of the method's own findings
HIDDEN_CAUSES = {
    False: "No hidden confounders: whatever causes two of the variables is itself one of them.",
    True: "Hidden confounders are allowed: two variables may share a cause that was not measured.",
}
FEEDBACK = {
    False: "No feedback: no variable causes itself through others.",
    True: "Feedback is allowed, and the system was measured at equilibrium.",
}
ALWAYS = (
    "Every dependence comes from the causal graph, and no effects cancel out exactly (faithfulness).",
    "The rows are independent, and which rows were sampled does not depend on the variables.",
)
PROOF = {
    Status.OPTIMAL: "The search ended with a proof that no allowed graph does better.",
    Status.FEASIBLE: "This graph is not proven best. The optimum lies between it and the bound.",
    Status.INFEASIBLE: "It is proven that no graph obeys all the hard facts and knowledge.",
    Status.UNKNOWN: "The search stopped before it found an allowed graph, or proved that there is none.",
    Status.HEURISTIC: "This method is a heuristic: it proves nothing about its graph.",
}


class Look(NamedTuple):
    """The parts of the page that a subclass of `Result` may override."""

    heading: list[str]
    draw_graph: Callable[[], Picture]
    sections: Sequence[Section]  # they follow the graph
    assumptions: Sequence[str]


def _graph(result: Record, look: Look) -> Section:
    summary = result.summary
    lead = "A solid arrow is a supported cause. Any other direction is not established."
    paragraphs = [lead if result.tiers else f"{lead} A variable's height on the page has no meaning."]
    if summary.probabilities is not None:
        paragraphs.append("No graph is proven best. Each link and mark is likelier than not, but not proven.")
    if result.reasoner and result.reasoner.problem.model == "latent":
        paragraphs.append("With hidden variables allowed, an arrow shows a cause that need not be direct.")
    others = Listing(
        "Not linked here, but in many resamples", [], [[each] for each in frequent_links(result)]
    )
    picture = graph_title(result), look.draw_graph()
    *words, knowledge = advice(result) or [""]
    paragraphs += [" ".join(words)] * bool(words)
    return Section("Graph", paragraphs, code=knowledge, pictures=[picture], listings=[_edges(result), others])


def _edges(result: Record) -> Listing:
    summary, kinds = result.summary, shown_kinds(result)
    support, signs = (edge_support(result), edge_signs(result)) if result.method != "sbcn" else (None, {})
    rows = [
        (
            edge.source,
            kinds.get(edge, "uncertain"),
            edge.target,
            *[SIGNS[signs[edge]][0] if edge in signs else ""] * bool(signs),
            *([share_text(support.shares[edge], support)] if support else []),
        )
        for edge in (*summary.edges, *summary.uncertain)
    ]
    columns = [
        "From",
        "Kind",
        "To",
        *["Sign"] * bool(signs),
        *([support.name.capitalize()] if support else []),
    ]
    return listing("Edges", columns, rows, [len(columns) - 1] * bool(support), fold=True)


def _verdict_listing(title: str, answers: list[Answer]) -> Listing:
    columns, rows = ["Claim", "Probability of a cause", "Margin", "Could have been missed"], []
    for answer in answers:
        is_shown = answer.probability is not None and not answer.only_seems_sure
        probability = probability_text(answer.probability or 0) if is_shown else ""
        rows.append((claim(answer), probability, margin_text(answer), missable_text(answer)))
    # The two leading lists show margins only if they have no probabilities to show.
    leads = title in (SUPPORTED, OPEN)
    kept = [at for at in range(len(columns)) if any(row[at] for row in rows)]
    kept = [at for at in kept if not (leads and at == 2 and 1 in kept)]
    cells = [[row[at] for at in kept] for row in rows]
    return listing(title, [columns[at] for at in kept], cells, [1, 2])._replace(
        folded=not leads or (title == OPEN and len(cells) >= FOLDED_FROM)
    )


def _ends(answer: Answer) -> tuple[str, ...]:
    return next(answer.statement.atoms()).names


def _verdicts(result: Record) -> Section:
    title, names = "Does A cause B?", result.variables
    if not result.is_solved and not result.inquiry().reasoner.posterior.can_sample:
        return Section(title, ["Verdicts need a proven optimum. Run again with a longer time limit."])
    linked = Graph(names, result.summary.edges + result.summary.uncertain)
    everything = len(names) <= ALL_PAIRS
    pairs = [
        (names[a], names[b])
        for a, b in permutations(range(len(names)), 2)
        if everything or linked.adjacency[a, b]
    ]
    answers = result.inquiry().answers(ancestor(*pair) for pair in pairs)
    if not answers:
        return Section(title, ["There are no pairs to ask about."])
    groups = verdict_groups(answers)
    listings = [_verdict_listing(*group) for group in groups.items()]
    listings.append(Listing("How verdicts are reached", [], [[verdict_rule(answers)]], folded=True))
    paragraphs = [f"Directly or through other variables. {tally(groups)}"]
    if unsettled := sum(each.is_open and each.likely is None for each in answers):
        paragraphs.append(
            f"{unsettled:,} pairs are undetermined only so far: a longer time limit may settle them."
        )
    if not everything:
        return Section(title, [*paragraphs, "Only the linked pairs were asked about."], listings=listings)
    rows = [(*_ends(each), each.margin, each.exact, str(each.verdict)) for each in answers]
    table = pd.DataFrame(rows, columns=["source", "target", "margin", "exact", "verdict"])
    picture = "Heat map of the margins", margins_picture(names, table, units(result))
    return Section(title, paragraphs, listings=listings, folded_pictures=[picture])


def _overruled(result: Record, counts: TestCounts) -> Section:
    inquiry = result.inquiry()
    tests = inquiry.problem.evidence.overruled(inquiry.graph, inquiry.problem.separation)
    rows: list[tuple[str, ...]] = [
        (
            f"{x} and {y}",
            "independent" if independent else "dependent",
            ", ".join(given),
            ", ".join(acted),
            f"{weight:,.2f}",
        )
        for x, y, given, independent, weight, acted in tests
    ]
    columns = ["Pair", "The test found", "Given", "Setting", "Weight"]
    if not any(test.intervened for test in tests):
        columns, rows = columns[:3] + columns[4:], [row[:3] + row[4:] for row in rows]
    text = f"The best graph found agrees with all {counts.run:,} tests."
    if rows:
        text = (
            f"The best graph found contradicts {len(rows):,} of the {counts.run:,} tests. Small weights are "
            "to be expected from chance. Large weights suggest that an assumption fails."
        )
    return Section(
        "Overruled tests",
        [text],
        listings=[listing("Heaviest first", columns, rows, [len(columns) - 1], True)],
    )


def _assumptions(result: Record, look: Look) -> Section:
    lead = ["The findings are causal only as far as these hold."]
    if result.reasoner is None:
        own = f"The model that {result.method} assumes, and its tests or score, suit the data."
        return Section("Assumptions", lead, [own, *ALWAYS, *look.assumptions])
    problem = result.reasoner.problem
    points = [HIDDEN_CAUSES[problem.model != "dag"], FEEDBACK[problem.model == "cyclic"], *ALWAYS]
    points += look.assumptions
    if problem.model == "cyclic" and problem.separation == "d":
        points.append("The feedback is linear, so that d-separation applies.")
    points.append(
        f"The {'score suits' if problem.evidence.maximised else 'independence tests suit'} the data."
    )
    broken = set(result.broken_knowledge()) if result.graph else set()
    rows = [
        (text, "must hold" if weight == math.inf else f"weight {weight:g}" + ", overruled" * (text in broken))
        for _, weight, text in problem.knowledge.rules
    ]
    return Section(
        "Assumptions", lead, points, listings=[listing("Knowledge given", ["Statement", "Strength"], rows)]
    )


def _proof(result: Record) -> Section:
    values = {objective_name(result).capitalize(): result.objective, "Proven bound": result.bound}
    points = [
        f"{name}: {value:,.4f}"
        for name, value in values.items()
        if value is not None and math.isfinite(value)
    ]
    engine = f", with the {result.engine} engine" if result.engine else ""
    points.append(f"Method: {result.method}{engine}, in {result.seconds:.2f} seconds")
    if engine and result.graph:
        points.append("The graph's constraints and objective were checked again outside the solver.")
    pictures = [("The bound against time", CHARTS["history"](result))] if len(result.history) > 1 else []
    findings = [
        (key, json.dumps(value, ensure_ascii=False)[:LONGEST_DETAIL]) for key, value in result.details.items()
    ]
    details = listing("The method's own findings", ["Name", "Value"], findings, fold=True)
    claim = f"This graph is {result.proviso}." if result.proviso else PROOF[result.status]
    return Section("Proof", [claim], points, listings=[details], folded_pictures=pictures)


def _reproduction(command: str | Sequence[str] | None) -> Section:
    if command is None:
        text = (
            'This page was made from Python. After result.save("result.json"), this command makes it again.'
        )
        return Section("Reproduce", [text], code="satcausal show result.json --report report.html")
    code = command if isinstance(command, str) else shlex.join(command)
    return Section("Reproduce", ["Run this in the folder where the report was made."], code=code)


def _conflicts(result: Record) -> Iterator[Section]:
    if found := conflicts(result):
        lead = (
            "These findings were overruled by stronger ones or by knowledge. Do not rely on the arrows near "
            "them."
        )
        yield Section("Conflicts", [lead], listings=[listing("Conflicts", [], [[each] for each in found])])


def _methods(result: Record | None, effects: Sequence[EffectRecord]) -> Section:
    methods = Methods(result, effects)
    return Section("Methods", [methods.text], methods.sources)


def _findings(result: Record, look: Look, effects: Sequence[EffectRecord]) -> Iterator[Section]:
    yield from (effect_section(effect, result.tiers) for effect in effects)
    if result.graph is not None:
        yield _graph(result, look)
        yield from shape_sections(result)
        yield from mechanism_sections(result)
        yield from look.sections
        yield from _conflicts(result)
        if not effects:
            yield from arrow_effects(result)
        if result.reasoner:
            yield _verdicts(result)
        yield from fit_sections(result)
        if result.reasoner and (counts := result.reasoner.problem.evidence.test_counts):
            yield _overruled(result, counts)


def write_report(
    result: Record,
    path: PathLike,
    command: str | Sequence[str] | None,
    look: Look,
    effects: Sequence[EffectRecord] = (),
) -> None:
    output_suffix(path, PAGES)
    if not isinstance(effects, Sequence) or not all(isinstance(each, EffectRecord) for each in effects):
        raise InputError("effects must be a list of what satcausal.effect returns.")
    sections = [
        *_findings(result, look, effects),
        data_section(result),
        _assumptions(result, look),
        _proof(result),
        *[_methods(result, effects)] * bool(result.graph),
        *[_reproduction(command)] * (command is not None or not effects),
    ]
    leads = [finding(effect)[0] for effect in effects]
    _write(path, page(result.status, leads + look.heading + result.model_findings(), sections))


def write_effect_report(effect: EffectRecord, path: PathLike, command: str | Sequence[str] | None) -> None:
    """The report of an effect that was estimated on a graph that the user gave."""
    output_suffix(path, PAGES)
    assumed = ["The graph that was given is true, and lacks no link or shared cause."]
    sections = [effect_section(effect), Section("Assumptions", points=assumed), _methods(None, [effect])]
    sections += [_reproduction(command)] * (command is not None)
    _write(path, page("", finding(effect)[:1], sections, "Causal effect report"))


def _write(path: PathLike, text: str) -> None:
    with atomic_writer(path) as stream:
        stream.write(text)
