"""What the report says about the table: how it was read, and how well the graph fits it."""

from collections import Counter
from collections.abc import Iterator

from satcausal.records.profile import LEVEL, ColumnReading, FitCheck
from satcausal.records.record import Record
from satcausal.report.page import Section, listing


def data_section(result: Record) -> Section:
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(result.types.values()).items())
    text = f"{len(result.variables)} variables" + (f": {kinds}." if kinds else ".")
    if result.reasoner and (counts := result.reasoner.problem.evidence.test_counts):
        text += f" Of {counts.run:,} tests, {counts.independent:,} found independence."
    columns = result.profile.columns or [
        ColumnReading(name, result.types.get(name, "not known"), "", 0) for name in result.variables
    ]
    rows = [(name, how, values, f"{gaps:,}" if gaps else "") for name, how, values, gaps in columns]
    width = 4 if result.profile.columns else 2
    titles = ["Column", "Read as", "Values", "Gaps"][:width]
    reading = listing("How each column was read", titles, [row[:width] for row in rows], [3])
    return Section("Data", [text], result.notes, listings=[reading])


def fit_sentence(fit: FitCheck) -> str:
    if not fit.tested:
        return "The graph links every pair, so it implies no independence that could be tested."
    tested = f"of the {fit.tested:,} tested independences that the graph implies"
    if not fit.contradicted:
        return f"The data contradict none {tested}."
    return f"The data contradict {fit.contradicted:,} {tested}. A link or an assumption may be amiss."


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
    worst = listing("Dependent, though the graph says not", ["Pair", "Given", "p-value"], rows, [2])
    yield Section("Check of fit", paragraphs, listings=[worst])
