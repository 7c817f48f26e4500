"""Verdicts on whether each variable causes each other one, in words."""

import math
from collections.abc import Sequence

from satcausal.knowledge.statements import Ancestor
from satcausal.reasoning.answer import Answer, probability_text
from satcausal.reasoning.verdicts import (
    LARGEST_MISSED,
    SURE_WITHOUT_MARGIN,
    Basis,
    Verdict,
    needed_probability,
)
from satcausal.report.words import section

SUPPORTED, OPEN = "Supported", "Undetermined"
REFUTED = {
    Basis.CONTRARY: "the evidence points the other way",
    Basis.UNDETECTED: "no effect was detected",
    None: "ruled out by what must hold",
}
MOST_SHOWN = {SUPPORTED: 60, OPEN: 20}  # lines, unless all are asked for


def verdict_groups(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    """The answers by title. Supported and open ones are sorted likeliest first, refuted strongest first."""
    titles = {basis: f"Refuted: {why}" for basis, why in REFUTED.items()}
    groups: dict[str, list[Answer]] = {title: [] for title in (SUPPORTED, OPEN, *titles.values())}
    for answer in answers:
        # "May cause" would mislead for a constant column, which the notes already name.
        if answer.problem.constants_in(answer.statement):
            continue
        standing = {Verdict.SUPPORTED: SUPPORTED, Verdict.UNDETERMINED: OPEN}.get(answer.verdict)
        groups[standing or titles[answer.basis]].append(answer)
    for title, group in groups.items():
        group.sort(
            key=lambda each: (round(each.probability or 0, 2), each.margin), reverse=title in MOST_SHOWN
        )
    return groups


def verdict_rule(answers: Sequence[Answer]) -> str:
    """The rule by which these verdicts were reached, in words."""
    units = " in nats" if answers[0].problem.evidence.in_nats else ""
    rule = (
        f"The margin{units} is how much better the evidence fits if A causes B; negative counts against. "
        f"A verdict needs a margin beyond ±{answers[0].threshold:.2f}."
    )
    if not answers[0].by_margin_alone:
        rule += (
            f" It also needs a probability of {needed_probability(answers[0].reasoner.misfit):.2f}. "
            f"Rows that could miss a partial correlation of {LARGEST_MISSED} refute nothing."
        )
    if any(answer.likely for answer in answers):
        needed = f"a probability of {SURE_WITHOUT_MARGIN} across equivalent graphs"
        rule += f" Where no margin is proven, it needs {needed}."
    if any(answer.rests_on_shape for answer in answers):
        rule += " A margin that rests on shape alone, such as the curve of an effect, proves no direction."
    return rule


def margin_text(answer: Answer) -> str:
    if math.isinf(answer.margin):
        return "in all graphs that fit"
    if not answer.exact and not answer.margin:
        return "not proven"
    size = f"{answer.margin:,.2f}" + ("" if answer.exact else " or beyond")
    return f"{size}, by shape alone" if answer.rests_on_shape else size


def missable_text(answer: Answer) -> str:
    """The size of effect that could have gone undetected. Empty if the verdict does not depend on that."""
    if answer.basis is not Basis.UNDETECTED and not answer.lacks_power:
        return ""
    return (
        "a weak one" if answer.detectable is None else f"a partial correlation below {answer.detectable:.2g}"
    )


def claim(answer: Answer) -> str:
    assert isinstance(answer.statement, Ancestor)
    verb = {Verdict.SUPPORTED: "causes", Verdict.REFUTED: "does not cause"}.get(answer.verdict, "may cause")
    if answer.basis is Basis.UNDETECTED:
        verb = "shows no effect on"
    return f"{answer.statement.a} {verb} {answer.statement.b}"


def tally(groups: dict[str, list[Answer]]) -> str:
    """One sentence on all the pairs."""
    refuted = sum(len(group) for title, group in groups.items() if title not in MOST_SHOWN)
    counts = len(groups[SUPPORTED]), len(groups[OPEN]), refuted
    return "Of {:,} ordered pairs: {:,} supported, {:,} open, {:,} refuted.".format(sum(counts), *counts)


def _figures(answer: Answer, everything: bool) -> str:
    if math.isinf(answer.margin):
        return margin_text(answer)
    probability = None if answer.only_seems_sure else answer.probability
    figures = [] if probability is None else [f"probability {probability_text(probability):10}"]
    if answer.only_seems_sure and not answer.lacks_power:
        is_likely = (answer.probability or 0) > 0.5
        figures.append("likely, but not established" if is_likely else "unlikely, but not ruled out")
    if everything or answer.probability is None:
        figures.append(f"margin {margin_text(answer)}")
    if missable := missable_text(answer):
        figures.append(f"({missable} could have been missed)")
    return "  ".join(figures).rstrip()


def _rows(answers: Sequence[Answer], everything: bool) -> list[str]:
    width = max((len(claim(answer)) for answer in answers), default=0)
    return [f"{claim(answer):{width}}  {_figures(answer, everything)}" for answer in answers]


def describe_ancestors(answers: Sequence[Answer], *, everything: bool = False) -> str:
    """Without `everything`, the refuted pairs are only counted, and margins are left out."""
    if not answers:
        return "There are no pairs to ask about."
    groups = verdict_groups(answers)
    lines = [f"Does A cause B, directly or through other variables? {tally(groups)}"]
    for title, most in MOST_SHOWN.items():
        group = groups.pop(title)
        rows = _rows(group if everything else group[:most], everything) or ["none"]
        more = len(group) - len(rows)
        lines += section(f"{title} ({len(group):,}):", rows + [f"and {more:,} less likely"] * (more > 0))
    if everything:
        for title, group in groups.items():
            lines += section(f"{title} ({len(group):,}):", _rows(group, everything))
        return "\n".join([*lines, "", verdict_rule(answers)])
    counts = [f"{len(group):,}: {title.partition(': ')[2]}" for title, group in groups.items() if group]
    lines += section(f"Refuted ({sum(map(len, groups.values())):,}):", counts)
    return "\n".join([*lines, "", "--all lists every pair, with its margin."])
