"""What the report says about effects."""

from collections.abc import Iterator, Sequence

from satcausal.effects.analysis import analyse
from satcausal.effects.record import EffectRecord
from satcausal.effects.sources import ResultGraphs
from satcausal.errors import InputError
from satcausal.knowledge.rules import Knowledge
from satcausal.reasoning.answer import probability_text
from satcausal.records.record import Record
from satcausal.report.effect_figure import effect_picture
from satcausal.report.effect_text import details, finding, names, numbers, span
from satcausal.report.page import Listing, Section, listing

# A report estimates at most this many effects unasked, and fewer on a long table, so that it stays quick.
MOST_ARROWS, ROWS_IN_ALL = 30, 60_000


def effect_section(effect: EffectRecord, tiers: Sequence[Sequence[str]] = ()) -> Section:
    lists = [Listing(title, [], [[item] for item in items]) for title, items in details(effect)]
    pictures = [("The effect's paths and adjustment", effect_picture(effect, tiers))]
    if effect.doses:
        pictures.append(("The dose-response curve", effect_picture(effect, kind="curve")))
    title = f"Effect of {effect.cause} on {effect.outcome}"
    return Section(title, finding(effect), pictures=pictures, listings=lists)


def arrow_effects(result: Record) -> Iterator[Section]:
    """The total effect along each arrow of the graph, if the result still holds its table."""
    table, arrows = result.table, [edge for edge in result.summary.edges if edge.kind == "-->"]
    if not arrows or not result.types or result.method == "sbcn":
        return
    if table is None:
        how = "satcausal effect DATA --cause A --outcome B --graph result.json --report report.html"
        yield Section("Effects", ["A saved result holds no rows. This command adds an effect."], code=how)
        return
    try:
        graphs = ResultGraphs(result, Knowledge())
    except InputError as error:
        yield Section("Effects", [str(error)])
        return
    lagged = [table.names[at] for at in table.past]  # their effects need earlier rows than the table has
    arrows = [edge for edge in arrows if edge.source in table.names and edge.source not in lagged]
    if not arrows:
        return
    chosen = arrows[: max(1, min(MOST_ARROWS, ROWS_IN_ALL // table.rows))]
    rows = []
    for cause, outcome, _ in chosen:
        try:
            rows.append(
                _cells(analyse(graphs, graphs.question(cause, outcome, table.names), table, brief=True))
            )
        except InputError:  # as for an outcome of unordered categories
            rows.append((cause, outcome, "not estimated", "", "", ""))
    paragraphs = [
        "The total effect along each arrow, by all causal paths, each with its own adjustment. These arrows "
        "were picked from the same rows, so the weaker effects are likely to be overstated. The function "
        "effect fits richer models, so its estimates may differ a little."
    ]
    if len(chosen) < len(arrows):
        paragraphs.append(
            f"These are the first {len(chosen)} of {len(arrows):,}. Use effect to estimate the others."
        )
    columns = ["Cause", "Change in", "Effect", "95% interval", "Adjusted for", "Valid with probability"]
    width = len(columns) - (not any(row[-1] for row in rows))
    yield Section(
        "Effects",
        paragraphs,
        listings=[listing("Effects", columns[:width], [row[:width] for row in rows], [2, 3, 5])],
    )


def _cells(effect: EffectRecord) -> tuple[str, ...]:
    if effect.estimate is None or effect.interval is None:
        within = f"possibly {span(effect.bounds)}" if effect.bounds else ""
        return effect.compared, effect.measure, "not identified", within, "", ""
    estimate, low, high = numbers(effect.estimate, *effect.interval)
    valid = "" if effect.probability is None else probability_text(effect.probability)
    return effect.compared, effect.measure, estimate, f"{low} to {high}", names(effect.adjustment), valid
