"""The assumptions behind an estimate, one sentence each."""

from collections.abc import Iterator

from satcausal.effects.estimation.comparison import Comparison
from satcausal.effects.record import EffectRecord


def assumptions(effect: EffectRecord, comparison: Comparison) -> Iterator[str]:
    cause, outcome, done, request = effect.cause, effect.outcome, effect.procedure, comparison.request
    if effect.instrument:
        unconfounded = (
            "was assigned at random" if effect.randomised else f"shares no unadjusted cause with {outcome}"
        )
        line = ", and the effect is linear" * (not comparison.levels)
        yield (
            f"{effect.instrument} {unconfounded}, acts on {outcome} only through {cause}, and moves {cause} "
            f"in the same direction for everyone{line}."
        )
    elif effect.randomised:
        yield f"{cause} was assigned at random, with the same probabilities for every row."
    else:
        whom = f"each of the {request.group}" if request.group else "every row"
        yield (
            f"There is no confounder of {cause} and {outcome} beyond what was adjusted for, and {whom} could "
            f"have had the other values of {cause} (positivity)."
        )
    if effect.witness:
        yield f"{effect.witness} is linked with {outcome} only through {cause}, as in the probable graphs."
    if effect.doses and not comparison.levels:
        yield "The curve is smooth, and every dose is possible at all values of the covariates."
    if request.subgroup:
        yield f"{cause} does not affect who is in the subgroup."
    if request.weights:
        yield (
            f"Each row was sampled with a probability inversely proportional to {request.weights.name}, and "
            f"independently of other {'subjects' if done and done.clusters == 'subject' else 'rows'}."
        )
    if request.time:
        yield f"Censoring is independent of the risk, given {cause} and what was adjusted for."
    if done and (done.left_out or done.imputed):
        yield "Values are missing at random, given the recorded values of the graph's variables."
