"""The sentences of a methods paragraph that describe an effect."""

from collections.abc import Callable, Iterator

from satcausal.effects.estimation.learners import FOLDS
from satcausal.effects.findings import ESTIMATORS
from satcausal.effects.record import EffectRecord, Procedure
from satcausal.report import references
from satcausal.report.words import NAMES_IN_PROSE, counted, joined

Cite = Callable[..., str]  # records some sources, and returns their citation in brackets


def effect_sentences(effect: EffectRecord, cite: Cite) -> Iterator[str]:
    subject = f"The effect of {effect.cause} on {effect.outcome}"
    subject += f" ({effect.estimand})" * bool(effect.measure)
    adjusted = f"adjustment for {joined(effect.adjustment)}" if effect.adjustment else "no adjustment"
    if not effect.learned:
        yield "We took a given causal graph as true."
    if not effect.settled:
        yield (
            "Whether adjustment identifies a total effect was decided by the generalised adjustment "
            f"criterion{cite(references.ADJUSTMENT)}."
        )
    if not effect.identified:
        yield f"{subject} was not identified" + " by the proposed set" * effect.is_proposed_invalid + "."
    elif effect.rows and (done := effect.procedure):
        source = references.CROSS_FITTING if done.estimator in ("weighting", "partialling") else None
        yield (
            f"{subject} was estimated from {effect.rows:,} rows, with {adjusted}, by "
            f"{ESTIMATORS[done.estimator]}{cite(source)}."
        )
        yield from _choice(effect, cite)
        yield from _estimation(effect, done, cite)
        yield from _incomplete(effect, done, cite)
        yield from _uncertainty(effect, done, cite)
        yield " ".join(["The estimate rests on these assumptions.", *effect.assumptions])
    elif effect.has_path:
        yield (
            f"{subject} was identified, with {adjusted}"
            + f" and the instrument {effect.instrument}" * bool(effect.instrument)
            + "."
        )
    else:
        yield (
            f"The {'knowledge' if effect.settled else 'graph'} left no causal path from {effect.cause} to "
            f"{effect.outcome}."
        )


def _choice(effect: EffectRecord, cite: Cite) -> Iterator[str]:
    if effect.instrument:
        yield (
            f"No adjustment set was valid, so we divided the effect of the instrument {effect.instrument} on "
            f"{effect.outcome} by its effect on {effect.cause}, with an interval that holds for weak "
            f"instruments too{cite(references.WEAK_INSTRUMENTS)}."
        )
    elif effect.proposed is not None:
        yield "We specified this set ourselves."
    elif effect.randomised:
        yield f"As {effect.cause} was randomised, " + (
            "the adjustment served only for precision." if effect.adjustment else "none was needed."
        )
    elif effect.learned:
        others = (
            f", and the other probable causes of {effect.cause} or {effect.outcome} that it did not affect"
        )
        yield (
            f"The set contained the variables known to precede {effect.cause}"
            f"{'' if effect.settled else others}{cite(references.CAUTIOUS_SET)}."
        )
    else:
        confounded = references.PRECISE_SET_WITH_CONFOUNDERS if effect.graph.kinds - {"-->", "---"} else None
        yield f"Among valid sets we chose for precision{cite(references.PRECISE_SET, confounded)}."
    if effect.alternatives:
        yield "We repeated the estimate with the other adjustment sets that probable graphs implied."


def _estimation(effect: EffectRecord, done: Procedure, cite: Cite) -> Iterator[str]:
    if done.estimator in ("weighting", "partialling"):
        exposure = effect.instrument or effect.cause
        models = (
            "model of the outcome was"
            if effect.randomised
            else f"models of {exposure} and of the outcome were"
        )
        kinds = f"stacked from {joined(['linear terms', *done.learners])}" if done.learners else "linear"
        yield f"The {models} {kinds}, and fitted in {FOLDS} folds."
    if effect.doses and not effect.means:
        beside = (
            f", adjusted for the propensity function{cite(references.PROPENSITY_FUNCTION)}"
            if effect.adjustment and not effect.randomised
            else ""
        )
        yield (
            f"The dose-response curve was a natural cubic spline in {effect.cause}{beside}, averaged over "
            "the rows."
        )
    if done.within:
        yield "Each subject was compared only with itself, by fixed effects."
    if done.weights:
        yield f"Rows were weighted by the sampling weights {done.weights}."


def _incomplete(effect: EffectRecord, done: Procedure, cite: Cite) -> Iterator[str]:
    if done.censored:
        yield (
            "We corrected for censoring by augmented inverse-probability weighting with Cox "
            f"models{cite(references.CENSORING)}."
        )
    if done.left_out:
        how = (
            "and weighted the others by the inverse of their chance of being complete"
            if done.reweighted
            else "as the other columns did not predict which rows those were"
        )
        yield (
            f"We left out {counted(done.left_out, 'row', 'rows')} that lacked "
            f"{joined(done.incomplete, NAMES_IN_PROSE)}, {how}."
        )
    if done.imputed:
        yield (
            f"Missing values of {joined(done.imputed, NAMES_IN_PROSE)} were imputed {done.imputations} times "
            "under a normal model, and the estimates were pooled by Rubin's rules."
        )
    if done.marked:
        marked = joined(done.marked, NAMES_IN_PROSE)
        yield f"Missing values of {marked} were set to a constant and marked by an indicator."


def _uncertainty(effect: EffectRecord, done: Procedure, cite: Cite) -> Iterator[str]:
    if done.estimator != "covariance":
        kind = f"clustered by {done.clusters} (CR2)" if done.clusters else "robust (HC3)"
        yield (
            f"Standard errors were {kind}, with small-sample degrees of "
            f"freedom{cite(references.SMALL_SAMPLES)}."
        )
    if effect.witness:
        yield (
            "To allow for hidden confounding, the interval was widened to contain the interval obtained with "
            f"{effect.witness} as an instrument."
        )
    if found := effect.sensitivity:
        also = f" and the E-value{cite(references.E_VALUE)}" if found.e_value else ""
        yield (
            "Sensitivity to hidden confounding was measured by the robustness "
            f"value{cite(references.ROBUSTNESS_VALUE)}{also}."
        )
