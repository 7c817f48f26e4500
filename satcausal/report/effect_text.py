"""An effect in plain words, with the finding first."""

import math
from collections.abc import Sequence

from satcausal.effects.estimation.estimates import Interval
from satcausal.effects.record import EffectRecord
from satcausal.effects.weighing import SURE
from satcausal.reasoning.answer import probability_text
from satcausal.report.words import for_output, section

MOST_SETS_SHOWN, MOST_NAMES, DOSES_SHOWN = 5, 20, 5  # so that a printed effect fits on a screen


def numbers(*values: float) -> list[str]:
    """Format values with equal decimals: enough for two digits of their range, and three of the largest."""
    spread, largest = max(values) - min(values), max(map(abs, values))
    if not largest:
        return ["0"] * len(values)
    if not 1e-4 <= largest < 1e9:
        return [f"{value:.3g}" for value in values]
    decimals = max(2 - math.floor(math.log10(largest)), 1 - math.floor(math.log10(spread or largest)), 0)
    return [f"{value:,.{min(decimals, 8)}f}" if value else "0" for value in values]


def with_interval(estimate: float, interval: Interval) -> str:
    return "{} (95% interval {} to {})".format(*numbers(estimate, *interval))


def span(interval: Interval) -> str:
    return "{} to {}".format(*numbers(*interval))


def names(chosen: Sequence[str]) -> str:
    more = f" and {len(chosen) - MOST_NAMES} more" if len(chosen) > MOST_NAMES else ""
    return (", ".join(chosen[:MOST_NAMES]) or "nothing") + more


def _contrast(effect: EffectRecord) -> str:
    """The words that follow an estimate, and say what it compares and in whom."""
    risk = f" in {effect.measure}" * effect.measure.startswith("the risk")
    return risk + "".join(f", {part}" for part in (effect.compared, effect.population) if part)


def finding(effect: EffectRecord) -> list[str]:
    """The lines that answer the question."""
    subject = f"Effect of {effect.cause} on {effect.outcome}"
    if not effect.identified:
        return [
            f"{subject}: not identified{' by this set' * effect.is_proposed_invalid}.",
            *effect.reasons,
            *_chance_of_path(effect),
            *_range(effect),
        ]
    if not effect.has_path and not effect.rows:
        if not effect.learned:
            return [f"{subject}: none. The graph has no causal path from {effect.cause} to {effect.outcome}."]
        if effect.settled:
            return [f"{subject}: none. The knowledge rules out a causal path."]
        if effect.interval:
            return [f"{subject}: none. No probable graph has a causal path.", *_chance_of_path(effect)]
    if effect.estimate is None or effect.interval is None:
        return [f"{subject}: identified.", *_basis(effect)]
    lines = [
        f"{subject}: {with_interval(effect.estimate, effect.interval)}{_contrast(effect)}",
        f"This is {effect.estimand}.",
    ]
    for name, ratio in ("Risk ratio", effect.risk_ratio), ("Odds ratio", effect.odds_ratio):
        lines += [f"{name}: {with_interval(*ratio)}, {effect.compared}"] if ratio else []
    return [*lines, *_basis(effect), *_sensitivity(effect), *effect.warnings]


def _basis(effect: EffectRecord) -> list[str]:
    """The lines that say what identifies the effect."""
    lines, valid = [], ""
    if effect.instrument:
        moves = (
            f" Its effect on {effect.cause} is {with_interval(*effect.first_stage)}."
            if effect.first_stage
            else ""
        )
        lines.append(f"No adjustment set is valid, but {effect.instrument} is an instrument.{moves}")
    elif effect.randomised:
        valid = f" As {effect.cause} was randomised, " + (
            "this only adds precision." if effect.adjustment else "nothing confounds it."
        )
    elif effect.settled and effect.proposed is None:
        valid = f" According to the knowledge, nothing else can cause {effect.cause}."
    elif effect.probability is not None:
        valid = f" The probability that this is valid is {probability_text(effect.probability)}."
        valid += " The other plausible sets give much the same estimate." * (
            effect.probability < SURE and bool(effect.rows)
        )
    lines.append(f"{'Adjusted' if effect.rows else 'Adjust'} for: {names(effect.adjustment)}.{valid}")
    if effect.witness and effect.sampling_interval:
        lines.append(
            f"The interval allows for as much hidden confounding as {effect.witness} cannot rule out. With "
            f"none, it is {span(effect.sampling_interval)}."
        )
    return lines


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def _sensitivity(effect: EffectRecord) -> list[str]:
    if (found := effect.sensitivity) is None:
        return []
    text = (
        "To explain this away, a hidden confounder would have to account for "
        f"{percent(found.robustness_value)} "
        f"of the remaining variance of both {effect.instrument or effect.cause} and {effect.outcome}"
    )
    if found.robustness_value_of_interval:
        text += f"; for the interval to include no effect, {percent(found.robustness_value_of_interval)}"
    if found.e_value:
        text += f". The E-value is {found.e_value:.2f}, and {found.e_value_of_interval:.2f} for the interval"
    return [f"{text}."]


def _chance_of_path(effect: EffectRecord) -> list[str]:
    if effect.settled or effect.path_probability is None:
        return []
    return [f"The probability of a causal path is {probability_text(effect.path_probability)}."]


def _range(effect: EffectRecord) -> list[str]:
    if effect.possible and effect.bounds:
        return [
            f"The possible effects on {effect.measure}, {effect.compared}, run from {span(effect.bounds)}."
        ]
    if effect.bounds:
        return [
            f"Whatever the hidden confounding, the change in {effect.measure}, {effect.compared}, lies in "
            f"the range {span(effect.bounds)} (Manski bounds)."
        ]
    if effect.measure and effect.open_paths and not effect.is_proposed_invalid:
        return ["Adjustment bounds neither its size nor its sign."]
    return []


def _under(
    estimate: float, interval: Interval, adjustment: Sequence[str] | None, shown: Sequence[str]
) -> str:
    """The estimate under another adjustment set, described by how that set differs from the one `shown`."""
    if adjustment is None:
        return "0, if there is no causal path"
    added = [each for each in adjustment if each not in shown]
    dropped = [each for each in shown if each not in adjustment]
    changes = [f"also adjusted for {names(added)}"] if added else []
    changes += [f"not adjusted for {names(dropped)}"] if dropped else []
    how = ", and ".join(changes) if shown else f"if it is right to adjust for {names(adjustment)}"
    return f"{with_interval(estimate, interval)}, {how}"


def details(effect: EffectRecord) -> list[tuple[str, list[str]]]:
    """The titled lists that follow the finding. Some may be empty."""
    minimal = list(map(names, effect.minimal_sets[:MOST_SETS_SHOWN])) * (
        effect.has_path and not effect.learned
    )
    if minimal and (more := len(effect.minimal_sets) - len(minimal)):
        minimal.append(f"and {more} more, in minimal_sets")
    means = [f"{effect.cause} = {level}: {with_interval(*size)}" for level, size in effect.means.items()]
    if not means and effect.doses:
        steps = sorted({round(at * (len(effect.doses) - 1) / (DOSES_SHOWN - 1)) for at in range(DOSES_SHOWN)})
        shown = [effect.doses[at] for at in steps]
        means = [
            f"{effect.cause} = {dose}: {with_interval(mean, (low, high))}"
            for dose, (_, mean, low, high) in zip(numbers(*(each.dose for each in shown)), shown, strict=True)
        ]
    contrasts = [
        f"{effect.cause} = {level} against {effect.reference}: {with_interval(*size)}"
        for level, size in effect.contrasts.items()
    ]
    alternatives = [
        f"{_under(*each[:3], effect.adjustment)} (probability {probability_text(each.probability)})"
        for each in effect.alternatives
    ]
    method = [f"{effect.rows:,} rows; {effect.method}."] if effect.rows else []
    if (done := effect.procedure) and done.left_out:
        method.append(f"These represent {done.left_out:,} more rows that lack {names(done.incomplete)}.")
    if effect.rows and effect.overlap is not None and effect.adjustment and not effect.randomised:
        share = math.floor(100 * effect.overlap)
        method.append(f"Overlap: {share}% of the rows have comparable rows in the other group.")
    return [
        (
            f"T{effect.measure[1:]}, if {effect.cause} were set"
            + f", {effect.population}" * bool(effect.population),
            means,
        ),
        ("Each level against the reference", contrasts),
        (f"With other plausible sets, {effect.compared}", alternatives),
        (f"Possible effects, {effect.compared}", [_under(*each, ()) for each in effect.possible]),
        ("What would settle it", list(effect.remedies)),
        ("Minimal sets to adjust for", minimal),
        ("Method", method),
        ("Assumptions", list(effect.assumptions)),
        ("Notes", list(effect.notes)),
    ]


def describe_effect(effect: EffectRecord) -> str:
    lines = finding(effect)
    for title, items in details(effect):
        lines += section(f"{title}:", items)
    return for_output("\n".join(lines))
