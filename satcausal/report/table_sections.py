"""What the report says about the table: how it was read, and how well the graph fits it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from satcausal.evidence.reading.record import Reading
from satcausal.records.profile import LEVEL, FitCheck
from satcausal.records.record import Record
from satcausal.report.page import Listing, Section, listing


def data_section(result: Record) -> Section:
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(result.types.values()).items())
    text = f"{len(result.variables)} variables" + (f": {kinds}." if kinds else ".")
    if result.reasoner and (counts := result.reasoner.problem.evidence.test_counts):
        text += f" Of {counts.run:,} tests, {counts.independent:,} found independence."
    if (reading := result.reading) is None:
        return Section("Data", [text], result.notes)
    choices = listing("How the table was read", ["Subject", "Choice", "To override"], list(reading.choices()))
    paragraphs = [f"{text} {reading.overview()}", *filter(None, [reading.column_overrides()])]
    return Section(
        "Data", paragraphs, result.notes, listings=[_columns(reading, result.profile.values), choices]
    )


def _columns(reading: Reading, values: Mapping[str, str]) -> Listing:
    rows = [
        (name, each.type, each.scale_words, values.get(name, ""), f"{each.missing:,}" if each.missing else "")
        for name, each in reading.columns.items()
    ]
    titles = ["Column", "Type", "Scale", "Values", "Missing"]
    kept = [at for at in range(len(titles)) if any(row[at] for row in rows)]
    numeric = [len(kept) - 1] * (len(titles) - 1 in kept)
    cells = [[row[at] for at in kept] for row in rows]
    return listing("How each column was read", [titles[at] for at in kept], cells, numeric)


def shape_sections(result: Record) -> Iterator[Section]:
    if result.reading and result.reading.terms:
        lead = (
            "Where the data support it, the best graph's model has nonlinear effects or non-normal noise, on "
            "the scales listed under Data. Shape proves no direction, so this section adds no direction to "
            "the graph above."
        )
        yield Section("Shape of the effects", [lead], list(result.reading.term_notes(None)))


def fit_sentence(fit: FitCheck) -> str:
    if not fit.tested:
        return "The graph links every pair, so it implies no independence that could be tested."
    tested = f"of the {fit.tested:,} tested independences that the graph implies"
    if not fit.contradicted:
        return f"The data contradict none {tested}."
    return (
        f"The data contradict {fit.contradicted:,} {tested}. A link may be missing, or an assumption false."
    )


def fit_sections(result: Record) -> Iterator[Section]:
    if (fit := result.profile.fit) is None:
        return
    paragraphs = [fit_sentence(fit)]
    if fit.tested:
        paragraphs.append(
            "Each unlinked pair is tested given variables that should separate it, at the "
            f"{LEVEL:.0%} level with Bonferroni's correction. Without that correction {fit.rejected:,} fail, "
            f"where chance alone would fail about {LEVEL * fit.tested:,.0f}. The graph was chosen to fit "
            "these rows, so a pass is weak evidence. It says nothing of directions that are open."
        )
    rows = [(f"{a} and {b}", ", ".join(given) or "nothing", f"{p:.1g}") for a, b, given, p in fit.worst]
    worst = listing("Dependences that the graph does not explain", ["Pair", "Given", "p-value"], rows, [2])
    yield Section("Check of fit", paragraphs, listings=[worst])
