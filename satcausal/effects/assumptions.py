"""What an estimate takes for granted: one sentence for each part of the question."""

from collections.abc import Iterator

from satcausal.effects.estimation.comparison import Comparison
from satcausal.effects.record import EffectRecord


def assumptions(effect: EffectRecord, comparison: Comparison) -> Iterator[str]:
    cause, outcome, done, request = effect.cause, effect.outcome, effect.procedure, comparison.request
    if effect.instrument:
        unconfounded = (
            "was assigned at random" if effect.randomised else f"shares no unadjusted cause with {outcome}"
        )
        line = ", and the effect is a straight line" * (not comparison.levels)
        yield (
            f"{effect.instrument} {unconfounded}, acts on {outcome} only through {cause}, and moves {cause} "
            f"the same way in everyone{line}."
        )
    elif effect.randomised:
        yield f"{cause} was assigned at random, with the same chances for every row."
    else:
        whom = f"each of the {request.group}" if request.group else "every row"
        yield (
            f"Nothing but what was adjusted for acts on both {cause} and {outcome}, and {whom} could "
            "have had "
            f"the other values of {cause}."
        )
    if effect.witness:
        yield (
            f"As the probable graphs have it, {effect.witness} is linked with {outcome} only through {cause}."
        )
    if effect.doses and not comparison.levels:
        yield "The curve is smooth, and at each dose there are rows of every kind."
    if request.subgroup:
        yield f"{cause} does not affect who is in the subgroup."
    if request.weights:
        yield (
            f"Each row was sampled with a chance inverse to {request.weights.name}, and independently "
            "of the others" + (" but for its subject's." if done and done.clusters == "subject" else ".")
        )
    if request.time:
        yield f"Given {cause} and what was adjusted for, being lost to follow-up says nothing about the risk."
    if done and (done.left_out or done.imputed):
        yield "Whether a value is missing depends only on what was recorded of the graph's variables."
